//! The controllers of workloads and of PodDisruptionBudgets.

use fixtures::objects::controller;
use fixtures::server::Key;
use fixtures::yard::with;
use serde_json::{Value, json};

use super::{App, Pass, condition};
use crate::WORKER_NAMESPACE;
use crate::objects::{Owner, Phase, Scaled, Volume};
use crate::time::{MINUTE, SECOND};
use crate::timeline::count;

impl Pass<'_> {
    pub(super) fn tend_workloads(&mut self) {
        let (apps, view) = (std::mem::take(&mut self.cluster.apps), self.view);
        for app in &apps {
            match (app.owner, view.workloads.get(app.name)) {
                (Owner::Deployment, Some(workload)) => self.tend_a_deployment(app, workload),
                (Owner::StatefulSet, Some(workload)) => self.tend_a_stateful_set(app, workload),
                (Owner::DaemonSet, _) => self.tend_a_daemon_set(app),
                _ => self.submit(app),
            }
            if let Some((known, desired)) = view.pdbs.get(app.name).zip(view.desired(app.name)) {
                let (healthy, wanted) = (view.ready(app.name), desired - 1);
                let status = json!({
                    "observedGeneration": 1,
                    "expectedPods": desired,
                    "currentHealthy": healthy,
                    "desiredHealthy": wanted,
                    "disruptionsAllowed": (healthy - wanted).max(0),
                });
                self.set_status(
                    &Key::new("poddisruptionbudgets", app.namespace, app.name),
                    known,
                    status,
                );
            }
        }
        self.cluster.apps = apps;
        self.tend_workers();
    }

    /// It surges by one, and lets no Ready pod go before its replacement is Ready.
    fn tend_a_deployment(&mut self, app: &App, deployment: &Scaled) {
        let revision =
            deployment.restarted.map_or("first".into(), |at| format!("r{}", at / SECOND));
        let (view, wanted) = (self.view, deployment.replicas);
        let active = view.pods_of(app.name).filter(|it| it.is_active());
        let (all, new) =
            (count(active.clone()), count(active.clone().filter(|it| it.revision == revision)));
        let ready = view.ready(app.name);
        if deployment.status["observedGeneration"] != deployment.generation {
            let set = app.object(
                "ReplicaSet",
                &format!("{}-{revision}", app.name),
                &json!({"replicas": wanted}),
            );
            let owners =
                json!({"metadata": {"ownerReferences": [controller("Deployment", app.name)]}});
            self.server.put(with(set, owners));
        }
        if new < wanted && all <= wanted {
            let name = self.cluster.name(app.name);
            self.server.create(app.pod(&name, &revision));
        } else if all > wanted {
            let spare = active.filter(|it| {
                (it.revision != revision || new > wanted) && (!it.is_ready || ready > wanted)
            });
            spare
                .min_by_key(|it| (it.revision == revision, it.is_ready))
                .map(|it| self.server.delete(&it.key, &Value::Null));
        }
        let status = json!({"observedGeneration": deployment.generation, "replicas": all, "updatedReplicas": new, "readyReplicas": ready});
        self.set_status(&deployment.key, &deployment.status, status);
    }

    fn tend_a_stateful_set(&mut self, app: &App, set: &Scaled) {
        let names: Vec<_> =
            (0..set.replicas).map(|index| format!("{}-{index}", app.name)).collect();
        for name in names.iter().filter(|it| self.view.pods.get(it).is_none()) {
            self.server.create(app.pod(name, ""));
        }
        for pod in
            self.view.pods_of(app.name).filter(|it| it.is_dead() || !names.contains(&it.key.name))
        {
            self.server.delete(&pod.key, &Value::Null);
        }
    }

    fn tend_a_daemon_set(&mut self, app: &App) {
        let view = self.view;
        for node in view.nodes.all() {
            if !view.pods_on(node.name()).any(|it| it.app == app.name && !it.is_dead()) {
                let pod = app.pod(&self.cluster.name(app.name), "");
                self.server.create(with(pod, json!({"spec": {"nodeName": node.name()}})));
            }
        }
    }

    /// Someone starts another pod a while after the last has ended.
    fn submit(&mut self, app: &App) {
        let active = count(self.view.pods_of(app.name).filter(|it| it.is_active()));
        let most = if app.owner == Owner::Custom { 2 } else { 1 };
        let longest = (self.now / 6).clamp(2 * MINUTE, 90 * MINUTE);
        if active < most && self.after("submit", app.name, 0..=longest) {
            let name = self.cluster.name(app.name);
            self.server.create(app.pod(&name, ""));
        }
    }

    /// The Jobs of image workers, and the collector of their pods.
    fn tend_workers(&mut self) {
        let view = self.view;
        for job in view.jobs.all().filter(|it| !it.has_ended) {
            let name = &job.key.name;
            let end = match view.pods.get(name).map(|it| it.phase) {
                None if view.nodes.get(&job.node).is_some() => {
                    let app = App {
                        name: "worker",
                        namespace: WORKER_NAMESPACE,
                        owner: Owner::Job,
                        millicores: 0,
                        volume: Volume::None,
                        pinned_to: None,
                        has_a_pdb: false,
                    };
                    let labels =
                        with(job.labels.clone(), json!({"batch.kubernetes.io/job-name": name}));
                    let metadata =
                        json!({"labels": labels, "ownerReferences": [controller("Job", name)]});
                    let own = json!({"metadata": metadata, "spec": {"nodeName": job.node}});
                    self.server.create(with(app.pod(name, ""), own));
                    continue;
                }
                Some(Phase::Succeeded) => "Complete",
                None | Some(Phase::Failed) => "Failed",
                Some(_) => continue,
            };
            self.server.set_condition(&job.key, condition(end, "True", self.now));
        }
        for pod in
            view.pods.all().filter(|it| it.is_a_worker() && view.jobs.get(&it.key.name).is_none())
        {
            self.server.delete(&pod.key, &Value::Null);
        }
    }
}
