//! The requests that node policies call for, made in the background: one at a time for each node.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sexton_core::model::Node;
use sexton_core::node::{Answer, Inventories, Inventory, InventorySource, Retirement};
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::look::{FRESH_FOR, Look, is_on_record};
use crate::ApiError;
use crate::gate::marking::{Marking, mark, order_reboot};
use crate::gate::shields::shield;
use crate::gate::{LaunchOrder, Order, Providers};
use crate::state::ledger_store::Permit;

const MOST_IN_FLIGHT: usize = 16;
/// Time for the watch to show what a request did.
const REST: Duration = Duration::from_millis(100);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(3);

enum Done {
    Marked(Text, Result<(), ApiError>),
    Looked(Text, Result<Look, ApiError>),
    Answered(Box<Order>, Answer),
    Launched(Box<LaunchOrder>, Answer),
    Listed(InventorySource, Instant, Result<Inventory, ApiError>),
}

pub(super) struct NodeRequests {
    pub(super) providers: Providers,
    tasks: JoinSet<Done>,
    /// By node: when it is free for another, or `None` while one is under way.
    busy: HashMap<Text, Option<Instant>>,
    /// By node.
    pub(super) looks: HashMap<Text, Look>,
    /// The drains that no taint on its way can outlast, by their nodes' UIDs and when they began.
    pub(super) past_tainting: HashSet<(Text, Time)>,
    /// What providers have said, and the ledger does not have yet.
    pub(super) answers: Vec<(Box<Order>, Answer)>,
    pub(super) launch_answers: Vec<(Box<LaunchOrder>, Answer)>,
    /// The launches that have a call under way, or an answer that is not on record yet.
    pub(super) launching: HashSet<Text>,
    pub(super) inventories: Inventories,
    /// When the read of each inventory ended, or `None` while one is under way.
    listed: BTreeMap<InventorySource, Option<Instant>>,
    /// An inventory whose read began before this may not show what a provider has done.
    last_answer: Option<Instant>,
    /// A request has finished, other than the reading of an inventory that is as it was.
    has_news: bool,
}

impl NodeRequests {
    pub(super) fn new(providers: Providers) -> Self {
        let (tasks, busy, looks, answers, inventories, listed, last_answer) = Default::default();
        let (launch_answers, launching, past_tainting) = Default::default();
        Self {
            providers,
            tasks,
            busy,
            looks,
            past_tainting,
            answers,
            launch_answers,
            launching,
            inventories,
            listed,
            last_answer,
            has_news: false,
        }
    }

    /// Whether a request about this node is under way, or its answer is not on record yet.
    pub(super) fn is_busy(&self, node: &Text) -> bool {
        self.busy.get(node) == Some(&None)
            || self.answers.iter().any(|(it, _)| it.retirement.node == *node)
    }

    /// When a node that is resting may have its next request.
    pub(super) fn next_free(&mut self) -> Option<Instant> {
        self.looks.retain(|_, look| look.is_fresh());
        self.busy.retain(|_, free_at| free_at.is_none_or(|at| at > Instant::now()));
        self.busy.values().flatten().min().copied()
    }

    pub(super) fn room(&self) -> usize {
        MOST_IN_FLIGHT.saturating_sub(self.tasks.len())
    }

    pub(super) fn is_listing(&self) -> bool {
        self.listed.values().any(Option::is_none)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.tasks.is_empty() && self.answers.is_empty() && self.launching.is_empty()
    }

    fn claim(&mut self, node: &Text) -> bool {
        let is_free =
            self.busy.get(node).is_none_or(|it| it.is_some_and(|at| at <= Instant::now()));
        let may_start = is_free && self.room() > 0;
        if may_start {
            self.busy.insert(node.clone(), None);
            self.looks.remove(node);
        }
        may_start
    }

    /// For a step of a `drain`, only if no other process has taken that further since it was planned.
    pub(super) fn mark(
        &mut self,
        drain: Option<&Retirement>,
        node: &Arc<Node>,
        marking: Marking,
        planned: Time,
    ) {
        if self.claim(&node.meta.name) {
            let Providers { api, namespace, .. } = self.providers.clone();
            let (drain, node) = (drain.cloned(), Arc::clone(node));
            self.tasks.spawn(async move {
                let is_wanted = async {
                    let Some(drain) = &drain else { return Ok(true) };
                    is_on_record(&api, &namespace, drain).await
                };
                let done = mark(&api, &node, marking, planned, is_wanted).await;
                Done::Marked(node.meta.name.clone(), done)
            });
        }
    }

    /// It counts as a request about the drained node, so that no later step of its drain overtakes it.
    pub(super) fn shield(&mut self, drained: &Text, nodes: &[Text], is_wanted: bool) {
        if self.claim(drained) {
            let (api, drained, nodes) =
                (self.providers.api.clone(), drained.clone(), nodes.to_vec());
            self.tasks.spawn(async move {
                let done = shield(&api, &nodes, &drained, is_wanted).await;
                Done::Marked(drained, done)
            });
        }
    }

    /// It follows a look at once, with no rest.
    pub(super) fn order(&mut self, node: &Arc<Node>, boot_id: Text, permit: &Permit) {
        self.busy.insert(node.meta.name.clone(), None);
        let (api, node, permit) = (self.providers.api.clone(), Arc::clone(node), permit.clone());
        self.tasks.spawn(async move {
            Done::Marked(node.meta.name.clone(), order_reboot(&api, &node, boot_id, &permit).await)
        });
    }

    pub(super) fn look(&mut self, retirement: &Retirement) {
        if self.claim(&retirement.node) {
            let (Providers { api, namespace, .. }, it) =
                (self.providers.clone(), retirement.clone());
            self.tasks.spawn(async move {
                Done::Looked(it.node.clone(), Look::take(&api, &namespace, &it).await)
            });
        }
    }

    /// The call is on record, so it is made whatever else is going on.
    pub(super) fn call(&mut self, order: Order) {
        self.busy.insert(order.retirement.node.clone(), None);
        let providers = self.providers.clone();
        self.tasks.spawn(async move {
            let answer = providers.call(&order).await;
            Done::Answered(order.into(), answer)
        });
    }

    /// The same for launches.
    pub(super) fn launch(&mut self, order: LaunchOrder) {
        self.launching.extend(order.launches.iter().map(|launch| launch.id.clone()));
        let providers = self.providers.clone();
        self.tasks.spawn(async move {
            let answer = providers.launch(&order).await;
            Done::Launched(order.into(), answer)
        });
    }

    fn distrust_inventories(&mut self) {
        self.last_answer = Some(Instant::now());
        self.listed.retain(|_, at| at.is_none());
    }

    /// Has a source hold back its nodes until its inventory has been read, and forgets all others.
    pub(super) fn expect(&mut self, sources: impl Iterator<Item = InventorySource>) {
        let unread = || Err(Inventory::UNREAD.into());
        let kept = sources
            .map(|it| (it.clone(), self.inventories.get(&it).cloned().unwrap_or_else(unread)));
        self.inventories = kept.collect();
        self.listed.retain(|source, at| at.is_none() || self.inventories.contains_key(source));
    }

    /// Reads an inventory again if it is older than `age`. Returns until when it is not.
    pub(super) fn refresh(&mut self, source: &InventorySource, age: Duration) -> Option<Instant> {
        match self.listed.get(source) {
            Some(Some(at)) if at.elapsed() < age => return Some(*at + age),
            Some(None) => return None,
            _ => {}
        }
        self.listed.insert(source.clone(), None);
        let (providers, source, began) = (self.providers.clone(), source.clone(), Instant::now());
        self.tasks.spawn(async move {
            let inventory = providers.inventory(&source).await;
            Done::Listed(source, began, inventory)
        });
        None
    }

    /// Whether what was judged of a provider is recent enough to act on. If not, it is read again.
    pub(super) fn has_fresh_inventory(
        &mut self,
        source: Option<InventorySource>,
        planned: Time,
    ) -> bool {
        let age = FRESH_FOR + (self.providers.api.clock.now() - planned).to_std();
        // A webhook that lists offerings has its token read with those, and not as a source of its own.
        let source = source.filter(|it| self.inventories.contains_key(it));
        source.is_none_or(|source| self.refresh(&source, age).is_some())
    }

    pub(super) fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Waits for the next request to finish. `None` if none is under way.
    pub(super) async fn finished(&mut self) -> Option<()> {
        let done = self.tasks.join_next().await?.ok()?;
        let is_known = |source, read: &Inventory| {
            self.inventories.get(source).is_some_and(|it| it.as_ref() == Ok(read))
        };
        self.has_news |= !matches!(&done, Done::Listed(source, began, Ok(read)) if is_known(source, read) && self.last_answer < Some(*began));
        let (node, result) = match done {
            Done::Marked(node, result) => {
                (node, result.map_err(|error| ("cannot mark a node", error)))
            }
            Done::Looked(node, look) => {
                let look = look.map(|look| drop(self.looks.insert(node.clone(), look)));
                (node, look.map_err(|error| ("cannot read a node afresh", error)))
            }
            Done::Answered(order, answer) => {
                let node = order.retirement.node.clone();
                self.answers.push((order, answer));
                self.distrust_inventories();
                (node, Ok(()))
            }
            Done::Launched(order, answer) => {
                self.launch_answers.push((order, answer));
                self.distrust_inventories();
                return Some(());
            }
            Done::Listed(source, began, inventory) => {
                self.listed.remove(&source);
                if let Some(known) =
                    self.inventories.get_mut(&source).filter(|_| self.last_answer < Some(began))
                {
                    if let Some(error) = inventory
                        .as_ref()
                        .err()
                        .filter(|_| known.as_ref().err().is_none_or(|it| it == Inventory::UNREAD))
                    {
                        tracing::warn!(%error, "cannot read {}, so their nodes are held", source.plural());
                    }
                    *known = inventory.map_err(|error| error.to_string().into());
                    self.listed.insert(source, Some(Instant::now()));
                }
                return Some(());
            }
        };
        if let Err((what, error)) = &result {
            tracing::error!(%node, %error, "{what}");
        }
        self.busy.insert(
            node,
            Some(Instant::now() + if result.is_ok() { REST } else { REST_AFTER_FAILURE }),
        );
        Some(())
    }
}
