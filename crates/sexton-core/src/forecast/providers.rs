//! A stand-in for every provider, which takes each node that it is handed and makes each that it is asked for.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcstr::literal;

use super::timings::UNNEEDED_TIME;
use super::world::World;
use crate::model::marks::{self, LEAVING_TAINT, Marks};
use crate::model::reboot::Order;
use crate::model::{
    Annotations, Condition, ConditionStatus, Effect, HOSTNAME_LABEL, Labels, Meta, Node, Object,
    Pod, Resource, Taint, annotation,
};
use crate::node::{
    self, Action, Inventories, Inventory, LAUNCH_LABEL, Launch, LaunchStage, Machine, NodePolicy,
    OFFERING_LABEL, Provider, Request, Retirement, Shape, Stage, Succession,
};
use crate::text::Text;
use crate::time::{Duration, Time};

struct Newcomer {
    policy: Text,
    provider: Provider,
    shape: Shape,
    launch: Option<Text>,
    /// The path of its group.
    group: Option<Text>,
    /// The pods that each node has, as the node that it replaces had them.
    fixtures: Vec<Arc<Pod>>,
}

enum Change {
    Gone(Text, Provider),
    Joins(Box<Newcomer>),
}

pub(super) struct Providers {
    pub(super) inventories: Inventories,
    policies: Vec<Arc<NodePolicy>>,
    changes: BTreeMap<Time, Vec<Change>>,
}

fn labelled(labels: &Labels, key: &str, value: Option<&str>) -> Labels {
    let others =
        labels.iter().filter(|it| *it.0 != key).map(|(key, value)| (key.as_str(), value.as_str()));
    others.chain(value.map(|it| (key, it))).collect()
}

pub(super) fn annotated(annotations: &Annotations, key: &str, value: Option<&str>) -> Annotations {
    let others = annotations
        .iter()
        .filter(|it| *it.0 != key)
        .map(|(key, value)| (key.as_str(), value.map(Text::as_str)));
    others.chain(value.map(|it| (key, Some(it)))).collect()
}

fn put(world: &mut World<'_>, node: Node) {
    world
        .cluster
        .insert(Object::Node(Meta { readiness: Some(node.is_ready), ..node.meta.clone() }));
    world.fleet.get_or_insert_default().nodes.insert(node.meta.name.clone(), node.into());
}

pub(super) fn change(world: &mut World<'_>, name: &Text, change: impl FnOnce(&mut Node)) {
    if let Some(mut node) =
        world.fleet.as_ref().and_then(|it| it.nodes.get(name)).map(|it| Node::clone(it))
    {
        change(&mut node);
        put(world, node);
    }
}

pub(super) fn mark(world: &mut World<'_>, name: &Text, wanted: Marks) {
    change(world, name, |node| {
        let (is_marked, is_tainted) =
            (wanted != Marks::None, matches!(wanted, Marks::Tainted | Marks::Unlisted));
        if let Some(order) = Order::on(node).filter(|_| !is_marked) {
            let annotations = annotated(&node.meta.annotations, marks::REBOOT_ORDER, None);
            node.meta.annotations =
                annotated(&annotations, marks::REBOOTED_AT, Some(&order.given.to_string()));
        }
        node.taints.retain(|it| it.key != LEAVING_TAINT);
        node.taints.extend(is_tainted.then(|| Taint {
            key: LEAVING_TAINT.into(),
            value: String::new(),
            effect: Effect::NoSchedule,
        }));
        if marks::has_own_cordon(node) || !node.is_cordoned {
            node.is_cordoned = is_marked;
            node.meta.annotations =
                annotated(&node.meta.annotations, marks::CORDONED, is_marked.then_some(""));
        }
        let label = (wanted == Marks::Unlisted).then_some(marks::UNLISTED_VALUE);
        node.meta.labels = labelled(&node.meta.labels, marks::UNLISTED_LABEL, label);
    });
}

pub(super) fn unshield(world: &mut World<'_>, name: &Text) {
    for key in [marks::SHIELDED, annotation::DO_NOT_DISRUPT] {
        change(world, name, |it| it.meta.annotations = annotated(&it.meta.annotations, key, None));
    }
}

pub(super) fn shield(world: &mut World<'_>, names: &[Text], drained: Option<&Text>) {
    for name in names {
        change(world, name, |it| {
            let noted =
                annotated(&it.meta.annotations, marks::SHIELDED_FOR, drained.map(Text::as_str));
            it.meta.annotations =
                annotated(&noted, annotation::SCALE_DOWN_DISABLED, drained.map(|_| "true"));
        });
    }
}

/// Nothing tells what a new node must be like for an expression to pass it, so a label takes that one's place.
fn without_expression(
    policy: &Arc<NodePolicy>,
    inputs: node::Inputs<'_>,
    world: &mut World<'_>,
) -> Arc<NodePolicy> {
    let mut policy = NodePolicy::clone(policy);
    if let Some(drift) = &mut policy.drift
        && let Some(expression) = drift.expression.take()
    {
        let key = Text::from(format!("(current under {})", policy.name));
        for node in
            inputs.fleet.nodes.values().filter(|it| expression.evaluate_node(it) != Ok(true))
        {
            change(world, &node.meta.name, |it| {
                it.meta.labels = labelled(&it.meta.labels, &key, Some("true"))
            });
        }
        drift.labels.push((key, literal!("true")));
    }
    policy.into()
}

impl Providers {
    /// With the policies to plan by. It sees through what the real providers have been asked for.
    pub(super) fn new(
        inputs: node::Inputs<'_>,
        world: &mut World<'_>,
    ) -> (Self, Vec<Arc<NodePolicy>>) {
        let policies: Vec<_> = inputs
            .policies
            .into_iter()
            .flatten()
            .map(|it| without_expression(it, inputs, world))
            .collect();
        let mut providers = Self {
            inventories: inputs.inventories.clone(),
            policies: policies.clone(),
            changes: BTreeMap::new(),
        };
        if let Ok(ledger) = inputs.ledger {
            for retirement in ledger
                .retirements()
                .iter()
                .filter(|it| it.stage == Stage::Released || it.is_offered())
            {
                providers.take(retirement, world);
            }
            for launch in ledger
                .launches()
                .iter()
                .filter(|it| it.stage == LaunchStage::Starting && !it.is_awaited)
            {
                providers.start(launch, world);
            }
        }
        (providers, policies)
    }

    pub(super) fn next_change(&self) -> Option<Time> {
        self.changes.keys().next().copied()
    }

    fn inventory(&mut self, provider: &Provider) -> Option<&mut Inventory> {
        let source = provider.source().filter(|_| matches!(provider, Provider::Machines(_)))?;
        self.inventories.get_mut(&source)?.as_mut().ok()
    }

    fn fixtures_of(name: Option<&Text>, world: &World<'_>) -> Vec<Arc<Pod>> {
        world
            .cluster
            .pods()
            .filter(|it| it.node.as_ref() == name && it.is_a_daemon() && it.is_active())
            .cloned()
            .collect()
    }

    pub(super) fn take(
        &mut self,
        retirement @ Retirement { node: name, provider, target, .. }: &Retirement,
        world: &mut World<'_>,
    ) {
        let now = world.now;
        if *provider == Provider::Cordon {
            mark(world, name, Marks::None);
            return change(world, name, |node| {
                let retired = annotated(
                    &node.meta.annotations,
                    marks::RETIRED,
                    Some(retirement.reason.as_str()),
                );
                node.meta.annotations =
                    annotated(&retired, marks::RETIRED_AT, Some(&now.to_string()));
                node.is_cordoned = true;
            });
        }
        let wait = if *provider == Provider::DeleteNode {
            Duration::ZERO
        } else {
            world.timings.node_stop()
        };
        let taken =
            if retirement.is_offered() { now.max(retirement.since + UNNEEDED_TIME) } else { now };
        self.changes
            .entry(taken + wait)
            .or_default()
            .push(Change::Gone(name.clone(), provider.clone()));
        let mut group = target.as_ref().and_then(|it| it.group.clone());
        if let Some((inventory, target)) = self.inventory(provider).zip(target.as_ref()) {
            inventory
                .machines
                .iter_mut()
                .filter(|it| it.uid == target.uid)
                .for_each(|it| it.is_deleted = true);
            target.shrink.iter().for_each(|it| resize(inventory, &it.path, it.replicas));
        }
        let is_replaced = retirement.action() == Action::Replace
            || retirement.succession == Succession::RemoveFirst;
        let node =
            world.fleet.as_ref().and_then(|it| retirement.node_in(it)).filter(|_| is_replaced);
        if let Some(shape) = node.and_then(|it| Shape::common_to(&[it])) {
            if provider.is_autoscaler() {
                group = self.resize_group_of(name, provider, 1);
            }
            let (policy, fixtures) =
                (retirement.policy.clone(), Self::fixtures_of(Some(name), world));
            self.add(
                Newcomer {
                    policy,
                    provider: provider.clone(),
                    shape,
                    launch: None,
                    group,
                    fixtures,
                },
                world,
            );
        }
    }

    /// Cluster Autoscaler sets a group's size by itself. Gives the group's path.
    fn resize_group_of(&mut self, node: &Text, provider: &Provider, change: i32) -> Option<Text> {
        let inventory = self.inventory(provider)?;
        let path = inventory
            .machines
            .iter()
            .find(|it| it.node.as_ref() == Some(node) && !it.is_deleted)?
            .group
            .clone()?;
        let replicas = inventory.group(&path)?.replicas.saturating_add_signed(change);
        resize(inventory, &path, replicas);
        Some(path)
    }

    pub(super) fn launch(&mut self, launch: &Launch, request: &Request, world: &mut World<'_>) {
        if let (Request::Resize(it), Some(inventory)) = (request, self.inventory(&launch.provider))
        {
            resize(inventory, &it.path, it.to);
        }
        if launch.stage == LaunchStage::Requesting {
            self.start(launch, world);
        }
    }

    fn start(&mut self, launch: &Launch, world: &mut World<'_>) {
        let labels = labelled(&launch.shape.labels, OFFERING_LABEL, Some(&launch.offering));
        let newcomer = Newcomer {
            policy: launch.policy.clone(),
            provider: launch.provider.clone(),
            shape: Shape { labels, ..launch.shape.clone() },
            launch: Some(launch.id.clone()),
            group: launch.group.clone(),
            fixtures: launch
                .replaces
                .first()
                .map(|it| Self::fixtures_of(Some(it), world))
                .unwrap_or_default(),
        };
        self.add(newcomer, world);
    }

    /// Its machine is there at once, unless it is already, and its node comes later.
    fn add(&mut self, newcomer: Newcomer, world: &mut World<'_>) {
        let uid = world.new_name();
        if let Some(inventory) = self.inventory(&newcomer.provider) {
            let group = newcomer.group.as_ref().and_then(|it| inventory.group(it));
            let is_there = group.map_or_else(
                || inventory.machines.iter().any(|it| newcomer.is(it)),
                |it| {
                    u32::try_from(inventory.members(&it.path).count())
                        .is_ok_and(|count| count >= it.replicas)
                },
            );
            let zone = group.map(|it| inventory.emptiest_zone(it)).unwrap_or_default();
            let sibling = inventory
                .machines
                .iter()
                .find(|it| it.group == newcomer.group)
                .cloned()
                .unwrap_or_default();
            inventory.machines.extend((!is_there).then(|| Machine {
                name: uid.clone(),
                uid,
                zone,
                namespace: sibling.namespace,
                owner: sibling.owner,
                cluster: sibling.cluster,
                is_control_plane: sibling.is_control_plane,
                drain_rules: sibling.drain_rules,
                group: newcomer.group.clone(),
                created: Some(world.now),
                launch: newcomer.launch.clone().filter(|_| newcomer.group.is_none()),
                ..Machine::default()
            }));
        }
        self.changes
            .entry(world.now + world.timings.node_start())
            .or_default()
            .push(Change::Joins(newcomer.into()));
    }

    /// Has all happen that is due. Returns whether anything was.
    pub(super) fn catch_up(&mut self, world: &mut World<'_>) -> bool {
        let is_due = self.next_change().is_some_and(|at| at <= world.now);
        while let Some(due) = self.changes.first_entry().filter(|it| *it.key() <= world.now) {
            for change in due.remove() {
                match change {
                    Change::Gone(name, provider) => self.remove(&name, &provider, world),
                    Change::Joins(newcomer) => self.join(&newcomer, world),
                }
            }
        }
        world.wants_scheduling |= is_due;
        is_due
    }

    fn remove(&mut self, name: &Text, provider: &Provider, world: &mut World<'_>) {
        if provider.is_autoscaler() {
            let is_back = |it: &Arc<Node>| !it.has_taint(LEAVING_TAINT);
            if world.fleet.as_ref().and_then(|it| it.nodes.get(name)).is_none_or(is_back) {
                return;
            }
            self.resize_group_of(name, provider, -1);
        }
        let Some(node) = world.fleet.as_mut().and_then(|it| it.nodes.remove(name)) else { return };
        world.cluster.remove(Resource::Nodes, &Text::new(), name);
        self.inventory(provider)
            .into_iter()
            .for_each(|it| it.machines.retain(|it| !it.backs(&node)));
        for pod in world
            .cluster
            .pods()
            .filter(|it| it.node.as_ref() == Some(name))
            .cloned()
            .collect::<Vec<_>>()
        {
            world.delete(&pod);
        }
    }

    fn join(&mut self, newcomer: &Newcomer, world: &mut World<'_>) {
        let (name, now) = (world.new_name(), world.now);
        let Some(policy) = self.policies.iter().find(|it| it.name == newcomer.policy).cloned()
        else {
            return;
        };
        if let Some(machine) = self
            .inventory(&newcomer.provider)
            .and_then(|it| it.machines.iter_mut().find(|it| newcomer.is(it)))
        {
            (machine.node, machine.provider_id) = (Some(name.clone()), Some(name.clone()));
            (machine.is_starting, machine.initialized) = (false, Some(now));
        }
        let Shape { allocatable, labels, taints } = newcomer.shape.clone().undrifted(&policy);
        let labels = labelled(
            &labelled(&labels, HOSTNAME_LABEL, Some(&name)),
            LAUNCH_LABEL,
            newcomer.launch.as_deref(),
        );
        let annotations =
            annotated(&Annotations::default(), LAUNCH_LABEL, newcomer.launch.as_deref());
        let drift = policy.drift.as_ref();
        let node = Node {
            meta: Meta {
                name: name.clone(),
                created: Some(now),
                is_deleted: false,
                labels,
                annotations,
                readiness: None,
            },
            uid: name.clone(),
            resource_version: Text::new(),
            messages: Box::default(),
            boot_id: name.clone(),
            provider_id: Some(name.clone()),
            conditions: [Condition {
                kind: literal!("Ready"),
                status: ConditionStatus::True,
                reason: None,
                since: Some(now),
            }]
            .into(),
            os_image: drift.and_then(|it| it.os_image.clone()).unwrap_or_default(),
            kernel: Text::new(),
            is_ready: true,
            is_cordoned: false,
            allocatable,
            taints,
            runtime: Text::new(),
            kubelet: drift
                .and_then(|it| Some(it.kubelet_version.as_ref()?.to_string().into()))
                .unwrap_or_default(),
            cri_socket: None,
            images: Box::default(),
        };
        put(world, node);
        for pod in &newcomer.fixtures {
            world.create(pod, Some(name.clone()));
        }
    }
}

impl Newcomer {
    /// Whether this machine, which has no node yet, can be its own.
    fn is(&self, machine: &Machine) -> bool {
        machine.node.is_none()
            && !machine.is_deleted
            && machine.group == self.group
            && (self.group.is_some() || machine.launch == self.launch)
    }
}

fn resize(inventory: &mut Inventory, path: &Text, replicas: u32) {
    for group in inventory.groups.iter_mut().filter(|it| it.path == *path) {
        (group.replicas, group.generation) = (replicas, group.generation + 1);
    }
}
