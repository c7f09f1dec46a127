//! Kubelets that run no containers, but tell the API server what real ones would.
//!
//! One thread watches all pods and deals them out to a few workers. Each pod always goes to the
//! same worker, so its writes are in order and nothing needs a lock.

mod nodes;
mod script;
mod status;
mod worker;

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Sender},
    },
    thread,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;

use self::worker::{Change, Pod, Worker};
use crate::{
    Api,
    api::text,
    error::{Doing, Error},
};

const WORKERS: usize = 8;
const RETRY: Duration = Duration::from_millis(250);
const BOUND_PODS: &str = "/api/v1/pods?fieldSelector=spec.nodeName!%3D";

/// The simulated kubelets of a lab. Their threads wind down once this is dropped.
#[derive(Debug)]
pub(crate) struct Kubelets(Stop);

impl Kubelets {
    pub(crate) fn start(api: &Api, count: usize, any_node: bool) -> Result<Self, Error> {
        let kubelets = Self(Stop::default());
        if count == 0 && !any_node {
            return Ok(kubelets);
        }
        nodes::register(api, count)?;
        let (heartbeat_api, stop) = (api.clone(), kubelets.0.clone());
        spawn("lab-leases", move || nodes::renew_leases(&heartbeat_api, count, &stop))?;

        if any_node {
            let (api, stop) = (api.clone(), kubelets.0.clone());
            spawn("lab-node-watch", move || nodes::adopt(&api, &stop))?;
        }

        let mut workers = Vec::new();
        for _ in 0..WORKERS {
            let (sender, changes) = mpsc::channel();
            let worker = Worker::new(api.clone(), kubelets.0.clone());
            spawn("lab-kubelet", move || worker.run(&changes))?;
            workers.push(sender);
        }
        let watcher = Watcher {
            api: api.clone(),
            nodes: (0..count).map(|index| (nodes::name(index), index)).collect(),
            any_node,
            workers,
            hasher: RandomState::new(),
            version: None,
        };
        let stop = kubelets.0.clone();
        spawn("lab-pod-watch", move || watcher.run(&stop))?;
        Ok(kubelets)
    }
}

impl Drop for Kubelets {
    fn drop(&mut self) {
        self.0.request();
    }
}

#[derive(Clone, Debug, Default)]
struct Stop(Arc<AtomicBool>);

impl Stop {
    fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

struct Watcher {
    api: Api,
    nodes: HashMap<String, usize>,
    any_node: bool,
    workers: Vec<Sender<Change>>,
    hasher: RandomState,
    /// Where to resume the watch, unless a list must come first.
    version: Option<String>,
}

impl Watcher {
    fn run(mut self, stop: &Stop) {
        while !stop.requested() {
            if let Err(error) = self.follow() {
                // A broken connection can be resumed. A refusal, usually 410, cannot.
                if matches!(error, Error::Status { .. }) {
                    self.version = None;
                }
                thread::sleep(RETRY);
            }
        }
    }

    fn follow(&mut self) -> Result<(), Error> {
        let Some(version) = &self.version else {
            let list = self.api.get(BOUND_PODS)?;
            for pod in list["items"].as_array().into_iter().flatten() {
                self.deal(pod, false)?;
            }
            self.version = Some(text(&list, "/metadata/resourceVersion")?.to_owned());
            return Ok(());
        };
        for event in self.api.watch(&format!("{BOUND_PODS}&resourceVersion={version}"))? {
            let event = event?;
            self.deal(&event["object"], event["type"] == "DELETED")?;
            self.version = Some(text(&event, "/object/metadata/resourceVersion")?.to_owned());
        }
        Ok(())
    }

    fn deal(&self, pod: &Value, gone: bool) -> Result<(), Error> {
        let own = self.nodes.get(text(pod, "/spec/nodeName")?).copied();
        let Some(node) = own.or(self.any_node.then_some(0)) else {
            return Ok(());
        };
        let uid = text(pod, "/metadata/uid")?;
        let change = if gone {
            Change::Gone(uid.to_owned())
        } else {
            Change::Seen(Box::new(Pod::read(pod, node)?))
        };
        let worker = usize::from(self.hasher.hash_one(uid).to_le_bytes()[0]) % WORKERS;
        // A worker hangs up only when the lab is stopping.
        let _ = self.workers[worker].send(change);
        Ok(())
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    thread::Builder::new().name(name.to_owned()).spawn(work).map(drop).doing("start a thread")
}

/// The time in whole seconds, as in a status.
fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
