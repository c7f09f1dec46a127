//! The provider that is someone's own HTTP service. `docs/providers.md` has the contract.

use std::error::Error;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use kube::{Client, Config};
use serde_json::{Value, json};
use sexton_api::API_VERSION;
use sexton_core::node::{Answer, Webhook};
use sexton_core::text::cut;
use tokio::time::timeout;

use super::{Order, Provider, Providers, either};
use crate::connect::client_for;

/// Of a failure's body, which is shown to people.
const MOST_BYTES: usize = 64 << 10;
const MOST_QUOTED: usize = 200;

pub(super) struct Caller<'a> {
    pub(super) providers: &'a Providers,
    pub(super) webhook: &'a Webhook,
}

impl Caller<'_> {
    /// kube's client is a plain HTTP client with TLS that follows no redirect, and is here already.
    async fn prepare(&self, order: &Order) -> Result<(Client, Request<Body>), Box<dyn Error>> {
        let url: Uri = self.webhook.url.parse()?;
        let mut origin = url.clone().into_parts();
        origin.path_and_query = Some("/".parse()?);
        let mut config = Config::new(Uri::from_parts(origin)?);
        // Plain HTTP must work where the system has no certificates.
        config.root_cert =
            self.webhook.roots.clone().or((url.scheme_str() == Some("http")).then(Vec::new));
        (config.read_timeout, config.write_timeout) = (None, None);

        let (retirement, node) = (&order.retirement, &order.node);
        let id = format!("{}-{}", node.uid, retirement.began.unix_seconds());
        let labels: Value =
            node.meta.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        let body = json!({
            "apiVersion": API_VERSION,
            "kind": "NodeRelease",
            "id": id,
            "action": retirement.action(),
            "reason": retirement.reason,
            "policy": retirement.policy,
            "node": {"name": node.meta.name, "uid": node.uid, "providerID": node.provider_id, "labels": labels},
        });
        let path =
            format!("{}{}", url.path(), url.query().map(|it| format!("?{it}")).unwrap_or_default());
        let mut request = Request::post(path)
            .header(CONTENT_TYPE, "application/json")
            .header("idempotency-key", id);
        if let Some(secret) = &self.webhook.token {
            let token = self.providers.secret(secret).await?;
            let mut value =
                HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
                    format!("the token in the Secret {} is not one line of text", secret.name)
                })?;
            value.set_sensitive(true);
            request = request.header(AUTHORIZATION, value);
        }
        Ok((client_for(config)?, request.body(Body::from(body.to_string().into_bytes()))?))
    }

    async fn post(&self, order: &Order) -> Result<Answer, Answer> {
        let prepared = self.prepare(order).await.map_err(|error| error.to_string());
        let (client, request) = prepared.map_err(Answer::Failed)?;
        order.check_time()?;
        let limit = self.webhook.timeout;
        let exchange = async {
            let response = client.send(request).await.map_err(|error| no_answer(&error))?;
            let status = response.status();
            if status.is_success() {
                return Ok(Answer::Taken);
            }
            let body = Limited::new(response.into_body(), MOST_BYTES).collect().await;
            let body = body.map(http_body_util::Collected::to_bytes).unwrap_or_default();
            let said = cut(String::from_utf8_lossy(&body).trim(), MOST_QUOTED);
            let why = format!(
                "the webhook answered {}{}{said}",
                status.as_u16(),
                if said.is_empty() { "" } else { ": " }
            );
            Ok(match status {
                // A proxy says these when it does not know either.
                StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => Answer::Unknown(why),
                StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Answer::Failed(why),
                _ if status.is_server_error() || order.was_in_doubt => Answer::Failed(why),
                _ => Answer::Refused(why),
            })
        };
        let late = |_| Answer::Unknown(format!("the webhook did not answer in {limit}"));
        timeout(limit.to_std(), exchange).await.map_err(late)?
    }
}

fn no_answer(error: &(dyn Error + 'static)) -> Answer {
    let chain = || std::iter::successors(Some(error), |error| (*error).source());
    let cause = chain().last().unwrap_or(error);
    let mut of_the_client =
        chain().filter_map(|it| it.downcast_ref::<hyper_util::client::legacy::Error>());
    if of_the_client.any(hyper_util::client::legacy::Error::is_connect) {
        Answer::Failed(format!("cannot connect to the webhook: {cause}"))
    } else {
        Answer::Unknown(format!("no answer from the webhook: {cause}"))
    }
}

impl Provider for Caller<'_> {
    async fn release(&self, order: &Order) -> Answer {
        either(self.post(order).await)
    }

    /// Asking again is the only way to find out, and that would be a removal.
    async fn withdraw(&self, _: &Order) -> Answer {
        Answer::Unknown("the webhook may have taken it, and cannot be asked".into())
    }
}
