//! A webhook's service that launches simulated nodes, and keeps to the contract.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::pool::{Maker, node_path};
use super::webhook::Service;

pub(super) struct Factory {
    pub(super) service: Service,
    /// What it has done, by id, as lines such as `NodeLaunch small node-3`.
    deeds: Arc<Mutex<BTreeMap<String, (usize, String)>>>,
}

impl Factory {
    /// Each offering is a name, its cores and its price. `refused` is never to be had, and a `dud`
    /// never joins.
    pub(super) fn start(maker: &Maker, offerings: &[(&'static str, u32, f64)]) -> Self {
        let listed = offerings.iter().map(|(name, cores, price)| {
            let allocatable = json!({"cpu": cores, "memory": "1Ti", "pods": 110});
            json!({"name": name, "allocatable": allocatable, "labels": {"pool": maker.pool}, "price": price})
        });
        let (maker, offerings, deeds) =
            (maker.clone(), offerings.to_vec(), Arc::<Mutex<BTreeMap<_, _>>>::default());
        let done = Arc::clone(&deeds);
        let service = Service::offering(listed.collect(), move |body| {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let (kind, offering) = (text(&body["kind"]), text(&body["offering"]));
            let (key, mut done) = (format!("{kind} {}", body["id"]), done.lock().unwrap());
            let deed = match (kind.as_str(), offering.as_str()) {
                _ if done.contains_key(&key) => return 200,
                ("NodeLaunch", "refused") => return 409,
                ("NodeLaunch", "dud") | ("NodeLaunchCancel", _) => offering,
                ("NodeLaunch", _) => {
                    let cores = offerings.iter().find(|it| it.0 == offering).unwrap().1;
                    let allocatable = json!({"cpu": cores.to_string(), "pods": "110"});
                    let patch = json!({"metadata": {"labels": body["labels"]}, "status": {"allocatable": allocatable}});
                    format!("{offering} {}", maker.node_with("new", patch))
                }
                _ => {
                    if body["action"] == "Replace" {
                        maker.node("new");
                    }
                    maker.lab.api().delete(&node_path(&text(&body["node"]["name"]))).unwrap();
                    format!("{} {}", text(&body["action"]), text(&body["node"]["name"]))
                }
            };
            let order = done.len();
            done.insert(key, (order, format!("{kind} {deed}")));
            202
        });
        Self { service, deeds }
    }

    /// In order.
    pub(super) fn deeds(&self) -> Vec<String> {
        let mut all: Vec<_> = self.deeds.lock().unwrap().values().cloned().collect();
        all.sort();
        all.into_iter().map(|(_, deed)| deed).collect()
    }

    /// The same without the nodes' names.
    pub(super) fn summary(&self) -> Vec<String> {
        self.deeds().iter().map(|it| it.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect()
    }
}
