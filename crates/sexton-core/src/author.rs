//! Who has asked for nodes to be drained.

use crate::text::Text;

/// What a node policy was made from. Its name shows that, so that two kinds never share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum Author {
    NodePolicy,
    Maintenance,
    Command,
}

impl Author {
    /// Neither prefix can be part of an object's name.
    fn prefix(self) -> &'static str {
        match self {
            Self::NodePolicy => "",
            Self::Maintenance => "Maintenance/",
            Self::Command => "sexton ",
        }
    }

    /// The planner's name for the resource or the command of this name.
    pub fn policy_name(self, name: &str) -> Text {
        format!("{}{name}", self.prefix()).into()
    }

    /// Of the policy with this name, and what people call that.
    pub fn of(policy: &str) -> (Self, &str) {
        match policy.strip_prefix(Self::Maintenance.prefix()) {
            Some(name) => (Self::Maintenance, name),
            None if policy.starts_with(Self::Command.prefix()) => (Self::Command, policy),
            None => (Self::NodePolicy, policy),
        }
    }

    /// `the Maintenance rack-4`, or `sexton drain`.
    pub fn title(policy: &str) -> String {
        match Self::of(policy) {
            (Self::Command, name) => name.into(),
            (author, name) => format!("the {} {name}", author.as_str()),
        }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
