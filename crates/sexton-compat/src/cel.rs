//! Writing expressions, for what the other tools match to the letter and a rule's fields match more loosely.

use serde_json::Value;

pub(crate) fn text(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_graphic() && !"'\\".contains(c));
    if is_plain { format!("'{text}'") } else { Value::from(text).to_string() }
}

pub(crate) fn list(words: &[impl AsRef<str>]) -> String {
    format!("[{}]", words.iter().map(|it| text(it.as_ref())).collect::<Vec<_>>().join(", "))
}

pub(crate) fn any(clauses: &[String]) -> String {
    if let [only] = clauses { only.clone() } else { format!("({})", clauses.join(" || ")) }
}

/// `None` if there is nothing to test.
pub(crate) fn all(clauses: &[String]) -> Option<String> {
    (!clauses.is_empty()).then(|| clauses.join(" && "))
}

/// `test` is about the container `c`.
pub(crate) fn any_container(with_init: bool, test: &str) -> String {
    let containers = if with_init {
        "(pod.status.containerStatuses + pod.status.initContainerStatuses)"
    } else {
        "pod.status.containerStatuses"
    };
    format!("{containers}.exists(c, {test})")
}

/// `state` is `waiting` or `terminated`. No word may be empty.
pub(crate) fn container_is(state: &str, words: &[String]) -> String {
    format!("c.state.?{state}.?reason.orValue('') in {}", list(words))
}

pub(crate) fn container_reason(with_init: bool, words: &[String]) -> String {
    let states = ["waiting", "terminated"].map(|state| container_is(state, words));
    any_container(with_init, &states.join(" || "))
}

/// No word may be empty.
pub(crate) fn pod_reason(words: &[String]) -> String {
    format!("pod.status.?reason.orValue('') in {}", list(words))
}

/// `map` is `labels` or `annotations`.
pub(crate) fn has_key(map: &str, key: &str) -> String {
    format!("pod.metadata.{map}[?{}].hasValue()", text(key))
}

pub(crate) fn has_value(map: &str, key: &str, values: &[String]) -> String {
    format!("({} && pod.metadata.{map}[{}] in {})", has_key(map, key), text(key), list(values))
}
