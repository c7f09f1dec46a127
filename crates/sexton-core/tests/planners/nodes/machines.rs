//! What Machines, NodeClaims and Cluster API's labels say of a node.

use fixtures::machines::{group, on_offer};
use fixtures::objects::{ago, condition};
use fixtures::yard::{Yard, at_once, node, pod, policy, unready, with};
use serde_json::{Value, json};

const EXPIRY: &str = "expireAfter: 30d";

/// Two groups, of `a0` and of `a1`, which is young.
fn yard(spec: &str, most: &str) -> Yard {
    let resources =
        policy("a", &format!("{spec}, provider: {{clusterAPI: {{}}}}")) + &at_once(most);
    let mut yard = Yard::new(&resources, group("md", &json!({}), &["a0"])).and(group(
        "other",
        &json!({}),
        &["a1"],
    ));
    yard.patch("a1", json!({"metadata": {"creationTimestamp": ago("1d")}}));
    yard
}

fn says(kind: &str, status: &str, since: &str) -> Value {
    json!({"status": {"conditions": [condition(kind, status, ago(since))]}})
}

#[test]
fn a_machine_that_another_is_deleting_or_updating_uses_the_budget_and_is_no_room() {
    for patch in
        [json!({"metadata": {"deletionTimestamp": ago("1m")}}), says("Updating", "True", "1m")]
    {
        let mut empty = yard(EXPIRY, "1");
        assert_eq!(empty.verdicts()[0], "a0 Remove Expired");
        empty.patch("m-a1", patch.clone());
        assert!(empty.verdicts().contains(&"a0 Defer Expired Budget".into()), "{patch}");

        let mut busy = yard(EXPIRY, "2").and([pod("web-0", "a0", "1")]);
        assert_eq!(busy.removals(), ["a0"]);
        busy.patch("m-a1", patch.clone());
        assert!(busy.verdicts().contains(&"a0 Block Expired NoRoom".into()), "{patch}");
        // Or else nothing would show when that is over.
        assert_eq!(busy.plan().consults.len(), 1);
    }
}

#[test]
fn a_group_is_rolling_out_while_two_of_its_sets_have_or_want_machines() {
    for (replicas, expected) in [(0, "a0 Remove Empty"), (1, "a0 Defer Empty RolloutInProgress")] {
        let mut yard = yard("empty: {after: 0s}", "2");
        let next =
            json!({"metadata": {"name": "next", "uid": "next"}, "spec": {"replicas": replicas}});
        let next = with(yard.get("md-set").clone(), next);
        assert!(yard.and([next]).verdicts().contains(&expected.into()));
    }
}

#[test]
fn a_pool_whose_replacements_do_not_come_loses_one_budget_of_nodes_and_no_more() {
    let resources = policy("a", "expireAfter: 30d, provider: {clusterAPI: {}}") + &at_once("2");
    let mut yard = Yard::new(&resources, group("md", &json!({}), &["a0", "a1", "a2", "a3"]));
    assert_eq!(yard.run(200).all("taken"), ["a0", "a1"]);
    assert!(
        yard.message("a2")
            .ends_with("wants 4 Machines and has 2 with a node, so a replacement may not come")
    );
}

#[test]
fn a_machine_that_is_set_aside_is_not_repaired_even_if_that_has_begun() {
    let aside = json!({"metadata": {"annotations": {"cluster.x-k8s.io/skip-remediation": ""}}});
    let mut broken = yard("repair: {conditions: [{type: Ready, status: 'False', for: 1m}]}", "1");
    broken.patch("a0", unready("False", ago("1h")));
    broken.run_until("a0 Tainting");
    broken.patch("m-a0", aside.clone());
    assert!(broken.run(60).all("taken").is_empty());
    assert_eq!(broken.verdicts(), ["a0 Block Unhealthy Provider"]);

    let mut expired = yard(EXPIRY, "1");
    expired.patch("m-a0", aside);
    assert_eq!(expired.removals(), ["a0"]);
}

#[test]
fn a_pods_drain_label_keeps_its_node_or_leaves_it_to_go_with_it() {
    for (value, evicted, taken) in [
        ("wait-completed", 0, 0),
        ("WaitCompleted", 0, 0),
        ("skip", 0, 1),
        ("Skip", 0, 1),
        ("unknown", 1, 1),
    ] {
        let label = json!({"metadata": {"labels": {"cluster.x-k8s.io/drain": value}}});
        let mut yard =
            yard(EXPIRY, "1").and([pod("web-0", "a0", "1").with(label), pod("web-1", "a1", "1")]);
        assert_eq!(
            (yard.run(60).all("evict").len(), yard.all("taken").len()),
            (evicted, taken),
            "{value}"
        );
    }
}

#[test]
fn a_pod_with_eviction_responders_keeps_its_node() {
    let responders = json!({"spec": {"evictionResponders": [{"name": "example.com/mover"}]}});
    let yard = yard(EXPIRY, "1").and([pod("web-0", "a0", "1").with(responders)]);
    assert_eq!(yard.message("a0"), "the pod shop/web-0: spec.evictionResponders keeps it");
}

#[test]
fn a_node_is_not_given_up_until_karpenter_has_initialized_it_and_used_it() {
    for (spec, status, since, expected) in [
        ("empty: {after: 0s}", "Unknown", "1d", "a0 Defer Empty Starting"),
        ("empty: {after: 0s}", "True", "19s", "a0 Defer Empty Starting"),
        ("empty: {after: 0s}", "True", "20s", "a0 Remove Empty"),
        (EXPIRY, "Unknown", "1d", "a0 Remove Expired"),
    ] {
        let claim = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "claim", "uid": "claim"}, "status": {"providerID": "lab://a0"}});
        let resources = policy("a", &format!("{spec}, provider: {{karpenter: {{}}}}"));
        let yard =
            Yard::new(&resources, [node("a0"), with(claim, says("Initialized", status, since))]);
        assert_eq!(yard.verdicts(), [expected]);
    }
}

#[test]
fn an_outdated_machine_is_replaced_only_where_its_group_waits_for_that() {
    for (strategy, reason, expected) in [
        (
            json!({"rollout": {"strategy": {"type": "OnDelete"}}}),
            "NotUpToDate",
            &["a0 Remove Drifted"][..],
        ),
        (json!({"strategy": {"type": "OnDelete"}}), "NotUpToDate", &["a0 Remove Drifted"]),
        (
            json!({"rollout": {"strategy": {"type": "RollingUpdate"}}}),
            "NotUpToDate",
            &["a0 Defer Drifted RolloutInProgress"],
        ),
        (json!({"rollout": {"strategy": {"type": "OnDelete"}}}), "Updating", &[]),
    ] {
        let mut yard = yard("drift: {provider: true}", "1");
        yard.patch("md", json!({"spec": strategy}));
        let outdated = with(condition("UpToDate", "False", ago("1h")), json!({"reason": reason}));
        yard.patch("m-a0", json!({"status": {"conditions": [outdated]}}));
        assert_eq!(yard.verdicts(), expected);
        let is_warned_of = yard.plan().pools["a"]
            .warnings
            .iter()
            .any(|it| it.starts_with("MachineDeployment/md replaces"));
        assert_eq!(is_warned_of, strategy.to_string().contains("RollingUpdate"));
    }
}

#[test]
fn a_pod_that_a_drain_rule_spares_is_never_evicted() {
    let rule = |name: &str, behavior: &str, rest: Value| {
        let metadata = json!({"name": name, "namespace": "fleet"});
        let spec = with(json!({"drain": {"behavior": behavior}}), rest);
        json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineDrainRule", "metadata": metadata, "spec": spec})
    };
    let by = |list: &str, field: &str, key: &str, value: &str| json!({list: [{field: {"matchLabels": {key: value}}}]});
    let waiting = || rule("m", "WaitCompleted", json!({}));
    for (rules, goes) in [
        (vec![waiting()], false),
        (vec![rule("m", "Skip", by("pods", "selector", "tier", "storage"))], false),
        (vec![rule("m", "Skip", by("pods", "selector", "tier", "other"))], true),
        (vec![rule("m", "Skip", by("pods", "namespaceSelector", "team", "unknown"))], false),
        (vec![rule("m", "Skip", by("machines", "selector", "os", "windows"))], true),
        (vec![with(waiting(), json!({"metadata": {"namespace": "other"}}))], true),
        // The first by name counts, unless it may be for another Cluster.
        (vec![waiting(), rule("a", "Drain", json!({}))], true),
        (vec![waiting(), rule("z", "Drain", json!({}))], false),
        (
            vec![waiting(), rule("a", "Drain", by("machines", "clusterSelector", "stage", "test"))],
            false,
        ),
    ] {
        let storage =
            pod("web-0", "a0", "1").with(json!({"metadata": {"labels": {"tier": "storage"}}}));
        let mut yard = yard(EXPIRY, "1").and([storage, pod("web-1", "a1", "1")]).and(rules.clone());
        assert_eq!(yard.run(60).all("evict").len(), usize::from(goes), "{rules:?}");
    }
    let ordered = yard(EXPIRY, "1").and([rule("late", "Drain", json!({"drain": {"order": 100}}))]);
    assert!(
        ordered.plan().pools["a"].warnings[0]
            .starts_with("the MachineDrainRule late gives pods an order")
    );
}

/// The real controller calls Machines outdated well before their next MachineSet has any.
#[test]
fn in_a_rollout_on_delete_only_a_machine_of_the_oldest_set_is_given_up_or_gets_a_successor() {
    let rolling = |spec: &str, strategy: &str, next_is: &str| {
        let resources =
            policy("a", &format!("{spec}, provider: {{clusterAPI: {{}}}}")) + &at_once("2");
        let mut yard = Yard::new(&resources, group("md", &on_offer(0, 9, "1"), &["a0", "a1"]));
        yard.patch("md", json!({"spec": {"rollout": {"strategy": {"type": strategy}}}}));
        yard.patch("m-a0", says("UpToDate", "False", "1h"));
        let next =
            json!({"metadata": {"name": "next", "uid": "next", "creationTimestamp": ago(next_is)}});
        let next = with(yard.get("md-set").clone(), next);
        yard.patch("m-a1", json!({"metadata": {"ownerReferences": [{"kind": "MachineSet", "name": "next", "uid": "next", "controller": true}]}}));
        yard.and([next])
    };
    for (strategy, next_is, expected) in
        [("OnDelete", "1h", &["a0"][..]), ("OnDelete", "50d", &[]), ("RollingUpdate", "1h", &[])]
    {
        assert_eq!(rolling("empty: {after: 0s}", strategy, next_is).removals(), expected);
        let full = rolling("expireAfter: 30d, launch: {}", strategy, next_is);
        assert_eq!(
            full.and([pod("web-0", "a0", "3"), pod("web-1", "a1", "3")]).removals(),
            expected
        );
    }
}
