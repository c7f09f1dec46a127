//! What Karpenter's users have reported, in the cases that take time to play out.

use fixtures::objects::{ago, deployment, later, pdb};
use fixtures::yard::{Yard, at_once, budget, node, nodes, pod, policy, unready, with};
use serde_json::{Value, json};
use sexton_core::model::marks;
use sexton_core::node::Answer;
use sexton_core::time::Duration;

use super::draining::{DRIFT, REPAIR, is_unmarked, one_node, upgraded};

fn attachment(name: &str, volume: &str) -> Value {
    let spec =
        json!({"nodeName": "a0", "attacher": "disk", "source": {"persistentVolumeName": volume}});
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": name}, "spec": spec})
}

/// Case 7.
#[test]
fn a_pod_that_lands_before_the_taint_takes_effect_saves_an_empty_node() {
    let mut yard = Yard::new(&policy("a", "empty: {after: 0s}"), [node("a0"), node("z0")]);
    yard.run_until("a0 Checking");
    yard.run(4).objects.push(pod("ci", "a0", "1").into());
    assert_eq!(yard.run(5).all("undone"), ["a0: the pod shop/ci has arrived"]);
    assert!(is_unmarked(&mut yard, "a0") && yard.all("evict").is_empty());
}

/// Case 2. The real Deployment controller plays its part in `controller`.
#[test]
fn with_surge_a_single_replica_is_restarted_and_the_rest_are_evicted() {
    let settled = json!({"status": {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}});
    let mut yard = one_node("drift: {osImage: Lab OS 2}, drain: {surge: true}").and([
        with(deployment("web", 1), settled),
        deployment("api", 2),
        pod("api-1", "z0", "0").into(),
        pod("api-0", "a0", "0").into(),
    ]);
    yard.run(20);
    assert_eq!(
        [yard.all("restart"), yard.all("evict"), yard.all("taken")],
        [["web-0"], ["api-0"], ["a0"]]
    );
}

/// Case 1, in a pool with room to spare. `succession` has it for a full one.
#[test]
fn nodes_that_expire_together_go_one_at_a_time_and_not_during_a_freeze() {
    let limits = budget(
        "limits: [{max: 1}, {max: 0, from: '2026-12-25T12:00:30Z', until: '2026-12-25T12:01:30Z'}]",
    );
    let pods = (0..10).map(|index| pod(&format!("web-{index}"), &format!("a{index}"), "1"));
    let mut yard =
        Yard::new(&(policy("a", "expireAfter: 30d") + &limits), nodes("a", 10)).and(pods);
    yard.successor = json!({});
    while yard.all("taken").len() < 10 {
        assert!(yard.run(1).stages().len() <= 1 && yard.now < later("10m"));
    }
    let is_frozen = |time| (later("30s")..later("1m30s")).contains(time);
    assert!(yard.history.iter().all(|(time, line)| !is_frozen(time) || line.starts_with("undone")));
    assert!(yard.verdicts().iter().all(|it| it.ends_with("+ Wait Expired")));
}

/// Cases 4 and 5.
#[test]
fn windows_hold_nodes_in_their_own_time_zone() {
    let freeze = |zone| {
        format!(
            "target: Nodes, limits: [{{max: 0, schedule: '0 9 * * mon-fri', duration: 8h, timeZone: {zone}}}, {{max: 1}}]"
        )
    };
    let monday = "target: Nodes, limits: [{max: 35%}], onlyDuring: [{schedule: '0 1 * * mon', duration: 4h}]".to_owned();
    for (spec, now, expected) in [
        (freeze("America/New_York"), "2027-01-14T13:59:59Z", "Matched"),
        (freeze("America/New_York"), "2027-01-14T14:00:00Z", "Budget 2027-01-14T22:00:00Z"),
        (freeze("America/New_York"), "2027-07-15T12:59:59Z", "Matched"),
        (freeze("America/New_York"), "2027-07-15T13:00:00Z", "Budget 2027-07-15T21:00:00Z"),
        (freeze("America/Nowhere"), "2027-01-16T00:00:00Z", "InvalidBudget"),
        (monday.clone(), "2027-01-14T02:00:00Z", "Budget 2027-01-18T01:00:00Z"),
        (monday, "2027-01-18T01:00:00Z", "Matched"),
    ] {
        let mut yard = Yard::new(
            &(policy("a", DRIFT) + &fixtures::resource("Budget", "broken", &spec)),
            nodes("a", 1),
        );
        yard.now = now.parse().unwrap();
        let verdict = yard.plan().decisions.remove(0).judgement.verdict;
        let until = verdict.not_before().map(|at| format!(" {at}")).unwrap_or_default();
        assert_eq!(format!("{}{until}", verdict.reason()), expected, "{now}");
    }
}

/// Case 6. Each round begins from the stored ledger, as after a restart.
#[test]
fn a_rate_lets_one_node_go_in_its_window_however_quick_the_drains() {
    let mut yard = Yard::new(
        &(policy("a", DRIFT) + &budget("limits: [{max: 1, per: 15m}, {max: 5}]")),
        nodes("a", 5),
    );
    yard.run(30).skip("14m");
    assert_eq!(yard.run(30).all("began"), ["a0"]);
    assert_eq!(yard.run(30).all("began"), ["a0", "a1"]);
    assert!(yard.when("began a1") - yard.when("taken a0") >= Duration::minutes(15));
}

/// Case 8.
#[test]
fn one_zone_is_finished_before_the_next_begins() {
    let limits = budget("groupBy: {label: zone}, oneGroupAtATime: true, limits: [{max: 2}]");
    let zoned = nodes("a", 6).into_iter().zip("xyzxyz".chars());
    let mut yard = Yard::new(
        &(policy("a", DRIFT) + &limits),
        zoned.map(|(it, zone)| with(it, json!({"metadata": {"labels": {"zone": zone}}}))),
    );
    // One of the first two takes longer, and the slot that its neighbour frees stays empty.
    yard.objects.push(pod("slow-0", "a3", "0").terminating(later("1s")).into());
    yard.successor = upgraded();
    assert_eq!(yard.run(120).all("began"), ["a0", "a3", "a1", "a4", "a2", "a5"]);
    assert!(
        yard.when("began a1") > yard.when("taken a3")
            && yard.when("began a2") > yard.when("taken a4")
    );
}

/// Case 9. The real scheduler plays its part in `controller`.
#[test]
fn a_doomed_node_is_avoided_and_goes_when_its_job_ends() {
    let job = pod("job", "a1", "0").owned_by("Job", "job");
    let mut yard = one_node("drift: {osImage: Lab OS 2}, steer: true").and([
        node("a1"),
        job.into(),
        pod("hog", "z0", "3").into(),
    ]);
    yard.run(20);
    assert_eq!(yard.get("web-0+")["spec"]["nodeName"], "z0");
    assert_eq!(
        yard.get("a1")["spec"]["taints"],
        json!([{"key": marks::DUE_TAINT, "effect": "PreferNoSchedule"}])
    );
    assert_eq!(yard.verdicts(), ["a1 Block Drifted ActiveJob"]);
    yard.apply("");
    assert!(is_unmarked(yard.run(2), "a1") && !yard.ledger.has_work());
    yard.apply(&policy("a", DRIFT));
    yard.patch("job", json!({"status": {"phase": "Succeeded"}}));
    assert_eq!(yard.run(20).all("taken"), ["a0", "a1"]);
}

/// Case 10.
#[test]
fn broken_nodes_are_repaired_in_turn_each_after_a_bounded_drain() {
    let spec = format!("{REPAIR}, expireAfter: 1d, drain: {{timeout: 1m}}");
    let frozen = fixtures::budget("limits: [{max: 0}]");
    let pods = [pod("web-0", "a0", "1"), pod("db-0", "a0", "9"), pod("db-1", "a1", "9")]
        .map(|it| it.unready(ago("1h")));
    let mut yard = Yard::new(&(policy("a", &spec) + &at_once("1") + &frozen), nodes("a", 4))
        .and(pods)
        .and([pdb("db", "db", 0)]);
    yard.patch("a0", unready("Unknown", ago("1h")));
    yard.patch("a1", unready("Unknown", ago("1h")));
    assert_eq!(
        yard.verdicts(),
        [
            "a1 Remove Unhealthy",
            "a0 Defer Unhealthy Budget",
            "a2 Defer Expired Budget",
            "a3 Defer Expired Budget"
        ]
    );
    yard.run(128);
    assert_eq!(
        (yard.all("taken"), yard.all("evict")),
        (vec!["a1".into(), "a0".into()], vec!["web-0".into()])
    );
    assert!(yard.when("taken a1") >= later("1m") && yard.when("began a0") > yard.when("taken a1"));
}

/// Case 11.
#[test]
fn a_pool_whose_provider_fails_backs_off_and_the_next_goes_on() {
    for (answer, calls) in [(Answer::Refused("no".into()), 1), (Answer::Failed("no".into()), 5)] {
        let resources = policy("a", DRIFT) + &policy("b", DRIFT) + &at_once("1");
        let mut yard = Yard::new(&resources, nodes("a", 2)).and(nodes("b", 2));
        yard.provider =
            Box::new(move |it| if it.policy == "a" { answer.clone() } else { Answer::Taken });
        yard.run(70);
        assert_eq!(
            (yard.all("began"), yard.all("asked").len()),
            (vec!["a0".into(), "b0".into(), "b1".into()], calls)
        );
        assert!(
            yard.message("a1").ends_with("the provider did not take a0: no")
                && is_unmarked(&mut yard, "a0")
        );
    }
}

/// Case 13.
#[test]
fn an_orphaned_attachment_is_named_and_waited_for_only_so_long() {
    let claim = json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "logs", "namespace": "shop"}, "spec": {"volumeName": "pv-logs"}, "status": {"phase": "Bound"}});
    let mounts = json!({"spec": {"volumes": [{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}]}});
    let agent = pod("agent", "a0", "0").owned_by("DaemonSet", "agent").with(mounts);
    let mut yard = one_node(DRIFT).and([
        attachment("csi-orphan", "pv-1"),
        attachment("csi-agent", "pv-logs"),
        claim,
        agent.into(),
    ]);
    yard.run(20).skip("4m");
    assert_eq!(yard.run(5).message("a0"), "Detaching: waiting for the VolumeAttachment csi-orphan");
    yard.skip("1m");
    assert_eq!(yard.run(5).all("taken"), ["a0"]);
    assert_eq!(
        yard.all("warned"),
        ["a0: it goes on, although the VolumeAttachment csi-orphan is still there"]
    );
}
