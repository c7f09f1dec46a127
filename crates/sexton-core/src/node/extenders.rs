//! The scheduler's extenders, as the planner knows them. It asks nothing itself: it says what it
//! wants to know, and holds a node back until it has been told.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::occupant::moves;
use super::scene::Scene;
use super::{Hindrance, Inputs};
use crate::fit::Opinion;
use crate::model::{Node, Pod, PodKey};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long an answer is used before it is asked for again.
pub(super) const FOR_CHOOSING: Duration = Duration::minutes(2);
pub(super) const FOR_DRAINING: Duration = Duration::seconds(10);

/// The extenders that filter or prioritize, and what they have said.
#[derive(Debug, Clone, Default)]
pub struct Extenders {
    /// Each one's `managedResources`. With none, it is asked about every pod.
    pub interests: Vec<Vec<Text>>,
    /// The resources that are `ignoredByScheduler`.
    pub ignored: Vec<Text>,
    /// Their answers.
    pub opinions: HashMap<Subject, Opinion>,
}

/// The pods of one owner that ask for the same. One is asked about for all, as their replacements
/// will differ from each of them just as much.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject(Text, u64);

/// What the planner wants the extenders to be asked.
#[derive(Debug, Clone)]
pub struct Question {
    /// What to file the answer under.
    pub subject: Subject,
    /// The pod.
    pub pod: Arc<Pod>,
    /// The nodes that its selector and tolerations allow.
    pub nodes: Arc<BTreeSet<Text>>,
}

impl Extenders {
    /// Whether an extender with these `managedResources` is asked about the pod.
    pub fn is_interested(resources: &[Text], pod: &Pod) -> bool {
        let mut requested = pod.needs.iter().flat_map(|needs| needs.requests.iter());
        resources.is_empty() || requested.any(|(name, _)| resources.contains(name))
    }

    fn subject(&self, pod: &Pod) -> Option<Subject> {
        self.interests.iter().find(|it| Self::is_interested(it, pod))?;
        let owner = pod.owner.as_ref().map_or(&pod.uid, |owner| &owner.uid);
        Some(Subject(owner.clone(), pod.needs.as_ref()?.likeness()))
    }

    pub(super) fn opinion(&self, pod: &Pod) -> Option<&Opinion> {
        self.opinions.get(&self.subject(pod)?)
    }
}

/// What [`explain`](super::explain) needs to know of a node that may not be due.
pub fn questions_about(inputs: Inputs<'_>, node: &str) -> Vec<Question> {
    let scene = Scene::new(inputs);
    inputs.fleet.nodes.get(node).and_then(|node| scene.unheard_on(node, FOR_CHOOSING, Time::MIN));
    scene.take_questions().0
}

impl Scene<'_> {
    /// Asks about a pod unless its answer is younger than `age`. Gives the pod if it has no answer
    /// from `since` or later.
    pub(super) fn unheard(&self, pod: &Arc<Pod>, age: Duration, since: Time) -> Option<PodKey> {
        let fleet = self.inputs.fleet;
        let subject = fleet.extenders.subject(pod)?;
        let asked =
            fleet.extenders.opinions.get(&subject).map(|it| it.asked).filter(|it| *it >= since);
        let mut questions = self.questions.borrow_mut();
        if let Some(asked) = asked.filter(|asked| *asked + age > self.now) {
            self.ask_again.set(self.ask_again.get().into_iter().chain([asked + age]).min());
        } else if !questions.contains_key(&subject) {
            let needs = pod.needs.as_ref()?;
            let nodes = fleet.nodes.values().filter(|node| node.is_ready && needs.suits(node));
            let nodes = Arc::new(nodes.map(|node| node.meta.name.clone()).collect());
            // Most pods can go to the same nodes, and then share the list.
            let known = questions.values().take(8).map(|it| &it.nodes).find(|it| **it == nodes);
            let (pod, nodes) = (Arc::clone(pod), known.cloned().unwrap_or(nodes));
            questions.insert(subject.clone(), Question { subject, pod, nodes });
        }
        asked.is_none().then(|| pod.key())
    }

    /// The same for all of a node's pods that must move.
    pub(super) fn unheard_on(&self, node: &Node, age: Duration, since: Time) -> Option<Hindrance> {
        let pods = self.pods_on(node).iter().filter(|pod| moves(pod));
        pods.filter_map(|pod| self.unheard(pod, age, since)).min().map(Hindrance::Unheard)
    }

    /// Whether they have said anything of a node's pods, which may no longer hold.
    pub(super) fn has_opinions_of(&self, node: &Node) -> bool {
        self.pods_on(node).iter().any(|pod| self.inputs.fleet.extenders.opinion(pod).is_some())
    }

    /// An extender may be all that keeps a pod off the nodes that there are.
    pub(super) fn ask_about_the_unschedulable(&self) {
        let pods = self.inputs.pods.cluster.pods().filter(|it| it.unschedulable_since().is_some());
        pods.for_each(|pod| drop(self.unheard(pod, FOR_CHOOSING, Time::MIN)));
    }

    /// The questions so far, and when an answer that was used grows old.
    pub(super) fn take_questions(&self) -> (Vec<Question>, Option<Time>) {
        (self.questions.take().into_values().collect(), self.ask_again.take())
    }
}
