//! Statuses, records and `sexton status` say what is so.

use fixtures::policy;
use lab::Lab;
use serde_json::{Value, json};

use super::conditions::{apply, await_state, installed};
use crate::support::sandbox::{Sandbox, until};

fn removed(sandbox: &Sandbox) -> Value {
    sandbox.kubectl(&["get", "cpp/p", "-o", "json"], "").ok().json()["status"]["removed"].take()
}

#[test]
fn a_policy_that_can_do_nothing_says_why_in_its_condition_in_plan_and_in_status() {
    let sandbox = Sandbox::alone(Lab::builder());
    sandbox.install(&[]);
    sandbox.deployment("web", 3, &json!({}));
    apply(
        &sandbox,
        "ClusterPodPolicy",
        "p",
        "action: Restart, rules: [{name: any, olderThan: 0}], scope: {selector: {matchLabels: {app: web}}}",
    );
    await_state(&sandbox, "cpp/p", "NoController");
    sandbox.sexton(&["plan"]).ok().says("no controller is running");

    let mut account = sandbox.twin();
    account.act_as("sexton");
    let controller = account.controller(&[]);
    assert!(await_state(&sandbox, "cpp/p", "CannotRun").contains("restart.enabled"));
    let plan = sandbox.sexton(&["plan", "-o", "json"]).ok().says("restart.enabled");
    assert_eq!(plan.decisions(&["verdict", "reason"]), ["Block MissingRights"; 3]);
    let status = sandbox.sexton(&["status", "-o", "json"]).ok().json();
    assert_eq!(
        json!([
            status["leaders"][0]["lease"],
            status["policies"][0]["state"],
            status["stuck"][0]["state"],
            status["stuck"][0]["count"]
        ]),
        json!(["sexton", "CannotRun", "MissingRights", 3])
    );

    apply(
        &sandbox,
        "ClusterPodPolicy",
        "p",
        "rules: [{olderThan: 1d}], scope: {selector: {matchLabels: {app: wbe}}}",
    );
    assert!(await_state(&sandbox, "cpp/p", "Warning").contains("did you mean `web`?"));
    sandbox.sexton(&["pause", "--reason", "incident"]).ok();
    assert!(await_state(&sandbox, "cpp/p", "Paused").contains("incident"));
    sandbox.sexton(&["resume"]).ok();
    let ledger = sandbox.path("api/v1", "configmaps/sexton-ledger");
    sandbox.lab.api().merge_patch(&ledger, &json!({"data": {"ledger.json": "{"}})).unwrap();
    until("the ledger's fault", || {
        await_state(&sandbox, "cpp/p", "CannotRun").contains("sexton-ledger is damaged")
    });
    sandbox
        .lab
        .api()
        .merge_patch(&ledger, &json!({"data": {"ledger.json": r#"{"version":2}"#}}))
        .unwrap();
    await_state(&sandbox, "cpp/p", "Warning");
    controller.stop();
    await_state(&sandbox, "cpp/p", "Stopped");
    assert!(sandbox.sexton(&["status"]).ok().stdout.contains("none: no controller"));
}

#[test]
fn a_restart_puts_every_pod_on_record_and_an_event_on_the_workload() {
    let sandbox = Sandbox::new();
    let mut pods = sandbox.deployment("web", 3, &json!({}));
    sandbox
        .with_policies(&["run", "--once"], &policy("action: Restart, rules: [{olderThan: 0}]"))
        .ok();
    let removals = sandbox
        .sexton(&["history", "--workload", "deployments.apps/web", "-o", "json"])
        .ok()
        .json()["removals"]
        .take();
    let mut names: Vec<_> =
        removals.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    pods.sort();
    assert_eq!(names, pods);
    let [event] = &sandbox.events("Restarted")[..] else { panic!("not one Event") };
    assert_eq!(
        json!([event["regarding"]["kind"], event["regarding"]["name"]]),
        json!(["Deployment", "web"])
    );
    assert!(sandbox.events("Removed")[0]["note"].as_str().unwrap().contains("rolling restart"));
}

#[test]
fn a_back_off_is_one_line_and_one_event_and_shows_as_stuck() {
    let sandbox = Sandbox::new();
    sandbox.deployment("web", 12, &json!({}));
    // No replacement is ever Ready, and the pods that are there stay as they are.
    sandbox.create("v1", "ResourceQuota", "full", json!({"spec": {"hard": {"pods": "0"}}}));
    let resources = policy("rules: [{olderThan: 0}]")
        + &fixtures::budget("slotTimeout: 2s, limits: [{max: 1}]");
    let file = sandbox.file(&resources);
    let controller = sandbox.controller(&["-f", &file]);
    until("the back-off", || !sandbox.events("BackedOff").is_empty());
    let status = sandbox.sexton(&["status", "-f", &file, "-o", "json"]).ok().json();
    assert_eq!(
        json!([status["stuck"][0]["state"], status["stuck"][0]["count"]]),
        json!(["BackedOff", 11])
    );
    assert_eq!(controller.lines(&json!({"level": "WARN", "reason": "BackedOff"})).len(), 1);
    controller.stop();
    let regarded: Vec<_> =
        sandbox.events("BackedOff").iter().map(|it| it["regarding"]["kind"].clone()).collect();
    assert_eq!(regarded, ["Deployment"]);
}

#[test]
fn the_count_of_removals_is_whole_after_a_stop_in_the_middle() {
    let sandbox = installed();
    (0..60).for_each(|index| sandbox.dead_pod(&format!("dead-{index}")));
    apply(&sandbox, "ClusterPodPolicy", "p", super::DEAD);
    let controller = sandbox.controller(&["--qps=10"]);
    until("some removals", || removed(&sandbox).as_u64() > Some(0));
    controller.stop();
    assert_eq!(removed(&sandbox), 60 - sandbox.names().len());
}
