//! The orders that Sexton gave, and the reboots that agents carried out.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Checker, MISORDERED};
use crate::soak::notes::Note;
use crate::soak::objects::Node;
use crate::soak::rules::ORDER;

impl Checker<'_> {
    pub(super) fn reboots(&mut self) {
        let audit = self.audit;
        let noted =
            |note: Note, by: Timestamp| audit.notes.iter().any(|it| it.0 <= by && it.1 == note);
        for (write, done) in self.done(|it| it.body["metadata"]["annotations"][ORDER].is_string()) {
            let Node { name, boot, order, is_cordoned, .. } = Node::read(&write.result);
            let fault = if order.as_ref() != Some(&boot) {
                "names another boot"
            } else if !is_cordoned {
                "came with no cordon"
            } else if !noted(Note::Sentinel { node: name.clone(), boot: boot.clone() }, done) {
                "came with no sentinel file"
            } else if noted(
                Note::Rebooted { node: name.clone(), boot: boot.clone() },
                write.received,
            ) {
                "came after the reboot"
            } else {
                continue;
            };
            self.verdict.broken(
                MISORDERED,
                done,
                format!("the order for {name} in {boot} {fault}"),
            );
        }

        let mut ended = HashSet::new();
        for (at, note) in &audit.notes {
            let Note::Rebooted { node, boot } = note else { continue };
            self.must_be_drained(node, *at, "rebooted");
            if !ended.insert((node, boot)) {
                self.verdict.broken(MISORDERED, *at, format!("{node} ended {boot} twice"));
            } else if !self.may_be_ordered(node, boot, *at) {
                self.verdict.broken(MISORDERED, *at, format!("{node} ended {boot} with no order"));
            }
        }
        self.verdict.work(ended.len(), "nodes drained and rebooted", self.rules.is_long);
    }

    /// Whether the last that Sexton wrote to the node left an order for this boot on it.
    fn may_be_ordered(&self, node: &str, boot: &str, at: Timestamp) -> bool {
        let mut writes = self.audit.writes.iter().rev().filter(|it| {
            it.is_sextons && it.resource == "nodes" && it.name == node && it.received <= at
        });
        writes.next().is_some_and(|it| {
            it.done.is_none() || Node::read(&it.result).order.as_deref() == Some(boot)
        })
    }
}
