//! Successors, swaps and removing first, in the planner.

use fixtures::cloud::{offering, pending};
use fixtures::objects::{later, object, pdb};
use fixtures::yard::{Yard, at_once, budget, node, nodes, pod, policy, with};
use serde_json::{Value, json};
use sexton_core::node::{Action, Answer};

use super::draining::upgraded;

const DRIFT: &str = "drift: {osImage: Lab OS 2}";
const UNDERUSED: &str = "underutilized: {after: 0s}";
const NONE: [&str; 0] = [];

/// Nodes of the offering `medium`, each with one pod of this size.
fn pool(count: usize, cpu: &str) -> Vec<Value> {
    let label = json!({"metadata": {"labels": {"sexton.dev/offering": "medium"}}});
    let pods =
        (0..count).map(|index| pod(&format!("web-{index}"), &format!("a{index}"), cpu).into());
    nodes("a", count).into_iter().map(|it| with(it, label.clone())).chain(pods).collect()
}

fn yard(spec: &str, most: &str, objects: Vec<Value>) -> Yard {
    Yard::new(&(policy("a", spec) + &at_once(most)), objects)
        .selling([offering("medium", 4, "0.100")])
}

/// The first word of each line of the history that has one of these.
fn order(yard: &Yard, words: &[&str]) -> String {
    let all = yard.history.iter().filter_map(|(_, line)| line.split(' ').next());
    all.filter(|word| words.contains(word)).collect::<Vec<_>>().join(" ")
}

/// Case 1.
#[test]
fn full_nodes_that_expire_together_go_one_at_a_time_each_after_its_successor_and_not_in_a_freeze() {
    let limits = budget(
        "limits: [{max: 1}, {max: 0, from: '2026-12-25T12:01:10Z', until: '2026-12-25T12:02:10Z'}]",
    );
    let resources = policy("a", "expireAfter: 30d, launch: {}") + &limits;
    let mut yard = Yard::new(&resources, pool(10, "4")).selling([offering("medium", 4, "0.1")]);
    yard.provider = Box::new(|it| {
        if it.action() == Action::Shrink {
            Answer::Taken
        } else {
            Answer::Refused("a second successor".into())
        }
    });
    for _ in 0..450 {
        yard.round();
        assert!(yard.stages().len() <= 1 && yard.waiting_pods() == 0);
        if let [stage] = yard.stages().as_slice()
            && let Some(name) = stage.strip_suffix(" Launching")
        {
            let avoided = json!({"key": "sexton.dev/due", "effect": "PreferNoSchedule"});
            assert_eq!(yard.get(name)["spec"]["taints"], json!([avoided]));
        }
    }
    assert_eq!(
        order(&yard, &["started", "joined", "evict", "taken"]),
        ["started joined evict taken"; 10].join(" ")
    );
    let is_frozen = |(at, line): &&(_, String)| {
        (later("70s")..later("130s")).contains(at)
            && !line.starts_with("undone")
            && !line.starts_with("joined")
            && !line.starts_with("ended")
    };
    assert_eq!(yard.history.iter().find(is_frozen), None);
    assert!(!json!(yard.objects).to_string().contains("sexton.dev/due"));
}

#[test]
fn a_successor_comes_first_only_where_it_is_needed() {
    let first = |spec: &str, objects| {
        let decision = yard(&format!("{DRIFT}, {spec}"), "1", objects).plan().decisions.remove(0);
        let judgement = &decision.judgement;
        format!(
            "{} {} {:?} {}",
            judgement.verdict.reason(),
            judgement.action(),
            judgement.succession,
            decision.successors.len()
        )
    };
    let with_spare = |objects: Vec<Value>| [objects, vec![node("z0")]].concat();
    for (spec, objects, expected) in [
        ("steer: false", pool(2, "3"), "NoRoom Replace None 0"),
        ("launch: {}", pool(2, "3"), "Matched Shrink LaunchFirst 1"),
        ("launch: {}", with_spare(pool(2, "3")), "Matched Replace None 0"),
        // It would fit on the other old node, and move twice.
        ("launch: {}", pool(2, "1"), "Matched Shrink LaunchFirst 1"),
        ("launch: {limits: {nodes: 2}}", pool(2, "1"), "Matched Replace None 0"),
        ("launch: {limits: {nodes: 2}}", pool(2, "3"), "NoRoom Replace None 0"),
        ("minNodes: 2", with_spare(pool(2, "3")), "MinNodes Replace None 0"),
        ("minNodes: 2, launch: {}", with_spare(pool(2, "3")), "Matched Shrink LaunchFirst 1"),
        ("minNodes: 3, launch: {}", with_spare(pool(2, "3")), "MinNodes Replace None 0"),
        ("removeFirst: true, launch: {}", pool(2, "3"), "Matched Shrink LaunchFirst 1"),
        (
            "removeFirst: true, launch: {limits: {nodes: 2}}",
            pool(2, "3"),
            "Matched Replace RemoveFirst 1",
        ),
        ("removeFirst: true", with_spare(pool(2, "3")), "Matched Replace None 0"),
    ] {
        assert_eq!(first(spec, objects), expected, "{spec}");
    }
    let capped = yard(&format!("{DRIFT}, launch: {{limits: {{nodes: 2}}}}"), "1", pool(2, "3"));
    assert!(
        capped
            .message("a0")
            .ends_with("it gets no successor: the pool is at its launch.limits for nodes")
    );
}

#[test]
fn a_node_that_no_offering_can_hold_gets_several_successors() {
    let pods = (0..4).map(|index| pod(&format!("web-{index}"), "a0", "1"));
    let mut yard = Yard::new(&policy("a", &format!("{DRIFT}, launch: {{}}")), [node("a0")])
        .and(pods)
        .selling([offering("small", 2, "0.1")]);
    assert_eq!(
        order(yard.run(40), &["joined", "evict", "taken"]),
        "joined joined evict evict evict evict taken"
    );
}

#[test]
fn a_successor_that_fails_leaves_the_node_untouched_and_the_next_offering_is_tried() {
    let mut yard = yard(&format!("{DRIFT}, launch: {{timeout: 1m}}"), "1", pool(1, "4"))
        .selling([offering("large", 8, "0.3")]);
    yard.cloud.quirks = json!({"medium": null});
    assert_eq!(
        order(yard.run(110), &["started", "undone", "stopped", "evict", "taken"]),
        "started undone stopped started evict taken"
    );
    assert_eq!(yard.all("undone"), ["a0: its successor did not come"]);
}

#[test]
fn a_successor_that_is_born_drifted_stops_the_roll_before_any_pod_moves() {
    let mut yard = yard(&format!("{DRIFT}, launch: {{}}"), "1", pool(3, "4"));
    yard.cloud.quirks = json!({"medium": {"status": {"nodeInfo": {"osImage": "Lab OS 1"}}}});
    assert_eq!(order(yard.run(90), &["started", "undone", "evict"]), "started undone");
    assert!(yard.verdicts().iter().all(|it| it.ends_with("BornDrifted")));
}

#[test]
fn a_drain_whose_room_is_taken_midway_gets_a_node_for_the_rest() {
    let objects =
        vec![node("a0"), node("z0"), pod("web-0", "a0", "3").into(), pdb("web", "web", 1)];
    let mut yard = yard(&format!("{DRIFT}, launch: {{}}"), "1", objects);
    yard.run_until("a0 Evicting");
    yard.objects.push(pod("thief", "z0", "4").into());
    assert_eq!(
        order(yard.run(30), &["started", "joined", "evict", "taken"]),
        "started joined evict taken"
    );
}

/// Case 3.
#[test]
fn a_saving_below_the_minimum_moves_nothing_and_says_so() {
    let yard = |launch: &str, price| {
        yard(&format!("{UNDERUSED}, launch: {{{launch}}}"), "1", pool(1, "1"))
            .selling([offering("small", 2, price)])
    };
    let mut small = yard("", "0.098");
    assert_eq!(small.run(30).verdicts(), ["a0 Block Underutilized SmallSaving"]);
    assert_eq!(
        small.message("a0"),
        "the cheapest node for its pods, small, costs 0.098 an hour against 0.10: that saves 2%, and launch.minSaving is 10%"
    );
    assert!(small.history.is_empty());
    for (launch, price, expected) in [
        ("", "0.09", "Matched"),
        ("", "0.090001", "SmallSaving"),
        ("minSaving: 2%", "0.098", "Matched"),
        ("minSaving: 0%", "0.1", "NoRoom"),
    ] {
        assert_eq!(
            yard(launch, price).plan().decisions[0].judgement.verdict.reason(),
            expected,
            "{launch} {price}"
        );
    }
    let mut unpriced = yard("", "0.01");
    unpriced.cloud.offerings[0]["price"] = Value::Null;
    assert_eq!(unpriced.verdicts(), ["a0 Block Underutilized NoRoom"]);
    let mut worth_it = yard("", "0.05");
    assert_eq!(
        order(worth_it.run(90), &["started", "joined", "evict", "taken"]),
        "started joined evict taken"
    );
}

#[test]
fn of_underused_nodes_that_have_prices_the_greatest_saving_for_each_moved_pod_comes_first() {
    let large = json!({"metadata": {"labels": {"sexton.dev/offering": "large"}}, "status": {"allocatable": {"cpu": "8"}}});
    let first = |price| {
        let objects = [
            with(node("a1"), large.clone()),
            node("z0"),
            pod("api-0", "a1", "1").into(),
            pod("api-1", "a1", "1").into(),
        ];
        let yard = yard(&format!("{UNDERUSED}, launch: {{}}"), "1", pool(1, "1")).and(objects);
        yard.selling([offering("large", 8, price)]).removals()
    };
    assert_eq!([first("0.19"), first("0.21")], [["a0"], ["a1"]]);
}

#[test]
fn several_nodes_are_swapped_for_one_as_far_as_budgets_and_min_nodes_let_them() {
    let yard = |spec: &str, most| {
        yard(&format!("{UNDERUSED}, launch: {{}}{spec}"), most, pool(4, "2500m"))
            .selling([offering("large", 8, "0.17")])
    };
    let mut free = yard("", "9");
    let plan = free.plan();
    assert_eq!(
        (free.removals(), plan.successors().count()),
        (["a0", "a1", "a2"].map(Into::into).into(), 1)
    );
    assert_eq!(
        plan.costs().map(|(added, removed)| format!("{:+}", added - removed)).unwrap(),
        "-0.13"
    );
    assert_eq!(
        order(free.run(120), &["started", "evict", "taken", "undone"]),
        "started evict evict evict taken taken taken"
    );
    assert_eq!(
        yard("", "2").plan().successors().map(|it| it.0.replaces.len()).collect::<Vec<_>>(),
        [2]
    );
    assert_eq!(yard(", minNodes: 3", "9").removals(), ["a0", "a1"]);
    assert_eq!(yard("", "1").removals(), NONE);
}

#[test]
fn a_swap_is_not_begun_for_a_node_that_a_waiting_pod_would_bring_back() {
    let stuck = pending("odd", 1, "3500m", &json!({"spec": {"nodeSelector": {"old": "yes"}}}));
    let mut yard = yard(&format!("{UNDERUSED}, launch: {{}}"), "1", pool(1, "1"))
        .and(stuck)
        .selling([offering("small", 2, "0.01")]);
    assert_eq!(yard.removals(), ["a0"]);
    yard.patch("a0", json!({"metadata": {"labels": {"old": "yes"}}}));
    assert_eq!(yard.verdicts(), ["a0 Block Underutilized NoRoom"]);
}

/// Case 12.
#[test]
fn a_pool_that_cannot_grow_is_rolled_by_removing_one_and_waiting_for_its_successor() {
    for spec in ["", ", launch: {limits: {nodes: 4}}"] {
        assert_eq!(yard(&format!("{DRIFT}{spec}"), "1", pool(4, "4")).removals(), NONE);
        let mut yard = yard(&format!("{DRIFT}, removeFirst: true{spec}"), "1", pool(4, "4"))
            .and([pdb("web", "web", 0)]);
        assert_eq!(yard.verdicts()[0], "a0 Block Drifted PodDisruptionBudget");
        yard.patch("web", json!({"status": {"disruptionsAllowed": 1}}));
        yard.successor = with(upgraded(), json!({"status": {"conditions": []}}));
        for index in 0..4 {
            assert_eq!(yard.run(40).all("taken").len(), index + 1, "{:?}", yard.history);
            assert_eq!(
                (yard.stages(), yard.waiting_pods()),
                (vec![format!("a{index} Released")], 1)
            );
            yard.patch(&format!("a{index}+"), json!({"status": node("a0")["status"]["conditions"].as_array().map(|it| json!({"conditions": it}))}));
        }
        assert!(yard.run(20).ledger.launches().is_empty() && yard.stages().is_empty());
        assert_eq!(
            (yard.all("evict").len(), yard.waiting_pods(), yard.all("started").len()),
            (4, 0, 0)
        );
    }
}

#[test]
fn removing_first_stops_at_a_successor_that_never_comes_and_at_pods_that_none_could_take() {
    let spec = format!("{DRIFT}, removeFirst: true");
    let mut yard = yard(&spec, "1", pool(3, "4"));
    yard.run(20).skip("15m");
    assert_eq!(yard.run(30).all("taken"), ["a0"]);
    assert!(
        yard.stages().is_empty()
            && yard.message("a1").ends_with("a0 was removed first and has had none")
    );
    yard.objects.push(with(
        node("a9"),
        with(upgraded(), json!({"metadata": {"creationTimestamp": yard.now}})),
    ));
    // Its workload was backed off too, for not recovering.
    yard.skip("15m");
    assert_eq!(yard.run(20).all("taken"), ["a0", "a1"]);

    let mut pinned = self::yard(&spec, "1", pool(1, "4"));
    pinned.patch("a0", json!({"metadata": {"labels": {"kubernetes.io/hostname": "a0"}}}));
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a0", "gone"]}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    pinned.patch("web-0", json!({"spec": {"affinity": affinity}}));
    assert!(pinned.message("a0").ends_with("its pods would not fit on a node like it either"));
}

#[test]
fn a_node_is_not_removed_first_if_its_like_would_lack_a_volume_or_a_label_that_a_pod_needs() {
    let spec = "drift: {labels: {image: new}}, removeFirst: true, drain: {allow: [LocalData]}";
    let labels = json!({
        "image": "old", "topolvm.io/node": "a0", "example.com/disk": "wwn-17",
        "topology.kubernetes.io/zone": "east", "ebs.csi.aws.com/zone": "east",
    });
    let yard = |rest: Value| {
        let mut yard = yard(spec, "1", pool(1, "4"));
        yard.patch("a0", json!({"metadata": {"labels": labels}}));
        yard.patch("web-0", json!({"spec": rest}));
        yard
    };
    for (key, is_local) in
        [("topolvm.io/node", true), ("example.com/disk", true), ("ebs.csi.aws.com/zone", false)]
    {
        let term =
            json!({"matchExpressions": [{"key": key, "operator": "In", "values": [labels[key]]}]});
        let yard = yard(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]})).and([
            object("PersistentVolumeClaim", "data", json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": "disk"}, "status": {"phase": "Bound"}})),
            object("PersistentVolume", "disk", json!({"spec": {"csi": {"driver": "d"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}})),
        ]);
        assert_eq!(yard.removals().is_empty(), is_local, "{key}: {}", yard.message("a0"));
        assert_eq!(yard.message("a0").ends_with("is on this node alone"), is_local);
    }
    for key in ["image", "topolvm.io/node"] {
        assert_eq!(yard(json!({"nodeSelector": {key: labels[key]}})).removals(), NONE, "{key}");
    }
}

#[test]
fn nodes_whose_pods_spread_by_zone_get_their_successors_together() {
    let mut yard = yard(&format!("{DRIFT}, launch: {{}}"), "3", pool(3, "4"));
    let spread = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "pool", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
    for name in ["web-0", "web-1", "web-2"] {
        yard.patch(name, json!({"metadata": {"labels": {"app": "web"}}, "spec": {"topologySpreadConstraints": [spread]}}));
    }
    assert_eq!((yard.removals().len(), yard.plan().successors().count()), (3, 3));
}

#[test]
fn a_successor_that_never_joined_is_no_reason_to_remove_a_node_first() {
    let mut yard =
        yard(&format!("{DRIFT}, launch: {{timeout: 30s}}, removeFirst: true"), "1", pool(2, "4"));
    yard.cloud.quirks = json!({"medium": null});
    assert_eq!((yard.run(90).all("stopped").len(), yard.all("evict").len()), (1, 0));
}

#[test]
fn one_new_node_stands_for_only_one_that_was_removed_first() {
    let mut yard = yard(&format!("{DRIFT}, removeFirst: true"), "2", pool(4, "4"));
    assert_eq!(yard.run(30).all("taken"), ["a0", "a1"]);
    let born = json!({"metadata": {"creationTimestamp": yard.now}});
    yard.objects.push(with(node("a9"), with(upgraded(), born)));
    assert!(yard.run(60).stages().contains(&"a1 Released".into()), "{:?}", yard.stages());
}

#[test]
fn a_node_that_joins_while_the_drain_waits_for_it_is_the_successor() {
    let mut yard = yard(&format!("{DRIFT}, removeFirst: true"), "1", nodes("a", 2)).and([
        pod("web-0", "a0", "2"),
        pod("web-1", "a0", "2"),
        pod("api-0", "a1", "4"),
    ]);
    yard.patch("api-0", json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}));
    assert_eq!((yard.run(60).all("evict").len(), yard.stages()), (1, vec!["a0 Evicting".into()]));
    let born = json!({"metadata": {"creationTimestamp": yard.now}});
    yard.objects.push(with(node("a9"), with(upgraded(), born)));
    assert_eq!(yard.run(90).all("taken"), ["a0"]);
    assert!(yard.stages().is_empty() && yard.ledger.launches().is_empty(), "{:?}", yard.history);
}
