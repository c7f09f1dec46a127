//! Providers' credentials. They are read for each call, so that a rotation needs no restart.

use k8s_openapi::api::core::v1::Secret;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Config, ResourceExt};

use sexton_core::node::SecretKey;

use super::Providers;
use crate::client::paths::collection_path;
use crate::{Api, ApiError};

/// The annotation by which a Secret's owner says which webhook may be sent it.
const WEBHOOK_URL: &str = "sexton.dev/webhook-url";

fn text_in(secret: &Secret, SecretKey { name, key }: &SecretKey) -> Result<String, ApiError> {
    let bytes = secret.data.as_ref().and_then(|data| data.get(key.as_str()));
    let text = bytes
        .and_then(|it| String::from_utf8(it.0.clone()).ok())
        .filter(|it| !it.trim().is_empty());
    text.ok_or_else(|| {
        ApiError::Unusable(format!("the Secret {name} has no text under the key {key}"))
    })
}

impl Providers {
    async fn secret(&self, name: &str) -> Result<Secret, ApiError> {
        let secrets = collection_path("v1", Some(&self.namespace), "secrets");
        self.api.find(&format!("{secrets}/{name}")).await?.ok_or_else(|| {
            ApiError::Unusable(format!("there is no Secret {name} in {}", self.namespace))
        })
    }

    /// The token for the webhook at `url`. A policy's author chooses both the Secret and the URL,
    /// and may have no right to read Secrets, so the Secret itself must name that very URL.
    pub(super) async fn token(&self, token: &SecretKey, url: &str) -> Result<String, ApiError> {
        let (secret, name) = (self.secret(&token.name).await?, &token.name);
        let meant_for = secret.annotations().get(WEBHOOK_URL).map_or("", String::as_str);
        if !meant_for.split_whitespace().any(|it| it == url) {
            return Err(ApiError::Unusable(format!(
                "the Secret {name} is not marked for this webhook, so it is not sent; \
                 if it is meant for it, put the policy's url in its annotation {WEBHOOK_URL}"
            )));
        }
        text_in(&secret, token)
    }

    /// A client for the cluster whose kubeconfig is in a Secret.
    pub(super) async fn cluster_in(&self, secret: &SecretKey) -> Result<Api, ApiError> {
        let unusable = |why: &str| {
            ApiError::Unusable(format!("the kubeconfig in the Secret {} {why}", secret.name))
        };
        // The parser's own message could quote a credential.
        let file = Kubeconfig::from_yaml(&text_in(&self.secret(&secret.name).await?, secret)?)
            .map_err(|_| unusable("is not valid"))?;
        // Whoever can write the Secret must not get to run a program or read a file, here or on
        // the machine of someone who runs `sexton plan`.
        let reaches_out = file.auth_infos.iter().filter_map(|it| it.auth_info.as_ref()).any(|it| {
            let files = [&it.token_file, &it.client_certificate, &it.client_key];
            it.exec.is_some() || it.auth_provider.is_some() || files.iter().any(|it| it.is_some())
        });
        let mut clusters = file.clusters.iter().filter_map(|it| it.cluster.as_ref());
        if reaches_out || clusters.any(|it| it.certificate_authority.is_some()) {
            return Err(unusable("names a program or a file; put the credentials in it"));
        }
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let api = Api::with(config.map_err(|error| unusable(&format!("cannot be used: {error}")))?);
        api.map_err(|error| unusable(&format!("cannot be used: {error}")))
    }
}
