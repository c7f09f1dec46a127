//! The client against a stand-in for the API server: its credentials, and being asked to wait.

use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};
use serde_json::{Value, json};
use sexton_cluster::{Api, ApiError, Connection, survey_peers};

use crate::support::sandbox::until;
use crate::support::server::Server;
use crate::support::tls::Authority;

const NOTHING: &str = r#"{"metadata": {}, "items": []}"#;

/// One client, for as many reads as a test makes.
struct Reader(tokio::runtime::Runtime, Api);

impl Reader {
    fn new(dir: &Path, cluster: &Value, user: &Value) -> Self {
        let config = json!({
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "c",
        });
        std::fs::write(dir.join("config"), config.to_string()).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let connection = Connection { kubeconfig: Some(dir.join("config")), context: None };
        let api = runtime.block_on(connection.open()).unwrap();
        Self(runtime, api)
    }

    /// With a plugin that prints the file `credential`, and then fails if there is a file `broken`.
    fn with_plugin(dir: &Path, server: &Server, authority: &Authority) -> Self {
        std::fs::write(dir.join("ca.crt"), authority.pem()).unwrap();
        let args = json!(["-c", "cat $0/credential; test ! -e $0/broken", dir]);
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": args, "interactiveMode": "Never"});
        let cluster = json!({"server": server.url, "certificate-authority": dir.join("ca.crt")});
        Self::new(dir, &cluster, &json!({"exec": exec}))
    }

    fn read(&self) -> Result<(), String> {
        let read = self.0.block_on(survey_peers(&self.1, Some("shop")));
        read.map(drop).map_err(|error| error.to_string())
    }
}

fn issue(dir: &Path, status: &Value) {
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    std::fs::write(dir.join("next"), credential.to_string()).unwrap();
    std::fs::rename(dir.join("next"), dir.join("credential")).unwrap();
}

#[test]
fn an_exec_plugins_certificate_is_renewed_at_its_expiry_and_after_the_plugin_has_failed() {
    let (dir, authority) = (tempfile::tempdir().unwrap(), Authority::new());
    let server =
        Server::start(Some(authority.server("127.0.0.1", true)), |_| (200, NOTHING.into()));
    let certify = |authority: &Authority, seconds| {
        let identity = authority.issue("sexton");
        let expiry = crate::support::now() + sexton_core::time::Duration::seconds(seconds);
        let status = json!({"clientCertificateData": identity.certificate, "clientKeyData": identity.key, "expirationTimestamp": expiry.whole_seconds()});
        issue(dir.path(), &status);
    };
    // The server takes another authority's certificate no more than one that has run out.
    certify(&Authority::new(), 2);
    let reader = Reader::with_plugin(dir.path(), &server, &authority);
    reader.read().unwrap_err();

    std::fs::write(dir.path().join("broken"), "").unwrap();
    until("the plugin's failure to be told", || {
        let error = reader.read().unwrap_err();
        assert!(!error.contains("PRIVATE KEY"), "{error}");
        error.contains("the exec plugin has not renewed the credentials")
            && error.contains("ended with")
    });
    certify(&authority, 3600);
    std::fs::remove_file(dir.path().join("broken")).unwrap();
    until("the new certificate to be used", || reader.read().is_ok());
}

#[test]
fn an_exec_plugin_is_run_again_once_the_server_refuses_a_token_that_has_no_expiry() {
    let (dir, authority) = (tempfile::tempdir().unwrap(), Authority::new());
    let server = Server::start(Some(authority.server("127.0.0.1", false)), |request| {
        if request.head.contains("Bearer second") {
            (200, NOTHING.into())
        } else {
            (401, "who?".into())
        }
    });
    issue(dir.path(), &json!({"token": "first"}));
    let reader = Reader::with_plugin(dir.path(), &server, &authority);
    assert!(reader.read().unwrap_err().contains("who? (401)"));
    issue(dir.path(), &json!({"token": "second"}));
    until("the new token to be used", || reader.read().is_ok());
}

#[test]
fn a_server_that_asks_for_a_pause_hears_that_request_no_sooner() {
    let dir = tempfile::tempdir().unwrap();
    let busy = |seconds: u64| {
        json!({"message": "busy", "details": {"retryAfterSeconds": seconds}}).to_string()
    };
    for code in [429, 503] {
        let server = Server::start(None, move |_| (code, busy(600)));
        let reader = Reader::new(dir.path(), &json!({"server": server.url}), &json!({}));
        for _ in 0..3 {
            assert!(reader.read().unwrap_err().contains(&format!("busy ({code})")));
        }
        assert_eq!(server.requests.lock().unwrap().len(), 1);

        let refused = Mutex::new(None);
        let server = Server::start(None, move |_| {
            let first = *refused.lock().unwrap().get_or_insert_with(Instant::now);
            if first.elapsed() < Duration::from_secs(1) {
                (code, busy(1))
            } else {
                (200, NOTHING.into())
            }
        });
        let reader = Reader::new(dir.path(), &json!({"server": server.url}), &json!({}));
        until("the read to go through", || reader.read().is_ok());
        let requests = server.requests.lock().unwrap();
        assert_eq!(requests.iter().filter(|it| it.line == requests[0].line).count(), 2);
    }
}

#[test]
fn only_a_404_that_names_the_object_says_that_it_is_gone() {
    let pod = "/api/v1/namespaces/shop/pods/web";
    let about = |kind, name| json!({"details": {"kind": kind, "name": name}}).to_string();
    for (rest, code, body, expected) in [
        ("", 404, about("pods", "web"), true),
        ("?timeout=9s", 404, about("pods", "web"), true),
        ("/eviction?timeout=9s", 404, about("pods", "web"), true),
        ("/eviction", 404, about("namespaces", "shop"), false),
        ("-1", 404, about("pods", "web"), false),
        ("", 409, about("pods", "web"), false),
        ("", 404, json!({"kind": "Status", "details": {}}).to_string(), false),
        ("", 404, "404 page not found".into(), false),
    ] {
        let path = format!("{pod}{rest}");
        let error = ApiError::from_reply(&path, code, &HeaderMap::new(), body.as_bytes());
        assert_eq!(error.is_gone(), expected, "{path} {code} {body}");
    }
}

#[test]
fn the_pause_is_the_longer_of_the_header_and_the_status_within_a_limit() {
    for (header, in_the_body, expected) in [
        (Some("3"), None, Some(3)),
        (None, Some(4), Some(4)),
        (Some("7"), Some(4), Some(7)),
        (Some("Wed, 03 Mar 2027 12:00:30 GMT"), None, Some(30)),
        (Some("Wed, 03 Mar 2027 11:00:00 GMT"), None, None),
        (Some("18446744073709551615"), None, Some(600)),
        (Some("-1"), None, None),
        (Some("soon"), None, None),
        (None, None, None),
    ] {
        let mut headers = HeaderMap::new();
        headers.insert(DATE, "Wed, 03 Mar 2027 12:00:00 GMT".parse().unwrap());
        headers.extend(header.map(|it: &str| (RETRY_AFTER, it.parse().unwrap())));
        let body = json!({"details": {"retryAfterSeconds": in_the_body}}).to_string();
        let error = ApiError::from_reply("/api", 429, &headers, body.as_bytes());
        assert_eq!(error.retry_after(), expected.map(Duration::from_secs), "{header:?}");
    }
}

#[test]
fn a_list_whose_token_expires_gives_each_object_once() {
    let pool = |name: &str| json!({"metadata": {"name": name}, "spec": {}});
    let server = Server::start(None, move |request| match request.line.as_str() {
        line if !line.contains("v1/nodepools") => (200, NOTHING.into()),
        line if line.contains("continue=") => (410, "expired".into()),
        line if line.contains("limit=") => {
            (200, json!({"metadata": {"continue": "next"}, "items": [pool("a")]}).to_string())
        }
        _ => (200, json!({"items": [pool("a"), pool("b")]}).to_string()),
    });
    let dir = tempfile::tempdir().unwrap();
    let Reader(runtime, api) = Reader::new(dir.path(), &json!({"server": server.url}), &json!({}));
    assert_eq!(runtime.block_on(survey_peers(&api, None)).unwrap().len(), 2);
}
