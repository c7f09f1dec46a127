//! The ImageRun resource, to core's record and back.

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::image::{ImagePolicy, Run, RunSpec, RunStatus};

use super::Checked;
use crate::API_VERSION;

pub const KIND: &str = "ImageRun";
pub const PLURAL: &str = "imageruns";
/// The version of the format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
/// The label that holds the policy's name, cut to fit.
pub const POLICY_LABEL: &str = "sexton.dev/policy";

/// Why an ImageRun cannot be used. It is never overwritten in that case.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("it has format version {0}, and this release reads {FORMAT_VERSION}")]
    Version(Value),
    #[error("it is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

/// The start of a name, short enough for a label or to have more added.
pub(crate) fn stem(name: &str, longest: usize) -> &str {
    name[..name.floor_char_boundary(longest)].trim_end_matches(['-', '.'])
}

/// What the names of a policy's runs start with. The run's number follows.
pub fn name_prefix(policy: &str, from_file: bool) -> String {
    format!("{}-{}", stem(policy, 200), if from_file { "file-" } else { "" })
}

/// Where a controller keeps its ledger and runs its workers.
#[derive(Debug, Clone, Default)]
pub struct Home {
    pub state_namespace: String,
    pub worker_namespace: String,
}

impl Home {
    /// Whether a run's slots and Jobs are where this controller would look for them.
    pub fn has(&self, spec: &RunSpec) -> bool {
        spec.state_namespace == self.state_namespace
            && spec.worker_namespace == self.worker_namespace
    }
}

impl Checked {
    /// What tells this policy, as it is now, from any other and from itself at other times.
    pub fn revision(&self) -> String {
        crate::resource::revision(&json!([self.object["metadata"]["uid"], self.object["spec"]]))
            .to_string()
    }

    /// The spec of a new run of `policy`, which must be this one's.
    pub fn run_spec(
        &self,
        policy: &ImagePolicy,
        home: &Home,
        from_file: bool,
        number: u32,
        trigger: String,
    ) -> RunSpec {
        RunSpec {
            state_namespace: home.state_namespace.clone(),
            worker_namespace: home.worker_namespace.clone(),
            format_version: FORMAT_VERSION,
            policy: policy.name.to_string(),
            from_file,
            number,
            revision: self.revision(),
            trigger,
            dry_run: policy.dry_run,
            success_ratio: policy.success_ratio,
            retries: policy.worker.retries,
            delay_on_success_seconds: policy.cleanup.delay_on_success.seconds_rounded_up(),
            delay_on_failure_seconds: policy.cleanup.delay_on_failure.seconds_rounded_up(),
        }
    }
}

/// A new run. With the `policy_uid` of a resource, it is deleted with that.
pub fn create(spec: &RunSpec, policy_uid: Option<&str>) -> Value {
    let owners = policy_uid.map(|uid| {
        json!({"apiVersion": API_VERSION, "kind": "ImagePolicy", "name": spec.policy, "uid": uid, "controller": true})
    });
    json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {
            "name": format!("{}{}", name_prefix(&spec.policy, spec.from_file), spec.number),
            "labels": {"app.kubernetes.io/name": "sexton", POLICY_LABEL: stem(&spec.policy, 63)},
            "ownerReferences": owners.as_slice(),
        },
        "spec": spec,
    })
}

pub fn decode(object: &Value) -> Result<Run, RunError> {
    let version = &object["spec"]["formatVersion"];
    if *version != FORMAT_VERSION {
        return Err(RunError::Version(version.clone()));
    }
    Ok(Run {
        created: object["metadata"]["creationTimestamp"].as_str().and_then(|it| it.parse().ok()),
        name: Deserialize::deserialize(&object["metadata"]["name"])?,
        uid: Deserialize::deserialize(&object["metadata"]["uid"])?,
        spec: Deserialize::deserialize(&object["spec"])?,
        status: Option::<RunStatus>::deserialize(&object["status"])?.unwrap_or_default(),
    })
}

/// The body that replaces a run's status, if the run is still at `resource_version`.
pub fn encode(Run { name, uid, spec, status, .. }: &Run, resource_version: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": name, "uid": uid, "resourceVersion": resource_version},
        "spec": spec,
        "status": status,
    })
}
