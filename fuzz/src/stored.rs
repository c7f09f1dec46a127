//! What Sexton itself has written, and Kubernetes' objects in JSON.

use std::fmt::Debug;

use serde_json::{Value, json};
use sexton_api::resource::image_run;
use sexton_api::state::{self, Stored};
use sexton_api::wire::{self, Encoded};
use sexton_api::worker::{self, report};
use sexton_core::history::History;
use sexton_core::image::{self, ImageLedger, Sightings};
use sexton_core::model::Resource;
use sexton_core::node::{NodeClocks, NodeLedger};
use sexton_core::pod::clocks::Clocks;
use sexton_core::pod::ledger::Ledger;

use crate::planning::{LOADED, NODES, everything, now, plan_with, read};

/// What a termination message holds.
const LONGEST_MESSAGE: usize = 4096;

/// A ConfigMap's name, a newline and its text. It reads the same once it is written again, and can be planned with.
pub(crate) fn state(input: &[u8]) {
    fn check<T: Stored + Debug>(name: &str, text: &str) {
        let mut config_map = state::empty_config_map(state::DEFAULT_NAMESPACE, T::NAME);
        config_map.data = Some([(T::KEY.into(), text.into())].into());
        let Some(Ok(record)) = (name == T::NAME).then(|| T::from_config_map(&config_map)) else {
            return;
        };
        assert_eq!(T::from_config_map(&record.to_config_map("")).as_ref(), Ok(&record));
        if let Some(mut snapshot) = read(&[NODES, &json!(config_map).to_string()]) {
            snapshot.settle(now());
            LOADED.with(|it| plan_with(&snapshot, it));
        }
    }
    let text = String::from_utf8_lossy(input);
    let Some((name, text)) = text.split_once('\n') else { return };
    check::<Ledger>(name, text);
    check::<Clocks>(name, text);
    check::<NodeLedger>(name, text);
    check::<NodeClocks>(name, text);
    check::<ImageLedger>(name, text);
    check::<Sightings>(name, text);
    check::<History>(name, text);
}

/// Whatever its text, a stored pause is a pause, and reads the same once it is written again.
pub(crate) fn pause(input: &[u8]) {
    let read = |text: String| {
        let mut config_map = state::empty_config_map("", state::CLUSTER_PAUSE);
        config_map.data = Some([(state::PAUSE_KEY.into(), text)].into());
        state::pauses_in(&config_map)
    };
    let pauses = read(String::from_utf8_lossy(input).into());
    assert_eq!(state::encode_pauses(pauses.all()).map(read), Some(pauses));
}

/// An image worker's order, its report, its record of use and an ImageRun read the same once they are written again.
pub(crate) fn worker(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Some(read) = report::decode(&text) {
        assert_eq!(report::decode(&report::encode(&read)).map(|it| it.count()), Some(read.count()));
        let brief = report::encode_briefly(&read);
        assert!(brief.len() <= LONGEST_MESSAGE, "{brief}");
        assert_eq!(report::decode(&brief).map(|it| it.count()), Some(read.count()));
    }
    if let Ok((order, ..)) = worker::Order::decode(&text) {
        let mut written = json!(order);
        written["version"] = 1.into();
        assert_eq!(
            worker::Order::decode(&written.to_string()).ok().map(|it| it.0.time_limit()),
            Some(order.time_limit())
        );
    }
    if let Ok(history) = serde_json::from_str::<image::History>(&text) {
        assert_eq!(serde_json::from_value(json!(history)).ok(), Some(history));
    }
    if let Some(run) =
        serde_json::from_str(&text).ok().and_then(|it: Value| image_run::decode(&it).ok())
    {
        let written = image_run::encode(&run, "1");
        assert_eq!(
            image_run::decode(&written).ok().map(|it| image_run::encode(&it, "1")),
            Some(written)
        );
    }
}

/// An object reads the same from a snapshot as it did from the API server.
pub(crate) fn object(input: &[u8]) {
    let (text, filter) = (String::from_utf8_lossy(input), everything());
    // The API server takes no pod and no template without one.
    let given: Value = serde_json::from_str(&text).unwrap_or_default();
    let has_its_containers = |written: &Value| {
        let places = ["/spec/containers/0", "/spec/template/spec/containers/0"];
        places.iter().all(|it| written.pointer(it).is_none() || given.pointer(it).is_some())
    };
    for resource in Resource::all() {
        let written = |text: &str| {
            wire::decode(resource, Encoded::Json(text), &filter).ok().map(|it| wire::encode(&it))
        };
        if let Some(first) = written(&text).filter(has_its_containers) {
            assert_eq!(written(&first.to_string()).as_ref(), Some(&first));
        }
    }
    let _ = wire::decode_node(Encoded::Json(&text), &filter);
}
