//! The loop's side of PodPolicies. What one namespace does with its own has only its own pods read
//! and planned again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sexton_core::model::{Object, Pod, PodKey, Resource};
use sexton_core::pod::plan::next_run_boundary;
use sexton_core::pod::policy::{PodPolicy, PolicyId};
use sexton_core::pod::tenant::SetAside;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::task::JoinSet;

use super::Controller;
use crate::ApiError;
use crate::watch::Update;

/// After each reading of a namespace's pods, and after one that failed.
const REST: Duration = Duration::from_millis(200);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// A namespace, and its pods as they were read again.
pub(super) type Reading = (Text, Result<Vec<Object>, ApiError>);

#[derive(Default)]
pub(super) struct Tenancy {
    /// The namespaces in which other policies now run.
    changed: BTreeSet<Text>,
    /// When a run next opens or closes in each.
    boundaries: BTreeMap<Text, Time>,
    /// Those with a pod that lacks an annotation's value.
    unread: BTreeSet<Text>,
    last_read: Text,
    reading: JoinSet<Reading>,
    announced: BTreeSet<PolicyId>,
}

impl Tenancy {
    /// When some namespace must be planned again.
    pub(super) fn due(&self, now: Time) -> Option<Time> {
        if self.changed.is_empty() { self.boundaries.values().min().copied() } else { Some(now) }
    }

    pub(super) fn read_again(&mut self, pod: &Pod) {
        self.unread.insert(pod.namespace.clone());
    }

    pub(super) async fn finished(&mut self) -> Option<Reading> {
        self.reading.join_next().await?.ok()
    }

    /// Notes that every namespace has been planned.
    pub(super) fn begin_afresh(&mut self, policies: &[Arc<PodPolicy>], now: Time) {
        self.changed.clear();
        self.boundaries.clear();
        self.look_ahead(policies, |_| true, now);
    }

    fn look_ahead(
        &mut self,
        policies: &[Arc<PodPolicy>],
        is_in: impl Fn(&Text) -> bool,
        now: Time,
    ) {
        for policy in policies {
            if let Some(namespace) = policy.id.namespace.as_ref().filter(|it| is_in(it))
                && let Some(at) = next_run_boundary(std::slice::from_ref(policy), now)
            {
                let known = self.boundaries.entry(namespace.clone()).or_insert(at);
                *known = at.min(*known);
            }
        }
    }
}

impl Controller {
    /// Decides which PodPolicies run, after a change to policies.
    pub(super) fn admit_policies(&mut self) {
        let changed = self.resources.admit(&self.cache.cluster);
        for namespace in &changed {
            self.feeds
                .serve_tenant(namespace.clone(), self.resources.tenants.annotation_keys(namespace));
            let mut pods = self.cache.cluster.pods_in(namespace);
            if let Some(pod) = pods.find(|it| self.feeds.read_too_little_of(it)) {
                self.tenancy.read_again(pod);
            }
        }
        self.note_admissions(changed);
    }

    /// The same after a change to pods.
    pub(super) fn readmit_policies(&mut self) {
        let changed = self.resources.readmit();
        if !changed.is_empty() {
            self.note_admissions(changed);
        }
    }

    fn note_admissions(&mut self, changed: BTreeSet<Text>) {
        self.tenancy.changed.extend(changed);
        self.statuses.touch();
        let earlier = std::mem::take(&mut self.tenancy.announced);
        for SetAside { policy, overrun } in self.resources.set_aside() {
            if !earlier.contains(&policy) {
                tracing::warn!(resource = format!("PodPolicy {policy}"), why = %overrun, "policy set aside");
            }
            self.tenancy.announced.insert(policy);
        }
    }

    /// The pods of the namespaces whose policies have changed, or whose runs have opened or closed.
    pub(super) fn pods_of_due_tenants(&mut self, now: Time) -> Vec<PodKey> {
        let mut due = std::mem::take(&mut self.tenancy.changed);
        due.extend(self.tenancy.boundaries.iter().filter(|it| *it.1 <= now).map(|it| it.0.clone()));
        if due.is_empty() {
            return Vec::new();
        }
        let (policies, cluster) = (self.resources.policies(), &self.cache.cluster);
        self.tenancy.boundaries.retain(|namespace, _| !due.contains(namespace));
        self.tenancy.look_ahead(policies, |it| due.contains(it), now);
        let pods = || due.iter().flat_map(|namespace| cluster.pods_in(namespace));
        if self.has_current_pods() {
            pods().for_each(|pod| self.clock_store.observe(pod, None, policies, cluster, now));
        }
        pods().map(|pod| pod.key()).collect()
    }

    /// Starts reading the next namespace that needs it. They take turns.
    pub(super) fn read_for_tenants(&mut self) {
        let Tenancy { unread, last_read, reading, .. } = &mut self.tenancy;
        let next = unread.iter().find(|it| **it > *last_read).or(unread.first());
        let Some(namespace) = next.filter(|_| reading.is_empty()).cloned() else { return };
        unread.remove(&namespace);
        last_read.clone_from(&namespace);
        let feed = self.feeds.of_pods_in(&namespace);
        reading.spawn(async move {
            let listed = feed.read_all().await;
            tokio::time::sleep(if listed.is_ok() { REST } else { REST_AFTER_FAILURE }).await;
            (namespace, listed)
        });
    }

    /// Takes only the values that cached pods lack. Any other version of a pod comes by the watch.
    pub(super) fn take_reading(&mut self, (namespace, pods): Reading) {
        let pods = pods.unwrap_or_else(|error| {
            tracing::warn!(%namespace, %error, "cannot read the annotations that its policies need");
            self.tenancy.unread.insert(namespace);
            Vec::new()
        });
        for item in pods {
            let Object::Pod(read) = item else { continue };
            let lacks = |cached: &&Arc<Pod>| {
                (&cached.uid, &cached.resource_version) == (&read.uid, &read.resource_version)
                    && self.feeds.read_too_little_of(cached)
            };
            let Some(cached) = self.cache.cluster.pod(&read.key()).filter(lacks) else { continue };
            let both = cached.annotations.iter().zip(read.annotations.iter());
            let values = both.map(|((key, old), (_, new))| (key.clone(), old.or(new).cloned()));
            let pod = Pod { annotations: values.collect(), ..Pod::clone(cached) };
            let version = self.cache.pods_version().into();
            self.take_objects(Resource::Pods, Update::Stored(Object::Pod(pod.into()), version));
        }
    }
}
