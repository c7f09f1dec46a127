//! A whole pool is rolled, with the controller killed at each step, under an observer of its own.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fixtures::budget;
use serde_json::json;
use sexton_core::model::marks;
use sexton_core::model::marks::LEAVING_TAINT;

use super::kills::{Kills, Step};
use super::observer::{Faults, observe};
use super::pool::{DRIFT, Maker, Pool, has_taint, node_path};
use super::webhook::Service;
use crate::support::sandbox::{is_ready, until};

const NODES: usize = 30;
const NODES_AT_ONCE: usize = 6;
const PODS_AT_ONCE: usize = 7;
/// Each workload's kind, name, replicas, and its PDB's `maxUnavailable`.
const WORKLOADS: [(&str, &str, usize, usize); 5] = [
    ("Deployment", "web", 24, 3),
    ("Deployment", "api", 16, 2),
    ("Deployment", "queue", 8, 2),
    ("StatefulSet", "db", 5, 1),
    ("StatefulSet", "cache", 3, 1),
];
/// Each request of a drain.
const STEPS: [Step; 13] = [
    ("", r#"stage\":\"Tainting"#),
    ("PATCH /api/v1/nodes/", "sexton.dev/leaving"),
    ("PUT", r#"stage\":\"Checking"#),
    ("GET /api/v1/pods?fieldSelector", ""),
    ("PUT", r#"stage\":\"Evicting"#),
    ("PATCH /api/v1/nodes/", "exclude-from-external-load-balancers"),
    ("", r#"action\":\"Evict"#),
    ("POST", r#""kind":"Eviction""#),
    ("PUT", r#"stage\":\"Detaching"#),
    ("PUT", r#"stage\":\"Releasing"#),
    ("PUT", r#"inDoubt\":true"#),
    ("PUT", r#"stage\":\"Released"#),
    ("GET /api/v1/nodes/", ""),
];

/// Replaces each node once, however often it is asked, and notes one that was not drained first.
fn provider(maker: Maker, faults: Faults, taken: Arc<Mutex<BTreeSet<String>>>) -> Service {
    Service::start(move |body| {
        let name = body["node"]["name"].as_str().unwrap();
        if taken.lock().unwrap().insert(name.into()) {
            let node = maker.lab.api().get(&node_path(name)).unwrap();
            let is_marked = has_taint(&node, LEAVING_TAINT)
                && node["metadata"]["labels"][marks::UNLISTED_LABEL].is_string();
            let is_drained =
                maker.pods_on(name).iter().all(|pod| pod["metadata"]["labels"]["app"] == "agent");
            faults
                .lock()
                .unwrap()
                .extend((!is_marked || !is_drained).then(|| format!("{name} was not ready to go")));
            let (maker, name) = (maker.clone(), name.to_owned());
            // A machine takes a while to stop, so its node outlives the answer.
            thread::spawn(move || {
                thread::sleep(Duration::from_secs(1));
                maker.lab.api().delete(&node_path(&name)).unwrap();
                maker.node("new");
            });
        }
        202
    })
}

/// The most nodes and the most pods that were seen down, and how many old nodes were last seen.
fn watch_limits(pool: &Pool, faults: &Faults) -> Arc<Mutex<[usize; 3]>> {
    let seen = Arc::new(Mutex::new([0, 0, NODES]));
    let of_nodes = Arc::clone(&seen);
    observe(pool, "/api/v1/nodes".into(), move |nodes| {
        let seen = &mut of_nodes.lock().unwrap();
        seen[0] = seen[0].max(nodes.values().filter(|it| has_taint(it, LEAVING_TAINT)).count());
        seen[2] = nodes.values().filter(|it| it["metadata"]["labels"]["image"] == "old").count();
    });
    let (of_pods, faults) = (Arc::clone(&seen), Arc::clone(faults));
    observe(pool, pool.path("api/v1", "pods"), move |pods| {
        let down = WORKLOADS.map(|(_, app, replicas, allowed)| {
            let ready =
                pods.values().filter(|it| it["metadata"]["labels"]["app"] == app && is_ready(it));
            let down = replicas.saturating_sub(ready.count());
            faults
                .lock()
                .unwrap()
                .extend((down > allowed).then(|| format!("{app} had {down} down")));
            down
        });
        let seen = &mut of_pods.lock().unwrap();
        seen[1] = seen[1].max(down.iter().sum());
    });
    seen
}

#[test]
fn thirty_nodes_are_rolled_within_every_limit_across_a_kill_at_each_step() {
    let mut pool = Pool::alone(2 * NODES);
    for _ in 0..NODES {
        pool.maker.node("old");
    }
    pool.workload("DaemonSet", "agent", None, json!({}));
    for (kind, app, replicas, allowed) in WORKLOADS {
        pool.workload(kind, app, Some(replicas), json!({}));
        pool.max_unavailable(app, allowed);
    }
    let replicas: usize = WORKLOADS.iter().map(|it| it.2).sum();
    pool.wait_for_ready_pods(replicas + NODES);

    let (faults, taken) = (Faults::default(), Arc::default());
    let seen = watch_limits(&pool, &faults);
    let service = provider(pool.maker.clone(), Arc::clone(&faults), Arc::clone(&taken));
    let spec = format!("{DRIFT}, steer: true, {}", service.provider(""));
    let file = pool.file(
        &(pool.resources(&spec, NODES_AT_ONCE)
            + &budget(&format!("limits: [{{max: {PODS_AT_ONCE}}}]"))),
    );

    let kills = Kills::at(&mut pool, &STEPS);
    let began = Instant::now();
    let controller = kills.run_until(&pool, &["-f", &file], || seen.lock().unwrap()[2] == 0);
    until("the ledger to empty", || pool.retirements().is_empty());
    until("every replica to be Ready", || {
        pool.pods()
            .iter()
            .filter(|it| is_ready(it) && it["metadata"]["labels"]["app"] != "agent")
            .count()
            == replicas
    });
    controller.stop();

    let [nodes_down, pods_down, _] = *seen.lock().unwrap();
    eprintln!(
        "rolled in {:?}; at most {nodes_down} nodes and {pods_down} pods down",
        began.elapsed()
    );
    assert_eq!(*faults.lock().unwrap(), [] as [String; 0]);
    assert_eq!((nodes_down, taken.lock().unwrap().len()), (NODES_AT_ONCE, NODES));
    assert!((2..=PODS_AT_ONCE).contains(&pods_down), "{pods_down}");
}
