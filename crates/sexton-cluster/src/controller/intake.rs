//! Waiting for news, and taking it in. Nothing is decided here.

use std::future::pending;
use std::time::Duration;

use sexton_api::resource::{Checked, Kind};
use sexton_core::model::{Object, Pod, Resource};
use sexton_core::pod::policy::Action;
use tokio::time::{Instant, sleep};

use super::Controller;
use super::rights::Work;
use super::topic::Topic;
use crate::ApiError;
use crate::watch::Update;

/// Deadlines are wall-clock times and sleeps are not, so no sleep is long.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const WHILE_BEHIND: Duration = Duration::from_millis(50);

impl Controller {
    /// Sleeps until there is something to do, and takes in all that has happened.
    pub(super) async fn wait(&mut self) {
        let now = self.now();
        let deadlines = [
            self.work_queue.next_timer(),
            self.next_boundary,
            self.tenancy.due(now),
            self.settle_at,
            self.resend_at,
            self.resize_at,
            self.statuses_age_at,
        ];
        let paced = [
            self.clock_store.saver.due(),
            self.statuses.due(),
            self.reports.due(),
            self.gate.pod_ledger.resumes(),
            self.images.due(&self.cache.cluster, now),
            self.nodes.due(),
            self.rebalancing.due(),
            self.gate.next_room().filter(|_| self.work_queue.queued() > 0),
        ];
        let nap = (deadlines.into_iter().flatten().map(|at| (at - now).to_std()))
            .chain(
                paced.into_iter().flatten().map(|at| at.saturating_duration_since(Instant::now())),
            )
            .chain(
                (!self.dirty.is_empty()
                    || self.status_round.is_some()
                    || self.gate.prepared().any(|it| !self.nodes.postpones(&it.decision)))
                .then_some(Duration::ZERO),
            )
            .filter(|_| self.led && !self.is_behind)
            .chain(self.is_behind.then_some(WHILE_BEHIND))
            .chain(self.nodes.outlook_due().map(|at| at.saturating_duration_since(Instant::now())))
            .fold(LONGEST_SLEEP, Duration::min);
        let files = async {
            match &mut self.files {
                Some(files) if self.once.is_none() => {
                    files.changed().await.ok().map(|()| files.borrow().clone())
                }
                _ => pending().await,
            }
        };
        // In a fixed order, so that a simulation repeats. Work that rests between its results comes
        // first. The last two may always be ready, and `catch_up` takes them in whichever wins.
        tokio::select! {
            biased;
            Some(resources) = files => {
                let changed = self.resources.take_files(resources);
                if changed { self.api.freshness.outdate(); }
                self.follow_policies(changed);
            }
            Some(_) = self.clock_store.saver.finished() => {}
            Some(()) = self.statuses.finished() => {}
            Some(()) = self.reports.finished() => {}
            Some(()) = self.finishes.finished() => self.statuses.touch(),
            Some(reading) = self.tenancy.finished() => self.take_reading(reading),
            Some(news) = self.images.finished() => self.record_images(&news),
            Some(changed) = self.resources.alerts.finished() => self.follow_alerts(changed),
            Some(changed) = self.rights.finished() => self.follow_policies(changed),
            Some(()) = self.rebalancing.finished() => {}
            Some(()) = self.nodes.finished() => {}
            () = self.recorder.metrics.asked() => self.measure(),
            Some(()) = self.election.changed() => {}
            Some(state) = self.gate.finished() => self.follow_removal(state),
            Some(deliver) = self.feeds.updates.recv() => deliver(self),
            () = sleep(nap) => {}
        }
        self.catch_up();
    }

    pub(super) fn catch_up(&mut self) {
        while let Some(state) = self.gate.finished_already() {
            self.follow_removal(state);
        }
        while let Ok(deliver) = self.feeds.updates.try_recv() {
            deliver(self);
        }
    }

    pub(super) fn note_health(&mut self, topic: Topic, failure: Option<&ApiError>) {
        self.feeds.note(topic, failure);
        self.statuses.touch();
    }

    pub(super) fn take_resources(&mut self, kind: Kind, update: Update<Checked>) {
        let bears_on_pods = kind == Kind::Budget || kind.is_pod_policy();
        // Other policies do so only by their drains' requests, which a change drops.
        let requests = self.resources.requests.values().filter(|_| !bears_on_pods);
        let requested: Vec<_> = requests.map(|it| it.pod.clone()).collect();
        let changed = self.resources.apply(kind, update);

        if kind == Kind::Notifier {
            self.statuses.touch();
            return self.follow_notifiers();
        }
        // Pods are judged again in any case, and a tenant must not keep others' requests back.
        if changed && !kind.is_pod_policy() {
            self.api.freshness.outdate();
        }
        if kind == Kind::PodPolicy {
            self.serve_policies(changed)
        } else if bears_on_pods || !changed {
            self.follow_policies(changed)
        } else {
            self.dirty.pods.extend(requested);
            self.hurry_all_but_pods();
            self.serve_policies(changed)
        }
    }

    pub(super) fn take_objects(&mut self, resource: Resource, update: Update<Object>) {
        let now = self.now();
        let is_watching = self.has_current_pods();

        let Self { cache, dirty, clock_store, gate, resources, images, nodes, rebalancing, .. } =
            self;
        let (feeds, tenancy) = (&self.feeds, &mut self.tenancy);
        // A list is followed by a plan of everything, so what it changes is not tracked.
        let is_of_a_list = !matches!(update, Update::Stored(..) | Update::Deleted(..));
        if is_of_a_list {
            nodes.touch();
            rebalancing.touch();
        }
        if resource == Resource::Namespaces {
            self.reports.touch();
        }
        if resource == Resource::Pods && matches!(update, Update::Listed(..)) {
            clock_store.watching_since = now;
        }
        let mut newly_in_scope = Vec::new();
        cache.apply(resource, update, dirty, |cluster, (before, after)| {
            if !is_of_a_list && nodes.observe_change(cluster, before.as_ref(), after.as_ref()) {
                rebalancing.touch();
            }
            if resource != Resource::Pods {
                return;
            }
            let [before, after] = [before, after]
                .map(|it| if let Some(Object::Pod(pod)) = it { Some(pod) } else { None });
            if let Some(pod) = after.as_deref().filter(|_| before.is_none() && is_watching) {
                let policies = resources.policies().iter();
                newly_in_scope.extend(policies.flat_map(|it| it.scope.brought_in_by(pod, cluster)));
            }
            resources.tenants.observe(before.as_deref(), after.as_deref());
            if let Some(pod) = after.as_deref().filter(|it| feeds.read_too_little_of(it)) {
                tenancy.read_again(pod);
            }
            images.usage.observe(before.as_deref(), after.as_deref(), now);
            if is_watching {
                nodes.observe(before.as_deref(), after.as_deref());
                // A slot says as much of a pod that Sexton has taken.
                let slots = gate.pod_ledger.ledger().map_or(&[][..], |it| it.slots());
                if let Some(pod) =
                    before.as_deref().filter(|pod| slots.iter().all(|it| it.uid != pod.uid))
                {
                    clock_store.observe_loss(pod, cluster, now);
                }
            }
            let is_gone = |old: &&Pod| after.as_ref().is_none_or(|new| new.uid != old.uid);
            if let Some(gone) = before.as_deref().filter(is_gone) {
                clock_store.forget(&gone.uid);
                gate.forget(&gone.uid);
            }
            // A first list is gone through as a whole, once it is complete.
            if let Some(pod) = after.as_deref().filter(|_| before.is_some() || is_watching) {
                clock_store.observe(pod, before.as_deref(), resources.policies(), cluster, now);
            }
        });
        self.dirty.pods.extend(newly_in_scope);
        self.readmit_policies();
    }

    pub(super) fn follow_policies(&mut self, changed: bool) {
        if changed {
            self.dirty.everything = true;
            self.hurry_all_but_pods();
        }
        self.serve_policies(changed);
    }

    fn hurry_all_but_pods(&mut self) {
        self.advices.expire();
        self.rebalancing.hurry();
        self.nodes.hurry();
    }

    fn serve_policies(&mut self, changed: bool) {
        self.statuses.touch();
        if changed {
            self.admit_policies();
            self.feeds.serve(&self.resources);
            self.follow_node_policies();
            self.follow_image_policies();
            self.follow_notifiers();
            self.report_rights();
        }
    }

    pub(super) fn follow_notifiers(&mut self) {
        self.recorder.notifications.follow(self.resources.notifiers().filter(|_| !self.dry_run));
    }

    pub(super) fn report_rights(&mut self) {
        self.nodes.fleet.cannot_surge = !self.rights.may_patch_deployments();
        let Self { resources, rights, dry_run, .. } = self;
        let of_pods = || resources.policies().iter().filter(|it| !it.suspend);
        let of_nodes = resources.node_policies().into_iter().flatten().any(|it| !it.suspend);
        rights.report(|work| match work {
            _ if *dry_run => false,
            Work::Pods | Work::Obedience => of_nodes || of_pods().next().is_some(),
            Work::Restarts => of_pods().any(|it| it.action == Action::Restart),
            Work::Drains | Work::Surges => of_nodes,
        });
    }
}
