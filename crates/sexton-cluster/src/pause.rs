//! Setting and lifting the pause.
//!
//! It is kept in the ledger's ConfigMap, so that setting it also fails every reservation that was
//! planned without it.

use http::Method;
use serde_json::json;
use sexton_api::state::{PAUSE_KEY, Stored, encode_pause, pause_in};
use sexton_core::ledger::Ledger;
use sexton_core::pause::Pause;

use crate::paths::collection_path;
use crate::store::create_config_map;
use crate::{Api, ApiError};

pub(crate) fn pause_path(state_namespace: &str) -> String {
    format!("{}/{}", collection_path("v1", Some(state_namespace), "configmaps"), Ledger::NAME)
}

/// Sets or lifts the pause, whatever state the ledger is in. Returns the pause that was there.
pub async fn set_pause(
    api: &Api,
    state_namespace: &str,
    pause: Option<&Pause>,
) -> Result<Option<Pause>, ApiError> {
    let path = pause_path(state_namespace);
    let value = pause.map(encode_pause);
    let before = match api.get(&path).await {
        Ok(config_map) => pause_in(&config_map),
        Err(error) if error.code() != Some(404) => return Err(error),
        Err(_) if pause.is_none() => return Ok(None),
        Err(_) => {
            let mut config_map = Ledger::default().to_config_map(state_namespace);
            config_map["data"][PAUSE_KEY] = value.clone().into();
            match create_config_map(api, state_namespace, &config_map).await {
                Err(error) if error.code() == Some(409) => None,
                created => return created.map(|_| None),
            }
        }
    };
    api.write(Method::PATCH, &path, &json!({"data": {PAUSE_KEY: value}})).await.map(|_| before)
}
