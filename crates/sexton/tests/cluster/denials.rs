//! Evictions that a real admission webhook denies.

use std::sync::{Arc, Mutex};

use fixtures::{budget, policy};
use serde_json::json;

use super::workloads::{OLD, mark_old};
use crate::support::admission::review_evictions;
use crate::support::sandbox::{Sandbox, until};

#[derive(Default)]
struct Operator {
    /// The pod of each eviction that it has denied.
    denied: Vec<String>,
    allows: bool,
}

/// Has the evictions of the sandbox's namespace denied with this status.
fn deny(sandbox: &Sandbox, code: u16, pod: &str) -> Arc<Mutex<Operator>> {
    let operator = Arc::<Mutex<Operator>>::default();
    let shared = Arc::clone(&operator);
    review_evictions(sandbox, pod, move |pod, is_dry| {
        let mut operator = shared.lock().unwrap();
        if !is_dry && !operator.allows {
            operator.denied.push(pod.into());
        }
        (!operator.allows).then_some(code)
    });
    operator
}

fn three_old_pods(code: u16) -> (Sandbox, Arc<Mutex<Operator>>, String) {
    let sandbox = Sandbox::new();
    let old = sandbox.deployment("vm", 3, &json!({}));
    mark_old(&sandbox, &old);
    let operator = deny(&sandbox, code, &old[0]);
    let file = sandbox
        .file(&(policy(&format!("{OLD}, maxUnavailable: 2")) + &budget("limits: [{max: 1}]")));
    (sandbox, operator, file)
}

#[test]
fn a_denied_eviction_holds_its_slot_until_the_pod_goes_and_is_sent_again_in_it() {
    let (sandbox, operator, file) = three_old_pods(429);
    let denied = || operator.lock().unwrap().denied.clone();
    let controller = sandbox.controller(&["-f", &file]);
    until("the denial to be on record", || sandbox.events("EvictionDenied").len() == 1);
    until("a second attempt", || denied().len() >= 2);
    drop(controller);
    let (so_far, _controller) = (denied().len(), sandbox.controller(&["-f", &file]));
    until("an attempt after the restart", || denied().len() > so_far);
    let first = denied().remove(0);
    assert!(denied().iter().all(|pod| *pod == first), "{:?}", denied());

    sandbox.lab.api().delete(&sandbox.path("api/v1", &format!("pods/{first}"))).unwrap();
    until("the next pod's turn", || denied().last() != Some(&first));
    operator.lock().unwrap().allows = true;
    until("the other two to be evicted", || sandbox.events("Removed").len() == 2);
}

#[test]
fn a_denial_stays_spent_whatever_its_status_until_its_slot_times_out() {
    for code in [403, 404, 409, 500] {
        let (sandbox, operator, file) = three_old_pods(code);
        let run = || sandbox.sexton(&["run", "--once", "-f", &file, "-o", "json"]).ok();
        assert_eq!(run().decisions(&["outcome"]), ["Denied", "", ""], "{code}");
        let plan = |at| {
            let plan = sandbox.sexton(&["plan", "-f", &file, "-o", "json", "--at", at]).ok();
            let mut reasons = plan.decisions(&["reason"]);
            reasons.sort();
            reasons
        };
        assert_eq!(plan("+5m"), ["Budget", "Budget", "InProgress"], "{code}");
        assert_eq!(plan("+16m"), ["BackedOff"; 3], "{code}");
        assert_eq!(operator.lock().unwrap().denied.len(), 1, "{code}");
    }
}

#[test]
fn a_delete_that_is_planned_after_a_denial_takes_over_its_slot() {
    let (sandbox, operator, file) = three_old_pods(429);
    let _controller = sandbox.controller(&["-f", &file]);
    until("the denial to be on record", || {
        sandbox.state("ledger")["slots"][0]["denied"].is_string()
    });
    let deleting =
        std::fs::read_to_string(&file).unwrap().replace("maxUnavailable: 2", "action: Delete");
    std::fs::write(&file, deleting).unwrap();
    let first = operator.lock().unwrap().denied[0].clone();
    until("the pod to be deleted", || !sandbox.has(&first));
}
