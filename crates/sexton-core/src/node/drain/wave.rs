//! The evictions of one group of a node's pods.

use std::sync::Arc;

use super::{DrainPlanner, Underway};
use crate::model::Pod;
use crate::node::plan::extenders::{FOR_DRAINING, OLDEST_FOR_EVICTING};
use crate::node::{HoldReason, Succession};
use crate::pod::plan::{self, RemovalRequest, Requests, Verdict};
use crate::pod::policy::{Action, PolicyId, Protection};

/// What a drain asks of the pod planner, and what comes of it.
pub(super) struct Evictions {
    pub(super) pods: Requests,
    /// What they are most held up by.
    pub(super) holdup: String,
    /// One of them is protected or has no room, and is not only waiting its turn.
    pub(super) is_blocked: bool,
}

impl<'s> DrainPlanner<'_, 's> {
    pub(super) fn wave(
        &mut self,
        underway: Underway<'s>,
        pods: &[&'s Arc<Pod>],
        is_forced: bool,
    ) -> Evictions {
        let retirement = underway.retirement;
        let (mut evictions, mut shortage) = (Requests::new(), None);
        let since = retirement.began.max(self.context.now - OLDEST_FOR_EVICTING);
        if underway.minds_room() {
            // So that the answers are fresh when a later wave comes.
            self.context.unheard_on(underway.node, FOR_DRAINING, since);
        }
        for pod in pods.iter().filter(|pod| pod.is_active()) {
            // Room that was there as the drain began may have been taken since.
            let mut lack = || {
                let unheard = self.context.unheard(pod, FOR_DRAINING, since);
                unheard.map(HoldReason::Unheard).or_else(|| self.room.stranded(pod))
            };
            if let Some(stranded) = underway.minds_room().then(&mut lack).flatten() {
                shortage.get_or_insert(stranded.to_string());
            } else {
                evictions.insert(pod.uid.clone(), self.eviction(underway, pod, is_forced).into());
            }
        }
        let inputs =
            plan::Inputs { policies: &[], requests: &evictions, ..self.context.inputs.pods };
        let verdicts = plan::plan_pods(inputs, pods.iter().copied()).decisions;
        let held = verdicts.last().filter(|it| it.judgement.verdict != Verdict::Remove);
        let is_blocked = shortage.is_some()
            || held.is_some_and(|it| matches!(it.judgement.verdict, Verdict::Block(_)));
        let held = held
            .map(|it| format!("the pod {}: {}", it.pod.key(), it.judgement.message(inputs.now)));
        let going = || pods.first().map(|pod| format!("waiting for the pod {} to go", pod.key()));
        Evictions {
            pods: evictions,
            holdup: shortage.or(held).or_else(going).unwrap_or_default(),
            is_blocked,
        }
    }

    fn eviction(&mut self, underway: Underway<'s>, pod: &Pod, is_forced: bool) -> RemovalRequest {
        let (context, Underway { retirement, node, pool }) = (self.context, underway);
        let drain = &pool.policy.drain;
        let has_room = retirement.succession != Succession::RemoveFirst
            && (!node.is_ready || self.room.lack(pod).is_none());
        let is_inevitable = underway.is_inevitable();
        let may_surge = has_room && !(is_inevitable && context.inputs.fleet.cannot_surge);
        let action =
            if is_forced { Action::Delete } else { context.action(pod, node, drain, may_surge) };
        let max_unavailable = match context.protections.max_unavailable(pod, drain.max_unavailable)
        {
            _ if is_forced => Some(u32::MAX),
            max if has_room && !is_inevitable
                || drain.max_unavailable.is_some()
                || pod.is_a_member() =>
            {
                max
            }
            _ if context.is_a_placeholder(pod) => None,
            // Its replacement cannot come while it waits, or there is no time to, so all that is kept is one that serves.
            max => max.map(|max| max.max(context.protections.desired(pod).saturating_sub(1))),
        };
        // The node planner sees to room.
        let lifted = [Protection::SystemCritical, Protection::LastReplica, Protection::NoRoom];
        let released = context.is_released(pod, node).then_some(Protection::ActiveJob);
        // It has no other local data, or its drain would have been undone.
        let discarded = drain.deletes_empty_dirs.then_some(Protection::LocalData);
        RemovalRequest {
            pod: pod.key(),
            origin: PolicyId::of_a_node_policy(&pool.policy.name),
            reason: retirement.reason.as_str().into(),
            rank: retirement.reason as u8,
            action,
            allow: drain
                .allow
                .iter()
                .copied()
                .chain(lifted)
                .chain(released)
                .chain(discarded)
                .collect(),
            is_inevitable,
            grace_period: drain.grace_period,
            max_unavailable,
            spends_budget: !underway.is_repair() || node.is_ready && pod.is_a_member(),
            causes_downtime: context.causes_downtime(pod, node, drain, action),
        }
    }
}
