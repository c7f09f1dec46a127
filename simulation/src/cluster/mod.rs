//! Stand-ins for the rest of Kubernetes. Each looks at the whole cluster a moment after any change.

mod agents;
mod kubelets;
mod layout;
mod other_tool;
mod provider;
mod scheduler;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use fixtures::server::{Change, Key, Server};
use serde_json::{Value, json};

use self::agents::Agents;
pub(crate) use self::layout::{App, NAMESPACES, POOL};
use crate::dice::Dice;
use crate::objects::text;
use crate::scenario::{Provider, Scenario};
use crate::time::{Millis, timestamp};
use crate::timeline::View;
use crate::world::{Shared, World};

pub(crate) struct Cluster {
    dice: Dice,
    provider: Provider,
    pub(crate) apps: Vec<App>,
    /// How many nodes the pool should have, where no MachineDeployment says.
    size: i64,
    /// The version of the kubelet on new nodes.
    pub(crate) release: i64,
    /// The pods whose readiness probes fail, by UID.
    pub(crate) unwell: BTreeSet<String>,
    pub(crate) agents: Agents,
    /// How many names have been given out.
    names: u32,
    /// When each thing that is waited for happens, by what it is and its object.
    timers: BTreeMap<(&'static str, String), Millis>,
    due: Millis,
}

/// One look at the cluster by all the stand-ins.
struct Pass<'a> {
    cluster: &'a mut Cluster,
    server: &'a Server,
    /// As the pass began.
    view: &'a View,
    now: Millis,
    /// The timers that have not been asked for again, and so are dropped.
    earlier: BTreeMap<(&'static str, String), Millis>,
}

impl Cluster {
    pub(crate) fn new(scenario: &Scenario, dice: Dice) -> Self {
        Self {
            dice,
            provider: scenario.provider,
            apps: Vec::new(),
            size: scenario.nodes,
            release: 0,
            unwell: BTreeSet::new(),
            agents: Agents::default(),
            names: 0,
            timers: BTreeMap::new(),
            due: 0,
        }
    }

    /// Returns whether the change calls for a pass sooner than one was due.
    pub(crate) fn follow(&mut self, change: &Change, now: Millis) -> bool {
        if change.key.plural == "nodes" && change.is_deletion {
            let mut taints = crate::objects::items(&change.object["spec"]["taints"]);
            let is_given_up =
                taints.any(|it| matches!(&*text(&it["value"]), "Empty" | "Underutilized"));
            self.size -= i64::from(is_given_up);
        }
        let soon = now + self.dice.weighted(&[(8, 10), (2, 500)]);
        change.key.plural != "configmaps" && self.want(soon)
    }

    pub(crate) fn want(&mut self, at: Millis) -> bool {
        let is_sooner = at < self.due;
        self.due = self.due.min(at);
        is_sooner
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}-{}", self.names)
    }
}

impl Pass<'_> {
    /// Whether a time from this range has passed since this was first asked of the object.
    fn after(&mut self, what: &'static str, object: &str, range: RangeInclusive<Millis>) -> bool {
        let key = (what, object.to_owned());
        let at =
            self.earlier.remove(&key).unwrap_or_else(|| self.now + self.cluster.dice.within(range));
        self.cluster.timers.extend((self.now < at).then_some((key, at)));
        at <= self.now
    }

    fn set_condition(&self, key: &Key, kind: &str, status: &str) {
        self.server.set_condition(key, condition(kind, status, self.now));
    }

    fn set_status(&self, key: &Key, known: &Value, status: Value) {
        if *known != status {
            self.server.edit(key, |it| it["status"] = status);
        }
    }
}

pub(crate) fn condition(kind: &str, status: &str, since: Millis) -> Value {
    json!({"type": kind, "status": status, "lastTransitionTime": timestamp(since)})
}

/// What makes a pod one that has just finished.
pub(crate) fn finished(phase: &str, now: Millis) -> Value {
    let ended = json!({"exitCode": i32::from(phase == "Failed"), "finishedAt": timestamp(now)});
    json!({"status": {
        "phase": phase,
        "conditions": [condition("Ready", "False", now)],
        "containerStatuses": [{"name": "app", "restartCount": 0, "state": {"terminated": ended}}],
    }})
}

impl World {
    /// Makes a pass if one is due, and says when the next is.
    pub(crate) fn tend_the_cluster(&mut self, shared: &Shared) -> Option<Millis> {
        let now = self.now();
        if self.cluster.due <= now {
            let (earlier, view) = (std::mem::take(&mut self.cluster.timers), self.timeline.now());
            let mut pass =
                Pass { cluster: &mut self.cluster, server: &self.server, view, now, earlier };
            pass.run_pods();
            pass.schedule();
            pass.tend_workloads();
            pass.take_nodes_down();
            pass.tend_machines();
            if self.scenario.has_agents {
                pass.tend_agents(shared);
            }
            self.cluster.due = self.cluster.timers.values().copied().min().unwrap_or(Millis::MAX);
            self.catch_up();
        }
        Some(self.cluster.due).filter(|it| *it < Millis::MAX)
    }
}
