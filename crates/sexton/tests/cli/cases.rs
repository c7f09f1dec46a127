//! Small clusters with what real ones hold. Each file in `cases` has policies, and then the cluster.

use std::fs;

use crate::support::command::{Ran, offline};
use crate::support::repository;

const FOLDER: &str = "crates/sexton/tests/cli/cases";

/// Each case, with the verdict of everything in it that is due, by name.
#[rustfmt::skip]
const OUTCOMES: [(&str, &str); 77] = [
    ("actions-runner", "node-a Block ActiveJob"),
    ("amd64-pod-arm-room", "node-a Block NoRoom"),
    ("bare-machineset", "worker-1 Remove"),
    ("blue-green-active", "checkout-blue-1 Block LastReplica"),
    ("budget-regrouped", "web-1 Defer Budget, web-2 Defer Budget"),
    ("budget-renamed", "web-1 Defer Budget, web-2 Defer Budget"),
    ("custom-daemon-set", "node-a Remove"),
    ("custom-resource-last-replica", "api-1 Block LastReplica"),
    ("custom-resource-restart", "api-1 Remove"),
    ("custom-resource-surge", "old Remove"),
    ("daemon-sets-fill-small-node", "node-a Remove"),
    ("drain-before-replacement-is-ready", "node-a Defer InProgress, web-1 Defer MaxUnavailable"),
    ("drain-takes-both-replicas", "mailer-1 Remove, node-a Defer InProgress, web-1 Remove, web-2 Defer MaxUnavailable"),
    ("dry-run-takes-room", "old Remove, spare Remove"),
    ("empty-dir-one-of-two-named", "node-a Block LocalData"),
    ("empty-dir-only-replica", "node-a Block LocalData"),
    ("empty-dir-stateful", "node-a Block LocalData"),
    ("ephemeral-volume", "node-a Remove"),
    ("evicted-to-nowhere", "web-1 Block NoRoom, web-2 Block NoRoom"),
    ("finished-tasks-of-running-job", "node-a Block ActiveJob"),
    ("finished-worker-of-running-job", "ranker-worker-0 Block ActiveJob"),
    ("gpus-all-in-use", ""),
    ("host-path-data", "node-a Block LocalData"),
    ("linux-pod-windows-room", "node-a Block NoRoom"),
    ("local-volume-pod-pending", "node-a Block LocalData"),
    ("local-volume-scaled-to-zero", "node-a Block LocalData"),
    ("longhorn-instance-manager", "node-a Remove"),
    ("machine-being-deleted", "worker-1 Defer RolloutInProgress"),
    ("new-budget", "api-2 Block LastReplica, web-1 Defer Budget, web-2 Defer Budget"),
    ("no-replacements", "worker-1 Defer RolloutInProgress"),
    ("node-rebooting", "node-a Defer OtherTool"),
    ("node-starting-taint", "node-a Defer Starting"),
    ("not-initialized", "worker-1 Defer Starting"),
    ("only-control-plane", "cp-1 Block Quorum"),
    ("pending-while-migrating", "orders-1 Block ActiveJob"),
    ("pinned-crash-collector", "node-a Remove"),
    ("placeholder-holds-room", "node-a Remove"),
    ("postgres-primary", "node-a Remove"),
    ("ray-head", "grid-head Block LastReplica"),
    ("recycle-local-data", "queue-0 Block LocalData, queue-1 Block LocalData, uploads-1 Block LocalData, uploads-2 Block LocalData"),
    ("repair-during-planned-reboot", "node-a Defer OtherTool"),
    ("repair-every-node-silent", "node-a Block TooManyUnhealthy, node-b Block TooManyUnhealthy, node-c Block TooManyUnhealthy"),
    ("repair-in-freeze", "sick Defer InProgress, web-1 Defer Budget"),
    ("repair-local-volume", "node-a Block LocalData"),
    ("repair-serving-no-room", "node-a Block NoRoom"),
    ("repair-serving-past-pdb", "node-a Defer InProgress"),
    ("repair-unfenced", "node-a Block Unfenced"),
    ("run-once-pod", "worker-1 Block ActiveJob"),
    ("safe-to-evict-bare-pod", "node-a Remove"),
    ("second-node-while-one-is-cordoned", "node-a Defer Budget"),
    ("skip-remediation", "worker-1 Block Provider"),
    ("spark-driver", "node-a Block ActiveJob"),
    ("spark-executors", "tally-driver Block ActiveJob, tally-exec-1 Block ActiveJob, tally-exec-2 Block ActiveJob"),
    ("still-goes-budget-other-group", "web-1 Remove, web-2 Defer MaxUnavailable"),
    ("still-goes-claim-and-scratch", "node-a Remove"),
    ("still-goes-dead-with-empty-dir", "wiki-1 Remove"),
    ("still-goes-drain-only-replica", "api-0 Remove, node-a Defer InProgress"),
    ("still-goes-host-plumbing", "node-a Remove"),
    ("still-goes-marked-safe", "node-a Remove"),
    ("still-goes-mesh-sidecar", "node-a Remove"),
    ("still-goes-pending-stuck", "orders-1 Remove"),
    ("still-goes-recycle-cache", "thumbs-1 Remove, thumbs-2 Defer MaxUnavailable"),
    ("still-goes-repair-fenced", "node-a Remove"),
    ("still-goes-repair-network-volume", "node-a Remove"),
    ("still-goes-repair-pool-of-one", "node-a Remove"),
    ("still-goes-repair-serving-with-room", "node-a Remove"),
    ("still-goes-repair-stateless", "node-a Remove"),
    ("still-goes-replica-cache", "node-a Remove"),
    ("still-goes-scratch", "node-a Remove"),
    ("still-goes-unready-replicas", "web-1 Remove, web-2 Remove"),
    ("tekton-task", "node-a Block ActiveJob"),
    ("two-drains-one-workload", "node-a Defer InProgress, node-b Defer InProgress, web-1 Remove, web-2 Defer MaxUnavailable"),
    ("unready-members-together", "store-0 Remove, store-1 Defer MaxUnavailable, store-2 Defer MaxUnavailable"),
    ("virtual-machine", "node-a Block ActiveJob"),
    ("virtual-node", ""),
    ("wait-completed", "worker-1 Block DoNotDisrupt"),
    ("workflow-step", "node-a Block ActiveJob"),
];

fn plan(case: &str) -> Ran {
    let text = fs::read_to_string(repository().join(format!("{FOLDER}/{case}.yaml"))).unwrap();
    let (policies, cluster) = text.split_once("--- # The cluster\n").unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, cluster).unwrap();
    let snapshot = file.path().to_str().unwrap();
    offline(
        &["plan", "-f", "-", "--snapshot", snapshot, "--at", "2027-03-03T12:00:00Z", "-o", "json"],
        policies,
    )
    .ok()
}

#[test]
fn each_case_has_its_outcome() {
    assert_eq!(fs::read_dir(repository().join(FOLDER)).unwrap().count(), OUTCOMES.len());
    let wrong = OUTCOMES.iter().filter_map(|(case, expected)| {
        let mut due = plan(case).decisions(&["name", "verdict", "reason"]);
        due.retain(|it| !it.ends_with("NotYetDue"));
        due.sort();
        let found = due.join(", ").replace(" Matched", "");
        (found != *expected).then(|| format!("{case}: {found}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [] as [String; 0]);
}

#[test]
fn a_message_says_what_is_lost_or_waited_for() {
    let table = [
        (
            "repair-in-freeze",
            "1 pod is left; the pod shop/web-1: the budget freeze allows 0 at once",
        ),
        (
            "repair-serving-past-pdb",
            "timed out after 1h: the pod shop/etcd-0: the PodDisruptionBudget etcd",
        ),
        ("still-goes-drain-only-replica", "will be down until its replacement is Ready"),
        ("still-goes-claim-and-scratch", "shop/db-0 will be down"),
        ("postgres-primary", "it waits for an operator to make way, for shop/orders-1"),
        ("workflow-step", "its work would be lost; drain.allow: [ActiveJob] lifts this"),
        ("host-path-data", "safe-to-evict-local-volumes: files lifts this"),
        (
            "second-node-while-one-is-cordoned",
            "(counting 1 cordoned, tainted or taken by someone else)",
        ),
    ];
    for (case, expected) in table {
        let messages = plan(case).decisions(&["message"]);
        assert!(messages.iter().any(|it| it.contains(expected)), "{case}: {messages:?}");
    }
}
