//! Ways around a budget, each closed.

use std::collections::BTreeSet;

use fixtures::objects::*;
use fixtures::world::World;
use fixtures::{budget, policy, resource};
use serde_json::json;
use sexton_api::resource::Checked;
use sexton_core::model::{Coverage, Resource};

const OLD: &str =
    "rules: [{olderThan: 1d}], maxUnavailable: '100%', allow: [LastReplica, ActiveJob]";
const RESTART: &str = "rules: [{olderThan: 1d}], action: Restart";

#[test]
fn a_restart_answers_to_the_budgets_of_every_pod_that_it_replaces() {
    let judge = |spec| {
        let pods = [pod("a").label("zone", "a"), pod("b").label("zone", "b")];
        World::new(&(policy(RESTART) + &budget(spec)), pods)
            .with([deployment("web", 2)])
            .verdicts(noon())
            .remove(0)
    };
    assert_eq!(
        judge("scope: {selector: {matchLabels: {zone: b}}}, limits: [{max: 0}]"),
        "a Defer Budget"
    );
    assert_eq!(judge("groupBy: {label: zone}, oneGroupAtATime: true"), "a Block CannotRestart");
    assert_eq!(judge("groupBy: {label: zone}, limits: [{max: 1}]"), "a Remove");
}

#[test]
fn a_restart_holds_its_slot_until_its_rollout_is_over() {
    let pods = [replicas("api", 2), replicas("web", 1)].concat();
    let spec = policy(RESTART) + &budget("limits: [{max: 1}]");
    let mut world = World::new(&spec, pods).with([deployment("api", 2), deployment("web", 1)]);
    let first = world.reserve(noon()).remove(0);
    world.delete(&first.pod.key());
    world.see(pod("new").of("api").born(noon()), noon());
    let mut rolling = deployment("api", 2);
    rolling["status"] = json!({"replicas": 2, "updatedReplicas": 1});
    let mut world = world.with([rolling]);
    assert!(world.reserve(later("1m")).is_empty());
    assert_eq!(world.with([deployment("api", 2)]).reserve(later("2m")).len(), 1);
}

#[test]
fn a_late_refund_leaves_a_newer_slot_for_the_same_pod() {
    let mut world = World::new(&policy(OLD), [pod("a")]);
    let refused = world.reserve(noon()).remove(0);
    assert_eq!(world.reserve(later("1m")).len(), 1);
    let ledger = world.snapshot.ledger.as_mut().unwrap();
    ledger.release(&refused, noon());
    assert_eq!(ledger.slots().len(), 1);
}

#[test]
fn two_budgets_of_one_name_count_together_in_the_plan_as_in_the_ledger() {
    let pods = || [pod("a"), pod("b").in_namespace("bank")];
    let of = |spec| World::new(&budget(spec), pods()).budgets;
    let mut world = World::new(&policy(OLD), pods());
    world.budgets = [
        of("scope: {namespaces: [shop]}, limits: [{max: 1, per: 1h}]"),
        of("scope: {namespaces: [bank]}, limits: [{max: 1, per: 10s}]"),
    ]
    .concat();
    assert_eq!(world.verdicts(noon()), ["b Remove", "a Defer Budget"]);
    let first = world.reserve(noon()).remove(0);
    world.delete(&first.pod.key());
    assert!(world.reserve(later("20m")).is_empty() && world.reserve(later("40m")).is_empty());
}

#[test]
fn missing_data_does_not_take_a_pod_out_of_a_budget_or_its_group() {
    let freeze = budget("scope: {ownerKinds: [CronJob]}, limits: [{max: 0}]");
    assert_eq!(
        World::new(&(policy(OLD) + &freeze), [pod("a").owned_by("Job", "x")]).verdicts(noon()),
        ["a Defer Budget"]
    );
    let mut world = World::new(
        &(policy(OLD) + &budget("groupBy: {label: zone}, limits: [{max: 1}]")),
        [pod("a")],
    );
    world.snapshot.cluster.set_coverage(Resource::Nodes, Coverage::Current);
    assert_eq!(world.verdicts(noon()), ["a Block MissingData"]);
}

#[test]
fn a_slot_outlasts_its_request_and_never_its_timeout() {
    let pods = || [pod("a").in_namespace("bank"), pod("b")];
    let mut hasty =
        World::new(&(policy(OLD) + &budget("limits: [{max: 1}], slotTimeout: 3s")), pods());
    assert_eq!((hasty.reserve(noon()).len(), hasty.reserve(later("10s")).len()), (1, 0));

    let mut confined = World::new(&(policy(OLD) + &budget("limits: [{max: 1}]")), pods());
    confined.reserve(noon());
    confined.snapshot.confine("shop");
    assert_eq!(
        (confined.reserve(later("14m")).len(), confined.reserve(later("15m")).len()),
        (0, 1)
    );
}

#[test]
fn a_turn_at_one_budget_costs_no_turn_at_another() {
    let roomy = resource(
        "Budget",
        "roomy",
        "target: Pods, scope: {selector: {matchLabels: {app: db}}}, limits: [{max: 9}]",
    );
    let tight = budget("scope: {selector: {matchLabels: {app: web}}}, limits: [{max: 1}]");
    let pods = [
        pod("db").of("db").in_namespace("a"),
        pod("first").in_namespace("a"),
        pod("second").in_namespace("c"),
    ];
    let mut world = World::new(&(policy(OLD) + &roomy + &tight), pods);
    let db = world.plan(noon()).decisions.remove(0);
    world.snapshot.ledger.as_mut().unwrap().reserve(&db, &world.snapshot.cluster, noon());
    assert_eq!(world.verdicts(noon())[0], "first Remove");
}

#[test]
fn a_pod_goes_if_any_rule_that_is_due_is_not_held_whatever_their_order() {
    let (leaky, sick) = ("{name: leaky, olderThan: 1d}", "{name: sick, unreadyFor: 1m}");
    for rules in [[leaky, sick], [sick, leaky]] {
        let spec = policy(&format!("rules: [{}]", rules.join(", ")))
            + &budget("limits: [{max: 0, reasons: [leaky]}]");
        let removals = World::new(&spec, [pod("a").unready(ago("1h"))]).reserve(noon());
        assert_eq!(removals[0].judgement.rule_name(), "sick");
    }
}

/// The groups that the ledger charges for the first removal, and that removal's policy.
fn charged(policies: &str) -> (String, Vec<String>) {
    let pods = [pod("a").label("zone", "a"), pod("b").label("zone", "b")];
    let mut world = World::new(policies, pods).with([deployment("web", 2)]);
    let first = world.reserve(noon()).into_iter().find(|it| it.pod.name == "a").unwrap();
    let groups = first.reservation.iter().flat_map(|it| &it.charges);
    (
        first.judgement.origin.id().name.to_string(),
        groups.map(|it| it.account.group.to_string()).collect(),
    )
}

#[test]
fn a_dry_run_on_the_same_pod_does_not_lighten_what_a_live_removal_is_charged() {
    let live = policy(RESTART) + &budget("groupBy: {label: zone}, limits: [{max: 1}]");
    let dry = resource("ClusterPodPolicy", "dry", &format!("{OLD}, dryRun: true"));
    assert_eq!(charged(&(live + &dry)), ("p".into(), vec!["zone=a".into(), "zone=b".into()]));
}

#[test]
fn a_policy_that_a_budget_holds_does_not_go_on_the_strength_of_another_that_it_lets_through() {
    let only = |zone| format!("scope: {{selector: {{matchLabels: {{zone: {zone}}}}}}}");
    let policies = [
        resource("ClusterPodPolicy", "a-first", &format!("{}, {OLD}", only("b"))),
        resource("ClusterPodPolicy", "b-restart", &format!("{}, {RESTART}", only("a"))),
        resource("ClusterPodPolicy", "c-evict", &format!("{}, {OLD}", only("a"))),
        budget("groupBy: {label: zone}, limits: [{max: 1}]"),
    ];
    assert_eq!(charged(&policies.concat()), ("c-evict".into(), vec!["zone=a".into()]));
}

#[test]
fn an_invalid_budget_in_a_snapshot_blocks_only_what_its_annotations_select() {
    let scope = json!({"annotations": {"team": ["bank"]}});
    let spec = json!({"target": "Pods", "scope": scope, "limits": [{"max": "lots"}]});
    let broken = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "Budget", "metadata": {"name": "b"}, "spec": spec});
    let pods = [pod("a").annotated("team", "bank"), pod("b").annotated("team", "shop")];
    let mut world = World::new(&policy(OLD), pods.map(Into::into).into_iter().chain([broken]));
    world.budgets = world.snapshot.resources.values().filter_map(Checked::budget).collect();
    assert_eq!(world.verdicts(noon()), ["b Remove", "a Block InvalidBudget"]);
}

#[test]
fn a_percentage_follows_every_change_of_what_it_is_taken_of() {
    let scopes = [
        "",
        "groupBy: {label: zone},",
        "groupBy: Namespace,",
        "scope: {namespaceSelector: {matchLabels: {zone: a}}},",
    ];
    for (seed, scope) in (0..).zip(scopes) {
        let budget = budget(&format!("{scope} limits: [{{max: '40%'}}]"));
        let resources = resource("ClusterPodPolicy", "p", OLD) + &budget;
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut world, mut seen) = (World::new(&resources, [pod("web-0")]), BTreeSet::new());
        for _ in 0..200 {
            let (number, zone) = (random.u32(..8), random.choice(["a", "b"]).unwrap());
            let namespace = random.choice(["shop", "blog"]).unwrap();
            let labelled = |kind, name: &str| {
                object(kind, name, json!({"metadata": {"labels": {"zone": zone}}}))
            };
            let own = pod(&format!("web-{number}")).born(ago("2d")).in_namespace(namespace);
            let own = own.with(json!({"spec": {"nodeName": format!("node-{}", number % 2)}}));
            let change = match random.u8(..8) {
                0 => labelled("Node", &format!("node-{}", number % 2)),
                1 => labelled("Namespace", namespace),
                2 => deployment("web", number),
                3 => own.failed("Error", noon()).into(),
                4 => {
                    world.snapshot.cluster.remove(
                        Resource::Pods,
                        &namespace.into(),
                        &format!("web-{number}").into(),
                    );
                    continue;
                }
                _ => own.into(),
            };
            world = world.with([change]);
            let (verdicts, kept) = (world.verdicts(noon()), world.budgets.clone());
            // Nothing has been counted for these.
            world.budgets = World::new(&resources, [pod("web-0")]).budgets;
            assert_eq!(verdicts, world.verdicts(noon()), "{scope}");
            world.budgets = kept;
            seen.insert(verdicts.iter().filter(|it| it.ends_with("Remove")).count());
        }
        assert!(seen.len() > 3, "{scope}: {seen:?}");
    }
}
