//! Files as people really save them, and files past the limits.

use std::fs;

use fixtures::policy;
use serde_json::{Value, json};

use super::{AT, PODS, TIDY};
use crate::support::command::offline;
use crate::support::repository;

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn plan(policies: &str, snapshot: &str, input: impl AsRef<[u8]>) -> Value {
    let plan =
        offline(&["plan", "-f", policies, "--snapshot", snapshot, "--at", AT, "-o", "json"], input)
            .ok()
            .json();
    assert_eq!(plan["decisions"].as_array().unwrap().len(), 8);
    plan["decisions"].clone()
}

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let little_endian = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    vec![little_endian(&marked), big_endian, marked.into(), crlf.into(), text.trim_end().into()]
}

#[test]
fn a_policy_reads_the_same_however_it_was_saved() {
    let (text, clean) = (read(TIDY), plan(TIDY, PODS, ""));
    let object: Value = serde_saphyr::from_str(&text).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object]});
    let forms = [
        format!("# Aufräumen 🧹\n---\n---\n# nothing here\n---\n{text}\n...\n---\n"),
        format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: x}}\n---\n{text}"),
        text.replacen("for: 5m", "for: &short 5m", 1).replace("for: 5m", "<<: {for: *short}"),
        serde_saphyr::to_string(&list).unwrap(),
        serde_json::to_string_pretty(&object).unwrap().replace("  ", "\t"),
        list.to_string(),
    ];
    for bytes in encodings(&text).into_iter().chain(forms.map(String::into_bytes)) {
        assert_eq!(plan("-", PODS, &bytes), clean, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_snapshot_reads_the_same_however_it_was_saved() {
    let (text, clean) = (read(PODS), plan(TIDY, PODS, ""));
    let list: Value = serde_json::from_str(&text).unwrap();
    let items = list["items"].as_array().unwrap();
    let untyped = items
        .iter()
        .map(|it| json!({"metadata": it["metadata"], "spec": it["spec"], "status": it["status"]}));
    let typed_list =
        json!({"apiVersion": "v1", "items": untyped.collect::<Value>(), "kind": "PodList"});
    let forms = [
        serde_saphyr::to_string(&list).unwrap(),
        items
            .iter()
            .map(|item| serde_saphyr::to_string(item).unwrap())
            .collect::<Vec<_>>()
            .join("---\n"),
        items.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
        list["items"].to_string(),
        typed_list.to_string(),
        serde_saphyr::to_string(&typed_list).unwrap(),
        format!("{text}{}", json!({"apiVersion": "example.com/v1", "kind": "Pod", "items": 3})),
    ];
    for bytes in encodings(&text).into_iter().chain(forms.map(String::into_bytes)) {
        assert_eq!(plan(TIDY, "-", &bytes), clean, "{}", String::from_utf8_lossy(&bytes[..200]));
    }
}

#[test]
fn a_policy_means_what_kubectl_would_make_of_it() {
    let spec = policy("rules: [{status: [OutOfcpu], for: 0}], dryRun: yes");
    let plan = offline(&["plan", "-f", "-", "--snapshot", PODS, "-o", "json", "--at", AT], spec)
        .ok()
        .json();
    assert_eq!(
        (&plan["decisions"][0]["dryRun"], &plan["decisions"][0]["verdict"]),
        (&json!(true), &json!("Remove"))
    );
}

#[test]
fn a_damaged_snapshot_is_refused_at_its_place() {
    let text = read(PODS);
    for (input, message) in [
        (text[..text.len() / 2].to_owned(), "the file looks cut short"),
        (
            text.replacen("\"restartCount\": 4", "\"restartCount\": \"4\"", 1),
            "standard input:4:9: error: this Pod cannot be read",
        ),
        ("kind: Pod\nmetadata: {name: a, namespace: b}".into(), "no metadata.creationTimestamp"),
        ("NAME READY STATUS\nweb 1/1 Running\n".into(), "this is not a Kubernetes object"),
        (String::new(), "it holds no Kubernetes object"),
        (
            json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SnapshotInfo", "version": 99})
                .to_string(),
            "format version 99",
        ),
    ] {
        offline(&["plan", "-f", TIDY, "--snapshot", "-"], input).fails(2, message);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs = (1..12).fold("l0: &l0 [lol, lol]\n".to_owned(), |text, level| {
        format!("{text}l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9))
    });
    for flags in [["--snapshot", PODS, "-f"], ["-f", TIDY, "--snapshot"]] {
        let refuses = |path: &str, input: &[u8], message| {
            offline(&[&["plan"], &flags[..], &[path]].concat(), input).fails(2, message)
        };
        refuses("-", "[".repeat(100_000).as_bytes(), "deeper than the limit of 100");
        refuses("-", "{\"a\":".repeat(100_000).as_bytes(), "deeper than the limit of 100");
        refuses(
            "-",
            format!("a:\n  {}x", "- ".repeat(100_000)).as_bytes(),
            "deeper than the limit of 100",
        );
        refuses("-", laughs.as_bytes(), "aliases expand beyond the limit");
        refuses("-", b"a: b\n# caf\xe9\n", "standard input:2: this is not UTF-8 text");
        refuses("-", b"a\0:\0 \0b\0", "nor UTF-16 with a byte-order mark");
        let huge = tempfile::NamedTempFile::new().unwrap();
        huge.as_file().set_len(5 << 30).unwrap();
        refuses(huge.path().to_str().unwrap(), b"", "is larger than the limit of");
    }
}

#[test]
fn every_example_is_valid_and_raises_no_warning() {
    let ran = offline(&["validate", "-f", "examples/policies"], "").ok();
    assert_eq!(ran.stderr, "");
    assert!(
        ran.stdout.lines().count()
            >= fs::read_dir(repository().join("examples/policies")).unwrap().count()
    );
}

#[test]
fn the_objects_of_a_rendered_chart_are_skipped_with_one_note() {
    let object =
        |kind: &&str| format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: a}}}}\n");
    let notes = |kinds: &[&str]| {
        let input = read(TIDY) + &kinds.iter().map(object).collect::<String>();
        let said = offline(&["validate", "-f", "-"], input).ok().stderr.clone();
        said.lines()
            .filter_map(|it| Some(it.split_once("note: ")?.1.to_owned()))
            .collect::<Vec<_>>()
    };
    assert_eq!(notes(&["Service"]), ["skipped a Service, which is not Sexton's"]);
    assert_eq!(
        notes(&["Service", "Secret", "Service"]),
        ["skipped 3 objects that are not Sexton's, such as this Service"]
    );
}
