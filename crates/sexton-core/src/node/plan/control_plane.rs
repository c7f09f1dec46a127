//! A node of the control plane goes only while the others keep a quorum, and only one at a time.

use super::context::NodeContext;
use crate::amount::count;
use crate::model::{Node, marks, taken};
use crate::node::policy::{CONTROL_PLANE_LABELS, ETCD_LABEL, is_of_the_control_plane};
use crate::node::{Action, HoldReason, Machine, NodePolicy, Provider, Reason};

/// One of the control plane. A Machine may have no node yet, and a node no Machine.
#[derive(Clone, Copy)]
struct Member<'a> {
    node: Option<&'a Node>,
    machine: Option<&'a Machine>,
}

fn has_label(node: &Node, key: &str) -> bool {
    node.meta.labels.get(key).is_some()
}

impl Member<'_> {
    fn is_healthy(self) -> bool {
        self.node.is_some_and(|it| it.is_ready)
            && self.machine.is_none_or(|it| !it.has_failed && !it.has_a_sick_member)
    }

    fn has_the_etcd_role(self) -> bool {
        self.node.is_some_and(|it| has_label(it, ETCD_LABEL))
    }

    fn serves_the_api(self) -> bool {
        self.node.is_none_or(|node| {
            !has_label(node, ETCD_LABEL)
                || CONTROL_PLANE_LABELS.iter().any(|key| *key != ETCD_LABEL && has_label(node, key))
        })
    }
}

pub(super) fn is_giving_up_another() -> HoldReason {
    HoldReason::GroupBusy {
        group: "the control plane".into(),
        why: "is giving up another node".into(),
    }
}

impl<'a> NodeContext<'a> {
    /// Whether its going would take a machine from the control plane. A cordon takes none, and a
    /// maintenance may well.
    pub(super) fn takes_from_the_control_plane(
        &self,
        policy: &NodePolicy,
        node: &Node,
        reason: Reason,
    ) -> bool {
        policy.control_plane
            && *policy.provider_for(reason) != Provider::Cordon
            && !reason.rules().is_inevitable
            && (is_of_the_control_plane(node)
                || self.machine_of(policy, node).is_some_and(|it| it.1.is_control_plane))
    }

    fn other_members(&self, policy: &NodePolicy, own: &Node) -> Vec<Member<'a>> {
        let fleet = self.inputs.fleet;
        let machines = self.machine_of(policy, own).into_iter().flat_map(|(inventory, own)| {
            inventory.machines.iter().filter(|it| it.is_control_plane && it.cluster == own.cluster)
        });
        let of_a_machine = |it: &'a Machine| Member {
            node: it.node_in(fleet).map(AsRef::as_ref),
            machine: Some(it),
        };
        let mut members: Vec<_> = machines.map(of_a_machine).collect();
        for node in fleet.nodes.values().filter(|it| is_of_the_control_plane(it)) {
            if !members.iter().any(|it| it.node.is_some_and(|it| it.uid == node.uid)) {
                members.push(Member { node: Some(node), machine: None });
            }
        }
        members.retain(|it| it.node.is_none_or(|node| node.uid != own.uid));
        members
    }

    fn is_leaving(&self, Member { node, machine }: Member<'_>) -> bool {
        let is_going = |node: &Node| {
            node.meta.is_deleted
                || node.has_taint(marks::LEAVING_TAINT)
                || self.retirement(node).is_some()
                || taken::is_emptied_by_another(node)
        };
        node.is_some_and(is_going) || machine.is_some_and(|it| it.is_deleted || it.is_updating)
    }

    pub(super) fn quorum(
        &self,
        policy: &NodePolicy,
        node: &Node,
        reason: Reason,
    ) -> Option<HoldReason> {
        if !self.takes_from_the_control_plane(policy, node, reason) {
            return None;
        }
        let (own, others) =
            (Member { node: Some(node), machine: None }, self.other_members(policy, node));
        let is_sound = |it: &Member<'_>| it.is_healthy() && !self.is_leaving(*it);
        // A drain stops nothing by itself, and one of them must be possible on any cluster.
        let is_a_drain = policy.action(reason) == Action::Drain;
        if is_a_drain && others.iter().all(is_sound) {
            return None;
        } else if !is_a_drain && others.iter().any(|it| self.is_leaving(*it)) {
            return Some(is_giving_up_another());
        } else if reason.returns() && policy.drain.allows_no_quorum {
            return None;
        }
        let lift = if reason.returns() { "; drain.allow: [Quorum] lifts this" } else { "" };
        // Where no node has the role, etcd is taken to be on all of them.
        let has_roles = others.iter().chain([&own]).any(|it| it.has_the_etcd_role());
        let votes = |it: &&Member<'_>| !has_roles || it.has_the_etcd_role();
        let size = count(others.iter().chain([&own]).filter(votes));
        let (healthy, needed) =
            (count(others.iter().filter(votes).filter(|it| is_sound(it))), size / 2 + 1);
        if votes(&&own) && healthy < needed {
            Some(HoldReason::Quorum(format!(
                "etcd needs {needed} of its {size} nodes, and {healthy} would be left healthy{lift}"
            )))
        } else if own.serves_the_api()
            && !others.iter().any(|it| it.serves_the_api() && is_sound(it))
        {
            Some(HoldReason::Quorum(format!("no other healthy node serves the API{lift}")))
        } else {
            // An even number is an odd one whose replacement has not come.
            let is_short = votes(&&own)
                && size.is_multiple_of(2)
                && !reason.rules().is_urgent
                && !reason.returns()
                && self.retirement(node).is_none();
            let why = format!("has {size} etcd nodes, so one is yet to come or to go");
            is_short.then(|| HoldReason::GroupBusy { group: "the control plane".into(), why })
        }
    }
}
