//! From `scan` to a first removal, by what Sexton prints.

use std::process::Command;

use lab::Lab;
use serde_json::{Value, json};

use crate::support::command::{SEXTON, run};
use crate::support::sandbox::Sandbox;

fn types(findings: &Value) -> Vec<&str> {
    findings.as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap()).collect()
}

#[test]
fn the_printed_steps_remove_the_dead_pods_and_nothing_else_and_a_missing_right_costs_only_its_findings()
 {
    let mut sandbox = Sandbox::alone(Lab::builder().nodes(3));
    let web = sandbox.deployment("web", 1, &json!({}));
    sandbox.pdb("web", 1, 0);
    sandbox.dead_pod("dead-1");
    sandbox.dead_pod("dead-2");
    sandbox.pod("bare", json!({}));
    let all = sandbox.sexton_anywhere(&["scan", "-o", "json"]).ok().json()["findings"].take();
    assert!(
        ["DeadPods", "EmptyNodes", "BlockingPDBs", "OwnerlessPods"]
            .iter()
            .all(|it| types(&all).contains(it)),
        "{all}"
    );

    let (folder, lab) = (tempfile::tempdir().unwrap(), &sandbox.lab);
    let shell = |line: &str| {
        let mut command = Command::new("sh");
        command
            .args(["-ec", &line.replacen("sexton", SEXTON, 1)])
            .current_dir(&folder)
            .env("KUBECONFIG", lab.kubeconfig());
        run(command, "").ok().stdout
    };
    let screen = shell("sexton scan");
    let next =
        screen.lines().find(|it| it.contains("are dead")).unwrap().split_once("Next: ").unwrap().1;
    let steps: Vec<_> = shell(next)
        .lines()
        .take(8)
        .filter_map(|it| Some(it.split_once(":  ")?.1.trim().to_owned()))
        .collect();
    let [save, plan, remove, history] = &steps[..] else { panic!("{steps:?}") };
    shell(save);
    assert!(shell(plan).contains("dead-1"));
    shell(remove);
    assert!(sandbox.has("dead-1"), "each is a dry run");
    shell("grep -v dryRun: policies.yaml > live; mv live policies.yaml");
    shell(remove);
    assert_eq!(sandbox.names(), ["bare", &web[0]]);
    assert_eq!(shell(history).matches("dead-pods/finished").count(), 2);

    let rules = json!([{"apiGroups": ["", "apps"], "resources": ["pods", "replicasets", "deployments"], "verbs": ["list"]}]);
    sandbox.create("v1", "ServiceAccount", "reader", json!({}));
    sandbox.lab.api().create(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "r"}, "rules": rules})).unwrap();
    sandbox.act_as("reader");
    sandbox.sexton_anywhere(&["scan"]).fails(1, "no right to list pods or nodes");
    let account = format!("--serviceaccount={}:reader", sandbox.namespace);
    sandbox.kubectl(&["create", "clusterrolebinding", "r", "--clusterrole=r", &account], "").ok();
    crate::support::sandbox::until("the role", || {
        sandbox.sexton_anywhere(&["scan"]).code == Some(0)
    });
    let some = sandbox
        .sexton_anywhere(&["scan", "-o", "json"])
        .says("nodes could not be listed")
        .says("poddisruptionbudgets could not be listed");
    assert_eq!(types(&some.json()["findings"]), ["OwnerlessPods"]);
}
