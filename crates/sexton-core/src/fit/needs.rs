//! What a pod asks of a node, and of the pods around it. Preferences are left out.

use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;

use siphasher::sip::SipHasher13;

use super::{HOSTNAME_LABEL, Obstacle, Platform, Resources};
use crate::model::{Labels, Meta, Pod, PodKey, Toleration};
use crate::select::{Requirement, Selector};
use crate::text::Text;

/// A pod that has not finished, as the scheduler sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PodInfo {
    /// Which pod.
    pub key: PodKey,
    pub labels: Labels,
    /// The node that it is bound to.
    pub node: Option<Text>,
    /// It is being deleted. It still takes room, and needs none elsewhere.
    pub is_terminating: bool,
    /// How much it matters that it finds room.
    pub standing: Standing,
    /// The scheduler would take room for it from pods of negative priority.
    pub preempts: bool,
    /// The platforms that its images are seen to run on.
    pub also_runs_on: Vec<Platform>,
    /// What it asks for.
    pub needs: Arc<Needs>,
}

/// What a pod is to its node's drain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It is Ready.
    Serving,
    /// It is not, so the repair of its node does not wait for room for it.
    Down,
    /// It has a negative priority and nothing protects it, so it gives its room up.
    Placeholder,
    /// It goes only with its node.
    Fixture,
}

/// A pod's hard constraints.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// The most that its containers request at one time, with its overhead.
    pub requests: Resources,
    /// The taints that it tolerates for good.
    pub tolerations: Vec<Toleration>,
    /// The taints that it tolerates only for some seconds.
    pub passing_tolerations: Vec<Toleration>,
    pub node_selector: Selector,
    /// The required node affinity's terms, of which one must hold.
    pub node_affinity: Option<Vec<NodeTerm>>,
    /// The ports that it takes on its node.
    pub host_ports: Vec<HostPort>,
    /// Its required pod affinity.
    pub affinity: Vec<PodTerm>,
    /// Its required pod anti-affinity.
    pub anti_affinity: Vec<PodTerm>,
    /// Its topology spread constraints that are `DoNotSchedule`.
    pub spread: Vec<Spread>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<Text>,
    /// Its `preemptionPolicy` is `Never`.
    pub never_preempts: bool,
    /// Something that bears on where it can run and that is not modelled, by name.
    pub unmodelled: Option<Text>,
}

/// Tests that must all hold of a node. With none, no node passes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct NodeTerm(pub Vec<NodeTest>);

/// One of a node affinity's expressions.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum NodeTest {
    Label(Text, Requirement),
    /// A label, as a whole number, compares so to this one. `None` is not a number.
    Compare(Text, std::cmp::Ordering, Option<i64>),
    /// Of the node's name.
    Name(Requirement),
}

/// A port on a node.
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

/// A topology spread constraint.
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
    pub(super) fn any_holds(terms: &[Self], node: &Meta) -> bool {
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

impl PodInfo {
    /// Whether it goes only with its node.
    pub fn is_fixture(&self) -> bool {
        self.standing == Standing::Fixture
    }

    /// Whether the scheduler has no way to tell the two apart.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.key.namespace == other.key.namespace
            && (&self.needs, &self.labels) == (&other.needs, &other.labels)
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

    /// What keeps it off a node, however much room that has.
    pub(crate) fn is_kept_off(&self, node: &crate::model::Node) -> Option<Obstacle> {
        super::site::Site::of(node).bars(self)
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

    /// Whether the taint of a leaving node does not keep it off.
    pub(crate) fn tolerates_leaving(&self) -> bool {
        let taint = super::site::hard_taint(super::LEAVING_TAINT);
        taint.is_tolerated_by(&self.tolerations) || taint.is_tolerated_by(&self.passing_tolerations)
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
    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        let shares_address = self.address.zip(other.address).is_none_or(|(a, b)| a == b);
        self.port == other.port && self.protocol == other.protocol && shares_address
    }
}
