//! Auto Scaling groups and their instances, as the planner has any provider's groups and machines.

use std::collections::{HashMap, HashSet};

use sexton_core::amount::count;
use sexton_core::node::{Group, Growth, Inventory, Machine, Outdated};
use sexton_core::price::Price;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use super::{
    AutoScalingGroup, Instance, InstanceType, Nodegroup, Template, TemplateVersion, shape,
};
use crate::wire::offerings::PRICE;

const WEIGHTED: &str = "its instances have weights, so its size is not a count of them";

/// The name and the `providerID` of each node, by the id of its instance.
pub type NodeNames = HashMap<Text, (Text, Text)>;

pub fn instance_id(provider_id: &str) -> Option<&str> {
    provider_id.strip_prefix("aws://")?.rsplit('/').next().filter(|it| it.starts_with("i-"))
}

/// What takes a call of its own for each group.
#[derive(Debug, Clone, Default)]
pub struct Details {
    /// The status of an instance refresh that is not over.
    pub refresh: Option<Text>,
    pub nodegroup: Option<Nodegroup>,
    pub warm: Vec<Instance>,
    pub failure: Option<(Time, Text)>,
}

impl Details {
    /// What else is replacing the group's instances.
    pub fn busy(&self) -> Option<Text> {
        let refresh =
            self.refresh.as_ref().map(|it| format!("is in an instance refresh ({it})").into());
        refresh.or_else(|| self.nodegroup.as_ref()?.change())
    }
}

/// All that has been read of a cluster's groups.
#[derive(Debug, Clone, Default)]
pub struct Readings {
    pub groups: Vec<AutoScalingGroup>,
    /// By group.
    pub details: HashMap<Text, Details>,
    /// One that does not exist is not here.
    pub templates: HashMap<Template, TemplateVersion>,
    /// By instance.
    pub launched: HashMap<Text, Time>,
    /// By name.
    pub types: HashMap<Text, InstanceType>,
}

impl Readings {
    /// Keeps the groups that have one of these nodes, and those that are tagged for the same cluster.
    /// Of groups that `are_chosen` by tags, it leaves out only those that may be another cluster's.
    pub fn confine(&mut self, nodes: &NodeNames, are_chosen: bool) {
        let has_a_node = |group: &AutoScalingGroup| {
            group.instances().iter().any(|it| nodes.contains_key(&it.id))
        };
        let has_nodes = self.groups.iter().any(has_a_node);
        let own: HashSet<_> = self
            .groups
            .iter()
            .filter(|it| has_a_node(it) || are_chosen && !has_nodes)
            .flat_map(|it| it.clusters().map(str::to_owned))
            .collect();
        // One that several clusters share may launch for any of them.
        let is_of_it = |group: &AutoScalingGroup| {
            if group.clusters().next().is_none() {
                are_chosen
            } else {
                own.len() == 1 && group.clusters().all(|it| own.contains(it))
            }
        };
        self.groups.retain(|it| has_a_node(it) || is_of_it(it));
    }

    /// The instance types that a group may launch. One that is not known is empty.
    pub fn types_of<'a>(&'a self, group: &'a AutoScalingGroup) -> Vec<&'a Text> {
        let overrides: Vec<_> = group.override_types().collect();
        let own = || {
            Some(&self.templates.get(group.main_template()?)?.launch_template_data.instance_type)
        };
        if overrides.is_empty() { own().into_iter().collect() } else { overrides }
    }

    /// `generation` tells this reading from every earlier one, since AWS has no such number.
    pub fn inventory(&self, nodes: &NodeNames, generation: i64) -> Inventory {
        let (mut inventory, none) = (Inventory::default(), Details::default());
        for group in &self.groups {
            let details = self.details.get(&group.name).unwrap_or(&none);
            // One that has only just left the warm pool may be in both.
            let warm = details
                .warm
                .iter()
                .filter(|warm| group.instances().iter().all(|it| it.id != warm.id));
            inventory.machines.extend(
                group.instances().iter().chain(warm).map(|it| self.machine(group, it, nodes)),
            );
            inventory.groups.push(Group { generation, ..self.group(group, details) });
        }
        inventory
    }

    fn machine(&self, group: &AutoScalingGroup, instance: &Instance, nodes: &NodeNames) -> Machine {
        let Instance { id, availability_zone: zone, lifecycle_state: state, .. } = instance;
        let (node, created, is_warm) =
            (nodes.get(id), self.launched.get(id).copied(), state.starts_with("Warmed"));
        let bar = if is_warm {
            Some(format!("is in the warm pool of {}", group.name))
        } else if !instance.is_in_service() {
            Some(format!("is {state}"))
        } else if group.has_suspended("Terminate") {
            Some(format!("is of {}, whose process Terminate is suspended", group.name))
        } else {
            // Where every new instance has it, it is only against the group's own choices.
            (instance.protected_from_scale_in && !group.new_instances_protected_from_scale_in)
                .then(|| "is protected from scale-in".into())
        };
        let has_failed = instance.health_status.eq_ignore_ascii_case("Unhealthy");
        Machine {
            path: id.clone(),
            name: id.clone(),
            uid: id.clone(),
            provider_id: Some(
                node.map_or_else(|| format!("aws:///{zone}/{id}").into(), |it| it.1.clone()),
            ),
            node: node.map(|it| it.0.clone()),
            owner: Some(title(group)),
            group: (instance.is_counted() || instance.is_leaving()).then(|| group.name.clone()),
            is_deleted: instance.is_leaving(),
            created,
            has_failed,
            trouble: (!instance.is_in_service())
                .then(|| format!("its instance {id} is {state}").into()),
            outdated: self.outdated(group, instance, created).filter(|_| !is_warm),
            zone: zone.clone(),
            bar: bar.map(Into::into),
            is_warm,
            ..Machine::default()
        }
    }

    fn outdated(
        &self,
        group: &AutoScalingGroup,
        instance: &Instance,
        created: Option<Time>,
    ) -> Option<Outdated> {
        let (wanted, configuration) =
            (group.templates_for(&instance.kind), &group.launch_configuration_name);
        if wanted.is_empty() {
            let why =
                format!("its instance has not been of the launch configuration {configuration}")
                    .into();
            return (instance.launch_configuration_name != *configuration)
                .then_some(Outdated { why, since: created });
        }
        let wanted: Vec<_> =
            wanted.into_iter().map(|it| self.templates.get(it)).collect::<Option<_>>()?;
        let is_own = |wanted: &&TemplateVersion| {
            instance.launch_template.as_ref().is_some_and(|own| {
                own.id == wanted.launch_template_id
                    && own.number().is_none_or(|it| it == wanted.version_number)
            })
        };
        let TemplateVersion {
            launch_template_name: name, version_number: number, create_time, ..
        } = wanted.first().filter(|_| !wanted.iter().any(is_own))?;
        Some(Outdated {
            why: format!(
                "its instance has not been of version {number} of the launch template {name}"
            )
            .into(),
            since: created.max(*create_time),
        })
    }

    fn group(&self, group: &AutoScalingGroup, details: &Details) -> Group {
        let is_weighted = group.is_weighted();
        let busy = details.busy().or((!group.status.is_empty()).then(|| "is being deleted".into()));
        let cannot_launch =
            (group.has_suspended("Launch").then_some("its process Launch is suspended")).or(group
                .templates()
                .any(|it| !self.templates.contains_key(it))
                .then_some("its launch template does not exist"));
        let price = group
            .tag(PRICE)
            .map(str::parse::<Price>)
            .transpose()
            .map_err(|it| format!("its tag {PRICE}: {it}"));
        let growth = || {
            let bar = cannot_launch
                .or(is_weighted.then_some(WEIGHTED))
                .map(String::from)
                .or(busy.as_ref().map(|it| format!("it {it}")));
            bar.or(price.clone().err()).map_or(Ok(()), Err)?;
            let types: Option<Vec<_>> =
                self.types_of(group).into_iter().map(|it| self.types.get(it)).collect();
            let shape =
                shape::of_a_group(group, &types.unwrap_or_default(), details.nodegroup.as_ref())?;
            Ok(Growth { most: group.max_size, shape })
        };
        let overlaps = [
            (group.max_instance_lifetime > 0).then(|| {
                format!(
                    "replaces each instance after {} by itself",
                    Duration::seconds(group.max_instance_lifetime.into())
                )
            }),
            group
                .capacity_rebalance
                .then(|| "replaces Spot instances that are at risk by itself".into()),
        ];
        let instances = count(group.instances().iter().filter(|it| it.is_counted()));
        // Where its size is in cores or memory, only a failed launch shows that it is short.
        let is_short = group.is_short() && (group.counts_units() || details.failure.is_some());
        Group {
            path: group.name.clone(),
            name: title(group),
            uid: group.arn.clone(),
            replicas: if is_weighted {
                instances + u32::from(is_short)
            } else {
                group.desired_capacity
            },
            least: Some(group.min_size),
            waits_for_deletions: true,
            growth: Some(growth().map_err(|why: String| why.into())),
            price: price.ok().flatten(),
            written_back: is_weighted.then(|| WEIGHTED.into()),
            terminates: true,
            busy,
            cannot_launch: cannot_launch.map(Into::into),
            failure: details.failure.clone(),
            zones: group.availability_zones.all.clone(),
            rebalances: !group.has_suspended("AZRebalance"),
            overlaps: overlaps.into_iter().flatten().map(Into::into).collect(),
            ..Group::default()
        }
    }
}

fn title(group: &AutoScalingGroup) -> Text {
    format!("AutoScalingGroup/{}", group.name).into()
}
