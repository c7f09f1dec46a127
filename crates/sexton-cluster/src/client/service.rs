//! Requests to the HTTP services that resources name. Secrets are read for each, so that a rotation needs no restart.

use http::header::ACCEPT;
use http::{HeaderValue, Method};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use reqwest::RequestBuilder;
use sexton_core::webhook::{SecretKey, Webhook};

use super::connect::service_client;
use super::paths::collection_path;
use super::{Api, ApiError, JSON, root_cause};

/// The annotation by which a Secret's owner says which services may be sent it.
const WEBHOOK_URL: &str = "sexton.dev/webhook-url";

pub(crate) fn text_in(
    secret: &Secret,
    SecretKey { name, key }: &SecretKey,
) -> Result<String, ApiError> {
    let bytes = secret.data.as_ref().and_then(|data| data.get(key.as_str()));
    let text = bytes
        .and_then(|it| String::from_utf8(it.0.clone()).ok())
        .filter(|it| !it.trim().is_empty());
    text.ok_or_else(|| {
        ApiError::Unusable(format!("the Secret {name} has no text under the key {key}"))
    })
}

impl Api {
    pub(crate) async fn secret(&self, namespace: &str, name: &str) -> Result<Secret, ApiError> {
        let secrets = collection_path("v1", Some(namespace), "secrets");
        self.find(&format!("{secrets}/{name}"))
            .await?
            .ok_or_else(|| ApiError::Unusable(format!("there is no Secret {name} in {namespace}")))
    }

    /// A resource's author chooses both the Secret and the URL, and may have no right to read
    /// Secrets, so the Secret itself must name that very URL.
    pub(crate) async fn token(
        &self,
        namespace: &str,
        key: &SecretKey,
        url: &str,
    ) -> Result<String, ApiError> {
        let (secret, name) = (self.secret(namespace, &key.name).await?, &key.name);
        let meant_for = secret.annotations().get(WEBHOOK_URL).map_or("", String::as_str);
        if !meant_for.split_whitespace().any(|it| it == url) {
            return Err(ApiError::Unusable(format!(
                "the Secret {name} is not marked for this url, so it is not sent; \
                 if it is meant for it, put the url in its annotation {WEBHOOK_URL}"
            )));
        }
        let token = text_in(&secret, key)?.trim().to_owned();
        if HeaderValue::try_from(&token).is_err() {
            return Err(ApiError::Unusable(format!(
                "the token in the Secret {name} is not one line of text"
            )));
        }
        Ok(token)
    }

    /// To the service's URL, or to a `path` below it. Its Secret is in `namespace`.
    pub(crate) async fn service_request(
        &self,
        namespace: &str,
        Webhook { url, timeout, roots, token }: &Webhook,
        method: Method,
        path: Option<&str>,
    ) -> Result<RequestBuilder, ApiError> {
        let client = service_client(url, roots.as_deref())
            .map_err(|it| ApiError::Unusable(root_cause(&it)))?;
        let whole = path
            .map_or_else(|| url.to_string(), |it| format!("{}/{it}", url.trim_end_matches('/')));
        let request = client.request(method, whole).timeout(timeout.to_std()).header(ACCEPT, JSON);
        match token {
            Some(key) => Ok(request.bearer_auth(self.token(namespace, key, url).await?)),
            None => Ok(request),
        }
    }
}
