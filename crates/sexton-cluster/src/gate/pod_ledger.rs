//! This process's hold on the ledger: reading it, and every write to it.

use std::collections::HashSet;

use futures_util::future::join_all;
use serde_json::value::RawValue;
use sexton_api::wire::{self, Encoded};
use sexton_core::model::{Cluster, Object, OwnerKind, Projection, Resource};
use sexton_core::pause::Pause;
use sexton_core::pod::ledger::{Ledger, Slot, SlotState};
use sexton_core::pod::plan::Decision;
use sexton_core::pod::policy::Action;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::time::Instant;

use super::pauses::PauseWatch;
use crate::client::is_older;
use crate::client::paths::collection_path;
use crate::state::ledger_store::{CommitError, LedgerStore, Permit};
use crate::watch::ConfigMapUpdate;
use crate::{Api, View};

/// How many reservations are checked at once. One crash leaves no more than this unsent.
const MOST_CHECKS: usize = 32;

pub(crate) struct PodLedger {
    api: Api,
    view: View,
    ledger: LedgerStore<Ledger>,
    /// Removals that are known not to have happened, and are still on the ledger.
    refunds: Vec<(Decision, Time)>,
    /// Removals that the API server accepted, with when they were reserved and accepted, which the ledger does not have yet.
    confirmations: Vec<(Text, Time, Time)>,
    /// The same for the evictions that a webhook denied.
    denials: Vec<(Text, Time, Time)>,
    pauses: PauseWatch,
}

impl PodLedger {
    pub(crate) fn new(api: &Api, view: &View, dry_run: bool) -> Self {
        Self {
            api: api.clone(),
            view: view.clone(),
            ledger: LedgerStore::new(api, &view.state_namespace, dry_run),
            refunds: Vec::new(),
            confirmations: Vec::new(),
            denials: Vec::new(),
            pauses: PauseWatch::new(api, view),
        }
    }

    pub(crate) fn ledger(&self) -> Result<&Ledger, &str> {
        self.ledger.value()
    }

    /// The pause, or why it cannot be told. What cannot be paused removes nothing.
    pub(crate) fn pause(&self) -> Result<Option<&Pause>, &str> {
        self.pauses.in_force()
    }

    /// What tells `sexton pause` that this process has seen the pauses that are stored.
    pub(crate) fn confirmation(&self) -> Option<String> {
        crate::pause::confirmation(self.pauses.stored())
    }

    pub(crate) fn apply(&mut self, update: ConfigMapUpdate) {
        self.pauses.ledger_fault = update.as_ref().err().cloned();
        self.ledger.apply(update);
        self.follow_pauses();
    }

    pub(crate) fn apply_the_clusters_pause(&mut self, update: ConfigMapUpdate) {
        self.pauses.apply_the_clusters(update);
        self.follow_pauses();
    }

    pub(crate) fn follow_pauses(&mut self) {
        self.pauses.follow(&mut self.ledger);
    }

    pub(crate) fn resumes(&self) -> Option<Instant> {
        self.ledger.resumes()
    }

    pub(crate) fn resume_if_rested(&mut self) {
        self.ledger.resume_if_rested();
    }

    /// Makes one checked write. With no permit nothing may be acted on, and the ledger may have changed.
    pub(crate) async fn change(
        &mut self,
        now: Time,
        change: impl FnOnce(&mut Ledger),
    ) -> Option<Permit> {
        let (basis, mut next) = (self.ledger.basis(now), self.ledger().ok()?.clone());
        self.refunds.iter().for_each(|(decision, reserved)| next.release(decision, *reserved));
        self.denials.iter().for_each(|(uid, reserved, at)| next.deny(uid, *reserved, *at));
        self.confirmations.iter().for_each(|(uid, reserved, at)| next.confirm(uid, *reserved, *at));
        change(&mut next);
        let written = self.ledger.commit(basis, next).await;
        self.follow_pauses();
        let Err(unwritten) = &written else {
            self.denials.clear();
            self.refunds.clear();
            self.confirmations.clear();
            return written.ok();
        };
        // The write may have gone through, and a refund must never be made twice.
        if matches!(unwritten, CommitError::Failed(_)) {
            self.refunds.clear();
        }
        if let Some(error) = unwritten.error() {
            tracing::error!(%error, namespace = self.view.state_namespace, "cannot write the ledger, so no live pod is removed");
        }
        None
    }

    pub(super) fn refund(&mut self, decision: Decision, reserved: Time) {
        self.refunds.push((decision, reserved));
    }

    pub(super) fn confirm(&mut self, uid: Text, reserved: Time, accepted: Time) {
        self.confirmations.push((uid, reserved, accepted));
    }

    pub(super) fn deny(&mut self, uid: Text, reserved: Time, denied: Time) {
        self.denials.push((uid, reserved, denied));
    }

    /// Whether the stored ledger lacks something that it can take now.
    pub(crate) fn has_news(&self) -> bool {
        let is_whole =
            self.refunds.is_empty() && self.confirmations.is_empty() && self.denials.is_empty();
        (!is_whole || self.ledger.is_owed()) && self.ledger().is_ok()
    }

    /// Frees the slots that are over, and returns them. `None` if it has to be tried again.
    ///
    /// `pods_version` is how far the cache of pods has got.
    pub(crate) async fn settle(
        &mut self,
        cluster: &Cluster,
        pods_version: &str,
        now: Time,
    ) -> Option<Vec<(Slot, SlotState)>> {
        let ledger = self.ledger().ok()?;
        let view = self.view.clone();
        // Another process may have reserved a pod that this cache has not heard of yet.
        let is_seen = |slot: &Slot| {
            view.covers(&slot.workload.namespace) && !is_older(pods_version, &slot.resource_version)
        };
        let suspects =
            ledger.slots().iter().filter(|it| it.state(cluster, ledger, now) == SlotState::Unsent);
        let checks = suspects
            .take(MOST_CHECKS)
            .map(async |slot| self.is_untouched(slot).await.then(|| slot.uid.clone()));
        let untouched: HashSet<Text> = join_all(checks).await.into_iter().flatten().collect();
        let is_sure = |slot: &Slot, state| match state {
            SlotState::Unsent => untouched.contains(&slot.uid),
            _ => is_seen(slot),
        };
        let mut freed = Vec::new();
        self.change(now, |ledger| freed = ledger.settle(cluster, now, is_sure)).await.map(|_| freed)
    }

    /// Asks the API server itself, since the cache could be behind.
    async fn is_untouched(&self, slot: &Slot) -> bool {
        let (resource, name) = match slot.action {
            Action::Restart => (Resource::Owners(OwnerKind::Deployment), &slot.scale_unit().name),
            _ => (Resource::Pods, &slot.name),
        };
        let path = collection_path(
            wire::type_of(resource).0,
            Some(&slot.workload.namespace),
            resource.plural(),
        );
        let Ok(current) = self.api.get::<Box<RawValue>>(&format!("{path}/{name}")).await else {
            return false;
        };
        match wire::decode(resource, Encoded::Json(current.get()), &Projection::default()) {
            Ok(Object::Pod(pod)) => pod.uid == slot.uid && !pod.is_terminating(),
            Ok(Object::Owner(owner)) => !slot.has_restarted(&owner),
            _ => false,
        }
    }
}
