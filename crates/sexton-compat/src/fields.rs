//! Reading a foreign document so that what has not been read can be named.
//!
//! serde's structs can refuse or ignore unknown keys, and cannot list them with their paths.

use serde::de::DeserializeOwned;
use serde_json::Value;
use sexton_core::text::shorten;
use sexton_core::time::Duration;

/// Why a document cannot be translated, for people.
pub(crate) type Fault = String;

/// What is left of a mapping.
pub(crate) struct Fields {
    left: Value,
    /// Its own path, with a dot at the end unless it is empty.
    prefix: String,
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_unset),
        Value::String(text) => text.is_empty(),
        other => other.is_null(),
    }
}

/// Leaves out the nulls and the empty lists and mappings, which Sexton refuses.
pub(crate) fn tidy(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = tidy(item.take())),
        Value::Object(fields) => fields.retain(|key, own| {
            // These are switched on by a mapping with nothing in it.
            if matches!(key.as_str(), "provider" | "launch") && !own.is_null() {
                return true;
            }
            *own = tidy(own.take());
            let is_empty = own.as_array().is_some_and(Vec::is_empty)
                || own.as_object().is_some_and(serde_json::Map::is_empty);
            !(own.is_null() || is_empty)
        }),
        _ => {}
    }
    value
}

impl Fields {
    pub(crate) fn new(value: Value, path: &str) -> Self {
        Self {
            left: value,
            prefix: if path.is_empty() { String::new() } else { format!("{path}.") },
        }
    }

    pub(crate) fn fault(&self, path: &str, why: impl std::fmt::Display) -> Fault {
        format!("{}{path}: {why}", self.prefix)
    }

    /// Takes the value at a dotted path. `None` if it is absent or null.
    pub(crate) fn take<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>, Fault> {
        let (mut value, mut walked) = (&mut self.left, self.prefix.clone());
        for key in path.split('.') {
            if !(value.is_object() || value.is_null()) {
                return Err(format!("{}: it must be a mapping", walked.trim_end_matches('.')));
            }
            let Some(next) = value.get_mut(key) else { return Ok(None) };
            (value, walked) = (next, format!("{walked}{key}."));
        }
        serde_json::from_value(value.take()).map_err(|error| self.fault(path, error))
    }

    pub(crate) fn or_default<T: DeserializeOwned + Default>(
        &mut self,
        path: &str,
    ) -> Result<T, Fault> {
        Ok(self.take(path)?.unwrap_or_default())
    }

    pub(crate) fn part(&mut self, path: &str) -> Result<Self, Fault> {
        Ok(Self::new(self.or_default(path)?, &format!("{}{path}", self.prefix)))
    }

    pub(crate) fn duration(&mut self, path: &str) -> Result<Option<Duration>, Fault> {
        let text = self
            .take::<Value>(path)?
            .map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
        text.map(|text| text.parse().map_err(|error| self.fault(path, error))).transpose()
    }

    /// The path of each value that has not been taken, to this depth.
    pub(crate) fn rest(&self, depth: usize) -> Vec<String> {
        fn walk(value: &Value, path: &str, depth: usize, found: &mut Vec<String>) {
            match value {
                _ if is_unset(value) => {}
                Value::Object(fields) if depth > 0 => {
                    for (key, own) in fields {
                        walk(own, &format!("{path}{}.", shorten(key)), depth - 1, found);
                    }
                }
                _ => found.push(path.trim_end_matches('.').into()),
            }
        }
        let mut found = Vec::new();
        walk(&self.left, &self.prefix, depth, &mut found);
        found
    }
}
