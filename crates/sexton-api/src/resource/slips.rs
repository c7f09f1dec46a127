//! Near misses of well-known names. Such a name matches nothing, which is harmless in what a policy
//! removes, and lifts a protection in an exclusion or a budget.

use sexton_core::text::shorten;

use super::problem::Problems;
use crate::input::Path;

const OWNER_KINDS: [&str; 9] = [
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Job",
    "Node",
    "None",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
];

/// What kubectl takes for those kinds, and what people call them.
const SHORT_KINDS: [(&str, &str); 10] = [
    ("cj", "CronJob"),
    ("cron", "CronJob"),
    ("daemon", "DaemonSet"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("ownerless", "None"),
    ("rc", "ReplicationController"),
    ("rs", "ReplicaSet"),
    ("stateful", "StatefulSet"),
    ("sts", "StatefulSet"),
];

const NAMESPACES: [&str; 5] =
    ["default", "kube-node-lease", "kube-public", "kube-system", "sexton-system"];

const LABELS: [&str; 22] = [
    "app.kubernetes.io/component",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/name",
    "app.kubernetes.io/part-of",
    "app.kubernetes.io/version",
    "batch.kubernetes.io/job-name",
    "karpenter.sh/capacity-type",
    "karpenter.sh/nodepool",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/metadata.name",
    "kubernetes.io/os",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/master",
    "node.kubernetes.io/exclude-from-external-load-balancers",
    "node.kubernetes.io/instance-type",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

const RESOURCES: [&str; 4] = ["amd.com/gpu", "hugepages-1Gi", "hugepages-2Mi", "nvidia.com/gpu"];

const REGISTRIES: [&str; 8] = [
    "docker.io",
    "gcr.io",
    "ghcr.io",
    "icr.io",
    "mcr.microsoft.com",
    "public.ecr.aws",
    "quay.io",
    "registry.k8s.io",
];

/// A kind of name.
#[derive(Clone, Copy)]
pub(super) enum Known {
    OwnerKind,
    Namespace,
    Label,
    Resource,
    Registry,
}

impl Known {
    /// The well-known name that `word` is not, and nearly is.
    fn meant_by(self, word: &str) -> Option<&'static str> {
        let known: &[&str] = match self {
            Self::OwnerKind => {
                let short = SHORT_KINDS.into_iter().find(|(it, _)| it.eq_ignore_ascii_case(word));
                return short.map(|(_, kind)| kind).or_else(|| in_any_case(word, &OWNER_KINDS));
            }
            Self::Namespace | Self::Registry if word.contains(['*', '?']) => &[],
            Self::Namespace => &NAMESPACES,
            Self::Label => &LABELS,
            Self::Resource => &RESOURCES,
            Self::Registry => &REGISTRIES,
        };
        // Two slips would take kuma-system for kube-system.
        nearest(word, known, 1).filter(|_| !known.contains(&word))
    }

    /// Refuses a near miss of a name that stands alone.
    pub(super) fn check(self, word: &str, path: &Path, problems: &mut Problems) {
        if let Some(meant) = self.meant_by(word) {
            problems.error(path, describe(word), format!("did you mean `{meant}`?"));
        }
    }

    /// Refuses near misses in a list that protects. A cluster's own name can be one, and is taken
    /// if the well-known name is listed too, since then nothing is lost either way.
    pub(super) fn check_list(self, list: &[impl AsRef<str>], path: &Path, problems: &mut Problems) {
        let words = || list.iter().map(AsRef::as_ref);
        for (index, word) in words().enumerate() {
            let is_left_out = |meant: &&str| !words().any(|it| it.eq_ignore_ascii_case(meant));
            if let Some(meant) = self.meant_by(word).filter(is_left_out) {
                let help = format!("did you mean `{meant}`? If not, list that too");
                problems.error(&path.to(index), describe(word), help);
            }
        }
    }

    /// Warns of near misses in a list of what to remove.
    pub(super) fn warn(self, list: &[String], path: &Path, problems: &mut Problems) {
        for (index, word) in list.iter().enumerate() {
            if let Some(meant) = self.meant_by(word) {
                problems.warn(&path.to(index), describe(word), format!("did you mean `{meant}`?"));
            }
        }
    }
}

fn describe(word: &str) -> String {
    format!("{:?} is nearly a well-known name, and does not match it", shorten(word))
}

/// The known word that is a slip or two from `word`, where letter case does not count.
pub(super) fn in_any_case<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let is_known = known.iter().any(|it| it.eq_ignore_ascii_case(word));
    nearest(word, known, if word.len() > 8 { 2 } else { 1 }).filter(|_| !is_known)
}

fn nearest<'a>(word: &str, known: &[&'a str], most_slips: usize) -> Option<&'a str> {
    let word = word.to_lowercase();
    let alike = known.iter().filter(|it| it.len().abs_diff(word.len()) <= most_slips);
    let slips = alike.map(|it| (strsim::damerau_levenshtein(&it.to_lowercase(), &word), *it));
    slips.min().filter(|(slips, _)| *slips <= most_slips).map(|(_, known)| known)
}
