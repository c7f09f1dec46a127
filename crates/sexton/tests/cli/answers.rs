//! What previews say where a policy does not do what it seems to.

use fixtures::objects::{ago, pod, replicas};
use fixtures::yard::{self, node, with};
use fixtures::{budget, policy, resource};
use serde_json::{Value, json};

use super::{at_noon, folder, within};

const OLD: &str = "rules: [{name: old, olderThan: 2d}]";
const OFFICE_HOURS: &str = "{schedule: '0 9 * * mon-fri', duration: 8h}";

#[test]
fn a_date_is_the_first_at_which_the_schedule_and_every_window_are_open() {
    let resources = policy(&format!("schedule: '0 2,10 * * *', {OLD}"))
        + &budget(&format!("onlyDuring: [{OFFICE_HOURS}]"));
    let folder = folder(&[("p.yaml", &resources)], replicas("web", 2));
    let monday = "2026-12-28T10:00:00Z";
    assert_eq!(
        at_noon(&folder, "plan -f p.yaml -o json").ok().decisions(&["notBefore"]),
        [monday; 2]
    );
    let events = at_noon(&folder, "forecast -f p.yaml -o json").ok().json()["events"].take();
    assert_eq!(
        events.as_array().unwrap().iter().find_map(|it| it["begins"].as_str()),
        Some(monday)
    );
    let then =
        within(&folder, &format!("plan -f p.yaml --snapshot objects.json -o json --at {monday}"));
    assert_eq!(then.ok().decisions(&["verdict"])[0], "Remove");
}

#[test]
fn times_that_never_meet_are_named_by_validate_plan_and_forecast() {
    let weekends = resource(
        "Budget",
        "nodes",
        "target: Nodes, onlyDuring: [{schedule: '0 0 * * sat', duration: 2d}]",
    );
    let table = [
        (
            policy(&format!("schedule: '0 2 * * *', {OLD}")),
            "the budget b and the schedule \"0 2 * * *\" of p are never open together",
        ),
        (yard::policy("a", "expireAfter: 1d") + &weekends, "are never open together"),
    ];
    for (resources, words) in table {
        let pods = [yard::pod("web-0", "a0", "1"), yard::pod("web-1", "z0", "1")].map(Value::from);
        let resources = resources + &budget(&format!("onlyDuring: [{OFFICE_HOURS}]"));
        let folder =
            folder(&[("p.yaml", &resources)], pods.into_iter().chain([node("a0"), node("z0")]));
        within(&folder, "validate -f p.yaml").ok().says(words);
        for command in ["plan", "forecast"] {
            let shown = at_noon(&folder, &format!("{command} -f p.yaml")).ok().stdout;
            assert!(shown.contains("never") && shown.contains(words), "{shown}");
        }
        let first = at_noon(&folder, "plan -f p.yaml -o json").json()["decisions"][0].take();
        assert_eq!(
            json!([first["notBefore"], first["then"]["reason"]]),
            json!([null, "NeverOpen"])
        );
    }
}

#[test]
fn a_window_with_reasons_holds_only_those() {
    let rules = "rules: [{name: old, olderThan: 2d}, {name: unready, unreadyFor: 1m}]";
    let window = |reason| {
        budget(&format!(
            "onlyDuring: [{{schedule: '0 2 * * *', duration: 1h, reasons: [{reason}]}}]"
        ))
    };
    let pods =
        [pod("web-0"), pod("web-1"), pod("api-0").of("api").born(ago("1h")).unready(ago("5m"))];
    let files = [
        ("p.yaml", &*(policy(rules) + &window("old"))),
        ("slip.yaml", &(policy(rules) + &window("unraedy"))),
    ];
    let folder = folder(&files, pods);
    let planned = at_noon(&folder, "plan -f p.yaml -o json").ok().decisions(&["name", "reason"]);
    assert_eq!(planned, ["api-0 Matched", "web-0 Budget", "web-1 Budget"]);
    within(&folder, "validate -f slip.yaml").fails(
        2,
        "spec.onlyDuring[0].reasons: no rule is named \"unraedy\"; did you mean `unready`?",
    );
}

#[test]
fn a_likely_mistake_is_named_on_stderr_and_in_the_json() {
    let table = [
        (
            policy("schedule: '0 2 * * *', rules: [{olderThan: 1d}]"),
            "every second run; for every run, write 23h",
        ),
        (policy("schedule: '@every 6h', rules: [{sinceStart: 6h}]"), "write 5h"),
        (
            policy(&format!("scope: {{namespaces: [shpo]}}, {OLD}")),
            "there is no namespace shpo; did you mean `shop`?",
        ),
        (
            policy(&format!("scope: {{selector: {{matchLabels: {{app: wbe}}}}}}, {OLD}")),
            "no pod has the label app=wbe; did you mean `web`?",
        ),
        (policy("rules: [{status: [Evcited]}]"), "did you mean `Evicted`?"),
        (
            budget("onlyDuring: [{schedule: '* 9-17 * * mon-fri', duration: 8h}]"),
            "stays open for 16h59m and not 8h",
        ),
        (
            yard::policy("b", "expireAfter: 1d").replace("pool:", "pol:"),
            "no node has the label pol; did you mean `pool`?",
        ),
    ];
    for (resources, words) in table {
        let folder = folder(&[("p.yaml", &resources)], [pod("web-0").into(), node("a0")]);
        let ran = at_noon(&folder, "plan -f p.yaml -o json").ok();
        let problem = &ran.json()["problems"][0];
        assert!(
            problem["message"].as_str().is_some_and(|it| it.contains(words)),
            "{resources}{problem}"
        );
        ran.says(words.rsplit("; ").next().unwrap());
    }
    let resources = policy(&format!("onlyDuring: [{OFFICE_HOURS}], {OLD}"));
    within(&folder(&[("p.yaml", &resources)], [node("a0")]), "validate -f p.yaml")
        .fails(2, "it belongs in a Budget");
}

#[test]
fn an_invalid_policy_is_in_the_json_of_plan_and_of_validate() {
    let stored = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "ClusterPodPolicy", "metadata": {"name": "p"}, "spec": {"rules": [{"olderThan": "7"}]}});
    let files =
        [("p.yaml", &*(policy("rules: [{olderThan: '7'}]") + &budget("limits: [{max: 1}]")))];
    let folder = folder(&files, [pod("web-0").into(), stored]);
    let fields = |problem: &Value| {
        json!(["severity", "kind", "name", "file", "line"].map(|it| &problem[it]))
    };
    assert_eq!(
        fields(&at_noon(&folder, "plan -o json").ok().json()["problems"][0]),
        json!(["Error", "ClusterPodPolicy", "p", null, null])
    );
    let report =
        within(&folder, "validate -f p.yaml -o json").fails(2, "the policies have errors").json();
    assert_eq!(
        fields(&report["problems"][0]),
        json!(["Error", "ClusterPodPolicy", "p", "p.yaml", 5])
    );
    assert_eq!(
        json!([report["valid"], report["resources"][0]["valid"], report["resources"][1]["valid"]]),
        json!([false, false, true])
    );
}

#[test]
fn explain_says_why_a_budget_does_not_hold_a_dead_pod_and_names_a_finalizer() {
    let resources = policy("rules: [{status: [Evicted]}, {terminatingFor: 1m}]")
        + &budget("limits: [{max: 0}]");
    let held = pod("held")
        .terminating(ago("1h"))
        .with(json!({"metadata": {"finalizers": ["example.com/backup"]}}));
    let folder =
        folder(&[("p.yaml", &resources)], [pod("dead").failed("Evicted", ago("1h")), held]);
    let dead = at_noon(&folder, "explain pod/dead -f p.yaml").ok().stdout;
    assert!(dead.contains("Budget b") && dead.contains("it does not apply: a dead pod"), "{dead}");
    let held = at_noon(&folder, "explain pod/held -f p.yaml").ok().stdout;
    assert!(
        held.contains("the finalizer example.com/backup holds it") && !held.contains("force"),
        "{held}"
    );
}

#[test]
fn a_plan_shows_a_real_removal_before_a_dry_run_and_what_will_block_a_pod_that_waits() {
    let resources = resource(
        "ClusterPodPolicy",
        "a-trial",
        "dryRun: true, rules: [{name: done, phases: [Succeeded]}]",
    ) + &policy(
        "schedule: '0 2 * * *', rules: [{name: done, phases: [Succeeded]}]",
    ) + &resource(
        "ClusterPodPolicy",
        "q",
        "rules: [{name: old, olderThan: 5d}], scope: {ownerKinds: [None]}",
    );
    let folder = folder(
        &[("p.yaml", &resources)],
        [pod("both").succeeded(ago("1h")), pod("bare").ownerless()],
    );
    let table = at_noon(&folder, "plan -f p.yaml").ok().stdout;
    let rows: Vec<_> = table
        .lines()
        .skip(1)
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let starts = [
        "shop both Defer in 14h Delete p/done",
        "shop both Remove now Delete (dry run) a-trial/done also: ",
        "shop bare Wait in 2d Evict q/old",
    ];
    assert!(
        rows.len() == 3 && rows.iter().zip(starts).all(|(row, start)| row.starts_with(start)),
        "{table}"
    );
    assert!(rows[2].contains("then it is blocked: nothing would replace it"), "{table}");
}

#[test]
fn a_plan_has_each_image_policys_next_run_and_what_it_may_take() {
    let image = |name: &str| json!({"names": [name], "sizeBytes": 1000});
    let images =
        ["docker.io/library/app:1", "r.test/old:1", "r.test/kept:1", "registry.k8s.io/pause:3.10"]
            .map(image);
    let node = with(
        node("node-0"),
        json!({"metadata": {"labels": {"kubernetes.io/os": "linux"}}, "status": {"images": images}}),
    );
    let resources = resource(
        "ImagePolicy",
        "i",
        "schedule: '0 3 * * *', rules: [{unused: true}], keep: ['r.test/kept:1']",
    );
    let folder = folder(&[("p.yaml", &resources)], [pod("web-0").into(), node]);
    let entry = at_noon(&folder, "plan -f p.yaml -o json").ok().json()["imagePolicies"][0].take();
    assert_eq!(
        json!([entry["nextRun"], entry["candidates"]]),
        json!(["2026-12-26T03:00:00Z", {"nodes": 1, "images": 1, "bytes": 1000}])
    );
    assert!(at_noon(&folder, "plan -f p.yaml").stdout.contains("in 15h"));
}

#[test]
fn a_run_that_a_window_puts_off_names_the_budget() {
    let resources = policy(&format!("schedule: '0 2 * * *', {OLD}"))
        + &budget("onlyDuring: [{schedule: '0 0 * * wed', duration: 8h}]");
    let folder = folder(&[("p.yaml", &resources)], [pod("web-0"), pod("web-1")]);
    let shown = at_noon(&folder, "plan -f p.yaml").ok().stdout;
    assert!(
        shown.contains("2026-12-30T02:00:00Z, its first run that is not closed by the budget b"),
        "{shown}"
    );
}

#[test]
fn a_pod_that_has_been_deleted_is_not_said_to_stay() {
    let held = pod("web-0")
        .terminating(ago("2h"))
        .with(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let shown = at_noon(&folder(&[], [held]), "explain pod/web-0 -n shop").ok().stdout;
    assert!(
        shown.contains("it has been deleted, and the finalizer example.com/hold holds it"),
        "{shown}"
    );
}

#[test]
fn an_explanation_says_no_only_of_what_it_has_judged_and_counts_only_what_it_has_read() {
    let example = |path| {
        std::fs::read_to_string(format!("{}/../../examples/{path}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let resources =
        example("rebalancing/policy.yaml") + "\n---\n" + &budget("limits: [{max: 20, per: 1h}]");
    let files = [("p.yaml", resources.as_str()), ("s.yaml", &example("snapshots/unbalanced.yaml"))];
    let folder = folder(&files, Vec::<Value>::new());
    for (flags, line) in [
        ("", "it stays: other pods move instead"),
        ("-n shop", "unknown: misplaced was not judged"),
        ("", "20 allowed, and its use is not known"),
    ] {
        let command = format!(
            "explain pod/web-2 -f p.yaml --snapshot s.yaml --at 2026-12-25T12:00:00Z {flags}"
        );
        let ran = within(&folder, &command).ok();
        assert!(ran.stdout.contains(line), "{}", ran.stdout);
    }
}
