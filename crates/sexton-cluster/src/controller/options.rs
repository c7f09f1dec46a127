//! What the controller is started with, and why it may refuse.

use sexton_api::resource::{Checked, ConfigFile};
use sexton_core::node;
use sexton_core::pod::policy::Privilege;
use tokio::sync::watch;

use crate::{ApiError, ExtenderClient, Metrics, View};

const REMOVALS_A_SECOND: f64 = 50.0;

#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Options {
    pub view: View,
    pub policies: Policies,
    pub once: bool,
    /// With `once`: act as a tick of every schedule.
    pub ignores_schedules: bool,
    pub dry_run: bool,
    /// Act only while holding a Lease. A single run and a dry run never take one.
    pub leader_elect: bool,
    /// Removals a second; 0 lifts the limit.
    pub qps: f64,
    pub lent: Vec<Privilege>,
    pub workers: ConfigFile,
    pub metrics: Metrics,
    pub extender_client: ExtenderClient,
    /// Where to say when nodes will leave, for Sexton's own extender.
    pub outlook: Option<watch::Sender<node::Outlook>>,
}

impl Options {
    /// For a command that acts on nodes, with these files' policies and budgets.
    pub fn of_a_command(view: View, files: Vec<Checked>, extender_client: ExtenderClient) -> Self {
        Self {
            view,
            policies: Policies::Files(watch::channel(files).1),
            once: true,
            ignores_schedules: false,
            dry_run: false,
            leader_elect: false,
            qps: REMOVALS_A_SECOND,
            lent: Vec::new(),
            workers: ConfigFile::default(),
            metrics: Metrics::default(),
            extender_client,
            outlook: None,
        }
    }
}

pub enum Policies {
    Cluster,
    /// Files, whose reader sends them again when they change.
    Files(watch::Receiver<Vec<Checked>>),
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot read {what}: {cause}")]
    Unreadable { what: String, cause: ApiError },
    #[error("Sexton's CRDs are not installed: apply `sexton manifests`, or pass policies with -f")]
    NoCrds,
    #[error("it needs the right to {0}")]
    Forbidden(String),
    #[error("cannot write the node ledger: {0}")]
    Unwritable(String),
}
