//! What image workers are given, and a controller without the rights for them.

use serde_json::json;

use super::controller::budget;
use super::fleet::{Fate, Fleet, OWN, exceptions};
use super::{UNUSED, policy, worker_config};
use crate::support::sandbox::{eventually, until};

#[test]
fn each_worker_gets_its_pools_socket_the_policys_settings_and_no_more_rights_than_it_needs() {
    let fleet = Fleet::of(7);
    let runtime = |node: &str, version: &str| {
        fleet.patch_node(
            &format!("{node}/status"),
            &json!({"status": {"nodeInfo": {"containerRuntimeVersion": version}}}),
        );
    };
    runtime("node-1", "containerd://2.1.4-k3s2");
    runtime("node-2", "cri-o://1.34.0");
    fleet.patch_node("node-3", &json!({"metadata": {"labels": {"microk8s.io/cluster": "true"}}}));
    fleet.patch_node("node-4", &json!({"metadata": {"labels": {"pool": "edge"}}}));
    let recorded = json!({"kubeadm.alpha.kubernetes.io/cri-socket": "unix:///var/run/own.sock"});
    fleet.patch_node("node-5", &json!({"metadata": {"annotations": recorded}, "spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
    fleet.patch_node(
        "node-6",
        &json!({"spec": {"taints": [{"key": "db", "effect": "NoSchedule"}]}}),
    );
    fleet.sandbox.kubectl(&["create", "priorityclass", "low", "--value=-5"], "").ok();
    let config = fleet.sandbox.file(&worker_config(
        "sockets: [{selector: {matchLabels: {pool: edge}}, path: /edge/cri.sock}]",
    ));
    let _controller = fleet.controller(&["--worker-config", &config]);
    let worker = "tolerations: [{key: gpu, operator: Exists}], priorityClassName: low, imagePullSecrets: [{name: pull}], \
        resources: {requests: {cpu: 5m}}, labels: {team: infra}";
    fleet.apply(
        &[budget("limits: [{max: 9}]"), policy(&format!("{UNUSED}, worker: {{{worker}}}"))]
            .concat(),
    );
    fleet.wait_for_workers_on(&["node-0", "node-1", "node-2", "node-3", "node-4", "node-5"]);
    let pods = fleet.at_work();
    assert_eq!(
        pods.iter()
            .map(|pod| pod["spec"]["volumes"][0]["hostPath"]["path"].as_str().unwrap())
            .collect::<Vec<_>>(),
        [
            "/run/containerd/containerd.sock",
            "/run/k3s/containerd/containerd.sock",
            "/run/crio/crio.sock",
            "/var/snap/microk8s/common/run/containerd.sock",
            "/edge/cri.sock",
            "/var/run/own.sock",
        ]
    );
    let spec = &pods[0]["spec"];
    assert_eq!(
        [
            &spec["priority"],
            &spec["imagePullSecrets"],
            &spec["containers"][0]["resources"],
            &pods[0]["metadata"]["labels"]["team"]
        ],
        [
            &json!(-5),
            &json!([{"name": "pull"}]),
            &json!({"requests": {"cpu": "5m"}}),
            &json!("infra")
        ]
    );
    assert_eq!(
        exceptions(&fleet.finish("p-1", |_| Fate::succeeds())),
        ["node-6 Skipped Untolerated"]
    );

    let rights = |namespace: &str, account: &str| {
        let user = format!("--as=system:serviceaccount:sexton-workers:{account}");
        let listing = fleet
            .sandbox
            .kubectl(&["auth", "can-i", "--list", "-n", namespace, &user], "")
            .ok()
            .stdout;
        listing
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
    };
    let beyond_anyones = |namespace: &str| {
        let (mut own, anyones) = (rights(namespace, "sexton-worker"), rights(namespace, "default"));
        own.retain(|right| !anyones.contains(right));
        own
    };
    assert_eq!(
        beyond_anyones("sexton-workers"),
        ["configmaps [] [sexton-pause] [get]", "pods [] [] [list]"]
    );
    assert_eq!(
        beyond_anyones(&fleet.sandbox.namespace),
        [
            "configmaps [] [sexton-image-use] [get]",
            "configmaps [] [sexton-ledger] [get]",
            "configmaps [] [sexton-pause] [get]",
            "pods [] [] [list]"
        ]
    );
}

#[test]
fn without_the_rights_for_images_the_policy_says_so_and_pods_still_go() {
    let mut sandbox = crate::support::sandbox::Sandbox::alone(lab::Lab::builder());
    sandbox.install(&[]);
    let typo = sandbox.kubectl(
        &["apply", "--validate=false", "-f", "-"],
        &policy(&format!("{UNUSED}, kepe: [a]")),
    );
    typo.fails(1, "has an unknown key");
    let pods = fixtures::policy("rules: [{phases: [Failed]}]");
    sandbox.kubectl(&["apply", "-f", "-"], &[policy(UNUSED), pods].concat()).ok();
    sandbox.act_as("sexton");
    let _controller = sandbox.controller(&["--worker-image", "lab.test/sexton:1"]);
    let ready = eventually("the policy's status", || {
        let ready = sandbox.lab.api().get(&format!("{OWN}/imagepolicies/p")).unwrap()["status"]["conditions"][0].clone();
        Some(ready).filter(|it| it["reason"] == "CannotRun")
    });
    assert!(
        ready["message"]
            .as_str()
            .unwrap()
            .ends_with("is `sexton manifests --with-images` applied?"),
        "{ready}"
    );
    sandbox.dead_pod("dead");
    until("the pod to go", || !sandbox.has("dead"));
}
