//! Successors by NodeClaim, Karpenter's `Drifted`, and pools on which both would act.

use fixtures::cloud::pending;
use fixtures::karpenter::{TYPE, ZONE, claimed, drifted, node_pool};
use fixtures::objects::ago;
use fixtures::yard::{Yard, at_once, pod, policy, with};
use serde_json::{Value, json};
use sexton_api::wire;
use sexton_core::node::{self, Inventory, Step};

const ROLL: &str = "drift: {provider: true}, launch: {}";
const TYPES: &str = "instanceTypes: [{name: c4, allocatable: {cpu: 4, memory: 8Gi}, price: '0.4'}, {name: c2, allocatable: {cpu: 2, memory: 4Gi}, price: '0.2'}]";

/// Two nodes with a pod of three cores each, of which `a0` has drifted.
fn yard(spec: &str) -> Yard {
    let resources = policy("a", &format!("{spec}, provider: {{karpenter: {{}}}}")) + &at_once("1");
    let mut yard =
        Yard::new(&resources, [claimed("a0"), claimed("a1")].concat()).and([node_pool()]);
    yard.patch("claim-a0", drifted(ago("1h")));
    yard.and([pod("web-0", "a0", "3"), pod("web-1", "a1", "3")])
}

fn template(spec: &Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn requiring(key: &str, operator: &str, values: &[&str]) -> Value {
    template(&json!({"requirements": [{"key": key, "operator": operator, "values": values}]}))
}

fn first_claim(yard: &mut Yard) -> Value {
    let node_pool = serde_json::from_value(yard.get("general").clone()).unwrap();
    wire::node_claim(&node_pool, yard.plan().successors().next().unwrap().0).unwrap()
}

#[test]
fn a_drifted_nodes_successor_comes_first_and_is_shielded_until_the_node_has_gone() {
    let mut yard = yard(ROLL);
    assert_eq!(yard.verdicts(), ["a0 Remove Drifted"]);
    assert!(
        yard.message("a0").starts_with("Karpenter has called it Drifted (NodePoolDrifted) for 1h")
    );
    assert_eq!(yard.plan().decisions[0].judgement.action(), node::Action::Delete);
    yard.run_until("a0 Evicting");
    assert_eq!(
        yard.get("a-c4-0")["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"],
        "true"
    );
    yard.run(60);
    let order =
        ["joined a-c4-0", "evict web-0", "taken a0", "unshielded a-c4-0"].map(|it| yard.when(it));
    assert!(
        order.is_sorted() && yard.waiting_pods() == 0 && !yard.ledger.has_work(),
        "{:?}",
        yard.history
    );
    assert_eq!(
        yard.get("a-c4-0")["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"],
        Value::Null
    );
}

#[test]
fn the_shield_comes_off_when_the_drain_is_undone_or_the_policy_is_gone() {
    for resources in [
        String::new(),
        policy("a", &format!("{ROLL}, suspend: true, provider: {{karpenter: {{}}}}")),
    ] {
        let mut yard = yard(ROLL);
        yard.run(10).apply(&(resources + &at_once("1")));
        assert_eq!(yard.run(90).all("unshielded"), ["a-c4-0"]);
        assert!(yard.all("taken").is_empty() && !yard.ledger.has_work());
    }
}

#[test]
fn a_node_claim_is_of_the_template_as_it_is_now_and_fixes_the_machine() {
    let mut yard = yard(ROLL);
    yard.patch("a0", json!({"metadata": {"labels": {"image": "old", "team": "b"}}}));
    yard.patch("a1", json!({"metadata": {"labels": {"image": "old", "team": "b"}}}));
    let requirements = json!([
        {"key": TYPE, "operator": "In", "values": ["c2", "c4"], "minValues": 2},
        {"key": "team", "operator": "In", "values": ["a", "b"]},
        {"key": "tier", "operator": "In", "values": ["gold"]},
        {"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]},
    ]);
    let startup = json!([{"key": "cni", "effect": "NoSchedule"}]);
    yard.patch("general", template(&json!({"requirements": requirements, "startupTaints": startup, "terminationGracePeriod": "1h"})));
    let claim = first_claim(&mut yard);
    assert_eq!(
        claim["metadata"]["labels"],
        json!({"karpenter.sh/nodepool": "general", "lab.test/labclass": "default", "pool": "a", "team": "b", "tier": "gold"})
    );
    let of = |key: &str| -> Vec<_> {
        claim["spec"]["requirements"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["key"] == key)
            .collect()
    };
    assert_eq!(of(TYPE), [&json!({"key": TYPE, "operator": "In", "values": ["c4"]})]);
    assert_eq!(
        (&of(ZONE)[0]["values"], of("karpenter.k8s.aws/instance-generation")),
        (&json!(["east"]), vec![&requirements[3]])
    );
    assert_eq!(
        (&claim["spec"]["startupTaints"], &claim["spec"]["terminationGracePeriod"]),
        (&startup, &json!("1h"))
    );
    assert_eq!(claim["metadata"]["annotations"]["karpenter.sh/nodepool-hash"], "42");

    // What the template itself asks for is never Sexton's to take off.
    yard.patch("general", json!({"spec": {"template": {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}}}));
    assert_eq!(
        first_claim(&mut yard)["metadata"]["annotations"]["sexton.dev/shielded"],
        Value::Null
    );
}

#[test]
fn a_node_pool_that_could_not_give_the_successor_says_why() {
    let limited = |name: &str, limit: Value, used: &str| json!({"spec": {"limits": {name: limit}}, "status": {"resources": {name: used}}});
    for (patch, why) in [
        (json!({"spec": {"replicas": 2}}), "it has a fixed number of replicas"),
        (json!({"metadata": {"generation": 2}}), "Karpenter has yet to see its latest change"),
        (json!({"metadata": {"annotations": null}}), "Karpenter has yet to see its latest change"),
        (json!({"metadata": {"deletionTimestamp": ago("1m")}}), "it is being deleted"),
        (json!({"status": {"conditions": []}}), "it is not Ready"),
        (requiring(TYPE, "NotIn", &["c4"]), "it allows none of the instance types"),
        (requiring(ZONE, "In", &["west"]), "it allows none of the instance types"),
        (requiring("team", "Exists", &[]), "it allows none of the instance types"),
        (requiring(TYPE, "Like", &["c4"]), "it allows none of the instance types"),
        (
            template(&json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]})),
            "no offering has room for its pods",
        ),
        (limited("cpu", json!(11), "8"), "the NodePool general is at its limit for cpu"),
        (limited("nodes", json!("2"), "2"), "the NodePool general is at its limit for nodes"),
        (limited("cpu", json!("lots"), "8"), "its limits cannot be read"),
    ] {
        let mut yard = yard(ROLL);
        yard.patch("general", patch.clone());
        assert!(
            yard.removals().is_empty() && yard.message("a0").contains(why),
            "{patch}: {}",
            yard.message("a0")
        );
    }
    let mut yard = yard(ROLL);
    yard.patch("general", limited("cpu", json!(12), "8"));
    assert_eq!(yard.removals(), ["a0"]);
}

#[test]
fn successors_that_are_planned_together_share_a_node_pools_limit() {
    let mut yard = yard(ROLL);
    yard.apply(&(policy("a", &format!("{ROLL}, provider: {{karpenter: {{}}}}")) + &at_once("2")));
    yard.patch("claim-a1", drifted(ago("1h")));
    assert_eq!(yard.removals().len(), 2);
    yard.patch(
        "general",
        json!({"spec": {"limits": {"cpu": 12}}, "status": {"resources": {"cpu": "8"}}}),
    );
    assert_eq!(yard.run(15).all("started").len(), 1);
}

#[test]
fn listed_types_are_offered_in_each_zone_and_let_a_node_go_for_a_cheaper_one() {
    let mut moved = yard(&format!("drift: {{provider: true}}, launch: {{{TYPES}}}"));
    moved.patch("general", requiring(ZONE, "In", &["west"]));
    assert_eq!(moved.plan().successors().next().unwrap().0.offering, "general/c4/west");

    let mut small = yard(&format!("underutilized: {{after: 0s}}, launch: {{{TYPES}}}"));
    small.delete("web-0");
    let mut small = small.and([pod("api-0", "a0", "1500m"), pod("api-1", "a1", "100m")]);
    assert_eq!(
        (small.run(90).all("started"), small.all("taken")),
        (vec!["c2".to_owned()], vec!["a0".to_owned()])
    );
}

#[test]
fn pods_that_fit_nowhere_are_left_to_karpenter() {
    let yard = yard(ROLL).and(pending("big", 2, "3", &json!({})));
    assert!(yard.launches().is_empty() && yard.plan().pools["a"].warnings.is_empty());
}

#[test]
fn a_node_claim_that_is_deleted_or_never_joins_ends_its_launch_and_no_pod_moves() {
    for is_deleted in [true, false] {
        let mut yard = yard("drift: {provider: true}, launch: {timeout: 1m}");
        yard.cloud.quirks = json!({"c4": null});
        yard.run(5);
        let claim = wire::node_claim_name(&yard.ledger.launches()[0]);
        if is_deleted {
            yard.delete(&claim);
        }
        yard.run(if is_deleted { 20 } else { 80 });
        assert!(
            !yard.ledger.has_work()
                && yard.all("evict").is_empty()
                && !yard.names("NodeClaim").contains(&&*claim)
        );
        let why = if is_deleted { "its NodeClaim was deleted" } else { "no node joined in 1m" };
        assert!(yard.message("a0").contains(why), "{}", yard.message("a0"));
    }
}

#[test]
fn a_drain_waits_while_the_node_claims_cannot_be_read_and_ends_if_the_drift_is_over() {
    let mut yard = yard(ROLL);
    yard.run_until("a0 Evicting");
    let mut restarted = yard.snapshot();
    for inventory in restarted.nodes.as_mut().unwrap().inventories.values_mut() {
        *inventory = Err(Inventory::UNREAD.into());
    }
    let plan = yard.with_inputs(&restarted, node::plan);
    assert_eq!(
        (&plan.drains.progress[0].step, plan.drains.requests.len(), plan.drains.consults.len()),
        (&Step::Wait, 0, 1)
    );

    yard.patch("claim-a0", claimed("a0")[1].clone());
    assert_eq!(yard.run(5).all("undone"), ["a0: it is no longer Drifted"]);
}

#[test]
fn only_a_successor_that_was_made_outdated_halts_the_roll() {
    // When it was found to have drifted, and whether a later NodeClaim has not.
    for (since, has_a_later, halts) in
        [("590s", false, true), ("9m", false, false), ("590s", true, false)]
    {
        let mut yard = yard(ROLL);
        yard.run(90).skip("10m");
        let claim = yard
            .names("NodeClaim")
            .into_iter()
            .find(|it| it.starts_with("general-"))
            .unwrap()
            .to_owned();
        let made = json!({"metadata": {"creationTimestamp": ago("10m")}});
        yard.patch(&claim, with(drifted(ago(since)), made));
        if has_a_later {
            yard.patch("claim-a1", json!({"metadata": {"creationTimestamp": ago("1m")}}));
        }
        assert_eq!(
            yard.removals().is_empty(),
            halts,
            "{since} {has_a_later} {:?}",
            yard.verdicts()
        );
    }
}

#[test]
fn a_plan_says_for_which_reasons_karpenter_would_act_too() {
    let all =
        "drift: {provider: true}, empty: {after: 1m}, underutilized: {after: 1m}, expireAfter: 30d";
    let disruption = |it: Value| json!({"spec": {"disruption": it}});
    for (spec, patch, expected) in [
        (all, json!({}), None),
        (
            all,
            disruption(json!({"budgets": [{"nodes": "10%"}]})),
            Some("as Empty or Underutilized or Drifted,"),
        ),
        (all, disruption(json!({"budgets": [{"nodes": "10%"}, {"nodes": "0%"}]})), None),
        (
            all,
            disruption(
                json!({"budgets": [{"nodes": "0", "schedule": "@daily", "duration": "1h"}]}),
            ),
            Some("as Empty or"),
        ),
        (
            all,
            disruption(json!({"budgets": [{"nodes": "0", "reasons": ["Empty", "Underutilized"]}]})),
            Some("as Drifted,"),
        ),
        (all, disruption(json!({"budgets": [], "consolidateAfter": "Never"})), Some("as Drifted,")),
        (
            all,
            disruption(json!({"budgets": [], "consolidationPolicy": "WhenEmpty"})),
            Some("as Empty or Drifted,"),
        ),
        ("expireAfter: 30d", disruption(json!({"budgets": []})), None),
        (all, template(&json!({"expireAfter": null})), Some("after 30d and outside any budget")),
        (all, template(&json!({"expireAfter": "721h"})), None),
    ] {
        let mut yard = yard(spec);
        yard.patch("general", patch.clone());
        let warnings = yard.plan().pools["a"].warnings.clone();
        assert_eq!(warnings.len(), usize::from(expected.is_some()), "{patch} {warnings:?}");
        assert!(warnings.iter().all(|it| it.contains(expected.unwrap())), "{patch} {warnings:?}");
    }
}

#[test]
fn a_drain_whose_room_is_taken_midway_gets_a_node_claim_though_no_pod_is_pending() {
    let mut yard = yard(ROLL).and(claimed("a2"));
    yard.run_until("a0 Evicting");
    let mut yard = yard.and([pod("late-0", "a2", "3")]);
    assert_eq!((yard.run(90).all("started").len(), yard.all("taken")), (1, vec!["a0".to_owned()]));
}

#[test]
fn an_empty_node_stays_if_a_drain_turns_out_to_need_it() {
    let mut yard = yard("drift: {provider: true}").and(claimed("a2")).and(claimed("a3"));
    yard.run_until("a0 Evicting");
    // A freeze holds its pod back meanwhile.
    let spec =
        "drift: {provider: true}, empty: {after: 0s}, minNodes: 2, provider: {karpenter: {}}";
    let resources = policy("a", spec) + &at_once("2");
    yard.apply(&(resources.clone() + &fixtures::budget("limits: [{max: 0, reasons: [Drifted]}]")));
    yard.run(2);
    let (empty, other) = if yard.stages().iter().any(|it| it.starts_with("a2")) {
        ("a2", "a3")
    } else {
        ("a3", "a2")
    };
    let mut yard = yard.and([pod("late-0", other, "3")]);
    let undone = yard.run(10).all("undone");
    assert_eq!(
        undone,
        [format!(
            "{empty}: the pod shop/web-0, of a node that is being replaced, may need its room"
        )]
    );
    yard.apply(&resources);
    assert_eq!(yard.run(30).all("taken"), ["a0"]);
}

#[test]
fn an_underused_node_whose_pods_lose_their_room_midway_is_soon_back_in_service() {
    let mut yard = yard("underutilized: {after: 0s}");
    yard.delete("web-1");
    let mut yard = yard.and([pod("api-0", "a1", "100m"), pod("api-1", "a1", "100m")]);
    yard.run_until("a0 Evicting");
    let mut yard = yard.and([pod("late-0", "a1", "3")]);
    assert!(yard.run(55).all("undone").is_empty());
    assert!(yard.run(10).all("undone")[0].starts_with("a0: the pod shop/web-0: it fits nowhere"));
}
