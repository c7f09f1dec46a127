//! A machine whose clock is wrong.

use std::process::Command;

use fixtures::policy;
use lab::Clock;
use serde_json::json;
use sexton_core::time::{Duration, Time};

use crate::support::command::run;
use crate::support::sandbox::{Controller, Sandbox, until};

const TTL: &str = "rules: [{ttl: {max: 1d}}]";

/// A dead pod that is due so many seconds from now.
fn due_in(sandbox: &Sandbox, name: &str, seconds: i64) {
    let deadline = Time::from(std::time::SystemTime::now()) + Duration::seconds(seconds);
    sandbox.pod(name, json!({"metadata": {"annotations": {"sexton.dev/ttl": deadline}}}));
    sandbox.set_status(name, &json!({"phase": "Failed"}));
}

fn on(clock: &Clock, mut command: Command) -> Command {
    clock.apply_to(&mut command);
    command
}

#[test]
fn a_controller_whose_clock_is_thrown_forward_removes_nothing_until_it_is_right_again() {
    let sandbox = Sandbox::new();
    let (clock, file) = (Clock::new(&sandbox.lab).unwrap(), sandbox.file(&policy(TTL)));
    due_in(&sandbox, "later", 3600);
    let command = on(&clock, sandbox.command(&["run", "--log-format=json", "-f", &file]));
    let controller = Controller::spawn(command, format!("{file}.log").into());
    controller.wait_for_line(&json!({"message": "leading"}));

    clock.set_ahead(7200).unwrap();
    let line =
        controller.wait_for_line(&json!({"message": "removing nothing until the clocks agree"}));
    assert!(line["why"].as_str().unwrap().ends_with("ahead of the API server's"), "{line}");
    due_in(&sandbox, "now", 0);
    clock.set_ahead(0).unwrap();
    until("what is due to go", || !sandbox.has("now"));
    assert!(sandbox.has("later"));
    controller.stop();
}

#[test]
fn a_preview_goes_by_the_servers_time_and_a_single_run_refuses_a_clock_that_is_far_off() {
    let sandbox = Sandbox::new();
    let clock = Clock::new(&sandbox.lab).unwrap();
    due_in(&sandbox, "now", -5);
    due_in(&sandbox, "later", 3600);
    let sexton = |args: &[&str]| {
        run(on(&clock, sandbox.command(&[args, &["-f", "-", "-o", "json"]].concat())), policy(TTL))
    };
    for (ahead, side) in [(7200, "ahead of"), (-7200, "behind")] {
        clock.set_ahead(ahead).unwrap();
        let plan = sexton(&["plan"]).ok();
        assert_eq!(plan.decisions(&["name", "verdict"]), ["now Remove", "later Wait"]);
        assert!(plan.stderr.contains(side), "{plan:?}");
        sexton(&["run", "--once"]).fails(1, side);
    }
    assert_eq!(sandbox.names(), ["later", "now"]);
    clock.set_ahead(-50).unwrap();
    sexton(&["run", "--once"]).ok();
    assert_eq!(sandbox.names(), ["later"]);
}
