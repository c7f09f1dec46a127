//! Label selectors, wherever an object has one.

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::model::{self, Requirement};
use sexton_core::text::Text;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Selector {
    match_labels: Option<BTreeMap<Text, Text>>,
    match_expressions: Option<Vec<Expression>>,
}

#[derive(Debug, Clone, Deserialize)]
struct Expression {
    key: Text,
    operator: Operator,
    values: Option<Vec<Text>>,
}

#[derive(Debug, Clone, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

pub(super) fn encode_selector(selector: &model::Selector) -> Value {
    let expressions = selector.0.iter().map(|(key, it)| encode_requirement(key, it));
    json!({"matchExpressions": expressions.collect::<Value>()})
}

pub(super) fn encode_requirement(key: &str, requirement: &Requirement) -> Value {
    match requirement {
        Requirement::In(values) => json!({"key": key, "operator": "In", "values": values}),
        Requirement::NotIn(values) => json!({"key": key, "operator": "NotIn", "values": values}),
        Requirement::Exists => json!({"key": key, "operator": "Exists"}),
        Requirement::DoesNotExist => json!({"key": key, "operator": "DoesNotExist"}),
    }
}

impl From<Selector> for model::Selector {
    fn from(selector: Selector) -> Self {
        let labels = selector.match_labels.into_iter().flatten();
        let expressions = selector.match_expressions.into_iter().flatten().map(|it| {
            let requirement = match it.operator {
                Operator::In => Requirement::In(it.values.unwrap_or_default()),
                Operator::NotIn => Requirement::NotIn(it.values.unwrap_or_default()),
                Operator::Exists => Requirement::Exists,
                Operator::DoesNotExist => Requirement::DoesNotExist,
            };
            (it.key, requirement)
        });
        Self(
            labels
                .map(|(key, value)| (key, Requirement::In(vec![value])))
                .chain(expressions)
                .collect(),
        )
    }
}
