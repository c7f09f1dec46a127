//! The image that `cargo xtask image` writes, on a real kubelet.
#![cfg(test)]

use std::process::Command;
use std::time::Duration;

use lab::{Lab, wait_for};
use serde_json::json;

#[test]
#[ignore = "needs root and containerd"]
fn the_image_runs_sexton_as_a_user_other_than_root() {
    let lab = Lab::builder().nodes(0).controllers(false).real_node(true).start().unwrap();
    let file = lab.dir().join("sexton.tar");
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.args(["image", "--profile", "dev", "--tag", "team/sexton:1", "--output"]).arg(&file);
    assert!(xtask.status().unwrap().success());
    lab.ctr(&["images", "import", file.to_str().unwrap()]).unwrap();

    let container = json!({"name": "sexton", "image": "team/sexton:1", "imagePullPolicy": "Never", "args": ["--version"]});
    let spec = json!({"nodeName": "real-0", "restartPolicy": "Never", "securityContext": {"runAsNonRoot": true}, "containers": [container]});
    let pods = "/api/v1/namespaces/default/pods";
    lab.api().post(pods, &json!({"metadata": {"name": "version"}, "spec": spec})).unwrap();
    wait_for("the pod to succeed", Duration::from_mins(2), || {
        let pod = lab.api().get(&format!("{pods}/version")).unwrap();
        (pod["status"]["phase"] == "Succeeded").then_some(())
    })
    .unwrap();
    let log = lab.kubectl().args(["logs", "version"]).output().unwrap().stdout;
    assert_eq!(
        String::from_utf8(log).unwrap(),
        concat!("sexton ", env!("CARGO_PKG_VERSION"), "\n")
    );
}
