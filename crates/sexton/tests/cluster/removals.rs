//! `plan` and `run --once`.

use fixtures::{policy, resource};
use serde_json::json;

use super::{ANY_AGE, DEAD};
use crate::support::sandbox::{Sandbox, eventually, until};

const VERDICT: [&str; 7] = ["name", "uid", "policy", "rule", "action", "verdict", "reason"];

#[test]
fn the_preview_is_the_run() {
    let sandbox = Sandbox::new();
    let mut before = sandbox.deployment("guarded", 2, &json!({}));
    before.extend(sandbox.deployment("open", 8, &json!({})));
    sandbox.pdb("guarded", 2, 0);
    let spec = policy(&format!(
        "{ANY_AGE}, schedule: '0 0 29 2 *', maxPerRun: 5, maxUnavailable: '100%', order: [Random]"
    ));

    for command in [&["plan"][..], &["plan", "--once"], &["run", "--once"]] {
        let reasons = sandbox.with_policies(command, &spec).ok().decisions(&["reason"]);
        assert_eq!(reasons, [vec!["Schedule"; 8], vec!["PodDisruptionBudget"; 2]].concat());
    }
    let explained = |flags: &[&str]| {
        let pod = format!("pod/{}", before[2]);
        sandbox
            .with_policies(&[&["explain", &pod], flags].concat(), &spec)
            .ok()
            .decisions(&["reason"])
    };
    assert_eq!(explained(&[]), ["Schedule"]);
    assert_ne!(explained(&["--ignore-schedule"]), ["Schedule"]);

    let preview = sandbox.with_policies(&["plan", "--ignore-schedule"], &spec).ok();
    let expected = [
        vec!["Remove Matched"; 5],
        vec!["Defer MaxPerRun"; 3],
        vec!["Block PodDisruptionBudget"; 2],
    ];
    assert_eq!(preview.decisions(&["verdict", "reason"]), expected.concat());
    assert_eq!(preview.json()["unchecked"], json!([]));
    let snapshot = sandbox.file(&sandbox.sexton(&["snapshot"]).ok().stdout);
    let dump = sandbox
        .kubectl(&["get", "pods,pdb,rs,deploy", "-n", &sandbox.namespace, "-o", "yaml"], "")
        .ok();
    let others = [
        sandbox.with_policies(&["plan", "--ignore-schedule", "--snapshot", &snapshot], &spec),
        sandbox.with_policies(
            &["plan", "--ignore-schedule", "--snapshot", &sandbox.file(&dump.stdout)],
            &spec,
        ),
        sandbox.with_policies(&["run", "--once", "--ignore-schedule", "--dry-run"], &spec),
    ];
    for other in others {
        assert_eq!(other.ok().decisions(&VERDICT), preview.decisions(&VERDICT));
    }
    assert_eq!((sandbox.names(), sandbox.state("ledger")), (before.clone(), json!(null)));

    let run = sandbox.with_policies(&["run", "--once", "--ignore-schedule"], &spec).ok();
    assert_eq!(run.decisions(&VERDICT), preview.decisions(&VERDICT));
    assert_eq!(
        run.decisions(&["outcome"])[..6],
        ["Removed", "Removed", "Removed", "Removed", "Removed", ""]
    );
    let after = sandbox.names();
    before.retain(|pod| !after.contains(pod));
    let mut foretold = preview.decisions(&["name"])[..5].to_vec();
    foretold.sort();
    assert_eq!(before, foretold);
    assert_eq!(sandbox.events("Removed").len(), 5);
}

#[test]
fn several_pods_draw_on_one_real_pdb_and_the_run_agrees() {
    let sandbox = Sandbox::new();
    sandbox.deployment("web", 5, &json!({}));
    sandbox.pdb("web", 3, 2);
    let spec = policy(&format!("{ANY_AGE}, maxUnavailable: 4"));
    let preview = sandbox.with_policies(&["plan"], &spec).ok();
    assert_eq!(preview.decisions(&["verdict"]), ["Remove", "Remove", "Block", "Block", "Block"]);
    let run = sandbox.with_policies(&["run", "--once"], &spec).ok();
    assert_eq!(run.decisions(&VERDICT), preview.decisions(&VERDICT));
    assert_eq!(run.decisions(&["outcome"]), ["Removed", "Removed", "", "", ""]);
}

#[test]
fn a_second_run_finds_the_first_ones_slot() {
    let sandbox = Sandbox::new();
    sandbox.deployment("web", 3, &json!({}));
    sandbox.create("v1", "ResourceQuota", "full", json!({"spec": {"hard": {"pods": "0"}}}));
    until("the quota", || {
        sandbox.list("api/v1", "resourcequotas")[0]["status"]["used"]["pods"] == "3"
    });
    let spec = policy(ANY_AGE);
    assert_eq!(
        sandbox.with_policies(&["run", "--once"], &spec).ok().decisions(&["outcome"]),
        ["Removed", "", ""]
    );
    assert_eq!(sandbox.state("ledger")["slots"].as_array().unwrap().len(), 1);
    until("the pod to go", || sandbox.pods().len() == 2);
    let again = sandbox.with_policies(&["run", "--once"], &spec).ok();
    assert_eq!(again.decisions(&["reason"]), ["MaxUnavailable", "MaxUnavailable"]);
}

#[test]
fn a_failed_attempt_goes_and_its_job_carries_on() {
    let sandbox = Sandbox::new();
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]}});
    sandbox.create("batch/v1", "Job", "import", json!({"spec": {"template": template}}));
    let job = || sandbox.list("apis/batch/v1", "jobs").remove(0);
    until("a running attempt", || job()["status"]["ready"] == 1);
    let first = sandbox.names().remove(0);
    sandbox.patch_pod(
        &first,
        &json!({"metadata": {"annotations": {"lab.sexton.dev/behaviour": "fail"}}}),
    );
    let second =
        eventually("a second attempt", || sandbox.names().into_iter().find(|name| *name != first));
    until("it to be counted", || job()["status"]["failed"] == 1 && job()["status"]["ready"] == 1);

    let run = sandbox.with_policies(&["run", "--once"], &policy(ANY_AGE)).ok();
    assert_eq!(
        run.decisions(&["name", "reason", "outcome"]),
        [format!("{first} Matched Removed"), format!("{second} ActiveJob")]
    );
    until("the first to go", || sandbox.pods().len() == 1);
    assert_eq!(sandbox.names(), [second]);
    assert_eq!((&job()["status"]["failed"], &job()["status"]["active"]), (&json!(1), &json!(1)));
}

#[test]
fn a_pod_on_a_dead_node_is_evicted_and_only_an_opt_in_forces_it() {
    let sandbox = Sandbox::new();
    let ignored = json!({"annotations": {"lab.sexton.dev/kubelet": "ignore"}});
    sandbox.pod("lost", json!({"metadata": ignored}));
    let pending = policy("rules: [{status: [Pending]}], allow: [Ownerless], gracePeriod: 300ms");
    assert_eq!(
        sandbox.with_policies(&["run", "--once"], &pending).ok().decisions(&["action", "outcome"]),
        ["Evict Removed"]
    );
    assert_eq!(
        sandbox.pods()[0]["metadata"]["deletionGracePeriodSeconds"],
        1,
        "a short grace is not a force"
    );

    let controller =
        sandbox.controller(&["-f", &sandbox.file(&policy("rules: [{terminatingFor: 1s}]"))]);
    let warning = eventually("a warning", || sandbox.events("StuckTerminating").pop());
    assert_eq!(
        (&warning["type"], &warning["regarding"]["name"]),
        (&json!("Warning"), &json!("lost"))
    );
    controller.stop();
    assert_eq!(sandbox.pods().len(), 1);

    let forced = sandbox
        .with_policies(&["run", "--once"], &policy("rules: [{terminatingFor: 1s}], force: true"))
        .ok();
    assert_eq!(forced.decisions(&["action", "outcome"]), ["ForceDelete Removed"]);
    assert!(sandbox.pods().is_empty());
}

#[test]
fn a_snapshot_holds_no_secret_and_a_policy_that_needs_one_of_its_gaps_is_in_doubt() {
    let sandbox = Sandbox::new();
    let container = json!({"name": "app", "image": "app:1", "args": ["hunter2"], "env": [{"name": "P", "value": "hunter2"}]});
    let annotations = json!({"vault/token": "hunter2", "team": "blue"});
    sandbox.pod(
        "a",
        json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}}),
    );
    sandbox.set_status("a", &json!({"phase": "Failed", "message": "hunter2"}));
    let spec = policy(&format!("{DEAD}, scope: {{annotations: {{team: blue}}}}"));
    for (flags, expected) in
        [(&["-o", "yaml"][..], "MissingData"), (&["--annotation", "team"], "Matched")]
    {
        let snapshot = sandbox.sexton(&[&["snapshot"], flags].concat()).ok().stdout;
        assert!(!snapshot.contains("hunter2"), "{snapshot}");
        let plan =
            sandbox.with_policies(&["plan", "--snapshot", &sandbox.file(&snapshot)], &spec).ok();
        assert_eq!(plan.decisions(&["reason"]), [expected]);
    }
}

#[test]
fn a_dry_run_policy_removes_nothing_beside_a_live_one() {
    let sandbox = Sandbox::new();
    sandbox.dead_pod("failed");
    sandbox.pod("pending", json!({}));
    let dry = resource(
        "ClusterPodPolicy",
        "dry",
        &format!("{ANY_AGE}, allow: [Ownerless], dryRun: true"),
    );
    let run = sandbox.with_policies(&["run", "--once"], &(dry + &policy(DEAD))).ok();
    assert_eq!(
        run.decisions(&["name", "policy", "outcome"]),
        ["failed p Removed", "pending dry DryRun"]
    );
    assert_eq!(sandbox.names(), ["pending"]);
    assert_eq!(sandbox.state("ledger"), json!(null), "dead pods need no ledger");
}
