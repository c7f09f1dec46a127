//! Label selectors, from either of the forms that Kubernetes has for them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sexton_api::resource::is_label_pair;
use sexton_core::model;
use sexton_core::text::shorten;

use crate::fields::Fault;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Selector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: String,
    values: Option<Vec<String>>,
}

impl Selector {
    pub(crate) fn require(&mut self, key: &str, operator: &str, values: Vec<String>) {
        let labels = self.match_labels.get_or_insert_default();
        match (operator, values.as_slice()) {
            ("In", [value]) if !labels.contains_key(key) => {
                drop(labels.insert(key.into(), value.clone()))
            }
            _ => {
                let requirement = Requirement {
                    key: key.into(),
                    operator: operator.into(),
                    values: Some(values),
                };
                self.match_expressions.get_or_insert_default().push(requirement);
            }
        }
    }

    /// What both select.
    pub(crate) fn and(mut self, other: Self) -> Self {
        for (key, value) in other.match_labels.into_iter().flatten() {
            self.require(&key, "In", vec![value]);
        }
        self.match_expressions
            .get_or_insert_default()
            .extend(other.match_expressions.into_iter().flatten());
        self
    }

    /// Reads what `kubectl -l` takes, but for `<` and `>`.
    pub(crate) fn parse(text: &str) -> Result<Self, Fault> {
        let (mut selector, mut is_in_a_list) = (Self::default(), false);
        let terms = text.split(|c| {
            is_in_a_list = c == '(' || is_in_a_list && c != ')';
            c == ',' && !is_in_a_list
        });
        for term in terms.map(str::trim).filter(|_| !text.trim().is_empty()) {
            let (key, operator, values) = split(term);
            let values: Vec<_> = values.into_iter().map(|it| it.trim().to_owned()).collect();
            if !(is_label_pair(key.trim(), "") && values.iter().all(|it| is_label_pair("a", it))) {
                return Err(format!(
                    "{:?} is not a label selector that Sexton has a form for",
                    shorten(text)
                ));
            }
            selector.require(key.trim(), operator, values);
        }
        Ok(selector)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.match_labels.iter().flatten().next().is_none()
            && self.match_expressions.iter().flatten().next().is_none()
    }
}

/// Reads a label selector as `kubectl -l` takes it.
pub fn parse_selector(text: &str) -> Result<model::Selector, String> {
    let Selector { match_labels, match_expressions } = Selector::parse(text)?;
    let labels = match_labels
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.into(), model::Requirement::In(vec![value.into()])));
    let expressions =
        match_expressions.into_iter().flatten().map(|Requirement { key, operator, values }| {
            let values = values.into_iter().flatten().map(Into::into).collect();
            let requirement = match operator.as_str() {
                "In" => model::Requirement::In(values),
                "NotIn" => model::Requirement::NotIn(values),
                "Exists" => model::Requirement::Exists,
                _ => model::Requirement::DoesNotExist,
            };
            (key.into(), requirement)
        });
    Ok(model::Selector(labels.chain(expressions).collect()))
}

fn split(term: &str) -> (&str, &'static str, Vec<&str>) {
    if let Some((head, values)) = term.strip_suffix(')').and_then(|it| it.split_once('(')) {
        return match head.trim().rsplit_once(char::is_whitespace) {
            Some((key, "in")) => (key, "In", values.split(',').collect()),
            Some((key, "notin")) => (key, "NotIn", values.split(',').collect()),
            _ => (term, "Exists", Vec::new()),
        };
    }
    let signs = [("!=", "NotIn"), ("==", "In"), ("=", "In")];
    let pair = signs.into_iter().find_map(|(sign, operator)| {
        term.split_once(sign).map(|(key, value)| (key, operator, vec![value]))
    });
    pair.unwrap_or_else(|| {
        term.strip_prefix('!')
            .map_or((term, "Exists", Vec::new()), |key| (key, "DoesNotExist", Vec::new()))
    })
}
