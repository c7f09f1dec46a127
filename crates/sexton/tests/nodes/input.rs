//! The binary on files: what it refuses, what it shows, and what it must go on reading.

use fixtures::resource;
use fixtures::stored::assert_opens_whole;
use fixtures::yard::{budget, policy};
use serde_json::{Value, json};
use sexton_api::state::Stored;
use sexton_core::node::{NodeClocks, NodeLedger};

use crate::support::command::offline;
use crate::support::repository;

const EXAMPLE: [&str; 6] = [
    "-f",
    "examples/nodes/general.yaml",
    "--snapshot",
    "examples/snapshots/nodes.yaml",
    "--at",
    "2026-12-25T10:00:00Z",
];
const STORED: &str = "crates/sexton/tests/nodes/stored/snapshot-1.json";

#[test]
fn a_mistake_in_a_node_policy_is_refused_with_its_cause() {
    let hook = |fields: &str| format!("expireAfter: 1d, provider: {{webhook: {{{fields}}}}}");
    let repair = |condition: &str| format!("repair: {{conditions: [{{{condition}}}]}}");
    for (spec, message) in [
        ("minNodes: 1".into(), "it gives no reason to retire a node"),
        ("expireAfter: 0s".into(), "spec.expireAfter: it must be above zero"),
        ("expireAfter: 720".into(), "has no unit"),
        ("expireAfter: 1d, drain: {maxUnavailable: 0}".into(), "no Ready pod could ever move"),
        ("expiresAfter: 1d".into(), "did you mean `expireAfter`?"),
        ("empty: {}".into(), "spec.empty: it is empty"),
        ("empty: true".into(), "it must be a mapping"),
        ("drift: {}".into(), "spec.drift: it is empty"),
        ("drift: {labels: {}}".into(), "spec.drift.labels: it is empty"),
        ("drift: {kubeletVersion: 1.30}".into(), "put it in quotes"),
        ("drift: {kubeletVersion: latest}".into(), "is not a version such as v1.34.3"),
        ("drift: {kubeletVersion: v1}".into(), "is not a version such as v1.34.3"),
        ("drift: {expression: 'pod.spec.priority > 0'}".into(), "start from `node`"),
        ("drift: {expression: \"node.status.nodeInfo.os != 'x'\"}".into(), "spec.drift.expression"),
        ("underutilized: {after: 1m, below: 50}".into(), "it must be a percentage above zero"),
        (repair("type: Ready, status: 'True', for: 1m"), "every sound node has that status"),
        (
            repair("type: diskpressure, status: 'False', for: 1m"),
            "every sound node has that status",
        ),
        (repair("type: Ready, status: False, for: 1m"), "put it in quotes"),
        (repair("type: Ready, status: Unknown"), "`for` is missing"),
        ("expireAfter: 1d, minNodes: -1".into(), "out of range"),
        ("expireAfter: 1d, drain: {timeout: 0s}".into(), "it must be above zero"),
        (
            "expireAfter: 1d, drain: {allow: [DaemonSet]}".into(),
            "use one of: Ownerless, ActiveJob, LocalData, Pinned, NoRoom, Tolerating",
        ),
        ("expireAfter: 1d, provider: {}".into(), "spec.provider: it is empty"),
        ("expireAfter: 1d, provider: {cordon: }".into(), "it has no value"),
        ("expireAfter: 1d, provider: {cordon: {now: true}}".into(), "write {}"),
        (
            "expireAfter: 1d, provider: {cordon: {}, deleteNode: {}}".into(),
            "it names deleteNode and cordon",
        ),
        ("expireAfter: 1d, provider: {clusterApi: {}}".into(), "did you mean `clusterAPI`?"),
        (hook("url: nodes.example/retire"), "it is not an http or https URL"),
        (hook("url: 'https://nodes.example:https/'"), "spec.provider.webhook.url"),
        (hook("url: 'https://me:secret@nodes.example'"), "it holds credentials"),
        (
            hook("url: 'http://nodes.example', tokenSecretRef: {name: t}"),
            "the token would be sent in the clear",
        ),
        (
            hook("url: 'https://nodes.example', caBundle: LS0tLS1CRUdJTg=="),
            "it is not certificates in PEM",
        ),
        (
            hook("url: 'https://nodes.example', httpTimeout: 1000000000"),
            "write 1s if it meant nanoseconds",
        ),
        (hook("url: 'https://nodes.example', httpTimeout: 6m"), "the limit is 5m"),
        ("launch: true".into(), "it must be a mapping"),
        ("launch: {limit: {cpu: 4}}".into(), "did you mean `limits`?"),
        ("launch: {limits: {cpus: 4}}".into(), "did you mean `cpu`?"),
        ("launch: {limits: {nodes: 1.5}}".into(), "is not a count"),
        ("launch: {limits: {memory: 4GB}}".into(), "spec.launch.limits.memory"),
        ("launch: {limits: {cpu: -1}}".into(), "spec.launch.limits.cpu"),
        ("launch: {minSaving: 10}".into(), "it must be a percentage"),
        ("launch: {weight: 101}".into(), "spec.launch.weight"),
        ("launch: {timeout: 0s}".into(), "it must be above zero"),
        ("launch: {batch: {idle: 2}}".into(), "has no unit"),
        ("launch: {}, provider: {deleteNode: {}}".into(), "the provider deleteNode cannot launch"),
        ("expireAfter: 1d, removeFirst: true, provider: {cordon: {}}".into(), "no successor comes"),
    ] {
        offline(&["validate", "-f", "-"], policy("a", &spec)).fails(2, message);
    }
    for (spec, message) in [
        ("expireAfter: 1d", "`provider` is missing"),
        ("selector: {}, expireAfter: 1d, provider: {cordon: {}}", "it is empty"),
    ] {
        offline(&["validate", "-f", "-"], resource("NodePolicy", "a", spec)).fails(2, message);
    }
    offline(&["validate", "-f", "-"], budget("limits: [{max: 0, reasons: [Drift]}]"))
        .fails(2, "did you mean `Drifted`?");
    offline(&["validate", "-f", "examples/nodes"], "").ok();
}

/// Case 14.
#[test]
fn explain_gives_two_destinations_and_what_stops_the_third_with_or_without_a_policy() {
    for flags in [&EXAMPLE[..], &EXAMPLE[2..]] {
        let explained = offline(
            &[&["explain", "no/worker-3", "-n", "other", "-o", "json"], flags].concat(),
            "",
        )
        .ok()
        .json();
        let pods = explained["pods"].as_array().unwrap().iter();
        let pods: Vec<_> = pods
            .map(|it| json!([it["name"], it["destination"].is_string(), it["hindrances"]]))
            .collect();
        let why = json!({"reason": "NoRoom", "message": "it fits nowhere: its node selector or affinity (4 nodes)"});
        assert_eq!(
            json!(pods),
            json!([["api-1", true, []], ["db-0", false, [why]], ["web-4", true, []]])
        );
    }
    offline(&[&["explain", "node/wroker-3"], &EXAMPLE[..]].concat(), "")
        .fails(1, "did you mean worker-3?");
}

#[test]
fn a_nodes_entry_has_the_promised_fields() {
    let plan = offline(&[&["plan", "-o", "json"], &EXAMPLE[..]].concat(), "").ok().json();
    let moves = json!({"namespace": "shop", "name": "web-3", "role": "Moves", "action": "Evict", "destination": "worker-4", "hindrances": []});
    let expected = json!({
        "kind": "Node", "namespace": null, "name": "worker-2", "uid": "worker-2", "node": "worker-2",
        "policy": "general", "policyKind": "NodePolicy", "rule": "Drifted", "action": "Replace", "provider": "clusterAPI",
        "dryRun": false, "verdict": "Remove", "reason": "Matched", "message": "its kubelet is v1.33.4, not v1.34.3",
        "alsoMatched": [], "pods": [moves],
    });
    assert_eq!(plan["decisions"][0], expected);
    assert_eq!(
        plan["decisions"][1]["budget"],
        json!({"name": "(default)", "group": "general", "limit": "10% at once", "allowed": 1, "used": 1})
    );
    assert!(plan["unchecked"].as_array().unwrap().contains(&"machines".into()));
}

#[test]
fn nodes_are_not_judged_on_a_snapshot_that_has_too_little_of_their_pods() {
    let earlier = ["--snapshot", "crates/sexton-core/tests/planners/pods/stored/snapshot-1.json"];
    for (flags, why) in [
        ([&EXAMPLE[..2], &earlier].concat(), "this snapshot has too little"),
        ([&EXAMPLE[..], &["-n", "shop"]].concat(), "-n shows only some"),
    ] {
        let ran = offline(&[&["plan", "-o", "json"], &flags[..]].concat(), "").ok();
        assert!(ran.decisions(&["name"]).is_empty() && ran.stderr.contains(why), "{ran:?}");
    }
    offline(&[&["explain", "node/node-0"], &earlier[..]].concat(), "")
        .fails(2, "this snapshot has too little");
}

#[test]
fn a_nodes_text_cannot_steer_the_terminal() {
    let nasty = "\u{1b}]0;x\u{7}\r\nfake";
    let node = fixtures::yard::with(
        fixtures::yard::node("a0"),
        json!({"status": {"nodeInfo": {"osImage": nasty}}}),
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        json!([
            node,
            Value::from(fixtures::yard::pod(nasty, "a0", "0").succeeded(fixtures::objects::noon()))
        ])
        .to_string(),
    )
    .unwrap();
    for command in [&["plan"][..], &["explain", "node/a0"]] {
        let flags = ["-f", "-", "--snapshot", file.path().to_str().unwrap()];
        let shown =
            offline(&[command, &flags].concat(), policy("a", "drift: {osImage: new}")).ok().stdout;
        assert!(
            shown.contains("\\u{1b}]0;x")
                && !shown.contains(['\u{1b}', '\r'])
                && !shown.contains("\nfake"),
            "{shown:?}"
        );
    }
}

/// Never edit that file: add one for each new format version.
#[test]
fn version_1_of_what_node_policies_store_opens_whole() {
    fn opens_whole<T: Stored>(items: &[Value]) {
        let stored = items.iter().find(|it| it["metadata"]["name"] == T::NAME).unwrap();
        assert_opens_whole::<T>(stored);
    }
    let snapshot: Value =
        serde_json::from_slice(&std::fs::read(repository().join(STORED)).unwrap()).unwrap();
    opens_whole::<NodeLedger>(snapshot["items"].as_array().unwrap());
    opens_whole::<NodeClocks>(snapshot["items"].as_array().unwrap());
    let plan =
        offline(&["plan", "--snapshot", STORED, "--at", "2026-12-25T12:00:14Z", "-o", "json"], "")
            .ok();
    // The back-off holds only while the policy's revision is worked out as it was.
    let mut decisions = plan.decisions(&["name", "rule", "reason"]);
    assert_eq!(decisions.remove(2), "b0 Drifted BackedOff");
    assert_eq!(
        decisions,
        ["a0 Empty InProgress", "c1 Expired InProgress", "a1 Drifted Keep", "a2 Drifted Keep"]
    );
}

/// Nor this one.
#[test]
fn version_2_of_the_node_ledger_opens_whole() {
    const LEDGER: &str = "crates/sexton/tests/nodes/stored/ledger-2.json";
    let stored: Value =
        serde_json::from_slice(&std::fs::read(repository().join(LEDGER)).unwrap()).unwrap();
    let ledger = assert_opens_whole::<NodeLedger>(&stored);
    let launches = ledger.launches().iter().map(|it| format!("{} {}", it.stage, it.purpose()));
    assert_eq!(
        launches.collect::<Vec<_>>(),
        [
            "Starting the successor of a0",
            "Starting the successor of c0",
            "Cancelling for 1 pod that fits nowhere",
            "Starting for 1 pod that fits nowhere"
        ]
    );
}

#[test]
fn a_mistake_about_karpenter_or_a_providers_drift_is_refused_with_its_cause() {
    let listing = |rest: &str| format!("launch: {{instanceTypes: [{{name: c4, {rest}}}]}}");
    for (spec, message) in [
        ("launch: {}, provider: {karpenter: {}}".into(), "it gives no reason to retire a node"),
        (
            "drift: {provider: true}, provider: {cordon: {}}".into(),
            "the provider cordon cannot tell that a node is outdated",
        ),
        (
            "expireAfter: 1d, launch: {allow: [OtherAutoscaler]}, provider: {karpenter: {}}".into(),
            "Karpenter launches for pending pods itself",
        ),
        (listing("allocatable: {cpu: 4, memory: 8Gi}"), "lists its own offerings"),
        (listing("allocatable: {cpu: 4, memory: 8}"), "it needs cpu and memory"),
        (listing("allocatable: {cpus: 4, memory: 8Gi}"), "did you mean `cpu`?"),
        (listing("allocatable: {cpu: 4, memory: 8Gi}, price: $1"), "instanceTypes[0].price"),
    ] {
        offline(&["validate", "-f", "-"], policy("a", &spec)).fails(2, message);
    }
}
