//! What the controller keeps in the cluster: versioned JSON, in ConfigMaps.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sexton_core::history::History;
use sexton_core::image::{ImageLedger, Sightings};
use sexton_core::node::{NodeClocks, NodeLedger};
use sexton_core::pause::{Pause, Pauses};
use sexton_core::pod::clocks::Clocks;
use sexton_core::pod::ledger::Ledger;
use sexton_core::versioned::{Header, Versioned};

/// Where the state lives unless `--state-namespace` says otherwise.
pub const DEFAULT_NAMESPACE: &str = "sexton-system";

/// The ConfigMap with the pauses that are for every controller, wherever it keeps its state.
pub const CLUSTER_PAUSE: &str = "sexton-pause";
/// Its namespace, which every cluster has.
pub const CLUSTER_PAUSE_NAMESPACE: &str = "kube-public";

/// The key under which that ConfigMap and the ledger's hold pauses.
pub const PAUSE_KEY: &str = "pause.json";
const PAUSE_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct StoredPauses {
    #[serde(flatten)]
    longest: Pause,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Pause>,
}

/// The text to store under [`PAUSE_KEY`]. `None` for no pause.
pub fn encode_pauses(pauses: &[Pause]) -> Option<String> {
    let (longest, also) = pauses.split_first()?;
    let content = StoredPauses { longest: longest.clone(), also: also.to_vec() };
    Some(json!(Versioned { version: PAUSE_VERSION, content }).to_string())
}

pub fn empty_config_map(namespace: &str, name: &str) -> ConfigMap {
    let labels = Some([("app.kubernetes.io/name".into(), "sexton".into())].into());
    let metadata = ObjectMeta {
        name: Some(name.into()),
        namespace: Some(namespace.into()),
        labels,
        ..ObjectMeta::default()
    };
    ConfigMap { metadata, ..ConfigMap::default() }
}

pub fn pause_text(config_map: &ConfigMap) -> Option<&String> {
    config_map.data.as_ref()?.get(PAUSE_KEY)
}

/// The pauses in a ConfigMap. What cannot be read holds until it is lifted.
pub fn pauses_in(config_map: &ConfigMap) -> Pauses {
    let Some(text) = pause_text(config_map) else { return Pauses::default() };
    if let Ok(Versioned { version: 1..=PAUSE_VERSION, content: StoredPauses { longest, also } }) =
        serde_json::from_str(text)
    {
        return also.into_iter().chain([longest]).collect();
    }
    let reason = Some("the stored pause cannot be read".into());
    Pauses::from_iter([Pause { since: None, until: None, reason }])
}

/// Something that is kept in a ConfigMap of its own.
pub trait Stored: Serialize + DeserializeOwned + Default + Clone + PartialEq {
    const NAME: &'static str;
    /// The key under `data`.
    const KEY: &'static str;
    /// The version that this release writes, and the newest that it reads. Each so far only adds to the one before.
    const VERSION: u32;

    /// Reads it from its ConfigMap. One with no data yet holds the default.
    fn from_config_map(config_map: &ConfigMap) -> Result<Self, StateError> {
        let damaged = |cause: &dyn ToString| StateError::Damaged {
            name: Self::NAME,
            cause: cause.to_string(),
        };
        let data = config_map.data.as_ref().filter(|data| data.keys().any(|key| key != PAUSE_KEY));
        let Some(data) = data else { return Ok(Self::default()) };
        let text = data.get(Self::KEY);
        let text = text.ok_or_else(|| damaged(&format_args!("it has no key {}", Self::KEY)))?;
        match serde_json::from_str::<Header>(text).map_err(|error| damaged(&error))?.version {
            version if (1..=Self::VERSION).contains(&version) => {
                serde_json::from_str(text).map_err(|error| damaged(&error))
            }
            version => Err(StateError::Version { name: Self::NAME, version, known: Self::VERSION }),
        }
    }

    fn to_config_map(&self, namespace: &str) -> ConfigMap {
        let stored = Versioned { version: Self::VERSION, content: self };
        #[expect(clippy::expect_used, reason = "a record is plain data, and all its keys are text")]
        let text = serde_json::to_string(&stored).expect("a record can be written as JSON");
        ConfigMap {
            data: Some([(Self::KEY.into(), text)].into()),
            ..empty_config_map(namespace, Self::NAME)
        }
    }
}

/// Why stored state cannot be used. It is never overwritten in that case.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    #[error("the ConfigMap {name} is damaged: {cause}")]
    Damaged { name: &'static str, cause: String },
    #[error("the ConfigMap {name} has format version {version}, and this release reads {known}")]
    Version { name: &'static str, version: u32, known: u32 },
}

macro_rules! stored {
    ($record:ty, $name:literal, $key:literal, version = $version:literal) => {
        impl Stored for $record {
            const NAME: &'static str = $name;
            const KEY: &'static str = $key;
            const VERSION: u32 = $version;
        }
    };
}

stored!(Ledger, "sexton-ledger", "ledger.json", version = 2);
stored!(Clocks, "sexton-clocks", "clocks.json", version = 1);
stored!(ImageLedger, "sexton-image-ledger", "ledger.json", version = 1);
stored!(Sightings, "sexton-image-use", "use.json", version = 1);
stored!(NodeLedger, "sexton-node-ledger", "ledger.json", version = 3);
stored!(NodeClocks, "sexton-node-clocks", "clocks.json", version = 1);
stored!(History, "sexton-history", "history.json", version = 1);
