//! Work, counted and not timed, so that a preview and a run agree on what is too much.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, Mul};

use crate::model::{Annotations, Condition, ContainerState, Labels, Node, Pod};
use crate::text::Text;

/// A step is one operation of an expression, or reading this many bytes of text.
pub(crate) const STEP: u64 = 32;
/// The steps that one expression, or one scope's patterns, may take on one object.
pub(crate) const MOST_STEPS_AT_ONCE: u64 = 100_000;

/// What work can grow with.
#[derive(Clone, Copy)]
pub(crate) enum Measure {
    /// Or a node's taints.
    Containers,
    Conditions,
    Labels,
    /// The bytes of the longest text that is no annotation.
    Text,
    /// The bytes of the longest annotation that is read.
    Annotation,
}

const MEASURES: usize = 5;

/// How large a pod or a node is, by each [`Measure`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent([u64; MEASURES]);

impl Extent {
    /// What a pod is taken to be when a policy is read: it has long lists, and no text.
    pub(crate) const ASSUMED: Self = Self([32, 32, 32, 0, 0]);
    /// Long in every way.
    pub(crate) const LARGE: Self = Self([1024; MEASURES]);

    pub(crate) fn of(pod: &Pod) -> Self {
        let owner = pod.owner.iter().flat_map(|it| [&it.api_version, &it.kind, &it.name]);
        let containers = pod.containers.iter().flat_map(|it| {
            let reason = match &it.state {
                ContainerState::Waiting { reason } => reason.as_ref(),
                ContainerState::Terminated(end) => end.reason.as_ref(),
                ContainerState::Running { .. } | ContainerState::Unreported => None,
            };
            let earlier = it.previous.as_ref().and_then(|end| end.reason.as_ref());
            [&it.name, &it.image].into_iter().chain(reason).chain(earlier)
        });
        let unset = [&pod.node, &pod.priority_class, &pod.reason].into_iter().flatten();
        let texts = [&pod.name, &pod.namespace, &pod.uid].into_iter().chain(unset);
        let lengths = texts.chain(owner).chain(containers).map(Text::len);
        Self::new(pod.containers.len(), &pod.conditions, &pod.labels, lengths)
    }

    pub(crate) fn of_node(node: &Node) -> Self {
        let texts = [&node.meta.name, &node.runtime, &node.kernel, &node.kubelet, &node.os_image];
        let taints = node.taints.iter().map(|it| it.key.len().max(it.value.len()));
        let lengths = texts.into_iter().chain(&node.provider_id).map(Text::len).chain(taints);
        Self::new(node.taints.len(), &node.conditions, &node.meta.labels, lengths)
    }

    fn new(
        containers: usize,
        conditions: &[Condition],
        labels: &Labels,
        lengths: impl Iterator<Item = usize>,
    ) -> Self {
        let of_conditions = conditions.iter().flat_map(|it| it.reason.iter().chain([&it.kind]));
        let of_labels = labels.iter().flat_map(|(key, value)| [key, value]);
        let text = of_conditions.chain(of_labels).map(Text::len).chain(lengths).max().unwrap_or(0);
        Self([containers, conditions.len(), labels.iter().count(), text, 0].map(|it| it as u64))
    }

    /// The same, for what reads these annotations.
    pub(crate) fn reading(mut self, keys: &[Text], annotations: &Annotations) -> Self {
        let lengths = keys.iter().filter_map(|key| Some(annotations.get(key)?.ok()?.len()));
        self.0[Measure::Annotation as usize] = lengths.max().unwrap_or(0) as u64;
        self
    }
}

/// An upper bound that depends on an [`Extent`]: a polynomial, as the factor of each set of powers.
/// Where it stands for work, it counts bytes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bound(BTreeMap<[u32; MEASURES], u64>);

impl Bound {
    pub(crate) fn steps(count: u64) -> Self {
        Self::from(count.saturating_mul(STEP))
    }

    /// One that is at least as large as either.
    pub(crate) fn or(mut self, other: Self) -> Self {
        for (powers, factor) in other.0 {
            let known = self.0.entry(powers).or_default();
            *known = factor.max(*known);
        }
        self
    }

    pub(crate) fn at(&self, Extent(sizes): Extent) -> u64 {
        let terms = self.0.iter().map(|(powers, factor)| {
            let parts = sizes.iter().zip(powers).map(|(size, power)| size.saturating_pow(*power));
            parts.fold(*factor, u64::saturating_mul)
        });
        terms.fold(0, u64::saturating_add)
    }

    pub(crate) fn steps_at(&self, extent: Extent) -> u64 {
        self.at(extent).div_ceil(STEP)
    }

    fn add_term(mut self, (powers, factor): ([u32; MEASURES], u64)) -> Self {
        if factor > 0 {
            let known = self.0.entry(powers).or_default();
            *known = known.saturating_add(factor);
        }
        self
    }
}

impl From<u64> for Bound {
    fn from(constant: u64) -> Self {
        Self::default().add_term(([0; MEASURES], constant))
    }
}

impl From<Measure> for Bound {
    fn from(measure: Measure) -> Self {
        let powers = std::array::from_fn(|index| u32::from(index == measure as usize));
        Self::default().add_term((powers, 1))
    }
}

impl<T: Into<Self>> Add<T> for Bound {
    type Output = Self;

    fn add(self, other: T) -> Self {
        other.into().0.into_iter().fold(self, Self::add_term)
    }
}

impl<T: Into<Self>> Mul<T> for Bound {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other: Self = other.into();
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let terms = pairs.map(|((a, m), (b, n))| {
            (std::array::from_fn(|i| a[i].saturating_add(b[i])), m.saturating_mul(*n))
        });
        terms.fold(Self::default(), Self::add_term)
    }
}

impl Sum for Bound {
    fn sum<I: Iterator<Item = Self>>(bounds: I) -> Self {
        bounds.fold(Self::default(), |sum, bound| sum + bound)
    }
}
