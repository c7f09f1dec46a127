//! What a node policy may launch, from what users write to what the planner takes.

use std::collections::BTreeMap;

use sexton_core::model::Resources;
use sexton_core::node::{INSTANCE_TYPE_LABEL, Launching, NodePolicy, Offering, Provider, Shape};
use sexton_core::text::{Text, did_you_mean, shorten};
use sexton_core::time::Duration;

use super::names::Name;
use super::node_spec as spec;
use super::problem::Problems;
use super::scope::selector;
use super::slips::Known;
use super::values::{duration, percentage, positive_duration};
use crate::input::Path;

const LIMITED: [&str; 5] = ["nodes", "cpu", "memory", "ephemeral-storage", "pods"];
/// The kubelet's.
const DEFAULT_PODS: i64 = 110;
pub(super) const BATCH_MAX: Duration = Duration::seconds(10);

pub(super) fn launching(spec: spec::Launch, path: &Path, problems: &mut Problems) -> Launching {
    let mut limits = Resources::default();
    for (name, most) in spec.limits.into_iter().flatten() {
        let path = path.to("limits").to(name.as_str());
        check_resource(&name, &path, problems);
        let (name, most) = (Text::from(name), most.text());
        if name == "nodes" && most.parse::<u32>().is_err() {
            problems.error(
                &path,
                format!("{:?} is not a count", shorten(&most)),
                "write it like 20",
            );
        } else if let Some(limit) =
            problems.check(&path, Resources::parse([(&name, most.as_str())]))
        {
            if name == "memory" && (1..1 << 20).contains(&limit.get(&name)) {
                problems.warn(&path, "that is in bytes", "write it like 64Gi");
            }
            limits.add(&limit);
        }
    }
    let (batch_idle, batch_max) = batch(spec.batch.as_ref(), &path.to("batch"), problems);
    let min_saving =
        spec.min_saving.and_then(|it| percentage(&it, &path.to("minSaving"), problems));
    let listed = spec.instance_types.into_iter().flatten().enumerate();
    let instance_types = listed
        .filter_map(|(index, it)| instance_type(it, &path.to("instanceTypes").to(index), problems))
        .collect();
    Launching {
        requirements: selector(spec.requirements, &path.to("requirements"), problems),
        weight: spec.weight.unwrap_or(0),
        limits,
        batch_idle,
        batch_max,
        timeout: positive_duration(spec.timeout.as_ref(), &path.to("timeout"), problems)
            .unwrap_or(Launching::TIMEOUT),
        min_saving: min_saving.unwrap_or(10),
        instance_types,
    }
}

fn instance_type(
    spec: spec::InstanceType,
    path: &Path,
    problems: &mut Problems,
) -> Option<Offering> {
    Name::LabelValue.check(&spec.name, &path.to("name"), problems);
    let mut labels = BTreeMap::new();
    for (key, value) in spec.labels.into_iter().flatten() {
        let path = path.to("labels").to(key.as_str());
        Name::LabelKey.check(&key, &path, problems);
        Known::Label.check(&key, &path, problems);
        Name::LabelValue.check(&value, &path, problems);
        labels.insert(key.into(), value.into());
    }
    labels.insert(INSTANCE_TYPE_LABEL.into(), Text::from(spec.name.as_str()));
    let mut allocatable = Resources::from(BTreeMap::from([("pods".into(), DEFAULT_PODS)]));
    for (name, amount) in spec.allocatable {
        let path = path.to("allocatable").to(name.as_str());
        check_resource(&name, &path, problems);
        let name = Text::from(name);
        allocatable.set(
            &name,
            problems.check(&path, Resources::parse([(&name, amount.text().as_str())]))?.get(&name),
        );
    }
    let shape = Shape { allocatable, labels: labels.into(), taints: Vec::new() };
    if shape.allocatable.get("cpu") == 0 || shape.allocatable.get("memory") < 1 << 20 {
        problems.error(
            &path.to("allocatable"),
            "it needs cpu and memory",
            "write it like {cpu: 1930m, memory: 7Gi}",
        );
    }
    let price = spec.price.and_then(|it| problems.check(&path.to("price"), it.parse()));
    Some(Offering { name: spec.name.into(), shape, price, available: None })
}

/// `idle` and `max`.
fn batch(spec: Option<&spec::Batch>, path: &Path, problems: &mut Problems) -> (Duration, Duration) {
    let errors_before = problems.errors();
    let idle = duration(spec.and_then(|it| it.idle.as_ref()), &path.to("idle"), problems);
    let max = duration(spec.and_then(|it| it.max.as_ref()), &path.to("max"), problems)
        .unwrap_or(BATCH_MAX);
    if problems.errors() == errors_before && idle > Some(max) {
        problems.error(&path.to("idle"), format!("it is above the max of {max}"), "raise max");
    }
    // The scheduler's times are in whole seconds, so this is one to two of quiet.
    (idle.unwrap_or(Duration::seconds(2)), max)
}

/// A misspelt name would limit nothing.
fn check_resource(name: &str, path: &Path, problems: &mut Problems) {
    Known::Resource.check(name, path, problems);
    if name.contains('/') {
        Name::LabelKey.check(name, path, problems);
    } else if !LIMITED.contains(&name) && !name.starts_with("hugepages-") {
        let help = did_you_mean(name, LIMITED).map_or_else(
            || format!("use {}, or a name such as example.com/gpu", LIMITED.join(", ")),
            |near| format!("did you mean `{near}`?"),
        );
        problems.key_error(path, "no node has such a resource", help);
    }
}

/// What `launch` and `removeFirst` need of the rest of the policy.
pub(super) fn check_fit(policy: &NodePolicy, path: &Path, problems: &mut Problems) {
    let (provider, name) = (&policy.provider, policy.provider.name());
    let has_machines = matches!(provider, Provider::Machines(_)) && !provider.is_autoscaler();
    let can_launch = has_machines || matches!(provider, Provider::Webhook(_));
    if policy.launch.is_some() && !can_launch {
        let message = format!("the provider {name} cannot launch nodes");
        problems.key_error(
            &path.to("launch"),
            message, if provider.is_autoscaler() { "it launches for pending pods by itself; removeFirst: true lets a drain count on that" } else { "use aws, clusterAPI, karpenter or webhook" });
    } else if policy.launch.is_some()
        && !provider.is_karpenter()
        && policy.empty_after.is_none()
        && policy.underutilized.is_none()
    {
        let message = "nothing gives back the nodes that it launches";
        problems.warn(&path.to("launch"), message, "add empty or underutilized");
    }
    if policy.launch.iter().any(|it| !it.instance_types.is_empty()) && !provider.is_karpenter() {
        let message = format!("the provider {name} lists its own offerings");
        problems.key_error(&path.to("launch").to("instanceTypes"), message, "take it out");
    }
    if policy.allows_other_autoscaler && provider.is_karpenter() {
        let message = "Karpenter launches for pending pods itself, and Sexton only successors";
        problems.key_error(&path.to("launch").to("allow"), message, "take it out");
    }
    if policy.drift.iter().any(|it| it.provider) && !has_machines {
        let message = format!("the provider {name} cannot tell that a node is outdated");
        problems.key_error(
            &path.to("drift").to("provider"),
            message,
            "use aws, clusterAPI or karpenter",
        );
    }
    if policy.remove_first && matches!(provider, Provider::Cordon | Provider::DeleteNode) {
        let message =
            format!("with the provider {name} no successor comes, so the pods would wait for ever");
        problems.error(
            &path.to("removeFirst"),
            message,
            "use aws, clusterAPI, clusterAutoscaler, karpenter or webhook",
        );
    }
}
