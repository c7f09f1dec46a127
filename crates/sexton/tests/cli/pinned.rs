//! The JSON that programs read, pinned whole. A key may be added to it, and none may change.

use super::{AT, PODS, TIDY};
use crate::support::command::offline;

#[test]
fn json_keeps_its_keys_and_its_reason_codes() {
    let nodes = ["examples/nodes/general.yaml", "examples/snapshots/nodes.yaml"];
    let elastic = ["examples/nodes/elastic.yaml", "examples/snapshots/elastic.yaml"];
    let table: [(&str, &[&str], _); 6] = [
        ("plan-pods", &["plan"], [TIDY, PODS]),
        ("plan-nodes", &["plan"], nodes),
        ("plan-launches", &["plan"], elastic),
        ("explain-pod", &["explain", "pod/initcrash", "-n", "seeds"], [TIDY, PODS]),
        ("explain-node", &["explain", "node/worker-2"], nodes),
        ("forecast", &["forecast"], [TIDY, PODS]),
    ];
    for (name, command, [policies, snapshot]) in table {
        let rest = ["-f", policies, "--snapshot", snapshot, "--at", AT, "-o", "json"];
        insta::assert_snapshot!(
            name,
            format!("{:#}", offline(&[command, &rest].concat(), "").ok().json())
        );
    }
}
