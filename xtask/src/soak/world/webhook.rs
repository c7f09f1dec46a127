//! A webhook provider that keeps to the contract.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use lab::{Request, Service};
use serde_json::{Value, json};

use super::cloud::{Cloud, allocatable};
use crate::soak::census::text;
use crate::soak::lock;
use crate::soak::rules::Pool;
use crate::soak::tampering::Tampering;

/// Several, since one whose machine never joins is backed off.
const OFFERINGS: [(&str, f64); 3] = [("a", 0.1), ("b", 0.2), ("c", 0.3)];

fn is_a_change(request: &Request) -> bool {
    request.line.starts_with("POST")
}

pub(super) fn start(cloud: Arc<Cloud>, tampering: &Tampering) -> Result<Service> {
    let labels = json!({"pool": Pool::Webhook, "kubernetes.io/arch": "amd64"});
    let offerings = OFFERINGS.map(|(name, price)| json!({"name": name, "allocatable": allocatable(), "labels": labels, "price": price}));
    let done = Mutex::new(HashSet::new());
    Ok(Service::start(tampering.of_changes(is_a_change), move |request| {
        if !is_a_change(request) {
            return (200, json!({"offerings": offerings}).to_string());
        }
        let call: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let (kind, id, mut done) = (text(&call, "/kind"), text(&call, "/id"), lock(&done));
        if !done.insert(format!("{kind} {id}")) {
            return (200, String::new());
        }
        let launched = format!("launched-{id}");
        match kind {
            "NodeLaunch" => {
                let own = json!({"metadata": {"labels": call["labels"]}});
                cloud.start(Pool::Webhook, &launched, own, true);
            }
            "NodeLaunchCancel" if cloud.has_joined(&launched) => {}
            "NodeLaunchCancel" => cloud.stop(&launched),
            "NodeRelease" => {
                cloud.stop(text(&call, "/node/name"));
                if call["action"] == "Replace" {
                    cloud.start(
                        Pool::Webhook,
                        &format!("replacement-{}", done.len()),
                        json!({"metadata": {"labels": {"sexton.dev/launch": "none"}}}),
                        false,
                    );
                }
            }
            _ => return (400, String::new()),
        }
        (202, String::new())
    })?)
}
