//! Cordons on a real control plane: Sexton's own, a person's, and those that `cordon` leaves.

use fixtures::objects::custom;
use serde_json::json;
use sexton_core::model::marks;
use sexton_core::model::marks::LEAVING_TAINT;

use super::pool::{DRIFT, Pool, has_taint, is_cordoned, node_path};
use crate::support::sandbox::until;

/// A node whose drain waits for an operator that is not there.
fn held_node(pool: &Pool) -> String {
    let old = pool.maker.node("old");
    pool.maker.node("new");
    let metadata = json!({"labels": {"app": "db"}, "ownerReferences": [custom("db")], "annotations": {"lab.sexton.dev/kubelet": null}});
    pool.pod("primary", json!({"metadata": metadata, "spec": {"nodeName": old}}));
    pool.wait_for_ready_pods(1);
    pool.pdb("db", 1, 0);
    old
}

#[test]
fn a_drain_that_no_operator_makes_way_for_evicts_nothing_and_lifts_its_cordon() {
    let pool = Pool::new();
    let old = held_node(&pool);
    let file =
        pool.file(&pool.resources(
            &format!("{DRIFT}, drain: {{timeout: 8s}}, provider: {{deleteNode: {{}}}}"),
            1,
        ));
    let controller = pool.controller(&["-f", &file]);
    until("the cordon", || is_cordoned(&pool.node(&old)));
    until("the drain to be undone", || pool.is_unmarked(&old));
    until("that to be on record", || !pool.node_events(&old, "DrainUndone").is_empty());
    controller.stop();
    assert!(!is_cordoned(&pool.node(&old)) && pool.has("primary"));
}

#[test]
fn a_cordon_that_someone_has_made_their_own_outlives_the_drain() {
    let pool = Pool::new();
    let old = held_node(&pool);
    let file = pool.file(&pool.resources(&format!("{DRIFT}, provider: {{deleteNode: {{}}}}"), 1));
    let controller = pool.controller(&["-f", &file]);
    until("the cordon", || is_cordoned(&pool.node(&old)));
    controller.stop();
    pool.kubectl(&["uncordon", &old], "").ok();
    pool.kubectl(&["cordon", &old], "").ok();
    let file = pool.file(
        &pool.resources(&format!("{DRIFT}, suspend: true, provider: {{deleteNode: {{}}}}"), 1),
    );
    let _controller = pool.controller(&["-f", &file]);
    until("the drain to be undone", || pool.is_unmarked(&old));
    assert!(is_cordoned(&pool.node(&old)));
}

#[test]
fn a_retired_node_holds_its_slot_and_stays_back_once_it_is_uncordoned() {
    let pool = Pool::alone(4);
    let old = [pool.maker.node("old"), pool.maker.node("old"), pool.maker.node("old")];
    let file = pool.file(&pool.resources(&format!("{DRIFT}, provider: {{cordon: {{}}}}"), 1));
    let retired = || -> Vec<_> {
        old.iter()
            .filter(|it| pool.node(it)["metadata"]["annotations"][marks::RETIRED].is_string())
            .collect()
    };
    let reasons = || pool.sexton(&["plan", "-f", &file, "-o", "json"]).ok().decisions(&["reason"]);
    let controller = pool.controller(&["-f", &file]);
    until("one to be retired", || retired().len() == 1 && pool.retirements().is_empty());
    assert_eq!(reasons(), ["Budget", "Budget"]);

    let first = retired()[0];
    pool.kubectl(&["uncordon", first], "").ok();
    until("the next to be retired", || {
        retired().iter().any(|it| *it != first) && pool.retirements().is_empty()
    });
    controller.stop();
    assert!(!is_cordoned(&pool.node(first)) && reasons().contains(&"BackedOff".into()));
    let listed = pool.sexton(&["teardown"]).ok().stdout;
    assert!(listed.ends_with(&format!("kubectl uncordon {}\n", retired()[0])), "{listed}");
}

/// What the release that drained with a taint alone had stored, with one eviction sent.
#[test]
fn a_drain_that_the_first_release_began_is_finished() {
    let pool = Pool::alone(2);
    let old = pool.maker.node("old");
    pool.workload("Deployment", "web", Some(3), json!({}));
    pool.wait_for_ready_pods(3);
    let new = pool.maker.node("new");
    let (taken, api) = (pool.pods().remove(0)["metadata"].take(), pool.lab.api());
    let taint = json!({"key": LEAVING_TAINT, "value": "Drifted", "effect": "NoSchedule"});
    let marks = json!({"metadata": {"labels": {marks::UNLISTED_LABEL: marks::UNLISTED_VALUE}}, "spec": {"taints": [taint]}});
    let uid = api.merge_patch(&node_path(&old), &marks).unwrap()["metadata"]["uid"].take();
    api.delete(&pool.path("api/v1", &format!("pods/{}", taken["name"].as_str().unwrap()))).unwrap();

    let now = crate::support::now();
    let fill = |stored: &str| {
        let values = [
            ("NODE_UID", &uid),
            ("NODE", &json!(old)),
            ("POD_UID", &taken["uid"]),
            ("POD", &taken["name"]),
            ("NAMESPACE", &json!(pool.namespace)),
            ("NOW", &json!(now)),
            ("LATER", &json!(now + "15m".parse().unwrap())),
        ];
        values.iter().fold(stored.to_owned(), |text, (name, value)| {
            text.replace(&format!("\"{name}\""), &value.to_string())
        })
    };
    let stored = [
        ("sexton-ledger", include_str!("stored/evicting-1.json")),
        ("sexton-node-ledger", include_str!("stored/draining-1.json")),
    ];
    for (name, ledger) in stored {
        pool.create("v1", "ConfigMap", name, json!({"data": {"ledger.json": fill(ledger)}}));
    }
    let file = pool.file(&pool.resources(&format!("{DRIFT}, provider: {{deleteNode: {{}}}}"), 1));
    let controller = pool.controller(&["-f", &file]);
    until("a cordon to be added", || {
        pool.find_node(&old).is_none_or(|it| is_cordoned(&it) && has_taint(&it, LEAVING_TAINT))
    });
    until("the node to go", || pool.find_node(&old).is_none() && pool.retirements().is_empty());
    until("every slot to come back", || pool.state("ledger")["slots"] == json!([]));
    controller.stop();
    assert_eq!(pool.places("web", 3), [new.as_str(); 3]);
    assert!(pool.node_events(&old, "DrainUndone").is_empty());
}
