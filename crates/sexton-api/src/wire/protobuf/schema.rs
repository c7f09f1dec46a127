//! The numbers of the fields that `wire`'s types read, which Kubernetes never changes.
//!
//! A field that is read and is missing here is absent in protobuf alone. The test
//! `both_encodings_give_the_same_records` has the real API server write each in both.

use Kind::{Bool, Inline, Integer, IntegerOrText, List, Map, Quantity, Text, Time};
use sexton_core::model::OwnerKind;

/// Each field's number, its name in JSON, and what it holds.
pub(in crate::wire) type Message = &'static [(u64, &'static str, Kind)];

#[derive(Clone, Copy)]
pub(in crate::wire) enum Kind {
    Text,
    Integer,
    Bool,
    Time,
    Quantity,
    IntegerOrText,
    Message(Message),
    /// A message whose fields JSON has among its parent's.
    Inline(Message),
    List(&'static Kind),
    Map(&'static Kind),
}

/// As a message's last number, it stands for each that is not listed.
pub(super) const ANY_OTHER: u64 = 0;

const fn of(message: Message) -> Kind {
    Kind::Message(message)
}

/// Something of which it matters only that it is there.
const OPAQUE: Kind = of(&[]);
const TEXTS: Kind = List(&Text);
const QUANTITIES: Kind = Map(&Quantity);
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

const OWNER_REFERENCE: Kind = of(&[
    (1, "kind", Text),
    (3, "name", Text),
    (4, "uid", Text),
    (5, "apiVersion", Text),
    (6, "controller", Bool),
]);

const METADATA: (u64, &str, Kind) = (
    1,
    "metadata",
    of(&[
        (1, "name", Text),
        (3, "namespace", Text),
        (5, "uid", Text),
        (6, "resourceVersion", Text),
        (7, "generation", Integer),
        (8, "creationTimestamp", Time),
        (9, "deletionTimestamp", Time),
        (11, "labels", Map(&Text)),
        (12, "annotations", Map(&Text)),
        (13, "ownerReferences", List(&OWNER_REFERENCE)),
        (14, "finalizers", TEXTS),
    ]),
);

/// Pods, nodes and Jobs have the same.
const CONDITIONS: Kind = List(&of(&[
    (1, "type", Text),
    (2, "status", Text),
    (4, "lastTransitionTime", Time),
    (5, "reason", Text),
    (6, "message", Text),
]));

const RESOURCES: Kind = of(&[(1, "limits", QUANTITIES), (2, "requests", QUANTITIES)]);

const PORT: Kind = of(&[
    (2, "hostPort", Integer),
    (3, "containerPort", Integer),
    (4, "protocol", Text),
    (5, "hostIP", Text),
]);

const CONTAINER: Message = &[
    (1, "name", Text),
    (2, "image", Text),
    (6, "ports", List(&PORT)),
    (8, "resources", RESOURCES),
    (
        9,
        "volumeMounts",
        List(&of(&[
            (1, "name", Text),
            (2, "readOnly", Bool),
            (3, "mountPath", Text),
            (4, "subPath", Text),
        ])),
    ),
    (24, "restartPolicy", Text),
    (25, "restartPolicyRules", List(&of(&[(1, "action", Text)]))),
];

/// Every kind is named, since one that the fit simulator does not model holds a node back by name.
const VOLUME_SOURCE: Message = &[
    (26, "projected", OPAQUE),
    (1, "hostPath", of(&[(1, "path", Text), (2, "type", Text)])),
    (2, "emptyDir", of(&[(1, "medium", Text)])),
    (3, "gcePersistentDisk", OPAQUE),
    (4, "awsElasticBlockStore", OPAQUE),
    (5, "gitRepo", OPAQUE),
    (6, "secret", OPAQUE),
    (7, "nfs", OPAQUE),
    (8, "iscsi", OPAQUE),
    (9, "glusterfs", OPAQUE),
    (10, "persistentVolumeClaim", of(&[(1, "claimName", Text), (2, "readOnly", Bool)])),
    (11, "rbd", OPAQUE),
    (12, "flexVolume", OPAQUE),
    (13, "cinder", OPAQUE),
    (14, "cephfs", OPAQUE),
    (15, "flocker", OPAQUE),
    (16, "downwardAPI", OPAQUE),
    (17, "fc", OPAQUE),
    (18, "azureFile", OPAQUE),
    (19, "configMap", OPAQUE),
    (20, "vsphereVolume", OPAQUE),
    (21, "quobyte", OPAQUE),
    (22, "azureDisk", OPAQUE),
    (23, "photonPersistentDisk", OPAQUE),
    (24, "portworxVolume", OPAQUE),
    (25, "scaleIO", OPAQUE),
    (27, "storageos", OPAQUE),
    (28, "csi", OPAQUE),
    (29, "ephemeral", OPAQUE),
    (30, "image", of(&[(1, "reference", Text)])),
    (ANY_OTHER, "that is newer than Sexton", OPAQUE),
];

const EXPRESSIONS: Kind =
    List(&of(&[(1, "key", Text), (2, "operator", Text), (3, "values", TEXTS)]));
const SELECTOR: Kind = of(&[(1, "matchLabels", Map(&Text)), (2, "matchExpressions", EXPRESSIONS)]);
const NODE_TERM: Kind =
    of(&[(1, "matchExpressions", EXPRESSIONS), (2, "matchFields", EXPRESSIONS)]);
const NODE_SELECTOR: Kind = of(&[(1, "nodeSelectorTerms", List(&NODE_TERM))]);
const NODE_AFFINITY: Kind = of(&[
    (1, REQUIRED, NODE_SELECTOR),
    (2, PREFERRED, List(&of(&[(1, "weight", Integer), (2, "preference", NODE_TERM)]))),
]);

const POD_TERM: Kind = of(&[
    (1, "labelSelector", SELECTOR),
    (2, "namespaces", TEXTS),
    (3, "topologyKey", Text),
    (4, "namespaceSelector", SELECTOR),
]);

const POD_AFFINITY: Kind = of(&[
    (1, REQUIRED, List(&POD_TERM)),
    (2, PREFERRED, List(&of(&[(1, "weight", Integer), (2, "podAffinityTerm", POD_TERM)]))),
]);

const AFFINITY: Kind = of(&[
    (1, "nodeAffinity", NODE_AFFINITY),
    (2, "podAffinity", POD_AFFINITY),
    (3, "podAntiAffinity", POD_AFFINITY),
]);

const TOLERATION: Kind = of(&[
    (1, "key", Text),
    (2, "operator", Text),
    (3, "value", Text),
    (4, "effect", Text),
    (5, "tolerationSeconds", Integer),
]);

const SPREAD: Kind = of(&[
    (1, "maxSkew", Integer),
    (2, "topologyKey", Text),
    (3, "whenUnsatisfiable", Text),
    (4, "labelSelector", SELECTOR),
    (5, "minDomains", Integer),
    (6, "nodeAffinityPolicy", Text),
    (7, "nodeTaintsPolicy", Text),
    (8, "matchLabelKeys", TEXTS),
]);

const POD_SPEC: Kind = of(&[
    (1, "volumes", List(&of(&[(1, "name", Text), (2, "", Inline(VOLUME_SOURCE))]))),
    (2, "containers", List(&of(CONTAINER))),
    (3, "restartPolicy", Text),
    (7, "nodeSelector", Map(&Text)),
    (10, "nodeName", Text),
    (11, "hostNetwork", Bool),
    (18, "affinity", AFFINITY),
    (19, "schedulerName", Text),
    (20, "initContainers", List(&of(CONTAINER))),
    (22, "tolerations", List(&TOLERATION)),
    (24, "priorityClassName", Text),
    (25, "priority", Integer),
    (31, "preemptionPolicy", Text),
    (32, "overhead", QUANTITIES),
    (33, "topologySpreadConstraints", List(&SPREAD)),
    (34, "ephemeralContainers", List(&of(&[(1, "", Inline(CONTAINER))]))),
    (37, "hostUsers", Bool),
    (38, "schedulingGates", List(&OPAQUE)),
    (39, "resourceClaims", List(&OPAQUE)),
    (40, "resources", RESOURCES),
    (42, "workloadRef", OPAQUE),
    (43, "schedulingGroup", OPAQUE),
    (44, "evictionResponders", List(&OPAQUE)),
]);

const TERMINATED: Kind = of(&[
    (1, "exitCode", Integer),
    (2, "signal", Integer),
    (3, "reason", Text),
    (5, "startedAt", Time),
    (6, "finishedAt", Time),
]);

const STATE: Kind = of(&[
    (1, "waiting", of(&[(1, "reason", Text)])),
    (2, "running", of(&[(1, "startedAt", Time)])),
    (3, "terminated", TERMINATED),
]);

const CONTAINER_STATUSES: Kind = List(&of(&[
    (1, "name", Text),
    (2, "state", STATE),
    (3, "lastState", STATE),
    (4, "ready", Bool),
    (5, "restartCount", Integer),
    (9, "started", Bool),
    (10, "allocatedResources", QUANTITIES),
    (11, "resources", RESOURCES),
]));

const POD_STATUS: Kind = of(&[
    (1, "phase", Text),
    (2, "conditions", CONDITIONS),
    (4, "reason", Text),
    (7, "startTime", Time),
    (8, "containerStatuses", CONTAINER_STATUSES),
    (10, "initContainerStatuses", CONTAINER_STATUSES),
    (11, "nominatedNodeName", Text),
    (19, "allocatedResources", QUANTITIES),
    (20, "resources", RESOURCES),
]);

pub(in crate::wire) const POD: Message =
    &[METADATA, (2, "spec", POD_SPEC), (3, "status", POD_STATUS)];

const NODE_SPEC: Kind = of(&[
    (3, "providerID", Text),
    (4, "unschedulable", Bool),
    (5, "taints", List(&of(&[(1, "key", Text), (2, "value", Text), (3, "effect", Text)]))),
]);

const NODE_INFO: Kind = of(&[
    (3, "bootID", Text),
    (4, "kernelVersion", Text),
    (5, "osImage", Text),
    (6, "containerRuntimeVersion", Text),
    (7, "kubeletVersion", Text),
]);

const NODE_STATUS: Kind = of(&[
    (2, "allocatable", QUANTITIES),
    (4, "conditions", CONDITIONS),
    (7, "nodeInfo", NODE_INFO),
]);

/// It also reads any object's metadata alone.
pub(in crate::wire) const NODE: Message =
    &[METADATA, (2, "spec", NODE_SPEC), (3, "status", NODE_STATUS)];

/// These are most of a node's bytes, and so are read apart.
pub(in crate::wire) const NODE_IMAGES: Message = &[(
    3,
    "status",
    of(&[(8, "images", List(&of(&[(1, "names", TEXTS), (2, "sizeBytes", Integer)])))]),
)];

const STRATEGY: Kind = of(&[
    (1, "type", Text),
    (
        2,
        "rollingUpdate",
        of(&[(1, "maxUnavailable", IntegerOrText), (2, "maxSurge", IntegerOrText)]),
    ),
]);

const DEPLOYMENT_SPEC: Kind = of(&[
    (1, "replicas", Integer),
    (3, "template", of(&[METADATA])),
    (4, "strategy", STRATEGY),
    (7, "paused", Bool),
]);

const DEPLOYMENT_STATUS: Kind = of(&[
    (1, "observedGeneration", Integer),
    (2, "replicas", Integer),
    (3, "updatedReplicas", Integer),
]);

const DEPLOYMENT: Message =
    &[METADATA, (2, "spec", DEPLOYMENT_SPEC), (3, "status", DEPLOYMENT_STATUS)];

const DAEMON_SET: Message = &[
    METADATA,
    (2, "spec", of(&[(2, "template", of(&[(2, "spec", POD_SPEC)]))])),
    (3, "status", of(&[(3, "desiredNumberScheduled", Integer)])),
];

const JOB: Message = &[
    METADATA,
    (
        2,
        "spec",
        of(&[(1, "parallelism", Integer), (2, "completions", Integer), (10, "suspend", Bool)]),
    ),
    (3, "status", of(&[(1, "conditions", CONDITIONS), (5, "succeeded", Integer)])),
];

const BOUND_TEMPLATE: Kind = of(&[(2, "spec", of(&[(10, "nodeName", Text)]))]);

const REPLICATED: Message =
    &[METADATA, (2, "spec", of(&[(1, "replicas", Integer), (3, "template", BOUND_TEMPLATE)]))];

pub(in crate::wire) fn owner(kind: OwnerKind) -> Message {
    match kind {
        OwnerKind::DaemonSet => DAEMON_SET,
        OwnerKind::Deployment => DEPLOYMENT,
        OwnerKind::Job => JOB,
        OwnerKind::ReplicaSet | OwnerKind::ReplicationController | OwnerKind::StatefulSet => {
            REPLICATED
        }
    }
}

const PDB_STATUS: Kind = of(&[
    (1, "observedGeneration", Integer),
    (3, "disruptionsAllowed", Integer),
    (4, "currentHealthy", Integer),
    (5, "desiredHealthy", Integer),
    (6, "expectedPods", Integer),
]);

pub(in crate::wire) const PDB: Message = &[
    METADATA,
    (2, "spec", of(&[(2, "selector", SELECTOR), (4, "unhealthyPodEvictionPolicy", Text)])),
    (3, "status", PDB_STATUS),
];

const PHASE: (u64, &str, Kind) = (3, "status", of(&[(1, "phase", Text)]));

pub(in crate::wire) const CLAIM: Message = &[
    METADATA,
    (
        2,
        "spec",
        of(&[(1, "accessModes", TEXTS), (3, "volumeName", Text), (5, "storageClassName", Text)]),
    ),
    PHASE,
];

const PERSISTENT_VOLUME_SOURCE: Message = &[
    (22, "csi", of(&[(1, "driver", Text)])),
    (1, "gcePersistentDisk", OPAQUE),
    (2, "awsElasticBlockStore", OPAQUE),
    (3, "hostPath", OPAQUE),
    (8, "cinder", OPAQUE),
    (13, "azureFile", OPAQUE),
    (14, "vsphereVolume", OPAQUE),
    (16, "azureDisk", OPAQUE),
    (18, "portworxVolume", OPAQUE),
    (20, "local", OPAQUE),
];

const VOLUME_SPEC: Kind = of(&[
    (2, "", Inline(PERSISTENT_VOLUME_SOURCE)),
    (4, "claimRef", of(&[(2, "namespace", Text), (3, "name", Text)])),
    (9, "nodeAffinity", of(&[(1, "required", NODE_SELECTOR)])),
]);

pub(in crate::wire) const VOLUME: Message = &[METADATA, (2, "spec", VOLUME_SPEC), PHASE];

const CSI_DRIVER: Kind = of(&[(1, "name", Text), (4, "allocatable", of(&[(1, "count", Integer)]))]);

pub(in crate::wire) const CSI_NODE: Message =
    &[METADATA, (2, "spec", of(&[(1, "drivers", List(&CSI_DRIVER))]))];

const ATTACHMENT_SPEC: Kind = of(&[
    (1, "attacher", Text),
    (2, "source", of(&[(1, "persistentVolumeName", Text)])),
    (3, "nodeName", Text),
]);

pub(in crate::wire) const ATTACHMENT: Message = &[METADATA, (2, "spec", ATTACHMENT_SPEC)];

pub(super) const STATUS: Message = &[
    (3, "message", Text),
    (
        5,
        "details",
        of(&[
            (1, "name", Text),
            (3, "kind", Text),
            (4, "causes", List(&of(&[(1, "reason", Text), (2, "message", Text)]))),
            (5, "retryAfterSeconds", Integer),
        ]),
    ),
    (6, "code", Integer),
];
