//! A launch's steps from then until its node has its pods.

use std::sync::Arc;

use super::progress::{Ending, LONGEST_SETTLING, LaunchPlanner, LaunchStep, Next, close, wait};
use super::{Arrival, LaunchStage, likeness};
use crate::model::{Node, Pod};
use crate::node::{Group, NodePolicy};
use crate::time::Duration;

/// How long the scheduler is given to fill a new node, and at most to put one pod on it.
pub(super) const SETTLING: Duration = Duration::seconds(10);
/// A group that fails in one zone tries the next.
const PATIENCE_WITH_A_GROUP: Duration = Duration::minutes(2);
const CLAIM_DELETED: &str =
    "its NodeClaim was deleted, as Karpenter does when its cloud has no such machine";

/// Whether a node would have had room for a pod, if the scheduler had not given that to others first.
fn is_crowded_out(pod: &Pod, node: &Node, residents: &[Arc<Pod>]) -> bool {
    let has_room_beside = |counts: fn(&Pod) -> bool| {
        let (mut free, mut places) = (node.allocatable.clone(), node.allocatable.get("pods"));
        for needs in
            residents.iter().filter(|it| !it.is_dead() && counts(it)).flat_map(|it| &it.needs)
        {
            free.subtract(&needs.requests);
            places -= 1;
        }
        places > 0 && pod.needs.as_ref().is_some_and(|it| free.covers(&it.requests))
    };
    has_room_beside(Pod::is_a_fixture) && !has_room_beside(|_| true)
}

impl<'s> LaunchPlanner<'s> {
    pub(super) fn starting(
        &mut self,
        arrival @ Arrival { launch, machine, node, .. }: Arrival<'s>,
    ) -> Next {
        let is_known = !launch.has_a_machine() || arrival.inventory.is_some();
        if is_known && arrival.claim() != launch.claim.as_ref() {
            return (LaunchStep::Claim(arrival.claim().cloned()), "it has a machine".into());
        }
        let (is_late, limit) = (self.has_come(launch.times_out()), launch.timeout());
        let group =
            arrival.inventory.zip(launch.group.as_ref()).and_then(|(all, path)| all.group(path));
        let failure = group
            .and_then(|it| it.failure.as_ref())
            .filter(|it| it.0 >= launch.began.whole_seconds());
        let patience = PATIENCE_WITH_A_GROUP.min(Duration::seconds(launch.timeout_seconds / 4));
        let failure = failure.filter(|_| self.has_come(launch.since + patience));
        let give_up = |why: String| (LaunchStep::GiveUp(why.clone()), why);
        let trouble = machine
            .and_then(|it| it.trouble.as_ref())
            .map(|it| format!(": {it}"))
            .unwrap_or_default();
        match (node, machine) {
            (Some(node), _) => {
                let lack = launch.shape.unreadiness(node).unwrap_or_default();
                let why = format!("its node {} {lack}", node.meta.name);
                // A node that has joined may have pods, so only a drain may take it.
                if is_late {
                    close(Ending::Failed, format!("after {limit}, {why}"))
                } else {
                    wait(why)
                }
            }
            (_, Some(it)) if it.has_failed => give_up(format!(
                "the {} {} has failed{trouble}",
                group.map_or("Machine", Group::noun),
                it.name
            )),
            (_, None) if let Some((_, why)) = failure => {
                give_up(format!("its group could not launch it: {why}"))
            }
            // Another controller may have made it since the NodeClaims were read.
            (_, None)
                if is_known
                    && launch.provider.is_karpenter()
                    && self.has_come(launch.since + SETTLING) =>
            {
                give_up(CLAIM_DELETED.into())
            }
            _ if is_late => give_up(format!("no node joined in {limit}{trouble}")),
            _ => wait(format!("waiting for its node to join{trouble}")),
        }
    }

    pub(super) fn settling(&mut self, Arrival { launch, node, .. }: Arrival<'s>) -> Next {
        let message = format!("its node is {}", launch.node.clone().unwrap_or_default());
        let is_counted_on = self.predecessor(launch).is_some_and(|it| it.stage.is_underway());
        if is_counted_on || !self.has_come(launch.since + SETTLING) {
            return wait(message);
        }
        // Or else it would be launched again and again, for pods that the scheduler will not put on it.
        let is_wanted = |pod: &Pod| {
            pod.needs.as_ref().is_some_and(|it| launch.pods.contains_key(&likeness(it)))
        };
        let is_used =
            node.is_some_and(|it| self.context.pods_on(it).iter().any(|pod| is_wanted(pod)));
        let mut waiting =
            self.context.inputs.pods.cluster.unschedulable_pods().filter(|pod| is_wanted(pod));
        let is_too_late =
            |pod| node.is_some_and(|it| is_crowded_out(pod, it, self.context.pods_on(it)));
        if is_used || waiting.all(|pod| is_too_late(pod)) {
            (LaunchStep::Close(Ending::Launched), message)
        } else if self.has_come(launch.since + LONGEST_SETTLING) {
            close(
                Ending::Failed,
                format!("{message}, and it took none of the pods that it was launched for"),
            )
        } else {
            wait(format!("{message}, and has no pod yet"))
        }
    }

    /// The successor of a node that is removed first.
    pub(super) fn awaiting(
        &mut self,
        arrival @ Arrival { launch, .. }: Arrival<'s>,
        policy: Option<&NodePolicy>,
    ) -> Next {
        let (old, predecessor) = (launch.replaces.join(", "), self.predecessor(launch));
        if arrival.claim() != launch.claim.as_ref() {
            return (LaunchStep::Claim(arrival.claim().cloned()), "its node has joined".into());
        }
        if launch.stage == LaunchStage::Requesting {
            return match predecessor {
                None => close(Ending::Dropped, format!("{old} is staying")),
                Some(it) if it.stage.is_underway() => wait(format!("it comes once {old} has gone")),
                Some(_) => (LaunchStep::Enter(LaunchStage::Starting), format!("{old} has gone")),
            };
        }

        if let Some(node) = arrival.ready() {
            return (LaunchStep::Arrive(node.meta.name.clone()), "its node is Ready".into());
        }
        if !self.has_come(launch.times_out()) && launch.stage == LaunchStage::Starting {
            return wait(format!("waiting for the successor of {old}"));
        }
        let why = format!("{old} has had no successor, so no other node is removed first");
        let is_of_this_origin = launch.from_file == self.context.inputs.planner.from_files;
        let is_lifted = match policy {
            Some(policy) => policy.revision != launch.revision,
            None => {
                is_of_this_origin && !launch.from_file
                    || self.has_come(launch.since + Duration::hours(24))
            }
        };
        match launch.stage {
            LaunchStage::Starting => (LaunchStep::Enter(LaunchStage::Overdue), why),
            _ if is_lifted => close(Ending::Dropped, "its policy has changed"),
            _ => wait(why),
        }
    }
}
