//! One ConfigMap's pauses, which are changed whatever state the rest of it is in.

use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use sexton_api::state::{
    CLUSTER_PAUSE, CLUSTER_PAUSE_NAMESPACE, PAUSE_KEY, Stored, empty_config_map, encode_pauses,
    pauses_in,
};
use sexton_core::pause::Pauses;
use sexton_core::pod::ledger::Ledger;

use crate::client::paths::{collection_path, config_map_path};
use crate::{Api, ApiError};

/// A busy controller writes its ledger many times a second.
const MOST_CONFLICTS: usize = 200;

#[derive(Clone, Copy)]
pub(crate) struct PauseStore<'a> {
    namespace: &'a str,
    name: &'static str,
}

impl<'a> PauseStore<'a> {
    pub(crate) const CLUSTER: Self =
        Self { namespace: CLUSTER_PAUSE_NAMESPACE, name: CLUSTER_PAUSE };

    pub(super) fn of(state_namespace: &'a str) -> Self {
        Self { namespace: state_namespace, name: Ledger::NAME }
    }

    pub(crate) async fn read(self, api: &Api) -> Result<Pauses, ApiError> {
        let stored = api.find(&config_map_path(self.namespace, self.name)).await?;
        Ok(stored.as_ref().map(pauses_in).unwrap_or_default())
    }

    async fn create(self, api: &Api, query: &str, pauses: Option<String>) -> Result<(), ApiError> {
        let data = pauses.map(|text| [(PAUSE_KEY.into(), text)].into());
        let object = ConfigMap { data, ..empty_config_map(self.namespace, self.name) };
        let collection = collection_path("v1", Some(self.namespace), "configmaps");
        api.write_unread(Method::POST, &format!("{collection}{query}"), &object).await
    }

    /// By a dry run, since whoever may pause need not have the right to read namespaces.
    pub(super) async fn lacks_its_namespace(self, api: &Api) -> bool {
        self.create(api, "?dryRun=All", None).await.is_err_and(|it| it.code() == Some(404))
    }

    /// Makes a checked write, and returns what is there after it. No namespace is created.
    pub(super) async fn change(
        self,
        api: &Api,
        change: impl Fn(&Pauses) -> Pauses,
    ) -> Result<Pauses, ApiError> {
        let path = config_map_path(self.namespace, self.name);
        let attempt = async || {
            let stored = api.find(&path).await?;
            let before = stored.as_ref().map(pauses_in).unwrap_or_default();
            let after = change(&before);
            let text = encode_pauses(after.all());
            match stored {
                Some(stored) if after != before => {
                    let checked = json!({"resourceVersion": stored.metadata.resource_version});
                    let patch = json!({"metadata": checked, "data": {PAUSE_KEY: text}});
                    api.write_unread(Method::PATCH, &path, &patch).await?;
                }
                // Controllers remember a pause of the cluster that has vanished until they see that there is none.
                None if text.is_some() || self.name == CLUSTER_PAUSE => {
                    self.create(api, "", text).await?
                }
                _ => {}
            }
            Ok::<_, ApiError>(after)
        };
        for _ in 0..MOST_CONFLICTS {
            match attempt().await {
                Err(error) if error.code() == Some(409) || error.is_gone() => {}
                result => return result,
            }
        }
        attempt().await
    }
}
