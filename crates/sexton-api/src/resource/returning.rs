//! A node policy's `reboot` and `interruption`, from what users write to what the planner takes.

use sexton_core::model::marks;
use sexton_core::node::{Interruption, NodeCondition, Reboot, Signals};

use super::names::Name;
use super::node_policy::{max_unhealthy, symptoms};
use super::node_spec as spec;
use super::problem::Problems;
use super::scope::{selector, texts};
use super::values::{duration, positive_duration};
use crate::input::Path;

pub(super) fn reboot(spec: spec::Reboot, path: &Path, problems: &mut Problems) -> Reboot {
    let selectors = spec.blocking_pods.into_iter().flatten().enumerate();
    let default = Reboot::default();
    Reboot {
        sentinel: spec.sentinel.unwrap_or(false),
        blocking_pods: selectors
            .map(|(index, it)| selector(Some(it), &path.to("blockingPods").to(index), problems))
            .collect(),
        conditions: signals(
            spec::Advice { taints: None, conditions: spec.conditions },
            path,
            problems,
        )
        .conditions,
        max_unhealthy: max_unhealthy(spec.max_unhealthy.as_ref(), path, problems),
        timeout: positive_duration(spec.timeout.as_ref(), &path.to("timeout"), problems)
            .unwrap_or(default.timeout),
        pause: duration(spec.pause.as_ref(), &path.to("pause"), problems).unwrap_or(default.pause),
    }
}

pub(super) fn reboot_of_a_policy(
    spec: spec::Reboot,
    path: &Path,
    problems: &mut Problems,
) -> Reboot {
    let reboot = reboot(spec, path, problems);
    if !reboot.sentinel && reboot.conditions.is_empty() {
        problems.error(
            path,
            "nothing in it says when a node needs one",
            "add sentinel: true, or conditions",
        );
    }
    reboot
}

pub(super) fn interruption(
    spec: spec::Interruption,
    path: &Path,
    problems: &mut Problems,
) -> Interruption {
    let has_its_own = spec.taints.is_some() || spec.conditions.is_some() || spec.advice.is_some();
    if spec.built_in == Some(false) && !has_its_own {
        problems.error(&path.to("builtIn"), "no signal is left", "add taints or conditions");
    }
    Interruption {
        built_in: spec.built_in.unwrap_or(!has_its_own),
        certain: signals(
            spec::Advice { taints: spec.taints, conditions: spec.conditions },
            path,
            problems,
        ),
        advice: signals(spec.advice.unwrap_or_default(), &path.to("advice"), problems),
        max_unhealthy: max_unhealthy(spec.max_unhealthy.as_ref(), path, problems),
        force_after: duration(spec.force_after.as_ref(), &path.to("forceAfter"), problems),
    }
}

/// What a drain itself puts on a node would keep that drain going for ever.
fn signals(spec: spec::Advice, path: &Path, problems: &mut Problems) -> Signals {
    let taints = texts(Name::LabelKey.list(spec.taints, &path.to("taints"), problems));
    let conditions = symptoms(spec.conditions.into_iter().flatten(), path, problems);
    let (message, help) =
        ("Sexton's own drains set that", "name a signal that only something else sets");
    let own_taints = [marks::LEAVING_TAINT, marks::DUE_TAINT, "node.kubernetes.io/unschedulable"];
    if let Some(index) = taints.iter().position(|it| own_taints.contains(&it.as_str())) {
        problems.error(&path.to("taints").to(index), message, help);
    }
    if let Some(index) = conditions
        .iter()
        .position(|it| NodeCondition::ALL.iter().any(|own| it.kind == own.as_str()))
    {
        problems.error(&path.to("conditions").to(index), message, help);
    }
    Signals { taints, conditions }
}
