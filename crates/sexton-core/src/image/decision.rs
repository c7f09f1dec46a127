//! What the planner says of one image.

use std::fmt;
use std::sync::Arc;

use super::{Idle, Image, ImagePolicy, Rule, Scan, User};
use crate::pause::Pause;
use crate::time::Time;
use crate::verdict::VerdictKind;

/// What should happen to an image that some rule matches.
#[derive(Debug, Clone)]
pub struct Decision {
    pub image: Image,
    /// The judgement that is nearest to removal.
    pub judgement: Judgement,
    /// Those of the other policies.
    pub also_matched: Vec<Judgement>,
}

#[derive(Debug, Clone)]
pub struct Judgement {
    pub policy: Arc<ImagePolicy>,
    pub(super) rule: usize,
    pub verdict: Verdict,
    /// Under `unusedFor`, what the time counts from.
    pub idle: Option<Idle>,
    /// Under `vulnerable`, the findings that count.
    pub evidence: Option<Scan>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Remove,
    /// It is due, and removals are paused.
    Defer(Pause),
    /// It has not been unused for long enough until then.
    Wait(Time),
    Block(Protection),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Protection {
    SandboxImage,
    Pinned,
    InUse(User),
    Keep,
    LocalImage(String),
    ScanFailed(String),
    MissingData(String),
}

impl Decision {
    pub fn removes(&self) -> bool {
        self.judgement.verdict == Verdict::Remove && !self.judgement.policy.dry_run
    }
}

impl Verdict {
    pub fn kind(&self) -> VerdictKind {
        match self {
            Self::Remove => VerdictKind::Remove,
            Self::Defer(_) => VerdictKind::Defer,
            Self::Wait(_) => VerdictKind::Wait,
            Self::Block(_) => VerdictKind::Block,
        }
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Remove => "Matched",
            Self::Defer(_) => "Paused",
            Self::Wait(_) => "NotYetDue",
            Self::Block(Protection::SandboxImage) => "SandboxImage",
            Self::Block(Protection::Pinned) => "Pinned",
            Self::Block(Protection::InUse(_)) => "InUse",
            Self::Block(Protection::Keep) => "Keep",
            Self::Block(Protection::LocalImage(_)) => "LocalImage",
            Self::Block(Protection::ScanFailed(_)) => "ScanFailed",
            Self::Block(Protection::MissingData(_)) => "MissingData",
        }
    }

    /// The earliest that the image can go, where that is known.
    pub fn not_before(&self) -> Option<Time> {
        match self {
            Self::Wait(due) => Some(*due),
            Self::Defer(pause) => pause.until,
            Self::Remove | Self::Block(_) => None,
        }
    }

    /// Sorts the nearest to removal first.
    pub(super) fn rank(&self) -> (VerdictKind, Option<Time>) {
        (self.kind(), self.not_before())
    }
}

impl Judgement {
    pub fn rule(&self) -> &Rule {
        &self.policy.rules[self.rule]
    }

    pub fn message(&self, now: Time) -> String {
        let (rule, evidence) = (self.rule(), self.evidence.as_ref().map(Scan::to_string));
        let parts = match &self.verdict {
            Verdict::Defer(pause) => [Some(pause.to_string()), evidence],
            Verdict::Block(protection) => [Some(protection.to_string()), evidence],
            Verdict::Remove | Verdict::Wait(_) => {
                let idle = self.idle.zip(rule.unused_for).map(|(Idle { since, source }, limit)| {
                    format!(
                        "unused for {} since {source}, limit {limit}",
                        (now - since.min(now)).rough()
                    )
                });
                let plain = if rule.names.is_empty() { "unused" } else { "named, and unused" };
                [idle.or_else(|| evidence.is_none().then(|| plain.into())), evidence]
            }
        };
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SandboxImage => f.write_str("every pod's sandbox is made from it"),
            Self::Pinned => f.write_str("the runtime has pinned it"),
            Self::InUse(user) => user.fmt(f),
            Self::Keep => f.write_str("the policy's keep list matches it"),
            Self::LocalImage(name) => write!(
                f,
                "no pull gave it the name {name}, so this may be its only copy; \
                 to remove it, put that in a rule's names, or set allow: [LocalImage]"
            ),
            Self::ScanFailed(why) => write!(f, "its scan failed: {why}"),
            Self::MissingData(what) => f.write_str(what),
        }
    }
}
