//! The ticks of one policy with no ledger, for pods that are seen one at a time and not kept.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::judge::{Active, Judge};
use super::keep::untouchable;
use super::order::Place;
use super::{Inputs, Tick, Verdict};
use crate::model::{Cluster, Pod};
use crate::pod::clocks::{Clocks, Sighting};
use crate::pod::policy::PodPolicy;
use crate::text::Text;
use crate::time::Time;

/// The planner's first pass, with no budget and no protection but those that nothing lifts: mirror
/// pods, Sexton's own and `sexton.dev/keep` on the pod.
pub struct Matcher {
    policy: Arc<PodPolicy>,
    tick: Tick,
    cluster: Cluster,
    clocks: Clocks,
    /// The pods on record that have not been seen at this tick.
    unseen: HashSet<Text>,
}

/// The place of a pod that is to go. The lowest goes first, and then the namespace and name decide.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Box<[i128]>);

impl Matcher {
    /// It has had no tick yet.
    pub fn new(policy: Arc<PodPolicy>) -> Self {
        Self {
            policy,
            tick: Tick::seeded(Time::MIN, 0),
            cluster: Cluster::default(),
            clocks: Clocks::default(),
            unseen: HashSet::new(),
        }
    }

    /// Begins a tick at `now`, whose lots are drawn from `seed`. A pod that missed the last one is forgotten.
    pub fn tick(&mut self, now: Time, seed: u32) {
        for uid in &self.unseen {
            self.clocks.forget(uid);
        }
        self.unseen = self.clocks.pods().map(|(uid, _)| uid.clone()).collect();
        self.tick = Tick::seeded(now, seed);
    }

    /// Takes note of a pod, so that a crash loop counts from the tick at which it was first seen.
    pub fn observe(&mut self, pod: &Pod) {
        let now = self.tick.at;
        self.unseen.remove(&pod.uid);
        self.clocks.observe(Sighting {
            pod,
            before: None,
            now,
            watching_since: now,
            restart_window: None,
        });
    }

    /// `None` if the pod stays. The same pod gets the same answer each time.
    pub fn catch(&self, pod: &Pod) -> Option<Rank> {
        let inputs = Inputs {
            cluster: &self.cluster,
            fleet: None,
            policies: &[],
            requests: &super::NO_REQUESTS,
            moves: None,
            budgets: Some(&[]),
            pause: Ok(None),
            ledger: Err("there is none"),
            clocks: &self.clocks,
            refusals: &HashMap::new(),
            now: self.tick.at,
            once: None,
        };
        let active = Active { policy: &self.policy, open: Some(self.tick) };
        let judgement = Judge::new(inputs).best_match(active, pod)?;
        let mut blockers = Vec::new();
        untouchable(pod, inputs, &mut blockers);
        let goes = judgement.verdict == Verdict::Remove && judgement.found.doubt.is_none();
        (goes && blockers.is_empty()).then(|| Rank(Place::of(pod, &judgement).keys.into()))
    }
}
