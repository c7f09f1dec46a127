//! Scopes and selectors, from what users write to what the planner takes.

use sexton_core::model::{Requirement, Selector};
use sexton_core::select::{Glob, Scope};
use sexton_core::text::Text;

use super::names::Name;
use super::problem::Problems;
use super::slips::Known;
use super::spec::{self, OneOrMore, Operator};
use crate::input::Path;

const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// What a scope is the scope of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Of {
    Policy,
    Budget,
}

pub(super) fn texts(list: Vec<String>) -> Vec<Text> {
    list.into_iter().map(Text::from).collect()
}

fn globs(patterns: &[String]) -> Vec<Glob> {
    patterns.iter().map(|pattern| Glob::new(pattern)).collect()
}

pub(super) fn scope(
    spec: Option<spec::Scope>,
    of: Of,
    path: &Path,
    problems: &mut Problems,
) -> Scope {
    let Some(spec) = spec else { return Scope::default() };
    let narrowing = [
        ("minReplicas", spec.min_replicas.is_some()),
        ("withPodDisruptionBudgetOnly", spec.with_pod_disruption_budget_only.is_some()),
    ];
    for (key, _) in narrowing.iter().filter(|it| it.1 && of == Of::Budget) {
        problems.key_error(
            &path.to(*key),
            "pods would slip out of the budget as they are removed",
            "put it in the policy's scope",
        );
    }
    let mut names = |list, key: &str, name: Name, known: Known| {
        let (path, protects) = (path.to(key), of == Of::Budget || key.starts_with("exclude"));
        let list = name.list(list, &path, problems);
        if protects {
            known.check_list(&list, &path, problems);
        } else {
            known.warn(&list, &path, problems);
        }
        list
    };
    let mut kinds = |list, key: &str| texts(names(list, key, Name::Kind, Known::OwnerKind));
    let owner_kinds = kinds(spec.owner_kinds, "ownerKinds");
    let exclude_owner_kinds = kinds(spec.exclude_owner_kinds, "excludeOwnerKinds");
    let mut namespaces =
        |list, key: &str| globs(&names(list, key, Name::NamespacePattern, Known::Namespace));
    Scope {
        namespaces: namespaces(spec.namespaces, "namespaces"),
        exclude_namespaces: namespaces(spec.exclude_namespaces, "excludeNamespaces"),
        namespace_selector: selector(
            spec.namespace_selector,
            &path.to("namespaceSelector"),
            problems,
        ),
        selector: selector(spec.selector, &path.to("selector"), problems),
        annotations: (spec.annotations.into_iter().flatten())
            .map(|(key, values)| {
                let path = path.to("annotations").to(key.as_str());
                Name::LabelKey.check(&key.to_lowercase(), &path, problems);
                let values = match values {
                    OneOrMore::One(value) => vec![value],
                    OneOrMore::More(values) => values,
                    OneOrMore::Neither(_) => {
                        problems.error(
                            &path,
                            "it must be a value or a list of values",
                            "write annotations: {KEY: VALUE}",
                        );
                        Vec::new()
                    }
                };
                if values.iter().any(|value| value.trim().is_empty()) {
                    problems.error(&path, "a value is empty", "write \"*\" to accept any value");
                }
                (key.into(), globs(&values))
            })
            .collect(),
        owner_kinds,
        exclude_owner_kinds,
        exclude_pods_with: spec.exclude_pods_with.into_iter().flatten().collect(),
        node_selector: selector(spec.node_selector, &path.to("nodeSelector"), problems),
        ready_nodes_only: spec.ready_nodes_only.unwrap_or(false),
        min_replicas: spec.min_replicas.filter(|_| of == Of::Policy).unwrap_or(0),
        with_a_pdb_only: of == Of::Policy && spec.with_pod_disruption_budget_only == Some(true),
    }
}

pub(super) fn selector(
    spec: Option<spec::Selector>,
    path: &Path,
    problems: &mut Problems,
) -> Selector {
    let Some(spec) = spec else { return Selector::default() };
    let mut requirements = Vec::new();
    for (key, value) in spec.match_labels.into_iter().flatten() {
        let path = path.to("matchLabels").to(key.as_str());
        Name::LabelKey.check(&key, &path, problems);
        Name::LabelValue.check(&value, &path, problems);
        Known::Label.check(&key, &path, problems);
        if key == NAMESPACE_NAME_LABEL {
            Known::Namespace.check(&value, &path, problems);
        }
        requirements.push((key.into(), Requirement::In(vec![value.into()])));
    }
    for (index, spec) in spec.match_expressions.into_iter().flatten().enumerate() {
        let path = path.to("matchExpressions").to(index);
        Name::LabelKey.check(&spec.key, &path.to("key"), problems);
        let values = texts(Name::LabelValue.list(spec.values, &path.to("values"), problems));
        Known::Label.check(&spec.key, &path.to("key"), problems);
        if spec.key == NAMESPACE_NAME_LABEL {
            Known::Namespace.check_list(&values, &path.to("values"), problems);
        }
        requirements.push((spec.key.into(), requirement(spec.operator, values, &path, problems)));
    }
    Selector(requirements)
}

pub(super) fn requirement(
    operator: Operator,
    values: Vec<Text>,
    path: &Path,
    problems: &mut Problems,
) -> Requirement {
    match (operator, values.is_empty()) {
        (Operator::In | Operator::NotIn, true) => {
            problems.error(path, "In and NotIn need `values`", "add them, or use Exists");
        }
        (Operator::Exists | Operator::DoesNotExist, false) => {
            let message = "Exists and DoesNotExist take no values";
            problems.key_error(&path.to("values"), message, "remove them, or use In or NotIn");
        }
        _ => {}
    }
    match operator {
        Operator::In => Requirement::In(values),
        Operator::NotIn => Requirement::NotIn(values),
        Operator::Exists => Requirement::Exists,
        Operator::DoesNotExist => Requirement::DoesNotExist,
    }
}
