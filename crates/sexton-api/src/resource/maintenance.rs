//! A Maintenance, as users write it and as the planner takes it. Each doc comment is what `kubectl explain` shows.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sexton_core::node::{Author, Maintenance, NodePolicy, Provider};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::names::Name;
use super::node_policy::drain;
use super::problem::Problems;
use super::scope::{selector, texts};
use super::spec::{Duration, Selector};
use super::values::revision;
use super::{node_spec, returning};
use crate::input::Path;

/// Nodes to take out of service for a while, or to reboot. Deleting it puts them back.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct MaintenanceSpec {
    /// Its nodes, by their labels, those of the control plane included. It needs this or nodes.
    selector: Option<Selector>,
    /// Its nodes, by name.
    nodes: Option<Vec<String>>,
    /// Drain keeps the nodes empty until the end. Reboot puts each back once it has booted. The default is Drain.
    action: Option<Action>,
    /// When the first drain may begin, as a timestamp. The default is at once.
    from: Option<String>,
    /// When drained nodes are put back, and no more are begun. Without it, they stay drained until it is deleted.
    until: Option<String>,
    /// Why, for whoever finds a node drained.
    #[schemars(extend("maxLength" = Maintenance::LONGEST_PURPOSE))]
    reason: Option<String>,
    /// How a node is emptied.
    drain: Option<node_spec::Drain>,
    /// How its nodes are rebooted.
    reboot: Option<Reboot>,
    /// Reports what it would do, and touches nothing.
    dry_run: Option<bool>,
    /// Switches it off, and puts its nodes back.
    suspend: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
enum Action {
    Drain,
    Reboot,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Reboot {
    /// How many of its nodes may be out at once, if the budgets allow as many. The default is 1.
    #[schemars(range(min = 1))]
    at_once: Option<u32>,
    /// A node is not rebooted while it has a pod that any of these selects.
    #[schemars(length(max = 16))]
    blocking_pods: Option<Vec<Selector>>,
    /// How long a node has to come back, before it halts the rest. The default is 30m.
    timeout: Option<Duration>,
    /// How long a rebooted node keeps its slot after its workloads are Ready again. The default is 0s.
    pause: Option<Duration>,
}

/// The result means nothing if any error was added to `problems`.
pub(super) fn check(
    name: &str,
    created: Option<Time>,
    value: &Value,
    path: &Path,
    problems: &mut Problems,
) -> Option<NodePolicy> {
    let spec = problems.check(path, MaintenanceSpec::deserialize(value))?;
    match (&spec.selector, &spec.nodes) {
        (None, None) => problems.error(path, "it has no nodes", "add selector or nodes"),
        (Some(_), Some(_)) => {
            problems.key_error(&path.to("nodes"), "it has a selector too", "keep one")
        }
        _ => {}
    }
    let reboots = spec.action == Some(Action::Reboot);
    if spec.reboot.is_some() && !reboots {
        problems.key_error(
            &path.to("reboot"),
            "it has no effect on a drain",
            "add action: Reboot, or take it out",
        );
    }
    let (from, until) =
        super::budget::period([&spec.from, &spec.until], "nothing would be done", path, problems);
    let Reboot { at_once, blocking_pods, timeout, pause } = spec.reboot.unwrap_or_default();
    let reboot = node_spec::Reboot { blocking_pods, timeout, pause, ..Default::default() };
    let name = Author::Maintenance.policy_name(name);
    let nodes =
        spec.nodes.map(|all| texts(Name::Object.list(Some(all), &path.to("nodes"), problems)));
    Some(NodePolicy {
        maintenance: Some(Maintenance {
            launched: None,
            nodes: nodes.map(BTreeSet::from_iter),
            from,
            until,
            length: None,
            created,
            key: name.clone(),
            purpose: Maintenance::purpose(&spec.reason.unwrap_or_default()),
            at_once: at_once.unwrap_or(1),
        }),
        name,
        revision: revision(value),
        selector: selector(spec.selector, &path.to("selector"), problems),
        control_plane: true,
        reboot: returning::reboot(reboot, &path.to("reboot"), problems),
        drain: drain(spec.drain.unwrap_or_default(), &path.to("drain"), problems),
        provider: if reboots { Provider::Agent } else { Provider::None },
        dry_run: spec.dry_run.unwrap_or(false),
        suspend: spec.suspend.unwrap_or(false),
        ..NodePolicy::default()
    })
}

/// An invalid one begins nothing, and is still there, so that its nodes stay drained.
pub(super) fn salvage(name: &str) -> NodePolicy {
    NodePolicy {
        name: Author::Maintenance.policy_name(name),
        maintenance: Some(Maintenance {
            nodes: Some(BTreeSet::<Text>::new()),
            ..Maintenance::default()
        }),
        dry_run: true,
        is_invalid: true,
        ..NodePolicy::default()
    }
}
