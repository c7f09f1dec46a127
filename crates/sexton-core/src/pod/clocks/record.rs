use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::restarts::{self, Sample};
use super::sizes::Size;
use super::streak::Streak;
use super::{Evidence, Placements};
use crate::model::{Container, Pod, PodKey};
use crate::text::Text;
use crate::time::{Duration, Time};

/// What pods cannot prove about themselves, by pod UID.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clocks {
    #[serde(default)]
    pods: BTreeMap<Text, PodClocks>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) sizes: Vec<Size>,
    #[serde(default, skip_serializing_if = "Placements::is_empty")]
    pub(super) placements: Placements,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PodClocks {
    namespace: Text,
    name: Text,
    /// When it was seen to die without any timestamp moving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) died: Option<Time>,
    /// When its last scheduling gate was seen to go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ungated: Option<Time>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) containers: BTreeMap<Text, ContainerClocks>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ContainerClocks {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) streak: Option<Streak>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) restarts: Vec<Sample>,
}

#[derive(Debug, Clone, Copy)]
pub struct Sighting<'a> {
    pub pod: &'a Pod,
    /// The same pod as it was last seen.
    pub before: Option<&'a Pod>,
    pub now: Time,
    /// Since when every change to pods has been seen.
    pub watching_since: Time,
    /// How far back any rule counts restarts.
    pub restart_window: Option<Duration>,
}

impl Clocks {
    pub(super) fn of(&self, pod: &Pod) -> Option<&PodClocks> {
        self.pods.get(&pod.uid)
    }

    /// Takes note of a sighting. Returns whether the record changed.
    pub fn observe(&mut self, sighting: Sighting<'_>) -> bool {
        let Sighting { pod, before, now, .. } = sighting;
        let sighting = Sighting { before: before.filter(|it| it.uid == pod.uid), ..sighting };
        let old = self.pods.remove(&pod.uid);
        let mut new = PodClocks {
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            ..old.clone().unwrap_or_default()
        };
        if let Some(before) = sighting.before {
            if pod.is_dead() && !before.is_dead() && !sighting.carries_a_new_time() {
                new.died = Some(now);
            }
            if before.gated && !pod.gated {
                new.ungated = Some(now);
            }
        }
        if pod.node.is_some() {
            new.ungated = None;
        }
        let mut recorded = std::mem::take(&mut new.containers);
        for container in pod.containers.iter().filter(|_| !pod.is_dead()) {
            let clocks = recorded.remove(&container.name).unwrap_or_default();
            let clocks = clocks.advance(container, sighting);
            if clocks != ContainerClocks::default() {
                new.containers.insert(container.name.clone(), clocks);
            }
        }
        let new = Some(new).filter(|new| {
            new.died.is_some() || new.ungated.is_some() || !new.containers.is_empty()
        });
        let changed = new != old;
        self.pods.extend(new.map(|new| (pod.uid.clone(), new)));
        changed
    }

    /// Drops one pod's record. Returns whether there was one.
    pub fn forget(&mut self, uid: &str) -> bool {
        self.pods.remove(uid).is_some()
    }

    pub fn pods(&self) -> impl Iterator<Item = (&Text, PodKey)> {
        self.pods.iter().map(|(uid, record)| (uid, record.key()))
    }

    /// Replaces the records of the pods that `is_theirs` accepts with those in `other`.
    pub fn adopt(&mut self, other: Self, is_theirs: impl Fn(&PodKey) -> bool) {
        self.pods.retain(|_, record| !is_theirs(&record.key()));
        self.pods.extend(other.pods.into_iter().filter(|(_, record)| is_theirs(&record.key())));
        let is_theirs = |Size { workload, .. }: &Size| {
            is_theirs(&PodKey {
                namespace: workload.namespace.clone(),
                name: workload.name.clone(),
            })
        };
        self.sizes.retain(|size| !is_theirs(size));
        self.sizes.extend(other.sizes.into_iter().filter(is_theirs));
    }

    /// A copy with at most `most` pods. Records that hold a removal back are the last to go.
    pub fn cut_to(&self, most: usize) -> Self {
        let mut records: Vec<_> = self.pods.iter().collect();
        records.sort_by_key(|(_, record)| record.died.is_none() && record.ungated.is_none());
        let kept = records.into_iter().take(most);
        let pods = kept.map(|(uid, record)| (uid.clone(), record.clone())).collect();
        Self { pods, sizes: self.sizes.clone(), placements: self.placements.cut_to(most) }
    }
}

impl PodClocks {
    fn key(&self) -> PodKey {
        PodKey { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

impl Sighting<'_> {
    /// Whether this very change moved one of the pod's timestamps, and so dates itself.
    fn carries_a_new_time(self) -> bool {
        let latest = |pod| Evidence::own(pod).latest_change().at;
        self.before.is_some_and(|before| latest(self.pod) > latest(before))
    }
}

impl ContainerClocks {
    fn advance(mut self, container: &Container, sighting: Sighting<'_>) -> Self {
        let before = sighting
            .before
            .and_then(|pod| pod.containers.iter().find(|before| before.name == container.name));
        let began = || {
            let seen_to_change = before.is_some_and(|before| {
                before.state != container.state && before.last_end() == container.last_end()
            });
            // A container that waits after a crash has been in trouble since that crash.
            let follows_a_crash = before.is_some_and(super::streak::is_crashing)
                && super::streak::is_crashing(container)
                && container.last_end().is_some_and(|end| end.finished.is_some());
            if seen_to_change && !follows_a_crash && !sighting.carries_a_new_time() {
                sighting.now
            } else {
                Evidence::own(sighting.pod).container_state(container).at
            }
        };
        self.streak = Streak::advance(self.streak, container, began, sighting.now);

        let Some(window) = sighting.restart_window else {
            self.restarts.clear();
            return self;
        };
        let first_new = before
            .filter(|before| before.restarts < container.restarts)
            .map(|before| Sample { nth: before.restarts + 1, not_before: sighting.watching_since });
        let new = restarts::own_samples(container).chain(first_new);
        restarts::merge(&mut self.restarts, new, sighting.now - window);
        self
    }
}
