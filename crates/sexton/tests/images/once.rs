//! Image runs under `run --once`.

use serde_json::{Value, json};

use super::controller::budget;
use super::fleet::{Fate, Fleet, OWN, exceptions};
use super::{UNUSED, policy};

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
