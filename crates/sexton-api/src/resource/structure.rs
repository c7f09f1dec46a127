//! Checks a value against the schemas that `schema` makes. A general validator would say what is
//! wrong, but not what was probably meant.

use serde_json::{Map, Value};
use sexton_core::text::{did_you_mean, shorten};

use super::problem::Problems;
use crate::input::Path;

const EMPTY_HELP: &str = "give it a value, or leave the key out";
/// The keys that people look for in a policy.
pub(super) const OF_A_BUDGET: [&str; 3] = ["onlyDuring", "limits", "groupBy"];

pub(super) fn check(value: &Value, schema: &Value, path: &Path, problems: &mut Problems) {
    let bound = |keyword| schema[keyword].as_u64().and_then(|it| usize::try_from(it).ok());
    let mut check_size = |size: usize, least, most| {
        if size < bound(least).unwrap_or(0) {
            problems.error(path, "it is empty", EMPTY_HELP);
        } else if let Some(most) = bound(most).filter(|most| size > *most) {
            problems.error(
                path,
                format!("its length is {size}, and the limit is {most}"),
                "shorten it",
            );
            return false;
        }
        true
    };
    let takes_numbers = schema["x-kubernetes-int-or-string"] == true;
    match (schema["type"].as_str(), value) {
        (_, Value::Null) => problems.error(path, "it has no value", EMPTY_HELP),
        (Some("object"), Value::Object(fields)) => {
            if check_size(fields.len(), "minProperties", "maxProperties") && !fields.is_empty() {
                check_fields(fields, schema, path, problems);
            }
        }
        (Some("array"), Value::Array(items)) => {
            if check_size(items.len(), "minItems", "maxItems") {
                for (index, item) in items.iter().enumerate() {
                    check(item, &schema["items"], &path.to(index), problems);
                }
            }
        }
        (Some("string"), Value::String(word)) if schema["enum"].is_array() => {
            let known =
                || schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            if !known().any(|known| known == word) {
                let message = format!("{:?} is not one of its values", shorten(word));
                problems.error(path, message, suggest(word, known()));
            }
        }
        (Some("string") | None, Value::String(text)) => {
            let length = if text.trim().is_empty() { 0 } else { text.chars().count() };
            check_size(length, "minLength", "maxLength");
        }
        (None, Value::Array(_)) if !takes_numbers => {
            let list =
                serde_json::json!({"type": "array", "minItems": 1, "items": {"type": "string"}});
            check(value, &list, path, problems);
        }
        (_, Value::Number(_)) if takes_numbers => {}
        // The field's own check knows what it may hold.
        (None, Value::Object(_)) if !takes_numbers => {}
        (Some("boolean"), Value::Bool(_)) => {}
        (Some(kind @ ("integer" | "number")), Value::Number(number))
            if kind == "number" || !number.is_f64() =>
        {
            let (least, most) = (&schema["minimum"], &schema["maximum"]);
            if number.as_f64() < least.as_f64()
                || most.is_number() && number.as_f64() > most.as_f64()
            {
                problems.error(
                    path,
                    format!("{number} is out of range"),
                    format!("use {least} to {most}"),
                );
            }
        }
        (wanted, value) => wrong_type(wanted, value, path, problems),
    }
}

fn check_fields(fields: &Map<String, Value>, schema: &Value, path: &Path, problems: &mut Problems) {
    let Some(known) = schema["properties"].as_object() else {
        for (key, value) in fields {
            check(value, &schema["additionalProperties"], &path.to(key.as_str()), problems);
        }
        return;
    };
    let names = || known.keys().map(String::as_str);
    let mut meant = Vec::new();
    for (key, value) in fields {
        let path = path.to(key.as_str());
        if let Some(schema) = known.get(key) {
            check(value, schema, &path, problems);
            continue;
        }
        meant.extend(did_you_mean(key, names()));
        let holder = known.iter().find(|(_, field)| {
            field["properties"].get(key).or(field["items"]["properties"].get(key)).is_some()
        });
        let help = match holder {
            Some((holder, _)) => format!("it belongs under `{holder}`: check the indentation"),
            None if OF_A_BUDGET.contains(&key.as_str()) && known.contains_key("dryRun") => format!(
                "it belongs in a Budget, which limits every policy: see `kubectl explain budget.spec.{key}`"
            ),
            None => suggest(key, names()),
        };
        problems.key_error(&path, "unknown key", help);
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    for missing in required.filter(|key| !fields.contains_key(*key) && !meant.contains(key)) {
        problems.error(path, format!("`{missing}` is missing"), "add it");
    }
}

pub(super) fn suggest<'a>(typed: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match did_you_mean(typed, known.clone()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.clone().next().is_none() => "write {}".into(),
        None => format!("use one of: {}", known.collect::<Vec<_>>().join(", ")),
    }
}

fn wrong_type(wanted: Option<&str>, value: &Value, path: &Path, problems: &mut Problems) {
    let found = match value {
        Value::Null => "nothing",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    };
    let (wanted, help) = match (wanted, value) {
        (Some("array"), Value::Object(_)) => ("a list", "start each entry with a dash".into()),
        (Some("array"), _) => ("a list", format!("write [{}]", shorten(&value.to_string()))),
        (Some("object"), _) => ("a mapping", "write key: value pairs".into()),
        (Some("boolean"), _) => ("true or false", "write true or false, without quotes".into()),
        (Some("integer"), _) => ("a whole number", "write digits only, without quotes".into()),
        (Some("number"), _) => ("a number", "write it like 0.25, without quotes".into()),
        (_, Value::Bool(_) | Value::Number(_)) => ("text", "put it in quotes".into()),
        _ => ("text", "write one value".into()),
    };
    problems.error(path, format!("it must be {wanted}, not {found}"), help);
}
