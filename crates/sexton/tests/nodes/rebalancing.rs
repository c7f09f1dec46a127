//! Rebalancing, with the real scheduler.

use std::collections::BTreeSet;

use fixtures::policy;
use serde_json::{Value, json};

use super::pool::{Pool, node_path};
use crate::support::sandbox::{is_ready, until};

/// Three nodes, and replicas that are all on the first, since the others come after them.
fn lopsided(apps: &[(&str, usize, &str)]) -> (Pool, [String; 3]) {
    let pool = Pool::alone(3);
    let first = pool.maker.node("old");
    for (app, count, cpu) in apps {
        pool.replicas(app, *count, cpu, json!({}));
    }
    pool.wait_for_ready_pods(apps.iter().map(|it| it.1).sum());
    let nodes = [first, pool.maker.node("old"), pool.maker.node("old")];
    until("the nodes to take pods", || {
        pool.nodes().iter().all(|it| it["spec"]["taints"].is_null())
    });
    (pool, nodes)
}

fn removals(plan: &Value) -> BTreeSet<String> {
    let going = plan["decisions"].as_array().unwrap().iter().filter(|it| it["verdict"] == "Remove");
    going.map(|it| it["name"].as_str().unwrap().into()).collect()
}

#[test]
fn the_controller_spreads_replicas_one_by_one_and_a_miss_is_remembered_after_a_crash() {
    let (mut pool, nodes) = lopsided(&[("web", 6, "100m")]);
    pool.install(&[]);
    let spec = "rules: [{name: even, misplaced: [Duplicates], for: 2s}]";
    pool.kubectl(&["apply", "-f", "-"], &policy(spec)).ok();
    pool.sandbox.act_as("sexton");
    let controller = pool.controller(&["--leader-elect=false"]);
    until("four moves", || controller.lines(&json!({"message": "moved"})).len() == 4);
    pool.wait_for_ready_pods(6);
    until("an even spread", || {
        pool.places("web", 6)
            == nodes.iter().flat_map(|it| [it.clone(), it.clone()]).collect::<Vec<_>>()
    });

    // Its template asks for more than its pods do, so a replacement comes back.
    let labels = json!({"app": "sly"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"nodeName": nodes[0], "nodeSelector": {"pool": pool.namespace}, "containers": [{"name": "app", "image": "app:1"}]}});
    for name in ["sly-0", "sly-1"] {
        pool.create("v1", "Pod", name, pod.clone());
    }
    let template = fixtures::yard::with(
        pod,
        json!({"spec": {"nodeName": null, "nodeSelector": {"first": "yes"}}}),
    );
    pool.lab
        .api()
        .merge_patch(&node_path(&nodes[0]), &json!({"metadata": {"labels": {"first": "yes"}}}))
        .unwrap();
    pool.create(
        "apps/v1",
        "ReplicaSet",
        "sly",
        json!({"spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}}),
    );
    controller
        .wait_for_line(&json!({"workload": "ReplicaSet/sly", "level": "WARN", "node": nodes[0]}));
    assert_eq!(controller.lines(&json!({"message": "removed"})).len(), 5);
    drop(controller);

    let restarted = pool.controller(&["--leader-elect=false"]);
    let held = restarted.wait_for_line(&json!({"message": "held back", "reason": "BackedOff"}));
    assert!(held["why"].as_str().unwrap().contains("landed no better"), "{held}");
    assert_eq!(pool.state("ledger")["backoffs"][0]["cause"], "LandedNoBetter");
    assert_eq!(restarted.lines(&json!({"message": "removed"})).len(), 0);
    restarted.stop();
}

#[test]
fn a_single_run_moves_the_pods_that_its_plan_showed() {
    let (pool, nodes) = lopsided(&[("a", 2, "600m"), ("b", 2, "600m"), ("c", 2, "600m")]);
    let rules = policy("rules: [{nodeUsage: {above: {cpu: 50%}}}]");
    let plan = pool.with_policies(&["plan"], &rules).ok().json();
    let (before, first) = (pool.names(), &plan["decisions"][0]);
    assert!(nodes[1..].iter().any(|it| first["destination"] == **it), "{plan}");
    assert_eq!(first["gain"], "the two nodes go from 90% and 0% of their cpu to 75% and 15%");
    let explained = pool
        .sexton(&[
            "explain",
            &format!("pod/{}", first["name"].as_str().unwrap()),
            "-f",
            &pool.file(&rules),
        ])
        .ok()
        .stdout;
    assert!(explained.contains("it would go to node-"), "{explained}");

    until("the node to be relieved", || {
        let (plan, before) = (pool.with_policies(&["plan"], &rules).ok().json(), pool.names());
        pool.with_policies(&["run", "--once"], &rules).ok();
        assert_eq!(
            before.into_iter().filter(|it| !pool.has(it)).collect::<BTreeSet<_>>(),
            removals(&plan),
            "{plan}"
        );
        pool.wait_for_ready_pods(6);

        removals(&plan).is_empty()
    });
    let left = pool
        .pods()
        .into_iter()
        .filter(|it| is_ready(it) && it["spec"]["nodeName"] == *nodes[0])
        .count();
    assert_eq!((left, before.iter().filter(|it| pool.has(it)).count()), (3, 3));
}

/// Custom resources stand in for metrics-server, which needs real kubelets to scrape.
fn serve_metrics(pool: &Pool) {
    for (plural, kind, scope) in
        [("nodes", "NodeMetrics", "Cluster"), ("pods", "PodMetrics", "Namespaced")]
    {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions =
            json!([{"name": "v1beta1", "served": true, "storage": true, "schema": schema}]);
        let metadata = json!({"name": format!("{plural}.metrics.k8s.io"), "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}});
        let spec = json!({"group": "metrics.k8s.io", "scope": scope, "names": {"plural": plural, "kind": kind}, "versions": versions});
        pool.lab
            .api()
            .post(
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                &json!({"metadata": metadata, "spec": spec}),
            )
            .unwrap();
    }
    pool.install(&[]);
}

#[test]
fn by_metrics_nothing_moves_without_them_and_one_pod_does_with_them() {
    let (mut pool, nodes) = lopsided(&[("web", 4, "200m")]);
    let rules =
        policy("rules: [{nodeUsage: {above: {cpu: 70%}, source: Metrics}}], maxUnavailable: 4");
    let blind = pool.with_policies(&["plan"], &rules).ok().json();
    assert!(
        blind["decisions"][0]["message"]
            .as_str()
            .unwrap()
            .ends_with("the cluster has no metrics API, such as metrics-server"),
        "{blind}"
    );

    serve_metrics(&pool);
    let now = &blind["at"];
    let report = |path: &str, kind: &str, name: &str, cpu: &str| {
        let usage = json!({"cpu": cpu, "memory": "1Mi"});
        let own = if kind == "PodMetrics" {
            json!({"containers": [{"usage": usage}]})
        } else {
            json!({"usage": usage})
        };
        let object = json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}, "timestamp": now});
        pool.lab.api().post(path, &fixtures::yard::with(object, own)).unwrap();
    };
    for (node, cpu) in nodes.iter().zip(["3600m", "0", "0"]) {
        report("/apis/metrics.k8s.io/v1beta1/nodes", "NodeMetrics", node, cpu);
    }
    let pods = pool.names();
    for (pod, cpu) in pods.iter().zip(["100m", "1", "2", "500m"]) {
        report(&pool.path("apis/metrics.k8s.io/v1beta1", "pods"), "PodMetrics", pod, cpu);
    }
    let snapshot = pool.file(&pool.sexton(&["snapshot"]).ok().stdout);
    assert_eq!(
        removals(&pool.with_policies(&["plan", "--snapshot", &snapshot], &rules).ok().json()),
        [pods[1].clone()].into()
    );
    let file = pool.file(&rules);
    pool.sandbox.act_as("sexton");
    let controller = pool.controller(&["-f", &file, "--leader-elect=false"]);
    controller.wait_for_line(&json!({"message": "moved"}));
    // The metrics still show the node as it was.
    assert_eq!(removals(&pool.with_policies(&["plan"], &rules).ok().json()), BTreeSet::new());
    controller.stop();
    assert_eq!(pods.iter().filter(|it| !pool.has(it)).collect::<Vec<_>>(), [&pods[1]]);
}
