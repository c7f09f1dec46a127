//! Kubernetes' objects as the stand-ins and the checker read them, with none of Sexton's code.

use fixtures::server::Key;
use serde_json::Value;

use crate::time::{Millis, moment};

pub(crate) const KEEP: &str = "sexton.dev/keep";
pub(crate) const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
pub(crate) const LEAVING: &str = "sexton.dev/leaving";
pub(crate) const REBOOT_ORDER: &str = "sexton.dev/reboot-order";
pub(crate) const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// The taints with which other tools stop a node.
pub(crate) const STOPPING: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];
/// The cores of each node.
pub(crate) const CORES: i64 = 4;

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    No,
    Until(Millis),
    Always,
    Unreadable,
}

impl Keep {
    pub(crate) fn of(object: &Value, annotation: &str) -> Self {
        let value = &object["metadata"]["annotations"][annotation];
        match value.as_str() {
            None | Some("false") => Self::No,
            Some("true") => Self::Always,
            Some(_) => moment(value).map_or(Self::Unreadable, Self::Until),
        }
    }

    pub(crate) fn holds_at(self, at: Millis) -> bool {
        match self {
            Self::No => false,
            Self::Until(end) => at < end,
            Self::Always | Self::Unreadable => true,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    None,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    Custom,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
pub(crate) enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Volume {
    None,
    HostPath,
    EmptyDir,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub(crate) struct Pod {
    pub(crate) key: Key,
    pub(crate) uid: String,
    pub(crate) version: String,
    pub(crate) created: Millis,
    /// Its workload's name, which no other namespace has.
    pub(crate) app: String,
    pub(crate) owner: Owner,
    pub(crate) revision: String,
    /// Empty until it is scheduled.
    pub(crate) node: String,
    /// The node that its selector names, if it does.
    pub(crate) pinned_to: Option<String>,
    pub(crate) millicores: i64,
    pub(crate) runs_once: bool,
    pub(crate) volume: Volume,
    pub(crate) phase: Phase,
    pub(crate) is_ready: bool,
    /// When its Ready condition last changed.
    pub(crate) since: Option<Millis>,
    pub(crate) finished: Option<Millis>,
    pub(crate) is_unschedulable: bool,
    /// The end of its grace period.
    pub(crate) deadline: Option<Millis>,
    pub(crate) is_disrupted: bool,
    pub(crate) keep: Keep,
    pub(crate) do_not_disrupt: Keep,
}

impl Pod {
    pub(crate) fn read(key: &Key, object: &Value) -> Self {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let cpu = text(&spec["containers"][0]["resources"]["requests"]["cpu"]);
        let ready = condition(object, "Ready");
        Self {
            key: key.clone(),
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            created: moment(&metadata["creationTimestamp"]).unwrap(),
            app: text(&metadata["labels"]["app"]),
            owner: match metadata["ownerReferences"][0]["kind"].as_str() {
                None => Owner::None,
                Some("ReplicaSet") => Owner::Deployment,
                Some("StatefulSet") => Owner::StatefulSet,
                Some("DaemonSet") => Owner::DaemonSet,
                Some("Job") => Owner::Job,
                Some(_) => Owner::Custom,
            },
            revision: text(&metadata["labels"]["pod-template-hash"]),
            node: text(&spec["nodeName"]),
            pinned_to: spec["nodeSelector"]["kubernetes.io/hostname"].as_str().map(Into::into),
            millicores: cpu.trim_end_matches('m').parse().unwrap_or(0),
            runs_once: spec["restartPolicy"] != "Always",
            volume: match &spec["volumes"][0] {
                it if it["hostPath"].is_object() => Volume::HostPath,
                it if it["emptyDir"].is_object() => Volume::EmptyDir,
                _ => Volume::None,
            },
            phase: text(&status["phase"]).parse().unwrap(),
            is_ready: ready["status"] == "True",
            since: moment(&ready["lastTransitionTime"]),
            finished: moment(&status["containerStatuses"][0]["state"]["terminated"]["finishedAt"]),
            is_unschedulable: condition(object, "PodScheduled")["reason"] == "Unschedulable",
            deadline: moment(&metadata["deletionTimestamp"]),
            is_disrupted: condition(object, "DisruptionTarget")["status"] == "True",
            keep: Keep::of(object, KEEP),
            do_not_disrupt: Keep::of(object, DO_NOT_DISRUPT),
        }
    }

    pub(crate) fn is_dead(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Neither dead nor terminating.
    pub(crate) fn is_active(&self) -> bool {
        !self.is_dead() && self.deadline.is_none()
    }

    pub(crate) fn serves(&self) -> bool {
        self.is_ready && self.is_active()
    }

    /// Whether it is an image worker, which a drain leaves alone.
    pub(crate) fn is_a_worker(&self) -> bool {
        self.key.namespace == crate::WORKER_NAMESPACE
    }

    /// Whether a drain has to move it.
    pub(crate) fn must_move(&self) -> bool {
        self.is_active() && self.owner != Owner::DaemonSet && !self.is_a_worker()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Health {
    Ready,
    NotReady,
    Silent,
}

pub(crate) struct Node {
    pub(crate) key: Key,
    pub(crate) uid: String,
    pub(crate) created: Millis,
    pub(crate) pool: String,
    pub(crate) kubelet_version: String,
    pub(crate) boot_id: String,
    pub(crate) health: Health,
    /// When that last changed.
    pub(crate) since: Millis,
    pub(crate) is_cordoned: bool,
    /// The keys and values of its NoSchedule taints.
    pub(crate) taints: Vec<(String, String)>,
    pub(crate) keep: Keep,
    pub(crate) wants_a_reboot: bool,
    pub(crate) reboot_order: Option<String>,
}

impl Node {
    pub(crate) fn read(key: &Key, object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let (ready, info) = (condition(object, "Ready"), &object["status"]["nodeInfo"]);
        let taints = items(&spec["taints"]).filter(|it| it["effect"] == "NoSchedule");
        Self {
            key: key.clone(),
            uid: text(&metadata["uid"]),
            created: moment(&metadata["creationTimestamp"]).unwrap(),
            pool: text(&metadata["labels"]["pool"]),
            kubelet_version: text(&info["kubeletVersion"]),
            boot_id: text(&info["bootID"]),
            health: match ready["status"].as_str() {
                Some("True") => Health::Ready,
                Some("False") => Health::NotReady,
                _ => Health::Silent,
            },
            since: moment(&ready["lastTransitionTime"]).unwrap(),
            is_cordoned: spec["unschedulable"] == true,
            taints: taints.map(|it| (text(&it["key"]), text(&it["value"]))).collect(),
            keep: Keep::of(object, KEEP),
            wants_a_reboot: condition(object, "sexton.dev/RebootRequired")["status"] == "True",
            reboot_order: metadata["annotations"][REBOOT_ORDER].as_str().map(Into::into),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.key.name
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.health == Health::Ready
    }

    /// Whether the scheduler may place a pod there.
    pub(crate) fn is_open(&self) -> bool {
        self.is_ready() && !self.is_cordoned && self.taints.is_empty()
    }

    /// The reason in the taint of Sexton's drain, if it has that.
    pub(crate) fn leaves_for(&self) -> Option<&str> {
        self.taints.iter().find(|it| it.0 == LEAVING).map(|it| it.1.as_str())
    }

    pub(crate) fn is_being_stopped(&self) -> bool {
        self.taints.iter().any(|it| STOPPING.contains(&it.0.as_str()))
    }
}

/// A Deployment, a StatefulSet, or a MachineDeployment.
pub(crate) struct Scaled {
    pub(crate) key: Key,
    pub(crate) replicas: i64,
    pub(crate) generation: i64,
    pub(crate) restarted: Option<Millis>,
    pub(crate) status: Value,
}

impl Scaled {
    pub(crate) fn read(key: &Key, object: &Value) -> Self {
        Self {
            key: key.clone(),
            replicas: object["spec"]["replicas"].as_i64().unwrap(),
            generation: object["metadata"]["generation"].as_i64().unwrap(),
            restarted: moment(&object["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT]),
            status: object["status"].clone(),
        }
    }
}

pub(crate) struct Machine {
    pub(crate) key: Key,
    pub(crate) created: Millis,
    pub(crate) node: Option<String>,
    pub(crate) is_deleted: bool,
    /// It is the next to go when its group is lowered.
    pub(crate) is_marked: bool,
}

impl Machine {
    pub(crate) fn read(key: &Key, object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            key: key.clone(),
            created: moment(&metadata["creationTimestamp"]).unwrap(),
            node: object["status"]["nodeRef"]["name"].as_str().map(Into::into),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            is_marked: metadata["annotations"]["cluster.x-k8s.io/delete-machine"].is_string(),
        }
    }
}

/// An image worker's.
pub(crate) struct Job {
    pub(crate) key: Key,
    pub(crate) node: String,
    pub(crate) labels: Value,
    pub(crate) has_ended: bool,
}

impl Job {
    pub(crate) fn read(key: &Key, object: &Value) -> Self {
        Self {
            key: key.clone(),
            node: text(&object["spec"]["template"]["spec"]["nodeName"]),
            labels: object["metadata"]["labels"].clone(),
            has_ended: items(&object["status"]["conditions"]).next().is_some(),
        }
    }
}
