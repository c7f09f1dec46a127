//! What the verdicts on pods, nodes and images have in common.

use crate::time::Time;

/// A verdict without its cause. The nearest to removal sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(serde::Serialize, strum::Display, strum::IntoStaticStr)]
pub enum VerdictKind {
    /// It goes now.
    Remove,
    /// It is due, and must wait its turn.
    Defer,
    /// It is not due yet.
    Wait,
    /// It is due, and protected.
    Block,
}

impl VerdictKind {
    /// Whether the object is due and does not go.
    pub fn holds_back(self) -> bool {
        matches!(self, Self::Defer | Self::Block)
    }
}

/// Why something that is due does not go.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Held {
    pub verdict: VerdictKind,
    pub reason: &'static str,
    pub message: String,
}

impl Held {
    /// The reason of an object whose schedule and budgets are never open together.
    pub const NEVER_OPEN: &str = "NeverOpen";
    pub const NO_LONGER_DUE: &str = "NoLongerDue";
}

/// What comes of an object once what it now waits for is over, if nothing else changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prospect {
    /// The first moment at which nothing that is known holds it. `None` if time alone brings none.
    pub earliest: Option<Time>,
    /// The last thing that holds it until then.
    pub then: Option<Held>,
}

impl Prospect {
    pub(crate) fn at(earliest: Time) -> Self {
        Self { earliest: Some(earliest), then: None }
    }

    /// Takes in a hold that ends `until`, or never.
    pub(crate) fn wait_for(&mut self, until: Option<Time>, held: impl FnOnce() -> Held) {
        if self.earliest.is_some_and(|at| until.is_none_or(|until| until > at)) {
            *self = Self { earliest: until, then: Some(held()) };
        }
    }

    pub fn is_never(&self) -> bool {
        self.then.as_ref().is_some_and(|it| it.reason == Held::NEVER_OPEN)
    }

    /// The earliest that the object can go. One that a protection awaits still has the time at which it is `due`.
    pub(crate) fn not_before(&self, due: Option<Time>) -> Option<Time> {
        self.earliest.or(due.filter(|_| !self.is_never()))
    }
}
