//! One act of a user, a workload or another tool.

use std::sync::Arc;

use fixtures::server::Key;
use serde_json::{Value, json};

use super::Undo;
use crate::cluster::{NAMESPACES, POOL, condition, finished};
use crate::objects::{DO_NOT_DISRUPT, KEEP, Node, Phase, Pod, STOPPING, items};
use crate::stored::POD_LEDGER;
use crate::tally::Count;
use crate::time::{MINUTE, timestamp};
use crate::trace::say;
use crate::world::{Shared, World};

#[derive(Debug, Clone, Copy)]
enum Act {
    ChangeAResource,
    Keep,
    Pause,
    Freeze,
    LoseState,
    FailAPod,
    FailAProbe,
    Scale,
    EvictAPod,
    TakeANode,
    Cordon,
    Uncordon,
    /// Makes a drain's cordon their own.
    CordonAgain,
    BreakANode,
    AskForAReboot,
}

const ACTS: [(i64, Act); 15] = [
    (16, Act::ChangeAResource),
    (14, Act::Keep),
    (5, Act::Pause),
    (8, Act::Freeze),
    (2, Act::LoseState),
    (14, Act::FailAPod),
    (8, Act::FailAProbe),
    (5, Act::Scale),
    (6, Act::EvictAPod),
    (2, Act::TakeANode),
    (3, Act::Cordon),
    (2, Act::Uncordon),
    (3, Act::CordonAgain),
    (4, Act::BreakANode),
    (8, Act::AskForAReboot),
];

impl World {
    pub(super) fn act(&mut self, shared: &Shared) -> Option<()> {
        let (act, now) = (self.dice.weighted(&ACTS), self.now());
        say(|| format!("USER: {act:?}"));
        match act {
            Act::ChangeAResource => self.change_a_resource(),
            Act::Keep => self.keep()?,
            Act::Pause => self.pause(shared),
            Act::Freeze => self.freeze(),
            Act::LoseState => self.lose_state()?,
            Act::FailAPod => {
                let pod =
                    self.pick_a_pod().filter(|it| it.phase == Phase::Running && it.is_active())?;
                self.server.patch(&pod.key, finished("Failed", now));
            }
            Act::FailAProbe => {
                let uid = self.pick_a_pod()?.uid.clone();
                self.cluster.unwell.insert(uid.clone());
                self.cluster.want(now);
                self.undo_later(Undo::Heal(uid));
            }
            Act::Scale => {
                let workloads = self.timeline.now().workloads.all();
                let workload = self.dice.pick(workloads.filter(|it| it.replicas > 1))?;
                self.server
                    .patch(&workload.key, json!({"spec": {"replicas": self.dice.within(2..=4)}}));
            }
            Act::EvictAPod => {
                let pod = self.pick_a_pod().filter(|it| it.is_active())?;
                self.server.evict(&pod.key, &Value::Null).ok()?;
                self.tally.count(Count::DisruptionsByOthers);
            }
            Act::TakeANode => {
                let node = self.pick_a_node().filter(|it| !it.is_being_stopped())?;
                let taint = json!({"key": self.dice.one_of(STOPPING), "effect": "NoSchedule"});
                self.server.edit(&node.key, |it| {
                    it["spec"]["taints"] =
                        items(&it["spec"]["taints"]).cloned().chain([taint]).collect();
                });
                self.tally.count(Count::DisruptionsByOthers);
            }
            Act::Cordon => {
                let node = self.pick_a_node().filter(|it| !it.is_cordoned)?;
                self.server.patch(&node.key, cordon(true));
                self.undo_later(Undo::Patch(node.key.clone(), cordon(false)));
                self.tally.count(Count::DisruptionsByOthers);
            }
            Act::Uncordon => {
                let node = self.pick_a_node()?;
                self.server.patch(&node.key, cordon(false));
            }
            Act::CordonAgain => {
                let view = self.timeline.now();
                let drained =
                    view.nodes.all().filter(|it| it.is_cordoned && view.drain_of(it).is_some());
                let key = self.dice.pick(drained)?.key.clone();
                self.server.patch(&key, cordon(false));
                self.server.patch(&key, cordon(true));
                self.undo_later(Undo::Patch(key, cordon(false)));
                self.tally.count(Count::DisruptionsByOthers);
            }
            Act::BreakANode => {
                let node = self.pick_a_node().filter(|it| it.is_ready())?;
                let status = self.dice.one_of(["False", "Unknown"]);
                self.server.set_condition(&node.key, condition("Ready", status, now));
                self.undo_later(Undo::Revive(node.key.clone()));
            }
            Act::AskForAReboot => {
                let node = self.pick_a_node()?;
                self.cluster.agents.raise_the_sentinel(node.name());
            }
        }
        Some(())
    }

    /// A tempted user takes one that is about to go, if there is one.
    fn pick_a_pod(&mut self) -> Option<Arc<Pod>> {
        let view = self.timeline.now();
        let pods = view.pods.all().filter(|it| !it.is_a_worker());
        let is_going = |pod: &&Arc<Pod>| {
            view.stored(POD_LEDGER).slots.iter().any(|it| it.uid == pod.uid)
                || view.nodes.get(&pod.node).is_some_and(|it| view.drain_of(it).is_some())
        };
        let aimed = self.dice.pick(pods.clone().filter(is_going)).filter(|_| self.users.is_tempted);
        aimed.or_else(|| self.dice.pick(pods)).cloned()
    }

    pub(super) fn pick_a_node(&mut self) -> Option<Arc<Node>> {
        let view = self.timeline.now();
        let nodes = view.nodes.all().filter(|it| it.pool == POOL);
        let aimed = self.dice.pick(nodes.clone().filter(|it| view.drain_of(it).is_some()));
        aimed.filter(|_| self.users.is_tempted).or_else(|| self.dice.pick(nodes)).cloned()
    }

    fn keep(&mut self) -> Option<()> {
        let (key, annotation) = match self.dice.within(0..=5) {
            0 => (Key::new("namespaces", "", self.dice.one_of(NAMESPACES)), KEEP),
            1 | 2 => (self.pick_a_node()?.key.clone(), KEEP),
            _ => (self.pick_a_pod()?.key.clone(), self.dice.one_of([KEEP, KEEP, DO_NOT_DISRUPT])),
        };
        let until = timestamp(self.now() + self.dice.about(2 * MINUTE));
        let value = self.dice.one_of(["true", "true", "for a while", &until]);
        let patch = |value: Option<&str>| json!({"metadata": {"annotations": {annotation: value}}});
        self.server.patch(&key, patch(Some(value)));
        self.undo_later(Undo::Patch(key, patch(None)));
        self.tally.count(Count::Keeps);
        Some(())
    }
}

/// As kubectl's. The API server notes who set the field, which tells this cordon from a drain's.
fn cordon(is_set: bool) -> Value {
    let fields = json!([{"manager": "kubectl", "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]);
    let metadata = json!({"managedFields": is_set.then_some(fields)});
    json!({"metadata": metadata, "spec": {"unschedulable": is_set.then_some(true)}})
}
