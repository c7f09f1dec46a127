//! Reading what nodes and pods use.

use sexton_api::wire::{METRICS_VERSION, MetricsObject};
use sexton_core::model::Metrics;

use crate::Api;

/// What cannot be read is missing, with the cause beside it.
pub(crate) async fn read_metrics(api: &Api, with_pods: bool) -> Metrics {
    let mut metrics = Metrics::default();
    for plural in ["nodes"].into_iter().chain(with_pods.then_some("pods")) {
        let path = format!("/apis/{METRICS_VERSION}/{plural}");
        if let Err(error) = api.list(&path, |it: MetricsObject| it.add_to(&mut metrics)).await {
            let is_absent = error.code() == Some(404);
            metrics.failure = Some(if is_absent {
                "the cluster has no metrics API, such as metrics-server".into()
            } else {
                error.to_string().into()
            });
            break;
        }
    }
    metrics
}
