//! What the cluster's owners have asked of Sexton.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use anyhow::Result;
use lab::Lab;
use serde_json::{Value, json};

use super::crowd::{self, objects, slice};

/// How much of Sexton is switched on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Features {
    PodPolicies,
    Everything,
}

impl Features {
    pub(super) const ALL: [Self; 2] = [Self::PodPolicies, Self::Everything];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::PodPolicies => "pod policies",
            Self::Everything => "every feature",
        }
    }
}

fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Every live pod matches `old` and waits, and so does every finished one under its team's policy.
/// That is the most that a controller has to remember.
pub(super) fn create_for_pods(lab: &Lab) -> Result<()> {
    let rules =
        json!([{"name": "old", "olderThan": "100w"}, {"name": "expired", "ttl": {"max": "1d"}}]);
    lab.api().create(&resource("ClusterPodPolicy", "bench", &json!({"rules": rules})))?;
    for namespace in crowd::namespaces() {
        let rules = json!([
            {"name": "finished", "phases": ["Succeeded"], "for": "500w"},
            {"name": "stuck", "containerReasons": ["CrashLoopBackOff", "ImagePullBackOff"], "for": "1h"},
        ]);
        let mut policy = resource("PodPolicy", "own", &json!({"rules": rules}));
        policy["metadata"]["namespace"] = namespace.as_str().into();
        lab.api().create(&policy)?;
        let budget = json!({"target": "Pods", "scope": {"namespaces": [namespace]}, "limits": [{"max": "25%"}, {"max": 100, "per": "1h"}]});
        lab.api().create(&resource("Budget", &namespace, &budget))?;
    }
    Ok(())
}

/// Every node is due, which costs the most. It is a dry run, since no kubelet would end a drain.
pub(super) fn node_policy(reason: &Value, provider: &str) -> Value {
    let mut spec =
        json!({"launch": {}, "provider": {"webhook": {"url": provider}}, "dryRun": true});
    fixtures::objects::merge(&mut spec, reason.clone());
    resource("NodePolicy", "bench", &spec)
}

pub(super) fn underused() -> Value {
    json!({"underutilized": {"after": "0s"}})
}

/// What is added to the pod policies to have every feature on.
pub(super) fn the_rest(provider: &str) -> Vec<Value> {
    let mut reasons = json!({"expireAfter": "30d", "empty": {"after": "5m"}, "repair": {"conditions": [{"type": "Ready", "status": "False", "for": "30m"}]}, "interruption": {}, "reboot": {"sentinel": true}});
    fixtures::objects::merge(&mut reasons, underused());
    let faults = [
        "NodeAffinity",
        "Taints",
        "AntiAffinity",
        "Spread",
        "PreferredAntiAffinity",
        "SoftSpread",
        "Duplicates",
    ];
    let moves = json!([{"name": "misplaced", "misplaced": faults}, {"name": "hot", "nodeUsage": {"above": {"cpu": "80%"}}}]);
    let rack = json!({"matchLabels": {"topology.kubernetes.io/zone": slice::zone(0)}});
    vec![
        node_policy(&reasons, provider),
        resource("Budget", "nodes", &json!({"target": "Nodes", "limits": [{"max": "10%"}]})),
        resource("ClusterPodPolicy", "rebalance", &json!({"rules": moves, "dryRun": true})),
        resource(
            "Maintenance",
            "later",
            &json!({"selector": rack, "from": "2099-01-01T00:00:00Z"}),
        ),
        resource(
            "ImagePolicy",
            "yearly",
            &json!({"schedule": "0 2 29 2 *", "rules": [{"unusedFor": "7d"}]}),
        ),
        resource("Notifier", "chat", &json!({"webhook": {"urlSecretRef": {"name": "chat"}}})),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "sexton-system", "name": "chat"}, "stringData": {"url": provider}}),
    ]
}

/// Starts a provider that offers four sizes in each zone, and gives its URL. It gives any request that answer.
pub(super) fn serve_offerings() -> Result<String> {
    let offering = |(kind, cores, price): (&str, u32, f64), zone: String| {
        let allocatable =
            json!({"cpu": cores.to_string(), "memory": format!("{}Gi", 4 * cores), "pods": 110});
        json!({"name": format!("{kind}-{zone}"), "allocatable": allocatable, "labels": objects::node_labels(kind, &zone), "price": price})
    };
    let sizes = [("small", 4, 0.17), ("medium", 8, 0.34), ("large", 16, 0.68), ("huge", 32, 1.2)];
    let offerings: Vec<_> = sizes
        .into_iter()
        .flat_map(|size| (0..3).map(move |it| offering(size, slice::zone(it))))
        .collect();
    let body = json!({"offerings": offerings}).to_string();
    let reply = format!(
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .for_each(drop);
            // The client may have gone.
            let _ = stream.write_all(reply.as_bytes());
        }
    });
    Ok(url)
}
