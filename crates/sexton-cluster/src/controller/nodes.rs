//! The loop's side of node policies.

use std::sync::Arc;

use serde_json::{Value, json};
use sexton_api::resource::{BudgetStatus, Checked, NodePolicyStatus};
use sexton_core::budget::{Budget, Target};
use sexton_core::fit::Part;
use sexton_core::node;
use sexton_core::time::Time;

use super::Controller;
use super::planning::inputs;
use super::rights::Work;
use super::topic::Topic;
use crate::reconcile::nodes::Reach;
use crate::state::ledger_store::UNREAD;

impl Controller {
    /// Starts watching what it takes to tell where a replacement fits, once a pod policy needs that.
    fn follow_room(&mut self) {
        if self.resources.policies().iter().any(|it| it.reads_room()) {
            self.feeds.serve_placement(std::iter::empty());
            if self.resources.policies().iter().any(|it| it.rebalances()) {
                self.feeds.serve_image_scores();
            }
            let sees_all_pods = self.view.namespace.is_none();
            self.watch(|part| {
                part == Part::Nodes || sees_all_pods && part != Part::VolumeAttachments
            });
        }
    }

    fn watch(&mut self, is_needed: impl Fn(Part) -> bool) {
        for (part, topic) in Topic::of_the_fleet().filter(|(part, _)| is_needed(*part)) {
            if self.nodes.watched.insert(part) {
                self.feeds.start(topic);
            }
        }
    }

    /// Starts watching what node policies need, once there is one.
    pub(super) fn follow_node_policies(&mut self) {
        self.follow_room();
        self.nodes.fleet.lacks_maintenances = self.resources.lacks_maintenances();
        let policies = self.resources.node_policies().unwrap_or_default().to_vec();
        if self.view.namespace.is_some() {
            let why = "-n looks at one namespace, and a node has the pods of all";
            return policies.first().iter().for_each(|it| {
                tracing::warn!(
                    resource = node::Author::title(&it.name),
                    why,
                    "node policies are not run"
                );
            });
        }
        self.nodes.follow_policies(&policies);
        let limits_nodes = |it: &Arc<Budget>| it.target == Some(Target::Nodes);
        if !policies.is_empty() {
            self.feeds
                .serve_placement(policies.iter().flat_map(|it| it.annotation_keys()).cloned());
            self.reach(Reach::Everything);
        } else if self.resources.budgets().is_some_and(|all| all.iter().any(limits_nodes))
            || self.resources.in_the_cluster().any(|it| it.identity.kind.is_of_nodes())
        {
            self.reach(Reach::Ledger);
        }
    }

    pub(super) fn reach(&mut self, reach: Reach) {
        let before = self.nodes.reach;
        self.nodes.reach = before.max(reach);
        if before == Reach::Nothing {
            self.feeds.start(Topic::NodeLedger);
        }
        self.watch(|part| part == Part::Nodes || reach == Reach::Everything);
    }

    pub(super) fn publish_outlook(&mut self) {
        let now = self.now();
        let Self { nodes, cache, resources, gate, clock_store, .. } = self;
        let pods = inputs(cache, resources, gate, clock_store, now);
        nodes.publish_outlook(pods, resources.node_policies());
    }

    pub(super) async fn tend_nodes(&mut self, now: Time) {
        if self.leftovers_at.is_some_and(|at| at <= now) {
            self.look_for_leftovers().await;
        }

        let Self { nodes, cache, resources, gate, clock_store, recorder, .. } = self;
        let pods = inputs(cache, resources, gate, clock_store, now);
        if nodes.tend(pods, resources.node_policies(), recorder).await {
            self.adopt_evictions();
            for policy in std::mem::take(&mut self.nodes.removed) {
                self.resources.count_node_removal(&policy, now);
            }
            self.statuses.touch();
        }
        self.recorder.notifications.follow_drains(&self.nodes.plan.drains.progress, now);
    }

    pub(super) async fn begin_once_for_nodes(&mut self, now: Time) {
        let Self { nodes, cache, resources, gate, clock_store, recorder, .. } = self;
        nodes
            .begin_once(
                inputs(cache, resources, gate, clock_store, now),
                resources.node_policies(),
                recorder,
            )
            .await;
        self.adopt_evictions();
    }

    /// Puts the drains' evictions before the pod planner.
    fn adopt_evictions(&mut self) {
        self.dirty.pods.append(&mut self.postponed);
        self.dirty.pods.extend(self.resources.set_requests(&self.nodes.plan.drains.requests));
    }

    pub(super) fn node_inputs(&self, now: Time) -> node::Inputs<'_> {
        self.nodes.inputs(self.inputs(now), self.resources.node_policies())
    }

    pub(super) fn node_ledger_fault(&self) -> Option<&str> {
        self.node_inputs(self.now()).ledger.err().filter(|it| *it != UNREAD)
    }

    /// What the controller lacks to run a node policy or a Maintenance.
    pub(super) fn node_obstacle(&self, checked: &Checked) -> Option<String> {
        let is_needed =
            |topic| topic == Topic::NodeLedger || Topic::of_the_fleet().any(|(_, it)| it == topic);
        let mut failures =
            self.feeds.failures().filter(|(it, error)| is_needed(*it) && error.code() != Some(410));
        let obstacle = failures.next().map(|(topic, error)| {
            let is_of_rights = error.is_denied_or_absent() && topic != Topic::WholeNodes;
            let hint =
                if is_of_rights { "; is `sexton manifests --with-nodes` applied?" } else { "" };
            format!("cannot read {topic}: {error}{hint}")
        });
        let obstacle = obstacle.or_else(|| self.rights.lack(Work::Drains));
        obstacle.or_else(|| self.nodes.unreadable(checked.node_policy()?))
    }

    pub(super) fn node_status(&self, checked: &Checked, now: Time) -> Option<Value> {
        let mut status =
            NodePolicyStatus::new(checked, &self.nodes.plan, self.node_obstacle(checked), now);
        if let Some((count, last)) = self.resources.removed_nodes(checked) {
            (status.removed, status.last_removal_time) = (status.removed.max(count), Some(last));
        }
        // The status is for the controller that runs the policy to write.
        self.view.namespace.is_none().then(|| json!(status))
    }

    /// `None` while its numbers cannot be told.
    pub(super) fn node_budget_status(
        &self,
        checked: &Checked,
        budget: &Arc<Budget>,
        now: Time,
    ) -> Option<BudgetStatus> {
        let inputs = self.node_inputs(now);
        let is_known = inputs.ledger.is_ok() && !inputs.fleet.lost.contains(&Part::Nodes);
        // One that has never been reported on is told at least whether it is valid.
        let is_new = checked.object["status"]["observedGeneration"] != checked.generation();
        (is_known || is_new).then(|| BudgetStatus::for_nodes(checked, budget, inputs))
    }
}
