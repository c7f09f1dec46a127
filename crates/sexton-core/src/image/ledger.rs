//! What image runs have spent. It is stored apart from the pods' ledger: no account is shared, and
//! a wave of a thousand workers must not crowd out or slow down the removal of pods.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use super::{Run, RunContext, RunSpec, WATCH_LAG};
use crate::budget::{Budget, Charge, Histories, Past};
use crate::text::Text;
use crate::time::{Duration, Time};

/// With the rest, this fits a ConfigMap's 1 MiB. It is about 1,500 workers at once.
const MOST_BYTES: usize = 700_000;
const MOST_POLICIES: usize = 200;
/// A worker on a node that cannot be reached never goes. Its slot is freed this long after its limit.
const LAPSE: Duration = Duration::minutes(2);

/// The workers that may be running, and the run that each policy last began.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageLedger {
    #[serde(default)]
    slots: Vec<WorkerSlot>,
    #[serde(default)]
    histories: Histories,
    /// By policy. It outlives the run, so that deleting a run does not start it again.
    #[serde(default)]
    begun: BTreeMap<String, Begun>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Begun {
    number: u32,
    revision: String,
    /// The latest tick that has had its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tick: Option<Time>,
    at: Time,
    /// The node that was last given its first worker in a run of this revision.
    #[serde(default, rename = "lastNode", skip_serializing_if = "Option::is_none")]
    last_node: Option<Text>,
}

/// One worker, from its reservation until it is over and its run has recorded that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerSlot {
    pub run: Text,
    pub policy: Text,
    pub node: Text,
    /// Which of the node's workers in this run it is, from 1.
    pub attempt: u32,
    /// Its Job's name. Whoever makes the Job makes the same one.
    pub job: Text,
    pub reserved: Time,
    pub times_out: Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<Charge>,
}

impl WorkerSlot {
    pub(crate) fn new(
        run: &Run,
        node: &Text,
        attempt: u32,
        time: Range<Time>,
        charges: Vec<Charge>,
    ) -> Self {
        let mut hasher = SipHasher13::new();
        hasher.write(format!("{} {node} {attempt}", run.uid).as_bytes());
        let word = |text: &str, longest| -> String {
            let plain = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
            plain.take(longest).collect::<String>().trim_end_matches('-').into()
        };
        let (policy, hash) = (&run.spec.policy, hasher.finish() >> 16);
        Self {
            run: run.uid.clone(),
            policy: policy.into(),
            node: node.clone(),
            attempt,
            job: format!("{}-{}-{hash:012x}", word(policy, 18), word(node, 24)).into(),
            reserved: time.start,
            times_out: time.end,
            charges,
        }
    }

    pub(crate) fn weight(&self) -> usize {
        260 + self.policy.len()
            + self.node.len()
            + self.charges.iter().map(Charge::weight).sum::<usize>()
    }

    /// Whether its worker is known not to be running.
    fn is_idle(&self, RunContext { nodes, workers, now }: RunContext<'_>) -> bool {
        let has_gone = match workers.get(&self.job) {
            Some(worker) => worker.has_ended(),
            None => now >= self.reserved + WATCH_LAG,
        };
        has_gone || !nodes.contains_key(&self.node) || now >= self.times_out + LAPSE
    }
}

fn key(policy: &str, from_file: bool) -> String {
    if from_file { format!("{policy} -f") } else { policy.into() }
}

impl ImageLedger {
    /// The workers that may be running, oldest first.
    pub fn slots(&self) -> &[WorkerSlot] {
        &self.slots
    }

    pub(crate) fn has_workers_of(&self, run: &Run) -> bool {
        self.slots.iter().any(|slot| slot.run == run.uid)
    }

    /// How many more bytes it can take.
    pub(crate) fn space(&self) -> usize {
        let slots: usize = self.slots.iter().map(WorkerSlot::weight).sum();
        MOST_BYTES.saturating_sub(slots + self.histories.weight())
    }

    pub(crate) fn reserve(&mut self, slot: WorkerSlot, spec: &RunSpec) {
        let begun = self.begun.get_mut(&key(&spec.policy, spec.from_file));
        if let Some(begun) = begun.filter(|_| slot.attempt == 1) {
            begun.last_node = Some(slot.node.clone());
        }
        self.slots.push(slot);
    }

    pub(crate) fn last_node(&self, spec: &RunSpec) -> Option<&Text> {
        self.begun.get(&key(&spec.policy, spec.from_file))?.last_node.as_ref()
    }

    /// The slots that a budget counts, each with its charge.
    pub fn charged_to(&self, budget: &str) -> impl Iterator<Item = (&WorkerSlot, &Charge)> {
        let all = self.slots.iter().flat_map(|slot| slot.charges.iter().map(move |it| (slot, it)));
        all.filter(move |(_, charge)| charge.account.budget == budget)
    }

    /// The finished workers that one of `budgets` counts.
    pub(crate) fn past(&self, budget: &Budget, budgets: &[Arc<Budget>]) -> Past<'_> {
        self.histories.past(budget, budgets, None)
    }

    /// Frees each slot that no run waits on, once its worker has stopped.
    pub fn settle(&mut self, is_awaited: impl Fn(&WorkerSlot) -> bool, context: RunContext<'_>) {
        for slot in self.slots.extract_if(.., |slot| !is_awaited(slot) && slot.is_idle(context)) {
            self.histories.remember(&slot.charges, slot.reserved);
        }
        self.histories.forget_old(context.now);
    }

    pub fn note_run(&mut self, spec: &RunSpec, now: Time) {
        let key = key(&spec.policy, spec.from_file);
        let earlier = self.begun.get(&key);
        if earlier.is_some_and(|it| it.number >= spec.number) {
            return;
        }
        let tick = earlier.and_then(|it| it.tick).max(spec.trigger.parse().ok());
        let revision = spec.revision.clone();
        let last_node =
            earlier.filter(|it| it.revision == revision).and_then(|it| it.last_node.clone());
        let begun = Begun { number: spec.number, revision, tick, at: now, last_node };
        self.begun.insert(key, begun);
        if self.begun.len() > MOST_POLICIES
            && let Some((oldest, _)) = self.begun.iter().min_by_key(|(_, it)| it.at)
        {
            self.begun.remove(&oldest.clone());
        }
    }

    /// A policy's latest run: its number and its spec's revision, and the last tick that had one.
    pub fn last_run(&self, policy: &str, from_file: bool) -> Option<(u32, &str, Option<Time>)> {
        let begun = self.begun.get(&key(policy, from_file))?;
        Some((begun.number, &begun.revision, begun.tick))
    }
}
