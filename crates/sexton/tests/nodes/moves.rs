//! How often each pod moves while a whole pool is rolled, with the real scheduler placing them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::extender::{address_of, stanza};
use super::factory::Factory;
use super::observer::observe;
use super::pool::{DRIFT, Pool};

/// How many nodes the pool has. They go two at a time.
const NODES_VARIABLE: &str = "SEXTON_ROLL_NODES";
/// How the scheduler scores a node's resources. By default it packs them, where steering matters most.
const SCORING_VARIABLE: &str = "SEXTON_ROLL_SCORING";
const PODS_PER_NODE: usize = 8;
const REPLICAS: usize = 2;

/// In hundredths of a move for each pod. The nodes are half full.
fn moves(has_the_extender: bool, spec: &str) -> (usize, usize) {
    let nodes = std::env::var(NODES_VARIABLE).map_or(8, |it| it.parse().unwrap());
    let (pool, pods) = (Pool::alone(3 * nodes), nodes * PODS_PER_NODE);
    let factory = Factory::start(&pool.maker, &[("same", 4, 0.1)]);
    for _ in 0..nodes {
        pool.maker.node("old");
    }
    for app in 0..pods / REPLICAS {
        pool.replicas(&format!("app{app}"), REPLICAS, "250m", json!({}));
    }
    pool.wait_for_ready_pods(pods);
    let born = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = Arc::clone(&born);
    observe(&pool, pool.path("api/v1", "pods"), move |pods| {
        seen.lock().unwrap().extend(pods.keys().cloned())
    });

    let resources = pool.resources(&format!("{DRIFT}, {spec}{}", factory.service.provider("")), 2);
    pool.sexton(&["pause"]).ok();
    let controller =
        pool.controller(&["-f", &pool.file(&resources), "--extender-listen", "127.0.0.1:0"]);
    let mut config = stanza(&pool, &format!("http://{}", address_of(&controller)), json!({}));
    if !has_the_extender {
        config["extenders"] = json!([]);
    }
    let scoring = std::env::var(SCORING_VARIABLE).unwrap_or("MostAllocated".into());
    let fit = json!({"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": scoring, "resources": [{"name": "cpu", "weight": 1}]}}});
    config["profiles"] = json!([{"pluginConfig": [fit]}]);
    pool.lab.configure_scheduler(config).unwrap();
    pool.sexton(&["resume"]).ok();
    let is_rolled =
        || pool.nodes().iter().all(|it| it["metadata"]["labels"]["image"] == "new").then_some(());
    lab::wait_for("the roll to end", Duration::from_mins(15), is_rolled).unwrap();
    pool.wait_for_ready_pods(pods);
    let moves = (born.lock().unwrap().len() - pods) * 100 / pods;
    println!(
        "{moves} moves for 100 pods; the extender: {has_the_extender}; {spec}{} nodes are left",
        pool.nodes().len()
    );
    (moves, nodes)
}

/// With it, only the pods of the first two nodes move twice: they have only old ones to go to.
#[test]
fn the_extender_saves_moves() {
    let [(without, _), (with, nodes)] = [false, true].map(|it| moves(it, ""));
    assert!((100..=100 + 300 / nodes).contains(&with) && with <= without);
}

#[test]
fn with_the_extender_and_successors_first_each_pod_moves_once() {
    assert_eq!(moves(true, "launch: {}, ").0, 100);
}
