//! Real Helm, a real kubelet, and the chart's own pods and rights.

use std::path::Path;

use lab::{Image, Lab};
use serde_json::{Value, json};

use crate::support::command::{SEXTON, run};
use crate::support::sandbox::{Sandbox, eventually, until};

const PODS: &str = "/api/v1/namespaces/sexton-system/pods";

#[test]
#[ignore = "needs root and containerd"]
fn helm_installs_two_restricted_replicas_that_remove_a_pod_and_show_it_in_their_metrics() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(1).real_node(true));
    let lab = &sandbox.lab;
    lab.load_image(
        &Image::sexton("lab.test/sexton:1", Path::new(SEXTON), &[]).unwrap().archive().unwrap(),
    )
    .unwrap();
    let metadata = json!({"name": "sexton-system", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    lab.api()
        .create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
        .unwrap();
    let helm = |args: &[&str], values: &str| {
        let mut command = super::helm(lab.command(lab::helm().unwrap()), lab.dir());
        command.args(args).arg("--namespace=sexton-system");
        run(command, values)
    };
    // The image has no zone files, so the schedule needs those in the binary.
    let values = "
image: {repository: lab.test/sexton, tag: '1', pullPolicy: Never}
nodeSelector: {kubernetes.io/hostname: real-0}
policies:
  - {kind: ClusterPodPolicy, name: tidy, spec: {rules: [{name: evicted, status: [Evicted]}], schedule: '* * * * * *', timeZone: Asia/Kolkata}}";
    let install = ["upgrade", "--install", "sexton", "charts/sexton", "--values=-"];
    helm(&install, values).ok();
    sandbox
        .kubectl(
            &["rollout", "status", "deployment/sexton", "-n", "sexton-system", "--timeout=3m"],
            "",
        )
        .ok();

    sandbox.dead_pod("dead");
    until("the pod to go", || !sandbox.has("dead"));
    let scrape = |pod: &Value| {
        let path =
            format!("{PODS}/{}:8080/proxy/metrics", pod["metadata"]["name"].as_str().unwrap());
        sandbox.kubectl(&["get", "--raw", &path], "").ok().stdout
    };
    let counted = format!(
        r#"sexton_removals_total{{kind="Pod",policy="tidy",rule="evicted",namespace="{}",owner_kind="Pod",action="Delete",outcome="Removed"}} 1"#,
        sandbox.namespace
    );
    let replicas = || lab.api().get(PODS).unwrap()["items"].as_array().unwrap().clone();
    let metrics = eventually("the removal in the metrics", || {
        Some(replicas().iter().map(scrape).collect::<Vec<_>>())
            .filter(|all| all.concat().contains(&counted))
    });
    let leads = |it: &&String| it.contains(r#"sexton_leader{state_namespace="sexton-system"} 1"#);
    assert_eq!((metrics.len(), metrics.iter().filter(leads).count()), (2, 1));
    let explain = || {
        let mut command = lab.command(SEXTON);
        command.args(["explain", "pod/dead"]);
        run(command, "")
    };
    until("the removal in the history", || explain().stdout.contains("policy tidy, rule evicted"));
    let log = sandbox
        .kubectl(
            &["logs", "-n", "sexton-system", "-l", "app.kubernetes.io/name=sexton", "--tail=-1"],
            "",
        )
        .ok()
        .stdout;
    assert!(log.contains("standing by") && !log.contains("forbidden"), "{log}");

    let misspelt = helm(&install, &values.replace("rules:", "scop: {namespaces: [a]}, rules:"));
    assert!(misspelt.code == Some(1) && misspelt.stderr.contains("scop"), "{misspelt:?}");
    helm(&["uninstall", "sexton"], "").ok();
    until("its pods to go", || replicas().is_empty());
    explain().ok();
}
