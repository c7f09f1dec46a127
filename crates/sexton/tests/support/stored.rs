//! Checking that what an earlier release stored loses nothing when it is read and written again.

use serde_json::Value;
use sexton_api::state::Stored;

/// A ConfigMap's data, parsed, and without the formats' versions.
pub(crate) fn content(config_map: &Value) -> Value {
    let data = config_map["data"].as_object().unwrap().iter().map(|(key, text)| {
        let mut parsed: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
        parsed.as_object_mut().unwrap().remove("version").unwrap();
        (key.clone(), parsed)
    });
    data.collect()
}

#[track_caller]
pub(crate) fn assert_opens_whole<T: Stored>(stored: &Value) -> T {
    let opened = T::from_config_map(stored).unwrap();
    let rewritten = opened.to_config_map("");
    assert_eq!(content(&rewritten), content(stored));
    let text = rewritten["data"][T::KEY].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(text).unwrap()["version"], T::VERSION);
    opened
}
