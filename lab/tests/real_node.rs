//! Real containers on the real node.
#![cfg(test)]

mod common;

use std::fs;

use common::{PATIENCE, PODS, is_ready, pod, wait_for_status};
use lab::{Lab, wait_for};
use serde_json::json;

#[test]
#[ignore = "needs root and containerd"]
fn real_pods_run_and_reach_the_api_server() {
    let lab = Lab::builder().nodes(0).real_node(true).start().unwrap();
    let api = lab.api();
    // With no node name, the scheduler places it.
    api.create(&pod("idle", "", &[])).unwrap();
    let mut probe = pod("probe", "real-0", &[]);
    probe["spec"]["restartPolicy"] = json!("Never");
    // A plain request is enough to make the server say what it is.
    let script = r"ls /var/run/secrets/kubernetes.io/serviceaccount
        printf 'GET / HTTP/1.0\r\n\r\n' >/tmp/request
        nc $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT -e sh -c 'cat /tmp/request; cat >&2'";
    probe["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
    api.create(&probe).unwrap();

    wait_for_status(api, "probe", |s| s["phase"] == "Succeeded" || s["phase"] == "Failed").unwrap();
    let log = lab.kubectl().args(["logs", "probe"]).output().unwrap();
    let log = String::from_utf8(log.stdout).unwrap();
    assert!(log.contains("token") && log.contains("HTTPS server"), "{log}");

    wait_for_status(api, "idle", is_ready).unwrap();
    let images = lab
        .command("ctr")
        .arg("--address")
        .arg(lab.containerd_socket().unwrap())
        .args(["--namespace", "k8s.io", "images", "list"])
        .output()
        .unwrap();
    assert!(String::from_utf8(images.stdout).unwrap().contains(lab::BUSYBOX_IMAGE));

    let mut shell = lab.command("sh");
    let shell = shell.args(["-c", "echo $$ >\"$0\""]).arg(lab.dir().join("pid"));
    let mut child = shell.spawn().unwrap();
    child.wait().unwrap();
    assert_eq!(fs::read_to_string(lab.dir().join("pid")).unwrap().trim(), child.id().to_string());

    lab.compact().unwrap();
    let idle = format!("{PODS}/idle");
    api.delete(&idle).unwrap();
    wait_for("the pod to go", PATIENCE, || api.find(&idle).unwrap().is_none().then_some(()))
        .unwrap();
}
