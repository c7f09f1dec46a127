//! Node policies in the binary, on a real control plane.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use sexton_core::model::marks;
use sexton_core::model::marks::LEAVING_TAINT;

use super::pool::{DRIFT, Pool, has_taint, node_path};
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{eventually, is_ready, time, until};

const POLICY: &str = "/apis/sexton.dev/v1alpha1/nodepolicies/pool";
const FIELDS: [&str; 7] = ["kind", "name", "verdict", "rule", "action", "reason", "message"];

/// A pod that no kubelet finishes deleting, and so holds its node's drain.
fn hold(pool: &Pool, node: &str) {
    let metadata = json!({"annotations": {"lab.sexton.dev/kubelet": "ignore"}});
    pool.pod("slow", json!({"metadata": metadata, "spec": {"nodeName": node, "terminationGracePeriodSeconds": 600}}));
    pool.lab.api().delete(&pool.path("api/v1", "pods/slow")).unwrap();
}

#[test]
fn an_installed_policy_reports_undoes_and_cordons_with_only_the_rights_of_its_manifests() {
    let mut pool = Pool::alone(3);
    let old = pool.maker.node("old");
    pool.workload("Deployment", "web", Some(2), json!({}));
    pool.wait_for_ready_pods(2);
    let new = pool.maker.node("new");
    let foreign = json!({"key": "example.com/other", "effect": "NoSchedule", "timeAdded": "2026-01-01T00:00:00Z"});
    pool.lab.api().merge_patch(&node_path(&old), &json!({"spec": {"taints": [foreign]}})).unwrap();
    hold(&pool, &old);
    pool.install(&[]);
    pool.sandbox.act_as("sexton");
    let apply = |spec: &str| {
        pool.kubectl(&["apply", "-f", "-"], &pool.resources(&format!("{DRIFT}, {spec}"), 1))
    };
    apply("provider: {cordon: {now: true}}").fails(1, "has an unknown key");
    apply("provider: {clusterAPI: {namespace: a}}, drain: {timeot: 1m}")
        .fails(1, "has an unknown key");
    apply("provider: {clusterAPI: {namespace: a}}, suspend: true").ok();
    apply("provider: {cordon: {}}").ok();
    let status = || pool.lab.api().get(POLICY).unwrap()["status"].take();
    let controller = pool.controller(&[]);
    until("the missing rights to be reported", || {
        status()["conditions"][0]["reason"] == "CannotRun"
    });
    assert!(
        status()["conditions"][0]["message"].as_str().unwrap().ends_with("--with-nodes` applied?")
    );
    controller.stop();
    assert!(pool.is_unmarked(&old));

    pool.install(&["--with-nodes"]);
    let waiting = "1 pod is left; waiting for the pod NS/slow to go".replace("NS", &pool.namespace);
    let is_stuck = || status()["retiring"][0]["message"] == *waiting && !pool.is_unmarked(&old);
    let is_undone = || pool.is_unmarked(&old) && pool.retirements().is_empty();
    let controller = pool.controller(&[]);
    until("the drain to be reported", is_stuck);
    let table = pool.kubectl(&["get", "nodepolicy/pool", "--no-headers"], "").ok().stdout;
    assert_eq!(
        table.split_whitespace().collect::<Vec<_>>()[..8],
        ["pool", "True", "Active", "2", "1", "0", "0", "0"]
    );
    let budget =
        || pool.lab.api().get("/apis/sexton.dev/v1alpha1/budgets/nodes").unwrap()["status"].take();
    until("the budget to show its holder", || {
        budget()["holders"][0]["name"] == *old && budget()["available"] == 0
    });
    let planned = pool.sexton(&["plan", "-o", "json"]).ok();
    assert_eq!(
        planned.decisions(&FIELDS),
        [format!("Node {old} Defer Drifted Cordon InProgress Evicting: {waiting}")]
    );
    assert_eq!(planned.json()["unchecked"], json!([]));
    assert_eq!(
        pool.sexton(&["plan", "-n", "default", "-o", "json"]).ok().json()["unchecked"],
        json!(["drains"])
    );
    let explained = pool.sexton(&["explain", "pod/slow", "-n", &pool.namespace, "-o", "json"]).ok();
    assert_eq!(explained.json()["unchecked"], json!([]));
    apply("provider: {cordon: {}}, suspend: true").ok();
    until("suspending to undo the drain", is_undone);

    // The policy goes while no controller runs, and the next one has no policy at all.
    apply("provider: {cordon: {}}").ok();
    until("the drain to begin again", is_stuck);
    controller.stop();
    pool.kubectl(&["delete", "nodepolicy/pool", "budget/nodes"], "").ok();
    assert_eq!(pool.sexton(&["plan", "-o", "json"]).ok().decisions(&["reason"]), ["InProgress"]);
    let controller = pool.controller(&["--metrics-listen", "127.0.0.1:0"]);
    until("deleting to undo the drain", is_undone);
    assert_eq!(pool.node(&old)["spec"]["taints"], json!([foreign]));

    pool.kubectl(&["delete", "pod/slow", "--force", "-n", &pool.namespace], "").ok();
    apply("provider: {cordon: {}}").ok();
    until("the node to be retired", || {
        status()["removed"] == 1 && status()["nodes"]["total"] == 1 && is_undone()
    });
    assert_eq!(pool.node(&old)["spec"]["unschedulable"], true);
    assert!(pool.pods().iter().all(|pod| pod["spec"]["nodeName"] == *new));
    let counted = r#"kind="Node",policy="pool",rule="Drifted",namespace="",owner_kind="",action="Cordon",outcome="Removed"} 1"#;
    assert!(controller.metrics().contains(counted));
    apply("provider: {cordon: {}}, dryRun: true").ok();
    until("the dry run to be in force", || status()["conditions"][0]["reason"] == "DryRun");
    pool.kubectl(&["uncordon", &old], "").ok();
    until("it to be retired no more", || {
        pool.node(&old)["metadata"]["annotations"][marks::RETIRED].is_null()
    });
    controller.stop();
    assert_eq!(
        pool.node_events(&old, "Removed"),
        ["policy pool, rule Drifted: its provider, cordon, has taken it"]
    );
    assert_eq!([pool.node_events(&old, "DrainUndone").len(), pool.events("Removed").len()], [2, 2]);
}

#[test]
fn the_preview_of_a_consolidation_is_its_run() {
    let pool = Pool::new();
    let nodes = [(); 4].map(|()| pool.maker.node("old"));
    pool.workload("Deployment", "web", Some(12), json!({}));
    pool.wait_for_ready_pods(12);
    pool.pdb("web", 9, 3);
    let resources =
        pool.resources("underutilized: {after: 0s}, minNodes: 2, provider: {deleteNode: {}}", 3);
    let outline = |args: &[&str]| {
        let mut decisions = pool.with_policies(args, &resources).ok().json()["decisions"].take();
        for decision in decisions.as_array_mut().unwrap() {
            decision
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["name", "verdict", "reason", "pods"].contains(&key.as_str()));
        }
        decisions
    };
    let planned = outline(&["plan"]);
    let verdicts: Vec<_> =
        planned.as_array().unwrap().iter().map(|it| it["reason"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["Matched", "Matched", "MinNodes", "MinNodes"]);
    let dump = pool
        .kubectl(&["get", "nodes,pods,pdb,deployments,replicasets", "-A", "-o", "json"], "")
        .ok();
    for snapshot in [pool.sexton(&["snapshot"]).ok().stdout, dump.stdout] {
        assert_eq!(outline(&["plan", "--snapshot", &pool.file(&snapshot)]), planned);
    }
    assert_eq!(outline(&["run", "--once", "--dry-run"]), planned);
    // One namespace's pods would make every node look emptier than it is.
    assert_eq!(outline(&["plan", "-n", "default"]), json!([]));
    assert_eq!(outline(&["run", "--once", "-n", "default"]), json!([]));
    assert!(nodes.iter().all(|node| pool.is_unmarked(node)) && pool.retirements().is_empty());

    assert_eq!(outline(&["run", "--once"]), planned);
    for decision in planned.as_array().unwrap() {
        assert_eq!(
            pool.find_node(decision["name"].as_str().unwrap()).is_none(),
            decision["verdict"] == "Remove"
        );
    }
    pool.wait_for_ready_pods(12);
}

#[test]
fn how_long_a_node_has_been_empty_outlives_the_controller_and_not_a_visit() {
    let pool = Pool::new();
    let node = pool.maker.node("old");
    let resources = pool.resources("empty: {after: 1h}, provider: {deleteNode: {}}", 1);
    let clock =
        || pool.with_policies(&["plan"], &resources).ok().json()["decisions"][0]["clock"].take();
    assert_eq!(clock()["unrecorded"], true);
    let args = ["-f", &pool.file(&resources), "--leader-elect=false"];
    let controller = pool.controller(&args);
    let recorded = eventually("a record", || Some(clock()).filter(|it| it["unrecorded"] == false));
    drop(controller);
    pool.with_policies(&["run", "--once"], &resources).ok();
    assert_eq!(clock(), recorded);
    assert_eq!(
        pool.with_policies(&["plan", "--at", "+61m"], &resources).ok().decisions(&["verdict"]),
        ["Remove"]
    );

    let _controller = pool.controller(&args);
    until("a later second", || crate::support::now() > time(&recorded["since"]));
    pool.pod("visitor", json!({"spec": {"nodeName": node, "terminationGracePeriodSeconds": 0}}));
    pool.lab.api().delete(&pool.path("api/v1", "pods/visitor")).unwrap();
    until("the wait to start again", || {
        let clock = clock();
        clock["unrecorded"] == false && time(&clock["since"]) > time(&recorded["since"])
    });
}

/// Case 7. The watch of pods is silent, so only a fresh read can find the pod.
#[test]
fn a_protected_pod_that_lands_unseen_just_before_the_taint_saves_its_node() {
    let mut pool = Pool::new();
    let (node, other) = (pool.maker.node("old"), pool.sandbox.twin());
    let is_silent = Arc::new(AtomicBool::new(true));
    let (silences, name, mut refusals, mut has_landed) =
        (Arc::clone(&is_silent), node.clone(), [1, 1], false);
    let proxy = Proxy::interpose(&mut pool.sandbox, move |request| {
        let steps = ["PATCH /api/v1/nodes/", "GET /api/v1/pods?fieldSelector"];
        let step = steps.iter().position(|line| request.line.starts_with(line));
        if step == Some(0) && !std::mem::replace(&mut has_landed, true) {
            let metadata = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
            other.pod("ci", json!({"metadata": metadata, "spec": {"nodeName": name}}));
        }
        let is_watch =
            request.line.starts_with("GET /api/v1/pods?") && request.line.contains("watch=true");
        match step {
            Some(step) if std::mem::take(&mut refusals[step]) > 0 => Fate::Refuse(500),
            _ if is_watch && silences.load(Ordering::SeqCst) => Fate::Silence,
            _ => Fate::Pass,
        }
    });
    let file = pool.file(&pool.resources("empty: {after: 0s}, provider: {deleteNode: {}}", 1));
    let controller = pool.controller(&["-f", &file, "--leader-elect=false"]);
    let looks = || proxy.requests(|it| it.line.starts_with("GET /api/v1/pods?fieldSelector")).len();
    until("a read that fails, and two that find the cache behind", || looks() >= 3);
    assert_eq!(pool.retirements()[0]["stage"], "Checking");

    is_silent.store(false, Ordering::SeqCst);
    drop(controller);
    let controller = pool.controller(&["-f", &file, "--leader-elect=false"]);
    let why = format!("the pod {}/ci has arrived", pool.namespace);
    controller.wait_for_line(&json!({"message": "backing out", "why": why}));
    until("the taint to come off", || pool.is_unmarked(&node) && pool.retirements().is_empty());
    assert!(
        pool.has("ci") && proxy.requests(crate::support::proxy::Request::is_removal).is_empty()
    );
}

/// Cases 2, 9 and 13.
#[test]
fn a_single_replica_surges_past_a_doomed_node_and_an_orphaned_volume_holds_up_nothing() {
    let pool = Pool::new();
    let first = pool.maker.node("old");
    pool.workload("Deployment", "solo", Some(1), json!({"lab.sexton.dev/ready-after": "3"}));
    pool.wait_for_ready_pods(1);
    pool.pdb("solo", 1, 0);
    let (doomed, new) = (pool.maker.node("old"), pool.maker.node("new"));
    pool.pod("job", json!({"spec": {"nodeName": doomed}}));
    // By free room alone, the scheduler would choose the doomed node.
    let requests =
        json!([{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "3"}}}]);
    pool.pod("hog", json!({"spec": {"nodeName": new, "containers": requests}}));
    // The real attach-detach controller leaves alone one whose volume it does not know.
    let spec = json!({"attacher": "disk.lab.test", "nodeName": first, "source": {"persistentVolumeName": "lost"}});
    pool.create(
        "storage.k8s.io/v1",
        "VolumeAttachment",
        &first,
        json!({"metadata": {"namespace": null}, "spec": spec}),
    );

    let events = pool
        .lab
        .api()
        .watch(&pool.path("api/v1", "pods?labelSelector=app%3Dsolo&timeoutSeconds=120"))
        .unwrap();
    let spec = format!(
        "{DRIFT}, steer: true, drain: {{surge: true, volumeTimeout: 2s}}, provider: {{deleteNode: {{}}}}"
    );
    let controller = pool.controller(&["-f", &pool.file(&pool.resources(&spec, 1))]);
    let pods = events.map(|event| event.unwrap()["object"].take());
    let before_it_stops: Vec<Value> =
        pods.take_while(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect();
    assert!(before_it_stops.iter().any(|pod| is_ready(pod) && pod["spec"]["nodeName"] == *new));

    let warning = controller.wait_for_line(&json!({"reason": "VolumeTimeout"}));
    assert_eq!(
        warning["why"],
        format!("it goes on, although the VolumeAttachment {first} is still there")
    );
    until("the first node to go", || pool.find_node(&first).is_none());
    assert_eq!(pool.list("apis/apps/v1", "replicasets").len(), 2);
    assert!(has_taint(&pool.node(&doomed), marks::DUE_TAINT) && pool.is_unmarked(&doomed));
    pool.set_status("job", &json!({"phase": "Succeeded"}));
    until("the doomed node to go once its job has ended", || pool.find_node(&doomed).is_none());
}

#[test]
fn a_run_that_a_pdb_holds_backs_out_and_one_that_may_force_does_not() {
    let pool = Pool::new();
    let old = pool.maker.node("old");
    // The first replacement is never Ready, so the PDB never allows a second eviction.
    pool.workload("Deployment", "web", Some(2), json!({}));
    pool.wait_for_ready_pods(2);
    pool.pdb("web", 1, 1);
    let set = pool.list("apis/apps/v1", "replicasets").remove(0);
    pool.kubectl(&["rollout", "pause", "deployment/web", "-n", &pool.namespace], "").ok();
    let unready = json!({"spec": {"template": {"metadata": {"annotations": {"lab.sexton.dev/behaviour": "unready"}}}}});
    let path = pool.path(
        "apis/apps/v1",
        &format!("replicasets/{}", set["metadata"]["name"].as_str().unwrap()),
    );
    pool.lab.api().merge_patch(&path, &unready).unwrap();
    pool.maker.node("new");

    let run = |force| {
        let spec = format!(
            "{DRIFT}, drain: {{timeout: 10s, force: {force}}}, provider: {{deleteNode: {{}}}}"
        );
        pool.with_policies(&["run", "--once"], &pool.resources(&spec, 1))
    };
    let held = run(false)
        .fails(1, "1 of the removals failed")
        .decisions(&["outcome", "outcomeMessage"])
        .concat();
    assert!(held.starts_with("Failed its drain timed out after 10s: the pod"), "{held}");
    assert!(held.ends_with("web allows no more disruptions; 1 pod is left"), "{held}");
    assert!(pool.is_unmarked(&old) && pool.maker.pods_on(&old).len() == 1);
    assert_eq!(run(true).ok().decisions(&["name", "outcome"]), [format!("{old} Removed")]);
    assert!(pool.find_node(&old).is_none() && pool.maker.pods_on(&old).is_empty());
}

#[test]
fn two_active_controllers_repair_within_one_budget() {
    let pool = Pool::new();
    let nodes = [(); 4].map(|()| pool.maker.node("old"));
    let broken = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}});
    for node in &nodes[..2] {
        pool.lab.api().merge_patch(&(node_path(node) + "/status"), &broken).unwrap();
    }
    let spec = "repair: {conditions: [{type: Ready, status: Unknown, for: 30m}], maxUnhealthy: 50%}, provider: {deleteNode: {}}";
    let args = ["-f", &pool.file(&pool.resources(spec, 1)), "--leader-elect=false"];
    let events = pool.lab.api().watch(&format!(
        "/api/v1/nodes?labelSelector=pool%3D{}&timeoutSeconds=120",
        pool.namespace
    ));
    let controllers = [pool.spawn_controller(&args), pool.spawn_controller(&args)];
    let (mut leaving, mut gone) = (None, Vec::new());
    for event in events.unwrap().map(Result::unwrap) {
        let name = event["object"]["metadata"]["name"].as_str().unwrap().to_owned();
        if has_taint(&event["object"], LEAVING_TAINT) {
            assert_eq!(*leaving.get_or_insert(name.clone()), name, "two nodes are leaving at once");
        }
        gone.extend(leaving.take_if(|_| event["type"] == "DELETED"));
        if gone.len() == 2 {
            break;
        }
    }
    gone.sort_by_key(|name| nodes.iter().position(|it| it == name));
    assert_eq!(gone, nodes[..2]);
    let removed =
        || controllers.iter().flat_map(|it| it.lines(&json!({"message": "removed"}))).count();
    until("each removal to be on record once", || pool.retirements().is_empty() && removed() == 2);
}

#[test]
fn a_pause_that_no_watch_has_brought_still_stops_a_drain() {
    let mut pool = Pool::new();
    let (node, other) = (pool.maker.node("old"), pool.sandbox.twin());
    let proxy = Proxy::interpose(&mut pool.sandbox, |it| {
        let is_of_the_pause = it.line.contains("sexton-ledger") && it.line.contains("watch=true");
        if is_of_the_pause { Fate::Silence } else { Fate::Pass }
    });
    let args = [
        "-f",
        &pool.file(&pool.resources(&format!("{DRIFT}, provider: {{deleteNode: {{}}}}"), 1)),
        "--leader-elect=false",
    ];
    hold(&pool, &node);
    let controller = pool.controller(&args);
    controller.wait_for_line(&json!({"stage": "Evicting"}));
    other.sexton(&["pause"]).ok();
    let looks = || proxy.requests(|it| it.line.starts_with("GET /api/v1/pods?fieldSelector")).len();
    let before = looks();
    other.kubectl(&["delete", "pod/slow", "--force", "-n", &pool.namespace], "").ok();
    until("two looks that find the pause", || {
        looks() >= before + 2 || pool.find_node(&node).is_none()
    });
    assert_eq!(pool.retirements()[0]["stage"], "Releasing");
    drop(controller);
    let _controller = pool.controller(&args);
    until("the drain to be undone", || pool.is_unmarked(&node));
}
