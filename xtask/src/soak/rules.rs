//! The soak's policies and budgets, as numbers for the checker and as resources for Sexton.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

pub(super) const NODES: usize = 10;
/// The nodes that start in the pool that is rolled. The others are spare.
pub(super) const ROLLED: Range<usize> = 0..7;
/// In the pool, and annotated to stay, which keeps its pods too.
pub(super) const KEPT_NODE: &str = "node-0";
/// Left out of image runs.
pub(super) const UNCLEANED_NODE: &str = "node-9";

/// Has the Deployments, whose pods only Sexton takes down.
pub(super) const SHOP: &str = "shop";
/// Has short-lived pods.
pub(super) const BATCH: &str = "batch";
/// The same, outside the policy's scope.
pub(super) const OUTSIDE: &str = "outside";
pub(super) const WORKERS: &str = "sexton-workers";
/// Runs on spare nodes, so that no drain touches it and `maxUnavailable` alone limits it.
pub(super) const PINNED: &str = "pinned";
pub(super) const DEPLOYMENTS: [(&str, u32); 3] = [("web", 10), ("api", 6), (PINNED, 5)];

pub(super) const KEEP: &str = "sexton.dev/keep";
pub(super) const TTL: &str = "sexton.dev/ttl";
pub(super) const LEAVING: &str = "sexton.dev/leaving";

pub(super) const PODS_AT_ONCE: usize = 3;
pub(super) const RATE: (usize, SignedDuration) = (8, SignedDuration::from_secs(10));
pub(super) const NODES_AT_ONCE: usize = 2;
pub(super) const WORKERS_AT_ONCE: usize = 3;

pub(super) struct Rules {
    pub(super) expiry: SignedDuration,
    pub(super) freeze: Range<Timestamp>,
}

impl Rules {
    pub(super) fn new(start: Timestamp, length: Duration) -> Result<Self> {
        let middle = Timestamp::from_second(start.checked_add(length / 2)?.as_second())?;
        let seconds =
            |length: Duration| i64::try_from(length.as_secs()).map(SignedDuration::from_secs);
        Ok(Self {
            expiry: seconds((length / 2).min(Duration::from_secs(100)))?,
            freeze: middle..middle.checked_add(seconds(length / 10)?)?,
        })
    }

    /// Without `repeats` there is one last image run, and no more.
    pub(super) fn resources(&self, repeats: bool) -> String {
        let Self { expiry, freeze: Range { start, end } } = self;
        let (expiry, rate, per) = (expiry.as_secs(), RATE.0, RATE.1.as_secs());
        let schedule = if repeats { "schedule: '*/20 * * * * *'," } else { "" };
        let resource = |kind: &str, name: &str, spec: String| {
            format!(
                "---\n{{apiVersion: sexton.dev/v1alpha1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
            )
        };
        [
            resource("ClusterPodPolicy", "tidy", format!(
                "scope: {{namespaces: [{SHOP}, {BATCH}]}}, maxUnavailable: 1,
                 rules: [{{name: failed, phases: [Failed]}}, {{name: expired, ttl: {{max: 1d}}}}]"
            )),
            resource("NodePolicy", "roll", format!(
                "selector: {{matchLabels: {{pool: rolled}}}}, expireAfter: {expiry}s, provider: {{deleteNode: {{}}}}"
            )),
            resource("ImagePolicy", "clean", format!(
                "{schedule} rules: [{{name: unused, unused: true}}], cleanup: {{delayOnFailure: 0s}},
                 nodes: {{exclude: [{{matchLabels: {{kubernetes.io/hostname: {UNCLEANED_NODE}}}}}]}}"
            )),
            resource("Budget", "pods", format!(
                "target: Pods, scope: {{namespaces: [{SHOP}]}},
                 limits: [{{max: {PODS_AT_ONCE}}}, {{max: {rate}, per: {per}s}}, {{max: 0, from: '{start}', until: '{end}'}}]"
            )),
            resource("Budget", "nodes", format!("target: Nodes, limits: [{{max: {NODES_AT_ONCE}}}]")),
            resource("Budget", "images", format!("target: ImageRuns, limits: [{{max: {WORKERS_AT_ONCE}}}]")),
        ]
        .concat()
    }
}
