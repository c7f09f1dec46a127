//! Launching nodes for pods that fit nowhere, through a webhook, in the planner.

use fixtures::cloud::{offering, pending};
use fixtures::objects::{later, noon, object};
use fixtures::yard::{Yard, node, nodes, pod, policy, unschedulable, with};
use serde_json::{Value, json};
use sexton_core::node::{Answer, Request};
use sexton_core::pause::Pause;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const NONE: [&str; 0] = [];

fn shop() -> [Value; 3] {
    [offering("small", 2, "0.10"), offering("medium", 4, "0.18"), offering("large", 16, "0.64")]
}

fn yard(launch: &str, pods: Vec<Value>) -> Yard {
    Yard::new(&policy("a", &format!("launch: {{{launch}}}")), pods).selling(shop())
}

fn plain(count: usize, cpu: &str) -> Vec<Value> {
    pending("web", count, cpu, &json!({}))
}

fn daemon_set(spec: &Value) -> Value {
    object("DaemonSet", "agent", json!({"spec": {"template": {"spec": spec}}}))
}

#[test]
fn nothing_is_launched_unless_a_policy_opts_in_and_the_scheduler_has_given_up() {
    let without = Yard::new(&policy("a", "empty: {after: 1h}"), plain(1, "1")).selling(shop());
    assert!(without.launches().is_empty() && without.plan().consults.is_empty());
    assert_eq!(yard("", plain(1, "1")).launches(), ["small"]);
    for (why, patch) in [
        ("not tried yet", json!({"status": {"conditions": []}})),
        ("preempting", json!({"status": {"nominatedNodeName": "z0"}})),
        ("gated", json!({"spec": {"schedulingGates": [{"name": "quota"}]}})),
        ("deleted", json!({"metadata": {"deletionTimestamp": noon()}})),
        (
            "a DaemonSet's",
            json!({"metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": "d", "controller": true}]}}),
        ),
        ("another scheduler's", json!({"spec": {"schedulerName": "batch"}})),
    ] {
        assert_eq!(yard("", pending("web", 1, "1", &patch)).launches(), NONE, "{why}");
    }
    assert_eq!(yard("", plain(4, "1")).and([node("z0")]).launches(), NONE, "there is room");
    let mut paused = yard("", plain(1, "1"));
    paused.pause = Some(Pause { since: None, until: None, reason: None });
    assert!(paused.launches().is_empty() && paused.unplaced().contains("paused"));
}

#[test]
fn the_cheapest_set_is_chosen_after_what_daemon_sets_take() {
    let requests = |key: &str, cpu| json!([{"name": "agent", "resources": {key: {"cpu": cpu}}}]);
    for (count, daemon, expected) in [
        (2, json!({}), "small"),
        (3, json!({}), "medium"),
        (6, json!({}), "medium small"),
        (15, json!({}), "large"),
        (18, json!({}), "large small"),
        (2, json!({"containers": requests("requests", "100m")}), "medium"),
        (2, json!({"containers": requests("limits", "100m")}), "medium"),
        (
            2,
            json!({"containers": requests("requests", "100m"), "nodeSelector": {"pool": "gpu"}}),
            "small",
        ),
    ] {
        let launches = yard("", plain(count, "1")).and([daemon_set(&daemon)]).launches();
        assert_eq!(launches.join(" "), expected, "{count} pods and {daemon}");
    }
    let plan = yard("", plain(18, "1")).plan();
    assert_eq!(plan.costs().map(|(added, _)| added.to_string()).unwrap(), "0.74");
}

#[test]
fn each_constraint_of_a_pod_holds_on_the_new_nodes() {
    let own = json!({"matchLabels": {"app": "web"}});
    let required = |kind: &str, key| json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": own, "topologyKey": key}]}}});
    let spread = |key, skew| json!({"topologySpreadConstraints": [{"labelSelector": own, "topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule"}]});
    let container = |rest| json!({"containers": [with(json!({"name": "app", "resources": {"requests": {"cpu": "500m"}}}), rest)]});
    let gpu = container(json!({"resources": {"requests": {"example.com/gpu": "1"}}}));
    let zoned = |name, zone, price| with(offering(name, 4, price), json!({"labels": {ZONE: zone}}));
    let offerings = [
        zoned("east", "east", "0.10"),
        zoned("west", "west", "0.12"),
        with(
            zoned("gpu", "east", "2"),
            json!({"allocatable": {"example.com/gpu": 2}, "taints": [{"key": "gpu", "effect": "NoSchedule"}]}),
        ),
    ];
    for (spec, expected, unplaced) in [
        (json!({}), "east", ""),
        (json!({"nodeSelector": {ZONE: "west"}}), "west", ""),
        (
            json!({"nodeSelector": {ZONE: "north"}}),
            "",
            "it fits no offering: its node selector or affinity, the taint gpu",
        ),
        (gpu.clone(), "", "it fits no offering: too little example.com/gpu, the taint gpu"),
        (with(gpu, json!({"tolerations": [{"key": "gpu", "operator": "Exists"}]})), "gpu gpu", ""),
        (container(json!({"ports": [{"hostPort": 80}]})), "east east east east", ""),
        (required("podAntiAffinity", HOST), "east east east east", ""),
        (required("podAntiAffinity", ZONE), "east west", "it fits no offering: pod anti-affinity"),
        (required("podAffinity", HOST), "east", ""),
        (spread(ZONE, 1), "east west", ""),
        (spread(HOST, 2), "east east", ""),
    ] {
        let pods = pending("web", 4, "500m", &json!({"spec": spec}));
        let mut yard = Yard::new(&policy("a", "launch: {}"), pods).selling(offerings.clone());
        assert_eq!(yard.launches().join(" "), expected, "{spec}");
        assert!(
            yard.unplaced().starts_with(unplaced)
                && yard.unplaced().is_empty() == unplaced.is_empty(),
            "{}",
            yard.unplaced()
        );
        // What was planned is enough, and nothing more is launched while it starts.
        assert_eq!(
            yard.run(40).all("started").len(),
            expected.split_whitespace().count(),
            "{spec}"
        );
        assert_eq!(yard.waiting_pods() == 0, unplaced.is_empty(), "{spec}");
    }
}

#[test]
fn a_claim_that_waits_for_its_first_pod_does_not_keep_that_pod_from_a_node() {
    let volumes = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}});
    let yard = || yard("", pending("db", 1, "1", &volumes));
    assert_eq!(
        yard().unplaced(),
        "cannot tell where it fits, because of the claim data, which has not been read"
    );
    let claim = || object("PersistentVolumeClaim", "data", json!({}));
    assert_eq!(yard().and([claim()]).launches(), ["small"]);
    assert_eq!(yard().and([claim(), node("z0")]).launches(), NONE);
    let mut stuck = yard().and([claim()]);
    stuck.get("db-0")["status"]["conditions"][0]["message"] =
        "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.".into();
    assert!(stuck.launches().is_empty() && stuck.unplaced().ends_with("must be bound first"));
    // Where nothing launches, such a pod keeps no node.
    let mut idle = yard().and([claim(), node("a0")]);
    idle.apply(&policy("a", "empty: {after: 0s}"));
    assert_eq!(idle.removals(), ["a0"]);
}

#[test]
fn requirements_limits_and_stock_narrow_the_choice() {
    let not_large = "requirements: {matchExpressions: [{key: sexton.dev/offering, operator: NotIn, values: [large]}]}";
    for (launch, expected, unplaced) in [
        (not_large, "medium medium medium medium", ""),
        (
            "requirements: {matchLabels: {zone: x}}",
            "",
            "there is no offering; of the 3 that its provider lists, none has the labels that selector, launch.requirements and drift.labels ask for",
        ),
        ("limits: {nodes: 2}", "large", ""),
        ("limits: {nodes: 1}", "", "the pool is at its launch.limits for nodes"),
        ("limits: {cpu: 10}", "medium small", "the pool is at its launch.limits for cpu"),
        ("limits: {memory: 12Gi}", "small", "the pool is at its launch.limits for memory"),
    ] {
        let mut yard = yard(launch, plain(16, "1")).and([node("a0"), pod("db", "a0", "4").into()]);
        assert_eq!(
            (yard.launches().join(" "), yard.unplaced()),
            (expected.into(), unplaced.into())
        );
        assert_eq!(
            yard.run(45).all("started").len(),
            expected.split_whitespace().count(),
            "{launch}"
        );
    }
    let mut yard = yard("", plain(32, "1"));
    yard.cloud.offerings[2]["available"] = 1.into();
    assert_eq!(yard.launches(), ["large", "medium", "medium", "medium", "medium"]);
}

#[test]
fn the_heaviest_policy_is_used_up_first_and_a_dry_run_launches_nothing() {
    let reserved = with(offering("reserved", 4, "9"), json!({"labels": {"pool": "b"}}));
    let two = |spec| {
        let policies = policy("a", "launch: {}") + &policy("b", spec);
        Yard::new(&policies, plain(6, "1")).selling(shop()).selling([reserved.clone()])
    };
    assert_eq!(two("launch: {}").launches(), ["medium", "small"]);
    assert_eq!(two("launch: {weight: 1}").launches(), ["reserved", "reserved"]);
    assert_eq!(two("launch: {weight: 1, limits: {nodes: 1}}").launches(), ["reserved", "small"]);
    assert_eq!(two("launch: {weight: 1}, dryRun: true").launches(), ["medium", "small"]);
    let mut dry =
        Yard::new(&policy("a", "launch: {}, dryRun: true"), plain(1, "1")).selling(shop());
    assert!(dry.launches() == ["small"] && dry.run(5).all("started").is_empty());
}

#[test]
fn pods_are_gathered_until_they_stop_coming_or_the_first_has_waited_long_enough() {
    let mut yard = yard("batch: {idle: 3s, max: 10s}", Vec::new());
    for second in 0..12 {
        yard.objects
            .push(pod(&format!("web-{second}"), "", "1400m").with(unschedulable(yard.now)).into());
        yard.round();
    }
    assert_eq!(
        (yard.all("started"), yard.when("started large")),
        (vec!["large".into()], later("11s"))
    );
    assert_eq!(yard.plan().demand.launches[0].not_before, Some(later("14s")));
}

/// In the order that the scheduler would take, these pods do not fit the nodes that were chosen.
#[test]
fn a_tight_packing_is_not_launched_for_twice_while_it_starts() {
    let pods = [
        pending("big", 4, "2500m", &json!({})),
        pending("mid", 4, "1500m", &json!({})),
        pending("dot", 8, "250m", &json!({})),
    ];
    let mut yard = Yard::new(&policy("a", "launch: {}"), pods.concat())
        .selling([offering("m", 4, "0.2"), offering("s", 2, "0.11")]);
    assert_eq!(yard.launches(), ["m", "m", "m", "m", "s"]);
    assert_eq!(yard.run(19).all("started").len(), 5);
}

#[test]
fn an_offering_that_fails_in_any_way_is_backed_off_and_the_next_is_tried() {
    let tainted = json!({"spec": {"taints": [{"key": "network", "effect": "NoSchedule"}]}});
    let tiny = json!({"status": {"allocatable": {"cpu": "1"}}});
    for (answer, quirk, why, is_stopped) in [
        (Answer::Refused("sold out".into()), json!({}), "sold out", false),
        (Answer::Failed("down".into()), json!({}), "down", false),
        (
            Answer::Unknown("silence".into()),
            Value::Null,
            "its provider did not accept it in 1m",
            true,
        ),
        (Answer::Taken, Value::Null, "no node joined in 1m", true),
        (Answer::Taken, tainted, "after 1m, its node a-small-0 has the taint network", false),
        (Answer::Taken, tiny, "its node is a-small-0, and it took none of the pods", false),
    ] {
        let mut yard = yard("timeout: 1m", plain(1, "2"));
        yard.cloud.quirks = json!({"small": quirk});
        yard.cloud.answer = Box::new(move |launch, request| {
            if launch.offering == "small" && *request == Request::Start {
                answer.clone()
            } else {
                Answer::Taken
            }
        });
        yard.run(130);
        assert_eq!(
            (yard.waiting_pods(), yard.all("started").last().unwrap().as_str()),
            (0, "medium"),
            "{why}"
        );
        assert!(
            yard.all("started").len() <= 2 && yard.ledger.launches().is_empty(),
            "{:?}",
            yard.history
        );
        assert_eq!(yard.all("stopped").len(), usize::from(is_stopped), "{why}");
        let warning = yard.plan().pools["a"].warnings.concat();
        assert!(
            warning.starts_with("small is left alone until") && warning.contains(why),
            "{warning}"
        );
        yard.skip("3m");
        assert_eq!(yard.plan().pools["a"].warnings, NONE);
    }
}

#[test]
fn a_node_that_lacks_its_launchs_label_is_never_stopped() {
    for selector in ["pool: a", "sexton.dev/offering: small"] {
        let mut yard = yard("", plain(1, "2"));
        yard.apply(&policy("a", "launch: {timeout: 1m}").replace("pool: a", selector));
        let labels = json!({"sexton.dev/launch": null, "sexton.dev/offering": null});
        yard.cloud.quirks = json!({"small": {"metadata": {"labels": labels}}});
        assert_eq!(yard.run(70).all("stopped"), NONE);
        assert_eq!(
            yard.all("ended")[1],
            "small: a-small-0 has no label sexton.dev/launch, and may be its node"
        );
    }
}

#[test]
fn a_launch_is_cancelled_beside_a_newer_node_that_says_it_is_of_none() {
    for (label, stopped) in [(json!(null), 0), (json!("none"), 1)] {
        let mut yard = yard("timeout: 1m", plain(1, "2"));
        yard.cloud.quirks = json!({"small": null});
        let now = yard.run(5).now;
        let metadata = json!({"creationTimestamp": now, "labels": {"sexton.dev/launch": label}});
        let spec = json!({"unschedulable": true});
        let mut yard = yard.and([with(node("a9"), json!({"metadata": metadata, "spec": spec}))]);
        assert_eq!(yard.run(65).all("stopped").len(), stopped, "{label}");
    }
}

#[test]
fn a_pod_is_not_moved_to_an_empty_node_that_is_soon_to_go() {
    let resources = policy("a", "empty: {after: 20s}, underutilized: {after: 0s}");
    let mut yard = Yard::new(&resources, nodes("a", 3)).and([pod("web-0", "a0", "1")]);
    assert!(yard.message("a0").ends_with("which is soon to go as Empty"));
    assert_eq!(
        (yard.run(60).all("taken"), yard.all("evict").len()),
        (vec!["a1".into(), "a2".into()], 0)
    );
}

#[test]
fn a_policy_that_is_suspended_or_a_dry_run_stops_no_machine() {
    for (rest, stopped) in [("", 1), (", suspend: true", 0), (", dryRun: true", 0)] {
        let mut yard = yard("timeout: 1m", plain(1, "2"));
        yard.cloud.quirks = json!({"small": null});
        yard.run(5).apply(&policy("a", &format!("launch: {{timeout: 1m}}{rest}")));
        assert_eq!(yard.run(70).all("stopped").len(), stopped, "{rest}");
    }
}

#[test]
fn an_offering_whose_node_takes_only_other_pods_is_not_launched_again_and_again() {
    let mut yard =
        Yard::new(&policy("a", "launch: {}"), plain(1, "2")).selling([offering("small", 2, "0.1")]);
    yard.cloud.quirks = json!({"small": {"status": {"allocatable": {"cpu": "1900m"}}}});
    yard.run(25).objects.push(pod("other", "a-small-0", "0").into());
    assert_eq!(yard.run(120).all("started"), ["small"]);
    assert!(yard.unplaced().ends_with("it took none of the pods that it was launched for"));
}

#[test]
fn a_node_that_other_pods_fill_first_is_no_failure_and_another_follows_soon() {
    let mut yard = Yard::new(&policy("a", "launch: {}"), plain(1, "2")).selling(shop());
    yard.objects.push(pod("other", "a-small-0", "1").into());
    assert_eq!(yard.run(55).all("started"), ["small", "small"]);
    assert_eq!(yard.waiting_pods(), 0);
}

#[test]
fn pods_that_no_offering_takes_do_not_starve_the_rest_and_large_shapes_keep_the_ledger_small() {
    assert_eq!(
        yard("", pending("huge", 3000, "64", &json!({}))).and(plain(1, "1")).launches(),
        ["small"]
    );

    let features =
        (0..150).map(|index| (format!("feature.node.kubernetes.io/cpu-cpuid.{index}"), "true"));
    let first = with(node("a0"), json!({"metadata": {"labels": features.collect::<Value>()}}));
    let mut yard = super::growing::yard(
        "launch: {}",
        fixtures::machines::group("md", &fixtures::machines::on_offer(0, 500, "1"), &["a0"]),
        200,
    );
    *yard.get("a0") = first;
    let launches = yard.run(1).ledger.launches().len();
    let size = serde_json::to_string(&yard.ledger).unwrap().len();
    assert!((20..100).contains(&launches) && size < 400_000, "{launches} in {size} bytes");
}

#[test]
fn a_new_node_is_not_given_up_before_its_pods_have_had_time_to_come() {
    let mut yard =
        Yard::new(&policy("a", "launch: {}, empty: {after: 0s}"), plain(1, "1")).selling(shop());
    yard.run(5).delete("web-0");
    assert_eq!(yard.run(20).verdicts(), ["a-small-0 Defer Empty JustLaunched"]);
    assert_eq!(yard.run(20).all("taken"), ["a-small-0"]);
}

#[test]
fn nothing_is_launched_for_pods_that_another_autoscaler_launches_for_unless_it_is_allowed() {
    let taint = |key| json!({"spec": {"taints": [{"key": key, "effect": "PreferNoSchedule"}]}});
    for (sign, who) in [
        (json!({"metadata": {"labels": {"karpenter.sh/nodepool": "x"}}}), "Karpenter"),
        (taint("DeletionCandidateOfClusterAutoscaler"), "Cluster Autoscaler"),
    ] {
        let objects = |pool| [vec![with(node(pool), sign.clone())], plain(1, "15")].concat();
        let held = yard("", objects("a0"));
        assert_eq!(held.launches(), NONE);
        for said in [held.unplaced(), held.plan().pools["a"].warnings.concat()] {
            assert!(said.contains(&format!("{who} manages its node a0")), "{said}");
            assert!(said.contains("launch.allow: [OtherAutoscaler]"), "{said}");
        }
        for free in [yard("allow: [OtherAutoscaler]", objects("a0")), yard("", objects("z0"))] {
            assert_eq!(free.launches(), ["large"]);
            assert_eq!(free.plan().pools["a"].warnings, NONE);
        }
    }
}

#[test]
fn a_bad_list_of_offerings_launches_nothing() {
    for (patch, why) in [
        (json!({"name": "small"}), "it is listed twice"),
        (json!({"name": "x y"}), "its name is not a label value"),
        (json!({"price": "-1"}), "is not a price"),
        (json!({"price": "0,5"}), "is not a price"),
        (json!({"price": "5m"}), "is not a price"),
        (json!({"allocatable": {"memory": null}}), "it has no allocatable memory"),
        (json!({"allocatable": {"cpu": "four"}}), "is not a quantity"),
        (json!({"labels": {"a b": "c"}}), "is not a valid label"),
        (json!({"available": -1}), "the answer is not an object with a list"),
    ] {
        let yard = yard("", plain(1, "1")).selling([with(offering("other", 1, "1"), patch)]);
        assert!(yard.launches().is_empty() && yard.unplaced().contains(why), "{}", yard.unplaced());
    }
}
