//! The checker. It judges each of Sexton's writes as the server applies it, with none of Sexton's code.
//!
//! A process cannot know of a change until a watch tells it. So a write is wrong if what forbids it
//! held in every view from the last moment that the process had wholly heard of, until it sent the write.

mod drains;
mod ending;
mod images;
mod limits;
mod nodes;
mod pods;
mod record;
mod stops;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use fixtures::server::{Change, Request, Server, Verb};
use serde_json::Value;

pub(crate) use self::ending::{left_undone, unfinished_drains};
use self::limits::{NodeRemoval, PodRemoval};
pub(crate) use self::record::{Kind, Record};
use crate::hearing::Hearing;
use crate::stored::{NODE_LEDGER, POD_LEDGER, Stored};
use crate::tally::{Count, Tally};
use crate::time::{MINUTE, Millis, SECOND, show};
use crate::timeline::{Timeline, View, Window};

/// A request is sent this soon after it was planned, or not at all.
const SENT_WITHIN: Millis = 10 * SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Rule {
    #[strum(to_string = "Nothing goes unasked")]
    Asked,
    #[strum(to_string = "The preview is the run")]
    Preview,
    #[strum(to_string = "In doubt, keep")]
    Doubt,
    #[strum(to_string = "Remove the object that was judged")]
    Judged,
    #[strum(to_string = "Spend before acting")]
    Spend,
    #[strum(to_string = "Dead is not live")]
    Dead,
    #[strum(to_string = "Everything resumes")]
    Resumes,
    #[strum(to_string = "Everything is on record")]
    Record,
    #[strum(to_string = "By default nothing is lost")]
    Loss,
    #[strum(to_string = "Others' disruptions count")]
    Others,
    #[strum(to_string = "A stop stops")]
    Stop,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" is broken: {}", self.rule, self.what)
    }
}

pub(crate) type Verdict<T = ()> = Result<T, Violation>;

macro_rules! fail_if {
    ($is_broken:expr, $rule:expr, $($what:tt)*) => {
        if $is_broken {
            return Err($crate::check::Violation { rule: $rule, what: format!($($what)*) });
        }
    };
}
use fail_if;

/// How things stood for a process as it sent a write.
pub(crate) struct Sent {
    pub(crate) at: Millis,
    /// What it knew that it had no watch of, and since when.
    pub(crate) unwatched: Vec<(String, Millis)>,
    /// Since when its machine's clock had been too far out to act on, if it had.
    pub(crate) skewed_since: Option<Millis>,
    /// Since when it had known of the latest pause, if it had.
    pub(crate) knew_the_pause: Option<Millis>,
}

/// A write that the server has just answered. The timeline does not have its changes yet.
pub(crate) struct Write<'a> {
    pub(crate) request: &'a Request,
    pub(crate) changes: &'a [Arc<Change>],
    pub(crate) sent: &'a Sent,
    pub(crate) is_of_a_dry_run: bool,
    pub(crate) hearing: &'a Hearing,
    pub(crate) server: &'a Server,
    pub(crate) timeline: &'a Timeline,
    pub(crate) now: Millis,
    /// How far a process's time may be from the server's.
    pub(crate) clock_error: Millis,
}

impl<'a> Write<'a> {
    fn before(&self) -> &'a View {
        self.timeline.now()
    }

    /// The views that the process may have gone by at any moment from `at` until it sent this.
    fn since(&self, at: Millis) -> Window<'a> {
        self.timeline.during(self.hearing.heard(at.min(self.sent.at), self.server), self.sent.at)
    }

    /// For what is judged again just before it is sent.
    fn as_sent(&self) -> Window<'a> {
        self.since(self.sent.at)
    }

    /// For what rests on a plan of nodes.
    fn as_planned(&self) -> Window<'a> {
        self.since(self.sent.at - SENT_WITHIN - self.clock_error)
    }

    /// The earliest and the latest that the process may have taken the time to be, `at` that moment.
    fn clock(&self, at: Millis) -> (Millis, Millis) {
        (at - self.clock_error, at + self.clock_error)
    }

    /// The same at any moment since its plan.
    fn clock_as_planned(&self) -> (Millis, Millis) {
        (self.clock(self.sent.at - SENT_WITHIN).0, self.clock(self.sent.at).1)
    }

    /// The object that it names, as it has left it.
    fn written(&self) -> &'a Change {
        self.changes.last().unwrap()
    }
}

#[derive(Default)]
pub(crate) struct Checker {
    pod_removals: Vec<PodRemoval>,
    node_removals: Vec<NodeRemoval>,
    /// How many pods each run has taken, by its policy's name and age, and its tick.
    runs: BTreeMap<(String, Millis, Millis), usize>,
    /// The nodes whose cordon Sexton set, by UID.
    own_cordons: BTreeSet<String>,
    /// The launches that a group has been raised for.
    launched: BTreeSet<String>,
    /// When a user last deleted or damaged the pod ledger.
    ledger_lost: Option<Millis>,
    /// When the latest pause was set, and when its author has it end.
    pub(crate) pause: Option<(Millis, Millis)>,
}

/// What a process has to put on record once it hears that its write was accepted.
pub(crate) type Owed = Vec<(Kind, String)>;

impl Checker {
    pub(crate) fn judge(&mut self, write: &Write<'_>, tally: &mut Tally) -> Verdict<Owed> {
        self.judge_by_kind(write, tally).map_err(|Violation { rule, what }| {
            let Write { request, sent, .. } = write;
            let heard = show(write.as_sent().from);
            let when = format!("sent at {} with all heard up to {heard}", show(sent.at));
            Violation { rule, what: format!("{what} ({request}, {when})") }
        })
    }

    fn judge_by_kind(&mut self, write: &Write<'_>, tally: &mut Tally) -> Verdict<Owed> {
        let Request { verb, key, subresource, .. } = write.request;
        let target = (*verb, key.plural.as_str(), subresource.as_str());
        fail_if!(
            write.is_of_a_dry_run && key.plural != "selfsubjectaccessreviews",
            Rule::Preview,
            "a dry run wrote"
        );
        let body = || write.request.json();
        match target {
            (Verb::Post, "pods", _) => names_a_version(&body()["deleteOptions"]["preconditions"])?,
            (Verb::Delete, "pods" | "nodes" | "machines", _) => {
                names_a_version(&body()["preconditions"])?
            }
            (Verb::Patch, "deployments", _) => names_a_version(&body()["metadata"])?,
            _ => {}
        }
        // An eviction that fails may have debited a PodDisruptionBudget.
        if write.changes.last().is_none_or(|it| it.key.plural != key.plural) {
            return Ok(Owed::new());
        }
        match target {
            (Verb::Post, "pods", "eviction") | (Verb::Delete, "pods", "") => {
                return self.judge_a_removal(write, tally);
            }
            (Verb::Patch, "deployments", "") => return self.judge_a_restart(write, tally),
            (Verb::Post | Verb::Put, "configmaps", "") => return self.judge_state(write, tally),
            (Verb::Patch, "nodes", "") => self.judge_marks(write)?,
            (Verb::Delete, "nodes" | "machines", "") => self.judge_a_deletion(write, tally)?,
            (Verb::Patch, "machinedeployments", "scale") => self.judge_a_size(write, tally)?,
            (Verb::Post, "jobs", "") => self.judge_a_worker(write, tally)?,
            (Verb::Patch, "machines", "")
            | (Verb::Patch, _, "status")
            | (Verb::Delete, "jobs", "")
            | (_, "events" | "leases" | "namespacereports" | "imageruns", _) => {}
            _ => fail_if!(true, Rule::Asked, "no policy calls for such a write"),
        }
        Ok(Owed::new())
    }

    fn judge_state(&mut self, write: &Write<'_>, tally: &mut Tally) -> Verdict<Owed> {
        let Change { key, object, .. } = write.written();
        let Some(after) = Stored::read(&key.name, object) else { return Ok(Owed::new()) };
        let before = write.before().stored(&key.name);
        fail_if!(before.is_damaged, Rule::Doubt, "a damaged ledger was overwritten");
        fail_if!(
            before.is_paused_at(write.clock(write.now).1)
                && after.paused_until < before.paused_until,
            Rule::Stop,
            "a pause was cut short"
        );
        let mut owed = Owed::new();
        for drain in after.drains.iter().filter(|_| key.name == NODE_LEDGER) {
            let earlier = before.drains.iter().find(|it| it.uid == drain.uid);
            match (earlier.map(|it| it.stage.as_str()), drain.stage.as_str()) {
                (None, _) => {
                    self.judge_a_beginning(write, drain, &after)?;
                    tally.count(Count::DrainsBegun);
                }
                (Some(earlier), stage) if earlier == stage => {}
                (_, "Undoing") => tally.count(Count::DrainsUndone),
                (_, "Released") => owed.push((Kind::Node, drain.node.clone())),
                _ => {}
            }
        }
        Ok(owed)
    }

    /// Takes note of a change, whoever made it, once the timeline has it.
    pub(crate) fn follow(&mut self, change: &Change, view: &View, now: Millis) {
        let Change { key, object, is_deletion, .. } = change;
        if key.plural == "nodes" && (*is_deletion || object["spec"]["unschedulable"] != true) {
            self.own_cordons.remove(object["metadata"]["uid"].as_str().unwrap());
        }
        let is_lost =
            key.name == POD_LEDGER && (*is_deletion || view.stored(POD_LEDGER).is_damaged);
        self.ledger_lost = self.ledger_lost.max(is_lost.then_some(now));
        self.follow_recoveries(view, now);
    }

    /// A ledger that was lost comes back as a process remembers it, which may be from a stale view, or not at all.
    fn may_be_forgotten(&self, spent: Millis) -> bool {
        self.ledger_lost.is_some_and(|at| spent < at + 2 * MINUTE)
    }
}

fn names_a_version(preconditions: &Value) -> Verdict {
    for field in ["uid", "resourceVersion"] {
        let is_missing = preconditions[field].as_str().is_none_or(str::is_empty);
        fail_if!(is_missing, Rule::Judged, "the request names no {field}");
    }
    Ok(())
}
