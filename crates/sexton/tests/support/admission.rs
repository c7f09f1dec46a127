//! A real admission webhook for evictions.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::sandbox::{Sandbox, until};
use super::server::Server;
use super::tls::Authority;

/// Has the evictions of the sandbox's namespace reviewed, from when this returns. `review` gets a
/// pod's name and whether it is a dry run, and gives the status to deny with. It must deny `pod`.
pub(crate) fn review_evictions(
    sandbox: &Sandbox,
    pod: &str,
    review: impl Fn(&str, bool) -> Option<u16> + Send + Sync + 'static,
) {
    let authority = Authority::new();
    let server = Server::start(Some(authority.server("127.0.0.1", false)), move |request| {
        let mut body: Value = serde_json::from_str(&request.body).unwrap();
        let asked = body["request"].take();
        let code = review(asked["name"].as_str().unwrap(), asked["dryRun"] == true);
        let status = json!({"code": code, "message": "it will be moved"});
        body["response"] =
            json!({"uid": asked["uid"], "allowed": code.is_none(), "status": status});
        (200, body.to_string())
    });
    let webhook = json!({
        "name": "operator.lab.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "clientConfig": {"url": server.url, "caBundle": STANDARD.encode(authority.pem())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
    });
    let configuration = json!({"metadata": {"name": sandbox.namespace}, "webhooks": [webhook]});
    let api = sandbox.lab.api();
    api.post(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        &configuration,
    )
    .unwrap();
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    let path = sandbox.path("api/v1", &format!("pods/{pod}/eviction?dryRun=All"));
    until("the webhook to be called", || api.post(&path, &eviction).is_err());
}
