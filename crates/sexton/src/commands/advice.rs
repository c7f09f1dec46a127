//! Why policies that are valid may still do nothing.

use sexton_api::input::Severity;
use sexton_api::resource::{Checked, Resource};
use sexton_core::advice::{Advice, Timing, on_pool, on_scope};
use sexton_core::node;

use super::in_force::InForce;
use super::preview::Preview;
use crate::output::problems::Problems;

pub(super) const NO_CONTROLLER: &str = "no controller is running, so nothing goes until one is, or until `sexton run --once`; the chart and `sexton manifests --image` install one";

fn give(advice: Option<Advice>, Checked { identity, .. }: &Checked, problems: &mut Problems) {
    if let Some(Advice { message, is_a_likely_mistake }) = advice {
        let severity = if is_a_likely_mistake { Severity::Warning } else { Severity::Note };
        problems.say(severity, Some(identity), format!("{identity}: {message}"));
    }
}

/// On schedules and windows that never meet, which takes no cluster to tell.
pub(super) fn on_times(resources: &[Checked], timing: Timing<'_>, problems: &mut Problems) {
    let has_node_policies = resources.iter().any(|it| it.node_policy().is_some());
    for checked in resources {
        let advice = match &checked.resource {
            Some(Resource::PodPolicy(it)) if !it.suspend => timing.of_a_pod_policy(it),
            Some(Resource::NodePolicy(it)) if !it.suspend => timing.of_a_node_policy(it),
            Some(Resource::Budget(it)) if !has_node_policies => timing.of_a_node_budget(&it.name),
            _ => None,
        };
        give(advice, checked, problems);
    }
}

impl Preview {
    /// Whether the cluster has policies, and is known to have no controller for them.
    pub(super) fn lacks_a_controller(&self) -> bool {
        let InForce { resources, from_files, .. } = &self.in_force;
        let is_unattended = |it: &Checked| {
            it.condition().is_some_and(|it| matches!(&*it.reason, "Stopped" | "NoController"))
        };
        let by_statuses = || resources.iter().any(is_unattended);
        let has_none =
            self.snapshot.records.leaders.as_ref().map_or_else(by_statuses, Vec::is_empty);
        self.is_live && !from_files && self.in_force.has_policies() && has_none
    }

    /// Says what the controller has reported, and what the cluster shows.
    pub(super) fn advise(&mut self, nodes: &node::Plan) {
        if self.lacks_a_controller() {
            self.in_force.problems.say(Severity::Warning, None, NO_CONTROLLER.into());
        }
        let InForce { resources, from_files, budgets, problems, .. } = &mut self.in_force;
        let (cluster, sees_all) = (&self.snapshot.cluster, self.snapshot.namespace.is_none());
        for checked @ Checked { identity, .. } in
            resources.iter().filter(|it| it.object["spec"]["suspend"] != true)
        {
            for warning in checked.diagnostics.iter().filter(|it| it.severity == Severity::Warning)
            {
                match warning.position {
                    Some(_) => problems.add(Some(identity), warning),
                    None => problems.say(Severity::Warning, Some(identity), warning.to_string()),
                }
            }
            let trouble = checked
                .condition()
                .filter(|it| !*from_files && matches!(&*it.reason, "CannotRun" | "Failing"));
            if let Some(condition) = trouble {
                problems.say(
                    Severity::Warning,
                    Some(identity),
                    format!("{identity} cannot do its work: {}", condition.message),
                );
            }
            let advice = match &checked.resource {
                Some(Resource::PodPolicy(it)) if sees_all || identity.namespace.is_some() => {
                    on_scope(it, cluster)
                }
                Some(Resource::NodePolicy(it)) => on_pool(it, cluster),
                _ => None,
            };
            give(advice, checked, problems);
            if let Some(pool) = checked.node_policy().and_then(|it| nodes.pools.get(&it.name)) {
                let conflict = pool.conflicts.first().map(|first| {
                    format!(
                        "{identity} shares {} of its nodes with another policy, such as {first}",
                        pool.conflicts.len()
                    )
                });
                for message in conflict
                    .into_iter()
                    .chain(pool.warnings.iter().map(|it| format!("{identity}: {it}")))
                {
                    problems.say(Severity::Warning, Some(identity), message);
                }
            }
        }
        on_times(resources, Timing { budgets, now: self.now }, problems);
    }
}
