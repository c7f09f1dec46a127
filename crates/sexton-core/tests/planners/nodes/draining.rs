//! The drain's state machine.

use fixtures::objects::{ago, later, pdb};
use fixtures::yard::{Yard, at_once, budget, node, nodes, pod, policy, unready};
use serde_json::{Value, json};
use sexton_core::model::marks;
use sexton_core::model::marks::LEAVING_TAINT;
use sexton_core::node::{self, Answer, Planner, Step};
use sexton_core::pause::Pause;
use sexton_core::time::Duration;

pub(super) const DRIFT: &str = "drift: {osImage: Lab OS 2}";
pub(super) const REPAIR: &str =
    "repair: {conditions: [{type: Ready, status: Unknown, for: 30m}], maxUnhealthy: 50%}";

pub(super) fn upgraded() -> Value {
    json!({"status": {"nodeInfo": {"osImage": "Lab OS 2"}}})
}

/// `a0` with the pod `web-0`, and `z0` with room for it.
pub(super) fn one_node(spec: &str) -> Yard {
    Yard::new(&policy("a", spec), [node("a0"), node("z0")]).and([pod("web-0", "a0", "1")])
}

pub(super) fn is_unmarked(yard: &mut Yard, node: &str) -> bool {
    let node = yard.get(node);
    node["spec"]["taints"] == json!([])
        && node["metadata"]["labels"][marks::UNLISTED_LABEL].is_null()
}

#[test]
fn a_drain_takes_ordinary_pods_then_critical_ones_then_its_own() {
    let mut yard = one_node(DRIFT).and([
        pod("sexton-0", "a0", "0").label("app.kubernetes.io/name", "sexton"),
        pod("dns-0", "a0", "0").in_namespace("kube-system"),
        pod("agent-0", "a0", "0").owned_by("DaemonSet", "agent"),
        pod("done-0", "a0", "0").succeeded(ago("1h")),
        pod("stuck-0", "a0", "0").terminating(ago("2m")),
        pod("slow-0", "a0", "0").terminating(later("1m")),
    ]);
    yard.run(30);
    assert_eq!(yard.all("evict"), ["web-0"]);
    assert_eq!(
        yard.message("a0"),
        "Evicting: 3 pods are left; waiting for the pod shop/slow-0 to go"
    );
    assert_eq!(yard.get("a0")["metadata"]["labels"][marks::UNLISTED_LABEL], "sexton");
    yard.delete("slow-0");
    yard.run(10);
    let lines: Vec<_> = yard.history.iter().map(|(_, line)| line.as_str()).collect();
    assert_eq!(lines, ["began a0", "evict web-0", "evict dns-0", "evict sexton-0", "taken a0"]);
    assert!(yard.when("evict dns-0") < yard.when("evict sexton-0") && yard.stages().is_empty());
}

#[test]
fn whatever_would_have_kept_a_node_undoes_its_drain_at_every_stage() {
    type Change = fn(&mut Yard);
    let changes: [(&str, Change); 12] = [
        ("its policy is deleted", |yard| yard.apply("")),
        ("its policy is suspended", |yard| {
            yard.apply(&policy("a", "drift: {osImage: Lab OS 2}, suspend: true"))
        }),
        ("its policy is a dry run", |yard| {
            yard.apply(&policy("a", "drift: {osImage: Lab OS 2}, dryRun: true"))
        }),
        ("its policy has another provider", |yard| {
            yard.apply(&policy("a", "drift: {osImage: x}, dryRun: false, provider: {cordon: {}}"))
        }),
        ("its pool would have fewer", |yard| {
            yard.apply(&policy("a", "drift: {osImage: Lab OS 2}, minNodes: 1"))
        }),
        ("the budget nodes allows 0", |yard| {
            yard.apply(
                &(policy("a", DRIFT)
                    + &budget(
                        "limits: [{max: 1, per: 1d}, {max: 0, until: '2026-12-25T13:00:00Z'}]",
                    )),
            )
        }),
        ("all removals are paused", |yard| {
            yard.pause = Some(Pause { since: None, until: None, reason: None })
        }),
        ("it is no longer Drifted", |yard| yard.patch("a0", upgraded())),
        ("its policy no longer selects it", |yard| {
            yard.patch("a0", json!({"metadata": {"labels": {"pool": "z"}}}))
        }),
        ("sexton.dev/keep on the node", |yard| {
            yard.patch("a0", json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}))
        }),
        ("it is not Ready", |yard| yard.patch("a0", unready("Unknown", ago("1s")))),
        ("the pod shop/ci: karpenter.sh/do-not-disrupt", |yard| {
            yard.objects
                .push(pod("ci", "a0", "0").annotated("karpenter.sh/do-not-disrupt", "true").into());
        }),
    ];
    for stage in ["Tainting", "Checking", "Evicting", "Detaching", "Releasing"] {
        for (why, change) in changes {
            let mut yard = one_node(DRIFT);
            yard.run_until(&format!("a0 {stage}"));
            let evicted = yard.all("evict");
            change(&mut yard);
            yard.run(1).apply("");
            yard.run(3);
            assert!(
                yard.all("undone a0:").concat().starts_with(why),
                "{stage}, {why}: {:?}",
                yard.history
            );
            assert_eq!(
                (yard.all("taken"), yard.all("evict"), yard.stages()),
                (vec![], evicted, vec![]),
                "{stage}, {why}"
            );
            assert!(stage == "Tainting" || is_unmarked(&mut yard, "a0"), "{stage}, {why}");
        }
    }
}

#[test]
fn taking_the_taint_off_by_hand_ends_a_drain() {
    let mut yard = one_node(DRIFT).and([pod("slow-0", "a0", "0").terminating(later("5m"))]);
    yard.run(20).taint("a0", LEAVING_TAINT, None);
    assert_eq!(yard.run(5).verdicts(), ["a0 Defer Drifted BackedOff"]);
    assert!(is_unmarked(&mut yard, "a0"));
}

#[test]
fn past_its_timeout_a_drain_backs_out_says_why_and_is_left_alone_longer_each_time() {
    let spec = "drift: {osImage: Lab OS 2}, drain: {timeout: 10m}";
    let mut yard = one_node(spec).and([pdb("web", "web", 1)]);
    for rest in ["15m", "30m"] {
        yard.run_until("a0 Checking");
        yard.patch("web", pdb("web", "web", 0));
        yard.run(10).skip("10m");
        let until = yard.now + rest.parse::<Duration>().unwrap();
        yard.run(4).patch("web", pdb("web", "web", 1));
        let why = "its drain timed out after 10m: the pod shop/web-0: the PodDisruptionBudget web allows no more disruptions; 1 pod is left";
        assert_eq!(yard.message("a0"), format!("it is left alone until {until}: {why}"));
        assert!(is_unmarked(&mut yard, "a0") && yard.all("evict").is_empty());
        yard.now = until - Duration::seconds(1);
    }
    // A change to the policy may be the cure.
    yard.apply(&policy("a", DRIFT));
    assert_eq!(yard.removals(), ["a0"]);
}

#[test]
fn force_deletes_what_a_pdb_holds_but_only_after_the_timeout() {
    let mut yard = one_node("drift: {osImage: Lab OS 2}, drain: {timeout: 10m, force: true}")
        .and([pdb("web", "web", 0)]);
    assert_eq!(
        yard.plan().decisions[0].pods[0].overrides.as_ref().unwrap().code(),
        "PodDisruptionBudget"
    );
    yard.run(20).skip("9m");
    assert_eq!(yard.run(20).history.len(), 1);
    yard.run(30);
    assert_eq!((yard.when("delete web-0"), yard.all("taken")), (later("10m"), vec!["a0".into()]));
}

#[test]
fn a_pod_whose_room_has_been_taken_meanwhile_is_not_evicted() {
    let mut yard = one_node(DRIFT);
    yard.run_until("a0 Evicting");
    yard.objects.push(pod("hog", "z0", "4").into());
    assert!(yard.run(10).all("evict").is_empty());
    assert_eq!(
        yard.message("a0"),
        "Evicting: 1 pod is left; the pod shop/web-0: it fits nowhere: too little cpu (1 node)"
    );
    yard.delete("hog");
    assert_eq!(yard.run(10).all("taken"), ["a0"]);
}

#[test]
fn a_replacement_that_comes_back_is_not_evicted_again() {
    let tolerant = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
    for (drain, patch, taken) in
        [("surge: false", json!({}), 0), ("allow: [Tolerating]", tolerant, 1)]
    {
        let mut yard = one_node(&format!("{DRIFT}, drain: {{{drain}}}"));
        yard.patch("web-0", patch);
        yard.run_until("a0 Evicting");
        yard.run(2).patch("web-0+", json!({"spec": {"nodeName": "a0"}}));
        yard.run(10);
        assert_eq!(
            (yard.all("evict").len(), yard.all("taken").len(), yard.all("undone").len()),
            (1, taken, 1 - taken)
        );
    }
}

#[test]
fn evictions_spend_pod_budgets_under_the_nodes_reason_ahead_of_pod_policies() {
    let limits = fixtures::budget(
        "limits: [{max: 1, per: 1m}, {max: 0, reasons: [old], until: '2026-12-25T12:00:09Z'}]",
    );
    let rival = fixtures::policy(
        "scope: {namespaces: [ci]}, rules: [{name: old, olderThan: 1d}], allow: [LastReplica]",
    );
    let mut yard =
        one_node(DRIFT).and([pod("api-0", "a0", "0"), pod("old-0", "z0", "0").in_namespace("ci")]);
    yard.apply(&(policy("a", DRIFT) + &limits + &rival));
    yard.run(150);
    assert_eq!(yard.all("evict"), ["api-0", "web-0", "old-0"]);
    assert!(yard.when("evict web-0") - yard.when("evict api-0") >= Duration::minutes(1));
}

#[test]
fn contested_slots_go_round_the_pools() {
    let resources = policy("a", "empty: {after: 0s}") + &policy("b", DRIFT) + &at_once("1");
    let mut yard = Yard::new(&resources, nodes("a", 3)).and(nodes("b", 2));
    assert_eq!(yard.run(70).all("began"), ["a0", "b0", "a1", "b1", "a2"]);
}

#[test]
fn a_successor_that_is_born_drifted_halts_drift_and_nothing_else() {
    let mut yard = Yard::new(&policy("a", DRIFT), nodes("a", 3));
    yard.successor = json!({});
    for _ in 0..4 {
        yard.run(30).skip("20h");
    }
    assert_eq!(yard.all("taken"), ["a0"]);
    assert!(yard.verdicts().iter().all(|it| it.ends_with("Block Drifted BornDrifted")));
    yard.apply(&policy("a", "drift: {osImage: Lab OS 2}, expireAfter: 30d"));
    assert_eq!(yard.verdicts()[0], "a1 Remove Expired");
    yard.apply(&policy("a", "drift: {osImage: Lab OS 3}"));
    assert_eq!(yard.removals(), ["a1"]);
}

#[test]
fn a_node_that_its_provider_may_have_is_never_put_back() {
    let mut yard = one_node(DRIFT).and([node("a1")]);
    let mut answers = [Answer::Unknown("timed out".into())].into_iter();
    yard.provider = Box::new(move |_| answers.next().unwrap_or(Answer::Failed("refused".into())));
    yard.run(200);
    assert_eq!(yard.stages(), ["a1 Releasing"]);
    let calls = yard.all("asked").len();
    yard.apply("");
    yard.provider =
        Box::new(|_| panic!("with its policy gone, it must not be asked for a removal"));
    yard.run(60).skip("1h");
    assert_eq!(yard.run(60).stages(), ["a1 Overdue"]);
    assert!(calls > 5 && yard.all("undone").is_empty() && !is_unmarked(&mut yard, "a1"));
    // Its slot is free, its pool is backed off, and a person can have it back.
    yard.apply(&policy("a", DRIFT));
    assert_eq!(yard.verdicts(), ["a1 Defer Drifted InProgress", "a0 Defer Drifted BackedOff"]);
    yard.taint("a1", LEAVING_TAINT, None);
    assert!(yard.run(3).stages().is_empty() && is_unmarked(&mut yard, "a1"));
}

#[test]
fn another_controllers_drain_is_undone_only_once_that_has_gone_silent() {
    let mut yard = one_node(DRIFT).and([pod("slow-0", "a0", "0").terminating(later("30m"))]);
    yard.run(300);
    let step = |yard: &Yard| {
        let planner = Planner { from_files: true, instance: "another" };
        yard.with_inputs(&yard.snapshot(), |it| node::progress(node::Inputs { planner, ..it }))
            .progress
            .remove(0)
            .step
    };
    assert_eq!(step(&yard), Step::Wait);
    yard.skip("1m");
    assert!(matches!(step(&yard), Step::BackOut(it) if it.why == "no controller has its policy"));
}

#[test]
fn a_consolidation_is_undone_if_it_is_no_longer_one_or_leaves_a_pod_waiting() {
    let mut yard = one_node("underutilized: {after: 0s, below: 50%}");
    yard.run_until("a0 Checking");
    yard.objects.push(pod("large", "a0", "2").into());
    assert_eq!(yard.run(9).all("undone"), ["a0: it is no longer Underutilized"]);

    // The scheduler puts something else where the plan had the replacement.
    let mut yard = one_node("underutilized: {after: 0s}");
    yard.run_until("a0 Detaching");
    yard.patch("web-0+", json!({"spec": {"nodeName": null}}));
    yard.objects.push(pod("hog", "z0", "4").into());
    let why =
        "a0: the pod shop/web-0+: it is waiting for a node, and only this one would have room";
    assert_eq!((yard.run(9).all("undone"), yard.all("taken")), (vec![why.into()], vec![]));
}

#[test]
fn nodes_whose_pods_fit_in_only_one_order_do_not_go_together() {
    let pods = [
        pod("small", "a0", "2"),
        pod("large", "a1", "3"),
        pod("x", "z0", "1"),
        pod("y", "z1", "2"),
    ];
    let mut yard =
        Yard::new(&(policy("a", "underutilized: {after: 0s}") + &at_once("2")), nodes("a", 2))
            .and(nodes("z", 2))
            .and(pods);
    yard.patch("a1", json!({"status": {"allocatable": {"cpu": "64"}}}));

    assert_eq!(yard.removals(), ["a0"]);
    assert_eq!((yard.run(15).all("taken").len(), yard.all("undone")), (1, vec![]));
}

#[test]
fn a_controller_that_was_away_is_no_fault_of_the_node() {
    for stage in ["a0 Tainting", "a0 Checking"] {
        let mut yard = one_node(DRIFT);
        yard.run_until(stage);
        yard.skip("2h");
        assert_eq!((yard.run(20).all("undone").len(), yard.all("taken")), (1, vec!["a0".into()]));
    }
}

#[test]
fn a_forced_drain_that_cannot_leave_the_load_balancers_ends_too() {
    let mut yard = one_node("drift: {osImage: Lab OS 2}, drain: {timeout: 10m, force: true}");
    yard.run_until("a0 Evicting");
    yard.skip("21m");
    assert_eq!(
        yard.run(1).all("undone"),
        ["a0: its drain timed out after 10m: taking it out of load balancers"]
    );
}

#[test]
fn a_stale_view_does_not_undo_a_repair_that_is_past_its_deadline() {
    let mut yard = one_node(&format!("{REPAIR}, drain: {{timeout: 1m}}"));
    yard.patch("a0", unready("Unknown", ago("1h")));
    yard.run_until("a0 Evicting");
    yard.skip("2m");
    let mut snapshot = yard.snapshot();
    snapshot.nodes.as_mut().unwrap().fleet.lost.insert(sexton_core::fit::Part::CsiNodes);
    assert_eq!(yard.with_inputs(&snapshot, node::progress).progress[0].step, Step::Wait);
}

#[test]
fn the_taints_of_a_policy_that_no_controller_has_come_off_in_the_end() {
    let mut yard = one_node("drift: {osImage: Lab OS 2}, steer: true, minNodes: 1");
    yard.run(200).apply("");
    let steer = |yard: &Yard| {
        let planner = Planner { from_files: true, instance: "another" };
        yard.with_inputs(&yard.snapshot(), |it| {
            yard.ledger.clone().steer(&node::Plan::default(), node::Inputs { planner, ..it })
        })
    };
    assert_eq!(steer(&yard), []);
    yard.skip("5m");
    assert_eq!(steer(&yard), [("a0".into(), false)]);
}

#[test]
fn a_node_that_its_provider_has_gets_its_taint_back() {
    let mut yard = one_node(DRIFT);
    yard.provider = Box::new(|_| Answer::Unknown("silence".into()));
    yard.run(20);
    let called = yard.ledger.retirements()[0].clone();
    yard.ledger.answer(&called, &Answer::Taken, true, yard.now);
    yard.taint("a0", LEAVING_TAINT, None);
    assert_eq!(yard.run(2).get("a0")["spec"]["taints"][0]["key"], LEAVING_TAINT);
    assert_eq!(yard.stages(), ["a0 Released"]);
}
