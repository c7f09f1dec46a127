//! One resource as a whole: its kind, its metadata, and the hand-over to its spec's checks.

use std::fmt;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::Value;
use sexton_core::budget::Budget;
use sexton_core::image::ImagePolicy;
use sexton_core::model::AnnotationFilter;
use sexton_core::node::NodePolicy;
use sexton_core::policy::{PodPolicy, PolicyId, Privilege, Purpose};
use sexton_core::text::{Text, shorten};

use super::budget_spec::BudgetSpec;
use super::image_spec::ImagePolicySpec;
use super::names::Name;
use super::node_spec::NodePolicySpec;
use super::problem::{Problem, Problems};
use super::spec::PodPolicySpec;
use super::structure::{self, suggest};
use super::{budget, image_policy, node_policy, pod_policy, schema};
use crate::API_VERSION;
use crate::input::{Diagnostic, Path};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub(super) const TOP_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA_KEYS: [&str; 15] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The kinds of Sexton's resources.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the variants are the kinds' names")]
pub enum Kind {
    ClusterPodPolicy,
    PodPolicy,
    Budget,
    ImagePolicy,
    NodePolicy,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 5] = [
        Self::ClusterPodPolicy,
        Self::PodPolicy,
        Self::Budget,
        Self::ImagePolicy,
        Self::NodePolicy,
    ];

    /// The `kind` in the API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ClusterPodPolicy => "ClusterPodPolicy",
            Self::PodPolicy => "PodPolicy",
            Self::Budget => "Budget",
            Self::ImagePolicy => "ImagePolicy",
            Self::NodePolicy => "NodePolicy",
        }
    }

    /// The name in API paths and RBAC rules.
    pub fn plural(self) -> &'static str {
        match self {
            Self::ClusterPodPolicy => "clusterpodpolicies",
            Self::PodPolicy => "podpolicies",
            Self::Budget => "budgets",
            Self::ImagePolicy => "imagepolicies",
            Self::NodePolicy => "nodepolicies",
        }
    }

    /// Whether its objects live in a namespace.
    pub fn is_namespaced(self) -> bool {
        self == Self::PodPolicy
    }

    /// Whether it is one of the two kinds of policy for pods.
    pub fn is_pod_policy(self) -> bool {
        matches!(self, Self::ClusterPodPolicy | Self::PodPolicy)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }

    pub(super) fn spec_schema(self) -> &'static Value {
        static POD_POLICY: LazyLock<Value> = LazyLock::new(schema::strict::<PodPolicySpec>);
        static BUDGET: LazyLock<Value> = LazyLock::new(schema::strict::<BudgetSpec>);
        static IMAGE_POLICY: LazyLock<Value> = LazyLock::new(schema::strict::<ImagePolicySpec>);
        static NODE_POLICY: LazyLock<Value> = LazyLock::new(schema::strict::<NodePolicySpec>);
        match self {
            Self::NodePolicy => &NODE_POLICY,
            Self::ClusterPodPolicy | Self::PodPolicy => &POD_POLICY,
            Self::Budget => &BUDGET,
            Self::ImagePolicy => &IMAGE_POLICY,
        }
    }
}

/// Names one resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct Identity {
    pub kind: Kind,
    pub namespace: Option<Text>,
    pub name: Text,
}

impl Identity {
    /// The planner's name for it, if it is a pod policy.
    pub fn policy_id(&self) -> PolicyId {
        PolicyId {
            purpose: Purpose::Rules,
            name: self.name.clone(),
            namespace: self.namespace.clone(),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.as_str(), self.policy_id())
    }
}

/// A resource in the form that the planner takes.
#[derive(Debug, Clone)]
pub enum Resource {
    /// A ClusterPodPolicy or a PodPolicy.
    PodPolicy(Box<PodPolicy>),
    /// A Budget.
    Budget(Box<Budget>),
    /// An ImagePolicy.
    ImagePolicy(Arc<ImagePolicy>),
    /// A NodePolicy.
    NodePolicy(Arc<NodePolicy>),
}

impl Resource {
    /// Has `filter` keep all that it reads. Returns whether any of that is new.
    pub fn widen(&self, filter: &mut AnnotationFilter) -> bool {
        let is_of_nodes = matches!(self, Self::NodePolicy(_));
        let reads_readiness = match self {
            Self::PodPolicy(policy) => policy.scope.ready_nodes_only,
            Self::Budget(budget) => budget.scope.ready_nodes_only,
            Self::ImagePolicy(_) | Self::NodePolicy(_) => false,
        };
        filter.want(self.annotation_keys())
            | (is_of_nodes && filter.want_placement())
            | (reads_readiness && filter.want_readiness())
    }

    /// The annotations whose values it reads.
    pub fn annotation_keys(&self) -> Vec<Text> {
        match self {
            Self::PodPolicy(policy) => policy.annotation_keys().collect(),
            Self::Budget(budget) => budget.annotation_keys().collect(),
            Self::ImagePolicy(_) => Vec::new(),
            Self::NodePolicy(policy) => policy.annotation_keys().to_vec(),
        }
    }
}

/// One resource, after every check.
#[derive(Debug, Clone)]
pub struct Checked {
    /// Which one.
    pub identity: Identity,
    /// What the planner takes. `None` if there is any error.
    pub resource: Option<Resource>,
    /// Its errors and warnings.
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

    /// The image policy, if this is a valid one.
    pub fn image_policy(&self) -> Option<&Arc<ImagePolicy>> {
        if let Some(Resource::ImagePolicy(policy)) = &self.resource { Some(policy) } else { None }
    }

    /// The node policy, if this is a valid one.
    pub fn node_policy(&self) -> Option<&Arc<NodePolicy>> {
        if let Some(Resource::NodePolicy(policy)) = &self.resource { Some(policy) } else { None }
    }

    /// The node policy, if this is one. An invalid one retires nothing, and still claims its nodes.
    pub fn node_policy_or_claim(&self) -> Option<Arc<NodePolicy>> {
        let salvage = || node_policy::salvage(self.identity.name.clone(), &self.object["spec"]);
        let claim = || (self.identity.kind == Kind::NodePolicy).then(salvage)?.map(Arc::new);
        self.node_policy().cloned().or_else(claim)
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
    pub fn widen(&self, filter: &mut AnnotationFilter) -> bool {
        let budget = self.budget().map(|it| Resource::Budget(Arc::unwrap_or_clone(it).into()));
        self.resource.as_ref().or(budget.as_ref()).is_some_and(|it| it.widen(filter))
    }

    /// Refuses it for a fault in its file, after which not even its scope can be trusted.
    pub fn discredit(&mut self, cause: Diagnostic) {
        self.resource = None;
        self.object["spec"] = Value::Null;
        self.diagnostics.insert(0, cause);
    }

    /// The first error, on one line.
    pub fn error(&self) -> Option<String> {
        let is_error = |it: &&Diagnostic| it.severity == crate::input::Severity::Error;
        self.diagnostics.iter().find(is_error).map(Diagnostic::summary)
    }
}

pub(super) fn describe(problem: &Problem, origin: &str) -> Diagnostic {
    let Problem { severity, path, message, help, .. } = problem;
    let message = if path.is_top() { message.clone() } else { format!("{path}: {message}") };
    Diagnostic::new(*severity, origin, message).with_help(help.clone())
}

pub(super) fn check(
    kind: Kind,
    mut object: Value,
    default_namespace: Option<&str>,
) -> (Checked, Problems) {
    let mut problems = Problems::default();
    let top = Path::default();
    check_keys(&object, &TOP_KEYS, &top, &mut problems);
    match object.get("apiVersion") {
        Some(version) if version == API_VERSION => {}
        Some(other) => {
            let message =
                format!("{} is not a version that this release reads", shorten(&other.to_string()));
            problems.error(&top.to("apiVersion"), message, format!("write {API_VERSION}"));
        }
        None => problems.warn(
            &top,
            "kubectl needs an apiVersion",
            format!("add apiVersion: {API_VERSION}"),
        ),
    }
    let identity = identity(kind, &object["metadata"], default_namespace, &mut problems);

    let (spec, path) = (&object["spec"], top.to("spec"));
    let before = problems.errors();
    match object.get("spec") {
        Some(spec) => structure::check(spec, kind.spec_schema(), &path, &mut problems),
        None => problems.error(&top, "`spec` is missing", "add it"),
    }
    let is_well_formed = problems.errors() == before;
    check_dropped_keys(&object, &mut problems);
    let created = object["metadata"]["creationTimestamp"].as_str().and_then(|it| it.parse().ok());
    let resource = match kind {
        _ if !is_well_formed => None,
        Kind::ClusterPodPolicy | Kind::PodPolicy => {
            problems.check(&path, PodPolicySpec::deserialize(spec)).map(|spec| {
                Resource::PodPolicy(
                    pod_policy::pod_policy(
                        identity.policy_id(),
                        created,
                        spec,
                        &path,
                        &mut problems,
                    )
                    .into(),
                )
            })
        }
        Kind::Budget => (problems.check(&path, BudgetSpec::deserialize(spec))).map(|spec| {
            Resource::Budget(
                budget::budget(identity.name.clone(), spec, &path, &mut problems).into(),
            )
        }),
        Kind::NodePolicy => node_policy::check(identity.name.clone(), spec, &path, &mut problems)
            .map(|policy| Resource::NodePolicy(policy.into())),
        Kind::ImagePolicy => {
            image_policy::check(identity.name.clone(), created, spec, &path, &mut problems)
                .map(|policy| Resource::ImagePolicy(policy.into()))
        }
    };
    let resource = resource.filter(|_| problems.errors() == 0);

    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.shift_remove("managedFields");
    }
    (Checked { identity, resource, diagnostics: Vec::new(), object }, problems)
}

fn check_keys(object: &Value, known: &[&str], path: &Path, problems: &mut Problems) {
    let keys = object.as_object().into_iter().flat_map(|object| object.keys());
    for key in keys.filter(|key| !known.contains(&key.as_str())) {
        let in_spec =
            Kind::ALL.iter().any(|kind| kind.spec_schema()["properties"].get(key).is_some());
        let help = if in_spec {
            "it belongs under `spec`: check the indentation".into()
        } else {
            suggest(key, known.iter().copied())
        };
        problems.key_error(&path.to(key.as_str()), "unknown key", help);
    }
}

fn identity(
    kind: Kind,
    metadata: &Value,
    default_namespace: Option<&str>,
    problems: &mut Problems,
) -> Identity {
    let path = Path::default().to("metadata");
    check_keys(metadata, &METADATA_KEYS, &path, problems);
    let mut text = |key: &str, rules: Name, default: Option<&str>, help: &str| {
        match metadata.get(key).map(Value::as_str) {
            Some(Some(text)) => rules.check(text, &path.to(key), problems),
            Some(None) if metadata[key].is_null() => {
                problems.error(&path.to(key), "it has no value", help)
            }
            Some(None) => problems.error(&path.to(key), "it must be text", "put it in quotes"),
            None if default.is_some() => {}
            None => problems.error(&path, format!("`{key}` is missing"), help),
        }
        Text::from(metadata[key].as_str().or(default).unwrap_or_default())
    };
    let name = text("name", Name::Object, None, "add it");
    let namespace = (kind.is_namespaced())
        .then(|| text("namespace", Name::Namespace, default_namespace, "add it, or pass -n"));
    if namespace.is_none() && metadata.get("namespace").is_some() {
        let message =
            format!("a {} is cluster-wide, so its namespace has no effect", kind.as_str());
        let help = if matches!(kind, Kind::ImagePolicy | Kind::NodePolicy) {
            "leave it out"
        } else {
            "use spec.scope.namespaces to confine it"
        };
        problems.warn(&path.to("namespace"), message, help);
    }
    Identity { kind, namespace, name }
}

/// Client-side `kubectl apply` drops a key that has no value before the server sees it. Losing
/// `namespaces:` that way would widen the policy, and only this annotation still shows it.
fn check_dropped_keys(object: &Value, problems: &mut Problems) {
    fn walk(applied: &Value, stored: &Value, path: &Path, problems: &mut Problems) {
        for (key, value) in applied.as_object().into_iter().flatten() {
            let path = path.to(key.as_str());
            match stored.get(key) {
                None if value.is_null() => {
                    let help = "give it a value or leave the key out, and apply again";
                    problems.error(&path, "it was applied with no value", help);
                }
                Some(stored) => walk(value, stored, &path, problems),
                None => {}
            }
        }
        let items =
            applied.as_array().into_iter().flatten().zip(stored.as_array().into_iter().flatten());
        for (index, (applied, stored)) in items.enumerate() {
            walk(applied, stored, &path.to(index), problems);
        }
    }
    let applied = object["metadata"]["annotations"][LAST_APPLIED].as_str();
    if let Some(applied) = applied.and_then(|text| serde_json::from_str::<Value>(text).ok()) {
        walk(&applied["spec"], &object["spec"], &Path::default().to("spec"), problems);
    }
}
