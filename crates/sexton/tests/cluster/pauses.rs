//! Pauses that overlap, and which controllers they reach.

use fixtures::policy;
use lab::Lab;
use serde_json::{Value, json};

use super::DEAD;
use crate::support::sandbox::{Sandbox, time, until};

#[test]
fn a_later_pause_never_shortens_an_earlier_one_and_each_keeps_its_reason() {
    let sandbox = Sandbox::new();
    sandbox.dead_pod("dead");
    let run =
        || sandbox.with_policies(&["run", "--once"], &policy(DEAD)).ok().json()["paused"].take();
    sandbox.sexton(&["pause", "--reason", "incident"]).ok();
    sandbox.sexton(&["pause", "--for", "1h", "--reason", "deploy"]).ok();
    let said = sandbox.sexton(&["pause", "--for", "1s", "--reason", "blip"]).ok().stdout;
    assert!(said.starts_with("all removals are paused until `sexton resume`: incident; deploy ("));
    let stored = sandbox.state_key("ledger", "pause")["also"].take();
    until("the shortest to end", || crate::support::now() > time(&stored[1]["until"]));

    let (paused, end) = (run(), &stored[0]["until"]);
    let reasons = format!("incident; deploy (until {})", time(end));
    assert_eq!(json!([paused["until"], paused["reason"]]), json!([null, reasons]));
    sandbox.sexton(&["resume", "--reason", "incidnet"]).fails(1, "no pause has the reason");
    sandbox.sexton(&["resume", "--reason", "incident"]).ok();
    let paused = run();
    assert_eq!(json!([paused["until"], paused["reason"]]), json!([end, "deploy"]));
    assert!(sandbox.has("dead"));

    assert!(sandbox.sexton(&["resume"]).ok().stdout.ends_with("lifted: deploy\n"));
    assert_eq!((run(), sandbox.has("dead")), (Value::Null, false));
}

#[test]
fn a_pause_reaches_every_controller_or_fails_and_says_which_have_obeyed() {
    let ops = Sandbox::on(Lab::builder().controllers(false).start().unwrap().into(), true);
    let everything = || ops.kubectl(&["get", "ns,configmaps", "-A", "-o", "name"], "").ok().stdout;
    let before = everything();
    ops.sexton_anywhere(&["pause"]).fails(1, "there is no namespace sexton-system");
    assert_eq!(everything(), before);

    let file = ops.file(&policy(DEAD));
    let controller = ops.controller(&["-f", &file]);
    controller.wait_for_line(&json!({"message": "leading"}));
    let before = everything();
    for command in ["pause", "resume"] {
        ops.sexton_anywhere(&[command, "--state-namespace=sexton-sytem"])
            .fails(1, "there is no namespace sexton-sytem");
    }
    assert_eq!(everything(), before);

    // It is not told where this controller keeps its state.
    let said = ops.sexton_anywhere(&["pause", "--reason", "incident"]).ok().stdout;
    assert!(said.contains(&format!(" in {} has obeyed\n", ops.namespace)), "{said}");
    ops.dead_pod("dead");
    controller.wait_for_line(&json!({"pod": "dead", "reason": "Paused"}));

    // Nor does it know of one that starts later.
    let team = ops.neighbour();
    team.install(&["--namespace-only"]);
    team.dead_pod("dead");
    let mut tenant = team.twin();
    tenant.act_as("sexton");
    let reasons = |command: &[&str]| {
        let ran = tenant.with_policies(&[command, &["--namespace-only"]].concat(), &policy(DEAD));
        ran.ok().decisions(&["reason"])
    };
    assert_eq!([reasons(&["plan"]), reasons(&["run", "--once"])], [["Paused"]; 2]);
    team.sexton(&["resume"]).fails(1, "the whole cluster's pause still holds");

    team.sexton(&["pause", "--reason", "theirs"]).ok();
    ops.sexton_anywhere(&["resume"]).ok().says("has a pause of its own");
    until("the first controller to go on", || !ops.has("dead"));
    assert_eq!(reasons(&["run", "--once"]), ["Paused"]);

    let holder = json!({"holderIdentity": "deaf", "renewTime": "2999-01-01T00:00:00.000000Z"});
    team.create("coordination.k8s.io/v1", "Lease", "sexton", json!({"spec": holder}));
    let failure = format!("the controller deaf in {} has not said that it obeys", team.namespace);
    let ran = ops.sexton_anywhere(&["pause"]).fails(1, &failure);
    assert!(ran.stdout.contains("has obeyed"), "{}", ran.stdout);
}
