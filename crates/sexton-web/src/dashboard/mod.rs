//! The dashboard's page, and the two questions that it asks. Every route is a GET.

use std::io;
use std::net::IpAddr;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

const LONGEST_QUERY: usize = 4096;

const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 10] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/main.js", JAVASCRIPT, include_str!("page/main.js")),
    ("/dom.js", JAVASCRIPT, include_str!("page/dom.js")),
    ("/panels.js", JAVASCRIPT, include_str!("page/panels.js")),
    ("/calendar.js", JAVASCRIPT, include_str!("page/calendar.js")),
    ("/scan.js", JAVASCRIPT, include_str!("page/scan.js")),
    ("/view.js", JAVASCRIPT, include_str!("page/view.js")),
    ("/explanation.js", JAVASCRIPT, include_str!("page/explanation.js")),
];
/// With Trusted Types required and no policy allowed, the browser itself refuses to parse text as markup.
const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

#[derive(Debug)]
pub enum Question {
    Board(Filter),
    Object(Object),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

#[derive(Debug)]
pub struct Filter {
    /// Those that have all of these, in lower case.
    pub words: Vec<String>,
    /// Of those that are held back, only the ones with this reason, unless it is empty.
    pub reason: String,
    /// How many of those that go next, are held back, and have gone.
    pub rows: [usize; 3],
    /// It is the page's timer that asks, so there is time to read the cluster.
    pub is_poll: bool,
}

/// A question, and where its answer goes. `None` is "there is no such thing".
pub type Asked = (Question, oneshot::Sender<Option<Value>>);

/// Serves until the future is dropped. It answers to addresses, to `localhost` and to `hosts`.
pub async fn serve(
    listener: TcpListener,
    hosts: Vec<String>,
    questions: mpsc::Sender<Asked>,
) -> io::Result<()> {
    let files = FILES.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    });
    let routes = files.route("/api/board", get(board)).route("/api/explain", get(explain));
    axum::serve(listener, routes.with_state(questions).layer(from_fn_with_state(hosts, guard)))
        .await
}

/// Another site could otherwise point a name of its own at loopback, and read the cluster through the user's browser.
async fn guard(State(hosts): State<Vec<String>>, request: Request, next: Next) -> Response {
    let authority =
        request.headers().get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    let is_known = authority.as_ref().map(Authority::host).is_some_and(|host| {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || hosts
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|it| it.eq_ignore_ascii_case(host))
    });
    let mut response = if request.uri().query().is_some_and(|it| it.len() > LONGEST_QUERY) {
        (StatusCode::URI_TOO_LONG, "the query is longer than 4096 bytes\n").into_response()
    } else if is_known {
        next.run(request).await
    } else {
        (
            StatusCode::MISDIRECTED_REQUEST,
            "this host name is not the dashboard's: see --allow-host\n",
        )
            .into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

type Questions = State<mpsc::Sender<Asked>>;
type Answer = Result<Json<Value>, (StatusCode, &'static str)>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct BoardQuery {
    q: String,
    reason: String,
    next: Option<usize>,
    held: Option<usize>,
    history: Option<usize>,
    poll: Option<String>,
}

async fn board(questions: Questions, Query(query): Query<BoardQuery>) -> Answer {
    let filter = Filter {
        words: query.q.to_lowercase().split_whitespace().map(Into::into).collect(),
        reason: query.reason,
        rows: [query.next, query.held, query.history].map(|it| it.unwrap_or(10)),
        is_poll: query.poll.is_some(),
    };
    ask(questions, Question::Board(filter)).await
}

async fn explain(questions: Questions, Query(object): Query<Object>) -> Answer {
    ask(questions, Question::Object(object)).await
}

async fn ask(State(questions): Questions, question: Question) -> Answer {
    let ((sender, answer), stopping) =
        (oneshot::channel(), (StatusCode::SERVICE_UNAVAILABLE, "it is stopping\n"));
    questions.send((question, sender)).await.map_err(|_| stopping)?;
    answer
        .await
        .map_err(|_| stopping)?
        .map(Json)
        .ok_or((StatusCode::NOT_FOUND, "there is no such object\n"))
}
