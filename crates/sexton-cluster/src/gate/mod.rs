//! The one way out for every removal: reserve it, send it, and remember what came of it.

mod keeper;
mod provider;
mod rate;
mod reaper;
mod send;

use std::collections::{HashMap, HashSet};
use std::time::Duration as StdDuration;

use sexton_core::ledger::Ledger;
use sexton_core::model::{Cluster, Pod, PodKey};
use sexton_core::plan::{Decision, Refusal};
use sexton_core::policy::Action;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};
use tokio::task::JoinSet;
use tokio::time::Instant;

pub(crate) use keeper::Keeper;
pub(crate) use provider::{Errand, LaunchOrder, Order, Providers};
use rate::Rate;
pub use reaper::Reaper;
use send::Removal;
pub(crate) use send::{SEND_WITHIN, Sent};
pub use sexton_core::plan::Outcome;

use crate::{Api, View};

const MOST_IN_FLIGHT: u16 = 16;
const LONGEST_COOLDOWN: Duration = Duration::minutes(5);

pub(crate) struct Gate {
    api: Api,
    pub(crate) keeper: Keeper,
    rate: Rate,
    in_flight: JoinSet<Sent>,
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
            keeper: Keeper::new(api, view, dry_run),
            rate: Rate::new(per_second, Instant::now()),
            in_flight: JoinSet::new(),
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

    /// How many removals may be sent now.
    pub(crate) fn room(&mut self) -> u16 {
        let busy = self.in_flight.len().try_into().unwrap_or(u16::MAX);
        self.rate.allows(MOST_IN_FLIGHT.saturating_sub(busy), Instant::now())
    }

    /// How long until there is room, unless that takes a removal to finish.
    pub(crate) fn wait_for_room(&mut self) -> Option<StdDuration> {
        self.room();
        (self.in_flight.len() < MOST_IN_FLIGHT.into()).then(|| self.rate.wait())
    }

    /// Sends removals that were planned just now, but none whose reservation fails.
    pub(crate) async fn admit(&mut self, batch: Vec<Decision>, cluster: &Cluster, now: Time) {
        let (to_reserve, free): (Vec<_>, Vec<_>) =
            batch.into_iter().partition(Decision::needs_the_ledger);
        for decision in free {
            self.send(decision, cluster, now);
        }
        let reserve = |ledger: &mut Ledger| {
            for decision in &to_reserve {
                ledger.reserve(decision, cluster, now);
            }
        };
        if !to_reserve.is_empty() && !self.keeper.change(reserve).await {
            return;
        }
        for decision in to_reserve {
            self.send(decision, cluster, now);
        }
    }

    fn send(&mut self, decision: Decision, cluster: &Cluster, reserved: Time) {
        self.rate.spend();
        self.sending.insert(decision.pod.key());
        let restarts = decision.judgement.action == Action::Restart;
        let owner = cluster.owner(&decision.workload).filter(|_| restarts).cloned();
        self.in_flight.spawn(Removal { api: self.api.clone(), decision, owner, reserved }.send());
    }

    /// The next removal to finish. `None` if none is in flight.
    pub(crate) async fn finished(&mut self) -> Option<Sent> {
        self.in_flight.join_next().await?.ok()
    }

    pub(crate) fn finished_already(&mut self) -> Option<Sent> {
        self.in_flight.try_join_next()?.ok()
    }

    /// Takes note of an outcome. `is_cached` says whether the pod is still in the cache.
    pub(crate) fn conclude(
        &mut self,
        Sent { decision, reserved, outcome }: &Sent,
        is_cached: bool,
        now: Time,
    ) {
        let uid = &decision.pod.uid;
        self.sending.remove(&decision.pod.key());
        if outcome.had_no_effect() && decision.needs_the_ledger() {
            self.keeper.refund(decision.clone(), *reserved);
        }
        if *outcome == Outcome::Removed
            && decision.reservation.as_ref().is_some_and(|it| !it.charges.is_empty())
        {
            self.keeper.confirm(uid.clone(), *reserved, now);
        }
        match outcome {
            _ if !is_cached => self.forget(uid),
            // A restart leaves the pod as it is for a while, and its slot stands for it meanwhile.
            Outcome::Removed if decision.judgement.action == Action::Restart => self.forget(uid),
            Outcome::Removed | Outcome::Gone => {
                self.sent.insert(uid.clone(), decision.pod.resource_version.clone());
            }
            _ => {
                let attempts = self.attempts.entry(uid.clone()).or_default();
                *attempts += 1;
                // A pod that changed needs only a moment for the watch to bring the news.
                let first = if *outcome == Outcome::Changed { 50_000_000 } else { 1_000_000_000 };
                let cooldown =
                    Duration::from_nanos(first << (*attempts).min(16)).min(LONGEST_COOLDOWN);
                let message =
                    outcome.detail().unwrap_or("the pod changed after it was judged").into();
                self.refusals.insert(uid.clone(), Refusal { until: now + cooldown, message });
            }
        }
    }
}
