//! The real scheduler's way to the extender: a Service in front of both replicas.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use lab::{Fate, Lab, Port, Service};
use serde_json::Value;

use crate::http;
use crate::soak::census::each;
use crate::soak::notes::{Note, Notes};

/// For each replica, since one may be stopped.
const PATIENCE: Duration = Duration::from_millis(500);

fn names(message: &str) -> Vec<String> {
    let message: Value = serde_json::from_str(message).unwrap_or_default();
    each(&message["NodeNames"]).filter_map(Value::as_str).map(Into::into).collect()
}

/// Starts the scheduler anew, with the configuration that `sexton manifests` prints.
pub(super) fn start(lab: &Lab, sexton: &Path, ports: &[Port; 2], notes: Notes) -> Result<Service> {
    let replicas = ports.each_ref().map(|it| format!("127.0.0.1:{}", it.number));
    let service = Service::start(
        |_| Fate::Pass,
        move |request| {
            let (path, mut replicas) =
                (request.line.trim_start_matches("POST "), replicas.each_ref());
            fastrand::shuffle(&mut replicas);
            let ask = |it: &String| {
                http::post(it, path, "content-type: application/json", &request.body, PATIENCE).ok()
            };
            let Some((status, body)) = replicas.into_iter().find_map(ask) else {
                return (503, String::new());
            };
            if path == "/filter" {
                notes.add(Note::Filtered { offered: names(&request.body), passed: names(&body) });
            }
            (status, body)
        },
    )?;
    let flags = ["manifests", "--only=scheduler", "-o=json", "--extender-url", &service.url()];
    let mut config: Value =
        serde_json::from_slice(&lab.command(sexton).args(flags).output()?.stdout)?;
    config["extenders"][0]["httpTimeout"] = "2s".into();
    lab.configure_scheduler(config)?;
    Ok(service)
}
