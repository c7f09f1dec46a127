//! Operating systems and architectures. The scheduler minds neither, and a pod that lands on one
//! which its images lack never starts.

use std::collections::{BTreeSet, HashMap};

use super::{Fleet, Obstacle, PodInfo};
use crate::model::{Cluster, Needs, Node, NodeTest, Pod, Requirement};
use crate::text::Text;

const OS: &str = "kubernetes.io/os";
const ARCH: &str = "kubernetes.io/arch";

/// What a node's programs must be built for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Platform {
    os: Text,
    arch: Option<Text>,
}

impl Platform {
    pub(super) fn of(node: &Node) -> Self {
        let labels = &node.meta.labels;
        let label = |key| labels.get(key).or_else(|| labels.get(&format!("beta.{key}"))).cloned();
        Self { os: label(OS).unwrap_or(arcstr::literal!("linux")), arch: label(ARCH) }
    }

    /// What keeps a pod that runs on this one off `node`, whose platform is `other`.
    pub(super) fn obstacle(
        &self,
        pod_info: &PodInfo,
        other: &Self,
        node: &Node,
    ) -> Option<Obstacle> {
        if self == other || pod_info.also_runs_on.contains(other) {
            return None;
        }
        let arch = self.arch.as_ref().zip(other.arch.as_ref());
        let sides = [(OS, Some((&self.os, &other.os))), (ARCH, arch)];
        sides.into_iter().find_map(|(key, values)| {
            let (_, theirs) = values.filter(|(own, theirs)| own != theirs)?;
            (!pod_info.needs.names(key, theirs, node))
                .then(|| Obstacle::Platform(key, theirs.clone()))
        })
    }
}

impl Needs {
    /// Whether the pod asks for this value of a label by name, or tolerates the node's taint for it.
    fn names(&self, key: &str, value: &Text, node: &Node) -> bool {
        let lists = |own: &Text, it: &Requirement| {
            own == key && matches!(it, Requirement::In(all) if all.contains(value))
        };
        let tests = self.node_affinity.iter().flatten().flat_map(|term| &term.0);
        let mut taints =
            node.taints.iter().filter(|it| it.key == key || it.value == value.as_str());
        self.node_selector.0.iter().any(|(own, it)| lists(own, it))
            || tests
                .into_iter()
                .any(|test| matches!(test, NodeTest::Label(own, it) if lists(own, it)))
            || taints
                .any(|taint| self.tolerations.iter().any(|it| it.key.as_ref() == Some(&taint.key)))
    }
}

/// The platforms that each image is seen to run on. It is empty if the cluster has only one.
pub(super) struct Platforms<'a>(HashMap<&'a Text, BTreeSet<Platform>>);

impl<'a> Platforms<'a> {
    pub(super) fn of(cluster: &'a Cluster, fleet: &Fleet) -> Self {
        let nodes: HashMap<_, _> =
            fleet.nodes.iter().map(|(name, it)| (name, Platform::of(it))).collect();
        let mut images: HashMap<_, BTreeSet<_>> = HashMap::new();
        if nodes.values().collect::<BTreeSet<_>>().len() > 1 {
            for pod in cluster.pods().filter(|pod| pod.is_ready()) {
                let platform = pod.node.as_ref().and_then(|name| nodes.get(name));
                for image in pod.containers.iter().map(|it| &it.image).filter(|it| !it.is_empty()) {
                    images.entry(image).or_default().extend(platform.cloned());
                }
            }
        }
        Self(images)
    }

    /// Those that all of a pod's images run on.
    pub(super) fn others_of(&self, pod: &Pod) -> Vec<Platform> {
        let first = pod.containers.first().and_then(|it| self.0.get(&it.image));
        let runs_all = |platform: &&Platform| {
            pod.containers
                .iter()
                .all(|it| self.0.get(&it.image).is_some_and(|all| all.contains(platform)))
        };
        first.into_iter().flatten().filter(runs_all).cloned().collect()
    }
}
