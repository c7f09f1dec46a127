//! `closedWhile`, in files and in snapshots.

use fixtures::yard::{self, node, pod};
use fixtures::{budget, policy, resource};
use serde_json::{Value, json};

use super::{at_noon, folder, within};

fn stored(target: &str, reasons: &[&str], state: &str) -> Value {
    let mut entry =
        json!({"alerts": {"url": "http://alerts.invalid", "matchLabels": {"team": "Shop / EU"}}});
    if !reasons.is_empty() {
        entry["reasons"] = json!(reasons);
    }
    json!({
        "apiVersion": "sexton.dev/v1alpha1", "kind": "Budget", "metadata": {"name": "b", "generation": 1},
        "spec": {"target": target, "closedWhile": [entry]},
        "status": {"observedGeneration": 1, "closedWhile": [{"state": state, "message": "the alert A is firing"}]},
    })
}

#[test]
fn an_alert_holds_its_budgets_target_for_its_reasons_and_promises_no_date() {
    let (pods, nodes) =
        (policy("rules: [{name: old, olderThan: 1s}]"), yard::policy("a", "expireAfter: 1d"));
    let table = [
        (&pods, stored("Pods", &[], "Firing"), "Defer"),
        (&pods, stored("Pods", &[], "Unreadable"), "Defer"),
        (&pods, stored("Pods", &[], "Quiet"), "Remove"),
        (&pods, stored("Pods", &["old"], "Firing"), "Defer"),
        (&pods, stored("Pods", &["unready"], "Firing"), "Remove"),
        (&pods, stored("Nodes", &[], "Firing"), "Remove"),
        (&nodes, stored("Nodes", &[], "Firing"), "Defer"),
        (&nodes, stored("Nodes", &["Drifted"], "Firing"), "Remove"),
        // Its drain would have to evict them.
        (&nodes, stored("Pods", &[], "Firing"), "Defer"),
    ];
    for (resources, budget, verdict) in table {
        let objects = [
            pod("web-0", "a0", "1").into(),
            pod("web-1", "z0", "1").into(),
            node("a0"),
            node("z0"),
            budget.clone(),
        ];
        let folder = folder(&[("p.yaml", resources)], objects);
        let first = at_noon(&folder, "plan -f p.yaml -o json").ok().json()["decisions"][0].take();
        assert_eq!(first["verdict"], verdict, "{budget}: {first}");
        let event = at_noon(&folder, "forecast -f p.yaml -o json").ok().json()["events"][0].take();
        assert_eq!(event["earliest"].is_null(), verdict == "Defer", "{budget}: {event}");
    }
}

#[test]
fn an_alert_holds_image_runs_and_no_dead_pod() {
    let resources = resource("ImagePolicy", "i", "schedule: '0 2 * * *', rules: [{unused: true}]")
        + &policy("rules: [{status: [Evicted]}]");
    let dead = pod("job-0", "a0", "0").failed("Evicted", fixtures::objects::ago("1h")).into();
    let mut of_pods = stored("Pods", &[], "Firing");
    of_pods["metadata"]["name"] = json!("c");
    let folder =
        folder(&[("p.yaml", &resources)], [dead, stored("ImageRuns", &[], "Firing"), of_pods]);
    let shown = at_noon(&folder, "forecast -f p.yaml --for 1d").ok().stdout;
    assert!(
        shown.contains("job-0: Delete\n")
            && shown.contains("the budget b is closed while the alert A is firing"),
        "{shown}"
    );
}

#[test]
fn a_snapshot_calls_nothing_and_says_that_alerts_are_unchecked() {
    let resources = policy("rules: [{olderThan: 1s}]")
        + &budget("closedWhile: [{alerts: {url: 'http://alerts.invalid', matchLabels: {a: b}}}]");
    let folder =
        folder(&[("p.yaml", &resources)], [pod("web-0", "a0", "1"), pod("web-1", "a0", "1")]);
    let plan = at_noon(&folder, "plan -f p.yaml -o json").ok().json();
    assert!(
        plan["decisions"][0]["verdict"] == "Remove"
            && plan["unchecked"].as_array().unwrap().contains(&json!("alerts")),
        "{plan}"
    );
}

#[test]
fn a_slip_is_named_and_a_namespaces_policy_has_no_url() {
    let entry = |alerts: &str| budget(&format!("closedWhile: [{{alerts: {{{alerts}}}}}]"));
    let table = [
        (entry("url: 'prometheus:9090'"), 2, "it is not an http or https URL"),
        (entry("url: 'http://me:pw@prometheus'"), 2, "it holds credentials"),
        (entry("url: 'http://prometheus/api/v1/alerts'"), 2, "more than the server's address"),
        (entry("url: 'http://prometheus', tokenSecretRef: {name: t}"), 2, "sent in the clear"),
        (entry("url: 'http://prometheus', httpTimeout: 1m"), 2, "the limit is 30s"),
        (
            entry("url: 'http://prometheus', matchExpressions: [{key: a, operator: In}]"),
            2,
            "need `values`",
        ),
        (entry("url: 'http://prometheus'"), 0, "even one that always fires"),
        (
            resource(
                "Budget",
                "b",
                "target: Nodes, closedWhile: [{alerts: {url: 'http://p'}, reasons: [Expird]}]",
            ),
            2,
            "no node goes for the reason",
        ),
        (
            resource(
                "PodPolicy",
                "p",
                "rules: [{olderThan: 1d}], closedWhile: [{alerts: {url: 'http://p'}}]",
            ),
            2,
            "closedWhile",
        ),
    ];
    for (resources, code, words) in table {
        let ran = within(&folder(&[("p.yaml", &resources)], [node("a0")]), "validate -f p.yaml")
            .says(words);
        assert_eq!(ran.code, Some(code), "{ran:?}");
    }
}

#[test]
fn a_budget_that_is_edited_keeps_its_reading_and_explain_shows_it() {
    let budget = stored("Pods", &[], "Firing");
    let mut edited = json!({"apiVersion": budget["apiVersion"], "kind": "Budget", "metadata": {"name": "b"}, "spec": budget["spec"]});
    edited["spec"]["limits"] = json!([{"max": 5}]);
    let policy = json!({"apiVersion": budget["apiVersion"], "kind": "ClusterPodPolicy", "metadata": {"name": "p"}, "spec": {"rules": [{"olderThan": "1s"}]}});
    let folder = folder(
        &[("b.json", &edited.to_string())],
        [pod("web-0", "a0", "1").into(), pod("web-1", "a0", "1").into(), budget, policy],
    );
    assert_eq!(at_noon(&folder, "diff -f b.json -o json").ok().json()["changes"], json!([]));
    let shown = at_noon(&folder, "explain pod/web-0 -n shop").ok().stdout;
    assert!(
        shown.lines().any(|it| it.contains("closedWhile") && it.ends_with("the alert A is firing")),
        "{shown}"
    );
}
