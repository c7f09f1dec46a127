//! What a pod asks of a node, and of the pods around it.

use std::hash::{Hash, Hasher};
use std::net::IpAddr;

use siphasher::sip::SipHasher13;

use super::{HOSTNAME_LABEL, Meta, Pod, Requirement, Resources, Selector, Toleration};
use crate::text::Text;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// The most that its containers request at one time, with its overhead.
    pub requests: Resources,
    pub tolerations: Vec<Toleration>,
    /// The taints that it tolerates only for some seconds.
    pub passing_tolerations: Vec<Toleration>,
    pub node_selector: Selector,
    /// The required node affinity's terms, of which one must hold.
    pub node_affinity: Option<Vec<NodeTerm>>,
    pub host_ports: Vec<HostPort>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    /// Its topology spread constraints that are `DoNotSchedule`.
    pub spread: Vec<Spread>,
    pub claims: Vec<Text>,
    pub never_preempts: bool,
    /// Something that bears on where it can run and that is not modelled, by name.
    pub unmodelled: Option<Text>,
    pub preferences: Preferences,
    /// The CPU and the memory that the scheduler's scores add for containers that request none.
    pub unrequested: [i64; 2],
}

/// What only the scheduler's scores mind, each with its weight.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Preferences {
    pub nodes: Vec<(i64, NodeTerm)>,
    /// An anti-affinity's weight is negative.
    pub pods: Vec<(i64, PodTerm)>,
    /// Its topology spread constraints that are `ScheduleAnyway`.
    pub spread: Vec<Spread>,
}

/// Tests that must all hold of a node. With none, no node passes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct NodeTerm(pub Vec<NodeTest>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum NodeTest {
    Label(Text, Requirement),
    /// A label, as a whole number, compares so to this one. `None` is not a number.
    Compare(Text, std::cmp::Ordering, Option<i64>),
    Name(Requirement),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub protocol: Text,
    /// `None` is every address.
    pub address: Option<IpAddr>,
    pub port: u16,
}

/// Some pods, and the label by which nodes count as being near them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodTerm {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// With the pod's own filled in, if the term names none and has no selector for them.
    pub namespaces: Vec<Text>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Text,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Spread {
    /// With `matchLabelKeys` filled in. `None` selects no pod.
    pub selector: Option<Selector>,
    pub topology_key: Text,
    pub max_skew: usize,
    pub min_domains: usize,
    /// Only nodes that the pod's node affinity allows are counted.
    pub honours_affinity: bool,
    /// Only nodes whose taints it tolerates are counted.
    pub honours_taints: bool,
}

impl NodeTerm {
    pub(crate) fn any_holds(terms: &[Self], node: &Meta) -> bool {
        terms.iter().any(|Self(tests)| !tests.is_empty() && tests.iter().all(|it| it.holds(node)))
    }
}

impl NodeTest {
    fn holds(&self, node: &Meta) -> bool {
        match self {
            Self::Label(key, requirement) => requirement.accepts(node.labels.get(key)),
            Self::Name(requirement) => requirement.accepts(Some(&node.name)),
            Self::Compare(key, order, bound) => {
                let value = node.labels.get(key).and_then(|it| it.parse::<i64>().ok());
                value.zip(*bound).is_some_and(|(value, bound)| value.cmp(&bound) == *order)
            }
        }
    }
}

impl Needs {
    /// The same for pods that ask for the same. It need not be so between releases.
    pub(crate) fn likeness(&self) -> u64 {
        let mut hasher = SipHasher13::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    /// Whether a node's labels and taints let it run there.
    pub(crate) fn suits(&self, node: &crate::model::Node) -> bool {
        self.allows(&node.meta) && node.admits(&self.tolerations)
    }

    /// Whether it can run on only one node, which it names.
    fn is_pinned(&self) -> bool {
        let is_one = |it: &Requirement| matches!(it, Requirement::In(names) if names.len() == 1);
        let pins = |test: &NodeTest| match test {
            NodeTest::Name(it) => is_one(it),
            NodeTest::Label(key, it) => key == HOSTNAME_LABEL && is_one(it),
            NodeTest::Compare(..) => false,
        };
        let pin = |NodeTerm(tests): &NodeTerm| tests.iter().find(|it| pins(it)).cloned();
        let by_affinity = self.node_affinity.as_deref().is_some_and(|terms| {
            let first = terms.first().and_then(pin);
            first.is_some() && terms.iter().all(|term| pin(term) == first)
        });
        by_affinity
            || self.node_selector.0.iter().any(|(key, it)| key == HOSTNAME_LABEL && is_one(it))
    }

    pub(crate) fn allows(&self, node: &Meta) -> bool {
        self.node_selector.matches(&node.labels)
            && self.node_affinity.as_ref().is_none_or(|terms| NodeTerm::any_holds(terms, node))
    }
}

impl Pod {
    /// Whether its replacement could run only on the same node. That takes its needs to tell.
    pub(crate) fn is_pinned(&self) -> bool {
        self.is_bound_by_owner || self.needs.as_ref().is_some_and(|needs| needs.is_pinned())
    }
}

impl HostPort {
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        let shares_address = self.address.zip(other.address).is_none_or(|(a, b)| a == b);
        self.port == other.port && self.protocol == other.protocol && shares_address
    }
}
