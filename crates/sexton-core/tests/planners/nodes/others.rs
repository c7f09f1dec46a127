//! Nodes that are not Sexton's to take, and those that it has finished with.

use fixtures::objects::{ago, noon};
use fixtures::yard::{Yard, at_once, budget, node, nodes, pod, policy, unschedulable, with};
use serde_json::{Value, json};
use sexton_core::model::marks;
use sexton_core::model::marks::LEAVING_TAINT;

const EXPIRED: &str = "expireAfter: 30d";

fn tainted(key: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn aged(age: &str) -> Value {
    json!({"metadata": {"creationTimestamp": ago(age)}})
}

#[test]
fn a_node_in_anothers_hands_is_not_taken_and_uses_the_budget() {
    let signs = [
        json!({"spec": {"unschedulable": true}}),
        tainted("ToBeDeletedByClusterAutoscaler"),
        tainted("karpenter.sh/disrupted"),
        tainted("aws-node-termination-handler/spot-itn"),
        tainted("medik8s.io/drain"),
        annotated("weave.works/kured-reboot-in-progress", "2026-12-25T11:00:00Z"),
        annotated("flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress", "true"),
        annotated("machineconfiguration.openshift.io/state", "Working"),
    ];
    for patch in signs {
        let mut verdicts =
            Yard::new(&policy("a", EXPIRED), [with(node("a0"), patch.clone()), node("a1")])
                .verdicts();
        verdicts.sort();

        assert_eq!(verdicts, ["a0 Defer Expired OtherTool", "a1 Defer Expired Budget"], "{patch}");
    }
    for patch in
        [tainted("dedicated"), annotated("machineconfiguration.openshift.io/state", "Done")]
    {
        assert_eq!(
            Yard::new(&policy("a", EXPIRED), [with(node("a0"), patch)]).verdicts(),
            ["a0 Remove Expired"]
        );
    }
}

#[test]
fn a_node_that_another_tool_is_stopping_is_no_room_and_its_pods_need_some() {
    let stopping = with(node("b0"), tainted("karpenter.sh/disrupted"));
    let yard = Yard::new(&policy("a", EXPIRED), [node("a0"), stopping, node("b1")]);
    assert_eq!(
        yard.and([pod("web-0", "a0", "3"), pod("api-0", "b0", "3")]).verdicts(),
        ["a0 Block Expired NoRoom"]
    );
}

#[test]
fn a_cordon_that_comes_before_sextons_own_is_left_as_it_is() {
    let mut yard = Yard::new(&policy("a", EXPIRED), [node("a0")]);
    yard.run_until("a0 Tainting");
    yard.patch("a0", json!({"spec": {"unschedulable": true}}));
    assert_eq!(yard.run(20).verdicts(), ["a0 Defer Expired OtherTool"]);
    assert_eq!(yard.get("a0")["spec"]["unschedulable"], true);
}

#[test]
fn a_node_is_left_alone_while_it_starts() {
    let registered = json!({"metadata": {"labels": {"karpenter.sh/registered": "true"}}});
    let table = [
        ("2m", tainted("node.cloudprovider.kubernetes.io/uninitialized"), false, true),
        ("2m", tainted("ebs.csi.aws.com/agent-not-ready"), false, true),
        ("2m", registered, false, true),
        ("2m", tainted("x.test/warming"), true, true),
        ("2m", tainted("x.test/warming"), false, false),
        ("2m", json!({}), false, false),
        ("16m", tainted("ebs.csi.aws.com/agent-not-ready"), true, false),
    ];
    for (age, patch, has_a_waiting_pod, is_starting) in table {
        let waiting = has_a_waiting_pod.then(|| pod("web-0", "", "1").with(unschedulable(noon())));
        let yard = Yard::new(
            &policy("a", "empty: {after: 0s}"),
            [with(with(node("a0"), aged(age)), patch.clone())],
        )
        .and(waiting);
        assert_eq!(
            yard.verdicts(),
            [if is_starting { "a0 Defer Empty Starting" } else { "a0 Remove Empty" }],
            "{age} {patch}"
        );
    }
}

#[test]
fn a_young_node_may_yet_offer_the_device_that_a_pod_waits_for() {
    let gpu = json!({"spec": {"containers": [{"name": "app", "resources": {"requests": {"x.test/gpu": "1"}}}]}});
    for (age, expected) in [("2m", "a0 Defer Empty Starting"), ("16m", "a0 Remove Empty")] {
        let waiting = pod("web-0", "", "1").with(unschedulable(noon())).with(gpu.clone());
        let yard = Yard::new(&policy("a", "empty: {after: 0s}"), [with(node("a0"), aged(age))]);
        assert_eq!(yard.and([waiting]).verdicts(), [expected]);
    }
}

#[test]
fn a_node_that_is_no_machine_is_in_no_pool() {
    let labelled = |key: &str, value: &str| json!({"metadata": {"labels": {key: value}}});
    let signs = [
        labelled("type", "virtual-kubelet"),
        labelled("node-role.kubernetes.io/virtual-kubelet", ""),
        labelled("liqo.io/type", "virtual-node"),
        labelled("eks.amazonaws.com/compute-type", "fargate"),
        tainted("virtual-kubelet.io/provider"),
    ];
    for patch in signs {
        assert_eq!(
            Yard::new(&policy("a", EXPIRED), [with(node("a0"), patch), node("a1")]).verdicts(),
            ["a1 Remove Expired"]
        );
    }
}

fn retired(name: &str, reason: &str) -> Value {
    let annotations = json!({marks::RETIRED: reason, marks::RETIRED_AT: ago("2h")});
    with(
        node(name),
        json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}}),
    )
}

#[test]
fn a_cordoned_node_holds_its_slot_until_it_is_gone_or_has_a_successor() {
    let table = [
        (vec![retired("a8", "Expired")], false),
        (vec![retired("a8", "Unhealthy")], false),
        (vec![retired("a8", "Empty")], true),
        (vec![retired("a8", "Expired"), with(node("a7"), aged("1h"))], true),
        (vec![retired("a8", "Expired"), with(node("a7"), aged("3h"))], false),
        (vec![retired("a8", "Expired"), with(node("b7"), aged("1h"))], false),
        (
            vec![retired("a8", "Expired"), retired("a9", "Drifted"), with(node("a7"), aged("1h"))],
            false,
        ),
    ];
    for budget in [String::new(), at_once("1")] {
        for (row, (more, goes)) in table.iter().enumerate() {
            let resources =
                policy("a", &format!("{EXPIRED}, provider: {{cordon: {{}}}}")) + &budget;
            assert_eq!(
                Yard::new(&resources, [nodes("a", 2), more.clone()].concat()).removals().len(),
                usize::from(*goes),
                "row {row}"
            );
        }
    }
}

#[test]
fn a_node_that_someone_has_taken_back_is_left_alone_for_a_day() {
    let returned = |age| with(node("a0"), annotated(marks::RETURNED_AT, &ago(age).to_string()));
    let uncordoned = with(retired("a0", "Expired"), json!({"spec": {"unschedulable": null}}));
    for (node, expected) in [
        (uncordoned, "a0 Defer Expired BackedOff"),
        (returned("23h"), "a0 Defer Expired BackedOff"),
        (returned("25h"), "a0 Remove Expired"),
    ] {
        assert_eq!(Yard::new(&policy("a", EXPIRED), [node]).verdicts(), [expected]);
    }
}

#[test]
fn marks_with_no_record_are_listed_with_the_command_that_lifts_them() {
    let marks =
        with(annotated(marks::CORDONED, "Expired"), json!({"spec": {"unschedulable": true}}));
    let yard =
        Yard::new(&policy("a", EXPIRED), [with(with(node("a0"), tainted(LEAVING_TAINT)), marks)]);
    assert!(
        yard.message("a0")
            .ends_with("run: kubectl taint node a0 sexton.dev/leaving- && kubectl uncordon a0")
    );
}

#[test]
fn a_rate_of_nodes_outlives_a_change_of_name_or_of_groups() {
    let hourly = "limits: [{max: 1, per: 1h}]";
    let mut yard = Yard::new(&(policy("a", EXPIRED) + &budget(hourly)), nodes("a", 3));
    assert_eq!(yard.run(30).all("taken").len(), 1);
    for changed in [
        budget(hourly).replace("name: nodes", "name: other"),
        budget(&format!("{hourly}, groupBy: Node")),
    ] {
        yard.apply(&(policy("a", EXPIRED) + &changed));
        assert!(yard.removals().is_empty(), "{changed}");
    }
    yard.skip("1h");
    assert_eq!(yard.removals().len(), 1);
}
