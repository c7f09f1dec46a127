//! A rule's `misplaced`, `taints` and `nodeUsage`, from what users write to what the planner takes.

use sexton_core::fit::{Misplacement, TaintFilter};
use sexton_core::pod::policy::{Action, PodPolicy};
use sexton_core::pod::rule::{PlacementTest, UsageLimit, UsageSource};
use sexton_core::text::{Text, shorten};

use super::names::Name;
use super::problem::Problems;
use super::spec;
use super::values::percentage;
use crate::input::Path;

pub(super) fn placement(
    spec: &mut spec::Rule,
    path: &Path,
    problems: &mut Problems,
) -> Option<PlacementTest> {
    let mut misplaced = spec.misplaced.take().unwrap_or_default();
    misplaced.sort();
    misplaced.dedup();
    if spec.taints.is_some() && !misplaced.contains(&Misplacement::Taints) {
        problems.key_error(
            &path.to("taints"),
            "it only says which taints make a pod misplaced",
            "add misplaced: [Taints]",
        );
    }
    let taints =
        spec.taints.take().map(|it| taints(it, &path.to("taints"), problems)).unwrap_or_default();
    let usage = spec.node_usage.take().map(|it| usage(it, &path.to("nodeUsage"), problems));
    (usage.is_some() || !misplaced.is_empty()).then_some(PlacementTest { misplaced, taints, usage })
}

fn taints(spec: spec::Taints, path: &Path, problems: &mut Problems) -> TaintFilter {
    let mut list = |entries: Option<Vec<String>>, key: &str| -> Vec<Text> {
        for (index, entry) in entries.iter().flatten().enumerate() {
            Name::LabelKey.check(
                entry.split('=').next().unwrap_or_default(),
                &path.to(key).to(index),
                problems,
            );
            if entry.contains(':') {
                problems.error(
                    &path.to(key).to(index),
                    "it takes no effect after a colon",
                    "write key or key=value",
                );
            }
        }
        entries.into_iter().flatten().map(Into::into).collect()
    };
    TaintFilter {
        include: list(spec.include, "include"),
        exclude: list(spec.exclude, "exclude"),
        prefer_no_schedule: spec.prefer_no_schedule.unwrap_or(false),
    }
}

fn usage(spec: spec::NodeUsage, path: &Path, problems: &mut Problems) -> UsageLimit {
    let (source, is_relative) = (spec.source.unwrap_or_default(), spec.above_mean.is_some());
    if spec.above.is_some() == is_relative {
        problems.error(
            path,
            "it needs exactly one of above and aboveMean",
            "write above: {cpu: \"70%\"}",
        );
    }
    let path = path.to(if is_relative { "aboveMean" } else { "above" });
    let above = spec.above_mean.or(spec.above).into_iter().flatten().filter_map(|(name, amount)| {
        let path = path.to(name.as_str());
        let is_measured = matches!(name.as_str(), "cpu" | "memory");
        let is_counted = matches!(name.as_str(), "pods" | "ephemeral-storage") || name.contains('/') || name.starts_with("hugepages-");
        if !is_measured && !is_counted {
            let help = "write cpu, memory, pods, ephemeral-storage or an extended resource's full name";
            problems.key_error(&path, format!("{:?} is no resource of a node", shorten(&name)), help);
        } else if !is_measured && source == UsageSource::Metrics {
            problems.key_error(&path, "the metrics API has only cpu and memory", "give it a rule of its own, without source");
        }
        let percent = percentage(&amount, &path, problems)?;
        if percent == 0 {
            problems.error(&path, "it must be above 0%", "write a limit such as \"70%\"");
        }
        Some((name.into(), percent))
    });
    UsageLimit { above: above.collect(), is_relative, source }
}

/// Refuses what a policy cannot do to the pods that it moves.
pub(super) fn check(policy: &PodPolicy, path: &Path, problems: &mut Problems) {
    if policy.rebalances() && policy.id.namespace.is_some() {
        let message = "misplaced and nodeUsage go by the pods of every namespace, which a PodPolicy does not see";
        problems.error(&path.to("rules"), message, "use a ClusterPodPolicy with scope.namespaces");
    }
    if policy.rebalances() && policy.action == Action::Restart {
        let message =
            "a restart moves all of a Deployment's pods, so nobody can tell that they land better";
        problems.error(
            &path.to("action"),
            message,
            "leave action out, or give misplaced and nodeUsage a policy of their own",
        );
    }
}
