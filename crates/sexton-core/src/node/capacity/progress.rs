//! The next step of each launch, from the record and the cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::{Arrival, Launch, LaunchStage, Request, Resize, likeness};
use crate::model::Pod;
use crate::node::scene::{Scene, count};
use crate::node::{
    Drains, Group, Inventory, NodePolicy, Part, Provider, Retirement, Source, Stage, Step,
};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long the scheduler is given to fill a new node, and at most to put one pod on it.
pub(super) const SETTLING: Duration = Duration::seconds(10);
const LONGEST_SETTLING: Duration = Duration::minutes(1);
/// After this long past its time, a launch that no controller has a policy for is dropped.
const ABANDONED_AFTER: Duration = Duration::minutes(5);

/// What is next for one launch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LaunchStep {
    /// Nothing, for now.
    Wait,
    /// Take the Machine or node with this UID for its own.
    Claim(Option<Text>),
    /// Go on to this stage.
    Enter(LaunchStage),
    /// This node of its is Ready.
    Arrive(Text),
    /// Ask the provider. Launches that ask for the same [`Resize`] share one request.
    Call {
        /// As the policy has it now.
        provider: Provider,
        /// What to ask.
        request: Request,
    },
    /// Back its offering off, for this reason, and take back what was asked for.
    GiveUp(String),
    /// Drop the record.
    Close(Ending),
}

/// How a launch ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// Its node is in service.
    Launched,
    /// It was not needed after all.
    Dropped(String),
    /// Its offering is backed off.
    Failed(String),
    /// Its machine has been taken back.
    Cancelled,
    /// A machine may be left running.
    Abandoned(String),
}

impl LaunchStep {
    /// Whether it changes what may be launched next, and takes no request.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::GiveUp(_) | Self::Close(_))
    }
}

/// One launch, and what is next for it.
#[derive(Debug, Clone)]
pub struct LaunchProgress {
    /// As the ledger has it.
    pub launch: Launch,
    /// What is next.
    pub step: LaunchStep,
    /// What it is doing or waiting for.
    pub message: String,
    /// This process has its policy.
    pub is_own: bool,
}

pub(super) type Next = (LaunchStep, String);

pub(super) fn wait(why: impl Into<String>) -> Next {
    (LaunchStep::Wait, why.into())
}

pub(super) fn close(ending: fn(String) -> Ending, why: impl Into<String>) -> Next {
    let why = why.into();
    (LaunchStep::Close(ending(why.clone())), why)
}

pub(super) struct Surveyor<'s> {
    pub(super) scene: &'s Scene<'s>,
    /// The groups that are written to in this very survey, each with its growth if it is one.
    pub(super) resizing: BTreeMap<Text, Option<Resize>>,
    consults: BTreeSet<Source>,
    moments: Vec<Time>,
}

/// Adds each launch's progress to `drains`.
pub(in crate::node) fn survey<'s>(scene: &'s Scene<'s>, drains: &mut Drains) {
    let handed_over = drains.progress.iter().filter_map(|it| match &it.step {
        Step::HandOver { target, .. } => Some((target.as_ref()?.group.clone()?, None)),
        _ => None,
    });
    let (resizing, (consults, moments)) = (handed_over.collect(), Default::default());
    let mut surveyor = Surveyor { scene, resizing, consults, moments };
    for &arrival in &scene.arrivals {
        let (step, message) = surveyor.next(arrival);
        let (launch, is_own) =
            (arrival.launch.clone(), surveyor.policy_of(arrival.launch).is_some());
        drains.launches.push(LaunchProgress { launch, step, message, is_own });
    }
    let moments = surveyor.moments.into_iter().filter(|at| *at > scene.now);
    drains.next_change = moments.chain(drains.next_change).min();
    drains.awaits = surveyor.consults;
}

/// Whether a launch has changed a group's size in a way that this view of it may not show.
pub(in crate::node) fn contested(scene: &Scene<'_>, group: &Group) -> bool {
    let mut launches = scene.arrivals.iter().map(|it| it.launch);
    launches.any(|it| {
        let is_unseen = it.growth.as_ref().is_some_and(|it| it.generation >= group.generation);
        it.group.as_ref() == Some(&group.path) && (it.in_doubt.is_some() || is_unseen)
    })
}

impl<'s> Surveyor<'s> {
    /// Whether that time has come. If not, it is a time to look again.
    pub(super) fn has_come(&mut self, time: Time) -> bool {
        self.moments.push(time);
        time <= self.scene.now
    }

    fn policy_of(&self, launch: &Launch) -> Option<&'s NodePolicy> {
        let inputs = self.scene.inputs;
        let policy =
            inputs.policies?.iter().find(|it| it.name == launch.policy && !it.is_invalid)?;
        let is_same = policy.provider.continues(&launch.provider);
        (is_same && launch.from_file == inputs.planner.from_files).then_some(policy)
    }

    /// The retirement that counts on it.
    fn predecessor(&self, launch: &Launch) -> Option<&'s Retirement> {
        self.scene.leaving().find(|it| it.successors.contains(&launch.id))
    }

    fn next(&mut self, arrival @ Arrival { launch, .. }: Arrival<'s>) -> Next {
        let (inputs, policy) = (self.scene.inputs, self.policy_of(launch));
        if inputs.fleet.lost.contains(&Part::Nodes) || inputs.policies.is_none() {
            return wait("the view of nodes or of policies is missing or stale");
        }
        if launch.stage == LaunchStage::Ready {
            return self.settling(arrival);
        }
        if launch.is_awaited {
            return self.awaiting(arrival, policy);
        }
        if let Some(node) = arrival.ready().filter(|_| launch.stage == LaunchStage::Starting) {
            return (LaunchStep::Arrive(node.meta.name.clone()), "its node is Ready".into());
        }
        let Some(policy) = policy else {
            let is_untried = launch.stage == LaunchStage::Requesting && launch.in_doubt.is_none();
            let is_certain = !launch.from_file && !inputs.planner.from_files;
            return if is_untried && (is_certain || self.has_come(launch.since + LONGEST_SETTLING)) {
                close(Ending::Dropped, "no controller has its policy")
            } else if self.has_come(launch.times_out() + ABANDONED_AFTER) {
                close(Ending::Abandoned, "no controller has its policy, and its node was not seen")
            } else {
                wait("this controller does not have its policy")
            };
        };
        if launch.group.is_some() {
            self.consults.extend(launch.provider.source());
            if arrival.inventory.is_none() && !self.has_come(launch.times_out()) {
                return wait("its machines have not been read");
            }
        }
        match launch.stage {
            LaunchStage::Requesting => self.requesting(arrival, policy),
            LaunchStage::Cancelling => self.cancelling(arrival, policy),
            _ => self.starting(arrival),
        }
    }

    fn requesting(
        &mut self,
        arrival @ Arrival { launch, .. }: Arrival<'s>,
        policy: &NodePolicy,
    ) -> Next {
        let status = match launch.note.as_str() {
            "" => format!("asking its provider, {}", launch.provider.name()),
            note => format!("its provider is being asked again: {note}"),
        };
        if arrival.node.is_some() && launch.group.is_none() {
            return (LaunchStep::Enter(LaunchStage::Starting), "its node has joined".into());
        }
        let unwanted = if policy.launch.is_none() || policy.suspend || policy.dry_run {
            Some("its policy launches nothing now".to_owned())
        } else if !launch.replaces.is_empty() && self.predecessor(launch).is_none() {
            Some("the node that it was to replace is staying".into())
        } else {
            self.scene.pause().map(|pause| pause.to_string())
        };
        if let Some(why) = unwanted.clone().filter(|_| launch.in_doubt.is_none()) {
            return close(Ending::Dropped, why);
        }
        if !launch.retry_at.is_none_or(|at| self.has_come(at)) {
            return wait(status);
        }
        let call = |request| LaunchStep::Call { provider: policy.provider.clone(), request };
        let late = format!("its provider did not accept it in {}: {status}", launch.timeout());
        match (self.has_come(launch.times_out()), &launch.in_doubt) {
            (true, None) => close(Ending::Failed, late),
            (true, Some(_)) => (LaunchStep::GiveUp(late.clone()), late),
            // It may have been accepted, and asking again could start it.
            _ if unwanted.is_some() => (LaunchStep::Enter(LaunchStage::Starting), status),
            (_, Some(request)) => (call(request.clone()), status),
            (_, None) => match launch.group.as_ref().zip(arrival.inventory) {
                None => (call(Request::Start), status),
                Some((path, inventory)) => match self.growth(path, inventory) {
                    Ok(growth) => (call(Request::Resize(growth.into())), status),
                    Err(next) => next,
                },
            },
        }
    }

    /// One write raises a group for all the launches that are ready for it.
    fn growth(&mut self, path: &Text, inventory: &'s Inventory) -> Result<Resize, Next> {
        let group = inventory.group(path).filter(|it| !it.is_paused);
        let most = group.and_then(|it| Some((it, it.growth.as_ref()?.as_ref().ok()?.most)));
        let (group, most) =
            most.ok_or_else(|| close(Ending::Dropped, "its group is no longer on offer"))?;
        let busy = || wait(format!("{} is changing size already", group.name));
        if let Some(planned) = self.resizing.get(path) {
            return planned.clone().ok_or_else(busy);
        }
        // Raised before it has given up a Machine, it would keep that one and make none.
        if count(inventory.members(path)) > group.replicas || self.is_busy(group) {
            return Err(busy());
        }
        // Creation times are in whole seconds, and a new Machine must have a later one.
        let newest = inventory.members(path).filter_map(|it| it.created).max();
        let is_recent = |at: &Time| *at < self.scene.now + Duration::seconds(2);
        if newest.filter(is_recent).is_some_and(|at| !self.has_come(at + Duration::seconds(1))) {
            return Err(busy());
        }
        let scene = self.scene;
        let asking = scene.arrivals.iter().map(|it| it.launch).filter(|it| {
            let is_wanted = it.replaces.is_empty() || self.predecessor(it).is_some();
            let is_due = it.retry_at.is_none_or(|at| at <= scene.now) && it.times_out() > scene.now;
            let is_own = self
                .policy_of(it)
                .is_some_and(|it| it.launch.is_some() && !it.suspend && !it.dry_run);
            it.group.as_ref() == Some(path)
                && it.stage == LaunchStage::Requesting
                && is_wanted
                && is_due
                && is_own
        });
        let (from, to) = (group.replicas, group.replicas.saturating_add(count(asking)));
        if to > most {
            return Err(close(
                Ending::Dropped,
                format!("{} would be above its maximum size", group.name),
            ));
        }
        let (uid, generation) = (group.uid.clone(), group.generation);
        let growth = Resize { path: path.clone(), uid, generation, from, to, newest };
        self.resizing.insert(path.clone(), Some(growth.clone()));
        Ok(growth)
    }

    /// Whether another write to the group may or may not have taken effect.
    pub(super) fn is_busy(&self, group: &Group) -> bool {
        let mut targets = self
            .scene
            .leaving()
            .filter_map(|it| it.target.as_ref()?.shrink.as_ref().map(|own| (it, own)));
        contested(self.scene, group)
            || targets.any(|(it, own)| {
                own.path == group.path && (it.in_doubt || own.generation >= group.generation)
            })
    }

    fn starting(&mut self, arrival @ Arrival { launch, machine, node, .. }: Arrival<'s>) -> Next {
        let is_known = launch.group.is_none() || arrival.inventory.is_some();
        if is_known && arrival.claim() != launch.claim.as_ref() {
            return (LaunchStep::Claim(arrival.claim().cloned()), "it has a Machine".into());
        }
        let (is_late, limit) = (self.has_come(launch.times_out()), launch.timeout());
        let give_up = |why: String| (LaunchStep::GiveUp(why.clone()), why);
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
            (_, Some(it)) if it.has_failed => {
                give_up(format!("the Machine {} has failed", it.name))
            }
            _ if is_late => give_up(format!("no node joined in {limit}")),
            _ => wait("waiting for its node to join"),
        }
    }

    fn settling(&mut self, Arrival { launch, node, .. }: Arrival<'s>) -> Next {
        let message = format!("its node is {}", launch.node.clone().unwrap_or_default());
        let is_counted_on = self.predecessor(launch).is_some_and(|it| it.stage <= Stage::Releasing);
        if is_counted_on || !self.has_come(launch.since + SETTLING) {
            return wait(message);
        }
        // Or else it would be launched again and again, for pods that the scheduler will not put on it.
        let is_wanted = |pod: &Pod| {
            pod.needs.as_ref().is_some_and(|it| launch.pods.contains_key(&likeness(it)))
        };
        let is_used =
            node.is_some_and(|it| self.scene.pods_on(it).iter().any(|pod| is_wanted(pod)));
        let mut pods = self.scene.inputs.pods.cluster.pods();
        if is_used || !pods.any(|pod| pod.unschedulable_since().is_some() && is_wanted(pod)) {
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
    fn awaiting(
        &mut self,
        arrival @ Arrival { launch, .. }: Arrival<'s>,
        policy: Option<&NodePolicy>,
    ) -> Next {
        let (old, predecessor) = (launch.replaces.join(", "), self.predecessor(launch));
        if launch.stage == LaunchStage::Requesting {
            return match predecessor {
                None => close(Ending::Dropped, format!("{old} is staying")),
                Some(it) if it.stage <= Stage::Releasing => {
                    wait(format!("it comes once {old} has gone"))
                }
                Some(_) => (LaunchStep::Enter(LaunchStage::Starting), format!("{old} has gone")),
            };
        }
        if arrival.claim() != launch.claim.as_ref() {
            return (LaunchStep::Claim(arrival.claim().cloned()), "its node has joined".into());
        }
        if let Some(node) = arrival.ready() {
            return (LaunchStep::Arrive(node.meta.name.clone()), "its node is Ready".into());
        }
        if !self.has_come(launch.times_out()) && launch.stage == LaunchStage::Starting {
            return wait(format!("waiting for the successor of {old}"));
        }
        let why = format!("{old} has had no successor, so no other node is removed first");
        let is_of_this_origin = launch.from_file == self.scene.inputs.planner.from_files;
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
