//! The volumes and the kinds of room that decide whether a node can go.

use fixtures::objects::{self, later, object, pdb};
use fixtures::yard::{Yard, node, pod, policy, with};
use serde_json::{Value, json};

const EXPIRED: &str = "expireAfter: 30d";
const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

fn labelled(name: &str, labels: Value) -> Value {
    with(
        node(name),
        json!({"metadata": {"labels": with(json!({HOST: name, "x.test/node": name, "x.test/location": name, ZONE: name}), labels)}}),
    )
}

fn verdict(spec: &str, objects: impl IntoIterator<Item = Value>) -> String {
    let nodes = [labelled("a0", json!({})), labelled("b0", json!({}))];
    Yard::new(&policy("a", spec), nodes.into_iter().chain(objects)).verdicts().join(", ")
}

fn among(key: &str, values: &[&str]) -> Value {
    json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": values}]}]})
}

fn volume(affinity: &Value) -> Value {
    let spec = json!({"claimRef": {"namespace": "shop", "name": "data"}, "nodeAffinity": {"required": affinity}, "csi": {"driver": "d.test"}});
    json!({"kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": spec, "status": {"phase": "Bound"}})
}

fn claim(name: &str) -> Value {
    object(
        "PersistentVolumeClaim",
        name,
        json!({"spec": {"volumeName": "disk", "storageClassName": "fast"}, "status": {"phase": "Bound"}}),
    )
}

fn of_a_pod() -> Value {
    json!({"metadata": {"ownerReferences": [objects::controller("Pod", "web-0")]}})
}

#[test]
fn a_bound_volume_that_is_on_one_node_keeps_it() {
    let by_name = json!({"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a0"]}]}]});
    let local = || volume(&among(HOST, &["a0"]));
    let safe = json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}}});
    let folder = with(
        local(),
        json!({"spec": {"nodeAffinity": null, "csi": null, "hostPath": {"path": "/srv"}}}),
    );
    let user = pod("web-0", "a0", "1")
        .mounting("/data", json!({"persistentVolumeClaim": {"claimName": "data"}}));
    let table = [
        (vec![local(), claim("data")], true),
        (vec![local()], true),
        (vec![volume(&by_name)], true),
        (vec![volume(&among("x.test/node", &["a0"]))], true),
        (vec![folder.clone(), claim("data"), user.into()], true),
        (
            vec![with(
                folder.clone(),
                json!({"spec": {"nodeAffinity": {"required": among(ZONE, &["a0"])}}}),
            )],
            true,
        ),
        (vec![folder, claim("data")], false),
        (vec![volume(&among("x.test/location", &["a0"]))], false),
        (vec![volume(&among(HOST, &["b0"]))], false),
        (vec![volume(&among(ZONE, &["a0"]))], false),
        (vec![with(local(), json!({"status": {"phase": "Available"}}))], false),
        (vec![with(local(), json!({"status": {"phase": "Released"}}))], false),
        (vec![with(local(), safe)], false),
        (vec![local(), with(claim("data"), of_a_pod())], false),
    ];
    for (row, (objects, is_held)) in table.into_iter().enumerate() {
        assert_eq!(
            verdict(EXPIRED, objects.clone()),
            if is_held { "a0 Block Expired LocalData" } else { "a0 Remove Expired" },
            "row {row}"
        );
        assert_eq!(
            verdict(&format!("{EXPIRED}, drain: {{allow: [LocalData]}}"), objects),
            "a0 Remove Expired",
            "row {row}"
        );
    }
}

#[test]
fn a_volume_that_is_bound_in_the_middle_of_a_drain_undoes_it() {
    let mut yard = Yard::new(&policy("a", EXPIRED), [labelled("a0", json!({}))]);
    yard.run_until("a0 Checking");
    yard.objects.push(volume(&among(HOST, &["a0"])));
    yard.run(20);
    assert!(
        yard.all("undone")[0]
            .starts_with("a0: the local volume disk, of the claim shop/data, has its data")
    );
    assert!(yard.all("taken").is_empty());
}

#[test]
fn an_ephemeral_volume_is_made_anew_wherever_its_class_can_make_one() {
    let class = |patch| {
        with(
            json!({"kind": "StorageClass", "metadata": {"name": "fast"}, "provisioner": "d.test", "volumeBindingMode": "WaitForFirstConsumer"}),
            patch,
        )
    };
    let drivers = |node: &str, name: &str| json!({"kind": "CSINode", "metadata": {"name": node}, "spec": {"drivers": [{"name": name}]}});
    let only = |zone| json!({"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}]});
    let table = [
        (vec![class(json!({}))], true),
        (vec![class(only("b0"))], true),
        (vec![class(json!({})), drivers("a0", "d.test"), drivers("b0", "d.test")], true),
        (vec![class(only("a0"))], false),
        (vec![class(json!({})), drivers("a0", "d.test"), drivers("b0", "e.test")], false),
        (vec![class(json!({"volumeBindingMode": "Immediate"}))], false),
        (vec![class(json!({"provisioner": "kubernetes.io/no-provisioner"}))], false),
        (vec![], false),
    ];
    for (row, (mut objects, goes)) in table.into_iter().enumerate() {
        let user = pod("web-0", "a0", "1").mounting("/data", json!({"ephemeral": {}}));
        let bound =
            with(volume(&among(ZONE, &["a0"])), json!({"spec": {"claimRef": {"name": "web-0-v"}}}));
        objects.extend([user.into(), bound, with(claim("web-0-v"), of_a_pod())]);
        assert_eq!(
            verdict(EXPIRED, objects),
            if goes { "a0 Remove Expired" } else { "a0 Block Expired NoRoom" },
            "row {row}"
        );
    }
}

#[test]
fn another_architecture_is_room_only_where_something_shows_that_the_pod_runs_there() {
    const ARCH: &str = "kubernetes.io/arch";
    let web = || pod("web-0", "a0", "1");
    let affinity = |terms| json!({"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}});
    let other_image = json!({"spec": {"containers": [{"name": "app", "image": "other:1"}]}});
    let taint =
        json!({"spec": {"taints": [{"key": ARCH, "value": "arm64", "effect": "NoSchedule"}]}});
    let tolerates = |it: Value| json!({"spec": {"tolerations": [it]}});
    let table = [
        (vec![web()], json!({}), false),
        (vec![web(), pod("web-1", "b0", "1")], json!({}), true),
        (vec![web(), pod("api-0", "b0", "1").unready(later("0s"))], json!({}), false),
        (vec![web(), pod("api-0", "b0", "1").with(other_image)], json!({}), false),
        (vec![web().with(affinity(among(ARCH, &["amd64", "arm64"])))], json!({}), true),
        (
            vec![web().with(tolerates(json!({"key": ARCH, "operator": "Exists"})))],
            taint.clone(),
            true,
        ),
        (vec![web().with(tolerates(json!({"key": "other", "operator": "Exists"})))], taint, false),
    ];
    for (row, (pods, patch, goes)) in table.into_iter().enumerate() {
        let nodes = [
            labelled("a0", json!({ARCH: "amd64"})),
            with(labelled("b0", json!({ARCH: "arm64"})), patch),
        ];
        let verdicts = Yard::new(&policy("a", EXPIRED), nodes).and(pods).verdicts();
        assert_eq!(
            verdicts,
            [if goes { "a0 Remove Expired" } else { "a0 Block Expired NoRoom" }],
            "row {row}"
        );
    }
}

#[test]
fn placeholders_give_their_room_to_a_node_that_is_replaced_and_not_to_one_that_is_underused() {
    let spare = |node| pod("spare-0", node, "4").with(json!({"spec": {"priority": -1}}));
    let (web, underused) = (|| pod("web-0", "a0", "2"), "underutilized: {after: 0s}");
    let never = json!({"spec": {"preemptionPolicy": "Never"}});
    let table = [
        (EXPIRED, vec![web(), spare("b0")], "Remove Expired"),
        (underused, vec![web(), spare("b0")], "Block Underutilized NoRoom"),
        (EXPIRED, vec![web(), spare("").unscheduled("Unschedulable")], "Remove Expired"),
        (EXPIRED, vec![web().with(never), spare("b0")], "Block Expired NoRoom"),
        (EXPIRED, vec![web(), spare("b0").running_once()], "Block Expired NoRoom"),
        (
            EXPIRED,
            vec![web(), spare("b0").annotated("sexton.dev/keep", "true")],
            "Block Expired NoRoom",
        ),
        (EXPIRED, vec![web(), pod("api-0", "a0", "3"), spare("b0")], "Block Expired NoRoom"),
        (EXPIRED, vec![spare("a0"), pod("web-0", "b0", "2")], "Remove Expired"),
        (underused, vec![spare("a0"), pod("web-0", "b0", "2")], "Block Underutilized NoRoom"),
    ];
    for (row, (spec, pods, expected)) in table.into_iter().enumerate() {
        assert_eq!(
            verdict(spec, pods.into_iter().map(Value::from)),
            format!("a0 {expected}"),
            "row {row}"
        );
    }
}

#[test]
fn no_room_can_be_lifted_for_a_replacement_and_never_makes_a_node_underused() {
    let pods = || [pod("web-0", "a0", "3").into(), pod("api-0", "b0", "3").into()];
    assert_eq!(
        verdict(&format!("{EXPIRED}, drain: {{allow: [NoRoom]}}"), pods()),
        "a0 Remove Expired"
    );
    assert_eq!(
        verdict("underutilized: {after: 0s}, drain: {allow: [NoRoom]}", pods()),
        "a0 Block Underutilized NoRoom"
    );
}

#[test]
fn a_pinned_pod_keeps_its_node_until_it_is_allowed_to_go_with_it() {
    let pinned = || pod("agent-0", "a0", "1").with(json!({"spec": {"nodeSelector": {HOST: "a0"}}}));
    let allowed = format!("{EXPIRED}, drain: {{allow: [Pinned]}}");
    assert_eq!(verdict(EXPIRED, [pinned().into()]), "a0 Block Expired Pinned");
    assert_eq!(
        verdict(&allowed, [pinned().into(), pdb("agent", "agent", 0)]),
        "a0 Block Expired PodDisruptionBudget"
    );
    let writes = pinned().mounting("/data", json!({"hostPath": {"path": "/srv/data"}}));
    assert_eq!(verdict(&allowed, [writes.into()]), "a0 Block Expired LocalData");

    let mut yard = Yard::new(&policy("a", &allowed), [labelled("a0", json!({})), pinned().into()]);
    yard.run(15);
    assert_eq!((yard.all("taken"), yard.all("evict")), (vec!["a0".to_owned()], vec![]));
}

#[test]
fn a_node_name_in_its_owners_template_pins_a_pod() {
    let set = || {
        object(
            "StatefulSet",
            "db",
            json!({"spec": {"replicas": 1, "template": {"spec": {"nodeName": "a0"}}}}),
        )
    };
    let member = || Value::from(pod("db-0", "a0", "1").owned_by("StatefulSet", "db"));
    for objects in [[set(), member()], [member(), set()]] {
        assert_eq!(verdict(EXPIRED, objects.clone()), "a0 Block Expired Pinned");
        assert_eq!(
            verdict(&format!("{EXPIRED}, drain: {{allow: [Pinned]}}"), objects),
            "a0 Remove Expired"
        );
    }
}

#[test]
fn a_pod_that_cannot_be_read_keeps_its_node() {
    let unreadable = pod("web-0", "a0", "1").with(json!({"spec": {"sexton.dev/unreadable": true}}));
    assert_eq!(verdict(EXPIRED, [unreadable.into()]), "a0 Block Expired MissingData");
}

#[test]
fn below_leaves_daemon_sets_out_and_counts_every_extended_resource() {
    let requests = |all: Value| json!({"spec": {"containers": [{"name": "app", "resources": {"requests": all}}]}});
    let is_due = |pod: objects::Pod| {
        let gpus = json!({"status": {"allocatable": {"x.test/gpu": "4", "hugepages-2Mi": "1Gi"}}});
        let yard = Yard::new(
            &policy("a", "underutilized: {after: 0s, below: '50%'}"),
            [with(node("a0"), gpus)],
        );
        !yard.and([pod]).verdicts().is_empty()
    };
    let web = || pod("web-0", "a0", "3");
    assert!(!is_due(web()));
    assert!(is_due(web().owned_by("DaemonSet", "agent")));
    assert!(is_due(web().with(requests(json!({"x.test/gpu": "1"})))));
    assert!(!is_due(web().with(requests(json!({"x.test/gpu": "2"})))));
    assert!(!is_due(web().with(requests(json!({"hugepages-2Mi": "1Gi"})))));
}

#[test]
fn a_terminating_member_needs_room_only_if_its_successor_is_to_come() {
    let leaving = || pod("db-1", "a0", "3").owned_by("StatefulSet", "db").terminating(later("30s"));
    let staying = || pod("db-0", "b0", "3").owned_by("StatefulSet", "db");
    let objects = |replicas: u32| {
        [
            leaving().into(),
            staying().into(),
            object("StatefulSet", "db", json!({"spec": {"replicas": replicas}})),
        ]
    };
    let spec = "empty: {after: 0s}, provider: {deleteNode: {}}";
    assert_eq!(verdict(spec, objects(2)), "a0 Block Empty NoRoom");

    let mut yard = Yard::new(&policy("a", spec), [node("a0"), node("b0")]).and(objects(1));
    assert!(yard.run(200).all("taken").is_empty());
    yard.objects.retain(|it| it["metadata"]["name"] != "db-1");
    assert_eq!(yard.run(5).all("taken"), ["a0"]);
}

#[test]
fn a_dry_run_changes_no_live_decision() {
    let ailing = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}, {"type": "Stuck", "status": "True"}]}});
    for trial in [
        "repair: {conditions: [{type: Stuck, status: 'True', for: 0s}]}",
        EXPIRED,
        "empty: {after: 0s}",
    ] {
        let objects = || {
            [
                node("a0"),
                with(node("b0"), ailing.clone()),
                with(node("c0"), json!({"status": {"allocatable": {"cpu": "2"}}})),
                pod("web-0", "a0", "1").into(),
            ]
        };
        let live = |resources: &str| {
            let decision = Yard::new(resources, objects())
                .plan()
                .decisions
                .into_iter()
                .find(|it| it.node.meta.name == "a0")
                .unwrap();
            (decision.judgement.verdict, decision.pods[0].destination.clone())
        };
        let alone = policy("a", EXPIRED);
        assert_eq!(
            live(&(policy("b", &format!("dryRun: true, {trial}")) + &alone)),
            live(&alone),
            "{trial}"
        );
    }
}
