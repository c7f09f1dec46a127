//! A drain and a reboot of a node with a real kubelet and containerd.

use std::fs;
use std::path::Path;

use fixtures::resource;
use lab::{BUSYBOX_IMAGE, Image, Lab};
use serde_json::json;

use super::pool::{is_cordoned, node_path, true_conditions};
use crate::support::command::{SEXTON, run};
use crate::support::sandbox::{Sandbox, eventually, is_ready, until};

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

/// The node's process 1 is the lab's stand-in, which notes the signal and reboots nothing.
#[test]
#[ignore = "needs root and containerd"]
fn the_agents_own_pod_signals_process_1_once_and_may_write_only_its_own_condition() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(1).real_node(true));
    let (lab, sentinel) = (&sandbox.lab, sandbox.lab.dir().join("flags/stale"));
    fs::create_dir(lab.dir().join("flags")).unwrap();
    lab.load_image(
        &Image::sexton("lab.test/sexton:1", Path::new(SEXTON), &[]).unwrap().archive().unwrap(),
    )
    .unwrap();
    let flags = [
        "manifests",
        "--with-nodes",
        "--with-reboots",
        "--image=lab.test/sexton:1",
        "--sentinel",
        sentinel.to_str().unwrap(),
        "-o",
        "json",
    ];
    let mut manifests = sandbox.sexton(&flags).ok().json();
    manifests["items"].as_array_mut().unwrap().retain(|it| it["kind"] != "Deployment");
    sandbox.kubectl(&["apply", "-f", "-"], &manifests.to_string()).ok();
    let node = || lab.api().get(&node_path("real-0")).unwrap();
    until("the agent's report", || {
        node()["status"].to_string().contains("there is no sentinel file")
    });
    fs::write(&sentinel, "").unwrap();
    until("its report of the sentinel", || {
        true_conditions(&node()) == ["sexton.dev/RebootRequired"]
    });

    let own_pod = || {
        let pods = lab
            .api()
            .get("/api/v1/namespaces/sexton-agents/pods?fieldSelector=spec.nodeName%3Dreal-0")
            .unwrap();
        Some(pods["items"][0]["metadata"]["name"].as_str()?.to_owned())
            .filter(|_| is_ready(&pods["items"][0]))
    };
    let pod = eventually("its pod", own_pod);
    let bound = [
        "create",
        "token",
        "sexton-agent",
        "-n",
        "sexton-agents",
        "--bound-object-kind=Pod",
        "--bound-object-name",
        &pod,
    ];
    let kubeconfig = lab.service_account_kubeconfig("sexton-agents", "sexton-agent").unwrap();
    let token = sandbox.kubectl(&bound, "").ok().stdout;
    // kubectl reads what it patches.
    sandbox
        .kubectl(
            &["create", "clusterrole", "read", "--verb=get", "--resource=nodes,nodes/status"],
            "",
        )
        .ok();
    sandbox
        .kubectl(
            &[
                "create",
                "clusterrolebinding",
                "read",
                "--clusterrole=read",
                "--serviceaccount=sexton-agents:sexton-agent",
            ],
            "",
        )
        .ok();
    let as_agent = |name: &str, subresource: &str, patch: serde_json::Value| {
        let mut command = lab.kubectl();
        command.env("KUBECONFIG", &kubeconfig).args([
            "--token",
            token.trim(),
            "patch",
            "node",
            name,
            "--subresource",
            subresource,
            "-p",
            &patch.to_string(),
        ]);
        run(command, "")
    };
    let condition =
        |kind: &str| json!({"status": {"conditions": [{"type": kind, "status": "False"}]}});
    as_agent("node-0", "status", condition("sexton.dev/RebootRequired"))
        .fails(1, "only on the node that it runs on");
    for patch in [
        condition("Ready"),
        json!({"metadata": {"annotations": {"a": "b"}}}),
        json!({"status": {"nodeInfo": {"bootID": "other"}}}),
    ] {
        as_agent("real-0", "status", patch).fails(1, "may change only the condition");
    }
    as_agent("real-0", "", json!({"spec": {"unschedulable": true}})).fails(1, "cannot patch");

    sandbox
        .sexton(&["reboot", "real-0", "--reboot-timeout=4s"])
        .fails(1, "its boot ID has not changed");
    assert_eq!(fs::read_to_string(lab.dir().join("reboots")).unwrap(), "reboot\n");
    assert!(is_cordoned(&node()));
}
