//! Why each valid policy may do nothing. That is costly to tell, so it is remembered.

use std::collections::HashMap;

use sexton_api::resource::{Checked, Identity, PodCounts, Resource};
use sexton_core::advice::{Advice, Timing, on_pool, on_scope};
use sexton_core::time::{Duration, Time};
use tokio::time::Instant;

use super::Controller;

/// What a scope selects changes with the pods, and nothing says when.
const LOOK_AGAIN_AFTER: Duration = Duration::seconds(20);
/// For one turn of the loop. The rest waits for the next.
const LONGEST_WORK: std::time::Duration = std::time::Duration::from_millis(20);

struct Entry {
    generation: i64,
    of_times: Option<Advice>,
    of_names: Option<Advice>,
    until: Time,
}

#[derive(Default)]
pub(super) struct Advices(HashMap<Identity, Entry>);

impl Advices {
    /// For when budgets have changed.
    pub(super) fn expire(&mut self) {
        self.0.values_mut().for_each(|it| it.generation = -1);
    }

    pub(super) fn on(&self, checked: &Checked) -> Option<&Advice> {
        let entry = self.0.get(&checked.identity)?;
        entry.of_times.as_ref().or(entry.of_names.as_ref())
    }

    pub(super) fn next_look(&self) -> Option<Time> {
        self.0.values().filter(|it| it.of_names.is_some()).map(|it| it.until).min()
    }
}

impl Controller {
    pub(super) fn review_advice(&mut self, now: Time) {
        let (mut before, began) = (std::mem::take(&mut self.advices.0), Instant::now());
        let (cluster, timing) = (
            &self.cache.cluster,
            Timing { budgets: self.resources.budgets().unwrap_or_default(), now },
        );
        // One namespace does not show what a cluster's policy selects.
        let is_in_view =
            |it: &&Checked| it.identity.namespace.is_some() || self.view.namespace.is_none();
        for checked in self.resources.in_the_cluster().filter(is_in_view) {
            let (identity, generation) = (&checked.identity, checked.generation());
            let known = before.remove(identity);
            let is_current = |it: &Entry| it.generation == generation;
            let has_matches =
                || self.work_queue.counts(&identity.policy_id()) != PodCounts::default();
            let is_fresh = known.as_ref().is_some_and(|it| {
                is_current(it) && it.until > now && !(it.of_names.is_some() && has_matches())
            });
            if is_fresh || began.elapsed() > LONGEST_WORK || !self.has_current_pods() {
                self.advices.0.extend(known.map(|it| (identity.clone(), it)));
                if !is_fresh {
                    self.statuses.touch();
                }
                continue;
            }
            let known = known.filter(is_current).map(|it| it.of_times);
            let (of_times, of_names) = match &checked.resource {
                Some(Resource::PodPolicy(it)) => {
                    (known.unwrap_or_else(|| timing.of_a_pod_policy(it)), on_scope(it, cluster))
                }
                Some(Resource::NodePolicy(it)) => {
                    (known.unwrap_or_else(|| timing.of_a_node_policy(it)), on_pool(it, cluster))
                }
                _ => continue,
            };
            self.advices.0.insert(
                identity.clone(),
                Entry { generation, of_times, of_names, until: now + LOOK_AGAIN_AFTER },
            );
        }
    }
}
