//! The control plane and the simulated kubelets, as a test would use them.
#![cfg(test)]

mod common;

use common::{PATIENCE, PODS, is_ready, pod, wait_for_status};
use lab::{Api, Error, Lab, wait_for};
use serde_json::{Value, json};

fn delete_and_wait(api: &Api, name: &str) {
    let path = format!("{PODS}/{name}");
    api.delete(&path).unwrap();
    wait_for("the pod to go", PATIENCE, || api.find(&path).unwrap().is_none().then_some(()))
        .unwrap();
}

/// Creates an annotated pod and yields each status that it is given, missing none.
fn statuses(
    api: &Api,
    name: &str,
    annotations: &[(&str, &str)],
) -> impl Iterator<Item = Value> + use<> {
    let created = api.create(&pod(name, "node-0", annotations)).unwrap();
    let version = created["metadata"]["resourceVersion"].as_str().unwrap();
    let query = format!("fieldSelector=metadata.name%3D{name}&resourceVersion={version}");
    let events = api.watch(&format!("{PODS}?{query}&timeoutSeconds=120")).unwrap();
    events.map(|event| event.unwrap()["object"]["status"].take())
}

fn state(status: &Value) -> &Value {
    &status["containerStatuses"][0]["state"]
}

#[test]
fn a_deployment_becomes_ready_and_a_deleted_pod_goes() {
    let lab = Lab::shared().unwrap();
    let api = lab.api();
    let labels = json!({"app": "web"});
    let container = |name| json!({"name": name, "image": "lab.test/web:1"});
    let spec = json!({"initContainers": [container("setup")], "containers": [container("app")]});
    api.apply(&json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": "default", "name": "web"},
        "spec": {
            "replicas": 4,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }))
    .unwrap();
    wait_for("four available replicas", PATIENCE, || {
        let deployment = api.get("/apis/apps/v1/namespaces/default/deployments/web").unwrap();
        (deployment["status"]["availableReplicas"] == 4).then_some(())
    })
    .unwrap();

    let table = lab.kubectl().args(["get", "pods", "-l", "app=web"]).output().unwrap();
    let table = String::from_utf8(table.stdout).unwrap();
    assert_eq!(table.matches("1/1     Running").count(), 4, "{table}");

    let pods = api.get(&format!("{PODS}?labelSelector=app%3Dweb")).unwrap();
    delete_and_wait(api, pods["items"][0]["metadata"]["name"].as_str().unwrap());
}

#[test]
fn nodes_are_ready_and_renew_their_leases() {
    let lab = Lab::shared().unwrap();
    // This leaves the server's cache of nodes behind etcd, which a watch must not mind.
    lab.api().post("/api/v1/namespaces", &json!({"metadata": {"name": "newer"}})).unwrap();
    let nodes = lab.api().watch("/api/v1/nodes?timeoutSeconds=120").unwrap();
    assert_eq!(
        nodes.take(3).filter(|e| is_ready(&e.as_ref().unwrap()["object"]["status"])).count(),
        3
    );
    let lease = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/node-0";
    let renewed = || lab.api().get(lease).unwrap()["spec"]["renewTime"].take();
    let first = renewed();
    wait_for("a renewal", PATIENCE, || (renewed() != first).then_some(())).unwrap();
}

#[test]
fn pods_end_as_annotated() {
    let lab = Lab::shared().unwrap();
    for (behaviour, phase, reason, exit_code) in [
        ("succeed", "Succeeded", None, 0),
        ("fail", "Failed", None, 1),
        ("evicted", "Failed", Some("Evicted"), 137),
    ] {
        let mut seen =
            statuses(lab.api(), behaviour, &[("behaviour", behaviour), ("after", "0.2")]);
        assert!(is_ready(&seen.next().unwrap()));
        let status = seen.next().unwrap();
        assert!(!is_ready(&status));
        assert_eq!(status["phase"], phase);
        assert_eq!(status["reason"].as_str(), reason);
        assert_eq!(state(&status)["terminated"]["exitCode"], exit_code);
    }
}

#[test]
fn readiness_comes_late_or_never() {
    let lab = Lab::shared().unwrap();
    let mut slow = statuses(lab.api(), "slow", &[("ready-after", "1")]);
    let mut unready = statuses(lab.api(), "unready", &[("behaviour", "unready")]);
    for status in [slow.next().unwrap(), unready.next().unwrap()] {
        assert_eq!(status["phase"], "Running");
        assert!(!is_ready(&status));
    }
    assert!(is_ready(&slow.next().unwrap()));
}

#[test]
fn a_crash_loop_flips_and_counts_restarts() {
    let lab = Lab::shared().unwrap();
    let seen: Vec<_> =
        statuses(lab.api(), "crash", &[("behaviour", "crashloop")]).take(3).collect();
    assert_eq!(state(&seen[0])["terminated"]["reason"], "Error");
    assert_eq!(state(&seen[1])["waiting"]["reason"], "CrashLoopBackOff");
    assert_eq!(&seen[1]["containerStatuses"][0]["lastState"], state(&seen[0]));
    assert_eq!(state(&seen[2])["terminated"]["reason"], "Error");
    assert_eq!(seen[2]["containerStatuses"][0]["restartCount"], 1);
    assert_eq!(seen[2]["conditions"], seen[0]["conditions"]);

    let cure = json!({"metadata": {"annotations": null}});
    lab.api().merge_patch(&format!("{PODS}/crash"), &cure).unwrap();
    wait_for_status(lab.api(), "crash", is_ready).unwrap();
}

#[test]
fn a_failing_pull_flips_and_stays_pending() {
    let lab = Lab::shared().unwrap();
    let mut seen = statuses(lab.api(), "pull", &[("behaviour", "pull-failure")]);
    for reason in ["ErrImagePull", "ImagePullBackOff", "ErrImagePull"] {
        let status = seen.next().unwrap();
        assert_eq!(status["phase"], "Pending");
        assert_eq!(state(&status)["waiting"]["reason"], reason);
    }
}

#[test]
fn the_kubelet_keeps_its_hands_off_when_it_should() {
    let lab = Lab::shared().unwrap();
    let api = lab.api();
    let read = |name| api.get(&format!("{PODS}/{name}")).unwrap();
    api.create(&pod("manual", "node-1", &[("kubelet", "manual")])).unwrap();
    api.create(&pod("ignored", "node-1", &[("kubelet", "ignore")])).unwrap();
    api.delete(&format!("{PODS}/ignored")).unwrap();
    api.create(&pod("patched", "node-1", &[])).unwrap();
    wait_for_status(api, "patched", is_ready).unwrap();
    let patch = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    api.merge_patch(&format!("{PODS}/patched/status"), &patch).unwrap();

    // By the time a later pod is through its script, the kubelet has had its chance.
    api.create(&pod("later", "node-1", &[("ready-after", "1")])).unwrap();
    wait_for_status(api, "later", is_ready).unwrap();
    assert!(read("manual")["status"]["startTime"].is_null());
    assert!(read("ignored")["metadata"]["deletionTimestamp"].is_string());
    assert!(!is_ready(&read("patched")["status"]));
    delete_and_wait(api, "manual");
}

#[test]
fn a_service_account_has_only_its_own_rights() {
    let lab = Lab::shared().unwrap();
    lab.service_account_kubeconfig("default", "nobody").unwrap();
    let kubeconfig = lab.service_account_kubeconfig("default", "nobody").unwrap();
    let output =
        lab.kubectl().env("KUBECONFIG", kubeconfig).args(["get", "pods"]).output().unwrap();
    let refusal = String::from_utf8(output.stderr).unwrap();
    assert!(refusal.contains(r#""system:serviceaccount:default:nobody" cannot list"#), "{refusal}");
}

#[test]
fn kubelets_and_the_audit_log_outlast_restarts_and_compaction() {
    let lab = Lab::builder().nodes(1).controllers(false).audit(true).start().unwrap();
    let api = lab.api();
    let first = api.create(&pod("before", "node-0", &[])).unwrap();
    wait_for_status(api, "before", is_ready).unwrap();

    lab.stop_api_server().unwrap();
    assert!(matches!(api.get(PODS), Err(Error::Request { .. })));
    lab.start_api_server().unwrap();
    delete_and_wait(api, "before");
    let deletion = wait_for("the kubelet's deletion in the audit log", PATIENCE, || {
        let mut events = lab.audit_events().unwrap().into_iter();
        events.find(|event| event["verb"] == "delete" && event["user"]["username"] == "lab-kubelet")
    });
    assert_eq!(
        deletion.unwrap()["requestObject"]["preconditions"]["uid"],
        first["metadata"]["uid"]
    );

    let list = api.get(PODS).unwrap();
    let version = list["metadata"]["resourceVersion"].as_str().unwrap();
    lab.compact().unwrap();
    let expired = api
        .watch(&format!("{PODS}?resourceVersion={version}&timeoutSeconds=120"))
        .and_then(|mut events| events.next().unwrap());
    assert!(matches!(expired, Err(Error::Status { code: 410, .. })), "{expired:?}");
    api.create(&pod("after", "node-0", &[])).unwrap();
    wait_for_status(api, "after", is_ready).unwrap();
    let events = lab.audit_events().unwrap();
    assert!(events.iter().any(|event| event["objectRef"]["name"] == "before"));
}
