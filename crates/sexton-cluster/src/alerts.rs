//! Reading the alerts that close budgets.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use sexton_api::wire::{self, AlertsError};
use sexton_core::budget::{AlertReading, AlertSource};
use sexton_core::model::Labels;

use crate::client::root_cause;
use crate::{Api, ApiError};

const MOST_BYTES: usize = 8 << 20;
pub(crate) const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(1);

const STATUS: &str = "api/v2/status";
const ALERTS: &str = "api/v2/alerts?silenced=false&inhibited=false";
/// Unlike Prometheus's list of alerts, this series outlasts its restart.
const SERIES: &str = "api/v1/query?query=ALERTS";

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Secret(#[from] ApiError),
    #[error("{0}")]
    Unanswered(String),
    #[error("the server answers {0}")]
    Refused(StatusCode),
    #[error("the answer broke off, or is above the limit of {} MiB", MOST_BYTES >> 20)]
    Incomplete,
    #[error(transparent)]
    Unusable(#[from] AlertsError),
    #[error("the Alertmanager has only just started, and may not have been sent them all")]
    WarmingUp,
}

/// `namespace` has its Secret. A closed budget undoes drains, so one lost request is not yet a failure.
pub async fn read_alerts(api: &Api, namespace: &str, source: &AlertSource) -> AlertReading {
    let reader = Reader { api, namespace, source };
    let mut alerts = reader.in_time().await;
    if alerts.is_err() {
        tokio::time::sleep(BETWEEN_ATTEMPTS).await;
        alerts = reader.in_time().await;
    }
    alerts.map_or_else(
        |it| AlertReading::unreadable(&format!("{}: {it}", source.endpoint.url)),
        |it| source.judge(it),
    )
}

struct Reader<'a> {
    api: &'a Api,
    namespace: &'a str,
    source: &'a AlertSource,
}

impl Reader<'_> {
    async fn in_time(&self) -> Result<Vec<Labels>, Failure> {
        let limit = self.source.endpoint.timeout;
        let read = tokio::time::timeout(limit.to_std(), self.active()).await;
        read.unwrap_or_else(|_| Err(Failure::Unanswered(format!("no answer in {limit}"))))
    }

    async fn active(&self) -> Result<Vec<Labels>, Failure> {
        match self.get(STATUS).await {
            Ok(status) => {
                if self.api.clock.now()
                    < wire::decode_alertmanager_start(&status)? + self.source.warm_up
                {
                    return Err(Failure::WarmingUp);
                }
                Ok(wire::decode_alertmanager_alerts(&self.get(ALERTS).await?)?)
            }
            // It is no Alertmanager. A proxy may forbid every path that it does not know.
            Err(Failure::Refused(status)) if status.is_client_error() => {
                let mut series = wire::decode_prometheus_series(&self.get(SERIES).await?)?;
                series.retain(|it| {
                    self.source.includes_pending
                        || it.get("alertstate").is_none_or(|it| it != "pending")
                });
                Ok(series)
            }
            Err(failure) => Err(failure),
        }
    }

    async fn get(&self, path: &str) -> Result<Bytes, Failure> {
        let request = self
            .api
            .service_request(self.namespace, &self.source.endpoint, Method::GET, Some(path))
            .await?;
        let response = request.send().await.map_err(|it| Failure::Unanswered(root_cause(&it)))?;
        if response.status() != StatusCode::OK {
            return Err(Failure::Refused(response.status()));
        }
        let body = Limited::new(reqwest::Body::from(response), MOST_BYTES).collect().await;
        body.map(http_body_util::Collected::to_bytes).map_err(|_| Failure::Incomplete)
    }
}
