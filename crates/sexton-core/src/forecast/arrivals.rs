//! What becomes of each object that is there now. The simulation's own pods and nodes are not told of.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::history::Kind;
use crate::node;
use crate::pod::plan::{Decision, Judgement, Plan, Verdict};
use crate::pod::policy::PolicyId;
use crate::text::Text;
use crate::time::Time;
use crate::verdict::{Held, Prospect, VerdictKind};

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrival {
    /// When it comes due, which is the start for one that is due already.
    #[serde(skip)]
    pub due: Time,
    #[serde(skip)]
    pub(super) is_dead: bool,
    pub kind: Kind,
    pub namespace: Option<Text>,
    pub name: Text,
    pub uid: Text,
    pub policy: Text,
    pub policy_kind: &'static str,
    pub rule: Text,
    pub action: String,
    pub dry_run: bool,
    /// When it `begins`, or else the earliest that it can. `None` if time alone does not lift what holds it.
    pub earliest: Option<Time>,
    /// When its removal begins in the simulation.
    pub begins: Option<Time>,
    /// When a node is gone, or a pod's workload has recovered.
    pub ends: Option<Time>,
    /// The last thing that holds it once it is due.
    pub held: Option<Held>,
}

/// All of one policy's live pods or nodes that come due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Roll {
    pub policy: Text,
    pub policy_kind: &'static str,
    /// That of a PodPolicy.
    pub namespace: Option<Text>,
    pub kind: Kind,
    pub begins: Option<Time>,
    /// When the last that can go has gone. `None` if that is past the simulation's end.
    pub ends: Option<Time>,
    /// How many go in the simulation.
    pub removed: usize,
    /// How many go later.
    pub later: usize,
    /// How many time alone does not free.
    pub staying: usize,
}

#[derive(Clone)]
pub(super) struct Removal {
    pub(super) policy: PolicyId,
    pub(super) rule: Text,
    pub(super) action: String,
    pub(super) begins: Time,
}

#[derive(Default)]
struct Fate {
    removal: Option<Removal>,
    ends: Option<Time>,
    held: Option<Held>,
    /// What the last verdict said of when it may go.
    not_before: Option<Time>,
    /// Of a node: when it first had a reason to go, and that decision.
    first: Option<(Time, node::Decision)>,
    /// It had one, and has it no more.
    has_lapsed: bool,
    /// Why its last drain was undone.
    undone: Option<Held>,
    /// Of a node: the drains and reboots that it has come through, after which it may go again.
    passed: Vec<Arrival>,
}

pub(super) struct Fates {
    /// By UID.
    all: HashMap<Text, Fate>,
    /// The pods that have none yet, since only a drain could take them in time. Most pods are such.
    later: HashSet<Text>,
    /// The pods and the nodes that may yet begin to go.
    hopeful: [HashSet<Text>; 2],
    /// The objects whose removals end with the slot of each UID.
    under_way: HashMap<Text, Vec<Text>>,
    nodes: HashSet<Text>,
    until: Time,
}

pub(super) struct Outcome {
    pub(super) fates: Fates,
    pub(super) start: Time,
    pub(super) end: Time,
    pub(super) is_cut_short: bool,
    /// Nothing was left to happen.
    pub(super) is_over: bool,
}

fn is_later(judgement: &Judgement, until: Time) -> bool {
    matches!(judgement.verdict, Verdict::Wait(due) if due > until)
}

impl Fates {
    pub(super) fn new(plan: &Plan, nodes: Option<node::Inputs<'_>>, until: Time) -> Self {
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

    pub(super) fn has_hope(&self) -> bool {
        !self.under_way.is_empty() || self.hopeful.iter().any(|it| !it.is_empty())
    }

    /// Whether any node that is there now has yet to go.
    pub(super) fn has_nodes_left(&self) -> bool {
        self.nodes.iter().any(|it| self.all.get(it).is_some_and(|it| it.removal.is_none()))
    }

    pub(super) fn give_up_hope(&mut self, pod: &Text) {
        self.hopeful[0].remove(pod);
    }

    /// Forgets what the last choice of nodes said.
    pub(super) fn choose_again(&mut self) {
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

    pub(super) fn hold_pod(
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

    pub(super) fn hold_node(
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
    pub(super) fn begin(&mut self, uid: &Text, removal: Removal, slot: Option<&Text>) {
        self.hopeful.iter_mut().for_each(|it| drop(it.take(uid)));
        self.all.extend(self.later.take(uid).map(|it| (it, Fate::default())));
        let Some(fate) = self.all.get_mut(uid) else { return };
        fate.ends = slot.is_none().then_some(removal.begins);
        fate.removal = Some(removal);
        slot.inspect(|it| self.under_way.entry((*it).clone()).or_default().push(uid.clone()));
    }

    pub(super) fn end(&mut self, slot: &Text, now: Time) {
        for uid in self.under_way.remove(slot).into_iter().flatten() {
            self.all.entry(uid).and_modify(|it| it.ends = Some(now));
        }
    }

    /// A node has been drained or rebooted, and may yet have another reason to go.
    pub(super) fn pass(&mut self, node: &Text, now: Time) {
        self.end(node, now);
        let Some(fate) = self.all.get_mut(node) else { return };
        let planned = fate.first.as_ref().map(|(at, decision)| Arrival::of_a_node(decision, *at));
        let mut passed = std::mem::take(&mut fate.passed);
        passed.extend(planned.and_then(|it| fate.removed(it, Time::MIN)));
        *fate = Fate { passed, ..Fate::default() };
    }

    pub(super) fn undo(&mut self, node: &Text, why: &str) {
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

impl Arrival {
    /// As the plan alone tells it.
    fn of_a_pod(decision: &Decision, judgement: &Judgement, now: Time) -> Self {
        let (pod, verdict, id) = (&decision.pod, &judgement.verdict, judgement.origin.id());
        let held = verdict.kind().holds_back().then(|| Held {
            verdict: verdict.kind(),
            reason: verdict.reason(),
            message: judgement.message(now),
        });
        Self {
            due: if let Verdict::Wait(due) = verdict { *due } else { now },
            is_dead: !pod.is_active(),
            kind: Kind::Pod,
            namespace: Some(pod.namespace.clone()),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
            policy: id.name.clone(),
            policy_kind: id.kind(),
            rule: judgement.rule_name().clone(),
            action: judgement.action.to_string(),
            dry_run: judgement.origin.is_dry_run(),
            earliest: (*verdict == Verdict::Remove).then_some(now),
            begins: None,
            ends: None,
            held,
        }
        .with(judgement.prospect.as_deref())
    }

    fn of_a_node(node::Decision { node, judgement, .. }: &node::Decision, now: Time) -> Self {
        let verdict = &judgement.verdict;
        let is_held = verdict.kind().holds_back() && judgement.finding.is_some();
        let (author, name) = node::Author::of(&judgement.policy);
        Self {
            due: if let node::Verdict::Wait(due) = verdict { *due } else { now },
            is_dead: false,
            kind: Kind::Node,
            namespace: None,
            name: node.meta.name.clone(),
            uid: node.uid.clone(),
            policy: name.into(),
            policy_kind: author.as_str(),
            rule: judgement.reason.as_str().into(),
            action: judgement.action().to_string(),
            dry_run: judgement.dry_run,
            earliest: (*verdict == node::Verdict::Remove).then_some(now),
            begins: None,
            ends: None,
            held: is_held.then(|| Held {
                verdict: verdict.kind(),
                reason: verdict.reason(),
                message: judgement.message(now),
            }),
        }
        .with(judgement.prospect.as_ref())
    }

    fn with(self, prospect: Option<&Prospect>) -> Self {
        let Some(Prospect { earliest, then }) = prospect.cloned() else { return self };
        Self { earliest, held: then.or(self.held), ..self }
    }

    fn is_never(&self) -> bool {
        self.held.as_ref().is_some_and(|it| it.reason == Held::NEVER_OPEN)
    }
}

impl Fate {
    /// With its removal put in, if the simulation that began at `start` has one.
    fn removed(&self, planned: Arrival, start: Time) -> Option<Arrival> {
        let Removal { policy, rule, action, begins } = self.removal.clone()?;
        let due = planned.due.min(begins.max(start));
        // Another policy may have held it before it came due under this one.
        let held = (self.undone.clone().or_else(|| self.held.clone()))
            .filter(|_| begins.whole_seconds() > due.next_whole_second());
        let (begins, ends) = (Some(begins.whole_seconds()), self.ends.map(Time::next_whole_second));
        let (policy_kind, policy) = (policy.kind(), policy.name);
        Some(Arrival {
            due,
            policy_kind,
            policy,
            rule,
            action,
            earliest: begins,
            begins,
            ends,
            held,
            ..planned
        })
    }
}

impl Outcome {
    /// Puts in what the simulation found.
    fn played(&self, planned: Arrival) -> Arrival {
        let Some(fate @ Fate { held, not_before, has_lapsed, undone, .. }) =
            self.fates.all.get(&planned.uid).filter(|_| !planned.dry_run)
        else {
            return planned;
        };
        if let Some(removed) = fate.removed(planned.clone(), self.start) {
            return removed;
        }
        let lapse = has_lapsed.then(|| Held {
            verdict: VerdictKind::Block,
            reason: Held::NO_LONGER_DUE,
            message: "once others have gone, it has no reason to go".into(),
        });
        // The end of a back-off is no promise, if every attempt fails.
        if let Some(held) = lapse.or_else(|| undone.clone()) {
            return Arrival { earliest: None, held: Some(held), ..planned };
        }
        if planned.is_never()
            || planned.earliest > Some(self.end).max(*not_before)
            || held.is_none() && planned.earliest.is_none()
        {
            return planned;
        }
        let is_in_line =
            held.as_ref().is_none_or(|it| it.verdict == VerdictKind::Defer) && !self.is_over;
        let is_hopeful = self.fates.hopeful.iter().any(|it| it.contains(&planned.uid));
        let earliest = not_before
            .or((is_in_line && is_hopeful).then_some(self.end))
            .map(|it| it.max(self.end).next_whole_second());
        Arrival { earliest, held: held.clone().or(planned.held.clone()), ..planned }
    }

    /// In the order in which they come due.
    pub(super) fn arrivals(
        &self,
        pods: &Plan,
        nodes: Option<&node::Plan>,
        until: Time,
    ) -> Vec<Arrival> {
        let (now, mut arrivals) = (pods.at, Vec::new());
        let may_arrive = |it: &&Decision| {
            self.fates.all.contains_key(&it.pod.uid)
                || !it.judgements().all(|it| is_later(it, until))
        };
        for decision in pods.decisions.iter().filter(may_arrive) {
            let taker = self
                .fates
                .all
                .get(&decision.pod.uid)
                .and_then(|it| Some(&it.removal.as_ref()?.policy));
            let first = |is_dry| {
                let judgements =
                    decision.judgements().filter(|it| it.origin.is_dry_run() == is_dry);
                let all = judgements.map(|it| {
                    (Some(it.origin.id()) != taker, Arrival::of_a_pod(decision, it, now))
                });
                all.min_by_key(|(is_another, it)| {
                    (*is_another, it.earliest.unwrap_or(Time::MAX), it.due)
                })
                .map(|it| it.1)
            };
            let live = first(false).map(|it| self.played(it));
            let gone = live.as_ref().and_then(|it| it.begins).unwrap_or(Time::MAX);
            arrivals.extend(first(true).filter(|it| it.due < gone).into_iter().chain(live));
        }
        let planned = nodes
            .iter()
            .flat_map(|plan| {
                let drained: HashSet<_> = plan
                    .drains
                    .progress
                    .iter()
                    .map(|it| &it.retirement)
                    .filter(|it| it.stage == node::Stage::Drained)
                    .map(|it| &it.uid)
                    .collect();
                plan.decisions.iter().filter(move |it| !drained.contains(&it.node.uid))
            })
            .map(|it| (&it.node.uid, Arrival::of_a_node(it, now)));
        let passed = |uid: &Text| self.fates.all.get(uid).map_or(&[][..], |it| &it.passed);
        let mut of_nodes: BTreeMap<_, _> =
            planned.filter(|(uid, it)| it.dry_run || passed(uid).is_empty()).collect();
        // Others' removals can bring a node's time forward, put it back, or give it a reason to go.
        for (uid, (at, decision)) in
            self.fates.all.iter().filter_map(|(uid, it)| Some((uid, it.first.as_ref()?)))
        {
            of_nodes
                .entry(uid)
                .and_modify(|it| it.due = *at)
                .or_insert_with(|| Arrival::of_a_node(decision, *at));
        }
        let mut of_nodes: Vec<_> = of_nodes.into_values().map(|it| self.played(it)).collect();
        let earlier = self.fates.all.keys().flat_map(passed);
        of_nodes.extend(earlier.map(|it| Arrival { due: it.due.max(now), ..it.clone() }));
        of_nodes.sort_by(|a, b| {
            (a.earliest.is_none(), a.earliest, &a.name).cmp(&(
                b.earliest.is_none(),
                b.earliest,
                &b.name,
            ))
        });
        arrivals.extend(of_nodes);
        arrivals.retain(|it| it.due <= until);
        arrivals.sort_by_key(|it| it.due);
        arrivals
    }
}

pub(super) fn rolls(arrivals: &[Arrival]) -> Vec<Roll> {
    let mut all: BTreeMap<_, Vec<&Arrival>> = BTreeMap::new();
    // A drain's evictions are part of its node's removal.
    let is_of_a_roll = |it: &&Arrival| {
        !it.dry_run
            && !it.is_dead
            && (it.kind == Kind::Pod) == it.policy_kind.ends_with("PodPolicy")
    };
    for arrival in arrivals.iter().filter(is_of_a_roll) {
        let namespace = arrival.namespace.as_ref().filter(|_| arrival.policy_kind == "PodPolicy");
        all.entry((arrival.kind, arrival.policy_kind, namespace, &arrival.policy))
            .or_default()
            .push(arrival);
    }
    // Where none can go there is no roll.
    all.retain(|_, arrivals| arrivals.iter().any(|it| it.earliest.is_some()));
    let rolls = all.into_iter().map(|((kind, policy_kind, namespace, policy), arrivals)| {
        let removed = arrivals.iter().filter(|it| it.ends.is_some()).count();
        let staying = arrivals.iter().filter(|it| it.earliest.is_none()).count();
        let later = arrivals.len() - removed - staying;
        let begins = arrivals.iter().filter_map(|it| it.begins).min();
        let ends = arrivals.iter().filter_map(|it| it.ends).max().filter(|_| later == 0);
        Roll {
            policy: policy.clone(),
            policy_kind,
            namespace: namespace.cloned(),
            kind,
            begins,
            ends,
            removed,
            later,
            staying,
        }
    });
    rolls.collect()
}
