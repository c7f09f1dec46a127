//! A cluster at one moment: from the API server, from `sexton snapshot`, or from whatever
//! `kubectl get -o json` or `-o yaml` printed.

mod json;
mod nodes;
mod read;
mod records;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use sexton_core::budget::Budget;
use sexton_core::fit::{Fleet, Part};
use sexton_core::model::{Cluster, Resource};
use sexton_core::pause::Pause;
use sexton_core::pod::clocks::Clocks;
use sexton_core::pod::ledger::Ledger;
use sexton_core::pod::plan::{Inputs, NO_REQUESTS, Refusal};
use sexton_core::pod::policy::PodPolicy;
use sexton_core::text::Text;
use sexton_core::time::Time;

pub use self::nodes::{NODE_LEDGER, NodeState};
pub use self::read::WholeObjects;
pub use self::records::{Leader, Records};
use crate::resource::{Checked, Identity};

/// The kind of the one item in a snapshot that is not a Kubernetes object.
const INFO_KIND: &str = "SnapshotInfo";

/// The version of the format that this release writes, and the newest that it reads.
const FORMAT_VERSION: u32 = 2;

/// In [`Snapshot::unchecked`]: it is of version 1, which has too little of pods and volumes to tell.
const SHAPES: &str = "run-once pods and local data";

/// The ledger's name in [`Snapshot::unchecked`].
pub const LEDGER: &str = "ledger";

/// In [`Snapshot::unchecked`]: nodes are being drained, and one namespace does not show how.
pub const DRAINS: &str = "drains";

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub taken: Option<Time>,
    /// The one namespace that it covers, if it does not cover all.
    pub namespace: Option<String>,
    pub cluster: Cluster,
    pub resources: BTreeMap<Identity, Checked>,
    pub ledger: Result<Ledger, String>,
    pub pause: Option<Pause>,
    pub clocks: Clocks,
    /// What node policies need besides, if that was read. It takes the pods of every namespace.
    pub nodes: Option<NodeState>,
    /// Whole nodes and storage, if those were read and no node is judged.
    pub fleet: Option<Fleet>,
    /// What could not be read, by its name in RBAC rules.
    pub unchecked: Vec<String>,
    /// The history and the image runs, if those were read.
    pub records: Records,
}

impl Snapshot {
    /// Drops the pods and policies of every other namespace, as a read with `-n` never has them.
    pub fn confine(&mut self, namespace: &str) {
        let others = self.cluster.pods().filter(|pod| pod.namespace != namespace);
        for key in others.map(|pod| pod.key()).collect::<Vec<_>>() {
            self.cluster.remove(Resource::Pods, &key.namespace, &key.name);
        }
        self.resources.retain(|it, _| it.namespace.as_ref().is_none_or(|own| own == namespace));
        self.set_nodes_aside();
        self.fleet.iter_mut().for_each(|fleet| fleet.is_of_one_namespace = true);
        self.records.history.confine(namespace);
        self.records.image_runs.clear();
        self.namespace.get_or_insert_with(|| namespace.into());
    }

    /// Has no node judged, and keeps of them what pods' replacements depend on.
    pub fn set_nodes_aside(&mut self) {
        if let Some(NodeState { fleet, .. }) = self.nodes.take() {
            self.fleet = Some(Fleet { is_of_one_namespace: self.namespace.is_some(), ..fleet });
        }
    }

    /// What the planner takes to preview this snapshot. With `once`, `now` stands in for a tick.
    pub fn inputs<'a>(
        &'a self,
        policies: &'a [Arc<PodPolicy>],
        budgets: &'a [Arc<Budget>],
        now: Time,
        once: bool,
    ) -> Inputs<'a> {
        static NO_REFUSALS: LazyLock<HashMap<Text, Refusal>> = LazyLock::new(HashMap::new);
        Inputs {
            cluster: &self.cluster,
            fleet: self.nodes.as_ref().map(|it| &it.fleet).or(self.fleet.as_ref()),
            policies,
            requests: &NO_REQUESTS,
            moves: None,
            budgets: Some(budgets),
            pause: Ok(self.pause.as_ref()),
            ledger: self.ledger.as_ref().map_err(String::as_str),
            clocks: &self.clocks,
            refusals: &NO_REFUSALS,
            now,
            once: once.then_some(now),
        }
    }

    /// Frees the slots that are over at `now`, as the controller would before it plans.
    pub fn settle(&mut self, now: Time) {
        let is_seen =
            |namespace: &str| self.namespace.as_ref().is_none_or(|only| only == namespace);
        if let Some(NodeState { ledger: Ok(ledger), fleet, clocks, .. }) = &mut self.nodes {
            // Nodes that could not be read are not gone.
            if self.unchecked.iter().any(|it| it == Part::Nodes.plural()) {
                fleet.lost.insert(Part::Nodes);
            } else {
                ledger.settle(fleet, now);
            }
            // Sexton's own snapshots have had this check, as of when they were taken.
            if self.taken.is_none() {
                *clocks = std::mem::take(clocks).trusted_at(now);
            }
        }
        if let Ok(ledger) = &mut self.ledger {
            ledger.settle(&self.cluster, now, |slot, _| is_seen(&slot.workload.namespace));
        }
    }
}

impl Default for Snapshot {
    fn default() -> Self {
        Self {
            taken: None,
            namespace: None,
            cluster: Cluster::default(),
            resources: BTreeMap::new(),
            ledger: Ok(Ledger::default()),
            pause: None,
            clocks: Clocks::default(),
            nodes: None,
            fleet: None,
            unchecked: Vec::new(),
            records: Records::default(),
        }
    }
}
