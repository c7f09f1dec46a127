//! What Sexton keeps in ConfigMaps, as far as an observer needs to read it.

use serde_json::Value;

use crate::objects::{items, text};
use crate::time::{Millis, moment};

pub(crate) const POD_LEDGER: &str = "sexton-ledger";
pub(crate) const NODE_LEDGER: &str = "sexton-node-ledger";
pub(crate) const IMAGE_LEDGER: &str = "sexton-image-ledger";
pub(crate) const CLUSTER_PAUSE: &str = "sexton-pause";

/// A live pod's removal.
pub(crate) struct Slot {
    pub(crate) uid: String,
    pub(crate) workload: String,
    pub(crate) is_a_restart: bool,
}

/// A node's.
pub(crate) struct Drain {
    pub(crate) node: String,
    pub(crate) uid: String,
    pub(crate) reason: String,
    pub(crate) stage: String,
    pub(crate) began: Millis,
}

/// One ConfigMap. What it is not for is empty.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) is_damaged: bool,
    pub(crate) slots: Vec<Slot>,
    pub(crate) drains: Vec<Drain>,
    /// Their IDs.
    pub(crate) launches: Vec<String>,
    /// The names of the image workers' Jobs, each with when it was reserved.
    pub(crate) workers: Vec<(String, Millis)>,
    /// When its longest pause ends, if it has one.
    pub(crate) paused_until: Option<Millis>,
}

impl Stored {
    pub(crate) fn read(name: &str, config_map: &Value) -> Option<Self> {
        if ![POD_LEDGER, NODE_LEDGER, IMAGE_LEDGER, CLUSTER_PAUSE].contains(&name) {
            return None;
        }
        let parse = |key: &str| config_map["data"][key].as_str().map(serde_json::from_str::<Value>);
        let pause = parse("pause.json").map(Result::unwrap_or_default);
        let ledger = parse("ledger.json").transpose();
        let mut stored = Self {
            is_damaged: ledger.is_err(),
            paused_until: pause.map(|it| moment(&it["until"]).unwrap_or(Millis::MAX)),
            ..Self::default()
        };
        let ledger = ledger.ok().flatten().unwrap_or_default();
        for slot in items(&ledger["slots"]) {
            if name == IMAGE_LEDGER {
                stored.workers.push((text(&slot["job"]), moment(&slot["reserved"]).unwrap()));
            } else {
                stored.slots.push(Slot {
                    uid: text(&slot["uid"]),
                    workload: text(&slot["workload"]["name"]),
                    is_a_restart: slot["action"] == "Restart",
                });
            }
        }
        stored.drains.extend(items(&ledger["retirements"]).map(|it| Drain {
            node: text(&it["node"]),
            uid: text(&it["uid"]),
            reason: text(&it["reason"]),
            stage: text(&it["stage"]),
            began: moment(&it["began"]).unwrap(),
        }));
        stored.launches.extend(items(&ledger["launches"]["open"]).map(|it| text(&it["id"])));
        Some(stored)
    }

    pub(crate) fn is_paused_at(&self, at: Millis) -> bool {
        self.paused_until.is_some_and(|end| at < end)
    }
}
