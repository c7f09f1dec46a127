//! Real workers, from Sexton's own image, on a real kubelet.

use std::path::{Path, PathBuf};

use lab::{BUSYBOX_IMAGE, Image, Lab, PAUSE_IMAGE};
use serde_json::{Value, json};

use super::fleet::{Fate, Fleet, JOBS, exceptions};
use super::{
    IMPORTED, UNUSED, alpine, backdate, holds, load, seed_trivy, two_days_earlier, worker_config,
};
use crate::support::command::SEXTON;
use crate::support::sandbox::{Controller, eventually, until};

struct RealNode(Fleet);

impl RealNode {
    fn start(scanners: &[PathBuf]) -> Self {
        Self::on(Lab::builder(), scanners)
    }

    fn on(lab: lab::Builder, scanners: &[PathBuf]) -> Self {
        let node = Self(Fleet::start(lab.nodes(0).real_node(true)));
        let image = Image::sexton("lab.test/sexton:1", Path::new(SEXTON), scanners).unwrap();
        node.lab().load_image(&image.archive().unwrap()).unwrap();
        node
    }

    fn lab(&self) -> &Lab {
        &self.0.sandbox.lab
    }

    fn state_dir(&self) -> PathBuf {
        self.lab().dir().join("state")
    }

    fn controller(&self, socket: &Path) -> Controller {
        let (socket, state) = (json!(socket), json!(self.state_dir()));
        let config = format!(
            "sockets: [{{path: {socket}}}], stateDir: {state}, scanners: {{Trivy: {{offline: true}}}}"
        );
        self.0.controller(&["--worker-config", &self.0.sandbox.file(&worker_config(&config))])
    }

    fn run(&self, name: &str, spec: &str) -> Value {
        self.0.set_policy(&format!("{spec}, {IMPORTED}"));
        self.0.finish(name, |_| Fate::Lingers)
    }
}

/// `name outcome findings` for each image in a run.
fn record(status: &Value) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {} {}", it["names"][0], it["outcome"], it["nodes"], it["findings"])
            .replace('"', "")
    };
    let mut lines: Vec<_> = status["images"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "needs root and containerd"]
fn a_real_worker_removes_images_on_a_full_node_and_the_record_outlives_it() {
    let [trivy, _] = lab::scanners().unwrap();
    let node = RealNode::start(&[trivy]);
    let (fleet, lab) = (&node.0, node.lab());
    seed_trivy(&node.state_dir());
    lab.load_image(&alpine(Image::new("scan.test/idle:1"), &["leaky"])).unwrap();
    lab.load_image(&alpine(Image::busybox("scan.test/used:1").unwrap(), &["leaky"])).unwrap();
    // A service that takes every core, and one pod that has no container to show for its image.
    let cores = fleet.get("/api/v1/nodes/real-0")["status"]["allocatable"]["cpu"].take();
    let app = json!({"name": "app", "image": "scan.test/used:1", "resources": {"requests": {"cpu": cores}}});
    eventually("the namespace's account", || fleet.sandbox.list("api/v1", "serviceaccounts").pop());
    fleet.sandbox.create(
        "v1",
        "Pod",
        "service",
        json!({"spec": {"nodeName": "real-0", "containers": [app]}}),
    );
    load(lab, "lab.test/awaited:1");
    let volumes = json!([{"name": "absent", "secret": {"secretName": "absent"}}]);
    let app = json!({"name": "app", "image": "lab.test/awaited:1", "volumeMounts": [{"name": "absent", "mountPath": "/a"}]});
    fleet.sandbox.create(
        "v1",
        "Pod",
        "waiting",
        json!({"spec": {"nodeName": "real-0", "containers": [app], "volumes": volumes}}),
    );
    let service = || fleet.get(&fleet.sandbox.path("api/v1", "pods/service"))["status"].take();
    until("the service", || service()["phase"] == "Running");
    let controller = node.controller(lab.containerd_socket().unwrap());

    let cves = "rules: [{name: cves, names: ['scan.test/*'], vulnerable: {scanner: Trivy}}]";
    let dry = node.run("p-1", &format!("{cves}, dryRun: true"));
    assert_eq!(record(&dry)[0], "scan.test/idle:1 DryRun [real-0] [CVE-2099-0001]", "{dry}");
    assert!(holds(lab, "scan.test/idle:1"));
    let status = node.run("p-2", cves);
    until("the worker to go", || fleet.items(JOBS).is_empty());
    assert_eq!(
        (&status["phase"], record(&fleet.status("p-2"))),
        (
            &json!("Succeeded"),
            vec![
                "scan.test/idle:1 Removed [real-0] [CVE-2099-0001]".into(),
                "scan.test/used:1 InUse [real-0] [CVE-2099-0001]".into()
            ]
        )
    );
    assert!(!holds(lab, "scan.test/idle:1"));

    // More images than a termination message can name.
    for index in 0..24 {
        load(lab, &format!("lab.test/{}:{index}", "long-name".repeat(8)));
    }
    let status = node.run("p-3", UNUSED);
    assert_eq!(
        (record(&status).len(), &status["removed"], &status["imagesOmitted"]),
        (25, &json!(25), &json!(0))
    );
    assert!(!holds(lab, BUSYBOX_IMAGE));
    for name in [PAUSE_IMAGE, "lab.test/sexton:1", "scan.test/used:1", "lab.test/awaited:1"] {
        assert!(holds(lab, name), "{name}");
    }

    // A worker that does ask for CPU is turned away, tried again, and displaces nothing.
    let status = node.run(
        "p-4",
        &format!("{UNUSED}, worker: {{retries: 1, resources: {{requests: {{cpu: 1}}}}}}"),
    );
    assert_eq!(
        (exceptions(&status), &status["nodes"][0]["attempts"]),
        (vec!["real-0 Failed OutOfcpu".into()], &json!(2))
    );
    assert_eq!(
        (&service()["phase"], &service()["containerStatuses"][0]["restartCount"]),
        (&json!("Running"), &json!(0))
    );
    controller.stop();
    assert!(
        fleet.events("VulnerableImagesInUse")[0]
            .ends_with("scan.test/used:1 (cves, CVE-2099-0001)")
    );
}

#[test]
#[ignore = "needs root and containerd"]
fn an_image_that_was_used_between_two_runs_is_not_idle_even_after_a_restart() {
    let node = RealNode::start(&[]);
    let (fleet, lab) = (&node.0, node.lab());
    let socket = lab.containerd_socket().unwrap();
    lab.load_image(&Image::busybox("idle.test/x:1").unwrap().archive().unwrap()).unwrap();
    load(lab, "idle.test/y:1");
    let spec = "rules: [{names: ['idle.test/*'], unusedFor: 1d}]";
    let controller = node.controller(socket);
    assert_eq!(node.run("p-1", spec)["message"], "1 of 1 nodes succeeded (1.000, needs 1)");

    // X is used while no worker looks, and leaves no container behind.
    fleet.sandbox.real_pod("brief", "idle.test/x:1", "sleep 600", "Running");
    fleet.sandbox.kubectl(&["delete", "pod", "brief", "-n", &fleet.sandbox.namespace], "").ok();
    until("its container to go", || {
        !lab.ctr(&["containers", "list"]).unwrap().contains("idle.test/x")
    });
    until("the use to be on record", || {
        fleet.sandbox.state_key("image-use", "use")["left"]["idle.test/x:1"]["real-0"].is_string()
    });
    drop(controller);
    // Both records now began two days ago.
    backdate(&node.state_dir());
    let mut record = fleet.sandbox.state_key("image-use", "use");
    record["covers"][0] =
        serde_json::from_str(&two_days_earlier(&record["covers"][0].to_string())).unwrap();
    let path = fleet.sandbox.path("api/v1", "configmaps/sexton-image-use");
    lab.api().merge_patch(&path, &json!({"data": {"use.json": record.to_string()}})).unwrap();

    let _controller = node.controller(socket);
    assert_eq!(node.run("p-2", &format!("{spec}, successRatio: 1"))["removed"], 1);
    assert_eq!([holds(lab, "idle.test/x:1"), holds(lab, "idle.test/y:1")], [true, false]);
}

#[test]
#[ignore = "needs root and containerd"]
fn a_wrong_socket_or_a_failed_scan_fails_the_node_and_says_why() {
    let node = RealNode::start(&[]);
    let lab = node.lab();
    let failure = |run: &str, spec: &str| {
        let mut status = node.run(run, spec);
        assert_eq!(status["phase"], "Failed");
        let visit = status["nodes"][0].take();
        format!("{}: {}", visit["reason"].as_str().unwrap(), visit["message"].as_str().unwrap())
    };
    let missing = lab.dir().join("missing.sock");
    let controller = node.controller(&missing);
    let why = failure("p-1", &format!("{UNUSED}, worker: {{timeout: 40s}}"));
    assert!(
        why.starts_with("TimedOut: after 40s, its pod had not started")
            && why.ends_with(missing.to_str().unwrap()),
        "{why}"
    );
    assert!(!missing.exists(), "a wrong path leaves nothing on the node");
    controller.stop();

    // containerd's other socket speaks ttrpc.
    let other = lab.containerd_socket().unwrap().with_extension("sock.ttrpc");
    let controller = node.controller(&other);
    let why = failure("p-2", UNUSED);
    assert!(
        why.starts_with(&format!("RuntimeError: unix://{} does not speak CRI", other.display())),
        "{why}"
    );
    controller.stop();

    let _controller = node.controller(lab.containerd_socket().unwrap());
    let why = failure("p-3", "rules: [{vulnerable: {scanner: Trivy}}]");
    assert!(
        why.starts_with("ScanFailed: 3 scans failed") && why.contains("cannot run trivy"),
        "{why}"
    );
    assert!(holds(lab, BUSYBOX_IMAGE));
}

#[test]
#[ignore = "needs root and containerd"]
fn a_kubelet_under_disk_pressure_turns_a_plain_pod_away_and_admits_the_worker() {
    let node = RealNode::on(Lab::builder().disk_pressure(true), &[]);
    let (fleet, lab) = (&node.0, node.lab());
    fleet.sandbox.real_pod("plain", PAUSE_IMAGE, "true", "Failed");
    let plain = fleet.get(&fleet.sandbox.path("api/v1", "pods/plain"))["status"].take();
    assert!(plain["message"].as_str().unwrap().contains("DiskPressure"), "{plain}");
    let _controller = node.controller(lab.containerd_socket().unwrap());
    let status = node.run("p-1", &format!("{UNUSED}, worker: {{retries: 0}}"));
    assert_eq!(status["phase"], "Succeeded", "{status}");
    assert!(!holds(lab, BUSYBOX_IMAGE));
}
