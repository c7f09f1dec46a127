//! State in a ConfigMap, changed only by writes that check its `resourceVersion`.

use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use sexton_api::state::{PAUSE_KEY, StateError, Stored, encode_pauses, pause_text, pauses_in};
use sexton_core::pause::Pauses;

use crate::client::paths::{collection_path, config_map_path};
use crate::{Api, ApiError};

const MOST_CONFLICTS: usize = 5;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("another process wrote it first")]
    Conflict,
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Format(#[from] StateError),
}

pub(crate) struct Store<T> {
    api: Api,
    namespace: String,
    value: T,
    /// The ConfigMap's metadata, so that a write keeps others' labels. `None` if there is none.
    metadata: Option<ObjectMeta>,
    /// The UID that the ConfigMap had when it was last seen, readable or not.
    uid: Option<String>,
    pauses: Pauses,
    /// The text that they are stored as, which a write keeps.
    pause_text: Option<String>,
    /// The cluster lacks what this has, so a write is due even if nothing changes.
    is_owed: bool,
}

impl<T: Stored> Store<T> {
    pub(crate) fn new(api: &Api, namespace: &str) -> Self {
        Self {
            api: api.clone(),
            namespace: namespace.into(),
            value: T::default(),
            metadata: None,
            uid: None,
            pauses: Pauses::default(),
            pause_text: None,
            is_owed: false,
        }
    }

    pub(crate) fn value(&self) -> &T {
        &self.value
    }

    pub(crate) fn pauses(&self) -> &Pauses {
        &self.pauses
    }

    pub(crate) fn is_owed(&self) -> bool {
        self.is_owed
    }

    /// Has the ConfigMap made, though it may be empty. Returns whether it is there already.
    pub(crate) fn insist(&mut self) -> bool {
        self.is_owed |= self.uid.is_none();
        self.uid.is_some()
    }

    fn path(&self) -> String {
        config_map_path(&self.namespace, T::NAME)
    }

    /// The same store, with nothing in memory.
    pub(super) fn unread(self) -> Self {
        Self::new(&self.api, &self.namespace)
    }

    pub(crate) async fn load(&mut self) -> Result<&T, StoreError> {
        let config_map = self.api.find(&self.path()).await?;
        self.accept(config_map)?;
        Ok(&self.value)
    }

    /// The `resourceVersion` that it was last read or written at. Empty if there is no ConfigMap.
    pub(super) fn version(&self) -> &str {
        self.metadata.as_ref().and_then(|it| it.resource_version.as_deref()).unwrap_or_default()
    }

    /// Takes the ConfigMap as it now is. If it is unreadable, the next write will not overwrite it.
    ///
    /// One that was deleted lifts nothing: what it held is kept, and is owed to the cluster.
    pub(crate) fn accept(&mut self, config_map: Option<ConfigMap>) -> Result<(), StateError> {
        let uid = config_map.as_ref().and_then(|it| it.metadata.uid.clone());
        let earlier = std::mem::replace(&mut self.uid, uid);
        if earlier.is_some() && earlier != self.uid {
            let (namespace, name) = (&self.namespace, T::NAME);
            tracing::warn!(
                namespace,
                name,
                "stored state was deleted, and is restored from memory"
            );
            (self.is_owed, self.metadata) = (true, None);
        }
        let Some(config_map) = config_map else { return Ok(()) };
        let stored = pauses_in(&config_map);
        let remembered =
            if self.is_owed { self.pauses.at(self.api.clock.now()) } else { Pauses::default() };
        self.pauses = stored.and(remembered.all());
        let lacks_a_pause = self.pauses != stored;
        self.pause_text = if lacks_a_pause {
            encode_pauses(self.pauses.all())
        } else {
            pause_text(&config_map).cloned()
        };
        let value = T::from_config_map(&config_map)?;
        // One that another process has made anew and filled is that process's copy, or newer.
        let lacks_its_value = self.is_owed && value == T::default() && value != self.value;
        if !lacks_its_value {
            self.value = value;
        }
        self.is_owed = lacks_a_pause || lacks_its_value;
        self.metadata = Some(config_map.metadata);
        Ok(())
    }

    /// Changes only this process's copy.
    pub(crate) fn pretend(&mut self, value: T) {
        (self.value, self.is_owed) = (value, false);
    }

    /// Writes what `update` makes of it, whoever else writes too.
    pub(crate) async fn update(&mut self, update: impl Fn(&T) -> T) -> Result<usize, StoreError> {
        for attempt in 0..MOST_CONFLICTS {
            if attempt > 0 || self.metadata.is_none() {
                self.load().await?;
            }
            let next = update(&self.value);
            match self.save(next).await {
                Err(StoreError::Conflict) => {}
                saved => return saved,
            }
        }
        Err(StoreError::Conflict)
    }

    /// Writes `value`, if nobody else has written since it was last read. Gives its size.
    pub(crate) async fn save(&mut self, value: T) -> Result<usize, StoreError> {
        let mut config_map = value.to_config_map(&self.namespace);
        let data = config_map.data.get_or_insert_default();
        let bytes = data.values().map(String::len).sum();
        data.extend(self.pause_text.clone().map(|text| (PAUSE_KEY.into(), text)));
        let written = if let Some(metadata) = &self.metadata {
            config_map.metadata = metadata.clone();
            self.api.write_for_metadata(Method::PUT, &self.path(), &config_map).await
        } else {
            let collection = collection_path("v1", Some(&self.namespace), "configmaps");
            create_in_state_namespace(&self.api, &self.namespace, &collection, &config_map)
                .await
                .map(|it| it.metadata)
        };
        match written {
            Ok(metadata) => {
                (self.uid, self.is_owed) = (metadata.uid.clone(), false);
                (self.value, self.metadata) = (value, Some(metadata));
                Ok(bytes)
            }
            Err(error) if error.code() == Some(409) => Err(StoreError::Conflict),
            Err(error) if error.code() == Some(404) && self.metadata.is_some() => {
                Err(StoreError::Conflict)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Creates an object, and first its namespace if that is missing and may be created.
pub(crate) async fn create_in_state_namespace<T: Serialize + DeserializeOwned>(
    api: &Api,
    namespace: &str,
    collection: &str,
    object: &T,
) -> Result<T, ApiError> {
    match api.write(Method::POST, collection, object).await {
        Err(no_namespace) if no_namespace.code() == Some(404) => {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
            match api.write_unread(Method::POST, "/api/v1/namespaces", &namespace).await {
                Err(error) if error.code() != Some(409) => Err(no_namespace),
                _ => api.write(Method::POST, collection, object).await,
            }
        }
        created => created,
    }
}
