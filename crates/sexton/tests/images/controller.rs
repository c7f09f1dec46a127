//! Image runs on a real control plane, with simulated nodes.

use fixtures::resource;
use serde_json::{Value, json};
use sexton_core::time::Duration;

use super::fleet::{Fate, Fleet, JOBS, OWN, PODS, exceptions};
use super::{UNUSED, policy, worker_config};
use crate::support::sandbox::{eventually, time, until};

fn number(node: &str) -> usize {
    node[5..].parse().unwrap()
}

fn budget(spec: &str) -> String {
    resource("Budget", "b", &format!("target: ImageRuns, {spec}"))
}

fn kept_for(status: &Value) -> Duration {
    time(&status["cleanupTime"]) - time(&status["completionTime"])
}

#[test]
fn with_273_nodes_the_ratio_is_exact_and_five_kills_repeat_nothing_and_break_no_wave() {
    let fleet = Fleet::of(273);
    let spec = |rest: &str| {
        format!("{UNUSED}, successRatio: 0.8, cleanup: {{delayOnFailure: 5h}}, {rest}")
    };
    fleet.set_policy(&spec("worker: {retries: 1}"));
    let fate = |node: &str| if node == "node-7" { Fate::OutOfCpu } else { Fate::succeeds() };
    let mut random = fastrand::Rng::with_seed(7);
    let mut controller = fleet.controller(&[]);
    until("a full wave", || fleet.at_work().len() == 55);
    for round in 0..5 {
        let some = |node: &str| if number(node) % 5 == round { fate(node) } else { Fate::Lingers };
        until("some workers to end", || fleet.play(some) > 0);
        // Somewhere in the round that records those and starts the next.
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..900)));
        drop(controller);
        controller = fleet.controller(&[]);
    }
    let status = fleet.finish("p-1", fate);
    assert_eq!(
        (&status["phase"], &status["ratio"], &status["removed"], &status["bytes"]),
        (&json!("Succeeded"), &json!("0.996"), &json!(272), &json!(272_000))
    );
    assert_eq!(
        status["message"],
        "272 of 273 nodes succeeded (0.996, needs 0.8); failed: node-7 (OutOfcpu)"
    );
    let failed =
        status["nodes"].as_array().unwrap().iter().find(|it| it["name"] == "node-7").unwrap();
    assert!(failed["message"].as_str().unwrap().contains("didn't have enough resource: cpu"));
    assert_eq!(
        (&status["images"][0]["nodeCount"], kept_for(&status)),
        (&json!(272), Duration::ZERO)
    );
    until("every worker to go", || fleet.items(JOBS).is_empty() && fleet.items(PODS).is_empty());
    until("every slot to be freed", || {
        fleet.sandbox.state_key("image-ledger", "ledger")["slots"] == json!([])
    });
    let visits = fleet.take_visits(274);
    assert_eq!(visits.len(), 273);
    assert_eq!(
        visits.into_iter().filter(|(_, count)| *count != 1).collect::<Vec<_>>(),
        [("node-7".into(), 2)]
    );
    assert_eq!(fleet.items(&format!("{OWN}/imageruns")).len(), 1);

    for (run, good, phase, ratio, hours) in
        [("p-2", 219, "Succeeded", "0.802", 0), ("p-3", 218, "Failed", "0.798", 5)]
    {
        fleet.set_policy(&spec(&format!("keep: [{run}]")));
        let status = fleet.finish(run, |it| {
            if number(it) < good { Fate::succeeds() } else { Fate::fails("RemovalFailed") }
        });
        assert_eq!((&status["phase"], &status["ratio"]), (&json!(phase), &json!(ratio)));
        assert_eq!(kept_for(&status), Duration::hours(hours));
    }
    until("only the failed workers to stay", || fleet.items(JOBS).len() == 55);
    assert_eq!(fleet.seen().most[0], 55);
    controller.stop();
}

#[test]
fn of_600_nodes_no_more_than_120_have_a_worker_even_with_two_controllers_active() {
    let fleet = Fleet::of(600);
    let _controllers = [(); 2].map(|()| fleet.controller(&["--leader-elect=false"]));
    fleet.set_policy(UNUSED);
    until("a full wave", || fleet.at_work().len() == 120);
    let status = fleet.finish("p-1", |_| Fate::succeeds());
    assert_eq!((&status["counts"]["succeeded"], &status["removed"]), (&json!(600), &json!(600)));
    assert_eq!(fleet.items(&format!("{OWN}/imageruns")).len(), 1);
    let visits = fleet.take_visits(600);
    assert_eq!(
        (fleet.seen().most, visits.len(), visits.values().max()),
        ([120, 120], 600, Some(&1))
    );
}

#[test]
fn nodes_that_are_filtered_or_deleted_are_skipped_and_one_that_turns_ready_is_cleaned() {
    let fleet = Fleet::of(10);
    let ready = |node: &str, status: &str| {
        fleet.patch_node(
            &format!("{node}/status"),
            &json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}),
        );
    };
    ready("node-2", "False");
    ready("node-3", "False");
    fleet.patch_node("node-4", &json!({"metadata": {"labels": {"cleanup": "off"}}}));
    fleet.patch_node("node-5", &json!({"metadata": {"labels": {"kubernetes.io/os": "windows"}}}));
    fleet.patch_node("node-6", &json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}));
    let controller = fleet.controller(&[]);
    fleet.set_policy(&format!(
        "{UNUSED}, nodes: {{exclude: [{{matchLabels: {{cleanup: 'off'}}}}]}}"
    ));
    fleet.wait_for_workers_on(&["node-0"]);
    // One goes with its worker at work, and one before its turn.
    for node in ["node-0", "node-9"] {
        fleet.sandbox.lab.api().delete(&format!("/api/v1/nodes/{node}")).unwrap();
    }
    ready("node-2", "True");
    let status =
        fleet.finish("p-1", |node| if node == "node-0" { Fate::Lingers } else { Fate::succeeds() });
    assert_eq!(status["message"], "4 of 4 nodes succeeded (1.000, needs 1); 6 skipped");
    assert_eq!(
        exceptions(&status),
        [
            "node-0 Skipped Deleted",
            "node-3 Skipped NotReady",
            "node-4 Skipped Filtered",
            "node-5 Skipped NotLinux",
            "node-6 Skipped Keep",
            "node-9 Skipped Deleted"
        ]
    );

    fleet.set_policy(&format!(
        "{UNUSED}, nodes: {{include: [{{matchLabels: {{pool: none}}}}]}}, cleanup: {{keepRuns: 1}}"
    ));
    let status = fleet.finish("p-2", |_| Fate::Lingers);
    assert_eq!(
        (&status["phase"], &status["message"]),
        (&json!("NoNodes"), &json!("there was no node to clean; 8 skipped"))
    );
    until("the older run to go", || fleet.status("p-1").is_null());
    until("the policy's status", || {
        fleet.status("imagepolicies/p")["lastRun"]["phase"] == "NoNodes"
    });
    controller.stop();
    assert_eq!(
        fleet.events("ImagesRemoved")[0],
        "node-1: policy p, run p-1: removed 1, of 1.0 kB: r.test/app:1 (all)"
    );
    assert_eq!(fleet.events("RunEnded").len(), 2);
}

#[test]
fn a_stuck_worker_times_out_and_neither_that_nor_a_restart_moves_the_schedule() {
    let fleet = Fleet::of(3);
    // Half a day from now, as 02:00 is from 14:00.
    let tick = (sexton_cluster::now() + Duration::hours(12)).whole_seconds().to_string();
    let nightly = format!("schedule: '{} {} * * *', {UNUSED}", &tick[14..16], &tick[11..13]);
    let file = fleet.sandbox.file(&resource("ImagePolicy", "nightly", &nightly));
    let _from_file = fleet.controller(&["-f", &file]);
    fleet.apply(
        &[resource("ImagePolicy", "nightly", &nightly), budget("limits: [{max: 3}]")].concat(),
    );
    fleet.controller(&[]).stop();
    let _controller = fleet.controller(&[]);
    fleet.set_policy(&format!("schedule: '@every 10s', worker: {{timeout: 45s}}, {UNUSED}"));

    let status =
        fleet.finish("p-1", |node| if node == "node-1" { Fate::Lingers } else { Fate::succeeds() });
    assert_eq!(
        (&status["phase"], exceptions(&status)),
        (&json!("Failed"), vec!["node-1 Failed TimedOut".into()])
    );
    assert_eq!(kept_for(&status), Duration::hours(24));
    // The failure's delay of a day postpones nothing.
    assert_eq!(fleet.finish("p-2", |_| Fate::succeeds())["phase"], "Succeeded");
    let first = fleet.get(&format!("{OWN}/imageruns/p-1"));
    let of_first = format!(
        "{PODS}?labelSelector=sexton.dev/run%3D{}",
        first["metadata"]["uid"].as_str().unwrap()
    );
    until("the stuck pod to go", || fleet.items(&of_first).is_empty());
    let ticks = ["p-1", "p-2"]
        .map(|run| time(&fleet.get(&format!("{OWN}/imageruns/{run}"))["spec"]["trigger"]));
    assert!(
        ticks[0] < ticks[1] && ticks.iter().all(|tick| tick.unix_seconds() % 10 == 0),
        "{ticks:?}"
    );

    assert_eq!(
        fleet.items(&format!("{OWN}/imageruns?labelSelector=sexton.dev/policy%3Dnightly")),
        [] as [Value; 0]
    );
    assert_eq!(fleet.status("imagepolicies/nightly")["nextRun"], format!("{}00Z", &tick[..17]));
}

#[test]
fn budgets_and_the_pause_hold_workers_back_and_a_changed_policy_stops_its_own() {
    let fleet = Fleet::of(4);
    for (node, zone) in [("node-0", "b"), ("node-1", "a"), ("node-2", "b"), ("node-3", "a")] {
        fleet.patch_node(node, &json!({"metadata": {"labels": {"zone": zone}}}));
    }
    fleet.apply(&budget("limits: [{max: 0, reasons: [all]}]"));
    let controller = fleet.controller(&["--metrics-listen", "127.0.0.1:0"]);
    fleet.set_policy(UNUSED);
    fleet.wait_for_message("p-1", "the budget b allows 0 at once, for all");
    fleet.sandbox.sexton(&["pause", "--reason", "incident"]).ok();
    fleet.wait_for_message("p-1", "paused until `sexton resume`: incident");
    fleet.apply(&budget("groupBy: {label: zone}, oneGroupAtATime: true, limits: [{max: '100%'}]"));
    until("the budget's status", || fleet.status("budgets/b")["observedGeneration"] == 2);
    assert_eq!(fleet.seen().most, [0, 0]);
    fleet.sandbox.sexton(&["resume"]).ok();
    fleet.wait_for_workers_on(&["node-1", "node-3"]);
    fleet.wait_for_message("p-1", "is busy with zone=a");
    until("the budget's holders", || fleet.status("budgets/b")["holders"][1]["name"] == "node-3");
    assert_eq!(fleet.status("budgets/b")["allowed"], 2);

    // What a worker is to keep has changed, so it must not go on. What it had removed is logged.
    let slow = fleet.slow_to_stop();
    fleet.set_policy(&format!("{UNUSED}, keep: [precious]"));
    fleet.wait_for_message("p-1", "its policy has changed");
    fleet.stop_with(&slow, Fate::succeeds());
    controller.wait_for_line(&json!({"message": "removed", "run": "p-1", "node": "node-1"}));
    until("workers with the new order", || {
        let pods = fleet.at_work();
        pods.len() == 2 && pods.iter().all(|pod| pod["spec"].to_string().contains("precious"))
    });
    // A worker that a pause cut short is no failure, and its node is visited again.
    fleet.play(|_| Fate::Reports(json!({"paused": true})));
    let status = fleet.finish("p-2", |_| Fate::succeeds());
    assert_eq!(
        (&status["counts"]["succeeded"], &status["nodes"][1]["attempts"]),
        (&json!(4), &json!(2))
    );
    assert_eq!(fleet.seen().most[0], 2);
    controller.wait_for_line(&json!({"message": "image run ended", "run": "p-2"}));
    let metrics = controller.metrics();
    for line in [
        r#"sexton_removals_total{kind="Image",policy="p",rule="all",namespace="",owner_kind="",action="Remove",outcome="Removed"} 5"#,
        r#"sexton_image_removed_bytes_total{policy="p"} 5000"#,
        r#"sexton_image_nodes_total{policy="p",outcome="Succeeded"} 4"#,
        r#"sexton_image_runs_total{policy="p",outcome="Cancelled"} 1"#,
    ] {
        assert!(metrics.contains(line), "no {line} in:\n{metrics}");
    }

    // Deleting a run stops it, and does not start it again.
    fleet.set_policy(&format!("{UNUSED}, keep: [other]"));
    fleet.wait_for_workers_on(&["node-1", "node-3"]);
    let slow = fleet.slow_to_stop();
    fleet.sandbox.lab.api().delete(&format!("{OWN}/imageruns/p-3")).unwrap();
    fleet.stop_with(&slow, Fate::succeeds());
    controller.wait_for_line(&json!({"message": "removed", "run": "p-3"}));
    until("its slots to be freed", || {
        fleet.sandbox.state_key("image-ledger", "ledger")["slots"] == json!([])
    });
    assert_eq!((fleet.items(&format!("{OWN}/imageruns")).len(), fleet.items(JOBS).len()), (2, 0));
}

#[test]
fn a_frozen_pool_holds_up_neither_the_other_nodes_nor_their_next_run() {
    let fleet = Fleet::of(3);
    fleet.patch_node("node-1", &json!({"metadata": {"labels": {"pool": "gpu"}}}));
    fleet.apply(&budget("scope: {selector: {matchLabels: {pool: gpu}}}, limits: [{max: 0}]"));
    let controller = fleet.controller(&[]);
    fleet.set_policy(&format!("schedule: '@every 10s', {UNUSED}"));
    for run in ["p-1", "p-2"] {
        assert_eq!(exceptions(&fleet.finish(run, |_| Fate::succeeds())), ["node-1 Skipped Held"]);
    }
    controller.stop();

    // Under a rate, each run goes on from where the last left off.
    let file = resource("ImagePolicy", "by-hand", UNUSED);
    let args = ["run", "--once", "--worker-image", "lab.test/sexton:1"];
    fleet.sandbox.kubectl(&["delete", "budget/b", "imagepolicy/p"], "").ok();
    for (number, node) in [(1, "node-0"), (2, "node-1"), (3, "node-2")] {
        let rate = budget(&format!("limits: [{{max: {number}, per: 1h}}]"));
        let status = std::thread::scope(|scope| {
            scope.spawn(|| fleet.sandbox.with_policies(&args, &[file.clone(), rate].concat()).ok());
            fleet.finish(&format!("by-hand-file-{number}"), |_| Fate::succeeds())
        });
        assert_eq!(status["images"][0]["nodes"], json!([node]));
    }
}

#[test]
fn a_worker_is_critical_only_under_disk_pressure_with_a_place_for_it_and_a_freeze_stops_it() {
    let fleet = Fleet::of(3);
    let conditions =
        json!([{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": "True"}]);
    fleet.sandbox.pod("resident", json!({"spec": {"nodeName": "node-2"}}));
    for (node, pods) in [("node-1", "110"), ("node-2", "1")] {
        let status = json!({"conditions": conditions, "allocatable": {"pods": pods}});
        fleet.patch_node(&format!("{node}/status"), &json!({"status": status}));
    }
    until("Kubernetes' own taint", || {
        fleet.get("/api/v1/nodes/node-1")["spec"]["taints"].is_array()
    });
    let _controller = fleet.controller(&[]);
    let worker = "worker: {retries: 0, tolerations: [{key: gpu, operator: Exists}]}";
    fleet.apply(&[budget("limits: [{max: 3}]"), policy(&format!("{UNUSED}, {worker}"))].concat());
    fleet.wait_for_workers_on(&["node-0", "node-1", "node-2"]);
    let standing = |pod: &Value| {
        let spec = &pod["spec"];
        json!([spec["priorityClassName"], spec["containers"][0]["resources"]["requests"]["memory"]])
    };
    assert_eq!(
        fleet.at_work().iter().map(standing).collect::<Value>(),
        json!([[null, "32Mi"], ["system-cluster-critical", "0"], [null, "32Mi"]])
    );

    fleet.apply(&budget("limits: [{max: 0}]"));
    fleet.wait_for_workers_on(&[]);
    fleet.apply(&budget("limits: [{max: 3}]"));
    assert_eq!(fleet.finish("p-1", |_| Fate::succeeds())["counts"]["succeeded"], 3);
}

#[test]
fn a_controller_with_another_ledger_leaves_a_run_and_its_workers_alone() {
    let fleet = Fleet::of(1);
    let _controller = fleet.controller(&[]);
    fleet.set_policy(UNUSED);
    fleet.wait_for_workers_on(&["node-0"]);
    let other = resource(
        "ImagePolicy",
        "other",
        &format!("{UNUSED}, nodes: {{include: [{{matchLabels: {{a: b}}}}]}}"),
    );
    let ran = fleet
        .sandbox
        .neighbour()
        .with_policies(&["run", "--once", "--worker-image", "lab.test/sexton:1"], &other);
    assert_eq!(ran.ok().json()["imageRuns"][0]["phase"], "NoNodes");
    assert_eq!(fleet.items(JOBS).len(), 1);
    assert_eq!(fleet.finish("p-1", |_| Fate::succeeds())["nodes"][0]["attempts"], 1);
}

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
fn a_single_run_that_ignores_schedules_runs_a_scheduled_policy_now() {
    let fleet = Fleet::of(1);
    let args = ["run", "--once", "--ignore-schedule", "--worker-image", "lab.test/sexton:1"];
    let policies =
        [policy(&format!("schedule: '0 0 29 2 *', {UNUSED}")), budget("limits: [{max: 0}]")];
    let ran = fleet.sandbox.with_policies(&args, &policies.concat()).ok();
    assert_eq!(ran.json()["imageRuns"][0]["name"], "p-file-1");
}

#[test]
fn a_single_run_waits_for_its_nodes_and_says_what_keeps_it_from_running() {
    let fleet = Fleet::of(2);
    let once = |args: &[&str], policies: &str| {
        fleet.sandbox.with_policies(&[&["run", "--once"], args].concat(), policies)
    };
    let image = ["--worker-image", "lab.test/sexton:1"];
    once(&[], &policy(UNUSED)).fails(1, "pass --worker-image");
    once(&image, &policy("rules: [{vulnerable: {scanner: Own}}]")).fails(1, "no scanner named Own");
    assert!(
        once(&[&image[..], &["--dry-run"]].concat(), &policy(UNUSED))
            .ok()
            .stderr
            .contains("starts no worker")
    );
    let scheduled = policy(&format!("schedule: '0 0 29 2 *', {UNUSED}"));
    once(&image, &scheduled).ok();
    assert_eq!(fleet.items(&format!("{OWN}/imageruns")), [] as [Value; 0]);

    let frozen = once(&image, &[policy(UNUSED), budget("limits: [{max: 0}]")].concat()).ok().json();
    assert_eq!(
        frozen["imageRuns"],
        json!([{"name": "p-file-1", "phase": "Running", "message": "waiting: the budget b allows 0 at once"}])
    );
    fleet.apply(&budget("limits: [{max: 1, per: 0}]"));
    once(&image, &policy(UNUSED)).fails(1, "p-file-1 is waiting: the budget b is invalid");
    fleet.sandbox.kubectl(&["delete", "budget", "b"], "").ok();
    for (run, fate, code) in
        [("p-file-1", Fate::succeeds(), 0), ("p-file-2", Fate::fails("ScanFailed"), 1)]
    {
        let ran = std::thread::scope(|scope| {
            let ran = scope.spawn(|| once(&image, &policy(UNUSED)));
            fleet.finish(run, |_| fate.clone());
            ran.join().unwrap()
        });
        assert_eq!(
            (ran.code, &ran.json()["imageRuns"][0]["name"]),
            (Some(code), &json!(run)),
            "{}",
            ran.stderr
        );
    }
    let deleted = std::thread::scope(|scope| {
        let ran = scope.spawn(|| once(&image, &policy(UNUSED)));
        fleet.wait_for_message("p-file-3", "waiting");
        fleet.sandbox.lab.api().delete(&format!("{OWN}/imageruns/p-file-3")).unwrap();
        ran.join().unwrap()
    });
    deleted.fails(1, "p-file-3 did not succeed: it was deleted");
    let lost = [&image[..], &["--worker-namespace", "nowhere"]].concat();
    once(&lost, &policy(&format!("{UNUSED}, worker: {{retries: 0}}")))
        .fails(1, "the image run p-file-4 did not succeed");
    assert_eq!(
        exceptions(&fleet.status("p-file-4")),
        ["node-0 Failed JobRefused", "node-1 Failed JobRefused"]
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

#[test]
fn a_rate_does_not_start_again_when_the_image_ledger_is_deleted() {
    let fleet = Fleet::of(1);
    fleet.apply(&budget("limits: [{max: 1, per: 1h}]"));
    let controller = fleet.controller(&[]);
    fleet.set_policy(UNUSED);
    fleet.finish("p-1", |_| Fate::succeeds());
    let ledger = fleet.sandbox.path("api/v1", "configmaps/sexton-image-ledger");
    fleet.sandbox.lab.api().delete(&ledger).unwrap();
    fleet.set_policy(&format!("{UNUSED}, successRatio: 0.5"));
    controller.wait_for_line(&json!({"level": "WARN", "name": "sexton-image-ledger"}));
    until("the next run to wait for the rate", || {
        let waits = |run: &Value| {
            run["status"]["message"]
                .as_str()
                .is_some_and(|it| it.starts_with("waiting: the budget b"))
        };
        fleet.items(&format!("{OWN}/imageruns")).iter().any(waits)
    });
    assert!(fleet.sandbox.lab.api().find(&ledger).unwrap().is_some());
}
