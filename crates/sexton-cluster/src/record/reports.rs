//! Writing NamespaceReports, in the background.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::Method;
use serde_json::Value;
use sexton_api::API_VERSION;
use sexton_api::report::{Policies, Report};
use sexton_api::resource::REPORTS;
use sexton_core::history::{History, Removal};
use sexton_core::text::Text;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use crate::client::paths::collection_path;
use crate::{Api, ApiError};

/// Of a namespace's dead pods, and as much again for the rest.
const MOST_BYTES: usize = 60_000;
const BYTES_PER_SECOND: u64 = 200_000;
const LEAST_REST: Duration = Duration::from_secs(1);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);
const AT_ONCE: usize = 4;

pub(crate) fn report_path<T: Report>(namespace: &str) -> String {
    format!("{}/{}", collection_path(API_VERSION, Some(namespace), REPORTS), T::NAME)
}

/// A namespace that is going takes no report, and needs none.
async fn create(api: &Api, namespace: &str, object: &Value) -> Result<(), ApiError> {
    match api
        .write_unread(Method::POST, &collection_path(API_VERSION, Some(namespace), REPORTS), object)
        .await
    {
        Err(ApiError::Status { is_terminating: true, .. } | ApiError::Status { code: 404, .. }) => {
            Ok(())
        }
        created => created,
    }
}

pub(crate) async fn publish(
    api: &Api,
    namespace: &str,
    policies: &Policies,
) -> Result<(), ApiError> {
    let object = policies.to_object(namespace);
    match api.write_unread(Method::PATCH, &report_path::<Policies>(namespace), &object).await {
        Err(error) if error.is_gone() => create(api, namespace, &object).await,
        patched => patched,
    }
}

/// Adds to a namespace's history by a checked write, and gives how many bytes that took.
async fn append(api: &Api, namespace: &str, latest: &History) -> Result<usize, ApiError> {
    let path = report_path::<History>(namespace);
    let stored: Option<Value> = api.find(&path).await?;
    let mut history = stored
        .as_ref()
        .map(History::from_object)
        .transpose()
        .map_err(ApiError::unreadable)?
        .unwrap_or_default();
    history.add_within(MOST_BYTES, latest.removals().rev().cloned());
    let mut object = history.to_object(namespace);
    if let Some(mut stored) = stored {
        object["metadata"] = stored["metadata"].take();
        api.write_unread(Method::PUT, &path, &object).await?;
    } else {
        create(api, namespace, &object).await?;
    }
    Ok(object.to_string().len())
}

/// Goes on until the channel is closed, and then writes what is left.
pub(super) async fn write_histories(api: Api, mut removals: UnboundedReceiver<Removal>) {
    let mut unwritten: BTreeMap<Text, Vec<Removal>> = BTreeMap::new();
    let (mut rests_until, mut is_open, mut has_warned) = (Instant::now(), true, false);
    while is_open {
        tokio::select! {
            biased;
            () = sleep_until(rests_until), if !unwritten.is_empty() => {}
            next = removals.recv() => match next {
                Some(removal) => {
                    unwritten.entry(removal.namespace.clone().unwrap_or_default()).or_default().push(removal);
                    continue;
                }
                None => is_open = false,
            }
        }
        let writes = stream::iter(std::mem::take(&mut unwritten)).map(|(namespace, removals)| {
            let (api, mut latest) = (api.clone(), History::default());
            latest.add_within(MOST_BYTES, removals);
            async move { (append(&api, &namespace, &latest).await, namespace, latest) }
        });
        let (mut bytes, mut rest) = (0, LEAST_REST);
        for (written, namespace, latest) in
            writes.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await
        {
            match written {
                Ok(size) => bytes += size as u64,
                // Without the CRD or the right, only the cluster's own history is kept.
                Err(error) if error.is_denied_or_absent() => rest = REST_AFTER_FAILURE,
                Err(error) => {
                    if error.code() != Some(409) {
                        rest = REST_AFTER_FAILURE;
                        if !std::mem::replace(&mut has_warned, true) {
                            tracing::warn!(%namespace, %error, "cannot write a namespace's history");
                        }
                    }
                    unwritten.insert(namespace, latest.removals().rev().cloned().collect());
                }
            }
        }
        rests_until = Instant::now() + rest.max(Duration::from_secs(bytes / BYTES_PER_SECOND));
    }
}
