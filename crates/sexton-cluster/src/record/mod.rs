//! Putting what happens on record: a log line, an Event, a metric and the history.

mod events;
mod gauges;
mod history;
mod images;
mod launches;
mod liveness;
mod metrics;
mod nodes;
mod recent;
mod status;

use std::time::Duration;

use sexton_core::history::Removal;
use sexton_core::pod::ledger::Slot;
use sexton_core::pod::plan::{Decision, Judgement, Outcome};
use sexton_core::time::Time;
use tokio::sync::mpsc::{self, Sender, UnboundedSender};
use tokio::task::JoinHandle;

use events::{Delivery, Event};
pub(crate) use gauges::Gauge;
pub(crate) use images::{News, What};
pub use metrics::Metrics;
pub(crate) use status::StatusWriter;

use crate::Api;
use crate::state::saver::Saver;

const POD: (&str, &str) = ("v1", "Pod");
const MOST_QUEUED_EVENTS: usize = 4096;
const LAST_WRITES_DEADLINE: Duration = Duration::from_secs(5);

/// The reasons for holding a pod back that need a person, and so get a warning.
const ALARMING: [&str; 5] =
    ["BackedOff", "ExpressionError", "Finalizers", "InvalidAnnotation", "StuckTerminating"];

pub(crate) struct Recorder {
    pub(crate) metrics: Metrics,
    /// A dry run writes no Events.
    events: Option<(Sender<Event>, JoinHandle<()>)>,
    /// Nor any history. Its writer keeps what is queued within bounds.
    history: Option<(UnboundedSender<Removal>, JoinHandle<()>)>,
}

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
    pub(crate) fn new(api: &Api, state_namespace: &str, metrics: Metrics, dry_run: bool) -> Self {
        let events = (!dry_run).then(|| {
            let (sender, receiver) = mpsc::channel(MOST_QUEUED_EVENTS);
            let lost = metrics.events_lost.clone();
            (sender, tokio::spawn(events::write_events(api.clone(), receiver, lost)))
        });
        let history = (!dry_run).then(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            let saver = Saver::new(api, state_namespace);
            (sender, tokio::spawn(history::write_history(saver, receiver)))
        });
        Self { metrics, events, history }
    }

    fn remember(&self, removal: Option<Removal>) {
        if let Some(((sender, _), removal)) = self.history.as_ref().zip(removal) {
            // The writer ends only with the recorder.
            let _ = sender.send(removal);
        }
    }

    /// A removal that was sent, or would have been.
    pub(crate) fn removal(
        &self,
        decision: &Decision,
        judgement: &Judgement,
        outcome: &Outcome,
        now: Time,
    ) {
        self.metrics.count_removal(decision, judgement, outcome, now);
        self.remember(Removal::of_a_pod(decision, outcome, now));
        let why = outcome.detail().map_or_else(|| judgement.message(now), str::to_owned);
        let name = outcome.name();
        match outcome {
            Outcome::Removed => {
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

    /// A pod that is newly held back, or held for a new reason.
    pub(crate) fn held(&self, decision: &Decision, now: Time) {
        let judgement = &decision.judgement;
        let (reason, verdict) = (judgement.verdict.reason(), judgement.verdict.kind());
        if !ALARMING.contains(&reason) {
            return log_pod!(debug, decision, judgement, %verdict, why = judgement.message(now), "held back");
        }
        let why = judgement.message(now);
        log_pod!(warn, decision, judgement, %verdict, why, "held back");
        if !judgement.origin.is_dry_run() {
            let delivery =
                judgement.verdict.not_before().map_or(Delivery::Gathered, Delivery::OnceFor);
            self.emit(Event {
                is_warning: true,
                reason,
                delivery,
                ..event(decision, judgement, &why)
            });
        }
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

    fn emit(&self, event: Event) {
        if self.events.as_ref().is_some_and(|(sender, _)| sender.try_send(event).is_err()) {
            self.metrics.events_lost.inc();
        }
    }

    /// Writes the Events and the history that are still queued.
    pub(crate) async fn close(self) {
        let tasks = [self.events.map(|(_, task)| task), self.history.map(|(_, task)| task)];
        let all = futures_util::future::join_all(tasks.into_iter().flatten());
        if tokio::time::timeout(LAST_WRITES_DEADLINE, all).await.is_err() {
            tracing::warn!("some Events or history were not written in time");
        }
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

/// Adds the message if the reason is a fault, and not the policy's own doing.
pub(crate) fn note_fault(faults: &mut Vec<String>, reason: &str, message: impl FnOnce() -> String) {
    if matches!(reason, "InvalidBudget" | "LedgerUnavailable" | "MissingData" | "AskingExtenders") {
        let fault = message();
        faults.extend((!faults.contains(&fault)).then_some(fault));
    }
}
