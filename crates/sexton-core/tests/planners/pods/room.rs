//! A pod policy takes a Ready pod only if its replacement could be scheduled.

use fixtures::objects::{Pod, ago, condition, later, merge, noon, pod};
use fixtures::placement::Objects;
use fixtures::policy;
use fixtures::world::World;
use serde_json::{Value, json};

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
    let arrivals = world.forecast(later("1d")).arrivals;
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

/// The planner asks the simulator only when it is in doubt, which must change no verdict.
#[test]
fn a_pod_that_goes_by_others_goes_exactly_if_the_simulator_finds_it_a_node() {
    let mut gone = 0;
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = (0..4).map(|index| {
            let zone = (random.u8(..8) > 0).then(|| format!("z{}", random.u8(..3)));
            let labels = json!({"zone": zone, "disk": (random.u8(..4) > 0).then_some("ssd")});
            let taints = (random.u8(..3) == 0 && index > 0)
                .then(|| json!([{"key": "k", "effect": "NoSchedule"}]));
            node(
                &format!("n{index}"),
                json!({"metadata": {"labels": labels}, "spec": {"taints": taints}}),
            )
        });
        let mut objects: Vec<_> = nodes.collect();
        let web = json!({"metadata": {"labels": {"tier": "web"}}});
        for index in 0..random.u8(..7) {
            let other = sized(&format!("other{index}"), &format!("n{}", random.u8(..4)), "1m");
            objects.push(other.born(noon()).with(web.clone()).into());
        }
        let term =
            json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"tier": "web"}}});
        let mut spread = json!({
            "maxSkew": random.u8(1..3),
            "minDomains": random.u8(1..4),
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeAffinityPolicy": random.choice(["Honor", "Ignore"]),
            "nodeTaintsPolicy": random.choice(["Honor", "Ignore"]),
        });
        merge(&mut spread, term.clone());
        let near =
            json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        let spec = json!({"spec": {
            "topologySpreadConstraints": (random.u8(..4) > 0).then_some([spread]),
            "affinity": (random.u8(..3) == 0).then_some(near),
            "nodeSelector": random.bool().then(|| json!({"disk": "ssd"})),
        }});
        let it = |node| Value::from(sized("it", node, "1m").with(web.clone()).with(spec.clone()));

        let others = Objects::read(&objects);
        let (placed, replacement) = (others.ground(), Objects::read([&it("")]).ground());
        let fits = placed.simulator(&others.fleet).candidates(&replacement.pod_infos[0]).is_ok();
        objects.push(it("n0"));
        let verdicts = World::new(&policy(&format!("{OLD}]")), objects).verdicts(noon());
        assert_eq!(verdicts.contains(&"it Remove".into()), fits, "seed {seed}: {verdicts:?}");
        gone += u32::from(fits);
    }
    assert!((100..380).contains(&gone), "{gone}");
}
