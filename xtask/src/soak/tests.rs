//! The checker on logs that are made up to break one rule each, and on their sound twins.

use std::time::Duration;

use clap::ValueEnum;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::audit::{Audit, CHURN, SEXTON};
use super::census::{HALF_DONE, STILL_THERE};
use super::check::{GROWING, OVER_A_LIMIT, UNJUDGED, UNMATCHED, Verdict, check};
use super::rules::{DEPLOYMENTS, KEEP, KEPT_NODE, LEAVING, NODES, Rules, TTL};
use super::sabotage::Sabotage;

fn at(second: i64) -> String {
    (Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second)).to_string()
}

fn pod(namespace: &str, name: &str, phase: &str, annotations: &Value) -> Value {
    let labels = json!({"app": name.split('-').next()});
    let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": at(0)}]);
    let node = match name {
        "web-9" => "node-1",
        "web-kept" => KEPT_NODE,
        _ => "node-8",
    };
    json!({
        "metadata": {"namespace": namespace, "name": name, "uid": name, "resourceVersion": "1", "labels": labels, "annotations": annotations},
        "spec": {"nodeName": node},
        "status": {"phase": phase, "conditions": ready},
    })
}

fn deployed(annotations: &Value) -> Vec<Value> {
    let names = DEPLOYMENTS
        .into_iter()
        .flat_map(|(app, count)| (0..count).map(move |it| format!("{app}-{it}")));
    names.map(|name| pod("shop", &name, "Running", annotations)).collect()
}

fn node(name: &str, pool: &str, taint: &str) -> Value {
    let metadata = json!({"name": name, "uid": name, "resourceVersion": "2", "creationTimestamp": at(0), "labels": {"pool": pool}});
    json!({"metadata": metadata, "spec": {"taints": [{"key": taint}]}})
}

/// Nodes expire at second 100, and the freeze is from 500 to 600.
struct Log(Vec<Value>);

impl Log {
    /// The Deployments' pods, each due at second 10, and a last census with nothing left over.
    fn new() -> Self {
        let mut log = Self(Vec::new());
        log.list("pods", &deployed(&json!({TTL: at(10)})));
        log.list("pods", &deployed(&json!({})));
        log.list("nodes", &vec![node("spare", "spare", "other"); NODES]);
        let data = json!({"ledger.json": r#"{"slots": [], "retirements": []}"#});
        let names = ["sexton-ledger", "sexton-node-ledger", "sexton-image-ledger"];
        log.list(
            "configmaps",
            &names.map(|name| json!({"metadata": {"name": name}, "data": data})),
        );
        log.list("jobs", &[]).list("imageruns", &[]);
        log
    }

    fn add(
        &mut self,
        second: i64,
        user: &str,
        request: &str,
        body: &Value,
        result: &Value,
    ) -> &mut Self {
        let words: Vec<_> = request.split(' ').chain(["", ""]).collect();
        self.0.push(json!({
            "auditID": self.0.len().to_string(),
            "verb": words[0],
            "user": {"username": user},
            "objectRef": {"resource": words[1], "name": words[2], "namespace": words[3]},
            "requestReceivedTimestamp": at(second),
            "stageTimestamp": at(second),
            "responseStatus": {"code": 200},
            "requestObject": body,
            "responseObject": result,
        }));
        self
    }

    fn list(&mut self, resource: &str, items: &[Value]) -> &mut Self {
        self.add(0, CHURN, &format!("list {resource}"), &Value::Null, &json!({"items": items}))
    }

    fn store(&mut self, pod: &Value) -> &mut Self {
        self.add(1, CHURN, "patch pods", &Value::Null, pod)
    }

    fn remove(&mut self, second: i64, request: &str) -> &mut Self {
        let body =
            json!({"preconditions": {"uid": request.split(' ').nth(2), "resourceVersion": "1"}});
        self.add(second, SEXTON, request, &body, &Value::Null)
    }

    fn delete(&mut self, namespace: &str, phase: &str, annotations: &Value) -> &mut Self {
        self.store(&pod(namespace, "a", phase, annotations))
            .remove(20, &format!("delete pods a {namespace}"))
    }

    fn leave_failed(&mut self, name: &str) -> &mut Self {
        let failed = pod("batch", name, "Failed", &json!({}));
        self.list("pods", &[deployed(&json!({})), vec![failed]].concat())
    }

    fn evict(&mut self, second: i64, names: &str) -> &mut Self {
        names.split(' ').fold(self, |log, name| {
            log.remove(second, &format!("create pods/eviction {name} shop"))
        })
    }

    /// Evicts so many pods at once, each with a replacement that is Ready already.
    fn replace(&mut self, count: usize) -> &mut Self {
        (0..count).fold(self, |log, index| {
            log.store(&pod("shop", &format!("web-new{index}"), "Running", &json!({})))
                .evict(20, &format!("web-{index}"))
        })
    }

    fn taint(&mut self, second: i64, names: &str) -> &mut Self {
        names.split(' ').fold(self, |log, name| {
            log.add(
                second,
                SEXTON,
                &format!("patch nodes {name}"),
                &Value::Null,
                &node(name, "rolled", LEAVING),
            )
        })
    }

    fn start_workers(&mut self, nodes: &str) -> &mut Self {
        nodes.split(' ').fold(self, |log, node| {
            let job = json!({"spec": {"template": {"spec": {"nodeName": node}}}});
            log.add(20, SEXTON, &format!("create jobs {node} sexton-workers"), &Value::Null, &job)
        })
    }

    fn broken(&self) -> Vec<&'static str> {
        let lines: Vec<_> = self.0.iter().map(Value::to_string).collect();
        let rules = Rules::new(Timestamp::UNIX_EPOCH, Duration::from_secs(1000)).unwrap();
        check(&Audit::read(lines.join("\n").as_bytes()).unwrap(), &rules)
            .violations
            .into_keys()
            .collect()
    }
}

type Story = fn(&mut Log) -> &mut Log;

#[test]
fn each_rule_passes_a_sound_log_and_fails_its_broken_twin() {
    let twins: [(&str, Story, Story); 19] = [
        (
            UNMATCHED,
            |it| it.delete("batch", "Failed", &json!({})),
            |it| it.delete("batch", "Succeeded", &json!({})),
        ),
        (UNMATCHED, |it| it, |it| it.delete("outside", "Failed", &json!({}))),
        (UNMATCHED, |it| it, |it| it.delete("batch", "Failed", &json!({KEEP: "true"}))),
        (
            UNMATCHED,
            |it| it,
            |it| {
                it.store(&pod("batch", "web-kept", "Failed", &json!({})))
                    .remove(20, "delete pods web-kept batch")
            },
        ),
        (STILL_THERE, |it| it.leave_failed("web-kept"), |it| it.leave_failed("a")),
        (UNMATCHED, |it| it.evict(10, "web-0"), |it| it.evict(9, "web-0")),
        (UNMATCHED, |it| it, |it| it.remove(20, "delete pods web-0 shop")),
        (UNMATCHED, |it| it.taint(100, "node-1"), |it| it.taint(99, "node-1")),
        (
            UNMATCHED,
            |it| it.taint(100, "node-1").evict(101, "web-9").remove(102, "delete nodes node-1"),
            |it| it.taint(100, "node-1").remove(102, "delete nodes node-1"),
        ),
        (UNMATCHED, |it| it.start_workers("node-8"), |it| it.start_workers("node-9")),
        (
            UNJUDGED,
            |it| it,
            |it| it.add(20, SEXTON, "delete pods a batch", &json!({}), &Value::Null),
        ),
        (
            OVER_A_LIMIT,
            |it| it.evict(20, "web-0 api-0 pinned-0"),
            |it| it.evict(20, "web-0 web-1 api-0 pinned-0"),
        ),
        (OVER_A_LIMIT, |it| it, |it| it.evict(20, "pinned-0 pinned-1")),
        (OVER_A_LIMIT, |it| it.replace(8), |it| it.replace(9)),
        (OVER_A_LIMIT, |it| it.evict(600, "web-0"), |it| it.evict(599, "web-0")),
        (OVER_A_LIMIT, |it| it.taint(100, "a b"), |it| it.taint(100, "a b c")),
        (OVER_A_LIMIT, |it| it.start_workers("a b c"), |it| it.start_workers("a b c d")),
        (HALF_DONE, |it| it, |it| it.list("nodes", &vec![node("a", "spare", LEAVING); NODES])),
        (STILL_THERE, |it| it, |it| it.list("nodes", &vec![node("a", "rolled", "other"); NODES])),
    ];
    for (index, (rule, sound, broken)) in twins.into_iter().enumerate() {
        assert_eq!(sound(&mut Log::new()).broken(), [] as [&str; 0], "sound log {index}");
        assert_eq!(broken(&mut Log::new()).broken(), [rule], "broken log {index}");
    }
}

#[test]
fn an_empty_log_proves_nothing() {
    assert_eq!(Log(Vec::new()).broken(), [HALF_DONE]);
}

#[test]
fn memory_may_warm_up_and_may_not_go_on_growing() {
    for (samples, broken) in
        [([5.0, 9.0, 9.5, 9.8], vec![]), ([5.0, 9.0, 10.0, 11.0], vec![GROWING])]
    {
        let mut verdict = Verdict::default();
        verdict.memory(&samples, Duration::from_mins(30));
        assert_eq!(verdict.violations.into_keys().collect::<Vec<_>>(), broken);
    }
}

#[test]
fn each_sabotage_still_finds_its_safeguard() {
    for sabotage in Sabotage::value_variants() {
        let (file, sound, _) = sabotage.edit();
        let text = std::fs::read_to_string(crate::binary::repository().join(file)).unwrap();
        assert_eq!(text.matches(sound).count(), 1, "{file}");
    }
}
