//! The ways in which a pod is not where it asks to be, and how other hosts compare.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Layout;
use super::counts::number;
use crate::model::{Effect, HOSTNAME_LABEL, Needs, Spread, Taint};
use crate::text::Text;

/// How the keys begin of the taints that say what is happening to a node, and that pass.
const PASSING_TAINTS: [&str; 9] = [
    "sexton.dev/",
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "node.cilium.io/",
    "karpenter.sh/",
    "weave.works/kured",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
];

/// In the order in which they are mended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
#[schemars(description = "")]
pub enum Misplacement {
    NodeAffinity,
    Taints,
    AntiAffinity,
    Spread,
    PreferredNodeAffinity,
    PreferredAntiAffinity,
    SoftSpread,
    Duplicates,
}

/// The taints that count. An entry is a key, or `key=value`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct TaintFilter {
    pub include: Vec<Text>,
    pub exclude: Vec<Text>,
    pub prefer_no_schedule: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Fault<'a> {
    NodeAffinity,
    Taints { first: &'a Taint, count: i64, filter: &'a TaintFilter },
    AntiAffinity(&'a Text),
    Spread { spread: &'a Spread, all: &'a [Spread], place: &'a Text, pods: i64, least: i64 },
    PreferredNodeAffinity { missed: i64 },
    PreferredAntiAffinity { broken: i64 },
    Duplicates { pods: i64, total: i64, share: i64 },
}

impl Misplacement {
    /// Whether the scheduler's filters rule it out.
    pub(crate) fn is_required(self) -> bool {
        self <= Self::Spread
    }
}

impl TaintFilter {
    fn counts(&self, taint: &Taint, needs: &Needs) -> bool {
        let lists = |all: &[Text]| {
            all.iter().any(|it| {
                *it == taint.key || it.split_once('=') == Some((&taint.key, &taint.value))
            })
        };
        let is_lasting = || !PASSING_TAINTS.iter().any(|it| taint.key.starts_with(it));
        (taint.effect == Effect::NoSchedule
            || taint.effect == Effect::PreferNoSchedule && self.prefer_no_schedule)
            && if self.include.is_empty() { is_lasting() } else { lists(&self.include) }
            && !lists(&self.exclude)
            && !taint.is_matched_by(&needs.tolerations)
            && !taint.is_matched_by(&needs.passing_tolerations)
    }
}

impl Fault<'_> {
    pub(crate) fn severity(self) -> i64 {
        match self {
            Self::NodeAffinity | Self::AntiAffinity(_) => 1,
            Self::Taints { count: it, .. }
            | Self::Spread { pods: it, .. }
            | Self::PreferredNodeAffinity { missed: it }
            | Self::PreferredAntiAffinity { broken: it }
            | Self::Duplicates { pods: it, .. } => it,
        }
    }

    /// What is gained on a host of this level.
    pub(crate) fn gain(self, level: i64) -> String {
        match self {
            Self::NodeAffinity => "its node selector and affinity are met there".into(),
            Self::Taints { .. } if level == 0 => "it tolerates every taint there".into(),
            Self::Taints { .. } => "it tolerates more of the taints there".into(),
            Self::AntiAffinity(_) => "its anti-affinity is met there".into(),
            Self::Spread { pods, .. } => format!(
                "the two domains go from {pods} and {level} pods to {} and {}",
                pods - 1,
                level + 1
            ),
            Self::Duplicates { pods, .. } => format!(
                "the two nodes go from {pods} and {level} replicas to {} and {}",
                pods - 1,
                level + 1
            ),
            Self::PreferredNodeAffinity { missed: it }
            | Self::PreferredAntiAffinity { broken: it } => {
                format!("that weight falls from {it} to {level}")
            }
        }
    }
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NodeAffinity => {
                f.write_str("its node does not meet its node selector or required affinity")
            }
            Self::Taints { first, .. } => {
                write!(f, "it does not tolerate its node's taint {}", first.key)
            }
            Self::AntiAffinity(key) => write!(f, "it breaks its required anti-affinity by {key}"),
            Self::Spread { spread, place, pods, least, .. } => write!(
                f,
                "its spread by {} has {pods} in {place} and {least} elsewhere, maxSkew {}",
                spread.topology_key, spread.max_skew
            ),
            Self::PreferredNodeAffinity { missed } => {
                write!(f, "its node misses a weight of {missed} of its preferred node affinity")
            }
            Self::PreferredAntiAffinity { broken } => {
                write!(f, "it breaks a weight of {broken} of preferred anti-affinity")
            }
            Self::Duplicates { pods, total, share } => {
                write!(f, "its node has {pods} of {total} replicas, and an even share is {share}")
            }
        }
    }
}

impl<'a> Layout<'a> {
    /// One for each constraint of this kind that a pod breaks where it is.
    pub(crate) fn faults(
        &self,
        pod: usize,
        kind: Misplacement,
        filter: &'a TaintFilter,
    ) -> Vec<Fault<'a>> {
        let Some(host) = self.place(pod) else { return Vec::new() };
        let (needs, node) = (&*self.pod(pod).needs, self.node(host));
        // A preference that no node meets better is no fault of this one.
        let is_beaten = |levels: &[i64]| {
            levels
                .iter()
                .zip(&*self.index.open_to(needs).hosts)
                .any(|(it, is_open)| *is_open && *it < levels[host])
        };
        let fault = match kind {
            Misplacement::Spread => return self.skews(pod, host, &needs.spread),
            Misplacement::SoftSpread => return self.skews(pod, host, &needs.preferences.spread),
            Misplacement::NodeAffinity => {
                (!needs.allows(&node.meta)).then_some(Fault::NodeAffinity)
            }
            Misplacement::Taints => {
                let mut taints = node.taints.iter().filter(|it| filter.counts(it, needs));
                taints.next().map(|first| Fault::Taints {
                    first,
                    count: 1 + number(taints.count()),
                    filter,
                })
            }
            Misplacement::AntiAffinity => (needs.anti_affinity.iter())
                .find(|term| self.is_beside(pod, host, &self.index.selected_by(term), term))
                .map(|term| Fault::AntiAffinity(&term.topology_key)),
            Misplacement::PreferredNodeAffinity => (!needs.preferences.nodes.is_empty())
                .then(|| self.index.missed_weights(needs))
                .filter(|it| it[host] > 0 && is_beaten(it))
                .map(|it| Fault::PreferredNodeAffinity { missed: it[host] }),
            Misplacement::PreferredAntiAffinity => (self.index.own_relations(pod))
                .find(|it| it.weight < 0 && self.is_beside(pod, host, &it.pods, it.term))
                .and_then(|_| self.repulsion(pod))
                .filter(|it| is_beaten(it))
                .map(|it| Fault::PreferredAntiAffinity { broken: it[host] }),
            Misplacement::Duplicates => self.duplicates(pod).and_then(|(counts, share)| {
                let pods = counts.around(host);
                (pods > share).then_some(Fault::Duplicates { pods, total: counts.staying, share })
            }),
        };
        fault.into_iter().collect()
    }

    fn skews(&self, pod: usize, host: usize, all: &'a [Spread]) -> Vec<Fault<'a>> {
        let skew =
            |spread: &'a Spread| {
                let counts = self.spread_counts(pod, spread, all);
                let least = if counts.region.size < spread.min_domains { 0 } else { counts.least };
                let (pods, place) =
                    (counts.around(host), self.node(host).meta.labels.get(&spread.topology_key)?);
                (counts.has(pod) && pods - least > number(spread.max_skew))
                    .then_some(Fault::Spread { spread, all, place, pods, least })
            };
        all.iter().filter_map(skew).collect()
    }

    /// How bad a fault would be on each host. A host is better if it is lower than the pod's own.
    pub(crate) fn levels(&self, pod: usize, fault: Fault<'a>) -> Vec<i64> {
        let (needs, itself, hosts) = (&*self.pod(pod).needs, self.itself(pod), 0..self.hosts());
        let counted = |it: Option<i64>| it.unwrap_or(i64::MAX);
        match fault {
            Fault::NodeAffinity => self
                .index
                .allowed(needs, HOSTNAME_LABEL)
                .hosts
                .iter()
                .map(|it| (!it).into())
                .collect(),
            // The filters see to this.
            Fault::AntiAffinity(_) => {
                hosts.map(|it| (self.place(pod) == Some(it)).into()).collect()
            }
            Fault::Taints { filter, .. } => hosts
                .map(|it| {
                    number(
                        self.node(it).taints.iter().filter(|it| filter.counts(it, needs)).count(),
                    )
                })
                .collect(),
            Fault::Spread { spread, all, .. } => {
                self.spread_counts(pod, spread, all).by_host(itself).map(counted).collect()
            }
            Fault::PreferredNodeAffinity { .. } => self.index.missed_weights(needs).to_vec(),
            Fault::PreferredAntiAffinity { .. } => {
                self.repulsion(pod).unwrap_or_else(|| vec![0; hosts.end])
            }
            Fault::Duplicates { .. } => (self.duplicates(pod)).map_or_else(
                || vec![0; hosts.end],
                |it| it.0.by_host(itself).map(counted).collect(),
            ),
        }
    }
}
