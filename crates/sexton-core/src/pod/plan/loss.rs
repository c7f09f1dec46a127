//! The work and the data that a removal would lose, judged by the pod's shape. Pod policies and
//! drains both ask here.

use super::Inputs;
use super::counts::Counts;
use crate::fit::NoRoom;
use crate::model::{LocalVolume, LocalVolumeKind, Phase, Pod, PodKey, Workload, annotation};
use crate::pod::policy::Protection;
use crate::text::{Text, shorten};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Loss {
    RunsOnce,
    Initializing { container: Text },
    CountedBy(Workload),
    Files(LocalVolume),
    Volume { name: Text, claim: Option<PodKey> },
    NoRoom(NoRoom),
}

impl Loss {
    pub fn protection(&self) -> Protection {
        match self {
            Self::RunsOnce | Self::Initializing { .. } | Self::CountedBy(_) => {
                Protection::ActiveJob
            }
            Self::Files(_) | Self::Volume { .. } => Protection::LocalData,
            Self::NoRoom(_) => Protection::NoRoom,
        }
    }

    /// What would be lost, and how to accept that, the narrowest way first. `allow` is the field
    /// that lifts protections.
    pub(crate) fn describe(&self, allow: &str) -> String {
        let allow = format!("{allow}: [{}]", super::protection_text(self.protection()).0);
        match self {
            Self::RunsOnce => format!(
                "its restartPolicy is not Always, so its work would be lost; {allow} lifts this"
            ),
            Self::Initializing { container } => format!(
                "its init container {container} is still at work, which would be cut short; {allow} lifts this"
            ),
            Self::CountedBy(owner) => format!(
                "{owner} is still running, and may run a finished pod again if it is gone; {allow} lifts this"
            ),
            Self::Files(LocalVolume { name, kind, path }) => {
                let path = shorten(path);
                let what = match kind {
                    LocalVolumeKind::EmptyDir => {
                        format!("in the emptyDir {name}, at {path}, would be lost")
                    }
                    LocalVolumeKind::HostPath => {
                        format!("in the hostPath {name}, at {path}, are on its node alone")
                    }
                };
                format!(
                    "its files {what}; the annotation {}: {name} lifts this, as does {allow}",
                    annotation::SAFE_VOLUMES
                )
            }
            Self::Volume { name, claim } => format!(
                "the local volume {name}{} has its data on this node alone; the annotation {}: \"true\" \
                 on the volume lifts this, as do {allow} and deleting the claim",
                claim.as_ref().map(|it| format!(", of the claim {it},")).unwrap_or_default(),
                annotation::SAFE_TO_EVICT
            ),
            Self::NoRoom(why) => {
                format!("its replacement may stay Pending: {why}; {allow} lifts this")
            }
        }
    }
}

impl Pod {
    /// Whether it says that it may be evicted, whatever it has on its node.
    pub(crate) fn is_safe_to_evict(&self) -> bool {
        self.annotations.is_true(annotation::SAFE_TO_EVICT)
    }

    /// The volumes that it says hold nothing worth keeping.
    pub(crate) fn safe_volumes(&self) -> impl Iterator<Item = &str> {
        let list = self.annotations.get(annotation::SAFE_VOLUMES).and_then(Result::ok);
        list.into_iter().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty())
    }

    /// Whether it is a built-in Job's, whose own protection has its own words.
    pub(super) fn is_of_a_job(&self) -> bool {
        self.owner_kind() == Some("Job") && !self.has_custom_owner()
    }
}

/// The work that would be lost with a pod, live or finished.
pub(super) fn work(pod: &Pod, inputs: Inputs<'_>, counts: &mut Counts) -> Option<Loss> {
    if pod.is_terminating() || pod.is_of_a_job() {
        None
    } else if pod.is_dead() {
        // A service's pod that its kubelet put out has no result to count.
        let was_put_out =
            !pod.runs_once && (pod.reason.is_some() || pod.condition_is_true("DisruptionTarget"));
        (pod.has_custom_owner() && !was_put_out)
            .then(|| counts.owner_at_work(pod, inputs.cluster))?
            .map(Loss::CountedBy)
    } else if pod.runs_once || pod.owner_kind() == Some("Job") {
        Some(Loss::RunsOnce)
    } else {
        pod.working_init_container().map(|it| Loss::Initializing { container: it.name.clone() })
    }
}

/// The files that would be lost or left behind. A `hostPath` counts only with `leaves_its_node`.
pub(super) fn files(
    pod: &Pod,
    leaves_its_node: bool,
    inputs: Inputs<'_>,
    counts: &mut Counts,
) -> Option<Loss> {
    if pod.local_volumes.is_empty() || pod.is_dead() || pod.is_safe_to_evict() {
        return None;
    }
    let mut is_the_only_copy = || {
        let health = counts.health(&inputs.cluster.workload_of(pod), inputs);
        pod.is_a_member() || health.replicas(pod, inputs.cluster).desired <= 1
    };
    // The files of a pod that runs once are part of its work, which `ActiveJob` stands for.
    let has_written = pod.is_active() && pod.phase != Phase::Pending && !pod.runs_once;
    let safe: std::collections::HashSet<_> = pod.safe_volumes().collect();
    let volumes = pod.local_volumes.iter().filter(|it| !safe.contains(it.name.as_str()));
    let found = volumes.filter(|it| match it.kind {
        LocalVolumeKind::HostPath => leaves_its_node && pod.node.is_some(),
        LocalVolumeKind::EmptyDir => has_written && is_the_only_copy(),
    });
    // A drain may give up every emptyDir, so none may hide a hostPath.
    found.min_by_key(|it| it.kind == LocalVolumeKind::EmptyDir).cloned().map(Loss::Files)
}
