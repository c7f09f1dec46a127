//! A drain of a node with a real kubelet and containerd.

use fixtures::resource;
use lab::{BUSYBOX_IMAGE, Lab};
use serde_json::json;

use super::pool::node_path;
use crate::support::sandbox::{Sandbox, is_ready, until};

#[test]
#[ignore = "needs root and containerd"]
fn a_real_node_is_handed_over_only_once_its_container_has_shut_down() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(1).real_node(true));
    let cordon = |is_cordoned: bool| {
        let patch = json!({"spec": {"unschedulable": is_cordoned}});
        sandbox.lab.api().merge_patch(&node_path("node-0"), &patch).unwrap();
    };
    cordon(true);
    let farewell = sandbox.lab.dir().join("farewell");
    let script = "trap 'sleep 3; echo done > /lab/farewell; exit 0' TERM; sleep 600 & wait";
    let mounts = json!([{"name": "lab", "mountPath": "/lab"}]);
    let container = json!({"name": "app", "image": BUSYBOX_IMAGE, "imagePullPolicy": "Never", "command": ["sh", "-c", script], "volumeMounts": mounts});
    let volumes = json!([{"name": "lab", "hostPath": {"path": sandbox.lab.dir()}}]);
    let pod = json!({"automountServiceAccountToken": false, "containers": [container], "volumes": volumes});
    let labels = json!({"app": "web"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    sandbox.create("apps/v1", "Deployment", "web", json!({"spec": spec}));
    let is_on =
        |node: &str| sandbox.pods().iter().any(|it| is_ready(it) && it["spec"]["nodeName"] == node);
    until("the pod to run on the real node", || is_on("real-0"));
    cordon(false);

    let run = |version: &str| {
        let pool =
            "selector: {matchLabels: {kubernetes.io/hostname: real-0}}, provider: {cordon: {}}";
        let policy = resource(
            "NodePolicy",
            "real",
            &format!("{pool}, drift: {{kubeletVersion: '{version}'}}"),
        );
        sandbox.with_policies(&["run", "--once"], &policy).ok().decisions(&["name", "outcome"])
    };
    let node = || sandbox.lab.api().get(&node_path("real-0")).unwrap();
    assert!(run(node()["status"]["nodeInfo"]["kubeletVersion"].as_str().unwrap()).is_empty());
    assert_eq!(run("v1.99"), ["real-0 Removed"]);
    assert!(farewell.exists() && node()["spec"]["unschedulable"] == true);
    until("its replacement", || is_on("node-0"));
}
