//! What on a node keeps it: its pods and its volumes. Choosing a node and draining it both ask here.

use std::collections::HashSet;

use super::context::NodeContext;
use super::occupant::{has_drain_label, moves};
use crate::fit::Standing;
use crate::model::reboot::Report;
use crate::model::{LocalVolumeKind, Node, OwnerKind, OwnerRef, Pod, PodKey};
use crate::node::{Drain, HoldReason, NodePolicy, Provider, Reason};
use crate::pod::plan::{Blocker, Loss, can_surge, drain_opt_out, pdb_blocker};
use crate::pod::policy::{Action, Protection};
use crate::text::Text;

/// The taints that say that a machine is off.
const FENCES: [&str; 2] =
    ["node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown"];

fn claims(pod: &Pod) -> impl Iterator<Item = PodKey> {
    let names = pod.needs.iter().flat_map(|needs| &needs.claims);
    names.map(|name| PodKey { namespace: pod.namespace.clone(), name: name.clone() })
}

/// Whether a pod says that what it has in this claim may be lost. A StatefulSet names a claim
/// after its volume and its pod.
fn gives_up(pod: &Pod, claim: &PodKey) -> bool {
    let names_it = |volume| claim.name == volume || claim.name == format!("{volume}-{}", pod.name);
    claims(pod).any(|it| it == *claim)
        && (pod.is_safe_to_evict() || pod.safe_volumes().any(names_it))
}

impl NodeContext<'_> {
    /// What keeps one of a node's pods, and so the node.
    pub(crate) fn pod_protection(
        &self,
        pod: &Pod,
        node: &Node,
        drain: &Drain,
    ) -> Option<HoldReason> {
        if !drain.selects(pod) {
            return None;
        }
        let mut blockers =
            self.protections.protections(pod, node.is_ready, pod.is_a_fixture(), &drain.allow);
        let is_up_to_its_operator = || {
            self.is_released(pod, node) || node.is_ready && self.awaited_pdb(pod, drain).is_some()
        };
        let is_pinned = moves(pod) && pod.owner.is_some() && pod.is_pinned() && !drain.leaves(pod);
        let holds = |blocker: &Blocker| match blocker {
            Blocker::Loss(Loss::RunsOnce) => !is_up_to_its_operator(),
            // Its operator has moved its work, as it was asked to.
            Blocker::Loss(Loss::CountedBy(_)) => !self.was_awaited(pod, node),
            Blocker::Loss(Loss::Files(it)) if it.kind == LocalVolumeKind::EmptyDir => {
                !drain.deletes_empty_dirs
            }
            _ => true,
        };
        let blocker = blockers
            .find(holds)
            .or_else(|| drain_opt_out(pod, self.now))
            .or_else(|| {
                let key = "the label cluster.x-k8s.io/drain: wait-completed";
                (moves(pod) && has_drain_label(pod, "waitcompleted"))
                    .then_some(Blocker::OptedOut { key, until: None })
            })
            .or_else(|| is_pinned.then_some(Blocker::Protected(Protection::Pinned)))?;
        Some(HoldReason::ProtectedPod(pod.key(), blocker))
    }

    /// The PodDisruptionBudget that allows nothing until the pod's operator has seen a cordon.
    pub(crate) fn awaited_pdb(&self, pod: &Pod, drain: &Drain) -> Option<Blocker> {
        let cluster = self.inputs.pods.cluster;
        let is_under_one = || {
            let set = cluster.owners_of(pod).next().and_then(|it| cluster.owner(&it));
            set.is_some_and(|it| {
                it.kind == OwnerKind::StatefulSet
                    && it.owner.as_ref().is_some_and(OwnerRef::is_custom)
            })
        };
        let has_an_operator = if pod.has_custom_owner() {
            pod.owner_kind() != Some("Pod")
        } else {
            pod.is_a_member() && is_under_one()
        };
        // One that wants more pods than there are is meant to keep them until they end.
        let is_for_good = pod.runs_once
            && cluster
                .pdbs_selecting(pod)
                .any(|it| (1..it.desired_healthy).contains(&it.expected_pods));
        let pdb =
            (has_an_operator && !is_for_good && drain.moves(pod) && !drain.force && !drain.deletes)
                .then(|| pdb_blocker(pod, Action::Evict, self.inputs.pods))?;
        pdb.filter(|it| matches!(it, Blocker::PdbExhausted { .. } | Blocker::PdbOutdated { .. }))
    }

    /// Whether the operator of a pod that runs once has withdrawn its PDB since the cordon.
    pub(crate) fn is_released(&self, pod: &Pod, node: &Node) -> bool {
        self.was_awaited(pod, node) && self.inputs.pods.cluster.pdbs_selecting(pod).next().is_none()
    }

    fn was_awaited(&self, pod: &Pod, node: &Node) -> bool {
        self.retirement(node).is_some_and(|it| it.awaited.contains(&pod.uid))
    }

    /// A volume whose only copy is on the node, whether or not a pod mounts it now.
    /// A reboot loses none.
    pub(crate) fn local_data(
        &self,
        node: &Node,
        policy: &NodePolicy,
        reason: Reason,
    ) -> Option<HoldReason> {
        if policy.drain.allow.contains(&Protection::LocalData)
            || *policy.provider_for(reason) == Provider::Agent
        {
            return None;
        }
        let (fleet, pods) = (self.inputs.fleet, self.pods_on(node));
        let tied = self.local_volumes.get_or_init(|| fleet.storage.local_volumes(&fleet.nodes));
        let tied = tied
            .get(&node.meta.name)
            .into_iter()
            .flatten()
            .map(|(name, claim)| (name, claim.as_ref()));
        let mounted = pods.iter().filter(|pod| !pod.is_a_fixture()).flat_map(|pod| claims(pod));
        let (name, claim) = (tied
            .chain(mounted.filter_map(|claim| fleet.storage.folder_of(&claim))))
        .find(|(_, claim)| !claim.is_some_and(|it| pods.iter().any(|pod| gives_up(pod, it))))?;
        Some(HoldReason::Protected(Blocker::Loss(Loss::Volume {
            name: name.clone(),
            claim: claim.cloned(),
        })))
    }

    /// Whether a second copy of the pod would start if the node were handed over with it still
    /// there, while the first may go on running.
    pub(crate) fn could_run_twice(
        &self,
        pod: &Pod,
        node: &Node,
        policy: &NodePolicy,
        reason: Reason,
    ) -> bool {
        let storage = &self.inputs.fleet.storage;
        let leaves_it_running = match policy.provider_for(reason) {
            Provider::DeleteNode => true,
            Provider::Cordon => !node.is_ready,
            Provider::Machines(_) | Provider::Webhook(_) | Provider::None | Provider::Agent => {
                false
            }
        };
        let is_its_own =
            |key| storage.claims.get(&key).is_some_and(|it| it.is_for_one_node && !it.is_ephemeral);
        leaves_it_running
            && !pod.is_dead()
            && !policy.drain.leaves(pod)
            && (pod.is_a_member() || pod.has_custom_owner() && claims(pod).any(is_its_own))
            && !FENCES.iter().any(|key| node.has_taint(key))
    }

    /// Such a pod on a node that says nothing, and so will never be seen to stop it.
    pub(crate) fn unfenced(
        &self,
        node: &Node,
        policy: &NodePolicy,
        reason: Reason,
    ) -> Option<HoldReason> {
        let mut pods = self.pods_on(node).iter().take_while(|_| node.is_silent());
        let pod = pods.find(|pod| self.could_run_twice(pod, node, policy, reason))?;
        Some(HoldReason::Unfenced(pod.key(), policy.provider.name()))
    }

    /// What keeps a node from being rebooted, if that is what this reason asks.
    pub(crate) fn against_a_reboot(
        &self,
        node: &Node,
        policy: &NodePolicy,
        reason: Reason,
    ) -> Option<HoldReason> {
        if *policy.provider_for(reason) != Provider::Agent {
            return None;
        }
        let blocks = |pod: &Pod| {
            !pod.is_dead() && policy.reboot.blocking_pods.iter().any(|it| it.matches(&pod.labels))
        };
        let blocker = Blocker::OptedOut { key: "a label of reboot.blockingPods", until: None };
        let pod = self.pods_on(node).iter().find(|pod| blocks(pod));
        (node.is_ready && Report::of_a_running_agent(node).is_none())
            .then_some(HoldReason::NoAgent)
            .or_else(|| Some(HoldReason::ProtectedPod(pod?.key(), blocker)))
    }

    /// How a drain takes a pod, if it is not forcing. A successor can start first only if it `has_room`.
    pub(crate) fn action(&self, pod: &Pod, node: &Node, drain: &Drain, has_room: bool) -> Action {
        let inputs = self.inputs;
        // Nor can one that needs the same volume.
        let is_shared = |key| {
            inputs
                .fleet
                .storage
                .claims
                .get(&key)
                .is_some_and(|it| !it.is_for_one_node || it.is_ephemeral)
        };
        let may_surge = drain.surge && has_room && node.is_ready && pod.is_ready();
        let surges = may_surge && can_surge(inputs.pods, pod) && claims(pod).all(is_shared);
        if surges {
            Action::Restart
        } else if drain.deletes {
            Action::Delete
        } else {
            Action::Evict
        }
    }

    /// Whether taking the pod this way leaves its workload with none that is Ready. An operator that
    /// makes way has another take over first.
    pub(crate) fn causes_downtime(
        &self,
        pod: &Pod,
        node: &Node,
        drain: &Drain,
        action: Action,
    ) -> bool {
        action != Action::Restart
            && node.is_ready
            && self.protections.is_last_replica(pod)
            && self.awaited_pdb(pod, drain).is_none()
    }

    /// A pod that would be surged, if the controller had the right to.
    pub(crate) fn lack_of_rights(
        &self,
        pod: &Pod,
        node: &Node,
        drain: &Drain,
    ) -> Option<HoldReason> {
        let is_lacking = self.inputs.fleet.cannot_surge && drain.moves(pod);
        (is_lacking && self.action(pod, node, drain, true) == Action::Restart)
            .then(|| HoldReason::CannotSurge(pod.key()))
    }

    /// Whether the drain would go on at its time limit, whatever the pod's PodDisruptionBudget says.
    pub(crate) fn overrides_pdb(pod: &Pod, node: &Node, drain: &Drain, reason: Reason) -> bool {
        let rules = reason.rules();
        drain.force && !rules.is_inevitable
            || rules.is_a_repair && !(node.is_ready && pod.is_ready())
    }

    /// Whether the scheduler could preempt it, and nothing would be lost.
    pub(crate) fn is_a_placeholder(&self, pod: &Pod) -> bool {
        let node = pod
            .node
            .as_ref()
            .filter(|_| pod.priority < 0)
            .and_then(|it| self.inputs.fleet.nodes.get(it));
        node.is_some_and(|node| {
            moves(pod)
                && self.inputs.pods.cluster.pdbs_selecting(pod).next().is_none()
                && self.pod_protection(pod, node, &Drain::default()).is_none()
        })
    }

    /// What says of each pod what it is to a drain, where its shape alone does not.
    pub(crate) fn standings(&self) -> impl Fn(&Pod) -> Option<Standing> {
        let (cluster, nodes) = (self.inputs.pods.cluster, &self.inputs.fleet.nodes);
        // The scheduler chooses whom it preempts, so one protected pod spares all on its node.
        let protected =
            cluster.pods().filter(|it| it.priority < 0 && moves(it) && !self.is_a_placeholder(it));
        let spared: HashSet<&Text> = protected.filter_map(|pod| pod.node.as_ref()).collect();
        let selects_pods = self.pools.iter().any(|it| !it.policy.drain.pod_selector.0.is_empty());
        move |pod| {
            if pod.node.is_none() && pod.priority < 0 && !pod.runs_once {
                return Some(Standing::Placeholder);
            }
            let name = pod
                .node
                .as_ref()
                .filter(|_| pod.priority < 0 || pod.is_pinned() || selects_pods)?;
            if self.policy_of(nodes.get(name)?).is_some_and(|it| it.drain.leaves(pod)) {
                Some(Standing::Fixture)
            } else {
                (!spared.contains(name) && self.is_a_placeholder(pod))
                    .then_some(Standing::Placeholder)
            }
        }
    }
}
