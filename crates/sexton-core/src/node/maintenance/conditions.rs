//! The Node conditions by which Kubernetes tells of maintenance (KEP-5683).

use std::sync::Arc;

use crate::fit::Part;
use crate::model::{ConditionStatus, Node, marks};
use crate::node::plan::context::NodeContext;
use crate::node::{Author, Reason, Retirement, Stage};
use crate::text::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum NodeCondition {
    MaintenancePlanned,
    MaintenanceInProgress,
    DrainInProgress,
    Drained,
}

/// What one node's conditions lack, and have too much.
#[derive(Debug, Clone)]
pub struct ConditionChange {
    pub node: Arc<Node>,
    /// Each is to be true, with this reason and this message.
    pub set: Vec<(NodeCondition, String, String)>,
    pub clear: Vec<NodeCondition>,
}

impl NodeCondition {
    pub const ALL: [Self; 4] = [
        Self::MaintenancePlanned,
        Self::MaintenanceInProgress,
        Self::DrainInProgress,
        Self::Drained,
    ];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the node has it, and from Sexton.
    pub fn is_own_on(self, node: &Node) -> bool {
        let reason = node.condition(self.as_str()).and_then(|it| it.reason.as_ref());
        reason.is_some_and(|it| it.starts_with(marks::CONDITION_REASON))
    }

    fn holds_in(self, Retirement { reason, stage, .. }: &Retirement) -> bool {
        let is_draining = stage.is_underway() && *stage != Stage::Ordering;
        let is_out = reason.returns() && !stage.is_back();
        is_out
            && match self {
                Self::MaintenancePlanned => false,
                Self::MaintenanceInProgress => {
                    matches!(reason, Reason::Maintenance | Reason::RebootRequired)
                }
                Self::DrainInProgress => is_draining,
                Self::Drained => !is_draining,
            }
    }
}

fn wording(reason: Reason, policy: &str, purpose: &Text) -> (String, String) {
    let purpose = if purpose.is_empty() { String::new() } else { format!(": {purpose}") };
    (
        format!("{}{reason}", marks::CONDITION_REASON),
        format!("for {}{purpose}", Author::title(policy)),
    )
}

/// Every process goes by the ledger, and only the cluster's own controller knows what is planned.
pub(crate) fn changes(context: &NodeContext<'_>) -> Vec<ConditionChange> {
    let inputs = context.inputs;
    if inputs.ledger.is_err() || inputs.fleet.lost.contains(&Part::Nodes) {
        return Vec::new();
    }
    let knows_plans =
        !inputs.planner.from_files && inputs.policies.is_some() && !inputs.fleet.lacks_maintenances;
    let change = |node: &Arc<Node>| {
        let retirement = context.retirement(node);
        let planned = || {
            let mut pools = context.pools_of(node).filter(|it| {
                !it.policy.dry_run && retirement.is_none_or(|own| own.policy != it.policy.name)
            });
            pools.find_map(|it| {
                it.member(&node.meta.name)?.finding(Reason::Maintenance)?;
                Some(wording(
                    Reason::Maintenance,
                    &it.policy.name,
                    &it.policy.maintenance.as_ref()?.purpose,
                ))
            })
        };
        // A Sexton with another state namespace may have it on record.
        let is_anothers = retirement.is_none() && marks::is_marked(node);
        let (mut set, mut clear) = (Vec::new(), Vec::new());
        for condition in NodeCondition::ALL {
            let wanted = match condition {
                NodeCondition::MaintenancePlanned if knows_plans => planned(),
                NodeCondition::MaintenancePlanned => continue,
                _ if is_anothers => continue,
                _ => retirement
                    .filter(|it| condition.holds_in(it))
                    .map(|it| wording(it.reason, &it.policy, &it.absence.purpose)),
            };
            let is_true = node
                .condition(condition.as_str())
                .is_some_and(|it| it.status == ConditionStatus::True);
            match wanted {
                Some((reason, message)) if !is_true => set.push((condition, reason, message)),
                None if condition.is_own_on(node) => clear.push(condition),
                _ => {}
            }
        }
        (set.len() + clear.len() > 0).then(|| ConditionChange {
            node: Arc::clone(node),
            set,
            clear,
        })
    };
    inputs.fleet.nodes.values().filter_map(change).collect()
}
