//! `sexton import` itself: its inputs, its refusals, and the live cluster.

use std::fs;

use fastrand::Rng;
use lab::Lab;
use serde_json::{Value, json};
use sexton_api::input::SourceFile;
use sexton_compat::import::Document;

use super::{descheduler_policy, reaper_deployment};
use crate::support::command::offline;
use crate::support::import::import;
use crate::support::repository;
use crate::support::sandbox::{Sandbox, until};

fn examples() -> Vec<String> {
    let files = fs::read_dir(repository().join("examples/import")).unwrap();
    let mut texts: Vec<_> =
        files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    texts.sort();
    assert_eq!(texts.len(), 5);
    texts
}

#[test]
fn unrelated_documents_are_skipped_with_a_note_and_names_never_clash() {
    let (reaper, service) =
        (reaper_deployment("MAX_DURATION=1h"), "{kind: Service, metadata: {name: web}}");
    let ran =
        import(&format!("{reaper}\n---\n{service}\n---\n{reaper}")).says("skipped the Service web");
    let names = ran.resources().into_iter().map(|it| it["metadata"]["name"].clone());
    assert_eq!(names.collect::<Value>(), json!(["reaper", "reaper-2"]));
    let placed = |namespace| {
        reaper.to_string().replace(
            r#"{"name":"reaper"}"#,
            &json!({"name": "reaper", "namespace": namespace}).to_string(),
        )
    };
    let names = import(&format!("{}\n---\n{}", placed("b"), placed("a"))).resources().into_iter();
    assert_eq!(
        names.map(|it| it["metadata"]["name"].clone()).collect::<Value>(),
        json!(["b-reaper", "a-reaper"])
    );
    offline(&["import", "-"], service).fails(2, "found no configuration");
    assert_eq!(
        offline(&["import", "-"], format!("{reaper}\n---\na: [")).fails(2, "error").stdout,
        ""
    );
}

#[test]
fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
    for text in examples() {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let clean = import(&text);
        assert_ne!(clean.resources().len(), 0);
        for saved in [windows.into_bytes(), wide] {
            assert_eq!(offline(&["import", "-", "-o", "json"], saved).ok().stdout, clean.stdout);
        }
    }
}

fn pointers(value: &Value, path: &str, found: &mut Vec<String>) {
    let fields =
        value.as_object().into_iter().flatten().map(|(key, it)| (key.replace('/', "~1"), it));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
    for (key, own) in fields.chain(items) {
        pointers(own, &format!("{path}/{key}"), found);
    }
    found.push(path.into());
}

#[test]
fn a_value_of_the_wrong_sort_anywhere_gives_an_error_or_valid_output() {
    let odd = json!([null, "", "x'\\\n", -1, 1e30, true, [], [null], [""], {}, {"a": []}]);
    let mut rng = Rng::with_seed(7);
    for text in examples() {
        let documents = Document::all_in(&SourceFile { name: "test".into(), text }).unwrap();
        for (index, document) in documents.iter().enumerate() {
            let mut places = Vec::new();
            pointers(&document.value, "", &mut places);
            for place in &places {
                for value in rng.choose_multiple(odd.as_array().unwrap(), 4) {
                    let mut changed = documents.clone();
                    *changed[index].value.pointer_mut(place).unwrap() = value.clone();
                    let list = json!({"kind": "List", "items": sexton_compat::import::import(changed).resources});
                    let loaded = sexton_api::resource::load(
                        &fixtures::world::source(&list.to_string()),
                        None,
                    );
                    assert!(!loaded.has_errors(), "{place} = {value}: {:?}", loaded.diagnostics);
                }
            }
        }
    }
}

#[test]
fn the_live_cluster_imports_once_for_each_tool_and_the_api_server_takes_the_output() {
    let mut sandbox = Sandbox::alone(Lab::builder());
    sandbox.install(&[]);
    let reaper = reaper_deployment("POD_STATUSES=Evicted");
    sandbox.create("apps/v1", "Deployment", "reaper", reaper);
    let policy = descheduler_policy("RemoveFailedPods", &json!({}), &json!({}));
    sandbox.create(
        "v1",
        "ConfigMap",
        "descheduler",
        json!({"data": {"policy.yaml": policy.to_string()}}),
    );
    until("the reaper's own pod", || sandbox.names().len() == 1);
    sandbox.dead_pod("dead");

    let found = sandbox.sexton(&["import", "--from-cluster"]).ok().stdout;
    let applied = sandbox.kubectl(&["apply", "-f", "-", "-o", "name"], &found).ok().stdout;
    assert_eq!(
        applied,
        "clusterpodpolicy.sexton.dev/reaper\nclusterpodpolicy.sexton.dev/descheduler-own-failed\n"
    );
    let ran = sandbox.sexton(&["run", "--once", "--ignore-schedule", "-o", "json"]).ok();
    assert_eq!(ran.decisions(&["name", "policy", "outcome"]), ["dead reaper DryRun"]);
    assert!(sandbox.has("dead"));
    sandbox
        .kubectl(&["apply", "-f", "-"], &offline(&["import", "examples/import"], "").ok().stdout)
        .ok();

    sandbox.act_as("nobody");
    assert_eq!(
        sandbox.sexton(&["import", "--from-cluster"]).fails(1, "cannot read deployments").stdout,
        ""
    );
}
