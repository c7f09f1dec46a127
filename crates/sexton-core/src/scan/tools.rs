//! The other tools that remove pods, nodes or images, by their pods and by what they leave on nodes.

use std::collections::{BTreeMap, HashMap};

use super::{Finding, Object, Type};
use crate::image::Parts;
use crate::model::Cluster;
use crate::node::NODE_POOL_LABEL;
use crate::text::Text;

const IMPORT: &str = "sexton import --from-cluster";
const COUNTED: &str = "nothing: the nodes that it takes down use Sexton's budgets";
const OVERLAP: &str = "leave its pods out of Sexton's policies, or replace it with one";
const KARPENTER: usize = 1;

/// Each tool's name, a word in its image's name, what it does, and the next step.
#[rustfmt::skip]
const TOOLS: [(&str, &str, &str, &str); 15] = [
    ("descheduler", "descheduler", "evicts pods", IMPORT),
    ("Karpenter", "karpenter", "removes nodes", IMPORT),
    ("pod-reaper", "pod-reaper", "deletes pods", IMPORT),
    ("Eraser", "eraser", "removes images", IMPORT),
    ("Cluster Autoscaler", "cluster-autoscaler", "removes nodes", "give node policies provider: {clusterAutoscaler: {}}"),
    ("Cluster API", "cluster-api-controller", "replaces nodes", "give node policies provider: {clusterAPI: {}}"),
    ("kured", "kured", "drains and reboots nodes", IMPORT),
    ("AWS Node Termination Handler", "node-termination-handler", "drains nodes", COUNTED),
    ("System Upgrade Controller", "system-upgrade-controller", "drains nodes", COUNTED),
    ("draino", "draino", "drains nodes", COUNTED),
    ("Vertical Pod Autoscaler", "vpa-updater", "evicts pods", "nothing: the pods that it evicts use Sexton's budgets"),
    ("kube-janitor", "kube-janitor", "deletes pods and more", OVERLAP),
    ("kube-cleanup-operator", "kube-cleanup-operator", "deletes pods and Jobs", OVERLAP),
    ("k8s-cleaner", "k8s-cleaner", "deletes pods and more", OVERLAP),
    ("chaoskube", "chaoskube", "deletes pods", OVERLAP),
];

fn named_in(text: &str) -> Option<usize> {
    // A word inside another, as in `teraser`, is not the tool's.
    let has = |word: &str| {
        text.match_indices(word).any(|(at, _)| {
            let is_apart = |it: Option<char>| it.is_none_or(|it| !it.is_ascii_alphanumeric());
            is_apart(text[..at].chars().next_back())
                && is_apart(text[at + word.len()..].chars().next())
        })
    };
    TOOLS.iter().position(|it| has(it.1))
}

pub(super) fn findings(cluster: &Cluster) -> Vec<Finding> {
    let mut of_images: HashMap<&Text, Option<usize>> = HashMap::new();
    let mut found: BTreeMap<usize, Vec<Object>> = BTreeMap::new();
    // One that runs from a CronJob has only finished pods most of the time.
    for pod in cluster.pods() {
        let mut images = pod.containers.iter().map(|it| &it.image);
        if let Some(tool) = images.find_map(|it| {
            *of_images.entry(it).or_insert_with(|| named_in(Parts::of(it).repository))
        }) {
            found.entry(tool).or_default().push(Object::pod(pod));
        }
    }
    // A cloud may run it where no pod shows.
    if let Some(node) = cluster.nodes().find(|it| it.labels.get(NODE_POOL_LABEL).is_some()) {
        found.entry(KARPENTER).or_insert_with(|| vec![Object::named("Node", None, &node.name)]);
    }
    let findings = found.into_iter().filter_map(|(tool, objects)| {
        let (name, _, work, next) = TOOLS[tool];
        let finding = Type::OtherTool.finding(objects, ["", ""], |_| next.into())?;
        Some(Finding { message: format!("{name} {work}"), ..finding })
    });
    findings.collect()
}
