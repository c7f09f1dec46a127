//! What a release has stored must open whole in every later one. Never edit these files: add one
//! for each new format version.

use fixtures::stored::content;
use fixtures::world::source;
use serde_json::{Value, json};
use sexton_api::snapshot::Snapshot;
use sexton_core::model::Projection;

#[test]
fn version_1_of_the_snapshot_the_ledger_the_pause_and_the_clocks_opens_whole() {
    let text = include_str!("stored/snapshot-1.json");
    let snapshot = Snapshot::read(&source(text), &Projection::default()).unwrap();
    assert!(
        !snapshot.ledger.as_ref().unwrap().slots().is_empty() && snapshot.clocks.pods().count() > 0
    );
    assert_eq!(snapshot.pause.as_ref().unwrap().reason.as_deref(), Some("a fixture"));
    assert!(snapshot.resources.values().all(|checked| checked.resource.is_some()));
    assert_eq!(snapshot.unchecked, ["run-once pods and local data"]);
    let stored: Value = serde_json::from_str(text).unwrap();
    let opened = |mut item: Value| {
        if item["kind"] == "ConfigMap" {
            item["data"] = content(&item);
        } else if item["kind"] == "SnapshotInfo" {
            (item["version"], item["unchecked"]) = Default::default();
        } else if item["kind"] == "Pod" && item["spec"]["resources"].is_null() {
            item["spec"]["resources"] = json!({"requests": {}});
            // What the scheduler scores a container by when it requests nothing.
            item["spec"]["sexton.dev/unrequested"] = json!([100, 200 << 20]);
        }
        item
    };
    assert_eq!(
        snapshot.items("sexton-system").map(opened).collect::<Value>(),
        stored["items"].as_array().unwrap().iter().cloned().map(opened).collect::<Value>()
    );
}
