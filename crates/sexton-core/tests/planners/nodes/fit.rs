//! Where the planner finds room for the pods of a leaving node.

use fixtures::objects::{ago, merge};
use fixtures::placement::Objects;
use fixtures::random::Case;
use fixtures::resource;
use fixtures::yard::{Yard, at_once};
use serde_json::{Value, json};
use sexton_core::model::Resources;
use sexton_core::{node, quantity};

/// A node with four cores, in the zone that its name starts with.
fn node(name: &str, rest: Value) -> Value {
    let mut node = json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": {"host": name, "zone": &name[..1]}},
        "status": {"allocatable": {"cpu": "4", "pods": "10"}, "conditions": [{"type": "Ready", "status": "True"}]},
    });
    merge(&mut node, rest);
    node
}

/// A pod whose `app` label is its name less any digits.
fn pod(name: &str, node: &str, cores: u32, spec: Value) -> Value {
    let labels = json!({"app": name.trim_end_matches(char::is_numeric)});
    let containers = json!([{"resources": {"requests": {"cpu": cores.to_string()}}}]);
    let mut pod = json!({
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "uid": name, "creationTimestamp": ago("1d"), "labels": labels},
        "spec": {"nodeName": node, "containers": containers},
    });
    merge(&mut pod["spec"], spec);
    pod
}

fn nodes(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| node(name, json!({}))).collect()
}

fn term(kind: &str, app: &str, key: &str) -> Value {
    let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

/// A policy under which all that it selects would go at once, but for room.
fn drifted(selector: &str) -> String {
    let rest = "drift: {labels: {new: 'yes'}}, drain: {allow: [Ownerless, ActiveJob, LocalData, Tolerating]}, provider: {webhook: {url: 'http://localhost'}}";
    resource("NodePolicy", "all", &format!("selector: {selector}, {rest}")) + &at_once("'100%'")
}

/// What `explain` says of each pod that would have to leave the first of these nodes, all of which are due.
fn places(objects: &[Vec<Value>], leaving: &[&str]) -> Vec<String> {
    let selector =
        format!("{{matchExpressions: [{{key: host, operator: In, values: {leaving:?}}}]}}");
    let yard = Yard::new(&drifted(&selector), objects.concat());
    let explained = yard.with_inputs(&yard.snapshot(), |inputs| {
        node::explain(inputs, &inputs.fleet.nodes[leaving[0]])
    });
    let line = |it: &node::Placement| {
        let why = it.hold_reasons.iter().find_map(|it| {
            if let node::HoldReason::NoRoom(_, why) = it { Some(why.to_string()) } else { None }
        });
        Some(format!(
            "{}: {}",
            it.pod.name,
            it.destination.as_ref().map(ToString::to_string).or(why)?
        ))
    };
    explained.pods.iter().filter_map(line).collect()
}

#[test]
fn a_quantity_is_read_exactly_and_rounded_up() {
    for (text, scale, expected) in [
        ("100m", 3, Some(100)),
        ("0.1", 3, Some(100)),
        (".5", 3, Some(500)),
        ("+2.", 0, Some(2)),
        ("1n", 3, Some(1)),
        ("1500m", 0, Some(2)),
        ("1.5Gi", 0, Some(1_610_612_736)),
        ("129e6", 0, Some(129_000_000)),
        ("12E-1", 0, Some(2)),
        ("1E", 0, Some(1_000_000_000_000_000_000)),
        ("9007199254740993", 0, Some(9_007_199_254_740_993)),
        ("1.00000000000000000000000000000000000000001", 0, Some(2)),
        ("0e999999999", 0, Some(0)),
        ("1e-999999999", 0, Some(1)),
        ("99999999999999999999999Ei", 3, Some(i64::MAX)),
        ("Mi", 0, None),
        ("", 0, None),
        (".", 0, None),
        ("-1", 0, None),
        ("1.2.3", 0, None),
        ("1K", 0, None),
        ("64MB", 0, None),
    ] {
        assert_eq!(quantity::parse(text, scale).ok(), expected, "{text}");
    }
}

#[test]
fn each_pod_gets_a_destination_or_the_constraints_that_stop_it() {
    let tainted = node("c1", json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
    let mut agent = pod("agent", "a1", 1, json!({}));
    agent["metadata"]["ownerReferences"] =
        json!([{"kind": "DaemonSet", "name": "agent", "controller": true}]);
    let mut done = pod("done", "b1", 4, json!({}));
    done["status"] = json!({"phase": "Succeeded"});
    let pods = vec![
        pod("web", "a1", 2, json!({})),
        pod("api", "a1", 1, json!({})),
        pod("db", "a1", 0, json!({"nodeSelector": {"zone": "a"}})),
        agent,
        done,
    ];
    assert_eq!(
        places(&[nodes(&["a1", "b1", "b2"]), vec![tainted], pods], &["a1"]),
        [
            "api: b2",
            "db: it fits nowhere: its node selector or affinity (2 nodes), the taint gpu (1 node)",
            "web: b1",
        ]
    );
}

#[test]
fn room_is_never_counted_twice_and_a_failed_attempt_takes_none() {
    let pods = vec![
        pod("big", "a1", 2, json!({})),
        pod("zonal", "a1", 2, json!({"nodeSelector": {"zone": "a"}})),
        pod("one", "b1", 3, json!({})),
        pod("two", "b2", 3, json!({})),
        pod("small", "c1", 1, json!({})),
    ];
    let selector = "{matchExpressions: [{key: zone, operator: NotIn, values: [c]}]}";
    let yard = Yard::new(&drifted(selector), [nodes(&["a1", "b1", "b2", "c1"]), pods].concat());
    assert_eq!(
        yard.verdicts(),
        ["b1 Remove Drifted", "b2 Defer Drifted RoomTaken", "a1 Block Drifted NoRoom"]
    );
}

#[test]
fn pods_that_must_be_together_move_together_and_never_toward_one_that_is_leaving() {
    let pods = vec![
        pod("app", "a1", 2, term("podAffinity", "cache", "zone")),
        pod("cache", "a1", 1, json!({"nodeSelector": {"zone": "b"}})),
    ];
    assert_eq!(places(&[nodes(&["a1", "a2", "b1"]), pods], &["a1"]), ["app: b1", "cache: b1"]);
}

#[test]
fn a_pod_must_fit_whether_it_is_drained_first_or_last() {
    // Until the other has gone from zone a, which its PDB may never allow.
    let apart = vec![
        pod("db", "a1", 2, term("podAntiAffinity", "web", "zone")),
        pod("web", "a1", 1, term("podAntiAffinity", "db", "zone")),
    ];
    let lines = places(&[nodes(&["a1", "a2"]), apart], &["a1"]);
    assert_eq!(lines[0], "db: it fits nowhere: pod anti-affinity by zone (1 node)");

    // The drained node stays a domain with no pods, unless the constraint honours its taint.
    for (policy, expected) in
        [("Ignore", "it fits nowhere: its topology spread by host (2 nodes)"), ("Honor", "a2")]
    {
        let spread = json!({"topologySpreadConstraints": [{
            "maxSkew": 1, "topologyKey": "host", "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "web"}}, "nodeTaintsPolicy": policy,
        }]});
        let pods = (1..=3)
            .map(|it| pod(&format!("web{it}"), &format!("a{it}"), 1, spread.clone()))
            .collect();
        assert_eq!(
            places(&[nodes(&["a1", "a2", "a3"]), pods], &["a1"]),
            [format!("web1: {expected}")]
        );
    }
}

#[test]
fn what_is_not_modelled_or_not_read_blocks_by_name() {
    let claim = |name: &str, volume: &str| json!({"kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": "shop"}, "spec": {"volumeName": volume}, "status": {"phase": "Bound"}});
    let storage = vec![
        claim("old", "disk"),
        claim("unbound", ""),
        json!({"kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {"gcePersistentDisk": {}}}),
    ];
    let mounts = |claim: &str| json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": claim}}]});
    let mut by_team = term("podAntiAffinity", "other", "zone");
    by_team["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0]["namespaceSelector"] =
        json!({"matchLabels": {"team": "a"}});
    for (spec, what) in [
        (json!({"schedulerName": "volcano"}), "the scheduler volcano"),
        (json!({"resourceClaims": [{"name": "gpu"}]}), "its resourceClaims"),
        (json!({"schedulingGroup": {"podGroupName": "gang"}}), "its schedulingGroup"),
        (json!({"workloadRef": {"name": "gang"}}), "its workloadRef"),
        (json!({"hostNetwork": true, "hostUsers": false}), "hostNetwork with hostUsers: false"),
        (
            json!({"containers": [{"restartPolicyRules": [{"action": "RestartAllContainers"}]}]}),
            "its rule RestartAllContainers",
        ),
        (json!({"volumes": [{"name": "v", "iscsi": {}}]}), "a volume of the kind iscsi"),
        (
            json!({"volumes": [{"name": "v", "ephemeral": {}}]}),
            "the claim web-v, which has not been read",
        ),
        (
            json!({"volumes": [{"name": "v", "ephemeral": {}}, {"name": "w", "iscsi": {}}]}),
            "a volume of the kind iscsi",
        ),
        (mounts("old"), "a volume of the kind gcePersistentDisk"),
        (mounts("unbound"), "the claim unbound, which is unbound or being deleted"),
        (mounts("absent"), "the claim absent, which has not been read"),
        (by_team, "the Namespace shop, which has not been read"),
    ] {
        let pods = vec![pod("web", "a1", 1, spec), pod("other", "b1", 1, json!({}))];
        assert_eq!(
            places(&[nodes(&["a1", "b1"]), storage.clone(), pods], &["a1"]),
            [format!("web: cannot tell where it fits, because of {what}")]
        );
    }
}

#[test]
fn however_many_nodes_are_emptied_no_destination_is_overfilled_or_emptied_itself() {
    let mut moved = 0;
    for seed in 0..2000 {
        let mut objects = Case::new(seed).objects;
        for (index, object) in objects.iter_mut().enumerate() {
            merge(
                object,
                json!({"metadata": {"uid": index.to_string(), "creationTimestamp": ago("1d")}}),
            );
        }
        let read = Objects::read(&objects);
        let mut emptied = Yard::new(
            &drifted("{matchExpressions: [{key: none, operator: DoesNotExist}]}"),
            objects,
        )
        .plan()
        .decisions;
        emptied.retain(node::Decision::removes);
        for (name, node) in &read.fleet.nodes {
            let placements = emptied.iter().flat_map(|it| &it.pods);
            let arriving: Vec<_> = placements
                .filter(|it| it.destination.as_ref() == Some(name))
                .map(|it| &it.pod)
                .collect();
            let there = read.cluster.pods().filter(|it| it.node.as_ref() == Some(name));
            let there: Vec<_> =
                there.chain(arriving.iter().copied()).flat_map(|it| &it.needs).collect();
            let mut total = Resources::default();
            for needs in &there {
                total.add(&needs.requests);
            }
            for needs in arriving.iter().flat_map(|it| &it.needs) {
                assert!(emptied.iter().all(|it| it.node.meta.name != *name), "seed {seed}");
                assert!(
                    i64::try_from(there.len()).unwrap() <= node.allocatable.get("pods"),
                    "seed {seed}"
                );
                for (name, _) in needs.requests.iter().filter(|(_, amount)| *amount > 0) {
                    assert!(total.get(name) <= node.allocatable.get(name), "seed {seed}: {name}");
                }
                moved += 1;
            }
        }
    }
    assert!(moved > 300, "{moved}");
}

#[test]
fn a_pod_that_is_resized_as_a_whole_takes_the_most_that_it_has_or_asks_for() {
    let cpu = |cores: &str| json!({"cpu": cores});
    for (asked, status, millicores) in [
        (cpu("2"), json!({"resources": {"requests": cpu("3")}}), 3000),
        (
            cpu("2"),
            json!({"allocatedResources": cpu("4"), "resources": {"requests": cpu("3")}}),
            4000,
        ),
        (cpu("2"), json!({"allocatedResources": cpu("1")}), 2000),
        // The scheduler then goes by its containers alone.
        (json!({}), json!({"allocatedResources": cpu("4")}), 1000),
    ] {
        let mut pod = pod("web", "a", 1, json!({"resources": {"requests": asked}}));
        pod["status"] = status;
        assert_eq!(
            Objects::read([&pod]).ground().pod_infos[0].needs.requests.get("cpu"),
            millicores
        );
    }
}
