//! The scores of kube-scheduler's default profile.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::Layout;
use super::counts::{Counts, number};
use super::index::{Index, ZONE};
use crate::model::{HOSTNAME_LABEL, Needs, Pod};

const FULL: i64 = 100;
const TAINT_WEIGHT: i64 = 3;
/// That of node affinity, of topology spread and of pod affinity. The other plugins have 1.
const AFFINITY_WEIGHT: i64 = 2;
const LEAST_IMAGE_BYTES: i64 = 23 << 20;
const MOST_IMAGE_BYTES: i64 = 1000 << 20;
/// The owners whose pods the scheduler spreads unasked, by node and by zone.
const SPREAD_OWNERS: [&str; 3] = ["ReplicaSet", "ReplicationController", "StatefulSet"];
const DEFAULT_SKEWS: [(&str, usize); 2] = [(HOSTNAME_LABEL, 3), (ZONE, 5)];
/// The score of a host that the old pod keeps its replacement off.
pub(super) const SHUT_OUT: i64 = i64::MIN;

#[derive(Default)]
pub(super) struct Image {
    bytes: i64,
    hosts: BTreeSet<usize>,
}

/// Scales so that the highest has all points, or gives none if that is zero.
fn scaled(values: &[i64]) -> impl Iterator<Item = i64> {
    let most = values.iter().copied().max().unwrap_or(0);
    values.iter().map(move |it| (FULL * it).checked_div(most).unwrap_or(0))
}

#[expect(clippy::cast_precision_loss, reason = "the scheduler computes these in floating point")]
fn real(number: i64) -> f64 {
    number as f64
}

#[expect(clippy::cast_possible_truncation, reason = "the scheduler truncates too")]
fn whole(number: f64) -> i64 {
    number as i64
}

fn least_allocated(requested: [i64; 2], capacity: [i64; 2]) -> i64 {
    let free = |it: usize| {
        (capacity[it] - requested[it]).max(0).saturating_mul(FULL).checked_div(capacity[it])
    };
    match (free(0), free(1)) {
        (Some(cpu), Some(memory)) => cpu.midpoint(memory),
        (cpu, memory) => cpu.or(memory).unwrap_or(0),
    }
}

fn balance(requested: [i64; 2], capacity: [i64; 2]) -> i64 {
    let share = |it: usize| (real(requested[it]) / real(capacity[it])).min(1.0);
    if capacity.contains(&0) {
        FULL
    } else {
        whole((1.0 - (share(0) - share(1)).abs() / 2.0) * real(FULL))
    }
}

impl Index<'_> {
    fn image_scores(&self, pod: &Pod, hosts: &[usize]) -> Vec<i64> {
        let images = self.images.get_or_init(|| {
            let mut all = HashMap::<_, Image>::new();
            for (host, image) in self
                .hosts
                .iter()
                .enumerate()
                .flat_map(|(host, it)| it.node.images.iter().map(move |it| (host, it)))
            {
                for name in image.names.iter().flatten() {
                    let known = all.entry(name.as_str()).or_default();
                    known.bytes = image.size_bytes.try_into().unwrap_or(i64::MAX);
                    known.hosts.insert(host);
                }
            }
            all
        });
        // The scheduler adds a tag and nothing else, so a short name matches no image of containerd's.
        let own = pod.containers.iter().filter_map(|it| match &*it.image {
            name if name.rfind(':') > name.rfind('/') => images.get(name),
            name => images.get(format!("{name}:latest").as_str()),
        });
        let own: Vec<_> = own.collect();
        let most = MOST_IMAGE_BYTES * number(pod.containers.len().max(1));
        let score = |host: &usize| {
            let present = own.iter().filter(|it| it.hosts.contains(host));
            let bytes = present.map(|it| {
                real(it.bytes) * real(number(it.hosts.len())) / real(number(self.hosts.len()))
            });
            FULL * (whole(bytes.sum()).clamp(LEAST_IMAGE_BYTES, most) - LEAST_IMAGE_BYTES)
                / (most - LEAST_IMAGE_BYTES)
        };
        hosts.iter().map(score).collect()
    }
}

impl<'a> Layout<'a> {
    /// The totals of these hosts for a pod's replacement, in each case that may hold: terminating pods, its own
    /// among them, have gone or not, and the scheduler has the older score for balance or the newer.
    pub(super) fn scores(&self, pod: usize, hosts: &[usize]) -> [Vec<i64>; 4] {
        let (needs, fixed) = (&*self.pod(pod).needs, self.fixed_scores(pod, hosts));
        let waits_for_the_old = self.index.pods[pod].is_some_and(Pod::is_a_member);
        let [[a, b], [c, d]] = [false, true].map(|lingers| {
            let gone = self.itself(pod).filter(|_| !lingers || waits_for_the_old);
            let near = self.affinity_scores(pod, hosts, lingers, gone);
            let barred =
                if gone.is_none() { self.barred_by_itself(pod, needs) } else { Vec::new() };
            let (mut older, mut newer) =
                (Vec::with_capacity(hosts.len()), Vec::with_capacity(hosts.len()));
            for ((host, fixed), near) in hosts.iter().zip(&fixed).zip(near) {
                let capacity = self.loads[*host].capacity;
                let before = self.loads[*host].scored[usize::from(lingers)];
                let before = if gone.is_some_and(|it| it.1 == *host) {
                    before.plus(needs, -1)
                } else {
                    before
                };
                let after = before.plus(needs, 1);
                let sum = fixed + AFFINITY_WEIGHT * near + least_allocated(after.padded, capacity);
                let (before, after) =
                    (balance(before.requested, capacity), balance(after.requested, capacity));
                let is_barred = barred.get(*host) == Some(&true);
                older.push(if is_barred { SHUT_OUT } else { sum + after });
                newer.push(if is_barred {
                    SHUT_OUT
                } else {
                    sum + FULL / 2 + (FULL / 2 + after - before) / 2
                });
            }
            [older, newer]
        });
        [a, b, c, d]
    }

    fn fixed_scores(&self, pod: usize, hosts: &[usize]) -> Vec<i64> {
        let needs = &*self.pod(pod).needs;
        let of_hosts = |all: &[i64]| hosts.iter().map(|it| all[*it]).collect::<Vec<_>>();
        let wanted: i64 = needs.preferences.nodes.iter().map(|it| it.0).sum();
        let met: Vec<_> =
            of_hosts(&self.index.missed_weights(needs)).iter().map(|it| wanted - it).collect();
        let images = self.index.pods[pod]
            .map_or_else(|| vec![0; hosts.len()], |it| self.index.image_scores(it, hosts));
        let taints = of_hosts(&self.soft_taints(needs));
        let all = scaled(&taints).zip(scaled(&met)).zip(self.spread_scores(pod, hosts)).zip(images);
        all.map(|(((taints, met), spread), image)| {
            TAINT_WEIGHT * (FULL - taints) + AFFINITY_WEIGHT * (met + spread) + image
        })
        .collect()
    }

    fn spread_scores(&self, pod: usize, hosts: &[usize]) -> Vec<i64> {
        let needs = &*self.pod(pod).needs;
        let own = &needs.preferences.spread;
        let mut constraints: Vec<(Rc<Counts>, usize)> =
            own.iter().map(|it| (self.spread_counts(pod, it, own), it.max_skew)).collect();
        let has_them = |it: &Pod| {
            !it.has_custom_owner() && it.owner_kind().is_some_and(|it| SPREAD_OWNERS.contains(&it))
        };
        let has_defaults =
            own.is_empty() && needs.spread.is_empty() && self.index.pods[pod].is_some_and(has_them);
        if let Some(replicas) = self.index.replicas(pod).filter(|_| has_defaults) {
            let of =
                |(key, skew)| (self.count(replicas, &self.index.allowed(needs, key), false), skew);
            constraints.extend(DEFAULT_SKEWS.map(of));
        }
        // A node that lacks a label of the pod's own constraints gets no points.
        let is_scored = |host: &usize| {
            has_defaults
                || constraints.iter().all(|it| it.0.region.topology.of_host[*host].is_some())
        };
        let mut sums: Vec<_> = hosts.iter().map(|it| is_scored(it).then_some(0.0)).collect();
        for (counts, skew) in &constraints {
            let (topology, by_domain) =
                (&counts.region.topology, counts.by_domain(self.itself(pod)));
            let mut is_seen = vec![false; topology.size + 1];
            for (host, _) in hosts.iter().zip(&sums).filter(|it| it.1.is_some()) {
                is_seen[topology.of_host[*host].unwrap_or(topology.size)] = true;
            }
            let weight = real(number(is_seen.iter().filter(|it| **it).count()) + 2).ln();
            for (host, sum) in hosts.iter().zip(&mut sums) {
                if let Some((sum, domain)) = sum.as_mut().zip(topology.of_host[*host]) {
                    *sum += real(by_domain[domain]) * weight + real(number(*skew) - 1);
                }
            }
        }
        let sums: Vec<_> = sums.into_iter().map(|it| it.map(|it: f64| whole(it.round()))).collect();
        let (least, most) =
            (sums.iter().flatten().min().unwrap_or(&0), sums.iter().flatten().max().unwrap_or(&0));
        sums.iter()
            .map(|it| {
                it.map_or(0, |it| (FULL * (most + least - it)).checked_div(*most).unwrap_or(FULL))
            })
            .collect()
    }

    fn affinity_scores(
        &self,
        pod: usize,
        hosts: &[usize],
        with_terminating: bool,
        gone: Option<(usize, usize)>,
    ) -> Vec<i64> {
        let Some(pull) = self.pull(pod, |_| true, with_terminating, gone) else {
            return vec![0; hosts.len()];
        };
        let least = hosts.iter().map(|it| pull[*it]).min().unwrap_or(0);
        scaled(&hosts.iter().map(|it| pull[*it] - least).collect::<Vec<_>>()).collect()
    }

    /// The hosts that a pod's required anti-affinity closes to its replacement, for as long as it terminates.
    fn barred_by_itself(&self, pod: usize, needs: &'a Needs) -> Vec<bool> {
        let mut barred = Vec::new();
        let terms = needs
            .anti_affinity
            .iter()
            .filter(|it| self.index.selected_by(it).binary_search(&pod).is_ok());
        for (term, own) in terms.filter_map(|it| Some((it, self.place(pod)?))) {
            let domains = &self.index.everywhere(&term.topology_key).topology.of_host;
            barred.resize(domains.len(), false);
            for (slot, domain) in barred.iter_mut().zip(domains) {
                *slot |= domain.is_some() && *domain == domains[own];
            }
        }
        barred
    }
}
