//! The one way out for every removal: reserve it, send it, and remember what came of it.

pub(crate) mod marking;
mod pauses;
mod pod_ledger;
mod provider;
mod rate;
mod reaper;
mod send;
pub(crate) mod shields;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration as StdDuration;

use sexton_core::model::{Cluster, Pod, PodKey};
use sexton_core::pod::ledger::Ledger;
use sexton_core::pod::plan::{Decision, Outcome, Refusal};
use sexton_core::pod::policy::Action;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};
use tokio::task::JoinSet;
use tokio::time::Instant;

pub(crate) use pod_ledger::PodLedger;
pub(crate) use provider::{Accepted, Call, LaunchOrder, Order, Providers, Variation};
use rate::Rate;
pub use reaper::Reaper;
pub(crate) use send::{Removal, RemovalState, Sent};

use crate::state::ledger_store::Permit;
use crate::{Api, View};

const MOST_IN_FLIGHT: usize = 16;
const BURST: StdDuration = StdDuration::from_millis(100);
const LONGEST_COOLDOWN: Duration = Duration::minutes(5);
/// A denied eviction holds a slot, so a webhook that has become ready for it is not kept waiting.
const LONGEST_COOLDOWN_IN_A_SLOT: Duration = Duration::seconds(30);

pub(crate) struct Gate {
    api: Api,
    pub(crate) pod_ledger: PodLedger,
    rate: Rate,
    in_flight: JoinSet<RemovalState>,
    /// Those that wait to be judged once more.
    prepared: Vec<Removal>,
    sending: HashSet<PodKey>,
    /// The judged version of each pod whose removal has been accepted.
    sent: HashMap<Text, Text>,
    refusals: HashMap<Text, Refusal>,
    attempts: HashMap<Text, u32>,
}

impl Gate {
    pub(crate) fn new(api: &Api, view: &View, per_second: f64, dry_run: bool) -> Self {
        Self {
            api: api.clone(),
            pod_ledger: PodLedger::new(api, view, dry_run),
            rate: Rate::new(per_second, BURST),
            in_flight: JoinSet::new(),
            prepared: Vec::new(),
            sending: HashSet::new(),
            sent: HashMap::new(),
            refusals: HashMap::new(),
            attempts: HashMap::new(),
        }
    }

    pub(crate) fn refusals(&self) -> &HashMap<Text, Refusal> {
        &self.refusals
    }

    /// How many removals of this pod have come to nothing.
    pub(crate) fn attempts(&self, uid: &str) -> u32 {
        self.attempts.get(uid).copied().unwrap_or(0)
    }

    /// Whether the cache has yet to show what a removal did to this pod.
    pub(crate) fn has_sent(&self, pod: &Pod) -> bool {
        self.is_sending(&pod.key()) || self.sent.get(&pod.uid) == Some(&pod.resource_version)
    }

    pub(crate) fn is_sending(&self, key: &PodKey) -> bool {
        self.sending.contains(key)
    }

    pub(crate) fn forget(&mut self, uid: &str) {
        self.sent.remove(uid);
        self.refusals.remove(uid);
        self.attempts.remove(uid);
    }

    /// How many of `wanted` removals may be sent now. They count toward the rate.
    pub(crate) fn take_room(&mut self, wanted: usize) -> usize {
        let free = MOST_IN_FLIGHT.saturating_sub(self.sending.len());
        (0..wanted.min(free)).take_while(|_| self.rate.take()).count()
    }

    /// When there is next room, unless that takes a removal to finish.
    pub(crate) fn next_room(&self) -> Option<Instant> {
        (self.sending.len() < MOST_IN_FLIGHT).then_some(self.rate.next)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.sending.is_empty()
    }

    /// Sets off removals that were planned just now, but none whose reservation fails.
    pub(crate) async fn admit(&mut self, batch: Vec<Decision>, cluster: &Cluster, now: Time) {
        let stamp = self.api.stamp(now);
        let mut slow = Vec::new();
        for decision in batch {
            // A dead pod that spends nothing has nothing to wait for, so its plan is still fresh.
            match Permit::without_a_slot(&decision, &stamp).filter(|_| decision.pod.is_dead()) {
                Some(permit) => {
                    let removal = self.begin(decision, permit);
                    self.send(removal);
                }
                None => slow.push(decision),
            }
        }
        let planned_on = self.pod_ledger.ledger().ok().filter(|_| !slow.is_empty());
        let Some(planned_on) = planned_on.cloned().map(Arc::new) else { return };
        let reserve = |ledger: &mut Ledger| {
            for decision in slow.iter().filter(|it| it.needs_the_ledger()) {
                ledger.reserve(decision, cluster, now);
            }
        };
        let reserves = slow.iter().any(Decision::needs_the_ledger);
        let reserved = if reserves { self.pod_ledger.change(now, reserve).await } else { None };
        for decision in slow {
            let Some(permit) = Permit::without_a_slot(&decision, &stamp).or(reserved.clone())
            else {
                continue;
            };
            let restarts = decision.judgement.action == Action::Restart;
            let owner = cluster.owner(&decision.scale_unit).filter(|_| restarts).cloned();
            let (planned_on, removal) =
                (Some(Arc::clone(&planned_on)), self.begin(decision, permit));
            self.in_flight.spawn(Removal { owner, planned_on, ..removal }.prepare());
        }
    }

    /// The same for an eviction that a webhook has denied, whose slot was `reserved` then.
    pub(crate) async fn admit_again(
        &mut self,
        decision: Decision,
        planned_on: Ledger,
        reserved: Time,
        now: Time,
    ) {
        let deny = |ledger: &mut Ledger| ledger.deny(&decision.pod.uid, reserved, now);
        if let Some(permit) = self.pod_ledger.change(now, deny).await {
            let (planned_on, removal) = (Some(Arc::new(planned_on)), self.begin(decision, permit));
            self.in_flight
                .spawn(Removal { planned_on, repeats: Some(reserved), ..removal }.prepare());
        }
    }

    fn begin(&mut self, decision: Decision, permit: Permit) -> Removal {
        self.sending.insert(decision.pod.key());
        let api = self.api.clone();
        Removal { api, decision, owner: None, planned_on: None, permit, repeats: None }
    }

    pub(crate) fn hold(&mut self, prepared: Removal) {
        self.prepared.push(prepared);
    }

    pub(crate) fn prepared(&self) -> impl Iterator<Item = &Removal> {
        self.prepared.iter()
    }

    /// Each of these must then be sent or concluded.
    pub(crate) fn take_prepared(&mut self, is_taken: impl Fn(&Removal) -> bool) -> Vec<Removal> {
        self.prepared.extract_if(.., |it| is_taken(it)).collect()
    }

    pub(crate) fn send(&mut self, removal: Removal) {
        self.in_flight.spawn(async { RemovalState::Over(removal.send().await.into()) });
    }

    /// The next removal to get further. `None` if none is in flight.
    pub(crate) async fn finished(&mut self) -> Option<RemovalState> {
        self.in_flight.join_next().await?.ok()
    }

    pub(crate) fn finished_already(&mut self) -> Option<RemovalState> {
        self.in_flight.try_join_next()?.ok()
    }

    /// Takes note of an outcome. `is_cached` says whether the pod is still in the cache.
    pub(crate) fn conclude(
        &mut self,
        Sent { decision, reserved, outcome, retry_after, is_repeat, is_withdrawn }: &Sent,
        is_cached: bool,
        now: Time,
    ) {
        let uid = &decision.pod.uid;
        self.sending.remove(&decision.pod.key());
        if outcome.had_no_effect() && decision.needs_the_ledger() && !is_repeat {
            self.pod_ledger.refund(decision.clone(), *reserved);
        }
        let is_charged = decision.reservation.as_ref().is_some_and(|it| !it.charges.is_empty());
        if *outcome == Outcome::Removed && (is_charged || *is_repeat) {
            self.pod_ledger.confirm(uid.clone(), *reserved, now);
        }
        if matches!(outcome, Outcome::Denied(_)) && !is_repeat {
            self.pod_ledger.deny(uid.clone(), *reserved, now);
        }
        match outcome {
            _ if !is_cached => self.forget(uid),
            _ if *is_withdrawn => {}
            // A restart leaves the pod as it is for a while, and its slot stands for it meanwhile.
            Outcome::Removed if decision.judgement.action == Action::Restart => self.forget(uid),
            Outcome::Removed | Outcome::Gone => {
                self.sent.insert(uid.clone(), decision.pod.resource_version.clone());
            }
            _ => {
                let attempts = self.attempts.entry(uid.clone()).or_default();
                *attempts += 1;
                let cooldown = cooldown(outcome, *attempts, *retry_after);
                let message =
                    outcome.detail().unwrap_or("the pod changed after it was judged").into();
                self.refusals.insert(uid.clone(), Refusal { until: now + cooldown, message });
            }
        }
    }
}

/// How long a pod is left alone after so many attempts, and at least what the server `asked` for.
fn cooldown(outcome: &Outcome, attempts: u32, asked: Option<StdDuration>) -> Duration {
    let (first, longest) = match outcome {
        // A pod that changed needs only a moment for the watch to bring the news.
        Outcome::Changed => (Duration::from_nanos(50_000_000), LONGEST_COOLDOWN),
        Outcome::Denied(_) => (Duration::seconds(1), LONGEST_COOLDOWN_IN_A_SLOT),
        _ => (Duration::seconds(1), LONGEST_COOLDOWN),
    };
    let asked = asked.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(0);
    first.doubled(attempts, longest).max(Duration::from_nanos(asked))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cooldown_doubles_up_to_its_bound_and_is_never_less_than_the_server_asked() {
        let (refused, denied) = (Outcome::Refused(String::new()), Outcome::Denied(String::new()));
        for (outcome, attempts, asked, seconds) in [
            (&refused, 1, None, 2),
            (&refused, 1, Some(10), 10),
            (&refused, 5, Some(10), 32),
            (&refused, 99, None, 300),
            (&refused, 99, Some(600), 600),
            (&denied, 99, None, 30),
            (&denied, 1, Some(45), 45),
        ] {
            let found = cooldown(outcome, attempts, asked.map(StdDuration::from_secs));
            assert_eq!(found, Duration::seconds(seconds), "{outcome:?} {attempts} {asked:?}");
        }
    }
}
