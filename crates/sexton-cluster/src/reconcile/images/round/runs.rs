//! A round's work on runs: beginning them, recording their progress, and clearing up after them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::record::{News, What};
use sexton_api::resource::Checked;
use sexton_core::image::{ImageLedger, ImagePolicy, Phase, Run, RunStatus, Standing, WorkerSlot};
use sexton_core::text::Text;
use sexton_core::time::Duration;

use super::{Round, RoundInputs, Stopped, doing, is_awaited};

/// Enough logs to tell what went wrong, without thousands of pods for each run that fails.
const MOST_FAILED_WORKERS: usize = 100;
const LAST_REPORT_WITHIN: Duration = Duration::minutes(2);

fn without_lists(Run { name, uid, created, spec, status }: &Run) -> Arc<Run> {
    let (nodes, images) = Default::default();
    let status = RunStatus {
        nodes,
        images,
        message: status.message.clone(),
        ratio: status.ratio.clone(),
        ..*status
    };
    Arc::new(Run {
        name: name.clone(),
        uid: uid.clone(),
        created: *created,
        spec: spec.clone(),
        status,
    })
}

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
            if matches!(standing, Standing::InForce(_) | Standing::Overtaken(_)) {
                let held = self.kept.held.get(&run.uid);
                run.status.message =
                    held.map(|it| format!("waiting: {}", it.why)).unwrap_or_default();
            }
            let is_at_work = |slot: &&WorkerSlot| {
                stored.awaits(slot)
                    && self.inputs.workers.get(&slot.job).is_some_and(|it| !it.has_ended())
            };
            let at_work: Vec<_> = ledger.slots().iter().filter(is_at_work).collect();
            if let (Standing::InForce(policy), Some(budgets)) = (standing, &self.inputs.budgets) {
                run.recall(policy, budgets, ledger, self.context());
            }
            let over = run.advance(standing, ledger, self.context());
            if run != stored {
                let saved = self.kept.runs.save(&run).await.map_err(doing("write an ImageRun"));
                let Some(()) = self.note(saved) else { continue };
                self.summary.nodes_written += u32::try_from(run.status.nodes.len()).unwrap_or(0);
            }
            let mut news = Vec::new();
            for (WorkerSlot { node, .. }, report) in over {
                news.extend(report.map(|report| What::Report(node.clone(), report)));
                news.extend(run.visit(node).map(|visit| What::Visit(node.clone(), visit.clone())));
            }
            news.extend((!run.is_open()).then_some(What::Phase));
            let brief = without_lists(&run);
            for slot in at_work.into_iter().filter(|slot| !run.awaits(slot)) {
                self.listen_to(slot, &brief);
            }
            self.summary
                .news
                .extend(news.into_iter().map(|what| News { run: Arc::clone(&brief), what }));
            current.insert(run.uid);
        }
        current
    }

    fn listen_to(&mut self, slot: &WorkerSlot, run: &Arc<Run>) {
        let stopped =
            Stopped { run: Arc::clone(run), node: slot.node.clone(), since: self.inputs.stamp.at };
        self.kept.stopped.insert(slot.job.clone(), stopped);
    }

    /// Passes on what workers had removed by the time that they were stopped. Their runs have moved
    /// on or gone, but whoever cancels a run needs most of all to know what went.
    pub(super) fn pass_on_last_reports(&mut self, ledger: &ImageLedger) {
        let open = self.kept.runs.all().filter(|run| run.is_open()).map(without_lists).collect();
        for run in std::mem::replace(&mut self.kept.open, open) {
            if self.kept.runs.with_uid(&run.uid).is_none() {
                for slot in ledger.slots().iter().filter(|slot| slot.run == run.uid) {
                    self.listen_to(slot, &run);
                }
            }
        }
        let (RoundInputs { workers, last_reports, stamp, .. }, news) =
            (self.inputs, &mut self.summary.news);
        self.kept.stopped.retain(|job, Stopped { run, node, since }| {
            let report = last_reports.get(job).or_else(|| workers.get(job)?.report());
            let what = report.map(|report| What::Report(node.clone(), report.clone()));
            news.extend(what.map(|what| News { run: Arc::clone(run), what }));
            report.is_none() && workers.contains_key(job) && stamp.at - *since < LAST_REPORT_WITHIN
        });
    }

    /// Starts the runs that are due. Two controllers would choose one name, so only one is made.
    pub(super) async fn begin(&mut self, ledger: &mut ImageLedger) {
        let (from_file, runnable) = (self.has_files(), self.runnable());
        self.kept.begun.retain(|name, revision| {
            runnable
                .iter()
                .any(|(checked, policy)| policy.name == *name && checked.revision() == *revision)
        });
        for (checked, policy) in runnable {
            let name = policy.name.as_str();
            if let Some(open) =
                self.kept.runs.of(name, from_file).into_iter().find(|it| it.is_open())
            {
                if open.spec.revision == checked.revision() {
                    self.adopt(&without_lists(open));
                }
                continue;
            }
            // A run that began in a pause would start at whatever hour that ends.
            let trigger =
                self.trigger(checked, policy, ledger).filter(|_| self.stoppage().is_none());
            let Some(trigger) = trigger else { continue };
            let last = ledger.last_run(name, from_file).map_or(0, |(number, ..)| number);
            let number = self.kept.runs.highest_number(name, from_file).max(last).saturating_add(1);
            let spec = checked.run_spec(policy, &self.kept.runs.home, from_file, number, trigger);
            let uid = checked.object["metadata"]["uid"].as_str().filter(|_| !from_file);
            let made = self.kept.runs.create(&spec, uid).await.map_err(doing("create an ImageRun"));
            if self.note(made).is_some() {
                ledger.note_run(&spec, self.now());
                if let Some(run) =
                    self.kept.runs.of(name, from_file).into_iter().map(without_lists).next()
                {
                    self.adopt(&run);
                    self.summary.news.push(News { run, what: What::Phase });
                }
            }
        }
    }

    fn adopt(&mut self, Run { name, spec, .. }: &Run) {
        self.kept.begun.insert(spec.policy.as_str().into(), spec.revision.clone());
        if self.kept.is_single_run {
            self.kept.by_hand.insert(spec.policy.as_str().into(), name.clone());
        }
    }

    /// Why a policy with no open run should have a new run now, if it should.
    fn trigger(
        &self,
        checked: &Checked,
        policy: &ImagePolicy,
        ledger: &ImageLedger,
    ) -> Option<String> {
        if self.kept.by_hand.contains_key(&policy.name) {
            return None;
        }
        if self.runs_at_once(policy) {
            return Some("once".into());
        }
        if policy.schedule.is_some() {
            return self.due_tick(policy, ledger).map(|tick| tick.to_string());
        }
        // Only once in a process: two with one policy's name would cancel each other's for ever.
        let is_new = !self.kept.begun.contains_key(&policy.name);
        let earlier = self.kept.runs.of(&policy.name, self.has_files());
        let was_cut_short = earlier.first().is_some_and(|it| it.status.phase == Phase::Cancelled);
        let last = ledger.last_run(&policy.name, self.has_files());
        let has_changed = last.is_none_or(|(_, revision, _)| revision != checked.revision());
        (is_new && (was_cut_short || has_changed)).then(|| "spec".into())
    }

    /// Deletes the workers that no run wants any more, and the oldest runs. Returns the Jobs that
    /// are left for the next round.
    pub(super) async fn clean_up(&mut self, ledger: &ImageLedger) -> HashSet<Text> {
        let (runs, now) = (&self.kept.runs, self.now());
        let awaited = ledger.slots().iter().filter(|slot| is_awaited(runs, slot, now));
        let awaited: HashSet<_> = awaited.map(|slot| &slot.job).collect();
        let mut done: Vec<_> =
            self.inputs.workers.iter().filter(|it| !awaited.contains(it.0)).collect();
        done.sort_by_key(|(name, _)| *name);
        let mut failures: HashMap<&Text, usize> = HashMap::new();
        let unwanted = done.into_iter().filter(|(_, worker)| {
            match worker.job.as_ref().map(|job| runs.with_uid(&job.run)) {
                Some(Some(Some(run))) if worker.has_ended() && run.retains(worker, now) => {
                    let failed = failures.entry(&run.uid).or_default();
                    *failed += usize::from(!worker.has_succeeded());
                    !worker.has_succeeded() && *failed > MOST_FAILED_WORKERS
                }
                // It has no Job, or its run is left alone.
                None | Some(Some(None)) => false,
                Some(_) => true,
            }
        });
        let unwanted = unwanted.map(|(name, _)| name.clone()).collect();
        let deleted = self.kept.jobs.delete(unwanted).await;
        let left = self.note(deleted.map_err(doing("delete a worker's Job"))).unwrap_or_default();
        self.summary.goes_again |= !left.is_empty();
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
        left
    }
}
