//! Which nodes go, and why the others do not.

use fixtures::objects::{ago, condition, deployment, later, object, pdb};
use fixtures::resource;
use fixtures::yard::{Yard, at_once, budget, node, nodes, pod, policy, unready, with};
use serde_json::{Value, json};
use sexton_core::fit::Part;
use sexton_core::model::{Coverage, Resource};
use sexton_core::node;

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const EMPTY: &str = "empty: {after: 0s}";
pub(super) const DRIFT: &str = "drift: {kubeletVersion: v1.34.3}";
pub(super) const UNDERUSED: &str = "underutilized: {after: 0s}";
const REPAIR: &str =
    "repair: {conditions: [{type: Ready, status: Unknown, for: 30m}], maxUnhealthy: 50%}";

/// The verdict on `a0` under a policy for it alone, with `z0` there to take its pods.
pub(super) fn verdict(spec: &str, patch: Value, others: impl IntoIterator<Item = Value>) -> String {
    let yard = Yard::new(&policy("a", spec), [with(node("a0"), patch), node("z0")]).and(others);
    yard.verdicts().join(", ").replace("a0 ", "")
}

#[test]
fn each_reason_holds_of_just_the_nodes_that_it_describes() {
    let born = |time| json!({"metadata": {"creationTimestamp": time}});
    let info = |key: &str, value: &str| json!({"status": {"nodeInfo": {key: value}}});
    let label = |value: &str| json!({"metadata": {"labels": {"image": value}}});
    let deadlock = json!({"status": {"conditions": [condition("Ready", "True", ago("2d")), condition("KernelDeadlock", "True", ago("1h"))]}});
    let expression = "drift: {expression: \"node.status.nodeInfo.kernelVersion.startsWith('5.')\"}";
    for (spec, patch, expected) in [
        ("expireAfter: 30d", born(ago("30d")), "Remove Expired"),
        ("expireAfter: 30d", born(ago("719h")), "Wait Expired"),
        ("expireAfter: 30d", json!({"metadata": {"creationTimestamp": null}}), "Wait Expired"),
        (DRIFT, info("kubeletVersion", "v1.34.3-gke.100"), ""),
        (DRIFT, info("kubeletVersion", "v1.34.3+k3s1"), ""),
        (DRIFT, info("kubeletVersion", "v1.34.30"), "Remove Drifted"),
        (DRIFT, info("kubeletVersion", ""), "Block Drifted MissingData"),
        ("drift: {kubeletVersion: v1.33}", json!({}), ""),
        ("drift: {kubeletVersion: '1.3'}", json!({}), "Remove Drifted"),
        ("drift: {osImage: Lab OS 1}", json!({}), ""),
        ("drift: {osImage: Lab OS 2}", json!({}), "Remove Drifted"),
        ("drift: {osImage: Lab OS 2}", info("osImage", ""), "Block Drifted MissingData"),
        ("drift: {labels: {image: new}}", label("new"), ""),
        ("drift: {labels: {image: new}}", label("old"), "Remove Drifted"),
        ("drift: {labels: {image: new}}", json!({}), "Remove Drifted"),
        (expression, info("kernelVersion", "5.15"), "Remove Drifted"),
        (expression, info("kernelVersion", "6.1"), ""),
        (expression, json!({}), "Block Drifted ExpressionError"),
        (REPAIR, unready("Unknown", ago("30m")), "Remove Unhealthy"),
        (REPAIR, unready("Unknown", ago("29m")), "Wait Unhealthy"),
        (REPAIR, unready("False", ago("1d")), ""),
        (
            "repair: {conditions: [{type: KernelDeadlock, status: 'True', for: 5m}]}",
            deadlock,
            "Remove Unhealthy",
        ),
        ("expireAfter: 1d", unready("False", ago("1d")), "Defer Expired NotReady"),
        ("expireAfter: 1d, empty: {after: 0s}", json!({}), "Remove Empty"),
        ("expireAfter: 1d, empty: {after: 5m}", json!({}), "Remove Expired"),
        ("underutilized: {after: 0s}, empty: {after: 5m}", json!({}), "Wait Empty"),
    ] {
        assert_eq!(verdict(spec, patch.clone(), []), expected, "{spec} {patch}");
    }
}

#[test]
fn only_pods_that_would_have_to_move_keep_a_node_from_being_empty() {
    let on = |name| pod(name, "a0", "1");
    let worker = on("worker")
        .owned_by("Job", "w")
        .label("app.kubernetes.io/name", "sexton")
        .label("sexton.dev/run", "r");
    for (pod, expected) in [
        (on("web-0"), ""),
        (on("web-0").unready(ago("1d")), ""),
        (on("agent").owned_by("DaemonSet", "agent"), "Remove Empty"),
        (on("static").ownerless().annotated("kubernetes.io/config.mirror", "1"), "Remove Empty"),
        (on("done").succeeded(ago("1h")), "Remove Empty"),
        (worker, "Remove Empty"),
    ] {
        assert_eq!(verdict(EMPTY, json!({}), [pod.into()]), expected);
    }
    let below = "underutilized: {after: 0s, below: 50%}";
    assert_eq!(
        verdict(below, json!({}), [pod("web-0", "a0", "1999m").into()]),
        "Remove Underutilized"
    );
    assert_eq!(verdict(below, json!({}), [pod("web-0", "a0", "2").into()]), "");
}

#[test]
fn without_a_record_a_nodes_wait_starts_now_and_any_pod_restarts_it() {
    let mut yard = Yard::new(&policy("a", "empty: {after: 5m}"), nodes("a", 1));
    assert_eq!(yard.plan().decisions[0].judgement.verdict.not_before(), Some(later("5m")));
    assert!(yard.message("a0").ends_with("(no record of when it began)"));
    yard.run(1).skip("4m");
    assert_eq!(yard.message("a0"), "empty for 4m1s, limit 5m");
    yard.skip("1m");
    assert_eq!(yard.verdicts(), ["a0 Remove Empty"]);
    // A Job came and went while nothing was looking.
    yard.objects.push(pod("job", "a0", "1").succeeded(later("3m")).into());
    assert_eq!(yard.plan().decisions[0].judgement.verdict.not_before(), Some(later("8m")));
    yard.patch("a0", json!({"metadata": {"uid": "another"}}));
    assert_eq!(yard.plan().decisions[0].judgement.verdict.not_before(), Some(later("10m1s")));
}

#[test]
fn annotations_and_the_control_plane_keep_a_node() {
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let control_plane =
        json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    let stray =
        json!({"spec": {"taints": [{"key": "sexton.dev/leaving", "effect": "NoSchedule"}]}});
    for (patch, expected) in [
        (annotated("sexton.dev/keep", "true"), "Block Empty Keep"),
        (annotated("sexton.dev/keep", "41d"), "Block Empty Keep"),
        (annotated("sexton.dev/keep", "39d"), "Remove Empty"),
        (annotated("sexton.dev/keep", "yes please"), "Block Empty InvalidAnnotation"),
        (annotated("karpenter.sh/do-not-disrupt", "true"), "Block Empty DoNotDisrupt"),
        (
            annotated("cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"),
            "Block Empty DoNotDisrupt",
        ),
        (
            annotated("cluster-autoscaler.kubernetes.io/scale-down-disabled", "false"),
            "Remove Empty",
        ),
        (control_plane.clone(), ""),
        (stray, "Block Empty StrayTaint"),
        (json!({"metadata": {"deletionTimestamp": ago("1m")}}), "Defer Empty InProgress"),
        (json!({"spec": {"unschedulable": true}}), "Defer Empty OtherTool"),
        (
            with(
                annotated("sexton.dev/retired", "Empty"),
                json!({"spec": {"unschedulable": true}}),
            ),
            "",
        ),
        (annotated("sexton.dev/retired", "Empty"), "Defer Empty BackedOff"),
    ] {
        assert_eq!(verdict(EMPTY, patch.clone(), []), expected, "{patch}");
    }
    assert_eq!(
        verdict("empty: {after: 0s}, controlPlane: true", control_plane, []),
        "Block Empty Quorum"
    );
}

#[test]
fn what_protects_a_pod_protects_its_node() {
    let web = || pod("web-0", "a0", "1");
    let agent = || web().owned_by("DaemonSet", "agent");
    let tolerant = || web().with(json!({"spec": {"tolerations": [{"operator": "Exists"}]}}));
    let kept_namespace = json!({"kind": "Namespace", "metadata": {"name": "shop", "annotations": {"sexton.dev/keep": "true"}}});
    let (no, none) = ("cluster-autoscaler.kubernetes.io/safe-to-evict", Value::Null);
    for (drain, pod, other, expected) in [
        ("surge: false", web(), &none, "Matched"),
        ("surge: false", web().in_namespace("kube-system"), &none, "Matched"),
        ("surge: false", web().label("app.kubernetes.io/name", "sexton"), &none, "Matched"),
        ("force: true", web().annotated("sexton.dev/keep", "true"), &none, "Keep"),
        (
            "force: true",
            web().annotated("karpenter.sh/do-not-disrupt", "true"),
            &none,
            "DoNotDisrupt",
        ),
        ("surge: false", web().annotated(no, "false"), &none, "DoNotDisrupt"),
        (
            "surge: false",
            web().succeeded(ago("1h")).annotated("sexton.dev/keep", "true"),
            &none,
            "Keep",
        ),
        ("surge: false", web().succeeded(ago("1h")).annotated(no, "false"), &none, "Matched"),
        ("surge: false", web(), &kept_namespace, "Keep"),
        ("surge: false", agent(), &kept_namespace, "Matched"),
        ("surge: false", agent().annotated("sexton.dev/keep", "true"), &none, "Keep"),
        ("surge: false", agent().annotated(no, "false"), &none, "Matched"),
        ("allow: [ActiveJob]", web().ownerless(), &none, "Ownerless"),
        ("allow: [Ownerless]", web().ownerless(), &none, "Matched"),
        ("allow: [Ownerless]", web().owned_by("Job", "j"), &none, "ActiveJob"),
        ("allow: [ActiveJob]", web().owned_by("Job", "j"), &none, "Matched"),
        ("surge: false", tolerant(), &none, "Tolerating"),
        ("allow: [Tolerating]", tolerant(), &none, "Matched"),
        ("surge: false", web(), &pdb("web", "web", 0), "PodDisruptionBudget"),
        ("surge: false", web(), &pdb("web", "web", 1), "Matched"),
        ("force: true", web(), &pdb("web", "web", 0), "Matched"),
        ("surge: false", agent(), &pdb("web", "web", 0), "Matched"),
        ("force: true", pod("web-0", "a0", "5"), &none, "NoRoom"),
    ] {
        let objects = [node("a0"), node("z0"), pod.clone().into(), other.clone()];
        let spec = format!("expireAfter: 1d, drain: {{{drain}}}");
        let yard = Yard::new(&policy("a", &spec), objects.into_iter().filter(|it| !it.is_null()));
        assert_eq!(
            yard.plan().decisions[0].judgement.verdict.reason(),
            expected,
            "{drain} {}",
            Value::from(pod)
        );
    }
}

#[test]
fn a_single_replica_that_can_surge_needs_no_allowance_of_its_pdb() {
    let spec = "expireAfter: 1d, drain: {surge: true}";
    let claim = object(
        "PersistentVolumeClaim",
        "data",
        json!({"spec": {"accessModes": ["ReadWriteOnce"]}}),
    );
    let mounts = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}});
    let by_zone = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone"});
    let recreate = with(deployment("web", 1), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    for (owner, patch, expected) in [
        (deployment("web", 1), json!({}), "Remove Expired"),
        (deployment("web", 2), json!({}), "Block Expired PodDisruptionBudget"),
        (
            with(deployment("web", 1), json!({"spec": {"paused": true}})),
            json!({}),
            "Block Expired PodDisruptionBudget",
        ),
        (
            deployment("web", 1),
            json!({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: [by_zone]}}}}),
            "Block Expired PodDisruptionBudget",
        ),
        (recreate, json!({}), "Block Expired PodDisruptionBudget"),
        (deployment("web", 1), mounts, "Block Expired PodDisruptionBudget"),
    ] {
        let others = [
            owner,
            pdb("web", "web", 0),
            claim.clone(),
            pod("web-0", "a0", "1").with(patch).into(),
        ];
        assert_eq!(verdict(spec, json!({}), others), expected);
    }
}

#[test]
fn a_drain_starts_only_when_its_pods_budgets_are_open() {
    for (limit, expected) in [
        ("{max: 0}", "Defer Expired Budget"),
        ("{max: 0, reasons: [Expired]}", "Defer Expired Budget"),
        ("{max: 0, reasons: [Drifted]}", "Remove Expired"),
        ("{max: 1}", "Remove Expired"),
    ] {
        let resources =
            policy("a", "expireAfter: 1d") + &fixtures::budget(&format!("limits: [{limit}]"));
        let yard = Yard::new(&resources, [node("a0"), node("z0")]).and([pod("web-0", "a0", "1")]);
        assert_eq!(yard.verdicts(), [format!("a0 {expected}")], "{limit}");
    }
}

#[test]
fn a_node_that_two_policies_select_is_a_conflict_unless_one_is_suspended() {
    let other = |spec| {
        policy("a", EMPTY)
            + &resource("NodePolicy", "all", &format!("{spec}, provider: {{cordon: {{}}}}"))
    };
    for spec in ["expireAfter: 100d", "expireAfter: 1d, dryRun: true", "drift: {osImage: Lab OS 1}"]
    {
        let yard = Yard::new(&other(spec), nodes("a", 1));
        assert_eq!(yard.verdicts(), ["a0 Block Empty Conflict"], "{spec}");
        assert_eq!(yard.plan().pools["all"].conflicts, ["a0"]);
    }
    let misspelt = |pool| {
        resource(
            "NodePolicy",
            "broken",
            &format!("selector: {{matchLabels: {{pool: {pool}}}}}, expireAftr: 1d"),
        )
    };
    assert_eq!(
        Yard::new(&(policy("a", EMPTY) + &misspelt("a")), nodes("a", 1)).verdicts(),
        ["a0 Block Empty Conflict"]
    );
    assert_eq!(Yard::new(&(policy("a", EMPTY) + &misspelt("z")), nodes("a", 1)).removals(), ["a0"]);
    assert_eq!(
        Yard::new(&other("expireAfter: 1d, suspend: true"), nodes("a", 1)).removals(),
        ["a0"]
    );
}

#[test]
fn min_nodes_counts_only_nodes_in_service_and_holds_every_reason() {
    for spec in [EMPTY, "expireAfter: 1d", DRIFT] {
        let mut yard = Yard::new(
            &(policy("a", &format!("{spec}, minNodes: 2")) + &at_once("10")),
            nodes("a", 4),
        );
        assert_eq!(yard.removals(), ["a0", "a1"]);
        assert!(yard.verdicts()[2].ends_with("MinNodes"));
        yard.patch("a3", unready("False", ago("1m")));
        assert_eq!(yard.removals(), ["a0"]);
        yard.patch("a2", json!({"spec": {"unschedulable": true}}));
        assert!(yard.removals().is_empty() && yard.message("a0").contains("minNodes"));
    }
    let yard = Yard::new(&policy("a", &format!("{REPAIR}, minNodes: 2")), nodes("a", 1));
    assert_eq!(yard.and([with(node("a1"), unready("Unknown", ago("1h")))]).removals(), ["a1"]);
}

#[test]
fn repair_stops_when_too_much_of_the_pool_is_unhealthy() {
    let spec = "repair: {conditions: [{type: Ready, status: Unknown, for: 30m}]}";
    // Karpenter's own two examples, and nodes that are still within their toleration.
    for (size, broken, recent, expected) in [
        (3, 1, 0, "Matched"),
        (10, 3, 0, "TooManyUnhealthy"),
        (10, 2, 0, "Matched"),
        (10, 1, 2, "TooManyUnhealthy"),
    ] {
        let mut yard = Yard::new(&policy("a", spec), nodes("a", size));
        for index in 0..broken + recent {
            yard.patch(
                &format!("a{index}"),
                unready("Unknown", ago(if index < broken { "1h" } else { "1m" })),
            );
        }
        let decision =
            yard.plan().decisions.into_iter().find(|it| it.node.meta.name == "a0").unwrap();
        assert_eq!(decision.judgement.verdict.reason(), expected, "{broken} of {size}");
    }
}

#[test]
fn the_cheapest_to_disrupt_goes_first() {
    let cost = "controller.kubernetes.io/pod-deletion-cost";
    let pods = [
        pod("two-0", "a0", "0"),
        pod("two-1", "a0", "0"),
        pod("dear", "a1", "0").annotated(cost, "100"),
        pod("plain", "a2", "0"),
        pod("cheap", "a3", "0").annotated(cost, "-100"),
        pod("urgent", "a4", "0").with(json!({"spec": {"priority": 1_000_000_000}})),
        pod("agent", "a5", "0").owned_by("DaemonSet", "agent"),
    ];
    let yard =
        Yard::new(&(policy("a", DRIFT) + &at_once("6")), nodes("a", 6)).and([node("z0")]).and(pods);
    assert_eq!(yard.removals(), ["a5", "a3", "a2", "a1", "a0", "a4"]);
}

#[test]
fn a_pool_gets_a_tenth_at_once_unless_a_budget_always_says() {
    for (budget, expected) in [
        (String::new(), 3),
        (at_once("5"), 5),
        (budget("limits: [{max: 5, reasons: [Empty]}]"), 3),
        (budget("limits: [{max: 5, per: 1h}]"), 3),
        (budget("scope: {selector: {matchLabels: {pool: z}}}, limits: [{max: 5}]"), 3),
        (resource("Budget", "images", "target: ImageRuns, limits: [{max: 0}]"), 3),
        (resource("Budget", "broken", "target: Nodes, limits: [{max: lots}]"), 0),
    ] {
        let yard = Yard::new(&(policy("a", EMPTY) + &budget), nodes("a", 21)).and(nodes("z", 30));
        assert_eq!(yard.removals().len(), expected, "{budget}");
    }
}

/// The rows of Karpenter's budget table that are about whole pools.
#[test]
fn karpenters_budget_rows_hold() {
    let pools = |spec: &str, limit: &str| {
        let names = "abcdefghij".split_terminator("").skip(1);
        let policies: String = names.clone().map(|pool| policy(pool, spec)).collect();
        let budget = budget(&format!("groupBy: {{label: pool}}, limits: [{{max: {limit}}}]"));
        Yard::new(&(policies + &budget), names.flat_map(|pool| nodes(pool, 3)))
    };
    let ten = |spec, max| Yard::new(&(policy("a", spec) + &at_once(max)), nodes("a", 10));
    // 15, 16 and 25.
    let mut yard = ten(EMPTY, "100%");
    yard.patch("a0", json!({"metadata": {"deletionTimestamp": ago("1m")}}));
    yard.patch("a1", unready("False", ago("1m")));
    assert_eq!(yard.removals().len(), 8);
    yard.apply(&(policy("a", EMPTY) + &at_once("2")));
    assert_eq!(
        yard.message("a2"),
        "the budget nodes allows 2 at once: 2 of 2 used (counting 1 not Ready)"
    );
    // 18.
    for (max, expected) in [("0%", 0), ("30%", 3), ("100%", 10)] {
        assert_eq!(ten(EMPTY, max).removals().len(), expected);
    }
    // 19.
    let removals = pools(EMPTY, "50%").removals();
    assert!(
        "abcdefghij"
            .chars()
            .all(|pool| removals.iter().filter(|it| it.starts_with(pool)).count() == 2)
    );
    // 20.
    let mut yard = ten(DRIFT, "30%");
    assert_eq!((yard.run(5).stages().len(), yard.removals().len()), (3, 0));
    // 21.
    let pods = (0..10).map(|index| pod(&format!("web-{index}"), &format!("a{index}"), "100m"));
    assert_eq!(ten(UNDERUSED, "30%").and(pods).removals().len(), 3);
    // 22. The provider never finishes.
    let mut yard = pools(DRIFT, "1");
    yard.provider = Box::new(|_| node::Answer::Unknown("silence".into()));
    assert_eq!(yard.run(30).all("began").len(), 10);
}

#[test]
fn a_dry_run_takes_nothing_from_a_live_policy() {
    let resources =
        policy("a", "empty: {after: 0s}, dryRun: true") + &policy("b", EMPTY) + &at_once("1");
    let mut yard = Yard::new(&resources, nodes("a", 1)).and(nodes("b", 1));
    assert_eq!(yard.verdicts(), ["b0 Remove Empty", "a0 Remove Empty"]);
    assert_eq!(yard.run(20).all("began"), ["b0"]);
}

#[test]
fn with_any_view_lost_no_node_goes() {
    let yard = Yard::new(&policy("a", EMPTY), nodes("a", 1)).and([pod("web-0", "z0", "1")]);
    let reason =
        |inputs: node::Inputs<'_>| node::plan(inputs).decisions[0].judgement.verdict.reason();
    for resource in Resource::all() {
        let mut snapshot = yard.snapshot();
        snapshot.cluster.set_coverage(resource, Coverage::Lost);
        assert_eq!(yard.with_inputs(&snapshot, reason), "MissingData");
    }
    for part in Part::ALL.into_iter().filter(|it| it.is_essential()) {
        let mut snapshot = yard.snapshot();
        snapshot.nodes.as_mut().unwrap().fleet.lost.insert(part);
        assert_eq!(yard.with_inputs(&snapshot, reason), "MissingData");
    }
    let no_ledger = yard
        .with_inputs(&yard.snapshot(), |it| reason(node::Inputs { ledger: Err("damaged"), ..it }));
    assert_eq!(no_ledger, "LedgerUnavailable");
    assert_eq!(yard.and([pod("odd", "z0", "much")]).verdicts(), ["a0 Block Empty MissingData"]);
}

#[test]
fn a_nodes_keep_counts_for_its_pods_as_it_does_under_a_pod_policy() {
    let keep = json!({"metadata": {"annotations": {"sexton.dev/keep": "24h"}}});
    assert_eq!(verdict(DRIFT, keep.clone(), [pod("web-0", "a0", "1").into()]), "Remove Drifted");
    assert_eq!(
        verdict(DRIFT, keep, [pod("web-0", "a0", "1").born(ago("1h")).into()]),
        "Block Drifted Keep"
    );
}

#[test]
fn a_record_that_has_not_been_kept_for_a_while_counts_for_nothing() {
    let mut yard = Yard::new(&policy("a", "empty: {after: 5m}"), nodes("a", 1));
    yard.run(1).skip("16m");
    assert_eq!(yard.run(1).verdicts(), ["a0 Wait Empty"]);
}
