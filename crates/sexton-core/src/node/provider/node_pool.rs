//! Karpenter's NodePools: what their next nodes will be like, and what Karpenter does to them by itself.

use serde::{Deserialize, Serialize};

use crate::model::{Labels, Resources, Taint};
use crate::node::Reason;
use crate::text::Text;
use crate::time::Time;

pub const NODE_POOL_LABEL: &str = "karpenter.sh/nodepool";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodePool {
    pub name: Text,
    /// Those of its template, and those that name it and its node class.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub requirements: Vec<PoolRequirement>,
    /// What its limits leave of each resource that they name.
    pub headroom: Resources,
    /// Why no NodeClaim can be made for it now.
    pub unusable: Option<Text>,
    /// The reasons for which Karpenter's own budgets let its nodes go, at some time or other.
    pub disrupts: Vec<Reason>,
    pub expire_after_seconds: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolRequirement {
    pub key: Text,
    pub operator: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Text>,
}

/// That a provider calls a machine outdated.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outdated {
    pub why: Text,
    pub since: Option<Time>,
}

/// Whether a label follows from the machine. Any other is there because its NodePool says so.
pub fn is_of_the_machine(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |it| it.0);
    matches!(
        domain,
        "kubernetes.io" | "beta.kubernetes.io" | "node.kubernetes.io" | "kubernetes.azure.com"
    ) || ["karpenter.", "topology.", "failure-domain."].iter().any(|it| domain.starts_with(it))
}

impl PoolRequirement {
    /// An operator that is not known accepts nothing.
    pub(crate) fn accepts(&self, value: Option<&Text>) -> bool {
        let number = |text: Option<&Text>| text?.parse::<i64>().ok();
        let order =
            number(value).zip(number(self.values.first())).map(|(own, bound)| own.cmp(&bound));
        match (self.operator.as_str(), order) {
            ("In", _) => value.is_some_and(|it| self.values.contains(it)),
            ("NotIn", _) => value.is_none_or(|it| !self.values.contains(it)),
            ("Exists", _) => value.is_some(),
            ("DoesNotExist", _) => value.is_none(),
            ("Gt", Some(order)) => order.is_gt(),
            ("Gte", Some(order)) => order.is_ge(),
            ("Lt", Some(order)) => order.is_lt(),
            ("Lte", Some(order)) => order.is_le(),
            _ => false,
        }
    }
}

impl NodePool {
    pub fn refusal(&self, why: &str) -> String {
        format!("the NodePool {} gets no node: {why}", self.name)
    }

    /// Whether it allows a node with these labels. Those of the machine that are not known are for its cloud to choose.
    pub fn allows(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(|it| match labels.get(&it.key) {
            None if is_of_the_machine(&it.key) => true,
            value => it.accepts(value),
        })
    }

    /// The values that it lists for a label, and that all its requirements accept.
    pub(crate) fn values_of<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Text> {
        let of_the_key = move || self.requirements.iter().filter(move |it| it.key == key);
        let listed =
            of_the_key().find(|it| it.operator == "In").into_iter().flat_map(|it| &it.values);
        listed.filter(move |value| of_the_key().all(|it| it.accepts(Some(value))))
    }
}
