//! Checking one resource as a whole: its metadata, and the hand-over to its spec's checks.

use serde::Deserialize;
use serde_json::Value;
use sexton_core::text::{Text, shorten};

use super::budget_spec::BudgetSpec;
use super::names::Name;
use super::problem::{Problem, Problems};
use super::spec::PodPolicySpec;
use super::structure::{self, suggest};
use super::{
    Checked, Identity, Kind, Resource, budget, image_policy, maintenance, node_policy, notifier,
    pod_policy,
};
use crate::API_VERSION;
use crate::input::{Diagnostic, Path};

/// For the spec of a PodPolicy, as JSON.
const MOST_BYTES_IN_A_NAMESPACE: usize = 64 << 10;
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
    check_stray_namespace(kind, &object, &mut problems);

    let (path, before) = (top.to("spec"), problems.errors());
    let size = if kind.is_namespaced() { object["spec"].to_string().len() } else { 0 };
    if size > MOST_BYTES_IN_A_NAMESPACE {
        let message =
            format!("it takes {size} bytes, and the limit is {MOST_BYTES_IN_A_NAMESPACE}");
        problems.error(&path, message, "use patterns and selectors, or split the policy");
        // What is refused for its size is not held either.
        object["spec"].take();
    }
    let spec = &object["spec"];
    match object.get("spec") {
        Some(_) if problems.errors() > before => {}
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
        Kind::Maintenance => {
            maintenance::check(&identity.name, created, spec, &path, &mut problems)
                .map(|policy| Resource::NodePolicy(policy.into()))
        }
        Kind::Notifier => notifier::check(identity.name.clone(), spec, &path, &mut problems)
            .map(|it| Resource::Notifier(it.into())),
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

pub(super) fn check_keys(object: &Value, known: &[&str], path: &Path, problems: &mut Problems) {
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
    Identity { kind, namespace, name }
}

/// Whoever gives a cluster-wide resource a namespace may believe that this confines it.
fn check_stray_namespace(kind: Kind, object: &Value, problems: &mut Problems) {
    if kind.is_namespaced() || object["metadata"].get("namespace").is_none() {
        return;
    }
    let (spec, path) = (&object["spec"], Path::default().to("metadata").to("namespace"));
    let message = format!("a {} is cluster-wide, so its namespace has no effect", kind.as_str());
    let is_of_pods = kind == Kind::ClusterPodPolicy || spec["target"] == "Pods";
    if is_of_pods && spec["scope"].get("namespaces").is_none() {
        problems.error(&path, message, "use spec.scope.namespaces to confine it, or leave it out");
    } else {
        problems.warn(&path, message, "leave it out");
    }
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
