//! With few rights.

use std::sync::Arc;

use lab::Lab;
use serde_json::{Value, json};

use super::ANY_AGE;
use crate::support::sandbox::{Sandbox, until};
use crate::support::{budget, policy, resource};

fn bind(sandbox: &mut Sandbox, account: &str, role: &str) {
    let subject = format!("--serviceaccount={}:{account}", sandbox.namespace);
    sandbox
        .kubectl(
            &["create", "rolebinding", account, "-n", &sandbox.namespace, "--role", role, &subject],
            "",
        )
        .ok();
    sandbox.act_as(account);
    until("the rights to take effect", || sandbox.sexton(&["snapshot"]).code == Some(0));
}

#[test]
fn plan_needs_only_to_list_pods_and_says_what_it_could_not_check() {
    let mut sandbox = Sandbox::new();
    sandbox.dead_pod("dead");
    sandbox.act_as("nobody");
    sandbox.with_policies(&["plan"], &policy(ANY_AGE)).fails(1, "cannot read pods");
    let rules =
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch", "delete"]}]);
    sandbox.create("rbac.authorization.k8s.io/v1", "Role", "pods", json!({"rules": rules}));
    bind(&mut sandbox, "lister", "pods");

    let plan = sandbox.with_policies(&["plan"], &policy(ANY_AGE)).ok();
    assert_eq!(plan.decisions(&["name", "verdict"]), ["dead Remove"]);
    for name in ["namespaces", "nodes", "poddisruptionbudgets", "ledger"] {
        assert!(
            plan.json()["unchecked"].as_array().unwrap().contains(&Value::from(name)),
            "{name}"
        );
    }
    sandbox.sexton(&["plan"]).ok().says("podpolicies could not be read, so a run may remove");
    sandbox
        .with_policies(&["run", "--once"], &policy(ANY_AGE))
        .fails(1, "the view of namespaces is missing");
    assert!(sandbox.has("dead"), "a run that cannot see a keep removes nothing");
    sandbox.with_policies(&["run", "--once", "--namespace-only"], &policy(ANY_AGE)).ok();
    assert!(!sandbox.has("dead"));
}

#[test]
fn one_namespaces_roles_are_enough_to_preview_and_to_run() {
    // CRDs that appear on the shared control plane would disturb the other tests there.
    let mut sandbox = Sandbox::on(Arc::new(Lab::builder().start().unwrap()), true);
    sandbox.install(&["--namespace-only", "--with-restart"]);
    let old = sandbox.deployment("web", 1, &json!({}));
    super::workloads::mark_old(&sandbox, &old);
    let spec = resource("PodPolicy", "own", &format!("{}, action: Restart", super::workloads::OLD));
    sandbox.kubectl(&["apply", "-n", &sandbox.namespace, "-f", "-"], &spec).ok();
    let flags = ["--namespace-only", "--pod-policy-allow", "Restart"];

    bind(&mut sandbox, "viewer", "sexton-viewer");
    let plan = sandbox.sexton(&[&["plan", "-o", "json"], &flags[..]].concat()).ok();
    assert_eq!(plan.decisions(&["action", "verdict"]), ["Restart Remove"]);
    assert_eq!(plan.json()["unchecked"], json!(["budgets", "nodes"]));

    sandbox.act_as("sexton");
    let controller = sandbox.controller(&flags);
    until("the restart", || !sandbox.has(&old[0]));
    until("its status", || {
        sandbox.list("apis/sexton.dev/v1alpha1", "podpolicies")[0]["status"]["removed"] == 1
    });
    let warnings = controller.lines(&json!({"level": "WARN"}));
    assert_eq!(warnings.iter().map(|it| &it["topic"]).collect::<Vec<_>>(), ["budgets"]);
    controller.stop();
    assert_eq!(sandbox.events("Removed").len(), 1);
}

#[test]
fn it_says_where_a_budget_or_a_pause_may_not_reach_a_confined_controller() {
    let admin = Sandbox::on(Arc::new(Lab::builder().nodes(0).start().unwrap()), true);
    admin.install(&["--namespace-only"]);
    admin.kubectl(&["apply", "-f", "-"], &budget("limits: [{max: 0}]")).ok();
    admin.sexton(&["plan", "--namespace-only"]).ok().says("only if it has been given the right");
    admin.sexton(&["pause"]).ok().says("no controller holds a Lease");

    let mut confined = admin.twin();
    confined.act_as("sexton");
    let controller = confined.controller(&["--namespace-only"]);
    controller.wait_for_line(&json!({"level": "WARN", "topic": "budgets"}));
    controller.wait_for_line(&json!({"message": "leading"}));
    assert_eq!(admin.sexton(&["pause"]).ok().stderr, "");
    controller.stop();
}
