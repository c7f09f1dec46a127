//! Launching through Karpenter, which starts a machine for any NodeClaim of one of its NodePools.

use http::Method;
use sexton_api::wire::{self, KARPENTER_V1, Lean, MachineObject, NodePoolObject};
use sexton_core::node::{Answer, Launch, NODE_POOL_LABEL, Request};

use super::{Call, LaunchOrder, delete_options, either};
use crate::client::paths::collection_path;
use crate::{Api, ApiError};

pub(super) async fn launch(
    api: &Api,
    LaunchOrder { launches, request, call, .. }: &LaunchOrder,
) -> Answer {
    either(match (request, launches.as_slice()) {
        (Request::Start, [launch]) => start(api, call, launch).await,
        (Request::Stop, [launch]) => stop(api, call, launch).await,
        _ => Err(Answer::Changed),
    })
}

fn collection() -> String {
    collection_path(KARPENTER_V1, None, "nodeclaims")
}

fn path(launch: &Launch) -> String {
    format!("{}/{}", collection(), wire::node_claim_name(launch))
}

#[expect(clippy::needless_pass_by_value, reason = "it is for map_err")]
fn failed(error: ApiError) -> Answer {
    Answer::Failed(error.to_string())
}

async fn start(api: &Api, call: &Call, launch: &Launch) -> Result<Answer, Answer> {
    if call.was_in_doubt && api.find::<Lean>(&path(launch)).await.map_err(failed)?.is_some() {
        return Ok(Answer::Taken);
    }
    let name = launch.labels().get(NODE_POOL_LABEL).ok_or(Answer::Changed)?;
    let node_pools = collection_path(KARPENTER_V1, None, "nodepools");
    let node_pool: NodePoolObject =
        api.get(&format!("{node_pools}/{name}")).await.map_err(failed)?;
    let claim = wire::node_claim(&node_pool, launch).map_err(Answer::Failed)?;
    match call.write(api, Method::POST, &collection(), &claim).await {
        // Its name is the launch's, so one that exists already is this one.
        Ok(()) | Err(Answer::Changed) => Ok(Answer::Taken),
        Err(Answer::Refused(why)) => {
            Err(Answer::Refused(format!("{why}; is `sexton manifests --with-nodes` applied?")))
        }
        Err(other) => Err(other),
    }
}

async fn stop(api: &Api, call: &Call, launch: &Launch) -> Result<Answer, Answer> {
    let claim: Option<MachineObject> = api.find(&path(launch)).await.map_err(failed)?;
    let Some(Lean { metadata, status, .. }) =
        claim.filter(|it| it.metadata.deletion_timestamp.is_none())
    else {
        return Ok(Answer::Taken);
    };
    // Its node has registered after all, and may have pods.
    if status.node_name.is_some_and(|it| !it.is_empty()) {
        return Err(Answer::Changed);
    }
    let options = delete_options(&metadata.uid, &metadata.resource_version);
    call.write(api, Method::DELETE, &path(launch), &options).await.map(|()| Answer::Taken)
}
