//! What the verdicts on pods, nodes and images have in common.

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
