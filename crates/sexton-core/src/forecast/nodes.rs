//! The controller's work for nodes: choosing them, and taking each drain's and each launch's next step.

use std::sync::Arc;

use super::agents::Agents;
use super::arrivals::{Fates, Removal};
use super::providers::{Providers, mark, shield};
use super::timings::REACTION;
use super::world::World;
use crate::model::marks::Marks;
use crate::node::{
    self, Answer, Decision, Drains, LaunchProgress, LaunchStep, NodeClocks, NodeLedger, NodePolicy,
    Planner, Progress, Stage, Step, Verdict,
};
use crate::pod::policy::PolicyId;
use crate::time::{Duration, Time};

/// While drains are under way, pods' changes have nodes chosen only this often.
const PACE: Duration = Duration::seconds(10);

pub(super) struct Nodes<'a> {
    policies: Vec<Arc<NodePolicy>>,
    planner: Planner<'a>,
    ledger: NodeLedger,
    clocks: NodeClocks,
    providers: Providers,
    agents: Agents,
    choose_at: Option<Time>,
    step_at: Option<Time>,
    chosen_at: Time,
    /// Whether a change to a pod can change which node goes.
    minds_pods: bool,
}

fn by(wanted: &mut Option<Time>, at: Option<Time>) {
    *wanted = wanted.iter().copied().chain(at).min();
}

impl<'a> Nodes<'a> {
    /// `None` if no node can go.
    pub(super) fn new(inputs: node::Inputs<'a>, world: &mut World<'_>) -> Option<Self> {
        let (ledger, policies) = (inputs.ledger.ok()?, inputs.policies?);
        if !ledger.has_work() && policies.iter().all(|it| it.dry_run || it.suspend) {
            return None;
        }
        world.take_fleet(inputs.fleet);
        let (providers, policies) = Providers::new(inputs, world);
        let now = world.now;
        Some(Self {
            policies,
            planner: inputs.planner,
            ledger: ledger.clone(),
            clocks: inputs.clocks.clone(),
            providers,
            agents: Agents::new(ledger, world),
            choose_at: Some(now),
            step_at: None,
            chosen_at: now,
            minds_pods: true,
        })
    }

    pub(super) fn next_turn(&self) -> Option<Time> {
        [self.choose_at, self.step_at, self.providers.next_change(), self.agents.next_change()]
            .into_iter()
            .flatten()
            .min()
    }

    pub(super) fn is_busy(&self) -> bool {
        self.ledger.retirements().iter().any(|it| !it.stage.is_at_rest())
            || self.providers.next_change().is_some()
    }

    /// Whether a choice is to come that time alone does not call for.
    pub(super) fn is_about_to_choose(&self, now: Time) -> bool {
        self.choose_at.is_some_and(|at| at <= now + PACE)
    }

    pub(super) fn catch_up(&mut self, world: &mut World<'_>) {
        if self.providers.catch_up(world) | self.agents.catch_up(&self.policies, world) {
            by(&mut self.choose_at, Some(world.now));
        }
    }

    pub(super) fn observe_pods(&mut self, world: &mut World<'_>) {
        let (now, is_at_work) = (world.now, self.ledger.has_work());
        let soonest = if is_at_work { (self.chosen_at + PACE).max(now) } else { now };
        by(&mut self.step_at, is_at_work.then_some(now + REACTION));
        by(&mut self.choose_at, self.minds_pods.then_some(soonest + REACTION));
        world.wants_scheduling |= is_at_work;
    }

    /// Returns whether it was their turn.
    pub(super) fn turn(&mut self, world: &mut World<'_>, fates: &mut Fates) -> bool {
        let now = world.now;
        let chooses = self.choose_at.take_if(|at| *at <= now).is_some();
        let Some(fleet) =
            world.fleet.as_ref().filter(|_| chooses || self.step_at.is_some_and(|at| at <= now))
        else {
            return false;
        };
        if chooses {
            self.clocks.keep_until(now);
            self.clocks.review(fleet, &world.cluster, now);
        }
        let inputs = node::Inputs {
            pods: world.inputs(),
            fleet,
            policies: Some(&self.policies),
            planner: self.planner,
            ledger: Ok(&self.ledger),
            clocks: &self.clocks,
            inventories: &self.providers.inventories,
        };
        let plan = if chooses {
            node::plan(inputs)
        } else {
            node::Plan { drains: node::progress(inputs), ..node::Plan::default() }
        };
        let (pods, nodes) = (world.cluster.pod_count(), fleet.nodes.len());
        let due = plan
            .decisions
            .iter()
            .filter(|it| !matches!(it.judgement.verdict, Verdict::Wait(_)))
            .count();
        world.effort +=
            (100 + 2 * (pods + nodes) + due * pods / nodes.max(1) * (5 + nodes / 100)) as u64;

        self.step_at = plan.drains.next_change;
        self.step(&plan.drains, world, fates);
        if chooses {
            self.choose(&plan, world, fates);
        }
        world.requests = plan.drains.requests;
        true
    }

    fn choose(&mut self, plan: &node::Plan, world: &World<'_>, fates: &mut Fates) {
        let now = world.now;
        self.chosen_at = now;
        by(&mut self.choose_at, plan.next_change);
        let is_open_ended = |it: &Decision| {
            it.judgement.finding.is_some() && it.judgement.verdict.not_before().is_none()
        };
        self.minds_pods = self.policies.iter().any(|it| it.reads_clocks() || it.launch.is_some())
            || plan.decisions.iter().any(is_open_ended);
        fates.choose_again();
        for decision @ Decision { node, judgement, .. } in
            plan.decisions.iter().filter(|it| !it.judgement.dry_run)
        {
            fates.hold_node(decision, now);
            if decision.removes() {
                self.ledger.reserve(decision, self.planner, now);
                let policy = PolicyId::of_a_node_policy(&judgement.policy);
                let removal = Removal {
                    policy,
                    rule: judgement.reason.as_str().into(),
                    action: judgement.action().to_string(),
                    begins: now,
                };
                fates.begin(&node.uid, removal, Some(&node.uid));
                by(&mut self.step_at, Some(now + REACTION));
            }
        }
        for planned in plan.demand.launches.iter().filter(|it| it.launches()) {
            self.ledger.begin_launch(&planned.launch);
            by(&mut self.step_at, Some(now + REACTION));
        }
        self.ledger.forget_old(plan, self.planner, now);
    }

    fn step(&mut self, drains: &Drains, world: &mut World<'_>, fates: &mut Fates) {
        let (now, soon) = (world.now, Some(world.now + REACTION));
        for Progress { retirement: before, step, renewal, .. } in &drains.progress {
            renewal.as_ref().inspect(|it| self.ledger.renew(&before.uid, it, self.planner, now));
            self.ledger.record(&before.uid, step, now);
            let recorded =
                self.ledger.retirements().iter().find(|it| it.uid == before.uid).cloned();
            by(&mut self.step_at, soon.filter(|_| *step != Step::Wait || renewal.is_some()));
            match (step, recorded) {
                (Step::Mark(marks), _) => {
                    mark(world, &before.node, *marks);
                    world.wants_scheduling |= *marks == Marks::None;
                }
                (Step::HandOver { .. }, Some(recorded)) => {
                    self.ledger.answer(&recorded, &Answer::Taken, before.in_doubt, now);
                    self.providers.take(&recorded, world);
                }
                (Step::Offer(_), Some(recorded)) => self.providers.take(&recorded, world),
                (Step::Shield(nodes), _) => shield(world, nodes, Some(&before.node)),
                (Step::Unshield(nodes), _) => shield(world, nodes, None),
                (Step::Withdraw, Some(recorded)) => {
                    self.ledger.answer(&recorded, &Answer::Withdrawn, before.in_doubt, now)
                }
                (Step::BackOut(setback), _) => fates.undo(&before.uid, &setback.why),
                (Step::Order, _) => self.agents.order(before, world),
                (Step::Enter(Stage::Drained), _) => {
                    fates.pass(&before.uid, now);
                    by(&mut self.choose_at, soon);
                }
                (Step::Close, _) => {
                    if before.stage == Stage::Recovering {
                        fates.pass(&before.uid, now)
                    } else {
                        fates.end(&before.uid, now)
                    }
                    by(&mut self.choose_at, soon);
                    world.wants_scheduling = true;
                }
                _ => {}
            }
        }
        for LaunchProgress { launch: before, step, .. } in &drains.launches {
            self.ledger.record_launch(&before.id, step, now);
            by(&mut self.step_at, soon.filter(|_| *step != LaunchStep::Wait));
            by(&mut self.choose_at, soon.filter(|_| step.is_final()));
            let recorded = self.ledger.launches().iter().find(|it| it.id == before.id).cloned();
            match (step, recorded) {
                (LaunchStep::Call { request, .. }, Some(recorded)) => {
                    self.ledger.answer_launch(
                        &recorded,
                        &Answer::Taken,
                        before.in_doubt.is_some(),
                        now,
                    );
                    self.providers.launch(&recorded, request, world);
                }
                (LaunchStep::Unshield(node), _) => super::providers::unshield(world, node),
                _ => {}
            }
        }
    }
}
