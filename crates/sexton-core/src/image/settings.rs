//! What the controller's operator decides about workers, and a policy's author cannot.

use std::collections::BTreeMap;

use super::ImagePolicy;
use crate::model::{Node, Selector};
use crate::text::Text;

const CONTAINERD: &str = "/run/containerd/containerd.sock";
const CRI_O: &str = "/run/crio/crio.sock";
/// RKE2's too.
const K3S: &str = "/run/k3s/containerd/containerd.sock";
const K0S: &str = "/run/k0s/containerd.sock";
const MICROK8S: &str = "/var/snap/microk8s/common/run/containerd.sock";
const CRI_DOCKERD: &str = "/run/cri-dockerd.sock";

/// Where runtimes are known to listen.
pub const KNOWN_SOCKETS: [&str; 6] = [CONTAINERD, CRI_O, K3S, K0S, MICROK8S, CRI_DOCKERD];

#[derive(Debug, Clone, Default)]
pub struct WorkerConfig {
    pub image: Option<String>,
    pub scanner_image: Option<String>,
    pub image_pull_policy: Option<String>,
    pub env_from_secrets: Vec<String>,
    pub se_linux_type: Option<String>,
    pub state_dir: Option<String>,
    pub sockets: Vec<(Selector, String)>,
    pub sandbox_images: Vec<String>,
    pub scanners: BTreeMap<Text, Scanner>,
}

#[derive(Debug, Clone)]
pub struct Scanner {
    pub kind: ScannerKind,
    /// The program, and the arguments that come before Sexton's.
    pub command: (String, Vec<String>),
    /// A mirror of its database.
    pub database: Option<String>,
    /// A mirror of Trivy's database of Java packages.
    pub java_database: Option<String>,
    /// It must make do with the database in its cache.
    pub offline: bool,
    /// Where it reads images. The default is containerd if that is the runtime.
    pub source: Option<ImageSource>,
    /// Added to its environment.
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScannerKind {
    Trivy,
    Grype,
    /// Sexton's own contract.
    Command,
}

/// Where a scanner reads an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
pub enum ImageSource {
    Containerd,
    Registry,
}

impl Scanner {
    /// Trivy or Grype, by that name, with nothing set.
    pub fn built_in(name: &str) -> Option<Self> {
        let kind = match name {
            "Trivy" => ScannerKind::Trivy,
            "Grype" => ScannerKind::Grype,
            _ => return None,
        };
        Some(Self::new(kind, name.to_lowercase(), Vec::new()))
    }

    pub fn new(kind: ScannerKind, program: String, arguments: Vec<String>) -> Self {
        Self {
            kind,
            command: (program, arguments),
            database: None,
            java_database: None,
            offline: false,
            source: None,
            env: BTreeMap::new(),
        }
    }
}

impl WorkerConfig {
    /// Where a node keeps its record of use and the scanners' caches.
    pub fn state_dir(&self) -> &str {
        self.state_dir.as_deref().unwrap_or("/var/lib/sexton")
    }

    /// The scanner that a rule means by this name, or why there is none.
    pub fn scanner(&self, name: &str) -> Result<Scanner, String> {
        self.scanners.get(name).cloned().or_else(|| Scanner::built_in(name)).ok_or_else(|| {
            format!("there is no scanner named {name}: use Trivy or Grype, or define it in --worker-config")
        })
    }

    /// Checks that it has every scanner that a policy names.
    pub fn has_scanners_of(&self, policy: &ImagePolicy) -> Result<(), String> {
        policy.scanners().try_for_each(|name| self.scanner(name).map(drop))
    }

    /// The runtime's socket on a node: as configured for its pool, or else as the Node gives away.
    ///
    /// A worker cannot look for itself, since it would have to mount all of the node's `/run`.
    pub fn socket_of<'a>(&'a self, node: &'a Node) -> &'a str {
        let pool = self.sockets.iter().find(|(selector, _)| selector.matches(&node.meta.labels));
        // A node writes this itself, so it is taken only for what it claims to be.
        let recorded =
            node.cri_socket.as_deref().map(|it| it.strip_prefix("unix://").unwrap_or(it));
        let recorded = recorded.filter(|path| path.starts_with('/'));
        pool.map(|(_, path)| path.as_str()).or(recorded).unwrap_or_else(|| {
            if node.is_cri_o() {
                CRI_O
            } else if node.runtime.starts_with("docker:") {
                CRI_DOCKERD
            } else if node.runtime.contains("k3s") {
                // The runtime's own version, since k3s can also be given the host's containerd.
                K3S
            } else if node.kubelet.contains("k0s") {
                K0S
            } else if node.meta.labels.get("microk8s.io/cluster").is_some() {
                MICROK8S
            } else {
                CONTAINERD
            }
        })
    }
}

impl Node {
    pub fn is_cri_o(&self) -> bool {
        self.runtime.starts_with("cri-o:")
    }
}
