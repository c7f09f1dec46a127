//! A node with a real kubelet and containerd.
//!
//! Both run under `node.sh`, the first process of a PID and mount namespace. When it dies, the
//! kernel ends every shim and container and drops every mount, so there is no teardown to get wrong.

mod image;
mod network;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

pub use self::image::{BUSYBOX_IMAGE, PAUSE_IMAGE};
pub(crate) use self::network::{NODE_ADDRESS, Network, SERVICE_ADDRESS, SERVICE_RANGE};
use crate::{
    Error, Image,
    binaries::{on_path, provide},
    credentials::{Credentials, KUBELET},
    process::Process,
    site::{Site, path_flag},
};

const NAME: &str = "real-0";
const CNI_DIRS: [&str; 3] = ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"];

/// What the real node needs from the machine, checked before anything starts.
pub(crate) struct Prerequisites {
    kubelet: PathBuf,
    cni_dir: &'static str,
}

impl Prerequisites {
    pub(crate) fn find() -> Result<Self, Error> {
        let needs = |what: &str| Error::Needs(format!("{what} for a real node"));
        if !cfg!(target_os = "linux") || !rustix::process::geteuid().is_root() {
            return Err(needs("Linux and root"));
        }
        let program = |name: &str, package: &str| {
            on_path(name).ok_or_else(|| needs(&format!("{name} (Debian package {package})")))
        };
        for (name, package) in [
            ("busybox", "busybox-static"),
            ("containerd", "containerd"),
            ("ctr", "containerd"),
            ("runc", "runc"),
            ("ip", "iproute2"),
            ("nsenter", "util-linux"),
            ("unshare", "util-linux"),
        ] {
            program(name, package)?;
        }
        let cni_dir = CNI_DIRS
            .into_iter()
            .find(|dir| Path::new(dir).join("bridge").exists())
            .ok_or_else(|| needs("CNI plugins (Debian package containernetworking-plugins)"))?;
        let [kubelet] = provide(["kubelet"])?;
        Ok(Self { kubelet, cni_dir })
    }
}

#[derive(Debug)]
pub(crate) struct RealNode {
    socket: PathBuf,
    _process: Process,
}

impl RealNode {
    pub(crate) fn start(
        site: &Site,
        credentials: &Credentials,
        found: &Prerequisites,
        disk_pressure: bool,
    ) -> Result<Self, Error> {
        let dir = &site.dir;
        let socket = dir.join("containerd/containerd.sock");
        for (file, name) in [("busybox", BUSYBOX_IMAGE), ("pause", PAUSE_IMAGE)] {
            site.write(&format!("containerd/{file}.tar"), Image::busybox(name)?.archive()?.bytes)?;
        }
        site.write("containerd/config.toml", containerd_config(dir, &socket, found.cni_dir))?;
        site.write("cni/net.d/lab.conflist", cni_config(dir).to_string())?;
        let mut config = kubelet_config(dir, &socket);
        if disk_pressure {
            // Within its grace period a soft limit sets the condition, and nothing is reclaimed.
            config["evictionSoft"] = json!({"nodefs.available": "1Ei"});
            config["evictionSoftGracePeriod"] = json!({"nodefs.available": "24h"});
        }
        let config = site.write("kubelet.json", config.to_string())?;

        let mut command = site.command("unshare");
        command
            .args(["--pid", "--mount", "--uts", "--fork", "--kill-child"])
            .args(["/bin/sh", "-c", include_str!("node.sh"), "lab-node"])
            .args([dir, &found.kubelet])
            .args([
                path_flag("config", &config),
                path_flag("kubeconfig", &credentials.kubeconfig(site, KUBELET)?),
                path_flag("root-dir", &dir.join("kubelet")),
                path_flag("cert-dir", &dir.join("kubelet/pki")),
                format!("--hostname-override={NAME}"),
                format!("--node-ip={NODE_ADDRESS}"),
            ]);
        let mut process = site.spawn("kubelet", &command)?;
        // That process is the last of its namespace to go, so the watchdog waits for them all.
        let init = process.wait_until(|| {
            fs::read_to_string(dir.join("node.pid")).ok()?.strip_suffix('\n')?.parse().ok()
        })?;
        site.watchdog.adopt(init);

        let api = credentials.api(KUBELET);
        process.wait_until(|| {
            let node = api.get(&format!("/api/v1/nodes/{NAME}")).ok()?;
            let conditions = node["status"]["conditions"].as_array()?;
            let has = |kind| conditions.iter().any(|c| c["type"] == kind && c["status"] == "True");
            let is_settled =
                if disk_pressure { has("DiskPressure") } else { node["spec"]["taints"].is_null() };
            (has("Ready") && is_settled).then_some(())
        })?;
        Ok(Self { socket, _process: process })
    }

    pub(crate) fn socket(&self) -> &Path {
        &self.socket
    }
}

fn containerd_config(dir: &Path, socket: &Path, cni_dir: &str) -> String {
    // JSON's strings are also TOML's.
    let [root, state, opt, networks] =
        ["containerd/root", "containerd/state", "containerd/opt", "cni/net.d"]
            .map(|name| json!(dir.join(name).to_string_lossy()));
    let socket = json!(socket.to_string_lossy());
    let pause = PAUSE_IMAGE;
    format!(
        r#"version = 2
root = {root}
state = {state}

[grpc]
address = {socket}

[plugins."io.containerd.internal.v1.opt"]
path = {opt}

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{cni_dir}"
conf_dir = {networks}
"#
    )
}

fn cni_config(dir: &Path) -> Value {
    json!({
        "cniVersion": "0.4.0",
        "name": "lab",
        "plugins": [{
            "type": "bridge",
            "bridge": "cni0",
            "isDefaultGateway": true,
            "ipam": {
                "type": "host-local",
                "subnet": network::POD_RANGE,
                "dataDir": dir.join("cni/addresses"),
            },
        }],
    })
}

fn kubelet_config(dir: &Path, socket: &Path) -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{}", socket.display()),
        "podLogsDir": dir.join("pod-logs"),
        "volumePluginDir": dir.join("volume-plugins"),
        // Its port exists only inside the lab's network.
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        // The machine is not the kubelet's to manage, or to judge as too full.
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "evictionHard": {"memory.available": "10Mi"},
        "failCgroupV1": false,
        "failSwapOn": false,
        "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": false,
        "resolvConf": "",
    })
}
