#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Outcome {
    /// The API server or the runtime accepted it.
    Removed,
    DryRun,
    Gone,
    /// The object is no longer what was judged, so it was left.
    Changed,
    /// It was not sent, because a fresh plan no longer called for it.
    Skipped(String),
    /// A PodDisruptionBudget or throttling turned it down, for now.
    Refused(String),
    /// An admission webhook denied the eviction, and may be moving the pod itself. It stays spent.
    Denied(String),
    /// It was turned down for a reason that waiting will not mend, such as missing rights.
    Failed(String),
    /// There was no clear answer. It stays spent until the pod is seen to be untouched.
    Unknown(String),
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Removed | Self::DryRun | Self::Gone | Self::Changed => None,
            Self::Skipped(why)
            | Self::Refused(why)
            | Self::Denied(why)
            | Self::Failed(why)
            | Self::Unknown(why) => Some(why),
        }
    }

    /// Whether something is wrong with the installation or the cluster.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Unknown(_))
    }

    /// Whether the object is known to be still there, so that what was reserved can be given back.
    pub fn had_no_effect(&self) -> bool {
        matches!(self, Self::Changed | Self::Skipped(_) | Self::Refused(_) | Self::Failed(_))
    }
}
