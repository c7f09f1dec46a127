//! A round's work on the next wave: reserving slots, and making their Jobs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sexton_api::wire::List;
use sexton_api::worker::Launch;
use sexton_core::image::{Held, ImageLedger, RunContext, Until, Waves, WorkerSlot, closing};
use sexton_core::model::{ConditionStatus, Node};
use sexton_core::text::Text;

use super::{Round, Rounds, doing};
use crate::reconcile::images::jobs::each;
use crate::watch::METADATA_LIST;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Record {
    Current,
    /// It is behind, and no worker was about to read it.
    Behind,
    Unwritable,
}

impl Round<'_> {
    /// Brings the record of use up to date, if that is due or a worker may be about to read it.
    pub(super) async fn record_use(
        &mut self,
        ledger: &ImageLedger,
        current: &HashSet<Text>,
    ) -> Record {
        let Some(usage) = &self.inputs.usage else {
            // A single run has watched nothing. Any other has a stale view of pods.
            return if self.kept.is_single_run { Record::Current } else { Record::Unwritable };
        };
        let mut trial = ledger.clone();
        self.admit_into(&mut trial, current, true);
        let is_needed =
            trial.slots().iter().any(|slot| !self.inputs.workers.contains_key(&slot.job));
        if !(usage.is_due || usage.has_news && is_needed) {
            return if usage.has_news { Record::Behind } else { Record::Current };
        }
        let saved = self
            .kept
            .save_usage(Arc::clone(usage))
            .await
            .map_err(doing("write the record of image use"));
        self.summary.usage_saved = self.note(saved).map(|()| usage.at);
        self.summary.usage_saved.map_or(Record::Unwritable, |_| Record::Current)
    }

    pub(super) fn admit(
        &mut self,
        ledger: &mut ImageLedger,
        current: &HashSet<Text>,
        is_use_recorded: bool,
    ) {
        let held = self.admit_into(ledger, current, is_use_recorded);
        self.summary.goes_again |= held != self.kept.held;
        self.kept.held = held;
    }

    /// Reserves all the slots that there is room for. Returns what each run then waits for.
    fn admit_into(
        &self,
        ledger: &mut ImageLedger,
        current: &HashSet<Text>,
        is_use_recorded: bool,
    ) -> HashMap<Text, Held> {
        let budgets = self.inputs.budgets.as_deref();
        let stoppage = self
            .stoppage()
            .or_else(|| budgets.is_none().then(|| "the budgets cannot be read".into()));
        let busy: HashSet<_> = ledger.slots().iter().map(|slot| slot.run.clone()).collect();
        let mut waves = Waves::new(
            budgets.unwrap_or_default(),
            ledger,
            RunContext { now: self.now(), ..self.context() },
        );
        let mut open: Vec<_> =
            self.kept.runs.all().filter(|it| it.is_open() && current.contains(&it.uid)).collect();
        // Whichever has had the fewest nodes goes first, so that runs share the slots.
        open.sort_by_key(|run| run.status.counts.running + run.status.counts.succeeded);
        let held = open.into_iter().filter_map(|run| {
            let (_, policy) = self.policy_of(run)?;
            let lacks_record = policy.longest_idle().is_some() && !is_use_recorded;
            let unrecorded =
                || lacks_record.then(|| "the record of image use is not up to date".into());
            let until = if busy.contains(&run.uid) { Until::WorkEnds } else { Until::SomeoneActs };
            let stopped = stoppage.clone().or_else(unrecorded).map(|why| Held { why, until });
            Some((run.uid.clone(), stopped.or_else(|| waves.admit(run, policy))?))
        });
        held.collect()
    }

    /// The nodes under disk pressure that have a place for one more pod. On any other, the kubelet
    /// would evict a pod for a critical worker.
    async fn need_a_critical_worker(&self, slots: &[&WorkerSlot]) -> HashSet<Text> {
        let is_pressed = |node: &&Arc<Node>| {
            let mut conditions = node.conditions.iter();
            conditions.any(|it| it.kind == "DiskPressure" && it.status == ConditionStatus::True)
        };
        let nodes =
            slots.iter().filter_map(|it| self.inputs.nodes.get(&it.node)).filter(is_pressed);
        let api = &self.kept.api;
        let ask = |node: Arc<Node>| async move {
            let name = &node.meta.name;
            let live = "status.phase!%3DSucceeded,status.phase!%3DFailed";
            let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{name},{live}");
            let pods: List = api.get_as(&path, METADATA_LIST).await.ok()?;
            let count = i64::try_from(pods.into_items().len()).ok()?;
            (count < node.allocatable.get("pods")).then(|| name.clone())
        };
        each(&api.clock, nodes.cloned().collect(), ask).await.into_iter().flatten().collect()
    }

    /// Makes the Jobs of the slots that this process has reserved.
    pub(super) async fn launch(&mut self, is_use_recorded: bool) {
        let (now, ledger) = (self.now(), self.kept.ledger.value().clone());
        let Rounds { runs, jobs, config, .. } = &*self.kept;
        let lacking = ledger.slots().iter().filter(|slot| {
            !self.inputs.workers.contains_key(&slot.job) && jobs.is_wanted(slot, now)
        });
        let lacking: Vec<_> = lacking.collect();
        let critical = self.need_a_critical_worker(&lacking).await;
        let Some(budgets) = self.inputs.budgets.as_deref() else { return };
        let wanted = lacking.into_iter().filter(|_| self.stoppage().is_none()).filter_map(|slot| {
            let run = runs.with_uid(&slot.run)?.filter(|run| run.awaits(slot))?;
            let (checked, policy) = self.policy_of(run)?;
            let usage = self.inputs.usage.as_ref().filter(|_| policy.longest_idle().is_some());
            let in_use = &usage.map(|it| it.in_use_on(&slot.node)).unwrap_or_default();
            let node = self.inputs.nodes.get(&slot.node)?;
            let closes_at = closing(budgets, policy, &node.meta, now..=slot.times_out);
            let is_critical = critical.contains(&slot.node);
            let launch =
                Launch { slot, run, node, checked, policy, config, in_use, closes_at, is_critical };
            let may_start = is_use_recorded || policy.longest_idle().is_none();
            Some((slot.job.clone(), launch.job(now).ok().filter(|_| may_start)?))
        });
        let wanted = wanted.collect();
        let made = self.kept.jobs.make(wanted).await;
        let has_news = self.note(made.map_err(doing("create a worker's Job")));
        self.summary.goes_again |= has_news == Some(true);
    }
}
