//! The drain's state machine, and the reported cases that take time to play out.

use serde_json::{Value, json};
use sexton_core::node::{self, Answer, Planner, Step, marks};
use sexton_core::pause::Pause;
use sexton_core::time::Duration;

use super::yard::{Yard, at_once, budget, node, nodes, pod, policy, unready, with};
use crate::support::objects::{ago, deployment, later, pdb};

const DRIFT: &str = "drift: {osImage: Lab OS 2}";
const REPAIR: &str =
    "repair: {conditions: [{type: Ready, status: Unknown, for: 30m}], maxUnhealthy: 50%}";

fn upgraded() -> Value {
    json!({"status": {"nodeInfo": {"osImage": "Lab OS 2"}}})
}

/// `a0` with the pod `web-0`, and `z0` with room for it.
fn one_node(spec: &str) -> Yard {
    Yard::new(&policy("a", spec), [node("a0"), node("z0")]).and([pod("web-0", "a0", "1")])
}

fn attachment(name: &str, volume: &str) -> Value {
    let spec =
        json!({"nodeName": "a0", "attacher": "disk", "source": {"persistentVolumeName": volume}});
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": name}, "spec": spec})
}

fn is_unmarked(yard: &mut Yard, node: &str) -> bool {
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
    yard.run(20).taint("a0", marks::LEAVING_TAINT, None);
    assert_eq!(yard.run(5).verdicts(), ["a0 Defer Drifted BackedOff"]);
    assert!(is_unmarked(&mut yard, "a0"));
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
        let why = "its drain timed out after 10m: the pod shop/web-0: the PodDisruptionBudget web allows no more disruptions";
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
    let limits = crate::support::budget(
        "limits: [{max: 1, per: 1m}, {max: 0, reasons: [old], until: '2026-12-25T12:00:09Z'}]",
    );
    let rival = crate::support::policy(
        "scope: {namespaces: [ci]}, rules: [{name: old, olderThan: 1d}], allow: [LastReplica]",
    );
    let mut yard =
        one_node(DRIFT).and([pod("api-0", "a0", "0"), pod("old-0", "z0", "0").in_namespace("ci")]);
    yard.apply(&(policy("a", DRIFT) + &limits + &rival));
    yard.run(150);
    assert_eq!(yard.all("evict"), ["api-0", "web-0", "old-0"]);
    assert!(yard.when("evict web-0") - yard.when("evict api-0") >= Duration::minutes(1));
}

/// Case 2. The real Deployment controller plays its part in `controller`.
#[test]
fn with_surge_a_single_replica_is_restarted_and_the_rest_are_evicted() {
    let settled = json!({"status": {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}});
    let mut yard = one_node("drift: {osImage: Lab OS 2}, drain: {surge: true}").and([
        with(deployment("web", 1), settled),
        deployment("api", 2),
        pod("api-0", "a0", "0").into(),
    ]);
    yard.run(20);
    assert_eq!(
        [yard.all("restart"), yard.all("evict"), yard.all("taken")],
        [["web-0"], ["api-0"], ["a0"]]
    );
}

/// Case 1, but for starting the replacement first.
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
            &(policy("a", DRIFT) + &crate::support::resource("Budget", "broken", &spec)),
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
    let frozen = crate::support::budget("limits: [{max: 0}]");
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

#[test]
fn contested_slots_go_round_the_pools() {
    let resources = policy("a", "empty: {after: 0s}") + &policy("b", DRIFT) + &at_once("1");
    let mut yard = Yard::new(&resources, nodes("a", 3)).and(nodes("b", 2));
    assert_eq!(yard.run(70).all("began"), ["a0", "b0", "a1", "b1", "a2"]);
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
    yard.taint("a1", marks::LEAVING_TAINT, None);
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
fn nodes_that_were_planned_together_still_fit_when_they_are_checked() {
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

    assert_eq!(yard.removals(), ["a0", "a1"]);
    assert_eq!((yard.run(15).all("taken").len(), yard.all("undone")), (2, vec![]));
}

#[test]
fn a_controller_that_was_away_is_no_fault_of_the_node() {
    let mut yard = one_node(DRIFT);
    yard.run(1).skip("5m");
    assert_eq!((yard.run(20).all("undone").len(), yard.all("taken")), (1, vec!["a0".into()]));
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
    snapshot.nodes.as_mut().unwrap().fleet.lost.insert(node::Part::CsiNodes);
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
    yard.taint("a0", marks::LEAVING_TAINT, None);
    assert_eq!(yard.run(2).get("a0")["spec"]["taints"][0]["key"], marks::LEAVING_TAINT);
    assert_eq!(yard.stages(), ["a0 Released"]);
}
