//! `sexton test`, and the schemas for editors.

use fixtures::objects::{ago, pod};
use fixtures::yard::node;
use fixtures::{budget, policy};
use serde_json::json;
use tempfile::TempDir;

use super::{folder, within};
use crate::support::command::offline;

fn with_a_test(spec: &str) -> TempDir {
    let resources = policy("rules: [{name: old, olderThan: 2d}]")
        + &budget("limits: [{max: 0, schedule: '0 0 * * sat', duration: 2d}]");
    let test = format!(
        "kind: PolicyTest\nmetadata: {{name: weekend}}\nspec:\n  files: [../../policies]\n  snapshots: [../../objects.json]\n  at: '2026-12-26T12:00:00Z'\n{spec}\n"
    );
    let files = [
        ("policies/p.yaml", &*resources),
        ("tests/freeze/t.yaml", &test),
        ("tests/chart.yaml", "{{ not: [yaml"),
    ];
    folder(&files, [pod("web-0").into(), pod("web-1").born(ago("1h")).into(), node("a0")])
}

#[test]
fn each_expectation_holds_or_says_what_there_is_instead() {
    let table = [
        (
            "{pod: shop/web-0, verdict: Defer, reason: Budget, policy: p, rule: old, action: Evict, dryRun: false}",
            None,
        ),
        ("{pod: shop/web-1, verdict: Wait}", None),
        ("{node: a0, verdict: None}", None),
        (
            "{pod: shop/web-0, verdict: Remove}",
            Some("t.yaml:8: pod shop/web-0: expected Remove; got Defer"),
        ),
        (
            "{pod: shop/web-0, verdict: Defer, reason: Paused}",
            Some("expected Defer, reason Paused; got Defer"),
        ),
        ("{pod: shop/web-0, verdict: None}", Some("expected None")),
        (
            "{pod: shop/wbe-0, verdict: None}",
            Some("it is not in the snapshot; did you mean shop/web-0?"),
        ),
        ("{node: worker-3, verdict: None}", Some("it is not in the snapshot")),
        ("{pod: shop/web-0, verdict: None, policy: absent}", Some("there is no policy absent")),
    ];
    for (expected, failure) in table {
        let ran = within(&with_a_test(&format!("  expect:\n    - {expected}")), "test tests");
        assert_eq!(ran.code, Some(failure.map_or(0, |_| 1)), "{expected}: {ran:?}");
        assert!(ran.stdout.contains(failure.unwrap_or("PASS")), "{ran:?}");
    }
}

#[test]
fn a_test_that_could_check_nothing_is_an_error() {
    for (spec, words) in [
        ("  expect: []", "it is empty"),
        ("  expect: [{pod: web-0, verdict: None}]", "a pod needs its namespace"),
        ("  expect: [{verdict: None}]", "either a `pod` or a `node`"),
        ("  expect: [{node: a0, verdict: None, reason: Keep}]", "no judgement to describe"),
        ("  expect: [{node: a0, verdikt: None}]", "did you mean `verdict`?"),
    ] {
        within(&with_a_test(spec), "test tests").fails(2, words);
    }
    let folder = with_a_test("  expect: [{node: a0, verdict: None}]");
    within(&folder, "test policies").fails(2, "there is no PolicyTest in policies");
    std::fs::remove_file(folder.path().join("objects.json")).unwrap();
    assert!(
        within(&folder, "test tests").fails(2, "could not be run").stdout.contains("cannot read")
    );
}

#[test]
fn junit_has_a_case_for_each_expectation_and_keeps_text_as_text() {
    let folder =
        with_a_test("  expect: [{node: a0, verdict: None}, {node: \"<&\\\"\\e\", verdict: None}]");
    let xml =
        within(&folder, "test tests/freeze/t.yaml -o junit").fails(1, "1 of 1 tests failed").stdout;
    for part in [
        r#"tests="2" failures="1" errors="0""#,
        r#"name="node &lt;&amp;&quot;\u{1b}""#,
        r#"<failure message="it is not in the snapshot"/>"#,
    ] {
        assert!(xml.contains(part), "{xml}");
    }
}

#[test]
fn a_schema_closes_each_mapping_and_has_nothing_of_kubernetes_own() {
    let whole = offline(&["schema"], "").ok().stdout;
    assert!(!whole.contains("x-kubernetes") && !whole.contains("nullable"));
    let spec = offline(&["schema", "podpolicy"], "").ok().json()["properties"]["spec"].take();
    let wait = &spec["properties"]["rules"]["items"]["properties"]["for"];
    assert_eq!(
        json!([spec["additionalProperties"], wait["type"], wait["maximum"]]),
        json!([false, ["string", "integer"], 0])
    );
}

#[test]
fn a_node_that_cannot_be_judged_is_not_said_to_match_nothing() {
    let folder = with_a_test("  namespace: shop\n  expect: [{node: a0, verdict: None}]");
    let nodes = "apiVersion: sexton.dev/v1alpha1\nkind: NodePolicy\nmetadata: {name: old}\nspec: {expireAfter: 1d, provider: {cordon: {}}}";
    std::fs::write(folder.path().join("policies/n.yaml"), nodes).unwrap();
    let ran = within(&folder, "test tests").fails(2, "could not be run");
    assert!(ran.stdout.contains("no node can be judged"), "{ran:?}");
}
