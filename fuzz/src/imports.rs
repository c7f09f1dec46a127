//! Other tools' configurations.

use serde_json::json;
use sexton_api::resource;
use sexton_compat::import::Document;
use sexton_compat::parse_selector;
use sexton_compat::reaper::{Environment, Log, Settings};

use crate::planning::{now, source, sources};

/// All that comes out is valid, and removes nothing.
pub(crate) fn import(input: &[u8]) {
    let Some(Ok(documents)) = source(input).map(|it| Document::all_in(&it)) else { return };
    for made in sexton_compat::import::import(documents).resources {
        let loaded = resource::load(&sources(&[&made.to_string()]), None);
        assert!(!loaded.has_errors(), "{made}: {:?}", loaded.diagnostics);
        assert!(made["kind"] == "Budget" || made["spec"]["dryRun"] == true, "{made}");
    }
}

fn import_container(kind: &str, container: &serde_json::Value) {
    let spec = json!({"template": {"spec": {"containers": [container]}}});
    let workload =
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    import(workload.to_string().as_bytes());
}

/// The same of kured's flags, one to a line.
pub(crate) fn kured(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let flags: Vec<_> = text.lines().collect();
    import_container(
        "DaemonSet",
        &json!({"name": "kured", "image": "kured:1.23.0", "args": flags}),
    );
}

/// The same of pod-reaper's variables, one to a line. What the drop-in accepts, it can run with.
pub(crate) fn reaper(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let pairs = text.lines().filter_map(|it| it.split_once('='));
    let environment: Environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    let variables: Vec<_> =
        environment.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    import_container(
        "Deployment",
        &json!({"name": "a", "image": "target/pod-reaper:2.14.0", "env": variables}),
    );
    Log::read(&environment, now());
    let Ok(settings) = Settings::read(&environment) else { return };
    assert!(parse_selector(&settings.label_selector()).is_ok(), "{settings:?}");
    assert!(settings.cycles().ok().is_none_or(|it| it.next(now(), now()) > now()));
    assert!(settings.policy().err().is_none_or(|it| !it.to_string().is_empty()));
}
