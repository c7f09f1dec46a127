//! A copy of the cluster, with stand-ins for its ReplicaSets, kubelets, scheduler and PodDisruptionBudgets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arcstr::literal;

use super::timings::Timings;
use crate::fit::{Fleet, PodInfos};
use crate::model::{
    Cluster, Condition, ConditionStatus, Container, ContainerRole, ContainerState, Object, Pdb,
    Phase, Pod, Resource, Workload,
};
use crate::pod::ledger::Ledger;
use crate::pod::plan::{Inputs, Moves, Requests};
use crate::pod::policy::{Action, PodPolicy};
use crate::text::Text;
use crate::time::{Duration, Time};

enum Change {
    /// A replacement for this pod is made.
    Replace(Arc<Pod>),
    Ready(Arc<Pod>),
    Stop(Arc<Pod>),
    Gone(Arc<Pod>),
    RolledOut(Workload),
}

pub(super) struct World<'a> {
    start: Inputs<'a>,
    pub(super) cluster: Cluster,
    pub(super) fleet: Option<Fleet>,
    pub(super) ledger: Result<Ledger, &'a str>,
    /// Those that are no dry runs.
    policies: Vec<Arc<PodPolicy>>,
    pub(super) requests: Requests,
    /// Those that are called for at the start. What comes to be misplaced later is not foreseen.
    moves: Moves,
    pub(super) now: Time,
    pub(super) timings: Timings,
    changes: BTreeMap<Time, Vec<Change>>,
    /// The pods that have come, changed or gone since this was last emptied.
    pub(super) touched: Vec<Arc<Pod>>,
    /// A pod may be waiting for a node that has room.
    pub(super) wants_scheduling: bool,
    /// How long each of those takes to start, by UID.
    starts: BTreeMap<Text, Duration>,
    /// The nodes that pods are on and that were not read. Nothing shows that they are closed.
    unread_nodes: BTreeSet<&'a Text>,
    serial: u64,
    /// The work done so far.
    pub(super) effort: u64,
}

fn condition(kind: Text, status: ConditionStatus, since: Time) -> Condition {
    Condition { kind, status, reason: None, since: Some(since) }
}

impl<'a> World<'a> {
    pub(super) fn new(start: Inputs<'a>, timings: Timings) -> Self {
        let policies: Vec<_> = start.policies.iter().filter(|it| !it.dry_run).cloned().collect();
        let mut world = Self {
            start,
            cluster: start.cluster.clone(),
            fleet: start.fleet.cloned(),
            ledger: start.ledger.cloned(),

            requests: Requests::new(),
            moves: start
                .moves
                .cloned()
                .unwrap_or_else(|| Moves::find(Inputs { policies: &policies, ..start }, |_| true))
                .without_waits(),
            policies,
            now: start.now,
            timings,
            changes: BTreeMap::new(),
            touched: Vec::new(),
            wants_scheduling: false,
            starts: BTreeMap::new(),
            unread_nodes: start
                .cluster
                .pods()
                .filter_map(|it| it.node.as_ref())
                .filter(|name| start.fleet.is_none_or(|it| !it.nodes.contains_key(*name)))
                .collect(),
            serial: 0,
            effort: 0,
        };
        world.fleet.iter_mut().for_each(|it| Arc::make_mut(&mut it.storage).attachments.clear());
        for pdb in start.cluster.pdbs().filter(|it| it.disruptions_allowed > 0) {
            let desired_healthy = pdb.current_healthy.saturating_sub(pdb.disruptions_allowed);
            let current_healthy = desired_healthy + pdb.disruptions_allowed;
            world.cluster.insert(Object::Pdb(Pdb {
                current_healthy,
                desired_healthy,
                ..pdb.clone()
            }));
        }
        world.resume();
        world
    }

    /// A plan of pods may have been made without the nodes.
    pub(super) fn take_fleet(&mut self, fleet: &Fleet) {
        self.unread_nodes.retain(|name| !fleet.nodes.contains_key(*name));
        self.fleet = Some(fleet.clone());
    }

    /// Sees through what is under way.
    fn resume(&mut self) {
        let Inputs { cluster, ledger, now, .. } = self.start;
        let is_stopping =
            |pod: &&Arc<Pod>| pod.finalizers.is_none() && pod.deletion_deadline > Some(now);
        for pod in cluster.pods().filter(is_stopping) {
            self.after(self.timings.pod_stop(), Change::Gone(Arc::clone(pod)));
        }
        for slot in ledger.into_iter().flat_map(Ledger::slots) {
            let is_starting = |pod: &&Arc<Pod>| {
                pod.is_active()
                    && !pod.is_ready()
                    && pod.node.is_some()
                    && pod.created >= slot.reserved.whole_seconds()
            };
            for pod in slot.replicas(cluster).into_iter().filter(is_starting) {
                self.after(self.timings.pod_start(pod), Change::Ready(Arc::clone(pod)));
            }
            if let Some(pod) =
                cluster.pod(&slot.key()).filter(|it| it.uid == slot.uid && it.is_active())
            {
                self.ledger
                    .iter_mut()
                    .for_each(|it| it.confirm(&slot.uid, slot.reserved, slot.reserved));
                self.remove(pod, Action::Evict);
            }
            if slot.action == Action::Restart {
                self.after(self.timings.pod_stop(), Change::RolledOut(slot.scale_unit().clone()));
            }
        }
    }

    pub(super) fn inputs(&self) -> Inputs<'_> {
        Inputs {
            cluster: &self.cluster,
            fleet: self.fleet.as_ref(),
            policies: &self.policies,
            requests: &self.requests,
            moves: Some(&self.moves),
            ledger: self.ledger.as_ref().map_err(|it| *it),
            now: self.now,
            once: None,
            ..self.start
        }
    }

    /// A name that no real object has, and that sorts after theirs.
    pub(super) fn new_name(&mut self) -> Text {
        self.serial += 1;
        format!("{{new {}}}", self.serial).into()
    }

    fn after(&mut self, wait: Duration, change: Change) {
        self.changes.entry(self.now + wait).or_default().push(change);
    }

    pub(super) fn next_change(&self) -> Option<Time> {
        self.changes.keys().next().copied()
    }

    /// Has all happen that is due.
    pub(super) fn catch_up(&mut self) {
        while let Some(due) = self.changes.first_entry().filter(|it| *it.key() <= self.now) {
            for change in due.remove() {
                self.apply(change);
            }
        }
    }

    fn current(&self, pod: &Pod) -> Option<Pod> {
        self.cluster.pod(&pod.key()).filter(|it| it.uid == pod.uid).map(|it| Pod::clone(it))
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Replace(old) => self.replace(&old),
            Change::Ready(pod) => {
                if let Some(pod) = self.current(&pod).filter(Pod::is_active) {
                    let conditions =
                        [condition(literal!("Ready"), ConditionStatus::True, self.now)].into();
                    self.put(Pod { phase: Phase::Running, conditions, ..pod });
                }
            }
            Change::Stop(pod) => self.stop(&pod),
            Change::Gone(pod) => self.delete(&pod),
            Change::RolledOut(workload) => self.set_rollout(&workload, false),
        }
    }

    /// Stores a pod, and brings its PodDisruptionBudgets up to date.
    fn put(&mut self, pod: Pod) -> Arc<Pod> {
        let pod = Arc::new(pod);
        let before = self.cluster.insert(Object::Pod(Arc::clone(&pod)));
        let was_ready = matches!(before, Some(Object::Pod(it)) if it.is_ready());
        self.note(&pod, i32::from(pod.is_ready()) - i32::from(was_ready));
        pod
    }

    pub(super) fn delete(&mut self, pod: &Pod) {
        if self.current(pod).is_some()
            && let Some(Object::Pod(gone)) =
                self.cluster.remove(Resource::Pods, &pod.namespace, &pod.name)
        {
            self.note(&gone, -i32::from(gone.is_ready()));
        }
    }

    fn note(&mut self, pod: &Arc<Pod>, healthier: i32) {
        for pdb in
            self.cluster.pdbs_selecting(pod).filter(|_| healthier != 0).cloned().collect::<Vec<_>>()
        {
            let current_healthy = pdb.current_healthy.saturating_add_signed(healthier);
            let disruptions_allowed = current_healthy.saturating_sub(pdb.desired_healthy);
            self.cluster.insert(Object::Pdb(Pdb { disruptions_allowed, current_healthy, ..pdb }));
        }
        self.touched.push(Arc::clone(pod));
        self.effort += 5;
    }

    /// Does what the API server and the pod's owner would. Gives the pods that go by it.
    pub(super) fn remove(&mut self, pod: &Arc<Pod>, action: Action) -> Vec<Arc<Pod>> {
        if !pod.is_active() {
            self.delete(pod);
        } else if action == Action::Restart {
            return self.restart(pod);
        } else {
            self.stop(pod);
            // No other pod can be a member, or a DaemonSet's on its node, until it has gone.
            let waits = pod.has_an_identity() || pod.is_a_daemon();
            let wait = if waits { self.timings.pod_stop() } else { Duration::ZERO };
            if pod.owner.is_some() {
                self.after(wait, Change::Replace(Arc::clone(pod)));
            }
        }
        vec![Arc::clone(pod)]
    }

    fn stop(&mut self, pod: &Pod) {
        if let Some(pod) = self.current(pod).filter(Pod::is_active) {
            let wait = self.timings.pod_stop();
            let pod = self.put(Pod { deletion_deadline: Some(self.now + wait), ..pod });
            self.after(wait, Change::Gone(pod));
        }
    }

    /// A rollout starts a few new pods, and stops as many old ones once those are Ready.
    fn restart(&mut self, pod: &Pod) -> Vec<Arc<Pod>> {
        let workload = self.cluster.scale_unit_of(pod);
        let rollout = self.cluster.owner(&workload).and_then(|it| it.rollout.as_deref());
        let at_once = rollout.map_or(1, |it| it.max_surge + it.max_unavailable).max(1);
        let pods: Vec<_> = self
            .cluster
            .pods_under(&workload)
            .into_iter()
            .filter(|it| it.is_active())
            .cloned()
            .collect();
        let mut wait = Duration::ZERO;
        for wave in pods.chunks(at_once.try_into().unwrap_or(usize::MAX)) {
            let ready =
                wait + wave.iter().map(|it| self.timings.pod_start(it)).max().unwrap_or_default();
            for pod in wave {
                self.after(wait, Change::Replace(Arc::clone(pod)));
                self.after(ready, Change::Stop(Arc::clone(pod)));
            }
            wait = ready;
        }
        self.set_rollout(&workload, true);
        self.after(wait, Change::RolledOut(workload));
        pods
    }

    fn set_rollout(&mut self, workload: &Workload, in_progress: bool) {
        let Some(mut owner) = self.cluster.owner(workload).cloned() else { return };
        if let Some(rollout) = &mut owner.rollout {
            (rollout.in_progress, rollout.restarted) = (in_progress, Some(self.now));
        }
        self.cluster.insert(Object::Owner(owner));
        self.touched.extend(self.cluster.pods_under(workload).pop().cloned());
    }

    /// It goes to the old pod's node if that is open, and otherwise waits for the scheduler.
    fn replace(&mut self, old: &Pod) {
        let is_open = |name: &&Text| {
            let node = self
                .fleet
                .as_ref()
                .filter(|it| !it.is_of_one_namespace)
                .map(|it| it.nodes.get(*name));
            self.unread_nodes.contains(name)
                || node.is_none_or(|it| it.is_some_and(|it| !it.is_cordoned && it.is_ready))
        };
        let node = old.node.as_ref().filter(is_open).cloned();
        self.create(old, node);
    }

    /// Makes a pod like this one.
    pub(super) fn create(&mut self, like: &Pod, node: Option<Text>) {
        let (uid, now) = (self.new_name(), self.now);
        let apps = like.containers.iter().filter(|it| it.role != ContainerRole::Init);
        let state = ContainerState::Running { since: Some(now) };
        let containers = apps.map(|it| Container {
            ready: true,
            started: true,
            restarts: 0,
            state: state.clone(),
            previous: None,
            ..it.clone()
        });
        let scheduled = condition(literal!("PodScheduled"), ConditionStatus::False, now);
        let pod = self.put(Pod {
            name: if like.is_a_member() && self.current(like).is_none() {
                like.name.clone()
            } else {
                uid.clone()
            },
            uid,
            created: now,
            deletion_deadline: None,
            finalizers: None,
            node: None,
            phase: Phase::Pending,
            reason: None,
            started: None,
            conditions: [Condition { reason: Some(literal!("Unschedulable")), ..scheduled }].into(),
            containers: containers.collect(),
            ..like.clone()
        });
        if let Some(node) = node {
            self.bind(&pod, node, self.timings.pod_start(like));
        } else {
            self.starts.insert(pod.uid.clone(), self.timings.pod_start(like));
            self.wants_scheduling = true;
        }
    }

    fn bind(&mut self, pod: &Pod, node: Text, start: Duration) {
        let conditions = [condition(literal!("Ready"), ConditionStatus::False, self.now)].into();
        let pod = self.put(Pod {
            node: Some(node),
            phase: Phase::Running,
            started: Some(self.now),
            conditions,
            ..pod.clone()
        });
        self.after(start, Change::Ready(pod));
    }

    /// Puts each pod that waits for a node on the emptiest that it fits on.
    pub(super) fn schedule(&mut self) {
        let is_wanted =
            std::mem::take(&mut self.wants_scheduling) && !self.cluster.unschedulable().is_empty();
        let Some(fleet) = self.fleet.as_ref().filter(|it| is_wanted && !it.is_of_one_namespace)
        else {
            return;
        };
        let pods = PodInfos::of(&self.cluster, fleet, true, |_| None);
        self.effort += 2 * pods.pod_infos.len() as u64;
        for (key, node) in pods.simulator(fleet).place_pending() {
            if let Some(pod) =
                self.cluster.pod(&key).filter(|it| it.unschedulable_since().is_some()).cloned()
            {
                let start =
                    self.starts.remove(&pod.uid).unwrap_or_else(|| self.timings.pod_start(&pod));
                self.bind(&pod, node, start);
            }
        }
    }
}
