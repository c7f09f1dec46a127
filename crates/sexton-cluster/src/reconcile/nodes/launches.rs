//! The launches' part of a round: which steps can be recorded now, and what follows once they are.

use sexton_core::node::{Answer, Choice, Launch, LaunchProgress, LaunchStep, NodeLedger, Request};
use sexton_core::time::Time;

use super::Nodes;
use crate::gate::marking::Marking;
use crate::gate::{Accepted, Call, LaunchOrder};
use crate::record::Recorder;
use crate::state::ledger_store::Permit;

/// How many requests at once are kept for drains.
const KEPT_FROM_LAUNCHES: usize = 4;

impl Nodes {
    /// The launches for pods that a fresh plan calls for. Each policy's offerings must be fresh too,
    /// or one of a lower weight could get in first.
    pub(super) fn new_launches(&mut self, choice: &Choice) -> Vec<Launch> {
        let mut launches: Vec<_> =
            choice.launches.iter().map(|planned| planned.launch.clone()).collect();
        self.once.iter().for_each(|once| once.keep_to_the_plan(&mut launches));
        let sources = self.plan.demand.consults.iter().filter(|_| !launches.is_empty());
        let stale = sources
            .filter(|it| !self.requests.has_fresh_inventory(Some((*it).clone()), choice.at))
            .count();
        self.awaits_an_inventory |= stale > 0;
        if stale > 0 { Vec::new() } else { launches }
    }

    /// Launches that share a request are recorded and answered together, so they are ready together.
    pub(super) fn ready_launch_steps(&mut self, now: Time) -> Vec<LaunchProgress> {
        let mut room = self.requests.room().saturating_sub(KEPT_FROM_LAUNCHES);
        let (requests, all) = (&mut self.requests, self.plan.drains.launches.iter());
        let ready = all.filter(|LaunchProgress { launch, step, .. }| match step {
            _ if requests.launching.contains(&launch.id) => false,
            LaunchStep::Wait => false,
            LaunchStep::Call { request: Request::Start | Request::Stop, .. } => {
                room.checked_sub(1).map(|left| room = left).is_some()
            }
            _ => true,
        });
        let mut ready: Vec<_> = ready.cloned().collect();
        let sources =
            ready.iter().filter(|it| goes_by_machines(it)).map(|it| it.launch.provider.source());
        let sources: std::collections::BTreeSet<_> = sources.collect();
        for source in sources {
            if !requests.has_fresh_inventory(source.clone(), now) {
                ready.retain(|it| !goes_by_machines(it) || it.launch.provider.source() != source);
            }
        }
        ready
    }

    /// Does what the steps call for, now that they are on record.
    pub(super) fn follow_launches_up(
        &mut self,
        steps: Vec<LaunchProgress>,
        recorder: &Recorder,
        permit: &Permit,
    ) {
        let mut orders: Vec<LaunchOrder> = Vec::new();
        for progress in steps {
            recorder.launch_step(&progress);
            let LaunchProgress { launch: before, step, .. } = progress;
            self.once.iter_mut().for_each(|once| once.follow_launch(&before, &step));
            if let LaunchStep::Unshield(name) = &step
                && let Some(node) = self.fleet.nodes.get(name)
            {
                self.requests.mark(None, node, Marking::Unshielded, permit.planned());
            }
            let LaunchStep::Call { provider, request } = step else { continue };
            let launches = self.ledger.value().map_or(&[][..], NodeLedger::launches);
            let Some(launch) = launches.iter().find(|it| it.id == before.id).cloned() else {
                continue;
            };
            let is_shared = matches!(request, Request::Resize(_));
            if let Some(order) = orders.iter_mut().find(|it| is_shared && it.request == request) {
                order.launches.push(launch);
            } else {
                let call = Call { was_in_doubt: before.in_doubt.is_some(), permit: permit.clone() };
                orders.push(LaunchOrder { launches: vec![launch], provider, request, call });
            }
        }
        for order in orders {
            self.requests.launch(order);
        }
    }

    pub(super) async fn record_launch_answers(&mut self, recorder: &Recorder) {
        let now = self.api.clock.now();
        let Ok(mut next) = self.ledger.value().cloned() else { return };
        let (answers, mut news) = (&self.requests.launch_answers, Vec::new());
        for (order, answer) in answers {
            for launch in &order.launches {
                let ending = next.answer_launch(launch, answer, order.call.was_in_doubt, now);
                news.push((launch.clone(), answer.clone(), ending));
            }
        }
        if news.is_empty() || self.commit(self.ledger.basis(now), next, recorder).await.is_none() {
            return;
        }
        let answers = self.requests.launch_answers.drain(..).filter(|it| it.1 == Answer::Taken);
        let accepted: Vec<_> = answers.map(|it| Accepted::Launch(it.0)).collect();
        if let Some(all) = &mut self.accepted {
            all.extend(accepted);
        }
        self.hurry();
        for (launch, answer, ending) in news {
            self.requests.launching.remove(&launch.id);
            recorder.launch_answer(&launch, &answer, ending.as_ref());
            if let Some((once, ending)) = self.once.as_mut().zip(ending) {
                once.follow_launch(&launch, &LaunchStep::Close(ending));
            }
        }
    }
}

/// Whether the step is only as right as the view of Machines that it was planned on.
fn goes_by_machines(LaunchProgress { launch, step, is_own, .. }: &LaunchProgress) -> bool {
    *is_own
        && launch.has_a_machine()
        && (step.is_final() || matches!(step, LaunchStep::Call { .. }))
}
