//! Finding the runtime that the kubelet uses, among the sockets that runtimes are known by.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::time::Duration;

use super::{Endpoint, Runtime, RuntimeError};

impl Runtime {
    /// Connects to the one of these sockets that speaks CRI or, of several, to the one with pods.
    ///
    /// A k3s host often has Docker's containerd too, whose images are not the cluster's.
    pub async fn detect(sockets: &[&str], deadline: Duration) -> Result<Self, RuntimeError> {
        let (mut seen, mut found, mut failures) = (HashSet::new(), Vec::new(), Vec::new());
        for socket in sockets {
            match std::fs::canonicalize(socket) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Ok(target) if !seen.insert(target.clone()) => continue,
                _ => {}
            }
            match Self::connect(&Endpoint((*socket).into()), deadline).await {
                Ok(runtime) => found.push(runtime),
                Err(error) => failures.push(error.to_string()),
            }
        }
        let several = found.iter().map(|it| it.endpoint.to_string()).collect::<Vec<_>>();
        // One that failed may be the kubelet's, and only restarting.
        if found.len() + failures.len() > 1 {
            for runtime in std::mem::take(&mut found) {
                found.extend((!runtime.sandboxes().await?.is_empty()).then_some(runtime));
            }
        }
        match (found.pop(), found.is_empty()) {
            (Some(runtime), true) => Ok(runtime),
            _ if several.len() > 1 => Err(RuntimeError::Several(several.join(" and "))),
            _ if failures.is_empty() => {
                Err(RuntimeError::NoneFound(format!("there is none of {}", sockets.join(", "))))
            }
            _ => {
                failures.extend(several.iter().map(|idle| format!("{idle} runs no pod")));
                Err(RuntimeError::NoneFound(failures.join("; ")))
            }
        }
    }
}
