//! A fresh read of one node, its pods and the pause, which proves that the cache is not behind.

use std::time::Duration;

use sexton_api::wire::{Lean, List};
use sexton_core::fit::Fleet;
use sexton_core::model::{Cluster, PodKey};
use sexton_core::node::{NodeLedger, Retirement};
use sexton_core::text::Text;
use tokio::time::Instant;

use crate::client::is_older;
use crate::client::paths::{node_path, pods_on};
use crate::state::store::{Store, StoreError};
use crate::watch::METADATA_LIST;
use crate::{Api, ApiError, NodeView};

/// How long a look, or a provider's inventory, counts as fresh.
pub(super) const FRESH_FOR: Duration = Duration::from_secs(5);

/// An object's UID and `resourceVersion`.
type Version = (Text, Text);

pub(super) struct Look {
    taken: Instant,
    /// `None` if it is gone.
    node: Option<Version>,
    pods: Vec<(PodKey, Version)>,
    is_paused: bool,
}

fn version(Lean { metadata, .. }: Lean) -> Version {
    (metadata.uid, metadata.resource_version)
}

/// Whether the stored ledger has this drain, at this stage.
pub(super) async fn is_on_record(
    api: &Api,
    state_namespace: &str,
    drain: &Retirement,
) -> Result<bool, ApiError> {
    let is_it =
        |it: &Retirement| (&it.uid, it.began, it.stage) == (&drain.uid, drain.began, drain.stage);
    match Store::<NodeLedger>::new(api, state_namespace).load().await {
        Ok(ledger) => Ok(ledger.retirements().iter().any(is_it)),
        Err(StoreError::Api(error)) => Err(error),
        Err(error) => Err(ApiError::Unusable(error.to_string())),
    }
}

impl Look {
    pub(super) async fn take(
        api: &Api,
        state_namespace: &str,
        Retirement { node: name, uid, .. }: &Retirement,
    ) -> Result<Self, ApiError> {
        let node = api.find(&node_path(name)).await?.map(version);
        let node = node.filter(|(found, _)| found == uid);
        let list: List = api.get_as(&pods_on(name), METADATA_LIST).await?;
        let pods = list.into_items().into_iter().map(|pod| {
            (
                PodKey {
                    namespace: pod.metadata.namespace.clone(),
                    name: pod.metadata.name.clone(),
                },
                version(pod),
            )
        });
        let pause = NodeView::new(api.clone(), name, state_namespace).pause().await?;
        let is_paused = pause.is_some_and(|pause| pause.holds_at(api.clock.now()));
        Ok(Self { taken: Instant::now(), node, pods: pods.collect(), is_paused })
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.taken.elapsed() < FRESH_FOR
    }

    /// Whether the cache has all that this saw, or newer. Pods that only the cache has do no harm.
    pub(super) fn is_in(&self, retirement: &Retirement, fleet: &Fleet, cluster: &Cluster) -> bool {
        let has_pod = |(key, (uid, version)): &(PodKey, Version)| {
            cluster
                .pod(key)
                .is_some_and(|it| it.uid == *uid && !is_older(&it.resource_version, version))
        };
        match (&self.node, retirement.node_in(fleet)) {
            (Some((_, version)), Some(cached)) => {
                let is_over = !retirement.stage.is_underway();
                !is_older(&cached.resource_version, version)
                    && (is_over || !self.is_paused && self.pods.iter().all(has_pod))
            }
            (seen, cached) => seen.is_none() && cached.is_none(),
        }
    }
}
