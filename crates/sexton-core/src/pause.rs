//! The switch that stops all removals.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::time::Time;

/// A request that nothing be removed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    /// When it was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// When it ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// Why, for whoever finds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Text>,
}

impl Pause {
    /// Whether it has not expired.
    pub fn holds_at(&self, now: Time) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.until {
            Some(until) => write!(f, "all removals are paused until {until}")?,
            None => f.write_str("all removals are paused until `sexton resume`")?,
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
