//! A pod policy takes a Ready pod only if its replacement could be scheduled.

use serde_json::{Value, json};

use crate::support::objects::{Pod, ago, condition, merge, noon, pod};
use crate::support::policy;
use crate::support::world::World;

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
