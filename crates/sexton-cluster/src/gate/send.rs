//! The only requests in Sexton that remove a pod.

use std::sync::Arc;

use http::Method;
use k8s_openapi::api::policy::v1::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, ObjectMeta, Preconditions};
use serde_json::{Value, json};
use sexton_api::wire::{Lean, RESTARTED_AT};
use sexton_core::model::{Owner, Pod};
use sexton_core::pod::ledger::Ledger;
use sexton_core::pod::plan::{Decision, Outcome};
use sexton_core::pod::policy::Action;
use sexton_core::time::{Duration, Time};

use crate::client::paths::collection_path;
use crate::state::ledger_store::Permit;
use crate::{Api, ApiError};

impl From<ApiError> for Outcome {
    fn from(error: ApiError) -> Self {
        match error.code() {
            Some(404) if error.is_gone() => Self::Gone,
            Some(409) => Self::Changed,
            _ if error.is_a_refusal() => Self::Refused(error.to_string()),
            Some(400..=407 | 410..=499) => Self::Failed(error.to_string()),
            _ => Self::Unknown(error.to_string()),
        }
    }
}

/// For that very object, and no later version of it.
pub(super) fn delete_options(uid: &str, resource_version: &str) -> DeleteOptions {
    let preconditions =
        Preconditions { uid: Some(uid.into()), resource_version: Some(resource_version.into()) };
    let (api_version, kind) = (Some("v1".into()), Some("DeleteOptions".into()));
    DeleteOptions {
        api_version,
        kind,
        preconditions: Some(preconditions),
        ..DeleteOptions::default()
    }
}

pub(super) struct Judged<'a> {
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    pub(super) uid: &'a str,
    pub(super) resource_version: &'a str,
}

impl Judged<'_> {
    fn path(&self) -> String {
        format!("{}/{}", collection_path("v1", Some(self.namespace), "pods"), self.name)
    }

    fn options(&self, grace: Option<Duration>) -> DeleteOptions {
        let grace_period_seconds = grace.map(Duration::seconds_rounded_up);
        DeleteOptions { grace_period_seconds, ..delete_options(self.uid, self.resource_version) }
    }

    pub(super) fn deletion(&self, grace: Option<Duration>) -> (Method, String, Value) {
        (Method::DELETE, self.path(), json!(self.options(grace)))
    }

    /// The Eviction API ignores a stale version on an unready pod, and debits a PDB before it
    /// notices one on a Ready pod, so the pod must have been read just now.
    pub(super) fn eviction(&self, grace: Option<Duration>) -> (Method, String, Value) {
        let (name, namespace) = (Some(self.name.into()), Some(self.namespace.into()));
        let eviction = Eviction {
            metadata: ObjectMeta { name, namespace, ..ObjectMeta::default() },
            delete_options: Some(self.options(grace)),
        };
        (Method::POST, format!("{}/eviction", self.path()), json!(eviction))
    }
}

/// Whether the API server's reply passes on an admission webhook's denial, whose status is the webhook's own choice.
fn is_denial(error: &ApiError) -> bool {
    let ApiError::Status { message, .. } = error else { return false };
    let named = message.strip_prefix("admission webhook \"").and_then(|rest| rest.split_once('"'));
    named.is_some_and(|(_, rest)| rest.starts_with(" denied the request"))
}

pub(crate) struct Removal {
    pub(super) api: Api,
    pub(crate) decision: Decision,
    /// The workload's own object as it was judged, for a restart.
    pub(super) owner: Option<Owner>,
    /// The ledger that it was planned against, if it has to be judged once more.
    pub(super) planned_on: Option<Arc<Ledger>>,
    pub(super) permit: Permit,
    /// When its slot was reserved, if that was for an earlier eviction that a webhook denied.
    pub(super) repeats: Option<Time>,
}

pub(crate) enum RemovalState {
    /// Its pod is as it was judged, and only the request itself is left.
    Prepared(Box<Removal>),
    Over(Box<Sent>),
}

pub(crate) struct Sent {
    pub(crate) decision: Decision,
    pub(super) reserved: Time,
    pub(crate) outcome: Outcome,
    /// The least that the server asked to be left alone for.
    pub(super) retry_after: Option<std::time::Duration>,
    pub(crate) is_repeat: bool,
    /// It was dropped unsent, and its pod may be planned again at once.
    pub(crate) is_withdrawn: bool,
}

impl Removal {
    pub(crate) fn planned_on(&self) -> Option<&Ledger> {
        self.planned_on.as_deref().filter(|_| !self.permit.is_outdated())
    }

    fn judged(&self) -> Judged<'_> {
        let Pod { namespace, name, uid, resource_version, .. } = &*self.decision.pod;
        Judged { namespace, name, uid, resource_version }
    }

    fn end(self, outcome: Outcome) -> Sent {
        Sent {
            decision: self.decision,
            reserved: self.repeats.unwrap_or(self.permit.planned()),
            outcome,
            retry_after: None,
            is_repeat: self.repeats.is_some(),
            is_withdrawn: false,
        }
    }

    pub(crate) fn withdraw(self) -> Sent {
        let why = "what it rested on may have changed, so it is judged again";
        Sent { is_withdrawn: true, ..self.end(Outcome::Skipped(why.into())) }
    }

    /// Reads the pod again, where the request's own preconditions cannot be relied on.
    pub(super) async fn prepare(self) -> RemovalState {
        if matches!(self.decision.judgement.action, Action::Delete | Action::ForceDelete) {
            return RemovalState::Prepared(self.into());
        }
        let judged = self.judged();
        let is_same = |Lean { metadata, .. }: &Lean| {
            metadata.uid == judged.uid && metadata.resource_version == judged.resource_version
        };
        match self.api.get(&judged.path()).await {
            Ok(current) if is_same(&current) => RemovalState::Prepared(self.into()),
            Ok(_) => RemovalState::Over(self.end(Outcome::Changed).into()),
            Err(error) => {
                let retry_after = error.retry_after();
                let outcome = match Outcome::from(error) {
                    // Only a read was sent.
                    Outcome::Unknown(cause) => Outcome::Failed(cause),
                    outcome => outcome,
                };
                RemovalState::Over(Sent { retry_after, ..self.end(outcome) }.into())
            }
        }
    }

    pub(super) async fn send(self) -> Sent {
        let Some((method, path, body)) = self.request() else { return self.end(Outcome::Changed) };
        if self.permit.is_outdated() {
            return self.withdraw();
        }
        if self.permit.has_expired() {
            return self.end(Outcome::Skipped("its reservation grew too old to use".into()));
        }
        let Err(error) = self.api.write_unread(method, &path, &body).await else {
            return self.end(Outcome::Removed);
        };
        let retry_after = error.retry_after();
        let outcome = match self.decision.judgement.action {
            Action::Evict if is_denial(&error) => Outcome::Denied(error.to_string()),
            Action::Restart if error.code() == Some(403) => {
                Outcome::Failed(format!("{error}; is `sexton manifests --with-restart` applied?"))
            }
            _ => error.into(),
        };
        Sent { retry_after, ..self.end(outcome) }
    }

    fn request(&self) -> Option<(Method, String, Value)> {
        let (judged, judgement) = (self.judged(), &self.decision.judgement);
        let grace = judgement.origin.grace_period();
        Some(match judgement.action {
            Action::Delete => judged.deletion(grace),
            Action::ForceDelete => judged.deletion(Some(Duration::ZERO)),
            Action::Evict => judged.eviction(grace),
            Action::Restart => {
                let owner = self.owner.as_ref()?;
                let deployments = collection_path("apps/v1", Some(&owner.namespace), "deployments");
                let patch = json!({
                    "metadata": {"uid": owner.uid, "resourceVersion": owner.resource_version},
                    "spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: self.permit.planned().whole_seconds()}}}},
                });
                (Method::PATCH, format!("{deployments}/{}", owner.name), patch)
            }
        })
    }
}
