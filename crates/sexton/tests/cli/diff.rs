//! `sexton diff`, on a snapshot.

use fixtures::objects::{ago, pod, replicas};
use fixtures::{budget, policy};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{at_noon, folder};

fn changes(folder: &TempDir, line: &str) -> Vec<String> {
    let changes = at_noon(folder, &format!("diff -o json {line}")).ok().json()["changes"].take();
    let line = |it: &Value| {
        format!("{} {} {}", it["name"], it["before"]["reason"], it["after"]["reason"])
            .replace('"', "")
    };
    changes.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn it_lists_only_what_changes_with_new_removals_first() {
    let dead =
        |wait, status| policy(&format!("rules: [{{name: r, status: [{status}], for: {wait}}}]"));
    let pods = [
        ("a", "Evicted", "3h"),
        ("b", "Evicted", "90m"),
        ("c", "Evicted", "10m"),
        ("d", "Shutdown", "3h"),
    ];
    let files = [
        ("old.yaml", &*dead("2h", "Evicted, Shutdown")),
        ("new.yaml", &dead("1h", "Evicted")),
        ("none/.keep", ""),
    ];
    let folder =
        folder(&files, pods.map(|(name, reason, since)| pod(name).failed(reason, ago(since))));
    assert_eq!(
        changes(&folder, "-f new.yaml --against old.yaml"),
        ["b NotYetDue Matched", "d Matched null", "c NotYetDue NotYetDue"]
    );
    assert_eq!(
        changes(&folder, "-f new.yaml --against none"),
        ["a null Matched", "b null Matched", "c null NotYetDue"]
    );
    for (against, code) in [("old.yaml", 3), ("new.yaml", 0), ("absent.yaml", 2)] {
        assert_eq!(
            at_noon(&folder, &format!("diff -f new.yaml --against {against} --exit-code")).code,
            Some(code)
        );
    }
}

#[test]
fn a_budget_takes_the_place_of_the_one_of_its_name_and_leaves_the_policies() {
    let stored = |kind, name, spec| json!({"apiVersion": "sexton.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let resources = [
        stored("ClusterPodPolicy", "p", json!({"rules": [{"olderThan": "1d"}]})),
        stored("Budget", "b", json!({"target": "Pods", "limits": [{"max": 0}]})),
    ];
    let other = policy("rules: [{status: [Evicted]}]").replace("name: p", "name: q");
    let files = [("open.yaml", &*budget("limits: [{max: 5}]")), ("other.yaml", &other)];
    let folder = folder(&files, replicas("web", 2).into_iter().map(Value::from).chain(resources));
    assert_eq!(
        changes(&folder, "-f open.yaml"),
        ["web-0 Budget Matched", "web-1 Budget MaxUnavailable"]
    );
    assert_eq!(changes(&folder, "-f other.yaml --against open.yaml"), [] as [String; 0]);
    at_noon(&folder, "diff -f other.yaml").ok().says("the files do not have ClusterPodPolicy p");
}

#[test]
fn a_comment_is_short_and_has_no_markup_of_the_clusters() {
    let odd = pod("a`|@team<img>\n#").failed("Evicted", ago("1h"));
    let crowd = (0..3000).map(|index| pod(&format!("job-{index}")).failed("Evicted", ago("1h")));
    let folder = folder(&[("p.yaml", &policy("rules: [{status: [Evicted]}]"))], crowd.chain([odd]));
    let comment = at_noon(&folder, "diff -f p.yaml -o markdown").ok().stdout;
    assert!(
        comment.starts_with("**Sexton:** 3001 decisions would change")
            && comment.contains("And 2951 more"),
        "{comment}"
    );
    let events: Vec<_> =
        pulldown_cmark::Parser::new_ext(&comment, pulldown_cmark::Options::ENABLE_TABLES).collect();
    let with_the_name: Vec<_> =
        events.iter().filter(|it| format!("{it:?}").contains("@team")).collect();
    assert!(matches!(with_the_name[..], [pulldown_cmark::Event::Code(_)]), "{with_the_name:?}");
}

#[test]
fn a_changed_pod_policy_keeps_what_it_was_lent_and_any_other_privilege_is_named() {
    let pod_policy = |spec| json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "PodPolicy", "metadata": {"name": "p", "namespace": "shop", "generation": 1}, "spec": spec});
    let mut stored = pod_policy(json!({"action": "Delete", "rules": [{"olderThan": "3000d"}]}));
    stored["status"] = json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True", "reason": "Active", "message": "", "lastTransitionTime": ago("1h")}]});
    let sooner = pod_policy(json!({"action": "Delete", "rules": [{"olderThan": "1m"}]}));
    let wider = pod_policy(json!({"allow": ["Ownerless"], "rules": [{"olderThan": "1m"}]}));
    let folder = folder(
        &[("sooner.json", &sooner.to_string()), ("wider.json", &wider.to_string())],
        replicas("web", 2).into_iter().map(Value::from).chain([stored]),
    );
    assert_eq!(changes(&folder, "-f sooner.json")[0], "web-0 NotYetDue Matched");
    let comment = at_noon(&folder, "diff -f wider.json -o markdown").ok().stdout;
    assert!(comment.contains("pass --pod-policy-allow allow"), "{comment}");
}

#[test]
fn a_change_for_nodes_that_cannot_be_judged_is_not_called_no_change() {
    let nodes = "apiVersion: sexton.dev/v1alpha1\nkind: NodePolicy\nmetadata: {name: old}\nspec: {expireAfter: 1d, provider: {cordon: {}}}";
    let folder = folder(
        &[("n.yaml", nodes), ("none/.keep", "")],
        [pod("web-0").into(), fixtures::yard::node("a0")],
    );
    at_noon(&folder, "diff -f n.yaml --against none -n shop").fails(2, "cannot be compared");
    at_noon(&folder, "diff -f n.yaml --against n.yaml -n shop").ok();
}
