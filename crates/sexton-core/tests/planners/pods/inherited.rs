//! What a budget counts that was not charged to it as it is now.

use fixtures::objects::{Pod, ago, condition, later, noon, pod, replicas};
use fixtures::world::World;
use fixtures::{policy, resource};
use serde_json::{Value, json};
use sexton_core::model::PodKey;
use sexton_core::pod::plan::Decision;

const OLD: &str = "rules: [{name: old, olderThan: 1d}]";

fn budget(name: &str, spec: &str) -> String {
    resource("Budget", name, &format!("target: Pods, {spec}"))
}

fn pods() -> Vec<Pod> {
    let mail = replicas("mail", 2).into_iter().map(|it| it.in_namespace("post"));
    replicas("api", 2).into_iter().chain(replicas("web", 2)).chain(mail).collect()
}

/// Takes `api-0` under `before`, lets it be replaced or not, and gives the workloads that lose a pod under `after`.
fn next(before: &str, after: &str, is_replaced: bool) -> Vec<String> {
    let first = policy(&format!("{OLD}, scope: {{selector: {{matchLabels: {{app: api}}}}}}"));
    let mut world = World::new(&(first + before), pods());
    assert_eq!(world.reserve(noon()).len(), 1);
    world.delete(&PodKey { namespace: "shop".into(), name: "api-0".into() });
    if is_replaced {
        world.see(pod("api-2").of("api").born(noon()), noon());
    }
    world.snapshot.settle(later("1m"));
    let rest = policy(&format!(
        "{OLD}, scope: {{selector: {{matchExpressions: [{{key: app, operator: NotIn, values: [api]}}]}}}}"
    ));
    let World { policies, budgets, .. } = World::new(&(rest + after), pods());
    (world.policies, world.budgets) = (policies, budgets);
    let mut names: Vec<_> =
        world.reserve(later("2m")).iter().map(|it| it.workload.name.to_string()).collect();
    names.sort();
    names
}

#[test]
fn a_removal_in_progress_counts_in_every_budget_that_selects_it_or_might() {
    let one = |rest: &str| budget("new", &format!("limits: [{{max: 1}}], {rest}"));
    let of = |apps: &str| {
        format!(
            "scope: {{selector: {{matchExpressions: [{{key: app, operator: In, values: [{apps}]}}]}}}}"
        )
    };
    let table: [(String, &[&str]); 7] = [
        (one(""), &[]),
        (one("groupBy: Namespace"), &["mail"]),
        (one("groupBy: Workload"), &["mail", "web"]),
        (one("groupBy: Node"), &[]),
        (one("scope: {namespaces: [post]}"), &["mail", "web"]),
        (one(&of("api, web")), &["mail"]),
        (one(&of("web")), &["mail", "web"]),
    ];
    for before in [
        String::new(),
        budget("new", "limits: [{max: 9}], groupBy: Workload"),
        budget("old", "limits: [{max: 9}]"),
    ] {
        for (after, expected) in
            table.iter().filter(|it| !(before.contains("name: new") && it.0.contains("[post]")))
        {
            assert_eq!(next(&before, after, false), *expected, "{before} then {after}");
        }
    }
}

#[test]
fn a_rate_outlives_a_change_of_name_or_of_groups() {
    let hourly =
        |name: &str, rest: &str| budget(name, &format!("limits: [{{max: 1, per: 1h}}], {rest}"));
    let by = |what: &str| hourly("b", &format!("groupBy: {what}"));
    let table: [(String, String, &[&str]); 9] = [
        (hourly("a", ""), hourly("b", ""), &[]),
        (by("Namespace"), hourly("b", ""), &[]),
        (hourly("b", ""), by("Namespace"), &[]),
        (by("Workload"), by("Namespace"), &["mail"]),
        (by("Namespace"), by("Workload"), &["mail"]),
        (by("Node"), by("Workload"), &[]),
        (hourly("a", "groupBy: Workload"), by("Workload"), &["mail", "web"]),
        (
            hourly("a", "groupBy: Namespace"),
            hourly("b", "scope: {namespaces: [post]}"),
            &["mail", "web"],
        ),
        (
            hourly("a", "groupBy: Workload"),
            hourly("a", "groupBy: Workload") + &by("Namespace"),
            &["mail", "web"],
        ),
    ];
    for (before, after, expected) in table {
        assert_eq!(next(&before, &after, true), expected, "{before} then {after}");
    }
    let two = budget("c", "limits: [{max: 2, per: 1h}]");
    assert_eq!(
        next(&(hourly("a", "") + &hourly("b", "")), &two, true).len(),
        1,
        "one removal counts once"
    );
}

#[test]
fn another_tools_eviction_uses_the_budget_until_its_grace_period_ends() {
    let evicted = |ready: Value| {
        let conditions = [ready, condition("DisruptionTarget", "True", noon())];
        pod("other")
            .of("other")
            .terminating(later("30s"))
            .with(json!({"status": {"conditions": conditions}}))
    };
    let goes = |other: Pod, at| {
        let world = World::new(
            &(policy(OLD) + &budget("b", "limits: [{max: 1}]")),
            [replicas("web", 2), vec![other]].concat(),
        );
        world.plan(at).decisions.iter().any(Decision::removes)
    };
    assert!(!goes(evicted(condition("Ready", "True", ago("1d"))), noon()));
    assert!(!goes(evicted(condition("Ready", "False", later("1s"))), later("5s")));
    assert!(goes(evicted(condition("Ready", "True", ago("1d"))), later("30s")));
    assert!(goes(evicted(condition("Ready", "False", ago("1h"))), noon()));
    assert!(goes(pod("other").of("other").terminating(later("30s")), noon()));
}
