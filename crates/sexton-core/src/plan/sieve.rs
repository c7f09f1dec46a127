//! One tick of one policy with no ledger, for pods that are seen one at a time and not kept.

use std::collections::HashMap;
use std::sync::Arc;

use super::judge::{Active, Judge};
use super::order::Place;
use super::protect::untouchable;
use super::{Inputs, Tick, Verdict};
use crate::clocks::Clocks;
use crate::model::{Cluster, Pod};
use crate::policy::PodPolicy;
use crate::time::Time;

/// The planner's first pass, with no budget and no protection but those that nothing lifts: mirror
/// pods, Sexton's own and `sexton.dev/keep` on the pod.
pub struct Sieve {
    policy: Arc<PodPolicy>,
    tick: Tick,
    cluster: Cluster,
    clocks: Clocks,
}

/// The place of a pod that is to go. The lowest goes first, and then the namespace and name decide.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Box<[i128]>);

impl Sieve {
    /// A tick at `now`, whose lots are drawn from `seed`.
    pub fn new(policy: Arc<PodPolicy>, now: Time, seed: u32) -> Self {
        Self {
            policy,
            tick: Tick::seeded(now, seed),
            cluster: Cluster::default(),
            clocks: Clocks::default(),
        }
    }

    /// `None` if the pod stays. The same pod gets the same answer each time.
    pub fn catch(&self, pod: &Pod) -> Option<Rank> {
        let inputs = Inputs {
            cluster: &self.cluster,
            policies: &[],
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
