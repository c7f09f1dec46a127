//! What a cluster could do without, and what would stop a drain, with no policy to go by.

mod drains;
mod nodes;
mod pods;
mod tools;

use std::cmp::Reverse;

use serde::Serialize;

pub use self::nodes::UNDERUSED_BELOW;
pub use self::pods::STUCK_REASONS;
use crate::fit::{Fleet, Part};
use crate::model::{Node, Pod};
use crate::pod::ledger::Ledger;
use crate::pod::plan::{Inputs, NO_REQUESTS};
use crate::text::Text;
use crate::time::Time;

const WRITE_POLICIES: &str = "sexton scan --policies";

/// Programs match on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Type {
    DeadPods,
    StuckPods,
    TerminatingPods,
    EmptyNodes,
    UnderusedNodes,
    UnusedImages,
    #[serde(rename = "BlockingPDBs")]
    BlockingPdbs,
    #[serde(rename = "OverlappingPDBs")]
    OverlappingPdbs,
    LocalData,
    PinnedPods,
    OwnerlessPods,
    ToleratingPods,
    ActiveJobs,
    OptedOut,
    NoRoom,
    OtherTool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Category {
    Reclaimable,
    StopsDrains,
    OtherTools,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub r#type: Type,
    pub category: Category,
    pub count: usize,
    pub message: String,
    /// What to do about it.
    pub next: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frees: Option<Freed>,
    pub objects: Vec<Object>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Freed {
    pub cpu_millicores: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Object {
    pub kind: &'static str,
    pub namespace: Option<Text>,
    pub name: Text,
    pub node: Option<Text>,
    /// What is true of this one alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Since when it has been so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

impl Object {
    fn named(kind: &'static str, namespace: Option<&Text>, name: &Text) -> Self {
        Self {
            kind,
            namespace: namespace.cloned(),
            name: name.clone(),
            node: None,
            message: None,
            since: None,
        }
    }

    fn pod(pod: &Pod) -> Self {
        Self { node: pod.node.clone(), ..Self::named("Pod", Some(&pod.namespace), &pod.name) }
    }

    fn node(node: &Node) -> Self {
        Self { node: Some(node.meta.name.clone()), ..Self::named("Node", None, &node.meta.name) }
    }

    fn because(self, why: &impl ToString) -> Self {
        Self { message: Some(why.to_string()), ..self }
    }

    /// With its namespace, if it has one.
    pub fn title(&self) -> String {
        self.namespace
            .as_ref()
            .map_or_else(|| self.name.to_string(), |it| format!("{it}/{}", self.name))
    }
}

impl Type {
    fn category(self) -> Category {
        match self {
            _ if self < Self::BlockingPdbs => Category::Reclaimable,
            Self::OtherTool => Category::OtherTools,
            _ => Category::StopsDrains,
        }
    }

    /// `words` say what one object is and what several are. `None` if there is none.
    fn finding(
        self,
        objects: Vec<Object>,
        words: [&str; 2],
        next: impl FnOnce(&Object) -> String,
    ) -> Option<Finding> {
        let (count, next) = (objects.len(), next(objects.first()?));
        let message = format!("{count} {}", words[usize::from(count > 1)]);
        Some(Finding {
            r#type: self,
            category: self.category(),
            count,
            message,
            next,
            frees: None,
            objects,
        })
    }
}

/// The largest first. The policies, budgets, pause and ledger of `inputs` play no part. Without
/// `has_pods`, nothing shows that a node is empty or an image unused. `namespace` is the only one
/// that was read, if it is.
pub fn scan(inputs: Inputs<'_>, has_pods: bool, namespace: Option<&str>) -> Vec<Finding> {
    let ledger = Ledger::default();
    let inputs = Inputs {
        policies: &[],
        requests: &NO_REQUESTS,
        budgets: Some(&[]),
        pause: Ok(None),
        ledger: Ok(&ledger),
        ..inputs
    };
    let is_whole =
        |it: &&Fleet| has_pods && !it.is_of_one_namespace && !it.lost.contains(&Part::Nodes);
    let fleet = inputs.fleet.filter(is_whole);
    let survey = fleet.map(|it| nodes::survey(inputs, it));

    let write_policies =
        namespace.map_or(WRITE_POLICIES.into(), |it| format!("sexton scan -n {it} --policies"));
    let mut findings = pods::findings(inputs, &write_policies);
    findings.extend(survey.iter().flat_map(nodes::findings));
    findings.extend(fleet.and_then(|it| nodes::unused_images(inputs.cluster, it)));
    findings.extend(drains::findings(inputs, survey.as_ref()));
    findings.extend(tools::findings(inputs.cluster));
    findings.sort_by_key(|it| (Reverse(it.count), it.r#type));
    findings
}
