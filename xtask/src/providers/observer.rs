//! What happens to the pods and the nodes, from watches of its own. It uses none of Sexton's code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use super::cluster::{Cluster, NODES, PODS, each, has_taint, is_deleted, is_ready, name_of, text};
use super::workload::Workload;

type Objects = BTreeMap<String, Value>;

#[derive(Clone)]
pub(super) struct Seen {
    pub(super) pending_seconds: f64,
    /// For how long any workload had no Ready pod.
    pub(super) down_seconds: f64,
    /// The UIDs of the pods that were deleted.
    pub(super) gone: BTreeSet<String>,
    pub(super) was_unschedulable: bool,
    /// The most nodes that had Sexton's taint at once.
    pub(super) most_leaving: usize,
    /// Each thing that must never be.
    pub(super) faults: BTreeSet<String>,
    pub(super) last_change: Instant,
    /// Since the last event: when that was, how many pods are Pending, and whether a workload is down.
    latest: (Instant, u32, bool),
}

pub(super) struct Observer(Arc<Mutex<Seen>>);

impl Seen {
    fn catch_up(&mut self) {
        let (since, pending, is_down) = self.latest;
        self.latest.0 = Instant::now();
        let seconds = (self.latest.0 - since).as_secs_f64();
        self.pending_seconds += seconds * f64::from(pending);
        self.down_seconds += seconds * f64::from(is_down);
    }

    fn note_pod(&mut self, event: &Value, pods: &Objects, workloads: &[Workload]) {
        let pod = &event["object"];
        if event["type"] == "DELETED" || is_deleted(pod) {
            self.gone.insert(text(&pod["metadata"]["uid"]).into());
        }
        self.was_unschedulable |=
            each(&pod["status"]["conditions"]).any(|it| it["reason"] == "Unschedulable");
        self.catch_up();
        self.latest.1 = pods.values().map(|it| u32::from(it["status"]["phase"] == "Pending")).sum();
        (self.latest.2, self.last_change) = (false, Instant::now());
        for workload @ Workload { name, replicas, pdb, .. } in workloads {
            let ready = pods.values().filter(|it| workload.owns(it) && is_ready(it)).count();
            self.latest.2 |= ready == 0;
            if pdb.is_some_and(|most| ready + most < *replicas) {
                self.faults.insert(format!(
                    "{name} had fewer Ready pods than its PodDisruptionBudget allows"
                ));
            }
        }
    }

    fn note_node(&mut self, event: &Value, nodes: &Objects) {
        let node = &event["object"];
        self.most_leaving = self
            .most_leaving
            .max(nodes.values().filter(|it| has_taint(it, "sexton.dev/leaving")).count());
        let is_taken = is_deleted(node) || has_taint(node, "karpenter.sh/disrupted");
        if is_taken && node["metadata"]["annotations"]["sexton.dev/shielded"].is_string() {
            self.faults
                .insert(format!("{} was taken back while it was a successor", name_of(node)));
        }
        if has_taint(node, "ToBeDeletedByClusterAutoscaler")
            && node["metadata"]["annotations"]["sexton.dev/shielded-for"].is_string()
        {
            self.faults.insert(format!("{} was taken while a drain counted on it", name_of(node)));
        }
        if event["type"] != "MODIFIED" || is_taken || has_taint(node, "sexton.dev/leaving") {
            self.last_change = Instant::now();
        }
    }
}

impl Observer {
    pub(super) fn start(cluster: &Cluster, workloads: &[Workload]) -> Result<Self> {
        let (now, workloads) = (Instant::now(), workloads.to_vec());
        let (gone, faults) = Default::default();
        let seen = Seen {
            pending_seconds: 0.0,
            down_seconds: 0.0,
            gone,
            was_unschedulable: false,
            most_leaving: 0,
            faults,
            last_change: now,
            latest: (now, 0, false),
        };
        let seen = Arc::new(Mutex::new(seen));
        follow(
            cluster,
            &format!("{PODS}?timeoutSeconds=60"),
            Arc::downgrade(&seen),
            move |seen, event, pods| seen.note_pod(event, pods, &workloads),
        )?;
        follow(
            cluster,
            &format!("{NODES}&timeoutSeconds=60"),
            Arc::downgrade(&seen),
            Seen::note_node,
        )?;
        Ok(Self(seen))
    }

    pub(super) fn seen(&self) -> Seen {
        let mut seen = lock(&self.0);
        seen.catch_up();
        seen.clone()
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `note` after each change from now on, for as long as the observer lives.
fn follow(
    cluster: &Cluster,
    path: &str,
    seen: Weak<Mutex<Seen>>,
    note: impl Fn(&mut Seen, &Value, &Objects) + Send + 'static,
) -> Result<()> {
    let (api, path) = (cluster.lab.api().clone(), path.to_owned());
    let list = api.get(&path)?;
    let mut objects: Objects =
        each(&list["items"]).map(|it| (name_of(it).into(), it.clone())).collect();
    let mut version = text(&list["metadata"]["resourceVersion"]).to_owned();
    let mut watch = move |seen: &Weak<Mutex<Seen>>| -> Result<()> {
        for event in
            api.watch(&format!("{path}&allowWatchBookmarks=true&resourceVersion={version}"))?
        {
            let (event, Some(seen)) = (event?, seen.upgrade()) else { break };
            let object = &event["object"];
            text(&object["metadata"]["resourceVersion"]).clone_into(&mut version);
            match text(&event["type"]) {
                "BOOKMARK" => continue,
                "DELETED" => objects.remove(name_of(object)),
                _ => objects.insert(name_of(object).into(), object.clone()),
            };
            note(&mut lock(&seen), &event, &objects);
        }
        Ok(())
    };
    thread::spawn(move || {
        while seen.strong_count() > 0 {
            if let Err(error) = watch(&seen) {
                if let Some(seen) = seen.upgrade() {
                    lock(&seen).faults.insert(format!("the observer's watch failed: {error}"));
                }
                return;
            }
        }
    });
    Ok(())
}
