//! What the simulation notes of each object as it goes.

use std::collections::{HashMap, HashSet};

use super::Arrival;
use crate::node;
use crate::pod::plan::{Decision, Judgement, Plan, Verdict};
use crate::pod::policy::PolicyId;
use crate::text::Text;
use crate::time::Time;
use crate::verdict::{Held, VerdictKind};

#[derive(Clone)]
pub(in crate::forecast) struct Removal {
    pub(in crate::forecast) policy: PolicyId,
    pub(in crate::forecast) rule: Text,
    pub(in crate::forecast) action: String,
    pub(in crate::forecast) begins: Time,
}

#[derive(Default)]
pub(super) struct Fate {
    pub(super) removal: Option<Removal>,
    pub(super) ends: Option<Time>,
    pub(super) held: Option<Held>,
    /// What the last verdict said of when it may go.
    pub(super) not_before: Option<Time>,
    /// Of a node: when it first had a reason to go, and that decision.
    pub(super) first: Option<(Time, node::Decision)>,
    /// It had one, and has it no more.
    pub(super) has_lapsed: bool,
    /// Why its last drain was undone.
    pub(super) undone: Option<Held>,
    /// Of a node: the drains and reboots that it has come through, after which it may go again.
    pub(super) passed: Vec<Arrival>,
}

pub(in crate::forecast) struct Fates {
    /// By UID.
    pub(super) all: HashMap<Text, Fate>,
    /// The pods that have none yet, since only a drain could take them in time. Most pods are such.
    later: HashSet<Text>,
    /// The pods and the nodes that may yet begin to go.
    pub(super) hopeful: [HashSet<Text>; 2],
    /// The objects whose removals end with the slot of each UID.
    under_way: HashMap<Text, Vec<Text>>,
    nodes: HashSet<Text>,
    until: Time,
}

pub(super) fn is_later(judgement: &Judgement, until: Time) -> bool {
    matches!(judgement.verdict, Verdict::Wait(due) if due > until)
}

impl Fates {
    pub(in crate::forecast) fn new(
        plan: &Plan,
        nodes: Option<node::Inputs<'_>>,
        until: Time,
    ) -> Self {
        let live = plan.decisions.iter().filter(|it| !it.judgement.origin.is_dry_run());
        let (due, later): (Vec<_>, Vec<_>) = live.partition(|it| !is_later(&it.judgement, until));
        let pods: HashSet<_> = due.iter().map(|it| it.pod.uid.clone()).collect();
        let retirements =
            nodes.iter().flat_map(|it| it.ledger).flat_map(node::NodeLedger::retirements);
        let nodes: HashSet<_> =
            nodes.iter().flat_map(|it| it.fleet.nodes.values()).map(|it| it.uid.clone()).collect();
        let all = pods.iter().chain(&nodes).map(|uid| (uid.clone(), Fate::default()));
        let mut fates = Self {
            all: all.collect(),
            later: later.iter().map(|it| it.pod.uid.clone()).collect(),
            hopeful: [pods, HashSet::new()],
            under_way: HashMap::new(),
            nodes,
            until,
        };
        for it in
            retirements.filter(|it| !it.stage.is_at_rest() && it.stage != node::Stage::Undoing)
        {
            let policy = PolicyId::of_a_node_policy(&it.policy);
            let removal = Removal {
                policy,
                rule: it.reason.as_str().into(),
                action: it.action().to_string(),
                begins: it.began,
            };
            fates.begin(&it.uid, removal, Some(&it.uid));
        }
        fates
    }

    pub(in crate::forecast) fn has_hope(&self) -> bool {
        !self.under_way.is_empty() || self.hopeful.iter().any(|it| !it.is_empty())
    }

    /// Whether any node that is there now has yet to go.
    pub(in crate::forecast) fn has_nodes_left(&self) -> bool {
        self.nodes.iter().any(|it| self.all.get(it).is_some_and(|it| it.removal.is_none()))
    }

    pub(in crate::forecast) fn give_up_hope(&mut self, pod: &Text) {
        self.hopeful[0].remove(pod);
    }

    /// Forgets what the last choice of nodes said.
    pub(in crate::forecast) fn choose_again(&mut self) {
        self.hopeful[1].clear();
        for uid in &self.nodes {
            self.all.get_mut(uid).into_iter().for_each(|it| it.has_lapsed = it.first.is_some());
        }
    }

    /// `may_lift` says that it is blocked by what other removals use.
    fn hold(
        &mut self,
        uid: &Text,
        verdict: VerdictKind,
        not_before: Option<Time>,
        may_lift: bool,
        held: impl FnOnce() -> Held,
    ) {
        self.all.extend(self.later.take(uid).map(|it| (it, Fate::default())));
        let Some(fate) = self.all.get_mut(uid).filter(|it| it.removal.is_none()) else { return };
        fate.not_before = not_before;
        if verdict.holds_back() {
            fate.held = Some(held());
        }
        if not_before.map_or(verdict != VerdictKind::Block || may_lift, |at| at <= self.until) {
            self.hopeful[usize::from(self.nodes.contains(uid))].insert(uid.clone());
        }
    }

    pub(in crate::forecast) fn hold_pod(
        &mut self,
        decision @ Decision { pod, judgement, .. }: &Decision,
        now: Time,
        may_lift: bool,
    ) {
        let verdict = &judgement.verdict;
        let moments = decision.judgements().flat_map(|it| [it.verdict.not_before(), it.revisit()]);
        let (kind, later) = (verdict.kind(), moments.flatten().filter(|at| *at > now).min());
        // Another rule or policy may free it, whatever holds it under this one.
        let has_a_chance = may_lift || later.is_some_and(|at| at <= self.until);
        let not_before = verdict.not_before().map(|own| later.map_or(own, |it| it.min(own)));
        self.hold(&pod.uid, kind, not_before, has_a_chance, || Held {
            verdict: kind,
            reason: verdict.reason(),
            message: judgement.message(now),
        });
    }

    pub(in crate::forecast) fn hold_node(
        &mut self,
        decision @ node::Decision { node, judgement, .. }: &node::Decision,
        now: Time,
    ) {
        let verdict = &judgement.verdict;
        if let Some(fate) = self.all.get_mut(&node.uid) {
            fate.has_lapsed &= judgement.finding.is_none() && !verdict.kind().holds_back();
            // One that is only staying drained is not due again.
            if verdict.kind() != VerdictKind::Wait
                && (fate.passed.is_empty() || judgement.finding.is_some())
            {
                fate.first.get_or_insert_with(|| (now, decision.clone()));
            }
        }

        if judgement.finding.is_some() {
            let held = || Held {
                verdict: verdict.kind(),
                reason: verdict.reason(),
                message: judgement.message(now),
            };
            self.hold(&node.uid, verdict.kind(), verdict.not_before(), false, held);
        }
    }

    /// It ends with the `slot` of that UID, or at once.
    pub(in crate::forecast) fn begin(&mut self, uid: &Text, removal: Removal, slot: Option<&Text>) {
        self.hopeful.iter_mut().for_each(|it| drop(it.take(uid)));
        self.all.extend(self.later.take(uid).map(|it| (it, Fate::default())));
        let Some(fate) = self.all.get_mut(uid) else { return };
        fate.ends = slot.is_none().then_some(removal.begins);
        fate.removal = Some(removal);
        slot.inspect(|it| self.under_way.entry((*it).clone()).or_default().push(uid.clone()));
    }

    pub(in crate::forecast) fn end(&mut self, slot: &Text, now: Time) {
        for uid in self.under_way.remove(slot).into_iter().flatten() {
            self.all.entry(uid).and_modify(|it| it.ends = Some(now));
        }
    }

    /// A node has been drained or rebooted, and may yet have another reason to go.
    pub(in crate::forecast) fn pass(&mut self, node: &Text, now: Time) {
        self.end(node, now);
        let Some(fate) = self.all.get_mut(node) else { return };
        let planned = fate.first.as_ref().map(|(at, decision)| Arrival::of_a_node(decision, *at));
        let mut passed = std::mem::take(&mut fate.passed);
        passed.extend(planned.and_then(|it| fate.removed(it, Time::MIN)));
        *fate = Fate { passed, ..Fate::default() };
    }

    pub(in crate::forecast) fn undo(&mut self, node: &Text, why: &str) {
        self.under_way.remove(node);
        let held = Held {
            verdict: VerdictKind::Defer,
            reason: "BackedOff",
            message: format!("its drain would be undone: {why}"),
        };
        if let Some(fate) = self.all.get_mut(node) {
            (fate.removal, fate.undone) = (None, Some(held));
            // It is tried again.
            self.hopeful[1].insert(node.clone());
        }
    }
}
