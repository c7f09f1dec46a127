//! Nodes that do not exist yet, in a [`Simulator`].

use typed_arena::Arena;

use super::host::NodeInfo;
use super::storage::PLACES;
use super::{Attempt, NoRoom, Simulator};
use crate::model::{HOSTNAME_LABEL, HostPort, Meta, Node};
use crate::text::Text;

#[derive(Debug, Clone)]
pub(crate) struct Blueprint {
    /// With no host name, and with only the room that its DaemonSets leave.
    pub(crate) node: Node,
    /// The ports that those take.
    pub(crate) ports: Vec<HostPort>,
    /// What one takes of each of the [`Stocks`].
    pub(crate) draws: Vec<(usize, i64)>,
}

/// What is left of each thing that limits new nodes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Stocks(pub(crate) Vec<i64>);

impl Stocks {
    /// The first that there is too little of.
    pub(crate) fn lack(&self, draws: &[(usize, i64)]) -> Option<usize> {
        draws.iter().find(|(stock, amount)| *amount > self.0[*stock].max(0)).map(|it| it.0)
    }

    pub(crate) fn take(&mut self, draws: &[(usize, i64)]) {
        for (stock, amount) in draws {
            self.0[*stock] -= amount;
        }
    }

    pub(super) fn put_back(&mut self, draws: &[(usize, i64)]) {
        for (stock, amount) in draws {
            self.0[*stock] += amount;
        }
    }
}

impl<'a> Simulator<'a> {
    /// Adds an empty node, and gives its host.
    pub(crate) fn build(&mut self, blueprint: &'a Blueprint, arena: &'a Arena<Node>) -> usize {
        let (index, mut node) = (self.hosts.len(), blueprint.node.clone());
        node.meta.name = format!("new {} #{}", node.meta.name, index - self.real + 1).into();
        let labels = node.meta.labels.iter().map(|(key, value)| (key.clone(), value.clone()));
        node.meta.labels =
            labels.chain([(HOSTNAME_LABEL.into(), node.meta.name.clone())]).collect();
        let node = &*arena.alloc(node);
        for (key, domains) in &mut self.domains {
            if let Some(value) = node.meta.labels.get(key) {
                domains.entry(value).or_default().push(index);
            }
        }
        self.hosts.push(NodeInfo { ports: &blueprint.ports, is_new: true, ..NodeInfo::of(node) });
        index
    }

    /// Takes away the hosts from this one on. They must be empty.
    pub(super) fn demolish(&mut self, first: usize) {
        while let Some(host) = self.hosts.pop_beyond(first) {
            for (key, domains) in &mut self.domains {
                let Some(value) = host.node.meta.labels.get(key) else { continue };
                if domains.get_mut(value).is_some_and(|it| it.pop().is_some() && it.is_empty()) {
                    domains.remove(value);
                }
            }
        }
    }

    /// Lets pods go to these hosts, or not.
    pub(crate) fn open(&mut self, hosts: impl IntoIterator<Item = usize>, is_open: bool) {
        hosts.into_iter().for_each(|host| self.hosts.change(host, |it| it.is_shut = !is_open));
    }

    /// Says that a node has just been launched, and whether it can take pods yet.
    pub(crate) fn note_launched(&mut self, node: &str, is_open: bool) {
        if let Some(host) = self.host_of(node) {
            self.hosts.change(host, |it| (it.is_new, it.is_shut) = (true, !is_open));
        }
    }

    /// Empties some nodes, with new ones for their pods alone. `None`, and nothing changed, if a
    /// pod is stranded.
    pub(crate) fn attempt_with(
        &mut self,
        nodes: &[&Text],
        blueprints: &[&'a Blueprint],
        arena: &'a Arena<Node>,
    ) -> Option<Attempt> {
        let first = self.hosts.len();
        for blueprint in blueprints {
            self.build(blueprint, arena);
        }
        let mut attempt = self.attempt_all(nodes, super::Effort::UntilOneIsStrandedUnexplained);
        attempt.built = Some(first);
        // Other nodes' drains do not wait for these.
        let mut arrivals = self.hosts[first..].iter().flat_map(|host| &host.residents);
        let has_stranger = arrivals.any(|it| {
            self.pod_infos[*it].0.node.as_ref().is_some_and(|home| !nodes.contains(&home))
        });
        if attempt.stranded().is_some() || has_stranger {
            self.take_back(attempt);
            return None;
        }
        self.open(first..self.hosts.len(), false);
        Some(attempt)
    }

    /// The claim of a pod that must move, if its volume is tied to this node by a label that no
    /// other node has. A node that was made like it would not have the data.
    pub(crate) fn local_claim(&self, node: &'a Node) -> Option<&'a Text> {
        let pods = self.left_on(&node.meta.name);
        let mounts = pods.iter().flat_map(|pod| self.storage.mounts(self.pod_info(*pod)).flatten());
        let mut mounts = mounts.peekable();
        mounts.peek()?;
        let others = || self.hosts[..self.real].iter().filter(|it| it.node.uid != node.uid);
        let places = PLACES.as_flattened().iter().filter_map(|key| node.meta.labels.get(key));
        let places: Vec<_> = places.collect();
        let shared = node.meta.labels.iter().filter(|(key, value)| {
            places.contains(value) || others().any(|it| it.node.meta.labels.get(key) == Some(value))
        });
        let labels = shared.map(|(key, value)| (key.clone(), value.clone())).collect();
        let stranger = Meta { name: Text::new(), labels, ..node.meta.clone() };
        mounts.find(|it| !it.volume.reaches(&stranger)).map(|it| &it.key.name)
    }

    /// Whether a pod would fit on an empty node of one of these kinds, or why not.
    pub(crate) fn prospects(
        &mut self,
        pod: usize,
        blueprints: &[&'a Blueprint],
        arena: &'a Arena<Node>,
    ) -> Result<(), NoRoom> {
        let (first, (pod_info, home)) = (self.hosts.len(), self.pod_infos[pod]);
        self.put(pod, None);
        for blueprint in blueprints {
            self.build(blueprint, arena);
        }
        let hosts = first..self.hosts.len();
        let prospects = self.test_for(pod_info).and_then(|test| {
            let fits = hosts.clone().any(|host| test(host).is_none());
            if fits { Ok(()) } else { Err(super::filters::no_room(hosts.filter_map(test))) }
        });
        self.demolish(first);
        self.put(pod, home);
        prospects
    }
}
