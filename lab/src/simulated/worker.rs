//! Carries out the scripts of a share of the pods.

use std::{
    collections::{BTreeSet, HashMap},
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    RETRY, Stop,
    script::{BadAnnotation, Script, Stage, Written},
    status::{self, Facts},
};
use crate::{Api, Error, api::text};

pub(super) enum Change {
    Seen(Box<Pod>),
    /// The uid of a pod that no longer exists.
    Gone(String),
}

/// As much of a pod as its kubelet needs.
pub(super) struct Pod {
    path: String,
    version: String,
    /// Deleted, and waiting for its kubelet rather than only for finalizers.
    terminating: bool,
    deleted: bool,
    script: Result<Script, BadAnnotation>,
    facts: Facts,
}

impl Pod {
    pub(super) fn read(pod: &Value, node: usize) -> Result<Self, Error> {
        let facts = Facts::read(pod, node)?;
        let deleted = !pod["metadata"]["deletionTimestamp"].is_null();
        Ok(Self {
            path: format!("/api/v1/namespaces/{}/pods/{}", facts.namespace, facts.name),
            version: text(pod, "/metadata/resourceVersion")?.to_owned(),
            terminating: deleted && pod["metadata"]["deletionGracePeriodSeconds"] != 0,
            deleted,
            script: Script::read(pod),
            facts,
        })
    }
}

/// What the kubelet has done for a pod. It writes only when the stage changes, and never compares
/// with the pod's actual status: that is what leaves tests free to patch it.
#[derive(Clone, Copy)]
struct Progress {
    started: Instant,
    last: Written,
}

pub(super) struct Worker {
    api: Api,
    stop: Stop,
    /// By uid. Only the pods with something left to do, and when to look at them next.
    pending: HashMap<String, (Instant, Box<Pod>)>,
    agenda: BTreeSet<(Instant, String)>,
    progress: HashMap<String, Progress>,
}

impl Worker {
    pub(super) fn new(api: Api, stop: Stop) -> Self {
        Self {
            api,
            stop,
            pending: HashMap::new(),
            agenda: BTreeSet::new(),
            progress: HashMap::new(),
        }
    }

    pub(super) fn run(mut self, changes: &Receiver<Change>) {
        while !self.stop.requested() {
            let pause = self
                .agenda
                .first()
                .map_or(Duration::MAX, |(due, _)| due.saturating_duration_since(Instant::now()));
            // Changes come before work, so that each write starts from the newest pod.
            match changes.recv_timeout(pause) {
                Ok(Change::Seen(pod)) => self.schedule(Instant::now(), pod),
                Ok(Change::Gone(uid)) => {
                    self.unschedule(&uid);
                    self.progress.remove(&uid);
                }
                Err(RecvTimeoutError::Timeout) => self.work(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn schedule(&mut self, due: Instant, pod: Box<Pod>) {
        let uid = pod.facts.uid.clone();
        self.unschedule(&uid);
        self.agenda.insert((due, uid.clone()));
        self.pending.insert(uid, (due, pod));
    }

    fn unschedule(&mut self, uid: &str) {
        if let Some((due, _)) = self.pending.remove(uid) {
            self.agenda.remove(&(due, uid.to_owned()));
        }
    }

    fn work(&mut self) {
        let Some((_, pod)) = self.agenda.pop_first().and_then(|(_, uid)| self.pending.remove(&uid))
        else {
            return;
        };
        match self.tend(&pod) {
            Ok(Some(due)) => self.schedule(due, pod),
            // After a conflict, the watch is about to bring the newer pod.
            Ok(None) | Err(Error::Status { code: 404 | 409, .. }) => {}
            Err(error @ Error::Status { code: 400 | 422, .. }) => {
                eprintln!("lab: cannot update {}: {error}", pod.path);
            }
            Err(_) => self.schedule(Instant::now() + RETRY, pod),
        }
    }

    /// Does what is due. Returns when to look again, unless that can wait for the pod to change.
    fn tend(&mut self, pod: &Pod) -> Result<Option<Instant>, Error> {
        let uid = &pod.facts.uid;
        let timeline = match &pod.script {
            Ok(Script::Ignore) => return Ok(None),
            _ if pod.terminating => {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                return self.api.delete_with(&pod.path, &options).map(|_| None);
            }
            Ok(Script::Run(timeline)) if !pod.deleted && !pod.facts.is_finished() => timeline,
            Ok(_) => return Ok(None),
            Err(bad) => {
                eprintln!("lab: leaving {} alone: {bad}", pod.path);
                return Ok(None);
            }
        };
        let progress = self.progress.get(uid).copied();
        let Some((stage, age)) = timeline.next(progress.map(|progress| progress.last)) else {
            return Ok(None);
        };
        if let Some(due) = progress.map(|p| p.started + age).filter(|&due| due > Instant::now()) {
            return Ok(Some(due));
        }
        // A test that set the status before the kubelet got there keeps it.
        let preempted = progress.is_none() && stage == Stage::Ready && pod.facts.has_started();
        if !preempted {
            let patch = json!({
                "metadata": {"resourceVersion": pod.version},
                "status": status::patch(&pod.facts, stage),
            });
            self.api.transfer("PATCH", &format!("{}/status", pod.path), Some(&patch))?;
        }
        let now = Instant::now();
        let started = progress.map_or(now, |progress| progress.started);
        let last = Written { stage, age: now - started };
        self.progress.insert(uid.clone(), Progress { started, last });
        Ok(timeline.next(Some(last)).map(|(_, age)| started + age))
    }
}
