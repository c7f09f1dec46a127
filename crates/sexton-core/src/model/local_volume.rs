//! Volumes whose files are on the pod's node, and how to tell data from scratch and plumbing.

use serde::{Deserialize, Serialize};

use crate::text::Text;

/// Folders whose contents no program expects to find again.
const SCRATCH: [&str; 7] = ["tmp", "run", "dev", "var/tmp", "var/run", "var/lock", "var/log"];

/// The node's own folders, which a pod mounts to reach the node and not to store things.
const SYSTEM: [&str; 28] = [
    "bin",
    "boot",
    "etc",
    "home/kubernetes",
    "lib",
    "lib64",
    "opt/cni",
    "proc",
    "sbin",
    "sys",
    "usr/bin",
    "usr/lib",
    "usr/libexec",
    "usr/local/bin",
    "usr/local/nvidia",
    "usr/sbin",
    "usr/share/ca-certificates",
    "usr/share/zoneinfo",
    "usr/src",
    "var/lib/calico",
    "var/lib/cni",
    "var/lib/containerd",
    "var/lib/containers",
    "var/lib/dbus",
    "var/lib/docker",
    "var/lib/kubelet",
    "var/lib/lxcfs",
    "var/lib/sss",
];

/// The last words in the names of containers that serve an application.
const HELPERS: [&str; 15] = [
    "agent",
    "collector",
    "daprd",
    "dataplane",
    "dind",
    "envoy",
    "exporter",
    "filebeat",
    "forwarder",
    "logger",
    "promtail",
    "proxy",
    "reloader",
    "shipper",
    "sync",
];

/// A volume that the pod writes what may be data to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalVolume {
    pub name: Text,
    pub kind: LocalVolumeKind,
    /// A `hostPath`'s place on the node, or where an `emptyDir` is mounted.
    pub path: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LocalVolumeKind {
    /// They go with the pod.
    EmptyDir,
    /// They go with the node.
    HostPath,
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|it| !it.is_empty() && *it != ".")
}

fn is_under(path: &str, folder: &str) -> bool {
    let mut own = segments(path);
    segments(folder).all(|wanted| own.next() == Some(wanted)) && own.all(|it| it != "..")
}

impl LocalVolume {
    /// Whether a path is one of the usual places for temporary files, caches, logs and sockets.
    pub fn is_scratch(path: &str) -> bool {
        let has = |words: &[&str]| {
            let names =
                segments(path).filter_map(|it| it.trim_end_matches("-dir").rsplit('-').next());
            names.into_iter().any(|it| words.iter().any(|word| it.eq_ignore_ascii_case(word)))
        };
        // A broker's or a database's log is its data.
        let is_a_store = is_under(path, "var/lib") || has(&["data"]);
        SCRATCH.iter().any(|folder| is_under(path, folder))
            || has(&["tmp", "temp", "cache", ".cache", ".npm", "scratch"])
                && segments(path).all(|it| it != "..")
            || segments(path).any(|it| it == "log" || it == "logs") && !is_a_store
    }

    /// Whether a `hostPath` of this `type` is a socket, a device, a system folder or scratch.
    pub fn is_plumbing(path: &str, kind: &str) -> bool {
        let is_no_data = |name: &str| {
            matches!(
                name.rsplit(['.', '-']).next(),
                Some("sock" | "socket" | "sockets" | "binaries")
            )
        };
        let is_a_dockers_volume = is_under(path, "var/lib/docker/volumes");
        matches!(kind, "Socket" | "CharDevice" | "BlockDevice")
            || segments(path).last().is_none_or(is_no_data)
            || path.starts_with(r"\\.\pipe\")
            || SCRATCH.iter().chain(&SYSTEM).any(|folder| is_under(path, folder))
                && !is_a_dockers_volume
            || is_under(path, "var/cache")
    }

    /// Whether a container's name says that it serves the application, and is not it.
    pub fn is_a_helper(container: &str) -> bool {
        let last_word = container.rsplit('-').next().unwrap_or_default();
        container.contains("sidecar")
            || container.starts_with("fluent")
            || HELPERS.contains(&last_word)
    }
}
