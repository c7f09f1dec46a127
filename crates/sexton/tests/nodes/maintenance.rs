//! A Maintenance and an interruption on a real control plane, with only the rights of the manifests.

use fixtures::resource;
use serde_json::{Value, json};

use super::pool::{Pool, is_cordoned, node_path, true_conditions};
use crate::support::command::Ran;
use crate::support::sandbox::{eventually, time, until};

fn installed(nodes: usize) -> Pool {
    let mut pool = Pool::alone(nodes);
    for part in ["crds", "rbac"] {
        pool.install(&["--only", part, "--with-nodes"]);
    }
    pool.sandbox.act_as("sexton");
    pool
}

fn apply(pool: &Pool, kind: &str, name: &str, spec: &str) -> Ran {
    pool.kubectl(&["apply", "-f", "-"], &resource(kind, name, spec))
}

fn status_in(pool: &Pool, phase: &str) -> Value {
    eventually(phase, || {
        let status =
            pool.lab.api().get("/apis/sexton.dev/v1alpha1/maintenances/rack").unwrap()["status"]
                .take();
        (status["phase"] == phase).then_some(status)
    })
}

#[test]
fn a_maintenance_is_announced_drains_from_its_start_and_is_undone_by_its_deletion() {
    let pool = installed(3);
    let rack = [pool.maker.node("old"), pool.maker.node("old")];
    pool.workload("Deployment", "web", Some(4), json!({}));
    pool.wait_for_ready_pods(4);
    let spare = pool.maker.node("new");
    let controller = pool.controller(&[]);
    apply(&pool, "Maintenance", "rack", "reason: all of them").fails(1, "selector");

    let start = (crate::support::now() + "1h".parse().unwrap()).whole_seconds();
    let spec = "selector: {matchLabels: {image: old}}, reason: new power supplies";
    apply(&pool, "Maintenance", "rack", &format!("{spec}, from: '{start}'")).ok();
    let planned = status_in(&pool, "Planned");
    assert_eq!(planned["progress"], "0/2");
    until("its expected finish", || {
        Some(&status_in(&pool, "Planned")["expectedFinish"])
            .is_some_and(|it| it.is_string() && time(it) > start)
    });
    until("the announcement", || {
        rack.iter().all(|it| true_conditions(&pool.node(it)) == ["MaintenancePlanned"])
    });
    for command in ["plan", "forecast", "status"] {
        let shown = pool.sexton(&[command]).ok().stdout;
        assert!(shown.contains("rack"), "{command}: {shown}");
    }
    assert!(!rack.iter().any(|it| is_cordoned(&pool.node(it))));

    apply(&pool, "Maintenance", "rack", spec).ok();
    pool.kubectl(&["wait", "--for=condition=Complete", "maintenance/rack", "--timeout=2m"], "")
        .ok();
    assert_eq!(status_in(&pool, "Drained")["progress"], "2/2");
    assert_eq!(pool.places("web", 4), [spare.as_str(); 4]);
    until("the conditions", || {
        rack.iter()
            .all(|it| true_conditions(&pool.node(it)) == ["Drained", "MaintenanceInProgress"])
    });
    pool.sexton(&["drain", &rack[1], "--for=1s"]).ok();
    for node in &rack {
        pool.sexton(&["undrain", node]).fails(1, "the Maintenance rack has it");
    }

    // It is deleted while no controller runs.
    drop(controller);
    pool.kubectl(&["delete", "maintenance", "rack"], "").ok();
    let controller = pool.controller(&["--leader-elect=false"]);
    until("the nodes to return", || {
        pool.retirements().is_empty()
            && pool.nodes().iter().all(|it| true_conditions(it).is_empty())
    });
    controller.stop();
    assert!(rack.iter().all(|it| pool.is_unmarked(it) && !is_cordoned(&pool.node(it))));
}

#[test]
fn a_spot_notice_is_drained_past_a_closed_budget_and_not_past_a_pdb() {
    let pool = Pool::new();
    let spot = pool.maker.node("old");
    pool.workload("Deployment", "web", Some(2), json!({}));
    pool.workload("StatefulSet", "db", Some(1), json!({}));
    pool.wait_for_ready_pods(3);
    pool.pdb("db", 1, 0);
    let spare = pool.maker.node("old");
    let controller = pool.controller(&["-f", &pool.file(&pool.resources("interruption: {}", 0))]);
    pool.kubectl(
        &["taint", "node", &spot, "aws-node-termination-handler/spot-itn=id:NoSchedule"],
        "",
    )
    .ok();

    until("web to move", || {
        pool.maker.pods_on(&spare).len() == 2 && pool.maker.pods_on(&spot).len() == 1
    });
    until("the PDB to be named", || {
        pool.node_events(&spot, "DrainBlocked").iter().any(|it| it.contains("db"))
    });
    assert_eq!(pool.places("db", 1), [spot.as_str()]);
    pool.lab.api().delete(&node_path(&spot)).unwrap();
    until("its slot to be freed", || pool.retirements().is_empty());
    controller.stop();
}
