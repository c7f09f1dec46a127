use fixtures::objects::{ago, pod};
use fixtures::policy;
use serde_json::{Value, json};

use super::{AT, PODS, TIDY};
use crate::support::command::offline;

#[test]
fn a_decision_has_the_promised_fields_in_json_and_yaml() {
    let args = ["plan", "-f", TIDY, "--snapshot", PODS, "--at", AT, "-o"];
    let plan = offline(&[&args[..], &["json"]].concat(), "").ok().json();
    let uid = &plan["decisions"][1]["uid"];
    assert_eq!(uid.as_str().unwrap().len(), 36);
    assert_eq!(plan["at"], AT);
    assert_eq!(
        plan["decisions"][1],
        json!({
            "kind": "Pod", "namespace": "seeds", "name": "evicted", "uid": uid, "node": "real-1",
            "workload": {"kind": "Pod", "name": "evicted"},
            "policy": "tidy", "policyKind": "ClusterPodPolicy", "rule": "evicted", "action": "Delete", "dryRun": false,
            "verdict": "Wait", "reason": "NotYetDue", "message": "in this state for 3m58s, limit 5m",
            "notBefore": "2026-12-25T10:08:02Z",
            "clock": {
                "field": "status", "since": "2026-12-25T10:03:02Z", "source": "finishedAt of container app",
                "wait": "5m", "unrecorded": false,
            },
            "alsoMatched": [],
        })
    );
    let yaml = offline(&[&args[..], &["yaml"]].concat(), "").ok().stdout;
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), plan);
}

#[test]
fn explain_names_the_timestamp_and_agrees_with_plan() {
    let flags = ["-f", "examples/policies", "--snapshot", PODS, "--at", AT];
    let text =
        offline(&[&["explain", "pod/evicted", "-n", "seeds"], &flags[..]].concat(), "").ok().stdout;
    assert!(
        text.contains(
            "status counts from 2026-12-25T10:03:02Z (finishedAt of container app), plus 5m"
        ),
        "{text}"
    );
    assert!(text.contains("scope.ownerKinds leaves it out"), "{text}");
    let plan = offline(&[&["plan", "-o", "json"], &flags[..]].concat(), "").ok().json();
    for decision in plan["decisions"].as_array().unwrap() {
        let args = ["explain", "pod", decision["name"].as_str().unwrap(), "-o", "json"];
        assert_eq!(
            offline(&[&args[..], &flags].concat(), "").ok().json()["decisions"],
            json!([decision])
        );
    }
    offline(&[&["explain", "pod/evictd"], &flags[..]].concat(), "")
        .fails(1, "did you mean evicted?");
}

#[test]
fn text_from_a_cluster_or_a_file_cannot_steer_the_terminal() {
    let nasty = "\u{1b}]0;x\u{7}\u{9b}2J\r\nfake\u{202e}";
    let pods = Value::from(
        pod(nasty)
            .annotated("sexton.dev/keep", nasty)
            .owned_by(nasty, nasty)
            .failed(nasty, ago("1d")),
    );
    let flags = ["-f", TIDY, "--snapshot", "-", "--at", "2027-01-01T00:00:00Z"];
    for ran in [
        offline(&[&["plan"], &flags[..]].concat(), pods.to_string()).ok(),
        offline(&[&["explain", "pod", nasty], &flags[..]].concat(), pods.to_string()).ok(),
        offline(
            &["validate", "-f", "-"],
            policy(&format!("{}: 1", json!(nasty).to_string().replace('\u{9b}', ""))),
        ),
    ] {
        let all = ran.stdout + &ran.stderr;
        assert!(all.contains("\\u{1b}]0;x"), "{all}");
        assert!(
            !all.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}'])
                && !all.contains("\nfake"),
            "{all:?}"
        );
    }
}

#[test]
fn every_command_has_help_with_examples() {
    let help = offline(&["--help"], "").ok().stdout;
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"plan"));
    for command in commands.into_iter().filter(|it| !["", "help"].contains(it)) {
        assert!(offline(&[command, "--help"], "").ok().stdout.contains("Examples:"), "{command}");
    }
    assert!(offline(&["completions", "bash"], "").ok().stdout.contains("--snapshot"));
}
