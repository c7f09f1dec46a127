//! Objects that are read now and then, with only the fields that Sexton looks at.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sexton_core::text::Text;
use sexton_core::time::Time;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Lean<Spec: Default = IgnoredAny, Status: Default = IgnoredAny> {
    pub api_version: Text,
    pub kind: Text,
    pub metadata: LeanMeta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LeanMeta {
    pub name: Text,
    pub namespace: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<Text, Option<Text>>>,
    annotations: Option<BTreeMap<Text, Option<Text>>>,
    owner_references: Option<Vec<OwnerReference>>,
    pub managed_fields: Vec<Manager>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct OwnerReference {
    pub(super) api_version: Text,
    pub(super) kind: Text,
    pub(super) name: Text,
    pub(super) uid: Text,
    pub(super) controller: Option<bool>,
}

/// One entry of `managedFields`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Manager {
    pub(super) manager: Text,
    fields_v1: Fields,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[expect(
    clippy::zero_sized_map_values,
    reason = "they are JSON objects, of which only the keys matter"
)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: BTreeMap<Text, IgnoredAny>,
    #[serde(rename = "f:metadata")]
    metadata: BTreeMap<Text, BTreeMap<Text, IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct List<T = Lean> {
    #[serde(default)]
    pub metadata: super::protobuf::ListMetadata,
    items: Option<Vec<T>>,
}

impl<T> List<T> {
    pub fn into_items(self) -> Vec<T> {
        self.items.unwrap_or_default()
    }
}

impl LeanMeta {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key)?.as_deref()
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = (Text, Text)> {
        self.labels.iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.clone()?)))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key)?.as_deref()
    }

    /// The API version and the name of its owner of this kind.
    pub fn owner(&self, kind: &str) -> Option<(&Text, &Text)> {
        self.owner_references
            .iter()
            .flatten()
            .find(|it| it.kind == kind)
            .map(|it| (&it.api_version, &it.name))
    }

    pub(super) fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().flatten().find(|it| it.controller == Some(true))
    }
}

impl Manager {
    pub fn sets_in_the_spec(&self, field: &str) -> bool {
        self.fields_v1.spec.contains_key(format!("f:{field}").as_str())
    }

    pub fn sets_the_annotation(&self, key: &str) -> bool {
        let annotations = self.fields_v1.metadata.get("f:annotations");
        annotations.is_some_and(|all| all.contains_key(format!("f:{key}").as_str()))
    }
}
