//! Having a drained node rebooted, and telling whether it is back.

use super::{DrainPlanner, Next, Step, Underway, back_out, wait};
use crate::model::reboot::{AgentState, Order, Report};
use crate::model::{Coverage, Node, Pod, Resource, marks};
use crate::node::ledger::absence::RebootRecord;
use crate::node::{Penalty, Reason, Retirement, Setback, Stage};
use crate::select::Missing;
use crate::time::Duration;

/// How long an agent has to take an order.
const ORDER_LIMIT: Duration = Duration::minutes(2);
/// How long a rebooted node's workloads are waited for.
const RECOVERY_LIMIT: Duration = Duration::hours(2);

/// Why a node is not back.
enum Lack {
    ForNow(String),
    /// More time will not help.
    ForGood(String),
}

fn failure(node: &Node) -> Option<String> {
    let report = Report::on(node).filter(|it| it.state == AgentState::RebootFailed)?;
    Some(format!("the agent of {} could not reboot it: {}", node.meta.name, report.detail))
}

impl<'s> DrainPlanner<'_, 's> {
    pub(super) fn ordering(
        &mut self,
        underway @ Underway { retirement, node, .. }: Underway<'s>,
    ) -> Next {
        if let Some(pod) = self.remaining(underway).first() {
            return back_out(
                format!("the pod {} arrived in spite of the taint", pod.key()),
                Some(Penalty::Node),
            );
        }
        let order = Order::on(node);
        let given = order.as_ref().map_or(retirement.since, |it| it.given);
        let is_late = self.has_come(given + ORDER_LIMIT);
        match order {
            None if is_late => back_out(
                "its reboot was not ordered in time".into(),
                self.penalty_for_lateness(retirement),
            ),
            None => (Step::Order, "ordering its reboot".into()),
            Some(_) if let Some(why) = failure(node) => back_out(why, Some(Penalty::Pool)),
            Some(_) if is_late => back_out(
                format!(
                    "the agent of {} did not take the order to reboot in {ORDER_LIMIT}",
                    node.meta.name
                ),
                Some(Penalty::Pool),
            ),
            Some(_) => wait("waiting for its agent to take the order"),
        }
    }

    /// A node that has stalled is judged as before, and so comes back whenever it can.
    pub(super) fn rebooting(&mut self, retirement: &'s Retirement, node: &'s Node) -> Next {
        let give_back = |why: &str, penalty| {
            (Step::Return(Setback { why: why.into(), penalty }), why.to_owned())
        };
        let Some(record) = &retirement.absence.reboot else {
            return give_back("no reboot is on record", None);
        };
        if let Some(why) = failure(node).filter(|_| node.boot_id == record.boot_id) {
            return back_out(why, Some(Penalty::Pool));
        }
        let (is_stalled, limit) =
            (retirement.stage == Stage::Stalled, Duration::seconds(record.timeout_seconds));
        match self.lack(retirement, record, node) {
            None => give_back("it is back from its reboot", None),
            Some(_) if is_stalled && marks::is_uncordoned(node) => {
                give_back("it was uncordoned", Some(Penalty::Node))
            }
            Some(Lack::ForNow(why) | Lack::ForGood(why)) if is_stalled => wait(why),
            Some(Lack::ForGood(why)) => (Step::Stall(why.clone()), why),
            Some(Lack::ForNow(why)) if self.has_come(retirement.since + limit) => {
                let why = format!("after {limit}, {why}");
                (Step::Stall(why.clone()), why)
            }
            Some(Lack::ForNow(why)) => wait(why),
        }
    }

    fn lack(&self, retirement: &Retirement, record: &RebootRecord, node: &Node) -> Option<Lack> {
        let for_now = |why: &str| Some(Lack::ForNow(why.into()));
        if node.boot_id == record.boot_id || node.boot_id.is_empty() {
            return for_now("its boot ID has not changed");
        } else if !node.is_ready {
            return for_now("it has booted, and is not Ready");
        } else if retirement.reason != Reason::RebootRequired {
            return None;
        } else if let Some(why) = self.unseen_policy(retirement) {
            return for_now(why);
        } else if !self.is_own(retirement) {
            return for_now("another controller has its policy");
        }
        let mut policies = self.context.inputs.policies.into_iter().flatten();
        let (policy, now) = (policies.find(|it| it.has_begun(retirement))?, self.context.now);
        if policy.is_invalid {
            for_now("its policy is invalid")
        } else if policy.reboot.sentinel && Report::on(node).is_none() {
            for_now("it has booted, and its agent has yet to report")
        } else if policy.reboot.sentinel_on(node, now).is_some() {
            Some(Lack::ForGood("it has booted, and its sentinel file is still there".into()))
        } else {
            let finding = policy.reboot.condition_on(node, now)?;
            for_now(&format!("it has booted, and still {}", finding.describe(now)))
        }
    }

    /// Its slot is what keeps the next node waiting.
    pub(super) fn recovering(&mut self, retirement: &Retirement, node: &Node) -> Next {
        let (context, since) = (self.context, retirement.since);
        let is_interrupted = context.pools_of(node).any(|it| {
            it.member(&node.meta.name).is_some_and(|it| it.is_due(Reason::Interrupted, context.now))
        });
        let Some(record) = retirement.absence.reboot.as_ref().filter(|_| !is_interrupted) else {
            return (Step::Close, "it is back in service".into());
        };
        let (cluster, began) = (context.inputs.pods.cluster, retirement.began.whole_seconds());
        // Not every blind spot counts: with no policy left, what only placement needs is never read.
        if let Some(lost) = Resource::all().find(|it| cluster.coverage(*it) == Coverage::Lost) {
            return wait(Missing::Resource(lost.plural()).to_string());
        }
        let was_disrupted = |pod: &Pod| {
            let is_new = pod.created >= began || pod.node.as_ref() == Some(&retirement.node);
            is_new
                && pod.is_active()
                && !pod.runs_once
                && record.workloads.contains(&cluster.scale_unit_of(pod))
        };
        let pods: Vec<_> = cluster.pods().filter(|pod| was_disrupted(pod)).collect();
        if let Some(pod) = pods.iter().find(|pod| !pod.is_ready()) {
            if !self.has_come(since + RECOVERY_LIMIT) {
                return wait(format!(
                    "it is back in service, and the pod {} has yet to be Ready",
                    pod.key()
                ));
            }
            let why = format!(
                "the pod {} is not Ready {RECOVERY_LIMIT} after the reboot of {}",
                pod.key(),
                retirement.node
            );
            self.warning = Some(("RecoveryTimeout", why.clone()));
            return (Step::Return(Setback { why: why.clone(), penalty: Some(Penalty::Pool) }), why);
        }
        let ready = pods.iter().flat_map(|pod| &pod.conditions).filter(|it| it.kind == "Ready");
        // Pods that keep coming, as in a rollout, must not put the end off for ever.
        let recovered =
            ready.filter_map(|it| it.since).fold(since, Ord::max).min(since + RECOVERY_LIMIT);
        let end = recovered + Duration::seconds(record.pause_seconds);
        if record.pause_seconds == 0 || self.has_come(end) {
            (Step::Close, "it is back in service".into())
        } else {
            wait(format!(
                "it is back in service, and the next node waits until {}",
                end.whole_seconds()
            ))
        }
    }
}
