//! What the controller is started with, and why it may refuse.

use sexton_api::resource::{Checked, ConfigFile};
use sexton_core::node;
use sexton_core::pod::policy::Privilege;
use tokio::sync::watch;

use crate::{ApiError, ExtenderClient, Metrics, View};

/// How to run the controller.
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Options {
    /// What it looks at.
    pub view: View,
    /// Where its policies come from.
    pub policies: Policies,
    /// Do what is due now, and return.
    pub once: bool,
    /// With `once`: act as a tick of every schedule.
    pub ignores_schedules: bool,
    /// Remove nothing, and write nothing.
    pub dry_run: bool,
    /// Act only while holding a Lease. A single run and a dry run never take one.
    pub leader_elect: bool,
    /// Removals a second; 0 lifts the limit.
    pub qps: f64,
    /// What namespaced policies may use.
    pub lent: Vec<Privilege>,
    /// How image workers run.
    pub workers: ConfigFile,
    /// Where it counts.
    pub metrics: Metrics,
    /// The extenders to ask where pods fit.
    pub extender_client: ExtenderClient,
    /// Where to say when nodes will leave, for Sexton's own extender.
    pub outlook: Option<watch::Sender<node::Outlook>>,
}

/// Where policies come from.
pub enum Policies {
    /// Sexton's CRDs.
    Cluster,
    /// Files, whose reader sends them again when they change.
    Files(watch::Receiver<Vec<Checked>>),
}

/// Why the controller could not start.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot read {what}: {cause}")]
    Unreadable { what: String, cause: ApiError },
    #[error("Sexton's CRDs are not installed: apply `sexton manifests`, or pass policies with -f")]
    NoCrds,
}
