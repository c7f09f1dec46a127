//! What the metrics API says that nodes and pods use.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::PodKey;
use crate::text::Text;
use crate::time::{Duration, Time};

/// metrics-server scrapes every minute or sooner.
const LIFETIME: Duration = Duration::minutes(5);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Metrics {
    pub nodes: BTreeMap<Text, Sample>,
    pub pods: BTreeMap<PodKey, Sample>,
    /// Why some could not be read.
    pub failure: Option<Text>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Time,
    /// In thousandths of a core.
    pub cpu: i64,
    pub memory: i64,
}

impl Sample {
    pub(crate) fn get(self, resource: &str) -> i64 {
        if resource == "cpu" { self.cpu } else { self.memory }
    }

    pub(crate) fn is_current(self, now: Time) -> bool {
        now - self.at <= LIFETIME
    }
}
