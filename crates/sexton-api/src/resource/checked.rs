//! A resource after its checks, valid or not.

use super::document::{check, describe};
use super::{Identity, Kind, budget, maintenance, node_policy};
use crate::input::{Diagnostic, Severity};
use serde_json::Value;
use sexton_core::budget::Budget;
use sexton_core::image::ImagePolicy;
use sexton_core::model::Projection;
use sexton_core::node::NodePolicy;
use sexton_core::notification::Notifier;
use sexton_core::pod::policy::{PodPolicy, Privilege};
use sexton_core::text::Text;
use std::sync::Arc;

/// A resource in the form that the planner takes.
#[derive(Debug, Clone)]
pub enum Resource {
    PodPolicy(Box<PodPolicy>),
    Budget(Box<Budget>),
    ImagePolicy(Arc<ImagePolicy>),
    /// A Maintenance is one too.
    NodePolicy(Arc<NodePolicy>),
    Notifier(Arc<Notifier>),
}

impl Resource {
    /// Has `filter` keep all that it reads. Returns whether any of that is new.
    pub fn widen(&self, filter: &mut Projection) -> bool {
        let reads_room = match self {
            Self::PodPolicy(policy) => policy.reads_room(),
            Self::NodePolicy(_) => true,
            Self::Budget(_) | Self::ImagePolicy(_) | Self::Notifier(_) => false,
        };
        let reads_readiness = match self {
            Self::PodPolicy(policy) => policy.scope.ready_nodes_only,
            Self::Budget(budget) => budget.scope.ready_nodes_only,
            Self::ImagePolicy(_) | Self::NodePolicy(_) | Self::Notifier(_) => false,
        };
        self.want_annotations(filter)
            | (reads_room && filter.want_placement())
            | (matches!(self, Self::ImagePolicy(_)) && filter.want_images())
            | (reads_readiness && filter.want_readiness())
            | (matches!(self, Self::PodPolicy(it) if it.rebalances()) && filter.want_images())
            | (matches!(self, Self::PodPolicy(it) if it.reads_metrics()) && filter.want_metrics())
    }

    /// A tenant's keys are kept in its own namespace alone.
    fn want_annotations(&self, filter: &mut Projection) -> bool {
        let namespace = if let Self::PodPolicy(it) = self { it.id.namespace.clone() } else { None };
        let Some(namespace) = namespace else { return filter.want(self.annotation_keys()) };
        filter.want_also_in(&namespace, self.annotation_keys())
    }

    /// The annotations whose values it reads.
    pub fn annotation_keys(&self) -> Vec<Text> {
        match self {
            Self::PodPolicy(policy) => policy.annotation_keys().collect(),
            Self::Budget(budget) => budget.annotation_keys().collect(),
            Self::ImagePolicy(_) | Self::Notifier(_) => Vec::new(),
            Self::NodePolicy(policy) => policy.annotation_keys().to_vec(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Checked {
    pub identity: Identity,
    /// What the planner takes. `None` if there is any error.
    pub resource: Option<Resource>,
    pub diagnostics: Vec<Diagnostic>,
    /// The object as it was given, less what only the API server's bookkeeping needs.
    pub object: Value,
}

impl Checked {
    /// Checks an object that came from the API server, or from a dump of it.
    pub fn from_cluster(kind: Kind, object: Value) -> Self {
        let (mut checked, problems) = check(kind, object, None);
        let origin = checked.identity.to_string();
        checked.diagnostics = problems.0.iter().map(|problem| describe(problem, &origin)).collect();
        checked
    }

    /// The pod policy, if this is a valid one, confined to the privileges in `lent`.
    pub fn pod_policy(&self, lent: &[Privilege]) -> Option<PodPolicy> {
        let Some(Resource::PodPolicy(policy)) = &self.resource else { return None };
        let mut policy = PodPolicy::clone(policy);
        policy.confine(lent);
        Some(policy)
    }

    pub fn image_policy(&self) -> Option<&Arc<ImagePolicy>> {
        if let Some(Resource::ImagePolicy(policy)) = &self.resource { Some(policy) } else { None }
    }

    pub fn node_policy(&self) -> Option<&Arc<NodePolicy>> {
        if let Some(Resource::NodePolicy(policy)) = &self.resource { Some(policy) } else { None }
    }

    pub fn notifier(&self) -> Option<&Arc<Notifier>> {
        if let Some(Resource::Notifier(notifier)) = &self.resource { Some(notifier) } else { None }
    }

    /// The node policy, if this is one. An invalid one retires nothing, and still claims its nodes.
    pub fn node_policy_or_claim(&self) -> Option<Arc<NodePolicy>> {
        let claim = || match self.identity.kind {
            Kind::NodePolicy => {
                node_policy::salvage(self.identity.name.clone(), &self.object["spec"])
            }
            Kind::Maintenance => Some(maintenance::salvage(&self.identity.name)),
            _ => None,
        };
        self.node_policy().cloned().or_else(|| claim().map(Arc::new))
    }

    /// The budget, if this is one. An invalid one blocks as much as it may have been meant to select.
    pub fn budget(&self) -> Option<Arc<Budget>> {
        let budget = match &self.resource {
            _ if self.identity.kind != Kind::Budget => return None,
            Some(Resource::Budget(budget)) => Budget::clone(budget),
            _ => Budget {
                invalid: Some(self.error().unwrap_or_else(|| "its file has errors".into()).into()),
                ..budget::salvage(self.identity.name.clone(), &self.object["spec"])
            },
        };
        Some(Arc::new(budget))
    }

    /// Has `filter` keep all that it reads, as an invalid budget does too. Returns whether any is new.
    pub fn widen(&self, filter: &mut Projection) -> bool {
        let budget = self.budget().map(|it| Resource::Budget(Arc::unwrap_or_clone(it).into()));
        self.resource.as_ref().or(budget.as_ref()).is_some_and(|it| it.widen(filter))
    }

    /// Refuses it for a fault in its file, after which not even its scope can be trusted.
    pub fn discredit(&mut self, cause: Diagnostic) {
        self.resource = None;
        self.object["spec"] = Value::Null;
        self.diagnostics.insert(0, cause);
    }

    /// Each warning, on one line.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.diagnostics
            .iter()
            .filter(|it| it.severity == Severity::Warning)
            .map(Diagnostic::summary)
    }

    /// The first error, on one line.
    pub fn error(&self) -> Option<String> {
        let is_error = |it: &&Diagnostic| it.severity == Severity::Error;
        self.diagnostics.iter().find(is_error).map(Diagnostic::summary)
    }
}
