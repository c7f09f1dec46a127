//! What the planner does with extenders' answers, and while it lacks them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fixtures::cloud::offering;
use fixtures::yard::{Yard, at_once, node, nodes, pod, policy};
use serde_json::{Value, json};
use sexton_core::fit::Opinion;
use sexton_core::node::{self, Plan, Question};
use sexton_core::time::Duration;

const GPU: &str = "example.com/gpu";

fn passing(yard: &Yard, question: &Question) -> Opinion {
    let (refused, scores, offered) = (BTreeMap::new(), BTreeMap::new(), question.nodes.clone());
    Opinion { asked: yard.now, offered, refused, failed: None, scores }
}

/// With one extender, which counts GPUs alone and answers each question as `answer` does.
fn plan(yard: &Yard, answer: impl Fn(&Question) -> Option<Opinion>) -> Plan {
    let mut snapshot = yard.snapshot();
    let extenders = &mut snapshot.nodes.as_mut().unwrap().fleet.extenders;
    (extenders.interests, extenders.ignored) = (vec![vec![GPU.into()]], vec![GPU.into()]);
    let first = yard.with_inputs(&snapshot, node::plan);
    let questions = first.drains.questions.iter().chain(&first.questions);
    let opinions = questions.filter_map(|it| Some((it.subject.clone(), answer(it)?)));
    snapshot
        .nodes
        .as_mut()
        .unwrap()
        .fleet
        .extenders
        .opinions
        .extend(opinions.into_iter().map(|(subject, it)| (subject, it.into())));
    yard.with_inputs(&snapshot, node::plan)
}

fn reasons(plan: &Plan) -> Vec<String> {
    let all = plan.decisions.iter();
    all.map(|it| format!("{} {}", it.node.meta.name, it.judgement.verdict.reason())).collect()
}

fn gpu_pod(name: &str, node: &str) -> Value {
    let containers = json!([{"name": "app", "resources": {"requests": {"cpu": "1", GPU: "1"}}}]);
    pod(name, node, "1").with(json!({"spec": {"containers": containers}})).into()
}

fn yard(spec: &str, others: usize) -> Yard {
    let resources = policy("a", &format!("expireAfter: 1d{spec}")) + &at_once("1");
    Yard::new(&resources, nodes("z", others)).and([node("a0"), gpu_pod("ml-0", "a0")])
}

#[test]
fn a_node_that_waits_for_an_answer_keeps_its_place_in_the_line() {
    let yard = yard("", 1).and([node("a1"), pod("web-0", "a1", "1").into()]);
    assert_eq!(reasons(&plan(&yard, |_| None)), ["a0 AskingExtenders", "a1 AskingExtenders"]);
    assert_eq!(reasons(&plan(&yard, |it| Some(passing(&yard, it))))[0], "a0 Matched");
}

#[test]
fn an_answer_is_good_for_one_pod_to_a_node_unless_the_node_says_how_much_it_has() {
    for (others, listed, expected) in [
        (1, None, "NoRoom"),
        (2, None, "Matched"),
        (1, Some("2"), "Matched"),
        (1, Some("1"), "NoRoom"),
    ] {
        let mut yard = yard("", others).and([gpu_pod("ml-1", "a0")]);
        yard.patch("z0", json!({"status": {"allocatable": {GPU: listed}}}));
        let plan = plan(&yard, |it| Some(passing(&yard, it)));
        assert_eq!(reasons(&plan), [format!("a0 {expected}")], "{others} {listed:?}");
    }
}

#[test]
fn only_replicas_of_one_template_share_a_question() {
    for (kind, expected) in [("ReplicaSet", 1), ("StatefulSet", 2)] {
        let mut yard = yard("", 2).and([gpu_pod("ml-1", "a0")]);
        for name in ["ml-0", "ml-1"] {
            yard.get(name)["metadata"]["ownerReferences"][0]["kind"] = kind.into();
        }
        assert_eq!(plan(&yard, |_| None).questions.len(), expected);
    }
}

#[test]
fn the_pods_of_a_broken_node_are_asked_about_only_while_another_needs_the_room() {
    for (spec, expected) in [("expireAfter: 1d", 1), ("expireAfter: 9000d", 0)] {
        let mut yard =
            Yard::new(&policy("a", spec), nodes("z", 2)).and([node("a0"), gpu_pod("ml-0", "z0")]);
        yard.patch("z0", json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
        assert_eq!(plan(&yard, |_| None).questions.len(), expected, "{spec}");
    }
}

#[test]
fn a_filter_that_fails_launches_no_successor() {
    let yard = yard(", launch: {}", 0).selling([offering("medium", 4, "0.1")]);
    let failing =
        |it: &Question| Some(Opinion { failed: Some("it is down".into()), ..passing(&yard, it) });
    assert_eq!(plan(&yard, |it| Some(passing(&yard, it))).successors().count(), 1);
    assert_eq!(reasons(&plan(&yard, failing)), ["a0 NoRoom"]);
}

#[test]
fn no_pod_is_evicted_on_an_old_answer_or_for_a_node_that_was_not_asked_about() {
    let mut yard = yard(", launch: {}", 0).selling([offering("medium", 4, "0.1")]);
    yard.get("ml-0")["spec"]["containers"][0]["resources"]["requests"] = json!({"cpu": "1"});
    yard.run_until("a0 Evicting");
    yard.run(1).skip("2m");
    *yard.get("ml-0") = gpu_pod("ml-0", "a0");
    yard.patch("a-medium-0", json!({"status": {"allocatable": {GPU: "1"}}}));
    let evicts = |change: &dyn Fn(&mut Opinion)| {
        let answer = |it: &Question| {
            let mut opinion = passing(&yard, it);
            change(&mut opinion);
            Some(opinion)
        };
        plan(&yard, answer).drains.progress[0].message.contains("is left; waiting for")
    };
    assert!(evicts(&|_| ()));
    assert!(!evicts(&|it| it.asked = it.asked - Duration::seconds(61)));
    assert!(!evicts(&|it| it.offered = Arc::default()));
}

#[test]
fn an_extender_that_answers_with_one_node_is_offered_only_nodes_that_are_of_use() {
    let only_the_first = |yard: &Yard, question: &Question| {
        let refused = question.nodes.iter().skip(1).map(|it| (it.clone(), "not the best".into()));
        Some(Opinion { refused: refused.collect(), ..passing(yard, question) })
    };
    let yard = yard("", 2).and([pod("big-0", "z0", "3500m")]);
    let plan = plan(&yard, |it| only_the_first(&yard, it));
    assert_eq!(plan.decisions[0].pods[0].destination.as_deref(), Some("z1"));
}
