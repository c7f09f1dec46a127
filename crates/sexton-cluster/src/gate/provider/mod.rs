//! The only requests in Sexton that remove or launch a node. Each is recorded in the ledger before it is sent.

mod autoscaler;
mod aws;
mod machines;
mod node;
mod node_claims;
mod repeat;
mod secret;
mod webhook;

use std::sync::Arc;

use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sexton_api::wire::Lean;
use sexton_api::wire::aws::{NodeNames, instance_id};
use sexton_core::fit::Fleet;
use sexton_core::model::Node;
use sexton_core::node::{
    self as core, Answer, Inventory, InventorySource, Launch, NodePolicy, Platform, Request,
    Retirement,
};

use self::aws::Groups;
use self::machines::Machines;
use self::node::{Cordon, DeleteNode};
pub(crate) use self::repeat::{Accepted, Variation};
use self::webhook::Caller;
use super::send::delete_options;
use crate::state::ledger_store::Permit;
use crate::{Api, ApiError};

/// Who takes a drained node away. Both calls may be repeated, by any process, at any point.
trait Provider {
    /// Has the node taken away, once however often it is asked.
    async fn release(&self, order: &Order) -> Answer;

    /// Says whether an earlier request took effect and, if it did not, removes every trace of it.
    async fn withdraw(&self, order: &Order) -> Answer;
}

#[derive(Clone)]
pub(crate) struct Order {
    /// As it was recorded for this call.
    pub(crate) retirement: Retirement,
    /// As it was judged.
    pub(crate) node: Arc<Node>,
    pub(crate) provider: core::Provider,
    pub(crate) withdraws: bool,
    pub(crate) call: Call,
}

/// One call to a provider about launches. Those that raise a group together share it.
#[derive(Clone)]
pub(crate) struct LaunchOrder {
    /// As they were recorded for this call.
    pub(crate) launches: Vec<Launch>,
    pub(crate) provider: core::Provider,
    pub(crate) request: Request,
    pub(crate) call: Call,
}

/// What every call has on record.
#[derive(Clone)]
pub(crate) struct Call {
    /// An earlier call may have taken effect.
    pub(crate) was_in_doubt: bool,
    pub(crate) permit: Permit,
}

#[derive(Clone)]
pub(crate) struct Providers {
    pub(crate) api: Api,
    /// Where their Secrets are.
    pub(crate) namespace: Arc<str>,
    /// The cluster's nodes that are instances of EC2, if any policy is for those.
    instances: Arc<NodeNames>,
    /// All its nodes, if any policy is for Cluster Autoscaler.
    nodes: Arc<[Arc<Node>]>,
}

impl Providers {
    pub(crate) fn new(api: &Api, namespace: &str) -> Self {
        Self {
            api: api.clone(),
            namespace: namespace.into(),
            instances: Arc::default(),
            nodes: Arc::default(),
        }
    }

    /// An account has other clusters' groups too, and only the nodes tell which are this one's.
    pub(crate) fn follow(&mut self, fleet: &Fleet, policies: &[Arc<NodePolicy>]) {
        let is_wanted = policies.iter().any(|it| it.provider.is_aws());
        let instances = fleet.nodes.values().take_while(|_| is_wanted).filter_map(|node| {
            let provider_id = node.provider_id.as_ref()?;
            Some((instance_id(provider_id)?.into(), (node.meta.name.clone(), provider_id.clone())))
        });
        self.instances = Arc::new(instances.collect());
        let has_an_autoscaler = policies.iter().any(|it| it.provider.is_autoscaler());
        self.nodes = fleet.nodes.values().take_while(|_| has_an_autoscaler).cloned().collect();
    }

    pub(crate) async fn call(&self, order: &Order) -> Answer {
        match &order.provider {
            core::Provider::Machines(Platform::ClusterAutoscaler(_)) => {
                Answer::Refused("Cluster Autoscaler takes no requests".into())
            }
            core::Provider::Machines(Platform::Aws(aws)) => match Groups::open(aws).await {
                Ok(groups) => order.put_to(&groups).await,
                Err(error) => Answer::Failed(error.to_string()),
            },
            core::Provider::Machines(platform) => match Machines::open(self, platform).await {
                Ok(machines) => order.put_to(&machines).await,
                Err(error) => Answer::Failed(error.to_string()),
            },
            core::Provider::Webhook(webhook) => {
                order.put_to(&Caller { providers: self, webhook }).await
            }
            core::Provider::DeleteNode => order.put_to(&DeleteNode(&self.api)).await,
            core::Provider::Cordon => order.put_to(&Cordon(&self.api)).await,
            core::Provider::None | core::Provider::Agent => {
                Answer::Refused("no provider takes a node that is to come back".into())
            }
        }
    }

    pub(crate) async fn launch(&self, order: &LaunchOrder) -> Answer {
        match &order.provider {
            core::Provider::Machines(Platform::Aws(aws)) => match Groups::open(aws).await {
                Ok(groups) => groups.launch(order, &self.instances).await,
                Err(error) => Answer::Failed(error.to_string()),
            },
            core::Provider::Machines(Platform::Karpenter) => {
                node_claims::launch(&self.api, order).await
            }
            core::Provider::Machines(platform) => match Machines::open(self, platform).await {
                Ok(machines) => machines.launch(order).await,
                Err(error) => Answer::Failed(error.to_string()),
            },
            core::Provider::Webhook(webhook) => {
                Caller { providers: self, webhook }.launch(order).await
            }
            other => Answer::Refused(format!("the provider {} launches nothing", other.name())),
        }
    }

    pub(crate) async fn inventory(&self, source: &InventorySource) -> Result<Inventory, ApiError> {
        match source {
            InventorySource::Machines(Platform::Aws(aws)) => {
                let read = async {
                    crate::aws::Client::of(aws.region.as_ref())
                        .await?
                        .inventory(&aws.tags, &self.instances, self.api.clock.now())
                        .await
                };
                Ok(Box::pin(read).await?)
            }
            InventorySource::Machines(Platform::ClusterAutoscaler(it)) => {
                autoscaler::inventory(&self.api, it, &self.nodes).await
            }
            InventorySource::Machines(platform) => {
                Machines::open(self, platform).await?.inventory(platform).await
            }
            InventorySource::Token { secret, url } => {
                self.api.token(&self.namespace, secret, url).await.map(|_| Inventory::default())
            }
            InventorySource::Offerings(webhook) => {
                let offerings = Caller { providers: self, webhook }.offerings().await?;
                Ok(Inventory { offerings, ..Inventory::default() })
            }
        }
    }
}

impl Order {
    async fn put_to(&self, provider: &impl Provider) -> Answer {
        if self.withdraws { provider.withdraw(self).await } else { provider.release(self).await }
    }
}

impl Call {
    fn check(&self) -> Result<(), Answer> {
        if self.permit.is_outdated() {
            return Err(Answer::Failed("what the call rested on may have changed".into()));
        }
        if self.permit.has_expired() {
            return Err(Answer::Failed("the call grew too old to make".into()));
        }
        Ok(())
    }

    /// Sends one write, and says what its failure means.
    async fn write(
        &self,
        api: &Api,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(), Answer> {
        self.check()?;
        api.write_unread(method, path, body).await.map_err(|error| match error.code() {
            Some(404) if error.is_gone() => Answer::Changed,
            Some(409) => Answer::Changed,
            Some(401 | 404 | 429) => Answer::Failed(error.to_string()),
            Some(400..=407 | 410..=499) => Answer::Refused(error.to_string()),
            _ => Answer::Unknown(error.to_string()),
        })
    }
}

/// The object at `path`, unless it is gone, is being deleted, or is another of the same name.
async fn living<Spec: DeserializeOwned + Default, Status: DeserializeOwned + Default>(
    api: &Api,
    path: &str,
    uid: &str,
) -> Result<Option<Lean<Spec, Status>>, Answer> {
    let found = api.find(path).await.map_err(|error| Answer::Failed(error.to_string()))?;
    Ok(found.filter(|it: &Lean<_, _>| {
        it.metadata.uid == uid && it.metadata.deletion_timestamp.is_none()
    }))
}

/// Most steps end a call early, so its answer is as often an `Err` as an `Ok`.
fn either((Ok(answer) | Err(answer)): Result<Answer, Answer>) -> Answer {
    answer
}
