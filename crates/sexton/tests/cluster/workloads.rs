//! The controller on real Deployments, watched by an observer of the test's own.

use std::collections::BTreeSet;

use fixtures::policy;
use serde_json::{Value, json};
use sexton_core::time::Duration;

use crate::support::sandbox::{Sandbox, eventually, is_ready, until};

/// Marks pods, and not their replacements, for [`OLD`].
pub(super) fn mark_old(sandbox: &Sandbox, pods: &[String]) {
    for pod in pods {
        sandbox.patch_pod(pod, &json!({"metadata": {"annotations": {"old": "yes"}}}));
    }
}

pub(super) const OLD: &str = "scope: {annotations: {old: 'yes'}}, rules: [{olderThan: 0}]";

/// Starts to follow the pods. What it returns waits until `old` have all gone and as many others
/// are Ready, and gives the fewest that were ever Ready.
fn observe(sandbox: &Sandbox, old: &[String]) -> impl FnOnce() -> usize + use<> {
    let path = sandbox.path("api/v1", "pods");
    let version = sandbox.lab.api().get(&path).unwrap()["metadata"]["resourceVersion"].take();
    let query = format!("resourceVersion={}&timeoutSeconds=180", version.as_str().unwrap());
    let events = sandbox.lab.api().watch(&format!("{path}?{query}")).unwrap();
    let old: BTreeSet<_> = old.iter().cloned().collect();
    move || {
        let (mut ready, mut fewest) = (old.clone(), old.len());
        for event in events {
            let pod: Value = event.unwrap()["object"].take();
            let name = pod["metadata"]["name"].as_str().unwrap().to_owned();
            if is_ready(&pod) {
                ready.insert(name)
            } else {
                ready.remove(&name)
            };
            fewest = fewest.min(ready.len());
            if ready.is_disjoint(&old) && ready.len() == old.len() {
                return fewest;
            }
        }
        panic!("the pods were not all replaced: {ready:?}")
    }
}

#[test]
fn three_replicas_that_come_due_together_go_one_at_a_time() {
    let sandbox = Sandbox::new();
    let old = sandbox.deployment("web", 3, &json!({"lab.sexton.dev/ready-after": "1"}));
    let fewest_ready = observe(&sandbox, &old);
    mark_old(&sandbox, &old);
    let controller = sandbox.controller(&["-f", &sandbox.file(&policy(OLD))]);
    assert_eq!(fewest_ready(), 2);
    until("every slot to come back", || sandbox.state("ledger")["slots"] == json!([]));
    controller.stop();
    let events = sandbox.events("Removed");
    assert_eq!(events.len(), 3);
    assert!(
        events[0]["note"].as_str().unwrap().starts_with("policy p, rule rule-1: "),
        "{}",
        events[0]
    );
    assert!(
        events[0]["note"].as_str().unwrap().ends_with("(owner Deployment/web)"),
        "{}",
        events[0]
    );
}

#[test]
fn a_single_replica_is_skipped_by_default_and_restart_starts_the_new_pod_first() {
    let sandbox = Sandbox::new();
    let old = sandbox.deployment("solo", 1, &json!({"lab.sexton.dev/ready-after": "1"}));
    mark_old(&sandbox, &old);
    assert_eq!(
        sandbox
            .with_policies(&["run", "--once"], &policy(OLD))
            .ok()
            .decisions(&["verdict", "reason"]),
        ["Block LastReplica"]
    );

    let fewest_ready = observe(&sandbox, &old);
    let controller =
        sandbox.controller(&["-f", &sandbox.file(&policy(&format!("{OLD}, action: Restart")))]);
    assert_eq!(fewest_ready(), 1);
    until("the slot to come back", || sandbox.state("ledger")["slots"] == json!([]));
    controller.stop();
    assert_eq!(sandbox.list("apis/apps/v1", "replicasets").len(), 2, "it restarts once");
}

#[test]
fn a_workload_whose_replacements_keep_matching_is_backed_off_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.start_deployment("broken", 1, &json!({"lab.sexton.dev/behaviour": "unready"}));
    let spec = policy("rules: [{unreadyFor: 2s}]");
    let controller = sandbox.controller(&["-f", &sandbox.file(&spec)]);
    let warning = eventually("the warning", || sandbox.events("BackedOff").pop());
    assert_eq!(warning["type"], "Warning");
    assert!(
        warning["note"].as_str().unwrap().contains("Deployment/broken still match after 3 rounds"),
        "{warning}"
    );
    assert_eq!(controller.lines(&json!({"message": "removed"})).len(), 3);
    drop(controller);
    assert_eq!(sandbox.with_policies(&["plan"], &spec).ok().decisions(&["reason"]), ["BackedOff"]);
}

#[test]
fn a_crash_loop_that_flips_is_removed_on_the_recorded_clock() {
    let sandbox = Sandbox::new();
    let spec = |wait| {
        policy(&format!("rules: [{{status: [CrashLoopBackOff], for: {wait}}}], allow: [Ownerless]"))
    };
    let controller = sandbox.controller(&["-f", &sandbox.file(&spec("1h"))]);
    sandbox.pod("loop", json!({"metadata": {"annotations": {"lab.sexton.dev/kubelet": null, "lab.sexton.dev/behaviour": "crashloop"}}}));
    let recorded_since = || {
        let mut plan = sandbox.with_policies(&["plan"], &spec("1h")).ok().json();
        let clock = plan.pointer_mut("/decisions/0/clock")?.take();
        (clock["source"] == "the controller's record")
            .then(|| crate::support::sandbox::time(&clock["since"]))
    };
    let since = eventually("a record", recorded_since);
    controller.stop();
    until("more crashes", || crate::support::now() > since + Duration::seconds(10));
    assert_eq!(eventually("the same record", recorded_since), since);

    // No single crash is ever this old, so only the record can make it due.
    let _controller = sandbox.controller(&["-f", &sandbox.file(&spec("10s"))]);
    until("it to go", || !sandbox.has("loop"));
    until("its record to go", || sandbox.state("clocks")["pods"] == json!({}));
}
