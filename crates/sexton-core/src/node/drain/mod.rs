//! The drain's state machine: the next step of each retirement, from the record and the cluster.

mod autoscaler;
mod checking;
mod evicting;
mod interrupted;
mod objection;
mod rebooting;
mod releasing;
mod returning;
mod wave;

use crate::budget;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::fit::Departure;
use crate::model::autoscaler::shielded_for;
use crate::model::marks::{LEAVING_TAINT, Marks};
use crate::model::{Node, marks, reboot};
use crate::node::ledger::Roll;
use crate::node::plan::budgets::NodeBudgets;
use crate::node::plan::context::NodeContext;
use crate::node::plan::pool::Pool;
use crate::node::plan::room::PlacementState;
use crate::node::{
    Absence, Author, ConditionChange, Inputs, InventorySource, LaunchProgress, NodeLedger, Penalty,
    Provider, Question, Reason, Retirement, Setback, Stage, Target, launch, maintenance,
};
use crate::pod::plan::{Blocker, Requests};
use crate::select::{Doubt, Missing};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long the scheduler is given to see the taint, and pods that it has placed to be bound.
const SETTLING: Duration = Duration::seconds(5);

/// How often a process says that it still looks after a retirement.
const RENEWAL: Duration = Duration::seconds(15);
/// After this long without that, any process may undo it, though it does not have its policy.
const ABANDONED_AFTER: Duration = Duration::minutes(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Wait,
    Mark(Marks),
    Enter(Stage),
    HandOver {
        /// As the policy has it now.
        provider: Provider,
        /// The object to remove, if the provider has such.
        target: Option<Target>,
        /// The roll that this is part of.
        roll: Option<Roll>,
    },
    /// Leave it for a provider that takes no requests, as part of this roll.
    Offer(Option<Roll>),
    /// Keep Cluster Autoscaler from these nodes, which its pods are to move to.
    Shield(Vec<Text>),
    Unshield(Vec<Text>),
    /// Find out whether the provider has the node, and if not, take the request back.
    Withdraw,
    BackOut(Setback),
    /// Free the slot of a node that its provider may have.
    TimeOut(Setback),
    /// Tell the node's agent to end the boot that is on record.
    Order,
    /// Say that it has not come back from its reboot, and why.
    Stall(String),
    /// Put back in service a node that was drained to the end.
    Return(Setback),
    Adopt(Adoption),
    Close,
}

/// A drained node passes to another that wants it so, without being in service between.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Adoption {
    pub(crate) policy: Text,
    pub(crate) revision: Text,
    pub(crate) reason: Reason,
    pub(crate) from_file: bool,
    pub(crate) absence: Absence,
    /// The earlier drain has left pods that this one must move.
    pub(crate) has_pods: bool,
}

/// What a drain's policy says now.
#[derive(Debug, Clone)]
pub struct Renewal {
    pub(crate) revision: Text,
    pub(crate) until: Option<Time>,
    pub(crate) purpose: Text,
}

impl Step {
    /// Whether it may be taken only once a fresh read shows that it was planned on current data.
    pub fn needs_a_fresh_look(&self) -> bool {
        matches!(
            self,
            Self::Enter(Stage::Evicting | Stage::Drained)
                | Self::HandOver { .. }
                | Self::Offer(_)
                | Self::Order
                | Self::Return(_)
                | Self::Close
        )
    }
}

#[derive(Debug, Clone)]
pub struct Progress {
    /// As the ledger has it.
    pub retirement: Retirement,
    pub step: Step,
    pub message: String,
    /// Something that a person should hear of, with its Event's reason.
    pub warning: Option<(&'static str, String)>,
    /// Another controller is looking after it.
    pub is_anothers: bool,
    /// Its policy's revision, if it is time to say that it is still looked after.
    pub renewal: Option<Renewal>,
}

#[derive(Debug, Clone, Default)]
pub struct Drains {
    /// Oldest first.
    pub progress: Vec<Progress>,
    pub requests: Requests,
    /// What a hand-over needs to have read of providers.
    pub consults: BTreeSet<InventorySource>,
    /// Oldest first.
    pub launches: Vec<LaunchProgress>,
    /// The providers that those, or drained nodes, are waiting for.
    pub awaits: BTreeSet<InventorySource>,
    /// What the scheduler's extenders are to be asked about the pods that must move.
    pub questions: Vec<Question>,
    /// The Node conditions that are not as they should be.
    pub conditions: Vec<ConditionChange>,
    /// When time alone can next change any of this.
    pub next_change: Option<Time>,
    /// When a window, a freeze or a maintenance next begins or ends. None of this may be done after that.
    pub holds_until: Option<Time>,
}

impl Drains {
    pub fn is_outdated_at(&self, now: Time) -> bool {
        self.holds_until.is_some_and(|at| at <= now)
    }
}

/// The next step of each retirement. This is the part of [`plan`](crate::node::plan) that chooses no node.
pub fn progress(inputs: Inputs<'_>) -> Drains {
    // Then only the nodes' conditions are left to see to.
    let is_idle =
        inputs.ledger.is_ok_and(|it| it.retirements().is_empty() && it.launches().is_empty());
    let context =
        if is_idle { NodeContext::without_surplus(inputs) } else { NodeContext::new(inputs) };
    survey(&context, &mut PlacementState::new(&context, None))
}

pub(super) fn survey<'s>(context: &'s NodeContext<'s>, room: &mut PlacementState<'s>) -> Drains {
    let mut drains = survey_retirements(context, room);
    launch::survey(context, &mut drains);
    drains.conditions = maintenance::conditions::changes(context);
    let budgets = context
        .inputs
        .pods
        .budgets
        .into_iter()
        .flatten()
        .filter(|it| it.targets(budget::Target::Nodes));
    let windows = budgets.filter_map(|it| it.calendar(context.now).next_change);
    let ends = context.pools.iter().filter_map(|it| it.policy.maintenance.as_ref()?.until);
    drains.holds_until = windows.chain(ends).filter(|at| *at > context.now).min();
    if !drains.progress.is_empty() {
        drains.next_change = drains.next_change.into_iter().chain(drains.holds_until).min();
    }
    drains
}

fn survey_retirements<'s>(context: &'s NodeContext<'s>, room: &mut PlacementState<'s>) -> Drains {
    let retirements = context.inputs.ledger.map_or(&[][..], NodeLedger::retirements);
    if retirements.is_empty() {
        return Drains::default();
    }
    let mut drain_planner = DrainPlanner {
        context,
        room,
        budgets: NodeBudgets::new(context),
        requests: Requests::new(),
        handing_over: BTreeMap::new(),
        consults: BTreeSet::new(),
        awaits: BTreeSet::new(),
        shielded: context
            .inputs
            .fleet
            .nodes
            .values()
            .map(AsRef::as_ref)
            .filter(|it| shielded_for(it).is_some())
            .collect(),
        has_an_autoscaler: OnceCell::new(),
        moments: Vec::new(),
        warning: None,
    };
    let progress =
        retirements.iter().map(|retirement| drain_planner.progress(retirement)).collect();

    let (questions, ask_again) = context.take_questions();
    let next_change =
        drain_planner.moments.into_iter().chain(ask_again).filter(|at| *at > context.now).min();
    let DrainPlanner { requests, consults, awaits, .. } = drain_planner;
    Drains { progress, requests, consults, awaits, questions, next_change, ..Drains::default() }
}

/// A step, and what it is for.
type Next = (Step, String);

fn wait(why: impl Into<String>) -> Next {
    (Step::Wait, why.into())
}

fn back_out(why: String, penalty: Option<Penalty>) -> Next {
    (Step::BackOut(Setback { why: why.clone(), penalty }), why)
}

/// A retirement that is this process's to carry on.
#[derive(Clone, Copy)]
struct Underway<'s> {
    retirement: &'s Retirement,
    node: &'s Node,
    pool: &'s Pool<'s>,
}

impl Underway<'_> {
    fn deadline(self) -> Time {
        self.retirement.succeeded.unwrap_or(self.retirement.began) + self.pool.policy.drain.timeout
    }

    fn minds_room(self) -> bool {
        self.pool.policy.drain.departure(self.node, self.retirement.reason) != Departure::Regardless
    }

    /// That its provider has yet to say again that it has drifted, as after a restart.
    fn unread_drift(self) -> Option<Blocker> {
        let finding = self.pool.member(&self.node.meta.name)?.finding(self.retirement.reason)?;
        finding
            .doubt
            .clone()
            .filter(|it| matches!(it, Doubt::Missing(Missing::Inventory(..))))
            .map(Blocker::Doubt)
    }

    fn is_inevitable(self) -> bool {
        self.retirement.reason.rules().is_inevitable
    }

    fn is_repair(self) -> bool {
        self.retirement.reason.rules().is_a_repair
    }
}

struct DrainPlanner<'r, 's> {
    context: &'s NodeContext<'s>,
    room: &'r mut PlacementState<'s>,
    budgets: NodeBudgets<'s>,
    requests: Requests,
    /// The paths of the groups that give up a node in this very survey, and whether by a shrink.
    handing_over: BTreeMap<Text, bool>,
    consults: BTreeSet<InventorySource>,
    awaits: BTreeSet<InventorySource>,
    /// The nodes that any drain has shielded from Cluster Autoscaler.
    shielded: Vec<&'s Node>,
    has_an_autoscaler: OnceCell<bool>,
    moments: Vec<Time>,
    warning: Option<(&'static str, String)>,
}

impl<'s> DrainPlanner<'_, 's> {
    /// Whether that time has come. If not, it is a time to look again.
    fn has_come(&mut self, time: Time) -> bool {
        self.moments.push(time);
        time <= self.context.now
    }

    fn progress(&mut self, retirement: &'s Retirement) -> Progress {
        let (step, message) = self.next(retirement);
        let renewal = self.pool_of(retirement).filter(|_| retirement.stage.is_underway());
        let renewal = renewal.map(|pool| {
            let maintenance = pool.policy.maintenance.as_ref();
            Renewal {
                revision: pool.policy.revision.clone(),
                until: maintenance.and_then(|it| it.end(retirement.began)),
                purpose: maintenance.map(|it| it.purpose.clone()).unwrap_or_default(),
            }
        });
        let renewal = renewal.filter(|Renewal { revision, .. }| {
            // Two processes with different revisions must not take turns without pause.
            let holds = retirement.holder == self.context.inputs.planner.instance;
            self.has_come(retirement.renewed + RENEWAL) || holds && *revision != retirement.revision
        });
        let is_anothers = step == Step::Wait && !self.is_own(retirement);
        let step =
            if is_anothers { step } else { self.shielding(retirement, &step).unwrap_or(step) };
        Progress {
            retirement: retirement.clone(),
            is_anothers,
            step,
            message,
            warning: self.warning.take(),
            renewal,
        }
    }

    /// With files, a policy that this process has never had may be another's.
    fn is_own(&self, retirement: &Retirement) -> bool {
        let Inputs { planner, policies, .. } = self.context.inputs;
        let is_known = !planner.from_files
            || policies.into_iter().flatten().any(|it| it.has_begun(retirement));
        retirement.from_file == planner.from_files && is_known
            || retirement.holder == planner.instance
    }

    fn pool_of(&self, retirement: &Retirement) -> Option<&'s Pool<'s>> {
        self.context.pool_of(retirement)
    }

    fn next(&mut self, retirement: &'s Retirement) -> Next {
        let fleet = self.context.inputs.fleet;
        if fleet.lost.contains(&crate::fit::Part::Nodes) {
            return wait("the view of nodes is missing or stale");
        }
        let Some(node) = retirement.node_in(fleet) else {
            let awaits =
                self.context.inputs.ledger.is_ok_and(|it| it.awaits_a_successor(retirement));
            return match retirement.stage {
                Stage::Releasing if awaits => (Step::Enter(Stage::Released), "it is gone".into()),
                _ if awaits => wait("it is gone, and keeps its slot until its successor is Ready"),
                _ => (Step::Close, "it is gone".into()),
            };
        };
        if matches!(retirement.stage, Stage::Ordering | Stage::Undoing)
            && retirement.absence.reboot.is_some()
            && reboot::is_past_recall(node)
        {
            return (Step::Enter(Stage::Rebooting), "its agent has the order".into());
        }
        if let Some(next) = autoscaler::follow(retirement, node) {
            return next;
        }
        if !retirement.stage.is_underway() {
            return self.afterwards(retirement, node);
        }
        if retirement.in_doubt && retirement.provider == Provider::Cordon && marks::is_retired(node)
        {
            return (Step::Withdraw, "it is cordoned".into());
        }
        if let Some(why) = self.unseen_policy(retirement) {
            return wait(why);
        }
        let is_own = self.is_own(retirement);
        if !is_own && !self.has_come(retirement.renewed + ABANDONED_AFTER) {
            return wait(match retirement.author() {
                Author::Command => format!("{} is at work on it", retirement.policy),
                _ => "another controller has its policy".into(),
            });
        }
        let underway = match self.pool_of(retirement).filter(|pool| !pool.policy.dry_run) {
            Some(pool) => Underway { retirement, node, pool },
            None if is_own => {
                return self.give_up(retirement, self.lack_of_policy(retirement).into(), None);
            }
            None if retirement.author() == Author::Command => {
                return self.give_up(retirement, "its command is no longer running".into(), None);
            }
            None => return self.give_up(retirement, "no controller has its policy".into(), None),
        };
        if let Some(Setback { why, penalty }) = self.objection(underway) {
            return self.give_up(retirement, why, penalty);
        }
        let unread_drift = underway.unread_drift();
        self.consults.extend(unread_drift.as_ref().and(underway.pool.policy.source()));
        if let Some(blind_spot) = self.context.blind_spot.clone().or(unread_drift) {
            // A repair, a forced drain and a hand-over all go on past the deadline.
            let limit = underway.second_deadline().max(retirement.times_out());
            return if self.has_come(limit) {
                self.give_up(retirement, blind_spot.to_string(), None)
            } else {
                wait(blind_spot.to_string())
            };
        }
        let next = match retirement.stage {
            Stage::Launching => return self.launching(retirement),
            Stage::Tainting => return self.tainting(underway),
            Stage::Checking => self.checking(underway),
            Stage::Evicting if underway.is_inevitable() => self.interrupted(underway),
            Stage::Evicting => self.evicting(underway),
            Stage::Detaching => self.detaching(underway),
            Stage::Ordering => self.ordering(underway),
            _ => self.releasing(underway),
        };
        // The cordon that it was found with may have been lifted by whoever set it.
        match next {
            (Step::Wait | Step::Order | Step::HandOver { .. } | Step::Offer(_), message)
                if !node.is_cordoned =>
            {
                let is_early = retirement.stage == Stage::Checking;
                (Step::Mark(if is_early { Marks::Tainted } else { Marks::Unlisted }), message)
            }
            next => next,
        }
    }

    /// Why it cannot be told whether the retirement's policy is still there.
    fn unseen_policy(&self, retirement: &Retirement) -> Option<&'static str> {
        let Inputs { fleet, policies, .. } = self.context.inputs;
        let is_of_a_maintenance =
            retirement.author() == Author::Maintenance && !retirement.from_file;
        (policies.is_none().then_some("the view of nodepolicies is missing or stale"))
            .or((is_of_a_maintenance && fleet.lacks_maintenances)
                .then_some("the view of maintenances is missing or stale"))
    }

    fn lack_of_policy(&self, retirement: &Retirement) -> &'static str {
        match self.context.inputs.policies.into_iter().flatten().find(|it| it.has_begun(retirement))
        {
            _ if retirement.author() == Author::Command => "its command was stopped",
            Some(policy) if policy.is_invalid => "its policy is invalid",
            Some(policy) if policy.suspend => "its policy is suspended",
            Some(_) => "its policy is a dry run",
            None => "its policy is deleted, or invalid",
        }
    }

    /// It is no fault of the node's if no controller was there to try.
    fn penalty_for_lateness(&self, retirement: &Retirement) -> Option<Penalty> {
        (self.context.now < retirement.renewed + RENEWAL + RENEWAL).then_some(Penalty::Node)
    }

    /// A launch that fails backs its offering off, so the node is free to try the next at once.
    fn launching(&self, retirement: &Retirement) -> Next {
        for id in &retirement.successors {
            match self.context.arrivals.iter().find(|it| it.launch.id == *id) {
                Some(it) if it.is_coming() => {
                    return wait(format!(
                        "waiting for its successor, a new {}",
                        it.launch.offering
                    ));
                }
                Some(it) if it.ready().is_some() => {}
                _ => return back_out("its successor did not come".into(), None),
            }
        }
        (Step::Enter(Stage::Tainting), "its successor is Ready".into())
    }

    /// The stages that need no policy.
    fn afterwards(&mut self, retirement: &'s Retirement, node: &'s Node) -> Next {
        let note = retirement.note.to_string();
        match retirement.stage {
            Stage::Drained => self.drained(retirement, node),
            Stage::Rebooting | Stage::Stalled => self.rebooting(retirement, node),
            Stage::Returning => Self::returning(retirement, node),
            Stage::Recovering => self.recovering(retirement, node),
            Stage::Released
                if retirement.provider == Provider::Cordon && Marks::None.are_on(node) =>
            {
                (Step::Close, "it is drained and cordoned".into())
            }
            Stage::Released if self.has_come(retirement.times_out()) => {
                let waited = Duration::seconds(retirement.slot_timeout_seconds);
                let why = format!(
                    "{} is still there {waited} after its provider took it",
                    retirement.node
                );
                (Step::TimeOut(Setback { why: why.clone(), penalty: Some(Penalty::Pool) }), why)
            }
            // New pods must not land on a machine that is about to stop.
            Stage::Released
                if retirement.provider != Provider::Cordon && !node.has_taint(LEAVING_TAINT) =>
            {
                (Step::Mark(Marks::Tainted), "its provider has it, so its taint is put back".into())
            }
            Stage::Released => {
                wait(format!("its provider, {}, has it", retirement.provider.name()))
            }
            // Taking the taint or the cordon off is how a person says that the node is staying.
            Stage::Overdue if node.has_taint(LEAVING_TAINT) && !marks::is_uncordoned(node) => {
                wait(note)
            }
            Stage::Overdue if retirement.target.as_ref().is_some_and(|it| it.shrink.is_some()) => {
                let is_free = retirement.retry_at.is_none_or(|at| self.has_come(at));
                (if is_free { Step::Withdraw } else { Step::Wait }, note)
            }
            _ if Marks::None.are_on(node) => (Step::Close, note),
            _ => (Step::Mark(Marks::None), note),
        }
    }
}
