use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fixtures::policy;
use serde_json::{Value, json};
use sexton_core::time::Duration;

use super::DEAD;
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{Controller, Sandbox, time, until};

fn lease(sandbox: &Sandbox) -> Value {
    sandbox.list("apis/coordination.k8s.io/v1", "leases").remove(0)["spec"].take()
}

fn has_removed(controller: &Controller, sandbox: &Sandbox, pod: &str) {
    sandbox.dead_pod(pod);
    controller.wait_for_line(&json!({"message": "removed", "pod": pod}));
}

#[test]
fn one_replica_acts_and_hands_over_on_sigterm_and_after_a_crash() {
    let sandbox = Sandbox::new();
    let file = sandbox.file(&policy(DEAD));
    let first = sandbox.controller(&["-f", &file]);
    first.wait_for_line(&json!({"message": "leading"}));
    let second = sandbox.controller(&["-f", &file]);
    has_removed(&first, &sandbox, "a");
    assert!(second.lines(&json!({"message": "leading"})).is_empty());

    second.signal("STOP");
    first.stop();
    assert_eq!(
        lease(&sandbox)["holderIdentity"],
        Value::Null,
        "nobody has to wait for it to run out"
    );
    second.signal("CONT");
    has_removed(&second, &sandbox, "b");

    // Frozen is the worst kind of crash: the process is still there, and will wake.
    let third = sandbox.controller(&["-f", &file]);
    second.signal("STOP");
    let abandoned = lease(&sandbox);
    has_removed(&third, &sandbox, "c");
    let waited = time(&lease(&sandbox)["acquireTime"]) - time(&abandoned["renewTime"]);
    println!("the Lease changed hands {waited} after its last renewal");
    assert!(waited >= Duration::seconds(15) && abandoned["leaseDurationSeconds"] == 15);
    second.signal("CONT");
    second.wait_for_line(&json!({"message": "no longer leading"}));
    assert!(second.lines(&json!({"pod": "c"})).is_empty());
}

#[test]
fn a_leader_that_cannot_renew_stops_acting_until_it_can() {
    let mut sandbox = Sandbox::new();
    let is_cut_off = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&is_cut_off);
    let proxy = Proxy::interpose(&mut sandbox, move |request| {
        if request.line.contains("/leases") && switch.load(Ordering::SeqCst) {
            Fate::Refuse(403)
        } else {
            Fate::Pass
        }
    });
    let controller = sandbox.controller(&["-f", &sandbox.file(&policy(DEAD))]);
    has_removed(&controller, &sandbox, "a");
    is_cut_off.store(true, Ordering::SeqCst);
    controller.wait_for_line(&json!({"message": "no longer leading"}));

    sandbox.dead_pod("b");
    let attempts = || proxy.requests(|request| request.line.contains("/leases")).len();
    let so_far = attempts();
    until("it to have had time to act", || attempts() > so_far + 4);
    assert!(sandbox.has("b"));
    is_cut_off.store(false, Ordering::SeqCst);
    until("it to lead again", || !sandbox.has("b"));
}

#[test]
fn a_lease_that_is_not_renewed_runs_out_whatever_duration_it_claims() {
    let sandbox = Sandbox::new();
    let controller = sandbox.controller(&["-f", &sandbox.file(&policy(DEAD))]);
    controller.wait_for_line(&json!({"message": "leading"}));
    let name = sandbox.list("apis/coordination.k8s.io/v1", "leases")[0]["metadata"]["name"].clone();
    let path =
        sandbox.path("apis/coordination.k8s.io/v1", &format!("leases/{}", name.as_str().unwrap()));
    let foreign = json!({"holderIdentity": "other", "leaseDurationSeconds": i32::MAX, "leaseTransitions": i32::MAX});
    sandbox.lab.api().merge_patch(&path, &json!({"spec": foreign})).unwrap();
    controller.wait_for_line(&json!({"message": "no longer leading"}));
    has_removed(&controller, &sandbox, "a");
    assert_eq!(lease(&sandbox)["leaseDurationSeconds"], 15);
}
