//! Auto Scaling's answers.

use serde::Deserialize;
use sexton_core::text::{Text, cut};
use sexton_core::time::Time;

use super::{LONGEST_MESSAGE, List, Page};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Groups {
    auto_scaling_groups: List<AutoScalingGroup>,
    next_token: Option<Text>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AutoScalingGroup {
    #[serde(rename = "AutoScalingGroupName")]
    pub name: Text,
    #[serde(rename = "AutoScalingGroupARN")]
    pub arn: Text,
    pub min_size: u32,
    pub max_size: u32,
    pub desired_capacity: u32,
    #[serde(default)]
    desired_capacity_type: Text,
    #[serde(default)]
    pub(super) availability_zones: List<Text>,
    #[serde(default)]
    instances: List<Instance>,
    launch_template: Option<Template>,
    #[serde(default)]
    pub(super) launch_configuration_name: Text,
    #[serde(default)]
    mixed_instances_policy: MixedInstancesPolicy,
    #[serde(default)]
    suspended_processes: List<Process>,
    #[serde(default)]
    tags: List<Tag>,
    /// It has one only while it is being deleted.
    #[serde(default)]
    pub(super) status: Text,
    #[serde(default)]
    pub(super) new_instances_protected_from_scale_in: bool,
    #[serde(default)]
    pub(super) capacity_rebalance: bool,
    #[serde(default)]
    pub(super) max_instance_lifetime: u32,
    warm_pool_configuration: Option<WarmPoolConfiguration>,
}

#[derive(Debug, Clone, Deserialize)]
struct WarmPoolConfiguration {}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Instance {
    #[serde(rename = "InstanceId")]
    pub id: Text,
    pub(super) availability_zone: Text,
    pub(super) lifecycle_state: Text,
    #[serde(default, rename = "InstanceType")]
    pub(super) kind: Text,
    #[serde(default)]
    pub(super) health_status: Text,
    pub(super) launch_template: Option<Template>,
    #[serde(default)]
    pub(super) launch_configuration_name: Text,
    #[serde(default)]
    pub(super) protected_from_scale_in: bool,
    #[serde(default)]
    pub(super) weighted_capacity: Text,
}

/// One version of a launch template, by its number or as `$Latest` or `$Default`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Template {
    #[serde(rename = "LaunchTemplateId")]
    pub id: Text,
    #[serde(rename = "LaunchTemplateName")]
    pub name: Text,
    version: Text,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct MixedInstancesPolicy {
    launch_template: MixedTemplate,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct MixedTemplate {
    launch_template_specification: Option<Template>,
    overrides: List<Override>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Override {
    instance_type: Text,
    weighted_capacity: Text,
    launch_template_specification: Option<Template>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    process_name: Text,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: Text,
    #[serde(default)]
    value: Text,
}

impl Template {
    pub fn version(&self) -> &str {
        if self.version.is_empty() { "$Default" } else { &self.version }
    }

    /// `None` for an alias, which may mean another version at any time.
    pub fn number(&self) -> Option<u64> {
        self.version.parse().ok()
    }
}

impl Instance {
    pub fn is_leaving(&self) -> bool {
        ["Terminat", "Detach", "Warmed:Terminat"]
            .iter()
            .any(|it| self.lifecycle_state.starts_with(it))
    }

    /// Whether its group counts it towards its size.
    pub fn is_counted(&self) -> bool {
        self.is_in_service() || self.lifecycle_state.starts_with("Pending")
    }

    pub fn is_in_service(&self) -> bool {
        self.lifecycle_state == "InService"
    }
}

impl AutoScalingGroup {
    pub fn instances(&self) -> &[Instance] {
        &self.instances.all
    }

    pub fn has_a_warm_pool(&self) -> bool {
        self.warm_pool_configuration.is_some()
    }

    pub(super) fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tags.all.iter().map(|it| (it.key.as_str(), it.value.as_str()))
    }

    pub(super) fn tag(&self, key: &str) -> Option<&str> {
        self.tags().find(|it| it.0 == key).map(|it| it.1)
    }

    /// The names of its EKS cluster and node group, if EKS manages it.
    pub fn nodegroup(&self) -> Option<(&str, &str)> {
        self.tag("eks:cluster-name").zip(self.tag("eks:nodegroup-name"))
    }

    /// The clusters that its tags say that it is of.
    pub(super) fn clusters(&self) -> impl Iterator<Item = &str> {
        self.tags().filter_map(|(key, value)| match key {
            "eks:cluster-name" => Some(value),
            _ => key.strip_prefix("kubernetes.io/cluster/"),
        })
    }

    pub(super) fn has_suspended(&self, process: &str) -> bool {
        self.suspended_processes.all.iter().any(|it| it.process_name == process)
    }

    fn overrides(&self) -> &[Override] {
        &self.mixed_instances_policy.launch_template.overrides.all
    }

    pub(super) fn counts_units(&self) -> bool {
        matches!(self.desired_capacity_type.as_str(), "" | "units")
    }

    /// Whether its size is something other than a count of instances.
    pub(super) fn is_weighted(&self) -> bool {
        !self.counts_units()
            || self.overrides().iter().any(|it| !matches!(it.weighted_capacity.as_str(), "" | "1"))
    }

    /// Whether it has less than it wants.
    pub fn is_short(&self) -> bool {
        let weights = self
            .instances()
            .iter()
            .filter(|it| it.is_counted())
            .map(|it| it.weighted_capacity.parse().unwrap_or(1));
        weights.fold(0, u32::saturating_add) < self.desired_capacity
    }

    pub(super) fn main_template(&self) -> Option<&Template> {
        let mixed = &self.mixed_instances_policy.launch_template.launch_template_specification;
        mixed.iter().chain(&self.launch_template).find(|it| **it != Template::default())
    }

    /// Those from which it might launch an instance of this type now. An override with no type picks by attributes.
    pub(super) fn templates_for(&self, kind: &str) -> Vec<&Template> {
        let of = |kind: &str| -> Vec<_> {
            let overrides = self.overrides().iter().filter(|it| it.instance_type == kind);
            overrides
                .filter_map(|it| it.launch_template_specification.as_ref().or(self.main_template()))
                .collect()
        };
        [of(kind), of("")]
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or_else(|| self.main_template().into_iter().collect())
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.overrides()
            .iter()
            .filter_map(|it| it.launch_template_specification.as_ref())
            .chain(self.main_template())
    }

    /// The instance types that take the place of its template's. One that is picked by attributes is empty.
    pub(super) fn override_types(&self) -> impl Iterator<Item = &Text> {
        self.overrides().iter().map(|it| &it.instance_type)
    }
}

impl Page for Groups {
    type Item = AutoScalingGroup;
    const IS_WRAPPED: bool = true;

    fn into_items(self) -> (Vec<AutoScalingGroup>, Option<Text>) {
        (self.auto_scaling_groups.all, self.next_token)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct WarmPool {
    instances: List<Instance>,
    next_token: Option<Text>,
}

impl Page for WarmPool {
    type Item = Instance;
    const IS_WRAPPED: bool = true;

    fn into_items(self) -> (Vec<Instance>, Option<Text>) {
        (self.instances.all, self.next_token)
    }
}

/// The newest come first, and a group has only one at a time.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Refreshes {
    instance_refreshes: List<Refresh>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Refresh {
    status: Text,
}

impl Page for Refreshes {
    /// The status of one that is not over.
    type Item = Text;
    const IS_WRAPPED: bool = true;

    fn into_items(self) -> (Vec<Text>, Option<Text>) {
        let is_over = |status: &Text| {
            ["Successful", "Failed", "Cancelled"].iter().any(|it| status.ends_with(it))
        };
        (
            self.instance_refreshes
                .all
                .into_iter()
                .map(|it| it.status)
                .filter(|it| !is_over(it))
                .collect(),
            None,
        )
    }
}

/// The newest come first, and only those matter.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Activities {
    activities: List<Activity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Activity {
    start_time: Time,
    status_code: Text,
    #[serde(default)]
    description: String,
    #[serde(default)]
    status_message: String,
}

impl Page for Activities {
    /// When a launch that has failed began, and why it failed.
    type Item = (Time, Text);
    const IS_WRAPPED: bool = true;

    fn into_items(self) -> (Vec<Self::Item>, Option<Text>) {
        let failed = self.activities.all.into_iter().filter(|it| {
            it.description.starts_with("Launching")
                && matches!(it.status_code.as_str(), "Failed" | "Cancelled")
        });
        (
            failed
                .map(|it| (it.start_time, cut(&it.status_message, LONGEST_MESSAGE).into()))
                .collect(),
            None,
        )
    }
}
