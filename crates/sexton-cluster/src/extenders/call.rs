//! One extender, and the calls to it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{CONTENT_TYPE, SERVER};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use kube::client::Body;
use serde_json::{Value, json};
use sexton_api::resource::{Extender, Tls};
use sexton_api::wire::extender::{self, FilterError};
use sexton_core::text::{Text, shorten};
use sexton_core::time::Duration;
use tokio::time::timeout;

use super::objects::WholeNodes;
use crate::ApiError;
use crate::client::connect::client_for;
use crate::client::{JSON, root_cause};

/// A filter may send every node back whole.
const MOST_BYTES: usize = 128 << 20;

pub(super) struct ExtenderCaller {
    pub(super) spec: Extender,
    client: Client,
}

/// Each completes "the extender NAME".
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("did not answer in {0}")]
    Late(Duration),
    #[error("has stopped answering")]
    GivenUp,
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("answered {}", .0.as_u16())]
    Status(StatusCode),
    #[error("answered with {0}")]
    Nonsense(String),
    #[error(transparent)]
    Filter(#[from] FilterError),
}

impl ExtenderCaller {
    pub(super) fn new(spec: Extender) -> Result<Self, ApiError> {
        let Tls { insecure, server_name, roots, identity } = spec.tls.clone();
        let unusable = |why: String| {
            ApiError::Unusable(format!("cannot call the extender {}: {why}", spec.url_prefix))
        };
        // Unlike reqwest, kube's client can be told the name that the certificate must have.
        let mut origin = spec.url_prefix.clone().into_parts();
        origin.path_and_query = Some(http::uri::PathAndQuery::from_static("/"));
        let mut config = kube::Config::new(
            http::Uri::from_parts(origin).map_err(|it| unusable(it.to_string()))?,
        );
        // Plain HTTP must work where the system has no certificates.
        config.root_cert =
            roots.or((insecure || spec.url_prefix.scheme_str() == Some("http")).then(Vec::new));
        (config.read_timeout, config.write_timeout) = (None, None);
        (config.accept_invalid_certs, config.tls_server_name) = (insecure, server_name);
        if let Some((certificate, key)) = identity {
            config.auth_info.client_certificate_data = Some(STANDARD.encode(certificate));
            config.auth_info.client_key_data = Some(STANDARD.encode(key).into());
        }
        let client = client_for(config).map_err(|error| unusable(root_cause(&error)))?;
        Ok(Self { spec, client })
    }

    pub(super) fn name(&self) -> String {
        shorten(self.spec.url_prefix.to_string().trim_end_matches('/'))
    }

    /// `None` if it is Sexton itself, which only steers: it refuses no pod that has nowhere else to go.
    async fn post(
        &self,
        verb: &str,
        pod: &Value,
        names: &[&Text],
        whole: &WholeNodes,
    ) -> Result<Option<Value>, Failure> {
        let body = if self.spec.node_cache_capable {
            json!({"Pod": pod, "Nodes": null, "NodeNames": names}).to_string()
        } else {
            let nodes: Vec<_> =
                names.iter().filter_map(|it| whole.get(*it).map(String::as_str)).collect();
            format!(
                r#"{{"Pod":{pod},"Nodes":{{"metadata":{{}},"items":[{}]}},"NodeNames":null}}"#,
                nodes.join(",")
            )
        };
        let path = format!("{}/{verb}", self.spec.url_prefix.path().trim_end_matches('/'));
        let request =
            Request::post(path).header(CONTENT_TYPE, JSON).body(Body::from(body.into_bytes()));
        let unreachable = |error: &dyn std::error::Error| Failure::Unreachable(root_cause(error));
        let exchange = async {
            let request = request.map_err(|error| unreachable(&error))?;
            let response = self.client.send(request).await.map_err(|error| unreachable(&error))?;
            if response.status() != StatusCode::OK {
                return Err(Failure::Status(response.status()));
            }
            let is_sexton = response.headers().get(SERVER).is_some_and(|it| it == "sexton");
            let body = Limited::new(response.into_body(), MOST_BYTES).collect().await;
            let body = body.map_err(|error| unreachable(&*error))?.to_bytes();
            let reply =
                serde_json::from_slice(&body).map_err(|_| Failure::Nonsense("no JSON".into()))?;
            Ok((!is_sexton).then_some(reply))
        };
        let limit = self.spec.http_timeout;
        timeout(limit.to_std(), exchange).await.map_err(|_| Failure::Late(limit))?
    }

    /// The nodes that it does not pass, each with the rest of a sentence about it.
    pub(super) async fn filter(
        &self,
        verb: &str,
        pod: &Value,
        names: &[&Text],
        whole: &WholeNodes,
    ) -> Result<BTreeMap<Text, String>, Failure> {
        let Some(reply) = self.post(verb, pod, names, whole).await? else {
            return Ok(BTreeMap::new());
        };
        Ok(extender::refusals(&reply, names, self.spec.node_cache_capable)?)
    }

    pub(super) async fn prioritize(
        &self,
        verb: &str,
        pod: &Value,
        names: &[&Text],
        whole: &WholeNodes,
    ) -> Result<Vec<(Text, i64)>, Failure> {
        let reply = self.post(verb, pod, names, whole).await?.unwrap_or_default();
        Ok(extender::scores(&reply, names))
    }
}
