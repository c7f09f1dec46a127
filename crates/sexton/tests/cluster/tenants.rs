//! One namespace's policies, beside everyone else's.

use fixtures::loops;
use serde_json::json;

use super::DEAD;
use super::conditions::{apply, await_state, installed};
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::until;

#[test]
fn a_costly_policy_is_set_aside_alike_in_a_plan_and_a_run_until_it_fits() {
    let mut sandbox = installed();
    let proxy = Proxy::interpose(&mut sandbox, |_| Fate::Pass);
    let tenant = sandbox.neighbour();
    let noted = |name: &str, note: &str| {
        tenant.pod(name, json!({"metadata": {"annotations": {"note": note}}}));
        tenant.set_status(name, &json!({"phase": "Succeeded"}));
    };
    noted("long", &"a".repeat(200_000));
    noted("short", "stale");
    let copies = "[1,2,3,4,5,6,7,8,9].all(a, [1,2,3,4,5,6,7,8,9].all(b, pod.metadata.annotations.note.matches('stale')))";
    let controller = sandbox.controller(&[]);
    let lists = || proxy.requests(|it| it.line.starts_with("GET /api/v1/pods?limit=500")).len();
    assert_eq!(lists(), 1);

    // Until the annotations have been read again, no pod is known to match.
    let rule = json!({"phases": ["Succeeded"], "expression": copies});
    apply(&tenant, "PodPolicy", "costly", &format!("rules: [{rule}]"));
    let message = await_state(&tenant, "pp/costly", "SetAside");
    controller.wait_for_line(&json!({"message": "policy set aside"}));
    assert_eq!(lists(), 1, "a tenant's annotation had every namespace read again");
    let expected = json!([{"namespace": tenant.namespace, "policy": "costly", "message": message}]);
    for command in [&["plan"][..], &["run", "--once", "--dry-run"]] {
        let ran = sandbox.sexton(&[command, &["-o", "json"]].concat()).ok();
        assert_eq!(ran.json()["setAside"], expected, "{command:?}");
        assert_eq!(ran.decisions(&["name"]), [] as [&str; 0]);
    }

    // The cluster's policies go on, and so do the tenant's others, at their own ticks.
    let rules = vec![json!({"expression": loops(90)}); 64];
    apply(&tenant, "PodPolicy", "endless", &format!("rules: {}", json!(rules)));
    apply(&tenant, "PodPolicy", "tidy", "rules: [{phases: [Failed]}], schedule: '@every 2s'");
    apply(
        &sandbox,
        "ClusterPodPolicy",
        "own",
        &format!("{DEAD}, scope: {{namespaces: [{}]}}", sandbox.namespace),
    );
    assert!(await_state(&tenant, "pp/endless", "Invalid").contains("the limit for a PodPolicy"));
    sandbox.dead_pod("theirs");
    tenant.dead_pod("failed");
    until("the other policies to act", || !sandbox.has("theirs") && !tenant.has("failed"));
    assert_eq!(tenant.names(), ["long", "short"]);

    tenant.patch_pod("long", &json!({"metadata": {"annotations": {"note": "fresh"}}}));
    await_state(&tenant, "pp/costly", "Active");
    until("it to act", || tenant.names() == ["long"]);
    controller.stop();
}
