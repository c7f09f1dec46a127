//! A NodePolicy as users write it. Each doc comment is what `kubectl explain` shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use sexton_core::model::ConditionStatus;

use super::spec::{Amount, Duration, Selector};

/// Which nodes to retire, reboot or launch, and how.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NodePolicySpec {
    /// The nodes of its pool. Without it, all but those of the control plane.
    pub(super) selector: Option<Selector>,
    /// Lets the pool have control-plane nodes.
    pub(super) control_plane: Option<bool>,
    /// Replaces a node this long after its creation.
    pub(super) expire_after: Option<Duration>,
    /// Removes a node that runs nothing but DaemonSet and mirror pods.
    pub(super) empty: Option<Empty>,
    /// Removes a node whose pods fit on the others.
    pub(super) underutilized: Option<Underutilized>,
    /// Replaces a node that differs from this in any way.
    pub(super) drift: Option<Drift>,
    /// Replaces a node that is broken.
    pub(super) repair: Option<Repair>,
    /// Drains and reboots a node that needs it, and puts it back.
    pub(super) reboot: Option<Reboot>,
    /// Drains a node that its cloud is about to take. {} is enough.
    pub(super) interruption: Option<Interruption>,
    /// The pool keeps at least this many nodes in service.
    pub(super) min_nodes: Option<u32>,
    /// How a node is emptied.
    pub(super) drain: Option<Drain>,
    /// Taints nodes that are due to be replaced or rebooted PreferNoSchedule, so that new pods go elsewhere.
    pub(super) steer: Option<bool>,
    /// Launches nodes: for pods that fit nowhere, and as successors before a drain. {} is enough.
    pub(super) launch: Option<Launch>,
    /// Drains an expired or drifted node whose pods fit nowhere, if the pool cannot grow. They wait for its successor.
    pub(super) remove_first: Option<bool>,
    /// Who takes a drained node away. Name exactly one. reboot and interruption need none.
    pub(super) provider: Option<Provider>,
    /// Reports what it would remove, and touches nothing.
    pub(super) dry_run: Option<bool>,
    /// Switches the policy off, and undoes its drains.
    pub(super) suspend: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Empty {
    /// How long it must have been empty.
    pub(super) after: Duration,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Underutilized {
    /// How long no pod must have come or gone.
    pub(super) after: Duration,
    /// Only if its pods request less than this percentage of its CPU, its memory and each extended resource. DaemonSets' pods do not count.
    pub(super) below: Option<Amount>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Drift {
    /// The wanted version, such as v1.34.3, or v1.34 for any patch. Vendor suffixes are ignored.
    pub(super) kubelet_version: Option<String>,
    /// The wanted status.nodeInfo.osImage, exactly.
    pub(super) os_image: Option<String>,
    /// The wanted labels.
    pub(super) labels: Option<BTreeMap<String, String>>,
    /// A CEL expression about `node` that is true if it has drifted.
    pub(super) expression: Option<String>,
    /// Also a node that its provider calls outdated: a NodeClaim that is Drifted, or a Machine that is not UpToDate.
    pub(super) provider: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Repair {
    /// A node is broken once any of these has lasted.
    #[schemars(length(max = 64))]
    pub(super) conditions: Vec<Symptom>,
    /// Repair stops while more of the pool than this has any of them, or of the cluster than this and 20%. The default is 20%.
    pub(super) max_unhealthy: Option<Amount>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Symptom {
    /// The condition's type, such as Ready.
    pub(super) r#type: String,
    /// The status that means trouble.
    pub(super) status: ConditionStatus,
    /// How long it must have lasted.
    pub(super) r#for: Duration,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Trigger {
    /// The condition's type, such as KernelDeadlock.
    pub(super) r#type: String,
    /// The status that counts. The default is "True".
    pub(super) status: Option<ConditionStatus>,
    /// How long it must have lasted. The default is 0s.
    pub(super) r#for: Option<Duration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Reboot {
    /// A node needs a reboot while its agent sees the sentinel file, whose path is set where Sexton is installed.
    pub(super) sentinel: Option<bool>,
    /// Or once any of these has lasted.
    #[schemars(length(max = 64))]
    pub(super) conditions: Option<Vec<Trigger>>,
    /// Reboots stop while more of the pool than this has any of the conditions. The default is 20%.
    pub(super) max_unhealthy: Option<Amount>,
    /// A node is not rebooted while it has a pod that any of these selects.
    #[schemars(length(max = 16))]
    pub(super) blocking_pods: Option<Vec<Selector>>,
    /// How long a node has to come back, before it halts its pool. The default is 30m.
    pub(super) timeout: Option<Duration>,
    /// How long a rebooted node keeps its slot after its workloads are Ready again. The default is 0s.
    pub(super) pause: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 0))]
pub(super) struct Interruption {
    /// The keys of taints that say that a node will be taken.
    #[schemars(length(max = 64))]
    pub(super) taints: Option<Vec<String>>,
    /// The conditions that say so.
    #[schemars(length(max = 64))]
    pub(super) conditions: Option<Vec<Trigger>>,
    /// The signals that say only that it may be taken. Such a drain obeys the budgets.
    pub(super) advice: Option<Advice>,
    /// Heeds the signals of AWS, GKE and AKS. The default is true, unless it has signals of its own.
    pub(super) built_in: Option<bool>,
    /// Its conditions stop counting while more of the pool than this has any of them. The default is 20%.
    pub(super) max_unhealthy: Option<Amount>,
    /// This long into the drain of a node that will be taken, deletes the pods that have yet to move, past any PodDisruptionBudget.
    pub(super) force_after: Option<Duration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Advice {
    /// The keys of such taints.
    #[schemars(length(max = 64))]
    pub(super) taints: Option<Vec<String>>,
    /// Such conditions.
    #[schemars(length(max = 64))]
    pub(super) conditions: Option<Vec<Trigger>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Drain {
    /// After this long the drain is undone. The default is 1h.
    pub(super) timeout: Option<Duration>,
    /// How long volumes have to detach before the node goes regardless. The default is 5m.
    pub(super) volume_timeout: Option<Duration>,
    /// The protections that do not block a drain. A Pinned pod then goes with its node. Quorum is lifted only for a node that is to come back.
    pub(super) allow: Option<Vec<DrainProtection>>,
    /// How many replicas of a workload all drains together may have down. Without a PodDisruptionBudget, the default is 10%, rounded down, at least 1, and 1 for a StatefulSet.
    pub(super) max_unavailable: Option<Amount>,
    /// Restarts a Deployment of one replica instead of evicting it, so that its new pod starts first. The default is true.
    pub(super) surge: Option<bool>,
    /// From the timeout on, deletes the pods that have yet to move, past any PodDisruptionBudget.
    pub(super) force: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 0))]
pub(super) struct Launch {
    /// Only offerings with these labels. They must match the pool's selector too.
    pub(super) requirements: Option<Selector>,
    /// Pods go to the policy with the highest weight that has a node for them. The default is 0.
    #[schemars(range(max = 100))]
    pub(super) weight: Option<u32>,
    /// The most that the pool may have of nodes, cpu, memory or any other allocatable resource.
    #[schemars(extend("maxProperties" = 32))]
    pub(super) limits: Option<BTreeMap<String, Amount>>,
    /// How long pods are gathered before nodes are chosen for them.
    pub(super) batch: Option<Batch>,
    /// How long a node has to be Ready. Its offering is then backed off. The default is 15m.
    pub(super) timeout: Option<Duration>,
    /// The least that swapping underused nodes for a cheaper one must save. The default is 10%.
    pub(super) min_saving: Option<Amount>,
    /// OtherAutoscaler launches for pending pods although another autoscaler may do so too.
    pub(super) allow: Option<Vec<LaunchProtection>>,
    /// For the provider karpenter: the instance types that it may launch besides those that a NodePool has now, and their prices.
    #[schemars(length(max = 256))]
    pub(super) instance_types: Option<Vec<InstanceType>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct InstanceType {
    /// The value of the label node.kubernetes.io/instance-type.
    pub(super) name: String,
    /// What pods can have of such a node: at least cpu and memory. The default for pods is 110.
    #[schemars(extend("maxProperties" = 32))]
    pub(super) allocatable: BTreeMap<String, Amount>,
    /// What one costs an hour, such as "0.098".
    pub(super) price: Option<String>,
    /// Its other labels, such as kubernetes.io/arch or karpenter.sh/capacity-type. The price is only for nodes that have them.
    #[schemars(extend("maxProperties" = 32))]
    pub(super) labels: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) enum LaunchProtection {
    OtherAutoscaler,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Batch {
    /// Until no new pod has come for this long. The default is 2s.
    pub(super) idle: Option<Duration>,
    /// Or until the first has waited this long. The default is 10s.
    pub(super) max: Option<Duration>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Deserialize,
    JsonSchema,
    strum::VariantNames,
    strum::EnumString
)]
#[strum(ascii_case_insensitive)]
pub enum DrainProtection {
    Ownerless,
    ActiveJob,
    LocalData,
    Pinned,
    NoRoom,
    Tolerating,
    Quorum,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Provider {
    /// Deletes the node's Machine to replace it, or lowers its MachineDeployment.
    #[serde(rename = "clusterAPI")]
    pub(super) cluster_api: Option<ClusterApi>,
    /// Terminates the node's instance in its Auto Scaling group, and launches by raising a group.
    pub(super) aws: Option<Aws>,
    /// Leaves the drained node for Cluster Autoscaler to take, and puts it back if that does not happen.
    pub(super) cluster_autoscaler: Option<ClusterAutoscaler>,
    /// Calls an HTTP service.
    pub(super) webhook: Option<Webhook>,
    /// Deletes the node's NodeClaim, and launches a successor by making one.
    pub(super) karpenter: Option<Nothing>,
    /// Deletes the Node object, and nothing else.
    pub(super) delete_node: Option<Nothing>,
    /// Leaves the node drained and cordoned.
    pub(super) cordon: Option<Nothing>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("minProperties" = 0, "properties" = {}))]
pub(super) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 0))]
pub(super) struct ClusterApi {
    /// The namespace of the Machines. Without it, all are searched.
    pub(super) namespace: Option<String>,
    /// The kubeconfig of a separate management cluster. The default key is value.
    pub(super) kubeconfig_secret_ref: Option<SecretKey>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("minProperties" = 0))]
pub(super) struct Aws {
    /// Such as eu-west-1. The default is that of AWS_REGION, or of the profile.
    pub(super) region: Option<String>,
    /// The tags that its groups must have. Without them, the groups are those of the cluster's nodes, and those tagged for the same cluster.
    #[schemars(extend("maxProperties" = 4))]
    pub(super) tags: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 0))]
pub(super) struct ClusterAutoscaler {
    /// The namespace of its status ConfigMap. The default is kube-system.
    pub(super) namespace: Option<String>,
    /// The name of that ConfigMap. The default is cluster-autoscaler-status.
    pub(super) status_config_map: Option<String>,
    /// The node label whose value is the name of the node's group. Without it, Sexton goes by how each cloud names them.
    pub(super) group_label: Option<String>,
    /// It takes no node whose DaemonSets request more than this percentage. The default is "50%".
    pub(super) utilization_threshold: Option<Amount>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Webhook {
    /// Where each drained node and each launch is posted, and offerings are read from.
    pub(super) url: String,
    /// The time limit for one request. The default is 10s.
    pub(super) http_timeout: Option<Duration>,
    /// The certificates to trust instead of the system's, in PEM.
    #[schemars(extend("maxLength" = 65536))]
    pub(super) ca_bundle: Option<String>,
    /// A bearer token. The default key is token.
    pub(super) token_secret_ref: Option<SecretKey>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretKey {
    /// A Secret in Sexton's state namespace.
    pub(super) name: String,
    /// The key in it.
    pub(super) key: Option<String>,
}
