//! The readers of whole files, and the planners on what they accept.

use serde_json::Value;
use sexton_api::input::{SourceFile, documents};
use sexton_api::resource::policy_test::PolicyTest;
use sexton_api::resource::{self, ConfigFile, SchedulerConfig};
use sexton_api::snapshot::Snapshot;
use sexton_core::time::Duration;

use crate::planning::{CLUSTER, LOADED, everything, plan_with, source};

/// JSON is read as a JSON parser reads it, and YAML reads the same once it is written as JSON.
pub(crate) fn yaml(input: &[u8]) {
    let values = |text: String| {
        let read = documents(&SourceFile { name: "input".into(), text });
        read.ok().map(|all| all.into_iter().map(|it| it.1).collect::<Vec<_>>())
    };
    // A list's items are handed over as documents of their own.
    let is_whole = |it: &Value| it.is_object() && it.get("items").is_none();
    let Some(read) = source(input).and_then(|it| values(it.text)) else { return };
    if let Some(json) = serde_json::from_slice(input).ok().filter(is_whole) {
        assert!(matches!(&read[..], [only] if is_alike(only, &json)), "{read:?}");
    }
    for value in read.into_iter().filter(is_whole) {
        let again = values(value.to_string());
        assert!(
            again.is_none_or(|it| matches!(&it[..], [only] if is_alike(only, &value))),
            "{value}"
        );
    }
}

/// Parsers round the last digits of a number differently.
fn is_alike(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_alike(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_alike(a, b)))
        }
        _ => {
            a == b
                || a.as_f64()
                    .zip(b.as_f64())
                    .is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12 + f64::MIN_POSITIVE)
        }
    }
}

/// Whatever is accepted can be planned with.
pub(crate) fn policy(input: &[u8]) {
    let Some(source) = source(input) else { return };
    assert!(ConfigFile::read(&source).err().is_none_or(|it| !it.is_empty()));
    let loaded = resource::load(&[source], Some("seeds"));
    assert!(loaded.has_errors() || loaded.resources.iter().all(|it| it.resource.is_some()));
    CLUSTER.with(|snapshot| plan_with(snapshot, &loaded));
}

/// Whatever is accepted can be planned for.
pub(crate) fn snapshot(input: &[u8]) {
    if let Some(Ok(snapshot)) = source(input).map(|it| Snapshot::read(&[it], &everything())) {
        LOADED.with(|loaded| plan_with(&snapshot, loaded));
    }
}

/// No test is passed over, and each has something to check and something to check it on.
pub(crate) fn policy_test(input: &[u8]) {
    let Some(source) = source(input) else { return };
    let tests = match PolicyTest::read(&source) {
        Ok(tests) => tests,
        Err(errors) => return assert!(!errors.is_empty()),
    };
    let written = documents(&source).into_iter().flatten().map(|it| it.1);
    let written: Vec<_> = written.filter(|it| it["kind"] == "PolicyTest").collect();
    assert_eq!(tests.len(), written.len());
    for (test, written) in tests.iter().zip(written) {
        assert_eq!(
            Some(test.expectations.len()),
            written["spec"]["expect"].as_array().map(Vec::len)
        );
        assert!(!test.expectations.is_empty() && !test.snapshots.is_empty());
    }
}

/// Each extender that is accepted can be called.
pub(crate) fn scheduler(input: &[u8]) {
    // It would read the files that the input names.
    let Some(source) = source(input).filter(|it| !it.text.contains("File")) else { return };
    let config = match SchedulerConfig::read(&source) {
        Ok(config) => config,
        Err(errors) => return assert!(!errors.is_empty()),
    };
    for it in config.extenders {
        assert!(matches!(it.url_prefix.scheme_str(), Some("http" | "https")), "{it:?}");
        assert!(it.url_prefix.host().is_some_and(|it| !it.is_empty()), "{it:?}");
        assert!(it.http_timeout > Duration::ZERO, "{it:?}");
        assert!(it.prioritize_verb.is_none() || it.weight > 0, "{it:?}");
    }
}
