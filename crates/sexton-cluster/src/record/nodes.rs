//! Putting the retirement of nodes on record.

use sexton_core::history::Removal;
use sexton_core::node::{Action, Answer, Author, Decision, Reason, Retirement, Stage};
use sexton_core::notification::{self, Notice};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::Recorder;
use super::events::Event;

/// The reasons for holding a node back that need a person, and so get a warning.
const ALARMING: [&str; 9] = [
    "BornDrifted",
    "Conflict",
    "ExpressionError",
    "InvalidAnnotation",
    "NoAgent",
    "Provider",
    "RebootStalled",
    "StrayTaint",
    "TooManyUnhealthy",
];

/// Those by which Sexton stops itself, since going on would do harm.
const BREAKERS: [&str; 4] = ["BackedOff", "BornDrifted", "RebootStalled", "TooManyUnhealthy"];

/// What every line, Event and metric about a node says.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    node: &'a Text,
    policy: &'a str,
    rule: Reason,
    action: Action,
}

impl<'a> From<&'a Decision> for Subject<'a> {
    fn from(Decision { node, judgement, .. }: &'a Decision) -> Self {
        Self {
            node: &node.meta.name,
            policy: Author::of(&judgement.policy).1,
            rule: judgement.reason,
            action: judgement.action(),
        }
    }
}

impl<'a> From<&'a Retirement> for Subject<'a> {
    fn from(it: &'a Retirement) -> Self {
        Self {
            node: &it.node,
            policy: Author::of(&it.policy).1,
            rule: it.reason,
            action: it.action(),
        }
    }
}

/// Logs one line about a node, always with the same fields.
macro_rules! log_node {
    ($level:ident, $subject:expr, $($rest:tt)*) => {{
        let Subject { node, policy, rule, action } = Subject::from($subject);
        tracing::$level!(%node, %policy, %rule, %action, $($rest)*)
    }};
}

impl Recorder {
    pub(crate) fn node_dry_run(&self, decision: &Decision, now: Time) {
        let why = decision.judgement.message(now);
        log_node!(info, decision, outcome = "DryRun", why, "would remove");
        self.count_node(decision.into(), "DryRun");
    }

    /// A node that is newly held back, or held for a new reason.
    pub(crate) fn node_held(&self, decision: &Decision, now: Time) {
        let judgement = &decision.judgement;
        let (reason, verdict, why) = (
            judgement.verdict.reason(),
            <&str>::from(judgement.verdict.kind()),
            judgement.message(now),
        );
        if BREAKERS.contains(&reason) && !judgement.dry_run {
            self.notify_of(decision.into(), notification::Event::BreakerTripped, &why);
        }
        if !ALARMING.contains(&reason) {
            return log_node!(debug, decision, reason, verdict, why, "held back");
        }
        log_node!(warn, decision, reason, verdict, why, "held back");
        if !judgement.dry_run {
            self.node_event(decision.into(), reason, true, &why);
        }
    }

    pub(crate) fn node_began(&self, decision: &Decision, now: Time) {
        let why = decision.judgement.message(now);
        let waits = decision.judgement.succession == sexton_core::node::Succession::LaunchFirst;
        let stage = if waits { Stage::Launching } else { Stage::Tainting };
        log_node!(info, decision, %stage, why, "retiring");
        self.node_event(decision.into(), "Retiring", false, &why);
    }

    /// A retirement that has reached another stage or, with no `later`, its end.
    pub(crate) fn node_stage(&self, earlier: &Retirement, later: Option<&Retirement>) {
        match later.map(|it| (it.stage, it.note.as_str())) {
            Some((stage @ Stage::Undoing, why)) => {
                log_node!(warn, earlier, %stage, outcome = "Undone", why, "backing out");
                self.count_node(earlier.into(), "Undone");
                self.notify_of(earlier.into(), notification::Event::DrainUndone, why);
                self.node_event(earlier.into(), "DrainUndone", true, why);
            }
            Some((Stage::Stalled, why)) => self.node_warning(earlier, "RebootStalled", why),
            Some((stage @ Stage::Rebooting, _)) => {
                log_node!(info, earlier, %stage, "rebooting");
                self.node_event(earlier.into(), "Rebooting", false, "its agent has the order");
            }
            Some((stage @ Stage::Returning, why)) => {
                log_node!(info, earlier, %stage, why, "putting back");
                self.node_event(earlier.into(), "Returned", false, why);
            }
            Some((Stage::Overdue, why)) => self.node_warning(earlier, "SlotTimeout", why),
            Some((stage, _)) => log_node!(info, earlier, %stage, "retiring"),
            None => log_node!(info, earlier, "retirement ended"),
        }
    }

    pub(crate) fn node_offered(&self, retirement: &Retirement, why: &str) {
        log_node!(info, retirement, stage = %retirement.stage, why, "drained");
        self.node_event(retirement.into(), "Drained", false, why);
    }

    pub(crate) fn node_answer(&self, retirement: &Retirement, answer: &Answer) {
        let (outcome, why) = match answer {
            Answer::Taken | Answer::Withdrawn | Answer::Changed => return,
            Answer::Refused(why) | Answer::Failed(why) => ("Failed", why),
            Answer::Unknown(why) => ("Unknown", why),
        };
        log_node!(error, retirement, outcome, why, "removal failed");
        self.count_node(retirement.into(), outcome);
    }

    pub(crate) fn node_removed(&self, retirement: &Retirement, now: Time) {
        let why = format!("its provider, {}, has taken it", retirement.provider.name());
        log_node!(info, retirement, stage = %Stage::Released, outcome = "Removed", why, "removed");
        self.count_node(retirement.into(), "Removed");
        self.remember(Some(&Removal::of_a_node(retirement, now)));
        self.notify_of(retirement.into(), notification::Event::Removed, &why);
        self.node_event(retirement.into(), "Removed", false, &why);
    }

    /// A node that has been drained, or is back from its reboot.
    pub(crate) fn node_served(&self, retirement: &Retirement, now: Time) {
        let removal = Removal::of_a_node(retirement, now);
        let (stage, why) = (retirement.stage, removal.message.as_str());
        let (message, reason) =
            if stage == Stage::Drained { ("drained", "Drained") } else { ("rebooted", "Rebooted") };
        log_node!(info, retirement, %stage, outcome = "Removed", why, "{message}");
        self.count_node(retirement.into(), "Removed");
        self.notify_of(retirement.into(), notification::Event::Removed, why);
        self.node_event(retirement.into(), reason, false, why);
        self.remember(Some(&removal));
    }

    pub(crate) fn node_warning(&self, retirement: &Retirement, reason: &'static str, why: &str) {
        log_node!(
            warn,
            retirement,
            reason,
            why,
            "{}",
            if reason == "DrainBlocked" { "held back" } else { "timed out" }
        );
        self.node_event(retirement.into(), reason, true, why);
        self.notify_of(retirement.into(), notification::Event::DrainStuck, why);
    }

    fn notify_of(&self, subject: Subject<'_>, event: notification::Event, why: &str) {
        self.notifications.notify(1, || notice_of(subject, event, why, self.clock.now()));
    }

    fn count_node(&self, Subject { policy, rule, action, .. }: Subject<'_>, outcome: &str) {
        self.metrics
            .add_removals(["Node", policy, rule.as_str(), "", "", &action.to_string(), outcome], 1);
    }

    fn node_event(&self, subject: Subject<'_>, reason: &'static str, is_warning: bool, why: &str) {
        let Subject { node, policy, rule, action, .. } = subject;
        let heading = format!("policy {policy}, rule {rule}");
        let event = Event::about_a_node(node, reason, action.to_string(), heading, why.into());
        self.emit(Event { is_warning, ..event });
    }
}

pub(super) fn notice_of<'a>(
    subject: impl Into<Subject<'a>>,
    event: notification::Event,
    why: &str,
    at: Time,
) -> Notice {
    let Subject { node, policy, rule, .. } = subject.into();
    let object =
        notification::Object { at, namespace: None, name: node.clone(), message: why.into() };
    Notice { event, kind: "Node".into(), policy: policy.into(), rule: rule.as_str().into(), object }
}
