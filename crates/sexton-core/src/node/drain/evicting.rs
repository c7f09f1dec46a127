//! Emptying a node: its pods in waves, and then its volumes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Next, SETTLING, Step, Surveyor, Underway, back_out, wait};
use crate::model::{Pod, PodKey};
use crate::node::extenders::{FOR_DRAINING, OLDEST_FOR_EVICTING};
use crate::node::occupant::{Wave, could_return, stuck_at};
use crate::node::{Hindrance, Marks, Penalty, Role, Stage};
use crate::plan::{self, Verdict, drain_policy};
use crate::policy::{Action, Eviction};
use crate::text::Text;
use crate::time::{Duration, Time};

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

impl<'s> Surveyor<'_, 's> {
    /// The pods that the node cannot go with. Those of a broken node count only for so long.
    pub(super) fn remaining(&mut self, underway: Underway<'s>) -> Vec<&'s Arc<Pod>> {
        if underway.is_repair() && self.has_come(underway.last_moment()) {
            return Vec::new();
        }
        let (scene, drain) = (self.scene, &underway.pool.policy.drain);
        let may_stay = |pod: &Pod| {
            underway.has_returned(pod)
                && (underway.is_repair() || drain.allows_tolerating && could_return(pod))
        };
        let mut pods = scene.pods_on(underway.node).to_vec();
        pods.retain(|pod| {
            matches!(Role::of(pod, scene.now), Role::Moves | Role::Terminating) && !may_stay(pod)
        });
        self.moments.extend(pods.iter().filter_map(|pod| stuck_at(pod)));
        pods
    }

    pub(super) fn evicting(&mut self, underway: Underway<'s>) -> Next {
        let Underway { retirement, node, pool } = underway;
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
            return (Step::Enter(Stage::Detaching), "its pods have gone".into());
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
        let (evictions, holdup) = self.wave(underway, &pods, is_late && drain.force);
        let is_over = if drain.force {
            self.has_come(underway.second_deadline()) && pods.iter().any(|pod| pod.is_active())
        } else {
            is_late
        };
        let left = if remaining.len() == 1 {
            "1 pod is".into()
        } else {
            format!("{} pods are", remaining.len())
        };
        if is_over {
            return back_out(timed_out(&holdup), Some(Penalty::Node));
        }
        self.evictions.entry((&pool.policy.name, retirement.reason)).or_default().extend(evictions);
        wait(format!("{left} left; {holdup}"))
    }

    /// The pods that may go now, and what the wave is most held up by.
    fn wave(
        &mut self,
        underway: Underway<'s>,
        pods: &[&'s Arc<Pod>],
        is_forced: bool,
    ) -> (BTreeMap<Text, Eviction>, String) {
        let Underway { retirement, pool, .. } = underway;
        let (drain, mut evictions, mut shortage) = (&pool.policy.drain, BTreeMap::new(), None);
        let since = retirement.began.max(self.scene.now - OLDEST_FOR_EVICTING);
        if !underway.is_repair() {
            // So that the answers are fresh when a later wave comes.
            self.scene.unheard_on(underway.node, FOR_DRAINING, since);
        }
        for pod in pods.iter().filter(|pod| pod.is_active()) {
            // Room that was there as the drain began may have been taken since.
            let mut lack = || {
                let unheard = self.scene.unheard(pod, FOR_DRAINING, since);
                unheard.map(Hindrance::Unheard).or_else(|| self.room.stranded(pod))
            };
            if let Some(stranded) = (!underway.is_repair()).then(&mut lack).flatten() {
                shortage.get_or_insert(stranded.to_string());
                continue;
            }
            let action = if is_forced { Action::Delete } else { self.scene.action(pod, drain) };
            evictions.insert(
                pod.uid.clone(),
                Eviction {
                    pod: pod.key(),
                    action,
                    is_free: underway.is_repair(),
                    max_unavailable: None,
                },
            );
        }
        let policy = drain_policy(
            &pool.policy.name,
            retirement.reason.as_str(),
            &drain.allow,
            evictions.clone(),
        );
        let inputs = plan::Inputs { policies: &[Arc::new(policy)], ..self.scene.inputs.pods };
        let verdicts = plan::plan_pods(inputs, pods.iter().copied()).decisions;
        let held = verdicts.last().filter(|it| it.judgement.verdict != Verdict::Remove);
        let held = held
            .map(|it| format!("the pod {}: {}", it.pod.key(), it.judgement.message(inputs.now)));
        let going = || pods.first().map(|pod| format!("waiting for the pod {} to go", pod.key()));
        (evictions, shortage.or(held).or_else(going).unwrap_or_default())
    }

    pub(super) fn detaching(&mut self, underway: Underway<'s>) -> Next {
        let Underway { retirement, node, pool } = underway;
        if !self.remaining(underway).is_empty() {
            return (Step::Enter(Stage::Evicting), "a pod has arrived".into());
        }
        // The volumes of the pods that go with the node stay attached until then.
        let storage = &self.scene.inputs.fleet.storage;
        let staying = self.scene.pods_on(node).iter().filter(|pod| !pod.is_dead());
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
            self.warning =
                Some(format!("it goes on, although the VolumeAttachment {names} is still there"));
        }
        (Step::Enter(Stage::Releasing), "it is drained".into())
    }
}
