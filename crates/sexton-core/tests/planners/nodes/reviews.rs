//! A plan that is kept up to date by reviews, beside one that is made afresh.

use std::collections::BTreeSet;

use fastrand::Rng;
use fixtures::objects::{ago, deployment, ended, pdb, running};
use fixtures::yard::{Yard, at_once, node, nodes, pod, policy, unschedulable, with};
use serde_json::{Value, json};
use sexton_core::model::{Cluster, Object, Resource};
use sexton_core::node::{Plan, Replan, Touched};

const KEEP: &str = "sexton.dev/keep";

fn verdicts(plan: &Plan, yard: &Yard) -> BTreeSet<String> {
    let all = plan.decisions.iter().map(|it| {
        let judgement = &it.judgement;
        let verdict = &judgement.verdict;
        let why = verdict.kind().holds_back().then(|| judgement.message(yard.now));
        format!(
            "{} {:?} {} {:?} {why:?}",
            it.node.meta.name,
            judgement.reason,
            verdict.reason(),
            verdict.not_before()
        )
    });
    all.collect()
}

/// Makes a change, and follows it as a controller does. Gives the nodes that were judged again.
fn follow(
    yard: &mut Yard,
    plan: &mut Plan,
    change: impl FnOnce(&mut Yard),
) -> (Replan, Vec<String>) {
    let before = yard.snapshot().cluster;
    change(yard);
    let (snapshot, mut touched) = (yard.snapshot(), Touched::default());
    let after = &snapshot.cluster;
    let all =
        |cluster: &Cluster| Resource::all().flat_map(|it| cluster.objects(it)).collect::<Vec<_>>();
    let both = [all(&before), all(after)];
    for address in both.iter().flatten().map(Object::address).collect::<BTreeSet<_>>() {
        let [old, new] = both.each_ref().map(|all| all.iter().find(|it| it.address() == address));
        if Touched::matters(old, new) {
            touched.add(after, old, new);
        }
    }
    let names = plan.grounds.take_nodes(&mut touched, after, yard.now, usize::MAX);
    let replan = plan.grounds.take_replan(&mut touched, after, yard.now);
    assert!(touched.is_empty());
    let replan = replan.max(yard.with_inputs(&snapshot, |inputs| plan.review(inputs, &names)));
    (replan, names.iter().map(ToString::to_string).collect())
}

fn kept(name: &str, node: &str) -> Value {
    pod(name, node, "1").annotated(KEEP, "true").into()
}

fn namespace(name: &str, is_kept: bool) -> Value {
    let annotations = if is_kept { json!({KEEP: "true"}) } else { json!({}) };
    json!({"kind": "Namespace", "metadata": {"name": name, "annotations": annotations}})
}

fn put(yard: &mut Yard, object: Value) {
    yard.objects.retain(|it| {
        (&it["kind"], &it["metadata"]["name"]) != (&object["kind"], &object["metadata"]["name"])
    });
    yard.objects.push(object);
}

#[test]
fn a_change_has_only_the_nodes_that_it_touches_judged_again() {
    type Change = fn(&mut Yard);
    let (waiting, expired, underused) =
        ("expireAfter: 41d", "expireAfter: 30d", "underutilized: {after: 0s}");
    let cases: [(&str, &str, Change, Replan, &[&str]); 13] = [
        (
            "a restart",
            expired,
            |it| *it.get("web-0") = restarted(it.get("web-0")),
            Replan::Never,
            &[],
        ),
        (
            "a new pod where no node is due",
            waiting,
            |it| it.objects.push(pod("web-2", "a2", "1").into()),
            Replan::Never,
            &["a2"],
        ),
        (
            "a new pod among nodes that are held",
            expired,
            |it| it.objects.push(pod("new-0", "a2", "1").into()),
            Replan::Never,
            &["a2"],
        ),
        (
            "a replica of pods on nodes that are due",
            expired,
            |it| it.delete("web-0"),
            Replan::Never,
            &["a0", "a1"],
        ),
        (
            "a PDB of such pods",
            expired,
            |it| it.objects.push(pdb("web", "web", 0)),
            Replan::Never,
            &["a0", "a1"],
        ),
        (
            "the end of all that holds an expired node",
            expired,
            |it| it.delete("lock2-0"),
            Replan::Soon,
            &["a2"],
        ),
        (
            "the end of all that holds an underused one",
            underused,
            |it| *it.get("lock0-0") = pod("lock0-0", "a0", "1").into(),
            Replan::Sometime,
            &["a0"],
        ),
        ("an hour", waiting, |it| it.skip("1h"), Replan::Never, &[]),
        (
            "the day on which they expire",
            waiting,
            |it| it.skip("1d"),
            Replan::Soon,
            &["a0", "a1", "a2"],
        ),
        (
            "a pod that fits nowhere",
            waiting,
            |it| it.objects.push(pod("big-0", "", "9").with(unschedulable(ago("1m"))).into()),
            Replan::Soon,
            &[],
        ),
        (
            "a new namespace",
            expired,
            |it| it.objects.push(namespace("new", false)),
            Replan::Never,
            &[],
        ),
        (
            "a keep on the namespace of their pods",
            expired,
            |it| put(it, namespace("shop", true)),
            Replan::Never,
            &["a0", "a1", "a2"],
        ),
        ("a new node", waiting, |it| it.objects.push(node("a3")), Replan::Soon, &[]),
    ];
    for (what, spec, change, replan, judged) in cases {
        let locks = (0..3).map(|it| kept(&format!("lock{it}-0"), &format!("a{it}")));
        let mut yard = Yard::new(&policy("a", spec), nodes("a", 3))
            .and(locks)
            .and([pod("web-0", "a0", "1"), pod("web-1", "a1", "1")]);
        let mut plan = yard.plan();
        assert_eq!(
            follow(&mut yard, &mut plan, change),
            (replan, judged.iter().map(ToString::to_string).collect()),
            "{what}"
        );
    }
}

fn restarted(pod: &Value) -> Value {
    let (state, last) = (running(ago("1s")), ended("Error", 1, ago("1h"), ago("2s")));
    let status = json!({"name": "app", "image": "app:1", "restartCount": 3, "state": state, "lastState": last});
    with(
        pod.clone(),
        json!({"metadata": {"resourceVersion": "99"}, "status": {"containerStatuses": [status]}}),
    )
}

fn change_at_random(yard: &mut Yard, random: &mut Rng) {
    let app = format!("app{}", random.u8(..3));
    let (name, node) = (format!("{app}-{}", random.u8(..4)), format!("a{}", random.u8(..5)));
    let new = pod(&name, &node, &format!("{}m", random.u32(1..20) * 100));
    let object: Value = match random.u8(..15) {
        0 => return yard.skip("7h"),
        1 => return yard.objects.retain(|it| it["metadata"]["name"] != name),
        2 => {
            return yard
                .objects
                .iter_mut()
                .filter(|it| it["metadata"]["name"] == name)
                .for_each(|it| *it = restarted(it));
        }
        3 => pdb(&app, &app, random.u32(..2)),
        4 => deployment(&app, random.u32(1..5)),
        5 => new.unready(ago("1h")).into(),
        6 => new.running_once().into(),
        7 => new.of_an_operator("db").succeeded(ago("1h")).into(),
        8 => new.of_an_operator("db").into(),
        9..12 => new.annotated(KEEP, "true").into(),
        12 => namespace(["shop", "other"][random.usize(..2)], random.u8(..3) == 0),
        _ => new.into(),
    };
    put(yard, object);
}

#[test]
fn a_review_that_calls_for_no_plan_leaves_what_a_plan_would_give() {
    let specs = [
        "expireAfter: 41d",
        "expireAfter: 30d",
        "expireAfter: 41d, underutilized: {after: 0s, below: 50%}",
        "empty: {after: 0s}, minNodes: 4",
    ];
    let mut counts = [0; 3];
    for seed in 0..70 {
        let mut random = Rng::with_seed(seed);
        let mut yard = Yard::new(
            &(policy("a", specs[random.usize(..specs.len())]) + &at_once("2")),
            nodes("a", 5),
        )
        .and([namespace("shop", false)]);
        for _ in 0..15 {
            change_at_random(&mut yard, &mut random);
        }
        let mut plan = yard.plan();
        for step in 0..25 {
            let (replan, _) =
                follow(&mut yard, &mut plan, |yard| change_at_random(yard, &mut random));
            counts[replan as usize] += 1;
            if replan == Replan::Never {
                assert_eq!(
                    verdicts(&plan, &yard),
                    verdicts(&yard.plan(), &yard),
                    "seed {seed}, step {step}"
                );
            } else {
                plan = yard.plan();
            }
        }
    }
    assert!(counts.iter().all(|it| *it > 200), "{counts:?} tests too little");
}

#[test]
fn the_indexes_of_a_cluster_that_has_changed_are_those_of_one_that_is_read_afresh() {
    for seed in 0..20 {
        let (mut random, mut yard) = (Rng::with_seed(seed), Yard::new("", nodes("a", 5)));
        let mut cluster = Cluster::default();
        for _ in 0..40 {
            change_at_random(&mut yard, &mut random);
            let fresh = yard.snapshot().cluster;
            let (copy, pods_of_the_copy) = (cluster.clone(), cluster.pod_count());
            for resource in Resource::all() {
                let wanted: Vec<_> = fresh.objects(resource).collect();
                for (_, namespace, name) in copy
                    .objects(resource)
                    .map(|it| it.address())
                    .filter(|it| wanted.iter().all(|own| own.address() != *it))
                {
                    cluster.remove(resource, &namespace, &name);
                }
                for object in wanted {
                    cluster.insert(object);
                }
            }
            assert_eq!(
                (cluster.pod_count(), copy.pods().count()),
                (fresh.pods().count(), pods_of_the_copy)
            );
            for node in fresh.nodes() {
                let on_it: Vec<_> = fresh
                    .pods()
                    .filter(|it| it.node.as_ref() == Some(&node.name))
                    .cloned()
                    .collect();
                assert_eq!(cluster.pods_on(&node.name), on_it, "seed {seed}");
            }
            for workload in fresh.pods().chain(copy.pods()).map(|it| fresh.workload_of(it)) {
                let own: Vec<_> =
                    fresh.pods().filter(|it| fresh.workload_of(it) == workload).collect();
                assert_eq!(
                    (cluster.pods_of(&workload), cluster.desired(&workload)),
                    (own, fresh.desired(&workload)),
                    "seed {seed}"
                );
            }
        }
    }
}
