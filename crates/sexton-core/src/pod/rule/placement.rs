//! The tests that go by where a pod is, and what comes of them for one pod.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::fit::{Misplacement, TaintFilter};
use crate::pod::clocks::Since;
use crate::pod::plan::Deferral;
use crate::select::Missing;
use crate::text::Text;

/// A rule's `misplaced` and `nodeUsage`, of which it has at least one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PlacementTest {
    pub misplaced: Vec<Misplacement>,
    pub taints: TaintFilter,
    pub usage: Option<UsageLimit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct UsageLimit {
    /// Percentages of what a node has, by resource.
    pub above: Vec<(Text, u8)>,
    /// They are added to the mean of the nodes.
    pub is_relative: bool,
    pub source: UsageSource,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, schemars::JsonSchema)]
pub enum UsageSource {
    #[default]
    Requests,
    Metrics,
}

/// What is wrong with where a pod is, and what can be done about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    pub fault: Text,
    pub(crate) since: Since,
    pub(crate) course: Course,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Course {
    Moves(Move),
    /// It has not been looked into, since it could not go now.
    Later(Deferral),
    Unknown(Missing),
    /// Why no node is better.
    Stays(Text),
    /// The moves of other pods mend it.
    Spared,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// The node that scores best. `None` if none has room, and the policy accepts that.
    pub destination: Option<Text>,
    /// How many others score as well. Each of them is better too.
    pub ties: usize,
    pub gain: Text,
    /// Its place among the moves.
    pub(crate) rank: usize,
    /// It helps only once earlier moves have been made.
    pub(crate) follows: bool,
    pub(crate) cause: Cause,
}

/// What a replacement is judged by, once it has landed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cause {
    /// `None` for its node's usage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<Misplacement>,
    pub(crate) severity: i64,
    /// The CPU and the memory that it takes along, which metrics will be slow to show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) load: Option<[i64; 2]>,
}

impl PlacementTest {
    pub(crate) fn field(&self) -> &'static str {
        if self.misplaced.is_empty() { "nodeUsage" } else { "misplaced" }
    }

    pub(crate) fn reads_metrics(&self) -> bool {
        self.usage.as_ref().is_some_and(|it| it.source == UsageSource::Metrics)
    }
}

impl Placement {
    pub fn planned(&self) -> Option<&Move> {
        if let Course::Moves(it) = &self.course { Some(it) } else { None }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fault)?;
        match self.planned() {
            Some(Move { destination: Some(node), ties: 0, gain, .. }) => {
                write!(f, "; it would go to {node}: {gain}")
            }
            Some(Move { destination: Some(node), gain, .. }) => {
                write!(f, "; it would go to {node}, or one as good: {gain}")
            }
            Some(Move { gain, .. }) => write!(f, "; {gain}"),
            None => Ok(()),
        }
    }
}
