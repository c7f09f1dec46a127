//! What must hold in every cluster, checked on seeded random ones.

use std::collections::BTreeSet;

use fastrand::Rng;
use fixtures::objects::*;
use fixtures::resource;
use fixtures::world::World;
use serde_json::Value;
use sexton_core::pod::plan::{Decision, Stake, plan_pods};

const APPS: [&str; 4] = ["a", "b", "c", "d"];

struct Random {
    world: World,
    loosest_max_unavailable: usize,
    allowances: Vec<(&'static str, usize)>,
}

fn random(seed: u64) -> Random {
    let mut rng = Rng::with_seed(seed);
    let mut objects: Vec<Value> = Vec::new();
    let mut allowances = Vec::new();
    for app in APPS {
        for pod in replicas(app, rng.usize(1..8)) {
            let pod = pod.born(ago(&format!("{}h", rng.u32(1..72))));
            objects.push(Value::from(match rng.u32(..12) {
                0 => pod.unready(ago("30m")),
                1 | 2 => pod.failed("Evicted", ago("30m")),
                3 => pod.annotated("sexton.dev/keep", "true"),
                _ => pod,
            }));
        }
        if rng.bool() {
            let allowed = rng.u8(..3);
            objects.push(pdb(app, app, allowed.into()));
            allowances.push((app, allowed.into()));
        }
    }
    let limits: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.usize(1..4)).collect();
    let policies = limits.iter().enumerate().map(|(index, max)| {
        let order = rng.choice(["Random", "OldestFirst", "YoungestFirst"]).unwrap();
        let extra = rng
            .choice(["", "keepNewest: 1", "dryRun: true", "schedule: '@hourly', maxPerRun: 2"])
            .unwrap();
        let spec = format!(
            "rules: [{{olderThan: {}h}}], order: [{order}], maxUnavailable: {max}, {extra}",
            rng.u32(..48)
        );
        resource("ClusterPodPolicy", &format!("p{index}"), &spec)
    });
    let world = World::new(&policies.collect::<String>(), objects);
    Random { world, loosest_max_unavailable: limits.into_iter().max().unwrap(), allowances }
}

#[test]
fn no_plan_breaks_a_keep_a_pdb_max_unavailable_or_the_last_replica() {
    let mut removed_in_all = 0;
    for seed in 0..300 {
        let Random { mut world, loosest_max_unavailable, allowances } = random(seed);
        // A second process that plans before anything has happened must find nothing more.
        let mut removals = world.reserve(noon());
        removals.extend(world.reserve(noon()).into_iter().filter(Decision::takes_a_slot));
        removed_in_all += removals.len();
        assert!(
            removals.iter().all(|it| it.pod.annotations.get("sexton.dev/keep").is_none()),
            "seed {seed}"
        );
        for app in APPS {
            let live: Vec<_> = world
                .snapshot
                .cluster
                .pods()
                .filter(|pod| pod.name.starts_with(app) && !pod.is_dead())
                .collect();
            let ready = live.iter().filter(|pod| pod.is_ready()).count();
            let taken = removals
                .iter()
                .filter(|it| it.pod.name.starts_with(app) && it.pod.is_ready())
                .count();
            if taken > 0 {
                assert!(
                    live.len() - ready + taken <= loosest_max_unavailable,
                    "seed {seed}, {app}"
                );
                assert!(taken < ready, "seed {seed}, {app}");
            }
        }
        let first_plan = random(seed).world.reserve(noon());
        for (app, allowed) in allowances {
            let evicted = first_plan
                .iter()
                .filter(|it| it.pod.name.starts_with(app) && it.takes_a_slot())
                .count();
            assert!(evicted <= allowed, "seed {seed}, {app}");
        }
    }
    assert!(removed_in_all > 1000, "the clusters must give the planner work: {removed_in_all}");
}

#[test]
fn a_pod_planned_with_only_its_contenders_gets_the_verdict_of_the_whole_plan() {
    let contests = |it: &Decision| {
        it.groups.clone().into_iter().filter(|(_, stake)| *stake == Stake::Contends)
    };
    for seed in 0..150 {
        let world = random(seed).world;
        let whole = world.plan(noon()).decisions;
        for decision in &whole {
            let mut groups: BTreeSet<_> = contests(decision).collect();
            let is_rival = |it: &&Decision, groups: &BTreeSet<_>| {
                it.pod == decision.pod || contests(it).any(|group| groups.contains(&group))
            };
            for _ in &whole {
                groups =
                    whole.iter().filter(|it| is_rival(it, &groups)).flat_map(contests).collect();
            }
            let rivals: Vec<_> =
                whole.iter().filter(|it| is_rival(it, &groups)).map(|it| it.pod.clone()).collect();
            let part = plan_pods(world.inputs(noon()), rivals.iter().rev());
            let again = part.decisions.iter().find(|it| it.pod == decision.pod).unwrap();
            assert_eq!(
                again.judgement.verdict, decision.judgement.verdict,
                "seed {seed}, {}",
                decision.pod.name
            );
        }
    }
}
