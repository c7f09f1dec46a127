//! The scheduler's extenders, as the planner knows them. It asks nothing itself: it says what it
//! wants to know, and holds a node back until it has been told.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::NodeContext;
use super::occupant::moves;
use super::pool::{Member, Pool};
use crate::fit::{Subject, UNCOUNTED};
use crate::model::{Needs, Node, Pod, PodKey};
use crate::node::{HoldReason, Inputs};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long an answer is used before it is asked for again.
pub(crate) const FOR_CHOOSING: Duration = Duration::minutes(2);
pub(crate) const FOR_DRAINING: Duration = Duration::seconds(10);
/// No eviction is sent on an answer that is older.
pub(crate) const OLDEST_FOR_EVICTING: Duration = Duration::minutes(1);

/// What the planner wants the extenders to be asked.
#[derive(Debug, Clone)]
pub struct Question {
    /// What to file the answer under.
    pub subject: Subject,
    pub pod: Arc<Pod>,
    /// The nodes that could take its replacement, as far as can be told of each alone.
    pub nodes: Arc<BTreeSet<Text>>,
}

/// What [`explain`](crate::node::plan::explain) needs to know of a node that may not be due.
pub fn questions_about(inputs: Inputs<'_>, node: &str) -> Vec<Question> {
    let context = NodeContext::new(inputs);
    let node = inputs.fleet.nodes.get(node);
    for node in node.into_iter().chain(context.going().take_while(|_| node.is_some())) {
        context.unheard_on(node, FOR_CHOOSING, Time::MIN);
    }
    context.take_questions().0
}

impl NodeContext<'_> {
    /// Asks about a pod unless its answer is younger than `age`. Gives the pod if it has no answer
    /// from `since` or later, or none about a node that has just been launched.
    pub(crate) fn unheard(&self, pod: &Arc<Pod>, age: Duration, since: Time) -> Option<PodKey> {
        let fleet = self.inputs.fleet;
        let subject = fleet.extenders.subject(pod)?;
        let needs = pod.needs.as_ref()?;
        // As from the scheduler. An extender may answer with just one node, which must be of use.
        let is_offered = |node: &&Arc<Node>| {
            let is_its_own = || {
                pod.node.as_ref() == Some(&node.meta.name)
                    && !self.has_a_replica_elsewhere(pod, &subject)
            };
            node.is_ready && needs.suits(node) && self.has_room(node, needs) && !is_its_own()
        };
        let opinion = fleet.extenders.opinions.get(&subject).filter(|opinion| {
            let mut new = self.arrivals.iter().filter_map(|it| it.ready()).filter(is_offered);
            opinion.asked >= since && new.all(|node| opinion.offered.contains(&node.meta.name))
        });
        let asked = opinion.map(|it| it.asked);
        let mut questions = self.questions.borrow_mut();
        if let Some(asked) = asked.filter(|asked| *asked + age > self.now) {
            self.ask_again.set(self.ask_again.get().into_iter().chain([asked + age]).min());
        } else if !questions.contains_key(&subject) {
            let nodes = fleet.nodes.values().filter(is_offered);
            let nodes = Arc::new(nodes.map(|node| node.meta.name.clone()).collect());
            // Most pods can go to the same nodes, and then share the list.
            let known = questions.values().take(8).map(|it| &it.nodes).find(|it| **it == nodes);
            let (pod, nodes) = (Arc::clone(pod), known.cloned().unwrap_or(nodes));
            questions.insert(subject.clone(), Question { subject: subject.clone(), pod, nodes });
        }
        asked.is_none().then(|| pod.key())
    }

    /// One answer serves for all replicas, and that one may go to this one's node.
    fn has_a_replica_elsewhere(&self, pod: &Pod, subject: &Subject) -> bool {
        let Inputs { pods, fleet, .. } = self.inputs;
        let siblings = pods.cluster.owners_of(pod).next().map(|it| pods.cluster.pods_under(&it));
        siblings.into_iter().flatten().any(|it| {
            moves(it)
                && it.node != pod.node
                && fleet.extenders.subject(it).as_ref() == Some(subject)
        })
    }

    /// Pods that are terminating, or that the scheduler could preempt, are taken to have gone.
    fn has_room(&self, node: &Node, needs: &Needs) -> bool {
        let fleet = self.inputs.fleet;
        let free = self.free.get_or_init(|| {
            let each = fleet.nodes.iter().map(|(name, node)| {
                let mut free = node.allocatable.clone();
                let staying =
                    self.pods_on(node).iter().filter(|it| it.is_active() && it.priority >= 0);
                staying
                    .filter_map(|it| it.needs.as_ref())
                    .for_each(|it| free.subtract(&it.requests));
                fleet.extenders.ignored.iter().for_each(|name| free.set(name, UNCOUNTED));
                (name, free)
            });
            each.collect()
        });
        free.get(&node.meta.name).is_some_and(|it| it.covers(&needs.requests))
    }

    /// The same for all of a node's pods that must move.
    pub(crate) fn unheard_on(&self, node: &Node, age: Duration, since: Time) -> Option<HoldReason> {
        let pods = self.pods_on(node).iter().filter(|pod| moves(pod));
        pods.filter_map(|pod| self.unheard(pod, age, since)).min().map(HoldReason::Unheard)
    }

    /// The same for the pods that room is kept for before any other node is chosen.
    pub(crate) fn unheard_on_those_that_go(&self) -> Option<HoldReason> {
        let is_due = |member: &Member<'_>| {
            member.findings.iter().any(|finding| finding.waits_until(self.now).is_none())
        };
        let needs_room =
            |pool: &Pool<'_>| pool.policy.launch.is_some() || pool.members.iter().any(is_due);
        let has_a_use = !self.inputs.fleet.extenders.interests.is_empty()
            && (self.leaving().next().is_some() || self.pools.iter().any(needs_room));
        let going = self.going().take_while(|_| has_a_use);
        going.map(|node| self.unheard_on(node, FOR_CHOOSING, Time::MIN)).reduce(Option::or)?
    }

    fn going(&self) -> impl Iterator<Item = &Arc<Node>> {
        let nodes = self.inputs.fleet.nodes.values();
        nodes.filter(|it| it.meta.is_deleted || !it.is_ready || self.retirement(it).is_some())
    }

    /// Whether they have said anything of a node's pods, which may no longer hold.
    pub(crate) fn has_opinions_of(&self, node: &Node) -> bool {
        self.pods_on(node).iter().any(|pod| self.inputs.fleet.extenders.opinion(pod).is_some())
    }

    /// An extender may be all that keeps a pod off the nodes that there are.
    pub(crate) fn ask_about_the_unschedulable(&self) {
        let pods = self.inputs.pods.cluster.unschedulable_pods();
        pods.for_each(|pod| drop(self.unheard(pod, FOR_CHOOSING, Time::MIN)));
    }

    /// The questions so far, the longest unanswered first, and when an answer that was used grows old.
    pub(crate) fn take_questions(&self) -> (Vec<Question>, Option<Time>) {
        let opinions = &self.inputs.fleet.extenders.opinions;
        let mut questions: Vec<_> = self.questions.take().into_values().collect();
        questions.sort_by_key(|it| opinions.get(&it.subject).map(|opinion| opinion.asked));
        (questions, self.ask_again.take())
    }
}
