//! What the scheduler's extenders have said of pods.

use std::collections::HashMap;
use std::sync::Arc;

use super::Opinion;
use crate::model::Pod;
use crate::text::Text;

/// The pods of any other owner may differ in what only an extender reads.
const OWNERS_OF_REPLICAS: [&str; 3] = ["ReplicaSet", "ReplicationController", "Job"];

/// The extenders that filter or prioritize, and what they have said.
#[derive(Debug, Clone, Default)]
pub struct Extenders {
    /// Each one's `managedResources`. With none, it is asked about every pod.
    pub interests: Vec<Vec<Text>>,
    /// The resources that are `ignoredByScheduler`.
    pub ignored: Vec<Text>,
    pub opinions: HashMap<Subject, Arc<Opinion>>,
}

/// One pod, or the replicas of one template. One is asked about for all, as their replacements
/// will differ from each of them just as much.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject(Text, u64);

impl Extenders {
    /// Whether an extender with these `managedResources` is asked about the pod.
    pub fn is_interested(resources: &[Text], pod: &Pod) -> bool {
        let mut requested = pod.needs.iter().flat_map(|needs| needs.requests.iter());
        resources.is_empty() || requested.any(|(name, _)| resources.contains(name))
    }

    pub(crate) fn subject(&self, pod: &Pod) -> Option<Subject> {
        self.interests.iter().find(|it| Self::is_interested(it, pod))?;
        let owner = pod.owner.as_ref().filter(|it| OWNERS_OF_REPLICAS.contains(&it.kind.as_str()));
        let owner = owner.map_or(&pod.uid, |owner| &owner.uid);
        // No answer gives room to a pod that is not modelled, such as another scheduler's.
        let needs = pod.needs.as_ref().filter(|needs| needs.unmodelled.is_none())?;
        Some(Subject(owner.clone(), needs.likeness()))
    }

    pub(crate) fn opinion(&self, pod: &Pod) -> Option<&Opinion> {
        self.opinions.get(&self.subject(pod)?).map(Arc::as_ref)
    }
}
