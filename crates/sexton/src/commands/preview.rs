//! The planner's inputs as they were gathered, and the plans for them.

use sexton_api::snapshot::Snapshot;
use sexton_cluster::{Answers, BUDGET_CRD, ExtenderClient, Objects};
use sexton_core::image::ImagePolicy;
use sexton_core::node;
use sexton_core::pod::plan::{self, Inputs};
use sexton_core::time::Time;

use super::in_force::InForce;
use crate::output::messages;

pub(super) const TOO_LITTLE: &str = "nodes are judged on the pods of every namespace, and this snapshot has too little; take another without -n";

pub(super) struct Preview {
    pub(super) snapshot: Snapshot,
    pub(super) in_force: InForce,
    /// The evictions of the drains in progress, once those are known.
    pub(super) requests: plan::Requests,
    /// It is of a cluster, and not of a snapshot.
    pub(super) is_live: bool,
    pub(super) now: Time,
    pub(super) ignores_schedules: bool,
    pub(super) extenders: Option<(ExtenderClient, Objects)>,
}

impl Preview {
    pub(super) fn settle_launches(&mut self) {
        let has_launches =
            |it: &node::Inputs<'_>| it.ledger.is_ok_and(|it| !it.launches().is_empty());
        let drains =
            self.node_inputs().filter(has_launches).map(node::progress).unwrap_or_default();
        if let Some(Ok(ledger)) = self.snapshot.nodes.as_mut().map(|it| &mut it.ledger) {
            ledger.settle_launches(&drains.launches, self.now);
        }
    }

    pub(super) async fn ask_extenders(
        &mut self,
        extender_client: ExtenderClient,
        objects: Objects,
    ) {
        if let Some(nodes) = &mut self.snapshot.nodes {
            nodes.fleet.extenders = extender_client.unheard();
        }
        self.extenders = Some((extender_client, objects));
        let questions = |inputs: node::Inputs<'_>| {
            let plan = node::plan(inputs);
            [plan.drains.questions, plan.questions].concat()
        };
        self.consult(questions).await;
    }

    /// Asks the scheduler's extenders until there are no more `questions`.
    pub(super) async fn consult(
        &mut self,
        questions: impl Fn(node::Inputs<'_>) -> Vec<node::Question>,
    ) {
        // Finding the questions takes a whole plan.
        if self.extenders.as_ref().is_none_or(|it| it.0.is_empty()) {
            return;
        }
        let mut said = Vec::new();
        for _ in 0..ExtenderClient::ROUNDS {
            let Some((extender_client, objects)) = &self.extenders else { return };
            let questions = self.node_inputs().map(&questions).unwrap_or_default();
            if questions.is_empty() {
                return;
            }
            let Answers { opinions, failures } =
                extender_client.ask(questions, objects, self.now).await;
            failures.iter().filter(|it| !said.contains(*it)).for_each(|it| messages::warning(it));
            said.extend(failures);
            if let Some(nodes) = &mut self.snapshot.nodes {
                nodes.fleet.extenders.opinions.extend(opinions);
            }
        }
    }

    /// `None` if there is nothing to say of nodes.
    pub(super) fn node_inputs(&self) -> Option<node::Inputs<'_>> {
        Some(self.snapshot.nodes.as_ref()?.inputs(
            self.inputs(),
            &self.in_force.node_policies,
            self.in_force.from_files,
        ))
    }

    pub(super) fn plan(&mut self) -> (plan::Plan, node::Plan) {
        let nodes = self.node_inputs().map(|inputs| {
            let mut nodes = node::plan(inputs);
            node::look_ahead(inputs, &mut nodes.decisions);
            nodes
        });
        let nodes = nodes.unwrap_or_default();
        self.requests.clone_from(&nodes.drains.requests);
        self.inputs()
            .rebalancing_obstacle()
            .inspect(|why| messages::warning(&format!("no move is shown: {why}")));
        let mut pods = plan::plan(self.inputs());
        plan::look_ahead(self.inputs(), &mut pods.decisions);
        (pods, nodes)
    }

    pub(super) fn image_policies(&self) -> impl Iterator<Item = &ImagePolicy> {
        self.in_force.resources.iter().filter_map(|it| Some(&**it.image_policy()?))
    }

    pub(super) fn inputs(&self) -> Inputs<'_> {
        let inputs = self.snapshot.inputs(
            &self.in_force.policies,
            &self.in_force.budgets,
            self.now,
            self.ignores_schedules,
        );
        let are_known = self.snapshot.unchecked.iter().all(|it| it != BUDGET_CRD);
        Inputs { requests: &self.requests, budgets: inputs.budgets.filter(|_| are_known), ..inputs }
    }
}
