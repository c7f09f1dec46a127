//! A type's schema, in the form that Kubernetes takes, with nothing allowed to be empty.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

const MOST_ITEMS: u64 = 1000;
const MOST_CHARACTERS: u64 = 4096;

pub(super) fn plain<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|it| it.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    visit(&mut schema, &mut tidy);
    schema
}

pub(super) fn strict<T: JsonSchema>() -> Value {
    let mut schema = plain::<T>();
    visit(&mut schema, &mut forbid_emptiness);
    schema
}

/// Calls `change` on a schema and then on every schema inside it.
pub(super) fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(schema) = schema.as_object_mut() else { return };
    change(schema);
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| visit(field, change));
            }
            ("items" | "additionalProperties", inner) => visit(inner, change),
            _ => {}
        }
    }
}

fn tidy(schema: &mut Map<String, Value>) {
    // An optional value with no `type` of its own comes as "that, or null".
    if let Some(Value::Array(choices)) = schema.shift_remove("anyOf")
        && let Some(Value::Object(choice)) = choices.into_iter().next()
    {
        schema.extend(choice);
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    let least = match schema.shift_remove("format").as_ref().and_then(Value::as_str) {
        Some("uint32") => Some(0),
        Some("int32") => Some(i32::MIN),
        Some(kept @ ("date-time" | "duration")) => {
            schema.insert("format".into(), kept.into()).and(None)
        }
        _ => None,
    };
    if let Some(least) = least {
        schema.entry("minimum").or_insert(least.into());
        schema.entry("maximum").or_insert(i32::MAX.into());
    }
    schema.retain(|keyword, value| {
        !matches!(
            (keyword.as_str(), value),
            ("$schema" | "title" | "nullable" | "default", _)
                | ("additionalProperties", Value::Bool(_))
        )
    });
}

fn forbid_emptiness(schema: &mut Map<String, Value>) {
    let bounds: &[(&str, u64)] = match schema.get("type").and_then(Value::as_str) {
        _ if schema.contains_key("x-kubernetes-int-or-string") => {
            &[("minLength", 1), ("maxLength", 64)]
        }
        Some("object") => &[("minProperties", 1), ("maxProperties", MOST_ITEMS)],
        Some("array") => &[("minItems", 1), ("maxItems", MOST_ITEMS)],
        Some("string") if !schema.contains_key("enum") => {
            &[("minLength", 1), ("maxLength", MOST_CHARACTERS)]
        }

        _ => &[],
    };
    for (keyword, bound) in bounds {
        schema.entry(*keyword).or_insert((*bound).into());
    }
}
