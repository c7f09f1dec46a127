//! `drain`, `undrain` and `reboot`.

mod kubectl;
mod request;
mod targets;
mod undrain;

use clap::Args;
use sexton_core::node::{Drain as Settings, NodePolicy, Provider};
use sexton_core::time::Duration;

use self::kubectl::KubectlFlags;
use self::request::Request;
pub(crate) use self::undrain::Undrain;
use crate::failure::Failure;
use crate::flags::{ClusterFlags, positive};

/// Empty nodes inside the budgets, and keep them out of service until `undrain`
#[derive(Args)]
#[command(after_help = "\
It plans first, and touches nothing on a node that is blocked. Ctrl-C puts back the nodes that it is still draining, and the same command goes on from where one that was killed had got.

Examples:
  sexton drain worker-3 --dry-run
  sexton drain worker-3 --reason 'new disk' --for 4h
  sexton drain -l rack=4 --allow Ownerless --timeout 20m")]
pub(crate) struct Drain {
    #[command(flatten)]
    request: Request,
    /// Have a controller put each node back this long after it is drained [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = positive)]
    length: Option<Duration>,
    #[command(flatten)]
    kubectl: KubectlFlags,
}

/// Drain nodes inside the budgets, have their agents reboot them, and put each back
#[derive(Args)]
#[command(after_help = "\
Each node needs the agent of `sexton manifests --with-reboots`. Until every node is rebooted, and for a day, the same command goes on with those that are left.

Examples:
  sexton reboot worker-3
  sexton reboot -l pool=metal --at-once 3 --reason 'kernel update'")]
pub(crate) struct Reboot {
    #[command(flatten)]
    request: Request,
    /// How many nodes may be out at once, if the budgets allow as many
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    at_once: u32,
    /// How long a node has to come back, before it halts the rest
    #[arg(long = "reboot-timeout", default_value = "30m", value_name = "DURATION", value_parser = positive)]
    time_to_return: Duration,
    /// How long to wait after a node's workloads are Ready again
    #[arg(long, default_value = "0s", value_name = "DURATION")]
    pause: Duration,
}

impl Drain {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let drain = self.kubectl.applied_to(Settings::default());
        let policy = NodePolicy { drain, ..NodePolicy::default() };
        Box::pin(self.request.carry_out("drain", policy, (self.length, 1), cluster)).await
    }
}

impl Reboot {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut policy = NodePolicy { provider: Provider::Agent, ..NodePolicy::default() };
        (policy.reboot.timeout, policy.reboot.pause) = (self.time_to_return, self.pause);
        Box::pin(self.request.carry_out("reboot", policy, (None, self.at_once), cluster)).await
    }
}
