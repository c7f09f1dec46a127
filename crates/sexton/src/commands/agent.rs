use std::fs;
use std::path::PathBuf;

use clap::Args;
use rustix::process::{Pid, Signal, kill_process};
use rustix_libc_wrappers::process::SignalExt;

use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::process::{LogFlags, stop_signal};

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// On a node: report its sentinel file, and reboot it when Sexton orders that
#[derive(Args)]
#[command(after_help = "\
`sexton manifests --with-reboots --image IMAGE` and the chart run this on each node. It acts only on an order that names the boot that it runs in.

Examples:
  sexton agent --node worker-3 --sentinel /var/run/reboot-required")]
pub(crate) struct Agent {
    /// The node that it runs on
    #[arg(long, value_name = "NAME", value_parser = node)]
    node: String,
    /// The file that says that the node needs a reboot
    #[arg(long, value_name = "FILE")]
    sentinel: Option<PathBuf>,
    /// The signal that has process 1 reboot: 39 for systemd, 15 for BusyBox, 2 for SysV init
    #[arg(long, default_value = "39", value_name = "N", value_parser = signal)]
    signal: Signal,
    #[command(flatten)]
    log: LogFlags,
}

fn node(text: &str) -> Result<String, &'static str> {
    sexton_api::resource::is_object_name(text).then(|| text.into()).ok_or("it is not a node's name")
}

fn signal(text: &str) -> Result<Signal, &'static str> {
    text.parse().ok().and_then(Signal::from_raw).ok_or("it is not a signal's number")
}

struct Machine {
    boot_id: String,
    sentinel: Option<PathBuf>,
    signal: Signal,
}

impl sexton_cluster::Host for Machine {
    fn boot_id(&self) -> &str {
        &self.boot_id
    }

    fn has_sentinel(&self) -> bool {
        self.sentinel.as_ref().is_some_and(|it| it.exists())
    }

    fn reboot(&self) -> Result<(), String> {
        let number = self.signal.as_raw();
        // The kernel drops a signal that process 1 neither catches nor waits for, and says nothing.
        let status = fs::read_to_string("/proc/1/status")
            .map_err(|error| format!("cannot read of process 1: {error}"))?;
        let masks = status
            .lines()
            .filter_map(|it| it.strip_prefix("SigCgt:").or(it.strip_prefix("SigBlk:")));
        if !masks
            .filter_map(|it| u64::from_str_radix(it.trim(), 16).ok())
            .any(|it| it >> (number - 1) & 1 == 1)
        {
            return Err(format!(
                "process 1 does not take the signal {number}; set the one that its init system reboots on"
            ));
        }
        kill_process(Pid::INIT, self.signal)
            .map_err(|error| format!("cannot signal process 1: {error}"))
    }
}

impl Agent {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        if std::process::id() == 1 {
            return Err(Failure::running(
                "it is process 1 itself, and so cannot reach the node's; its pod needs hostPID",
            ));
        }
        let boot_id = fs::read_to_string(BOOT_ID)
            .map_err(|error| Failure::running(format!("cannot read {BOOT_ID}: {error}")))?;
        let (stop, api) = (stop_signal()?, cluster.connect().await?);
        self.log.start();
        let machine = Machine {
            boot_id: boot_id.trim().into(),
            sentinel: self.sentinel,
            signal: self.signal,
        };
        sexton_cluster::run_agent(&api, &self.node, machine, stop).await;
        Ok(())
    }
}
