//! `/metrics`, `/healthz` and `/readyz`.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

/// How a process is doing. Each `Err` says why not.
pub trait Vitals: Clone + Send + Sync + 'static {
    fn health(&self) -> Result<(), String>;
    fn readiness(&self) -> Result<(), String>;
    fn refresh(&self) -> impl Future<Output = ()> + Send;
}

/// Serves `/metrics`, `/healthz` and `/readyz` until the future is dropped.
pub async fn serve(
    listener: TcpListener,
    registry: Registry,
    vitals: impl Vitals,
) -> io::Result<()> {
    let (registry, alive, ready) = (Arc::new(registry), vitals.clone(), vitals.clone());
    let scrape = async move || {
        vitals.refresh().await;
        metrics(&registry)
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(async move || probe(alive.health())))
        .route("/readyz", get(async move || probe(ready.readiness())));
    axum::serve(listener, routes).await
}

fn probe(answer: Result<(), String>) -> (StatusCode, String) {
    answer.map_or_else(
        |why| (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
        |()| (StatusCode::OK, "ok\n".into()),
    )
}

fn metrics(registry: &Registry) -> Result<impl IntoResponse + use<>, StatusCode> {
    let mut body = String::new();
    prometheus_text::encode(&mut body, registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], body))
}
