//! A real control plane whose workers are played by the test, with watches of its own on them.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use lab::Lab;
use serde_json::{Value, json};

use super::policy;
use crate::support::sandbox::{Controller, Sandbox, eventually, until};

pub(super) const PODS: &str = "/api/v1/namespaces/sexton-workers/pods";
pub(super) const JOBS: &str = "/apis/batch/v1/namespaces/sexton-workers/jobs";
pub(super) const OWN: &str = "/apis/sexton.dev/v1alpha1";

/// How a worker ends.
#[derive(Clone)]
pub(super) enum Fate {
    /// With this as its termination message, less the version.
    Reports(Value),
    OutOfCpu,
    /// Not yet.
    Lingers,
}

impl Fate {
    pub(super) fn succeeds() -> Self {
        let image = json!({"id": "sha256:1", "names": ["r.test/app:1"], "rule": "all", "outcome": "Removed", "bytes": 1000});
        Self::Reports(json!({"removed": {"all": 1}, "bytes": 1000, "images": [image]}))
    }

    pub(super) fn fails(reason: &str) -> Self {
        Self::Reports(json!({"fault": {"reason": reason, "message": "it went wrong"}}))
    }
}

/// What the watches have seen.
#[derive(Default)]
pub(super) struct Seen {
    /// The most unfinished pods, and the most Jobs, at any one time.
    pub(super) most: [usize; 2],
    /// How many pods each node has had.
    pub(super) visits: BTreeMap<String, usize>,
}

pub(super) struct Fleet {
    pub(super) sandbox: Sandbox,
    /// The same control plane, with the controller's rights.
    limited: Sandbox,
    seen: Arc<Mutex<Seen>>,
}

fn has_ended(pod: &Value) -> bool {
    pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed"
}

impl Fleet {
    pub(super) fn start(lab: lab::Builder) -> Self {
        let sandbox = Sandbox::alone(lab);
        sandbox.install(&["--with-images"]);
        let mut limited = sandbox.twin();
        limited.act_as("sexton");
        let fleet = Self { sandbox, limited, seen: Arc::default() };
        for (index, path) in [PODS, JOBS].into_iter().enumerate() {
            let mut version = fleet.get(path)["metadata"]["resourceVersion"].take();
            let (api, seen) = (fleet.sandbox.lab.api().clone(), Arc::downgrade(&fleet.seen));
            let mut open = HashSet::new();
            // The API server drops a watch that falls behind, so it is taken up where it ended.
            std::thread::spawn(move || {
                loop {
                    let path = format!("{path}?resourceVersion={}", version.as_str().unwrap());
                    std::thread::sleep(std::time::Duration::from_millis(50));
                    let Ok(events) = api.watch(&path) else { return };
                    for event in events.map_while(Result::ok) {
                        let Some(seen) = seen.upgrade() else { return };
                        version = event["object"]["metadata"]["resourceVersion"].clone();
                        let (object, mut seen) = (&event["object"], seen.lock().unwrap());
                        let uid = object["metadata"]["uid"].to_string();
                        if event["type"] == "DELETED" || has_ended(object) {
                            open.remove(&uid)
                        } else {
                            open.insert(uid)
                        };
                        seen.most[index] = seen.most[index].max(open.len());
                        if let Some(node) =
                            object["spec"]["nodeName"].as_str().filter(|_| event["type"] == "ADDED")
                        {
                            *seen.visits.entry(node.into()).or_default() += 1;
                        }
                    }
                }
            });
        }
        fleet
    }

    pub(super) fn of(nodes: usize) -> Self {
        Self::start(Lab::builder().nodes(nodes))
    }

    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    /// Waits until the watch has caught up with this many pods, and takes each node's count.
    pub(super) fn take_visits(&self, pods: usize) -> BTreeMap<String, usize> {
        until("the watch to catch up", || self.seen().visits.values().sum::<usize>() >= pods);
        std::mem::take(&mut self.seen().visits)
    }

    /// Starts a controller with only the rights that `sexton manifests --with-images` gives.
    pub(super) fn controller(&self, args: &[&str]) -> Controller {
        self.limited.controller(&[&["--worker-image", "lab.test/sexton:1"], args].concat())
    }

    pub(super) fn apply(&self, resources: &str) {
        self.sandbox.kubectl(&["apply", "-f", "-"], resources).ok();
    }

    pub(super) fn set_policy(&self, spec: &str) {
        self.apply(&policy(spec));
    }

    pub(super) fn get(&self, path: &str) -> Value {
        self.sandbox.lab.api().get(path).unwrap()
    }

    pub(super) fn items(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).unwrap()
    }

    pub(super) fn patch_node(&self, node: &str, patch: &Value) {
        self.sandbox.lab.api().merge_patch(&format!("/api/v1/nodes/{node}"), patch).unwrap();
    }

    /// The status of a run or, as `imagepolicies/p`, of something else. Null if there is none.
    pub(super) fn status(&self, name: &str) -> Value {
        let path = if name.contains('/') {
            format!("{OWN}/{name}")
        } else {
            format!("{OWN}/imageruns/{name}")
        };
        self.sandbox
            .lab
            .api()
            .find(&path)
            .unwrap()
            .map_or(Value::Null, |mut it| it["status"].take())
    }

    pub(super) fn wait_for_message(&self, run: &str, words: &str) {
        until(&format!("{run} to say {words}"), || {
            self.status(run)["message"].as_str().is_some_and(|it| it.contains(words))
        });
    }

    /// The workers that are at work.
    pub(super) fn at_work(&self) -> Vec<Value> {
        let mut pods = self.items(&format!("{PODS}?fieldSelector=status.phase%3DRunning"));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    /// Waits until exactly these nodes have a worker at work.
    pub(super) fn wait_for_workers_on(&self, nodes: &[&str]) {
        until(&format!("workers on {nodes:?}"), || {
            let mut busy: Vec<_> = self
                .at_work()
                .iter()
                .map(|it| it["spec"]["nodeName"].as_str().unwrap().to_owned())
                .collect();
            busy.sort();
            busy == nodes
        });
    }

    /// Ends each worker that is at work as `fate` says for its node. Returns how many it ended.
    pub(super) fn play(&self, fate: impl Fn(&str) -> Fate) -> usize {
        let pods = self.at_work().into_iter();
        pods.filter(|pod| self.end(pod, fate(pod["spec"]["nodeName"].as_str().unwrap()))).count()
    }

    /// Returns whether the worker has ended.
    pub(super) fn end(&self, pod: &Value, fate: Fate) -> bool {
        let status = match fate {
            Fate::Lingers => return false,
            Fate::OutOfCpu => {
                json!({"phase": "Failed", "reason": "OutOfcpu", "message": "Pod was rejected: Node didn't have enough resource: cpu"})
            }
            Fate::Reports(rest) => {
                let (code, phase) =
                    if rest["fault"].is_null() { (0, "Succeeded") } else { (1, "Failed") };
                let message = rest.to_string().replacen('{', "{\"version\":1,", 1);
                let mut container = pod["status"]["containerStatuses"][0].clone();
                container["state"] = json!({"terminated": {"exitCode": code, "message": message}});
                json!({"phase": phase, "containerStatuses": [container]})
            }
        };
        let path = format!("{PODS}/{}/status", pod["metadata"]["name"].as_str().unwrap());
        self.sandbox.lab.api().merge_patch(&path, &json!({"status": status})).is_ok()
    }

    /// Makes the first worker stay once it is told to stop, and gives its path.
    pub(super) fn slow_to_stop(&self) -> String {
        let path = format!("{PODS}/{}", self.at_work()[0]["metadata"]["name"].as_str().unwrap());
        let patch = json!({"metadata": {"annotations": {"lab.sexton.dev/kubelet": "ignore"}}});
        self.sandbox.lab.api().merge_patch(&path, &patch).unwrap();
        path
    }

    /// Waits until that worker is told to stop, and has it end so and go.
    pub(super) fn stop_with(&self, path: &str, fate: Fate) {
        until("the worker to be told", || {
            self.get(path)["metadata"]["deletionTimestamp"].is_string()
        });
        assert!(self.end(&self.get(path), fate));
        // Once it has ended, the pod garbage collector may get there first.
        let _ = self.sandbox.lab.api().delete(&format!("{path}?gracePeriodSeconds=0"));
    }

    /// Plays workers until the run has ended, and gives its status.
    pub(super) fn finish(&self, run: &str, fate: impl Fn(&str) -> Fate) -> Value {
        loop {
            // Each step has its own patience, so a large run is never cut short while it moves.
            let ended = eventually(&format!("{run} to move"), || {
                std::thread::sleep(std::time::Duration::from_millis(200));
                let status = self.status(run);
                if status["completionTime"].is_string() {
                    Some(Some(status))
                } else {
                    (self.play(&fate) > 0).then_some(None)
                }
            });
            if let Some(status) = ended {
                return status;
            }
        }
    }

    /// The notes of the Events with this reason, which are about nodes and runs.
    pub(super) fn events(&self, reason: &str) -> Vec<String> {
        let events = self.items(&format!(
            "/apis/events.k8s.io/v1/namespaces/default/events?fieldSelector=reason%3D{reason}"
        ));
        events
            .iter()
            .map(|it| {
                format!(
                    "{}: {}",
                    it["regarding"]["name"].as_str().unwrap(),
                    it["note"].as_str().unwrap()
                )
            })
            .collect()
    }
}

/// `name outcome reason` for each node of a run that did not simply succeed.
pub(super) fn exceptions(status: &Value) -> Vec<String> {
    let nodes =
        status["nodes"].as_array().unwrap().iter().filter(|it| it["outcome"] != "Succeeded");
    nodes
        .map(|it| {
            ["name", "outcome", "reason"].map(|key| it[key].as_str().unwrap_or("-")).join(" ")
        })
        .collect()
}
