//! A whole pool is rolled, with the controller killed at each step, under an observer of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fixtures::budget;
use serde_json::{Value, json};
use sexton_core::model::marks;
use sexton_core::model::marks::LEAVING_TAINT;

use super::pool::{DRIFT, Maker, Pool, has_taint, node_path};
use super::webhook::Service;
use crate::support::proxy::{Fate, Proxy, Request};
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
/// Each request of a drain, as the start of its line and a piece of it.
const STEPS: [(&str, &str); 13] = [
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

type Faults = Arc<Mutex<Vec<String>>>;

/// Follows a collection from now on, and calls `check` with all its objects after each change.
pub(super) fn observe(
    pool: &Pool,
    path: String,
    mut check: impl FnMut(&BTreeMap<String, Value>) + Send + 'static,
) {
    let (api, list) = (pool.lab.api().clone(), pool.lab.api().get(&path).unwrap());
    let uid = |object: &Value| object["metadata"]["uid"].as_str().unwrap().to_owned();
    let mut objects: BTreeMap<_, _> =
        list["items"].as_array().unwrap().iter().map(|it| (uid(it), it.clone())).collect();
    let mut version = list["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    thread::spawn(move || {
        while let Ok(events) =
            api.watch(&format!("{path}?resourceVersion={version}&timeoutSeconds=20"))
        {
            for mut event in events.flatten() {
                let object = event["object"].take();
                version = object["metadata"]["resourceVersion"].as_str().unwrap().into();
                if event["type"] == "DELETED" {
                    objects.remove(&uid(&object))
                } else {
                    objects.insert(uid(&object), object)
                };
                check(&objects);
            }
        }
    });
}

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
        let spec = json!({"maxUnavailable": allowed, "selector": {"matchLabels": {"app": app}}});
        pool.create("policy/v1", "PodDisruptionBudget", app, json!({"spec": spec}));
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

    // Each step is the end of two controllers: one whose request is lost, and one whose request lands.
    let mut kills: Vec<_> = STEPS.iter().flat_map(|step| [(*step, false), (*step, true)]).collect();
    let ((ask, asked), (confirm, confirmed)) = (mpsc::channel(), mpsc::channel());
    let is_doomed = Arc::new(Mutex::new(true));
    let spared = Arc::clone(&is_doomed);
    let _proxy = Proxy::interpose(&mut pool.sandbox, move |request: &Request| {
        let due = kills.iter().position(|((line, piece), _)| {
            request.line.starts_with(line) && request.body.contains(piece)
        });
        let Some(index) = due.filter(|_| !std::mem::replace(&mut is_doomed.lock().unwrap(), true))
        else {
            return Fate::Pass;
        };
        let (_, lands) = kills.remove(index);
        ask.send(()).unwrap();
        confirmed.recv().unwrap();
        if lands { Fate::Pass } else { Fate::Refuse(503) }
    });
    let (began, mut killed) = (Instant::now(), 0);
    let start = || {
        *spared.lock().unwrap() = false;
        pool.spawn_controller(&["-f", &file, "--leader-elect=false"])
    };
    let mut controller = start();
    while seen.lock().unwrap()[2] > 0 {
        assert!(
            began.elapsed() < Duration::from_mins(12),
            "{:?} {:#?}",
            seen.lock(),
            pool.retirements()
        );
        if asked.recv_timeout(Duration::from_millis(200)) != Err(RecvTimeoutError::Timeout) {
            controller.signal("STOP");
            confirm.send(()).unwrap();
            thread::sleep(Duration::from_millis(200));
            drop(controller);
            (controller, killed) = (start(), killed + 1);
        }
    }
    assert_eq!(killed, 2 * STEPS.len());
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
        "{killed} kills in {:?}; at most {nodes_down} nodes and {pods_down} pods down",
        began.elapsed()
    );
    assert_eq!(*faults.lock().unwrap(), [] as [String; 0]);
    assert_eq!((nodes_down, taken.lock().unwrap().len()), (NODES_AT_ONCE, NODES));
    assert!((2..=PODS_AT_ONCE).contains(&pods_down), "{pods_down}");
}
