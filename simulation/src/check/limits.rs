//! Budgets and `maxUnavailable`, by the checker's own count of what is in progress.
//!
//! Where the manual leaves a choice of when a removal stops counting, this takes the earliest.

use std::sync::Arc;

use super::{Checker, Rule, SENT_WITHIN, Verdict, Write, fail_if};
use crate::objects::{Node, Owner, Pod};
use crate::resources::{Action, Amount, Budget, Limit, Target};
use crate::stored::{Drain, NODE_LEDGER, POD_LEDGER, Stored};
use crate::time::{HOUR, MINUTE, Millis};
use crate::timeline::{View, Window, count};

const SLOT_TIMEOUT: Millis = 15 * MINUTE;
/// No rate here is over a longer time.
const LONGEST_RATE: Millis = HOUR;

/// What a policy lets a live pod's removal do, the strictest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Allowance {
    /// So many of its workload's replicas may be down.
    MostDown(i64),
    AnyNumberDown,
    SpendsNothing,
}

pub(super) struct PodRemoval {
    allowance: Allowance,
    pod: Arc<Pod>,
    /// Its process had heard of every budget that is older.
    heard: Millis,
    applied: Millis,
    /// Its workload was whole before it, and so must be whole again.
    needs_a_replacement: bool,
    /// How many of its replicas were Ready then.
    ready_before: i64,
    /// The earliest that its slot may time out, or when it ended.
    until: Millis,
}

pub(super) struct NodeRemoval {
    node: Arc<Node>,
    /// Its drain was planned on every budget that is older.
    heard: Millis,
    applied: Millis,
}

fn is_there(pod: &Pod, view: &View) -> bool {
    view.pods.get(&pod.key.name).is_some_and(|it| it.uid == pod.uid)
}

fn active(budget: &Budget, (earliest, latest): (Millis, Millis)) -> impl Iterator<Item = &Limit> {
    budget.limits.iter().filter(move |it| it.is_active(earliest) && it.is_active(latest))
}

/// The most that a percentage of a pod's group may be of.
fn group_size(budget: &Budget, pod: &Pod, window: Window<'_>) -> i64 {
    let mut apps: Vec<_> = window.versions(|it| &it.pods);
    apps.retain(|it| budget.groups(pod, it));
    apps.sort_by_key(|it| &it.app);
    apps.dedup_by_key(|it| &it.app);
    let size = |app, view: &View| count(view.pods_of(app)).max(view.desired(app).unwrap_or(0));
    apps.iter().filter_map(|it| window.views().map(|view| size(&it.app, view)).max()).sum()
}

impl Checker {
    pub(super) fn follow_recoveries(&mut self, view: &View, now: Millis) {
        for removal in self.pod_removals.iter_mut().filter(|it| now < it.until) {
            let Pod { app, uid, .. } = &*removal.pod;
            // Each other slot of the workload accounts for one replica that is missing.
            let slots = view.stored(POD_LEDGER).slots.iter();
            let others = count(slots.filter(|it| it.workload == *app && it.uid != *uid));
            let wanted = view.desired(app).unwrap_or(0).min(removal.ready_before);
            let is_whole = || view.ready(app) + others >= wanted;
            if !is_there(&removal.pod, view) && (!removal.needs_a_replacement || is_whole()) {
                removal.until = now;
            }
        }
    }

    fn in_progress(&self, now: Millis) -> impl Iterator<Item = &PodRemoval> {
        self.pod_removals
            .iter()
            .filter(move |it| now < it.until && !self.may_be_forgotten(it.applied))
    }

    /// Whether the workload can spare this replica.
    pub(super) fn keeps_the_service(
        &self,
        write: &Write<'_>,
        pod: &Pod,
        most: &Amount,
    ) -> Verdict<Allowance> {
        let (app, window) = (&pod.app, write.as_sent());
        let sizes = window.views().filter_map(|it| it.desired(app));
        let Some((least, greatest)) = sizes.clone().min().zip(sizes.max()) else {
            return Ok(Allowance::AnyNumberDown);
        };
        let (most, is_a_member) = (most.of(greatest), pod.owner == Owner::StatefulSet);
        if pod.is_ready {
            let down = least - window.views().map(|it| it.ready(app)).max().unwrap_or(0);
            fail_if!(down >= most, Rule::Loss, "{down} of its replicas are down already");
        }
        let own = self.in_progress(write.now).filter(|it| it.pod.app == *app);
        // Another process may have reserved its own under a laxer policy, after this one was reserved.
        let (allowance, planned) = (Allowance::MostDown(most), write.as_planned().from);
        let own = own.filter(|it| it.applied < planned || it.allowance <= allowance);
        let going = count(own.filter(|it| is_a_member || it.needs_a_replacement));
        let is_too_many = (pod.is_ready || is_a_member) && going >= most && least == greatest;
        fail_if!(is_too_many, Rule::Spend, "{going} removals of its replicas are in progress");
        Ok(allowance)
    }

    /// Checks that a live pod has a slot and that its budgets have room, and counts it.
    pub(super) fn spend(
        &mut self,
        write: &Write<'_>,
        pod: &Arc<Pod>,
        action: Action,
        allowance: Allowance,
    ) -> Verdict {
        let (window, planned) = (write.as_sent(), write.as_planned());
        let ledger = write.before().stored(POD_LEDGER);
        let is_damaged = window.always(|it| it.stored(POD_LEDGER).is_damaged);
        fail_if!(is_damaged, Rule::Doubt, "the ledger is damaged");
        let has_a_slot = ledger.slots.iter().any(|it| it.uid == pod.uid);
        fail_if!(
            !has_a_slot && !self.may_be_forgotten(write.now),
            Rule::Spend,
            "the pod has no slot"
        );
        let selects = |it: &Budget| it.target == Target::Pods && it.scope.has_pod(pod);
        for (budget, spec) in window.budgets().filter(|it| selects(it.1)) {
            for limit in active(spec, write.clock_as_planned()) {
                self.fits(write, pod, (&budget.name, budget.since, spec), limit)?;
            }
        }
        let budgets = planned.versions(|it| &it.budgets).into_iter().flat_map(|it| &it.spec);
        let timeouts = budgets.filter(|it| selects(it)).filter_map(|it| it.slot_timeout);
        let timeout = timeouts.map(|it| it.0).fold(SLOT_TIMEOUT, Millis::min);
        let was_whole = |it: &View| it.desired(&pod.app) == Some(it.ready(&pod.app));
        let reserved = write.sent.at - SENT_WITHIN - 2 * write.clock_error;
        self.pod_removals.retain(|it| it.applied > write.now - LONGEST_RATE);
        self.pod_removals.push(PodRemoval {
            allowance,
            pod: pod.clone(),
            heard: window.from,
            applied: write.now,
            ready_before: planned.views().map(|it| it.ready(&pod.app)).min().unwrap_or(0),
            needs_a_replacement: pod.is_ready
                && planned.always(was_whole)
                && ledger.slots.iter().all(|it| it.workload != pod.app || it.uid == pod.uid),
            // A restart takes nothing down, so only rates count it here.
            until: if action == Action::Restart { write.now } else { reserved + timeout },
        });
        Ok(())
    }

    fn fits(
        &self,
        write: &Write<'_>,
        pod: &Pod,
        (name, since, budget): (&str, Millis, &Budget),
        limit: &Limit,
    ) -> Verdict {
        let (window, planned) = (write.as_sent(), write.as_planned());
        let most = limit.max.of(group_size(budget, pod, window));
        if let Some(per) = limit.per {
            let from = write.now - per.0 + 2 * write.clock_error;
            let recent = self.pod_removals.iter().filter(|it| {
                from < it.applied && since < it.heard && !self.may_be_forgotten(it.applied)
            });
            let spent = count(recent.filter(|it| budget.groups(pod, &it.pod)));
            fail_if!(
                spent >= most,
                Rule::Spend,
                "the rate of the budget {name} is used up by {spent}"
            );
            return Ok(());
        }
        // One that overtook it may have been reserved later, by a process that had not heard of the limit.
        let came_first =
            |it: &&PodRemoval| it.applied < planned.from || since < it.heard && limit.is_plain();
        let own = self.in_progress(write.now).filter(came_first);
        let own = count(own.filter(|it| budget.groups(pod, &it.pod)));
        fail_if!(own >= most, Rule::Spend, "the budget {name} has {own} removals in progress");
        let is_anothers = |other: &&Arc<Pod>| {
            let latest = write.clock(write.sent.at).1;
            // A StatefulSet's next pod has the same name.
            let is_going = |it: &Arc<Pod>| {
                it.uid == other.uid && it.is_ready && it.is_disrupted && it.deadline > Some(latest)
            };
            budget.groups(pod, other)
                && self.pod_removals.iter().all(|it| it.pod.uid != other.uid)
                && window.always(|view| view.pods.get(&other.key.name).is_some_and(is_going))
        };
        let others = count(write.before().pods.all().filter(is_anothers));
        fail_if!(
            own + others >= most,
            Rule::Others,
            "the budget {name} has {own} removals in progress, and {others} of another tool"
        );
        Ok(())
    }

    /// Checks that the budgets have room for a drain that has just been put in the `ledger`.
    pub(super) fn has_a_node_slot(
        write: &Write<'_>,
        window: Window<'_>,
        (node, drain): (&Node, &Drain),
        ledger: &Stored,
    ) -> Verdict {
        let is_own = |node: &&Arc<Node>| match ledger.drains.iter().find(|it| it.uid == node.uid) {
            Some(drain) => drain.stage != "Overdue",
            None => node.leaves_for().is_some(),
        };
        // One that is to come back does not wait for those that are out as it is itself.
        let is_too = |is: fn(&Arc<Node>) -> bool| {
            ["RebootRequired", "Maintenance"].contains(&drain.reason.as_str())
                && window.ever(|view| view.nodes.get(node.name()).is_some_and(is))
        };
        let (is_unready, is_cordoned) = (is_too(|it| !it.is_ready()), is_too(|it| it.is_cordoned));
        let is_anothers = |node: &&Arc<Node>| {
            let is_down = |it: &Arc<Node>| {
                it.is_being_stopped()
                    || if it.is_ready() { it.is_cordoned && !is_cordoned } else { !is_unready }
            };
            drain.reason != "Unhealthy"
                && !is_own(node)
                && window.always(|view| view.drain_of(node).is_none())
                && window.always(|view| view.nodes.get(node.name()).is_some_and(is_down))
        };
        let fits = |name: &str, most: &Amount, selects: &dyn Fn(&Node) -> bool| {
            let sizes = window.views().map(|it| count(it.nodes.all().filter(|it| selects(it))));
            let most = most.of(sizes.max().unwrap_or(0));
            let nodes = write.before().nodes.all().filter(|it| selects(it));
            let (own, others) =
                (count(nodes.clone().filter(is_own)), count(nodes.filter(is_anothers)));
            fail_if!(own > most, Rule::Spend, "{name} would have {own} nodes out");
            fail_if!(
                own + others > most,
                Rule::Others,
                "{name} would have {own} nodes out, beside {others} of others"
            );
            Ok(())
        };
        let selects = |it: &Budget| it.target == Target::Nodes && it.scope.selector.has_node(node);
        for (budget, spec) in window.budgets().filter(|it| selects(it.1)) {
            for limit in active(spec, write.clock(drain.began)).filter(|it| it.per.is_none()) {
                let name = format!("the budget {}", budget.name);
                fits(&name, &limit.max, &|it| spec.scope.selector.has_node(it))?;
            }
        }
        let mut budgets = window.versions(|it| &it.budgets).into_iter().flat_map(|it| &it.spec);
        if drain.reason != "Maintenance"
            && !budgets.any(|it| selects(it) && it.limits.iter().any(Limit::is_plain))
        {
            fits("its pool", &Amount::Percent("10%".into()), &|it| it.pool == node.pool)?;
        }
        Ok(())
    }

    /// Checks the rates as a provider takes a node, and counts it.
    pub(super) fn spend_a_node(&mut self, write: &Write<'_>, node: &Arc<Node>) -> Verdict {
        let drains = &write.before().stored(NODE_LEDGER).drains;
        let began = drains.iter().find(|it| it.uid == node.uid).map_or(write.now, |it| it.began);
        // What it had heard so long ago is not known any more.
        let heard = began - 2 * MINUTE;
        let budgets = write.as_sent().budgets().filter(|it| it.0.since < heard);
        for (budget, spec) in budgets.filter(|it| it.1.target == Target::Nodes) {
            let selects = |node| spec.scope.selector.has_node(node);
            for (limit, per) in spec.limits.iter().filter_map(|it| Some((it, it.per?))) {
                let from = write.now - per.0 + 2 * write.clock_error;
                let recent = self.node_removals.iter().filter(|it| from < it.applied);
                let spent = count(recent.filter(|it| budget.since < it.heard && selects(&it.node)));
                let (name, is_used_up) = (&budget.name, selects(node) && spent >= limit.max.of(0));
                fail_if!(
                    is_used_up,
                    Rule::Spend,
                    "the rate of the budget {name} is used up by {spent}"
                );
            }
        }
        self.node_removals.push(NodeRemoval { node: node.clone(), heard, applied: write.now });
        Ok(())
    }
}
