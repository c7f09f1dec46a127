//! Steady change in the cluster, by a raw client.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow};
use serde_json::json;
use sexton_core::time::Time;

use super::crowd::{Crowd, in_parallel, objects};
use super::stage::Times;

const CHURNERS: usize = 5;
const BETWEEN_CHANGES: Duration = Duration::from_millis(10);
/// The smaller Deployments are left for the deadlines.
const LEAST_REPLICAS: usize = 3;

/// Changes the cluster while `work` goes on, and gives how long the server took over each single write.
/// Of every twenty changes one is a pod's replacement, three are nodes' heartbeats, and the rest are restarts.
pub(super) fn under_churn<T>(
    crowd: &Crowd,
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, Times)> {
    let (is_over, changes, began) = (AtomicBool::new(false), AtomicU32::new(0), Instant::now());
    let (workloads, nodes) = (crowd.deployments(LEAST_REPLICAS..usize::MAX), crowd.nodes());
    let times = Mutex::new(Times::default());
    let churn = |churner: usize| {
        while !is_over.load(Ordering::Relaxed) {
            let count = changes.fetch_add(1, Ordering::Relaxed);
            sleep((BETWEEN_CHANGES * count).saturating_sub(began.elapsed()));
            // Each thread has workloads of its own, so that none finds a pod gone.
            let (workload, place) =
                workloads[fastrand::usize(..workloads.len() / CHURNERS) * CHURNERS + churner];
            let pod = workload.pod_path(place, fastrand::usize(..workload.replicas));
            let (path, status) = match count % 20 {
                0 => {
                    crowd.replace(&pod)?;
                    continue;
                }
                5 | 10 | 15 => {
                    let now = Time::from(SystemTime::now()).whole_seconds().to_string();
                    let node = &nodes[fastrand::usize(..nodes.len())];
                    (
                        format!("/api/v1/nodes/{node}"),
                        json!({"conditions": objects::node_conditions(&now)}),
                    )
                }
                _ => (
                    pod,
                    objects::status(
                        &workload.template(place, workload.revision())["spec"],
                        "Running",
                        count,
                    ),
                ),
            };
            let sent = Instant::now();
            let (api, patch) = (crowd.lab.api(), json!({"status": status}));
            let url = format!("{path}/status?fieldManager=status");
            // A heartbeat must leave others' conditions alone. For pods that would only take the server longer.
            if path.contains("/nodes/") {
                api.strategic_patch(&url, &patch)?;
            } else {
                api.transfer("PATCH", &url, Some(&patch))?;
            }
            times.lock().unwrap_or_else(PoisonError::into_inner).add(sent.elapsed());
        }
        Ok(())
    };
    let result = thread::scope(|scope| {
        let churning = scope.spawn(|| in_parallel(0..CHURNERS, CHURNERS, churn));
        let result = work();
        is_over.store(true, Ordering::Relaxed);
        churning.join().map_err(|_| anyhow!("a thread panicked"))??;
        result
    })?;
    Ok((result, times.into_inner().unwrap_or_else(PoisonError::into_inner)))
}
