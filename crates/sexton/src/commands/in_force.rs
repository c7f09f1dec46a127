//! The policies and budgets that a preview goes by, with a word on each that it cannot use.

use std::sync::Arc;

use sexton_api::resource::{Checked, Kind, RuleNames};
use sexton_api::snapshot::Snapshot;
use sexton_cluster::{BUDGET_CRD, View};
use sexton_core::budget::Budget;
use sexton_core::node::NodePolicy;
use sexton_core::pod::policy::{PodPolicy, Privilege};
use sexton_core::pod::tenant::{SetAside, Tenants};

use super::preview::TOO_LITTLE;
use crate::output::messages;

/// The node policies that can be judged. Each of the others is named.
pub(super) fn node_policies(
    from_files: Option<&[Checked]>,
    snapshot: &Snapshot,
    view: &View,
) -> Vec<Arc<NodePolicy>> {
    let all: Vec<_> =
        from_files.map_or_else(|| snapshot.resources.values().collect(), |it| it.iter().collect());
    let policies =
        all.into_iter().filter(|it| it.identity.kind == Kind::NodePolicy).filter_map(|checked| {
            warn_if_invalid(checked);
            if snapshot.nodes.is_none() {
                let why = if view.namespace.is_some() {
                    "-n shows only some of each node's pods"
                } else {
                    TOO_LITTLE
                };
                messages::note(&format!("{} is left out: {why}", checked.identity));
            }
            checked.node_policy_or_claim().filter(|_| snapshot.nodes.is_some())
        });
    policies.collect()
}

fn warn_if_invalid(checked: &Checked) {
    if let Some(error) = checked.error() {
        messages::warning(&format!(
            "{} is invalid, and removes nothing: {error}",
            checked.identity
        ));
    }
}

/// Whether an entry of `unchecked` is a kind of policy.
pub(super) fn is_of_policies(unchecked: &str) -> bool {
    Kind::ALL.into_iter().any(|kind| kind != Kind::Budget && kind.plural() == unchecked)
}

pub(super) fn pod_policies(snapshot: &Snapshot, lent: &[Privilege]) -> Vec<Arc<PodPolicy>> {
    let policies = || snapshot.resources.values().filter(|it| it.identity.kind.is_pod_policy());
    let unread: Vec<_> =
        snapshot.unchecked.iter().filter(|it| is_of_policies(it)).cloned().collect();
    if !unread.is_empty() {
        messages::warning(&format!(
            "the cluster's {} could not be read, so a run may remove what this does not show; the role sexton-viewer can read them",
            unread.join(", ")
        ));
    } else if policies().next().is_none()
        && snapshot.resources.keys().all(|it| it.kind != Kind::NodePolicy)
    {
        messages::note("there is no policy, so nothing would be removed; try one with -f");
    }
    let policies = policies().filter_map(|checked| {
        warn_if_invalid(checked);
        // Unless told, a preview goes by what the running controller has lent.
        checked.pod_policy(if lent.is_empty() && checked.was_permitted() {
            &Privilege::ALL
        } else {
            lent
        })
    });
    policies.map(Arc::new).collect()
}

/// Takes out the policies that would cost more than their namespaces may, and names each.
pub(super) fn set_aside(policies: &mut Vec<Arc<PodPolicy>>, snapshot: &Snapshot) -> Vec<SetAside> {
    let tenants = Tenants::new(policies, &snapshot.cluster);
    let set_aside = tenants.set_aside(policies);
    for SetAside { policy, overrun } in &set_aside {
        messages::warning(&format!(
            "PodPolicy {policy} is set aside, and removes nothing: {overrun}"
        ));
    }
    *policies = tenants.admit(policies);
    policies.retain(|it| tenants.overrun(&it.id).is_none());
    set_aside
}

pub(super) fn budgets(
    from_files: Option<&[Checked]>,
    snapshot: &Snapshot,
    view: &View,
) -> Vec<Arc<Budget>> {
    if snapshot.unchecked.iter().any(|it| it == BUDGET_CRD) {
        messages::warning(&format!(
            "the CRD {BUDGET_CRD} is missing or being deleted, so no live pod or node goes: apply `sexton manifests`, and then the budgets"
        ));
    }
    if view.stands_alone && snapshot.resources.keys().any(|it| it.kind == Kind::Budget) {
        messages::warning(
            "this obeys the cluster's budgets, and a controller with --standalone does so only if it has been given the right to list and watch them",
        );
    }
    let rules =
        from_files.map_or_else(|| RuleNames::of(snapshot.resources.values()), RuleNames::of);
    let all = snapshot.resources.values().chain(from_files.into_iter().flatten());
    let budgets = all.filter_map(|it| rules.budget(it));
    let budgets: Vec<_> = budgets.collect();
    for (name, error) in budgets.iter().filter_map(|it| Some((&it.name, it.invalid.as_ref()?))) {
        messages::warning(&format!(
            "Budget {name} is invalid, and blocks all that it selects: {error}"
        ));
    }
    budgets
}
