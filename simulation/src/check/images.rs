//! The start of an image worker. What a worker removes is for its own tests.

use super::stops::{obeys_a_keep, obeys_freezes};
use super::{Checker, Rule, Verdict, Write, fail_if};
use crate::objects::Job;
use crate::resources::{Amount, Budget, Limit, Target};
use crate::stored::IMAGE_LEDGER;
use crate::tally::{Count, Tally};
use crate::time::{Millis, SECOND};
use crate::timeline::count;

/// A Job is made this soon after its reservation, or not at all.
const MADE_WITHIN: Millis = 30 * SECOND;

impl Checker {
    pub(super) fn judge_a_worker(&self, write: &Write<'_>, tally: &mut Tally) -> Verdict {
        let (written, view) = (write.written(), write.before());
        let job = Job::read(&written.key, &written.object);
        let earliest = write.clock(write.sent.at - MADE_WITHIN).0;
        let mut recent = write.timeline.during(earliest, write.sent.at).views();
        let slot = recent.find_map(|view| {
            view.stored(IMAGE_LEDGER)
                .workers
                .iter()
                .find(|it| it.0 == job.key.name && earliest <= it.1)
        });
        fail_if!(slot.is_none(), Rule::Spend, "the worker has no slot of the last 30 seconds");
        let window = write.since(earliest);
        let is_asked =
            window.ever(|it| it.image_policies.all().flat_map(|it| &it.spec).any(|it| !it.suspend));
        fail_if!(!is_asked, Rule::Asked, "no image policy is in force");
        self.obeys_the_pause(write, window)?;
        let selects = |it: &Budget| it.target == Target::ImageRuns;
        obeys_freezes(window, (earliest, write.clock(write.sent.at).1), selects)?;
        obeys_a_keep(write, window, (Rule::Loss, "its node"), |it| {
            it.nodes.get(&job.node).map(|it| it.keep)
        })?;

        let running = view.jobs.all().filter(|it| {
            let has_ended =
                it.has_ended || view.pods.get(&it.key.name).is_some_and(|it| it.is_dead());
            !has_ended && view.nodes.get(&it.node).is_some()
        });
        fail_if!(
            running.clone().any(|it| it.node == job.node),
            Rule::Spend,
            "its node has a worker"
        );
        let size = window.views().map(|it| count(it.nodes.all())).max().unwrap_or(0);
        let budgets = window.versions(|it| &it.budgets).into_iter().flat_map(|it| &it.spec);
        let has_a_limit =
            budgets.filter(|it| selects(it)).any(|it| it.limits.iter().any(Limit::is_plain));
        let default = (!has_a_limit).then(|| Amount::Percent("20%".into()).of(size));
        let limits = window.budgets().filter(|it| selects(it.1)).flat_map(|it| &it.1.limits);
        let most = limits.filter(|it| it.is_plain()).map(|it| it.max.of(size)).chain(default).min();
        let running = count(running);
        fail_if!(
            most.is_some_and(|it| running >= it),
            Rule::Spend,
            "{running} workers are running"
        );
        tally.count(Count::ImageWorkers);
        Ok(())
    }
}
