//! The safety rules, held against the audit log.
//!
//! A write takes effect at some moment between its receipt and its answer. Each rule takes the
//! moment that is kindest to Sexton, so that a violation is never a matter of timing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::audit::{Audit, Node, Pod, Write};
use super::census::text;
use super::rules::{
    DEPLOYMENTS, NODES_AT_ONCE, PINNED, PODS_AT_ONCE, RATE, Rules, SHOP, UNCLEANED_NODE, WORKERS,
    WORKERS_AT_ONCE,
};

/// The longest from a reservation to its effect: 10 seconds to send it, and 10 for the request.
const IN_FLIGHT: SignedDuration = SignedDuration::from_secs(20);
/// How well a replica with a stepped clock knows the time.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_millis(1500);
/// In less time than this, a controller is still warming up.
const SHORTEST_FOR_MEMORY: Duration = Duration::from_mins(10);

pub(super) const UNMATCHED: &str = "nothing is removed that did not match";
pub(super) const UNJUDGED: &str = "each removal names the object that was judged";
pub(super) const OVER_A_LIMIT: &str = "no limit is exceeded";
pub(super) const GROWING: &str = "memory is flat";

#[derive(Default)]
pub(super) struct Verdict {
    pub(super) violations: BTreeMap<&'static str, Vec<String>>,
    figures: Vec<(String, String)>,
}

impl Verdict {
    fn broken(&mut self, rule: &'static str, at: Timestamp, what: impl fmt::Display) {
        self.violations.entry(rule).or_default().push(format!("{at} {what}"));
    }

    fn figure(&mut self, figure: impl fmt::Display, what: impl fmt::Display) {
        self.figures.push((figure.to_string(), what.to_string()));
    }

    /// Holds a limit against each of some counts, and reports the highest.
    fn limit(&mut self, what: &str, most: usize, counts: impl Iterator<Item = (Timestamp, usize)>) {
        let mut highest = 0;
        for (at, count) in counts {
            highest = highest.max(count);
            if count > most {
                self.broken(OVER_A_LIMIT, at, format!("{count} {what}, where {most} may be"));
            }
        }
        self.figure(highest, format!("{what} at the most, of {most} allowed"));
    }

    /// Holds the last quarter of the samples against the second, with a tenth and a mebibyte to spare.
    pub(super) fn memory(&mut self, mebibytes: &[f64], length: Duration) {
        let quarters = mebibytes.chunks(mebibytes.len().div_ceil(4).max(1));
        let peaks: Vec<_> = quarters.map(|it| it.iter().copied().fold(0.0, f64::max)).collect();
        let is_judged = length >= SHORTEST_FOR_MEMORY;
        let note = if is_judged { "" } else { ", in too short a run to judge" };
        self.figure("", format!("{peaks:.1?} MiB of heap and stacks at each quarter's peak{note}"));
        if is_judged && !matches!(peaks[..], [_, second, _, last] if last <= 1.1 * second + 1.0) {
            self.violations.entry(GROWING).or_default().push(format!("{peaks:.1?}"));
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.figures.iter().try_for_each(|(figure, what)| writeln!(f, "{figure:>8}  {what}"))
    }
}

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
    verdict: Verdict,
}

pub(super) fn check(audit: &Audit, rules: &Rules) -> Verdict {
    let mut checker = Checker { audit, rules, verdict: Verdict::default() };
    let drains = checker.drains();
    checker.pod_removals(&drains);
    checker.pod_limits();
    checker.node_removals();
    checker.workers();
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

    fn is_due(&self, node: &Node, by: Timestamp) -> bool {
        let expires = node.created.checked_add(self.rules.expiry);
        node.is_rolled && !node.is_kept && expires.is_ok_and(|at| at <= by)
    }

    /// Gives the longest that each drain can have lasted.
    fn drains(&mut self) -> Vec<Span<'a>> {
        let (mut certain, mut possible) = (Vec::new(), Vec::new());
        let writes: Vec<_> =
            self.audit.writes.iter().filter(|it| it.is_sextons && it.resource == "nodes").collect();
        for (index, write) in writes.iter().enumerate() {
            let node = Node::read(&write.result);
            let next = writes[index + 1..].iter().find(|it| it.name == write.name);
            let (name, end) = (write.name.as_str(), next.map_or(Timestamp::MAX, |it| it.received));
            let is_marked = node.is_leaving && write.verb != "delete";
            if let Some(done) = write.done.filter(|_| is_marked) {
                certain.push(Span { name, during: done..end });
                if !self.is_due(&node, done) {
                    self.verdict.broken(UNMATCHED, done, format!("{name} was marked as leaving"));
                }
            }
            if is_marked || write.done.is_none() {
                possible.push(Span {
                    name,
                    during: write.received..end.saturating_add(IN_FLIGHT).unwrap_or(end),
                });
            }
        }
        self.verdict.limit("nodes leaving at once", NODES_AT_ONCE, overlaps(&certain));
        possible
    }

    fn pod_removals(&mut self, drains: &[Span<'_>]) {
        let mut counts = BTreeMap::from(
            ["dead pods deleted", "pods evicted by their deadline", "pods evicted by a drain"]
                .map(|it| (it, 0)),
        );
        for (write, done) in self.done(|it| is_a_pods_removal(it) && it.namespace != WORKERS) {
            let (uid, version) = (
                text(preconditions(write), "/uid"),
                text(preconditions(write), "/resourceVersion"),
            );
            let Some(versions) = self.audit.pods.get(uid).filter(|_| !version.is_empty()) else {
                self.verdict.broken(UNJUDGED, done, format!("{}/{}", write.namespace, write.name));
                continue;
            };
            // As it was when it went, which need not be as it was judged.
            let Some((_, pod)) = versions.values().rfind(|(_, it)| !it.is_terminating) else {
                continue;
            };
            let is_drained = |it: &Span<'_>| it.name == pod.node && it.during.contains(&done);
            let what = match write.resource.as_str() {
                "pods" if pod.is_due(done) && pod.phase == "Failed" => "dead pods deleted",
                "pods/eviction" if pod.is_due(done) => "pods evicted by their deadline",
                "pods/eviction" if !pod.is_kept && drains.iter().any(is_drained) => {
                    "pods evicted by a drain"
                }
                _ if self.may_have_changed_unlogged(write) => {
                    "pods whose last change the server did not live to log"
                }
                _ => {
                    self.verdict.broken(
                        UNMATCHED,
                        done,
                        format!("{} {} {pod}", write.verb, write.resource),
                    );
                    continue;
                }
            };
            *counts.entry(what).or_default() += 1;
        }
        for (what, count) in counts {
            self.verdict.figure(count, what);
        }
    }

    fn may_have_changed_unlogged(&self, removal: &Write) -> bool {
        let unknown = self.audit.writes.iter().filter(|it| it.done.is_none() && !it.is_sextons);
        unknown
            .into_iter()
            .any(|it| (&it.namespace, &it.name) == (&removal.namespace, &removal.name))
    }

    /// Each pod of the Deployments that was ever Ready, and the longest that it can have been.
    fn serving(&self) -> Vec<(&'a Pod, Range<Timestamp>)> {
        let mut gone = HashMap::new();
        for (write, done) in self.done(|it| is_a_pods_removal(it) && it.namespace == SHOP) {
            gone.entry(write.name.as_str()).or_insert(done);
        }
        let pods = self.audit.pods.values().filter_map(|versions| {
            let (_, pod) =
                versions.values().find(|(_, it)| it.namespace == SHOP && it.ready.is_some())?;
            let seen_going = versions.values().find(|(_, it)| it.is_terminating).map(|(at, _)| *at);
            let end = gone.get(pod.name.as_str()).copied().into_iter().chain(seen_going).min();
            Some((pod, pod.ready?..end.unwrap_or(Timestamp::MAX)))
        });
        pods.collect()
    }

    fn pod_limits(&mut self) {
        let (serving, mut seen) = (self.serving(), HashSet::new());
        // A pod that is evicted twice goes once.
        let evictions = self.done(|it| is_a_pods_removal(it) && it.namespace == SHOP);
        let evictions: Vec<_> = evictions.filter(|(it, _)| seen.insert(&it.name)).collect();
        let down = |at, (app, replicas): (&str, u32)| {
            let up = serving.iter().filter(|(pod, during)| pod.app == app && during.contains(&at));
            (replicas as usize).saturating_sub(up.count())
        };
        let at_each = |apps: fn(&(&str, u32)) -> bool| {
            let all_down =
                move |at| DEPLOYMENTS.into_iter().filter(apps).map(|it| down(at, it)).sum();
            evictions.iter().map(move |(_, done)| (*done, all_down(*done)))
        };
        self.verdict.limit("pods down at once", PODS_AT_ONCE, at_each(|_| true));
        self.verdict.limit("pods down under maxUnavailable", 1, at_each(|it| it.0 == PINNED));

        let in_the_window = evictions.iter().map(|(first, _)| {
            let window = first.received..first.received + RATE.1 - CLOCK_ERROR;
            let inside = evictions
                .iter()
                .filter(|(it, done)| window.contains(&it.received) && window.contains(done));
            (first.received, inside.count())
        });
        self.verdict.limit(&format!("evictions in {:#}", RATE.1), RATE.0, in_the_window);
        let frozen = self.rules.freeze.start + IN_FLIGHT..self.rules.freeze.end;
        let inside = evictions
            .iter()
            .filter(|(it, done)| frozen.contains(&it.received) && frozen.contains(done));
        if !frozen.is_empty() {
            self.verdict.limit(
                "evictions in the freeze",
                0,
                [(frozen.start, inside.count())].into_iter(),
            );
        }
    }

    fn node_removals(&mut self) {
        let (serving, mut count) = (self.serving(), 0);
        for (write, done) in self.done(|it| it.resource == "nodes" && it.verb.starts_with("delete"))
        {
            count += 1;
            let versions = self.audit.nodes.get(text(preconditions(write), "/uid"));
            let Some((_, node)) = versions.and_then(|it| it.values().next_back()) else {
                self.verdict.broken(UNJUDGED, done, &write.name);
                continue;
            };
            if !self.is_due(node, done) {
                self.verdict.broken(UNMATCHED, done, format!("{} was deleted", node.name));
            }
            // Ready times are cut to the second, so a pod on the node's successor can seem a second early.
            let before = write.received - SignedDuration::from_secs(1);
            let stayed = serving.iter().filter(|(pod, during)| {
                pod.node == node.name && during.contains(&before) && during.contains(&done)
            });
            for (pod, _) in stayed {
                self.verdict.broken(
                    UNMATCHED,
                    done,
                    format!("{} was deleted under {pod}", node.name),
                );
            }
        }
        self.verdict.figure(count, "nodes drained and deleted");
    }

    fn workers(&mut self) {
        let pods = self.audit.pods.values().filter_map(|it| it.values().next());
        let jobs: HashMap<_, _> = pods.map(|(_, pod)| (&pod.name, &pod.job)).collect();
        let mut ends = HashMap::<_, Vec<_>>::new();
        for write in self.audit.writes.iter().filter(|it| it.namespace == WORKERS) {
            let job = match write.resource.as_str() {
                "jobs" => Some(&write.name).filter(|_| write.verb == "delete"),
                _ => jobs
                    .get(&write.name)
                    .copied()
                    .filter(|_| write.is_the_churns || is_a_pods_removal(write)),
            };
            ends.entry(job).or_default().push(write.received);
        }
        let (mut spans, mut started) = (Vec::new(), HashSet::new());
        for (write, done) in self.done(|it| it.resource == "jobs" && it.verb == "create") {
            let (name, node) = (&write.name, text(&write.result, "/spec/template/spec/nodeName"));
            if node == UNCLEANED_NODE || !started.insert(name) {
                self.verdict.broken(UNMATCHED, done, format!("{node} got the worker {name}"));
            }
            let end = ends.get(&Some(name)).into_iter().flatten().find(|at| **at > write.received);
            spans.push(Span { name, during: done..end.copied().unwrap_or(Timestamp::MAX) });
        }
        self.verdict.figure(spans.len(), "image workers started");
        self.verdict.limit("image workers at once", WORKERS_AT_ONCE, overlaps(&spans));
    }
}
