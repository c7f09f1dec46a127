//! What holds a pod back, each beside the case in which it does not.

use fixtures::objects::*;
use fixtures::world::{World, verdicts};
use fixtures::{policy, resource};
use serde_json::json;
use sexton_core::model::{Coverage, OwnerKind, Resource};

const OLD: &str = "rules: [{olderThan: 1d}]";
const EVERYTHING_ALLOWED: &str =
    "allow: [SystemCritical, DaemonSet, Ownerless, ActiveJob, LastReplica]";

#[test]
fn each_protection_holds_a_live_pod_until_it_is_named_and_never_a_dead_one() {
    let unready = || pod("a").unready(ago("1h"));
    for (protection, pod) in [
        ("SystemCritical", unready().in_namespace("kube-system")),
        ("SystemCritical", unready().with(json!({"spec": {"priority": 2_000_000_000}}))),
        ("DaemonSet", unready().owned_by("DaemonSet", "agent")),
        ("Ownerless", unready().ownerless()),
        ("ActiveJob", unready().owned_by("Job", "import")),
        ("LastReplica", pod("a")),
    ] {
        assert_eq!(verdicts(OLD, [pod.clone()]), [format!("a Block {protection}")]);
        assert_eq!(verdicts(&format!("{OLD}, allow: [{protection}]"), [pod.clone()]), ["a Remove"]);
        assert_eq!(verdicts(OLD, [pod.failed("Evicted", ago("1h"))]), ["a Remove"]);
    }
}

#[test]
fn mirror_pods_and_sextons_own_are_never_touched() {
    for (reason, pod) in [
        ("MirrorPod", pod("a").annotated("kubernetes.io/config.mirror", "f00")),
        ("OwnPod", pod("a").label("app.kubernetes.io/name", "sexton")),
    ] {
        for pod in [pod.clone(), pod.failed("Evicted", ago("1h"))] {
            assert_eq!(
                verdicts(&format!("{OLD}, {EVERYTHING_ALLOWED}"), [pod]),
                [format!("a Block {reason}")]
            );
        }
    }
}

#[test]
fn keep_works_on_a_pod_a_namespace_or_a_node_for_the_dead_too() {
    let dead = || pod("a").failed("Evicted", ago("1h"));
    for (value, expected) in [
        ("true", "a Block Keep"),
        ("4d", "a Block Keep"),
        ("2026-12-25T12:00:01Z", "a Block Keep"),
        ("9999-12-31T23:59:59Z", "a Block Keep"),
        ("false", "a Remove"),
        ("3d", "a Remove"),
        ("2026-12-25T12:00:00Z", "a Remove"),
        ("yes please", "a Block InvalidAnnotation"),
        ("", "a Block InvalidAnnotation"),
        ("-1h", "a Block InvalidAnnotation"),
    ] {
        assert_eq!(
            verdicts(OLD, [dead().annotated("sexton.dev/keep", value)]),
            [expected],
            "{value}"
        );
        for (kind, name) in [("Namespace", "shop"), ("Node", "node-0")] {
            let holder = object(
                kind,
                name,
                json!({"metadata": {"annotations": {"sexton.dev/keep": value}}}),
            );
            assert_eq!(
                World::new(&policy(OLD), [dead()]).with([holder]).verdicts(noon()),
                [expected],
                "{kind} {value}"
            );
        }
    }
}

#[test]
fn other_tools_opt_outs_keep_live_pods_only() {
    let spec = format!("{OLD}, {EVERYTHING_ALLOWED}");
    for (key, keeps, lets_go) in [
        ("karpenter.sh/do-not-disrupt", "true", "false"),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false", "true"),
    ] {
        assert_eq!(verdicts(&spec, [pod("a").annotated(key, keeps)]), ["a Block DoNotDisrupt"]);
        assert_eq!(verdicts(&spec, [pod("a").annotated(key, lets_go)]), ["a Remove"]);
        assert_eq!(
            verdicts(&spec, [pod("a").annotated(key, keeps).succeeded(ago("1h"))]),
            ["a Remove"]
        );
    }
}

#[test]
fn a_stale_view_holds_back_exactly_what_depends_on_it() {
    let pods = || [pod("dead").failed("Evicted", ago("1h")), pod("live").unready(ago("1h"))];
    let both = ["dead Block MissingData", "live Block MissingData"];
    let only_live = ["dead Remove", "live Block MissingData"];
    for (resource, expected) in [
        (Resource::Pods, both),
        (Resource::Namespaces, both),
        (Resource::Nodes, both),
        (Resource::PodDisruptionBudgets, only_live),
        (Resource::Owners(OwnerKind::Deployment), only_live),
        (Resource::Owners(OwnerKind::Job), ["dead Remove", "live Remove"]),
    ] {
        let mut world = World::new(&policy(OLD), pods());
        world.snapshot.cluster.set_coverage(resource, Coverage::Lost);
        assert_eq!(world.verdicts(noon()), expected, "{resource:?}");
    }
    let mut world = World::new(&policy(OLD), pods());
    world.snapshot.ledger = Err("it is damaged".into());
    assert_eq!(world.verdicts(noon()), ["dead Remove", "live Block LedgerUnavailable"]);
}

#[test]
fn a_namespaced_policy_sees_its_own_namespace_and_borrows_no_rights() {
    let pods =
        || [pod("mine").unready(ago("1h")), pod("theirs").in_namespace("bank").unready(ago("1h"))];
    let tenant = |extra| {
        World::new(&resource("PodPolicy", "p", &format!("{OLD}, {extra}")), pods()).verdicts(noon())
    };
    assert_eq!(tenant("scope: {namespaces: ['*']}"), ["mine Remove"]);
    for extra in ["action: Delete", "action: Restart", "gracePeriod: 1s", "allow: [Ownerless]"] {
        assert_eq!(tenant(extra), ["mine Block NotPermitted"], "{extra}");
    }
}

#[test]
fn a_restart_is_only_for_a_deployment_that_starts_the_new_pod_first() {
    let restart = |pods: Vec<Pod>, spec| {
        let deployment = object("Deployment", "web", json!({"spec": spec}));
        World::new(&policy(&format!("{OLD}, action: Restart")), pods)
            .with([deployment])
            .verdicts(noon())
    };
    assert_eq!(restart(replicas("web", 1), json!({"replicas": 1})), ["web-0 Remove"]);
    assert_eq!(
        restart(replicas("web", 2), json!({"replicas": 2})),
        ["web-0 Remove", "web-1 Defer RolloutInProgress"]
    );
    for (pods, spec) in [
        (replicas("web", 1), json!({"replicas": 1, "strategy": {"type": "Recreate"}})),
        (replicas("web", 1), json!({"replicas": 1, "paused": true})),
        (
            replicas("web", 1),
            json!({"replicas": 1, "strategy": {"rollingUpdate": {"maxUnavailable": 1}}}),
        ),
        (replicas("web", 8), json!({"replicas": 8})),
        (
            vec![pod("web-0"), pod("web-1").annotated("sexton.dev/keep", "true")],
            json!({"replicas": 2}),
        ),
        (vec![pod("web-0").owned_by("StatefulSet", "web")], json!({"replicas": 1})),
    ] {
        assert_eq!(restart(pods, spec.clone())[0], "web-0 Block CannotRestart", "{spec}");
    }
}
