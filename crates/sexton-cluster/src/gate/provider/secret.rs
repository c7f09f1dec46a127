//! The management cluster whose kubeconfig is in a Secret. It is read for each call, so that a rotation needs no restart.

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use sexton_core::webhook::SecretKey;

use super::Providers;
use crate::client::service::text_in;
use crate::{Api, ApiError};

impl Providers {
    /// A client for the cluster whose kubeconfig is in a Secret.
    pub(super) async fn cluster_in(&self, secret: &SecretKey) -> Result<Api, ApiError> {
        let unusable = |why: &str| {
            ApiError::Unusable(format!("the kubeconfig in the Secret {} {why}", secret.name))
        };
        // The parser's own message could quote a credential.
        let file = Kubeconfig::from_yaml(&text_in(
            &self.api.secret(&self.namespace, &secret.name).await?,
            secret,
        )?)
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
