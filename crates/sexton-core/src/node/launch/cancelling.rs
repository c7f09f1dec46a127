//! Taking back a machine that never joined. One that has joined is never touched here.

use std::collections::BTreeMap;

use super::progress::{LaunchPlanner, Next, close, wait};
use super::{Arrival, Ending, LAUNCH_LABEL, Launch, LaunchStep, OFFERING_LABEL, Request, Resize};
use crate::amount::count;
use crate::model::Node;
use crate::node::provider::inventory::Backing;
use crate::node::provider::roster::Roster;
use crate::node::{Inventory, NodePolicy};
use crate::time::Duration;

const LONGEST_CANCELLING: Duration = Duration::hours(1);

impl<'s> LaunchPlanner<'s> {
    pub(super) fn cancelling(
        &mut self,
        arrival @ Arrival { launch, .. }: Arrival<'s>,
        policy: &NodePolicy,
    ) -> Next {
        let status = format!("taking its machine back: {}", launch.note);
        // Only the provider can take its mark off a Machine.
        let may_be_marked =
            matches!(launch.in_doubt, Some(Request::Discard(_))) && !launch.provider.is_aws();
        if let Some(node) = arrival.node.filter(|_| !may_be_marked) {
            return close(
                Ending::Dropped,
                format!("its node {} has joined after all", node.meta.name),
            );
        }
        if self.has_come(launch.since + LONGEST_CANCELLING) {
            return close(Ending::Abandoned, format!("it gave up {status}"));
        }
        if let Some(pause) = self.context.pause() {
            return wait(pause.to_string());
        }
        if policy.suspend || policy.dry_run {
            return wait("its policy is suspended, or a dry run");
        }
        // A health check may have replaced its Machine.
        let is_known = arrival.inventory.is_some() && launch.in_doubt.is_none();
        if is_known && arrival.claim() != launch.claim.as_ref() {
            return (LaunchStep::Claim(arrival.claim().cloned()), status);
        }
        if !launch.retry_at.is_none_or(|at| self.has_come(at)) {
            return wait(status);
        }
        let request = match (&launch.in_doubt, arrival.inventory) {
            _ if launch.provider.is_karpenter() => Ok(Request::Stop),
            _ if launch.group.is_none() => self.stop(launch, policy),
            (Some(request), _) => Ok(request.clone()),
            (None, Some(inventory)) => self.undo_growth(arrival, inventory),
            (None, None) => Err(wait("its machines have not been read")),
        };
        let provider = policy.provider.clone();
        request.map_or_else(|next| next, |request| (LaunchStep::Call { provider, request }, status))
    }

    /// A service that forgets the label must not be told to stop a node that is at work.
    fn stop(&self, launch: &Launch, policy: &NodePolicy) -> Result<Request, Next> {
        // The pool's selector may go by the very label that was forgotten.
        let labelled = |node: &Node| {
            let (mut node, name) = (node.clone(), launch.offering.clone());
            let mut labels = BTreeMap::from(node.meta.labels);
            labels
                .extend([(OFFERING_LABEL.into(), name), (LAUNCH_LABEL.into(), launch.id.clone())]);
            node.meta.labels = labels.into();
            node
        };
        let unlabelled = self.context.inputs.fleet.nodes.values().find(|node| {
            node.meta.created >= Some(launch.began.whole_seconds())
                && node.meta.labels.get(LAUNCH_LABEL).is_none()
                && (policy.exclusion(node).is_none() || policy.exclusion(&labelled(node)).is_none())
        });
        unlabelled.map_or(Ok(Request::Stop), |node| {
            let why =
                format!("{} has no label {LAUNCH_LABEL}, and may be its node", node.meta.name);
            Err(close(Ending::Abandoned, why))
        })
    }

    fn undo_growth(
        &mut self,
        Arrival { launch, machine, .. }: Arrival<'s>,
        inventory: &'s Inventory,
    ) -> Result<Request, Next> {
        let done = || (LaunchStep::Close(Ending::Cancelled), "nothing is left of it".to_owned());
        let growth = launch.growth.as_ref().ok_or_else(done)?;
        let group = inventory.group(&growth.path).filter(|it| it.uid == growth.uid);
        let group = group
            .filter(|it| machine.is_some() || it.terminates || it.replicas > growth.from)
            .ok_or_else(done)?;
        let members = || inventory.members(&group.path);
        if self.is_busy(group) || self.resizing.contains_key(&group.path) || group.is_paused {
            return Err(wait(format!("{} is paused, or changing size already", group.name)));
        }
        let request = match machine {
            Some(machine) if machine.node.is_some() => {
                return Err(close(
                    Ending::Dropped,
                    format!("the {} {} has a node", group.noun(), machine.name),
                ));
            }
            Some(machine) => {
                let backing = Backing { machine, shrinks: Some(group) };
                backing
                    .floor(0)
                    .map_or(Ok(()), |floor| Err(close(Ending::Abandoned, floor.to_string())))?;
                let roster = Roster::all(inventory, std::iter::empty()).remove(&group.path);
                let objection = roster.and_then(|it| {
                    it.imbalance(backing, &[]).or_else(|| Some(it.unrest(backing)?.to_string()))
                });
                objection.map_or(Ok(()), |why| Err(wait(why)))?;
                Request::Discard(backing.target().into())
            }
            None if count(members()) >= group.replicas => return Err(done()),
            None if group.terminates => {
                return Err(close(
                    Ending::Abandoned,
                    format!(
                        "{}; {} still wants the instance, since lowering it could take one that has pods",
                        launch.note, group.name
                    ),
                ));
            }
            // In a rollout it could take the replica from a set that has all its Machines.
            None if members().zip(members().skip(1)).any(|(a, b)| a.owner != b.owner) => {
                return Err(wait(format!("{} is rolling out", group.name)));
            }
            None => {
                let (generation, from) = (group.generation, group.replicas);
                Request::Resize(Resize { generation, from, to: from - 1, ..growth.clone() }.into())
            }
        };
        self.resizing.insert(group.path.clone(), None);
        Ok(request)
    }
}
