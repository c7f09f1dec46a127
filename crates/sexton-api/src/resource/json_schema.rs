//! JSON Schemas for editors. They know the keys and their types, and `sexton validate` knows the rest.

use serde_json::{Map, Value, json};

use super::{Kind, policy_test, schema};
use crate::{API_VERSION, GROUP};

const DIALECT: &str = "http://json-schema.org/draft-07/schema#";

/// The kinds that have one.
pub fn kinds() -> impl Iterator<Item = &'static str> {
    Kind::ALL.into_iter().map(Kind::as_str).chain([policy_test::KIND])
}

/// That of a whole document of one kind, or else of any.
pub fn json_schema(kind: Option<&str>) -> Value {
    let is = |kind| json!({"properties": {"kind": {"const": kind}}, "required": ["kind"]});
    let mut schema = kind.map_or_else(
        || {
            let cases = kinds().map(|kind| json!({"if": is(kind), "then": of_a_document(kind)}));
            // A file may have other tools' objects too.
            let own = json!({
                "if": {"properties": {"apiVersion": {"pattern": format!("^{GROUP}/")}}, "required": ["apiVersion"]},
                "then": {"properties": {"kind": {"enum": kinds().collect::<Value>()}}},
            });
            json!({"type": "object", "required": ["kind"], "allOf": cases.chain([own]).collect::<Value>()})
        },
        of_a_document,
    );
    schema["$schema"] = DIALECT.into();
    schema["title"] = kind.unwrap_or("Sexton").into();
    schema
}

fn of_a_document(name: &str) -> Value {
    let mut document = Kind::named(name).map_or_else(schema::strict::<policy_test::Document>, |kind| {
        json!({
            "type": "object",
            "description": kind.spec_schema()["description"],
            "required": ["kind", "metadata", "spec"],
            "properties": {"metadata": {"type": "object", "required": ["name"]}, "spec": kind.spec_schema(), "status": {"type": "object"}},
        })
    });
    schema::visit(&mut document, &mut without_kubernetes);
    document["properties"]["apiVersion"] = json!({"const": API_VERSION});
    document["properties"]["kind"] = json!({"const": name});
    document
}

fn without_kubernetes(schema: &mut Map<String, Value>) {
    if schema.contains_key("x-kubernetes-int-or-string") {
        // The only number that is a duration is 0.
        schema.extend(schema.contains_key("type").then(|| ("maximum".into(), 0.into())));
        schema.insert("minimum".into(), 0.into());
        schema.insert("type".into(), json!(["string", "integer"]));
        schema.shift_remove("format");
    }
    if schema.contains_key("properties") {
        schema.insert("additionalProperties".into(), false.into());
    }
    schema.retain(|keyword, _| !keyword.starts_with("x-kubernetes-"));
}
