//! Budgets and the pause, as things in a cluster.

use crate::support::now;
use fixtures::{budget, policy};
use lab::Lab;
use serde_json::{Value, json};
use sexton_core::time::{Duration, WindowLength};

use super::crds::installed;
use super::{ANY_AGE, DEAD};
use crate::support::command::offline;
use crate::support::proxy::{Fate, Proxy, Request};
use crate::support::sandbox::{Sandbox, eventually, time, until};

fn everything() -> String {
    policy(&format!("{ANY_AGE}, allow: [Ownerless]"))
}

#[test]
fn the_api_server_and_the_parser_accept_the_same_window_lengths() {
    let sandbox = installed();
    let spec = |length: &str| {
        budget(&format!(
            "limits: [{{max: 1}}], onlyDuring: [{{schedule: '@daily', duration: {}}}]",
            json!(length)
        ))
    };
    let server_accepts = |length: &str| {
        let path = "/apis/sexton.dev/v1alpha1/budgets?dryRun=All";
        match sandbox.lab.api().post(path, &serde_saphyr::from_str(&spec(length)).unwrap()) {
            Ok(_) => true,
            Err(lab::Error::Status { code: 422, .. }) => false,
            Err(error) => panic!("{error}"),
        }
    };
    for (length, is_valid) in [
        ("1h10m", true),
        ("70m", true),
        ("1h10m0s", true),
        ("30s", false),
        ("1h2m1h", false),
        ("1h2h3m4m", false),
    ] {
        assert_eq!(server_accepts(length), is_valid, "{length}");
        assert_eq!(
            offline(&["validate", "-f", "-"], spec(length)).code == Some(0),
            is_valid,
            "{length}"
        );
    }
    let mut rng = fastrand::Rng::with_seed(3);
    let numbers = [
        "0", "00", "1", "59", "007", "999", "1000", "9999", "99999", "9999999", "10000000", "",
        "1.5", "-1", "٣",
    ];
    let endings = ["", "", "", "", "0s", "0s", "00s", "1s", "\n", " ", "0", "0s0s", "1H", "5ms"];
    let mut accepted = 0;
    for _ in 0..1500 {
        let mut units: Vec<_> =
            ["w", "d", "h", "m", "h"].into_iter().filter(|_| rng.u8(..5) < 2).collect();
        if rng.u8(..10) == 0 {
            rng.shuffle(&mut units);
        }
        let terms: Vec<_> =
            units.iter().map(|unit| [rng.choice(numbers).unwrap(), unit].concat()).collect();
        let length = terms.concat() + rng.choice(endings).unwrap();
        let parses = length.parse::<WindowLength>().is_ok();
        assert_eq!(server_accepts(&length), parses, "{length:?}");
        accepted += usize::from(parses);
    }
    assert!((100..1400).contains(&accepted), "both sides of the line must be tried: {accepted}");
}

#[test]
fn a_file_cannot_dodge_the_clusters_budget_and_its_status_tells_what_is_in_use() {
    let sandbox = installed();
    let apply = |spec: &str| sandbox.kubectl(&["apply", "-f", "-"], &budget(spec)).ok();
    let status = |what, is_it: &dyn Fn(&Value) -> bool| {
        eventually(what, || {
            Some(
                sandbox.lab.api().get("/apis/sexton.dev/v1alpha1/budgets/b").ok()?["status"].take(),
            )
            .filter(is_it)
        })
    };
    // These never finish their deletion, and so never give their slots back.
    for name in ["a", "b", "c"] {
        sandbox
            .pod(name, json!({"metadata": {"annotations": {"lab.sexton.dev/kubelet": "ignore"}}}));
    }
    let generous = everything() + &budget("limits: [{max: 100}]");
    apply("limits: [{max: 0}]");
    assert_eq!(
        sandbox.with_policies(&["run", "--once"], &generous).ok().decisions(&["reason"]),
        ["Budget"; 3]
    );

    apply("limits: [{max: 1, schedule: '0 0 30 2 *', duration: 1h}]");
    let controller = sandbox.controller(&["-f", &sandbox.file(&generous)]);
    let invalid = status("Invalid", &|it| it["conditions"][0]["reason"] == "Invalid");
    assert!(
        invalid["conditions"][0]["message"].as_str().unwrap().contains("never fires"),
        "{invalid}"
    );
    assert_eq!(
        sandbox.with_policies(&["plan"], &generous).ok().decisions(&["reason"]),
        ["InvalidBudget"; 3]
    );

    let thaw = (now() + Duration::seconds(4)).whole_seconds();
    let next_year = thaw + Duration::hours(24 * 365);
    apply(&format!(
        "limits: [{{max: 2}}, {{max: 0, until: '{thaw}'}}, {{max: 0, from: '{next_year}'}}]"
    ));
    let full = status("two in use", &|it| it["inUse"] == 2);
    assert_eq!(
        (&full["allowed"], &full["available"], time(&full["nextChange"])),
        (&json!(2), &json!(0), next_year)
    );
    assert_eq!(
        (&full["holders"][1]["name"], &full["holders"][1]["policy"]),
        (&json!("b"), &json!("p"))
    );
    assert!(time(&full["holders"][0]["since"]) >= thaw);
    until("the two to go", || sandbox.names() == ["c"]);
    let deferred = sandbox.with_policies(&["plan"], &generous).ok().json()["decisions"][0].take();
    assert_eq!(
        deferred["budget"],
        json!({"name": "b", "group": "", "limit": "2 at once", "allowed": 2, "used": 2})
    );
    let explained = sandbox.sexton(&["explain", "pod/c"]).ok().stdout;
    assert!(explained.contains("2 at once: 2 of 2 used"), "{explained}");

    apply("limits: [{max: 0, schedule: '0 0 29 2 *', duration: 1m}]");
    let open =
        status("the warning", &|it| it["conditions"][0]["reason"] == "Warning" && it["inUse"] == 3);
    assert!(
        open["allowed"].is_null()
            && open["conditions"][0]["message"].as_str().unwrap().contains("allows everything")
    );
    controller.stop();
}

#[test]
fn a_budget_whose_file_breaks_keeps_blocking() {
    let sandbox = Sandbox::new();
    let freeze = sandbox.file(&budget("limits: [{max: 0}]"));
    sandbox.pod("live", json!({}));
    let controller = sandbox.controller(&["-f", &sandbox.file(&everything()), "-f", &freeze]);
    std::fs::write(&freeze, "kind: [Budget").unwrap();
    controller.wait_for_line(&json!({"pod": "live", "reason": "InvalidBudget"}));
    std::fs::write(&freeze, "").unwrap();
    until("the empty file", || {
        controller.lines(&json!({"message": "budget blocks all that it selects"})).len() == 2
    });
    assert!(sandbox.has("live"));
    std::fs::write(&freeze, "# lifted\n").unwrap();
    until("it to go", || !sandbox.has("live"));
}

#[test]
fn a_reservation_that_was_lost_on_its_way_comes_back_and_the_work_is_done() {
    let mut sandbox = Sandbox::new();
    sandbox.pod("a", json!({}));
    sandbox.pod("b", json!({}));
    let mut has_struck = false;
    let proxy = Proxy::interpose(&mut sandbox, move |request| {
        let strikes =
            request.body.contains("ledger.json") && !std::mem::replace(&mut has_struck, true);
        if strikes { Fate::LoseReply } else { Fate::Pass }
    });
    let controller =
        sandbox.controller(&["-f", &sandbox.file(&(everything() + &budget("limits: [{max: 1}]")))]);
    let reserved = time(
        &eventually("the slot", || sandbox.state("ledger")["slots"].get(0).cloned())["reserved"],
    );
    let first = controller.wait_for_line(&json!({"message": "removed"}));
    assert!(
        time(&first["timestamp"]) >= reserved + Duration::seconds(30),
        "it stays spent while it could still be used"
    );
    until("both to go", || sandbox.names().is_empty());
    assert_eq!(proxy.requests(Request::is_removal).len(), 2);
}

#[test]
fn a_pause_stops_every_removal_shows_in_the_plan_and_ends() {
    let sandbox = Sandbox::alone(Lab::builder().controllers(false));
    let controller = sandbox.controller(&["-f", &sandbox.file(&everything())]);
    controller.wait_for_line(&json!({"message": "leading"}));
    assert!(sandbox.sexton(&["resume"]).ok().stdout.starts_with("removals were not paused"));
    sandbox.sexton(&["pause", "-n", "shop"]).fails(2, "a pause is not for one namespace");
    sandbox.sexton(&["pause", "--for", "0"]).fails(2, "over already");

    sandbox.sexton(&["pause", "--reason", "incident"]).ok();
    controller.wait_for_line(&json!({"message": "paused"}));
    sandbox.dead_pod("dead");
    sandbox.pod("live", json!({}));
    controller.wait_for_line(&json!({"pod": "live", "reason": "Paused"}));
    let snapshot = sandbox.file(&sandbox.sexton(&["snapshot"]).ok().stdout);
    for command in [&["plan"][..], &["plan", "--snapshot", &snapshot], &["run", "--once"]] {
        let ran = sandbox.with_policies(command, &everything()).ok();
        assert_eq!(
            ran.decisions(&["name", "verdict", "reason"]),
            ["dead Defer Paused", "live Defer Paused"]
        );
        assert_eq!(ran.json()["paused"]["reason"], "incident");
    }
    assert!(sandbox.sexton(&["resume"]).ok().stdout.starts_with("removals are resumed"));
    until("both to go", || sandbox.names().is_empty());

    sandbox.sexton(&["pause", "--for", "3s"]).ok();
    until("the second pause", || controller.lines(&json!({"message": "paused"})).len() == 2);
    let until = time(&sandbox.state_key("ledger", "pause")["until"]);
    sandbox.dead_pod("later");
    assert!(
        time(
            &controller.wait_for_line(&json!({"message": "removed", "pod": "later"}))["timestamp"]
        ) >= until
    );
}

#[test]
fn a_pause_stops_a_removal_that_was_planned_before_it_and_works_on_a_damaged_ledger() {
    let mut sandbox = Sandbox::new();
    sandbox.pod("live", json!({}));
    sandbox.create("v1", "ConfigMap", "sexton-ledger", json!({}));
    let (api, path) =
        (sandbox.lab.api().clone(), sandbox.path("api/v1", "configmaps/sexton-ledger"));
    let _proxy = Proxy::interpose(&mut sandbox, move |request| {
        if request.line.starts_with("PUT") {
            api.merge_patch(&path, &json!({"data": {"pause.json": "{\"version\": 1}"}})).unwrap();
        }
        Fate::Pass
    });
    assert_eq!(
        sandbox.with_policies(&["run", "--once"], &everything()).ok().decisions(&["outcome"]),
        ["Skipped"]
    );
    assert!(sandbox.has("live"));

    let damaged = Sandbox::new();
    damaged.dead_pod("dead");
    damaged.create("v1", "ConfigMap", "sexton-ledger", json!({"data": {"ledger.json": "{"}}));
    damaged.sexton(&["pause"]).ok();
    assert_eq!(
        damaged.with_policies(&["run", "--once"], &policy(DEAD)).ok().decisions(&["reason"]),
        ["Paused"]
    );
}
