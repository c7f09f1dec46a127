//! From nothing to a full cache.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use sexton_api::resource::Kind;
use sexton_core::model::Resource;
use sexton_core::node::NodePolicy;
use siphasher::sip::SipHasher13;
use tokio::time::Instant;

use super::advice::Advices;
use super::cache::Cache;
use super::clock_store::PodClockStore;
use super::failures::Failures;
use super::feeds::Feeds;
use super::maintenances::Finishes;
use super::rebalancing::Rebalancing;
use super::reports::Reports;
use super::resources::Resources;
use super::rights::Rights;
use super::tenants::Tenancy;
use super::topic::Topic;
use super::work_queue::{Dirty, WorkQueue};
use super::{Controller, Options, Policies, RunError};
use crate::election::Election;
use crate::gate::Gate;
use crate::reconcile::images::ImageRuns;
use crate::reconcile::nodes::Nodes;
use crate::record::{Recorder, StatusWriter};
use crate::state::store::StoreError;
use crate::watch::{kinds_in, lacks_the_crd};
use crate::{Api, ApiError, View};

const RETRY: Duration = Duration::from_secs(2);
/// How long a single run puts up with throttling, or with watches that expire.
const PATIENCE: Duration = Duration::from_secs(20);

impl Controller {
    /// Waits for the API server for as long as it takes, unless this is a single run.
    pub(super) async fn start(
        api: &Api,
        options: Options,
        command: Option<Arc<NodePolicy>>,
    ) -> Result<Self, RunError> {
        let Options {
            view, policies, qps, lent, workers, metrics, extender_client, outlook, ..
        } = options;
        let Options { once, ignores_schedules, dry_run, leader_elect, .. } = options;

        let clock_store = loop {
            match PodClockStore::load(api, &view, dry_run).await {
                Ok(clock_store) => break clock_store,
                Err(StoreError::Api(cause)) if once || cause.code() == Some(401) => {
                    return Err(RunError::Unreadable { what: "the cluster".into(), cause });
                }
                Err(error) => tracing::warn!(%error, "waiting for the API server"),
            }
            tokio::time::sleep(RETRY).await;
        };
        let mut controller = Self {
            api: api.clone(),
            postponed: BTreeSet::new(),
            rebalancing: Rebalancing::default(),
            feeds: Feeds::new(api, &view),
            cache: Cache::new(&view),
            resources: Resources::new(lent, view.stands_alone),
            files: None,
            tenancy: Tenancy::default(),
            failures: Failures::default(),
            rights: Rights::ask(api, &view).await,
            clock_store,
            work_queue: WorkQueue::default(),
            dirty: Dirty::default(),
            gate: Gate::new(api, &view, qps, dry_run),
            recorder: Recorder::new(api, &view, metrics, dry_run),
            statuses: StatusWriter::new(api),
            status_round: None,
            advices: Advices::default(),
            finishes: Finishes::default(),
            reports: Reports::default(),
            restarting: HashMap::new(),
            view: view.clone(),
            nodes: Nodes::new(api, &view, dry_run, extender_client, outlook),
            leftovers_at: None,
            images: ImageRuns::new(api, &view, workers, once, ignores_schedules),
            ignores_images: match (dry_run, &view.namespace) {
                (true, _) => Some("--dry-run starts no worker; use the policy's own dryRun"),
                (_, Some(_)) => Some("-n looks at one namespace, and images belong to nodes"),
                _ => None,
            },
            is_single_run: once,
            is_stopping: false,
            dry_run,
            ignores_schedules,
            stalls: 0,
            is_behind: false,
            resend_at: None,
            began_once: None,
            once: None,
            next_boundary: None,
            settle_at: None,
            planned_with: None,
            planned_pause: Ok(None),
            election: Election::none(api),
            led: false,
            was_skewed: false,
            resize_at: None,
            statuses_age_at: None,
        };
        // Policies come first, because they say which annotations of pods to keep.
        let is_a_command = command.map(|it| controller.resources.set_command(it)).is_some();
        controller.read_policies(policies).await?;
        if is_a_command {
            // Each pool has a budget by default.
            controller.follow(&[Topic::Own(Kind::NodePolicy)], once).await?;
        }
        controller.feeds.serve(&controller.resources);
        if once {
            controller.look_for_leftovers().await;
        }
        let topics: Vec<_> = Resource::all()
            .map(Topic::Objects)
            .chain([Topic::Ledger, Topic::ClusterPause])
            .collect();
        controller.follow(&topics, once).await?;
        controller.refuse_to_start(|topic, _| topic == Topic::Objects(Resource::Pods))?;
        controller.read_alerts().await;
        // Only now, so that a replica with a cold cache never keeps a warm one waiting.
        if leader_elect && !once && !dry_run {
            let lease = controller.lease_name(&view);
            controller.election = Election::enter(api, &view.state_namespace, lease);
        }
        Ok(controller)
    }

    async fn read_policies(&mut self, policies: Policies) -> Result<(), RunError> {
        match policies {
            Policies::Files(mut files) => {
                self.resources.take_files(files.borrow_and_update().clone());
                self.admit_policies();
                self.files = Some(files);
                self.nodes.from_files = true;
                self.follow_node_policies();
                self.follow_image_policies();
                self.follow_notifiers();
                self.report_rights();
                // A file cannot dodge a freeze.
                self.follow(&[Topic::Own(Kind::Budget)], self.is_single_run).await?;
            }
            Policies::Cluster => {
                let topics: Vec<_> = kinds_in(&self.view).map(Topic::Own).collect();
                self.follow(&topics, self.is_single_run).await?;
                let is_of_policies = |topic| matches!(topic, Topic::Own(kind) if kind.is_policy());
                let failed = self.feeds.failures().filter(|(topic, _)| is_of_policies(*topic));
                if failed.count() == topics.iter().filter(|topic| is_of_policies(**topic)).count() {
                    self.refuse_to_start(|topic, _| is_of_policies(topic))?;
                }
            }
        }
        Ok(())
    }

    /// Replicas of one controller share a Lease. Controllers with other work do not wait for them.
    fn lease_name(&self, view: &View) -> String {
        let from_files = self.resources.policies().iter().filter(|_| self.files.is_some());
        let images = self.resources.image_policies().filter(|_| self.files.is_some());
        let nodes = self.resources.node_policies().filter(|_| self.files.is_some());
        let work: Vec<_> = view
            .namespace
            .clone()
            .into_iter()
            .chain(from_files.map(|it| it.id.to_string()))
            .chain(images.into_iter().flatten().map(|it| it.identity.to_string()))
            .chain(nodes.into_iter().flatten().map(|it| format!("NodePolicy {}", it.name)))
            .collect();
        if work.is_empty() {
            return "sexton".into();
        }
        format!("sexton-{:08x}", SipHasher13::new().hash(work.join(" ").as_bytes()) >> 32)
    }

    async fn follow(&mut self, topics: &[Topic], once: bool) -> Result<(), RunError> {
        for topic in topics {
            self.feeds.start(*topic);
        }
        let began = Instant::now();
        while !self.feeds.have_settled() {
            // So that a watch that never comes up shows in the metrics.
            self.recorder.metrics.beat(Some("it has not read the cluster yet".into()));
            tokio::select! {
                biased;
                () = self.recorder.metrics.asked() => self.measure(),
                Some(deliver) = self.feeds.updates.recv() => deliver(self),
            }
            self.refuse_to_start(|_, error| {
                let may_pass =
                    matches!(error.code(), Some(410 | 429)) && began.elapsed() < PATIENCE;
                once && !(may_pass || error.is_denied_or_absent() || lacks_the_crd(error))
            })?;
        }
        Ok(())
    }

    fn refuse_to_start(&self, is_fatal: impl Fn(Topic, &ApiError) -> bool) -> Result<(), RunError> {
        match self.feeds.failures().find(|(topic, error)| is_fatal(*topic, error)) {
            None => Ok(()),
            Some((Topic::Own(_), error)) if error.code() == Some(404) => Err(RunError::NoCrds),
            Some((topic, error)) => {
                Err(RunError::Unreadable { what: topic.to_string(), cause: error.clone() })
            }
        }
    }
}
