//! Cluster API and Karpenter, whose machines are Kubernetes objects.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use serde_json::json;
use sexton_api::wire::{
    self, CLUSTER_API_GROUP, DELETE_MACHINE, KARPENTER_GROUP, KARPENTER_V1, MachineObject,
    NodePoolObject, ProviderObjects,
};
use sexton_core::node::{Answer, Inventory, Platform, Request, Resize, Shrink, Target};
use sexton_core::text::Text;

use super::{Call, LaunchOrder, Order, Provider, Providers, delete_options, either, living};
use crate::client::paths::collection_path;
use crate::client::unless;
use crate::{Api, ApiError};

/// The value of the mark, which tells Sexton's from another's.
const OWN_MARK: &str = "sexton";

/// The cluster that the machines are in.
pub(super) struct Machines(Api);

impl Machines {
    pub(super) async fn open(providers: &Providers, platform: &Platform) -> Result<Self, ApiError> {
        match platform {
            Platform::ClusterApi { kubeconfig: Some(secret), .. } => {
                providers.cluster_in(secret).await.map(Self)
            }
            _ => Ok(Self(providers.api.clone())),
        }
    }

    /// Groups are read before their Machines, so that none is judged on Machines older than it.
    pub(super) async fn inventory(&self, platform: &Platform) -> Result<Inventory, ApiError> {
        let (group, versions, kinds, namespace): (_, &[_], &[_], _) = match platform {
            Platform::ClusterApi { namespace, .. } => (
                CLUSTER_API_GROUP,
                &["v1beta2", "v1beta1"],
                &["MachineDeployment", "MachineSet", "Machine"],
                namespace.as_deref(),
            ),
            _ => (KARPENTER_GROUP, &["v1", "v1beta1"], &["NodeClaim"], None),
        };
        let served: APIGroup =
            self.0.find_if_served(&format!("/apis/{group}")).await?.unwrap_or_default();

        let version =
            versions.iter().find(|known| served.versions.iter().any(|it| it.version == **known));
        let version = version.ok_or_else(|| {
            ApiError::Unusable(format!(
                "the cluster does not serve {group} in {}",
                versions.join(" or ")
            ))
        })?;
        let (api_version, mut objects) = (format!("{group}/{version}"), ProviderObjects::default());
        let path = |kind| collection_path(&api_version, namespace, &wire::plural_of(kind));
        for kind in kinds {
            self.0.list(&path(kind), |object| objects.machines.push(object)).await?;
        }
        if *platform != Platform::Karpenter {
            // Cluster API has had them since v1.9.
            unless(
                404,
                self.0.list(&path("MachineDrainRule"), |it| objects.drain_rules.push(it)).await,
            )?;
        } else if api_version == KARPENTER_V1 {
            objects.node_pools = Some(self.node_pools(&path("NodePool")).await?);
        } else {
            objects.node_pools = Some(Err(format!("that takes {KARPENTER_V1}").into()));
        }
        Ok(objects.inventory(platform))
    }

    /// Nodes can be retired without them, so a lack of rights is only the inner error.
    async fn node_pools(&self, path: &str) -> Result<Result<Vec<NodePoolObject>, Text>, ApiError> {
        let mut all = Vec::new();
        match unless(404, self.0.list(path, |it| all.push(it)).await) {
            Err(error) if error.code() == Some(403) => Ok(Err(error.to_string().into())),
            listed => listed.map(|_| Ok(all)),
        }
    }

    /// The machine and its group, if the machine has yet to be taken.
    async fn untaken(&self, target: &Target) -> Result<(MachineObject, MachineObject), Answer> {
        // In this order: a group that is seen lowered was lowered after any mark that is seen then.
        let group = match &target.shrink {
            Some(shrink) => living(&self.0, &shrink.path, &shrink.uid).await?.unwrap_or_default(),
            None => MachineObject::default(),
        };
        let machine = living(&self.0, &target.path, &target.uid).await?.ok_or(Answer::Taken)?;
        let is_lowered = |it: &Shrink| group.spec.replicas.is_some_and(|now| now <= it.replicas);
        if is_marked(&machine) && target.shrink.as_ref().is_some_and(is_lowered) {
            return Err(Answer::Taken);
        }
        Ok((machine, group))
    }

    /// The mark and the new size are two writes. Whatever stops between them, the mark comes off.
    async fn shrink(
        &self,
        call: &Call,
        target: &Target,
        shrink: &Shrink,
        is_unchanged: fn(&MachineObject) -> bool,
    ) -> Result<Answer, Answer> {
        let (machine, group) = self.untaken(target).await?;
        let writes = async {
            if group.metadata.generation != shrink.generation || !is_unchanged(&machine) {
                return Err(Answer::Changed);
            }
            if !is_marked(&machine) {
                self.mark(call, target, &machine, Some(OWN_MARK)).await?;
            }
            self.scale(call, &shrink.path, &group, shrink.replicas).await
        };
        match writes.await {
            Ok(()) => Ok(Answer::Taken),
            Err(unknown @ Answer::Unknown(_)) => Err(unknown),
            Err(failure) => match either(self.unmark(call, target).await) {
                Answer::Withdrawn => Err(failure),
                Answer::Failed(why) => Err(Answer::Unknown(why)),
                answer => Ok(answer),
            },
        }
    }

    async fn scale(
        &self,
        call: &Call,
        path: &str,
        group: &MachineObject,
        replicas: u32,
    ) -> Result<(), Answer> {
        let metadata = json!({"resourceVersion": group.metadata.resource_version});
        let scale = json!({"metadata": metadata, "spec": {"replicas": replicas}});
        call.write(&self.0, Method::PATCH, &format!("{path}/scale"), &scale).await
    }

    /// Only a request that may have been sent before can be what has changed the group since.
    async fn resize(&self, call: &Call, resize: &Resize) -> Result<Answer, Answer> {
        let Resize { path, uid, generation, from, to, .. } = resize;
        let group: MachineObject = living(&self.0, path, uid).await?.ok_or(Answer::Changed)?;
        if group.metadata.generation == *generation {
            return self.scale(call, path, &group, *to).await.map(|()| Answer::Taken);
        }
        let size = group.spec.replicas.unwrap_or(0);
        let has_landed = if to > from { size >= *to } else { size <= *to };
        Ok(if has_landed && call.was_in_doubt { Answer::Taken } else { Answer::Changed })
    }

    pub(super) async fn launch(&self, LaunchOrder { request, call, .. }: &LaunchOrder) -> Answer {
        either(match request {
            Request::Resize(resize) => self.resize(call, resize).await,
            Request::Discard(target) if let Some(shrink) = &target.shrink => {
                let has_no_node = |machine: &MachineObject| machine.status.node_ref.is_none();
                self.shrink(call, target, shrink, has_no_node).await
            }
            Request::Discard(_) | Request::Start | Request::Stop => Err(Answer::Changed),
        })
    }

    async fn unmark(&self, call: &Call, target: &Target) -> Result<Answer, Answer> {
        let (machine, _) = self.untaken(target).await?;
        if machine.metadata.annotation(DELETE_MACHINE) == Some(OWN_MARK) {
            let unmarked = self.mark(call, target, &machine, None).await;
            unmarked.map_err(|_| {
                Answer::Unknown(format!("cannot take {DELETE_MACHINE} off its Machine"))
            })?;
        }
        Ok(Answer::Withdrawn)
    }

    async fn mark(
        &self,
        call: &Call,
        target: &Target,
        machine: &MachineObject,
        mark: Option<&str>,
    ) -> Result<(), Answer> {
        let version = &machine.metadata.resource_version;
        let metadata = json!({"uid": target.uid, "resourceVersion": version, "annotations": {DELETE_MACHINE: mark}});
        call.write(&self.0, Method::PATCH, &target.path, &json!({"metadata": metadata})).await
    }
}

fn is_marked(machine: &MachineObject) -> bool {
    machine.metadata.annotation(DELETE_MACHINE).is_some()
}

impl Provider for Machines {
    async fn release(&self, order: &Order) -> Answer {
        let release = async {
            let target = order.retirement.target.as_ref().ok_or(Answer::Changed)?;
            if let Some(shrink) = &target.shrink {
                return self.shrink(&order.call, target, shrink, |_| true).await;
            }
            let (machine, _) = self.untaken(target).await?;
            let options = delete_options(&target.uid, &machine.metadata.resource_version);
            order.call.write(&self.0, Method::DELETE, &target.path, &options).await?;
            Ok(Answer::Taken)
        };
        either(release.await)
    }

    async fn withdraw(&self, order: &Order) -> Answer {
        match &order.retirement.target {
            Some(target) => either(self.unmark(&order.call, target).await),
            None => Answer::Withdrawn,
        }
    }
}
