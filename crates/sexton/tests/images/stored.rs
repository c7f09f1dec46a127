//! What a release has stored must open whole in every later one. Never edit these files: add one
//! for each new format version.

use serde_json::{Value, json};
use sexton_api::resource::image_run;
use sexton_api::state::Stored;
use sexton_api::worker::{Order, report};
use sexton_core::image::{ImageLedger, ImagePolicy, Sightings};

use super::{UNUSED, checked, policy};
use crate::support::cri::{Cri, Image};

fn stored(part: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("stored/version-1.json")).unwrap()[part].take()
}

fn rewritten<T: Stored>(part: &str) -> Value {
    let config_map = json!({"data": {T::KEY: stored(part).to_string()}});
    let read = T::from_config_map(&serde_json::from_value(config_map).unwrap()).unwrap();
    serde_json::from_str(&read.to_config_map("").data.unwrap()[T::KEY]).unwrap()
}

#[test]
fn version_1_of_what_image_runs_keep_in_the_cluster_opens_whole() {
    assert_eq!(rewritten::<ImageLedger>("ledger"), stored("ledger"));
    assert_eq!(rewritten::<Sightings>("use"), stored("use"));
    assert_eq!(image_run::encode(&image_run::decode(&stored("run")).unwrap(), "9"), stored("run"));
    let report = report::decode(&stored("report").to_string()).unwrap();
    assert_eq!(report::encode(&report), stored("report").to_string());
    let (order, read, file) = Order::decode(&stored("order").to_string()).unwrap();
    assert_eq!(
        (
            order.time_limit().to_string(),
            ImagePolicy::longest_idle(&read).unwrap().to_string(),
            file.config.state_dir()
        ),
        ("10m".into(), "1d".into(), "/data/sexton")
    );
    // With another revision, an upgrade would run every unscheduled policy again.
    assert_eq!(checked(&policy(UNUSED))[0].revision(), "4d5223f0b0844d52");
}

#[test]
fn version_1_of_a_nodes_record_opens_whole() {
    let cri = Cri::with(&[]);
    let image = |digit: &str, tags| Image { id: digit.repeat(64), tags, ..Image::default() };
    cri.state().images = vec![image("1", vec!["r.test/used:1".into()]), image("2", Vec::new())];
    let file = cri.dir().join("state/image-use.json");
    std::fs::create_dir(cri.dir().join("state")).unwrap();
    std::fs::write(&file, stored("nodeRecord").to_string()).unwrap();
    let pruned =
        cri.images("prune", "rules: [{unusedFor: 5000w}], allow: [LocalImage]").ok().json();
    let since = |index: usize| pruned["decisions"][index]["clock"]["since"].clone();
    assert_eq!([since(0), since(1)], ["2026-12-02T02:00:00Z", "2026-12-20T02:00:00.5Z"]);
    assert_eq!(std::fs::read_to_string(file).unwrap(), stored("nodeRecord").to_string());
}
