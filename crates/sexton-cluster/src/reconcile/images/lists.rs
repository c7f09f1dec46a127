//! Serving Eraser's ImageList: an ImagePolicy for each generation of it, and that run's counts in its status.
//!
//! Every replica does this. A policy has a name that any would choose, and is never changed.

use std::convert::{Infallible, identity};
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use sexton_api::API_VERSION;
use sexton_api::resource::{Kind, image_run};
use sexton_compat::import::image_list::{self, EraserError, LIST_NAME, Translation};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::client::paths::collection_path;
use crate::client::{unless, unless_gone};
use crate::watch::{Collection, Feed, Progress, Update};
use crate::{Api, ApiError};

const VERSION: &str = "eraser.sh/v1";
const LABEL: &str = "sexton.dev/imagelist";
const RETRY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
enum ListError {
    #[error("{0}{hint}", hint = if .0.code() == Some(403) { "; is `sexton manifests --with-images --with-eraser` applied?" } else { "" })]
    Api(#[from] ApiError),
    #[error(transparent)]
    Eraser(#[from] EraserError),
}

fn lists() -> String {
    collection_path(VERSION, None, "imagelists")
}

fn policies() -> String {
    collection_path(API_VERSION, None, Kind::ImagePolicy.plural())
}

/// Goes on for as long as it is polled. `namespace` has Eraser's configuration and exclusions.
pub async fn serve_image_lists(api: Api, namespace: String) -> Infallible {
    let (sender, mut updates) = mpsc::channel(16);
    let mut feeds = JoinSet::new();
    let watched = [
        Collection::Listed(lists(), None).named(LIST_NAME),
        Collection::Listed(policies(), None).labelled(LABEL),
    ];
    for collection in watched {
        // What is acted on is read afresh.
        feeds.spawn(Feed::changes(&api, collection).follow(
            sender.clone(),
            identity,
            Progress::default(),
        ));
    }
    let (mut trouble, mut is_running) = (None, false);
    loop {
        let patience = if trouble.is_some() || is_running { RETRY } else { Duration::MAX };
        let next = timeout(patience, updates.recv()).await;
        if matches!(next, Ok(Some(Update::Listing | Update::Page(_)))) {
            continue;
        }
        let tended = tend(&api, &namespace).await;
        is_running = matches!(tended, Ok(true));
        let latest = tended.err().map(|error| error.to_string());
        if let Some(error) = latest.as_ref().filter(|_| latest != trouble) {
            tracing::error!(error, "cannot serve the ImageList");
        }
        trouble = latest;
    }
}

/// Returns whether a run for the list has yet to end.
async fn tend(api: &Api, namespace: &str) -> Result<bool, ListError> {
    // Before the list is read, so that none of these is of a later generation.
    let made: Value = api.get(&format!("{}?labelSelector={LABEL}", policies())).await?;
    let list = api.find_if_served(&format!("{}/{LIST_NAME}", lists())).await?;
    let name = list.as_ref().map(policy_name);
    let mut current = None;
    for policy in made["items"].as_array().into_iter().flatten() {
        let own = policy["metadata"]["name"].as_str().unwrap_or_default();
        if name.as_deref() == Some(own) {
            current = Some(policy);
        } else {
            delete(api, policy).await?;
        }
    }
    match (list, current) {
        (None, _) => Ok(false),
        (Some(list), None) => begin(api, &list, namespace).await.map(|()| true),
        (Some(list), Some(policy)) if has_ended(policy) => {
            report(api, &list, policy).await?;
            Ok(false)
        }
        // A run can wait for days. An exclusion that is added meanwhile makes it begin again.
        (Some(list), Some(policy)) => {
            let fresh = translation(api, &list, namespace).await?.ok();
            let is_same = |it: Translation| {
                ["keep", "nodes"].iter().all(|key| it.spec[key] == policy["spec"][key])
            };
            if !fresh.is_some_and(is_same) {
                delete(api, policy).await?;
            }
            Ok(true)
        }
    }
}

async fn delete(api: &Api, policy: &Value) -> Result<(), ApiError> {
    let (name, uid) = (policy["metadata"]["name"].as_str(), &policy["metadata"]["uid"]);
    let path = format!("{}/{}", policies(), name.unwrap_or_default());
    let options = json!({"preconditions": {"uid": uid}});
    unless_gone(api.write_unread(Method::DELETE, &path, &options).await).map(drop)
}

fn has_ended(policy: &Value) -> bool {
    ["Succeeded", "Failed", "NoNodes"].iter().any(|it| policy["status"]["lastRun"]["phase"] == *it)
}

fn policy_name(list: &Value) -> String {
    let uid = list["metadata"]["uid"].as_str().and_then(|it| it.split('-').next());
    format!("{LIST_NAME}-{}-{}", uid.unwrap_or_default(), list["metadata"]["generation"])
}

async fn translation(
    api: &Api,
    list: &Value,
    namespace: &str,
) -> Result<Result<Translation, EraserError>, ApiError> {
    let mut config_maps = Vec::new();
    let keep = |it: Value| {
        config_maps
            .push(json!({"kind": "ConfigMap", "metadata": it["metadata"], "data": it["data"]}))
    };
    api.list(&collection_path("v1", Some(namespace), "configmaps"), keep).await?;
    Ok(image_list::translate(list, config_maps))
}

async fn begin(api: &Api, list: &Value, namespace: &str) -> Result<(), ListError> {
    let (Translation { spec, warnings }, name) =
        (translation(api, list, namespace).await??, policy_name(list));
    let owner = json!({"apiVersion": VERSION, "kind": "ImageList", "name": LIST_NAME, "uid": list["metadata"]["uid"]});
    let metadata = json!({"name": name, "labels": {LABEL: LIST_NAME}, "ownerReferences": [owner]});
    let policy = json!({"apiVersion": API_VERSION, "kind": Kind::ImagePolicy.as_str(), "metadata": metadata, "spec": spec});
    if unless(409, api.write_unread(Method::POST, &policies(), &policy).await)?.is_some() {
        tracing::info!(policy = name, "serving the ImageList");
        for warning in warnings {
            tracing::warn!(policy = name, warning, "the ImageList has a warning");
        }
    }
    Ok(())
}

/// As with Eraser, the status is that of the last run that ended.
async fn report(api: &Api, list: &Value, policy: &Value) -> Result<(), ApiError> {
    let Some(run) = policy["status"]["lastRun"]["name"].as_str() else { return Ok(()) };
    let path = format!("{}/{run}", collection_path(API_VERSION, None, image_run::PLURAL));
    let Some(run) = api.find::<Value>(&path).await? else { return Ok(()) };
    let count = |key| run["status"]["counts"][key].as_u64().unwrap_or(0);
    let status = json!({"failed": count("failed"), "skipped": count("skipped"), "success": count("succeeded"), "timestamp": run["status"]["completionTime"]});
    if list["status"] != status {
        let patch = json!({"metadata": {"resourceVersion": list["metadata"]["resourceVersion"]}, "status": status});
        unless(
            409,
            api.write_unread(Method::PATCH, &format!("{}/{LIST_NAME}/status", lists()), &patch)
                .await,
        )?;
    }
    Ok(())
}
