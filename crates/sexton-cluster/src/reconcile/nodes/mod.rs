//! Node policies in the controller.
//!
//! `planning` says what is next. A `round` records that in the node ledger by one checked write,
//! and only then sends the `requests` that it calls for. Nothing is remembered here that a
//! restart would miss.

mod clocks;
mod conditions;
mod extender_queue;
mod fleet;
mod launches;
mod look;
mod once;
mod outlook;
mod planning;
mod report;
mod requests;
mod reviewing;
mod round;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::FutureExt;
use sexton_core::fit::{Fleet, Part, StorageObject};
use sexton_core::model::{Node, Pod};
use sexton_core::node::{
    self, NodeClocks, NodeLedger, NodePolicy, Outlook, Plan, Planner, Touched,
};
use sexton_core::pod::plan;
use sexton_core::text::Text;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::clocks::NodeClockStore;
use self::conditions::ConditionWriter;
use self::extender_queue::ExtenderQueue;

pub(crate) use self::once::Once;
use self::outlook::OutlookPublisher;
use self::planning::Planned;
use self::requests::NodeRequests;
use crate::gate::{Accepted, Providers};
use crate::pace::Pace;
use crate::state::ledger_store::LedgerStore;

use crate::watch::{ConfigMapUpdate, Reducer};
use crate::{Api, ExtenderClient, View};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Nothing,
    /// Enough to undo what a policy left behind, and to report on budgets.
    Ledger,
    Everything,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub(crate) struct Nodes {
    api: Api,
    pub(crate) reach: Reach,
    /// The latest plan, with the latest progress.
    pub(crate) plan: Plan,
    pub(crate) once: Option<Once>,
    /// The policy of each node that has been removed, and that no status counts yet.
    pub(crate) removed: Vec<Text>,
    pub(crate) from_files: bool,
    /// The calls that providers have accepted, if a check of a provider wants them.
    pub(crate) accepted: Option<Vec<Accepted>>,
    /// What the drains' evictions rest on has changed since they were planned.
    is_outdated: bool,
    /// The nodes that those were planned on.
    planned_on: BTreeMap<Text, Arc<Node>>,
    planner: JoinSet<Planned>,
    /// A plan that has ended, and is yet to be taken up.
    planned: Option<Planned>,
    reads_clocks: bool,
    instance: String,
    dry_run: bool,
    pub(crate) fleet: Fleet,
    /// The parts of it that have a feed.
    pub(crate) watched: BTreeSet<Part>,
    node_reducer: Reducer<Arc<Node>>,
    storage_reducers: BTreeMap<Part, Reducer<StorageObject>>,
    ledger: LedgerStore<NodeLedger>,
    clock_store: NodeClockStore,
    requests: NodeRequests,
    conditions: ConditionWriter,
    /// The warnings that have been given of drains that go on, by the node's UID.
    warned: BTreeSet<(Text, &'static str)>,
    extender_queue: ExtenderQueue,
    extender: Option<OutlookPublisher>,
    /// What has been said about launches, and still holds.
    remarks: BTreeSet<String>,
    /// The nodes that have been reported as marked without a record, by UID.
    strays: BTreeSet<Text>,
    /// The reason code that each node was last reported with, by UID.
    standings: HashMap<Text, &'static str>,
    /// A removal was put off for a fresh inventory, which a plan at its usual pace would find stale again.
    awaits_an_inventory: bool,
    /// What has changed since the latest plan or review.
    touched: Touched,
    reviewing: Pace,
    choosing: Pace,
    stepping: Pace,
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
            api: api.clone(),
            reach: Reach::Nothing,
            plan: Plan::default(),
            once: None,
            removed: Vec::new(),
            from_files: false,
            accepted: None,
            is_outdated: false,
            planned_on: BTreeMap::new(),
            planner: JoinSet::new(),
            planned: None,
            reads_clocks: false,
            instance: format!("{:016x}", fastrand::u64(..)),
            dry_run,
            fleet: Fleet {
                lost: Part::ALL.into(),
                extenders: extender_client.unheard(),
                is_of_one_namespace: view.namespace.is_some(),
                ..Fleet::default()
            },
            watched: BTreeSet::new(),
            node_reducer: Reducer::default(),
            storage_reducers: BTreeMap::new(),
            ledger: LedgerStore::new(api, namespace, dry_run),
            clock_store: NodeClockStore::new(api, namespace, dry_run),
            requests: NodeRequests::new(Providers::new(api, namespace)),
            conditions: ConditionWriter::new(api),
            warned: BTreeSet::new(),
            extender_queue: ExtenderQueue::new(extender_client, api),
            extender: outlook.map(OutlookPublisher::new),
            remarks: BTreeSet::new(),
            strays: BTreeSet::new(),
            standings: HashMap::new(),
            awaits_an_inventory: false,
            touched: Touched::default(),
            reviewing: Pace::default(),
            choosing: Pace::default(),
            stepping: Pace::default(),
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

    pub(crate) fn providers(&self) -> &Providers {
        &self.requests.providers
    }

    /// Says that all nodes must be planned again.
    pub(crate) fn touch(&mut self) {
        self.choosing.touch();
        self.extender.iter_mut().for_each(|it| it.pace.touch());
        self.touch_drains();
    }

    fn touch_drains(&mut self) {
        if self
            .ledger
            .value()
            .is_ok_and(|it| !(it.retirements().is_empty() && it.launches().is_empty()))
        {
            self.stepping.touch();
        }
    }

    /// Says that a policy, a budget or the pause has. No eviction is sent before that is seen to.
    pub(crate) fn hurry(&mut self) {
        self.touch();
        self.stepping.hurry();
        self.is_outdated = true;
    }

    pub(crate) fn follow_policies(&mut self, policies: &[Arc<NodePolicy>]) {
        self.requests.expect(policies.iter().filter_map(|policy| policy.source()));
    }

    pub(crate) fn take_the_lead(&mut self) {
        (self.clock_store.is_loaded, self.planned) = (false, None);
        self.hurry();
    }

    fn retirements(&self) -> &[node::Retirement] {
        self.ledger.value().map_or(&[], NodeLedger::retirements)
    }

    /// Whether a node is no longer as the drains' steps were planned on it.
    fn has_changed(&self, node: &Text) -> bool {
        !fleet::are_alike(self.planned_on.get(node), self.fleet.nodes.get(node))
    }

    /// Whether this is a drain's eviction that must wait for the drain to be planned again.
    pub(crate) fn postpones(&self, plan::Decision { pod, judgement, .. }: &plan::Decision) -> bool {
        judgement.origin.request().is_some()
            && (self.is_outdated
                || self.plan.drains.is_outdated_at(self.api.clock.now())
                || pod.node.as_ref().is_some_and(|it| self.has_changed(it)))
    }

    pub(crate) fn apply_ledger(&mut self, update: ConfigMapUpdate) {
        let before = self.ledger.value().cloned().map_err(str::to_owned);
        self.ledger.apply(update);
        if before.as_ref().map_err(String::as_str) != self.ledger.value() || self.ledger.is_owed() {
            self.hurry();
        }
    }

    pub(crate) fn observe(&mut self, before: Option<&Pod>, after: Option<&Pod>) {
        if self.reach == Reach::Everything {
            for node in NodeClocks::disturbed(&self.fleet, before, after) {
                self.clock_store.disturb(node);
            }
        }
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        let plans = [
            self.planned.as_ref().map(|_| Instant::now()),
            self.choosing.due(),
            self.stepping.due(),
            self.reviewing.due(),
        ];
        let plans = plans.into_iter().filter(|_| self.planner.is_empty());
        let all = plans.chain([self.ledger.resumes(), self.clock_store.due()]);
        all.flatten().min().filter(|_| self.reach > Reach::Nothing)
    }

    /// Waits for the plan in progress or, without one, for the next requests to finish. `None` if
    /// nothing is under way.
    pub(crate) async fn finished(&mut self) -> Option<()> {
        if let Some(planned) = self.finish_planning().await {
            self.planned = Some(planned);
            return Some(());
        }
        let (looks, mut has_answers) = (self.requests.looks.len(), false);
        // The requests come before the extenders, which may have an answer ready at every turn.
        tokio::select! {
            biased;
            Some(_) = self.clock_store.saver.finished() => return Some(()),
            Some(()) = self.requests.finished() => {
                while let Some(Some(())) = self.requests.finished().now_or_never() {}
            }
            Some(()) = self.conditions.finished() => return Some(()),
            Some(answered) = self.extender_queue.finished(&mut self.fleet.extenders) => {
                self.extender_queue.ask_on(&mut self.plan, &answered);
                has_answers = true;
            }
            else => return None,
        }
        // On a large cluster it would be stale again by the usual time.
        if self.requests.looks.len() > looks {
            self.stepping.hurry();
        }
        if !self.requests.is_listing() && std::mem::take(&mut self.awaits_an_inventory) {
            self.choosing.hurry();
        }
        if self.requests.take_news() || has_answers {
            self.touch();
        } else {
            // Only a round asks for the next reading.
            self.stepping.touch();
        }
        Some(())
    }

    /// Whether the nodes' conditions say what the ledger does, or never will.
    pub(crate) fn has_written_conditions(&self) -> bool {
        !self.is_outdated && self.conditions.is_done_with(&self.plan.drains.conditions)
    }

    /// The provider whose inventory cannot be read, if a node that is due waits for it.
    pub(crate) fn unreadable(&self, policy: &NodePolicy) -> Option<String> {
        let source = policy.source().filter(|it| self.plan.consults.contains(it))?;
        let why = self.requests.inventories.get(&source)?.as_ref().err()?;
        Some(format!("cannot read {}: {why}", source.plural()))
    }
}
