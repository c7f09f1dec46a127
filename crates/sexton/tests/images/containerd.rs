//! The binary against real containerd, with a real kubelet running pods beside it.

use lab::{BUSYBOX_IMAGE, Image, Lab, PAUSE_IMAGE};
use serde_json::json;

use super::{IMPORTED, UNUSED, alpine, as_if_pulled, backdate, holds, images, load, seed_trivy};
use crate::support::sandbox::{Sandbox, eventually, until};

impl Sandbox {
    /// Runs a pod on the real node, and waits until it is in `phase`.
    pub(super) fn real_pod(&self, name: &str, image: &str, script: &str, phase: &str) {
        eventually("the namespace's account", || self.list("api/v1", "serviceaccounts").pop());
        let container = json!({"name": "app", "image": image, "imagePullPolicy": "Never", "command": ["sh", "-c", script]});
        let spec = json!({"nodeName": "real-0", "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]});
        self.create("v1", "Pod", name, json!({"spec": spec}));
        let path = self.path("api/v1", &format!("pods/{name}"));
        until(&format!("{name} to be {phase}"), || {
            self.lab.api().get(&path).unwrap()["status"]["phase"] == phase
        });
    }
}

#[test]
#[ignore = "needs root and containerd"]
fn named_idle_and_vulnerable_images_go_and_protected_ones_stay() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(0).real_node(true));
    let lab = &sandbox.lab;
    let [trivy, _] = lab::scanners().unwrap();
    seed_trivy(&lab.dir().join("state"));
    let config = format!("scanners: {{Trivy: {}}}", json!({"command": [trivy], "offline": true}));
    let sexton =
        |verb, spec: &str| images(verb, lab.containerd_socket().unwrap(), lab.dir(), &config, spec);

    let named = load(lab, "docker.io/library/alpine:3.7");
    lab.ctr(&["images", "tag", "docker.io/library/alpine:3.7", "lab.test/alias:1"]).unwrap();
    let by_id = load(lab, "lab.test/by-id:1");
    for name in ["docker.io/library/alpine:3.8", "lab.test/idle:1", "lab.test/precious:1"] {
        load(lab, name);
    }
    lab.ctr(&["images", "tag", "lab.test/precious:1", "lab.test/precious:stable"]).unwrap();
    lab.load_image(&alpine(Image::new("lab.test/leaky:1"), &["leaky", "creaky"])).unwrap();
    lab.load_image(&alpine(Image::new("lab.test/creaky:1"), &["creaky"])).unwrap();
    as_if_pulled(lab, "lab.test/leaky:1");
    as_if_pulled(lab, "lab.test/creaky:1");
    lab.load_image(&alpine(Image::busybox("lab.test/running:1").unwrap(), &["leaky"])).unwrap();
    sandbox.real_pod("running", "lab.test/running:1", "sleep 600", "Running");
    sandbox.real_pod("exited", BUSYBOX_IMAGE, "true", "Succeeded");

    // A dry run starts the clocks, and is then made to have been two days ago.
    let idle = "{name: idle, names: ['lab.test/idle:*'], unusedFor: 1d}";
    let first = sexton("prune", &format!("rules: [{idle}], dryRun: true")).ok();
    assert_eq!(first.images(&["reason"]), ["idle:1 NotYetDue"]);
    backdate(&lab.dir().join("state"));
    load(lab, "lab.test/idle:2");

    let names =
        json!(["alpine:3.7", &by_id[7..20], "lab.test/precious:1", BUSYBOX_IMAGE, PAUSE_IMAGE]);
    let cves = "{name: cves, names: ['lab.test/*aky:1', 'lab.test/running:1'], vulnerable: {scanner: Trivy}}";
    let spec =
        format!("keep: ['*:stable'], rules: [{{name: named, names: {names}}}, {idle}, {cves}]");
    let fields = ["rule", "verdict", "reason"];
    let (plan, pruned) = (sexton("plan", &spec).ok(), sexton("prune", &spec).ok());
    assert_eq!(
        pruned.images(&fields),
        [
            "busybox:1 named Block InUse",
            "by-id:1 named Remove Matched",
            "idle:1 idle Remove Matched",
            "idle:2 idle Wait NotYetDue",
            "leaky:1 cves Remove Matched",
            "library/alpine:3.7 named Remove Matched",
            "pause:1 named Block SandboxImage",
            "precious:1 named Block Keep",
            "running:1 cves Block InUse",
        ]
    );
    assert_eq!(
        (plan.images(&fields), &plan.json()["summary"]),
        (pruned.images(&fields), &pruned.json()["summary"])
    );
    assert!(pruned.json()["summary"]["bytes"].as_u64().unwrap() > 0);
    for name in ["lab.test/leaky:1", "lab.test/running:1"] {
        let finding = json!({"id": "CVE-2099-0001", "severity": "CRITICAL", "package": "leaky", "status": "fixed"});
        assert_eq!(pruned.image(name)["findings"], json!([finding]));
    }
    for name in [&named, &by_id, "lab.test/alias:1", "lab.test/idle:1", "lab.test/leaky:1"] {
        assert!(!holds(lab, name), "{name}");
    }
    for name in [
        "docker.io/library/alpine:3.8",
        "lab.test/idle:2",
        "lab.test/creaky:1",
        "lab.test/precious:1",
    ] {
        assert!(holds(lab, name), "{name}");
    }

    // An image that has lost its names cannot be scanned, which is no fault of the node.
    let nameless = load(lab, "lab.test/nameless:1");
    lab.ctr(&["images", "remove", "lab.test/nameless:1"]).unwrap();
    until("the CRI to list it with no name", || {
        sexton("plan", UNUSED).ok().images(&["name"]).contains(&format!("<none> {nameless}"))
    });
    let scanned = sexton("prune", "rules: [{vulnerable: {scanner: Trivy}}]").ok();
    assert!(scanned.images(&["reason"]).contains(&"<none> ScanFailed".into()), "{scanned:?}");

    let mut unused = sexton("prune", UNUSED).ok().images(&["reason"]);
    unused.retain(|it| !it.ends_with("InUse"));
    assert_eq!(
        unused,
        [
            "<none> Matched",
            "creaky:1 Matched",
            "idle:2 LocalImage",
            "library/alpine:3.8 LocalImage",
            "pause:1 SandboxImage",
            "precious:1 LocalImage"
        ]
    );
    assert!(holds(lab, "lab.test/idle:2") && !holds(lab, &nameless));

    // The node still works after everything that can go has gone.
    let rest = sexton("prune", &format!("{UNUSED}, {IMPORTED}")).ok();
    let staying: Vec<_> =
        rest.images(&["verdict"]).into_iter().filter(|it| it.ends_with("Block")).collect();
    assert_eq!(staying, ["busybox:1 Block", "pause:1 Block", "running:1 Block"]);
    sandbox.real_pod("after", BUSYBOX_IMAGE, "true", "Succeeded");
}
