//! What was last decided for each pod, indexed so that a change costs only what it touches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use sexton_api::resource::PodCounts;
use sexton_core::model::PodKey;
use sexton_core::pod::plan::{Decision, Group, Origin, Stake};
use sexton_core::pod::policy::PolicyId;
use sexton_core::time::Time;
use sexton_core::verdict::VerdictKind;

const CROWD: usize = 16;

#[derive(Default)]
pub(super) struct Dirty {
    pub(super) everything: bool,
    pub(super) pods: BTreeSet<PodKey>,
    pub(super) groups: HashSet<Group>,
}

impl Dirty {
    pub(super) fn is_empty(&self) -> bool {
        !self.everything && self.pods.is_empty() && self.groups.is_empty()
    }
}

fn count_of<'a>(standing: &Standing, counts: &'a mut PodCounts) -> &'a mut u64 {
    match standing.kind {
        VerdictKind::Defer if standing.reason == "Refused" => &mut counts.failing,
        VerdictKind::Remove => &mut counts.due,
        VerdictKind::Defer => &mut counts.deferred,
        VerdictKind::Wait => &mut counts.waiting,
        VerdictKind::Block => &mut counts.blocked,
    }
}

/// One policy's verdict on a pod, without its words.
struct Standing {
    origin: Origin,
    reason: &'static str,
    kind: VerdictKind,
    /// The removal time that its owner has been told.
    notified: Option<Time>,
}

#[derive(Default)]
pub(super) struct Entry {
    wake: Option<Time>,
    groups: Box<[(Group, Stake)]>,
    standings: Box<[Standing]>,
}

impl Entry {
    fn standing(&self, policy: &PolicyId) -> Option<&Standing> {
        self.standings.iter().find(|standing| standing.origin.id() == policy)
    }

    pub(super) fn reason(&self, policy: &PolicyId) -> Option<&'static str> {
        self.standing(policy).map(|standing| standing.reason)
    }

    pub(super) fn notified(&self, policy: &PolicyId) -> Option<Time> {
        self.standing(policy)?.notified
    }
}

#[derive(Default)]
pub(super) struct WorkQueue {
    /// A hash table this large would double at a stroke.
    entries: BTreeMap<PodKey, Entry>,
    timers: BTreeSet<(Time, PodKey)>,
    /// Sorted by stake, so that a group's contenders can be found without the rest.
    members: HashMap<Group, BTreeSet<(Stake, PodKey)>>,
    counts: HashMap<PolicyId, PodCounts>,
    /// Pods that have just come due go before a backlog, so that it does not make them late.
    fresh: VecDeque<PodKey>,
    backlog: VecDeque<PodKey>,
    queued: HashSet<PodKey>,
}

impl WorkQueue {
    /// Puts a decision in the place of whatever was there, and returns that.
    pub(super) fn set(&mut self, decision: &Decision, now: Time) -> Entry {
        let standings = decision.judgements().map(|judgement| Standing {
            origin: judgement.origin.clone(),
            reason: judgement.verdict.reason(),
            kind: judgement.verdict.kind(),
            notified: judgement.notice_due(now),
        });
        let (wake, groups) = (decision.next_change(now), decision.groups.as_slice().into());
        self.insert(decision.pod.key(), Entry { wake, groups, standings: standings.collect() })
    }

    /// Notes only when to look at a pod again.
    pub(super) fn wake_at(&mut self, key: PodKey, time: Time) {
        self.insert(key, Entry { wake: Some(time), ..Entry::default() });
    }

    fn insert(&mut self, key: PodKey, entry: Entry) -> Entry {
        let replaced = self.remove(&key);
        self.timers.extend(entry.wake.map(|wake| (wake, key.clone())));
        for (group, stake) in &entry.groups {
            self.members.entry(group.clone()).or_default().insert((*stake, key.clone()));
        }
        for standing @ Standing { origin, .. } in &entry.standings {
            *count_of(standing, self.counts.entry(origin.id().clone()).or_default()) += 1;
        }
        self.entries.insert(key, entry);
        replaced
    }

    pub(super) fn remove(&mut self, key: &PodKey) -> Entry {
        let entry = self.entries.remove(key).unwrap_or_default();
        if let Some(wake) = entry.wake {
            self.timers.remove(&(wake, key.clone()));
        }
        for (group, stake) in &entry.groups {
            if let Some(members) = self.members.get_mut(group)
                && members.remove(&(*stake, key.clone()))
                && members.is_empty()
            {
                self.members.remove(group);
            }
        }
        for standing @ Standing { origin, .. } in &entry.standings {
            if let Some(counts) = self.counts.get_mut(origin.id()) {
                *count_of(standing, counts) -= 1;
                if *counts == PodCounts::default() {
                    self.counts.remove(origin.id());
                }
            }
        }
        entry
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &PodKey> {
        self.entries.keys()
    }

    pub(super) fn counts(&self, policy: &PolicyId) -> PodCounts {
        self.counts.get(policy).copied().unwrap_or_default()
    }

    /// Each policy's verdict on each pod, and its reason.
    pub(super) fn verdicts(&self) -> impl Iterator<Item = (&Origin, VerdictKind, &'static str)> {
        let standings = self.entries.values().flat_map(|entry| &entry.standings);
        standings.map(|it| (&it.origin, it.kind, it.reason))
    }

    /// The pods of a group that have at least this stake in it.
    pub(super) fn members(
        &self,
        group: &Group,
        least: Stake,
    ) -> impl Iterator<Item = &PodKey> + use<'_> {
        let members = self.members.get(group).into_iter().flatten().rev();
        members.take_while(move |(stake, _)| *stake >= least).map(|(_, key)| key)
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &Group> {
        self.members.keys()
    }

    /// The groups that a pod last contended in.
    pub(super) fn contests(&self, key: &PodKey) -> impl Iterator<Item = &Group> + use<'_> {
        let groups = self.entries.get(key).into_iter().flat_map(|entry| &entry.groups);
        groups.filter(|(_, stake)| *stake == Stake::Contends).map(|(group, _)| group)
    }

    pub(super) fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub(super) fn timers_due(&self, now: Time) -> impl Iterator<Item = PodKey> {
        self.timers.iter().take_while(move |(time, _)| *time <= now).map(|(_, key)| key.clone())
    }

    /// Puts a pod in line to be planned once more, and then removed.
    pub(super) fn enqueue(&mut self, key: PodKey, is_fresh: bool) {
        if self.queued.insert(key.clone()) {
            if is_fresh { &mut self.fresh } else { &mut self.backlog }.push_back(key);
        }
    }

    /// Whether more pods have just come due than are sent at once.
    pub(super) fn is_crowded(&self) -> bool {
        self.fresh.len() >= CROWD
    }

    /// The next pods in line. They stay there until they are withdrawn.
    pub(super) fn next_in_line(&mut self, count: usize) -> BTreeSet<PodKey> {
        let mut next = BTreeSet::new();
        for line in [&mut self.fresh, &mut self.backlog] {
            let mut index = 0;
            while let Some(key) = line.get(index).filter(|_| next.len() < count) {
                if self.queued.contains(key) && next.insert(key.clone()) {
                    index += 1;
                } else {
                    line.remove(index);
                }
            }
        }
        next
    }

    pub(super) fn withdraw(&mut self, key: &PodKey) {
        self.queued.remove(key);
    }

    pub(super) fn clear_queue(&mut self) {
        (self.fresh, self.backlog, self.queued) = Default::default();
    }

    pub(super) fn is_queued(&self, key: &PodKey) -> bool {
        self.queued.contains(key)
    }

    pub(super) fn queued(&self) -> usize {
        self.queued.len()
    }
}
