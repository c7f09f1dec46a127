//! How long pods and nodes take to start and to stop: as the user says, or as this cluster shows.

use super::Arrival;
use crate::history::Kind;
use crate::model::{Cluster, Condition, ConditionStatus, Node, Pod};
use crate::node;
use crate::time::{Duration, Time};

/// For a controller to see a change and act on it.
pub(super) const REACTION: Duration = Duration::from_nanos(200_000_000);
/// Cluster Autoscaler's default for how long a node must be unneeded.
pub(super) const UNNEEDED_TIME: Duration = Duration::minutes(10);
/// A later Ready time is of a recovery, and not of a start.
const LONGEST_POD_START: Duration = Duration::minutes(5);
const LONGEST_NODE_START: Duration = Duration::minutes(15);

#[derive(Debug, Clone, Copy, Default)]
pub struct StatedTimings {
    pub pod_start: Option<Duration>,
    pub pod_stop: Option<Duration>,
    pub node_start: Option<Duration>,
    pub node_stop: Option<Duration>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Timings {
    stated: StatedTimings,
    /// The medians, if anything shows them.
    of_pods: Option<Duration>,
    of_nodes: Option<Duration>,
    has_an_autoscaler: bool,
}

fn until_ready(conditions: &[Condition], created: Time, longest: Duration) -> Option<Duration> {
    let ready =
        conditions.iter().find(|it| it.kind == "Ready" && it.status == ConditionStatus::True)?;
    Some(ready.since? - created).filter(|it| (Duration::ZERO..=longest).contains(it))
}

/// Its wait for a node is left out, since the simulation has its own.
fn start_of(pod: &Pod) -> Option<Duration> {
    until_ready(&pod.conditions, pod.started.unwrap_or(pod.created), LONGEST_POD_START)
        .filter(|_| pod.total_restarts() == 0)
}

fn median(all: impl Iterator<Item = Duration>) -> Option<Duration> {
    let mut all: Vec<_> = all.collect();
    all.sort_unstable();
    all.get(all.len() / 2).copied()
}

impl Timings {
    pub(super) fn new(
        stated: StatedTimings,
        cluster: &Cluster,
        nodes: Option<node::Inputs<'_>>,
    ) -> Self {
        let since = |node: &Node, created: Option<Time>| {
            until_ready(&node.conditions, created?, LONGEST_NODE_START)
        };
        let of_nodes = nodes.and_then(|node::Inputs { fleet, inventories, .. }| {
            // A machine is there before its node, and so shows the boot too.
            let machines = inventories.values().flatten().flat_map(|it| &it.machines);
            let of_machines =
                machines.filter_map(|it| since(fleet.nodes.get(it.node.as_ref()?)?, it.created));
            median(of_machines).or_else(|| {
                median(fleet.nodes.values().filter_map(|it| since(it, it.meta.created)))
            })
        });
        let has_an_autoscaler = nodes
            .and_then(|it| it.policies)
            .is_some_and(|all| all.iter().any(|it| it.provider.is_autoscaler()));
        Self {
            stated,
            of_pods: median(cluster.pods().filter_map(|it| start_of(it))),
            of_nodes,
            has_an_autoscaler,
        }
    }

    fn usual_pod_start(self) -> Duration {
        self.stated.pod_start.or(self.of_pods).unwrap_or(Duration::seconds(30))
    }

    /// Of this pod's replacement.
    pub(super) fn pod_start(self, pod: &Pod) -> Duration {
        self.stated
            .pod_start
            .or_else(|| start_of(pod))
            .unwrap_or(self.usual_pod_start())
            .max(REACTION)
    }

    pub(super) fn pod_stop(self) -> Duration {
        self.stated.pod_stop.unwrap_or(self.usual_pod_start().min(Duration::seconds(5)))
    }

    pub(super) fn node_start(self) -> Duration {
        self.stated.node_start.or(self.of_nodes).unwrap_or(Duration::minutes(2))
    }

    /// Nothing that is left in a cluster shows this. A machine stops sooner than it starts.
    pub(super) fn node_stop(self) -> Duration {
        let half = Duration::seconds(self.node_start().seconds_rounded_up() / 2);
        self.stated.node_stop.unwrap_or(half.min(Duration::minutes(1)))
    }

    /// From the order to reboot until it is Ready again.
    pub(super) fn node_reboot(self) -> Duration {
        self.node_stop() + self.node_start()
    }

    /// Those that bear on these objects.
    pub(super) fn assumptions(self, arrivals: &[Arrival]) -> Vec<String> {
        let source = |stated: Option<Duration>, measured: Option<Duration>, what: &str| match (
            stated, measured,
        ) {
            (Some(_), _) => String::new(),
            (None, Some(_)) => format!(", as this cluster's {what} show"),
            (None, None) => ", which is a guess".into(),
        };
        let live =
            || arrivals.iter().filter(|it| !it.dry_run && !it.is_dead && it.earliest.is_some());
        let of_pods = format!(
            "a removed pod stops in {}, and its replacement is Ready in about {}{}",
            self.pod_stop(),
            self.usual_pod_start(),
            source(self.stated.pod_start, self.of_pods, "pods"),
        );
        let of_nodes = format!(
            "a node is gone {} after its provider takes it{}",
            self.node_stop(),
            source(self.stated.node_stop, None, "nodes"),
        );
        let of_new_nodes = format!(
            "a new node is Ready in {}{}",
            self.node_start(),
            source(self.stated.node_start, self.of_nodes, "nodes"),
        );
        let has_any = live().next().is_some();
        let nodes = || live().filter(|it| it.kind == Kind::Node);
        let has_nodes = nodes().any(|it| !matches!(it.action.as_str(), "Drain" | "Reboot"));
        let of_reboots = format!(
            "a reboot takes {}, the time for a node to stop and to start, and clears its trigger",
            self.node_reboot()
        );
        let all = [
            (!arrivals.is_empty(), "a controller runs these policies, and nothing else changes the cluster".into()),
            (has_any, of_pods),
            (nodes().any(|it| it.action == "Reboot"), of_reboots),
(has_nodes, of_nodes),
            (has_nodes, of_new_nodes),
(has_nodes && self.has_an_autoscaler, format!("Cluster Autoscaler takes a node {UNNEEDED_TIME} after its drain, and no other")),
            (has_nodes, "a provider replaces a node with its like, unless it only deletes or cordons, and no operator makes way".into()),
            (arrivals.iter().any(|it| it.dry_run), "a dry run is not played, so its times leave out what its removals would spend".into()),
        ];
        all.into_iter().filter(|it| it.0).map(|it| it.1).collect()
    }
}
