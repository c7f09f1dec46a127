//! Watching pods leave nodes, while any policy asks how long an image has been unused.

use std::collections::{BTreeSet, HashMap, HashSet};

use sexton_core::image::{Departures, Key, Sightings};
use sexton_core::model::{Cluster, Coverage, Pod, Resource};
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use crate::state::saver::Saved;

impl Saved for Sightings {
    const FAILURE: &str = "cannot write the record of image use";
    /// What a crash can lose.
    const LEAST_REST: std::time::Duration = std::time::Duration::from_secs(30);
    const BYTES_PER_SECOND: u64 = 60_000;
}

#[derive(Default)]
pub(crate) struct Usage {
    /// How far back the rules look, and since when pods have been followed.
    watch: Option<(Duration, Time)>,
    departures: Departures,
    changed: Option<Time>,
    /// How far the stored record has been brought.
    saved: Option<Time>,
    swept: Option<Time>,
}

pub(super) struct UsageReport {
    pub(super) at: Time,
    pub(super) is_due: bool,
    /// Something has happened since the record was last brought up to date.
    pub(super) has_news: bool,
    memory: Duration,
    watching_since: Time,
    departures: Departures,
    /// The images that each node's pods name.
    in_use: HashMap<Text, Vec<Text>>,
}

impl Usage {
    /// Starts or stops following pods.
    pub(crate) fn remember(&mut self, memory: Option<Duration>, now: Time) {
        match memory {
            Some(memory) => self.watch = Some((memory, self.watch.map_or(now, |(_, since)| since))),
            None => *self = Self::default(),
        }
    }

    pub(crate) fn observe(&mut self, before: Option<&Pod>, after: Option<&Pod>, now: Time) {
        let is_same = |(a, b): (&Pod, &Pod)| a.node == b.node && a.images().eq(b.images());
        if self.watch.is_none() || before.zip(after).is_some_and(is_same) {
            return;
        }

        self.changed = Some(now);
        if let Some((pod, node)) = before.and_then(|pod| Some((pod, pod.node.as_ref()?))) {
            for image in pod.images() {
                self.departures.entry(Key::of(image)).or_default().insert(node.clone(), now);
            }
        }
        // A replica that stands by never saves. Older news is on record, or else shows as a gap.
        if self.swept.is_none_or(|at| now - at > Sightings::HEARTBEAT) {
            self.swept = Some(now);
            self.forget_before(now - Sightings::LONGEST_GAP - Sightings::HEARTBEAT);
        }
    }

    fn forget_before(&mut self, time: Time) {
        self.departures.retain(|_, nodes| {
            nodes.retain(|_, at| *at >= time);
            !nodes.is_empty()
        });
    }

    fn has_news(&self) -> bool {
        self.changed >= self.saved
    }

    /// When the stored record should next be brought up to date.
    pub(super) fn due(&self) -> Option<Time> {
        let (_, since) = self.watch?;
        let wait = if self.has_news() { Duration::ZERO } else { Sightings::HEARTBEAT };
        Some(self.saved.map_or(since, |saved| saved + wait))
    }

    /// `None` if there is no need, or if the view of pods is stale.
    pub(super) fn report(&self, cluster: &Cluster, is_due: bool, now: Time) -> Option<UsageReport> {
        let is_current = cluster.coverage(Resource::Pods) == Coverage::Current;
        let (memory, watching_since) = self.watch.filter(|_| is_current)?;
        let mut in_use: HashMap<_, Vec<_>> = HashMap::new();
        for (pod, node) in cluster.pods().filter_map(|pod| Some((pod, pod.node.clone()?))) {
            in_use.entry(node).or_default().extend(pod.images().cloned());
        }
        Some(UsageReport {
            at: now,
            is_due,
            has_news: self.has_news(),
            memory,
            watching_since,
            departures: self.departures.clone(),
            in_use,
        })
    }

    /// Takes in how far a round has brought the stored record.
    pub(super) fn note_saved(&mut self, saved: Time) {
        self.saved = Some(saved);
        self.forget_before(saved);
    }
}

impl UsageReport {
    pub(super) fn added_to(&self, mut sightings: Sightings) -> Sightings {
        let distinct: HashSet<_> = self.in_use.values().flatten().collect();
        let in_use = distinct.into_iter().map(|image| Key::of(image)).collect();
        sightings.extend(&self.departures, in_use, self.watching_since, self.memory, self.at);
        sightings
    }

    pub(super) fn in_use_on(&self, node: &str) -> Vec<Key> {
        let keys = self.in_use.get(node).into_iter().flatten().map(|image| Key::of(image));
        keys.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
