//! Launching on a real control plane, whose scheduler says what is unschedulable and places the pods.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::factory::Factory;
use super::observer::observe;
use super::pool::{DRIFT, Pool};
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{eventually, is_ready, until};

fn unschedulable(pool: &Pool) -> usize {
    pool.pods()
        .iter()
        .filter(|it| it["status"]["conditions"][0]["reason"] == "Unschedulable")
        .count()
}

#[test]
fn a_thousand_pending_pods_get_nodes_and_scaling_down_gives_them_back_without_churn() {
    const APPS: [(&str, &str); 4] =
        [("web", "100m"), ("api", "250m"), ("queue", "400m"), ("db", "750m")];
    const OFFERINGS: [(&str, u32, f64); 4] =
        [("xs", 4, 0.20), ("s", 8, 0.36), ("m", 16, 0.68), ("l", 48, 1.92)];
    let pool = Pool::alone(60);
    let factory = Factory::start(&pool.maker, &OFFERINGS);
    let cost = || -> f64 {
        let price = |node: &Value| {
            OFFERINGS
                .iter()
                .find(|it| node["metadata"]["labels"]["sexton.dev/offering"] == it.0)
                .unwrap()
                .2
        };
        pool.nodes().iter().map(price).sum()
    };
    pool.workload("DaemonSet", "agent", None, json!({}));
    for (app, cpu) in APPS {
        pool.replicas(app, 250, cpu, json!({}));
    }
    let wait_for = |count: usize| {
        for (app, _) in APPS {
            let path = pool.path("apis/apps/v1", &format!("deployments/{app}"));
            until("Ready pods", || {
                let status = pool.lab.api().get(&path).unwrap()["status"].take();
                status["readyReplicas"] == count && status["replicas"] == count
            });
        }
    };
    until("the scheduler to give up on them all", || unschedulable(&pool) == 1000);
    let spec = format!(
        "launch: {{}}, empty: {{after: 5s}}, underutilized: {{after: 10s}}, {}",
        factory.service.provider("")
    );
    let resources = pool.resources(&spec, 10);
    let preview = || pool.with_policies(&["plan"], &resources).ok().json();
    let (planned, began) = (preview(), Instant::now());
    let controller = pool.controller(&["-f", &pool.file(&resources)]);
    wait_for(250);
    let (first, peak) = (factory.deeds().len(), cost());
    println!(
        "{first} nodes for {peak:.2} an hour in {:.0?}; the preview had {} for {}",
        began.elapsed(),
        planned["launches"].as_array().unwrap().len(),
        planned["hourlyCost"]["change"]
    );
    // 375 cores cost 15 at the best price for a core. The scheduler packs them less tightly than the
    // plan, in an order that differs from run to run, and what it leaves gets a second batch.
    let first_batch = planned["hourlyCost"]["change"].as_f64().unwrap();
    assert!((15.0..16.5).contains(&first_batch) && peak < 22.5, "{:?}", factory.deeds());
    let (mut foreseen, mut launched): (Vec<_>, Vec<_>) = (
        planned["launches"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("NodeLaunch {}", it["offering"].as_str().unwrap()))
            .collect(),
        factory.summary(),
    );
    launched.truncate(foreseen.len());
    foreseen.sort();
    launched.sort();
    assert_eq!(launched, foreseen);

    for (app, _) in APPS {
        pool.scale(app, 25);
    }
    wait_for(25);
    let is_at_rest = |plan: &Value| {
        plan["launches"] == json!([])
            && plan["decisions"].as_array().unwrap().iter().all(|it| it["verdict"] == "Block")
    };
    // Anything dearer could be swapped for one `l`. A preview alone cannot tell that this is the end:
    // it reads the ledger before the nodes, and a retirement may begin between the two.
    let is_cheapest = || cost() <= 1.92 / 0.9;
    lab::wait_for("consolidation to end at the least cost", Duration::from_mins(6), || {
        std::thread::sleep(Duration::from_secs(2));
        (is_cheapest() && is_at_rest(&preview()) && pool.retirements().is_empty()).then_some(())
    })
    .unwrap();
    wait_for(25);
    let evicted = controller.lines(&json!({"message": "removed", "action": "Evict"})).len();
    let deeds = factory.deeds();
    println!(
        "then {} nodes for {:.2} an hour, after {evicted} evictions of 100 pods: {:?}",
        pool.nodes().len(),
        cost(),
        &deeds[first..]
    );
    assert!(is_cheapest() && evicted <= 300, "{} an hour after {evicted} evictions", cost());
    let swaps = deeds[first..].iter().filter(|it| it.starts_with("NodeLaunch")).count();
    assert!(swaps <= 2, "nodes come and go");
    controller.stop();
}

#[test]
fn a_kill_at_each_write_of_a_launch_neither_doubles_nor_leaks_it() {
    const STEPS: [&str; 5] =
        ["Requesting", "inDoubt\\\":\\\"start", "Starting", "stage\\\":\\\"Ready", "Cancelling"];
    let mut pool = Pool::new();
    let factory =
        Factory::start(&pool.maker, &[("refused", 4, 0.1), ("dud", 4, 0.2), ("sound", 4, 0.3)]);
    pool.replicas("web", 3, "4", json!({}));
    until("the scheduler to give up", || unschedulable(&pool) == 3);
    let spec = format!(
        "launch: {{timeout: 25s}}, empty: {{after: 1h}}, {}",
        factory.service.provider("httpTimeout: 2s")
    );
    let file = pool.file(&pool.resources(&spec, 1));
    let mut kills: Vec<_> = STEPS.iter().flat_map(|step| [(*step, false), (*step, true)]).collect();
    let (ask, asked) = mpsc::channel();
    let _proxy = Proxy::interpose(&mut pool.sandbox, move |request| {
        let due = kills.iter().position(|(piece, _)| {
            request.body.contains("sexton-node-ledger") && request.body.contains(piece)
        });
        let Some((_, lands)) = due.map(|index| kills.remove(index)) else { return Fate::Pass };
        ask.send(()).unwrap();
        if lands { Fate::LoseReply } else { Fate::Refuse(503) }
    });
    let start = || pool.spawn_controller(&["-f", &file, "--leader-elect=false"]);
    for _ in 0..2 * STEPS.len() {
        let _controller = start();
        asked.recv_timeout(Duration::from_mins(3)).unwrap();
        std::thread::sleep(Duration::from_millis(300));
    }
    let controller = start();
    pool.places("web", 3);
    until("the ledger to empty", || pool.launches().is_empty());
    controller.stop();
    let count = |deed: &str| factory.summary().iter().filter(|it| *it == deed).count();
    assert_eq!((count("NodeLaunch sound"), pool.nodes().len()), (3, 3), "{:?}", factory.deeds());
    assert!(
        count("NodeLaunch dud") == 3 && count("NodeLaunchCancel dud") == 3,
        "{:?}",
        factory.deeds()
    );
}

#[test]
fn a_single_run_launches_what_its_preview_shows_and_a_second_launches_nothing() {
    let pool = Pool::new();
    let factory = Factory::start(&pool.maker, &[("dud", 4, 0.25)]);
    pool.replicas("web", 3, "2", json!({}));
    until("the scheduler to give up", || unschedulable(&pool) == 3);
    let spec = format!("launch: {{batch: {{idle: 0s}}}}, {}", factory.service.provider(""));
    let resources = pool.resources(&spec, 1);
    let launches = |args: &[&str], field: &str| {
        let plan = pool.with_policies(args, &resources).ok().json();
        plan["launches"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[field].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(launches(&["plan"], "verdict"), ["Launch"; 2]);
    assert_eq!(launches(&["run", "--once", "--dry-run"], "outcome"), ["DryRun"; 2]);
    assert!(factory.deeds().is_empty() && pool.launches().is_empty());
    assert_eq!(launches(&["run", "--once"], "outcome"), ["Requested"; 2]);
    assert_eq!(
        launches(&["run", "--once"], "message"),
        ["Starting: waiting for its node to join"; 2]
    );
    assert_eq!(factory.summary(), ["NodeLaunch dud"; 2]);
    assert_eq!(pool.state_key("node-ledger", "ledger")["version"], 3);
    let requests = factory.service.requests.lock().unwrap();
    let body: Value =
        serde_json::from_str(&requests.iter().find(|it| it.line.starts_with("POST")).unwrap().body)
            .unwrap();
    let labels = json!({"sexton.dev/launch": body["id"], "sexton.dev/offering": "dud"});
    assert_eq!(
        body,
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "NodeLaunch", "id": body["id"], "policy": "pool", "offering": "dud", "labels": labels})
    );
}

/// Cases 1 and 12: a full pool is rolled under a PodDisruptionBudget, first with room to grow and then without.
#[test]
fn a_full_pool_is_rolled_with_its_successors_first_or_on_opt_in_after() {
    for (spec, expected, may_wait) in [
        ("launch: {}", ["NodeLaunch same", "NodeRelease Shrink"].repeat(2), false),
        (
            "launch: {limits: {nodes: 2}}, removeFirst: true",
            ["NodeRelease Replace"].repeat(2),
            true,
        ),
    ] {
        let pool = Pool::new();
        let (_old, factory) = (
            [(); 2].map(|()| pool.maker.node("old")),
            Factory::start(&pool.maker, &[("same", 4, 0.1)]),
        );
        pool.replicas("gpu", 2, "4", json!({}));
        pool.pdb("gpu", 1, 1);
        let (fewest, waited) = (Arc::new(Mutex::new(2)), Arc::new(Mutex::new(BTreeSet::new())));
        let (least, seen) = (Arc::clone(&fewest), Arc::clone(&waited));
        observe(&pool, pool.path("api/v1", "pods"), move |pods| {
            let mut least = least.lock().unwrap();
            *least = pods.values().filter(|it| is_ready(it)).count().min(*least);
            let waiting = pods
                .iter()
                .filter(|(_, it)| it["status"]["conditions"][0]["reason"] == "Unschedulable");
            seen.lock().unwrap().extend(waiting.map(|(uid, _)| uid.clone()));
        });
        let resources =
            pool.resources(&format!("{DRIFT}, {spec}, {}", factory.service.provider("")), 1);
        let controller = pool.controller(&["-f", &pool.file(&resources)]);
        eventually("the roll to end", || {
            (factory.deeds().len() >= expected.len() && pool.retirements().is_empty()).then_some(())
        });
        pool.wait_for_ready_pods(2);
        controller.stop();
        assert_eq!(factory.summary(), expected);
        assert_eq!((*fewest.lock().unwrap(), !waited.lock().unwrap().is_empty()), (1, may_wait));
    }
}
