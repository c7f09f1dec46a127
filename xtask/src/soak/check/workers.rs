//! Where image workers ran, and how many at a time.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Checker, Span, UNMATCHED, is_a_pods_removal, overlaps};
use crate::soak::census::text;
use crate::soak::rules::{UNCLEANED_NODE, WORKERS, WORKERS_AT_ONCE};

impl Checker<'_> {
    pub(super) fn workers(&mut self) {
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
        let mut deletions = HashMap::<_, Vec<_>>::new();
        for write in
            self.audit.writes.iter().filter(|it| it.resource == "nodes" && it.verb == "delete")
        {
            deletions.entry(write.name.as_str()).or_default().push(write.received);
        }
        let (mut spans, mut started) = (Vec::new(), HashSet::new());
        for (write, done) in self.done(|it| it.resource == "jobs" && it.verb == "create") {
            let (name, node) = (&write.name, text(&write.result, "/spec/template/spec/nodeName"));
            if node == UNCLEANED_NODE || !started.insert(name) {
                self.verdict.broken(UNMATCHED, done, format!("{node} got the worker {name}"));
            }
            // A worker ends with its node.
            let ends = ends.get(&Some(name)).into_iter().chain(deletions.get(node)).flatten();
            let end = ends.filter(|at| **at > write.received).min();
            spans.push(Span { name, during: done..end.copied().unwrap_or(Timestamp::MAX) });
        }
        self.verdict.work(spans.len(), "image workers started", self.rules.is_long);
        self.verdict.limit("image workers at once", WORKERS_AT_ONCE, overlaps(&spans));
    }
}
