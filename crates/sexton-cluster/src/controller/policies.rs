//! The policies in force, from files or from the cluster, and what to report on each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};
use sexton_api::resource::{Checked, Identity, Kind, PolicyStatus, Readiness};
use sexton_core::policy::{PodPolicy, PolicyId, Privilege};
use sexton_core::time::Time;

use super::agenda::Agenda;
use crate::feed::{Change, Item, Update};

pub(super) struct PolicySet {
    resources: BTreeMap<Identity, Checked>,
    /// What the list in progress has found, for each kind.
    listing: HashMap<Kind, Vec<Checked>>,
    /// Kinds whose feed is down. A policy that may have been suspended since does nothing.
    stale: BTreeSet<Kind>,
    lent: Vec<Privilege>,
    active: Vec<Arc<PodPolicy>>,
    /// How many pods each policy has removed and when it last did, where that has changed.
    removed: HashMap<PolicyId, (u64, Time)>,
}

/// Whether two versions of a resource ask for the same thing.
fn is_same(a: &Checked, b: &Checked) -> bool {
    let essence = |it: &Checked| {
        (it.object["spec"].clone(), it.object["metadata"]["uid"].clone(), it.error())
    };
    essence(a) == essence(b) && a.resource.is_some() == b.resource.is_some()
}

impl PolicySet {
    pub(super) fn new(lent: Vec<Privilege>) -> Self {
        Self {
            resources: BTreeMap::new(),
            listing: HashMap::new(),
            stale: BTreeSet::new(),
            lent,
            active: Vec::new(),
            removed: HashMap::new(),
        }
    }

    pub(super) fn active(&self) -> &[Arc<PodPolicy>] {
        &self.active
    }

    /// Takes what the files now hold. Returns whether the policies in force changed.
    pub(super) fn replace_all(&mut self, resources: Vec<Checked>) -> bool {
        let changed = self.replace(|_| true, resources);
        self.rebuild_if(changed)
    }

    /// Takes in an update. Returns whether the policies in force changed.
    pub(super) fn apply(&mut self, kind: Kind, update: Update) -> bool {
        let own = |item| if let Item::Own(checked) = item { Some(*checked) } else { None };
        let changed = match update {
            Update::Listing => {
                self.listing.remove(&kind);
                false
            }
            Update::Page(items) => {
                self.listing.entry(kind).or_default().extend(items.into_iter().filter_map(own));
                false
            }
            Update::Listed { .. } => {
                let listed = self.listing.remove(&kind).unwrap_or_default();
                self.replace(|identity| identity.kind == kind, listed) | self.stale.remove(&kind)
            }
            Update::Lost(_) => self.stale.insert(kind),
            Update::Changed { change: Change::Stored(item), .. } => {
                own(item).is_some_and(|it| self.store(it))
            }
            Update::Changed { change: Change::Deleted(item), .. } => {
                own(item).is_some_and(|gone| {
                    self.replace(|identity| *identity == gone.identity, Vec::new())
                })
            }
        };
        self.rebuild_if(changed)
    }

    fn replace(
        &mut self,
        is_replaced: impl Fn(&Identity) -> bool,
        resources: Vec<Checked>,
    ) -> bool {
        let remaining: BTreeSet<_> = resources.iter().map(|checked| &checked.identity).collect();
        let is_gone = |identity: &Identity| is_replaced(identity) && !remaining.contains(identity);
        let mut changed = false;
        for (identity, _) in self.resources.extract_if(.., |identity, _| is_gone(identity)) {
            tracing::info!(policy = %identity.policy_id(), "policy removed");
            self.removed.remove(&identity.policy_id());
            changed = true;
        }
        resources.into_iter().fold(changed, |changed, checked| self.store(checked) | changed)
    }

    fn store(&mut self, checked: Checked) -> bool {
        let changed =
            self.resources.get(&checked.identity).is_none_or(|old| !is_same(old, &checked));
        if changed {
            let policy = checked.identity.policy_id();
            match self.readiness(&checked) {
                Readiness::Invalid(error) | Readiness::NotPermitted(error) => {
                    tracing::error!(%policy, error, "policy stopped");
                }
                state => tracing::info!(%policy, ?state, "policy loaded"),
            }
        }
        self.resources.insert(checked.identity.clone(), checked);
        changed
    }

    fn rebuild_if(&mut self, changed: bool) -> bool {
        if changed {
            let current =
                self.resources.values().filter(|it| !self.stale.contains(&it.identity.kind));
            self.active = current
                .filter_map(|checked| checked.pod_policy(&self.lent))
                .map(Arc::new)
                .collect();
        }
        changed
    }

    fn readiness(&self, checked: &Checked) -> Readiness {
        match checked.pod_policy(&self.lent) {
            None => {
                Readiness::Invalid(checked.error().unwrap_or_else(|| "it is defined twice".into()))
            }
            Some(policy) if policy.suspend => Readiness::Suspended,
            Some(policy) if !policy.denied.is_empty() => Readiness::NotPermitted(
                sexton_core::plan::Blocker::NotPermitted(policy.denied).to_string(),
            ),
            Some(policy) if policy.dry_run => Readiness::DryRun,
            Some(_) => Readiness::Active,
        }
    }

    pub(super) fn count_removal(&mut self, policy: &PolicyId, now: Time) {
        let Some(checked) = self.resources.values().find(|it| it.identity.policy_id() == *policy)
        else {
            return;
        };
        let entry = self.removed.entry(policy.clone());
        let (count, last) = entry.or_insert_with(|| (checked.policy_status().removed, now));
        (*count, *last) = (count.saturating_add(1), now.whole_seconds());
    }

    /// The status that each resource from the cluster should have.
    pub(super) fn statuses<'a>(
        &'a self,
        agenda: &'a Agenda,
        now: Time,
    ) -> impl Iterator<Item = (&'a Checked, Value)> {
        let current = self.resources.values().filter(|it| !self.stale.contains(&it.identity.kind));
        current.map(move |checked| {
            let (id, generation, old) =
                (checked.identity.policy_id(), checked.generation(), checked.policy_status());
            let removed = self.removed.get(&id);
            let status = PolicyStatus {
                observed_generation: generation,
                conditions: vec![self.readiness(checked).condition(
                    generation,
                    &old.conditions,
                    now,
                )],
                pods: agenda.counts(&id),
                removed: removed.map_or(old.removed, |(count, _)| old.removed.max(*count)),
                last_removal_time: old.last_removal_time.max(removed.map(|(_, last)| *last)),
            };
            (checked, json!(status))
        })
    }
}
