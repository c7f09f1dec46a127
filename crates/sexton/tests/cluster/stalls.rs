//! When what a removal rested on changes before it is sent, and when the watches are behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use fixtures::{budget, policy};
use serde_json::json;

use super::crds::installed;
use super::{ANY_AGE, DEAD};
use crate::support::http::get;
use crate::support::proxy::{Fate, Proxy, Request};
use crate::support::sandbox::{Sandbox, until};

/// The read that comes between a reservation and its eviction.
fn is_the_last_read(request: &Request) -> bool {
    request.line.starts_with("GET") && request.line.ends_with("/pods/live")
}

#[test]
fn a_reserved_removal_is_dropped_when_what_it_rested_on_changes_even_during_a_stall() {
    let mut sandbox = installed();
    let (admin, freeze) = (sandbox.twin(), budget("limits: [{max: 0}]"));
    let everything = policy(&format!("{ANY_AGE}, allow: [Ownerless]"));
    let namespace = admin.namespace.as_str();
    let kubectl = |line: &str, input: &str| {
        admin.kubectl(&line.split(' ').collect::<Vec<_>>(), input).ok();
    };
    admin.pod("live", json!({}));
    let keep = format!("annotate namespace {namespace} sexton.dev/keep");
    for (change, undo, stalls) in [
        ("apply -f -", "delete budget b", false),
        ("delete cpp p", "version", false),
        ("apply -f -", "delete budget b", true),
        ("delete cpp p", "version", true),
        (&format!("{keep}=true"), &format!("{keep}-"), true),
    ] {
        kubectl("apply -f -", &everything);
        let (proxy, hold) = Proxy::holding(&mut sandbox, is_the_last_read);
        let controller = sandbox.controller(&["--leader-elect=false"]);
        hold.wait();
        if stalls {
            controller.stall(|| {
                proxy.hang_watches();
                kubectl(change, &freeze);
                drop(hold);
            });
            controller.wait_for_line(&json!({"message": "the watches have caught up"}));
        } else {
            let heard = || {
                let messages = ["resource loaded", "resource removed"];
                messages.map(|it| controller.lines(&json!({"message": it})).len())
            };
            let before = heard();
            kubectl(change, &freeze);
            until("the watch to bring the change", || heard() != before);
            drop(hold);
        }
        controller.wait_for_line(&json!({"message": "not removed"}));
        until("the slot to come back", || admin.state("ledger")["slots"] == json!([]));
        controller.stop();
        assert!(proxy.requests(Request::is_removal).is_empty(), "{change}, {stalls}");
        kubectl(undo, "");
    }

    // A stall alone only puts it off.
    let (_proxy, hold) = Proxy::holding(&mut sandbox, is_the_last_read);
    let controller = sandbox.controller(&["--leader-elect=false"]);
    hold.wait();
    controller.stall(|| drop(hold));
    until("it to go", || !admin.has("live"));
}

#[test]
fn a_list_whose_watch_expires_at_once_is_never_taken_for_current() {
    let mut sandbox = Sandbox::alone(lab::Lab::builder().controllers(false));
    sandbox.dead_pod("dead");
    sandbox.lab.compact().unwrap();
    let (is_mended, expired) = (Arc::<AtomicBool>::default(), Arc::<AtomicUsize>::default());
    let (switch, count) = (Arc::clone(&is_mended), Arc::clone(&expired));
    let age = move |request: &mut Request| {
        if request.is_watch() && request.line.contains("/pods?") && !switch.load(Ordering::SeqCst) {
            request.head = request.head.replacen("resourceVersion=", "resourceVersion=1&was=", 1);
            count.fetch_add(1, Ordering::SeqCst);
        }
        Fate::Pass
    };
    let proxy = lab::Proxy::start(&sandbox.lab, sandbox.lab.kubeconfig(), age).unwrap();
    sandbox.kubeconfig = proxy.kubeconfig().into();
    let file = sandbox.file(&policy(DEAD));
    let controller = sandbox.spawn_controller(&["-f", &file, "--metrics-listen=127.0.0.1:0"]);
    until("several watches to expire", || expired.load(Ordering::SeqCst) >= 4);
    assert!(sandbox.has("dead"));
    assert_eq!(get(&controller.address(), "/readyz").code, 503);
    let (metrics, gauge) = (controller.metrics(), r#"sexton_cache_stale_seconds{topic="pods"} "#);
    let stale = metrics.lines().find_map(|line| line.strip_prefix(gauge)).unwrap();
    assert!(stale.parse::<f64>().unwrap() > 0.0, "{stale}");
    is_mended.store(true, Ordering::SeqCst);
    until("it to go", || !sandbox.has("dead"));
}
