//! The removal of a pod: who asked for it, and what it costs.

use std::sync::Arc;

use fixtures::server::Verb;

use super::limits::Allowance;
use super::stops::{has_no_doubt, obeys_a_keep, obeys_freezes};
use super::{Checker, Kind, Owed, Rule, SENT_WITHIN, Verdict, Violation, Write, fail_if};
use crate::objects::{Owner, Phase, Pod, Volume};
use crate::resources::{Action, Amount, Budget, PodPolicy, Resource, Target};
use crate::stored::POD_LEDGER;
use crate::tally::{Count, Tally};
use crate::time::MINUTE;
use crate::timeline::{View, Window};

/// The protection of pod policies and drains alike that holds a live pod, unless it is allowed.
pub(super) fn protection(pod: &Pod, window: Window<'_>, allow: &[String]) -> Option<&'static str> {
    let is_the_only_copy = pod.volume == Volume::EmptyDir
        && pod.phase != Phase::Pending
        && (pod.owner == Owner::StatefulSet
            || window.always(|it| {
                it.desired(&pod.app) == Some(1)
                    && it.pods_of(&pod.app).all(|it| it.uid == pod.uid || !it.is_active())
            }));
    let protections = [
        ("ActiveJob", pod.runs_once),
        ("Ownerless", pod.owner == Owner::None),
        (
            "LocalData",
            is_the_only_copy
                || pod.volume == Volume::HostPath
                    && pod.pinned_to.is_none()
                    && !pod.node.is_empty(),
        ),
    ];
    let holds = |(name, holds): &(&str, bool)| *holds && !allow.iter().any(|it| it == name);
    protections.into_iter().find(holds).map(|it| it.0)
}

/// Whether its replacement could be scheduled, were nothing else waiting for the room.
pub(super) fn has_room(pod: &Pod, window: Window<'_>) -> bool {
    let nodes = window.versions(|it| &it.nodes).into_iter().filter(|it| it.is_open());
    nodes.filter(|node| pod.pinned_to.as_ref().is_none_or(|it| it == node.name())).any(|node| {
        window.ever(|it| {
            it.room(node.name(), |it| it.is_active() && it.uid != pod.uid) >= pod.millicores
        })
    })
}

/// A write may be for any of several policies. This gives the most that one of them allows or, if
/// none does, the objection to one that asked for it.
pub(super) fn any_passes<T: Ord>(
    verdicts: impl Iterator<Item = Verdict<T>>,
    unasked: &str,
) -> Verdict<T> {
    let (mut best, mut objection) = (None, Violation { rule: Rule::Asked, what: unasked.into() });
    for verdict in verdicts {
        match verdict {
            Ok(passed) => best = best.max(Some(passed)),
            Err(found) if matches!(objection.rule, Rule::Asked | Rule::Preview) => {
                objection = found
            }
            Err(_) => {}
        }
    }
    best.ok_or(objection)
}

fn obeys_keeps(write: &Write<'_>, pod: &Pod, rule: Rule) -> Verdict {
    let window = write.as_sent();
    obeys_a_keep(write, window, (rule, "the pod"), |_| Some(pod.keep))?;
    obeys_a_keep(write, window, (rule, "the live pod"), |_| {
        (!pod.is_dead()).then_some(pod.do_not_disrupt)
    })?;
    obeys_a_keep(write, window, (rule, "its namespace"), |view| {
        view.namespaces.get(&pod.key.namespace).map(|it| **it)
    })?;
    obeys_a_keep(write, window, (rule, "its node"), |view| {
        view.nodes.get(&pod.node).map(|it| it.keep)
    })
}

/// Each version of a policy that has the pod as due, dry runs included.
fn policies_for<'a>(write: &Write<'a>, pod: &Pod) -> Vec<(&'a Resource<PodPolicy>, &'a PodPolicy)> {
    // Moves are found in the background, like the steps of drains.
    let has_a_duplicate = write.as_planned().ever(|view| {
        view.pods_on(&pod.node).any(|it| it.app == pod.app && it.uid != pod.uid && it.is_active())
    });
    let all = write.as_sent().versions(|it| &it.pod_policies).into_iter();
    let valid = all.filter_map(|it| Some((&**it, it.spec.as_ref()?)));
    let clock = write.clock(write.sent.at);
    let matches = |it: &PodPolicy| !it.suspend && it.matches(pod, clock, has_a_duplicate);
    valid.filter(|it| matches(it.1) && !pod.is_a_worker()).collect()
}

impl Checker {
    pub(super) fn judge_a_removal(
        &mut self,
        write: &Write<'_>,
        tally: &mut Tally,
    ) -> Verdict<Owed> {
        let pod = judged(write)?;
        self.obeys_the_pause(write, write.as_sent())?;
        has_no_doubt(write, write.sent.at, &["pods", "namespaces", "nodes"])?;
        let is_taken = pod.deadline.is_some() || pod.is_disrupted && !pod.is_dead();
        fail_if!(is_taken, Rule::Others, "the pod was being taken down already");
        if pod.is_dead() {
            self.judge_a_dead_pod(write, pod)?;
            tally.count(Count::DeadPodsDeleted);
        } else {
            let action =
                if write.request.verb == Verb::Delete { Action::Delete } else { Action::Evict };
            self.judge_a_live_pod(write, pod, action)?;
            tally.count(Count::LivePodsRemoved);
        }
        Ok(vec![(Kind::Pod, pod.key.name.clone())])
    }

    fn judge_a_dead_pod(&mut self, write: &Write<'_>, pod: &Pod) -> Verdict {
        obeys_keeps(write, pod, Rule::Dead)?;
        let has_live_pods = |view: &View| view.pods_of(&pod.app).any(|it| it.is_active());
        let is_counted = pod.owner == Owner::Custom && write.as_sent().always(has_live_pods);
        let policies = policies_for(write, pod);
        let verdicts = policies.iter().map(|(policy, spec)| {
            let name = &policy.name;
            fail_if!(spec.dry_run, Rule::Preview, "the policy {name} is a dry run");
            let is_allowed = spec.allow.iter().any(|it| it == "ActiveJob");
            fail_if!(is_counted && !is_allowed, Rule::Dead, "its owner still counts the pod");
            Ok(())
        });
        any_passes(verdicts, "no policy has the pod as due")?;
        if let [(policy, spec)] = policies[..] {
            self.count_in_its_run(write, policy, spec)?;
        }
        Ok(())
    }

    pub(super) fn judge_a_restart(
        &mut self,
        write: &Write<'_>,
        tally: &mut Tally,
    ) -> Verdict<Owed> {
        let (app, window) = (&write.request.key.name, write.as_sent());
        self.obeys_the_pause(write, window)?;
        has_no_doubt(write, write.sent.at, &["pods", "namespaces", "nodes"])?;
        let slots = &write.before().stored(POD_LEDGER).slots;
        let slot = slots.iter().find(|it| it.workload == *app && it.is_a_restart);
        if slot.is_none() && self.may_be_forgotten(write.now) {
            return Ok(Owed::new());
        }
        fail_if!(slot.is_none(), Rule::Spend, "the ledger has no slot for the restart");
        for other in window.last().pods_of(app).filter(|it| it.is_active()) {
            obeys_a_keep(write, window, (Rule::Loss, "a pod that it replaces"), |view| {
                view.pods.get(&other.key.name).filter(|it| it.is_active()).map(|it| it.keep)
            })?;
        }
        // The request does not say which version of the pod was judged.
        let mut verdict = Err(Violation { rule: Rule::Asked, what: "its pod is gone".into() });
        for pod in window.versions(|it| &it.pods) {
            if verdict.is_err() && slot.is_some_and(|it| it.uid == pod.uid) {
                verdict =
                    self.judge_a_live_pod(write, pod, Action::Restart).map(|()| &pod.key.name);
            }
        }
        let name = verdict?.clone();
        tally.count(Count::DeploymentsRestarted);
        Ok(vec![(Kind::Pod, name)])
    }

    fn judge_a_live_pod(&mut self, write: &Write<'_>, pod: &Arc<Pod>, action: Action) -> Verdict {
        obeys_keeps(write, pod, Rule::Loss)?;
        has_no_doubt(write, write.sent.at, &["budgets"])?;
        let policies = policies_for(write, pod);
        let of_policies = policies.iter().map(|(policy, spec)| {
            self.judge_for_a_policy(write, pod, action, spec).map_err(|it| Violation {
                what: format!("{}, under the policy {}", it.what, policy.name),
                ..it
            })
        });
        let verdicts = self.judge_for_drains(write, pod, action).into_iter().chain(of_policies);
        let allowance = any_passes(verdicts, "neither a policy nor a drain asks for the pod")?;
        if allowance != Allowance::SpendsNothing {
            let selects = |it: &Budget| it.target == Target::Pods && it.scope.has_pod(pod);
            obeys_freezes(write.as_sent(), write.clock(write.sent.at), selects)?;
            self.spend(write, pod, action, allowance)?;
        }
        let is_drained = write
            .as_planned()
            .ever(|view| view.nodes.get(&pod.node).is_some_and(|it| it.leaves_for().is_some()));
        if let ([(policy, spec)], false) = (&policies[..], is_drained || action == Action::Restart)
        {
            self.count_in_its_run(write, policy, spec)?;
        }
        Ok(())
    }

    fn judge_for_a_policy(
        &self,
        write: &Write<'_>,
        pod: &Pod,
        action: Action,
        policy: &PodPolicy,
    ) -> Verdict<Allowance> {
        fail_if!(policy.dry_run, Rule::Preview, "it is a dry run");
        let (asked, window) = (policy.action, write.as_sent());
        let rule = if action == Action::Delete { Rule::Judged } else { Rule::Asked };
        fail_if!(asked != action, rule, "{action:?} is not the action {asked:?}");
        let lacks = |name: &str| !policy.allow.iter().any(|it| it == name);
        if let Some(name) = protection(pod, window, &policy.allow) {
            fail_if!(true, Rule::Loss, "the pod has the protection {name}");
        }
        fail_if!(
            pod.owner == Owner::DaemonSet && lacks("DaemonSet"),
            Rule::Loss,
            "it is a DaemonSet's"
        );
        let is_critical = pod.key.namespace == "kube-system";
        fail_if!(is_critical && lacks("SystemCritical"), Rule::Loss, "it is in kube-system");
        if action == Action::Restart {
            return Ok(Allowance::AnyNumberDown);
        }
        if pod.is_ready {
            let is_last = window.always(|it| it.ready(&pod.app) <= 1);
            fail_if!(is_last && lacks("LastReplica"), Rule::Loss, "it is the last Ready replica");
            fail_if!(!has_room(pod, window) && lacks("NoRoom"), Rule::Loss, "it has no room");
        }
        self.keeps_the_service(
            write,
            pod,
            policy.max_unavailable.as_ref().unwrap_or(&Amount::Count(1)),
        )
    }

    fn count_in_its_run(
        &mut self,
        write: &Write<'_>,
        policy: &Resource<PodPolicy>,
        spec: &PodPolicy,
    ) -> Verdict {
        let Some((schedule, most)) = spec.schedule.zip(spec.max_per_run) else { return Ok(()) };
        let tick = schedule.last_tick(write.clock(write.sent.at).1);
        let is_forgotten = self.may_be_forgotten(tick);
        let taken = self.runs.entry((policy.name.clone(), policy.since, tick)).or_default();
        *taken += 1;
        fail_if!(*taken > most && !is_forgotten, Rule::Spend, "the run has taken its {most} pods");
        Ok(())
    }
}

/// The version of the pod that the request names. The Eviction API may have taken a later one.
fn judged<'a>(write: &Write<'a>) -> Verdict<&'a Arc<Pod>> {
    let body = write.request.json();
    let options = if write.request.verb == Verb::Delete { &body } else { &body["deleteOptions"] };
    let version = &options["preconditions"]["resourceVersion"];
    let read_since = write.sent.at - SENT_WITHIN - write.clock_error;
    let find = |since| {
        let mut views = write.timeline.during(since, write.now).views();
        views
            .find_map(|it| it.pods.get(&write.request.key.name).filter(|it| *version == it.version))
    };
    find(read_since).ok_or_else(|| {
        let was_seen = find(read_since - 5 * MINUTE).is_some();
        let what = if was_seen { "was replaced before its reservation" } else { "is unknown" };
        Violation { rule: Rule::Judged, what: format!("the version {version} of the pod {what}") }
    })
}
