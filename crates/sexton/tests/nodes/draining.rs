//! `sexton drain` and `undrain`, on a real control plane that has nothing of Sexton's installed.

use std::process::{Child, Stdio};
use std::sync::Arc;

use fixtures::resource;
use serde_json::json;

use super::observer::{Faults, observe};
use super::pool::{Pool, is_cordoned, true_conditions};
use crate::support::proxy::Proxy;
use crate::support::sandbox::{is_ready, signal, until};

/// A node with the only replica of `shop` and both of `web`, and an empty one.
fn two_nodes(pool: &Pool, annotations: &serde_json::Value) -> (String, String) {
    let full = pool.maker.node("old");
    pool.workload("Deployment", "shop", Some(1), json!({}));
    pool.workload("Deployment", "web", Some(2), annotations.clone());
    pool.wait_for_ready_pods(3);
    (full, pool.maker.node("old"))
}

/// A drain that has evicted one pod of `web`, and waits for a replacement that is not Ready.
fn halfway(pool: &Pool) -> (String, Child) {
    let (full, spare) = two_nodes(pool, &json!({"lab.sexton.dev/ready-after": "4"}));
    let mut command = pool.command(&["drain", &full]);
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    pool.lab.adopt(child.id());
    until("a pod to move", || {
        pool.maker.pods_on(&spare).iter().any(|it| it["metadata"]["labels"]["app"] == "web")
    });
    (full, child)
}

#[test]
fn a_drain_shows_its_plan_keeps_each_service_up_and_holds_its_node_until_undrain() {
    let mut pool = Pool::new();
    let (full, spare) = two_nodes(&pool, &json!({}));
    let faults = Faults::default();
    let seen = Arc::clone(&faults);
    observe(&pool, pool.path("api/v1", "pods"), move |pods| {
        let is_down = |app: &&str| {
            !pods.values().any(|it| it["metadata"]["labels"]["app"] == *app && is_ready(it))
        };
        seen.lock().unwrap().extend(["shop", "web"].into_iter().filter(is_down).map(String::from));
    });
    let proxy = Proxy::interpose(&mut pool.sandbox, |_| lab::Fate::Pass);

    let planned = pool.sexton(&["drain", &full, "--dry-run"]).ok().stdout;
    assert_eq!(planned.lines().filter(|it| it.contains(&spare)).count(), 3, "{planned}");
    assert_eq!(
        proxy
            .requests(|it| !it.line.starts_with("GET") && !it.line.contains("accessreviews"))
            .len(),
        0
    );

    let ran = pool.sexton(&["drain", &full, "--reason", "new disk", "--ignore-daemonsets"]).ok();
    assert!(
        ran.stdout.starts_with(&planned) && ran.stdout.ends_with(&format!("node/{full} drained\n")),
        "{ran:?}"
    );
    assert!(pool.maker.pods_on(&full).is_empty() && is_cordoned(&pool.node(&full)));
    assert_eq!(*faults.lock().unwrap(), [] as [String; 0]);
    assert_eq!(true_conditions(&pool.node(&full)), ["Drained", "MaintenanceInProgress"]);
    assert!(pool.sexton(&["drain", &full]).ok().stdout.contains("is drained already"));

    assert_eq!(pool.sexton(&["undrain", &full]).ok().stdout, format!("node/{full} undrained\n"));
    let node = pool.node(&full);
    assert!(
        pool.is_unmarked(&full)
            && !is_cordoned(&node)
            && true_conditions(&node).is_empty()
            && pool.retirements().is_empty()
    );
    pool.sexton(&["drain", &full]).ok();
    let history = pool.sexton(&["history", "-o", "json"]).ok().json();
    assert_eq!(
        history["removals"].as_array().unwrap().iter().filter(|it| it["name"] == *full).count(),
        2
    );
}

#[test]
fn a_blocked_node_is_not_touched_and_kubectls_flags_lift_what_they_do_there() {
    let pool = Pool::new();
    let (full, _) = two_nodes(&pool, &json!({}));
    let spec = json!({"nodeName": full, "volumes": [{"name": "data", "emptyDir": {}}]});
    pool.pod(
        "bare",
        json!({"metadata": {"annotations": {"lab.sexton.dev/kubelet": null}}, "spec": spec}),
    );
    pool.wait_for_ready_pods(4);
    let (before, pods) = (pool.node(&full), pool.names());
    pool.sexton(&["drain", &full]).fails(1, "--allow Ownerless");
    pool.sexton(&["drain", &full, "nowhere"]).fails(1, "there is no node nowhere");
    assert_eq!((pool.node(&full), pool.names(), pool.retirements()), (before, pods, Vec::new()));

    pool.max_unavailable("web", 0);
    let script = [
        "drain",
        &full,
        "--force",
        "--delete-emptydir-data",
        "--ignore-daemonsets=true",
        "--grace-period",
        "5",
    ];
    until("the PodDisruptionBudget to block it", || {
        pool.sexton(&[&script[..], &["--dry-run=client"]].concat()).code == Some(1)
    });
    pool.sexton(
        &[&script[..], &["--disable-eviction", "--timeout=300s", "--request-timeout=30s"]].concat(),
    )
    .ok();
    assert!(pool.maker.pods_on(&full).is_empty());
}

#[test]
fn a_drained_node_holds_its_slot_and_kubectl_uncordon_frees_it() {
    let pool = Pool::new();
    let nodes = ["old"; 3].map(|it| pool.maker.node(it));
    let scope = format!("scope: {{selector: {{matchLabels: {{pool: {}}}}}}}", pool.namespace);
    let budget = pool.file(&resource(
        "Budget",
        "nodes",
        &format!("target: Nodes, {scope}, limits: [{{max: 1}}]"),
    ));
    pool.sexton(&["drain", &nodes[0], "-f", &budget]).ok();
    pool.sexton(&["drain", &nodes[1], "-f", &budget, "--timeout=2s"])
        .fails(1, "was not begun in 2s (Budget)");
    assert!(!is_cordoned(&pool.node(&nodes[1])));

    pool.kubectl(&["uncordon", &nodes[0]], "").ok();
    pool.sexton(&["drain", &nodes[1], "-f", &budget]).ok();
    let first = pool.node(&nodes[0]);
    assert!(
        pool.is_unmarked(&nodes[0]) && !is_cordoned(&first) && true_conditions(&first).is_empty(),
        "{first}"
    );
}

#[test]
fn ctrl_c_puts_the_node_back() {
    let pool = Pool::new();
    let (full, child) = halfway(&pool);
    signal(&child, "INT");
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130), "{output:?}");
    let node = pool.node(&full);
    assert!(
        pool.is_unmarked(&full) && !is_cordoned(&node) && true_conditions(&node).is_empty(),
        "{node}"
    );
    assert!(pool.retirements().is_empty() && !pool.maker.pods_on(&full).is_empty());
    pool.sexton(&["drain", &full]).ok();
}

#[test]
fn the_same_command_goes_on_after_a_kill() {
    let pool = Pool::new();
    let (full, mut child) = halfway(&pool);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_cordoned(&pool.node(&full)));
    let ran = pool.sexton(&["drain", &full]).ok();
    assert!(
        ran.stdout.contains("goes on from Evicting") && pool.maker.pods_on(&full).is_empty(),
        "{ran:?}"
    );
    assert!(pool.node_events(&full, "DrainUndone").is_empty());
}
