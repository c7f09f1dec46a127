//! The policies and budgets that a preview goes by, with a word on each that it cannot use.

use std::sync::Arc;

use sexton_api::input::Severity;
use sexton_api::resource::{Checked, Kind, RuleNames};
use sexton_api::snapshot::Snapshot;
use sexton_cluster::{BUDGET_CRD, View};
use sexton_core::budget::Budget;
use sexton_core::node::NodePolicy;
use sexton_core::pod::policy::{Action, PodPolicy, Privilege};
use sexton_core::pod::tenant::{SetAside, Tenants};

use super::preview::TOO_LITTLE;
use crate::output::problems::Problems;

pub(super) const NO_POLICY: &str =
    "there is no policy, so nothing would be removed; `sexton scan` shows what could be";

#[derive(Default)]
pub(super) struct InForce {
    /// All of them, valid or not.
    pub(super) resources: Vec<Checked>,
    pub(super) from_files: bool,
    pub(super) policies: Vec<Arc<PodPolicy>>,
    pub(super) set_aside: Vec<SetAside>,
    pub(super) node_policies: Vec<Arc<NodePolicy>>,
    /// Why the node policies are left out, if they are.
    pub(super) nodes_unjudged: Option<&'static str>,
    pub(super) budgets: Vec<Arc<Budget>>,
    pub(super) problems: Problems,
}

/// The privileges of PodPolicies.
#[derive(Clone, Copy)]
pub(super) struct Lent<'a> {
    /// What `--pod-policy-allow` has.
    pub(super) given: &'a [Privilege],
    pub(super) presumed: &'a [Privilege],
}

/// The kinds of policy that could not be read.
pub(super) fn unread_policies(snapshot: &Snapshot) -> impl Iterator<Item = Kind> {
    Kind::ALL
        .into_iter()
        .filter(|kind| kind.is_policy() && snapshot.unchecked.iter().any(|it| it == kind.plural()))
}

impl InForce {
    /// `from_files` is what `-f` has.
    pub(super) fn new(
        from_files: Option<Vec<Checked>>,
        lent: Lent<'_>,
        snapshot: &mut Snapshot,
        view: &View,
    ) -> Self {
        let is_replaced = from_files.is_some();
        if is_replaced {
            let unread: Vec<_> = unread_policies(snapshot).map(Kind::plural).collect();
            snapshot.unchecked.retain(|name| !unread.contains(&name.as_str()));
        }
        let stored = snapshot
            .resources
            .values()
            .filter(|it| !is_replaced || it.identity.kind == Kind::Budget);
        let resources = stored.cloned().chain(from_files.into_iter().flatten()).collect();
        let mut all = Self { resources, from_files: is_replaced, ..Self::default() };
        all.note_what_is_missing(snapshot);
        all.take_pod_policies(snapshot, lent);
        all.take_node_policies(snapshot, view);
        all.take_budgets(snapshot, view);
        all
    }

    pub(super) fn has_policies(&self) -> bool {
        self.resources.iter().any(|it| it.identity.kind.is_policy())
    }

    fn note_what_is_missing(&mut self, snapshot: &Snapshot) {
        let unread: Vec<_> = unread_policies(snapshot).map(Kind::plural).collect();
        if !unread.is_empty() {
            let message = format!(
                "the cluster's {} could not be read, so a run may remove what this does not show; the role sexton-viewer can read them",
                unread.join(", ")
            );
            self.problems.say(Severity::Warning, None, message);
        } else if !self.has_policies() && !self.from_files {
            self.problems.say(Severity::Note, None, NO_POLICY.into());
        }
        if let Some(at) = snapshot.records.reported {
            let message = format!(
                "the cluster's policies and budgets are as a controller reported them at {at}; if it has stopped, they may have changed"
            );
            self.problems.say(Severity::Note, None, message);
        }
        for checked in self.resources.iter().filter(|it| it.identity.kind != Kind::Budget) {
            if let Some(error) = checked.error() {
                let effect = if checked.identity.kind.is_policy() { "removes" } else { "sends" };
                self.problems.say(
                    Severity::Error,
                    Some(&checked.identity),
                    format!("{} is invalid, and {effect} nothing: {error}", checked.identity),
                );
            }
        }
    }

    /// Those that would cost more than their namespaces may are set aside.
    fn take_pod_policies(&mut self, snapshot: &Snapshot, lent: Lent<'_>) {
        let policies = self.resources.iter().filter_map(|checked| {
            // Unless told, a preview goes by what the running controller has lent.
            let lent = match lent.given {
                [] if !self.from_files && checked.was_permitted() => &Privilege::ALL,
                [] => lent.presumed,
                given => given,
            };
            let mut policy = checked.pod_policy(lent)?;
            let obstacle =
                checked.condition().filter(|it| !self.from_files && it.reason == "CannotRun");
            policy.cannot_restart = obstacle
                .filter(|it| policy.action == Action::Restart && it.message.contains("Restart"))
                .map(|it| it.message.into());
            Some(Arc::new(policy))
        });
        let policies: Vec<_> = policies.collect();
        let tenants = Tenants::new(&policies, &snapshot.cluster);
        self.set_aside = tenants.set_aside(&policies);
        for SetAside { policy, overrun } in &self.set_aside {
            let identity = self
                .resources
                .iter()
                .map(|it| &it.identity)
                .find(|it| it.kind.is_pod_policy() && it.policy_id() == *policy);
            self.problems.say(
                Severity::Warning,
                identity,
                format!("PodPolicy {policy} is set aside, and removes nothing: {overrun}"),
            );
        }
        self.policies = tenants.admit(&policies);
        self.policies.retain(|it| tenants.overrun(&it.id).is_none());
    }

    fn take_node_policies(&mut self, snapshot: &Snapshot, view: &View) {
        for checked in self.resources.iter().filter(|it| it.identity.kind.is_of_nodes()) {
            if snapshot.nodes.is_some() {
                self.node_policies.extend(checked.node_policy_or_claim());
            } else {
                let why = if view.namespace.is_some() {
                    "-n shows only some of each node's pods"
                } else {
                    TOO_LITTLE
                };
                self.nodes_unjudged = Some(why);
                self.problems.say(
                    Severity::Note,
                    Some(&checked.identity),
                    format!("{} is left out: {why}", checked.identity),
                );
            }
        }
    }

    fn take_budgets(&mut self, snapshot: &Snapshot, view: &View) {
        if snapshot.unchecked.iter().any(|it| it == BUDGET_CRD) {
            let message = format!(
                "the CRD {BUDGET_CRD} is missing or being deleted, so no live pod or node goes: apply `sexton manifests`, and then the budgets"
            );
            self.problems.say(Severity::Warning, None, message);
        }
        if view.stands_alone && snapshot.resources.keys().any(|it| it.kind == Kind::Budget) {
            let message = "this obeys the cluster's budgets, and a controller with --standalone does so only if it has been given the right to list and watch them";
            self.problems.say(Severity::Warning, None, message.into());
        }
        let rules = RuleNames::of(&self.resources);
        for checked in &self.resources {
            let Some(budget) = rules.budget(checked) else { continue };
            if let Some(error) = &budget.invalid {
                let message = format!(
                    "{} is invalid, and blocks all that it selects: {error}",
                    checked.identity
                );
                self.problems.say(Severity::Error, Some(&checked.identity), message);
            }
            self.budgets.push(budget);
        }
    }
}
