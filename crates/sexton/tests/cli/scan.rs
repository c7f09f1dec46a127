//! `sexton scan`, on a snapshot.

use fixtures::objects::{ago, object, waiting};
use fixtures::yard::{node, pod, with};
use serde_json::{Value, json};

use super::{at_noon, folder, within};

/// One or more of everything that a scan finds.
fn mess() -> Vec<Value> {
    let old =
        json!({"status": {"images": [{"names": ["r.test/old:1"], "sizeBytes": 2_000_000_000}]}});
    let tool =
        json!({"spec": {"containers": [{"name": "a", "image": "r.test/descheduler:v0.33"}]}});
    let pdb = |name, app, allowed| {
        let status = json!({"disruptionsAllowed": allowed, "currentHealthy": 1, "desiredHealthy": 1 - allowed, "expectedPods": 1});
        object(
            "PodDisruptionBudget",
            name,
            json!({"spec": {"selector": {"matchLabels": {"app": app}}}, "status": status}),
        )
    };
    let dead =
        (0..40).map(|index| pod(&format!("job-{index}"), "b0", "0").failed("Evicted", ago("2h")));
    let live = [
        pod("web-0", "a1", "100m"),
        pod("crash-0", "b0", "0").unready(ago("2h")).container(
            9,
            waiting("CrashLoopBackOff"),
            json!({}),
        ),
        pod("held-0", "b0", "0")
            .terminating(ago("2h"))
            .with(json!({"metadata": {"finalizers": ["example.com/hold"]}})),
        pod("db-0", "b0", "0").mounting("/data", json!({"hostPath": {"path": "/srv/db"}})),
        pod("twice-0", "b0", "0"),
        pod("bare", "b0", "0").ownerless(),
        pod("kept-0", "b0", "0").annotated("sexton.dev/keep", "true"),
        pod("batch-0", "b0", "0").running_once(),
        pod("big-0", "c0", "7"),
        pod("tool-0", "b0", "0").with(tool),
    ];
    let large = with(node("c0"), json!({"status": {"allocatable": {"cpu": "8"}}}));
    let others = [
        node("a0"),
        node("a1"),
        with(node("b0"), old),
        large,
        pdb("db", "db", 0),
        pdb("one", "twice", 1),
        pdb("two", "twice", 1),
    ];
    dead.chain(live).map(Value::from).chain(others).collect()
}

#[test]
fn it_finds_each_kind_of_thing_the_largest_first_and_fits_a_screen() {
    let folder = folder(&[], mess());
    let findings = at_noon(&folder, "scan -o json").ok().json()["findings"].take();
    let line = |it: &Value| {
        format!("{} {} {}", it["type"], it["count"], it["objects"][0]["name"]).replace('"', "")
    };
    let expected = [
        "DeadPods 40 job-0",
        "StuckPods 1 crash-0",
        "TerminatingPods 1 held-0",
        "EmptyNodes 1 a0",
        "UnderusedNodes 1 a1",
        "UnusedImages 1 r.test/old:1",
        "BlockingPDBs 1 db",
        "OverlappingPDBs 1 twice-0",
        "LocalData 1 db-0",
        "OwnerlessPods 1 bare",
        "ActiveJobs 1 batch-0",
        "OptedOut 1 kept-0",
        "NoRoom 1 big-0",
        "OtherTool 1 tool-0",
    ];
    assert_eq!(findings.as_array().unwrap().iter().map(line).collect::<Vec<_>>(), expected);
    assert_eq!(
        findings[3]["frees"],
        json!({"cpuMillicores": 4000, "memoryBytes": 8_u64 << 30, "diskBytes": 0})
    );
    let screen = at_noon(&folder, "scan").ok().stdout;
    assert!(screen.lines().count() <= 35 && screen.lines().all(|it| it.len() <= 100), "{screen}");
    assert_eq!(screen.matches("Next: ").count(), expected.len());
}

#[test]
fn its_policies_are_valid_dry_runs_that_match_what_it_found() {
    let folder = folder(&[], mess());
    let policies = at_noon(&folder, "scan --policies").ok().stdout;
    std::fs::write(folder.path().join("p.yaml"), &policies).unwrap();
    let checked = within(&folder, "validate -f p.yaml").ok();
    assert_eq!((checked.stdout.lines().count(), checked.stderr.as_str()), (6, ""));
    let plan = at_noon(&folder, "plan -f p.yaml -o json").ok();
    assert!(plan.json()["decisions"].as_array().unwrap().iter().all(|it| it["dryRun"] == true));
    let lines = plan.decisions(&["policy", "name", "verdict"]);
    assert_eq!(
        lines.iter().filter(|it| it.starts_with("dead-pods") && it.ends_with("Remove")).count(),
        40
    );
    assert!(
        ["stuck-pods crash-0", "spare-nodes a0"]
            .iter()
            .all(|start| lines.iter().any(|it| it.starts_with(start))),
        "{lines:?}"
    );
    assert!(policies.contains("for: 1h"), "{policies}");
}

#[test]
fn the_next_step_keeps_to_the_namespace_that_was_scanned() {
    let ran = at_noon(&folder(&[], mess()), "scan -n shop").ok();
    assert!(ran.stdout.contains("sexton scan -n shop --policies"), "{}", ran.stdout);
}

#[test]
fn without_pods_no_node_is_called_empty() {
    let ran = at_noon(&folder(&[], [node("a0"), node("a1")]), "scan -o json")
        .ok()
        .says("pods could not be listed");
    assert_eq!(ran.json()["findings"], json!([]));
}

#[test]
fn its_policies_change_nothing_that_is_in_force() {
    let stored = |kind, name, spec| json!({"apiVersion": "sexton.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let own = [
        stored("NodePolicy", "db", json!({"expireAfter": "1d", "provider": {"cordon": {}}})),
        stored("Budget", "live-pods", json!({"target": "Pods", "limits": [{"max": 0}]})),
    ];
    let names = |objects: Vec<Value>, flags: &str| {
        let policies =
            at_noon(&folder(&[], objects), &format!("scan --policies{flags}")).ok().stdout;
        // A limit at once for nodes would replace each pool's default.
        assert!(
            policies
                .split_once("target: Nodes")
                .is_none_or(|it| it.1.matches("max:").count() == it.1.matches("per:").count()),
            "{policies}"
        );
        policies.lines().filter_map(|it| it.strip_prefix("  name: ")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(mess(), ""), "dead-pods stuck-pods spare-nodes unused-images live-pods nodes");
    assert_eq!(names([mess(), own.into()].concat(), ""), "dead-pods stuck-pods unused-images");
    assert_eq!(names(mess(), " -n shop"), "shop-dead-pods shop-stuck-pods shop-live-pods");
}

#[test]
fn a_pdb_that_kubernetes_cannot_work_out_blocks_unless_it_has_no_pod() {
    let pdb = |app| {
        object(
            "PodDisruptionBudget",
            app,
            json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}}, "status": {"disruptionsAllowed": 0, "desiredHealthy": 0, "expectedPods": 0}}),
        )
    };
    let folder = folder(&[], [pod("web-0", "a0", "0").into(), pdb("web"), pdb("absent")]);
    let finding = at_noon(&folder, "scan -o json").ok().json()["findings"][0].take();
    assert_eq!(
        json!([finding["type"], finding["count"], finding["objects"][0]["name"]]),
        json!(["BlockingPDBs", 1, "web"])
    );
}

#[test]
fn a_pod_that_keeps_crashing_is_found_at_each_turn_of_its_loop() {
    let ended =
        |when| json!({"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": ago(when)}});
    let running = || json!({"running": {"startedAt": ago("1s")}});
    let unready = |name, restarts, state, last| {
        pod(name, "a0", "0").unready(ago("2h")).container(restarts, state, last)
    };
    let pods = [
        unready("ended-0", 19, ended("1s"), ended("5m")),
        unready("running-0", 19, running(), ended("5m")),
        unready("once-0", 1, running(), ended("2s")),
        unready("long-ago-0", 19, running(), ended("1d")),
    ];
    let finding = at_noon(&folder(&[], pods), "scan -o json").ok().json()["findings"][0].take();
    let names: Vec<_> =
        finding["objects"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["ended-0", "running-0"]);
}

#[test]
fn the_last_node_is_counted_as_empty_too() {
    let folder = folder(
        &[],
        [node("a0"), node("a1"), pod("job-0", "a0", "0").failed("Evicted", ago("1h")).into()],
    );
    assert!(at_noon(&folder, "scan").ok().stdout.contains("2 nodes are empty"));
}
