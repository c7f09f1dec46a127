//! The feeds of whole nodes, and of the image workers on them.

use std::fmt;
use std::sync::Arc;

use sexton_core::image::{JobState, PodState};
use sexton_core::model::Node;
use sexton_core::text::Text;

/// One of the feeds that image runs need.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Nodes,
    Jobs,
    Pods,
}

impl Part {
    pub(crate) const ALL: [Self; 3] = [Self::Nodes, Self::Jobs, Self::Pods];
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nodes => "the nodes' status",
            Self::Jobs => "the workers' Jobs",
            Self::Pods => "the workers' pods",
        })
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum FleetItem {
    Node(Arc<Node>),
    Job(JobState),
    /// With its Job's name.
    Pod(Text, PodState),
}
