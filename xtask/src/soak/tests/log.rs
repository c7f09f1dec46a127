//! Audit logs that are made up. Nodes expire at second 100, and the freeze is from 750 to 850.

use std::time::Duration;

use fixtures::yard::with;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::soak::audit::{Audit, CHURN, SEXTON};
use crate::soak::check::{Verdict, check};
use crate::soak::notes::{self, Note};
use crate::soak::rules::{
    BALANCED, DEPLOYMENTS, DISK, KEPT_NODE, LEAVING, NODE_LEDGER, ORDER, Pool, Rules, TTL,
};

pub(super) fn at(second: i64) -> String {
    (Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second)).to_string()
}

pub(super) fn pod(namespace: &str, name: &str, phase: &str, annotations: &Value) -> Value {
    let (app, number) = name.split_once('-').unwrap_or((name, ""));
    let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": at(0)}]);
    let node = match (app, number) {
        ("web", "9") => "node-1".into(),
        ("web", "kept") => KEPT_NODE.into(),
        ("metal", "0") => "node-10".into(),
        ("balanced", _) => Pool::Balanced.nodes().swap_remove(number.parse::<usize>().unwrap() % 4),
        _ => "node-8".into(),
    };
    json!({
        "metadata": {"namespace": namespace, "name": name, "uid": name, "resourceVersion": "1", "labels": {"app": app}, "annotations": annotations},
        "spec": {"nodeName": node},
        "status": {"phase": phase, "conditions": ready},
    })
}

fn deployed(annotations: &Value) -> Vec<Value> {
    let pods = DEPLOYMENTS.into_iter().flat_map(|(app, count)| {
        let annotations =
            if [BALANCED.0, "metal"].contains(&app) { &Value::Null } else { annotations };
        (0..count).map(move |it| pod("shop", &format!("{app}-{it}"), "Running", annotations))
    });
    pods.collect()
}

pub(super) fn node(name: &str, pool: Pool, taint: &str) -> Value {
    let metadata = json!({"name": name, "uid": name, "creationTimestamp": at(0), "labels": {"pool": pool, DISK: "fast"}});
    json!({"metadata": metadata, "spec": {"taints": [{"key": taint}]}})
}

fn stored(name: &str, ledger: &Value) -> Value {
    json!({"metadata": {"name": name}, "data": {"ledger.json": ledger.to_string()}})
}

pub(super) struct Log {
    events: Vec<Value>,
    pub(super) rules: Rules,
}

impl Log {
    pub(super) fn empty() -> Self {
        let rules = Rules::new(Timestamp::UNIX_EPOCH, Duration::from_secs(1000)).unwrap();
        Self { events: Vec::new(), rules: Rules { is_long: false, has_aws: true, ..rules } }
    }

    /// The Deployments' pods, of which those that get deadlines are due at second 10, and a last
    /// census with nothing left over.
    pub(super) fn new() -> Self {
        let mut log = Self::empty();
        log.list("pods", &deployed(&json!({TTL: at(10)})));
        log.leave_pods(&[]).leave_nodes(&[]).leave_in_the_ledgers(json!({}));
        log.list("jobs", &[]).list("imageruns", &[]).list("persistentvolumes", &[]);
        for name in Pool::Balanced.nodes() {
            log.write_node(0, CHURN, &Value::Null, node(&name, Pool::Balanced, "other"));
        }
        log
    }

    pub(super) fn add(
        &mut self,
        second: i64,
        user: &str,
        request: &str,
        body: &Value,
        result: &Value,
    ) -> &mut Self {
        let words: Vec<_> = request.split(' ').chain(["", ""]).collect();
        self.events.push(json!({
            "auditID": self.events.len().to_string(),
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

    pub(super) fn list(&mut self, resource: &str, items: &[Value]) -> &mut Self {
        self.add(0, CHURN, &format!("list {resource}"), &Value::Null, &json!({"items": items}))
    }

    pub(super) fn store(&mut self, pod: &Value) -> &mut Self {
        self.add(1, CHURN, "patch pods", &Value::Null, pod)
    }

    pub(super) fn remove(&mut self, second: i64, request: &str) -> &mut Self {
        let body =
            json!({"preconditions": {"uid": request.split(' ').nth(2), "resourceVersion": "1"}});
        self.add(second, SEXTON, request, &body, &Value::Null)
    }

    pub(super) fn delete(
        &mut self,
        namespace: &str,
        phase: &str,
        annotations: &Value,
    ) -> &mut Self {
        self.store(&pod(namespace, "a", phase, annotations))
            .remove(20, &format!("delete pods a {namespace}"))
    }

    pub(super) fn leave_pods(&mut self, pods: &[Value]) -> &mut Self {
        self.list("pods", &[&deployed(&json!({})), pods].concat())
    }

    pub(super) fn leave_failed(&mut self, name: &str) -> &mut Self {
        self.leave_pods(&[pod("batch", name, "Failed", &json!({}))])
    }

    pub(super) fn leave_nodes(&mut self, nodes: &[Value]) -> &mut Self {
        let replaced = Pool::Rolled.nodes().into_iter().map(|it| node(&it, Pool::Spare, "other"));
        self.list("nodes", &replaced.chain(nodes.to_vec()).collect::<Vec<_>>())
    }

    pub(super) fn leave_in_the_ledgers(&mut self, rest: Value) -> &mut Self {
        let ledger = with(json!({"slots": [], "retirements": []}), rest);
        let names = ["sexton-ledger", NODE_LEDGER, "sexton-image-ledger"];
        self.list("configmaps", &names.map(|name| stored(name, &ledger)))
    }

    pub(super) fn evict(&mut self, second: i64, names: &str) -> &mut Self {
        names.split(' ').fold(self, |log, name| {
            log.remove(second, &format!("create pods/eviction {name} shop"))
        })
    }

    /// Evicts so many pods at once, each with a replacement that is Ready already.
    pub(super) fn replace(&mut self, count: usize) -> &mut Self {
        (0..count).fold(self, |log, index| {
            log.store(&pod("shop", &format!("web-new{index}"), "Running", &json!({})))
                .evict(20, &format!("web-{index}"))
        })
    }

    pub(super) fn write_node(
        &mut self,
        second: i64,
        user: &str,
        body: &Value,
        mut node: Value,
    ) -> &mut Self {
        node["metadata"]["resourceVersion"] = self.events.len().to_string().into();
        let request = format!("patch nodes {}", node["metadata"]["name"].as_str().unwrap());
        self.add(second, user, &request, body, &node)
    }

    pub(super) fn taint(&mut self, second: i64, pool: Pool, names: &str) -> &mut Self {
        names.split(' ').fold(self, |log, name| {
            log.write_node(second, SEXTON, &Value::Null, node(name, pool, LEAVING))
        })
    }

    pub(super) fn start_workers(&mut self, second: i64, nodes: &str) -> &mut Self {
        nodes.split(' ').fold(self, |log, node| {
            let job = json!({"spec": {"template": {"spec": {"nodeName": node}}}});
            log.add(
                second,
                SEXTON,
                &format!("create jobs {node} sexton-workers"),
                &Value::Null,
                &job,
            )
        })
    }

    pub(super) fn lose_node(&mut self, second: i64, name: &str) -> &mut Self {
        self.add(second, CHURN, &format!("delete nodes {name}"), &Value::Null, &Value::Null)
    }

    pub(super) fn note(&mut self, second: i64, note: Note) -> &mut Self {
        let config_map = notes::config_map(0, &[(at(second), note)]);
        self.add(
            second,
            CHURN,
            &format!("create configmaps a {}", notes::NAMESPACE),
            &Value::Null,
            &config_map,
        )
    }

    pub(super) fn scale(&mut self, second: i64, replicas: usize) -> &mut Self {
        self.note(second, Note::Scaled { pool: Pool::Aws, replicas })
    }

    /// Each machine joins at once, and is there in the end.
    pub(super) fn launch(&mut self, second: i64, names: &str) -> &mut Self {
        for name in names.split(' ') {
            let created = json!({"metadata": {"creationTimestamp": at(second)}});
            self.start(second, name).write_node(
                second,
                CHURN,
                &Value::Null,
                with(node(name, Pool::Aws, "other"), created),
            );
        }
        // As spare nodes, so that they need no pods.
        self.leave_nodes(&["a", "b", "c", "d", "e", "f"].map(|it| node(it, Pool::Spare, "other")))
    }

    pub(super) fn start(&mut self, second: i64, machine: &str) -> &mut Self {
        self.note(
            second,
            Note::Started { pool: Pool::Aws, machine: machine.into(), is_a_launch: true },
        )
    }

    pub(super) fn stop(&mut self, second: i64, machine: &str) -> &mut Self {
        self.note(second, Note::Stopped { machine: machine.into() })
    }

    /// Puts a Running pod on a node.
    pub(super) fn place(
        &mut self,
        namespace: &str,
        name: &str,
        node: &str,
        spec: Value,
    ) -> &mut Self {
        let spec = with(json!({"nodeName": node}), spec);
        self.store(&with(
            pod(namespace, name, "Running", &json!({TTL: at(5000)})),
            json!({"spec": spec}),
        ))
    }

    /// Has `node-10` need a reboot in the boot `first`, and marks it.
    pub(super) fn begin_a_reboot(&mut self) -> &mut Self {
        self.note(5, Note::Sentinel { node: "node-10".into(), boot: "first".into() }).taint(
            10,
            Pool::Metal,
            "node-10",
        )
    }

    pub(super) fn drain_for_a_reboot(&mut self) -> &mut Self {
        self.begin_a_reboot().evict(11, "metal-0")
    }

    /// `boots` are the one that is named, and the one that the node is in.
    pub(super) fn order(&mut self, second: i64, boots: [&str; 2], is_cordoned: bool) -> &mut Self {
        let body =
            json!({"metadata": {"annotations": {ORDER: format!("{} {}", boots[0], at(second))}}});
        let rest = json!({"spec": {"unschedulable": is_cordoned}, "status": {"nodeInfo": {"bootID": boots[1]}}});
        let node = with(with(node("node-10", Pool::Metal, LEAVING), rest), body.clone());
        self.write_node(second, SEXTON, &body, node)
    }

    pub(super) fn reboot(&mut self, second: i64) -> &mut Self {
        self.note(second, Note::Rebooted { node: "node-10".into(), boot: "first".into() })
    }

    pub(super) fn filter(&mut self, offered: &str, passed: &str) -> &mut Self {
        let [offered, passed] =
            [offered, passed].map(|it| it.split_whitespace().map(Into::into).collect());
        self.taint(100, Pool::Rolled, "leaving").note(100, Note::Filtered { offered, passed })
    }

    pub(super) fn write_ledger(&mut self, version: u32, content: Value) -> &mut Self {
        let body = stored(NODE_LEDGER, &with(json!({"version": version}), content));
        let result = json!({"metadata": {"resourceVersion": self.events.len().to_string()}});
        self.add(200, SEXTON, &format!("update configmaps {NODE_LEDGER}"), &body, &result)
    }

    pub(super) fn verdict(&self) -> Verdict {
        let lines: Vec<_> = self.events.iter().map(Value::to_string).collect();
        check(&Audit::read(lines.join("\n").as_bytes()).unwrap(), &self.rules)
    }

    pub(super) fn broken(&self) -> Vec<&'static str> {
        self.verdict().violations.into_keys().collect()
    }
}
