//! Watching pods leave nodes, while any policy asks how long an image has been unused.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use sexton_core::image::{Departures, Key, Sightings};
use sexton_core::model::{Cluster, Coverage, Pod, Resource};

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
    /// How many pods on nodes name each image. It is counted for the first report, and then kept up.
    in_use: Option<BTreeMap<Key, usize>>,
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
    in_use: BTreeSet<Key>,
    cluster: Cluster,
}

/// Those of a pod's images, if it is on a node.
fn keys_of(pod: &Pod) -> impl Iterator<Item = Key> {
    pod.images().filter(|_| pod.node.is_some()).map(|image| Key::of(image))
}

fn count_images(cluster: &Cluster) -> BTreeMap<Key, usize> {
    // A key is slow to work out, and replicas repeat their images.
    let (mut by_name, mut by_key) = (HashMap::<_, usize>::new(), BTreeMap::new());
    for image in cluster.pods().filter(|pod| pod.node.is_some()).flat_map(|pod| pod.images()) {
        *by_name.entry(image).or_default() += 1;
    }
    for (image, count) in by_name {
        *by_key.entry(Key::of(image)).or_default() += count;
    }
    by_key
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
        if let Some(in_use) = &mut self.in_use {
            for key in after.into_iter().flat_map(keys_of) {
                *in_use.entry(key).or_default() += 1;
            }
            for key in before.into_iter().flat_map(keys_of) {
                if let Entry::Occupied(mut count) = in_use.entry(key) {
                    *count.get_mut() -= 1;
                    if *count.get() == 0 {
                        count.remove();
                    }
                }
            }
        }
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
    pub(super) fn report(
        &mut self,
        cluster: &Cluster,
        is_due: bool,
        now: Time,
    ) -> Option<UsageReport> {
        let is_current = cluster.coverage(Resource::Pods) == Coverage::Current;
        let (memory, watching_since) = self.watch.filter(|_| is_current)?;
        let in_use =
            self.in_use.get_or_insert_with(|| count_images(cluster)).keys().cloned().collect();
        Some(UsageReport {
            at: now,
            is_due,
            has_news: self.has_news(),
            memory,
            watching_since,
            departures: self.departures.clone(),
            in_use,
            cluster: cluster.clone(),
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
        sightings.extend(
            &self.departures,
            self.in_use.clone(),
            self.watching_since,
            self.memory,
            self.at,
        );
        sightings
    }

    pub(super) fn in_use_on(&self, node: &str) -> Vec<Key> {
        let keys = self.cluster.pods_on(node).iter().flat_map(|pod| keys_of(pod));
        keys.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fixtures::objects::{noon, pod};
    use serde_json::{Value, json};
    use sexton_api::wire::{Encoded, decode};
    use sexton_core::model::{Object, Projection};

    use super::*;

    #[test]
    fn the_images_in_use_are_kept_up_as_they_would_be_counted_afresh() {
        let (mut random, mut cluster, mut usage) =
            (fastrand::Rng::with_seed(1), Cluster::default(), Usage::default());
        usage.remember(Some(Duration::hours(1)), noon());
        cluster.set_coverage(Resource::Pods, Coverage::Current);
        let as_a_pod =
            |it: Option<Object>| if let Some(Object::Pod(pod)) = it { Some(pod) } else { None };
        for _ in 0..500 {
            let mut object = Value::from(pod(&format!("web-{}", random.u8(..5))));
            let image = |it: &mut fastrand::Rng| it.choice(["a", "library/a:latest", "b:1", "c:2"]);
            object["spec"]["containers"] = json!([{"name": "one", "image": image(&mut random)}, {"name": "two", "image": image(&mut random)}]);
            (object["spec"]["nodeName"], object["status"]) =
                (json!(random.choice(["", "n1", "n2"])), json!({}));
            let object =
                decode(Resource::Pods, Encoded::Json(&object.to_string()), &Projection::default())
                    .unwrap();
            let (resource, namespace, name) = object.address();
            let after: Option<Arc<Pod>> =
                as_a_pod(Some(object.clone())).filter(|_| random.u8(..3) > 0);
            let before = if after.is_some() {
                cluster.insert(object)
            } else {
                cluster.remove(resource, &namespace, &name)
            };
            usage.observe(as_a_pod(before).as_deref(), after.as_deref(), noon());
            let report = usage.report(&cluster, false, noon()).unwrap();
            assert_eq!(report.in_use, cluster.pods().flat_map(|it| keys_of(it)).collect());
        }
    }
}
