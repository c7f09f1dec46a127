//! Who goes first, and how many at once.

use fixtures::objects::*;
use fixtures::world::{World, verdicts};
use fixtures::{policy, resource};
use serde_json::json;

const OLD: &str = "rules: [{olderThan: 1d}]";

fn order(keys: &str, pods: impl IntoIterator<Item = Pod>) -> String {
    let unready = pods.into_iter().map(|pod| pod.unready(ago("1h")));
    verdicts(&format!("{OLD}, order: [{keys}]"), unready).join(" ").replace(" Remove", "")
}

#[test]
fn the_lowest_deletion_cost_goes_first_and_an_unreadable_one_is_zero() {
    let costing =
        |name, cost| pod(name).annotated("controller.kubernetes.io/pod-deletion-cost", cost);
    let pods = [
        costing("a", "10"),
        costing("b", "banana"),
        pod("c"),
        costing("d", "-5"),
        costing("e", "2"),
        costing("f", "99999999999"),
    ];
    assert_eq!(order("DeletionCost", pods), "d b c f e a");
}

#[test]
fn pods_with_no_start_time_come_last_in_both_age_orders() {
    let pods = || {
        [pod("a").unscheduled("Unschedulable"), pod("b").born(ago("2d")), pod("c").born(ago("9d"))]
    };
    assert_eq!(order("OldestFirst", pods()), "c b a");
    assert_eq!(order("YoungestFirst", pods()), "b c a");
}

#[test]
fn later_keys_break_ties() {
    let restarted = |name, born, count| {
        pod(name).born(ago(born)).container(count, running(ago("1h")), json!(null))
    };
    let pods = [
        restarted("a", "2d", 1),
        restarted("b", "2d", 5),
        restarted("c", "4d", 5),
        restarted("d", "2d", 5),
    ];
    assert_eq!(order("MostRestarts, OldestFirst", pods), "c b d a");
}

#[test]
fn a_random_order_is_shuffled_and_repeatable() {
    let shuffled = order("Random", replicas("web", 10));
    assert_ne!(shuffled, order("OldestFirst", replicas("web", 10)));
    assert_eq!(shuffled, order("Random", replicas("web", 10).into_iter().rev()));
}

#[test]
fn keep_newest_spares_the_latest_dead_of_each_workload() {
    let dead = |name, app, died| pod(name).of(app).failed("Evicted", ago(died));
    let pods = [
        dead("a", "web", "1m"),
        dead("b", "web", "3h"),
        dead("c", "web", "2h"),
        dead("d", "db", "9h"),
        pod("live"),
    ];
    assert_eq!(
        verdicts("rules: [{status: [Evicted], for: 1h}], keepNewest: 2", pods),
        ["b Remove", "a Wait", "c Block KeepNewest", "d Block KeepNewest"]
    );
}

#[test]
fn replicas_go_one_at_a_time_by_default() {
    assert_eq!(
        verdicts(OLD, replicas("web", 3)),
        ["web-0 Remove", "web-1 Defer MaxUnavailable", "web-2 Defer MaxUnavailable"]
    );
}

#[test]
fn no_healthy_pod_is_taken_while_one_is_already_down() {
    let mut pods = replicas("web", 3);
    pods.push(pod("web-3").born(ago("1m")).unready(ago("1m")));
    let plan = World::new(&policy(OLD), pods).plan(noon());
    assert!(plan.decisions.iter().all(|decision| !decision.removes()));
    assert_eq!(
        plan.decisions[0].judgement.message(noon()),
        "Deployment/web has 1 down or going down, and maxUnavailable is 1"
    );
}

#[test]
fn a_missing_replica_counts_as_down_and_an_unready_pod_may_always_go() {
    let world = World::new(&policy(OLD), replicas("web", 3)).with([deployment("web", 4)]);
    assert_eq!(world.verdicts(noon())[0], "web-0 Defer MaxUnavailable");
    let pods = [pod("a").unready(ago("1h")), pod("b").unready(ago("1h")), pod("c")];
    assert_eq!(verdicts(OLD, pods), ["a Remove", "b Remove", "c Block LastReplica"]);
}

#[test]
fn max_unavailable_rounds_up_and_still_leaves_the_last_replica() {
    for (max, removed) in [("0", 0), ("2", 2), ("'25%'", 3), ("'100%'", 9)] {
        let found = verdicts(&format!("{OLD}, maxUnavailable: {max}"), replicas("web", 10));
        assert_eq!(found.iter().filter(|line| line.ends_with("Remove")).count(), removed, "{max}");
    }
}

#[test]
fn pods_of_several_workloads_draw_on_one_pdb_allowance() {
    let pods = [replicas("a", 2), replicas("b", 2), replicas("c", 2)]
        .concat()
        .into_iter()
        .map(|pod| pod.label("app", "all"));
    let found = World::new(&policy(OLD), pods).with([pdb("shared", "all", 2)]).verdicts(noon());
    assert_eq!(found[..3], ["a-0 Remove", "b-0 Remove", "a-1 Defer MaxUnavailable"]);
    assert!(found[3..].iter().all(|line| line.ends_with("Block PodDisruptionBudget")), "{found:?}");
}

#[test]
fn a_pdb_binds_exactly_where_the_api_server_enforces_it() {
    let judge = |extra: &str, pod: Pod, pdbs: &[_]| {
        let world = World::new(&policy(&format!("{OLD}, allow: [LastReplica], {extra}")), [pod]);
        world.with(pdbs.to_vec()).verdicts(noon()).remove(0)
    };
    let changed = |patch| {
        let mut pdb = pdb("web", "web", 0);
        merge(&mut pdb, patch);
        [pdb]
    };
    let (spent, unready) = (changed(json!({})), || pod("a").unready(ago("1h")));
    let blocked = "a Block PodDisruptionBudget";
    assert_eq!(judge("", pod("a"), &spent), blocked);
    assert_eq!(judge("", unready(), &spent), blocked);
    assert_eq!(
        judge("", pod("a"), &changed(json!({"spec": {"selector": {"matchLabels": null}}}))),
        blocked
    );
    assert_eq!(judge("", pod("a"), &[pdb("one", "web", 5), pdb("two", "web", 5)]), blocked);
    assert_eq!(
        judge(
            "",
            pod("a"),
            &changed(json!({"metadata": {"generation": 2}, "status": {"disruptionsAllowed": 5}}))
        ),
        blocked
    );
    assert_eq!(judge("", pod("a"), &changed(json!({"spec": {"selector": null}}))), "a Remove");
    assert_eq!(
        judge(
            "",
            unready(),
            &changed(json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}))
        ),
        "a Remove"
    );
    assert_eq!(
        judge("", unready(), &changed(json!({"status": {"currentHealthy": 2}}))),
        "a Remove"
    );
    assert_eq!(judge("", pod("a").unscheduled("Unschedulable"), &spent), "a Remove");
    assert_eq!(judge("", pod("a").succeeded(ago("1h")), &spent), "a Remove");
    assert_eq!(judge("action: Delete", pod("a"), &spent), "a Remove");
}

#[test]
fn live_policies_share_a_workloads_limit_and_a_dry_run_uses_none_of_it() {
    let named = |name, extra| resource("ClusterPodPolicy", name, &format!("{OLD}, {extra}"));
    let pods = || [pod("a").born(ago("2d")), pod("b"), pod("c").born(ago("4d"))];
    let policies = named("a-dry", "dryRun: true")
        + &named("b", "order: [OldestFirst]")
        + &named("c", "order: [YoungestFirst]")
        + &named("d", "suspend: true");
    let plan = World::new(&policies, pods()).plan(noon());
    let found: Vec<_> = (plan.decisions.iter())
        .map(|it| {
            format!(
                "{} {} {} +{}",
                it.pod.name,
                it.judgement.verdict.kind(),
                it.judgement.origin.id(),
                it.also_matched.len()
            )
        })
        .collect();
    assert_eq!(found, ["c Remove b +2", "b Defer b +2", "a Defer b +2"]);
    let rehearsed = plan.decisions.iter().filter(|it| {
        it.also_matched.iter().any(|it| it.origin.is_dry_run() && it.verdict.reason() == "Matched")
    });
    assert_eq!(rehearsed.map(|it| &*it.pod.name).collect::<Vec<_>>(), ["a"]);
    assert_eq!(plan.decisions.iter().filter(|decision| decision.removes()).count(), 1);
}

#[test]
fn fifty_thousand_pods_give_exactly_the_forty_thousand_finished_ones() {
    let (done, live) = (pod("x").succeeded(ago("2h")), pod("x"));
    let pods = (0..50_000).map(|index| {
        let name = format!("p{index}");
        if index % 5 == 0 { &live } else { &done }
            .clone()
            .with(json!({"metadata": {"name": name, "uid": name}}))
    });
    let plan = World::new(&policy("rules: [{phases: [Succeeded], for: 1h}]"), pods).plan(noon());
    assert_eq!(plan.decisions.len(), 40_000);
    assert!(
        plan.decisions.iter().all(|decision| decision.removes() && !decision.needs_the_ledger())
    );
}
