//! Where a pod may run: its tolerations, affinities and spread.

use std::cmp::Ordering;

use serde::Deserialize;
use sexton_core::model::{
    self, Effect, Labels, NodeTerm, NodeTest, PodTerm, Preferences, Requirement,
};
use sexton_core::text::Text;

use super::selector::Selector;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
    #[serde(rename = "tolerationSeconds")]
    pub(super) seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Affinity {
    #[serde(rename = "nodeAffinity")]
    pub(super) nodes: Terms<NodeSelector, PreferredNodes>,
    #[serde(rename = "podAffinity")]
    pub(super) near: Terms<Vec<Term>, PreferredPods>,
    #[serde(rename = "podAntiAffinity")]
    pub(super) apart: Terms<Vec<Term>, PreferredPods>,
}

#[derive(Default, Deserialize)]
pub(super) struct Terms<R, P> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub(super) required: Option<R>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub(super) preferred: Option<Vec<P>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PreferredNodes {
    weight: i32,
    preference: NodeSelectorTerm,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct PreferredPods {
    weight: i32,
    pod_affinity_term: Term,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct NodeSelector {
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct NodeSelectorTerm {
    match_expressions: Vec<Expression>,
    match_fields: Vec<Expression>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Expression {
    key: Text,
    operator: String,
    values: Vec<Text>,
}

/// The API server has already put `matchLabelKeys` and `mismatchLabelKeys` into the selector.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Term {
    label_selector: Option<Selector>,
    namespaces: Vec<Text>,
    namespace_selector: Option<Selector>,
    topology_key: Text,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Spread {
    pub(super) when_unsatisfiable: String,
    label_selector: Option<Selector>,
    match_label_keys: Vec<Text>,
    topology_key: Text,
    max_skew: u32,
    min_domains: usize,
    node_affinity_policy: String,
    node_taints_policy: String,
}

impl Toleration {
    /// One with an operator or an effect that is new to Sexton tolerates nothing.
    pub(super) fn read(self) -> Option<sexton_core::model::Toleration> {
        let value = match self.operator.as_str() {
            "" | "Equal" => Some(self.value),
            "Exists" => None,
            _ => return None,
        };
        let key = Some(self.key).filter(|key| !key.is_empty());
        let effect = match self.effect.as_str() {
            "" => None,
            word => Some(serde_json::from_value::<Effect>(word.into()).ok()?),
        };
        Some(sexton_core::model::Toleration { key, value, effect })
    }
}

impl NodeSelector {
    pub(super) fn has_fields(&self) -> bool {
        self.node_selector_terms.iter().any(|term| !term.match_fields.is_empty())
    }

    pub(super) fn read(self) -> Vec<NodeTerm> {
        self.node_selector_terms.into_iter().map(NodeSelectorTerm::read).collect()
    }
}

impl NodeSelectorTerm {
    fn read(self) -> NodeTerm {
        let labels = self.match_expressions.into_iter().map(|it| it.read(false));
        NodeTerm(labels.chain(self.match_fields.into_iter().map(|it| it.read(true))).collect())
    }
}

impl Affinity {
    /// Takes its preferred terms out.
    pub(super) fn take_preferences(
        &mut self,
        namespace: &Text,
        spread: Vec<model::Spread>,
    ) -> Preferences {
        let nodes = self.nodes.preferred.take().into_iter().flatten();
        let pods = [(1, self.near.preferred.take()), (-1, self.apart.preferred.take())]
            .into_iter()
            .flat_map(|(sign, all)| {
                all.into_iter().flatten().map(move |it| {
                    (sign * i64::from(it.weight), it.pod_affinity_term.read(namespace))
                })
            });
        Preferences {
            nodes: nodes.map(|it| (it.weight.into(), it.preference.read())).collect(),
            pods: pods.collect(),
            spread,
        }
    }
}

impl Expression {
    /// One that Sexton cannot read holds of no node.
    fn read(self, is_field: bool) -> NodeTest {
        let Self { key, operator, values } = self;
        let bound = values.first().and_then(|it| it.parse().ok());
        let requirement = match operator.as_str() {
            _ if is_field && key != "metadata.name" => Requirement::In(Vec::new()),
            "In" => Requirement::In(values),
            "NotIn" => Requirement::NotIn(values),
            "Exists" => Requirement::Exists,
            "DoesNotExist" => Requirement::DoesNotExist,
            "Gt" => return NodeTest::Compare(key, Ordering::Greater, bound),
            "Lt" => return NodeTest::Compare(key, Ordering::Less, bound),
            _ => Requirement::In(Vec::new()),
        };
        if is_field { NodeTest::Name(requirement) } else { NodeTest::Label(key, requirement) }
    }
}

impl Term {
    pub(super) fn read(mut self, namespace: &Text) -> PodTerm {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            self.namespaces.push(namespace.clone());
        }
        PodTerm {
            selector: self.label_selector.map(Into::into),
            namespaces: self.namespaces,
            namespace_selector: self.namespace_selector.map(Into::into),
            topology_key: self.topology_key,
        }
    }
}

impl Spread {
    pub(super) fn read(self, labels: &Labels) -> model::Spread {
        let keys = self.match_label_keys.into_iter();
        let own = keys.filter_map(|key| {
            Some((key.clone(), Requirement::In(vec![labels.get(&key)?.clone()])))
        });
        let selector = self.label_selector.map(|selector| {
            let model::Selector(given) = selector.into();
            model::Selector(given.into_iter().chain(own).collect())
        });
        model::Spread {
            selector,
            topology_key: self.topology_key,
            max_skew: self.max_skew as usize,
            min_domains: self.min_domains,
            honours_affinity: self.node_affinity_policy != "Ignore",
            honours_taints: self.node_taints_policy == "Honor",
        }
    }
}
