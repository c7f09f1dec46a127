//! A resource's condition, when it does not do what it was written for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use fixtures::resource;
use lab::Lab;
use serde_json::{Value, json};

use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{Sandbox, until};

pub(super) fn installed() -> Sandbox {
    let sandbox = Sandbox::alone(Lab::builder().controllers(false));
    sandbox.install(&[]);
    sandbox
}

pub(super) fn apply(sandbox: &Sandbox, kind: &str, name: &str, spec: &str) {
    sandbox
        .kubectl(&["apply", "-n", &sandbox.namespace, "-f", "-"], &resource(kind, name, spec))
        .ok();
}

/// Waits for the Ready condition to have this reason, and gives its message.
pub(super) fn await_state(sandbox: &Sandbox, object: &str, reason: &str) -> String {
    let mut ready = Value::Null;
    until(&format!("{object} to be {reason}"), || {
        let args = ["get", object, "-n", &sandbox.namespace, "-o", "json"];
        ready = sandbox.kubectl(&args, "").ok().json()["status"]["conditions"][0].clone();
        ready["reason"] == reason
    });
    ready["message"].as_str().unwrap().into()
}

#[test]
fn a_policy_says_when_a_misspelt_budget_holds_it_and_when_its_evictions_fail() {
    let mut sandbox = installed();
    let answer = Arc::new(AtomicU16::new(403));
    let shared = Arc::clone(&answer);
    let proxy =
        Proxy::interpose(&mut sandbox, move |request| match shared.load(Ordering::SeqCst) {
            code @ 1.. if request.line.contains("/eviction") => Fate::Refuse(code),
            _ => Fate::Pass,
        });
    sandbox.pod("live", json!({}));
    apply(&sandbox, "Budget", "freeze", "target: Pods, limits: [{max: 0, reasons: [recylce]}]");
    apply(
        &sandbox,
        "ClusterPodPolicy",
        "p",
        "rules: [{name: recycle, olderThan: 0}], allow: [Ownerless]",
    );
    let controller = sandbox.controller(&[]);
    assert!(await_state(&sandbox, "budget/freeze", "Invalid").contains("did you mean `recycle`?"));
    await_state(&sandbox, "cpp/p", "Active");
    let planned = sandbox.sexton(&["plan", "-o", "json"]).ok().decisions(&["name", "reason"]);
    assert_eq!(planned, ["live InvalidBudget"]);
    assert_eq!(proxy.requests(|it| it.line.contains("/eviction")).len(), 0);

    sandbox.kubectl(&["delete", "budget", "freeze"], "").ok();
    assert!(await_state(&sandbox, "cpp/p", "Failing").starts_with("its removals fail: "));
    answer.store(429, Ordering::SeqCst);
    assert!(await_state(&sandbox, "cpp/p", "Warning").contains("keep being refused"));
    // With nothing left to try, nothing fails.
    sandbox.patch_pod("live", &json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}));
    await_state(&sandbox, "cpp/p", "Active");

    answer.store(0, Ordering::SeqCst);
    sandbox.pod("other", json!({}));
    until("an eviction to work", || !sandbox.has("other"));
    controller.stop();
}
