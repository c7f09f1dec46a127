//! Undoing what a controller that is gone has left half done.

use http::Method;
use serde_json::json;
use sexton_api::wire::Lean;
use sexton_api::worker;
use sexton_core::model::marks::{LEAVING_TAINT, Marks};
use sexton_core::node::{NodeLedger, Retirement, Stage};

use crate::client::paths::{collection_path, node_path};
use crate::client::unless_gone;
use crate::election::acting_leader;
use crate::gate::marking::{
    MarkedNode, change_conditions, clearing_patch, is_retired, unshield_claim,
};
use crate::state::store::Store;
use crate::{Api, ApiError, View};

const MOST_CONFLICTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum TeardownError {
    #[error(
        "a controller is still running, as {0}: stop it first, or suspend its policies and it cleans up by itself"
    )]
    Running(String),
    #[error("cannot read the node ledger, which says what a provider has already: {0}")]
    Ledger(String),
    #[error(
        "the node {node} is marked as leaving, and the ledger in {namespace} has no record of it, so its provider may be \
         taking it away. Name Sexton's namespace with --state-namespace or, if that is gone, use --force"
    )]
    Unrecorded { node: String, namespace: String },
    #[error(transparent)]
    Api(#[from] ApiError),
}

#[derive(Debug)]
pub enum Leftover {
    /// A node, and the marks that were taken off it.
    Marks(String, Vec<String>),
    /// A node that keeps its marks, since its provider may be taking it away.
    Released(String),
    /// A node that was drained for the `cordon` provider, and stays cordoned.
    Retired(String),
    /// A node that was drained for maintenance or is rebooting, and stays cordoned too.
    Drained(String),
    Worker(String),
    Launch(String),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Teardown {
    pub dry_run: bool,
    /// Also clear the nodes that the ledger does not know.
    pub force: bool,
}

/// Takes Sexton's marks off nodes and deletes its workers, and tells `report` of each thing.
pub async fn teardown(
    api: &Api,
    view: &View,
    Teardown { dry_run, force }: Teardown,
    mut report: impl FnMut(Leftover),
) -> Result<(), TeardownError> {
    if !dry_run && let Some(holder) = acting_leader(api, &view.state_namespace).await? {
        return Err(TeardownError::Running(holder));
    }
    let mut ledger = Store::<NodeLedger>::new(api, &view.state_namespace);
    ledger.load().await.map_err(|error| TeardownError::Ledger(error.to_string()))?;
    let record = |uid: &str| ledger.value().retirements().iter().find(|it| it.uid == uid);
    // Someone may have its machine open.
    let left_on = |uid: &str| match record(uid).map(|it| it.stage) {
        Some(Stage::Drained | Stage::Rebooting | Stage::Stalled) => Marks::Cordoned,
        _ => Marks::None,
    };
    let (mut marked, mut retired, mut informed) = (Vec::new(), Vec::new(), Vec::new());
    let note = |node: MarkedNode| {
        let (name, uid) = (node.metadata.name.to_string(), node.metadata.uid.to_string());
        retired.extend(is_retired(&node).then(|| Leftover::Retired(name.clone())));
        retired.extend((left_on(&uid) == Marks::Cordoned).then(|| Leftover::Drained(name.clone())));
        let conditions: Vec<_> = node.status.own_conditions().map(str::to_owned).collect();
        informed.extend((!conditions.is_empty()).then(|| (name.clone(), conditions)));
        marked.extend(clearing_patch(&node, left_on(&uid)).map(|(_, marks)| (name, uid, marks)));
    };
    api.list(&collection_path("v1", None, "nodes"), note).await?;
    let stray = marked
        .iter()
        .find(|(_, uid, marks)| marks.contains(&LEAVING_TAINT) && record(uid).is_none());
    if let Some((node, ..)) = stray.filter(|_| !force) {
        return Err(TeardownError::Unrecorded {
            node: node.clone(),
            namespace: view.state_namespace.clone(),
        });
    }
    for (node, uid, marks) in marked {
        if record(&uid).is_some_and(Retirement::may_be_taken) {
            report(Leftover::Released(node));
            continue;
        }
        if !dry_run {
            clear(api, &node_path(&node), left_on(&uid)).await?;
        }
        report(Leftover::Marks(node, marks.into_iter().map(Into::into).collect()));
    }
    for (node, conditions) in informed {
        if !dry_run {
            unless_gone(
                change_conditions(
                    api,
                    &node,
                    json!({}),
                    Vec::new(),
                    conditions.iter().map(String::as_str),
                )
                .await,
            )?;
        }
        report(Leftover::Marks(node, conditions));
    }

    retired.into_iter().for_each(&mut report);

    let (jobs, mut workers) =
        (collection_path("batch/v1", Some(&view.worker_namespace), "jobs"), Vec::new());
    let note = |Lean { metadata, .. }: Lean| {
        workers.extend(metadata.label(worker::RUN_LABEL).map(|_| metadata.name.to_string()))
    };
    api.list(&jobs, note).await?;
    for job in workers {
        if !dry_run {
            let options = json!({"propagationPolicy": "Background"});
            unless_gone(
                api.write_unread(Method::DELETE, &format!("{jobs}/{job}"), &options).await,
            )?;
        }
        report(Leftover::Worker(job));
    }
    for launch in ledger.value().launches() {
        report(Leftover::Launch(format!("{} of {}", launch.id, launch.offering)));
    }
    Ok(())
}

async fn clear(api: &Api, path: &str, left: Marks) -> Result<(), ApiError> {
    let attempt = async || {
        let node = api.get(path).await?;
        unshield_claim(api, &node).await?;
        match clearing_patch(&node, left) {
            Some((patch, _)) => api.write_unread(Method::PATCH, path, &patch).await,
            None => Ok(()),
        }
    };
    for _ in 0..MOST_CONFLICTS {
        match attempt().await {
            Err(error) if error.code() == Some(409) => {}
            result => return unless_gone(result).map(drop),
        }
    }
    unless_gone(attempt().await).map(drop)
}
