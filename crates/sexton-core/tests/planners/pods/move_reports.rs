//! What descheduler's users have reported, each as what Sexton does instead. The numbers are those of its issues.

use fixtures::objects::object;
use fixtures::rebalancing::{
    HOST, Scene, ZONE, apart, app, ballast, node, nodes, rather_apart, rather_in, spread, tainted,
};
use fixtures::yard::{self, Yard, with};
use serde_json::{Value, json};
use sexton_api::state::Stored;
use sexton_core::pod::ledger::Ledger;

pub(super) const HOT: &str = "rules: [{nodeUsage: {above: {cpu: 70%}}}], allow: [LastReplica]";

pub(super) fn misplaced(kinds: &str) -> String {
    format!("rules: [{{misplaced: [{kinds}]}}]")
}

pub(super) fn plain(name: &str, places: &str, percent: u32) -> Vec<Value> {
    app(name, places, percent, &json!({}))
}

/// 994 and 424.
#[test]
fn a_replacement_that_comes_back_backs_its_workload_off_across_a_restart_and_for_longer_each_time()
{
    let mut scene = Scene::new(&misplaced("Duplicates"), &[nodes("a b"), plain("web", "a a", 5)]);
    for (short_of_it, rest) in [("14m", "2m"), ("29m", "2m")] {
        assert_eq!(scene.moves().len(), 1);
        scene.step(Some("a")).unwrap();
        let stored = scene.world.snapshot.ledger.as_ref().unwrap().to_config_map("sexton-system");
        scene.world.snapshot.ledger = Ok(Ledger::from_config_map(&stored).unwrap());
        scene.pass(short_of_it);
        assert!(
            scene.verdicts().iter().all(|it| it.ends_with("Defer BackedOff")),
            "{:?}",
            scene.verdicts()
        );
        assert!(scene.message().starts_with("a replacement in Deployment/web landed no better"));
        scene.pass(rest);
    }
    assert_eq!(scene.settle().len(), 1);
}

/// 1695.
#[test]
fn a_pod_that_would_overload_any_node_stays() {
    let scene = Scene::new(HOT, &[nodes("a b c"), plain("big", "a", 75)]);
    assert_eq!(scene.verdicts(), ["big-0 Block NoBetterNode"]);
    assert_eq!(
        scene.message(),
        "its node has 75% of its cpu requested, limit 70%; no better node can take it: cpu would be over the limit (2 nodes)"
    );
}

/// 335 and 1920.
#[test]
fn where_anti_affinity_keeps_one_pod_off_the_idle_node_another_moves() {
    for spec in [apart("shy", HOST), rather_apart("shy", HOST)] {
        let objects =
            [nodes("a b"), ballast("a", 55), app("shy", "a b", 10, &spec), plain("other", "a", 15)];
        assert_eq!(Scene::new(HOT, &objects).verdicts(), ["other-0 > b"], "{spec}");
    }
}

/// 1707 and 1410.
#[test]
fn a_pod_that_prefers_full_nodes_stays_until_one_fits_and_would_win() {
    let scene = |spot: Value, used| {
        let pods = app("web", "a", 10, &rather_in(ZONE, "s"));
        Scene::new(
            &(misplaced("PreferredNodeAffinity") + ", allow: [LastReplica]"),
            &[nodes("a b"), vec![spot], ballast("s", used), pods],
        )
    };
    let full = scene(node("s", json!({})), 95);
    assert_eq!(full.verdicts(), ["web-0 Block NoBetterNode"]);
    assert!(full.message().ends_with("too little cpu (1 node)"), "{}", full.message());
    assert_eq!(
        scene(tainted("s", "later", "PreferNoSchedule"), 10).verdicts(),
        ["web-0 Block NoBetterNode"]
    );
    assert_eq!(scene(node("s", json!({})), 80).verdicts(), ["web-0 > s"]);
}

/// 1237.
#[test]
fn duplicates_stay_while_the_empty_node_is_full_and_the_reason_names_the_resource() {
    let scene = Scene::new(
        &misplaced("Duplicates"),
        &[nodes("a b c"), ballast("c", 95), plain("web", "a a b", 10)],
    );
    assert_eq!(scene.verdicts(), ["web-0 Block NoBetterNode", "web-1 Block NoBetterNode"]);
    assert_eq!(
        scene.message(),
        "its node has 2 of 3 replicas, and an even share is 1; no better node can take it: too little cpu (1 node)"
    );
}

/// 566 and 839.
#[test]
fn a_soft_spread_stays_uneven_while_the_empty_domain_is_tainted() {
    let pods = app("web", "a a b b", 5, &spread("web", &[ZONE], "ScheduleAnyway"));
    let scene = Scene::new(
        &misplaced("SoftSpread"),
        &[nodes("a b"), vec![tainted("c", "gpu", "NoSchedule")], pods],
    );
    assert_eq!((scene.verdicts().len(), scene.moves().len()), (4, 0));
    assert!(scene.message().ends_with("the taint gpu (1 node)"), "{}", scene.message());
}

/// 1219.
#[test]
fn the_spread_by_host_is_not_mended_at_the_cost_of_that_by_zone() {
    for (kind, when) in [("Spread", "DoNotSchedule"), ("SoftSpread", "ScheduleAnyway")] {
        let pods = app("web", "a1 a1 a1 b1 b2 b3", 5, &spread("web", &[HOST, ZONE], when));
        let scene = Scene::new(&misplaced(kind), &[nodes("a1 b1 b2 b3"), pods.clone()]);
        assert_eq!((scene.verdicts().len(), scene.moves().len()), (3, 0), "{kind}");
        let mut roomy = Scene::new(&misplaced(kind), &[nodes("a1 a2 b1 b2 b3"), pods]);
        assert_eq!((roomy.moves(), roomy.settle().len()), (vec!["web-0 > a2".into()], 1), "{kind}");
    }
}

/// 725 and 668. The import makes this NodePolicy of `HighNodeUtilization`.
#[test]
fn underused_nodes_are_packed_by_draining_one_whole_node_at_a_time() {
    let policy =
        yard::policy("a", "underutilized: {after: 0s, below: 20%}, provider: {cordon: {}}");
    let pods = (0..4).map(|it| yard::pod(&format!("web-{it}"), &format!("a{it}"), "600m"));
    let mut yard = Yard::new(&policy, yard::nodes("a", 4)).and(pods);
    assert_eq!(yard.removals().len(), 1);
    let first = yard.removals().remove(0);
    let began = yard.run(120).all("began");
    assert!(began[0] == first && began.len() < 4, "{began:?}");
}

/// 1712.
#[test]
fn replicas_that_are_all_misplaced_go_one_at_a_time() {
    let objects = [nodes("b c"), vec![tainted("a", "db", "NoSchedule")], plain("web", "a a a", 5)];
    let mut scene = Scene::new(&misplaced("Taints"), &objects);
    assert_eq!(
        scene.verdicts(),
        ["web-0 > b", "web-1 Defer MaxUnavailable", "web-2 Defer MaxUnavailable"]
    );
    assert_eq!(scene.world.reserve(scene.now).len(), 1);
    assert!(scene.moves().is_empty());
    assert_eq!(Scene::new(&misplaced("Taints"), &objects).settle(), ["web-0", "web-1", "web-2"]);
}

/// 1385.
#[test]
fn when_a_lost_node_returns_exactly_one_replica_moves() {
    let pods = app("web", "a a b", 5, &rather_apart("web", HOST));
    let mut scene = Scene::new(
        &(misplaced("PreferredAntiAffinity") + ", maxUnavailable: 100%"),
        &[nodes("a b c"), pods],
    );
    assert_eq!(scene.verdicts(), ["web-0 > c"]);
    assert_eq!(scene.settle(), ["web-0"]);
    assert!(scene.verdicts().is_empty());
}

/// 1138 and 640.
#[test]
fn a_pod_that_fits_nowhere_goes_only_on_request_and_one_at_a_time() {
    let objects =
        [vec![tainted("a", "db", "NoSchedule")], plain("api", "a a", 5), plain("web", "a a", 5)];
    let by_default = Scene::new(&misplaced("Taints"), &objects);
    assert!(by_default.verdicts().iter().all(|it| it.ends_with("Block NoBetterNode")));
    let mut scene = Scene::new(&(misplaced("Taints") + ", allow: [NoRoom]"), &objects);
    assert_eq!(scene.moves(), ["api-0 > nowhere"]);
    assert_eq!(scene.settle(), ["api-0"]);
    scene.pass("2d");
    assert!(
        scene.verdicts().contains(&"web-0 Defer OtherMoves".into()) && scene.moves().is_empty()
    );
}

/// 6.
#[test]
fn a_pod_whose_volume_is_in_another_zone_than_the_idle_node_stays() {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]});
    let volume = json!({"kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {"csi": {"driver": "d", "volumeHandle": "h"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}});
    let claim = object(
        "PersistentVolumeClaim",
        "data",
        json!({"spec": {"volumeName": "disk"}, "status": {"phase": "Bound"}}),
    );
    let claim = with(
        claim,
        json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}}),
    );
    let pods = app(
        "db",
        "a1",
        20,
        &json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}),
    );
    let scene = |names| {
        Scene::new(
            HOT,
            &[nodes(names), ballast("a1", 60), pods.clone(), vec![volume.clone(), claim.clone()]],
        )
    };
    assert_eq!(scene("a1 b1").verdicts(), ["db-0 Block NoBetterNode"]);
    assert!(scene("a1 b1").message().ends_with("out of reach of the volume of data (1 node)"));
    assert_eq!(scene("a1 a2 b1").verdicts(), ["db-0 > a2"]);
}
