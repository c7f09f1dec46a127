//! Following small changes on the loop itself, so that all nodes are planned only when they must be.

use std::time::Duration;

use sexton_core::model::{Cluster, Object};
use sexton_core::node::{Replan, Touched};
use sexton_core::pod::plan;
use tokio::time::Instant;

use super::planning::{Policies, REST_PER_COST};
use super::{Nodes, Reach};
use crate::pace::instant_of;
use crate::record::Recorder;

/// So few nodes take so little time that no pod's deadline is missed for them.
const MOST_IN_A_REVIEW: usize = 20;
const LEAST_REST: Duration = Duration::from_millis(100);
/// With more waiting, a whole plan on its own thread is the quicker way.
const LONGEST_BACKLOG: usize = 500;
/// What can wait does so for this long for each pod, which keeps its cost the same at any size.
const WAIT_PER_POD: Duration = Duration::from_millis(4);
const LONGEST_WAIT: Duration = Duration::from_mins(5);
const OUTLOOK_WAIT: Duration = Duration::from_secs(30);

impl Nodes {
    /// Returns whether the change bears on where pods are or could be.
    pub(crate) fn observe_change(
        &mut self,
        cluster: &Cluster,
        before: Option<&Object>,
        after: Option<&Object>,
    ) -> bool {
        let matters = Touched::matters(before, after);
        if matters {
            self.note(|touched| touched.add(cluster, before, after));
        }
        matters
    }

    /// For a change in what pods' budgets have left.
    pub(crate) fn observe_room(&mut self) {
        self.note(Touched::add_room);
    }

    pub(super) fn observe_storage(&mut self) {
        self.note(Touched::add_storage);
    }

    fn note(&mut self, add: impl FnOnce(&mut Touched)) {
        let is_launching = self.ledger.value().is_ok_and(|it| !it.launches().is_empty());
        // A single run waits for nothing, and what is left to launch turns on where each pod lands.
        if self.once.is_some() || is_launching {
            self.touch();
        } else if self.reach > Reach::Nothing {
            add(&mut self.touched);
            self.reviewing.touch();
            self.touch_drains();
            // Little of the outlook rests on pods.
            self.extender
                .iter_mut()
                .for_each(|it| it.pace.want_at(Some(Instant::now() + OUTLOOK_WAIT)));
        }
    }

    /// Says when time alone next calls for a review.
    pub(super) fn await_the_next_review(&mut self) {
        let renewal = self.clock_store.clocks.renewal().filter(|_| self.reads_clocks);
        let now = self.api.clock.now();
        self.reviewing.want_at(
            [self.plan.grounds.next_review(), self.plan.grounds.next_plan(), renewal]
                .into_iter()
                .flatten()
                .min()
                .map(|at| instant_of(at, now)),
        );
    }

    /// No plan may be in progress. Returns whether it has judged any node.
    pub(super) fn review(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        recorder: &Recorder,
    ) -> bool {
        let (began, cluster, now) = (Instant::now(), pods.cluster, pods.now);
        self.reviewing.begin();
        if !self.is_current(pods) {
            // The list that ends this has all planned again.
            return false;
        }
        if self.reads_clocks && !self.clock_store.clocks.is_trusted_at(now)
            || self.touched.backlog() > LONGEST_BACKLOG
        {
            self.choosing.touch();
            return false;
        }
        let mut plan = std::mem::take(&mut self.plan);
        let names = plan.grounds.take_nodes(&mut self.touched, cluster, now, MOST_IN_A_REVIEW);
        let nodes = names.iter().filter_map(|it| self.fleet.nodes.get(it)).map(AsRef::as_ref);
        if self.reads_clocks && self.clock_store.clocks.review_nodes(nodes, cluster, now) {
            self.clock_store.touch();
        }
        let mut replan = plan.grounds.take_replan(&mut self.touched, cluster, now);

        if !names.is_empty() {
            replan = replan.max(plan.review(self.inputs(pods, policies), &names));
        }
        self.plan = plan;
        self.report_standings(recorder, now, |node| names.contains(&node.meta.name));

        let wait = WAIT_PER_POD.saturating_mul(cluster.pod_count().try_into().unwrap_or(u32::MAX));
        match replan {
            Replan::Never => {}
            Replan::Sometime => self.choosing.want_at(Some(began + wait.min(LONGEST_WAIT))),
            Replan::Soon => self.choosing.touch(),
        }
        if !self.touched.is_empty() {
            self.reviewing.touch();
        }
        self.reviewing.rest(LEAST_REST.max(began.elapsed() * REST_PER_COST));
        self.await_the_next_review();
        !names.is_empty()
    }
}
