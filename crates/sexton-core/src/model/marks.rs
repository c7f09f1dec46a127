//! What Sexton writes on nodes.

use super::Node;

/// The key of the NoSchedule taint that a leaving node carries.
pub const LEAVING_TAINT: &str = "sexton.dev/leaving";

/// The key of the PreferNoSchedule taint that `steer` puts on a node that is due.
pub const DUE_TAINT: &str = "sexton.dev/due";
/// The label that takes a node out of load balancers.
pub const UNLISTED_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// Its value where Sexton set it. With any other, it is not Sexton's to remove.
pub const UNLISTED_VALUE: &str = "sexton";
/// The annotation that says that a node's cordon is a drain's. No other cordon is ever lifted.
pub const CORDONED: &str = "sexton.dev/cordoned";
/// The annotation on a node that the `cordon` provider has finished with. It holds the reason.
pub const RETIRED: &str = "sexton.dev/retired";
/// When that was.
pub const RETIRED_AT: &str = "sexton.dev/retired-at";
/// When such a node was found to have been uncordoned.
pub const RETURNED_AT: &str = "sexton.dev/returned-at";

/// The annotation that says that a node's `karpenter.sh/do-not-disrupt` is a launch's. No other is ever taken off.
pub const SHIELDED: &str = "sexton.dev/shielded";
/// The annotation that says that a node's `scale-down-disabled` is for the drain of the node that it names.
pub const SHIELDED_FOR: &str = "sexton.dev/shielded-for";
/// The annotation that orders a node's agent to end one boot.
pub const REBOOT_ORDER: &str = "sexton.dev/reboot-order";
/// When the last order that was carried out was given.
pub const REBOOTED_AT: &str = "sexton.dev/rebooted-at";
/// How the reason begins of each Node condition that Sexton sets. No other is ever changed.
pub const CONDITION_REASON: &str = "Sexton";

/// How far a node is marked as leaving.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    None,
    /// It is only cordoned, so that `kubectl uncordon` is enough to have it back.
    Cordoned,
    /// It has the taint, and is cordoned.
    Tainted,
    /// It is out of load balancers too.
    Unlisted,
}

impl Marks {
    pub fn are_on(self, node: &Node) -> bool {
        let (is_tainted, label) =
            (node.has_taint(LEAVING_TAINT), node.meta.labels.get(UNLISTED_LABEL));
        let is_open = !is_tainted && label.is_none_or(|value| value != UNLISTED_VALUE);
        match self {
            Self::None => is_open && !has(node, CORDONED) && !has(node, REBOOT_ORDER),
            Self::Cordoned => is_open,
            Self::Tainted => is_tainted && node.is_cordoned,
            Self::Unlisted => is_tainted && label.is_some(),
        }
    }
}

fn has(node: &Node, annotation: &str) -> bool {
    node.meta.annotations.get(annotation).is_some()
}

pub(crate) fn is_shielded(node: &Node) -> bool {
    has(node, SHIELDED)
}

pub fn has_own_cordon(node: &Node) -> bool {
    node.is_cordoned && has(node, CORDONED)
}

/// Whether it has any mark of a drain that keeps pods or traffic away.
pub fn is_marked(node: &Node) -> bool {
    let is_unlisted = node.meta.labels.get(UNLISTED_LABEL).is_some_and(|it| it == UNLISTED_VALUE);
    node.has_taint(LEAVING_TAINT) || has_own_cordon(node) || is_unlisted
}

/// Whether someone has lifted a drain's cordon.
pub(crate) fn is_uncordoned(node: &Node) -> bool {
    !node.is_cordoned && has(node, CORDONED) && node.has_taint(LEAVING_TAINT)
}

/// Whether it has been uncordoned since `cordon` finished with it, and that is not noted yet.
pub fn has_returned(node: &Node) -> bool {
    !node.is_cordoned && has(node, RETIRED)
}

/// Whether it says that a drain has cordoned it, and has neither that cordon nor the taint.
pub fn has_a_stale_note(node: &Node) -> bool {
    !node.is_cordoned && has(node, CORDONED) && !node.has_taint(LEAVING_TAINT)
}

/// Whether `cordon` has finished with it, and nobody has uncordoned it since.
pub fn is_retired(node: &Node) -> bool {
    node.is_cordoned && has(node, RETIRED) && !has(node, CORDONED)
}

/// The command that takes a drain's marks off a node.
pub fn lifting_command(node: &Node) -> String {
    let name = &node.meta.name;
    let is_unlisted = node.meta.labels.get(UNLISTED_LABEL).is_some_and(|it| it == UNLISTED_VALUE);
    let steps = [
        (node.has_taint(LEAVING_TAINT), format!("kubectl taint node {name} {LEAVING_TAINT}-")),
        (has_own_cordon(node), format!("kubectl uncordon {name}")),
        (is_unlisted, format!("kubectl label node {name} {UNLISTED_LABEL}-")),
    ];
    steps.into_iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>().join(" && ")
}
