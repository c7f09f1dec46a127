//! Choosing objects: name patterns, and the scope that combines them with label selectors.

use std::fmt;

pub use crate::glob::Glob;
use crate::model::{
    Cluster, Coverage, Labels, Pod, PodKey, Requirement, Resource, Selector, Traits, Withheld,
};
use crate::text::Text;
use crate::work::{Bound, MOST_STEPS_AT_ONCE, Measure, STEP};

/// The label that the API server puts on every namespace.
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The longest that a namespace's name or a label's value can be.
const LONGEST_NAME: u64 = 63;

/// The word for "has no owner" in lists of owner kinds.
const NO_OWNER: &str = "None";

impl Selector {
    pub(crate) fn work(&self) -> Bound {
        let values = self.0.iter().map(|(_, requirement)| match requirement {
            Requirement::In(values) | Requirement::NotIn(values) => values.len() as u64,
            Requirement::Exists | Requirement::DoesNotExist => 0,
        });
        values.map(|count| Bound::steps(2 + count / 4)).sum()
    }
}

fn any_matches(globs: &[Glob], text: &str) -> bool {
    globs.iter().any(|glob| glob.matches(text))
}

/// Which pods something applies to. Every part must agree; an empty part asks nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    pub namespaces: Vec<Glob>,
    pub exclude_namespaces: Vec<Glob>,
    pub namespace_selector: Selector,
    pub selector: Selector,
    pub annotations: Vec<(Text, Vec<Glob>)>,
    pub owner_kinds: Vec<Text>,
    pub exclude_owner_kinds: Vec<Text>,
    pub exclude_pods_with: Traits,
    pub node_selector: Selector,
    pub ready_nodes_only: bool,
    pub min_replicas: u32,
    pub with_a_pdb_only: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selection {
    In,
    /// It does not, because of this field.
    Out(&'static str),
    /// It might.
    Unknown(Missing),
}

/// Something that a verdict depends on and that was not read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Missing {
    /// The pod's Namespace object.
    Namespace(Text),
    /// The pod's Node object.
    Node(Text),
    /// The Job that owns the pod.
    Job(Text),
    /// The value of one of the pod's annotations.
    Annotation(Text),
    /// The same, where it is too long to match within the limit on work.
    LongAnnotation(Text),
    /// A whole resource, by its plural name.
    Resource(&'static str),
    /// A field of a node's status.
    Field(&'static str),
    /// What a pod asks of a node.
    Needs(PodKey),
    /// A pod's spec and status.
    Pod(PodKey),
    /// A provider's objects, by their plural name, and why.
    Inventory(&'static str, Text),
    /// What a node or a pod uses, and why, if that is known.
    Metrics(Text, Option<Text>),
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(name) => write!(f, "the Namespace {name} has not been read"),
            Self::Node(name) => write!(f, "the Node {name} has not been read"),
            Self::Job(name) => write!(f, "the Job {name} has not been read"),
            Self::Annotation(key) => {
                write!(f, "the value of the annotation {key} has not been read")
            }
            Self::LongAnnotation(key) => {
                write!(f, "the annotation {key} is too long to match in {MOST_STEPS_AT_ONCE} steps")
            }
            Self::Field(name) => write!(f, "the node reports no {name} that can be read"),
            Self::Needs(pod) => write!(f, "what the pod {pod} asks of a node has not been read"),
            Self::Pod(pod) => write!(f, "the spec or the status of the pod {pod} cannot be read"),
            Self::Inventory(plural, why) => write!(f, "cannot read {plural}: {why}"),
            Self::Metrics(of, None) => write!(f, "the metrics API has nothing recent on {of}"),
            Self::Metrics(of, Some(why)) => write!(f, "cannot read the metrics of {of}: {why}"),
            Self::Resource(plural) => write!(f, "the view of {plural} is missing or stale"),
        }
    }
}

/// Why a test could be neither passed nor failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Doubt {
    Unreadable { key: Text, value: Text },
    Expression(String),
    Missing(Missing),
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable { key, value } => {
                let value = crate::text::shorten(value);
                write!(f, "the annotation {key} is {value:?}, not a duration or a timestamp")
            }
            Self::Expression(error) => write!(f, "the expression failed: {error}"),
            Self::Missing(missing) => missing.fmt(f),
        }
    }
}

impl Scope {
    /// Whether this scope selects `pod`. A certain "no" outranks a "perhaps".
    pub fn select(&self, pod: &Pod, cluster: &Cluster) -> Selection {
        if !self.namespaces.is_empty() && !any_matches(&self.namespaces, &pod.namespace) {
            return Selection::Out("scope.namespaces");
        }
        if any_matches(&self.exclude_namespaces, &pod.namespace) {
            return Selection::Out("scope.excludeNamespaces");
        }
        if !self.selector.matches(&pod.labels) {
            return Selection::Out("scope.selector");
        }
        if pod.traits.overlaps(self.exclude_pods_with) {
            return Selection::Out("scope.excludePodsWith");
        }
        if self.min_replicas > 1 && cluster.siblings(pod).is_some_and(|it| it < self.min_replicas) {
            return Selection::Out("scope.minReplicas");
        }
        if self.with_a_pdb_only && cluster.pdbs_selecting(pod).next().is_none() {
            return Selection::Out("scope.withPodDisruptionBudgetOnly");
        }
        let of_the_node = self.selects_node(pod, cluster);
        if matches!(of_the_node, Selection::Out(_)) {
            return of_the_node;
        }
        let is_included =
            self.owner_kinds.is_empty() || is_owned_by(&self.owner_kinds, pod, cluster);
        let might_be_included =
            unread_job(&self.owner_kinds, pod, cluster).filter(|_| !is_included);
        if !is_included && might_be_included.is_none() {
            return Selection::Out("scope.ownerKinds");
        }
        if !self.exclude_owner_kinds.is_empty()
            && is_owned_by(&self.exclude_owner_kinds, pod, cluster)
        {
            return Selection::Out("scope.excludeOwnerKinds");
        }
        let mut selection = match might_be_included
            .or_else(|| unread_job(&self.exclude_owner_kinds, pod, cluster))
        {
            Some(job) => Selection::Unknown(Missing::Job(job.clone())),
            None => of_the_node,
        };
        let mut work = 0_u64;
        for (key, patterns) in &self.annotations {
            let value = pod.annotations.get(key);
            let length = value.and_then(Result::ok).map_or(0, Text::len) as u64;
            let passes: u64 = patterns.iter().map(Glob::passes).sum();
            work = work.saturating_add(length.saturating_mul(passes));
            match value {
                Some(Ok(_)) if work > MOST_STEPS_AT_ONCE * STEP => {
                    selection = Selection::Unknown(Missing::LongAnnotation(key.clone()));
                    break;
                }
                Some(Ok(value)) if any_matches(patterns, value) => {}
                Some(Err(Withheld)) => {
                    selection = Selection::Unknown(Missing::Annotation(key.clone()));
                }
                _ => return Selection::Out("scope.annotations"),
            }
        }
        match self.selects_namespace(&pod.namespace, cluster) {
            Some(true) => selection,
            Some(false) => Selection::Out("scope.namespaceSelector"),
            None => Selection::Unknown(Missing::Namespace(pod.namespace.clone())),
        }
    }

    /// The pods that come into it because this new one makes up its `minReplicas`.
    pub fn brought_in_by(&self, pod: &Pod, cluster: &Cluster) -> Vec<PodKey> {
        let is_enough = self.min_replicas > 1 && cluster.siblings(pod) == Some(self.min_replicas);
        let owner = is_enough.then(|| cluster.owners_of(pod).next()).flatten();
        owner.iter().flat_map(|it| cluster.pods_under(it)).map(|it| it.key()).collect()
    }

    /// False only if it selects no pod of that namespace.
    pub fn covers_namespace(&self, name: &str) -> bool {
        (self.namespaces.is_empty() || any_matches(&self.namespaces, name))
            && !any_matches(&self.exclude_namespaces, name)
    }

    /// Whether one asks all that the other does, namespaces apart, so that some pod is meant to be in both.
    pub(crate) fn is_nested_with(&self, other: &Self) -> bool {
        let asks_all = |a: &Self, b: &Self| {
            let has = |a: &Selector, b: &Selector| b.0.iter().all(|it| a.0.contains(it));
            has(&a.selector, &b.selector)
                && has(&a.node_selector, &b.node_selector)
                && b.annotations.iter().all(|it| a.annotations.contains(it))
                && (b.owner_kinds.is_empty()
                    || a.owner_kinds.iter().any(|it| b.owner_kinds.contains(it)))
        };
        self.may_overlap(other) && (asks_all(self, other) || asks_all(other, self))
    }

    /// False only if no pod can be in both.
    fn may_overlap(&self, other: &Self) -> bool {
        let refuses = |a: &Self, b: &Self| {
            !a.namespaces.is_empty()
                && a.namespaces
                    .iter()
                    .all(|it| it.literal().is_some_and(|it| !b.covers_namespace(it)))
        };
        !refuses(self, other)
            && !refuses(other, self)
            && self.selector.may_overlap(&other.selector)
            && self.namespace_selector.may_overlap(&other.namespace_selector)
    }

    /// False only if it selects no pod of that namespace, going by its labels too.
    pub fn reaches(&self, namespace: &crate::model::Meta) -> bool {
        self.covers_namespace(&namespace.name) && self.namespace_selector.matches(&namespace.labels)
    }

    /// The most work that selecting one pod can take.
    pub(crate) fn work(&self) -> Bound {
        let names = self.namespaces.iter().chain(&self.exclude_namespaces);
        let values = self.annotations.iter().flat_map(|(_, patterns)| patterns);
        let selectors = [&self.namespace_selector, &self.selector, &self.node_selector];
        let kinds = self.owner_kinds.len() + self.exclude_owner_kinds.len();
        (names.map(|it| it.work(LONGEST_NAME)))
            .chain(values.map(|it| it.work(Measure::Annotation)))
            .chain(selectors.map(Selector::work))
            .sum::<Bound>()
            + Bound::steps(5 + kinds as u64)
    }

    fn selects_node(&self, pod: &Pod, cluster: &Cluster) -> Selection {
        let by_labels = !self.node_selector.0.is_empty();
        let field = if by_labels { "scope.nodeSelector" } else { "scope.readyNodesOnly" };
        let name = match &pod.node {
            _ if !by_labels && !self.ready_nodes_only => return Selection::In,
            None => return Selection::Out(field),
            Some(name) => name,
        };
        // A plan of a dump lists its nodes as unchecked if it has none.
        let is_a_dump = cluster.coverage(Resource::Pods) == Coverage::Unchecked;
        match cluster.node(name) {
            None if is_a_dump
                && !by_labels
                && cluster.objects(Resource::Nodes).next().is_none() =>
            {
                Selection::In
            }
            Some(node) if !self.node_selector.matches(&node.labels) => Selection::Out(field),
            Some(node) if !self.ready_nodes_only || node.readiness == Some(true) => Selection::In,
            Some(node) if node.readiness.is_some() => Selection::Out("scope.readyNodesOnly"),
            _ => Selection::Unknown(Missing::Node(name.clone())),
        }
    }

    fn selects_namespace(&self, name: &Text, cluster: &Cluster) -> Option<bool> {
        let selector = &self.namespace_selector;
        if selector.0.is_empty() {
            return Some(true);
        }
        if selector.0.iter().all(|(key, _)| key == NAMESPACE_NAME_LABEL) {
            return Some(selector.matches(&Labels::from_iter([(NAMESPACE_NAME_LABEL, name)])));
        }
        cluster.namespace(name).map(|namespace| selector.matches(&namespace.labels))
    }
}

/// Every owner in the chain counts, so `Deployment` and `ReplicaSet` both work.
fn is_owned_by(kinds: &[Text], pod: &Pod, cluster: &Cluster) -> bool {
    let listed = |kind: &str| kinds.iter().any(|listed| listed.eq_ignore_ascii_case(kind));
    match pod.owner_kind() {
        None => listed(NO_OWNER),
        Some(_) => cluster.owners_of(pod).any(|owner| listed(&owner.kind)),
    }
}

/// The pod's Job, if only that can tell whether a listed CronJob is behind it and it is not read.
fn unread_job<'a>(kinds: &[Text], pod: &'a Pod, cluster: &Cluster) -> Option<&'a Text> {
    let job = pod.owner.as_deref().filter(|owner| owner.kind == "Job")?;
    let matters = kinds.iter().any(|kind| kind.eq_ignore_ascii_case("CronJob"));
    (matters && cluster.owner(&cluster.owners_of(pod).next()?).is_none()).then_some(&job.name)
}
