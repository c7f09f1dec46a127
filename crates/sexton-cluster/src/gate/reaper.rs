//! The drop-in's cycles, with no ledger and no rights but to list, and to delete or evict.

use std::sync::Arc;

use sexton_compat::reaper::{Deed, Reaped, Settings};
use sexton_core::model::{Object, Pod, Projection};
use sexton_core::pod::plan::{Matcher, Outcome, Rank};
use sexton_core::pod::policy::PodPolicy;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};
use tokio::time::sleep_until;

use super::rate::Rate;
use super::send::Judged;
use crate::watch::{Collection, Feed, Update, fixed};
use crate::{Api, ApiError};

/// The pace of pod-reaper's client, which sends ten at once.
const PER_SECOND: f64 = 5.0;
const BURST: std::time::Duration = std::time::Duration::from_millis(1800);
/// How often a pod that keeps changing is judged afresh in one cycle.
const MOST_ATTEMPTS: usize = 3;

/// Does what pod-reaper would.
pub struct Reaper {
    api: Api,
    settings: Settings,
    matcher: Option<Matcher>,
    filter: Projection,
    rate: Rate,
}

/// All that is kept of a pod that matches. Nothing is kept of any other.
struct Match {
    rank: Rank,
    pod: Reaped,
    uid: Text,
    resource_version: Text,
}

impl Reaper {
    /// With no `policy`, no pod matches.
    pub fn new(api: Api, settings: Settings, policy: Option<PodPolicy>) -> Self {
        let mut filter = Projection::default();
        filter.want(policy.iter().flat_map(PodPolicy::annotation_keys));
        let rate = Rate::new(PER_SECOND, BURST);
        Self { api, settings, matcher: policy.map(|it| Matcher::new(Arc::new(it))), filter, rate }
    }

    /// Lists the pods and removes those that match, in order. If the list fails, it removes none.
    pub async fn cycle(&mut self, report: impl Fn(&Reaped, Deed)) -> Result<(), ApiError> {
        let Some(matcher) = &mut self.matcher else { return Ok(()) };
        let began = self.api.clock.now();
        matcher.tick(began, fastrand::u32(..));
        let all = Collection::of("v1", self.settings.namespace.as_deref(), "pods")
            .labelled(&self.settings.label_selector());
        let mut matches = self.matches(all, began).await?;
        matches.sort_unstable_by(|a, b| (&a.rank, &a.pod).cmp(&(&b.rank, &b.pod)));
        let mut reaped = 0;
        for found in matches {
            let cap = self.settings.max_pods.map(u32::from).filter(|max| reaped >= *max);
            if self.settings.dry_run {
                report(&found.pod, Deed::DryRun);
            } else if let Some(max) = cap {
                report(&found.pod, Deed::OverTheCap { max, reaped });
                reaped += 1;
            } else {
                report(&found.pod, Deed::Reaping);
                let outcome = self.remove(&found, began).await;
                // A pod that stays takes no other's turn.
                reaped += u32::from(matches!(outcome, Outcome::Removed | Outcome::Unknown(_)));
                let why = match outcome {
                    Outcome::Removed => continue,
                    Outcome::Gone => "the pod is gone",
                    ref other => {
                        other.detail().unwrap_or("the pod has changed since it was judged")
                    }
                };
                report(&found.pod, Deed::Failed(why.into()));
            }
        }
        Ok(())
    }

    async fn matches(&mut self, pods: Collection, began: Time) -> Result<Vec<Match>, ApiError> {
        let (feed, mut matches) = (Feed::pods(&self.api, pods, fixed(&self.filter)), Vec::new());
        let sift = |update| {
            let items = if let Update::Page(items) = update {
                items
            } else {
                matches.clear();
                Vec::new()
            };
            for item in items {
                let Object::Pod(pod) = item else { continue };
                matches.extend(self.judge(&pod, began));
            }
            std::future::ready(())
        };
        feed.list(sift).await?;
        Ok(matches)
    }

    fn judge(&mut self, pod: &Pod, began: Time) -> Option<Match> {
        let matcher = self.matcher.as_mut()?;
        if self.settings.rules.is_timed() {
            matcher.observe(pod);
        }
        // Only a force delete does anything more to a pod that is on its way out.
        let is_forced =
            self.settings.grace_period == Some(Duration::ZERO) && pod.finalizers.is_none();
        let rank = (is_forced || !pod.is_terminating()).then(|| matcher.catch(pod))??;
        let reasons = self.settings.rules.reasons(pod, began).into_iter().map(Into::into).collect();
        let (uid, resource_version) = (pod.uid.clone(), pod.resource_version.clone());
        Some(Match {
            rank,
            pod: Reaped { namespace: pod.namespace.clone(), name: pod.name.clone(), reasons },
            uid,
            resource_version,
        })
    }

    async fn remove(&mut self, listed: &Match, began: Time) -> Outcome {
        while !self.rate.take() {
            sleep_until(self.rate.next).await;
        }
        let (Reaped { namespace, name, .. }, &Settings { evict, grace_period, .. }) =
            (&listed.pod, &self.settings);
        let mut version = listed.resource_version.clone();
        for attempt in 0..MOST_ATTEMPTS {
            if evict || attempt > 0 {
                let pod = Collection::of("v1", Some(namespace), "pods").named(name);
                match self.matches(pod, began).await {
                    Ok(found) => match found.into_iter().find(|it| it.uid == listed.uid) {
                        Some(fresh) => version = fresh.resource_version,
                        None => break,
                    },
                    Err(error) => return Outcome::Failed(error.to_string()),
                }
            }
            let judged = Judged { namespace, name, uid: &listed.uid, resource_version: &version };
            let (method, path, body) =
                if evict { judged.eviction(grace_period) } else { judged.deletion(grace_period) };
            match self.api.write_unread(method, &path, &body).await.map_err(Outcome::from) {
                Ok(()) => return Outcome::Removed,
                Err(Outcome::Changed) => {}
                Err(outcome) => return outcome,
            }
        }
        Outcome::Changed
    }
}
