//! The webhook provider, against an HTTPS service of the tests' own.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::pool::{DRIFT, Pool, node_path};
use crate::support::proxy::Request;
use crate::support::sandbox::until;
use crate::support::server::Server;
use crate::support::tls::Authority;

pub(super) struct Service {
    url: String,
    certificate: String,
    pub(super) requests: Arc<Mutex<Vec<Request>>>,
}

impl Service {
    /// `answer` gets each request's body, and gives a status.
    pub(super) fn start(answer: impl Fn(&Value) -> u16 + Send + Sync + 'static) -> Self {
        Self::offering(json!([]), answer)
    }

    pub(super) fn offering(
        offerings: Value,
        answer: impl Fn(&Value) -> u16 + Send + Sync + 'static,
    ) -> Self {
        let authority = Authority::new();
        let Server { url, requests } =
            Server::start(Some(authority.server("127.0.0.1", false)), move |request| {
                match serde_json::from_str(&request.body) {
                    Ok(body) => (answer(&body), "no\x1b[0m\nwa".into()),
                    Err(_) => (200, json!({"offerings": offerings}).to_string()),
                }
            });
        Self { url: url + "/retire?site=lab", certificate: authority.pem(), requests }
    }

    /// Puts this token in the Secret `hook`, marked for the service.
    pub(super) fn entrust(&self, pool: &Pool, token: &str) {
        pool.secret("hook", "token", token);
        mark(pool, &self.url);
    }

    /// A policy's `provider`, with more fields for its webhook.
    pub(super) fn provider(&self, rest: &str) -> String {
        format!(
            "provider: {{webhook: {{url: '{}', caBundle: {}, {rest}}}}}",
            self.url,
            json!(self.certificate)
        )
    }
}

fn mark(pool: &Pool, url: &str) {
    let patch = json!({"metadata": {"annotations": {"sexton.dev/webhook-url": url}}});
    pool.lab.api().merge_patch(&pool.path("api/v1", "secrets/hook"), &patch).unwrap();
}

#[test]
fn a_secret_is_sent_only_to_the_url_that_it_names() {
    let pool = Pool::new();
    let (node, service) = (pool.maker.node("old"), Service::start(|_| 202));
    let provider = service.provider("tokenSecretRef: {name: hook}");
    let run_once = |more: &str| {
        let resources = pool.resources(&format!("{DRIFT}, {more}{provider}"), 1);
        pool.with_policies(&["run", "--once"], &resources)
    };
    pool.secret("hook", "token", "precious");
    let (url, bare) = (&service.url, service.url.split('?').next().unwrap());
    for other in [None, Some(""), Some("*"), Some(bare), Some(&format!("{url}2"))] {
        other.inspect(|it| mark(&pool, it));
        for more in ["", "launch: {}, "] {
            let ran = run_once(more).fails(1, "the Secret hook is not marked for this url");
            assert!(!format!("{ran:?}").contains("precious"));
        }
    }
    assert!(service.requests.lock().unwrap().is_empty());
    assert!(pool.node_events(&node, "Retiring").is_empty());
    mark(&pool, &format!("https://other.test/retire\n{url}\n"));
    assert_eq!(run_once("").ok().decisions(&["outcome"]), ["Removed"]);
    assert!(service.requests.lock().unwrap()[0].head.contains("Bearer precious"));
}

#[test]
fn a_request_that_times_out_is_sent_again_as_the_same_with_the_token_of_the_moment() {
    let pool = Pool::new();
    let (node, lab) = (pool.maker.node("old"), Arc::clone(&pool.lab));
    let uid = pool.node(&node)["metadata"]["uid"].clone();
    let answers = Mutex::new([0, 503, 401, 202].into_iter());
    let service = Service::start(move |body| {
        let status = answers.lock().unwrap().next().unwrap();
        match status {
            0 => thread::sleep(Duration::from_mins(1)),
            202 => drop(lab.api().delete(&node_path(body["node"]["name"].as_str().unwrap()))),
            _ => {}
        }
        status
    });
    let provider = service.provider("httpTimeout: 3s, tokenSecretRef: {name: hook}");
    let resources = pool.resources(&format!("{DRIFT}, {provider}"), 1);
    // A missing token must not cost a drain.
    pool.with_policies(&["run", "--once"], &resources).fails(1, "there is no Secret hook in test-");
    assert!(pool.node_events(&node, "Retiring").is_empty());
    service.entrust(&pool, "first\n");
    let controller = pool.controller(&["-f", &pool.file(&resources)]);
    controller
        .wait_for_line(&json!({"outcome": "Unknown", "why": "the webhook did not answer in 3s"}));
    service.entrust(&pool, "second");
    controller.wait_for_line(&json!({"message": "removed", "node": node}));

    // After a request of unknown outcome, a refusal of the next proves nothing.
    assert_eq!(controller.lines(&json!({"message": "backing out"})), [] as [Value; 0]);
    let requests = service.requests.lock().unwrap();
    let body: Value = serde_json::from_str(&requests[0].body).unwrap();
    assert!(requests.len() == 4 && requests.iter().all(|it| it.body == requests[0].body));
    assert_eq!(requests[0].line, "POST /retire?site=lab");
    assert!(requests[0].head.contains("authorization: Bearer first\r\n"));
    assert!(requests[3].head.contains("authorization: Bearer second\r\n"));
    assert!(
        requests[3]
            .head
            .contains(&format!("idempotency-key: {}\r\n", body["id"].as_str().unwrap()))
    );
    let node = json!({"name": node, "uid": uid, "providerID": format!("lab://{node}"), "labels": body["node"]["labels"]});
    let expected = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "NodeRelease", "id": body["id"], "action": "Replace", "reason": "Drifted", "policy": "pool", "node": node});
    assert_eq!((&body, &body["node"]["labels"]["image"]), (&expected, &json!("old")));
}

#[test]
fn a_webhook_that_lists_offerings_gets_its_token_with_both_kinds_of_request() {
    let pool = Pool::new();
    let (node, service) = (pool.maker.node("old"), Service::start(|_| 202));
    service.entrust(&pool, "first");
    let spec =
        format!("{DRIFT}, launch: {{}}, {}", service.provider("tokenSecretRef: {name: hook}"));
    let ran = pool.with_policies(&["run", "--once"], &pool.resources(&spec, 1)).ok();
    assert_eq!(ran.decisions(&["name", "outcome"]), [format!("{node} Removed")]);
    let requests = service.requests.lock().unwrap();
    assert!(
        requests[0].line.starts_with("GET")
            && requests.iter().any(|it| it.line.starts_with("POST"))
    );
    assert!(requests.iter().all(|it| it.head.contains("authorization: Bearer first\r\n")));
}

/// Case 11, with a refusal, a redirect, and a certificate that is not the policy's.
#[test]
fn a_webhook_that_does_not_take_a_node_gives_it_back_and_holds_up_no_other_pool() {
    let pool = Pool::new();
    let (refusing, moved, impostor) =
        (Service::start(|_| 409), Service::start(|_| 307), Service::start(|_| 200));
    let providers = [
        (refusing.provider(""), "the webhook answered 409: no [0m wa"),
        (moved.provider(""), "the webhook answered 307"),
        (
            refusing.provider("").replace(&refusing.url, &impostor.url),
            "cannot connect to the webhook: invalid peer certificate",
        ),
        ("provider: {deleteNode: {}}".into(), ""),
    ];
    let (mut resources, mut nodes) =
        (pool.resources("expireAfter: 1s, suspend: true, provider: {cordon: {}}", 3), Vec::new());
    for (index, (provider, _)) in providers.iter().enumerate() {
        let node = pool.maker.node("old");
        let selector = format!("selector: {{matchLabels: {{kubernetes.io/hostname: {node}}}}}");
        resources += &fixtures::resource(
            "NodePolicy",
            &format!("p{index}"),
            &format!("{selector}, {DRIFT}, {provider}"),
        );
        nodes.push(node);
    }
    let controller = pool.controller(&["-f", &pool.file(&resources)]);
    for (node, (_, why)) in nodes.iter().zip(&providers).take(3) {
        let line = controller.wait_for_line(&json!({"message": "backing out", "node": node}));
        assert!(line["why"].as_str().unwrap().contains(why), "{line}");
        controller.wait_for_line(&json!({"node": node, "reason": "BackedOff"}));
        assert!(pool.is_unmarked(node));
    }
    until("the sound pool's node to go", || pool.find_node(&nodes[3]).is_none());
    assert_eq!(
        [&refusing, &moved, &impostor].map(|it| it.requests.lock().unwrap().len()),
        [1, 1, 0]
    );
}
