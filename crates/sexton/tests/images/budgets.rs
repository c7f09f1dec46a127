//! Image runs under budgets, freezes and the pause.

use fixtures::resource;
use serde_json::{Value, json};

use super::controller::budget;
use super::fleet::{Fate, Fleet, JOBS, OWN, exceptions};
use super::{UNUSED, policy};
use crate::support::sandbox::until;

#[test]
fn budgets_and_the_pause_hold_workers_back_and_a_changed_policy_stops_its_own() {
    let fleet = Fleet::of(4);
    for (node, zone) in [("node-0", "b"), ("node-1", "a"), ("node-2", "b"), ("node-3", "a")] {
        fleet.patch_node(node, &json!({"metadata": {"labels": {"zone": zone}}}));
    }
    fleet.apply(&budget("limits: [{max: 0, reasons: [all]}]"));
    let controller = fleet.controller(&["--metrics-listen", "127.0.0.1:0"]);
    fleet.set_policy(UNUSED);
    fleet.wait_for_message("p-1", "the budget b allows 0 at once, for all");
    fleet.sandbox.sexton(&["pause", "--reason", "incident"]).ok();
    fleet.wait_for_message("p-1", "paused until `sexton resume`: incident");
    fleet.apply(&budget("groupBy: {label: zone}, oneGroupAtATime: true, limits: [{max: '100%'}]"));
    until("the budget's status", || fleet.status("budgets/b")["observedGeneration"] == 2);
    assert_eq!(fleet.seen().most, [0, 0]);
    fleet.sandbox.sexton(&["resume"]).ok();
    fleet.wait_for_workers_on(&["node-1", "node-3"]);
    fleet.wait_for_message("p-1", "is busy with zone=a");
    until("the budget's holders", || fleet.status("budgets/b")["holders"][1]["name"] == "node-3");
    assert_eq!(fleet.status("budgets/b")["allowed"], 2);

    // What a worker is to keep has changed, so it must not go on. What it had removed is logged.
    let slow = fleet.slow_to_stop();
    fleet.set_policy(&format!("{UNUSED}, keep: [precious]"));
    fleet.wait_for_message("p-1", "its policy has changed");
    fleet.stop_with(&slow, Fate::succeeds());
    controller.wait_for_line(&json!({"message": "removed", "run": "p-1", "node": "node-1"}));
    until("workers with the new order", || {
        let pods = fleet.at_work();
        pods.len() == 2 && pods.iter().all(|pod| pod["spec"].to_string().contains("precious"))
    });
    // A worker that a pause cut short is no failure, and its node is visited again.
    fleet.play(|_| Fate::Reports(json!({"paused": true})));
    let status = fleet.finish("p-2", |_| Fate::succeeds());
    assert_eq!(
        (&status["counts"]["succeeded"], &status["nodes"][1]["attempts"]),
        (&json!(4), &json!(2))
    );
    assert_eq!(fleet.seen().most[0], 2);
    controller.wait_for_line(&json!({"message": "image run ended", "run": "p-2"}));
    let metrics = controller.metrics();
    for line in [
        r#"sexton_removals_total{kind="Image",policy="p",rule="all",namespace="",owner_kind="",action="Remove",outcome="Removed"} 5"#,
        r#"sexton_image_removed_bytes_total{policy="p"} 5000"#,
        r#"sexton_image_nodes_total{policy="p",outcome="Succeeded"} 4"#,
        r#"sexton_image_runs_total{policy="p",outcome="Cancelled"} 1"#,
    ] {
        assert!(metrics.contains(line), "no {line} in:\n{metrics}");
    }

    // Deleting a run stops it, and does not start it again.
    fleet.set_policy(&format!("{UNUSED}, keep: [other]"));
    fleet.wait_for_workers_on(&["node-1", "node-3"]);
    let slow = fleet.slow_to_stop();
    fleet.sandbox.lab.api().delete(&format!("{OWN}/imageruns/p-3")).unwrap();
    fleet.stop_with(&slow, Fate::succeeds());
    controller.wait_for_line(&json!({"message": "removed", "run": "p-3"}));
    until("its slots to be freed", || {
        fleet.sandbox.state_key("image-ledger", "ledger")["slots"] == json!([])
    });
    assert_eq!((fleet.items(&format!("{OWN}/imageruns")).len(), fleet.items(JOBS).len()), (2, 0));
}

#[test]
fn a_frozen_pool_holds_up_neither_the_other_nodes_nor_their_next_run() {
    let fleet = Fleet::of(3);
    fleet.patch_node("node-1", &json!({"metadata": {"labels": {"pool": "gpu"}}}));
    fleet.apply(&budget("scope: {selector: {matchLabels: {pool: gpu}}}, limits: [{max: 0}]"));
    let controller = fleet.controller(&[]);
    fleet.set_policy(&format!("schedule: '@every 10s', {UNUSED}"));
    for run in ["p-1", "p-2"] {
        assert_eq!(exceptions(&fleet.finish(run, |_| Fate::succeeds())), ["node-1 Skipped Held"]);
    }
    controller.stop();

    // Under a rate, each run goes on from where the last left off.
    let file = resource("ImagePolicy", "by-hand", UNUSED);
    let args = ["run", "--once", "--worker-image", "lab.test/sexton:1"];
    fleet.sandbox.kubectl(&["delete", "budget/b", "imagepolicy/p"], "").ok();
    for (number, node) in [(1, "node-0"), (2, "node-1"), (3, "node-2")] {
        let rate = budget(&format!("limits: [{{max: {number}, per: 1h}}]"));
        let status = std::thread::scope(|scope| {
            scope.spawn(|| fleet.sandbox.with_policies(&args, &[file.clone(), rate].concat()).ok());
            fleet.finish(&format!("by-hand-file-{number}"), |_| Fate::succeeds())
        });
        assert_eq!(status["images"][0]["nodes"], json!([node]));
    }
}

#[test]
fn a_worker_is_critical_only_under_disk_pressure_with_a_place_for_it_and_a_freeze_stops_it() {
    let fleet = Fleet::of(3);
    let conditions =
        json!([{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": "True"}]);
    fleet.sandbox.pod("resident", json!({"spec": {"nodeName": "node-2"}}));
    for (node, pods) in [("node-1", "110"), ("node-2", "1")] {
        let status = json!({"conditions": conditions, "allocatable": {"pods": pods}});
        fleet.patch_node(&format!("{node}/status"), &json!({"status": status}));
    }
    until("Kubernetes' own taint", || {
        fleet.get("/api/v1/nodes/node-1")["spec"]["taints"].is_array()
    });
    let _controller = fleet.controller(&[]);
    let worker = "worker: {retries: 0, tolerations: [{key: gpu, operator: Exists}]}";
    fleet.apply(&[budget("limits: [{max: 3}]"), policy(&format!("{UNUSED}, {worker}"))].concat());
    fleet.wait_for_workers_on(&["node-0", "node-1", "node-2"]);
    let standing = |pod: &Value| {
        let spec = &pod["spec"];
        json!([spec["priorityClassName"], spec["containers"][0]["resources"]["requests"]["memory"]])
    };
    assert_eq!(
        fleet.at_work().iter().map(standing).collect::<Value>(),
        json!([[null, "32Mi"], ["system-cluster-critical", "0"], [null, "32Mi"]])
    );

    fleet.apply(&budget("limits: [{max: 0}]"));
    fleet.wait_for_workers_on(&[]);
    fleet.apply(&budget("limits: [{max: 3}]"));
    assert_eq!(fleet.finish("p-1", |_| Fate::succeeds())["counts"]["succeeded"], 3);
}

#[test]
fn a_rate_does_not_start_again_when_the_image_ledger_is_deleted() {
    let fleet = Fleet::of(1);
    fleet.apply(&budget("limits: [{max: 1, per: 1h}]"));
    let controller = fleet.controller(&[]);
    fleet.set_policy(UNUSED);
    fleet.finish("p-1", |_| Fate::succeeds());
    let ledger = fleet.sandbox.path("api/v1", "configmaps/sexton-image-ledger");
    fleet.sandbox.lab.api().delete(&ledger).unwrap();
    fleet.set_policy(&format!("{UNUSED}, successRatio: 0.5"));
    controller.wait_for_line(&json!({"level": "WARN", "name": "sexton-image-ledger"}));
    until("the next run to wait for the rate", || {
        let waits = |run: &Value| {
            run["status"]["message"]
                .as_str()
                .is_some_and(|it| it.starts_with("waiting: the budget b"))
        };
        fleet.items(&format!("{OWN}/imageruns")).iter().any(waits)
    });
    assert!(fleet.sandbox.lab.api().find(&ledger).unwrap().is_some());
}
