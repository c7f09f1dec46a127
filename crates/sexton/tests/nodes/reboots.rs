//! Reboots on a real control plane, by a policy and by `sexton reboot`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use fixtures::resource;
use serde_json::{Value, json};
use sexton_core::model::marks::{self, LEAVING_TAINT};

use super::agents::Agents;
use super::kills::{Kills, Step};
use super::observer::{Faults, observe};
use super::pool::{Pool, has_taint, is_cordoned, node_path, true_conditions};
use crate::support::sandbox::{is_ready, until};

const NODES: usize = 30;
const AT_ONCE: usize = 7;
/// Each workload's kind, name and replicas, and how many of those may be down.
const WORKLOADS: [(&str, &str, usize, usize); 6] = [
    ("Deployment", "web", 16, 3),
    ("Deployment", "api", 6, 2),
    ("StatefulSet", "db", 3, 1),
    ("Deployment", "login", 1, 0),
    ("Deployment", "search", 1, 0),
    ("Deployment", "mail", 1, 0),
];
/// Each request of a reboot.
const STEPS: [Step; 13] = [
    ("", r#"stage\":\"Tainting"#),
    ("PATCH /api/v1/nodes/", "sexton.dev/leaving"),
    ("PATCH /api/v1/nodes/", "DrainInProgress"),
    ("PUT", r#"stage\":\"Checking"#),
    ("PUT", r#"stage\":\"Evicting"#),
    ("POST", r#""kind":"Eviction""#),
    ("PATCH /apis/apps/v1/", ""),
    ("PUT", r#"stage\":\"Ordering"#),
    ("PATCH /api/v1/nodes/", r#"reboot-order":""#),
    ("PUT", r#"stage\":\"Rebooting"#),
    ("PUT", r#"stage\":\"Returning"#),
    ("PATCH /api/v1/nodes/", r#"rebooted-at":""#),
    ("PUT", r#"stage\":\"Recovering"#),
];

fn is_out(node: &Value) -> bool {
    is_cordoned(node) || has_taint(node, LEAVING_TAINT) || !is_ready(node)
}

/// Gives the most nodes that were out of service at once. `held` must keep its cordon.
fn watch_limits(pool: &Pool, held: String, faults: &Faults) -> Arc<AtomicUsize> {
    let most = Arc::new(AtomicUsize::new(0));
    let (seen, of_nodes, of_pods) = (Arc::clone(&most), Arc::clone(faults), Arc::clone(faults));
    observe(pool, "/api/v1/nodes".into(), move |nodes| {
        seen.fetch_max(nodes.values().filter(|it| is_out(it)).count(), Ordering::SeqCst);
        let is_lifted = nodes.values().any(|it| it["metadata"]["name"] == held && !is_cordoned(it));
        of_nodes.lock().unwrap().extend(is_lifted.then(|| format!("{held} lost its cordon")));
    });
    observe(pool, pool.path("api/v1", "pods"), move |pods| {
        for (_, app, replicas, allowed) in WORKLOADS {
            let ready = pods
                .values()
                .filter(|it| it["metadata"]["labels"]["app"] == app && is_ready(it))
                .count();
            of_pods
                .lock()
                .unwrap()
                .extend((ready + allowed < replicas).then(|| format!("{app} had {ready} Ready")));
        }
    });
    most
}

#[test]
fn thirty_nodes_are_rebooted_once_across_a_kill_at_each_step_beside_a_drain_and_an_expiry() {
    let mut pool = Pool::alone(NODES + 3);
    pool.install(&["--only", "crds"]);
    let agents = Agents::new(&pool);
    let metal: Vec<_> = (0..NODES).map(|_| agents.node(1)).collect();
    let old = ["old"; 3].map(|it| pool.maker.node(it));
    for (kind, app, replicas, allowed) in WORKLOADS {
        pool.workload(kind, app, Some(replicas), json!({}));
        if allowed > 0 {
            pool.max_unavailable(app, allowed);
        }
    }
    pool.wait_for_ready_pods(WORKLOADS.iter().map(|it| it.2).sum());
    until("the agents", || metal.iter().all(|it| agents.have_reported(it)));
    let held = pool.places("web", 16).into_iter().find(|it| metal.contains(it)).unwrap();
    pool.kubectl(&["cordon", &held], "").ok();
    let most_out = watch_limits(&pool, held.clone(), &agents.faults);
    let resources = [
        resource(
            "NodePolicy",
            "metal",
            "selector: {matchLabels: {image: metal}}, reboot: {sentinel: true}",
        ),
        resource(
            "NodePolicy",
            "old",
            "selector: {matchLabels: {image: old}}, expireAfter: 1s, provider: {deleteNode: {}}",
        ),
        resource("Budget", "nodes", &format!("target: Nodes, limits: [{{max: {AT_ONCE}}}]")),
    ];
    pool.kubectl(&["apply", "-f", "-"], &resources.concat()).ok();

    let (admin, free) = (
        pool.twin(),
        metal.iter().rev().filter(|it| **it != held).take(3).cloned().collect::<Vec<_>>(),
    );
    let by_hand = thread::spawn(move || {
        for node in free {
            admin.sexton(&["drain", &node, "--timeout=10m"]).ok();
            let pods = admin.list("api/v1", &format!("pods?fieldSelector=spec.nodeName%3D{node}"));
            assert_eq!(pods, [] as [Value; 0]);
            admin.sexton(&["undrain", &node]).ok();
        }
    });
    let kills = Kills::at(&mut pool, &STEPS);
    let controller = kills.run_until(&pool, &[], || {
        metal.iter().all(|it| agents.reboots(it) > 0)
            && by_hand.is_finished()
            && old.iter().all(|it| pool.find_node(it).is_none())
    });
    by_hand.join().unwrap();
    until("the ledger to empty", || pool.retirements().is_empty());
    until("the conditions to clear", || {
        pool.nodes().iter().all(|it| true_conditions(it).is_empty())
    });
    controller.stop();

    assert_eq!(*agents.faults.lock().unwrap(), [] as [String; 0]);
    assert_eq!(most_out.load(Ordering::SeqCst), AT_ONCE);
    for name in &metal {
        let node = pool.node(name);
        assert_eq!((agents.reboots(name), is_cordoned(&node)), (1, *name == held), "{name}");
        assert!(
            pool.is_unmarked(name)
                && node["metadata"]["annotations"][marks::REBOOT_ORDER].is_null(),
            "{node}"
        );
    }
}

#[test]
fn the_command_reboots_one_node_after_another_and_leaves_one_with_no_agent_alone() {
    let pool = Pool::new();
    let agents = Agents::new(&pool);
    let (metal, bare) = ([agents.node(0), agents.node(0)], pool.maker.node("old"));
    pool.workload("Deployment", "web", Some(3), json!({}));
    pool.wait_for_ready_pods(3);
    until("the agents", || metal.iter().all(|it| agents.have_reported(it)));

    let ran = pool
        .sexton(&["reboot", "-l", &format!("pool={}", pool.namespace)])
        .fails(1, &format!("node/{bare} is blocked (NoAgent)"));
    for name in &metal {
        assert!(ran.stdout.contains(&format!("node/{name} rebooted\n")), "{}", ran.stdout);
        assert_eq!(agents.reboots(name), 1);
        assert!(
            pool.is_unmarked(name)
                && !is_cordoned(&pool.node(name))
                && true_conditions(&pool.node(name)).is_empty()
        );
        assert_eq!(pool.node_events(name, "Rebooted").len(), 1);
    }
    assert!(
        pool.is_unmarked(&bare)
            && pool.retirements().is_empty()
            && agents.faults.lock().unwrap().is_empty()
    );
}

#[test]
fn a_sentinel_that_survives_halts_the_pool_until_its_node_is_undrained() {
    let pool = Pool::new();
    let agents = Agents::new(&pool);
    let metal = [agents.node(usize::MAX), agents.node(usize::MAX)];
    until("the agents", || metal.iter().all(|it| agents.have_reported(it)));
    let file = pool.file(&pool.resources("reboot: {sentinel: true}", 1));
    let controller = pool.controller(&["-f", &file]);
    until("the stall", || metal.iter().any(|it| !pool.node_events(it, "RebootStalled").is_empty()));
    controller.stop();

    let (first, second) =
        if agents.reboots(&metal[0]) > 0 { (&metal[0], &metal[1]) } else { (&metal[1], &metal[0]) };
    assert_eq!([agents.reboots(first), agents.reboots(second)], [1, 0]);
    assert!(is_cordoned(&pool.node(first)));
    let planned =
        pool.sexton(&["plan", "-f", &file, "-o", "json"]).ok().decisions(&["name", "reason"]);
    assert!(planned.contains(&format!("{second} RebootStalled")), "{planned:?}");
    pool.sexton(&["undrain", first]).ok();
    assert!(!is_cordoned(&pool.node(first)) && pool.retirements().is_empty());
}

#[test]
fn the_agent_takes_no_order_that_is_old_of_another_boot_or_on_a_node_that_is_not_drained() {
    let pool = Pool::new();
    let (agents, now) = (Agents::new(&pool), crate::support::now().whole_seconds());
    let taints = json!([{"key": LEAVING_TAINT, "effect": "NoSchedule"}]);
    let orders = [
        (
            format!("boot-0 {}", now - "1h".parse::<sexton_core::time::Duration>().unwrap()),
            json!({"unschedulable": true, "taints": taints}),
        ),
        (format!("boot-7 {now}"), json!({"unschedulable": true, "taints": taints})),
        (format!("boot-0 {now}"), json!({"unschedulable": true})),
        (format!("boot-0 {now}"), json!({"taints": taints})),
        (format!("boot-0 {now}"), json!({"unschedulable": true, "taints": taints})),
    ];
    let nodes = orders.map(|(order, spec)| {
        let name = agents.node(0);
        until("its agent", || agents.have_reported(&name));
        let patch =
            json!({"metadata": {"annotations": {marks::REBOOT_ORDER: order}}, "spec": spec});
        pool.lab.api().merge_patch(&node_path(&name), &patch).unwrap();
        name
    });
    until("the last to boot", || {
        pool.node(&nodes[4])["status"].to_string().contains("boot boot-1")
    });
    assert_eq!(nodes.map(|it| agents.reboots(&it)), [0, 0, 0, 0, 1]);
}
