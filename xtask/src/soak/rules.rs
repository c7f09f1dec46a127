//! The soak's cluster, policies and budgets, as numbers for the checker and as resources for Sexton.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::providers::account::REGION;

/// A node's label `pool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Pool {
    /// Its nodes expire, are deleted, and come back under the same names.
    Rolled,
    /// No policy selects it.
    Spare,
    /// Its nodes are rebooted.
    Metal,
    /// Its pods are moved.
    Balanced,
    /// Its nodes expire, and all but one have something that would be lost.
    Held,
    /// A webhook launches and takes its nodes.
    Webhook,
    /// The same by moto.
    Aws,
}

impl Pool {
    pub(super) const ELASTIC: [Self; 2] = [Self::Webhook, Self::Aws];
    pub(super) const DRAINED: [Self; 5] =
        [Self::Rolled, Self::Metal, Self::Held, Self::Webhook, Self::Aws];

    /// Also that of its policy, and of the Deployment that runs on it alone.
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The lab's own nodes that start in it.
    pub(super) fn nodes(self) -> Vec<String> {
        let numbers = match self {
            Self::Rolled => 0..7,
            Self::Spare => 7..10,
            Self::Metal => 10..13,
            Self::Balanced => 13..17,
            Self::Held => 17..NODES,
            Self::Webhook | Self::Aws => 0..0,
        };
        numbers.map(|it| format!("node-{it}")).collect()
    }
}

pub(super) const NODES: usize = 24;
/// In the pool that is rolled, and annotated to stay, which keeps its pods too.
pub(super) const KEPT_NODE: &str = "node-0";
/// Left out of image runs.
pub(super) const UNCLEANED_NODE: &str = "node-9";
/// The one node of its pool that nothing holds, which shows that the pool's policy is at work.
pub(super) const UNHELD_NODE: &str = "node-22";
/// Has the pod whose operator never makes way.
pub(super) const STUBBORN_NODE: &str = "node-23";

pub(super) const STATE: &str = "sexton-system";
pub(super) const NODE_LEDGER: &str = "sexton-node-ledger";
/// Has the Deployments, whose pods only Sexton takes down, unless they are scaled.
pub(super) const SHOP: &str = "shop";
/// Has short-lived pods.
pub(super) const BATCH: &str = "batch";
/// The same, outside the policy's scope.
pub(super) const OUTSIDE: &str = "outside";
/// Has operators' pods, and pods with local data.
pub(super) const DATA: &str = "data";
pub(super) const WORKERS: &str = "sexton-workers";
/// Runs on spare nodes, so that no drain touches it and `maxUnavailable` alone limits it.
pub(super) const PINNED: &str = "pinned";
/// Needs the label [`DISK`], and tolerates no taint.
pub(super) const BALANCED: (&str, u32) = ("balanced", 8);
/// Their pods are given deadlines.
pub(super) const EXPIRING: [(&str, u32); 3] = [("web", 10), ("api", 6), (PINNED, 5)];
/// Those that are never scaled.
pub(super) const DEPLOYMENTS: [(&str, u32); 5] =
    [EXPIRING[0], EXPIRING[1], EXPIRING[2], ("metal", 3), BALANCED];
/// Of an elastic pool's Deployment. Each pod needs a node to itself.
pub(super) const SCALE: RangeInclusive<usize> = 2..=4;

pub(super) const KEEP: &str = "sexton.dev/keep";
pub(super) const TTL: &str = "sexton.dev/ttl";
pub(super) const LEAVING: &str = "sexton.dev/leaving";
pub(super) const ORDER: &str = "sexton.dev/reboot-order";
pub(super) const DISK: &str = "disk";
pub(super) const DEDICATED: &str = "dedicated";

pub(super) const PODS_AT_ONCE: usize = 4;
pub(super) const RATE: (usize, SignedDuration) = (10, SignedDuration::from_secs(10));
pub(super) const NODES_AT_ONCE: usize = 4;
pub(super) const NODES_OF_A_POOL_AT_ONCE: usize = 2;
pub(super) const MOST_MACHINES: usize = 5;
pub(super) const LAUNCH_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);
pub(super) const WORKERS_AT_ONCE: usize = 3;
/// Short, so that nodes that expire still get pods.
pub(super) const HORIZON: SignedDuration = SignedDuration::from_secs(10);
/// In less time than this, a feature may not have had its turn.
const LONG: Duration = Duration::from_mins(8);

/// Which policies are in force.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Those that the earlier release knows, and whose promises it keeps.
    BeforeTheUpgrade,
    Faults,
    /// Nothing new comes due, and there is one last image run.
    Calm,
}

pub(super) struct Rules {
    pub(super) expiry: SignedDuration,
    pub(super) freeze: Range<Timestamp>,
    pub(super) is_long: bool,
    pub(super) has_aws: bool,
    pub(super) has_an_upgrade: bool,
    /// The protections that the policies lift, and that the checker still expects.
    pub(super) lifted: &'static [&'static str],
}

impl Rules {
    pub(super) fn new(start: Timestamp, length: Duration) -> Result<Self> {
        // Not in the middle, where an upgrade needs drains.
        let frozen = Timestamp::from_second(start.checked_add(length * 3 / 4)?.as_second())?;
        let seconds =
            |length: Duration| i64::try_from(length.as_secs()).map(SignedDuration::from_secs);
        Ok(Self {
            expiry: seconds((length / 2).min(Duration::from_secs(100)))?,
            freeze: frozen..frozen.checked_add(seconds(length / 10)?)?,
            is_long: length >= LONG,
            has_aws: false,
            has_an_upgrade: false,
            lifted: &[],
        })
    }

    pub(super) fn elastic_pools(&self) -> impl Iterator<Item = Pool> + use<> {
        Pool::ELASTIC.into_iter().take(if self.has_aws { 2 } else { 1 })
    }

    pub(super) fn resources(&self, phase: Phase, webhook: &str) -> String {
        let all = [pod_policies(self, phase), self.node_policies(phase, webhook), self.budgets()];
        let items: Vec<_> = all.into_iter().flatten().chain([image_policy(phase)]).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
    }

    fn node_policies(&self, phase: Phase, webhook: &str) -> Vec<Value> {
        let expiry = format!("{}s", self.expiry.as_secs());
        let deleting = json!({"expireAfter": expiry, "provider": {"deleteNode": {}}});
        let launching = |provider: Value| {
            let launch = json!({"limits": {"nodes": MOST_MACHINES}, "timeout": format!("{}s", LAUNCH_TIMEOUT.as_secs())});
            let mut spec =
                json!({"empty": {"after": "5s"}, "launch": launch, "provider": provider});
            if phase != Phase::Calm {
                spec["expireAfter"] = expiry.as_str().into();
            }
            spec
        };
        let mut specs = vec![
            (Pool::Rolled, deleting.clone()),
            (Pool::Webhook, launching(json!({"webhook": {"url": webhook}}))),
        ];
        if phase != Phase::BeforeTheUpgrade {
            let mut held = deleting;
            if !self.lifted.is_empty() {
                held["drain"]["allow"] = self.lifted.into();
            }
            specs
                .extend([(Pool::Held, held), (Pool::Metal, json!({"reboot": {"sentinel": true}}))]);
            let aws = launching(json!({"aws": {"region": REGION}}));
            specs.extend(self.has_aws.then_some((Pool::Aws, aws)));
        }
        let policies = specs.into_iter().map(|(pool, mut spec)| {
            spec["selector"] = selector(pool);
            // Its drain would wait for five minutes.
            if (pool, phase) == (Pool::Held, Phase::Calm) {
                spec["selector"]["matchExpressions"] =
                    json!([{"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [STUBBORN_NODE]}]);
            }
            resource("NodePolicy", &pool.name(), &spec)
        });
        policies.collect()
    }

    fn budgets(&self) -> Vec<Value> {
        let limits = json!([
            {"max": PODS_AT_ONCE},
            {"max": RATE.0, "per": format!("{}s", RATE.1.as_secs())},
            {"max": 0, "from": self.freeze.start.to_string(), "until": self.freeze.end.to_string()},
        ]);
        let shared = [
            ("pods", json!({"target": "Pods", "scope": {"namespaces": [SHOP]}, "limits": limits})),
            ("nodes", json!({"target": "Nodes", "limits": [{"max": NODES_AT_ONCE}]})),
            ("images", json!({"target": "ImageRuns", "limits": [{"max": WORKERS_AT_ONCE}]})),
        ];
        let of_pools = Pool::DRAINED.map(|pool| {
            let (scope, limit) =
                (json!({"selector": selector(pool)}), json!({"max": NODES_OF_A_POOL_AT_ONCE}));
            resource(
                "Budget",
                &pool.name(),
                &json!({"target": "Nodes", "scope": scope, "limits": [limit]}),
            )
        });
        shared.iter().map(|(name, spec)| resource("Budget", name, spec)).chain(of_pools).collect()
    }
}

fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn selector(pool: Pool) -> Value {
    json!({"matchLabels": {"pool": pool}})
}

fn pod_policies(Rules { lifted, .. }: &Rules, phase: Phase) -> Vec<Value> {
    let rules = json!([{"name": "failed", "phases": ["Failed"]}, {"name": "expired", "ttl": {"max": "1d"}}]);
    let tidy = json!({"scope": {"namespaces": [SHOP, BATCH]}, "maxUnavailable": 1, "rules": rules});
    // Or this would hold the pods too, and hide a protection that failed.
    let allow = [&["LastReplica"], *lifted].concat();
    let data = json!({"scope": {"namespaces": [DATA]}, "allow": allow, "rules": rules});
    let rebalance = json!({
        "scope": {"namespaces": [SHOP], "selector": {"matchLabels": {"app": BALANCED.0}}},
        "rules": [{"name": "misplaced", "misplaced": ["NodeAffinity", "Taints", "Duplicates"], "for": "2s"}],
    });
    let known = if phase == Phase::BeforeTheUpgrade { 1 } else { 3 };
    let all = [("tidy", tidy), ("data", data), ("rebalance", rebalance)];
    all[..known].iter().map(|(name, spec)| resource("ClusterPodPolicy", name, spec)).collect()
}

fn image_policy(phase: Phase) -> Value {
    let uncleaned = json!({"matchLabels": {"kubernetes.io/hostname": UNCLEANED_NODE}});
    let mut spec = json!({
        "rules": [{"name": "unused", "unused": true}],
        "cleanup": {"delayOnFailure": "0s"},
        "nodes": {"exclude": [uncleaned, selector(Pool::Held), selector(Pool::Balanced)]},
    });
    if phase != Phase::Calm {
        spec["schedule"] = "*/20 * * * * *".into();
    }
    resource("ImagePolicy", "clean", &spec)
}
