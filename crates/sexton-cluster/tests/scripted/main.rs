//! The controller's loop on paused time, against a scripted API server. Hours pass in a moment,
//! and a fault or a change can be put at an exact point of a turn.
#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod images;
mod metrics;
mod nodes;
mod pods;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fixtures::world::source;
use serde_json::json;
use sexton_api::resource::ConfigFile;
use sexton_cluster::{Api, Background, Clock, ExtenderClient, Metrics, Options, Policies, View};
use tokio::time::{Instant, sleep};

use self::server::Server;

const STATE: &str = "sexton-system";

/// A cluster whose time begins at noon.
struct Cluster {
    server: Server,
    began: Instant,
    metrics: Metrics,
    qps: f64,
    /// How many plans it has made off its loop.
    plans: Arc<AtomicUsize>,
    plans_take: Duration,
}

impl Cluster {
    fn new(resources: &str) -> Self {
        let server = Server::default();
        server.put(json!({"kind": "CustomResourceDefinition", "metadata": {"name": sexton_cluster::BUDGET_CRD}}));
        server.put(json!({"kind": "Namespace", "metadata": {"name": "shop"}}));
        apply(&server, resources);
        let (metrics, plans) = Default::default();
        Self {
            server,
            began: Instant::now(),
            metrics,
            qps: 50.0,
            plans,
            plans_take: Duration::from_millis(1),
        }
    }

    /// Runs a controller until `stop` ends.
    async fn run_until(&self, stop: impl Future<Output = ()>) {
        let server = self.server.clone();
        let clock = Clock::new(move || server.now());
        let view = View {
            namespace: None,
            namespace_only: false,
            stands_alone: false,
            state_namespace: STATE.into(),
            worker_namespace: "workers".into(),
        };
        let mut workers = ConfigFile::default();
        workers.config.image = Some("sexton".into());
        let options = Options {
            view,
            policies: Policies::Cluster,
            once: false,
            ignores_schedules: false,
            dry_run: false,
            leader_elect: true,
            qps: self.qps,
            lent: Vec::new(),
            workers,
            metrics: self.metrics.clone(),
            extender_client: ExtenderClient::default(),
            outlook: None,
        };
        let (mut api, plans) =
            (Api::new(self.server.client(), "scripted", clock), self.plans.clone());
        let plans_take = self.plans_take;
        api.background = Background::in_place(move || {
            plans.fetch_add(1, Ordering::Relaxed);
            plans_take
        });
        Box::pin(sexton_cluster::run(&api, options, stop)).await.unwrap();
    }

    async fn run_for(&self, seconds: u64) {
        self.run_until(sleep(Duration::from_secs(seconds))).await;
    }

    /// The whole seconds from noon to each such request.
    fn times(&self, request: &str) -> Vec<u64> {
        self.server
            .requests(&[request])
            .iter()
            .map(|(at, _)| (*at - self.began).as_secs())
            .collect()
    }

    fn names(&self, requests: &[&str]) -> Vec<String> {
        self.server.requests(requests).into_iter().map(|(_, name)| name).collect()
    }
}

fn apply(server: &Server, resources: &str) {
    for (_, object) in sexton_api::input::documents(&source(resources)[0]).unwrap() {
        server.put(object);
    }
}
