//! The switch that stops all removals.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::time::Time;

/// So that they fit beside the ledger. Beyond it the shortest are left out, which the others outlast.
const MOST_PAUSES: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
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

/// Pauses that overlap, each with its own end and reason. The one that lasts longest is first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pauses(Vec<Pause>);

impl FromIterator<Pause> for Pauses {
    fn from_iter<I: IntoIterator<Item = Pause>>(pauses: I) -> Self {
        let mut all: Vec<_> = pauses.into_iter().collect();
        all.sort_by_key(|it| (it.until.is_some(), Reverse(it.until), it.since, it.reason.clone()));
        all.dedup();
        all.truncate(MOST_PAUSES);
        Self(all)
    }
}

impl Pauses {
    pub fn all(&self) -> &[Pause] {
        &self.0
    }

    pub fn and(&self, more: &[Pause]) -> Self {
        self.0.iter().chain(more).cloned().collect()
    }

    pub fn only(&self, is_kept: impl Fn(&Pause) -> bool) -> Self {
        Self(self.0.iter().filter(|it| is_kept(it)).cloned().collect())
    }

    /// Those that have not expired.
    pub fn at(&self, now: Time) -> Self {
        self.only(|it| it.holds_at(now))
    }

    /// One pause that lasts as long as any of them, and gives every reason.
    pub fn merged(&self) -> Option<Pause> {
        let until = self.0.first()?.until;
        let mut reasons: Vec<(&Text, Option<Time>)> = Vec::new();
        for pause in &self.0 {
            let is_new = |reason: &&Text| reasons.iter().all(|(known, _)| known != reason);
            let reason = pause.reason.as_ref().filter(is_new);
            reasons.extend(reason.map(|it| (it, pause.until.filter(|_| pause.until != until))));
        }
        let reasons = reasons.into_iter().map(|(reason, sooner)| match sooner {
            Some(end) => format!("{reason} (until {end})"),
            None => reason.to_string(),
        });
        Some(Pause {
            since: self.0.iter().filter_map(|it| it.since).min(),
            until,
            reason: reasons.reduce(|all, next| format!("{all}; {next}")).map(Into::into),
        })
    }
}
