//! The next step of each launch, from the record and the cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::{Arrival, Launch, LaunchStage, Request, Resize};
use crate::fit::Part;
use crate::model::marks;
use crate::node::plan::context::NodeContext;
use crate::node::{Drains, InventorySource, NodePolicy, Provider, Retirement, Step};
use crate::text::Text;
use crate::time::{Duration, Time};

pub(super) const LONGEST_SETTLING: Duration = Duration::minutes(1);
/// After this long past its time, a launch that no controller has a policy for is dropped.
const ABANDONED_AFTER: Duration = Duration::minutes(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LaunchStep {
    Wait,
    /// Take the Machine or node with this UID for its own.
    Claim(Option<Text>),
    Enter(LaunchStage),
    Arrive(Text),
    /// Let Karpenter have this node like any other. That comes before the launch is closed.
    Unshield(Text),
    /// Ask the provider. Launches that ask for the same [`Resize`] share one request.
    Call {
        /// As the policy has it now.
        provider: Provider,
        request: Request,
    },
    /// Back its offering off, for this reason, and take back what was asked for.
    GiveUp(String),
    Close(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Launched,
    /// It was not needed after all.
    Dropped(String),
    /// Its offering is backed off.
    Failed(String),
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

#[derive(Debug, Clone)]
pub struct LaunchProgress {
    /// As the ledger has it.
    pub launch: Launch,
    pub step: LaunchStep,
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

pub(super) struct LaunchPlanner<'s> {
    pub(super) context: &'s NodeContext<'s>,
    /// The groups that are written to in this very survey, each with its growth if it is one.
    pub(super) resizing: BTreeMap<Text, Option<Resize>>,
    consults: BTreeSet<InventorySource>,
    moments: Vec<Time>,
}

/// Adds each launch's progress to `drains`.
pub(crate) fn survey<'s>(context: &'s NodeContext<'s>, drains: &mut Drains) {
    let handed_over = drains.progress.iter().filter_map(|it| match &it.step {
        Step::HandOver { target, .. } => Some((target.as_ref()?.group.clone()?, None)),
        _ => None,
    });
    let (resizing, (consults, moments)) = (handed_over.collect(), Default::default());
    let mut launch_planner = LaunchPlanner { context, resizing, consults, moments };
    for &arrival in &context.arrivals {
        let (step, message) = match (launch_planner.next(arrival), arrival.node) {
            ((LaunchStep::Close(_), message), Some(node))
                if marks::is_shielded(node) && !arrival.launch.is_awaited =>
            {
                (LaunchStep::Unshield(node.meta.name.clone()), message)
            }
            (next, _) => next,
        };
        let (launch, is_own) =
            (arrival.launch.clone(), launch_planner.policy_of(arrival.launch).is_some());
        drains.launches.push(LaunchProgress { launch, step, message, is_own });
    }
    let moments = launch_planner.moments.into_iter().filter(|at| *at > context.now);
    drains.next_change = moments.chain(drains.next_change).min();
    drains.awaits.extend(launch_planner.consults);
}

impl<'s> LaunchPlanner<'s> {
    /// Whether that time has come. If not, it is a time to look again.
    pub(super) fn has_come(&mut self, time: Time) -> bool {
        self.moments.push(time);
        time <= self.context.now
    }

    pub(super) fn policy_of(&self, launch: &Launch) -> Option<&'s NodePolicy> {
        let inputs = self.context.inputs;
        let policy =
            inputs.policies?.iter().find(|it| it.name == launch.policy && !it.is_invalid)?;
        let is_same = policy.provider.continues(&launch.provider);
        (is_same && launch.from_file == inputs.planner.from_files).then_some(policy)
    }

    /// The retirement that counts on it.
    pub(super) fn predecessor(&self, launch: &Launch) -> Option<&'s Retirement> {
        self.context.leaving().find(|it| it.successors.contains(&launch.id))
    }

    fn next(&mut self, arrival @ Arrival { launch, .. }: Arrival<'s>) -> Next {
        let (inputs, policy) = (self.context.inputs, self.policy_of(launch));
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
        if launch.has_a_machine() {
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
}
