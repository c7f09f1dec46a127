//! `sexton check-provider`, against every provider and against webhooks that break the contract.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::autoscaler::report;
use super::factory::Factory;
use super::pool::{Pool, node_path};
use super::webhook::Service;
use crate::support::command::Ran;

/// It asks for every exercise.
pub(super) const EVERYTHING: &str = "expireAfter: 30d, empty: {after: 1h}, launch: {}";

fn run(pool: &Pool, node: &str, spec: &str) -> Ran {
    pool.with_policies(
        &["check-provider", node, "--watch-for=2s", "--timeout=2m"],
        &pool.resources(spec, 1),
    )
}

/// Runs the check while `play` does a provider's part, and gives the exercises that it passed.
pub(super) fn passes(pool: &Pool, node: &str, spec: &str, mut play: impl FnMut()) -> Vec<String> {
    let ran = thread::scope(|scope| {
        let checking = scope.spawn(|| run(pool, node, spec));
        while !checking.is_finished() {
            play();
            thread::sleep(Duration::from_millis(200));
        }
        checking.join().unwrap()
    });
    assert_eq!(ran.code, Some(0), "{ran:?}");
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    let mut exercises: Vec<String> =
        checks.iter().map(|it| it["exercise"].as_str().unwrap().into()).collect();
    exercises.dedup();
    exercises
}

fn failures(ran: Ran) -> Vec<String> {
    let checks = ran.fails(1, "checks failed").json()["checks"].take();
    let failed = checks.as_array().unwrap().iter().filter(|it| !it["failure"].is_null());
    failed.map(|it| it["check"].as_str().unwrap().into()).collect()
}

#[test]
fn a_webhook_that_keeps_to_the_contract_passes_and_loses_only_the_node_that_was_named() {
    let pool = Pool::new();
    let (named, other) = (pool.maker.node("old"), pool.maker.node("old"));
    let factory = Factory::start(&pool.maker, &[("small", 4, 0.1)]);
    let spec = format!("{EVERYTHING}, {}", factory.service.provider(""));
    let file = pool.file(&pool.resources(&spec, 1));
    let note = pool.sexton(&["check-provider", &named, "-f", &file, "--dry-run"]).ok().stderr;
    assert!(
        note.contains(&format!("launch a node and take {named}, then replace that new node")),
        "{note}"
    );
    pool.sexton(&["check-provider", "node-249", "-f", &file])
        .fails(2, "no NodePolicy in the files selects node-249");
    run(&pool, &named, &format!("dryRun: true, {spec}")).fails(2, "the policy is a dry run");
    assert!(factory.deeds().is_empty());

    assert_eq!(passes(&pool, &named, &spec, || {}), ["Launch", "Replace", "Remove"]);
    let deeds = factory.summary();
    assert_eq!(
        deeds,
        [
            "NodeLaunch small",
            "NodeRelease Shrink",
            "NodeLaunchCancel small",
            "NodeRelease Replace",
            "NodeRelease Shrink"
        ]
    );
    assert!(pool.nodes().len() == 1 && pool.is_unmarked(&other));
}

#[test]
fn a_webhook_that_starts_a_machine_for_each_repeat_and_needs_no_token_fails() {
    let pool = Pool::new();
    let (node, maker, seen) =
        (pool.maker.node("old"), pool.maker.downgrade(), Mutex::new(HashSet::new()));
    let offerings = json!([{"name": "large", "allocatable": {"cpu": 8, "memory": "1Gi"}, "labels": {"pool": pool.namespace}}]);
    let service = Service::offering(offerings, move |body| {
        let (maker, is_new) = (maker().unwrap(), seen.lock().unwrap().insert(body["id"].clone()));
        match body["kind"].as_str().unwrap() {
            "NodeLaunch" => {
                drop(maker.node_with("new", json!({"metadata": {"labels": body["labels"]}})))
            }
            "NodeRelease" if is_new => {
                drop(maker.lab.api().delete(&node_path(body["node"]["name"].as_str().unwrap())))
            }
            "NodeRelease" => {}
            _ => return 404,
        }
        200
    });
    service.entrust(&pool, "precious");
    let spec = format!("{EVERYTHING}, {}", service.provider("tokenSecretRef: {name: hook}"));
    assert_eq!(
        failures(run(&pool, &node, &spec)),
        [
            "it accepts the cancelling of an unknown launch",
            "it refuses a request without its token",
            "it adds exactly one node",
            "the new node is as it was offered"
        ]
    );
}

#[test]
fn a_webhook_that_takes_the_wrong_node_too_and_refuses_a_repeat_fails() {
    let pool = Pool::new();
    let (node, other, maker) =
        (pool.maker.node("old"), pool.maker.node("old"), pool.maker.downgrade());
    let service = Service::start(move |body| {
        let (maker, path) = (maker().unwrap(), node_path(body["node"]["name"].as_str().unwrap()));
        if maker.lab.api().find(&path).unwrap().is_none() {
            return 404;
        }
        for path in [path, node_path(&other)] {
            maker.lab.api().delete(&path).unwrap();
        }
        maker.node("new");
        200
    });
    let ran = run(&pool, &node, &format!("empty: {{after: 1h}}, {}", service.provider("")));
    assert_eq!(
        failures(ran),
        ["it accepts each repeat of a request", "it takes no other node", "it adds no node"]
    );
}

#[test]
fn a_node_that_its_provider_refuses_is_put_back() {
    let pool = Pool::new();
    let (node, service) = (pool.maker.node("old"), Service::start(|_| 403));
    let ran = run(&pool, &node, &format!("expireAfter: 30d, {}", service.provider("")));
    assert!(ran.stdout.contains("the webhook answered 403"), "{ran:?}");
    assert_eq!(failures(ran), ["it takes the node"]);
    assert!(pool.is_unmarked(&node) && pool.retirements().is_empty());
}

#[test]
fn the_providers_that_only_remove_pass() {
    let pool = Pool::new();
    let nodes = [(); 4].map(|()| pool.maker.node("old"));
    let take_the_drained = || {
        for it in pool.retirements().iter().filter(|it| it["inDoubt"] == Value::Bool(true)) {
            let _ = pool.lab.api().delete(&node_path(it["node"].as_str().unwrap()));
        }
    };
    let spec = format!("expireAfter: 30d, {}", report(&pool, 4, sexton_core::time::Duration::ZERO));
    assert_eq!(passes(&pool, &nodes[0], &spec, take_the_drained), ["Remove"]);
    for (node, provider) in nodes[1..].iter().zip(["deleteNode", "cordon"]) {
        assert_eq!(
            passes(
                &pool,
                node,
                &format!("expireAfter: 30d, provider: {{{provider}: {{}}}}"),
                || {}
            ),
            ["Remove"]
        );
    }
}
