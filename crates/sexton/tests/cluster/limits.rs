//! No limit is ever exceeded, as counted by an observer with a watch of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fixtures::{budget, resource};
use serde_json::json;

use super::workloads::{OLD, mark_old};
use crate::support::sandbox::{Sandbox, is_ready, time, until};

const REPLICAS: usize = 4;
const AT_ONCE: usize = 3;
const IN_A_WORKLOAD: usize = 2;
const RATE: usize = 5;
const PER_SECONDS: i64 = 3;

/// Fills the sandbox with old pods, and returns a file of three policies that each match them all.
fn fill(sandbox: &Sandbox, deployments: usize) -> String {
    for index in 0..deployments {
        sandbox.start_deployment(
            &format!("app{index}"),
            REPLICAS,
            &json!({"lab.sexton.dev/ready-after": "1"}),
        );
    }
    until("all to be Ready", || {
        sandbox.pods().iter().filter(|pod| is_ready(pod)).count() == deployments * REPLICAS
    });
    mark_old(sandbox, &sandbox.names());
    let policies = ["OldestFirst", "YoungestFirst", "Random"].map(|order| {
        resource(
            "ClusterPodPolicy",
            &order.to_lowercase(),
            &format!("{OLD}, order: [{order}], maxUnavailable: '100%'"),
        )
    });
    let overall =
        budget(&format!("limits: [{{max: {AT_ONCE}}}, {{max: {RATE}, per: {PER_SECONDS}s}}]"));
    let each =
        resource("Budget", "each", "target: Pods, groupBy: Workload, limits: [{max: '50%'}]");
    sandbox.file(&(policies.concat() + &overall + &each))
}

/// Checks every limit at every event until all old pods are replaced, and gives the most that were down.
fn observe(sandbox: &Sandbox) -> JoinHandle<usize> {
    let path = sandbox.path("api/v1", "pods");
    let version = sandbox.lab.api().get(&path).unwrap()["metadata"]["resourceVersion"].take();
    let query = format!("resourceVersion={}&timeoutSeconds=420", version.as_str().unwrap());
    let events = sandbox.lab.api().watch(&format!("{path}?{query}")).unwrap();
    let mut old: BTreeSet<_> = sandbox.names().into_iter().collect();
    let app = |name: &str| name.split('-').next().unwrap().to_owned();
    let mut ready = BTreeMap::<_, BTreeSet<_>>::new();
    for name in &old {
        ready.entry(app(name)).or_default().insert(name.clone());
    }
    thread::spawn(move || {
        let (mut most_down, mut removals) = (0, Vec::new());
        for event in events {
            let pod = event.unwrap()["object"].take();
            let (metadata, name) =
                (&pod["metadata"], pod["metadata"]["name"].as_str().unwrap().to_owned());
            if metadata["deletionTimestamp"].is_string() {
                assert_eq!(metadata["annotations"]["old"], "yes", "{name} did not match");
                if old.remove(&name) {
                    // The API server's own time for the request, to the second.
                    let grace = metadata["deletionGracePeriodSeconds"].as_i64().unwrap();
                    removals.push(time(&metadata["deletionTimestamp"]).unix_seconds() - grace);
                }
            }
            let siblings = ready.get_mut(&app(&name)).unwrap();
            let _ = if is_ready(&pod) { siblings.insert(name) } else { siblings.remove(&name) };
            let down: Vec<_> =
                ready.values().map(|pods| REPLICAS.saturating_sub(pods.len())).collect();
            most_down = most_down.max(down.iter().sum());
            assert!(
                most_down <= AT_ONCE && down.iter().all(|down| *down <= IN_A_WORKLOAD),
                "down: {down:?}"
            );
            if old.is_empty() && down.iter().all(|down| *down == 0) {
                removals.sort_unstable();
                assert!(
                    removals.windows(RATE + 1).all(|run| run[RATE] - run[0] >= PER_SECONDS),
                    "{removals:?}"
                );
                return most_down;
            }
        }
        panic!("the work was not finished: {old:?}")
    })
}

fn finish(sandbox: &Sandbox, observer: JoinHandle<usize>) {
    assert!(observer.join().unwrap() > 1, "the limit must have been put to the test");
    until("every slot to come back", || sandbox.state("ledger")["slots"] == json!([]));
}

#[test]
fn three_overlapping_policies_share_the_limits() {
    let sandbox = Sandbox::new();
    let file = fill(&sandbox, 4);
    let observer = observe(&sandbox);
    let _controller = sandbox.controller(&["-f", &file]);
    finish(&sandbox, observer);
}

#[test]
fn the_limits_hold_through_twenty_kills() {
    let sandbox = Sandbox::new();
    let file = fill(&sandbox, 8);
    let observer = observe(&sandbox);
    let mut rng = fastrand::Rng::with_seed(20);
    for kill in 0..20 {
        let controller = sandbox.controller(&["-f", &file]);
        // Every other kill comes within moments of a reservation, where it does the most harm.
        if kill % 2 == 0 {
            thread::sleep(Duration::from_millis(rng.u64(..1000)));
        } else {
            let (before, began) = (sandbox.state("ledger"), std::time::Instant::now());
            while sandbox.state("ledger") == before && began.elapsed() < Duration::from_secs(1) {}
            thread::sleep(Duration::from_millis(rng.u64(..20)));
        }
        drop(controller);
    }
    let _controller = sandbox.controller(&["-f", &file]);
    finish(&sandbox, observer);
}

#[test]
fn the_limits_hold_with_two_controllers_active_at_once() {
    let sandbox = Sandbox::new();
    fill(&sandbox, 6);
    let observer = observe(&sandbox);
    let limits =
        budget(&format!("limits: [{{max: {AT_ONCE}}}, {{max: {RATE}, per: {PER_SECONDS}s}}]"));
    // Each has pods that only it matches, so both must get through the one budget.
    let controllers = ["In", "NotIn"].map(|operator| {
        let selector = format!("{{matchExpressions: [{{key: app, operator: {operator}, values: [app0, app1, app2]}}]}}");
        let own = format!("scope: {{selector: {selector}, annotations: {{old: 'yes'}}}}, rules: [{{olderThan: 0}}], maxUnavailable: 2");
        let shared = format!("{}, order: [Random], maxUnavailable: 2", OLD.replace("{annotations", "{selector: {matchLabels: {app: app5}}, annotations"));
        let file = resource("ClusterPodPolicy", "own", &own) + &resource("ClusterPodPolicy", "shared", &shared) + &limits;
        sandbox.controller(&["-f", &sandbox.file(&file), "--leader-elect=false"])
    });
    finish(&sandbox, observer);
    assert!(
        controllers.iter().all(|it| it.lines(&json!({"message": "removed"})).len() >= 2 * REPLICAS)
    );
}
