//! Protobuf beside JSON, both as the real API server writes them.

use std::io::Read;

use fixtures::objects::merge;
use fixtures::policy;
use fixtures::random::Case;
use fixtures::rebalancing::{ZONE, rather_apart, rather_in, spread};
use lab::{Api, Fate, Lab, Proxy};
use serde_json::{Value, json};
use sexton_api::wire::protobuf::ListReader;
use sexton_api::wire::{self, Encoded, StorageKind};
use sexton_core::model::{OwnerKind, Projection, Resource};

use super::DEAD;
use crate::support::repository;
use crate::support::sandbox::{Sandbox, until};

const NAMESPACE: &str = "/api/v1/namespaces/default";
const THEN: &str = "2026-01-02T03:04:05Z";

/// With a value in each field that is read, and that the captured and the seeded pods leave alone.
fn rare_pods() -> Vec<Value> {
    let requests = json!({"requests": {"cpu": "1500m", "memory": "1Gi"}});
    let container = |name| json!({"name": name, "image": "a:1", "resources": requests});
    let owner = |name, is_controller| json!({"apiVersion": "x.test/v1", "kind": "Thing", "name": name, "uid": name, "controller": is_controller});
    let ended = json!({"terminated": {"exitCode": -1, "signal": 9, "reason": "Error", "startedAt": THEN, "finishedAt": "1970-01-01T00:00:00Z"}});
    let status = json!({"name": "a", "image": "", "imageID": "", "ready": false, "restartCount": 3, "state": {"waiting": {}}, "lastState": ended});
    let resized = json!({"name": "a", "image": "", "imageID": "", "allocatedResources": {"cpu": "3"}, "resources": {"requests": {"memory": "2Gi"}}});
    let unbound = json!({"type": "PodScheduled", "status": "", "message": "pod has unbound immediate PersistentVolumeClaims"});
    let local = json!([
        {"name": "disk", "emptyDir": {}},
        {"name": "memory", "emptyDir": {"medium": "Memory"}},
        {"name": "files", "hostPath": {"path": "/srv/files"}},
        {"name": "device", "hostPath": {"path": "/srv/device", "type": "BlockDevice"}},
        {"name": "read", "hostPath": {"path": "/srv/read"}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": "c", "readOnly": true}},
    ]);
    let mounts = ["disk", "memory", "files", "device", "read", "claim"]
        .map(|it| json!({"name": it, "mountPath": format!("/{it}"), "readOnly": it == "read"}));
    let writer = json!({"name": "a", "image": "a:1", "volumeMounts": mounts});
    let volumes = [
        json!({"iscsi": {"targetPortal": "p", "iqn": "iqn.2001-04.com.example:a", "lun": 0}}),
        json!({"hostPath": {"path": "/a"}}),
        json!({"ephemeral": {"volumeClaimTemplate": {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}}}),
        json!({"nfs": {"server": "s", "path": "/"}}),
        json!({"secret": {"secretName": "s"}}),
        json!({"configMap": {"name": "c"}}),
        json!({"csi": {"driver": "d.test"}}),
        json!({"downwardAPI": {}}),
        json!({"image": {"reference": "b:2"}}),
    ];
    let with_volumes = volumes.into_iter().map(|mut volume| {
        volume["name"] = "v".into();
        json!({"spec": {"volumes": [volume]}})
    });
    let others = [
        json!({"metadata": {"labels": {"empty": ""}, "annotations": {"sexton.dev/keep": "", "sexton.dev/ttl": "ünï\n\"", "secret": "x"}}}),
        json!({"metadata": {"finalizers": ["x.test/a"], "ownerReferences": [owner("a", false), owner("b", true)]}}),
        json!({"spec": {"priorityClassName": "low", "schedulingGates": [{"name": "g"}], "schedulerName": "other"}}),
        json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}}),
        json!({"spec": {"resources": {"requests": {"cpu": "4"}}, "tolerations": [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]}}),
        json!({"status": {"nominatedNodeName": "n", "containerStatuses": [status], "conditions": [unbound]}}),
        json!({"spec": {"restartPolicy": "OnFailure", "priorityClassName": "low", "preemptionPolicy": "Never"}}),
        json!({"metadata": {"ownerReferences": [owner("b", true)]}, "spec": {"containers": [writer], "volumes": local}}),
        json!({"status": {"containerStatuses": [resized]}}),
    ];
    let pods = with_volumes.chain(others).enumerate().map(|(index, patch)| {
        let metadata = json!({"name": format!("rare-{index}"), "namespace": "default"});
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container("a")]}});
        merge(&mut pod, patch);
        pod
    });
    pods.collect()
}

fn owners() -> Vec<Value> {
    let (labels, annotations) = (json!({"app": "a"}), json!({wire::RESTARTED_AT: THEN}));
    let container = json!({"name": "a", "image": "a:1", "resources": {"limits": {"cpu": "2"}}, "ports": [{"containerPort": 53, "protocol": "UDP"}]});
    let template = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"hostNetwork": true, "containers": [container]}});
    let limits = json!({"rollingUpdate": {"maxSurge": "30%", "maxUnavailable": 2}});
    let ended =
        json!([{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]);
    let all = [
        (
            "Deployment",
            json!({"replicas": 9, "paused": true, "strategy": limits}),
            json!({"observedGeneration": 1, "replicas": 9, "updatedReplicas": 4}),
        ),
        (
            "Deployment",
            json!({"strategy": {"type": "Recreate"}}),
            json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1}),
        ),
        ("Deployment", json!({"replicas": 0}), json!({})),
        ("ReplicaSet", json!({"replicas": 2}), json!({})),
        ("StatefulSet", json!({"replicas": 3}), json!({})),
        ("DaemonSet", json!({}), json!({"desiredNumberScheduled": 5})),
        ("ReplicationController", json!({"replicas": 4, "selector": labels}), json!({})),
        ("Job", json!({"parallelism": 5, "completions": 7}), json!({"succeeded": 4})),
        ("Job", json!({"suspend": true}), json!({})),
        ("Job", json!({}), json!({"startTime": THEN, "conditions": ended})),
    ];
    let owners = all.into_iter().enumerate().map(|(index, (kind, mut spec, status))| {
        spec["template"] = template.clone();
        match kind {
            "Job" => spec["template"]["spec"]["restartPolicy"] = "Never".into(),
            "ReplicationController" => {}
            _ => spec["selector"] = json!({"matchLabels": labels}),
        }
        let api_version = wire::type_of(Resource::Owners(OwnerKind::named(kind).unwrap())).0;
        let metadata = json!({"name": format!("owner-{index}"), "namespace": "default"});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
    });
    owners.collect()
}

fn collection(resource: Resource, within: &str) -> String {
    let api_version = wire::type_of(resource).0;
    let root = if api_version == "v1" { "api" } else { "apis" };
    format!("/{root}/{api_version}/{within}{}", resource.plural())
}

fn fill(api: &Api) {
    api.post(
        "/apis/scheduling.k8s.io/v1/priorityclasses",
        &json!({"metadata": {"name": "low"}, "value": -5, "preemptionPolicy": "Never"}),
    )
    .unwrap();
    let class = json!({"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "250m"}}});
    api.post("/apis/node.k8s.io/v1/runtimeclasses", &class).unwrap();
    for case in (0..40).map(Case::new) {
        case.objects.iter().chain([&case.probe]).for_each(|it| drop(api.create(it).unwrap()));
    }
    let captured = std::fs::read(repository().join("examples/snapshots/pods.json")).unwrap();
    let mut captured: Value = serde_json::from_slice(&captured).unwrap();
    let captured = captured["items"].as_array_mut().unwrap().drain(..).map(|mut pod| {
        merge(&mut pod, json!({"metadata": {"namespace": "default", "resourceVersion": ""}}));
        pod
    });
    let preferences =
        [rather_in(ZONE, "a"), rather_apart("web", ZONE), spread("web", &[ZONE], "ScheduleAnyway")];
    let mut choosy = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "default", "name": "choosy"}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}});
    for it in preferences {
        merge(&mut choosy["spec"], it);
    }
    choosy["spec"]["affinity"]["podAffinity"] =
        choosy["spec"]["affinity"]["podAntiAffinity"].clone();
    for object in captured.chain(rare_pods()).chain([choosy]).chain(owners()) {
        api.create(&object).unwrap();
        let resource = Resource::all().find(|it| wire::type_of(*it).1 == object["kind"]).unwrap();
        let (all, name) =
            (collection(resource, "namespaces/default/"), object["metadata"]["name"].as_str());
        if object["status"].is_object() {
            api.merge_patch(
                &format!("{all}/{}/status", name.unwrap()),
                &json!({"status": object["status"]}),
            )
            .unwrap();
        }
    }
    let debugger = json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": "c:3"}]}});
    api.merge_patch(&format!("{NAMESPACE}/pods/rare-0/ephemeralcontainers"), &debugger).unwrap();
    api.delete(&format!("{NAMESPACE}/pods/rare-10")).unwrap();
    let info = json!({"kernelVersion": "6.1", "osImage": "OS", "containerRuntimeVersion": "cri-o://1", "kubeletVersion": "v1"});
    let conditions =
        json!([{"type": "Ready", "status": "False", "reason": "Why", "lastTransitionTime": THEN}]);
    let spec = json!({"providerID": "lab://a", "unschedulable": true, "taints": [{"key": "a", "effect": "NoExecute"}]});
    let node = json!({"metadata": {"name": "rare"}, "spec": spec, "status": {"nodeInfo": info, "conditions": conditions}});
    api.post("/api/v1/nodes", &node).unwrap();
    for (index, (path, mut object)) in rare_others().into_iter().enumerate() {
        merge(&mut object, json!({"metadata": {"name": format!("rare-{index}")}}));
        api.post(path, &object).unwrap();
        if object["status"].is_object() {
            api.merge_patch(
                &format!("{path}/rare-{index}/status"),
                &json!({"status": object["status"]}),
            )
            .unwrap();
        }
    }
}

/// PodDisruptionBudgets and storage, with a value in each field that is read.
fn rare_others() -> Vec<(&'static str, Value)> {
    let (size, modes) = (json!({"storage": "1Gi"}), json!(["ReadWriteOncePod"]));
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]});
    let sources = [
        json!({"csi": {"driver": "disk.example", "volumeHandle": "h"}}),
        json!({"local": {"path": "/mnt"}}),
        json!({"hostPath": {"path": "/mnt"}}),
        json!({"nfs": {"server": "s", "path": "/"}}),
        json!({"gcePersistentDisk": {"pdName": "d"}}),
        json!({"awsElasticBlockStore": {"volumeID": "d"}}),
        json!({"cinder": {"volumeID": "d"}}),
        json!({"azureFile": {"secretName": "s", "shareName": "d"}}),
        json!({"vsphereVolume": {"volumePath": "d"}}),
        json!({"azureDisk": {"diskName": "d", "diskURI": "https://a.blob.example/c/d.vhd"}}),
        json!({"portworxVolume": {"volumeID": "d"}}),
    ];
    let volumes = sources.map(|mut spec| {
        let claim = json!({"namespace": "default", "name": "data"});
        merge(&mut spec, json!({"capacity": size, "accessModes": modes, "claimRef": claim, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}));
        let metadata = json!({"labels": {ZONE: "a"}, "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}});
        ("/api/v1/persistentvolumes", json!({"metadata": metadata, "spec": spec, "status": {"phase": "Bound"}}))
    });
    let of_a_pod = json!({"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "a", "controller": true}]});
    let claim = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": "v", "storageClassName": "c"});
    let counts = json!({"observedGeneration": 1, "disruptionsAllowed": 2, "currentHealthy": 3, "desiredHealthy": 4, "expectedPods": 5});
    let pdbs = [
        json!({"selector": {"matchLabels": {"a": "b"}}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}),
        json!({"selector": {}}),
        json!({}),
    ];
    let pdbs = pdbs.map(|it| {
        (
            "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
            json!({"spec": it, "status": counts}),
        )
    });
    let drivers = json!([{"name": "a.example", "nodeID": "a", "allocatable": {"count": 7}}, {"name": "b.example", "nodeID": "a"}]);
    let attachment =
        json!({"attacher": "a.example", "nodeName": "n", "source": {"persistentVolumeName": "v"}});
    let rest = [
        (
            "/api/v1/namespaces/default/persistentvolumeclaims",
            json!({"metadata": of_a_pod, "spec": claim, "status": {"phase": "Bound"}}),
        ),
        ("/apis/storage.k8s.io/v1/csinodes", json!({"spec": {"drivers": drivers}})),
        ("/apis/storage.k8s.io/v1/volumeattachments", json!({"spec": attachment})),
    ];
    volumes.into_iter().chain(pdbs).chain(rest).collect()
}

/// Calls `compare` with each object of a collection, in both encodings.
fn for_each_in(api: &Api, path: &str, compare: impl Fn([Encoded<'_>; 2])) {
    let (mut bytes, mut reader, mut messages) = (Vec::new(), ListReader::default(), Vec::new());
    api.open("GET", path, None).unwrap().read_to_end(&mut bytes).unwrap();
    for chunk in bytes.chunks(97) {
        reader.push(chunk, |message| messages.push(message.to_vec())).unwrap();
    }
    assert!(reader.finish().unwrap().resource_version.parse::<u64>().is_ok());
    let list = api.get(path).unwrap();
    let objects = list["items"].as_array().unwrap();
    assert!(!objects.is_empty() && objects.len() == messages.len(), "{path}");
    for (json, message) in objects.iter().map(Value::to_string).zip(&messages) {
        compare([Encoded::Json(&json), Encoded::Protobuf(message)]);
    }
}

#[test]
fn both_encodings_give_the_same_records() {
    let lab = Lab::builder().nodes(0).controllers(false).start().unwrap();
    fill(lab.api());
    let mut filter = Projection::default();
    filter.want_placement();
    for resource in Resource::all().filter(|it| *it != Resource::Namespaces) {
        for_each_in(lab.api(), &collection(resource, ""), |both| {
            let [a, b] = both.map(|it| wire::decode(resource, it, &filter).unwrap());
            assert_eq!(a, b);
            if resource == Resource::Nodes {
                let [a, b] = both.map(|it| wire::decode_node(it, &filter).unwrap());
                assert_eq!(a, b);
            }
        });
    }
    for kind in StorageKind::ALL.into_iter().filter(|it| *it != StorageKind::StorageClass) {
        let (version, plural) = (kind.api_type().0, kind.part().plural());
        let path = format!("/{}/{version}/{plural}", if version == "v1" { "api" } else { "apis" });
        for_each_in(lab.api(), &path, |both| {
            let [a, b] = both.map(|it| wire::decode_storage(kind, it).unwrap());
            assert_eq!(a, b);
        });
    }
}

#[test]
fn a_server_that_has_only_json_is_listed_and_watched_all_the_same() {
    let mut sandbox = Sandbox::new();
    let proxy = Proxy::start(&sandbox.lab, sandbox.lab.kubeconfig(), |request| {
        request.head = request.head.replace("vnd.kubernetes.protobuf", "unheard-of");
        Fate::Pass
    });
    let proxy = proxy.unwrap();
    sandbox.kubeconfig = proxy.kubeconfig().into();
    sandbox.dead_pod("listed");
    let controller = sandbox.controller(&["-f", &sandbox.file(&policy(DEAD))]);
    sandbox.dead_pod("watched");
    until("both to go", || sandbox.names().is_empty());
    controller.stop();
}

#[test]
fn a_list_that_is_cut_short_is_never_taken_for_the_whole() {
    let sandbox = Sandbox::new();
    sandbox.dead_pod("a");
    sandbox.dead_pod("b");
    let (path, mut bytes) = (sandbox.path("api/v1", "pods"), Vec::new());
    sandbox.lab.api().open("GET", &path, None).unwrap().read_to_end(&mut bytes).unwrap();
    for length in 0..=bytes.len() {
        let (mut reader, mut count) = (ListReader::default(), 0);
        reader.push(&bytes[..length], |_| count += 1).unwrap();
        let is_whole = reader.finish().is_ok();
        assert!(count == 2 || !is_whole, "{length}");
        assert!(is_whole || length < bytes.len());
    }
}
