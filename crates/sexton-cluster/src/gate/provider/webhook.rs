//! The provider that is someone's own HTTP service. `docs/reference/webhook.md` has the contract.

use std::error::Error;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use kube::client::Body;
use serde_json::{Value, json};
use sexton_api::{API_VERSION, wire};
use sexton_core::node::{self as core, Answer, LAUNCH_LABEL, OFFERING_LABEL, Offering, Webhook};
use sexton_core::text::cut;
use tokio::time::timeout;

use super::{Call, LaunchOrder, Order, Provider, Providers, either};
use crate::ApiError;
use crate::client::connect::{client_for, service_config};
use crate::client::{JSON, root_cause};

const MOST_BYTES: usize = 4 << 20;
/// Of a failure's body, which is shown to people.
const MOST_QUOTED: usize = 200;

pub(super) struct Caller<'a> {
    pub(super) providers: &'a Providers,
    pub(super) webhook: &'a Webhook,
}

impl Caller<'_> {
    /// With a body it is a POST, under this idempotency key.
    async fn prepare(
        &self,
        post: Option<(&str, &Value)>,
    ) -> Result<(Client, Request<Body>), ApiError> {
        let unusable = |error: &dyn Error| ApiError::Unusable(error.to_string());
        let url: Uri = self.webhook.url.parse().map_err(|it| unusable(&it))?;
        let config =
            service_config(&url, self.webhook.roots.clone()).map_err(|it| unusable(&it))?;
        let path =
            format!("{}{}", url.path(), url.query().map(|it| format!("?{it}")).unwrap_or_default());
        let mut request = Request::get(path).header(ACCEPT, JSON);
        if let Some((key, _)) = post {
            request = request
                .method(Method::POST)
                .header(CONTENT_TYPE, JSON)
                .header("idempotency-key", key);
        }
        if let Some(secret) = &self.webhook.token {
            let token = self.providers.token(secret, &self.webhook.url).await?;
            let mut value =
                HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
                    let name = &secret.name;
                    ApiError::Unusable(format!(
                        "the token in the Secret {name} is not one line of text"
                    ))
                })?;
            value.set_sensitive(true);
            request = request.header(AUTHORIZATION, value);
        }
        let body = post.map(|(_, body)| body.to_string().into_bytes()).unwrap_or_default();
        let request = request.body(Body::from(body)).map_err(|it| unusable(&it))?;
        Ok((client_for(config).map_err(|it| unusable(&it))?, request))
    }

    /// The status, and the body if there is a use for it and it could be read.
    async fn send(
        &self,
        (client, request): (Client, Request<Body>),
    ) -> Result<(StatusCode, Option<Bytes>), Answer> {
        let (limit, is_post) = (self.webhook.timeout, request.method() == Method::POST);
        let exchange = async {
            let response = client.send(request).await.map_err(|error| no_answer(&error))?;
            let status = response.status();
            if status.is_success() && is_post {
                return Ok((status, None));
            }
            let body = Limited::new(response.into_body(), MOST_BYTES).collect().await;
            Ok((status, body.ok().map(http_body_util::Collected::to_bytes)))
        };
        let late = |_| Answer::Unknown(format!("the webhook did not answer in {limit}"));
        timeout(limit.to_std(), exchange).await.map_err(late)?
    }

    async fn post(&self, key: &str, body: &Value, call: &Call) -> Result<Answer, Answer> {
        let prepared = self.prepare(Some((key, body))).await;
        let prepared = prepared.map_err(|error| Answer::Failed(error.to_string()))?;
        call.check()?;
        let (status, body) = self.send(prepared).await?;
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
        let offerings = match self.send(self.prepare(None).await?).await {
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

fn no_answer(error: &(dyn Error + 'static)) -> Answer {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let mut of_the_client =
        chain.filter_map(|it| it.downcast_ref::<hyper_util::client::legacy::Error>());
    if of_the_client.any(hyper_util::client::legacy::Error::is_connect) {
        Answer::Failed(format!("cannot connect to the webhook: {}", root_cause(error)))
    } else {
        Answer::Unknown(format!("no answer from the webhook: {}", root_cause(error)))
    }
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
