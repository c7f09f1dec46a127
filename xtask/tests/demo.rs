//! The demo is the first thing that anyone runs, so it is a test too.

use std::path::Path;
use std::process::Command;

#[test]
fn the_demo_removes_pods_rolls_nodes_holds_others_back_and_cleans_up() {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .arg("demo")
        .env("NO_COLOR", "1")
        .output()
        .unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}\n{}", String::from_utf8_lossy(&output.stderr));
    for expected in [
        "Delete  shop/thumbnailer",
        "Evict   ci-main/lint",
        "Evict   shop/web-",
        "Delete  node/node-2",
        "Budget databases",
        "Open http://127.0.0.1:",
        "Removal of shop/thumbnailer",
        "allows no more disruptions",
        "Keep: sexton.dev/keep",
    ] {
        assert!(stdout.contains(expected), "no {expected:?} in:\n{stdout}");
    }
    let kubeconfig = stdout.lines().find_map(|line| line.split_once("KUBECONFIG=")).unwrap().1;
    assert!(!Path::new(kubeconfig).parent().unwrap().exists());
}
