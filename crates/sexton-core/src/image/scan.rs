//! What a scanner found, in terms that all scanners share.

use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::Text;

/// How bad a vulnerability is. The worst sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Severity {
    Critical,
    High,
    Medium,
    Low,
    Negligible,
    Unknown,
}

/// What the package's vendor says of a vulnerability.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Unknown,
    NotAffected,
    Affected,
    Fixed,
    UnderInvestigation,
    WillNotFix,
    FixDeferred,
    EndOfLife,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub severity: Severity,
    pub id: String,
    #[serde(default)]
    pub package: String,
    #[serde(default)]
    pub status: Status,
}

/// All that a scanner found in one image. Rules do the filtering.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scan {
    pub findings: Vec<Finding>,
    /// Its operating system gets no more fixes.
    pub end_of_life: bool,
}

/// Each scan that was tried, or why it failed, by the scanner's name and the image's id.
pub type Scans = HashMap<(Text, String), Result<Scan, String>>;

impl Scan {
    /// The distinct identifiers, the worst first, and `end-of-life` if that counts.
    pub fn ids(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let ids = self.findings.iter().map(|it| it.id.as_str()).filter(|id| seen.insert(*id));
        self.end_of_life.then_some("end-of-life").into_iter().chain(ids).map(Into::into).collect()
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 3;
        let ids = self.ids();
        write!(f, "vulnerable: {}", ids[..ids.len().min(SHOWN)].join(", "))?;
        match ids.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
