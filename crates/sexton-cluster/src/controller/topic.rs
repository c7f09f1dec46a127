//! What the controller watches, and which of its parts takes each in.

use std::fmt;

use sexton_api::resource::Kind;
use sexton_api::state::{CLUSTER_PAUSE, CLUSTER_PAUSE_NAMESPACE, Stored};
use sexton_api::wire::StorageKind;
use sexton_core::fit::Part;
use sexton_core::model::Resource;
use sexton_core::node::NodeLedger;
use sexton_core::pod::ledger::Ledger;

use super::feeds::Feeds;
use crate::watch::Feed;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Objects(Resource),
    Own(Kind),
    Ledger,
    NodeLedger,
    ClusterPause,
    WholeNodes,
    WorkerJobs,
    WorkerPods,
    Storage(StorageKind),
}

impl Topic {
    /// Each part of a fleet, with its feed.
    pub(super) fn of_the_fleet() -> impl Iterator<Item = (Part, Self)> {
        let storage = StorageKind::ALL.map(|kind| (kind.part(), Self::Storage(kind)));
        [(Part::Nodes, Self::WholeNodes)].into_iter().chain(storage)
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Objects(resource) => resource.plural(),
            Self::Own(kind) => kind.plural(),
            Self::Ledger => sexton_api::snapshot::LEDGER,
            Self::NodeLedger => sexton_api::snapshot::NODE_LEDGER,
            Self::ClusterPause => "pause",
            Self::WholeNodes => "the nodes' status",
            Self::WorkerJobs => "the workers' Jobs",
            Self::WorkerPods => "the workers' pods",
            Self::Storage(kind) => kind.part().plural(),
        })
    }
}

impl Feeds {
    /// Starts a feed, in the place of any that is running.
    pub(super) fn start(&mut self, topic: Topic) {
        let (api, view, projection) =
            (&self.api.clone(), self.view.clone(), self.projection.subscribe());
        let (seen, state, workers) =
            (view.namespace.as_deref(), &view.state_namespace, &view.worker_namespace);
        match topic {
            Topic::Objects(resource) => {
                let feed = Feed::objects(api, seen, resource, projection);
                self.follow(topic, feed, move |it, update| it.take_objects(resource, update));
            }
            Topic::Own(kind) => {
                let feed = Feed::resources(api, seen, kind);
                self.follow(topic, feed, move |it, update| it.take_resources(kind, update));
            }
            Topic::Ledger => {
                let feed = Feed::config_map(api, state, Ledger::NAME);
                self.follow_one(topic, feed, |it, update| it.gate.pod_ledger.apply(update));
            }
            Topic::NodeLedger => {
                let feed = Feed::config_map(api, state, NodeLedger::NAME);
                self.follow_one(topic, feed, |it, update| it.nodes.apply_ledger(update));
            }
            Topic::ClusterPause => {
                let feed = Feed::config_map(api, CLUSTER_PAUSE_NAMESPACE, CLUSTER_PAUSE);
                self.follow_one(topic, feed, |it, update| {
                    it.gate.pod_ledger.apply_the_clusters_pause(update)
                });
            }
            Topic::WholeNodes => self.follow(topic, Feed::nodes(api, projection), |it, update| {
                if it.nodes.apply_nodes(update.clone()) {
                    it.rebalancing.touch();
                }
                it.images.apply_nodes(update);
            }),
            Topic::WorkerJobs => {
                let feed = Feed::worker_jobs(api, workers);
                self.follow(topic, feed, |it, update| it.images.apply_jobs(update));
            }
            Topic::WorkerPods => {
                let feed = Feed::worker_pods(api, workers);
                self.follow(topic, feed, |it, update| it.images.apply_pods(update));
            }
            Topic::Storage(kind) => {
                let feed = Feed::storage(api, kind);
                self.follow(topic, feed, move |it, update| {
                    it.rebalancing.touch();
                    it.nodes.apply_storage(kind.part(), update)
                });
            }
        }
    }
}
