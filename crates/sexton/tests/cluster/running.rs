//! The controller over time: deadlines, restarts, reloads and what it puts on record.

use crate::support::now;
use fixtures::policy;
use lab::Lab;
use serde_json::json;
use sexton_core::time::Duration;

use super::DEAD;
use crate::support::proxy::{Fate, Proxy, Request};
use crate::support::sandbox::{Sandbox, eventually, time, until};

#[test]
fn an_eviction_is_timed_from_when_it_happened_across_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.pod("old", json!({}));
    sandbox.set_status("old", &json!({"phase": "Running"}));
    let spec = policy("rules: [{status: [Evicted], for: 6s}]");
    let controller = sandbox.controller(&["-f", &sandbox.file(&spec)]);
    let created = time(&sandbox.pods()[0]["metadata"]["creationTimestamp"]);
    until("its age alone to be enough", || now() > created + Duration::seconds(6));
    let evicted = now();
    sandbox.set_status("old", &json!({"phase": "Failed", "reason": "Evicted"}));
    let record = eventually("the record", || {
        sandbox.state("clocks")["pods"].as_object()?.values().next().cloned()
    });
    drop(controller);

    let plan = sandbox.with_policies(&["plan"], &spec).ok().json();
    assert_eq!(plan["decisions"][0]["clock"]["since"], record["died"]);
    let controller = sandbox.controller(&["-f", &sandbox.file(&spec)]);
    let removed = controller.wait_for_line(
        &json!({"message": "removed", "pod": "old", "rule": "rule-1", "owner": "Pod/old"}),
    );
    assert!(time(&removed["timestamp"]) >= evicted + Duration::seconds(6));
    assert!(!sandbox.has("old"));
}

#[test]
fn an_owner_gets_one_notice_and_extending_the_expiry_cancels_the_removal() {
    let sandbox = Sandbox::new();
    let expire_at = |name, at| {
        sandbox.patch_pod(name, &json!({"metadata": {"annotations": {"sexton.dev/ttl": at}}}))
    };
    let file =
        sandbox.file(&policy("rules: [{ttl: {max: 1d}}], notifyBefore: 1h, allow: [Ownerless]"));
    sandbox.pod("scratch", json!({}));
    sandbox.pod("witness", json!({}));
    expire_at("scratch", now() + Duration::hours(1) + Duration::seconds(2));
    let controller = sandbox.controller(&["-f", &file]);
    until("the notice", || !sandbox.events("RemovalScheduled").is_empty());
    controller.stop();
    let controller = sandbox.controller(&["-f", &file]);
    controller.wait_for_line(&json!({"message": "gave notice"}));
    controller.stop();
    assert_eq!(sandbox.events("RemovalScheduled").len(), 1);

    let controller = sandbox.controller(&["-f", &file]);
    // Paused, so that the extension is sure to come first, however slow this machine is.
    controller.signal("STOP");
    let expiry = now() + Duration::seconds(3);
    expire_at("scratch", expiry);
    expire_at("scratch", expiry + Duration::hours(8));
    expire_at("witness", expiry);
    controller.signal("CONT");
    until("the witness to go", || !sandbox.has("witness"));
    controller.stop();
    assert!(sandbox.has("scratch"));
}

#[test]
fn a_changed_file_is_reloaded_and_a_broken_one_stops_its_policies() {
    let sandbox = Sandbox::new();
    let only = |team| policy(&format!("{DEAD}, scope: {{annotations: {{team: {team}}}}}"));
    for team in ["red", "blue"] {
        sandbox.dead_pod(team);
        sandbox.patch_pod(team, &json!({"metadata": {"annotations": {"team": team}}}));
    }
    let file = sandbox.file(&policy("rules: [{status: [OutOfcpu]}]"));
    let controller = sandbox.controller(&["-f", &file]);
    std::fs::write(&file, only("red")).unwrap();
    until("the new policy to act", || !sandbox.has("red"));

    std::fs::write(&file, only("blue").replace("scope", "scop")).unwrap();
    controller.wait_for_line(&json!({"message": "policy stopped"}));
    sandbox.dead_pod("late");
    sandbox.patch_pod("late", &json!({"metadata": {"annotations": {"team": "red"}}}));
    std::fs::write(&file, only("blue")).unwrap();
    until("the mended policy to act", || !sandbox.has("blue"));
    controller.stop();
    assert_eq!(sandbox.names(), ["late"]);
}

#[test]
fn a_schedule_fires_and_its_cap_holds_at_each_tick() {
    let sandbox = Sandbox::new();
    for index in 0..5 {
        sandbox.dead_pod(&format!("dead-{index}"));
    }
    let began = now();
    let controller = sandbox.controller(&[
        "-f",
        &sandbox.file(&policy(&format!("{DEAD}, schedule: '@every 2s', maxPerRun: 2"))),
    ]);
    until("all to go", || sandbox.names().is_empty());
    controller.stop();
    assert!(now().unix_seconds() / 2 - began.unix_seconds() / 2 >= 2, "five pods need three ticks");
}

#[test]
fn a_keep_that_comes_or_goes_on_a_namespace_takes_effect() {
    let sandbox = Sandbox::new();
    let keep = |value: Option<&str>| {
        let patch = json!({"metadata": {"annotations": {"sexton.dev/keep": value}}});
        sandbox
            .lab
            .api()
            .merge_patch(&format!("/api/v1/namespaces/{}", sandbox.namespace), &patch)
            .unwrap();
    };
    keep(Some("true"));
    sandbox.dead_pod("kept");
    let controller = sandbox.controller(&["-f", &sandbox.file(&policy(DEAD))]);
    controller.wait_for_line(&json!({"message": "held back", "reason": "Keep"}));
    assert!(sandbox.has("kept"));
    keep(None);
    until("it to go", || !sandbox.has("kept"));
}

#[test]
fn removals_are_counted_by_policy_namespace_and_outcome_with_no_pod_name() {
    let a = Sandbox::alone(Lab::builder().controllers(false));
    let b = a.neighbour();
    for (sandbox, name) in [(&a, "one"), (&a, "two"), (&a, "three"), (&b, "four")] {
        sandbox.dead_pod(name);
    }
    let controller =
        a.controller(&["-f", &a.file(&policy(DEAD)), "--metrics-listen", "127.0.0.1:0"]);
    until("all to go", || controller.lines(&json!({"message": "removed"})).len() == 4);
    let metrics = controller.metrics();
    for (Sandbox { namespace, .. }, count) in [(&a, 3), (&b, 1)] {
        let labels = format!(
            r#"kind="Pod",policy="p",rule="dead",namespace="{namespace}",owner_kind="Pod",action="Delete",outcome="Removed""#
        );
        assert!(
            metrics.contains(&format!("sexton_removals_total{{{labels}}} {count}\n")),
            "{metrics}"
        );
    }
    controller.stop();
    assert_eq!(b.events("Removed")[0]["regarding"]["name"], "four");
}

/// More than a page.
const BACKLOG: usize = 600;

fn with_a_backlog() -> Sandbox {
    let sandbox = Sandbox::alone(Lab::builder().controllers(false));
    std::thread::scope(|threads| {
        for thread in 0..4 {
            let sandbox = &sandbox;
            threads.spawn(move || {
                (thread..BACKLOG)
                    .step_by(4)
                    .for_each(|index| sandbox.dead_pod(&format!("dead-{index}")))
            });
        }
    });
    sandbox
}

#[test]
fn a_preview_of_many_pods_reads_the_servers_cache_and_else_pages() {
    let mut sandbox = with_a_backlog();
    let is_cached = |it: &Request| it.line.contains("/pods?") && it.line.contains("Version=0");
    until("the cache to catch up", || {
        let cached = sandbox.lab.api().get("/api/v1/pods?resourceVersion=0").unwrap();
        cached["items"].as_array().unwrap().len() == BACKLOG
    });
    for (fate, pages) in [(Fate::Pass, 0), (Fate::CutReply(100_000), 1), (Fate::Refuse(504), 1)] {
        let proxy =
            Proxy::interpose(&mut sandbox, move |it| if is_cached(it) { fate } else { Fate::Pass });
        let plan = sandbox.with_policies(&["plan"], &policy(DEAD)).json();
        assert_eq!(plan["decisions"].as_array().unwrap().len(), BACKLOG, "{fate:?}");
        assert_eq!(proxy.requests(is_cached).len(), 1);
        assert_eq!(proxy.requests(|it| it.line.contains("continue=")).len(), pages);
    }
}

#[test]
fn a_backlog_is_read_in_pages_drained_at_the_rate_and_summed_up_in_few_events() {
    let mut sandbox = with_a_backlog();
    let proxy = Proxy::interpose(&mut sandbox, |_| Fate::Pass);
    let began = now();
    sandbox.with_policies(&["run", "--once", "--qps", "100"], &policy(DEAD)).ok();
    assert!(now() - began >= Duration::seconds(5), "a slow machine can only make this longer");
    assert!(sandbox.pods().is_empty());

    let lists =
        proxy.requests(|it| it.line.starts_with("GET /api/v1/pods?") && !it.line.contains("watch"));
    assert!(lists.len() == 2 && lists.iter().all(|it| it.line.contains("limit=500")), "{lists:?}");
    assert_eq!(proxy.requests(Request::is_removal).len(), BACKLOG);
    let events = sandbox.events("Removed");
    let count = |note: &str| note.split(": ").nth(1)?.strip_suffix(" pods")?.parse::<usize>().ok();
    assert_eq!(
        events.iter().map(|it| count(it["note"].as_str().unwrap()).unwrap_or(1)).sum::<usize>(),
        BACKLOG
    );
    assert!(events.len() < BACKLOG / 10, "{}", events.len());
}

#[test]
fn a_list_whose_token_expires_is_read_whole_with_each_pod_once() {
    let mut sandbox = with_a_backlog();
    let proxy = Proxy::interpose(&mut sandbox, |it| match &it.line {
        line if line.contains("continue=") => Fate::Refuse(410),
        line if line.contains("/pods?") && line.contains("Version=0") => Fate::Refuse(504),
        _ => Fate::Pass,
    });
    for command in [&["plan"][..], &["run", "--once", "--dry-run"]] {
        assert_eq!(
            sandbox.with_policies(command, &policy(DEAD)).ok().decisions(&["name"]).len(),
            BACKLOG
        );
    }
    assert_eq!(proxy.requests(|it| it.line.contains("continue=")).len(), 2);
}

#[test]
fn a_namespace_that_is_being_deleted_is_left_to_take_its_pods() {
    let mut sandbox = Sandbox::alone(Lab::builder().controllers(false));
    sandbox.pod("left", json!({}));
    let (lab, namespace) = (std::sync::Arc::clone(&sandbox.lab), sandbox.namespace.clone());
    let probe = sandbox.path("api/v1", "configmaps?dryRun=All");
    // It is deleted while the eviction is on its way.
    let _proxy = Proxy::interpose(&mut sandbox, move |it| {
        if it.line.contains("/eviction") {
            lab.api().delete(&format!("/api/v1/namespaces/{namespace}")).unwrap();
            until("it to take nothing new", || {
                lab.api().post(&probe, &json!({"metadata": {"name": "a"}})).is_err()
            });
        }
        Fate::Pass
    });
    let rules = policy("rules: [{olderThan: 0}], allow: [Ownerless]");
    assert!(
        sandbox
            .with_policies(&["run", "--once"], &rules)
            .ok()
            .stderr
            .contains("because it is being terminated")
    );
    assert_eq!(sandbox.with_policies(&["plan"], &rules).ok().decisions(&["reason"]), ["OtherTool"]);
}
