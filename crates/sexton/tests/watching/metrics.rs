//! Metrics, probes and alerts, with real promtool.

use std::process::Command;

use fixtures::{budget, policy, resource};
use lab::Lab;
use serde_json::{Value, json};

use crate::support::command::{Ran, offline, run};
use crate::support::http::get;
use crate::support::repository;
use crate::support::sandbox::{Sandbox, eventually, until};

const LISTEN: &str = "--metrics-listen=127.0.0.1:0";

fn promtool(args: &[&str], input: &str) -> Ran {
    let mut command = Command::new("promtool");
    command.args(args).current_dir(repository());
    let ran = run(command, input);
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    ran
}

#[test]
#[ignore = "needs promtool"]
fn a_scrape_shows_what_went_what_is_held_and_what_budgets_have_left() {
    let sandbox = Sandbox::new();
    sandbox.deployment("web", 3, &json!({}));
    sandbox.deployment("lone", 1, &json!({}));
    let limits = "limits: [{max: 1, per: 1h}, {max: 5, schedule: '* * * * *', duration: 1h}]";
    let file = policy("rules: [{name: old, olderThan: 0s}]")
        + &budget(limits)
        + &resource("ClusterPodPolicy", "idle", "rules: [{olderThan: 1d}], suspend: true");
    let controller = sandbox.controller(&["-f", &sandbox.file(&file), LISTEN]);
    let held = r#"sexton_held_back{kind="Pod",policy="p",dry_run="false",verdict"#;
    let wanted = [
        format!(r#"{held}="Defer",reason="Budget"}} 3"#),
        format!(r#"{held}="Block",reason="LastReplica"}} 1"#),
        format!(r#"sexton_leader{{state_namespace="{}"}} 1"#, sandbox.namespace),
        r#"sexton_budget_available{budget="b"} 0"#.into(),
        r#"sexton_budget_limit_used{budget="b",limit="1 per 1h"} 1"#.into(),
        r#"sexton_budget_limit_allowed{budget="b",limit="5 at once, for 1h from \"* * * * *\""} 5"#.into(),
        r#"sexton_removal_lateness_seconds_count{policy="p"} 1"#.into(),
        r#"sexton_resource_ready{kind="ClusterPodPolicy",namespace="",name="idle",state="Suspended"} 0"#.into(),
        r#"sexton_cache_stale_seconds{topic="pods"} 0"#.into(),
        "sexton_paused 0".into(),
    ];
    let metrics = eventually(&format!("{wanted:#?}"), || {
        Some(controller.metrics())
            .filter(|all| wanted.iter().all(|it| all.lines().any(|line| line == it)))
    });
    assert!(!metrics.contains("web-") && !metrics.contains("lone-"), "{metrics}");
    promtool(&["check", "metrics"], &metrics);

    sandbox.sexton(&["pause"]).ok();
    until("the pause to take the budget's place", || {
        let metrics = controller.metrics();
        metrics.contains("sexton_paused 1")
            && metrics.contains(r#"reason="Paused"} 3"#)
            && !metrics.contains(r#"reason="Budget""#)
    });
    controller.stop();
}

#[test]
fn it_is_ready_only_while_it_could_act_and_stays_healthy_through_an_outage() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(0).controllers(false));
    sandbox.lab.stop_api_server().unwrap();
    let controller = sandbox.spawn_controller(&[
        "-f",
        &sandbox.file(&policy("rules: [{olderThan: 1d}]")),
        LISTEN,
    ]);
    let address = controller.address();
    let becomes = |code, words: &str| {
        until(words, || {
            Some(get(&address, "/readyz"))
                .is_some_and(|it| it.code == code && it.body.contains(words))
        });
        assert_eq!(get(&address, "/healthz").code, 200);
    };
    becomes(503, "has not read the cluster");
    sandbox.lab.start_api_server().unwrap();
    becomes(200, "ok");
    sandbox.lab.stop_api_server().unwrap();
    becomes(503, "not watching");
    assert!(!controller.metrics().contains(r#"sexton_cache_stale_seconds{topic="pods"} 0"#));
    sandbox.lab.start_api_server().unwrap();
    becomes(200, "ok");
    let damaged =
        sandbox.create("v1", "ConfigMap", "sexton-ledger", json!({"data": {"ledger.json": "{"}}));
    becomes(503, &format!("{} is damaged", damaged["metadata"]["name"].as_str().unwrap()));
    controller.stop();
}

#[test]
#[ignore = "needs promtool"]
fn each_alert_fires_when_it_should_and_not_otherwise() {
    promtool(&["test", "rules", "crates/sexton/tests/watching/alerts.yaml"], "");
    let printed = offline(&["manifests", "--only=alerts", "--state-namespace=ops"], "").ok().stdout;
    assert!(
        printed.contains(r#"state_namespace="ops""#)
            || printed.contains(r#"state_namespace=\"ops\""#),
        "{printed}"
    );
    assert!(promtool(&["check", "rules", "/dev/stdin"], &printed).stdout.contains("7 rules found"));
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_and_grafanas_panels_ask_only_for_metrics_that_the_manual_lists() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    let grafana: Value = serde_json::from_str(&read("charts/sexton/files/grafana.json")).unwrap();
    let targets = grafana["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["targets"].as_array().unwrap());
    let queries: Vec<_> = targets
        .map(|it| {
            it["expr"].as_str().unwrap().replace("$__rate_interval", "5m").replace("$__range", "1d")
        })
        .collect();
    let rules = queries
        .iter()
        .enumerate()
        .map(|(index, expr)| json!({"record": format!("panel:{index}"), "expr": expr}));
    promtool(
        &["check", "rules", "/dev/stdin"],
        &json!({"groups": [{"name": "panels", "rules": rules.collect::<Value>()}]}).to_string(),
    );

    let (used, manual) = (
        queries.join(" ") + &read("charts/sexton/files/alerts.yaml"),
        read("docs/reference/metrics.md"),
    );
    let names = used
        .split(|c: char| !c.is_ascii_lowercase() && c != '_')
        .filter(|it| it.starts_with("sexton_"));
    assert!(
        names
            .map(|name| assert!(
                manual.contains(&format!("`{}`", name.trim_end_matches("_bucket"))),
                "{name}"
            ))
            .count()
            > 20
    );
}
