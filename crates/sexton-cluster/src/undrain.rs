//! `sexton undrain`: putting nodes back, with or without a controller.

use std::sync::Arc;

use serde_json::json;
use sexton_api::resource::Kind;
use sexton_core::model::marks::{self, Marks};
use sexton_core::model::{Node, Projection, reboot};
use sexton_core::node::{Author, NodeCondition, NodeLedger, Reason, RecallError, Stage};

use crate::gate::marking::{Marking, change_conditions, mark};
use crate::record::events::write_one;
use crate::state::store::{Store, StoreError};
use crate::watch::{Feed, fixed};
use crate::{Api, ApiError, NodeView, View};

const MOST_ATTEMPTS: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum UndrainError {
    #[error(transparent)]
    Refused(#[from] RecallError),
    #[error("cannot use the node ledger: {0}")]
    Ledger(String),
    #[error("it keeps changing, so its marks are still on")]
    Contended,
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl From<StoreError> for UndrainError {
    fn from(error: StoreError) -> Self {
        Self::Ledger(error.to_string())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Undrained {
    /// Sexton had it on record, or had marked it.
    pub was_drained: bool,
    /// It has a cordon that is not a drain's of Sexton's.
    pub stays_cordoned: bool,
}

pub async fn list_nodes(api: &Api) -> Result<Vec<Arc<Node>>, ApiError> {
    Feed::nodes(api, fixed(&Projection::default())).read_all().await
}

/// One that wants the node drained, whoever has it on record.
async fn maintenance_of(api: &Api, node: &Node) -> Result<Option<String>, ApiError> {
    let all = match Feed::resources(api, None, Kind::Maintenance).read_all().await {
        Err(error) if matches!(error.code(), Some(403 | 404)) => Vec::new(),
        all => all?,
    };
    let mut policies = all.iter().filter_map(|it| it.node_policy());
    Ok(policies
        .find(|it| it.keeps_drained(node, api.clock.now()))
        .map(|it| Author::of(&it.name).1.into()))
}

/// The ledger comes first, so that no process goes on with the drain, and its slot is freed last.
pub async fn undrain(
    api: &Api,
    view: &View,
    node: &Node,
    dry_run: bool,
) -> Result<Undrained, UndrainError> {
    if let Some(name) = maintenance_of(api, node).await?.filter(|_| marks::is_marked(node)) {
        return Err(RecallError::OfAMaintenance(name).into());
    }
    let mut store = Store::<NodeLedger>::new(api, &view.state_namespace);
    let is_on_record = change(&mut store, dry_run, |it| it.recall(node, api.clock.now())).await??;
    let was_drained = is_on_record || marks::is_marked(node);
    if dry_run {
        return Ok(Undrained {
            was_drained,
            stays_cordoned: node.is_cordoned && !marks::has_own_cordon(node),
        });
    }
    let is_undone = store
        .value()
        .retirements()
        .iter()
        .any(|it| it.uid == node.uid && it.stage == Stage::Undoing);
    let marking = if is_undone {
        Marking::Undone
    } else {
        Marking::Leaving(Marks::None, Reason::Maintenance)
    };
    let fresh = NodeView::new(api.clone(), &node.meta.name, &view.state_namespace);
    for _ in 0..MOST_ATTEMPTS {
        let current = fresh.node().await?;
        if is_undone && reboot::is_past_recall(&current) {
            return Err(RecallError::Rebooting.into());
        } else if !Marks::None.are_on(&current) {
            mark(api, node, marking, api.clock.now(), async { Ok(true) }).await?;
            continue;
        }
        let own = NodeCondition::ALL
            .into_iter()
            .filter(|it| *it != NodeCondition::MaintenancePlanned && it.is_own_on(&current));
        let own: Vec<_> = own.map(NodeCondition::as_str).collect();
        if !own.is_empty() {
            change_conditions(
                api,
                &node.meta.name,
                json!({"uid": node.uid}),
                Vec::new(),
                own.into_iter(),
            )
            .await?;
        }
        change(&mut store, false, |it| it.close_recalled(node, api.clock.now())).await?;
        if was_drained {
            write_one(
                api,
                &node.meta.name,
                "Returned",
                "sexton undrain",
                "it is put back in service",
            )
            .await;
        }
        return Ok(Undrained { was_drained, stays_cordoned: current.is_cordoned });
    }
    Err(UndrainError::Contended)
}

/// Writes the ledger only if `edit` changes it, whoever else writes too.
async fn change<T>(
    store: &mut Store<NodeLedger>,
    dry_run: bool,
    edit: impl Fn(&mut NodeLedger) -> T,
) -> Result<T, StoreError> {
    for _ in 0..MOST_ATTEMPTS {
        let mut next = store.load().await?.clone();
        let outcome = edit(&mut next);
        if dry_run || next == *store.value() {
            return Ok(outcome);
        }
        match store.save(next).await {
            Err(StoreError::Conflict) => {}
            saved => return saved.map(|_| outcome),
        }
    }
    Err(StoreError::Conflict)
}
