//! What passes between Sexton and the agent on a node: an order in an annotation, and a report in a condition.

use std::fmt;
use std::str::FromStr;

use super::{ConditionStatus, Node, marks};
use crate::text::Text;
use crate::time::Time;

/// The type of the agent's condition, which is true while the node's sentinel file exists.
pub const CONDITION: &str = "sexton.dev/RebootRequired";

/// An order to end one boot, and no later one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Order {
    pub boot_id: Text,
    pub given: Time,
}

impl Order {
    pub fn on(node: &Node) -> Option<Self> {
        node.meta.annotations.get(marks::REBOOT_ORDER)?.ok()?.parse().ok()
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.boot_id, self.given.whole_seconds())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it is not a boot ID and a time")]
pub struct OrderError;

impl FromStr for Order {
    type Err = OrderError;

    fn from_str(text: &str) -> Result<Self, OrderError> {
        let (boot_id, given) = text.split_once(' ').ok_or(OrderError)?;
        Ok(Self { boot_id: boot_id.into(), given: given.parse().map_err(|_| OrderError)? })
    }
}

/// What the agent is doing. This is its condition's reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum AgentState {
    Watching,
    /// It has taken the order, which can then no longer be withdrawn.
    Rebooting,
    /// The init system did not take its signal.
    RebootFailed,
    Stopped,
}

/// What the agent has said since the node last booted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub state: AgentState,
    pub has_sentinel: bool,
    pub detail: String,
}

impl Report {
    /// `None` if there is none, or it is from an earlier boot.
    pub fn on(node: &Node) -> Option<Self> {
        let condition = node.condition(CONDITION)?;
        let detail = node.message(CONDITION)?.strip_prefix(&Self::prefix(&node.boot_id))?;
        Some(Self {
            state: condition.reason.as_ref()?.parse().ok()?,
            has_sentinel: condition.status == ConditionStatus::True,
            detail: detail.into(),
        })
    }

    /// The same, of an agent that is still running.
    pub fn of_a_running_agent(node: &Node) -> Option<Self> {
        Self::on(node).filter(|it| it.state != AgentState::Stopped)
    }

    /// The condition's message, which names the boot that it is about.
    pub fn message(&self, boot_id: &str) -> String {
        Self::prefix(boot_id) + &self.detail
    }

    fn prefix(boot_id: &str) -> String {
        format!("boot {boot_id}: ")
    }
}

/// Whether the node has an order that its agent has taken, or that a new boot has ended.
pub fn is_past_recall(node: &Node) -> bool {
    let is_taken = || Report::on(node).is_some_and(|it| it.state == AgentState::Rebooting);
    Order::on(node).is_some_and(|order| order.boot_id != node.boot_id || is_taken())
}

/// When the last reboot that Sexton saw through was ordered.
pub fn last_rebooted(node: &Node) -> Option<Time> {
    node.meta.annotations.get(marks::REBOOTED_AT)?.ok()?.parse().ok()
}
