//! The provider that is someone's own HTTP service. `docs/reference/webhook.md` has the contract.

use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sexton_api::{API_VERSION, wire};
use sexton_core::node::{self as core, Answer, LAUNCH_LABEL, OFFERING_LABEL, Offering};
use sexton_core::text::cut;
use sexton_core::webhook::Webhook;

use super::{Call, LaunchOrder, Order, Provider, Providers, either};
use crate::ApiError;
use crate::client::root_cause;

const MOST_BYTES: usize = 4 << 20;
/// Of a failure's body, which is shown to people.
const MOST_QUOTED: usize = 200;

pub(super) struct Caller<'a> {
    pub(super) providers: &'a Providers,
    pub(super) webhook: &'a Webhook,
}

impl Caller<'_> {
    async fn request(&self, method: Method) -> Result<RequestBuilder, ApiError> {
        let Providers { api, namespace, .. } = self.providers;
        api.service_request(namespace, self.webhook, method, None).await
    }

    /// The status, and the body if there is a use for it and it could be read.
    async fn send(
        &self,
        request: RequestBuilder,
        method: Method,
    ) -> Result<(StatusCode, Option<Bytes>), Answer> {
        let response = request.send().await.map_err(|error| match root_cause(&error) {
            cause if error.is_connect() || error.is_builder() => {
                Answer::Failed(format!("cannot connect to the webhook: {cause}"))
            }
            _ if error.is_timeout() => {
                Answer::Unknown(format!("the webhook did not answer in {}", self.webhook.timeout))
            }
            cause => Answer::Unknown(format!("no answer from the webhook: {cause}")),
        })?;
        let status = response.status();
        if status.is_success() && method == Method::POST {
            return Ok((status, None));
        }
        let body = Limited::new(reqwest::Body::from(response), MOST_BYTES).collect().await;
        Ok((status, body.ok().map(http_body_util::Collected::to_bytes)))
    }

    async fn post(&self, key: &str, body: &Value, call: &Call) -> Result<Answer, Answer> {
        let request =
            self.request(Method::POST).await.map_err(|error| Answer::Failed(error.to_string()))?;
        call.check()?;
        let (status, body) =
            self.send(request.header("idempotency-key", key).json(body), Method::POST).await?;
        let why = complaint(status, body);
        Ok(match status {
            _ if status.is_success() => Answer::Taken,
            // A proxy says these when it does not know either.
            StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => Answer::Unknown(why),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Answer::Failed(why),
            _ if status.is_server_error() || call.was_in_doubt => Answer::Failed(why),
            _ => Answer::Refused(why),
        })
    }

    pub(super) async fn offerings(&self) -> Result<Vec<Offering>, ApiError> {
        let offerings = match self.send(self.request(Method::GET).await?, Method::GET).await {
            Ok((StatusCode::OK, Some(body))) => {
                wire::decode_offerings(&body).map_err(|it| it.to_string())
            }
            Ok((StatusCode::OK, None)) => Err(format!(
                "the webhook's answer broke off, or is above the limit of {} MiB",
                MOST_BYTES >> 20
            )),
            Ok((status, body)) => Err(complaint(status, body)),
            Err(answer) => Err(answer.failure().unwrap_or_default().into()),
        };
        offerings.map_err(ApiError::Unusable)
    }

    pub(super) async fn launch(
        &self,
        LaunchOrder { launches, request, call, .. }: &LaunchOrder,
    ) -> Answer {
        let (kind, suffix) = match request {
            core::Request::Start => ("NodeLaunch", ""),
            core::Request::Stop => ("NodeLaunchCancel", "-cancel"),
            core::Request::Resize(_) | core::Request::Discard(_) => return Answer::Changed,
        };
        let [launch] = launches.as_slice() else { return Answer::Changed };
        let body = json!({
            "apiVersion": API_VERSION,
            "kind": kind,
            "id": launch.id,
            "policy": launch.policy,
            "offering": launch.offering,
            "labels": {LAUNCH_LABEL: launch.id, OFFERING_LABEL: launch.offering},
        });
        either(self.post(&format!("{}{suffix}", launch.id), &body, call).await)
    }
}

fn complaint(status: StatusCode, body: Option<Bytes>) -> String {
    let said = cut(String::from_utf8_lossy(&body.unwrap_or_default()).trim(), MOST_QUOTED);
    format!(
        "the webhook answered {}{}{said}",
        status.as_u16(),
        if said.is_empty() { "" } else { ": " }
    )
}

impl Provider for Caller<'_> {
    async fn release(&self, Order { retirement, node, call, .. }: &Order) -> Answer {
        let id = format!("{}-{}", node.uid, retirement.began.unix_seconds());
        let body = json!({
            "apiVersion": API_VERSION,
            "kind": "NodeRelease",
            "id": id,
            "action": retirement.action(),
            "reason": retirement.reason,
            "policy": retirement.policy,
            "node": {"name": node.meta.name, "uid": node.uid, "providerID": node.provider_id, "labels": node.meta.labels},
        });
        either(self.post(&id, &body, call).await)
    }

    /// Asking again is the only way to find out, and that would be a removal.
    async fn withdraw(&self, _: &Order) -> Answer {
        Answer::Unknown("the webhook may have taken it, and cannot be asked".into())
    }
}
