//! The safety rules, held against the audit log.
//!
//! A write takes effect at some moment between its receipt and its answer. Each rule takes the
//! moment that is kindest to Sexton, so that a violation is never a matter of timing.

mod extender;
mod launches;
mod losses;
mod moves;
mod nodes;
mod pods;
mod reboots;
mod stays;
mod upgrade;
mod verdict;
mod workers;

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use self::stays::Stay;
pub(super) use self::verdict::Verdict;
use super::audit::{Audit, Write};
use super::objects::Node;
use super::rules::Rules;

/// The longest from a reservation to its effect: 10 seconds to send it, and 10 for the request.
const IN_FLIGHT: SignedDuration = SignedDuration::from_secs(20);
/// The oldest news that Sexton may act on: a hung watch is given up in 40 seconds, and then comes [`IN_FLIGHT`].
const STALE: SignedDuration = SignedDuration::from_mins(1);

pub(super) const UNMATCHED: &str = "nothing is removed that did not match";
pub(super) const UNJUDGED: &str = "each removal names the object that was judged";
pub(super) const OVER_A_LIMIT: &str = "no limit is exceeded";
pub(super) const GROWING: &str = "memory is flat";
pub(super) const NOT_EMPTIED: &str = "a node is drained before it is deleted, stopped or rebooted";
pub(super) const LOST: &str = "no local data and no operator's work is lost";
pub(super) const MISORDERED: &str = "each reboot is needed, and is ordered and carried out once";
pub(super) const DOUBLED: &str = "no launch is doubled";
pub(super) const LEAKED: &str = "no machine is leaked";
pub(super) const MISMOVED: &str = "a pod that is moved was misplaced";
pub(super) const MISSTEERED: &str = "the extender refuses only nodes that leave, and never all";
pub(super) const FORGOTTEN: &str = "stored state carries over the upgrade";
pub(super) const IDLE: &str = "each feature has had work to do";

/// Some time in which a node was marked as leaving, or had a worker.
struct Span<'a> {
    name: &'a str,
    during: Range<Timestamp>,
}

/// How many spans were open as each began.
fn overlaps<'a>(spans: &'a [Span<'_>]) -> impl Iterator<Item = (Timestamp, usize)> + 'a {
    let open_at = |at| spans.iter().filter(|it| it.during.contains(&at)).count();
    spans.iter().map(move |it| (it.during.start, open_at(it.during.start)))
}

struct Checker<'a> {
    audit: &'a Audit,
    rules: &'a Rules,
    stays: Vec<Stay<'a>>,
    /// The longest that each drain can have lasted.
    drains: Vec<Span<'a>>,
    verdict: Verdict,
}

pub(super) fn check(audit: &Audit, rules: &Rules) -> Verdict {
    let (stays, verdict) = (stays::all(audit), Verdict::default());
    let mut checker = Checker { audit, rules, stays, drains: Vec::new(), verdict };
    checker.drains = checker.drains();
    checker.pod_removals();
    checker.pod_limits();
    checker.node_removals();
    checker.losses();
    checker.launches();
    checker.reboots();
    checker.extender();
    checker.workers();
    checker.upgrade();
    for (rule, what) in audit.census.leftovers() {
        checker.verdict.broken(rule, audit.census.taken, what);
    }
    let unknown = audit.writes.iter().filter(|it| it.is_sextons && it.done.is_none()).count();
    checker.verdict.figure(unknown, "of Sexton's writes have no outcome in the log");
    checker.verdict
}

fn is_a_pods_removal(write: &Write) -> bool {
    write.resource == "pods/eviction"
        || write.resource == "pods" && write.verb.starts_with("delete")
}

fn preconditions(removal: &Write) -> &Value {
    &removal.body.get("deleteOptions").unwrap_or(&removal.body)["preconditions"]
}

impl<'a> Checker<'a> {
    /// Sexton's writes that are known to have taken effect, each with the time of its answer.
    fn done<F: Fn(&Write) -> bool>(
        &self,
        is_wanted: F,
    ) -> impl Iterator<Item = (&'a Write, Timestamp)> + use<'a, F> {
        let writes = self.audit.writes.iter().filter(move |it| it.is_sextons && is_wanted(it));
        writes.filter_map(|it| Some((it, it.done?)))
    }

    /// Each version of each node that has had this name, with when it was logged.
    fn versions_of(&self, name: &str) -> impl Iterator<Item = &'a (Timestamp, Node)> {
        let is_it = move |(_, it): &(Timestamp, Node)| it.name == name;
        let own = self.audit.nodes.values().filter(move |it| it.values().next().is_some_and(is_it));
        own.flat_map(|it| it.values())
    }
}
