//! Label selectors.

use serde::{Deserialize, Serialize};

use super::Labels;
use crate::text::Text;

/// A Kubernetes label selector: every requirement must hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selector(pub Vec<(Text, Requirement)>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Requirement {
    In(Vec<Text>),
    NotIn(Vec<Text>),
    Exists,
    DoesNotExist,
}

impl Requirement {
    pub(crate) fn accepts(&self, value: Option<&Text>) -> bool {
        match self {
            Self::In(values) => value.is_some_and(|value| values.contains(value)),
            Self::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Self::Exists => value.is_some(),
            Self::DoesNotExist => value.is_none(),
        }
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, requirement)| requirement.accepts(labels.get(key)))
    }

    /// False only if nothing can match both.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let refuses = |a: &Self, b: &Self| {
            a.0.iter().any(|(key, own)| {
                let Requirement::In(values) = own else { return false };
                b.0.iter()
                    .any(|it| it.0 == *key && !values.iter().any(|value| it.1.accepts(Some(value))))
            })
        };
        !refuses(self, other) && !refuses(other, self)
    }
}
