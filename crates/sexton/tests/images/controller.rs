//! Image runs on a real control plane, with simulated nodes.

use fixtures::resource;
use serde_json::{Value, json};
use sexton_core::time::Duration;

use super::UNUSED;
use super::fleet::{Fate, Fleet, JOBS, OWN, PODS, exceptions};
use crate::support::sandbox::{time, until};

fn number(node: &str) -> usize {
    node[5..].parse().unwrap()
}

pub(super) fn budget(spec: &str) -> String {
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
    let tick = (crate::support::now() + Duration::hours(12)).whole_seconds().to_string();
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
