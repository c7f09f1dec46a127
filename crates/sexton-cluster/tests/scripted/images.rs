//! What image runs leave behind.

use fixtures::objects::{ago, later};
use serde_json::{Value, json};

use crate::{Cluster, STATE};

#[tokio::test(start_paused = true)]
async fn a_workers_slot_is_freed_though_its_policy_went_before_this_process_led() {
    let cluster = Cluster::new("");
    let slot = json!({"run": "gone", "policy": "nightly", "node": "node-0", "attempt": 1, "job": "nightly-node-0", "reserved": ago("1m"), "timesOut": later("5m")});
    let data = json!({"ledger.json": json!({"version": 1, "slots": [slot]}).to_string()});
    let metadata = json!({"namespace": STATE, "name": "sexton-image-ledger"});
    cluster.server.put(json!({"kind": "ConfigMap", "metadata": metadata, "data": data}));
    cluster.run_for(600).await;
    let ledger = cluster.server.get("configmaps", STATE, "sexton-image-ledger").unwrap();
    let ledger: Value =
        serde_json::from_str(ledger["data"]["ledger.json"].as_str().unwrap()).unwrap();
    assert_eq!(ledger["slots"], json!([]));
}
