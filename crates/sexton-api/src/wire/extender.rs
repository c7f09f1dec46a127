//! What one of the scheduler's extenders answers.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use sexton_core::text::{Text, shorten};

/// The scheduler does not hold scores to their range of 0 to 10. This only keeps sums in bounds.
const MOST_SCORE: i64 = 1 << 16;

/// Each completes "the extender NAME".
#[derive(Debug, thiserror::Error)]
pub enum FilterError {
    #[error("answered with {0}")]
    Nonsense(String),
    #[error("failed: {0}")]
    Said(String),
}

/// The scheduler reads the keys of a reply in any letter case.
fn field<'a>(object: &'a Value, key: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(own, _)| own.eq_ignore_ascii_case(key)).map_or(&Value::Null, |(_, value)| value)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Those of `names` that it does not pass, each with the rest of a sentence about it.
pub fn refusals(
    reply: &Value,
    names: &[&Text],
    node_cache_capable: bool,
) -> Result<BTreeMap<Text, String>, FilterError> {
    if !reply.is_object() {
        return Err(FilterError::Nonsense("something that is not a filter's result".into()));
    }
    if let Some(error) = field(reply, "Error").as_str().filter(|it| !it.is_empty()) {
        return Err(FilterError::Said(shorten(error)));
    }
    let by_name = Some(field(reply, "NodeNames")).filter(|it| node_cache_capable && !it.is_null());
    let passed: HashSet<_> = if let Some(list) = by_name {
        items(list).filter_map(Value::as_str).collect()
    } else {
        let nodes = items(field(field(reply, "Nodes"), "items"));
        nodes.filter_map(|node| field(field(node, "metadata"), "name").as_str()).collect()
    };
    let offered: HashSet<_> = names.iter().map(|name| name.as_str()).collect();
    if let Some(stranger) = passed.difference(&offered).min().filter(|_| by_name.is_some()) {
        return Err(FilterError::Nonsense(format!(
            "the node {}, which it was not offered",
            shorten(stranger)
        )));
    }
    let reasons = [field(reply, "FailedAndUnresolvableNodes"), field(reply, "FailedNodes")];
    let refusals = names.iter().filter(|name| !passed.contains(name.as_str())).map(|name| {
        let why = reasons.iter().find_map(|it| it[name.as_str()].as_str());
        ((*name).clone(), why.map_or("refuses it".into(), |why| format!("refuses it: {why}")))
    });
    Ok(refusals.collect())
}

/// The score of each of `names` that has one.
pub fn scores(reply: &Value, names: &[&Text]) -> Vec<(Text, i64)> {
    let scores: BTreeMap<_, _> = items(reply)
        .filter_map(|it| field(it, "Host").as_str().zip(field(it, "Score").as_i64()))
        .collect();
    let scores = names.iter().filter_map(|name| {
        let score = scores.get(name.as_str()).filter(|score| **score != 0)?;
        Some(((*name).clone(), (*score).clamp(-MOST_SCORE, MOST_SCORE)))
    });
    scores.collect()
}
