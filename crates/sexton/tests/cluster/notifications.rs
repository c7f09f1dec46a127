//! Notifiers, with a receiver on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use fixtures::{policy, resource};
use serde_json::{Value, json};

use super::DEAD;
use super::conditions::{apply, await_state, installed};
use crate::support::sandbox::{Sandbox, until};
use crate::support::server::Server;

/// Its URL is in the Secret `chat`, which is marked for these Notifiers.
pub(crate) fn receiver(
    sandbox: &Sandbox,
    marked_for: &str,
    answer: impl Fn() -> u16 + Send + Sync + 'static,
) -> Server {
    let server = Server::start(None, move |_| (answer(), String::new()));
    let metadata = json!({"annotations": {"sexton.dev/notifier": marked_for}});
    sandbox.create(
        "v1",
        "Secret",
        "chat",
        json!({"metadata": metadata, "stringData": {"url": format!("{}/T0/s3cret\n", server.url)}}),
    );
    server
}

pub(crate) fn messages(server: &Server) -> Vec<Value> {
    server
        .requests
        .lock()
        .unwrap()
        .iter()
        .map(|it| serde_json::from_str(&it.body).unwrap())
        .collect()
}

#[test]
fn a_backlog_is_one_message_in_which_the_clusters_words_stay_text() {
    let sandbox = Sandbox::new();
    let server = receiver(&sandbox, "chat, data, others", || 200);
    (0..30).for_each(|index| sandbox.dead_pod(&format!("dead-{index}")));
    let hook = |format| format!("webhook: {{urlSecretRef: {{name: chat}}, format: {format}}}");
    let resources = policy(DEAD)
        + &resource(
            "Notifier",
            "chat",
            &format!("clusterName: \"<!channel> `x` & y\", {}", hook("Slack")),
        )
        + &resource(
            "Notifier",
            "data",
            &format!("policies: [p], namespaces: ['test-*'], {}", hook("JSON")),
        )
        + &resource("Notifier", "others", &format!("namespaces: [shop], {}", hook("JSON")))
        + &resource("Notifier", "unmarked", &hook("JSON"));
    sandbox.with_policies(&["run", "--once", "--dry-run"], &resources).ok();
    assert_eq!(messages(&server), [] as [Value; 0]);
    let ran =
        sandbox.with_policies(&["run", "--once"], &resources).ok().says("is not marked for it");
    assert!(!ran.stderr.contains("s3cret"));

    let (chat, data): (Vec<_>, Vec<_>) =
        messages(&server).into_iter().partition(|it| it["text"].is_string());
    let ([chat], [data]) = (&chat[..], &data[..]) else { panic!("{chat:?} {data:?}") };
    let text = chat["text"].as_str().unwrap();
    assert!(text.starts_with("*Sexton* in `&lt;!channel&gt; 'x' &amp; y`\nRemoved 30 pods: policy `p`, rule `dead`\n```\n") && text.ends_with("and 25 more\n```"), "{text}");
    let group = &data["groups"][0];
    assert_eq!(
        json!([data["notifier"], group["event"], group["count"], group["objects"][0]["namespace"]]),
        json!(["data", "Removed", 30, sandbox.namespace])
    );
}

#[test]
fn a_receiver_that_hangs_or_fails_delays_no_removal_and_gets_it_all_once_it_is_back() {
    let mut sandbox = installed();
    let answer = Arc::new(AtomicU16::new(0));
    let shared = Arc::clone(&answer);
    let server = receiver(&sandbox, "chat", move || {
        until("leave to answer", || shared.load(Ordering::SeqCst) > 0);
        shared.load(Ordering::SeqCst)
    });
    apply(
        &sandbox,
        "Notifier",
        "chat",
        "batch: {idle: 0s}, webhook: {urlSecretRef: {name: chat}, format: JSON, httpTimeout: 5m}",
    );
    apply(&sandbox, "ClusterPodPolicy", "p", DEAD);
    let admin = sandbox.twin();
    sandbox.act_as("sexton");
    let controller = sandbox.controller(&[]);
    assert!(await_state(&admin, "notifier/chat", "CannotRun").contains("--with-notifications"));
    admin.install(&["--with-notifications"]);
    await_state(&admin, "notifier/chat", "Active");

    admin.dead_pod("first");
    until("a message", || messages(&server).len() == 1);
    admin.dead_pod("second");
    until("its removal, while the message hangs", || !admin.has("second"));
    answer.store(503, Ordering::SeqCst);
    assert_eq!(
        await_state(&admin, "notifier/chat", "Failing"),
        "its receiver answers 503 Service Unavailable"
    );
    answer.store(200, Ordering::SeqCst);
    await_state(&admin, "notifier/chat", "Active");
    assert_eq!(messages(&server).last().unwrap()["groups"][0]["count"], 2);
    controller.stop();
}
