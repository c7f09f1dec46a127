//! The node ledger on both sides of the write that changed its format.

use serde_json::Value;

use super::{Checker, FORGOTTEN};
use crate::soak::census::{each, ledger, text};
use crate::soak::rules::NODE_LEDGER;

/// The newest that release 0.1.0 writes. It writes the one before while it has no launches.
const EARLIER_FORMAT: u64 = 2;

impl Checker<'_> {
    pub(super) fn upgrade(&mut self) {
        let writes = self.done(|it| it.resource == "configmaps" && it.name == NODE_LEDGER);
        let mut ledgers: Vec<_> = writes
            .filter_map(|(write, done)| {
                let version: u64 = text(&write.result, "/metadata/resourceVersion").parse().ok()?;
                Some((version, done, ledger(&write.body)?))
            })
            .collect();
        ledgers.sort_by_key(|it| it.0);
        let mut carried = 0;
        for [(_, _, before), (_, at, after)] in ledgers.array_windows() {
            let [was_new, is_new] =
                [before, after].map(|it| it["version"].as_u64() > Some(EARLIER_FORMAT));
            if was_new && !is_new {
                self.verdict.broken(FORGOTTEN, *at, "the node ledger went back to an older format");
            }
            if was_new || !is_new {
                continue;
            }
            let is_gone = |drain: &Value| {
                self.audit.writes.iter().any(|it| {
                    (it.verb.as_str(), it.resource.as_str()) == ("delete", "nodes")
                        && drain["node"] == it.name
                        && text(drain, "/began")
                            .parse()
                            .is_ok_and(|began| (began..=*at).contains(&it.received))
                })
            };
            for drain in
                each(&before["retirements"]).filter(|it| it["stage"] != "Undoing" && !is_gone(it))
            {
                let is_same =
                    |it: &Value| ["uid", "began", "policy"].iter().all(|key| it[key] == drain[key]);
                if each(&after["retirements"]).any(is_same) {
                    carried += 1;
                } else {
                    self.verdict.broken(FORGOTTEN, *at, format!("the drain of {}", drain["node"]));
                }
            }
            let is_on_its_way =
                |it: &&Value| it["stage"] == "Requesting" || it["stage"] == "Starting";
            for launch in each(&before["launches"]["open"]).filter(is_on_its_way) {
                if each(&after["launches"]["open"]).all(|it| it["id"] != launch["id"]) {
                    self.verdict.broken(FORGOTTEN, *at, format!("the launch {}", launch["id"]));
                }
            }
        }
        if self.rules.has_an_upgrade {
            self.verdict.work(carried, "drains carried over the upgrade", true);
        }
    }
}
