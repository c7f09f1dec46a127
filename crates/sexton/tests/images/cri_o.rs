//! The binary against a stand-in for CRI-O: its conventions, and a runtime that misbehaves.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use fixtures::images::hex;
use serde_json::json;
use sexton_api::worker::{ORDER_VARIABLE, report};
use sexton_images::Runtime;

use super::{UNUSED, images, images_command, policy};
use crate::support::command::{Ran, SEXTON, run};
use crate::support::cri::{Answer, Container, Cri, PAUSE, State, image};
use crate::support::sandbox::Sandbox;

fn container(id: &str) -> Container {
    Container { id: id.into(), ..Container::default() }
}

#[test]
fn a_pinned_image_and_the_sandbox_image_stay_even_when_named() {
    let pause = "localhost/kubernetes/pause:0.1.0";
    for spec in [UNUSED.into(), format!("rules: [{{names: [r.test/a:1, {pause}, r.test/c:1]}}]")] {
        // CRI-O and containerd 1 tell it in their status, and containerd 2 only in a sandbox's.
        for is_in_status in [true, false] {
            let cri = Cri::with(&["r.test/a:1", pause, "r.test/c:1"]);
            let mut state = cri.state();
            state.images.pop();
            state.images[0].pinned = true;
            state.sandbox_image = is_in_status.then(|| pause.into());
            state.sandboxes = vec![("shop/web".into(), (!is_in_status).then(|| pause.into()))];
            drop(state);
            assert_eq!(
                cri.images("prune", &spec).ok().images(&["reason", "outcome"]),
                ["a:1 Pinned", "c:1 Matched Removed", "kubernetes/pause:0.1.0 SandboxImage"]
            );
            assert_eq!(cri.tags(), ["r.test/a:1", pause]);
        }
    }
}

#[test]
fn nothing_goes_while_the_sandbox_image_is_unknown() {
    let cri = Cri::with(&["r.test/c:1"]);
    cri.state().sandbox_image = None;
    let blind = cri.images("prune", UNUSED).fails(1, "does not say which image its sandboxes use");
    assert_eq!(blind.images(&["reason"]), ["c:1 MissingData", "pause:3.10 MissingData"]);
    images("prune", &cri.socket, cri.dir(), "sandboxImages: [registry.test/puase:3.10]", UNUSED)
        .fails(1, "does not say");
    let told =
        images("prune", &cri.socket, cri.dir(), &format!("sandboxImages: [{PAUSE}]"), UNUSED);
    assert_eq!(told.ok().images(&["reason"]), ["c:1 Matched", "pause:3.10 SandboxImage"]);
}

#[test]
fn every_way_of_naming_a_containers_image_is_read() {
    let tags =
        ["r.test/digest:1", "r.test/id:1", "r.test/tag:1", "r.test/volume:1", "r.test/free:1"];
    let cri = Cri::with(&tags);
    cri.state().containers = vec![
        Container { image_ref: image(tags[0]).digests.remove(0), ..container("1") },
        Container { image_id: hex(tags[1]), ..container("2") },
        Container { image: tags[2].into(), volumes: vec![hex(tags[3])], ..container("3") },
    ];
    let pruned = cri.images("prune", UNUSED).ok();
    assert_eq!(cri.tags(), tags[..4]);
    assert_eq!(pruned.image(tags[3])["message"], "the container 3 mounts it as a volume");
}

#[test]
fn an_image_goes_by_its_id_with_all_of_its_tags_and_the_preview_is_the_run() {
    let cri = Cri::with(&["r.test/app:1", "r.test/other:1"]);
    cri.state().images[0].tags.push("r.test/app:stable".into());
    let spec = "rules: [{name: old, names: [r.test/app:1]}]";
    let plan = cri.images("plan", spec).ok().json();
    let dry = cri.images("prune", &format!("{spec}, dryRun: true")).ok();
    assert_eq!(dry.images(&["verdict", "outcome"]), ["app:1 Remove DryRun"]);
    assert_eq!((cri.state().removals.len(), &dry.json()["summary"]["removed"]), (0, &json!(0)));

    let mut run = cri.images("prune", spec).ok().json();
    assert_eq!(cri.state().removals, [hex("r.test/app:1")]);
    assert_eq!(cri.tags(), ["r.test/other:1"]);
    assert_eq!(run["decisions"][0].as_object_mut().unwrap().remove("outcome").unwrap(), "Removed");
    assert_eq!((&run["decisions"], &run["summary"]), (&plan["decisions"], &plan["summary"]));
    assert_eq!(plan["summary"], json!({"images": 3, "removed": 1, "bytes": 1_000_000}));
    assert_eq!(plan["unchecked"], json!(["ledger", "pods"]));
    assert_eq!(
        plan["decisions"],
        json!([{
            "kind": "Image", "namespace": null, "name": hex("r.test/app:1"), "uid": null, "node": null,
            "names": ["r.test/app:1", "r.test/app:stable", image("r.test/app:1").digests[0]], "bytes": 1_000_000,
            "policy": "p", "policyKind": "ImagePolicy", "rule": "old", "action": "Remove", "dryRun": false,
            "verdict": "Remove", "reason": "Matched", "message": "named, and unused", "alsoMatched": [],
        }])
    );
}

#[test]
fn an_artifact_that_outlives_the_removal_of_its_id_goes_by_its_digest() {
    let tags = ["r.test/model:1", "r.test/mounted:1"];
    let cri = Cri::with(&tags);
    cri.state().artifacts = tags.map(hex).into();
    cri.state().containers = vec![Container { volumes: vec![hex(tags[1])], ..container("1") }];
    let pruned = cri.images("prune", "rules: [{names: ['r.test/*']}]").ok();
    assert_eq!(
        pruned.images(&["reason", "outcome"]),
        ["model:1 Matched Removed", "mounted:1 InUse"]
    );
    assert_eq!(cri.state().removals, [hex(tags[0]), image(tags[0]).digests.remove(0)]);
    assert_eq!(cri.tags(), tags[1..]);
}

#[test]
fn an_image_that_no_scanner_can_find_by_name_stays_and_does_not_fail_its_node() {
    let cri = Cri::with(&["r.test/built:1", "r.test/nameless:1"]);
    let mut state = cri.state();
    state.images.pop();
    state.images.iter_mut().for_each(|image| image.digests.clear());
    state.images[1].tags.clear();
    drop(state);
    let spec = "allow: [LocalImage], rules: [{vulnerable: {scanner: Trivy}}]";
    let pruned =
        images("prune", &cri.socket, cri.dir(), "scanners: {Trivy: {command: ['false']}}", spec);
    assert_eq!(pruned.ok().images(&["reason"]), ["<none> ScanFailed", "built:1 ScanFailed"]);
    assert_eq!(cri.state().images.len(), 2);
}

#[test]
fn whatever_protects_an_image_by_the_time_of_its_turn_keeps_it() {
    type Change = fn(&mut State);
    let changes: [(&str, Change); 4] = [
        ("InUse", |it| {
            it.containers.push(Container { image_id: hex("r.test/x:1"), ..container("new") })
        }),
        ("Pinned", |it| it.images[1].pinned = true),
        ("Keep", |it| it.images[1].tags.push("r.test/z:keep".into())),
        ("SandboxImage", |it| it.sandboxes.push(("shop/new".into(), Some("r.test/x:1".into())))),
    ];
    for (reason, change) in changes {
        let cri = Cri::with(&["r.test/a:1", "r.test/x:1"]);
        cri.on_call(move |call, _, state| {
            if call == "RemoveImage" {
                change(state);
            }
            Answer::AsUsual
        });
        let pruned = cri.images("prune", "rules: [{names: ['r.test/*']}], keep: ['*:keep']").ok();
        assert_eq!(
            pruned.images(&["reason", "outcome"]),
            ["a:1 Matched Removed".into(), format!("x:1 {reason} Skipped")]
        );
        assert_eq!(cri.tags(), ["r.test/x:1"]);
    }
}

#[test]
fn a_removal_that_fails_hangs_or_does_nothing_fails_the_node_and_stalls_no_other() {
    let cri = Cri::with(&["r.test/a:1", "r.test/b:1", "r.test/c:1", "r.test/d:1"]);
    cri.on_call(|call, subject, _| match call {
        "RemoveImage" if subject == hex("r.test/a:1") => Answer::Refuse("image is in use"),
        "RemoveImage" if subject == hex("r.test/b:1") => Answer::Hang,
        "RemoveImage" if subject == hex("r.test/c:1") => Answer::Lie,
        _ => Answer::AsUsual,
    });
    let mut command = images_command("prune", &cri.socket, cri.dir());
    command.args(["--runtime-timeout", "5s"]);
    let pruned =
        run(command, policy("rules: [{names: ['r.test/*']}]")).fails(1, "3 removals failed");
    assert_eq!(
        pruned.images(&["outcome"]),
        ["a:1 Failed", "b:1 Unknown", "c:1 Failed", "d:1 Removed"]
    );
    assert!(pruned.stderr.contains("refused RemoveImage: image is in use"), "{}", pruned.stderr);
    assert_eq!(pruned.json()["errors"][0]["reason"], "RemovalFailed");
}

#[test]
fn nothing_more_goes_once_any_look_at_the_runtime_fails() {
    let calls = [
        "Status",
        "ListImages",
        "ListPodSandbox",
        "PodSandboxStatus",
        "ListContainers",
        "ContainerStatus",
    ];
    for (broken, from) in
        calls.map(|it| (it, 0)).into_iter().chain([("ListContainers", 1), ("ListPodSandbox", 1)])
    {
        let cri = Cri::with(&["r.test/a:1", "r.test/b:1", "r.test/c:1"]);
        cri.state().containers.push(container("1"));
        cri.state().sandboxes.push(("shop/web".into(), None));
        cri.on_call(move |call, _, state| {
            if call == broken && state.removals.len() >= from {
                Answer::Refuse("broken")
            } else {
                Answer::AsUsual
            }
        });
        cri.images("prune", UNUSED).fails(1, &format!("refused {broken}: broken"));
        assert_eq!(cri.state().removals.len(), from, "{broken}");
    }
}

#[test]
fn a_reply_of_up_to_16_mib_is_read_and_a_larger_one_is_an_error() {
    let cri = Cri::with(&["r.test/a:1", "r.test/b:1", "r.test/c:1"]);
    cri.state().padding = (4 << 20) - 1024;
    assert_eq!(cri.images("plan", UNUSED).ok().json()["summary"]["removed"], 3);
    cri.state().padding = 4 << 20;
    cri.images("prune", UNUSED).fails(1, "the reply is too large");
    assert_eq!(cri.tags().len(), 3);
}

#[test]
fn a_socket_that_does_not_speak_cri_gives_an_error_that_names_it() {
    let dir = tempfile::tempdir().unwrap();
    let [web, silent, missing] = ["web", "silent", "missing"].map(|it| dir.path().join(it));
    let _silent = std::os::unix::net::UnixListener::bind(&silent).unwrap();
    let listener = std::os::unix::net::UnixListener::bind(&web).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
    });
    for (socket, words) in [
        (web, " does not speak CRI"),
        (silent, " does not speak CRI v1: nothing came in 1s"),
        (missing, ": No such file"),
    ] {
        let mut command = images_command("prune", &socket, dir.path());
        command.args(["--runtime-timeout", "1s"]);
        run(command, policy(UNUSED)).fails(1, &format!("unix://{}{words}", socket.display()));
    }
}

#[tokio::test]
async fn detection_takes_the_one_runtime_or_the_one_with_pods() {
    let (docker, k3s) = (Cri::with(&[]), Cri::with(&[]));
    let link = k3s.dir().join("link.sock");
    std::os::unix::fs::symlink(&k3s.socket, &link).unwrap();
    let absent = k3s.dir().join("absent.sock");
    let [first, second, link, absent] =
        [&docker.socket, &k3s.socket, &link, &absent].map(|it| it.to_str().unwrap());
    let detect =
        async |sockets: &[&str]| match Runtime::detect(sockets, Duration::from_mins(1)).await {
            Ok(runtime) => runtime.endpoint.to_string(),
            Err(error) => error.to_string(),
        };
    assert_eq!(detect(&[absent, second, link]).await, format!("unix://{second}"));
    assert!(detect(&[absent]).await.contains(&format!("there is none of {absent}")));
    assert!(detect(&[first, second]).await.contains("several container runtimes"));
    k3s.state().sandboxes.push(("shop/web".into(), None));
    assert_eq!(detect(&[first, second]).await, format!("unix://{second}"));
    docker.on_call(|_, _, _| Answer::Refuse("unknown service runtime.v1.RuntimeService"));
    assert!(detect(&[first]).await.contains(&format!("unix://{first} does not speak CRI")));
    assert_eq!(detect(&[first, second]).await, format!("unix://{second}"));
    k3s.state().sandboxes.clear();
    assert!(detect(&[first, second]).await.contains(&format!("unix://{second} runs no pod")));
}

#[test]
fn a_record_of_use_that_cannot_be_read_is_left_alone_and_holds_only_what_depends_on_it() {
    for (stored, words) in [("{\"version\":2}", "has format version 2"), ("{\"vers", "is damaged")]
    {
        let cri = Cri::with(&["r.test/a:1", "r.test/b:1"]);
        let file = cri.dir().join("state/image-use.json");
        cri.images("plan", UNUSED).ok();
        assert!(!cri.dir().join("state").exists(), "a plan writes nothing");
        std::fs::create_dir(cri.dir().join("state")).unwrap();
        std::fs::write(&file, stored).unwrap();
        cri.images("prune", "rules: [{names: [r.test/a:1]}, {unusedFor: 0}]").fails(1, words);
        assert_eq!(
            (cri.tags(), std::fs::read_to_string(file).unwrap()),
            (vec!["r.test/b:1".into()], stored.into())
        );
    }
}

/// A node that no kubelet serves, and `sexton images` on it.
struct OnNode(Sandbox, String);

impl OnNode {
    fn new() -> Self {
        let sandbox = Sandbox::alone(lab::Lab::builder().nodes(0).controllers(false));
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "edge", "labels": {"pool": "gpu"}}});
        sandbox.lab.api().create(&node).unwrap();
        Self(sandbox, "edge".into())
    }

    fn images(&self, verb: &str, cri: &Cri, spec: &str) -> Ran {
        run(self.command(verb, cri), policy(spec))
    }

    fn command(&self, verb: &str, cri: &Cri) -> std::process::Command {
        let mut command = images_command(verb, &cri.socket, cri.dir());
        command.env("KUBECONFIG", &self.0.kubeconfig).env("NO_PROXY", "*");
        command.args(["--node", &self.1, "--state-namespace", &self.0.namespace]);
        command
    }
}

#[test]
fn with_a_cluster_the_nodes_pods_its_labels_and_the_pause_count_too() {
    let mut node = OnNode::new();
    let tags =
        ["r.test/a:1", "r.test/x:1", "registry.test/short:1", "r.test/init:1", "r.test/debug:1"];
    let cri = Cri::with(&tags);
    let containers =
        json!([{"name": "app", "image": "short:1"}, {"name": "typo", "image": "no name"}]);
    let init = json!([{"name": "init", "image": image(tags[3]).digests[0]}]);
    node.0.pod(
        "web",
        json!({"spec": {"nodeName": "edge", "containers": containers, "initContainers": init}}),
    );
    let debug = json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": tags[4]}]}});
    node.0.patch_pod("web/ephemeralcontainers", &debug);

    node.0.sexton(&["pause"]).ok();
    assert_eq!(node.images("prune", &cri, UNUSED).ok().image(tags[0])["reason"], "Paused");
    node.0.sexton(&["resume"]).ok();
    let filtered = node.images(
        "prune",
        &cri,
        &format!("{UNUSED}, nodes: {{exclude: [{{matchLabels: {{pool: gpu}}}}]}}"),
    );
    assert!(filtered.ok().stderr.contains("p skips this node"));
    cri.state().sandboxes.push(("shop/of-another-node".into(), None));
    node.images("prune", &cri, UNUSED).fails(1, "is bound to the node edge");
    cri.state().sandboxes.push((format!("{}/web", node.0.namespace), None));
    node.1 = "egde".into();
    node.images("prune", &cri, UNUSED).fails(1, "\"egde\" not found");
    node.1 = "edge".into();
    assert_eq!(cri.tags(), tags);

    // A pod that needs X is bound after the listing, and has no container yet when X's turn comes.
    let (lab, namespace) = (Arc::clone(&node.0.lab), node.0.namespace.clone());
    cri.on_call(move |call, _, _| {
        if call == "RemoveImage" {
            let spec =
                json!({"nodeName": "edge", "containers": [{"name": "app", "image": "r.test/x:1"}]});
            let metadata = json!({"name": "late", "namespace": namespace});
            lab.api()
                .create(
                    &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
                )
                .unwrap();
        }
        Answer::AsUsual
    });
    assert_eq!(node.images("plan", &cri, UNUSED).ok().image(tags[1])["verdict"], "Remove");
    let pruned = node.images("prune", &cri, UNUSED).ok();
    assert_eq!(cri.tags(), tags[1..]);
    assert!(
        pruned.image(tags[1])["outcomeMessage"]
            .as_str()
            .unwrap()
            .contains("/late is bound to this node")
    );

    // A short name that the runtime fails to resolve keeps whatever it might mean.
    cri.on_call(
        |_, subject, _| if subject == "short:1" { Answer::Refuse("busy") } else { Answer::AsUsual },
    );
    assert_eq!(node.images("prune", &cri, UNUSED).ok().image(tags[2])["reason"], "InUse");

    node.0.act_as("nobody");
    node.images("prune", &cri, UNUSED).fails(1, "forbidden");
}

#[test]
fn a_worker_removes_nothing_once_its_window_has_closed_and_asks_for_another_turn() {
    let (node, cri) = (OnNode::new(), Cri::with(&["r.test/a:1"]));
    node.0.pod("worker", json!({"spec": {"nodeName": "edge"}}));
    cri.state().sandboxes.push((format!("{}/worker", node.0.namespace), None));
    for (closes_at, left) in [("2001-01-01T00:00:00Z", 1), ("2201-01-01T00:00:00Z", 0)] {
        let resource = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "ImagePolicy", "metadata": {"name": "p"}, "spec": {"rules": [{"unused": true}]}});
        let config = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "WorkerConfig", "stateDir": cri.dir().join("state")});
        let order = json!({
            "version": 2, "node": "edge", "socket": cri.socket, "stateNamespace": node.0.namespace, "inUse": [],
            "seconds": 600, "closesAt": closes_at, "policy": resource, "config": config,
        });
        let mut command = node.0.lab.command(SEXTON);
        command.args(["images", "work", "--report"]).arg(cri.dir().join("report"));
        command.env(ORDER_VARIABLE, order.to_string());
        let report = report::decode(&run(command, "").ok().stdout).unwrap();
        assert_eq!((cri.tags().len(), report.paused, report.fault), (left, left == 1, None));
    }
}

#[test]
fn an_image_that_is_used_or_collected_while_others_are_scanned_is_left_alone() {
    let node = OnNode::new();
    let cri = Cri::with(&[
        "r.test/a-scanned:1",
        "r.test/b-collected:1",
        "r.test/used:1",
        "r.test/idle:1",
    ]);
    node.images("prune", &cri, "rules: [{unusedFor: 1d}]").ok();
    super::backdate(&cri.dir().join("state"));
    let (lab, namespace) = (Arc::clone(&node.0.lab), node.0.namespace.clone());
    cri.on_call(move |call, subject, state| {
        if call == "ImageStatus" && subject == hex("r.test/a-scanned:1") {
            state.images.remove(1);
            let record = json!({"version": 1, "left": {"r.test/used:1": {"edge": crate::support::now()}}});
            let metadata = json!({"name": "sexton-image-use", "namespace": namespace});
            let data = json!({"use.json": record.to_string()});
            lab.api().create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).unwrap();
        }
        Answer::AsUsual
    });
    let scanner =
        json!({"command": ["sh", "-c", r#"case $0 in *scanned*) echo '{"findings": []}';; esac"#]});
    let config = node.0.file(&super::worker_config(&format!("scanners: {{Own: {scanner}}}")));
    let mut command = node.command("prune", &cri);
    command.args(["--worker-config", &config]);
    let spec = "rules: [{names: ['r.test/?-*'], vulnerable: {scanner: Own}}, {names: ['*/used:1', '*/idle:1'], unusedFor: 1d}]";
    assert_eq!(
        run(command, policy(spec)).ok().images(&["reason"]),
        ["idle:1 Matched", "used:1 NotYetDue"]
    );
}
