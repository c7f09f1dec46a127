//! Why a valid policy may do nothing: a name that nothing has, or times that never meet.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::budget::{Budget, Runs, Target, Timetables};
use crate::model::{Cluster, Coverage, Labels, Requirement, Resource, Selector};
use crate::node::{NodePolicy, Reason};
use crate::pod::plan::runs_of;
use crate::pod::policy::PodPolicy;
use crate::pod::rule::Rule;
use crate::select::{Scope, Selection};
use crate::text::{Text, did_you_mean};
use crate::time::Time;
use crate::verdict::Prospect;

/// Budgets are compared in pairs.
const MOST_COMPARED: usize = 16;
const OF_DRAINS: [Reason; 3] = [Reason::Drifted, Reason::Expired, Reason::Underutilized];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advice {
    pub message: String,
    /// Otherwise what it names may only be absent just now.
    pub is_a_likely_mistake: bool,
}

impl Advice {
    fn of_a_mistake(message: String) -> Self {
        Self { message, is_a_likely_mistake: true }
    }
}

/// The budgets that a policy meets, and the time from which to look.
#[derive(Clone, Copy)]
pub struct Timing<'a> {
    pub budgets: &'a [Arc<Budget>],
    pub now: Time,
}

impl<'a> Timing<'a> {
    fn closing(self, target: Target) -> impl Iterator<Item = (usize, &'a Arc<Budget>)> {
        self.budgets
            .iter()
            .enumerate()
            .filter(move |(_, it)| it.target == Some(target) && it.ever_closes())
    }

    fn clash(
        self,
        runs: Option<Runs<'_>>,
        budgets: &[usize],
        reason: Option<&Text>,
    ) -> Option<String> {
        let mut prospect = Prospect::at(self.now);
        Timetables::new(self.budgets, None).wait(
            &mut prospect,
            runs,
            budgets.iter().copied(),
            reason,
        );
        prospect.is_never().then_some(prospect.then?.message)
    }

    pub fn of_a_pod_policy(self, policy: &PodPolicy) -> Option<Advice> {
        let covers = |budget: &Budget| {
            policy.id.namespace.as_ref().is_none_or(|it| budget.scope.covers_namespace(it))
        };
        let budgets = self
            .closing(Target::Pods)
            .filter(|(_, it)| covers(it) && it.scope.is_nested_with(&policy.scope));
        let budgets: Vec<_> = budgets.take(MOST_COMPARED).collect();
        let is_named = |rule: &Text| {
            budgets
                .iter()
                .flat_map(|it| it.1.reason_lists())
                .flat_map(|it| it.2)
                .any(|it| it.eq_ignore_ascii_case(rule))
        };
        let mut rules: Vec<_> =
            policy.rules.iter().filter(|it| it.may_match_live()).map(Rule::name).collect();
        // The rules that no budget names all fare alike.
        rules.sort_by_key(|it| is_named(it));
        rules.dedup_by(|a, b| !is_named(a) && !is_named(b));
        let clash = rules.into_iter().find_map(|rule| {
            let reason = policy.id.namespace.is_none().then_some(rule);
            budgets.iter().find_map(|(index, budget)| {
                let is_as_wide = |it: &&(usize, &Arc<Budget>)| {
                    it.0 != *index && [&Scope::default(), &budget.scope].contains(&&it.1.scope)
                };
                let with_another = || {
                    budgets
                        .iter()
                        .filter(is_as_wide)
                        .find_map(|other| self.clash(None, &[*index, other.0], reason))
                };
                runs_of(policy)
                    .and_then(|runs| self.clash(Some(runs), &[*index], reason))
                    .or_else(with_another)
            })
        })?;
        Some(Advice::of_a_mistake(format!(
            "{clash}, so it never removes a live pod that is under both; make them overlap, or give the window `reasons`"
        )))
    }

    pub fn of_a_node_policy(self, policy: &NodePolicy) -> Option<Advice> {
        let mut budgets = self
            .closing(Target::Nodes)
            .filter(|(_, it)| it.scope.selector.may_overlap(&policy.selector))
            .take(MOST_COMPARED);
        budgets.find_map(|(index, _)| {
            OF_DRAINS
                .into_iter()
                .filter(|it| policy.asks_for(*it))
                .find_map(|it| self.of_drains(index, it))
        })
    }

    /// Where no node policy says which reasons matter.
    pub fn of_a_node_budget(self, name: &Text) -> Option<Advice> {
        let (index, _) = self.closing(Target::Nodes).find(|it| it.1.name == *name)?;
        OF_DRAINS.into_iter().map(|it| self.of_drains(index, it)).collect::<Option<Vec<_>>>()?.pop()
    }

    fn of_drains(self, of_nodes: usize, reason: Reason) -> Option<Advice> {
        let reason = Text::from(reason.as_str());
        let (clash, of_pods) =
            self.closing(Target::Pods).take(MOST_COMPARED).find_map(|(index, it)| {
                Some((self.clash(None, &[of_nodes, index], Some(&reason))?, &it.name))
            })?;
        Some(Advice::of_a_mistake(format!(
            "{clash}, so a node that has a pod under {of_pods} is never drained; make them overlap, or give the window `reasons`"
        )))
    }
}

/// What in a policy's scope this cluster does not have. `cluster` must have every namespace that the policy sees.
pub fn on_scope(policy: &PodPolicy, cluster: &Cluster) -> Option<Advice> {
    let scope = &policy.scope;
    if let Some(advice) = scope
        .namespaces
        .iter()
        .filter_map(|it| it.literal())
        .find_map(|it| on_namespace(it, cluster))
    {
        return Some(advice);
    }
    let pods = || -> Box<dyn Iterator<Item = _>> {
        match &policy.id.namespace {
            Some(namespace) => Box::new(cluster.pods_in(namespace)),
            None => Box::new(cluster.pods()),
        }
    };
    if pods().any(|pod| !matches!(policy.select(pod, cluster), Selection::Out(_))) {
        return None;
    }
    let (of_namespaces, of_nodes) =
        (cluster.namespaces().map(|it| &it.labels), cluster.nodes().map(|it| &it.labels));
    let is_own = |_: &Advice| policy.id.namespace.is_none();
    on_labels("scope.selector", &scope.selector, "pod", pods().map(|it| &it.labels))
        // A tenant is told nothing of what is outside its namespace.
        .or_else(|| {
            on_labels(
                "scope.namespaceSelector",
                &scope.namespace_selector,
                "namespace",
                of_namespaces,
            )
            .filter(is_own)
        })
        .or_else(|| {
            on_labels("scope.nodeSelector", &scope.node_selector, "node", of_nodes).filter(is_own)
        })
}

pub fn on_pool(policy: &NodePolicy, cluster: &Cluster) -> Option<Advice> {
    on_labels("selector", &policy.selector, "node", cluster.nodes().map(|it| &it.labels))
}

fn on_namespace(name: &str, cluster: &Cluster) -> Option<Advice> {
    if cluster.namespace(name).is_some() || cluster.pods_in(name).next().is_some() {
        return None;
    }
    let known = cluster.namespaces().map(|it| &it.name).chain(cluster.pod_namespaces());
    let near = did_you_mean(name, known.map(Text::as_str));
    let is_certain = cluster.coverage(Resource::Namespaces) == Coverage::Current;
    (is_certain || near.is_some()).then(|| Advice {
        message: format!("scope.namespaces: there is no namespace {name}{}", hint(near)),
        is_a_likely_mistake: near.is_some_and(|it| is_a_slip(name, it)),
    })
}

/// The first label that a selector asks for and that none of these objects has.
fn on_labels<'a>(
    field: &str,
    selector: &Selector,
    kind: &str,
    all: impl Iterator<Item = &'a Labels>,
) -> Option<Advice> {
    let mut wanted = selector.0.iter().filter(|it| !it.1.accepts(None)).peekable();
    wanted.peek()?;
    let pairs: BTreeSet<_> = all.flat_map(Labels::iter).collect();
    pairs.first()?;
    wanted.find_map(|(key, requirement)| {
        let values: Vec<_> = pairs.iter().filter(|it| it.0 == key).map(|it| it.1).collect();
        let (label, typed, near) = match requirement {
            _ if values.is_empty() => {
                (key.to_string(), key, did_you_mean(key, pairs.iter().map(|it| it.0.as_str())))
            }
            Requirement::In(listed) if !values.iter().any(|it| listed.contains(it)) => {
                let value = listed.first()?;
                (
                    format!("{key}={value}"),
                    value,
                    did_you_mean(value, values.iter().map(|it| it.as_str())),
                )
            }
            _ => return None,
        };
        let message = format!("{field}: no {kind} has the label {label}{}", hint(near));
        Some(Advice { message, is_a_likely_mistake: near.is_some_and(|it| is_a_slip(typed, it)) })
    })
}

fn hint(near: Option<&str>) -> String {
    near.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default()
}

/// Names that differ in their numbers alone are of a series.
fn is_a_slip(typed: &str, known: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|it: char| it.is_ascii_digit(), "");
    let slips = strsim::damerau_levenshtein(&letters(typed), &letters(known));
    typed.eq_ignore_ascii_case(known) || (1..=2).contains(&slips)
}
