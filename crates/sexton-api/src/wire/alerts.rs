//! What Prometheus and Alertmanager answer.

use std::collections::BTreeMap;

use serde::Deserialize;
use sexton_core::model::Labels;
use sexton_core::text::{Text, shorten};
use sexton_core::time::Time;

#[derive(Debug, thiserror::Error)]
pub enum AlertsError {
    #[error("the answer is not a Prometheus's or an Alertmanager's")]
    Unreadable(#[from] serde_json::Error),
    #[error("the answer may lack some: {0}")]
    Partial(String),
}

/// When an Alertmanager started, from its `/api/v2/status`.
pub fn decode_alertmanager_start(json: &[u8]) -> Result<Time, AlertsError> {
    #[derive(Deserialize)]
    struct Status {
        uptime: Time,
    }
    Ok(serde_json::from_slice::<Status>(json)?.uptime)
}

/// The labels of each alert in its `/api/v2/alerts`.
pub fn decode_alertmanager_alerts(json: &[u8]) -> Result<Vec<Labels>, AlertsError> {
    #[derive(Deserialize)]
    struct Alert {
        labels: BTreeMap<Text, Text>,
    }
    Ok(serde_json::from_slice::<Vec<Alert>>(json)?.into_iter().map(|it| it.labels.into()).collect())
}

/// The labels of each series in the answer to an instant query.
pub fn decode_prometheus_series(json: &[u8]) -> Result<Vec<Labels>, AlertsError> {
    #[derive(Deserialize)]
    struct Answer {
        data: Data,
        /// Thanos and its like say here that a store did not answer.
        #[serde(default)]
        warnings: Vec<String>,
    }
    #[derive(Deserialize)]
    struct Data {
        result: Vec<Series>,
    }
    #[derive(Deserialize)]
    struct Series {
        metric: BTreeMap<Text, Text>,
    }
    let Answer { data, warnings } = serde_json::from_slice(json)?;
    match warnings.first() {
        Some(warning) => Err(AlertsError::Partial(shorten(warning))),
        None => Ok(data.result.into_iter().map(|it| it.metric.into()).collect()),
    }
}
