//! CEL expressions, and the regular expressions in them.

use serde_json::json;
use sexton_core::expression::{Expression, ExpressionError, NamePattern};

use crate::planning::{CLUSTER, load, plan_with};

/// One that is accepted can be run, and no pod matches both it and its negation.
pub(crate) fn expression(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if Expression::about_a_node(&text).is_ok() {
        let loaded =
            load("NodePolicy", &json!({"drift": {"expression": text}, "provider": {"cordon": {}}}));
        CLUSTER.with(|it| plan_with(it, &loaded));
    }
    if Expression::new(&text).is_ok() {
        let [matched, others] = [text.to_string(), format!("!({text}\n)")].map(|expression| {
            let loaded = load("ClusterPodPolicy", &json!({"rules": [{"expression": expression}]}));
            CLUSTER.with(|it| plan_with(it, &loaded))
        });
        assert!(matched.iter().all(|it| !others.contains(it)), "{matched:?} and {others:?}");
    }
}

/// One is valid by itself exactly if it is in an expression, and there it can be run.
pub(crate) fn pattern(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let source = format!("pod.metadata.name.matches({})", json!(text));
    let alone = text.parse::<NamePattern>();
    match Expression::new(&source) {
        Ok(_) => assert!(alone.is_ok(), "{alone:?}"),
        Err(ExpressionError::Invalid(why)) => assert!(alone.is_err(), "{why}"),
        Err(_) => {}
    }
    expression(source.as_bytes());
}
