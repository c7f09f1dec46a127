//! A webhook provider whose machines are make-believe: it creates and deletes Node objects with kubectl.
//! To make a real one, change `start` and `stop`.
//!
//! ```sh
//! cargo run --example provider -- 127.0.0.1:8080
//! ```

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Each offering's name, cores and hourly price.
const OFFERINGS: [(&str, u32, f64); 3] =
    [("small", 2, 0.10), ("medium", 8, 0.36), ("large", 32, 1.28)];

/// Gives a kubectl command for the cluster.
type Kubectl = Arc<dyn Fn() -> Command + Send + Sync>;

fn offering((name, cores, price): (&str, u32, f64)) -> Value {
    let allocatable =
        json!({"cpu": cores.to_string(), "memory": format!("{}Gi", 4 * cores), "pods": "110"});
    let labels = json!({"pool": "example", "kubernetes.io/os": "linux"});
    json!({"name": name, "allocatable": allocatable, "labels": labels, "price": price})
}

/// The machine is named after the request's id, so a repeated request starts no second one.
fn start(kubectl: &Kubectl, request: &Value, offering: &Value) -> io::Result<bool> {
    let name = format!("example-{}", request["id"].as_str().unwrap_or_default());
    let mut labels = offering["labels"].clone();
    labels["kubernetes.io/hostname"] = name.as_str().into();
    // By these Sexton knows the node for its own.
    for (key, value) in request["labels"].as_object().into_iter().flatten() {
        labels[key] = value.clone();
    }
    let (room, ready) = (&offering["allocatable"], json!({"type": "Ready", "status": "True"}));
    let status = json!({"allocatable": room, "capacity": room, "conditions": [ready]});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status});
    let mut apply = kubectl().args(["apply", "-f", "-"]).stdin(Stdio::piped()).spawn()?;
    apply.stdin.take().map_or(Ok(()), |mut input| input.write_all(node.to_string().as_bytes()))?;
    Ok(apply.wait()?.success())
}

fn stop(kubectl: &Kubectl, node: &str) -> io::Result<bool> {
    Ok(kubectl().args(["delete", "--ignore-not-found", "node", "--", node]).status()?.success())
}

async fn offerings() -> String {
    json!({"offerings": OFFERINGS.map(offering)}).to_string()
}

async fn act(State(kubectl): State<Kubectl>, body: String) -> StatusCode {
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let offering = OFFERINGS.into_iter().find(|it| request["offering"] == it.0).map(offering);
    let node = request["node"]["name"].as_str().filter(|name| name.starts_with("example-"));
    let done = match (request["kind"].as_str(), offering, node) {
        (Some("NodeLaunch"), Some(offering), _) => start(&kubectl, &request, &offering),
        // These nodes join at once, so there is never a machine to take back.
        (Some("NodeLaunchCancel"), ..) => Ok(true),
        // Nothing here makes a successor by itself, so `Replace` is refused.
        (Some("NodeRelease"), _, Some(node)) if request["action"] == "Shrink" => {
            stop(&kubectl, node)
        }
        _ => return StatusCode::UNPROCESSABLE_ENTITY,
    };
    // 502 says that it may have happened, and has Sexton ask again.
    if done.is_ok_and(|it| it) { StatusCode::OK } else { StatusCode::BAD_GATEWAY }
}

pub(crate) async fn serve(listener: TcpListener, kubectl: Kubectl) -> io::Result<()> {
    axum::serve(
        listener,
        axum::Router::new().route("/", get(offerings).post(act)).with_state(kubectl),
    )
    .await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8080".into());
    serve(TcpListener::bind(address).await?, Arc::new(|| Command::new("kubectl"))).await
}
