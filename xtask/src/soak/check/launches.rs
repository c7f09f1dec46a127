//! The machines that providers started and stopped.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Checker, DOUBLED, IN_FLIGHT, LEAKED, STALE};
use crate::soak::census::text;
use crate::soak::notes::Note;
use crate::soak::rules::{LAUNCH_TIMEOUT, MOST_MACHINES, Pool};

impl Checker<'_> {
    pub(super) fn launches(&mut self) {
        for pool in self.rules.elastic_pools() {
            self.launches_of(pool);
        }
    }

    fn launches_of(&mut self, pool: Pool) {
        // Sexton does not know of a replacement until it joins, so the counts go by launches alone.
        let (mut running, mut launched) = (BTreeSet::new(), BTreeSet::new());
        let (mut sizes, mut successors, mut drained, mut cancelled) = (Vec::new(), 0, 0, 0);
        for &(at, ref note) in &self.audit.notes {
            match note {
                Note::Started { pool: own, machine, is_a_launch } if *own == pool => {
                    running.insert(machine.as_str());
                    if *is_a_launch {
                        launched.insert(machine.as_str());
                        sizes.push((at, launched.len()));
                        successors += usize::from(!self.has_a_pending_pod(pool, at));
                        self.must_be_needed(pool, at, &launched);
                    }
                }
                Note::Stopped { machine } if running.remove(machine.as_str()) => {
                    launched.remove(machine.as_str());
                    if self.versions_of(machine).next().is_some() {
                        self.must_be_drained(machine, at, "stopped");
                        drained += 1;
                    } else {
                        cancelled += 1;
                    }
                }
                _ => {}
            }
        }
        let census = &self.audit.census;
        for machine in running {
            if census.all("nodes").all(|it| text(it, "/metadata/name") != machine) {
                self.verdict.broken(
                    LEAKED,
                    census.taken,
                    format!("{machine} runs, and has no node"),
                );
            }
        }
        let (name, is_long) = (pool.name(), self.rules.is_long);
        self.verdict.work(
            sizes.len() - successors,
            format!("launches by {name} for Pending pods"),
            is_long,
        );
        self.verdict.work(successors, format!("launches by {name} as successors"), is_long);
        self.verdict.work(drained, format!("nodes drained and stopped by {name}"), is_long);
        self.verdict
            .figure(cancelled, format!("machines of {name} that never joined, and were stopped"));
        self.verdict.limit(
            &format!("launched machines of {name}"),
            MOST_MACHINES,
            sizes.into_iter(),
        );
    }

    fn has_a_pending_pod(&self, pool: Pool, at: Timestamp) -> bool {
        let app = pool.name();
        self.stays.iter().any(|it| it.pod.app == app && (it.pod.created..it.seen).contains(&at))
    }

    fn has_expired(&self, machine: &str, by: Timestamp) -> bool {
        self.versions_of(machine).any(|(_, it)| self.is_due(it, by))
    }

    /// Each pod needs a node to itself, so the machines that are to stay never outnumber the pods.
    fn must_be_needed(&mut self, pool: Pool, at: Timestamp, launched: &BTreeSet<&str>) {
        // Sexton goes on asking for a launch that it has recorded.
        let since = at - STALE - LAUNCH_TIMEOUT;
        let sizes = self.audit.notes.iter().filter_map(|(noted, note)| match note {
            Note::Scaled { pool: own, replicas } if *own == pool && *noted <= at => {
                Some((*noted, *replicas))
            }
            _ => None,
        });
        let wanted =
            sizes.fold(0, |most, (noted, size)| if noted <= since { size } else { most.max(size) });
        // A drain is on record before its node is marked.
        let is_leaving = |name: &str| {
            self.drains.iter().any(|it| {
                it.name == name && it.during.start < at + IN_FLIGHT && it.during.end > since
            })
        };
        let staying = launched.iter().filter(|it| !self.has_expired(it, at) && !is_leaving(it));
        let staying: Vec<_> = staying.collect();
        if staying.len() > wanted {
            self.verdict.broken(DOUBLED, at, format!("{staying:?} were there for {wanted} pods"));
        }
    }
}
