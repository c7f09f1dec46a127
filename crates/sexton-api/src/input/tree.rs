use std::fmt;

use serde_json::Value;
use sexton_core::text::shorten;

use super::Position;

/// A YAML value that knows where it was written.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub(crate) position: Position,
    pub(super) content: Content,
}

#[derive(Debug, Clone)]
pub(super) enum Content {
    Scalar(Value),
    Sequence(Vec<Node>),
    Mapping(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) key_position: Position,
    pub(super) value: Node,
}

/// The way from the top of a document to one of its values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Path(Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl Path {
    pub(crate) fn to(&self, step: impl Into<Step>) -> Self {
        Self(self.0.iter().cloned().chain([step.into()]).collect())
    }

    pub(crate) fn is_top(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, step)| match step {
            Step::Key(key) if depth == 0 => f.write_str(&shorten(key)),
            Step::Key(key) => write!(f, ".{}", shorten(key)),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl Node {
    pub(crate) fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::Sequence(items) => items.iter().map(Self::to_value).collect(),
            Content::Mapping(entries) => {
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_value())).collect()
            }
        }
    }

    /// Where the value at `path` is, or its key; failing that, the nearest thing that holds it.
    pub(crate) fn locate(&self, path: &Path, wants_key: bool) -> Position {
        let (mut node, mut key) = (self, self.position);
        for step in &path.0 {
            let next = match (step, &node.content) {
                (Step::Index(index), Content::Sequence(items)) => {
                    items.get(*index).map(|item| (item, item.position))
                }
                (Step::Key(key), Content::Mapping(entries)) => {
                    entries.iter().find(|it| it.key == *key).map(|it| (&it.value, it.key_position))
                }
                _ => None,
            };
            let Some(next) = next else { return key };
            (node, key) = next;
        }
        match node.content {
            Content::Scalar(ref value) if !wants_key && !value.is_null() => node.position,
            _ => key,
        }
    }
}
