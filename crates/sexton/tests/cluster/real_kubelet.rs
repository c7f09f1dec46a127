use fixtures::policy;
use lab::{BUSYBOX_IMAGE, Lab};
use serde_json::json;
use sexton_core::time::Duration;

use crate::support::sandbox::{Sandbox, eventually, time};

#[test]
#[ignore = "needs root and containerd"]
fn a_pod_that_a_real_kubelet_evicts_goes_when_its_time_in_that_state_is_up() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(0).real_node(true));
    let spec = policy("rules: [{status: [Evicted], for: 10s}]");
    let controller = sandbox.controller(&["-f", &sandbox.file(&spec)]);
    // It runs for longer than `for` before it overfills its volume, so that age cannot pass for it.
    let script = "trap 'exit 1' TERM; sleep 12; dd if=/dev/zero of=/scratch/x bs=1M count=8; sleep 600 & wait";
    let container = json!({
        "name": "app",
        "image": BUSYBOX_IMAGE,
        "imagePullPolicy": "Never",
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    });
    let pod = json!({
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "containers": [container],
        "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}],
    });
    eventually("the namespace's account", || sandbox.list("api/v1", "serviceaccounts").pop());
    let created = sandbox.create("v1", "Pod", "greedy", json!({"spec": pod}));
    let watch = format!(
        "{}?resourceVersion={}&timeoutSeconds=400",
        sandbox.path("api/v1", "pods"),
        created["metadata"]["resourceVersion"].as_str().unwrap()
    );
    let mut events = sandbox.lab.api().watch(&watch).unwrap().map(Result::unwrap);
    let status =
        events.find(|event| event["type"] == "DELETED").unwrap()["object"]["status"].take();

    assert_eq!(status["reason"], "Evicted");
    let conditions = status["conditions"].as_array().unwrap().iter();
    let evicted = conditions.map(|condition| time(&condition["lastTransitionTime"])).max().unwrap();
    assert!(evicted - time(&status["startTime"]) > Duration::seconds(10));
    let removed = time(
        &controller.wait_for_line(&json!({"message": "removed", "pod": "greedy"}))["timestamp"],
    );
    let lateness = removed - (evicted + Duration::seconds(10));
    println!("removed {lateness} after its deadline");
    assert!(lateness >= Duration::ZERO, "it went {lateness} early");
    controller.stop();
}
