//! How far a Maintenance or a command has got with each of its nodes.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::budget::Hold;
use crate::model::{Node, PodKey};
use crate::node::policy::maintenance::has_booted_since;
use crate::node::{
    Author, Decision, HoldReason, Inputs, NodePolicy, Plan, Progress, Provider, Retirement, Stage,
    Step, Verdict,
};
use crate::pod::plan::{Blocker, Deferral};
use crate::text::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum State {
    // Someone has to act before it can go on.
    Blocked,
    InProgress,
    Waiting,
    // Its time has not come.
    Planned,
    Drained,
    Rebooted,
    // Its time is over, and it is in service.
    Ended,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Standing {
    pub node: Text,
    pub state: State,
    /// A stage, or a reason code.
    pub reason: String,
    pub message: String,
}

impl State {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Drained | Self::Rebooted)
    }
}

type Told = (State, String, String);

fn told(state: State, reason: &str, message: impl Into<String>) -> Told {
    (state, reason.into(), message.into())
}

/// By name. `plan` may be a little older than `inputs`.
pub fn standings(inputs: Inputs<'_>, plan: &Plan, policy: &NodePolicy) -> Vec<Standing> {
    let Some(maintenance) = &policy.maintenance else { return Vec::new() };
    let teller = Teller {
        inputs,
        policy,
        progress: plan.drains.progress.iter().map(|it| (&it.retirement.uid, it)).collect(),
        decisions: plan.decisions.iter().map(|it| (&it.node.uid, it)).collect(),
    };
    let selected = inputs.fleet.nodes.values().filter(|it| policy.exclusion(it).is_none());
    let mut all: HashMap<_, _> = selected.map(|it| (&it.meta.name, teller.tell(it))).collect();
    for name in maintenance.nodes.iter().flatten() {
        let why = if inputs.fleet.nodes.contains_key(name) {
            "it is no machine"
        } else {
            "there is no such node"
        };
        all.entry(name).or_insert_with(|| told(State::Blocked, "NotFound", why));
    }
    let all = all.into_iter().map(|(node, (state, reason, message))| Standing {
        node: node.clone(),
        state,
        reason,
        message,
    });
    let mut all: Vec<_> = all.collect();
    all.sort_by(|a, b| a.node.cmp(&b.node));
    all
}

struct Teller<'a> {
    inputs: Inputs<'a>,
    policy: &'a NodePolicy,
    progress: HashMap<&'a Text, &'a Progress>,
    decisions: HashMap<&'a Text, &'a Decision>,
}

impl Teller<'_> {
    fn retirements(&self) -> &[Retirement] {
        self.inputs.ledger.map_or(&[], |it| it.retirements())
    }

    fn tell(&self, node: &Node) -> Told {
        let (policy, now) = (self.policy, self.inputs.pods.now);
        let maintenance = policy.maintenance.as_ref();
        let start =
            self.inputs.ledger.ok().zip(maintenance).map(|(ledger, it)| ledger.start_of(it, now));
        let retirement = self.retirements().iter().find(|it| it.uid == node.uid);
        if let Some(told) = retirement.and_then(|it| self.tell_of_pods_left(it, node)) {
            return told;
        } else if let Some(own) = retirement.filter(|it| policy.has_begun(it)) {
            return self.tell_of(own);
        } else if policy.provider == Provider::Agent
            && start.is_some_and(|it| has_booted_since(node, it))
        {
            return told(State::Rebooted, "", "it has booted since this began");
        } else if policy.suspend {
            return told(State::Waiting, "Suspended", "it is suspended");
        } else if maintenance.is_some_and(|it| it.is_over(now)) {
            return told(State::Ended, "", "its time is over");
        } else if let Some(from) = maintenance.and_then(|it| it.from).filter(|it| *it > now) {
            return told(
                State::Planned,
                "NotYetDue",
                format!("it begins at {}", from.whole_seconds()),
            );
        } else if let Some(anothers) = retirement {
            return self.tell_of_anothers(anothers);
        }
        let judgements = self
            .decisions
            .get(&node.uid)
            .into_iter()
            .flat_map(|it| std::iter::once(&it.judgement).chain(&it.also_matched));
        match judgements
            .filter(|it| it.policy == policy.name && it.finding.is_some())
            .map(|it| &it.verdict)
            .next()
        {
            Some(Verdict::Held(held)) => {
                let state = if self.may_pass(held) { State::Waiting } else { State::Blocked };
                let is_by_its_own = state == State::Blocked
                    && matches!(held, HoldReason::Budget(Deferral::Budget { .. }, _));
                let why = if is_by_its_own {
                    "; the nodes that this drains keep their slots until they are put back"
                } else {
                    ""
                };
                told(state, held.code(), format!("{held}{why}"))
            }
            _ => told(State::Waiting, "Matched", "it is about to begin"),
        }
    }

    /// Of a node that another has drained of less than this policy would.
    fn tell_of_pods_left(&self, retirement: &Retirement, node: &Node) -> Option<Told> {
        let is_anothers =
            retirement.revision != self.policy.revision && retirement.stage == Stage::Drained;
        let progress = self
            .progress
            .get(&retirement.uid)
            .filter(|_| is_anothers && self.policy.keeps_drained(node, self.inputs.pods.now))?;
        match (&progress.step, &progress.warning) {
            (Step::Adopt(it), _) if it.has_pods => {
                Some(told(State::InProgress, "Tainting", "it has pods again"))
            }
            (_, Some((reason, why))) => Some(told(State::Blocked, reason, why)),
            _ => None,
        }
    }

    fn tell_of(&self, retirement: &Retirement) -> Told {
        let progress =
            self.progress.get(&retirement.uid).filter(|it| it.retirement.stage == retirement.stage);
        // What is said on leaving a stage would pass for what is done in it.
        let message = progress.map_or(retirement.note.as_str(), |it| {
            if matches!(it.step, Step::Enter(_)) { "" } else { &it.message }
        });
        let state = match retirement.stage {
            Stage::Drained if progress.is_some_and(|it| it.step == Step::Wait) => State::Drained,
            Stage::Stalled if progress.is_none_or(|it| it.step == Step::Wait) => State::Blocked,
            _ => State::InProgress,
        };
        told(state, &retirement.stage.to_string(), message)
    }

    fn tell_of_anothers(&self, Retirement { node, policy, stage, .. }: &Retirement) -> Told {
        let (title, is_by_command) =
            (Author::title(policy), self.policy.author() == Author::Command);
        match stage {
            Stage::Drained if self.policy.provider == Provider::None && !is_by_command => {
                told(State::Drained, "Drained", format!("it is drained, for {title}"))
            }
            Stage::Drained if self.policy.provider == Provider::None => {
                told(State::Waiting, "InProgress", format!("it is drained already, for {title}"))
            }
            _ if stage.is_at_rest() => told(
                State::Blocked,
                "InProgress",
                format!("it is {stage}, for {title}; `sexton undrain {node}` puts it back"),
            ),
            _ => told(State::Waiting, "InProgress", format!("it is {stage}, for {title}")),
        }
    }

    /// Whether time, or the end of what is going on, may lift it.
    fn may_pass(&self, held: &HoldReason) -> bool {
        let is_busy = || {
            self.retirements().iter().any(|it| !it.stage.is_at_rest())
                || self.inputs.pods.ledger.is_ok_and(|it| !it.slots().is_empty())
        };
        match held {
            // A command tries each node once.
            HoldReason::BackedOff { .. } => self.policy.author() != Author::Command,
            HoldReason::Budget(
                Deferral::Budget { account, hold: Hold::Full { limit, room, .. } },
                _,
            ) => {
                // Its own drains never give their slots back.
                let begun = self
                    .retirements()
                    .iter()
                    .filter(|it| !it.stage.is_back() && self.policy.has_begun(it));
                let chosen = self.decisions.values().filter(|it| {
                    it.judgement.policy == self.policy.name
                        && self.retirements().iter().all(|own| own.uid != it.node.uid)
                });
                let charges = begun
                    .map(|it| &it.charges)
                    .chain(chosen.filter_map(|it| Some(&it.reservation.as_ref()?.charges)));
                let own = charges.filter(|all| {
                    self.policy.provider == Provider::None
                        && all.iter().any(|it| it.account == *account)
                });
                limit.per.is_some() || room.allowed == 0 || crate::amount::count(own) < room.allowed
            }
            HoldReason::ProtectedPod(_, Blocker::PdbOutdated { .. }) => true,
            HoldReason::ProtectedPod(pod, Blocker::PdbExhausted { .. }) => {
                self.could_be_allowed(pod)
            }
            HoldReason::NoRoom(..) | HoldReason::Quorum(_) => is_busy(),
            // The nodes that it drains itself give no room back.
            _ if held.code() == "RoomTaken" && self.policy.provider == Provider::None => {
                self.retirements().iter().any(|it| {
                    !self.policy.has_begun(it) && it.reason.returns() && !it.stage.is_at_rest()
                })
            }
            _ => held.defers(),
        }
    }

    /// Whether the pod's PodDisruptionBudget would allow an eviction if all its pods were Ready.
    fn could_be_allowed(&self, pod: &PodKey) -> bool {
        let cluster = self.inputs.pods.cluster;
        cluster.pod(pod).is_none_or(|pod| {
            cluster.pdbs_selecting(pod).all(|it| it.desired_healthy < it.expected_pods)
        })
    }
}
