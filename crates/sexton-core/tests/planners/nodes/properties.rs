//! What must hold of every plan and every drain, on seeded random clusters.

use std::collections::HashMap;

use fastrand::Rng;
use fixtures::cloud::{offering, pending};
use fixtures::machines::{group, on_offer};
use fixtures::random::Case;
use fixtures::world::source;
use fixtures::yard::{Yard, at_once, nodes, pod, policy};
use serde_json::{Value, json};
use sexton_api::snapshot::Snapshot;
use sexton_core::model::Projection;
use sexton_core::node::Answer;

const KEEP: &str = "sexton.dev/keep";
const MOST_NODES: usize = 9;

fn of_kind<'a>(yard: &'a Yard, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    yard.objects.iter().filter(move |it| it["kind"] == kind)
}

/// Two pools under one budget, with pods that half fill them, a few of which are kept.
fn random_yard(random: &mut Rng, most: usize, least: usize) -> Yard {
    let reasons = [
        "expireAfter: 30d",
        "underutilized: {after: 0s}",
        "empty: {after: 3s}, drift: {labels: {pool: x}}",
    ];
    let mut spec = || format!("{}, minNodes: {least}", reasons[random.usize(..3)]);
    let resources = policy("a", &spec()) + &policy("b", &spec()) + &at_once(&most.to_string());
    let mut yard = Yard::new(&resources, nodes("a", 4)).and(nodes("b", 4));
    for node in of_kind(&yard, "Node")
        .map(|it| it["metadata"]["name"].as_str().unwrap().to_owned())
        .collect::<Vec<_>>()
    {
        for index in 0..random.usize(..4) {
            let pod = pod(
                &format!("app{index}-{node}"),
                &node,
                &format!("{}m", random.u32(1..=13) * 100),
            );
            yard.objects
                .push(if random.u8(..15) == 0 { pod.annotated(KEEP, "true") } else { pod }.into());
        }
    }
    let mut own = random.fork();
    yard.provider = Box::new(move |_| match own.u8(..8) {
        0 => Answer::Unknown("lost".into()),
        1 => Answer::Failed("busy".into()),
        _ => Answer::Taken,
    });
    yard
}

#[test]
fn no_limit_is_passed_no_pod_is_lost_and_no_node_is_overfilled() {
    let mut taken = 0;
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (most, least) = (random.usize(1..5), random.usize(..3));
        let mut yard = random_yard(&mut random, most, least);
        let pods = of_kind(&yard, "Pod").count();
        for _ in 0..45 {
            let (previewed, begun) = (yard.removals(), yard.all("began").len());
            yard.round();
            assert!(previewed.is_empty() || yard.all("began")[begun..] == previewed, "seed {seed}");
            assert!(yard.stages().len() <= most, "seed {seed}");
            assert_eq!(
                of_kind(&yard, "Pod").count(),
                pods,
                "seed {seed}: a node went with a pod on it"
            );
            let mut used: HashMap<&str, u32> = HashMap::new();
            for pod in of_kind(&yard, "Pod") {
                let cpu =
                    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"].as_str().unwrap();
                let node = pod["spec"]["nodeName"]
                    .as_str()
                    .unwrap_or_else(|| panic!("seed {seed}: nowhere for {pod}"));
                *used.entry(node).or_default() += cpu.trim_end_matches('m').parse::<u32>().unwrap();
                let has_moved = pod["metadata"]["name"].as_str().unwrap().ends_with('+');
                assert!(
                    !has_moved || pod["metadata"]["annotations"][KEEP].is_null(),
                    "seed {seed}"
                );
            }
            assert!(used.values().all(|cpu| *cpu <= 4000), "seed {seed}: {used:?}");
            for pool in ["a", "b"] {
                let leaving = yard
                    .ledger
                    .retirements()
                    .iter()
                    .filter(|it| it.policy == pool && it.stage.is_underway());
                let size = of_kind(&yard, "Node")
                    .filter(|it| it["metadata"]["labels"]["pool"] == pool)
                    .count();
                assert!(size - leaving.count() >= least, "seed {seed}");
            }
        }
        taken += yard.all("taken").len();
    }
    assert!(taken > 80, "only {taken} nodes went, which tests too little");
}

/// An expired pool that may launch, of either provider, whose cheapest offering may never join.
fn elastic_yard(random: &mut Rng, most: usize) -> Yard {
    let has_groups = random.bool();
    let provider = if has_groups { ", provider: {clusterAPI: {}}" } else { "" };
    let spec = format!(
        "launch: {{timeout: 30s, limits: {{nodes: {MOST_NODES}}}}}, expireAfter: 30d, empty: {{after: 5s}}, underutilized: {{after: 10s}}{provider}"
    );
    let objects = if has_groups {
        [
            group("dud", &on_offer(0, 9, "0.1"), &[]),
            group("md", &on_offer(0, 9, "0.2"), &["a0", "a1"]),
        ]
        .concat()
    } else {
        nodes("a", 2)
    };
    let shop = [offering("dud", 4, "0.1"), offering("md", 4, "0.2"), offering("big", 8, "0.3")];
    let pods = ["a0", "a1"]
        .map(|node| pod(&format!("old-{node}"), node, &format!("{}", random.u8(1..=4))));
    let mut yard = Yard::new(&(policy("a", &spec) + &at_once(&most.to_string())), objects)
        .selling(shop)
        .and(pods);
    yard.cloud.quirks = if random.bool() { json!({"dud": null}) } else { json!({}) };
    let mut own = random.fork();
    yard.cloud.answer = Box::new(move |_, _| match own.u8(..10) {
        0 => Answer::Unknown("lost".into()),
        1 => Answer::Failed("busy".into()),
        _ => Answer::Taken,
    });
    yard
}

#[test]
fn launching_keeps_to_its_limit_leaks_no_machine_and_comes_to_rest_with_every_pod_running() {
    let mut started = 0;
    for seed in 0..std::env::var("SEXTON_LAUNCH_CASES").map_or(12, |it| it.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        let most = random.usize(1..4);
        let (mut yard, mut pods, mut quiet) = (elastic_yard(&mut random, most), 2, 0);
        let machines = |yard: &Yard| {
            2 + yard.all("started").len()
                - ["stopped", "discarded", "taken"]
                    .map(|it| yard.all(it).len())
                    .iter()
                    .sum::<usize>()
        };
        for second in 0.. {
            if second < 60 && second % 20 == 0 {
                let (count, cpu) = (random.usize(..3), format!("{}m", 100 * random.u32(1..=30)));
                yard.objects.extend(pending(&format!("app{second}"), count, &cpu, &json!({})));
                pods += count;
            }
            let before = yard.history.len();
            yard.round();
            let story = || {
                format!(
                    "seed {seed}: {:#?}",
                    yard.history.iter().map(|it| &it.1).collect::<Vec<_>>()
                )
            };
            assert!(second < 900 && yard.stages().len() <= most, "{}", story());
            assert!(
                of_kind(&yard, "Pod").count() == pods
                    && of_kind(&yard, "Node").count() <= MOST_NODES,
                "{}",
                story()
            );
            let is_idle = yard.stages().is_empty()
                && yard.ledger.launches().is_empty()
                && yard.waiting_pods() == 0;
            quiet = if is_idle && yard.history.len() == before { quiet + 1 } else { 0 };
            if quiet > 25 {
                assert_eq!(machines(&yard), of_kind(&yard, "Node").count(), "{}", story());
                break;
            }
        }
        started += yard.all("started").len();
    }
    assert!(started > 30, "only {started} nodes were launched, which tests too little");
}

#[test]
fn a_snapshot_keeps_all_that_bears_on_where_pods_can_run() {
    let mut filter = Projection::default();
    filter.want_placement();
    for seed in 0..300 {
        let Case { mut objects, probe, .. } = Case::new(seed);
        objects.push(probe);
        for object in &mut objects {
            object["metadata"]["creationTimestamp"] = "2026-12-01T00:00:00Z".into();
        }
        let read = |items: Value| {
            Snapshot::read(&source(&json!({"kind": "List", "items": items}).to_string()), &filter)
                .unwrap()
        };
        let before = read(objects.into());
        let after = read(before.items("sexton-system").collect());
        let essence = |it: &Snapshot| {
            let fleet = &it.nodes.as_ref().unwrap().fleet;
            let needs: Vec<_> = it.cluster.pods().map(|pod| pod.needs.clone().unwrap()).collect();
            (needs, fleet.nodes.clone(), fleet.storage.objects().collect::<Vec<_>>())
        };
        assert_eq!(essence(&before), essence(&after), "seed {seed}");
    }
}
