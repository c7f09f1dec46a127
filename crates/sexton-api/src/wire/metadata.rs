use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::model::{Annotations, Labels, Meta, OwnerRef, Projection};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::DecodeError;
use super::lean::OwnerReference;

/// Text that stays in the input unless it has escapes.
#[derive(Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Borrowed<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Metadata<'a> {
    name: Option<Text>,
    namespace: Option<Text>,
    pub(super) uid: Option<Text>,
    pub(super) resource_version: Option<Text>,
    pub(super) generation: i64,
    pub(super) creation_timestamp: Option<Time>,
    pub(super) deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<Text, Text>>,
    #[serde(borrow)]
    annotations: Option<BTreeMap<Borrowed<'a>, Option<Borrowed<'a>>>>,
    owner_references: Option<Vec<OwnerReference>>,
    pub(super) finalizers: Option<Vec<Text>>,
}

impl Metadata<'_> {
    pub(super) fn name(&self) -> Result<Text, DecodeError> {
        super::set(self.name.clone()).ok_or(DecodeError::Missing("metadata.name"))
    }

    pub(super) fn namespace(&self) -> Result<Text, DecodeError> {
        super::set(self.namespace.clone()).ok_or(DecodeError::Missing("metadata.namespace"))
    }

    /// A dump that was trimmed by hand may have no UID, and then the name is identity enough.
    pub(super) fn uid(&self) -> Result<Text, DecodeError> {
        match super::set(self.uid.clone()) {
            Some(uid) => Ok(uid),
            None => Ok(format!("{}/{}", self.namespace()?, self.name()?).into()),
        }
    }

    pub(super) fn take_labels(&mut self) -> Labels {
        self.labels.take().into_iter().flatten().collect()
    }

    pub(super) fn annotations(&self, filter: &Projection) -> Annotations {
        let here = self.namespace.as_deref().and_then(|it| filter.wanted_in(it));
        let is_wanted_here = |key: &str| here.is_some_and(|it| it.contains(key));
        let pairs = self.annotations.iter().flatten().map(|(Borrowed(key), value)| {
            let value = value.as_ref().map(|Borrowed(value)| value.as_ref());
            (key.as_ref(), value.filter(|value| filter.keeps(key, value) || is_wanted_here(key)))
        });
        pairs.collect()
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        let mut all = self.annotations.iter().flatten();
        all.find(|(Borrowed(own), _)| own == key)?.1.as_ref().map(|Borrowed(value)| value.as_ref())
    }

    pub(super) fn has_other_owners(&self) -> bool {
        self.owner_references.iter().flatten().any(|it| it.controller != Some(true))
    }

    pub(super) fn take_controller(&mut self) -> Option<OwnerRef> {
        let owner =
            self.owner_references.take()?.into_iter().find(|it| it.controller == Some(true))?;
        let OwnerReference { api_version, kind, name, uid, .. } = owner;
        Some(OwnerRef { api_version, kind, name, uid })
    }

    pub(super) fn into_meta(mut self, filter: &Projection) -> Result<Meta, DecodeError> {
        Ok(Meta {
            name: self.name()?,
            created: self.creation_timestamp,
            is_deleted: self.deletion_timestamp.is_some(),
            labels: self.take_labels(),
            annotations: self.annotations(filter),
            readiness: None,
        })
    }
}

pub(super) fn encode_meta(meta: &Meta) -> Value {
    json!({
        "name": meta.name,
        "creationTimestamp": meta.created,
        "deletionTimestamp": meta.is_deleted.then_some("1970-01-01T00:00:00Z"),
        "labels": encode_labels(&meta.labels),
        "annotations": encode_annotations(&meta.annotations),
    })
}

pub(super) fn encode_labels(labels: &Labels) -> Value {
    labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

pub(super) fn encode_annotations(annotations: &Annotations) -> Value {
    annotations.iter().map(|(key, value)| (key.as_str(), value.map(Text::as_str))).collect()
}

pub(super) fn encode_controller(owner: Option<&OwnerRef>) -> Value {
    let references = owner.map(|OwnerRef { api_version, kind, name, uid }| {
        json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true})
    });
    references.into_iter().collect()
}
