//! Local data and operators' work, which must all be there in the end.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Checker, LOST};
use crate::soak::census::{each, text};
use crate::soak::objects::Pod;
use crate::soak::rules::{DATA, STUBBORN_NODE};

impl Checker<'_> {
    pub(super) fn losses(&mut self) {
        let (audit, is_long, mut holders) = (self.audit, self.rules.is_long, Vec::new());
        for stay in &self.stays {
            let Some(what) = stay.pod.holds else { continue };
            holders.push((stay.pod.node.as_str(), what));
            if stay.asked_to_go < Timestamp::MAX {
                self.verdict.broken(
                    LOST,
                    stay.asked_to_go,
                    format!("{} went with {what}", stay.pod),
                );
            }
        }
        for volume in audit.census.all("persistentvolumes") {
            let term = &volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0];
            let nodes = each(&term["matchExpressions"][0]["values"]);
            holders.extend(nodes.map(|it| (text(it, ""), "a local volume")));
        }
        for (write, done) in self.done(|it| it.resource == "nodes" && it.verb.starts_with("delete"))
        {
            for (node, what) in holders.iter().filter(|it| it.0 == write.name) {
                self.verdict.broken(LOST, done, format!("{node} was deleted with {what}"));
            }
        }
        self.verdict.work(holders.len(), "pods and volumes that had something to lose", is_long);

        let was_stood_down = |versions: &&BTreeMap<_, (_, Pod)>| {
            let mut roles =
                versions.values().filter(|it| it.1.namespace == DATA).map(|it| it.1.is_primary);
            roles.any(|it| it) && roles.any(|it| !it)
        };
        let switchovers = audit.pods.values().filter(was_stood_down).count();
        self.verdict.work(switchovers, "primaries that an operator stood down", is_long);
        let waits = self.drains.iter().any(|it| it.name == STUBBORN_NODE);
        self.verdict.work(
            waits.into(),
            "node cordoned for an operator that never makes way",
            is_long,
        );
    }
}
