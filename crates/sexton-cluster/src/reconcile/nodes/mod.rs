//! Node policies in the controller.
//!
//! The planner says what is next. A `round` records that in the node ledger by one checked write,
//! and only then sends the `requests` that it calls for. Nothing is remembered here that a
//! restart would miss.

mod clocks;
mod extender_queue;
mod fleet;
mod launches;
mod look;
mod once;
mod pace;
mod requests;
mod round;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use sexton_core::fit::{Fleet, Part};
use sexton_core::model::Pod;
use sexton_core::node::{self, NodeLedger, NodePolicy, Outlook, Plan, Planner};
use sexton_core::pod::plan;
use sexton_core::text::Text;
use tokio::sync::watch;
use tokio::time::Instant;

use self::clocks::NodeClockStore;
use self::extender_queue::ExtenderQueue;
pub(crate) use self::fleet::{WHOLE_NODES, store, topics};
pub(crate) use self::once::Once;
use self::pace::Pace;
use self::requests::NodeRequests;
use crate::gate::Providers;
use crate::state::ledger_store::LedgerStore;
use crate::state::store::Store;
use crate::watch::Update;
use crate::{Api, ExtenderClient, View};

/// How much is watched for node policies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Nothing,
    /// Enough to undo what a policy left behind, and to report on budgets.
    Ledger,
    Everything,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub(crate) struct Nodes {
    pub(crate) reach: Reach,
    /// The latest plan, with the latest progress.
    pub(crate) plan: Plan,
    pub(crate) once: Option<Once>,
    /// The policy of each node that has been removed, and that no status counts yet.
    pub(crate) removed: Vec<Text>,
    pub(crate) from_files: bool,
    /// What the drains' evictions rest on has changed since they were planned.
    pub(crate) is_outdated: bool,
    instance: String,
    dry_run: bool,
    pub(crate) fleet: Fleet,
    /// The parts of it that have a feed.
    pub(crate) watched: BTreeSet<Part>,
    ledger: LedgerStore<NodeLedger>,
    clock_store: NodeClockStore,
    requests: NodeRequests,
    extender_queue: ExtenderQueue,
    /// Where the extender gets the outlook, if there is one, and how often.
    extender: Option<(watch::Sender<Outlook>, Pace)>,
    /// What has been said about launches, and still holds.
    remarks: BTreeSet<String>,
    /// The nodes that have been reported as marked without a record, by UID.
    strays: BTreeSet<Text>,
    /// The reason code that each node was last reported with, by UID.
    standings: HashMap<Text, &'static str>,
    /// A removal was put off for a fresh inventory, which a plan at its usual pace would find stale again.
    awaits_an_inventory: bool,
    choosing: Pace,
    draining: Pace,
    unwatched: Store<NodeLedger>,
}

impl Nodes {
    pub(crate) fn new(
        api: &Api,
        view: &View,
        dry_run: bool,
        extender_client: ExtenderClient,
        outlook: Option<watch::Sender<Outlook>>,
    ) -> Self {
        let namespace = view.state_namespace.as_str();
        Self {
            reach: Reach::Nothing,
            plan: Plan::default(),
            once: None,
            removed: Vec::new(),
            from_files: false,
            is_outdated: false,
            instance: format!("{:016x}", fastrand::u64(..)),
            dry_run,
            fleet: Fleet {
                lost: Part::ALL.into(),
                extenders: extender_client.unheard(),
                is_of_one_namespace: view.namespace.is_some(),
                ..Fleet::default()
            },
            watched: BTreeSet::new(),
            ledger: LedgerStore::new(api, namespace, dry_run),
            clock_store: NodeClockStore::new(api, namespace, dry_run),
            requests: NodeRequests::new(Providers {
                api: api.clone(),
                namespace: namespace.into(),
            }),
            extender_queue: ExtenderQueue::new(extender_client, api),
            extender: outlook.map(|sender| (sender, Pace::new(Duration::from_millis(250)))),
            remarks: BTreeSet::new(),
            strays: BTreeSet::new(),
            standings: HashMap::new(),
            awaits_an_inventory: false,
            choosing: Pace::new(Duration::from_millis(500)),
            draining: Pace::new(Duration::from_millis(100)),
            unwatched: Store::new(api, namespace),
        }
    }

    pub(crate) fn inputs<'a>(
        &'a self,
        pods: plan::Inputs<'a>,
        policies: Option<&'a [Arc<NodePolicy>]>,
    ) -> node::Inputs<'a> {
        node::Inputs {
            pods,
            fleet: &self.fleet,
            policies,
            planner: Planner { from_files: self.from_files, instance: &self.instance },
            ledger: self.ledger.value(),
            clocks: &self.clock_store.clocks,
            inventories: &self.requests.inventories,
        }
    }

    /// Whether a policy that is gone has left marks on nodes. `None` if that cannot be told yet.
    pub(crate) async fn has_leftovers(&mut self) -> Option<bool> {
        match self.unwatched.load().await {
            Err(crate::state::store::StoreError::Api(error)) if !error.is_denied_or_absent() => {
                None
            }
            _ => Some(self.unwatched.value().has_work()),
        }
    }

    /// Says that the cluster has changed.
    pub(crate) fn touch(&mut self) {
        self.choosing.touch();
        self.extender.iter_mut().for_each(|(_, pace)| pace.touch());
        if !(self.plan.drains.progress.is_empty() && self.plan.drains.launches.is_empty()) {
            self.draining.touch();
        }
    }

    /// Says that a policy, a budget or the pause has. No eviction is sent before that is seen to.
    pub(crate) fn hurry(&mut self) {
        self.touch();
        self.draining.hurry();
        self.is_outdated = true;
    }

    pub(crate) fn follow_policies(&mut self, policies: &[Arc<NodePolicy>]) {
        self.requests.expect(policies.iter().filter_map(|policy| policy.source()));
        self.hurry();
    }

    pub(crate) fn take_the_lead(&mut self) {
        self.clock_store.is_loaded = false;
        self.hurry();
    }

    pub(crate) fn apply(&mut self, part: Part, update: &Update) {
        if self.watched.contains(&part) {
            let draining = |fleet: &Fleet| -> Vec<_> {
                let progress = self.plan.drains.progress.iter().filter(|_| part == Part::Nodes);
                progress
                    .map(|it| {
                        it.retirement.node_in(fleet).map(|node| node.resource_version.clone())
                    })
                    .collect()
            };
            let before = draining(&self.fleet);
            fleet::apply(&mut self.fleet, part, update);
            if draining(&self.fleet) == before { self.touch() } else { self.hurry() }
        }
    }

    pub(crate) fn apply_ledger(&mut self, update: Update) {
        let before = self.ledger.value().cloned().map_err(str::to_owned);
        self.ledger.apply(update);
        if before.as_ref().map_err(String::as_str) != self.ledger.value() || self.ledger.is_owed() {
            self.hurry();
        }
    }

    pub(crate) fn observe(&mut self, before: Option<&Pod>, after: Option<&Pod>) {
        if self.reach == Reach::Everything {
            self.clock_store.clocks.observe(&self.fleet, before, after);
        }
    }

    /// When there is next something to do.
    pub(crate) fn due(&self) -> Option<Instant> {
        let all = [
            self.choosing.due(),
            self.draining.due(),
            self.ledger.resumes(),
            self.clock_store.due(),
        ];
        all.into_iter().flatten().min().filter(|_| self.reach > Reach::Nothing)
    }

    /// When the extender is next to be told the outlook. Every replica tells its own.
    pub(crate) fn outlook_due(&self) -> Option<Instant> {
        self.extender.as_ref().and_then(|(_, pace)| pace.due())
    }

    pub(crate) fn publish_outlook(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Option<&[Arc<NodePolicy>]>,
    ) {
        let Some((sender, mut pace)) = self.extender.take_if(|(_, pace)| pace.is_due()) else {
            return;
        };
        let began = Instant::now();
        let outlook = node::outlook(self.inputs(pods, policies));
        if outlook.leaving() != sender.borrow().leaving() {
            tracing::debug!(nodes = outlook.leaving(), "steering pods");
        }
        sender.send_replace(outlook);
        pace.done(began.elapsed());
        self.extender = Some((sender, pace));
    }

    /// Waits for the next request to finish. `None` if none is under way.
    pub(crate) async fn finished(&mut self) -> Option<()> {
        tokio::select! {
            Some(()) = self.requests.finished() => {}
            Some(answered) = self.extender_queue.finished(&mut self.fleet.extenders) => {
                self.extender_queue.ask_on(&mut self.plan, &answered);
            }
            else => return None,
        }
        if !self.requests.is_listing() && std::mem::take(&mut self.awaits_an_inventory) {
            self.choosing.hurry();
        }
        self.touch();
        Some(())
    }

    /// The provider whose inventory cannot be read, if a node that is due waits for it.
    pub(crate) fn unreadable(&self, policy: &NodePolicy) -> Option<String> {
        let source = policy.source().filter(|it| self.plan.consults.contains(it))?;
        let why = self.requests.inventories.get(&source)?.as_ref().err()?;
        Some(format!("cannot read {}: {why}", source.plural()))
    }
}
