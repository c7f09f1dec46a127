//! Sexton with the real controllers of Cluster API, Karpenter and Cluster Autoscaler, which are built elsewhere, and with moto.
//!
//! The first two listen on every interface, so each of their clusters has a network namespace. That needs Linux and root.

pub(crate) mod account;
mod autoscaler;
mod cluster;
mod cluster_api;
mod comparison;
mod infrastructure;
mod karpenter;
mod moto;
mod observer;
mod scenarios;
mod suite;
mod workload;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::PoisonError;
use std::thread;

pub(crate) use comparison::Comparison;
pub(crate) use suite::Suite;

/// A controller's binary, and the source that it was built from, which has its CRDs.
struct Program {
    binary: PathBuf,
    source: PathBuf,
}

/// Does so many jobs at once, and gives their results in order.
fn in_parallel<J: Send, R: Send>(
    jobs: Vec<J>,
    at_once: usize,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    let (jobs, results) = (Mutex::new(jobs.into_iter().enumerate()), Mutex::new(Vec::new()));
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    thread::scope(|scope| {
        for _ in 0..at_once.max(1) {
            scope.spawn(|| {
                while let Some((index, job)) = next() {
                    let result = work(job);
                    results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
                }
            });
        }
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_by_key(|it| it.0);
    results.into_iter().map(|it| it.1).collect()
}
