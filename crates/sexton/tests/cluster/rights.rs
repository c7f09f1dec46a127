//! With few rights.

use std::sync::Arc;

use fixtures::{budget, policy, resource};
use lab::Lab;
use serde_json::{Value, json};

use super::ANY_AGE;
use crate::support::sandbox::{Sandbox, until};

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

    let alone = ["run", "--once", "--namespace-only", "--standalone"];
    sandbox.with_policies(&alone, &policy(ANY_AGE)).fails(1, "the ledger cannot be used");
    assert!(sandbox.has("dead"), "a run that cannot be paused removes nothing");
    let verbs = ["create", "get", "list", "watch", "update"];
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]);
    sandbox.create("rbac.authorization.k8s.io/v1", "Role", "state", json!({"rules": rules}));
    let subject = format!("--serviceaccount={}:lister", sandbox.namespace);
    let binding =
        ["create", "rolebinding", "state", "-n", &sandbox.namespace, "--role=state", &subject];
    sandbox.kubectl(&binding, "").ok();
    sandbox.with_policies(&alone[..3], &policy(ANY_AGE)).fails(1, "--standalone");
    assert!(sandbox.has("dead"), "nor does one that cannot see the cluster's limits");
    until("one that stands alone to act", || {
        sandbox.with_policies(&alone, &policy(ANY_AGE)).code == Some(0)
    });
    assert!(!sandbox.has("dead"));
    assert!(sandbox.state("ledger").is_object(), "which is how `sexton pause` finds it");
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
    assert_eq!(plan.json()["unchecked"], json!(["budgets", "nodes", "pause"]));

    sandbox.act_as("sexton");
    let controller = sandbox.controller(&flags);
    until("the restart", || !sandbox.has(&old[0]));
    until("its status", || {
        sandbox.list("apis/sexton.dev/v1alpha1", "podpolicies")[0]["status"]["removed"] == 1
    });
    assert_eq!(controller.lines(&json!({"level": "WARN"})), [] as [Value; 0]);
    controller.stop();
    assert_eq!(sandbox.events("Removed").len(), 1);
}

#[test]
fn a_confined_controller_obeys_the_clusters_budgets_and_the_keeps_on_nodes() {
    let admin = Sandbox::on(Arc::new(Lab::builder().controllers(false).start().unwrap()), true);
    admin.install(&["--namespace-only"]);
    admin.kubectl(&["apply", "-f", "-"], &budget("limits: [{max: 0}]")).ok();
    admin.kubectl(&["annotate", "node", "node-0", "sexton.dev/keep=true"], "").ok();
    admin.pod("live", json!({}));

    let mut confined = admin.twin();
    confined.act_as("sexton");
    let file = admin.file(&policy(&format!("{ANY_AGE}, allow: [Ownerless]")));
    let controller = confined.controller(&["--namespace-only", "-f", &file]);
    controller.wait_for_line(&json!({"pod": "live", "reason": "Keep"}));
    admin.kubectl(&["annotate", "node", "node-0", "sexton.dev/keep-"], "").ok();
    controller.wait_for_line(&json!({"pod": "live", "reason": "Budget"}));
    admin.kubectl(&["delete", "budget", "b"], "").ok();
    until("it to go", || !admin.has("live"));
    assert_eq!(controller.lines(&json!({"level": "WARN"})), [] as [Value; 0]);
}

#[test]
fn it_says_which_rights_are_missing_and_what_grants_them_before_it_begins() {
    let mut sandbox = Sandbox::alone(Lab::builder().controllers(false).nodes(0));
    sandbox.install(&["--with-nodes"]);
    // What an earlier release's roles did not have.
    for (role, newer) in [("sexton", "configmaps"), ("sexton-nodes", "deployments")] {
        let path = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{role}");
        let mut role = sandbox.lab.api().get(&path).unwrap();
        role["rules"].as_array_mut().unwrap().retain(|it| it["resources"] != json!([newer]));
        sandbox.lab.api().put(&path, &role).unwrap();
    }
    sandbox.act_as("sexton");
    let spec = "selector: {matchLabels: {pool: a}}, expireAfter: 1d, provider: {deleteNode: {}}";
    sandbox.kubectl(&["apply", "-f", "-"], &resource("NodePolicy", "a", spec)).ok();
    let log = sandbox.controller(&[]).lines(&json!({}));
    let early = log.iter().take_while(|line| line["message"] != "started");
    let said = early.filter(|line| line["message"] == "missing rights").map(|it| &it["why"]);
    assert_eq!(
        said.collect::<Vec<_>>(),
        [
            "removing pods needs the right to list configmaps/sexton-pause, watch configmaps/sexton-pause: \
             apply this release's `sexton manifests`, or its chart",
            "surging a Deployment's only replica in a drain needs the right to get deployments.apps, patch deployments.apps: \
             apply this release's `sexton manifests --with-nodes`, or its chart with nodes.enabled",
        ]
    );
}
