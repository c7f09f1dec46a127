//! Which nodes were drained, how many at a time, and what was on them when they went.

use jiff::Timestamp;

use super::{Checker, IN_FLIGHT, NOT_EMPTIED, Span, UNJUDGED, UNMATCHED, overlaps, preconditions};
use crate::soak::audit::Write;
use crate::soak::census::text;
use crate::soak::notes::Note;
use crate::soak::objects::Node;
use crate::soak::rules::{NODES_AT_ONCE, NODES_OF_A_POOL_AT_ONCE, Pool};

fn is_a_deletion(write: &Write) -> bool {
    write.resource == "nodes" && write.verb.starts_with("delete")
}

impl<'a> Checker<'a> {
    /// Whether its policy takes it by then, even if it has pods.
    pub(super) fn is_due(&self, node: &Node, by: Timestamp) -> bool {
        let has_expired = node.created.checked_add(self.rules.expiry).is_ok_and(|at| at <= by);
        match node.pool {
            _ if node.is_kept => false,
            Some(Pool::Rolled | Pool::Held | Pool::Webhook | Pool::Aws) => has_expired,
            Some(Pool::Metal) => self.audit.notes.iter().any(|(at, note)| {
                *at <= by && matches!(note, Note::Sentinel { node: name, .. } if *name == node.name)
            }),
            _ => false,
        }
    }

    pub(super) fn may_be_leaving(&self, node: &str, at: Timestamp) -> bool {
        self.drains.iter().any(|it| it.name == node && it.during.contains(&at))
    }

    /// A node that leaves only because it is empty has no pod to evict.
    pub(super) fn may_be_drained(&self, node: &str, at: Timestamp) -> bool {
        self.may_be_leaving(node, at) && self.versions_of(node).any(|(_, it)| self.is_due(it, at))
    }

    /// Gives the longest that each drain can have lasted.
    pub(super) fn drains(&mut self) -> Vec<Span<'a>> {
        let (mut certain, mut possible) = (Vec::new(), Vec::new());
        let is_wanted = |it: &&Write| it.is_sextons && it.resource == "nodes" || is_a_deletion(it);
        let writes: Vec<_> = self.audit.writes.iter().filter(is_wanted).collect();
        for (index, write) in writes.iter().enumerate().filter(|(_, it)| it.is_sextons) {
            let node = Node::read(&write.result);
            let next = writes[index + 1..].iter().find(|it| it.name == write.name);
            let (name, end) = (write.name.as_str(), next.map_or(Timestamp::MAX, |it| it.received));
            let is_marked = node.is_leaving && write.verb != "delete";
            if let Some(done) = write.done.filter(|_| is_marked) {
                // A deletion that came just before it may have taken effect after it.
                let overtakes = |it: &&Write| {
                    it.name == write.name && is_a_deletion(it) && it.done >= Some(write.received)
                };
                if !writes[..index].iter().any(overtakes) {
                    certain.push((node.pool, name, done..end));
                }
                let may_be_empty = node.pool.is_some_and(|it| Pool::ELASTIC.contains(&it));
                if !may_be_empty && !self.is_due(&node, done) {
                    self.verdict.broken(UNMATCHED, done, format!("{name} was marked as leaving"));
                }
            }
            if is_marked || write.done.is_none() {
                let end = end.saturating_add(IN_FLIGHT).unwrap_or(end);
                possible.push(Span { name, during: write.received..end });
            }
        }
        let spans = |pool: Option<Pool>| -> Vec<_> {
            let own = certain.iter().filter(|it| pool.is_none() || it.0 == pool);
            own.map(|(_, name, during)| Span { name, during: during.clone() }).collect()
        };
        self.verdict.limit("nodes leaving at once", NODES_AT_ONCE, overlaps(&spans(None)));
        let pools = Pool::DRAINED.map(|it| spans(Some(it)));
        let counts = pools.iter().flat_map(|it| overlaps(it));
        self.verdict.limit("nodes of one pool leaving at once", NODES_OF_A_POOL_AT_ONCE, counts);
        possible
    }

    /// `what` is what became of the node at that time.
    pub(super) fn must_be_drained(&mut self, node: &str, at: Timestamp, what: &str) {
        if !self.may_be_leaving(node, at) {
            self.verdict.broken(NOT_EMPTIED, at, format!("{node} was {what} while in service"));
        }
        for stay in self.stays.iter().filter(|it| it.pod.node == node && it.pod.holds.is_none()) {
            // A scheduler that is behind can bind a pod in spite of the taint, after the last look.
            let is_late = stay.seen > at - IN_FLIGHT && self.may_be_leaving(node, stay.seen);
            if (stay.seen..stay.asked_to_go).contains(&at) && !is_late {
                self.verdict.broken(
                    NOT_EMPTIED,
                    at,
                    format!("{node} was {what} under {}", stay.pod),
                );
            }
        }
    }

    pub(super) fn node_removals(&mut self) {
        let mut count = 0;
        for (write, done) in self.done(is_a_deletion) {
            count += 1;
            let versions = self.audit.nodes.get(text(preconditions(write), "/uid"));
            let Some((_, node)) = versions.and_then(|it| it.values().next_back()) else {
                self.verdict.broken(UNJUDGED, done, &write.name);
                continue;
            };
            if !matches!(node.pool, Some(Pool::Rolled | Pool::Held)) || !self.is_due(node, done) {
                self.verdict.broken(UNMATCHED, done, format!("{} was deleted", node.name));
            }
            self.must_be_drained(&node.name, done, "deleted");
        }
        self.verdict.work(count, "nodes drained and deleted", self.rules.is_long);
    }
}
