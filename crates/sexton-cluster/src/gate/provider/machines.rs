//! Cluster API and Karpenter, whose machines are Kubernetes objects.

use http::Method;
use serde_json::{Value, json};
use sexton_api::wire::{self, CLUSTER_API_GROUP, DELETE_MACHINE, KARPENTER_GROUP};
use sexton_core::node::{Answer, Inventory, Platform, Shrink, Target};

use super::{Order, Provider, Providers, delete_options, either, living};
use crate::api::collection_path;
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
            Platform::Karpenter => (KARPENTER_GROUP, &["v1", "v1beta1"], &["NodeClaim"], None),
        };
        let discovered = self.0.get(&format!("/apis/{group}")).await;
        let served = discovered.or_else(|error| {
            if error.code() == Some(404) { Ok(Value::Null) } else { Err(error) }
        })?;
        let mut served = served["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| &it["version"])
            .collect::<Vec<_>>();
        served.retain(|it| it.is_string());
        let version = versions.iter().find(|known| served.iter().any(|it| it == known));
        let version = version.ok_or_else(|| {
            ApiError::Unusable(format!(
                "the cluster does not serve {group} in {}",
                versions.join(" or ")
            ))
        })?;
        let (api_version, mut objects) = (format!("{group}/{version}"), Vec::new());
        for kind in kinds {
            let path = collection_path(&api_version, namespace, &(kind.to_lowercase() + "s"));
            self.list(&path, &mut objects).await?;
        }
        Ok(wire::decode_inventory(platform, &objects))
    }

    async fn list(&self, path: &str, objects: &mut Vec<Value>) -> Result<(), ApiError> {
        let mut token = String::new();
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("continue", &token)
                .finish();
            let mut page = self.0.get(&format!("{path}?limit=200&{query}")).await?;
            for mut object in page["items"].as_array_mut().map(std::mem::take).unwrap_or_default() {
                // The bulk of each, and of no use here.
                for bulk in ["/metadata/managedFields", "/status/deprecated", "/spec/template"] {
                    object.pointer_mut(bulk).map(Value::take);
                }
                for list in ["/status/conditions", "/status/v1beta2/conditions"] {
                    if let Some(Value::Array(conditions)) = object.pointer_mut(list) {
                        conditions.retain(|it| it["type"] == "Paused");
                    }
                }
                objects.push(object);
            }
            token = page["metadata"]["continue"].as_str().unwrap_or_default().into();
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    /// The machine and its group, if the machine has yet to be taken.
    async fn untaken(&self, target: &Target) -> Result<(Value, Value), Answer> {
        // In this order: a group that is seen lowered was lowered after any mark that is seen then.
        let group = match &target.shrink {
            Some(shrink) => living(&self.0, &shrink.path, &shrink.uid).await?.unwrap_or_default(),
            None => Value::Null,
        };
        let machine = living(&self.0, &target.path, &target.uid).await?.ok_or(Answer::Taken)?;
        let is_lowered = |it: &Shrink| {
            group["spec"]["replicas"].as_u64().is_some_and(|now| now <= it.replicas.into())
        };
        if is_marked(&machine) && target.shrink.as_ref().is_some_and(is_lowered) {
            return Err(Answer::Taken);
        }
        Ok((machine, group))
    }

    /// The mark and the new size are two writes. Whatever stops between them, the mark comes off.
    async fn shrink(
        &self,
        order: &Order,
        target: &Target,
        shrink: &Shrink,
    ) -> Result<Answer, Answer> {
        let (machine, group) = self.untaken(target).await?;
        let writes = async {
            if group["metadata"]["generation"] != shrink.generation {
                return Err(Answer::Changed);
            }
            if !is_marked(&machine) {
                self.mark(order, target, &machine, Some(OWN_MARK)).await?;
            }
            let metadata = json!({"resourceVersion": group["metadata"]["resourceVersion"]});
            let scale = json!({"metadata": metadata, "spec": {"replicas": shrink.replicas}});
            order.write(&self.0, Method::PATCH, &format!("{}/scale", shrink.path), &scale).await
        };
        match writes.await {
            Ok(()) => Ok(Answer::Taken),
            Err(unknown @ Answer::Unknown(_)) => Err(unknown),
            Err(failure) => match self.withdraw(order).await {
                Answer::Withdrawn => Err(failure),
                Answer::Failed(why) => Err(Answer::Unknown(why)),
                answer => Ok(answer),
            },
        }
    }

    async fn mark(
        &self,
        order: &Order,
        target: &Target,
        machine: &Value,
        mark: Option<&str>,
    ) -> Result<(), Answer> {
        let version = &machine["metadata"]["resourceVersion"];
        let metadata = json!({"uid": target.uid, "resourceVersion": version, "annotations": {DELETE_MACHINE: mark}});
        order.write(&self.0, Method::PATCH, &target.path, &json!({"metadata": metadata})).await
    }
}

fn is_marked(machine: &Value) -> bool {
    !machine["metadata"]["annotations"][DELETE_MACHINE].is_null()
}

impl Provider for Machines {
    async fn release(&self, order: &Order) -> Answer {
        let release = async {
            let target = order.retirement.target.as_ref().ok_or(Answer::Changed)?;
            if let Some(shrink) = &target.shrink {
                return self.shrink(order, target, shrink).await;
            }
            let (machine, _) = self.untaken(target).await?;
            let options = delete_options(&target.uid, &machine["metadata"]["resourceVersion"]);
            order.write(&self.0, Method::DELETE, &target.path, &options).await?;
            Ok(Answer::Taken)
        };
        either(release.await)
    }

    async fn withdraw(&self, order: &Order) -> Answer {
        let withdraw = async {
            let target = order.retirement.target.as_ref().ok_or(Answer::Withdrawn)?;
            let (machine, _) = self.untaken(target).await?;
            if machine["metadata"]["annotations"][DELETE_MACHINE] == OWN_MARK {
                let unmarked = self.mark(order, target, &machine, None).await;
                unmarked.map_err(|_| {
                    Answer::Unknown(format!("cannot take {DELETE_MACHINE} off its Machine"))
                })?;
            }
            Ok(Answer::Withdrawn)
        };
        either(withdraw.await)
    }
}
