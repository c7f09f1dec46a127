//! What the API server does not see. The stand-ins note it as it happens, and store the notes in the
//! cluster at the end, so that the audit log is the whole record.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use jiff::Timestamp;
use lab::Api;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::census::text;
use super::lock;
use super::rules::Pool;
use crate::workloads;

pub(super) const NAMESPACE: &str = "notes";
/// Well within what a ConfigMap holds.
const AT_ONCE: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Note {
    /// A pool's Deployment is about to be given this size.
    Scaled {
        pool: Pool,
        replicas: usize,
    },
    /// A provider has started a machine, whose node has its name. It is a launch, or a replacement.
    Started {
        pool: Pool,
        machine: String,
        is_a_launch: bool,
    },
    Stopped {
        machine: String,
    },
    /// A machine has its sentinel file, for the rest of this boot.
    Sentinel {
        node: String,
        boot: String,
    },
    /// An agent has ended this boot.
    Rebooted {
        node: String,
        boot: String,
    },
    /// The extender has answered the scheduler's `filter`.
    Filtered {
        offered: Vec<String>,
        passed: Vec<String>,
    },
}

#[derive(Clone, Default)]
pub(super) struct Notes(Arc<Mutex<Vec<(String, Note)>>>);

impl Notes {
    pub(super) fn add(&self, note: Note) {
        lock(&self.0).push((Timestamp::now().to_string(), note));
    }

    pub(super) fn store(&self, api: &Api) -> Result<()> {
        api.create(&workloads::namespace(NAMESPACE))?;
        for (index, notes) in lock(&self.0).chunks(AT_ONCE).enumerate() {
            api.create(&config_map(index, notes))?;
        }
        Ok(())
    }
}

pub(super) fn config_map(index: usize, notes: &[(String, Note)]) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "name": format!("notes-{index}")});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"notes": json!(notes).to_string()}})
}

pub(super) fn read(config_map: &Value) -> Result<Vec<(Timestamp, Note)>> {
    let notes: Vec<(String, Note)> = serde_json::from_str(text(config_map, "/data/notes"))?;
    notes.into_iter().map(|(at, note)| Ok((at.parse()?, note))).collect()
}
