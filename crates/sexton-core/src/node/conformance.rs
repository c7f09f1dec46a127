//! What `sexton check-provider` asks of a provider. Each step is an ordinary retirement of one node.

use serde::Serialize;

use crate::model::Node;
use crate::node::{Action, Launch, NodePolicy, Provider, Reason, Underutilized};
use crate::text::Text;
use crate::time::Duration;

/// Machines of one type differ a little in memory.
const LEAST_PERCENT: i128 = 99;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
pub enum Exercise {
    /// A successor is launched, and then the node is given up.
    Launch,
    Replace,
    /// The node goes, and none comes.
    Remove,
}

impl Exercise {
    /// Those that the policy can ask for, in order. Each takes the node that the one before has made.
    pub fn all_of(policy: &NodePolicy) -> Vec<Self> {
        let asks = |action| {
            let mut reasons =
                Reason::ALL.into_iter().filter(|it| !it.returns() && policy.asks_for(*it));
            reasons.any(|it| (policy.action(it) == Action::Replace) == action)
        };
        let all = [
            (Self::Launch, policy.launch.is_some()),
            (Self::Replace, asks(true)),
            (Self::Remove, asks(false)),
        ];
        all.into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    pub fn makes_a_node(self) -> bool {
        self != Self::Remove
    }

    /// `own` with no rule but one, for which only `node` is due. Its pool has `size` nodes.
    pub fn policy(self, own: &NodePolicy, node: &Node, size: u32, revision: Text) -> NodePolicy {
        let is_surplus = self == Self::Remove;
        NodePolicy {
            name: own.name.clone(),
            revision,
            only: Some(node.uid.clone()),
            selector: own.selector.clone(),
            control_plane: own.control_plane,
            provider: own.provider.clone(),
            drain: own.drain.clone(),
            remove_first: own.remove_first && self == Self::Replace,
            expire_after: (!is_surplus).then_some(Duration::seconds(1)),
            underutilized: is_surplus
                .then_some(Underutilized { after: Duration::ZERO, below: None }),
            launch: own.launch.clone().filter(|_| self == Self::Launch),
            // A pool that cannot spare the node gets a successor first.
            min_nodes: if self == Self::Launch { size.max(own.min_nodes) } else { own.min_nodes },
            ..NodePolicy::default()
        }
    }
}

impl Launch {
    /// How its node is less than was planned on, if it is.
    pub fn broken_promise(&self, provider: &Provider, node: &Node) -> Option<String> {
        // Only a webhook states its labels. Others' are taken from older nodes, whose image or type may differ.
        let is_stated = matches!(provider, Provider::Webhook(_));
        let mut labels = self
            .shape
            .labels
            .iter()
            .filter(|(key, value)| is_stated && node.meta.labels.get(key) != Some(value));
        let mut resources = self.shape.allocatable.iter().filter(|(name, amount)| {
            i128::from(node.allocatable.get(name)) * 100 < i128::from(*amount) * LEAST_PERCENT
        });
        let lack = (labels.next().map(|(key, value)| format!("lacks the label {key}={value}")))
            .or_else(|| {
                resources.next().map(|(name, amount)| {
                    format!(
                        "has {}% of the {name}",
                        i128::from(node.allocatable.get(name)) * 100 / i128::from(amount.max(1))
                    )
                })
            })?;
        Some(format!("{} {lack} of the offering {}", node.meta.name, self.offering))
    }
}
