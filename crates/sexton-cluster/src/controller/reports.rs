//! Telling each namespace what of the cluster bears on its pods.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use sexton_api::report::{Drain, Policies, Published};
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Controller;
use crate::ApiError;
use crate::pace::{Pace, has_come};
use crate::record::publish;

const PACE: Duration = Duration::from_secs(2);
const PACE_AFTER_FAILURE: Duration = Duration::from_secs(30);

const MOST_IN_A_ROUND: usize = 100;

/// Each namespace that was tried, with the digest of what it was told.
type Round = Vec<(Text, Result<u64, ApiError>)>;

#[derive(Default)]
pub(super) struct Reports {
    /// A digest of what each namespace has been told.
    written: HashMap<Text, u64>,
    /// When each last refused. Those go last, so that they cannot keep the others waiting.
    failed: HashMap<Text, Instant>,
    hasher: RandomState,
    forget_at: Option<Instant>,
    round: JoinSet<Round>,
    pace: Pace,
    has_failed: bool,
}

impl Reports {
    pub(super) fn touch(&mut self) {
        self.pace.touch();
    }

    /// Another leader may have written since.
    pub(super) fn forget(&mut self) {
        self.written.clear();
        self.forget_at = Some(Instant::now() + Policies::RENEWED_EVERY.to_std());
        self.touch();
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.pace.due().filter(|_| self.round.is_empty())
    }

    /// Waits for the round in progress. `None` if there is none.
    pub(super) async fn finished(&mut self) -> Option<()> {
        let mut failure = None;
        for (namespace, outcome) in self.round.join_next().await?.ok()? {
            match outcome {
                Ok(digest) => {
                    self.failed.remove(&namespace);
                    self.written.insert(namespace, digest);
                }
                Err(error) => {
                    self.failed.insert(namespace, Instant::now());
                    failure = Some(error);
                }
            }
        }

        self.touch();
        if let Some(error) = &failure {
            self.pace.rest(PACE_AFTER_FAILURE);
            if !self.has_failed {
                tracing::warn!(%error, "cannot write a NamespaceReport, so a namespace's owners cannot explain its pods; is this release's `sexton manifests` applied?");
            }
        }
        self.has_failed = failure.is_some();
        Some(())
    }
}

impl Controller {
    pub(super) fn write_reports(&mut self, now: Time) {
        if has_come(self.reports.forget_at) {
            self.reports.forget();
        }
        if !has_come(self.reports.due()) {
            return;
        }
        self.reports.pace.begin();
        self.reports.pace.rest(PACE);
        // Only a controller of the whole cluster's own policies has the whole answer.
        let changed = if self.is_the_clusters_own() && self.resources.has_all_for_pods() {
            self.changed_reports(now)
        } else {
            Vec::new()
        };
        if changed.is_empty() {
            return;
        }
        let api = self.api.clone();
        self.reports.round.spawn(async move {
            let mut round = Round::new();
            for (namespace, digest, policies) in changed {
                let outcome = publish(&api, &namespace, &policies).await;
                round.push((namespace, outcome.map(|()| digest)));
                // The rest would most likely fail too.
                if matches!(round[..], [(_, Err(_)), (_, Err(_))]) {
                    break;
                }
            }
            round
        });
    }

    fn changed_reports(&mut self, now: Time) -> Vec<(Text, u64, Policies)> {
        let (cluster, Reports { written, failed, hasher, .. }) =
            (&self.cache.cluster, &mut self.reports);
        let published = self.resources.in_the_cluster().filter_map(|checked| {
            let (published, scope) =
                Published::of(checked, self.resources.budget(checked).as_deref())?;
            Some((hasher.hash_one(serde_json::json!(published).to_string()), published, scope))
        });
        let published: Vec<_> = published.collect();
        let pause = self.gate.pod_ledger.pause().ok().flatten().filter(|it| it.holds_at(now));
        let retirements = self.nodes.plan.drains.progress.iter().map(|it| &it.retirement);
        let leaving: HashMap<_, _> =
            retirements.filter(|it| it.stage.is_underway()).map(|it| (&it.node, it)).collect();
        let mut drains: HashMap<&Text, BTreeMap<&Text, Drain>> = HashMap::new();
        for it in leaving.values() {
            for pod in cluster.pods_on(&it.node) {
                let drain = Drain {
                    node: it.node.clone(),
                    policy: it.policy.clone(),
                    reason: it.reason.as_str().into(),
                };
                drains.entry(&pod.namespace).or_default().insert(&it.node, drain);
            }
        }
        written.retain(|name, _| cluster.namespace(name).is_some());
        failed.retain(|name, _| cluster.namespace(name).is_some());
        let mut namespaces: Vec<_> = cluster.namespaces().collect();
        namespaces.sort_by_key(|it| failed.get(&it.name));
        let changed = namespaces.into_iter().filter_map(|namespace| {
            let own = || published.iter().filter(|it| it.2.reaches(namespace));
            let drains: Vec<_> = drains
                .remove(&namespace.name)
                .into_iter()
                .flat_map(BTreeMap::into_values)
                .collect();
            let digests: Vec<_> = own().map(|it| it.0).collect();
            let digest = hasher.hash_one((
                digests,
                &drains,
                pause.map(ToString::to_string),
                namespace.created,
            ));
            (written.get(&namespace.name) != Some(&digest)).then(|| {
                let (resources, pauses) =
                    (own().map(|it| it.1.clone()).collect(), pause.into_iter().cloned().collect());
                (
                    namespace.name.clone(),
                    digest,
                    Policies { at: now.whole_seconds(), resources, pauses, drains },
                )
            })
        });
        changed.take(MOST_IN_A_ROUND).collect()
    }
}
