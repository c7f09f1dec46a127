//! The provider `clusterAutoscaler` on a real control plane. The tests play its part, and `cargo xtask providers` runs the real one.

use fixtures::autoscaler::{config_map, node_group, status};
use serde_json::{Value, json};
use sexton_core::model::annotation::SCALE_DOWN_DISABLED;
use sexton_core::model::autoscaler::TO_BE_DELETED;
use sexton_core::model::marks::SHIELDED_FOR;
use sexton_core::time::Duration;

use super::pool::{DRIFT, Pool, is_cordoned, node_path};
use crate::support::now;
use crate::support::sandbox::until;

/// Writes the status of one group with the pool's name, and gives a policy's `provider`.
pub(super) fn report(pool: &Pool, size: usize, age: Duration) -> String {
    let status = status(now() - age, &[node_group(&pool.namespace, size, 1)]);
    pool.lab.api().apply(&config_map(&pool.namespace, &status)).unwrap();
    format!("provider: {{clusterAutoscaler: {{namespace: {}}}}}", pool.namespace)
}

fn shield(pool: &Pool, node: &str) -> [Value; 2] {
    [SHIELDED_FOR, SCALE_DOWN_DISABLED]
        .map(|key| pool.node(node)["metadata"]["annotations"][key].clone())
}

#[test]
fn a_drained_node_is_left_for_the_autoscaler_across_a_crash_and_counts_as_removed_once_it_is_taken()
{
    let mut pool = Pool::alone(2);
    let old = pool.maker.node("old");
    pool.replicas(
        "web",
        2,
        "1",
        json!({"metadata": {"annotations": {"lab.sexton.dev/ready-after": "2"}}}),
    );
    pool.wait_for_ready_pods(2);
    let new = pool.maker.node("new");
    pool.install(&["--with-nodes"]);
    pool.sandbox.act_as("sexton");
    let resources =
        pool.resources(&format!("{DRIFT}, {}", report(&pool, 2, Duration::hours(1))), 1);
    pool.with_policies(&["run", "--once"], &resources).fails(1, "and may not be running");
    report(&pool, 2, Duration::ZERO);

    let args = ["-f", &pool.file(&resources), "--leader-elect=false"];
    let controller = pool.controller(&args);
    until("the shield", || shield(&pool, &new) == [old.as_str(), "true"]);
    drop(controller);
    let ran = pool.with_policies(&["run", "--once"], &resources).ok();
    assert!(pool.retirements()[0]["inDoubt"] == true && is_cordoned(&pool.node(&old)), "{ran:?}");
    assert_eq!(
        (shield(&pool, &new), pool.places("web", 2)),
        ([Value::Null, Value::Null], vec![new; 2])
    );

    let controller = pool.controller(&args);
    assert!(pool.node_events(&old, "Removed").is_empty());
    let mut taints = pool.node(&old)["spec"]["taints"].take();
    taints.as_array_mut().unwrap().push(json!({"key": TO_BE_DELETED, "effect": "NoSchedule"}));
    pool.lab.api().merge_patch(&node_path(&old), &json!({"spec": {"taints": taints}})).unwrap();
    controller.wait_for_line(&json!({"message": "removed", "node": old}));
    pool.lab.api().delete(&node_path(&old)).unwrap();
    until("the ledger to empty", || pool.retirements().is_empty());
}

#[test]
fn a_shield_that_no_drain_accounts_for_comes_off_and_anothers_stays() {
    let pool = Pool::alone(3);
    let annotated = |annotations| {
        pool.maker.node_with("new", json!({"metadata": {"annotations": annotations}}))
    };
    let own = json!({SHIELDED_FOR: "gone", SCALE_DOWN_DISABLED: "true"});
    let (first, anothers) =
        (annotated(own.clone()), annotated(json!({SCALE_DOWN_DISABLED: "true"})));
    pool.sexton(&["teardown"]).ok();
    assert_eq!(shield(&pool, &first), [Value::Null, Value::Null]);

    let second = annotated(own);
    let _controller = pool.controller(&[
        "-f",
        &pool.file(&pool.resources(&format!("{DRIFT}, provider: {{cordon: {{}}}}"), 1)),
    ]);
    until("the shield to come off", || shield(&pool, &second) == [Value::Null, Value::Null]);
    assert_eq!(shield(&pool, &anothers), [Value::Null, "true".into()]);
}
