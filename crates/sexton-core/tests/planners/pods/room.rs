//! A pod policy takes a Ready pod only if its replacement could be scheduled.

use fixtures::objects::{Pod, ago, condition, later, merge, noon, pod};
use fixtures::policy;
use fixtures::world::World;
use serde_json::{Value, json};
use sexton_core::forecast::forecast;

const OLD: &str = "rules: [{name: old, olderThan: 1d}], allow: [LastReplica";

fn node(name: &str, patch: Value) -> Value {
    let mut node = json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/arch": "amd64", "zone": name}},
        "status": {"allocatable": {"cpu": "2", "pods": "10"}, "conditions": [condition("Ready", "True", ago("9d"))]},
    });
    merge(&mut node, patch);
    node
}

fn sized(name: &str, node: &str, cpu: &str) -> Pod {
    let containers =
        json!([{"name": "app", "image": name, "resources": {"requests": {"cpu": cpu}}}]);
    pod(name).of(name).with(json!({"spec": {"nodeName": node, "containers": containers}}))
}

fn verdicts(allow: &str, nodes: [Value; 2], pods: Vec<Pod>) -> Vec<String> {
    let [a, b] = nodes;
    let objects = pods.into_iter().map(Value::from).chain([node("a", a), node("b", b)]);
    let mut all = World::new(&policy(&format!("{OLD}{allow}]")), objects).verdicts(noon());
    all.retain(|it| !it.ends_with("Wait"));
    all
}

#[test]
fn a_replacement_needs_its_own_node_or_another() {
    let (open, cordoned) = (|| json!({}), || json!({"spec": {"unschedulable": true}}));
    let tainted = || json!({"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}});
    let arm = json!({"metadata": {"labels": {"kubernetes.io/arch": "arm64"}}});
    let it = || sized("it", "a", "2");
    let (full, waiting) = (
        sized("full", "b", "1").born(noon()),
        sized("waiting", "", "2").born(noon()).unscheduled("Unschedulable"),
    );
    let table = [
        ([open(), cordoned()], vec![it()], true),
        ([cordoned(), open()], vec![it()], true),
        ([cordoned(), cordoned()], vec![it()], false),
        ([tainted(), tainted()], vec![it()], false),
        ([cordoned(), open()], vec![it(), full.clone()], false),
        ([cordoned(), arm], vec![it()], false),
        (
            [open(), open()],
            vec![it().with(json!({"spec": {"nodeSelector": {"disk": "fast"}}}))],
            false,
        ),
        ([open(), open()], vec![it(), full, waiting], false),
        ([open(), open()], vec![it().with(json!({"spec": {"schedulerName": "other"}}))], true),
        ([cordoned(), open()], vec![it().with(json!({"spec": {"schedulerName": "other"}}))], false),
        ([cordoned(), cordoned()], vec![it().unready(ago("1h"))], true),
    ];
    for (row, (nodes, pods, goes)) in table.into_iter().enumerate() {
        assert_eq!(
            verdicts("", nodes.clone(), pods.clone()),
            [if goes { "it Remove" } else { "it Block NoRoom" }],
            "row {row}"
        );
        assert_eq!(verdicts(", NoRoom", nodes, pods), ["it Remove"], "row {row}");
    }
}

#[test]
fn the_room_that_one_replacement_takes_is_not_counted_for_the_next() {
    let pods = vec![sized("x", "a", "1500m"), sized("y", "a", "1500m")];
    assert_eq!(
        verdicts("", [json!({"spec": {"unschedulable": true}}), json!({})], pods),
        ["x Remove", "y Block NoRoom"]
    );
}

#[test]
fn one_namespace_shows_only_whether_the_pods_own_node_would_have_it_back() {
    let objects = [
        sized("x", "a", "1").into(),
        sized("y", "b", "1").into(),
        node("a", json!({"spec": {"unschedulable": true}})),
        node("b", json!({})),
    ];
    let mut world = World::new(&policy(&format!("{OLD}]")), objects);
    world.snapshot.confine("shop");
    assert_eq!(world.verdicts(noon()), ["y Remove", "x Block NoRoom"]);
}

#[test]
fn a_pod_with_no_room_is_looked_at_again_and_never_forecast_to_go() {
    let cordoned = node("a", json!({"spec": {"unschedulable": true}}));
    let world = World::new(&policy(&format!("{OLD}]")), [sized("it", "a", "1").into(), cordoned]);
    let plan = world.plan(noon());
    assert_eq!(plan.decisions[0].next_change(noon()), Some(later("10s")));
    let arrivals = forecast((world.inputs(noon()), &plan), None, later("1d")).arrivals;
    assert_eq!(arrivals.iter().map(|it| it.earliest).collect::<Vec<_>>(), [None]);
}

#[test]
fn room_goes_to_the_pods_of_a_leaving_node_first() {
    for (key, expected) in [
        ("x.test/other", "it Remove"),
        ("sexton.dev/leaving", "it Block NoRoom"),
        ("karpenter.sh/disrupted", "it Block NoRoom"),
    ] {
        let objects = [
            node("a", json!({"spec": {"unschedulable": true}})),
            node("b", json!({})),
            node("c", json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})),
            sized("it", "a", "2").into(),
            sized("other", "c", "1").born(noon()).into(),
        ];
        let verdicts = World::new(&policy(&format!("{OLD}]")), objects).verdicts(noon());
        assert!(verdicts.contains(&expected.into()), "{key}: {verdicts:?}");
    }
}

#[test]
fn a_replica_that_something_else_is_taking_down_counts_as_down_and_is_not_taken_twice() {
    let stopping = json!({"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}});
    let silent = json!({"status": {"conditions": [condition("Ready", "Unknown", ago("5s"))]}});
    let targeted = json!({"status": {"conditions": [condition("Ready", "True", ago("2d")), condition("DisruptionTarget", "True", noon())]}});
    let on = |name, node| sized(name, node, "100m").of("web");
    for (of_node, of_pod) in [(stopping, json!({})), (silent, json!({})), (json!({}), targeted)] {
        let pods = vec![on("one", "a"), on("two", "b").with(of_pod)];
        assert_eq!(
            verdicts("", [json!({}), of_node], pods),
            ["one Defer MaxUnavailable", "two Defer OtherTool"]
        );
    }
}
