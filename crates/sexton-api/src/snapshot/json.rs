//! Splitting JSON into objects without building them. Dumps are mostly JSON, and large.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::input::{Diagnostic, NESTING_LIMIT, Position, SourceFile};

/// What every object or list starts with.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a Kubernetes object")]
pub(super) struct Header<'a> {
    pub(super) api_version: Option<String>,
    pub(super) kind: Option<String>,
    #[serde(borrow)]
    pub(super) items: Option<&'a RawValue>,
}

/// Whether the text starts as JSON does. YAML in flow style leaves its keys unquoted.
pub(super) fn is_json(text: &str) -> bool {
    let is_space = |c: char| c.is_ascii_whitespace();
    let inside = text.trim_start_matches(|c| c == '[' || is_space(c)).strip_prefix('{');
    inside.is_some_and(|inside| inside.trim_start_matches(is_space).starts_with(['"', '}']))
        && !text.contains("\n---")
}

/// The top-level values of `source`, with a top-level array taken apart.
pub(super) fn documents(source: &SourceFile) -> Result<Vec<&RawValue>, Box<Diagnostic>> {
    if let Some(offset) = too_deep_at(&source.text) {
        let message = format!("the nesting is deeper than the limit of {NESTING_LIMIT}");
        return Err(Diagnostic::error(source, position_at(source, offset), message).into());
    }
    let mut documents = Vec::new();
    for value in serde_json::Deserializer::from_str(&source.text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| {
            let position = Position { line: error.line(), column: error.column().max(1) };
            let message = format!("this is not valid JSON: {}", without_position(&error));
            let help = error.is_eof().then(|| "the file looks cut short".to_owned());
            Diagnostic::error(source, position, message).with_help(help)
        })?;
        documents.extend(serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]));
    }
    Ok(documents)
}

/// Where a value that was borrowed from `source` starts.
pub(super) fn position_of(source: &SourceFile, value: &RawValue) -> Position {
    position_at(source, value.get().as_ptr().addr().saturating_sub(source.text.as_ptr().addr()))
}

fn position_at(source: &SourceFile, offset: usize) -> Position {
    let before = source.text.get(..offset).unwrap_or_default();
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    Position { line: before.split('\n').count(), column: before[line_start..].chars().count() + 1 }
}

/// serde_json ends each message with a position, which is relative to what it was given.
pub(super) fn without_position(error: &dyn ToString) -> String {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    message.chars().take(200).collect()
}

/// serde_json bounds only the depth of what it builds, not of what it skips.
fn too_deep_at(text: &str) -> Option<usize> {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    text.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > NESTING_LIMIT
    })
}
