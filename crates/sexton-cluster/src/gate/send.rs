//! The only requests in Sexton that remove a pod.

use http::Method;
use serde_json::{Value, json};
use sexton_api::wire::RESTARTED_AT;
use sexton_core::model::{Owner, Pod};
use sexton_core::plan::{Decision, Outcome};
use sexton_core::policy::Action;
use sexton_core::time::{Duration, Time};

use crate::paths::collection_path;
use crate::{Api, ApiError, clock};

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

/// The very pod that was judged.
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

    pub(super) fn deletion(&self, grace: Option<Duration>) -> (Method, String, Value) {
        let mut options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": self.uid, "resourceVersion": self.resource_version},
        });
        if let Some(grace) = grace {
            options["gracePeriodSeconds"] = grace.seconds_rounded_up().into();
        }
        (Method::DELETE, self.path(), options)
    }

    /// The Eviction API ignores a stale version on an unready pod, and debits a PDB before it
    /// notices one on a Ready pod, so the pod must have been read just now.
    pub(super) fn eviction(&self, grace: Option<Duration>) -> (Method, String, Value) {
        let (_, path, options) = self.deletion(grace);
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
        (Method::POST, format!("{path}/eviction"), eviction)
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

    async fn request(&self) -> Result<(), Outcome> {
        let Decision { pod, judgement, .. } = &self.decision;
        let Pod { namespace, name, uid, resource_version, .. } = &**pod;
        let judged = Judged { namespace, name, uid, resource_version };
        let (path, grace) = (judged.path(), judgement.policy.grace_period);
        let (method, path, body) = match judgement.action {
            Action::Delete => judged.deletion(grace),
            Action::ForceDelete => judged.deletion(Some(Duration::ZERO)),
            Action::Evict => {
                self.confirm(pod, &path).await?;
                judged.eviction(grace)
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
        if clock::may_be_past(self.reserved + SEND_WITHIN) {
            return Err(Outcome::Skipped("its reservation grew too old to use".into()));
        }
        self.api.write_unread(method, &path, &body).await.map_err(|error| match error.code() {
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
}
