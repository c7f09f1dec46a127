//! State in a ConfigMap, changed only by writes that check its `resourceVersion`.

use http::Method;
use serde_json::{Value, json};
use sexton_api::state::{PAUSE_KEY, StateError, Stored, pause_in};
use sexton_core::pause::Pause;

use crate::api::is_older;
use crate::paths::collection_path;
use crate::paths::config_map_path;
use crate::{Api, ApiError};

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("another process wrote it first")]
    Conflict,
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Format(#[from] StateError),
}

#[derive(Clone)]
pub(crate) struct Store<T> {
    api: Api,
    namespace: String,
    value: T,
    /// The ConfigMap's metadata, so that a write keeps others' labels. `None` if there is none.
    metadata: Option<Value>,
    /// The pause beside the ledger, and the text that it is stored as, which a write keeps.
    pause: Option<(Pause, Value)>,
}

impl<T: Stored> Store<T> {
    pub(crate) fn new(api: &Api, namespace: &str) -> Self {
        Self {
            api: api.clone(),
            namespace: namespace.into(),
            value: T::default(),
            metadata: None,
            pause: None,
        }
    }

    pub(crate) fn value(&self) -> &T {
        &self.value
    }

    pub(crate) fn pause(&self) -> Option<&Pause> {
        self.pause.as_ref().map(|(pause, _)| pause)
    }

    fn path(&self) -> String {
        config_map_path(&self.namespace, T::NAME)
    }

    pub(crate) async fn load(&mut self) -> Result<(), StoreError> {
        let config_map = self.api.find(&self.path()).await?;
        Ok(self.accept(config_map)?)
    }

    /// Whether a report of this version brings nothing that the store's own writes have not.
    pub(crate) fn is_past(&self, version: &str) -> bool {
        let own = self.metadata.as_ref().and_then(|metadata| metadata["resourceVersion"].as_str());
        own.is_some_and(|own| is_older(version, own))
    }

    /// Takes the ConfigMap as it now is. If it is unreadable, the next write will not overwrite it.
    pub(crate) fn accept(&mut self, config_map: Option<Value>) -> Result<(), StateError> {
        self.pause =
            config_map.as_ref().and_then(|it| Some((pause_in(it)?, it["data"][PAUSE_KEY].clone())));
        self.value = config_map.as_ref().map_or_else(|| Ok(T::default()), T::from_config_map)?;
        self.metadata = config_map.map(|mut it| it["metadata"].take());
        Ok(())
    }

    /// Changes only this process's copy.
    pub(crate) fn pretend(&mut self, value: T) {
        self.value = value;
    }

    /// Writes `value`, if nobody else has written since it was last read.
    pub(crate) async fn save(&mut self, value: T) -> Result<(), StoreError> {
        let mut config_map = value.to_config_map(&self.namespace);
        if let Some((_, stored)) = &self.pause {
            config_map["data"][PAUSE_KEY] = stored.clone();
        }
        let written = if let Some(metadata) = &self.metadata {
            config_map["metadata"] = metadata.clone();
            self.api.write(Method::PUT, &self.path(), &config_map).await
        } else {
            create_config_map(&self.api, &self.namespace, &config_map).await
        };
        match written {
            Ok(mut stored) => {
                (self.value, self.metadata) = (value, Some(stored["metadata"].take()));
                Ok(())
            }
            Err(error) if error.code() == Some(409) => Err(StoreError::Conflict),
            Err(error) if error.code() == Some(404) && self.metadata.is_some() => {
                Err(StoreError::Conflict)
            }
            Err(error) => Err(error.into()),
        }
    }
}

pub(crate) async fn create_config_map(
    api: &Api,
    namespace: &str,
    config_map: &Value,
) -> Result<Value, ApiError> {
    create_in_state_namespace(
        api,
        namespace,
        &collection_path("v1", Some(namespace), "configmaps"),
        config_map,
    )
    .await
}

/// Creates an object, and first its namespace if that is missing and may be created.
pub(crate) async fn create_in_state_namespace(
    api: &Api,
    namespace: &str,
    collection: &str,
    object: &Value,
) -> Result<Value, ApiError> {
    match api.write(Method::POST, collection, object).await {
        Err(no_namespace) if no_namespace.code() == Some(404) => {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
            match api.write(Method::POST, "/api/v1/namespaces", &namespace).await {
                Err(error) if error.code() != Some(409) => Err(no_namespace),
                _ => api.write(Method::POST, collection, object).await,
            }
        }
        created => created,
    }
}
