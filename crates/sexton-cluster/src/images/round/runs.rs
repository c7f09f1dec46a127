//! A round's work on runs: beginning them, recording their progress, and clearing up after them.

use std::collections::HashSet;

use sexton_core::image::{JobState, Phase, Standing};
use sexton_core::ledger::ImageLedger;
use sexton_core::plan::open_tick;
use sexton_core::text::Text;

use super::{News, Round, doing, is_awaited};

impl Round<'_> {
    /// Records what has happened in each open run but those to `skip`. Returns those now up to date.
    pub(super) async fn advance(
        &mut self,
        ledger: &ImageLedger,
        skip: &HashSet<Text>,
    ) -> HashSet<Text> {
        let open = self.kept.runs.all().filter(|run| run.is_open() && !skip.contains(&run.uid));
        let mut current = HashSet::new();
        for stored in open.cloned().collect::<Vec<_>>() {
            let (mut run, standing) = (stored.clone(), self.standing(&stored));
            if matches!(standing, Standing::InForce(_)) {
                run.status.message = self.kept.held.get(&run.uid).cloned().unwrap_or_default();
            }
            let over = run.advance(standing, ledger, self.scene());
            if run != stored {
                let saved = self.kept.runs.save(&run).await.map_err(doing("write an ImageRun"));
                let Some(()) = self.note(saved) else { continue };
                self.summary.nodes_written += u32::try_from(run.status.nodes.len()).unwrap_or(0);
            }
            let visits = over.into_iter().filter_map(|(slot, report)| {
                Some((slot.node.clone(), run.visit(&slot.node)?.clone(), report))
            });
            let mut news: Vec<_> = visits.map(Some).collect();
            news.extend((!run.is_open()).then_some(None));
            (run.status.nodes, run.status.images) = Default::default();
            self.summary
                .news
                .extend(news.into_iter().map(|visit| News { run: run.clone(), visit }));
            current.insert(run.uid);
        }
        current
    }

    /// Starts the runs that are due. Two controllers would choose one name, so only one is made.
    pub(super) async fn begin(&mut self, ledger: &mut ImageLedger) {
        let (from_file, now) = (self.has_files(), crate::now());
        for (checked, policy) in self.runnable() {
            let (name, revision) = (policy.name.as_str(), checked.revision());
            let earlier = self.kept.runs.of(name, from_file);
            let last = ledger.last_run(name, from_file);
            if earlier.iter().any(|run| run.is_open()) {
                self.kept.note_run_once(&policy.name);
                continue;
            }
            let trigger = match (&self.kept.once, &policy.schedule) {
                (Some(done), _) => (!done.contains(name)).then(|| "once".into()),
                (None, Some(schedule)) => open_tick(schedule, policy.created, now)
                    .filter(|tick| last.is_none_or(|(.., had)| had < Some(*tick)))
                    .map(|tick| tick.to_string()),
                (None, None) => {
                    let was_cut_short =
                        earlier.first().is_some_and(|it| it.status.phase == Phase::Cancelled);
                    (was_cut_short || last.is_none_or(|(_, had, _)| had != revision))
                        .then(|| "spec".into())
                }
            };
            // A run that began in a pause would start at whatever hour that ends.
            let Some(trigger) = trigger.filter(|_| self.stoppage().is_none()) else { continue };
            let number =
                self.kept.runs.highest_number(name, from_file).max(last.map_or(0, |it| it.0));
            let spec = checked.run_spec(policy, from_file, number.saturating_add(1), trigger);
            let uid = checked.object["metadata"]["uid"].as_str().filter(|_| !from_file);
            let made = self.kept.runs.create(&spec, uid).await.map_err(doing("create an ImageRun"));
            if self.note(made).is_some() {
                ledger.note_run(&spec, now);
                self.kept.note_run_once(&policy.name);
                let run = self.kept.runs.of(name, from_file).into_iter().next().cloned();
                self.summary.news.extend(run.map(|run| News { run, visit: None }));
            }
        }
    }

    /// Deletes the workers that no run wants any more, and the oldest runs.
    pub(super) async fn clean_up(&mut self, ledger: &ImageLedger) {
        let (runs, now) = (&self.kept.runs, crate::now());
        let awaited = ledger.slots().iter().filter(|slot| is_awaited(runs, slot));
        let awaited: HashSet<_> = awaited.map(|slot| &slot.job).collect();
        let unwanted = self.brief.workers.iter().filter(|(name, worker)| {
            let is_over = |job: &JobState| match runs.with_uid(&job.run) {
                Some(Some(run)) => !worker.has_ended() || !run.retains(worker, now),
                Some(None) => false,
                None => true,
            };
            !awaited.contains(name) && worker.job.as_ref().is_some_and(is_over)
        });
        let deleted = self.kept.jobs.delete(unwanted.map(|(name, _)| name.clone()).collect()).await;
        self.note(deleted.map_err(doing("delete a worker's Job")));
        for (_, policy) in self.runnable() {
            let ended = self
                .kept
                .runs
                .of(&policy.name, self.has_files())
                .into_iter()
                .filter(|it| !it.is_open());
            let old = ended.skip(policy.cleanup.keep_runs as usize);
            for run in
                old.filter(|it| it.status.cleanup_time <= Some(now)).cloned().collect::<Vec<_>>()
            {
                let deleted = self.kept.runs.delete(&run).await;
                self.note(deleted.map_err(doing("delete an old ImageRun")));
            }
        }
    }
}
