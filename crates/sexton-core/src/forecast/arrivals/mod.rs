//! What becomes of each object that is there now. The simulation's own pods and nodes are not told of.

mod fates;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use self::fates::{Fate, is_later};
pub(super) use self::fates::{Fates, Removal};
use crate::history::Kind;
use crate::node;
use crate::pod::plan::{Decision, Judgement, Plan, Verdict};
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

pub(super) struct Outcome {
    pub(super) fates: Fates,
    pub(super) start: Time,
    pub(super) end: Time,
    pub(super) is_cut_short: bool,
    /// Nothing was left to happen.
    pub(super) is_over: bool,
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
