//! Sexton as an extender of kube-scheduler, which keeps new pods off the nodes that leave soon.
//!
//! It serves with hyper itself: axum's own loop has no TLS, and no limit on connections or on time.

mod tls;
mod verbs;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue, SERVER};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use sexton_core::node::Outlook;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

pub use self::tls::{Tls, TlsError, TlsFiles};
pub use self::verbs::{BadRequest, Verb};

/// The scheduler sends 500 whole nodes at the most, unless it is told to search further.
const MOST_BYTES: usize = 32 << 20;
/// Bodies above this wait for one another, which bounds the memory that requests can take.
const SMALL: u64 = 256 << 10;
const MOST_CONNECTIONS: usize = 128;
const PATIENCE: Duration = Duration::from_secs(10);
/// Longer than Go's client keeps an idle connection, so that it is the one to hang up.
const LONGEST_IDLE: Duration = Duration::from_mins(2);

pub struct Extender {
    outlook: watch::Receiver<Outlook>,
    horizon: sexton_core::time::Duration,
    requests: Family<[(&'static str, &'static str); 2], Counter>,
    large_bodies: Semaphore,
}

type Refusal = (StatusCode, String);

impl Extender {
    /// Pods are kept off the nodes that leave within `horizon`, by the latest `outlook`.
    pub fn new(outlook: watch::Receiver<Outlook>, horizon: sexton_core::time::Duration) -> Self {
        Self { outlook, horizon, requests: Family::default(), large_bodies: Semaphore::new(1) }
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register(
            "extender_requests",
            "The scheduler's requests, by outcome",
            self.requests.clone(),
        );
    }

    /// Serves on a thread of its own until the process ends, so that no plan keeps the scheduler waiting.
    pub fn spawn(self, listener: std::net::TcpListener, tls: Option<Tls>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let serve = move || runtime.block_on(Arc::new(self).accept(listener, tls));
        std::thread::Builder::new().name("extender".into()).spawn(serve).map(drop)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, mut tls: Option<Tls>) {
        let seats = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
            let Ok((socket, peer)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = socket.set_nodelay(true);
            let (this, acceptor) = (Arc::clone(&self), tls.as_mut().map(Tls::acceptor));
            tokio::spawn(async move {
                let _seat = seat;
                if timeout(PATIENCE, socket.peek(&mut [0])).await.is_err() {
                    return;
                }
                let Some(acceptor) = acceptor else { return this.converse(socket).await };
                match timeout(PATIENCE, acceptor.accept(socket)).await {
                    Ok(Ok(stream)) => this.converse(stream).await,
                    Ok(Err(error)) => {
                        tracing::debug!(%peer, %error, "the extender refused a connection")
                    }
                    Err(_) => {}
                }
            });
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.respond(request).await) });
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(LONGEST_IDLE);
        // A client that hangs up has been told all that there was to tell.
        let _ = server.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let verb = request.uri().path().strip_prefix('/').and_then(|it| it.parse::<Verb>().ok());
        let answer = self.answer(verb, request).await;
        let outcome = match &answer {
            Ok((_, true)) => "Steered",
            Ok((_, false)) => "Passed",
            Err(_) => "Refused",
        };
        self.requests
            .get_or_create(&[("verb", verb.map_or("", Into::into)), ("outcome", outcome)])
            .inc();
        let (status, body) = answer.map_or_else(
            |(status, why)| (status, serde_json::json!({"Error": why}).to_string().into_bytes()),
            |(body, _)| (StatusCode::OK, body),
        );
        let mut response = Response::new(Full::new(body.into()));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // By this Sexton's own fit check knows that it is asking itself.
        response.headers_mut().insert(SERVER, HeaderValue::from_static("sexton"));
        response
    }

    /// The reply, and whether it kept the pod off any node.
    async fn answer(
        &self,
        verb: Option<Verb>,
        request: Request<Incoming>,
    ) -> Result<(Vec<u8>, bool), Refusal> {
        let verb = verb.ok_or((
            StatusCode::NOT_FOUND,
            "the verbs are /filter, /prioritize and /preempt".into(),
        ))?;
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "an extender takes POST".into()));
        }
        let (body, too_large) = (request.into_body(), || {
            let why = format!(
                "the request is above the limit of {} MiB; set nodeCacheCapable: true",
                MOST_BYTES >> 20
            );
            (StatusCode::PAYLOAD_TOO_LARGE, why)
        });
        if body.size_hint().lower() > MOST_BYTES as u64 {
            return Err(too_large());
        }
        let is_small = body.size_hint().upper().is_some_and(|size| size <= SMALL);
        let read = async {
            let turn = if is_small { None } else { self.large_bodies.acquire().await.ok() };
            Limited::new(body, MOST_BYTES).collect().await.map(|it| (it.to_bytes(), turn))
        };
        let (body, _turn) = match timeout(PATIENCE, read).await {
            Ok(Ok(read)) => read,
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Err(_)) => return Err((StatusCode::BAD_REQUEST, "the request broke off".into())),
            Err(_) => {
                return Err((
                    StatusCode::REQUEST_TIMEOUT,
                    "the request did not arrive in time".into(),
                ));
            }
        };
        let answer =
            verb.answer(&body, &self.outlook.borrow(), self.horizon, SystemTime::now().into());
        answer.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
    }
}
