//! Launching through Cluster API's groups, in the planner.

use fixtures::cloud::pending;
use fixtures::machines::{CAPACITY, SIZE, group, machine, on_offer};
use fixtures::yard::{Yard, at_once, node, pod, policy, with};
use serde_json::{Value, json};
use sexton_core::node::Answer;

pub(super) fn yard(spec: &str, objects: Vec<Value>, waiting: usize) -> Yard {
    let resources = policy("a", &format!("{spec}, provider: {{clusterAPI: {{}}}}")) + &at_once("1");
    Yard::new(&resources, objects).and(pending("web", waiting, "4", &json!({})))
}

#[test]
fn a_group_is_on_offer_within_its_bounds_and_by_its_annotations() {
    let annotated = |key: String, value: Value| json!({"metadata": {"annotations": {key: value}}});
    let capacity = |key, value| annotated(format!("{CAPACITY}/{key}"), value);
    let tainted = |propagation: &str| {
        let taint = json!({"key": "gpu", "effect": "NoSchedule", "propagation": propagation});
        json!({"spec": {"template": {"spec": {"taints": [taint]}}}})
    };
    for (patch, expected, why) in [
        (json!({}), 3, ""),
        (annotated(format!("{SIZE}-max-size"), "2".into()), 2, "no more of fleet/md can be had"),
        (annotated(format!("{SIZE}-max-size"), Value::Null), 0, "there is no offering"),
        (annotated(format!("{SIZE}-min-size"), Value::Null), 0, "there is no offering"),
        (
            annotated(format!("{SIZE}-max-size"), "lots".into()),
            0,
            "its maximum size is not a number",
        ),
        (annotated("sexton.dev/price".into(), "$1".into()), 0, "\"$1\" is not a price"),
        (json!({"spec": {"paused": true}}), 0, "there is no offering"),
        (capacity("cpu", "12".into()), 1, ""),
        (capacity("maxPods", "0".into()), 0, "too many pods"),
        (capacity("memory", Value::Null), 0, "no annotations for its cpu and memory"),
        (capacity("labels", "pool=b".into()), 0, "none has the labels"),
        (capacity("labels", "pool".into()), 0, "is not key=value"),
        (capacity("taints", "gpu=yes:NoSchedule".into()), 0, "the taint gpu"),
        (capacity("taints", "gpu".into()), 0, "is not key=value:Effect"),
        (tainted("Always"), 0, "the taint gpu"),
        (tainted("OnInitialization"), 3, ""),
    ] {
        let mut yard = yard("launch: {}", group("md", &on_offer(0, 9, "0.2"), &[]), 3);
        yard.patch("md", patch.clone());
        assert_eq!(yard.launches().len(), expected, "{patch}");
        assert!(
            yard.unplaced().contains(why) && yard.unplaced().is_empty() == why.is_empty(),
            "{}",
            yard.unplaced()
        );
    }
}

#[test]
fn a_groups_nodes_say_what_the_next_is_like_and_which_cluster_this_is() {
    let bounds = json!({format!("{SIZE}-min-size"): "0", format!("{SIZE}-max-size"): "9"});
    let elsewhere = group("other", &on_offer(0, 9, "0.01"), &[]);
    let elsewhere =
        elsewhere.into_iter().map(|it| with(it, json!({"spec": {"clusterName": "staging"}})));
    let mut yard = yard("launch: {}", group("md", &bounds, &["a0"]), 3).and(elsewhere);
    assert_eq!(yard.launches(), ["fleet/md"; 2]);
    assert!(yard.plan().pools["a"].warnings.is_empty());
    yard.patch("md", json!({"metadata": {"managedFields": [{"manager": "cluster-autoscaler"}]}}));
    assert!(yard.launches().is_empty());
    assert!(yard.unplaced().contains("cluster-autoscaler has scaled MachineDeployment/md"));
    let topology = json!({"manager": "capi-topology", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
    yard.patch("md", json!({"metadata": {"managedFields": [topology]}}));
    assert!(yard.launches().is_empty() && yard.unplaced().contains("its ClusterClass"));
    yard.patch("md", json!({"metadata": {"managedFields": null}}));
    assert_eq!(yard.launches().len(), 2);
    // With no node to go by, either cluster could be this one.
    yard.delete("a0");
    assert!(yard.launches().is_empty());
}

#[test]
fn the_nodes_that_a_group_is_making_by_itself_count_toward_the_limits() {
    let unjoined =
        || with(machine("md", "a9"), json!({"spec": {"providerID": null}, "status": null}));
    let of_pool = |pool: &str| {
        let mut annotations = on_offer(0, 1, "0.9");
        annotations[format!("{CAPACITY}/labels")] = format!("pool={pool}").into();
        let mut objects = group("other", &annotations, &[]);
        objects[0]["spec"]["replicas"] = 1.into();
        objects
    };
    for (what, replicas, more, expected) in [
        ("none", 1, vec![], 2),
        ("a Machine that has no node yet", 2, vec![unjoined()], 1),
        ("one whose node is gone", 2, vec![machine("md", "a9")], 1),
        ("one that is yet to be made", 2, vec![], 1),
        ("both", 3, vec![unjoined()], 0),
        ("the first of another group", 1, of_pool("a"), 1),
        ("one for another pool", 1, of_pool("b"), 2),
    ] {
        let objects = [group("md", &on_offer(0, 9, "0.2"), &["a0"]), more].concat();
        let mut yard = yard("launch: {limits: {cpu: 12}}", objects, 9);
        yard.patch("md", json!({"spec": {"replicas": replicas}}));
        assert_eq!(yard.launches().len(), expected, "{what}");
    }
    // A launch and the Machine that it has become are one node.
    let mut yard =
        yard("launch: {limits: {nodes: 3}}", group("md", &on_offer(0, 9, "0.2"), &["a0"]), 2);
    yard.run(3).objects.extend(pending("api", 3, "4", &json!({})));
    assert_eq!(yard.run(50).all("resized"), ["md to 2", "md to 3"]);
}

#[test]
fn a_group_is_raised_once_for_a_batch_even_if_every_first_answer_is_lost() {
    let mut yard = yard("launch: {}", group("md", &on_offer(0, 9, "0.2"), &["a0"]), 4);
    yard.cloud.answer = Box::new(|launch, _| match launch.note.as_str() {
        "" => Answer::Unknown("lost".into()),
        _ => Answer::Taken,
    });
    yard.run(8).objects.extend(pending("api", 2, "4", &json!({})));
    assert_eq!(yard.run(50).all("resized"), ["md to 4", "md to 6"]);
    assert!(yard.waiting_pods() == 0 && yard.ledger.launches().is_empty(), "{:?}", yard.history);
}

#[test]
fn a_machine_that_never_joins_or_is_never_made_is_taken_back_and_no_other() {
    for (is_stalled, discarded) in [(false, vec!["m-a-cheap-0", "m-a-cheap-1"]), (true, vec![])] {
        let groups = [
            group("cheap", &on_offer(0, 9, "0.1"), &["a0"]),
            group("dear", &on_offer(0, 9, "0.3"), &[]),
        ];
        let mut yard = yard("launch: {timeout: 1m}", groups.concat(), 3);
        yard.cloud.quirks = json!({"cheap": null});
        yard.patch("cheap", json!({"status": {"phase": is_stalled.then_some("Stalled")}}));
        let mut resized = yard.run(110).all("resized");
        resized.retain(|it| it.starts_with("cheap"));
        assert_eq!(resized, ["cheap to 3", "cheap to 2", "cheap to 1"]);
        assert_eq!(yard.all("discarded"), discarded);
        assert_eq!(
            yard.names("Node"),
            ["a0", "a-dear-2", "a-dear-3"].map(|it| if is_stalled {
                it.replace('2', "0").replace('3', "1")
            } else {
                it.into()
            })
        );
        assert!(yard.waiting_pods() == 0 && yard.ledger.launches().is_empty());
    }
}

#[test]
fn a_full_group_is_raised_for_each_successor_and_lowered_for_each_old_node() {
    let groups = [
        group("md", &on_offer(2, 3, "0.2"), &["a0", "a1"]),
        group("cheap", &on_offer(0, 9, "0.1"), &[]),
    ];
    let pods = [pod("web-0", "a0", "4"), pod("web-1", "a1", "4")];
    let mut yard = yard("launch: {}, drift: {osImage: Lab OS 2}", groups.concat(), 0).and(pods);
    // The cheaper group would leave this one below its minimum.
    assert_eq!(yard.run(100).all("resized"), ["md to 3", "md to 2", "md to 3", "md to 2"]);
    assert_eq!(yard.names("Node"), ["a-md-0", "a-md-1"]);
}

#[test]
fn launches_of_several_batches_are_all_taken_back_whatever_becomes_of_their_machines() {
    for (is_stalled, is_replaced) in [(false, false), (false, true), (true, false)] {
        let mut yard =
            yard("launch: {timeout: 1m}", group("md", &on_offer(0, 9, "0.1"), &["a0"]), 2);
        yard.cloud.quirks = json!({"md": null});
        yard.patch("md", json!({"status": {"phase": is_stalled.then_some("Stalled")}}));
        yard.run(20).objects.extend(pending("api", 1, "4", &json!({})));
        while yard.all("ended").is_empty() {
            yard.round();
        }
        if is_replaced {
            let metadata =
                json!({"name": "m-again", "uid": "m-again", "creationTimestamp": yard.now});
            yard.patch("m-a-md-0", json!({"metadata": metadata}));
        }
        assert_eq!(yard.run(40).all("resized"), ["md to 2", "md to 3", "md to 2", "md to 1"]);
        assert_eq!(yard.names("Machine"), ["m-a0"]);
    }
}

#[test]
fn a_launch_that_loses_its_machine_does_not_take_a_finished_siblings() {
    let mut yard = yard("launch: {}", group("md", &on_offer(0, 9, "0.1"), &["a0"]), 3);
    yard.cloud.quirks = json!({"md": {"status": {"conditions": []}}});
    yard.run(25).delete("a-md-1");
    yard.patch("a-md-0", json!({"status": node("a0")["status"]}));
    assert_eq!(yard.run(20).all("ended"), ["fleet/md: its node is a-md-0"]);
    yard.delete("m-a-md-1");
    assert_eq!(yard.run(5).plan().drains.launches[0].message, "waiting for its node to join");
}

#[test]
fn a_group_gives_up_a_drained_node_and_a_machine_that_never_joined_one_after_the_other() {
    let spec = "launch: {timeout: 30s}, empty: {after: 0s}";
    let mut yard = yard(spec, group("md", &on_offer(0, 9, "0.1"), &["a0"]), 1);
    yard.cloud.quirks = json!({"md": null});
    yard.patch("web-0", json!({"spec": {"nodeSelector": {"disk": "ssd"}}}));
    yard.run(4).patch("md", json!({"status": {"observedGeneration": 1}}));
    assert_eq!(yard.run(40).stages(), ["a0 Releasing"]);
    yard.patch("md", json!({"status": null}));
    assert_eq!(yard.run(20).all("resized"), ["md to 2", "md to 1", "md to 0"]);
}

#[test]
fn a_group_that_is_rolling_out_gets_no_successor_and_loses_no_node_first() {
    let spec = "launch: {}, removeFirst: true, drift: {osImage: Lab OS 2}";
    let mut yard =
        yard(spec, group("md", &on_offer(0, 9, "0.1"), &["a0"]), 0).and([pod("web-0", "a0", "4")]);
    assert_eq!(yard.removals(), ["a0"]);
    yard.patch("md", json!({"status": {"observedGeneration": 0}}));
    assert!(yard.removals().is_empty() && yard.message("a0").contains("is rolling out"));
}

#[test]
fn a_launch_shows_what_its_machine_waits_for_and_ends_when_its_health_check_fails() {
    let mut yard = yard("launch: {}", group("md", &on_offer(0, 9, "0.1"), &["a0"]), 2);
    yard.cloud.quirks = json!({"md": null});
    let says = |kind: &str, message: &str| json!({"status": {"conditions": [{"type": kind, "status": "False", "message": message}]}});
    yard.run(5).patch(
        "m-a-md-0",
        says("Ready", "* InfrastructureReady: no capacity\n* NodeHealthy: waiting"),
    );
    assert_eq!(
        yard.run(5).plan().drains.launches[0].message,
        "waiting for its node to join: InfrastructureReady: no capacity; NodeHealthy: waiting"
    );
    yard.patch("m-a-md-0", says("HealthCheckSucceeded", "no node in 10m"));
    assert_eq!(yard.run(20).all("discarded"), ["m-a-md-0"]);
}
