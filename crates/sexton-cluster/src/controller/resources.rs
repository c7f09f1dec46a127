//! The policies and budgets in force, from files and from the cluster, and what to report on each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;
use sexton_api::input::Severity;
use sexton_api::resource::{
    Checked, Identity, Kind, NodePolicyStatus, PolicyStatus, Readiness, RuleNames,
};
use sexton_core::budget::Budget;
use sexton_core::model::{Cluster, PodKey};
use sexton_core::node::NodePolicy;
use sexton_core::notification::Notifier;
use sexton_core::pod::plan::{Blocker, Requests};
use sexton_core::pod::policy::{PodPolicy, PolicyId, Privilege};
use sexton_core::pod::tenant::{SetAside, Tenants};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::alerts::Alerts;
use super::work_queue::WorkQueue;
use crate::ApiError;
use crate::watch::{Reducer, Update, lacks_the_crd};

/// A file's budget is added to the cluster's, even if they have one name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Cluster,
    File,
}

#[derive(Default)]
pub(super) struct Resources {
    all: BTreeMap<(Origin, Identity), Checked>,
    reducers: HashMap<Kind, Reducer<Checked>>,
    /// Kinds whose feed is down. A policy may have been suspended since, or a budget tightened.
    stale: BTreeSet<Kind>,
    lent: Vec<Privilege>,
    stands_alone: bool,
    /// The budgets that went with their CRD. Nobody lifted them, so each holds until it is made again.
    orphans: BTreeSet<Identity>,
    /// The valid pod policies. Each keeps its address until it changes.
    valid: BTreeMap<(Origin, Identity), Arc<PodPolicy>>,
    pub(super) tenants: Tenants,
    pub(super) rule_names: RuleNames,
    /// Those of `valid` that `tenants` admits.
    policies: Vec<Arc<PodPolicy>>,
    pub(super) requests: Requests,
    /// What `sexton drain` or `sexton reboot` asks. No other policy is then this process's to run.
    command: Option<Arc<NodePolicy>>,
    node_policies: Vec<Arc<NodePolicy>>,
    budgets: Vec<Arc<Budget>>,
    pub(super) alerts: Alerts,
    /// How many objects each policy has removed and when it last did, where that has changed.
    removed: HashMap<PolicyId, (u64, Time)>,
}

/// Whether two versions of a resource ask for the same thing.
fn is_same(a: &Checked, b: &Checked) -> bool {
    let essence = |it: &Checked| {
        (it.object["spec"].clone(), it.object["metadata"]["uid"].clone(), it.error())
    };
    essence(a) == essence(b) && a.resource.is_some() == b.resource.is_some()
}

impl Resources {
    pub(super) fn new(lent: Vec<Privilege>, stands_alone: bool) -> Self {
        Self { lent, stands_alone, ..Self::default() }
    }

    pub(super) fn policies(&self) -> &[Arc<PodPolicy>] {
        &self.policies
    }

    /// Replaces the requests, and gives the pods for which that changes anything.
    pub(super) fn set_requests(&mut self, requests: &Requests) -> Vec<PodKey> {
        let earlier = std::mem::replace(&mut self.requests, requests.clone());
        let changed = earlier
            .iter()
            .chain(requests)
            .filter(|(uid, _)| earlier.get(*uid) != requests.get(*uid));
        changed.map(|(_, request)| request.pod.clone()).collect()
    }

    /// `None` if the view of them is stale.
    pub(super) fn node_policies(&self) -> Option<&[Arc<NodePolicy>]> {
        (!self.stale.contains(&Kind::NodePolicy)).then_some(&self.node_policies)
    }

    pub(super) fn set_command(&mut self, policy: Arc<NodePolicy>) {
        self.command = Some(policy);
        self.rebuild_if(true);
    }

    /// Node policies go on without them, since rights from before there were any do not cover them.
    pub(super) fn lacks_maintenances(&self) -> bool {
        self.stale.contains(&Kind::Maintenance)
    }

    /// `None` if the cluster's budgets, or their alerts, are not known. Unlike a closed budget, that undoes no drain.
    pub(super) fn budgets(&self) -> Option<&[Arc<Budget>]> {
        (!self.stale.contains(&Kind::Budget) && self.alerts.has_read_all()).then_some(&self.budgets)
    }

    /// The budget that `checked` is, as it is in force.
    pub(super) fn budget(&self, checked: &Checked) -> Option<Arc<Budget>> {
        let mut budget = self.rule_names.budget(checked)?;
        self.alerts.apply_to(&mut budget);
        Some(budget)
    }

    pub(super) fn take_alerts(&mut self) {
        self.budgets.iter_mut().for_each(|it| self.alerts.apply_to(it));
    }

    fn declared(&self) -> Vec<Arc<PodPolicy>> {
        let current = self.valid.iter().filter(|(key, _)| self.is_current(key));
        current.map(|(_, policy)| Arc::clone(policy)).collect()
    }

    /// Puts changed pod policies in force, and gives the namespaces in which others now run.
    pub(super) fn admit(&mut self, cluster: &Cluster) -> BTreeSet<Text> {
        let changed = self.tenants.follow(&self.declared(), cluster);
        self.put_in_force();
        changed
    }

    /// The same after `tenants` has observed some pods.
    pub(super) fn readmit(&mut self) -> BTreeSet<Text> {
        let changed = self.tenants.settle();
        if !changed.is_empty() {
            self.put_in_force();
        }
        changed
    }

    fn put_in_force(&mut self) {
        self.policies = self.tenants.admit(&self.declared());
    }

    pub(super) fn set_aside(&self) -> Vec<SetAside> {
        self.tenants.set_aside(&self.declared())
    }

    /// Those that are read in every namespace.
    pub(super) fn annotation_keys(&self) -> impl Iterator<Item = Text> {
        let of_the_cluster = self.policies.iter().filter(|it| it.id.namespace.is_none());
        let of_policies = of_the_cluster.flat_map(|policy| policy.annotation_keys());
        of_policies.chain(self.budgets.iter().flat_map(|budget| budget.annotation_keys()))
    }

    pub(super) fn reads_readiness(&self) -> bool {
        let mut scopes =
            self.policies.iter().map(|it| &it.scope).chain(self.budgets.iter().map(|it| &it.scope));
        scopes.any(|scope| scope.ready_nodes_only)
    }

    /// Takes what the files now hold. Returns whether what is in force changed.
    pub(super) fn take_files(&mut self, resources: Vec<Checked>) -> bool {
        // Of two with one name, both are invalid, and neither's scope can be trusted alone.
        let mut unique: BTreeMap<Identity, Checked> = BTreeMap::new();
        for checked in resources {
            unique
                .entry(checked.identity.clone())
                .and_modify(|twin| twin.object["spec"] = Value::Null)
                .or_insert(checked);
        }
        let gone: Vec<_> =
            self.identities(Origin::File).filter(|it| !unique.contains_key(it)).cloned().collect();
        let kept = unique.into_iter().map(|(identity, it)| (identity, Some(it)));
        let changed = self.change(Origin::File, gone.into_iter().map(|it| (it, None)).chain(kept));
        self.rebuild_if(changed)
    }

    /// Takes in an update. Returns whether what is in force changed.
    pub(super) fn apply(&mut self, kind: Kind, update: Update<Checked>) -> bool {
        let changed = if let Update::Lost(error) = &update {
            self.lose(kind, error)
        } else {
            let is_listed = matches!(update, Update::Listed(..));
            let mut reducer = self.reducers.remove(&kind).unwrap_or_default();
            let changes = reducer.reduce(update, || {
                self.stored(kind).filter(|it| !self.orphans.contains(it)).cloned().collect()
            });
            self.reducers.insert(kind, reducer);
            let changed = self.change(Origin::Cluster, changes);
            for orphan in self.orphans.iter().filter(|it| is_listed && it.kind == kind) {
                tracing::warn!(
                    resource = orphan.to_string(),
                    "it went with its CRD, and holds until it is applied again or this process ends"
                );
            }
            changed | (is_listed && self.stale.remove(&kind))
        };
        if matches!(kind, Kind::PodPolicy | Kind::Notifier) {
            changed
        } else {
            self.rebuild_if(changed)
        }
    }

    fn lose(&mut self, kind: Kind, error: &ApiError) -> bool {
        let (is_absent, stored) =
            (error.code() == Some(404), self.stored(kind).cloned().collect::<BTreeSet<_>>());
        if lacks_the_crd(error) || kind == Kind::Budget && is_absent && !stored.is_empty() {
            self.orphans = stored;
            self.stale.insert(kind)
        } else if is_absent || self.stands_alone && error.is_denied_or_absent() {
            // Without the CRD there are none.
            self.change(Origin::Cluster, stored.into_iter().map(|it| (it, None)))
                | self.stale.remove(&kind)
        } else {
            self.stale.insert(kind)
        }
    }

    fn identities(&self, origin: Origin) -> impl Iterator<Item = &Identity> {
        self.all.keys().filter(move |(own, _)| *own == origin).map(|(_, identity)| identity)
    }

    fn stored(&self, kind: Kind) -> impl Iterator<Item = &Identity> {
        self.identities(Origin::Cluster).filter(move |it| it.kind == kind)
    }

    fn change(
        &mut self,
        origin: Origin,
        changes: impl IntoIterator<Item = (Identity, Option<Checked>)>,
    ) -> bool {
        changes.into_iter().fold(false, |changed, (identity, checked)| {
            changed
                | match checked {
                    Some(checked) => self.store(origin, checked),
                    None => self.remove(&(origin, identity)),
                }
        })
    }

    fn remove(&mut self, key @ (_, identity): &(Origin, Identity)) -> bool {
        if self.all.remove(key).is_none() {
            return false;
        }
        self.valid.remove(key);
        tracing::info!(resource = identity.to_string(), "resource removed");
        if identity.kind.is_pod_policy() || identity.kind.is_of_nodes() {
            self.removed.remove(&identity.policy_id());
        }
        true
    }

    fn store(&mut self, origin: Origin, checked: Checked) -> bool {
        let key = (origin, checked.identity.clone());
        if origin == Origin::Cluster {
            self.orphans.remove(&checked.identity);
        }
        let changed = self.all.get(&key).is_none_or(|old| !is_same(old, &checked));
        if changed {
            self.valid.remove(&key);
            self.valid.extend(checked.pod_policy(&self.lent).map(|it| (key.clone(), it.into())));
            self.announce(&checked);
        }
        self.all.insert(key, checked);
        changed
    }

    fn announce(&self, checked: &Checked) {
        let resource = checked.identity.to_string();
        match (checked.budget(), self.readiness(checked)) {
            (Some(budget), _) => {
                if let Some(error) = budget.invalid.as_deref() {
                    tracing::error!(resource, error, "budget blocks all that it selects");
                } else {
                    tracing::info!(resource, "resource loaded");
                }
            }
            _ if checked.resource.is_some() && !checked.identity.kind.is_pod_policy() => {
                tracing::info!(resource, "resource loaded")
            }
            (None, Readiness::Invalid(error) | Readiness::NotPermitted(error)) => {
                tracing::error!(resource, error, "policy stopped")
            }
            (None, state) => tracing::info!(resource, ?state, "resource loaded"),
        }
        // What has a place in a file was shown as the file was read.
        for warning in checked
            .diagnostics
            .iter()
            .filter(|it| it.severity == Severity::Warning && it.position.is_none())
        {
            tracing::warn!(resource, warning = warning.summary(), "resource has a warning");
        }
    }

    fn is_current(&self, (origin, identity): &(Origin, Identity)) -> bool {
        *origin == Origin::File || !self.stale.contains(&identity.kind)
    }

    fn current(&self) -> impl Iterator<Item = (Origin, &Checked)> {
        let current = self.all.iter().filter(|(key, _)| self.is_current(key));
        current.map(|((origin, _), checked)| (*origin, checked))
    }

    /// Pod policies wait for `admit`.
    fn rebuild_if(&mut self, changed: bool) -> bool {
        if changed {
            self.requests.clear();
            self.rule_names = RuleNames::of(self.current().map(|(_, checked)| checked));
            let policies = self.current().filter_map(|(_, it)| it.node_policy_or_claim());
            self.node_policies = match &self.command {
                Some(command) => NodePolicy::beside_a_command(policies, command),
                None => policies.collect(),
            };
            self.budgets = self.current().filter_map(|(_, it)| self.budget(it)).collect();
            self.alerts.follow(&self.budgets);
        }
        changed
    }

    fn readiness(&self, checked: &Checked) -> Readiness {
        match checked.pod_policy(&self.lent) {
            None => Readiness::invalid(checked),
            Some(policy) if policy.suspend => Readiness::Suspended,
            Some(policy) if !policy.denied.is_empty() => {
                Readiness::NotPermitted(Blocker::NotPermitted(policy.denied).to_string())
            }
            Some(policy) if policy.dry_run => Readiness::DryRun,
            Some(_) => Readiness::Active,
        }
    }

    pub(super) fn count_removals(&mut self, policy: &PolicyId, more: u64, now: Time) {
        let is_it =
            |it: &&Checked| it.identity.kind.is_pod_policy() && it.identity.policy_id() == *policy;
        let Some(checked) = self.all.values().find(is_it) else { return };
        let (count, last) = self.removed.entry(policy.clone()).or_insert((0, now));
        // Another replica may have counted on, while this one stood by.
        (*count, *last) =
            (checked.policy_status().removed.max(*count).saturating_add(more), now.whole_seconds());
    }

    pub(super) fn count_node_removal(&mut self, name: &Text, now: Time) {
        let identity = Identity { kind: Kind::NodePolicy, namespace: None, name: name.clone() };
        let Some(checked) = self.all.get(&(Origin::Cluster, identity)) else { return };
        let (count, last) =
            self.removed.entry(PolicyId::of_a_node_policy(name)).or_insert((0, now));
        (*count, *last) = (
            NodePolicyStatus::of(checked).removed.max(*count).saturating_add(1),
            now.whole_seconds(),
        );
    }

    pub(super) fn removed_nodes(&self, checked: &Checked) -> Option<(u64, Time)> {
        let (count, last) = *self.removed.get(&checked.identity.policy_id())?;
        // Another replica may have removed one since, and the two must not keep overwriting each other.
        Some((
            count,
            NodePolicyStatus::of(checked).last_removal_time.map_or(last, |it| it.max(last)),
        ))
    }

    pub(super) fn in_force(&self) -> impl Iterator<Item = &Checked> {
        self.current().map(|(_, checked)| checked)
    }

    /// The resources that can have a status.
    pub(super) fn in_the_cluster(&self) -> impl Iterator<Item = &Checked> {
        let stored = self.current().filter(|(origin, _)| *origin == Origin::Cluster);
        stored.map(|(_, checked)| checked).filter(|it| !self.orphans.contains(&it.identity))
    }

    /// Those that were last seen, since a message that is not wanted any more does no harm.
    pub(super) fn notifiers(&self) -> impl Iterator<Item = &Arc<Notifier>> {
        self.all.values().filter_map(Checked::notifier)
    }

    /// Whether its view of the cluster's pod policies and budgets is current.
    pub(super) fn has_all_for_pods(&self) -> bool {
        !self.stale.contains(&Kind::ClusterPodPolicy) && !self.stale.contains(&Kind::Budget)
    }

    /// The image policies, valid or not. `None` if the view of them is stale.
    pub(super) fn image_policies(&self) -> Option<Vec<&Checked>> {
        let policies = self.all.values().filter(|it| it.identity.kind == Kind::ImagePolicy);
        (!self.stale.contains(&Kind::ImagePolicy)).then(|| policies.collect())
    }

    pub(super) fn policy_status(
        &self,
        checked: &Checked,
        work_queue: &WorkQueue,
        now: Time,
    ) -> PolicyStatus {
        let (id, generation, old) =
            (checked.identity.policy_id(), checked.generation(), checked.policy_status());
        let removed = self.removed.get(&id);
        let readiness = match (self.readiness(checked), self.tenants.overrun(&id)) {
            (Readiness::Active | Readiness::DryRun, Some(why)) => {
                Readiness::SetAside(why.to_string())
            }
            (readiness, _) => readiness,
        };
        PolicyStatus {
            observed_generation: generation,
            conditions: vec![readiness.condition(generation, &old.conditions, now)],
            pods: work_queue.counts(&id),
            removed: removed.map_or(old.removed, |(count, _)| old.removed.max(*count)),
            last_removal_time: old.last_removal_time.max(removed.map(|(_, last)| *last)),
        }
    }
}
