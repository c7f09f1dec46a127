//! What happened in a run: a digest of all of it and, on request, lines to read.

use std::fmt::Write;
use std::hash::{Hash, Hasher};

use fixtures::server::Change;
use siphasher::sip::SipHasher13;
use tokio::time::Instant;

use crate::logs;
use crate::objects::Health;
use crate::timeline::View;

#[derive(Default)]
pub(crate) struct Trace(SipHasher13);

impl Trace {
    pub(crate) fn digest(&self) -> u64 {
        self.0.finish()
    }

    pub(crate) fn add(&mut self, what: impl Hash) {
        what.hash(&mut self.0);
    }
}

/// Adds a line among the log's, if they are to be shown.
pub(crate) fn say(line: impl FnOnce() -> String) {
    logs::with(|logs| logs.lines.as_mut().map(|it| it.push((Instant::now(), line()))));
}

/// An object after a change, which `view` has.
pub(crate) fn describe(Change { key, object, is_deletion, .. }: &Change, view: &View) -> String {
    let mut line = format!("  {}/{}", key.plural, key.name);
    let mut add = |holds: bool, words: &dyn std::fmt::Display| {
        if holds {
            write!(line, " {words}").unwrap();
        }
    };
    let annotations = &object["metadata"]["annotations"];
    match key.plural.as_str() {
        _ if *is_deletion => add(true, &"is gone"),
        "pods" if let Some(pod) = view.pods.get(&key.name) => {
            add(true, &format_args!("v{} {} {}m", pod.version, pod.phase, pod.millicores));
            add(!pod.node.is_empty(), &format_args!("on {}", pod.node));
            add(pod.is_ready, &"Ready");
            add(pod.is_unschedulable, &"unschedulable");
            add(pod.deadline.is_some(), &"terminating");
        }
        "nodes" if let Some(node) = view.nodes.get(&key.name) => {
            add(node.health == Health::NotReady, &"NotReady");
            add(node.health == Health::Silent, &"silent");
            add(node.is_cordoned, &"cordoned");
            add(node.wants_a_reboot, &"wants a reboot");
            node.taints.iter().for_each(|(key, value)| add(true, &format_args!("{key}={value}")));
        }
        "configmaps" => {
            let stored = view.stored(&key.name);
            add(stored.is_damaged, &"damaged");
            add(stored.paused_until.is_some(), &object["data"]["pause.json"]);
            stored.slots.iter().for_each(|it| add(true, &it.uid));
            stored
                .drains
                .iter()
                .for_each(|it| add(true, &format_args!("{}:{}", it.node, it.stage)));
            stored.launches.iter().for_each(|it| add(true, &format_args!("launch:{it}")));
            stored.workers.iter().for_each(|it| add(true, &it.0));
        }
        "deployments" | "statefulsets" | "machinedeployments" => {
            add(true, &format_args!("wants {}", object["spec"]["replicas"]))
        }
        "poddisruptionbudgets" | "jobs" | "machines" => add(true, &object["status"]),
        _ => add(object["spec"].is_object(), &object["spec"]),
    }
    add(annotations.as_object().is_some_and(|it| !it.is_empty()) && !is_deletion, annotations);
    line
}
