//! Emptying a node that is about to be stopped. Whatever can move does, and the drain is never given up.

use super::evicting::pods_are;
use super::{DrainPlanner, Next, Step, Underway, wait};
use crate::model::marks::Marks;
use crate::node::Stage;

impl<'s> DrainPlanner<'_, 's> {
    pub(super) fn interrupted(
        &mut self,
        underway @ Underway { retirement, node, pool }: Underway<'s>,
    ) -> Next {
        if !Marks::Unlisted.are_on(node) {
            return (Step::Mark(Marks::Unlisted), "taking it out of load balancers".into());
        }
        let (context, present) = (self.context, self.present(underway));
        if present.is_empty() {
            return (Step::Enter(Stage::Drained), "its pods have gone".into());
        }
        let protection = |pod| context.pod_protection(pod, node, &pool.policy.drain);
        let free = present.iter().copied().filter(|pod| protection(pod).is_none());
        let (own, others): (Vec<_>, Vec<_>) = free.partition(|pod| pod.is_own());
        let force_after = pool.policy.interruption.as_ref().and_then(|it| it.force_after);
        let is_forced = force_after.is_some_and(|after| self.has_come(retirement.began + after));
        let mut evictions = self.wave(underway, &others, is_forced);
        // Sexton's own go last, but do not wait for pods that cannot go.
        if others.is_empty() {
            evictions = self.wave(underway, &own, is_forced);
        } else if evictions.is_blocked {
            let own = self.wave(underway, &own, is_forced);
            self.requests.extend(own.pods);
        }
        self.requests.extend(evictions.pods);
        let kept = present.iter().find_map(|pod| protection(pod)).map(|it| it.to_string());
        let blocked = evictions.is_blocked.then(|| evictions.holdup.clone()).or(kept);
        self.warning = blocked.clone().map(|why| ("DrainBlocked", why));
        wait(format!("{} left; {}", pods_are(present.len()), blocked.unwrap_or(evictions.holdup)))
    }
}
