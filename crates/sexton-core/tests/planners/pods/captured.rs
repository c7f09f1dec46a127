//! Pods that a real kubelet put into each state.

use fixtures::objects::noon;
use fixtures::policy;
use fixtures::world::World;
use serde_json::Value;
use sexton_api::wire;
use sexton_api::wire::Encoded;
use sexton_core::model::{Projection, Resource};

fn captured(spec: &str) -> World {
    let list: Value =
        serde_json::from_str(include_str!("../../../../../examples/snapshots/pods.json")).unwrap();
    World::new(&policy(spec), list["items"].as_array().unwrap().clone())
}

#[test]
fn the_status_word_is_the_one_that_kubectl_printed() {
    let world = captured("rules: [{olderThan: 1s}]");
    let ours: Vec<_> = world
        .snapshot
        .cluster
        .pods()
        .map(|pod| format!("{} {}", pod.name, pod.status_word().word))
        .collect();
    let kubectls: Vec<_> = (include_str!("kubectl-get-pods.txt").lines().skip(1))
        .map(|line| line.split_whitespace().step_by(2).take(2).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(ours, kubectls);
}

#[test]
fn every_state_is_timed_from_its_own_evidence() {
    for (rule, expected) in [
        ("status: [evicted]", "evicted 10:03:02 finishedAt of container app"),
        ("statusReasons: [DeadlineExceeded]", "deadline 10:01:55 finishedAt of container app"),
        ("status: [OutOfcpu]", "outofcpu 10:01:32 status.startTime"),
        (
            "status: [OOMKilled]",
            "oomkilled 10:01:36 lastTransitionTime of condition PodReadyToStartContainers",
        ),
        (
            "status: [Completed]",
            "done-qjdtc 10:01:46 lastTransitionTime of condition PodReadyToStartContainers",
        ),
        ("status: [CrashLoopBackOff]", "crashloop 10:03:09 finishedAt of container app"),
        ("status: ['Init:CrashLoopBackOff']", "initcrash 10:03:11 finishedAt of container setup"),
        (
            "containerReasons: [ErrImageNeverPull]",
            "noimage 10:01:35 lastTransitionTime of condition PodReadyToStartContainers",
        ),
        (
            "conditions: [{type: PodScheduled, reason: Unschedulable}]",
            "unschedulable 10:01:32 lastTransitionTime of condition PodScheduled",
        ),
        (
            "conditions: [{type: Ready, status: 'True'}]",
            "web-6c5d97f59d-4mdbz 10:01:35 lastTransitionTime of condition Ready",
        ),
    ] {
        let plan =
            captured(&format!("rules: [{{{rule}, for: 5m}}], allow: [Ownerless]")).plan(noon());
        let decision = &plan.decisions[0];
        let since = &decision.judgement.found.timer.as_ref().unwrap().since;
        assert_eq!(
            format!("{} {} {}", decision.pod.name, &since.at.to_string()[11..19], since.source),
            expected
        );
        assert_eq!(plan.decisions.len(), if rule.contains("Ready") { 2 } else { 1 }, "{rule}");
    }
}

#[test]
fn a_record_reads_back_the_same_from_a_snapshot() {
    let world = captured("rules: [{olderThan: 1s}]");
    let pods: Vec<_> = world.snapshot.cluster.objects(Resource::Pods).collect();
    assert_eq!(pods.len(), 11);
    let mut filter = Projection::default();
    filter.want_placement();
    for pod in pods {
        let written = wire::encode(&pod).to_string();
        assert_eq!(wire::decode(Resource::Pods, Encoded::Json(&written), &filter).unwrap(), pod);
    }
}
