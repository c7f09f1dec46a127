//! Rebalancing: which pods are in the wrong place, and the fewest moves that mend that.
//!
//! It takes the whole cluster to tell, so it is worked out ahead of a plan, which then treats each
//! move as it does any removal.

mod candidates;
mod choice;
mod gauge;
mod landings;
mod state;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use self::candidates::{Candidate, Goal};
use self::state::State;
use super::Inputs;
use crate::fit::{Layout, Part, PodInfos};
use crate::model::{Coverage, Pod, PodKey, Resource};
use crate::pod::clocks::Placements;
use crate::pod::ledger::Landing;
use crate::pod::policy::PodPolicy;
use crate::pod::rule::{Course, Placement};
use crate::text::Text;
use crate::time::Time;

pub static NO_MOVES: LazyLock<Moves> = LazyLock::new(Moves::default);

#[derive(Debug, Clone, Default)]
pub struct Moves {
    found: HashMap<PodKey, Vec<Entry>>,
    /// The replacements of earlier moves that have a node, and that the ledger does not have yet.
    pub landings: Vec<Landing>,
    /// Until when another is waited for. The scheduler places one pod best when it sees the last.
    pub awaits_a_landing: Option<Time>,
    /// What to put on record. `None` if nothing could be judged.
    pub seen: Option<Placements>,
    /// A pod may have to move while a rule goes by metrics.
    pub needs_pod_metrics: bool,
}

#[derive(Debug, Clone)]
struct Entry {
    uid: Text,
    policy: Arc<PodPolicy>,
    rule: usize,
    placement: Arc<Placement>,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.policy, &other.policy)
            && (&self.uid, self.rule, &self.placement) == (&other.uid, other.rule, &other.placement)
    }
}

impl Inputs<'_> {
    pub fn rebalances(self) -> bool {
        self.policies.iter().any(|it| !it.suspend && it.rebalances())
    }

    /// Why the rules `misplaced` and `nodeUsage` cannot be judged, if there are any.
    pub fn rebalancing_obstacle(self) -> Option<&'static str> {
        let is_lost = |it| self.cluster.coverage(it) == Coverage::Lost;
        // Attachments are watched only for node policies.
        let is_needed = |it: &Part| it.is_essential() && *it != Part::VolumeAttachments;
        let why = match self.fleet.filter(|it| !it.nodes.is_empty()) {
            Some(it) if it.is_of_one_namespace => {
                "the rules misplaced and nodeUsage need the pods of all namespaces"
            }
            Some(it) if it.lost.iter().any(is_needed) || is_lost(Resource::Pods) => {
                "the rules misplaced and nodeUsage need a current view of pods, nodes and storage"
            }
            Some(_) => return None,
            None => {
                "the rules misplaced and nodeUsage need the nodes, and the pods of all namespaces"
            }
        };
        self.rebalances().then_some(why)
    }
}

impl Moves {
    /// Only the pods that `may_move` are moved.
    pub fn find(inputs: Inputs<'_>, may_move: impl Fn(&Pod) -> bool) -> Self {
        let goals = Goal::all(inputs.policies);
        let Some(fleet) =
            inputs.fleet.filter(|_| !goals.is_empty() && inputs.rebalancing_obstacle().is_none())
        else {
            return Self::default();
        };
        let pods = PodInfos::of(inputs.cluster, fleet, false, |_| None);
        let mut layout = Layout::new(&pods, inputs.cluster, fleet);
        let going = going(inputs, &pods, &layout);
        for it in &going {
            layout.put(*it, None);
        }

        let arrivals = landings::arrivals(inputs);
        let mut seen = Placements::default();
        let mut state = State::new(layout, &goals, inputs, &arrivals, &mut seen);
        let mut moves = Self {
            landings: landings::judge(&arrivals, &state, &goals, &pods),
            awaits_a_landing: landings::awaited(&arrivals, inputs.now),
            ..Self::default()
        };
        let mut ledger = inputs.ledger.cloned();
        for landing in &moves.landings {
            if let Ok(ledger) = &mut ledger {
                ledger.land(landing, inputs.now);
            }
        }
        let inputs = Inputs { ledger: ledger.as_ref().map_err(|it| *it), ..inputs };

        // Only what is wrong now counts, and not what would be once the others have come.
        let mut candidates = candidates::find(inputs, &state, &goals, &pods, &may_move, &mut seen);
        if !candidates.is_empty() {
            state.place_others(&going);
            choice::choose(inputs, &state, &goals, &mut candidates);
        }
        moves.needs_pod_metrics = goals.iter().any(|it| it.test.reads_metrics())
            && candidates.iter().any(|it| it.is_measured);
        moves.seen = Some(seen);
        for it in candidates {
            moves.add(it, &goals);
        }
        moves
    }

    /// Of a pod's faults under one rule, the nearest to a move stands for all.
    fn add(&mut self, candidate: Candidate<'_>, goals: &[Goal<'_>]) {
        let Goal { policy, index: rule, .. } = goals[candidate.goal];
        let (pod, placement) = (candidate.pod, Arc::new(candidate.into_placement()));
        let nearness = |it: &Placement| match it.course {
            Course::Moves(_) => 0,
            Course::Later(_) => 1,
            Course::Unknown(_) => 2,
            Course::Stays(_) => 3,
            Course::Spared => 4,
        };
        let entries = self.found.entry(pod.key()).or_insert_with(|| Vec::with_capacity(1));
        match entries.iter_mut().find(|it| Arc::ptr_eq(&it.policy, policy) && it.rule == rule) {
            Some(known) if nearness(&placement) < nearness(&known.placement) => {
                known.placement = placement
            }
            Some(_) => {}
            None => entries.push(Entry {
                uid: pod.uid.clone(),
                policy: Arc::clone(policy),
                rule,
                placement,
            }),
        }
    }

    pub(super) fn of(
        &self,
        pod: &Pod,
        policy: &Arc<PodPolicy>,
        rule: usize,
    ) -> Option<&Arc<Placement>> {
        let mut entries = self.found.get(&pod.key())?.iter();
        entries
            .find(|it| it.uid == pod.uid && Arc::ptr_eq(&it.policy, policy) && it.rule == rule)
            .map(|it| &it.placement)
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The pods of which `earlier` says something else.
    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a PodKey> {
        let gone = earlier.found.keys().filter(|it| !self.found.contains_key(it));
        self.found
            .iter()
            .filter(|(key, own)| earlier.found.get(key) != Some(own))
            .map(|it| it.0)
            .chain(gone)
    }

    /// For a forecast, which makes them in their order.
    pub(crate) fn without_waits(mut self) -> Self {
        for entry in self.found.values_mut().flatten() {
            if let Course::Moves(it) = &mut Arc::make_mut(&mut entry.placement).course {
                it.follows = false;
            }
        }
        self
    }
}

/// The pods that are being removed, and whose replacements have yet to be made.
fn going(inputs: Inputs<'_>, pods: &PodInfos, layout: &Layout<'_>) -> Vec<usize> {
    let slots = inputs.ledger.map_or(&[][..], |it| it.slots());
    let reserved = slots.iter().filter_map(|slot| {
        inputs.cluster.pod(&slot.key()).filter(|it| it.uid == slot.uid && it.is_active())
    });
    let all = reserved.chain(inputs.cluster.pods().filter(|it| it.is_terminating()));
    all.filter_map(|it| pods.index_of(&it.key()))
        .filter(|it| !layout.pod(*it).is_terminating)
        .collect()
}
