//! The provider `clusterAutoscaler`, and any provider beside Cluster Autoscaler. The tests play its part.

use fixtures::autoscaler::{PROVIDER, config_map, node_group, status};
use fixtures::cloud::offering;
use fixtures::objects::noon;
use fixtures::yard::{Yard, at_once, budget, node, nodes, pod, policy, with};
use serde_json::{Value, json};
use sexton_core::model::annotation::SCALE_DOWN_DISABLED;
use sexton_core::model::autoscaler::{DELETION_CANDIDATE, TO_BE_DELETED};
use sexton_core::model::marks::SHIELDED_FOR;

use super::draining::is_unmarked;

const STATUS: &str = "cluster-autoscaler-status";
const EMPTY: &str = "empty: {after: 0s}";
const EXPIRED: &str = "expireAfter: 30d";

fn running(groups: &[Value]) -> Value {
    config_map("kube-system", &status(noon(), groups))
}

fn yard(spec: &str, size: usize, least: usize) -> Yard {
    Yard::new(&(policy("a", &format!("{spec}, {PROVIDER}")) + &at_once("3")), nodes("a", size))
        .and([running(&[node_group("a", size, least)])])
}

fn annotation(yard: &mut Yard, node: &str, key: &str) -> Value {
    yard.get(node)["metadata"]["annotations"].get(key).cloned().unwrap_or_default()
}

/// XenitAB/node-ttl#16.
#[test]
fn no_drain_begins_that_would_take_a_group_below_its_minimum() {
    let mut full = yard(EXPIRED, 3, 3);
    assert!(full.run(10).all("began").is_empty());
    assert_eq!(full.message("a0"), "NodeGroup/a would fall below its minimum size of 3");
    let mut spare = yard(EXPIRED, 3, 2);
    assert_eq!(spare.run(20).all("began"), ["a0"]);
    // The status is a scan behind the taint.
    spare.taint("a0", TO_BE_DELETED, Some("NoSchedule"));
    assert_eq!(spare.run(10).stages(), ["a0 Released"]);
    spare.delete("a0");
    assert!(spare.run(10).stages().is_empty());
    assert_eq!(
        spare.verdicts(),
        ["a1 Block Expired GroupMinimum", "a2 Block Expired GroupMinimum"]
    );
}

#[test]
fn a_node_that_is_not_taken_in_time_is_put_back_and_its_pool_is_left_alone() {
    let mut yard = yard(EMPTY, 2, 1);
    assert_eq!(yard.run(20).all("offered"), ["a0"]);
    assert!(yard.message("a0").starts_with(
        "Releasing: it is drained, and left for Cluster Autoscaler to take until 2026-12-25T13:00"
    ));
    yard.skip("1h");
    assert_eq!(yard.run(5).all("undone"), ["a0: Cluster Autoscaler did not take a0 in 1h"]);
    assert!(is_unmarked(&mut yard, "a0"));
    assert_eq!(yard.verdicts(), ["a0 Defer Empty BackedOff", "a1 Defer Empty BackedOff"]);
}

#[test]
fn a_node_that_waits_for_the_autoscaler_is_put_back_when_it_should_not_go_after_all() {
    type Case = (fn(&mut Yard), &'static str);
    let changes: [Case; 5] = [
        (|it| it.apply(""), "its policy is deleted"),
        (
            |it| {
                it.apply(
                    &(policy("a", &format!("{EMPTY}, {PROVIDER}")) + &budget("limits: [{max: 0}]")),
                )
            },
            "nodes",
        ),
        (
            |it| it.patch("a0", json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}})),
            "sexton.dev/keep",
        ),
        (|it| it.taint("a1", TO_BE_DELETED, Some("NoSchedule")), "minimum size of 1"),
        (
            |it| {
                it.taint("a0", TO_BE_DELETED, Some("NoSchedule"));
                it.run(2).taint("a0", TO_BE_DELETED, None);
            },
            "gave that up",
        ),
    ];
    for (change, why) in changes {
        let mut yard = yard(EMPTY, 2, 1);
        change(yard.run(20));
        assert!(yard.run(3).all("undone")[0].contains(why), "{:?}", yard.history);
        assert!(is_unmarked(&mut yard, "a0"));
    }
}

#[test]
fn a_node_that_the_autoscaler_is_deleting_is_never_put_back() {
    let mut yard = yard(EMPTY, 2, 1);
    yard.run(20).taint("a0", TO_BE_DELETED, Some("NoSchedule"));
    yard.apply("");
    assert_eq!(yard.run(30).stages(), ["a0 Released"]);
}

#[test]
fn what_the_autoscaler_would_never_take_is_not_drained() {
    let healthy = status(noon(), &[node_group("a", 1, 0)]);
    let daemon = |cpu| vec![pod("agent", "a0", cpu).owned_by("DaemonSet", "agent").into()];
    let whole = |patch| with(healthy.clone(), json!({"clusterWide": patch})).to_string();
    let cases: [(String, Vec<Value>, &str); 8] = [
        (healthy.to_string(), daemon("2"), "Matched"),
        (
            healthy.to_string(),
            daemon("2100m"),
            "Provider: the pods that go with it request 52% of its cpu",
        ),
        (
            whole(json!({"health": {"status": "Unhealthy"}})),
            vec![],
            "Provider: NodeGroup/a is not lowered: Cluster Autoscaler finds",
        ),
        (
            whole(json!({"scaleDown": {"lastProbeTime": null}})),
            vec![],
            "Provider: NodeGroup/a is not lowered: Cluster Autoscaler has never",
        ),
        (
            status(noon(), &[node_group("b", 0, 0)]).to_string(),
            vec![],
            "Provider: no node group in",
        ),
        (
            "autoscalerStatus: Initializing".into(),
            vec![],
            "MissingData: cannot read cluster-autoscaler-status: Cluster Autoscaler is still",
        ),
        ("{".into(), vec![], "MissingData: cannot read cluster-autoscaler-status: it is not"),
        (
            "hello: there".into(),
            vec![],
            "MissingData: cannot read cluster-autoscaler-status: it is not",
        ),
    ];
    for (text, pods, expected) in cases {
        let mut yard = yard(EMPTY, 1, 0).and(pods);
        yard.patch(STATUS, config_map("kube-system", &text));
        let said = format!(
            "{}: {}",
            yard.plan().decisions[0].judgement.verdict.reason(),
            yard.message("a0")
        );
        assert!(said.starts_with(expected), "{said}");
    }
    let mut lenient = yard(EMPTY, 1, 0).and(daemon("3"));
    lenient.apply(&policy(
        "a",
        "empty: {after: 0s}, provider: {clusterAutoscaler: {utilizationThreshold: 80%}}",
    ));
    assert_eq!(lenient.removals(), ["a0"]);
}

#[test]
fn the_status_is_read_in_both_of_its_layouts() {
    let yaml = "time: 2026-12-25 12:00:00.1 +0000 UTC\nautoscalerStatus: Running\nnodeGroups:\n- name: a\n  health:\n    cloudProviderTarget: 2\n    minSize: 1\n";
    let old = "Cluster-autoscaler status at 2026-12-25 12:00:00.1 +0000 UTC:\nCluster-wide:\n  Health:      Healthy (ready=2 registered=2)\n\nNodeGroups:\n  Name:        a\n  \
               Health:      Healthy (ready=2 unready=0 (resourceUnready=0) registered=2 longUnregistered=0 cloudProviderTarget=2 (minSize=1, maxSize=5))\n               \
               LastProbeTime:      2026-12-25 12:00:00 +0000 UTC m=+3.5\n  ScaleUp:     NoActivity (ready=2 cloudProviderTarget=2)\n";
    for text in [yaml, old] {
        let mut yard = yard(EMPTY, 2, 0);
        yard.patch(STATUS, config_map("kube-system", &text));
        assert_eq!(yard.verdicts(), ["a0 Remove Empty", "a1 Block Empty GroupMinimum"]);
    }
}

#[test]
fn a_nodes_group_is_found_as_each_cloud_names_it() {
    let id = |id: &str| json!({"spec": {"providerID": id}});
    let labels = |labels| json!({"metadata": {"labels": labels}});
    let gke = |name| {
        format!(
            "https://www.googleapis.com/compute/v1/projects/p/zones/z/instanceGroups/gke-prod-{name}-grp"
        )
    };
    let eks = |name| format!("eks-{name}-2c1f9d3b-a8e2-4f11-9c3e-8b7a6d5e4f30");
    let eksctl = |name| format!("eksctl-prod-nodegroup-{name}-NodeGroup-1A2B");
    let scale_set = "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/AKS-web-17-vmss/virtualMachines/0";
    let machine = json!({"metadata": {"annotations": {"cluster.x-k8s.io/machine": "web-big-x7k2p-abcde"}}, "spec": {"providerID": "gce://p/z/vm-1"}});
    let cases: [(Value, String, String); 7] = [
        (id("gce://p/z/gke-prod-web-1a2b3c4d-x7k2"), gke("web-1a2b3c4d"), gke("web-9f8e7d6c")),
        (id(scale_set), "aks-web-17-vmss".into(), "aks-web-18-vmss".into()),
        (labels(json!({"eks.amazonaws.com/nodegroup": "web"})), eks("web"), eks("web-big")),
        (
            labels(
                json!({"alpha.eksctl.io/cluster-name": "prod", "alpha.eksctl.io/nodegroup-name": "web"}),
            ),
            eksctl("web"),
            eksctl("web-big"),
        ),
        (
            labels(json!({"kops.k8s.io/instancegroup": "web"})),
            "web.prod.example".into(),
            "web-big.prod.example".into(),
        ),
        (labels(json!({"hcloud/node-group": "web"})), "web".into(), "web-big".into()),
        (machine, "MachineDeployment/fleet/web-big".into(), "MachineDeployment/fleet/web".into()),
    ];
    for (patch, own, other) in cases {
        let mut yard = yard(EMPTY, 1, 0);
        yard.patch("a0", patch.clone());
        yard.patch(STATUS, running(&[node_group(&other, 1, 0), node_group(&own, 1, 1)]));
        let short = own.rsplit('/').next().unwrap();
        assert_eq!(
            yard.message("a0"),
            format!("NodeGroup/{short} would fall below its minimum size of 1"),
            "{patch}"
        );
    }
}

#[test]
fn a_group_whose_name_says_nothing_is_found_by_its_size_or_by_a_label() {
    let mut yard = yard(EMPTY, 2, 0);
    for (groups, removals) in [
        (vec![node_group("x", 2, 1)], 1),
        (vec![node_group("x", 1, 0)], 0),
        (vec![node_group("x", 1, 0), node_group("y", 1, 0)], 0),
    ] {
        yard.patch(STATUS, running(&groups));
        assert_eq!(yard.removals().len(), removals);
    }
    yard.apply(&policy(
        "a",
        "empty: {after: 0s}, provider: {clusterAutoscaler: {groupLabel: asg}}",
    ));
    yard.patch("a1", json!({"metadata": {"labels": {"asg": "y"}}}));
    assert_eq!(yard.removals(), ["a1"]);
}

#[test]
fn pods_wait_for_the_autoscalers_node_only_if_their_group_can_grow() {
    let mut yard = yard("expireAfter: 30d, removeFirst: true", 1, 0).and([pod("web-0", "a0", "3")]);
    assert_eq!(yard.removals(), ["a0"]);
    for patch in [json!({"health": {"maxSize": 1}}), json!({"scaleUp": {"status": "Backoff"}})] {
        yard.patch(STATUS, running(&[with(node_group("a", 1, 0), patch)]));
        assert!(
            yard.message("a0").contains("it gets no successor: NodeGroup/a would not replace it"),
            "{}",
            yard.message("a0")
        );
        // Or the controller would never read the status, or see it change.
        assert_eq!(yard.plan().consults.len(), 1);
    }
}

#[test]
fn a_node_that_the_autoscaler_takes_by_itself_uses_the_budget() {
    let mut yard = Yard::new(&(policy("a", EXPIRED) + &at_once("1")), nodes("a", 2));
    yard.taint("a0", TO_BE_DELETED, Some("NoSchedule"));
    assert_eq!(yard.verdicts(), ["a1 Defer Expired Budget", "a0 Defer Expired OtherTool"]);
}

/// aws/containers-roadmap#916.
#[test]
fn a_successor_is_shielded_until_the_drain_ends_and_only_sextons_own_mark_is_lifted() {
    let kept = with(
        node("z0"),
        json!({"metadata": {"annotations": {SCALE_DOWN_DISABLED: "true"}}, "status": {"allocatable": {"cpu": "1"}}}),
    );
    let autoscaler = pod("scaler-0", "z0", "0").with(json!({"status": {"containerStatuses": [{"name": "app", "image": "cluster-autoscaler:v1"}]}, "spec": {"containers": [{"name": "app", "image": "cluster-autoscaler:v1"}]}}));
    let mut yard =
        Yard::new(&policy("a", "drift: {osImage: Lab OS 2}, launch: {}"), [node("a0"), kept])
            .and([pod("web-0", "a0", "3"), pod("api-0", "a0", "1"), autoscaler])
            .selling([offering("small", 3, "0.1")]);
    yard.run(60);
    assert_eq!(
        [yard.all("shielded"), yard.all("unshielded"), yard.all("taken")],
        [["a-small-0"], ["a-small-0"], ["a0"]]
    );
    assert!(
        yard.when("shielded a-small-0") < yard.when("evict web-0")
            && yard.when("evict web-0") < yard.when("unshielded a-small-0")
    );
    assert_eq!(annotation(&mut yard, "z0", SCALE_DOWN_DISABLED), "true");
    assert_eq!(annotation(&mut yard, "a-small-0", SCALE_DOWN_DISABLED), Value::Null);
}

#[test]
fn a_destination_is_shielded_once_an_autoscaler_shows_and_is_free_again_when_the_drain_is_undone() {
    let mut yard =
        Yard::new(&policy("a", EXPIRED), [node("a0"), node("z0")]).and([pod("web-0", "a0", "1")]);
    yard.run_until("a0 Checking");
    assert!(yard.run(1).all("shielded").is_empty());
    yard.taint("z0", DELETION_CANDIDATE, Some("PreferNoSchedule"));
    yard.run(1).taint("z0", DELETION_CANDIDATE, None);
    assert_eq!(annotation(yard.run(1), "z0", SHIELDED_FOR), "a0");
    // Sexton's own shield is no keep.
    yard.apply(&(policy("a", EXPIRED) + &policy("z", EXPIRED)));
    assert!(!yard.message("z0").contains(SCALE_DOWN_DISABLED));
    yard.apply("");
    assert!(yard.run(5).stages().is_empty());
    assert_eq!(annotation(&mut yard, "z0", SCALE_DOWN_DISABLED), Value::Null);
}
