//! The scores beside the real kube-scheduler: it must choose a node that Sexton holds to be likely.

use fastrand::Rng;
use fixtures::objects::merge;
use fixtures::rebalancing::{HOST, PREFERRED, ZONE, rather_apart, rather_in, spread, term};
use serde_json::{Value, json};
use sexton_api::snapshot::Snapshot;
use sexton_core::fit::likely_nodes;
use sexton_core::model::{Object, Pod, Projection};

use super::pool::Pool;
use crate::support::sandbox::until;

/// How many pods each cluster gets. A few are enough for every commit.
const ROUNDS_VARIABLE: &str = "SEXTON_SCORE_ROUNDS";
const CLUSTERS: usize = 16;
const NODES: usize = 5;
const APPS: [&str; 3] = ["a", "b", "c"];

fn add_nodes(pool: &Pool, case: usize, random: &mut Rng) {
    for _ in 0..NODES {
        let taints =
            (random.u8(..8) == 0).then(|| json!([{"key": "k", "effect": "PreferNoSchedule"}]));
        let labels = json!({"case": case.to_string(), ZONE: (random.u8(..10) > 0).then(|| format!("z{}", random.u8(..3)))});
        let allocatable = json!({"cpu": random.u8(8..24).to_string(), "memory": format!("{}Gi", random.u8(16..48))});
        let images = random.bool().then(|| json!([{"names": ["app:1"], "sizeBytes": 900 << 20}]));
        let status = json!({"allocatable": allocatable, "images": images});
        pool.maker.node_with(
            "old",
            json!({"metadata": {"labels": labels}, "spec": {"taints": taints}, "status": status}),
        );
    }
}

fn add_app(pool: &Pool, case: usize, name: &str, random: &mut Rng) {
    let other = format!("{}{case}", APPS[random.usize(..APPS.len())]);
    let near = json!({"affinity": {"podAffinity": {PREFERRED: [{"weight": random.u8(1..100), "podAffinityTerm": term(&other, ZONE)}]}}});
    let requests = json!({
        "cpu": (random.u8(..4) > 0).then(|| format!("{}m", random.u16(1..900))),
        "memory": (random.u8(..4) > 0).then(|| format!("{}Mi", random.u16(1..2000))),
    });
    let container = fixtures::yard::with(
        json!({"name": "app", "image": "app:1"}),
        json!({"resources": {"requests": requests}}),
    );
    let mut spec = json!({"nodeSelector": {"case": case.to_string()}, "containers": [container]});
    for it in [
        near,
        rather_apart(&other, HOST),
        rather_in(ZONE, "z0"),
        spread(name, &[ZONE, HOST], "ScheduleAnyway"),
    ] {
        if random.u8(..4) == 0 {
            merge(&mut spec, it);
        }
    }
    pool.replicas(name, 0, "1", json!({"spec": spec}));
}

#[test]
fn the_real_scheduler_chooses_one_of_the_few_nodes_that_are_held_to_be_likely() {
    let rounds = std::env::var(ROUNDS_VARIABLE).map_or(9, |it| it.parse().unwrap());
    let (pool, mut random) = (Pool::alone(CLUSTERS * NODES), Rng::with_seed(1));
    for case in 0..CLUSTERS {
        add_nodes(&pool, case, &mut random);
        for app in APPS {
            add_app(&pool, case, &format!("{app}{case}"), &mut random);
        }
    }
    until("the nodes to take pods", || {
        pool.nodes()
            .iter()
            .all(|it| !it["spec"]["taints"].to_string().contains("node.kubernetes.io"))
    });
    let (mut known, mut likely) = (Vec::<Value>::new(), 0);
    for round in 0..rounds {
        for case in 0..CLUSTERS {
            pool.scale(&format!("{}{case}", APPS[round % APPS.len()]), round / APPS.len() + 1);
        }
        until("the new pods to be placed", || {
            pool.pods().iter().filter(|it| it["spec"]["nodeName"].is_string()).count()
                == CLUSTERS * (round + 1)
        });
        let mut filter = Projection::default();
        filter.want_images();
        let snapshot = Snapshot::read(
            &fixtures::world::source(&pool.sexton(&["snapshot"]).ok().stdout),
            &filter,
        )
        .unwrap();
        let fleet = &snapshot.nodes.as_ref().unwrap().fleet;
        for pod in snapshot.cluster.pods().filter(|it| !known.contains(&json!(it.uid))) {
            let mut before = snapshot.cluster.clone();
            before.insert(Object::Pod(Pod { node: None, ..Pod::clone(pod) }.into()));
            let nodes = likely_nodes(&before, fleet, &pod.key());
            assert!(
                nodes.contains(pod.node.as_ref().unwrap()),
                "{} is on {:?}, and not on one of {nodes:?}: {:?}",
                pod.name,
                pod.node,
                pod.needs
            );
            likely += nodes.len();
        }
        known = snapshot.cluster.pods().map(|it| json!(it.uid)).collect();
    }
    println!("{} pods landed on one of {likely} likely nodes, of {NODES} each", known.len());
    // Or naming every node would pass.
    assert!(likely < known.len() * 2, "{likely} nodes for {} pods", known.len());
}
