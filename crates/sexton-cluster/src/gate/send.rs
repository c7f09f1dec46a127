//! The only requests in Sexton that remove a pod.

use http::Method;
use serde_json::{Value, json};
use sexton_api::wire::RESTARTED_AT;
use sexton_core::model::{Owner, Pod};
use sexton_core::plan::{Decision, Outcome};
use sexton_core::policy::Action;
use sexton_core::time::{Duration, Time};

use crate::api::collection_path;
use crate::{Api, ApiError};

/// A reservation that has not been used by then is given up. With the request's own deadline this
/// stays well inside the time after which another process may take the slot back.
pub(crate) const SEND_WITHIN: Duration = Duration::seconds(10);

impl From<ApiError> for Outcome {
    fn from(error: ApiError) -> Self {
        match error.code() {
            Some(404) => Self::Gone,
            Some(409) => Self::Changed,
            Some(429) => Self::Refused(error.to_string()),
            Some(400..=407 | 410..=499) => Self::Failed(error.to_string()),
            _ => Self::Unknown(error.to_string()),
        }
    }
}

/// One removal that has been reserved.
pub(super) struct Removal {
    pub(super) api: Api,
    pub(super) decision: Decision,
    /// The workload's own object as it was judged, for a restart.
    pub(super) owner: Option<Owner>,
    pub(super) reserved: Time,
}

/// A removal that is over.
pub(crate) struct Sent {
    pub(crate) decision: Decision,
    pub(super) reserved: Time,
    pub(crate) outcome: Outcome,
}

impl Removal {
    pub(super) async fn send(self) -> Sent {
        let outcome = self.request().await.err().unwrap_or(Outcome::Removed);
        Sent { decision: self.decision, reserved: self.reserved, outcome }
    }

    async fn request(&self) -> Result<Value, Outcome> {
        let Decision { pod, judgement, .. } = &self.decision;
        let path = format!("{}/{}", collection_path("v1", Some(&pod.namespace), "pods"), pod.name);
        let (method, path, body) = match judgement.action {
            Action::Delete | Action::ForceDelete => (Method::DELETE, path, self.delete_options()),
            // The Eviction API ignores a stale version on an unready pod, and debits a PDB before
            // it notices one on a Ready pod, so the pod is looked at first.
            Action::Evict => {
                self.confirm(pod, &path).await?;
                let eviction = json!({
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"name": pod.name, "namespace": pod.namespace},
                    "deleteOptions": self.delete_options(),
                });
                (Method::POST, format!("{path}/eviction"), eviction)
            }
            Action::Restart => {
                self.confirm(pod, &path).await?;
                let owner = self.owner.as_ref().ok_or(Outcome::Changed)?;
                let deployments = collection_path("apps/v1", Some(&owner.namespace), "deployments");
                let patch = json!({
                    "metadata": {"uid": owner.uid, "resourceVersion": owner.resource_version},
                    "spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: self.reserved.whole_seconds()}}}},
                });
                (Method::PATCH, format!("{deployments}/{}", owner.name), patch)
            }
        };
        if crate::now() > self.reserved + SEND_WITHIN {
            return Err(Outcome::Skipped("its reservation grew too old to use".into()));
        }
        self.api.write(method, &path, &body).await.map_err(|error| match error.code() {
            Some(403) if judgement.action == Action::Restart => {
                Outcome::Failed(format!("{error}; is `sexton manifests --with-restart` applied?"))
            }
            _ => error.into(),
        })
    }

    async fn confirm(&self, pod: &Pod, path: &str) -> Result<(), Outcome> {
        let current = self.api.get(path).await.map_err(|error| match Outcome::from(error) {
            // Only a read was sent.
            Outcome::Unknown(cause) => Outcome::Failed(cause),
            outcome => outcome,
        })?;
        let metadata = &current["metadata"];
        let is_same =
            metadata["uid"] == *pod.uid && metadata["resourceVersion"] == *pod.resource_version;
        if is_same { Ok(()) } else { Err(Outcome::Changed) }
    }

    fn delete_options(&self) -> Value {
        let Decision { pod, judgement, .. } = &self.decision;
        let mut options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": pod.uid, "resourceVersion": pod.resource_version},
        });
        let grace = match judgement.action {
            Action::ForceDelete => Some(0),
            _ => judgement.policy.grace_period.map(Duration::seconds_rounded_up),
        };
        if let Some(seconds) = grace {
            options["gracePeriodSeconds"] = seconds.into();
        }
        options
    }
}
