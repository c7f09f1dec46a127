//! The tools that Sexton replaces, each set to remove Failed pods.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use lab::Lab;
use serde_json::{Value, json};

/// The same work for Sexton.
pub(super) const FAILED_PODS: &str = "
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: bench}
spec: {rules: [{name: failed, phases: [Failed]}]}
";

/// pod-reaper takes credentials only as a pod has them, so it gets a mount namespace with those.
const AS_IN_A_POD: &str = r#"set -e
mount -t tmpfs tmpfs /var/run
account=/var/run/secrets/kubernetes.io/serviceaccount
mkdir -p "$account"
printf %s "$TOKEN" >"$account/token"
cp "$AUTHORITY" "$account/ca.crt"
exec "$0""#;

#[derive(Args)]
pub(super) struct Peers {
    /// Also measure this descheduler binary
    #[arg(long, value_name = "PATH")]
    descheduler: Option<PathBuf>,
    /// Also measure the memory of this pod-reaper binary
    #[arg(long, value_name = "PATH")]
    pod_reaper: Option<PathBuf>,
}

pub(super) struct Resident {
    pub(super) name: &'static str,
    pub(super) command: Command,
    /// If not, it lists at every cycle, and need not be made to.
    pub(super) watches: bool,
}

impl Peers {
    pub(super) fn check(&self) -> Result<()> {
        for path in self.descheduler.iter().chain(&self.pod_reaper) {
            ensure!(path.is_file(), "{} is not a file", path.display());
        }
        Ok(())
    }

    /// One pass, with its client's rate limit lifted.
    pub(super) fn descheduler(&self, lab: &Lab) -> Result<Option<Command>> {
        let Some(binary) = &self.descheduler else { return Ok(None) };
        let profile = json!({
            "name": "bench",
            "pluginConfig": [{"name": "DefaultEvictor", "args": {"evictLocalStoragePods": true}}, {"name": "RemoveFailedPods", "args": {"minPodLifetimeSeconds": 0}}],
            "plugins": {"deschedule": {"enabled": ["RemoveFailedPods"]}},
        });
        let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]});
        let file = lab.dir().join("descheduler.json");
        fs::write(&file, policy.to_string())?;
        let mut command = lab.command(binary);
        command.arg("--policy-config-file").arg(file).arg("--kubeconfig").arg(lab.kubeconfig());
        command.args(["--client-connection-qps=100000", "--client-connection-burst=100000"]);
        command.args(["--bind-address=127.0.0.1", "--cert-dir="]);
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        command.arg(format!("--secure-port={port}"));
        Ok(Some(command))
    }

    /// Each that was given, as it runs for good.
    pub(super) fn resident(&self, lab: &Lab) -> Result<Vec<Resident>> {
        let mut peers = Vec::new();
        if let Some(mut command) = self.descheduler(lab)? {
            command.arg("--descheduling-interval=1m");
            peers.push(Resident { name: "descheduler", command, watches: true });
        }
        if let Some(binary) = &self.pod_reaper {
            let kubeconfig: Value = serde_json::from_slice(&fs::read(lab.kubeconfig())?)?;
            let text = |at| kubeconfig.pointer(at).and_then(Value::as_str).context(at);
            let port = text("/clusters/0/cluster/server")?.rsplit(':').next().unwrap_or_default();
            let mut command = lab.command("unshare");
            command.args(["--map-root-user", "--mount", "sh", "-c", AS_IN_A_POD]).arg(binary).envs(
                [
                    ("TOKEN", text("/users/0/user/token")?),
                    ("AUTHORITY", text("/clusters/0/cluster/certificate-authority")?),
                    ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
                    ("KUBERNETES_SERVICE_PORT", port),
                    ("POD_STATUS_PHASES", "Failed"),
                    ("SCHEDULE", "@every 10s"),
                ],
            );
            peers.push(Resident { name: "pod-reaper", command, watches: false });
        }
        Ok(peers)
    }
}
