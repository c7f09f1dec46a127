//! What a worker is told to do. It comes in the worker's own environment, where no one can change it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sexton_core::image::{ImagePolicy, Key};
use sexton_core::time::{Duration, Time};
use sexton_core::versioned::{Header, Versioned};

use crate::API_VERSION;
use crate::resource::{Checked, ConfigFile, Kind};

/// The environment variable that holds the order.
pub const ORDER_VARIABLE: &str = "SEXTON_ORDER";
/// A worker that reads only version 1 would remove the images that cannot be pulled again.
const VERSION: u32 = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Order {
    pub node: String,
    pub socket: String,
    /// Where the pause and the record of use are.
    pub state_namespace: String,
    /// What the node's pods used as the order was given, which that record may not show yet.
    pub in_use: Vec<Key>,
    /// When a budget closes, if that is within its time limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes_at: Option<Time>,
    pub(super) seconds: i64,
    pub(super) policy: Value,
    pub(super) config: Option<Value>,
}

/// Why a worker cannot follow its order.
#[derive(Debug, thiserror::Error)]
#[error(
    "this worker cannot read its order, so its image and the controller may be of different releases: {0}"
)]
pub struct OrderError(String);

impl Order {
    /// A policy as an order carries it: only what the worker needs.
    pub(super) fn policy_of(checked: &Checked) -> Value {
        json!({
            "apiVersion": API_VERSION,
            "kind": Kind::ImagePolicy.as_str(),
            "metadata": {"name": checked.identity.name},
            "spec": checked.object["spec"],
        })
    }

    pub(super) fn encode(&self) -> String {
        // The kubelet would expand $(NAME) and shorten $$.
        json!(Versioned { version: VERSION, content: self }).to_string().replace('$', "\\u0024")
    }

    /// Reads an order. Anything in it that this release does not know is an error.
    pub fn decode(text: &str) -> Result<(Self, Arc<ImagePolicy>, ConfigFile), OrderError> {
        let broken = |error: serde_json::Error| OrderError(error.to_string());
        let Header { version } = serde_json::from_str(text).map_err(broken)?;
        if !(1..=VERSION).contains(&version) {
            return Err(OrderError(format!(
                "it has version {version}, and this release reads up to {VERSION}"
            )));
        }
        let mut fields: serde_json::Map<_, _> = serde_json::from_str(text).map_err(broken)?;
        fields.shift_remove("version");
        let order: Self = serde_json::from_value(fields.into()).map_err(broken)?;
        let checked = Checked::from_cluster(Kind::ImagePolicy, order.policy.clone());
        let policy = checked.image_policy().cloned();
        let policy = policy.ok_or_else(|| OrderError(checked.error().unwrap_or_default()))?;
        let config = order.config.clone().map(ConfigFile::from_document).transpose();
        Ok((order, policy, config.map_err(OrderError)?.unwrap_or_default()))
    }

    /// How long the worker has, from when its Job was made.
    pub fn time_limit(&self) -> Duration {
        Duration::seconds(self.seconds)
    }
}
