//! A small blocking client, so that tests see the cluster without the product's own client.

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use ureq::{
    Agent, Body,
    http::Request,
    tls::{Certificate, RootCerts, TlsConfig, TlsConfigBuilder},
};

use crate::Error;

const ANY: &str = "*/*";
const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const MERGE_PATCH: &str = "application/merge-patch+json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";
const IDLE_CONNECTIONS: usize = 128;

/// A client of the lab's API server with every permission. Clones share their connections.
///
/// Paths start with a slash and may carry a query. An answer that is not JSON, such as a pod's
/// log, comes back as a JSON string.
#[derive(Clone)]
pub struct Api {
    agent: Agent,
    server: String,
    authorization: String,
}

impl Api {
    pub(crate) fn new(server: &str, authority: &Certificate<'static>, token: &str) -> Self {
        let tls = tls_builder()
            .root_certs(RootCerts::new_with_certs(std::slice::from_ref(authority)))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .user_agent("sexton-lab")
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .timeout_connect(Some(Duration::from_secs(30)))
            // Longer than the server's own limit of a minute, whose error says more.
            .timeout_recv_response(Some(Duration::from_secs(90)))
            .build();
        Self {
            agent: config.new_agent(),
            server: server.to_owned(),
            authorization: format!("Bearer {token}"),
        }
    }

    /// Reads an object or a list.
    pub fn get(&self, path: &str) -> Result<Value, Error> {
        self.call("GET", path, JSON, None)
    }

    /// Reads an object that may not exist.
    pub fn find(&self, path: &str) -> Result<Option<Value>, Error> {
        match self.get(path) {
            Err(Error::Status { code: 404, .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Sends a POST.
    pub fn post(&self, path: &str, body: &Value) -> Result<Value, Error> {
        self.call("POST", path, JSON, Some(body))
    }

    /// Replaces an object.
    pub fn put(&self, path: &str, body: &Value) -> Result<Value, Error> {
        self.call("PUT", path, JSON, Some(body))
    }

    /// Sends a JSON merge patch, in which a list replaces the whole list.
    pub fn merge_patch(&self, path: &str, body: &Value) -> Result<Value, Error> {
        self.call("PATCH", path, MERGE_PATCH, Some(body))
    }

    /// Sends a strategic merge patch, in which a list's items are merged by their keys. It drops the answer.
    pub fn strategic_patch(&self, path: &str, body: &Value) -> Result<(), Error> {
        let types = ("application/strategic-merge-patch+json", PROTOBUF);
        let mut answer = self.send("PATCH", path, types, Some(body))?.into_reader();
        io::copy(&mut answer, &mut io::sink())
            .map(drop)
            .map_err(|e| Error::request(&self.url(path), e))
    }

    /// Creates or updates an object by forced server-side apply.
    pub fn apply(&self, object: &Value) -> Result<Value, Error> {
        let (collection, name) = (collection_path(object)?, text(object, "/metadata/name")?);
        let path = format!("{collection}/{name}?fieldManager=lab&force=true");
        self.call("PATCH", &path, APPLY_PATCH, Some(object))
    }

    /// Creates an object. A namespaced one must name its namespace.
    pub fn create(&self, object: &Value) -> Result<Value, Error> {
        self.post(&collection_path(object)?, object)
    }

    /// Deletes an object or a collection.
    pub fn delete(&self, path: &str) -> Result<Value, Error> {
        self.call("DELETE", path, JSON, None)
    }

    /// Watches a collection, yielding `{"type", "object"}` events until the server ends the watch.
    ///
    /// Without a `resourceVersion` in the query, it starts with an `ADDED` for each object.
    /// An `ERROR` event becomes [`Error::Status`], and any error is the last item. Reading blocks:
    /// put `timeoutSeconds` in the query to bound it.
    pub fn watch(
        &self,
        path: &str,
    ) -> Result<impl Iterator<Item = Result<Value, Error>> + Send + use<>, Error> {
        let separator = if path.contains('?') { '&' } else { '?' };
        // With no version the server waits for its cache to reach etcd's latest revision. etcd 3.4
        // cannot tell it when that is so, and the watch fails with 504.
        let start = if path.contains("resourceVersion=") { "" } else { "&resourceVersion=0" };
        let path = format!("{path}{separator}watch=true{start}");
        let body = self.send("GET", &path, (JSON, ANY), None)?;
        let url = self.url(&path);
        let mut lines = Some(BufReader::new(body.into_reader()).lines());
        Ok(std::iter::from_fn(move || {
            let line = lines.as_mut()?.next()?;
            let event = line.map_err(|e| Error::request(&url, e)).and_then(|l| watch_event(&l));
            if event.is_err() {
                lines = None;
            }
            Some(event)
        }))
    }

    /// The least that a client can do: sends a request, takes the answer as protobuf, and drops it.
    ///
    /// A PATCH is a merge patch. Gives the answer's size.
    pub fn transfer(&self, method: &str, path: &str, body: Option<&Value>) -> Result<u64, Error> {
        io::copy(&mut self.open(method, path, body)?, &mut io::sink())
            .map_err(|e| Error::request(&self.url(path), e))
    }

    /// The same, with the answer to read as it arrives.
    pub fn open(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<impl Read + use<>, Error> {
        let content = if method == "PATCH" { MERGE_PATCH } else { JSON };
        Ok(self.send(method, path, (content, PROTOBUF), body)?.into_reader())
    }

    pub(crate) fn delete_with(&self, path: &str, options: &Value) -> Result<Value, Error> {
        self.call("DELETE", path, JSON, Some(options))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.server)
    }

    fn call(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Value, Error> {
        self.read(path, self.send(method, path, (content_type, ANY), body)?)
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        (content_type, accept): (&str, &str),
        body: Option<&Value>,
    ) -> Result<Body, Error> {
        let url = self.url(path);
        let request = Request::builder()
            .method(method)
            .uri(&url)
            .header("authorization", &self.authorization)
            .header("accept", accept)
            .header("content-type", content_type);
        let response = match body {
            Some(body) => request.body(serde_json::to_vec(body)?).map(|r| self.agent.run(r)),
            None => request.body(()).map(|r| self.agent.run(r)),
        };
        let (head, body) = response
            .map_err(ureq::Error::from)
            .flatten()
            .map_err(|e| Error::request(&url, e))?
            .into_parts();
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(refusal(head.status.as_u16(), &self.read(path, body)?))
        }
    }

    fn read(&self, path: &str, body: Body) -> Result<Value, Error> {
        let is_json = body.mime_type() == Some(JSON);
        let mut bytes = Vec::new();
        body.into_reader()
            .read_to_end(&mut bytes)
            .map_err(|e| Error::request(&self.url(path), e))?;
        if is_json {
            Ok(serde_json::from_slice(&bytes)?)
        } else {
            Ok(String::from_utf8_lossy(&bytes).into())
        }
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").field("server", &self.server).finish_non_exhaustive()
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which a lab can do without")]
pub(crate) fn tls_builder() -> TlsConfigBuilder {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider)
}

/// The string at a JSON pointer.
pub(crate) fn text<'a>(object: &'a Value, pointer: &'static str) -> Result<&'a str, Error> {
    object.pointer(pointer).and_then(Value::as_str).ok_or(Error::MissingField(pointer))
}

fn refusal(code: u16, status: &Value) -> Error {
    let message = status["message"].as_str().or(status.as_str());
    Error::Status { code, message: message.map_or_else(|| status.to_string(), str::to_owned) }
}

fn watch_event(line: &str) -> Result<Value, Error> {
    let event: Value = serde_json::from_str(line)?;
    if event["type"] != "ERROR" {
        return Ok(event);
    }
    let status = &event["object"];
    let code = status["code"].as_u64().and_then(|code| code.try_into().ok());
    Err(refusal(code.unwrap_or(500), status))
}

fn collection_path(object: &Value) -> Result<String, Error> {
    let version = text(object, "/apiVersion")?;
    let root = if version.contains('/') { "apis" } else { "api" };
    let resource = plural(&text(object, "/kind")?.to_lowercase());
    Ok(match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("/{root}/{version}/namespaces/{namespace}/{resource}"),
        None => format!("/{root}/{version}/{resource}"),
    })
}

fn plural(kind: &str) -> String {
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind.to_owned(),
        _ if kind.ends_with(['s', 'x']) => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_follow_from_kinds() {
        for (version, kind, namespace, path) in [
            ("v1", "Pod", Some("a"), "/api/v1/namespaces/a/pods"),
            ("v1", "Endpoints", Some("a"), "/api/v1/namespaces/a/endpoints"),
            ("g/v1", "NetworkPolicy", Some("a"), "/apis/g/v1/namespaces/a/networkpolicies"),
            ("g/v1", "PriorityClass", None, "/apis/g/v1/priorityclasses"),
            ("g/v1", "Gateway", None, "/apis/g/v1/gateways"),
        ] {
            let object =
                json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace}});
            assert_eq!(collection_path(&object).unwrap(), path);
        }
        let nameless = collection_path(&json!({"apiVersion": "v1"}));
        assert!(matches!(nameless, Err(Error::MissingField("/kind"))));
    }
}
