//! The chart, as real Helm renders it.

use std::collections::BTreeMap;
use std::process::Command;

use fixtures::objects::merge;
use serde_json::{Value, json};
use sexton_api::input::{SourceFile, documents};

use crate::support::command::{Ran, offline, run};
use crate::support::repository;

fn helm(args: &[&str], values: &str) -> Ran {
    let home = tempfile::tempdir().unwrap();
    let mut command = super::helm(Command::new(lab::helm().unwrap()), home.path());
    command.args(args).args([
        "charts/sexton",
        "--namespace=ops",
        "--set=image.repository=r.test/sexton",
        "--values=-",
    ]);
    command.env("KUBECONFIG", "no-such-kubeconfig");
    run(command, values)
}

fn template(values: &str) -> Ran {
    helm(&["template", "sexton"], values)
}

/// By kind, namespace and name, without what only Helm has.
fn objects(ran: Ran) -> BTreeMap<String, Value> {
    let all = documents(&SourceFile { name: "output".into(), text: ran.ok().stdout }).unwrap();
    let keyed = all.into_iter().map(|(_, mut it)| {
        merge(&mut it, json!({"metadata": {"labels": {"app.kubernetes.io/instance": null, "app.kubernetes.io/version": null}}}));
        (format!("{} {} {}", it["kind"], it["metadata"]["namespace"], it["metadata"]["name"]).replace('"', ""), it)
    });
    keyed.collect()
}

#[test]
fn the_chart_and_sexton_manifests_give_the_same_objects() {
    let monitoring =
        "monitoring: {serviceMonitor: true, prometheusRule: true, grafanaDashboard: true}";
    for (values, flags) in [
        ("{}", ""),
        (
            "{replicas: 3, restart: {enabled: true}, nodes: {enabled: true}, notifications: {enabled: true}}",
            "--replicas=3 --with-restart --with-nodes --with-notifications",
        ),
        (
            "{images: {enabled: true, workerNamespace: w}, eraser: {enabled: true}}",
            "--with-images --worker-namespace=w --with-eraser",
        ),
        (
            "{namespaceOnly: true, restart: {enabled: true}}",
            "--namespace-only --namespace=ops --with-restart",
        ),
        (
            "{namespaceOnly: true, standalone: true}",
            "--namespace-only --namespace=ops --standalone",
        ),
        (monitoring, "--with-monitoring"),
        ("{nodes: {enabled: true}, reboots: {enabled: true}}", "--with-nodes --with-reboots"),
        (
            "{nodes: {enabled: true}, reboots: {enabled: true, agentNamespace: a, sentinel: /run/kernel/stale}}",
            "--with-nodes --with-reboots --agent-namespace=a --sentinel=/run/kernel/stale",
        ),
    ] {
        let image = concat!("--image=r.test/sexton:", env!("CARGO_PKG_VERSION"));
        let args: Vec<_> = ["manifests", "--state-namespace=ops", image]
            .into_iter()
            .chain(flags.split_whitespace())
            .collect();
        let mut printed = objects(offline(&args, ""));
        // Helm has the CRDs in a folder, and makes the release's namespace itself. Eraser's is not the chart's to own.
        printed.retain(|key, _| {
            !["CustomResourceDefinition", "Namespace null ops", "Namespace null eraser"]
                .iter()
                .any(|it| key.starts_with(it))
        });
        let rendered = objects(template(values));
        assert_eq!(
            rendered.keys().collect::<Vec<_>>(),
            printed.keys().collect::<Vec<_>>(),
            "{values}"
        );
        for (key, object) in &rendered {
            assert_eq!(*object, printed[key], "{key} with {values}");
        }
    }
    let crds =
        std::fs::read_to_string(repository().join("charts/sexton/crds/sexton.yaml")).unwrap();
    assert!(
        crds == offline(&["manifests", "--only=crds"], "").stdout,
        "write `sexton manifests --only crds` to charts/sexton/crds/sexton.yaml"
    );
}

#[test]
fn by_default_it_may_change_only_pods_and_its_own_state_and_has_no_policy() {
    let rendered = objects(template("{}"));
    // What is added to the built-in roles is for people.
    let own = rendered.values().filter(|it| it["metadata"]["name"] != "sexton-edit");
    let rules = own.flat_map(|it| it["rules"].as_array().into_iter().flatten());
    let changes = rules.filter(|it| {
        it["verbs"]
            .as_array()
            .unwrap()
            .iter()
            .any(|verb| !["get", "list", "watch"].iter().any(|it| verb == it))
    });
    let mut resources: Vec<_> = changes
        .flat_map(|it| it["resources"].as_array().unwrap())
        .map(|it| it.as_str().unwrap())
        .collect();
    resources.retain(|it| !it.ends_with("/status"));
    resources.dedup();
    assert_eq!(
        resources,
        ["pods", "pods/eviction", "events", "namespacereports", "configmaps", "leases"]
    );
    assert!(
        !json!(rendered).to_string().contains("secrets")
            && !json!(rendered).to_string().contains('*')
    );
    assert!(rendered.values().all(|it| it["apiVersion"] != "sexton.dev/v1alpha1"));
    assert!(
        objects(template("{namespaceOnly: true, standalone: true}"))
            .values()
            .all(|it| it["metadata"]["namespace"] == "ops")
    );
    helm(&["lint", "--strict"], "{}").ok();
}

#[test]
fn a_role_and_variables_reach_the_controller() {
    let rendered = objects(template(
        "{serviceAccount: {annotations: {eks.amazonaws.com/role-arn: r}}, extraEnv: [{name: AWS_REGION, value: eu-west-1}]}",
    ));
    assert_eq!(
        rendered["ServiceAccount ops sexton"]["metadata"]["annotations"],
        json!({"eks.amazonaws.com/role-arn": "r"})
    );
    assert_eq!(
        rendered["Deployment ops sexton"]["spec"]["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "AWS_REGION", "value": "eu-west-1"}])
    );
}

#[test]
fn policies_as_values_arrive_as_they_were_written() {
    let spec = json!({"scope": {"annotations": {"a": "{{ .Release.Name }} \"<\n"}}, "rules": [{"olderThan": "1d"}], "keepNewest": 1_000_000});
    let ran = template(
        &json!({"policies": [{"kind": "PodPolicy", "name": "123", "spec": spec}]}).to_string(),
    )
    .ok();
    offline(&["validate", "-f", "-"], &ran.stdout).ok();
    assert_eq!(objects(ran)["PodPolicy ops 123"]["spec"], spec);
}

#[test]
fn every_flag_and_file_that_the_chart_can_pass_is_one_that_run_takes() {
    let values = "{images: {enabled: true, workerConfig: {imagePullPolicy: Never}}, eraser: {enabled: true}, listenAddress: '::', \
        extender: {enabled: true, tlsSecret: tls}, podPolicyAllow: [Delete, allow], log: {format: text, level: debug}, extraArgs: [--qps=5]}";
    let rendered = objects(template(values));
    let pod = &rendered["Deployment ops sexton"]["spec"]["template"]["spec"];
    assert_eq!(
        json!([pod["volumes"][0]["configMap"]["name"], pod["volumes"][1]["secret"]["secretName"]]),
        json!(["sexton-worker-config", "tls"])
    );
    let args =
        pod["containers"][0]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let args: Vec<_> = args
        .map(|it| if it.starts_with("--worker-config") { "--worker-config=-" } else { it })
        .collect();
    let config =
        rendered["ConfigMap ops sexton-worker-config"]["data"]["workers.json"].as_str().unwrap();
    // The certificate is the last thing that it reads before it connects.
    offline(&args, config).fails(2, "/etc/sexton/extender/");
}

#[test]
fn a_mistake_in_the_values_stops_helm_and_is_named() {
    let policy = |kind, rest| format!("policies: [{{kind: {kind}, name: p, {rest}}}]");
    let rules = "spec: {rules: [{olderThan: 1d}]}";
    for (values, words) in [
        ("namespaceonly: true".into(), "namespaceonly"),
        ("replicas: two".into(), "replicas"),
        (
            "{namespaceOnly: true, nodes: {enabled: true}}".into(),
            "nodes.enabled needs the whole cluster",
        ),
        ("standalone: true".into(), "needs namespaceOnly"),
        ("eraser: {enabled: true}".into(), "needs images.enabled"),
        (policy("NodePolicy", "spec: {expireAfter: 1d}"), "needs nodes.enabled"),
        (policy("PodPolicy", "spec: {action: Restart}"), "needs restart.enabled"),
        (
            policy("PodPolicy", "spec: {scope: {selector: null}}"),
            "spec.scope.selector has no value",
        ),
        (policy("PodPolicy", "spec: {rules: [{for: null}]}"), "spec.rules.0.for has no value"),
        (
            policy("ClusterPodPolicy", &format!("namespace: shop, {rules}")),
            "is for the whole cluster",
        ),
        (policy("ClusterPodPolicy", rules) + "\nnamespaceOnly: true", "would be ignored"),
    ] {
        template(&values).fails(1, words);
    }
}
