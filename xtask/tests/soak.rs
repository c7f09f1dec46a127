//! A short soak, with every kind of fault at least once.

use std::process::Command;

#[test]
fn every_safety_rule_holds_through_a_short_soak() {
    let args = ["soak", "--for=40s", "--seed=1", "--profile=dev"];
    let output = Command::new(env!("CARGO_BIN_EXE_xtask")).args(args).output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}\n{}", String::from_utf8_lossy(&output.stderr));
    for happened in [
        "crashes of the API server",
        "SIGSTOPs of the leader",
        "steps of the leader's clock",
        "dead pods deleted",
        "pods evicted by their deadline",
        "nodes drained and deleted",
        "image workers started",
        "launches by webhook for Pending pods",
        "nodes drained and rebooted",
        "pods moved for a label or a taint",
        "pods and volumes that had something to lose",
        "pods that the scheduler asked the extender about",
    ] {
        let count =
            stdout.lines().find_map(|line| line.strip_suffix(happened)?.trim().parse().ok());
        assert!(count > Some(0_u32), "no {happened} in:\n{stdout}");
    }
}
