//! The rules `misplaced` and `nodeUsage`.

use fastrand::Rng;
use fixtures::objects::{Pod, ago, later, merge, noon, pdb};
use fixtures::rebalancing::{
    HOST, REQUIRED, Scene, ZONE, apart, app, ballast, node, nodes, rather_apart, rather_in, spread,
    tainted, term,
};
use fixtures::world::source;
use fixtures::yard::with;
use fixtures::{budget, policy, resource};
use serde_json::{Value, json};
use sexton_api::snapshot::Snapshot;
use sexton_core::model::{PodKey, Projection};
use sexton_core::time::Time;

use super::move_reports::{HOT, misplaced, plain};

const ALL_KINDS: &str = "NodeAffinity, Taints, AntiAffinity, Spread, PreferredNodeAffinity, PreferredAntiAffinity, SoftSpread, Duplicates";
const MEASURED: &str =
    "rules: [{nodeUsage: {above: {cpu: 70%}, source: Metrics}}], allow: [LastReplica]";

fn metrics(name: &str, percent: u32, at: Time) -> Value {
    let usage = json!({"cpu": format!("{percent}00000000n"), "memory": "1Gi"});
    let own = if name.contains('-') {
        json!({"kind": "PodMetrics", "metadata": {"namespace": "shop"}, "containers": [{"usage": usage}]})
    } else {
        json!({"kind": "NodeMetrics", "usage": usage})
    };
    with(
        json!({"apiVersion": "metrics.k8s.io/v1beta1", "metadata": {"name": name}, "timestamp": at}),
        own,
    )
}

fn readings(all: &[(&str, u32)]) -> Vec<Value> {
    all.iter().map(|(name, percent)| metrics(name, *percent, noon())).collect()
}

#[test]
fn each_kind_takes_the_fewest_moves_that_mend_it_and_matches_no_other() {
    let hard = |key| spread("web", &[key], "DoNotSchedule");
    for (kind, places, spec, count) in [
        ("NodeAffinity", "a b", json!({"nodeSelector": {ZONE: "b"}}), 1),
        ("AntiAffinity", "a a a", apart("web", HOST), 2),
        ("Spread", "a a a a a b b b c", hard(ZONE), 2),
        ("Spread", "a a a b b b", hard(HOST), 2),
        ("PreferredNodeAffinity", "a b c", rather_in(ZONE, "c"), 2),
        ("PreferredAntiAffinity", "a a a a", rather_apart("web", ZONE), 2),
        ("SoftSpread", "a a a a b", spread("web", &[ZONE], "ScheduleAnyway"), 2),
        ("Duplicates", "a a a a a a", json!({}), 4),
    ] {
        let objects = [nodes("a b c"), app("web", places, 5, &spec)];
        let mut scene = Scene::new(&misplaced(kind), &objects);
        assert_eq!(scene.verdicts().len(), count, "{kind}: {:?}", scene.verdicts());
        assert_eq!((scene.settle().len(), scene.verdicts()), (count, Vec::new()), "{kind}");
        let others: Vec<_> =
            ALL_KINDS.split(", ").filter(|it| ![kind, "Duplicates"].contains(it)).collect();
        assert!(
            Scene::new(&misplaced(&others.join(", ")), &objects).verdicts().is_empty(),
            "{kind}"
        );
    }
}

#[test]
fn only_a_lasting_taint_of_a_node_in_service_makes_a_pod_misplaced() {
    let cordoned = with(tainted("a", "db", "NoSchedule"), json!({"spec": {"unschedulable": true}}));
    for (own, filter, goes) in [
        (tainted("a", "db", "NoSchedule"), "", true),
        (tainted("a", "db", "NoSchedule"), ", taints: {exclude: [db]}", false),
        (tainted("a", "db", "NoSchedule"), ", taints: {exclude: [db=x]}", true),
        (tainted("a", "db", "NoSchedule"), ", taints: {include: [gpu]}", false),
        (tainted("a", "db", "PreferNoSchedule"), "", false),
        (tainted("a", "db", "PreferNoSchedule"), ", taints: {preferNoSchedule: true}", true),
        (tainted("a", "tolerated", "NoSchedule"), "", false),
        (tainted("a", "node.kubernetes.io/memory-pressure", "NoSchedule"), "", false),
        (tainted("a", "sexton.dev/leaving", "NoSchedule"), "", false),
        (tainted("a", "ToBeDeletedByClusterAutoscaler", "NoSchedule"), "", false),
        (cordoned, "", false),
    ] {
        let pods = app(
            "web",
            "a b",
            5,
            &json!({"tolerations": [{"key": "tolerated", "operator": "Exists"}]}),
        );
        let scene = Scene::new(
            &format!("rules: [{{misplaced: [Taints]{filter}}}]"),
            &[vec![own.clone()], nodes("b"), pods],
        );
        assert_eq!(scene.verdicts(), Vec::from_iter(goes.then_some("web-0 > b")), "{own} {filter}");
    }
}

#[test]
fn the_least_pod_that_is_enough_relieves_a_node_and_no_room_is_promised_twice() {
    let pods = [
        plain("large", "a", 40),
        plain("middle", "a", 20),
        plain("small", "a", 5),
        ballast("a", 20),
    ]
    .concat();
    let scene = Scene::new(HOT, &[nodes("a b"), pods.clone()]);
    assert_eq!(scene.verdicts(), ["middle-0 > b"]);
    assert_eq!(
        scene.message(),
        "its node has 85% of its cpu requested, limit 70%; it would go to b: the two nodes go from 85% and 0% of their cpu to 65% and 20%"
    );
    let two = Scene::new(
        HOT,
        &[
            nodes("a b c"),
            ballast("a", 60),
            ballast("b", 60),
            ballast("c", 45),
            plain("x", "a", 20),
            plain("y", "b", 15),
        ],
    );
    assert_eq!(two.verdicts(), ["x-0 > c", "y-0 Block NoBetterNode"]);
    let by_the_mean = Scene::new(
        &HOT.replace("above: {cpu: 70%}", "aboveMean: {cpu: 10%}"),
        &[nodes("a b"), pods],
    );
    assert_eq!(by_the_mean.verdicts(), ["large-0 > b"]);
}

#[test]
fn a_pod_stays_if_any_node_that_may_win_is_no_better() {
    let hot = |others: Vec<Value>| {
        Scene::new(HOT, &[nodes("a"), ballast("a", 60), plain("web", "a", 15), others]).message()
    };
    let arm = node("c", json!({"metadata": {"labels": {"kubernetes.io/os": "windows"}}}));
    assert!(
        hot([nodes("b"), ballast("b", 30), vec![arm]].concat())
            .contains("the scheduler may choose c: nothing shows that it runs on windows")
    );
    // Its own node has its image of a gigabyte, and so do most.
    let cached = |name| {
        node(
            name,
            json!({"status": {"images": [{"names": ["web:latest"], "sizeBytes": 1_u64 << 30}]}}),
        )
    };
    let objects = [
        vec![cached("a"), cached("c")],
        nodes("b"),
        ballast("a", 60),
        ballast("b", 40),
        ballast("c", 90),
        plain("web", "a", 15),
    ];
    let mut objects = objects.concat();
    for pod in objects.iter_mut().filter(|it| it["metadata"]["name"] == "web-0") {
        pod["status"]["containerStatuses"][0]["image"] = "web".into();
    }
    assert!(
        Scene::new(HOT, &[objects])
            .message()
            .ends_with("the scheduler may put its replacement on the same node")
    );
    // The scheduler scores 100 of 150 nodes.
    let crowd = |idle: usize| {
        let names = (0..150).map(|it| format!("b{it:03}"));
        names
            .enumerate()
            .flat_map(|(index, name)| {
                [nodes(&name), ballast(&name, if index % idle == 0 { 1 } else { 65 })].concat()
            })
            .collect()
    };
    assert!(
        hot(crowd(150)).ends_with("the scheduler scores only 100 nodes, and may see no better one")
    );
    assert!(hot(crowd(50)).contains("it would go to b000, or one as good"));
}

#[test]
fn no_move_makes_another_constraint_or_another_rule_worse() {
    let stuck = |spec: &Value, rules: &str, others: Vec<Value>| {
        let objects =
            [vec![tainted("a", "db", "NoSchedule")], nodes("b"), app("web", "a", 20, spec), others];
        Scene::new(&format!("rules: [{{misplaced: [Taints]}}{rules}], allow: [LastReplica], scope: {{selector: {{matchLabels: {{app: web}}}}}}"), &objects).message()
    };
    let follower = app(
        "cache",
        "a",
        1,
        &json!({"affinity": {"podAffinity": {REQUIRED: [term("web", HOST)]}}}),
    );
    let mut counting_web = spread("web", &[ZONE], "ScheduleAnyway");
    counting_web["topologySpreadConstraints"][0]["labelSelector"] =
        json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
    for (message, words) in [
        (
            stuck(&rather_in(ZONE, "a"), "", Vec::new()),
            "its preferred node affinity would get worse",
        ),
        (
            stuck(&json!({}), "", app("shy", "b", 1, &rather_apart("web", HOST))),
            "preferred anti-affinity would get worse",
        ),
        (
            stuck(&json!({}), "", app("fussy", "b", 1, &counting_web)),
            "another pod's topology spread would get worse",
        ),
        (stuck(&json!({}), "", follower), "another pod's required affinity would get worse"),
        (
            stuck(&json!({}), ", {nodeUsage: {above: {cpu: 70%}}}", ballast("b", 60)),
            "cpu would be over the limit",
        ),
        (stuck(&json!({}), "", ballast("b", 60)), "it would go to b"),
        (
            stuck(&json!({"schedulerName": "other"}), "", Vec::new()),
            "because of the scheduler other",
        ),
    ] {
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_protected_pod_is_passed_over_and_budgets_hold_moves_as_any_removal() {
    let objects = |more: Vec<Value>| {
        [
            nodes("a b c"),
            ballast("a", 50),
            plain("small", "a c", 12),
            plain("large", "a c", 18),
            more,
        ]
    };
    assert_eq!(Scene::new(HOT, &objects(Vec::new())).verdicts(), ["small-0 > b"]);
    assert_eq!(Scene::new(HOT, &objects(vec![pdb("b", "small", 0)])).verdicts(), ["large-0 > b"]);
    let both = vec![pdb("b", "small", 0), pdb("c", "large", 0)];
    assert_eq!(
        Scene::new(HOT, &objects(both)).verdicts(),
        ["large-0 Block PodDisruptionBudget", "small-0 Block PodDisruptionBudget"]
    );
    let frozen = policy(HOT) + &budget("limits: [{max: 0}]");
    assert_eq!(Scene::under(&frozen, &objects(Vec::new())).verdicts(), ["small-0 Defer Budget"]);
    let rehearsed =
        resource("ClusterPodPolicy", "dry", &format!("{HOT}, dryRun: true")) + &policy(HOT);
    assert_eq!(Scene::under(&rehearsed, &objects(Vec::new())).verdicts(), ["small-0 > b"]);
}

#[test]
fn a_rule_that_finds_no_better_node_does_not_keep_a_pod_from_another_rule() {
    let spec = "rules: [{nodeUsage: {above: {cpu: 70%}}}, {olderThan: 1d}], allow: [LastReplica]";
    assert_eq!(
        Scene::new(spec, &[nodes("a"), plain("big", "a", 75)]).verdicts(),
        ["big-0 Remove Matched"]
    );
}

#[test]
fn for_counts_from_when_the_fault_was_first_seen_and_afresh_if_it_passes() {
    let mut scene = Scene::new(
        "rules: [{misplaced: [Duplicates], for: 10m}]",
        &[nodes("a b"), plain("web", "a a", 5)],
    );
    scene.now = later("1h");
    assert_eq!(scene.verdicts(), ["web-0 Wait NotYetDue"]);
    scene.pass("9m");
    assert_eq!(scene.verdicts(), ["web-0 Wait NotYetDue"]);
    scene.pass("1m");
    assert_eq!(scene.verdicts(), ["web-0 > b"]);
    let spare = scene.world.snapshot.nodes.as_mut().unwrap().fleet.nodes.remove("b").unwrap();
    scene.pass("1s");
    scene.world.snapshot.nodes.as_mut().unwrap().fleet.nodes.insert("b".into(), spare);
    assert_eq!(scene.verdicts(), ["web-0 Wait NotYetDue"]);
}

#[test]
fn a_missing_or_stale_metric_holds_its_node_as_a_source_and_as_a_destination() {
    let scene = |all: Vec<Value>| {
        Scene::new(MEASURED, &[nodes("a b"), ballast("a", 10), plain("web", "a", 10), all])
    };
    assert_eq!(scene(readings(&[("a", 90), ("b", 10), ("web-0", 30)])).verdicts(), ["web-0 > b"]);
    assert_eq!(
        scene(readings(&[("a", 90), ("b", 50), ("web-0", 30)])).verdicts(),
        ["web-0 Block NoBetterNode"]
    );
    assert!(
        scene(readings(&[("a", 90), ("web-0", 30)]))
            .message()
            .ends_with("there are no metrics (1 node)")
    );
    assert_eq!(
        scene(readings(&[("a", 90), ("b", 10)])).message(),
        "the metrics API has nothing recent on the pod"
    );
    let stale =
        scene([readings(&[("b", 10), ("web-0", 30)]), vec![metrics("a", 90, ago("6m"))]].concat());
    assert_eq!(stale.verdicts(), ["web-0 Block MissingData"]);
    assert_eq!(stale.message(), "the metrics API has nothing recent on the node a");
}

#[test]
fn a_spike_moves_nothing_and_metrics_that_lag_move_no_second_pod() {
    let objects = |used| {
        [
            nodes("a b"),
            plain("x", "a", 10),
            plain("y", "a", 10),
            readings(&[("a", used), ("b", 5), ("x-0", 25), ("y-0", 25)]),
        ]
    };
    let mut calm = Scene::new(MEASURED, &objects(20));
    calm.pass("15s");
    let mut scene = Scene::new(MEASURED, &objects(90));
    (scene.world.snapshot.clocks, scene.now) = (calm.world.snapshot.clocks, calm.now);
    for _ in 0..5 {
        assert!(scene.verdicts().is_empty(), "{}", scene.now);
        scene.pass("15s");
    }
    assert_eq!(scene.settle(), ["x-0"]);
    scene.pass("1m");
    assert!(scene.verdicts().is_empty());
}

#[test]
fn one_namespace_shows_no_move_and_a_forecast_sees_each_made() {
    let mut scene =
        Scene::new(&misplaced("Duplicates"), &[nodes("a b c"), plain("web", "a a a", 5)]);
    let begins: Vec<_> =
        scene.world.forecast(later("1d")).arrivals.iter().map(|it| it.earliest.unwrap()).collect();
    assert_eq!(begins, [noon(); 2]);
    scene.world.snapshot.confine("shop");
    assert!(
        scene.verdicts().is_empty() && scene.world.inputs(noon()).rebalancing_obstacle().is_some()
    );
}

#[test]
fn a_move_for_another_rule_keeps_to_a_limit_by_metrics_and_counts_toward_it() {
    let rules = "rules: [{misplaced: [Duplicates]}, {nodeUsage: {above: {cpu: 70%}, source: Metrics}}], allow: [LastReplica]";
    let scene = |of_nodes: &[(&str, u32)]| {
        let of_pods = readings(&[("web-0", 20), ("web-1", 20), ("x-0", 15)]);
        Scene::new(
            rules,
            &[
                nodes("a b"),
                plain("web", "a a", 5),
                plain("x", "a", 5),
                readings(of_nodes),
                of_pods,
            ],
        )
    };
    assert_eq!(scene(&[("a", 80), ("b", 10)]).settle(), ["web-0"]);
    assert!(
        scene(&[("a", 65), ("b", 65)]).message().ends_with("cpu would be over the limit (1 node)")
    );
    assert!(scene(&[("a", 65)]).message().ends_with("there are no metrics (1 node)"));
}

#[test]
fn a_move_whose_replacement_never_comes_holds_nothing() {
    let objects =
        [vec![tainted("a", "db", "NoSchedule")], plain("api", "a a", 5), plain("web", "a a", 5)];
    let mut scene = Scene::new(&(misplaced("Taints") + ", allow: [NoRoom]"), &objects);
    let gone = scene.step(None).unwrap().pod.key();
    scene.world.delete(&PodKey { name: format!("{}+", gone.name).into(), ..gone });
    scene.pass("16m");
    assert_eq!(scene.moves(), ["web-0 > nowhere"]);
}

#[test]
fn only_what_is_on_a_node_counts_and_small_pods_stay_where_they_cannot_bring_it_under() {
    let hopeless = Scene::new(
        HOT,
        &[nodes("a b"), ballast("a", 80), plain("small", "a a", 1), plain("large", "a", 9)],
    );
    assert_eq!(
        hopeless.verdicts(),
        ["large-0 > b", "small-0 Block NoBetterNode", "small-1 Block NoBetterNode"]
    );
    let mut waiting = app("new", "a", 20, &json!({"nodeSelector": {HOST: "a"}}));
    waiting[0] = Pod::from(waiting[0].take()).unscheduled("Unschedulable").into();
    let pods = ["x", "y", "z"].map(|it| plain(it, "a", 4)).concat();
    assert_eq!(
        Scene::new(HOT, &[nodes("a b"), ballast("a", 60), pods, waiting]).verdicts(),
        ["x-0 > b"]
    );
}

#[test]
fn a_pod_that_could_go_now_is_chosen_before_one_that_a_freeze_or_a_schedule_holds() {
    let objects = [nodes("a b"), ballast("a", 50), plain("x", "a", 11), plain("y", "a", 15)];
    let frozen = budget("scope: {selector: {matchLabels: {app: x}}}, limits: [{max: 0}]");
    assert_eq!(Scene::under(&(policy(HOT) + &frozen), &objects).verdicts(), ["y-0 > b"]);
    let yearly = resource("ClusterPodPolicy", "a", &format!("{HOT}, schedule: '@yearly'"));
    assert_eq!(Scene::under(&(yearly + &policy(HOT)), &objects).verdicts(), ["x-0 > b"]);
}

fn random_cluster(seed: u64) -> Vec<Vec<Value>> {
    let mut random = Rng::with_seed(seed);
    let names: Vec<_> =
        (0..random.usize(3..8)).map(|it| format!("{}{it}", random.char('a'..='c'))).collect();
    let effects = ["NoSchedule", "PreferNoSchedule"];
    let own = names.iter().map(|it| {
        effects
            .get(random.usize(..12))
            .map_or(node(it, json!({})), |effect| tainted(it, "k", effect))
    });
    let mut objects = vec![own.collect()];
    for name in (0..random.u8(2..6)).map(|it| format!("app{it}")) {
        let all = [
            apart(&name, HOST),
            rather_apart(&name, ZONE),
            rather_apart("app0", HOST),
            rather_in(ZONE, "b"),
            spread(&name, &[ZONE], "DoNotSchedule"),
            spread(&name, &[HOST, ZONE], "ScheduleAnyway"),
            json!({"nodeSelector": {ZONE: "a"}}),
        ];
        let mut spec = json!({});
        all.into_iter().filter(|_| random.u8(..5) == 0).for_each(|it| merge(&mut spec, it));
        let places: Vec<_> = (0..random.u8(2..6))
            .map(|_| &*names[random.usize(..names.len()).min(random.usize(..names.len()))])
            .collect();
        objects.push(app(&name, &places.join(" "), random.u32(..15), &spec));
    }
    objects
}

#[test]
fn all_rules_together_come_to_rest_and_a_snapshot_plans_the_same() {
    let spec = format!(
        "rules: [{{misplaced: [{ALL_KINDS}]}}, {{nodeUsage: {{above: {{cpu: 40%}}}}}}, {{nodeUsage: {{aboveMean: {{pods: 2%}}}}}}], maxUnavailable: 100%"
    );
    let mut moved = 0;
    for seed in 0..150 {
        let mut scene = Scene::new(&spec, &random_cluster(seed));
        let (before, mut filter) = (scene.verdicts(), Projection::default());
        filter.want_images();
        let written =
            json!({"kind": "List", "items": scene.world.snapshot.items("own").collect::<Value>()});
        let read = Snapshot::read(&source(&written.to_string()), &filter).unwrap();
        assert!(
            read.cluster.pods().map(|it| &it.needs).eq(scene
                .world
                .snapshot
                .cluster
                .pods()
                .map(|it| &it.needs)),
            "seed {seed}"
        );
        let gone = scene.settle();
        assert_eq!(gone.is_empty(), !before.iter().any(|it| it.contains('>')), "seed {seed}");
        assert_eq!(
            scene.world.snapshot.ledger.as_ref().unwrap().backoffs_at(scene.now).count(),
            0,
            "seed {seed}"
        );
        moved += gone.len();
    }
    assert!(moved > 300, "{moved}");
}
