//! Putting the removal of pods on record.

use std::sync::Arc;

use sexton_core::history::Removal;
use sexton_core::model::{Cluster, Pod, PodKey, Workload};
use sexton_core::notification::{self, Notice};
use sexton_core::pod::ledger::Slot;
use sexton_core::pod::plan::{Decision, Judgement, Outcome};
use sexton_core::pod::policy::Action;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use super::Recorder;
use super::events::{Delivery, Event};

const POD: (&str, &str) = ("v1", "Pod");
const WARN_AGAIN_AFTER: Duration = Duration::hours(1);
/// The reasons for holding a pod back that need a person, and so get a warning.
const ALARMING: [&str; 5] =
    ["BackedOff", "ExpressionError", "Finalizers", "InvalidAnnotation", "StuckTerminating"];

/// Logs one line about a pod, always with the same fields.
macro_rules! log_pod {
    ($level:ident, $decision:expr, $judgement:expr, $($rest:tt)*) => {
        tracing::$level!(
            namespace = %$decision.pod.namespace,
            pod = %$decision.pod.name,
            owner = $decision.workload.to_string(),
            policy = %$judgement.origin.id().name,
            rule = %$judgement.rule_name(),
            action = %$judgement.action,
            reason = %$judgement.verdict.reason(),
            $($rest)*
        )
    };
}

impl Recorder {
    /// A removal that was sent, or would have been.
    pub(crate) fn removal(
        &self,
        decision: &Decision,
        judgement: &Judgement,
        outcome: &Outcome,
        now: Time,
    ) {
        self.metrics.count_removal(decision, judgement, outcome, now);
        self.remember(Removal::of_a_pod(decision, outcome, now).as_ref());
        let why = outcome.detail().map_or_else(|| judgement.message(now), str::to_owned);
        let name = outcome.name();
        match outcome {
            Outcome::Removed => {
                self.notifications.notify(1, || notice_of(decision, &why, now));
                log_pod!(info, decision, judgement, outcome = %name, why, "removed")
            }
            Outcome::DryRun => {
                log_pod!(info, decision, judgement, outcome = %name, why, "would remove")
            }
            _ if outcome.is_failure() => {
                log_pod!(error, decision, judgement, outcome = %name, why, "removal failed")
            }
            _ => log_pod!(info, decision, judgement, outcome = %name, why, "not removed"),
        }
        let event = event(decision, judgement, &why);
        match outcome {
            Outcome::Removed if decision.pod.is_dead() => self.emit(event),
            Outcome::Removed if judgement.action == Action::Restart => {
                let detail = format!(
                    "{}; a rolling restart of {} replaces it",
                    event.detail, decision.scale_unit
                );
                self.emit(Event { detail, delivery: Delivery::Alone, ..event })
            }
            Outcome::Removed => self.emit(Event { delivery: Delivery::Alone, ..event }),
            Outcome::Denied(_) => {
                self.emit(Event { reason: "EvictionDenied", delivery: Delivery::Alone, ..event })
            }
            _ if outcome.is_failure() => {
                self.emit(Event { is_warning: true, reason: "RemovalFailed", ..event })
            }
            _ => {}
        }
    }

    /// A restart that was accepted, with the `others` that it replaces too.
    pub(crate) fn restart(
        &self,
        decision: &Decision,
        others: &[Arc<Pod>],
        cluster: &Cluster,
        now: Time,
    ) {
        let Decision { pod, scale_unit, judgement, .. } = decision;
        let cause = format!("for the pod {}: {}", pod.name, judgement.message(now));
        let why = format!("replaced in the restart of {scale_unit}, {cause}");
        let outcome = Outcome::Removed;
        for other in others {
            let decision = &Decision { pod: Arc::clone(other), ..decision.clone() };
            self.metrics.count_removal(decision, judgement, &outcome, now);
            self.remember(
                Removal::of_a_pod(decision, &outcome, now).map(|it| it.because(&why)).as_ref(),
            );
            self.notifications.notify(1, || notice_of(decision, &why, now));
            log_pod!(info, decision, judgement, outcome = %outcome.name(), why, "removed");
        }
        let detail =
            format!("a rolling restart replaces {} of its pods, {cause}", others.len() + 1);
        let event = Event {
            reason: "Restarted",
            detail,
            delivery: Delivery::Alone,
            ..event(decision, judgement, "")
        };
        self.emit(of_the_workload(event, scale_unit, cluster));
    }

    /// A pod that is newly held back, or held for a new reason.
    pub(crate) fn held(&mut self, decision: &Decision, cluster: &Cluster, now: Time) {
        let Decision { pod, workload, judgement, .. } = decision;
        let (reason, verdict, until) =
            (judgement.verdict.reason(), judgement.verdict.kind(), judgement.verdict.not_before());
        let (is_backed_off, is_dry) = (reason == "BackedOff", judgement.origin.is_dry_run());
        // A back-off is one piece of news, however many pods it holds.
        let subject = || {
            if is_backed_off {
                Text::from(format!("{}/{workload}", pod.namespace))
            } else {
                pod.uid.clone()
            }
        };
        let key = ALARMING.contains(&reason).then(|| (subject(), reason));
        let Some(key) = key.filter(|it| self.warned.get(it).is_none_or(|again| *again <= now))
        else {
            return log_pod!(debug, decision, judgement, %verdict, why = judgement.message(now), "held back");
        };
        self.warned.put(key, until.unwrap_or(now + WARN_AGAIN_AFTER));
        let why = judgement.message(now);
        log_pod!(warn, decision, judgement, %verdict, why, "held back");
        if is_dry {
            return;
        }
        let delivery = until.map_or(Delivery::Gathered, Delivery::OnceFor);
        let event =
            Event { is_warning: true, reason, delivery, ..event(decision, judgement, &why) };
        if !is_backed_off {
            return self.emit(event);
        }
        self.emit(of_the_workload(event, workload, cluster));
        self.notifications.notify(1, || {
            let notice = notice_of(decision, &why, now);
            let object = notification::Object { name: workload.name.clone(), ..notice.object };
            Notice {
                event: notification::Event::BreakerTripped,
                kind: workload.kind.clone(),
                object,
                ..notice
            }
        });
    }

    /// Tells a pod's owner that it will go.
    pub(crate) fn notice(&self, decision: &Decision, judgement: &Judgement, goes_at: Time) {
        let why = format!("it will be removed at {} or soon after", goes_at.whole_seconds());
        log_pod!(info, decision, judgement, why, "gave notice");
        let delivery = Delivery::OnceFor(goes_at);
        self.emit(Event {
            reason: "RemovalScheduled",
            delivery,
            ..event(decision, judgement, &why)
        });
    }

    /// A slot that was freed although its workload has not recovered.
    pub(crate) fn timed_out(&self, slot: &Slot) {
        let Slot { workload, name, policy, .. } = slot;
        let what =
            if slot.denied.is_some() { "eviction, which a webhook denied" } else { "removal" };
        let why = format!(
            "{workload} has not recovered {} after this pod's {what}",
            slot.times_out - slot.reserved
        );
        tracing::warn!(namespace = %workload.namespace, pod = %name, %policy, why, "backing off");
        self.notifications.notify(1, || Notice {
            event: notification::Event::BreakerTripped,
            kind: workload.kind.clone(),
            policy: policy.clone(),
            rule: "SlotTimeout".into(),
            object: notification::Object {
                at: self.clock.now(),
                namespace: Some(workload.namespace.clone()),
                name: workload.name.clone(),
                message: format!(
                    "it has not recovered {} after the removal of {name}",
                    slot.times_out - slot.reserved
                )
                .into(),
            },
        });
        self.emit(Event {
            regarding: POD,
            object: slot.key(),
            uid: slot.uid.clone(),
            is_warning: true,
            reason: "SlotTimeout",
            action: slot.action.to_string(),
            heading: format!("policy {policy}"),
            detail: why,
            delivery: Delivery::OnceFor(slot.reserved),
        });
    }
}

fn event(decision: &Decision, judgement: &Judgement, why: &str) -> Event {
    Event {
        regarding: POD,
        object: decision.pod.key(),
        uid: decision.pod.uid.clone(),
        is_warning: false,
        reason: "Removed",
        action: judgement.action.to_string(),
        heading: format!("policy {}, rule {}", judgement.origin.id().name, judgement.rule_name()),
        detail: format!("{why} (owner {})", decision.workload),
        delivery: Delivery::Gathered,
    }
}

/// The same about the pod's workload, if that is of a kind that Sexton reads.
fn of_the_workload(event: Event, workload: &Workload, cluster: &Cluster) -> Event {
    let Some(owner) = cluster.owner(workload) else { return event };
    let regarding = sexton_api::wire::type_of(sexton_core::model::Resource::Owners(owner.kind));
    let object = PodKey { namespace: owner.namespace.clone(), name: owner.name.clone() };
    Event { regarding, object, uid: owner.uid.clone(), ..event }
}

fn notice_of(Decision { pod, judgement, .. }: &Decision, why: &str, now: Time) -> Notice {
    Notice {
        event: notification::Event::Removed,
        kind: "Pod".into(),
        policy: judgement.origin.id().to_string().into(),
        rule: judgement.rule_name().clone(),
        object: notification::Object {
            at: now,
            namespace: Some(pod.namespace.clone()),
            name: pod.name.clone(),
            message: why.into(),
        },
    }
}
