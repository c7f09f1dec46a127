//! When things go wrong between judging a pod and removing it.

use fixtures::policy;
use lab::Lab;
use serde_json::{Value, json};

use super::workloads::{OLD, mark_old};
use super::{ANY_AGE, DEAD};
use crate::support::proxy::{Fate, Proxy, Request};
use crate::support::sandbox::{Sandbox, until};

/// Runs once, and changes the pod `a` just before the first request that `is_moment` accepts.
fn race(
    sandbox: &mut Sandbox,
    spec: &str,
    is_moment: fn(&Request) -> bool,
    change: impl FnOnce(&lab::Api, &str) + Send + 'static,
) -> Proxy {
    let (api, path, mut change) =
        (sandbox.lab.api().clone(), sandbox.path("api/v1", "pods/a"), Some(change));
    let proxy = Proxy::interpose(sandbox, move |request| {
        if let Some(change) = change.take_if(|_| is_moment(request)) {
            change(&api, &path);
        }
        Fate::Pass
    });
    let outcomes =
        sandbox.with_policies(&["run", "--once"], &policy(spec)).ok().decisions(&["outcome"]);
    assert_eq!(outcomes, ["Skipped"]);
    assert!(sandbox.has("a"));
    proxy
}

#[test]
fn a_pod_that_changes_after_it_was_judged_is_not_removed_on_old_news() {
    let keep = |api: &lab::Api, path: &str| {
        api.merge_patch(path, &json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}))
            .unwrap();
    };
    for action in ["Evict", "Delete"] {
        let mut sandbox = Sandbox::new();
        sandbox.pod("a", json!({}));
        race(
            &mut sandbox,
            &format!("{ANY_AGE}, allow: [Ownerless], action: {action}"),
            Request::is_removal,
            keep,
        );
        assert_eq!(
            sandbox.state("ledger")["slots"],
            json!([]),
            "a refused removal gives its slot back"
        );
    }
}

#[test]
fn a_replacement_with_the_same_name_is_not_removed() {
    let mut sandbox = Sandbox::new();
    sandbox.dead_pod("a");
    let proxy = race(&mut sandbox, DEAD, Request::is_removal, |api, path| {
        let old = api.delete(path).unwrap();
        let metadata = json!({"name": "a", "namespace": old["metadata"]["namespace"]});
        api.create(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": old["spec"]}),
        )
        .unwrap();
    });
    let sent: Value = serde_json::from_str(&proxy.requests(Request::is_removal)[0].body).unwrap();
    assert!(
        sent["preconditions"]["uid"].is_string()
            && sent["preconditions"]["resourceVersion"].is_string()
    );
}

#[test]
fn a_pod_that_recovers_is_not_even_sent_to_the_eviction_api() {
    let mut sandbox = Sandbox::new();
    let ready =
        |status| json!({"phase": "Running", "conditions": [{"type": "Ready", "status": status}]});
    sandbox.pod("a", json!({}));
    sandbox.set_status("a", &ready("False"));
    let recovered = json!({"status": ready("True")});
    let spec = "rules: [{unreadyFor: 0}], allow: [Ownerless]";
    let proxy = race(
        &mut sandbox,
        spec,
        |it| it.line.ends_with("pods/a"),
        move |api, path| {
            api.merge_patch(&format!("{path}/status"), &recovered).unwrap();
        },
    );
    assert!(proxy.requests(Request::is_removal).is_empty());
}

#[test]
fn a_refused_eviction_is_sent_once_never_as_a_delete_and_stalls_no_other() {
    let mut sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        sandbox.pod(name, json!({}));
    }
    let proxy = Proxy::interpose(&mut sandbox, |request| match request.line.as_str() {
        line if line.contains("pods/a/eviction") => Fate::Refuse(429),
        line if line.contains("pods/b/eviction") => Fate::Refuse(403),
        _ => Fate::Pass,
    });
    let run = sandbox
        .with_policies(&["run", "--once"], &policy(&format!("{ANY_AGE}, allow: [Ownerless]")));
    assert_eq!(
        run.fails(1, "1 of the removals failed").decisions(&["outcome"]),
        ["Refused", "Failed", "Removed"]
    );
    let sent = proxy.requests(Request::is_removal);
    assert!(sent.len() == 3 && sent.iter().all(|it| it.line.starts_with("POST")), "{sent:?}");
    assert_eq!(sandbox.names(), ["a", "b"]);
}

#[test]
fn a_removal_of_unknown_outcome_keeps_its_slot() {
    for fate in [|| Fate::LoseReply, || Fate::Refuse(504)] {
        let mut sandbox = Sandbox::new();
        let old = sandbox.deployment("web", 3, &json!({"lab.sexton.dev/ready-after": "2"}));
        mark_old(&sandbox, &old);
        let _proxy =
            Proxy::interpose(
                &mut sandbox,
                move |it| if it.is_removal() { fate() } else { Fate::Pass },
            );
        let run =
            sandbox.with_policies(&["run", "--once"], &policy(OLD)).fails(1, "removals failed");
        assert_eq!(run.decisions(&["outcome"]), ["Unknown", "", ""]);
        assert_eq!(sandbox.state("ledger")["slots"][0]["name"], old[0]);
    }
}

#[test]
fn nothing_live_goes_without_its_reservation_and_the_dead_do_not_wait() {
    let mut sandbox = Sandbox::new();
    sandbox.pod("live", json!({}));
    sandbox.dead_pod("dead");
    let is_write = |it: &Request| it.line.contains("configmaps") && !it.line.starts_with("GET");
    let _proxy =
        Proxy::interpose(
            &mut sandbox,
            move |it| if is_write(it) { Fate::Refuse(500) } else { Fate::Pass },
        );
    let spec = policy(&format!("{ANY_AGE}, allow: [Ownerless]"));
    sandbox
        .with_policies(&["run", "--once"], &spec)
        .fails(1, "the ledger cannot be used: injected (500)");
    assert_eq!(sandbox.names(), ["live"]);
}

#[test]
fn a_damaged_or_newer_ledger_is_never_overwritten() {
    for (content, message) in [("{", "is damaged"), (r#"{"version": 99}"#, "has format version 99")]
    {
        let sandbox = Sandbox::new();
        sandbox.pod("live", json!({}));
        let stored = sandbox.create(
            "v1",
            "ConfigMap",
            "sexton-ledger",
            json!({"data": {"ledger.json": content}}),
        );
        let spec = policy(&format!("{ANY_AGE}, allow: [Ownerless]"));
        assert_eq!(
            sandbox.with_policies(&["plan"], &spec).ok().decisions(&["reason"]),
            ["LedgerUnavailable"]
        );
        sandbox.with_policies(&["run", "--once"], &spec).fails(1, message);
        assert!(
            sandbox.has("live")
                && sandbox.list("api/v1", "configmaps").contains(&strip_type(stored))
        );
    }
}

/// The items of a list carry no `apiVersion` or `kind`.
fn strip_type(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
    object
}

#[test]
fn it_outlives_api_server_restarts_and_expired_watches() {
    let sandbox = Sandbox::alone(Lab::builder().controllers(false));
    let controller = sandbox.controller(&["-f", &sandbox.file(&policy(DEAD))]);
    sandbox.lab.stop_api_server().unwrap();
    controller.wait_for_line(&json!({"level": "WARN", "topic": "pods"}));
    sandbox.sexton(&["plan"]).fails(1, "no answer from https://127.0.0.1");
    sandbox.lab.start_api_server().unwrap();
    sandbox.dead_pod("after-restart");
    until("it to act again", || !sandbox.has("after-restart"));

    // It misses these changes, and the history that it could have caught up from.
    sandbox.pod("replaced", json!({}));
    controller.signal("STOP");
    sandbox.lab.compact().unwrap();
    sandbox.dead_pod("missed");
    sandbox.lab.compact().unwrap();
    controller.signal("CONT");
    until("it to catch up", || !sandbox.has("missed"));
    controller.stop();
    assert_eq!(sandbox.names(), ["replaced"]);
}

#[test]
fn a_stale_view_of_pdbs_holds_live_pods_until_it_is_back() {
    let mut sandbox = Sandbox::new();
    let is_down = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    let switch = std::sync::Arc::clone(&is_down);
    let _proxy = Proxy::interpose(&mut sandbox, move |request| {
        let is_watch =
            request.line.contains("poddisruptionbudgets") && request.line.contains("watch");
        if is_watch && switch.load(std::sync::atomic::Ordering::SeqCst) {
            Fate::Refuse(403)
        } else {
            Fate::Pass
        }
    });
    sandbox.pod("live", json!({}));
    sandbox.dead_pod("dead");
    let controller = sandbox
        .controller(&["-f", &sandbox.file(&policy(&format!("{ANY_AGE}, allow: [Ownerless]")))]);
    controller.wait_for_line(&json!({"pod": "live", "reason": "MissingData"}));
    until("the dead pod to go", || sandbox.names() == ["live"]);
    is_down.store(false, std::sync::atomic::Ordering::SeqCst);
    until("the live pod to go", || sandbox.names().is_empty());
}

#[test]
fn a_throttled_read_is_asked_again() {
    let mut sandbox = Sandbox::new();
    sandbox.dead_pod("dead");
    let mut refusals = 0..2;
    let _proxy = Proxy::interpose(&mut sandbox, move |request| {
        if request.line.contains("/pods?") && refusals.next().is_some() {
            Fate::Refuse(429)
        } else {
            Fate::Pass
        }
    });
    assert_eq!(sandbox.with_policies(&["plan"], &policy(DEAD)).ok().decisions(&["name"]), ["dead"]);
}
