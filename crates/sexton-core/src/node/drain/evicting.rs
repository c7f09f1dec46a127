//! Emptying a node: its pods in waves, and then its volumes.

use std::sync::Arc;

use super::wave::Evictions;
use super::{DrainPlanner, Next, SETTLING, Step, Underway, back_out, wait};
use crate::model::marks::Marks;
use crate::model::{Pod, PodKey};
use crate::node::plan::occupant::{Wave, could_return};
use crate::node::{Penalty, Provider, Role, Stage};
use crate::pod::plan::is_frozen;
use crate::time::{Duration, Time};

/// From the first eviction, how long the drain of an underused node may wait for room.
const WAIT_FOR_ROOM: Duration = Duration::minutes(1);

impl Underway<'_> {
    /// Whether a pod is a replacement that came back in spite of the taint.
    fn has_returned(self, pod: &Pod) -> bool {
        self.retirement.evicting.is_some_and(|since| pod.created >= since.whole_seconds())
    }

    /// When a forced drain is given up.
    pub(super) fn second_deadline(self) -> Time {
        self.last_moment() + self.pool.policy.drain.timeout.max(Duration::minutes(1))
    }

    /// However short its time limit, a drain gets to send its evictions.
    fn last_moment(self) -> Time {
        let least = self.pool.policy.drain.timeout.min(SETTLING);
        self.deadline().max(self.retirement.evicting.map_or(Time::MIN, |since| since + least))
    }
}

impl<'s> DrainPlanner<'_, 's> {
    /// The pods that are still to go, but for those that have come back and may stay.
    pub(super) fn present(
        &mut self,
        underway @ Underway { retirement, node, pool }: Underway<'s>,
    ) -> Vec<&'s Arc<Pod>> {
        let (context, drain) = (self.context, &pool.policy.drain);
        let may_stay = |pod: &Pod| {
            underway.has_returned(pod)
                && (underway.is_repair()
                    || (drain.allows_tolerating || underway.is_inevitable()) && could_return(pod))
        };
        let mut pods: Vec<_> = context.pods_on(node).iter().collect();
        pods.retain(|pod| match Role::of(pod, drain, context.now) {
            Role::Moves | Role::Terminating => !may_stay(pod),
            Role::Over => context.could_run_twice(pod, node, pool.policy, retirement.reason),
            Role::Fixture => false,
        });
        self.moments.extend(pods.iter().filter_map(|pod| drain.stuck_at(pod)));
        pods
    }

    /// Whether a freeze of pods holds this one.
    fn is_frozen(&self, underway: Underway<'s>, pod: &Pod) -> bool {
        let reason = underway.retirement.reason.as_str();
        pod.is_ready() && is_frozen(self.context.inputs.pods, pod, reason)
    }

    /// The pods that the node cannot go with. A repair waits only so long for those that are down.
    pub(super) fn remaining(
        &mut self,
        underway @ Underway { node, pool, .. }: Underway<'s>,
    ) -> Vec<&'s Arc<Pod>> {
        let mut pods = self.present(underway);
        if underway.is_repair() && self.has_come(underway.last_moment()) {
            pods.retain(|pod| {
                node.is_ready && (pod.is_ready() || pod.is_terminating())
                    || self.is_frozen(underway, pod)
                    || self.context.could_run_twice(
                        pod,
                        node,
                        pool.policy,
                        underway.retirement.reason,
                    )
            });
        }
        pods
    }

    pub(super) fn evicting(&mut self, underway: Underway<'s>) -> Next {
        let Underway { node, pool, .. } = underway;
        let (drain, is_late) = (&pool.policy.drain, self.has_come(underway.last_moment()));
        let remaining = self.remaining(underway);
        let timed_out = |what: &str| format!("its drain timed out after {}: {what}", drain.timeout);
        if !(Marks::Unlisted.are_on(node) || is_late && underway.is_repair()) {
            let what = "taking it out of load balancers";
            return if is_late && (!drain.force || self.has_come(underway.second_deadline())) {
                back_out(timed_out(what), Some(Penalty::Node))
            } else {
                (Step::Mark(Marks::Unlisted), what.into())
            };
        }
        let Some(wave) = remaining.iter().map(|pod| Wave::of(pod)).min() else {
            let message = match self.present(underway).len() {
                0 => "its pods have gone".into(),
                count => format!("its time is up, and {} left, and down", pods_are(count)),
            };
            return (Step::Enter(Stage::Detaching), message);
        };
        if let Some(pod) =
            remaining.iter().find(|pod| pod.is_active() && underway.has_returned(pod))
        {
            return back_out(
                format!("the pod {} arrived in spite of the taint", pod.key()),
                Some(Penalty::Node),
            );
        }
        let pods: Vec<_> = remaining.iter().copied().filter(|pod| Wave::of(pod) == wave).collect();
        let Evictions { pods: evictions, holdup, is_blocked } =
            self.wave(underway, &pods, is_late && drain.force);
        let is_over =
            if underway.is_repair() && pods.iter().any(|pod| self.is_frozen(underway, pod)) {
                false
            } else if drain.force {
                self.has_come(underway.second_deadline())
                    && pods.iter().any(|pod| {
                        pod.is_active() || Role::of(pod, drain, self.context.now) == Role::Over
                    })
            } else if underway.is_repair() {
                // Putting a broken node back in service is worse than waiting a turn.
                is_late && is_blocked || self.has_come(underway.second_deadline())
            } else {
                is_late
            };
        let left = pods_are(remaining.len());
        if is_over {
            return back_out(timed_out(&format!("{holdup}; {left} left")), Some(Penalty::Node));
        }
        // Nothing is launched for such a drain, and its node may be the only room that there is.
        let is_stuck = underway.retirement.reason.is_of_surplus()
            && evictions.is_empty()
            && pods.iter().all(|pod| self.room.stranded(pod).is_some());
        if is_stuck
            && underway
                .retirement
                .evicting
                .is_some_and(|since| self.has_come(since + WAIT_FOR_ROOM))
        {
            return back_out(holdup, Some(Penalty::Node));
        }
        self.requests.extend(evictions);
        wait(format!("{left} left; {holdup}"))
    }

    pub(super) fn detaching(&mut self, underway: Underway<'s>) -> Next {
        let Underway { retirement, node, pool } = underway;
        if !self.remaining(underway).is_empty() {
            return (Step::Enter(Stage::Evicting), "a pod has arrived".into());
        }
        // The volumes of the pods that go with the node stay attached until then.
        let storage = &self.context.inputs.fleet.storage;
        let staying = self.context.pods_on(node).iter().filter(|pod| !pod.is_dead());
        let claims = staying.flat_map(|pod| {
            let names = pod.needs.iter().flat_map(|needs| &needs.claims);
            names.map(|name| PodKey { namespace: pod.namespace.clone(), name: name.clone() })
        });
        let in_use: Vec<_> =
            claims.filter_map(|key| storage.claims.get(&key)?.volume.as_ref()).collect();
        let attached = storage.attachments.iter().filter(|(_, it)| {
            it.node == node.meta.name
                && it.volume.as_ref().is_some_and(|volume| !in_use.contains(&volume))
        });
        let names: Vec<_> = attached.map(|(name, _)| name.as_str()).take(3).collect();
        let (names, limit) = (names.join(", "), pool.policy.drain.volume_timeout);
        let last_moment = retirement.since + limit;
        let last_moment = if underway.is_repair() {
            last_moment.min(underway.last_moment())
        } else {
            last_moment
        };
        if !names.is_empty() {
            if !self.has_come(last_moment) {
                return wait(format!("waiting for the VolumeAttachment {names}"));
            }
            self.warning = Some((
                "VolumeTimeout",
                format!("it goes on, although the VolumeAttachment {names} is still there"),
            ));
        }
        let message = match self.present(underway).len() {
            0 => "it is drained".into(),
            count => format!("{} left, and down", pods_are(count)),
        };
        let next = match retirement.provider {
            Provider::None => Stage::Drained,
            Provider::Agent => Stage::Ordering,
            _ => Stage::Releasing,
        };
        (Step::Enter(next), message)
    }
}

pub(super) fn pods_are(count: usize) -> String {
    if count == 1 { "1 pod is".into() } else { format!("{count} pods are") }
}
