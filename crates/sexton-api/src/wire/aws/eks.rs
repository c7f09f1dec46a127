//! What EKS says of a managed node group.

use std::collections::BTreeMap;

use serde::Deserialize;
use sexton_core::model::{Effect, Taint};
use sexton_core::text::{Text, shorten};

use super::AnswerError;

#[derive(Deserialize)]
struct Answer {
    nodegroup: Nodegroup,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Nodegroup {
    status: Text,
    #[serde(rename = "nodegroupName")]
    name: Text,
    capacity_type: Option<Text>,
    ami_type: Option<Text>,
    labels: Option<BTreeMap<Text, Text>>,
    taints: Option<Vec<NodegroupTaint>>,
}

#[derive(Debug, Clone, Deserialize)]
struct NodegroupTaint {
    key: String,
    value: Option<String>,
    effect: Text,
}

impl Nodegroup {
    pub fn read(json: &[u8]) -> Result<Self, AnswerError> {
        serde_json::from_slice(json)
            .map(|it: Answer| it.nodegroup)
            .map_err(|it| AnswerError(shorten(&it.to_string())))
    }

    /// What EKS is doing to it, if that changes its instances.
    pub(super) fn change(&self) -> Option<Text> {
        matches!(self.status.as_str(), "CREATING" | "UPDATING" | "DELETING")
            .then(|| format!("is being changed by EKS ({})", self.status).into())
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = (Text, Text)> {
        let is_windows = self.ami_type.as_ref().is_some_and(|it| it.starts_with("WINDOWS"));
        let own = [
            ("eks.amazonaws.com/nodegroup", Some(self.name.clone())),
            ("eks.amazonaws.com/capacityType", self.capacity_type.clone()),
            ("kubernetes.io/os", is_windows.then(|| "windows".into())),
        ];
        own.into_iter()
            .filter_map(|(key, value)| Some((key.into(), value?)))
            .chain(self.labels.clone().into_iter().flatten())
    }

    pub(super) fn taints(&self) -> impl Iterator<Item = Taint> {
        self.taints.iter().flatten().map(|it| Taint {
            key: it.key.clone(),
            value: it.value.clone().unwrap_or_default(),
            effect: match it.effect.as_str() {
                "PREFER_NO_SCHEDULE" => Effect::PreferNoSchedule,
                "NO_EXECUTE" => Effect::NoExecute,
                _ => Effect::NoSchedule,
            },
        })
    }
}
