//! Finding the right pods.

use fixtures::objects::*;
use fixtures::policy;
use fixtures::world::{World, verdicts};
use serde_json::{Value, json};

const NONE: [&str; 0] = [];

#[test]
fn for_counts_from_the_eviction_and_not_from_the_start() {
    let evicted = pod("old").born(ago("10m")).failed("Evicted", noon());
    let world = World::new(&policy("rules: [{status: [Evicted], for: 5m}]"), [evicted]);
    assert_eq!(world.verdicts(later("1m")), ["old Wait"]);
    assert_eq!(world.verdicts(later("4m59s")), ["old Wait"]);
    assert_eq!(world.verdicts(later("5m")), ["old Remove"]);
}

#[test]
fn one_rule_clears_both_kinds_of_shutdown_leftover_and_spares_a_jobs_pod() {
    let pods = [
        pod("failed").failed("Terminated", ago("1h")),
        pod("succeeded").succeeded(ago("1h")),
        pod("report").owned_by("Job", "report").succeeded(ago("1h")),
        pod("serving"),
    ];
    let spec = "scope: {ownerKinds: [ReplicaSet]}, rules: [{phases: [Failed, Succeeded]}]";
    assert_eq!(verdicts(spec, pods), ["failed Remove", "succeeded Remove"]);
}

#[test]
fn pending_pods_time_out_but_gated_ones_only_when_asked_for() {
    let pods = || {
        [
            pod("a").born(ago("40m")).unscheduled("Unschedulable"),
            pod("b").born(ago("2m")).unscheduled("Unschedulable"),
            pod("c").born(ago("40m")).unscheduled("SchedulingGated"),
        ]
    };
    assert_eq!(
        verdicts("rules: [{status: [Pending], for: 30m}]", pods()),
        ["a Remove", "b Wait", "c Block SchedulingGated"]
    );
    assert_eq!(
        verdicts("rules: [{status: [Pending, SchedulingGated], for: 30m}]", pods()),
        ["a Remove", "c Remove", "b Wait"]
    );
}

#[test]
fn a_pod_that_lingers_after_its_removal_is_reported_and_never_forced_unasked() {
    let stuck =
        pod("a").born(ago("26m")).with(json!({"status": {"phase": "Pending"}})).unready(ago("26m"));
    let spec = policy(
        "force: true, rules: [{phases: [Pending], for: 10m}, {terminatingFor: 1d, status: [Running]}]",
    );
    assert_eq!(World::new(&spec, [stuck.clone()]).verdicts(noon()), ["a Remove"]);
    let world = World::new(&spec, [stuck.terminating(later("30s"))]);
    assert_eq!(world.verdicts(later("45s")), NONE);
    assert_eq!(world.verdicts(later("2m")), ["a Block StuckTerminating"]);
}

#[test]
fn restarts_are_counted_for_each_container_and_within_the_window() {
    let once = |index| json!({"name": format!("c{index}"), "restartCount": 1, "state": running(ago("30d"))});
    let a = pod("a")
        .born(ago("60d"))
        .with(json!({"status": {"containerStatuses": (0..5).map(once).collect::<Value>()}}));
    let crash = ended("Error", 1, ago("70s"), ago("1m"));
    for state in
        [waiting("CrashLoopBackOff"), running(ago("5s")), ended("Error", 1, ago("5s"), ago("1s"))]
    {
        let b = pod("b").born(ago("10m")).unready(ago("10m")).container(4, state, crash.clone());
        assert_eq!(
            verdicts("rules: [{restarts: {atLeast: 4, within: 1h}}]", [a.clone(), b.clone()]),
            ["b Remove"]
        );
        assert_eq!(verdicts("rules: [{restarts: {atLeast: 5}}]", [a.clone(), b]), NONE);
    }
}

#[test]
fn any_kind_of_owner_can_be_included_or_excluded() {
    let pods = [
        pod("task").owned_by("TaskRun", "build").succeeded(ago("2h")),
        pod("nightly").owned_by("Job", "nightly-1").succeeded(ago("2h")),
        pod("bare").ownerless().succeeded(ago("2h")),
    ];
    let job = object(
        "Job",
        "nightly-1",
        json!({"metadata": {"ownerReferences": [controller("CronJob", "nightly")]}}),
    );
    let world = |scope| {
        World::new(
            &policy(&format!("scope: {{{scope}}}, rules: [{{status: [Succeeded], for: 1h}}]")),
            pods.clone(),
        )
    };
    for (scope, expected) in [
        ("ownerKinds: [TaskRun]", &["task Remove"][..]),
        ("ownerKinds: [CronJob, None]", &["bare Remove", "nightly Remove"]),
        ("excludeOwnerKinds: [TaskRun, Job]", &["bare Remove"]),
        ("excludeOwnerKinds: [CronJob]", &["bare Remove", "task Remove"]),
    ] {
        assert_eq!(world(scope).with([job.clone()]).verdicts(noon()), expected, "{scope}");
    }
    let without_the_job = world("excludeOwnerKinds: [CronJob]").verdicts(noon());
    assert_eq!(without_the_job[2], "nightly Block MissingData");
}

#[test]
fn only_pods_past_their_deadline_are_stuck_and_forcing_them_is_separate() {
    let pods = || {
        [
            pod("a").terminating(ago("1h")),
            pod("b").terminating(later("50m")),
            pod("db-0").owned_by("StatefulSet", "db").terminating(ago("1h")),
            pod("held")
                .terminating(ago("1h"))
                .with(json!({"metadata": {"finalizers": ["example.com/x"]}})),
        ]
    };
    let rule = "rules: [{terminatingFor: 5m}]";
    assert_eq!(verdicts(rule, pods())[..2], ["b Wait", "a Block StuckTerminating"]);
    assert_eq!(
        verdicts(&format!("{rule}, force: true"), pods()),
        ["a Remove", "b Wait", "db-0 Block ForceStatefulSet", "held Block Finalizers"]
    );
    assert_eq!(
        verdicts(&format!("{rule}, force: true, allow: [ForceStatefulSet]"), pods())[1],
        "db-0 Remove"
    );
}

#[test]
fn a_pod_chooses_its_own_lifetime_under_the_ceiling() {
    let asking = |name, ttl| pod(name).born(noon()).annotated("sexton.dev/ttl", ttl);
    let pods = [
        asking("short", "12h"),
        asking("long", "30d"),
        asking("dated", "2026-12-25T13:00:00Z"),
        asking("bad", "banana"),
        pod("silent").born(noon()),
    ];
    let plan =
        World::new(&policy("rules: [{ttl: {default: 24h, max: 2d}}]"), pods.clone()).plan(noon());
    let found: Vec<_> = plan
        .decisions
        .iter()
        .map(|it| (it.pod.name.as_str(), it.judgement.verdict.not_before()))
        .collect();
    let at = |length| Some(later(length));
    assert_eq!(
        found,
        [
            ("dated", at("1h")),
            ("short", at("12h")),
            ("silent", at("24h")),
            ("long", at("2d")),
            ("bad", None)
        ]
    );
    assert!(plan.decisions[4].judgement.message(noon()).contains("sexton.dev/ttl is \"banana\""));
    // Without a ttl rule, the annotation means nothing.
    let ignored = World::new(&policy("rules: [{olderThan: 24h}]"), pods).plan(noon());
    assert!(ignored.decisions.iter().all(|it| it.judgement.verdict.not_before() == at("24h")));
}

#[test]
fn fields_are_anded_rules_are_ored_and_lists_match_any_entry() {
    let sidecar = json!({
        "spec": {"initContainers": [{"name": "mesh", "restartPolicy": "Always"}]},
        "status": {"conditions": [condition("Initialized", "True", ago("1d"))], "initContainerStatuses": [{"name": "mesh", "state": ended("Error", 137, ago("1d"), ago("1h"))}]},
    });
    let pods = [
        pod("evicted").failed("Evicted", ago("1h")),
        pod("done").succeeded(ago("1h")).with(sidecar),
        pod("unready").unready(ago("1h")),
        pod("young").born(ago("2h")).failed("Evicted", ago("1h")),
    ];
    for (rules, expected) in [
        ("{status: [Evicted], olderThan: 1h}", &["evicted", "young"][..]),
        ("{status: [Evicted], phases: [Running]}", &[]),
        ("{status: [eViCtEd, Completed]}", &["done", "evicted", "young"]),
        ("{exitCodes: [137]}, {unreadyFor: 30m}", &["evicted", "unready", "young"]),
        ("{containerReasons: [Error]}", &["evicted", "young"]),
        (
            "{conditions: [{type: Ready, status: 'False', for: 30m}], phases: [Running]}",
            &["unready"],
        ),
    ] {
        let expected: Vec<_> = expected.iter().map(|name| format!("{name} Remove")).collect();
        assert_eq!(verdicts(&format!("rules: [{rules}]"), pods.clone()), expected, "{rules}");
    }
    assert_eq!(
        verdicts("rules: [{status: [Evicted], olderThan: 1d}]", pods),
        ["evicted Remove", "young Wait"]
    );
}

#[test]
fn every_scope_field_narrows() {
    let dead = |name, namespace| pod(name).in_namespace(namespace).failed("Evicted", ago("1h"));
    let pods = [
        dead("a", "shop").label("tier", "db"),
        dead("b", "ci-1").annotated("team", "blue-2"),
        dead("c", "ci-2"),
    ];
    let namespaces = ["shop", "ci-1", "ci-2"]
        .map(|name| object("Namespace", name, json!({"metadata": {"labels": {"id": name}}})));
    for (scope, expected) in [
        ("namespaces: [shop, 'ci-?']", "a b c"),
        ("namespaces: [ci]", ""),
        ("namespaces: ['*'], excludeNamespaces: ['ci-*']", "a"),
        ("namespaceSelector: {matchLabels: {id: ci-2}}", "c"),
        ("selector: {matchLabels: {tier: db}}", "a"),
        ("selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}", "b c"),
        (
            "selector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}, namespaces: [ci-2]",
            "c",
        ),
        ("annotations: {team: [red, 'blue-*']}", "b"),
        ("annotations: {team: blue}", ""),
    ] {
        let world = World::new(
            &policy(&format!("scope: {{{scope}}}, rules: [{{status: [Failed]}}]")),
            pods.clone(),
        );
        let mut found = world.with(namespaces.clone()).verdicts(noon());
        found.sort();
        assert_eq!(found.join(" ").replace(" Remove", ""), expected, "{scope}");
    }
    let unread = verdicts(
        "scope: {namespaceSelector: {matchLabels: {id: shop}}}, rules: [{status: [Failed]}]",
        [dead("a", "shop")],
    );
    assert_eq!(unread, ["a Block MissingData"]);
}

#[test]
fn a_runtimes_zero_time_is_not_decades_ago() {
    let epoch = "1970-01-01T00:00:00Z".parse().unwrap();
    let never_ran = pod("a").born(ago("1m")).unready(ago("1m")).container(
        0,
        ended("StartError", 128, epoch, epoch),
        Value::Null,
    );
    assert_eq!(verdicts("rules: [{status: [StartError], for: 5m}]", [never_ran]), ["a Wait"]);
}

#[test]
fn a_pod_inside_its_grace_period_is_never_forced_for_another_word_in_the_list() {
    let spec = "force: true, rules: [{status: [Running, Pending, Terminating], for: 30m}]";
    assert_eq!(
        verdicts(spec, [pod("a").terminating(later("50m")), pod("b").terminating(ago("30m"))]),
        ["b Remove", "a Wait"]
    );
}

#[test]
fn every_owner_in_the_chain_counts_as_a_kind() {
    let owned =
        |kind, name, owner| object(kind, name, json!({"metadata": {"ownerReferences": [owner]}}));
    let owners = [
        owned("ReplicaSet", "web-abc", controller("Deployment", "web")),
        owned("Deployment", "web", controller("Kafka", "events")),
        owned("Job", "step", controller("JobSet", "training")),
    ];
    let pods =
        [pod("a").succeeded(ago("1h")), pod("b").owned_by("Job", "step").succeeded(ago("1h"))];
    for kind in ["ReplicaSet", "Deployment", "Kafka"] {
        let spec = policy(&format!(
            "scope: {{excludeOwnerKinds: [{kind}, CronJob]}}, rules: [{{olderThan: 1h}}]"
        ));
        assert_eq!(
            World::new(&spec, pods.clone()).with(owners.clone()).verdicts(noon()),
            ["b Remove"],
            "{kind}"
        );
    }
}

#[test]
fn a_state_with_no_time_of_its_own_counts_from_the_pods_latest_change() {
    let creating = pod("a").unready(ago("1m")).container(
        1,
        waiting("ContainerCreating"),
        ended("Error", 1, ago("3d"), ago("2d")),
    );
    assert_eq!(
        verdicts("rules: [{status: [ContainerCreating], for: 30m}]", [creating]),
        ["a Wait"]
    );
    let mut ready = condition("Ready", "False", ago("2h"));
    ready["reason"] = "ReadinessGatesNotReady".into();
    let gated = pod("a").with(
        json!({"status": {"conditions": [ready, condition("ContainersReady", "True", ago("1m"))]}}),
    );
    assert_eq!(
        verdicts(
            "rules: [{conditions: [{type: Ready, reason: ReadinessGatesNotReady}], for: 1h}]",
            [gated]
        ),
        ["a Wait"]
    );
}

#[test]
fn one_rule_that_is_held_up_does_not_hide_another() {
    let unreadable =
        pod("a").born(ago("1h")).unready(ago("1h")).annotated("sexton.dev/ttl", "banana");
    let world = World::new(&policy("rules: [{ttl: {max: 1d}}, {olderThan: 2h}]"), [unreadable]);
    assert_eq!(world.plan(noon()).decisions[0].next_change(noon()), Some(later("1h")));
    assert_eq!(world.verdicts(later("1h")), ["a Remove"]);
    let both = "rules: [{status: [Pending], for: 30m}, {status: [SchedulingGated], for: 1d}]";
    assert_eq!(verdicts(both, [pod("a").unscheduled("SchedulingGated")]), ["a Remove"]);
}
