//! Watches of a test's own, which see each change that the API server stores.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use super::pool::Pool;

/// Each thing that was seen, and must never be.
pub(super) type Faults = Arc<Mutex<Vec<String>>>;

/// Follows a collection from now on, and calls `check` with all its objects after each change.
pub(super) fn observe(
    pool: &Pool,
    path: String,
    mut check: impl FnMut(&BTreeMap<String, Value>) + Send + 'static,
) {
    let (api, list) = (pool.lab.api().clone(), pool.lab.api().get(&path).unwrap());
    let uid = |object: &Value| object["metadata"]["uid"].as_str().unwrap().to_owned();
    let mut objects: BTreeMap<_, _> =
        list["items"].as_array().unwrap().iter().map(|it| (uid(it), it.clone())).collect();
    let mut version = list["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    thread::spawn(move || {
        while let Ok(events) =
            api.watch(&format!("{path}?resourceVersion={version}&timeoutSeconds=20"))
        {
            for mut event in events.flatten() {
                let object = event["object"].take();
                version = object["metadata"]["resourceVersion"].as_str().unwrap().into();
                if event["type"] == "DELETED" {
                    objects.remove(&uid(&object))
                } else {
                    objects.insert(uid(&object), object)
                };
                check(&objects);
            }
        }
    });
}
