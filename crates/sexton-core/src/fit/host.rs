//! A node in the simulator, and what it has against a pod by itself.

use super::{Obstacle, Platform, PodInfo, Standing};
use crate::model::marks::LEAVING_TAINT;
use crate::model::{Effect, HostPort, Needs, Node, Resources, Taint, Toleration, marks};
use crate::text::Text;

pub(super) static PODS: Text = arcstr::literal!("pods");

const LAST_CHOICE: i64 = i64::MIN / 2;

const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// Why a node is emptied, which decides what its pods may take and which of them may wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Departure {
    /// It is not needed, so every pod must fit in room that is free.
    Surplus,
    /// Placeholders give up their room, here and on other nodes.
    Replacement,
    /// Nor do pods that are down need any.
    Repair,
    /// No pod does.
    Regardless,
}

/// A node, with what is on it. The simulator calls one a host, and refers to it by its index.
#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub(super) struct NodeInfo<'a> {
    pub(super) node: &'a Node,
    pub(super) is_leaving: bool,
    pub(super) free: Resources,
    /// What its placeholders take.
    pub(super) yielded: Resources,
    pub(super) departure: Departure,
    pub(super) platform: Platform,
    /// Those that are taken without a pod.
    pub(super) ports: &'a [HostPort],
    pub(super) residents: Vec<usize>,
    /// It is itself due to leave, so pods go there only if nothing else will have them.
    pub(super) is_due: bool,
    pub(super) is_to_be_replaced: bool,
    /// It does not exist yet, or has only just come.
    pub(super) is_new: bool,
    /// No more pods may be put here.
    pub(super) is_shut: bool,
    pub(super) appeal: i64,
}

pub(super) fn hard_taint(key: &str) -> Taint {
    Taint { key: key.into(), value: String::new(), effect: Effect::NoSchedule }
}

impl<'a> NodeInfo<'a> {
    pub(super) fn of(node: &'a Node) -> Self {
        let mut host = Self {
            node,
            is_leaving: node.has_taint(LEAVING_TAINT) || marks::has_own_cordon(node),
            free: node.allocatable.clone(),
            yielded: Resources::default(),
            departure: Departure::Surplus,
            platform: Platform::of(node),
            ports: &[],
            residents: Vec::new(),
            is_due: false,
            is_to_be_replaced: false,
            is_new: false,
            is_shut: false,
            appeal: 0,
        };
        host.rate();
        host
    }

    pub(super) fn gain(&mut self, index: usize, pod: &PodInfo) {
        self.residents.push(index);
        self.free.set(&PODS, self.free.get(&PODS) - 1);
        self.free.subtract(&pod.needs.requests);
        if pod.standing == Standing::Placeholder {
            self.yielded.set(&PODS, self.yielded.get(&PODS) + 1);
            self.yielded.add(&pod.needs.requests);
        }
    }

    pub(super) fn lose(&mut self, index: usize, pod: &PodInfo) {
        self.residents.retain(|other| *other != index);
        self.free.set(&PODS, self.free.get(&PODS) + 1);
        self.free.add(&pod.needs.requests);
        if pod.standing == Standing::Placeholder {
            self.yielded.set(&PODS, self.yielded.get(&PODS) - 1);
            self.yielded.subtract(&pod.needs.requests);
        }
    }

    /// Whether the scheduler takes its taints for tolerated, which a passing toleration is enough for.
    pub(super) fn is_tolerated_for_now(&self, needs: &Needs) -> bool {
        let leaving = self.is_leaving.then(|| hard_taint(LEAVING_TAINT));
        let mut taints = self.node.taints.iter().chain(&leaving);
        taints.all(|it| {
            it.is_tolerated_by(&needs.tolerations) || it.is_tolerated_by(&needs.passing_tolerations)
        })
    }

    pub(super) fn obstacle(&self, needs: &Needs, preempts: bool) -> Option<Obstacle> {
        self.bars(needs).or_else(|| self.shortfall(needs, preempts))
    }

    pub(super) fn shortfall(&self, needs: &Needs, preempts: bool) -> Option<Obstacle> {
        let room = |name| {
            self.free.get(name).saturating_add(if preempts { self.yielded.get(name) } else { 0 })
        };
        let mut wanted = needs.requests.iter().chain([(&PODS, 1)]);
        let short = wanted.find(|(name, amount)| *amount > 0 && *amount > room(name));
        short.map(|(name, _)| Obstacle::Insufficient(name.clone()))
    }

    /// What keeps a pod off it, however much room it has.
    pub(super) fn bars(&self, needs: &Needs) -> Option<Obstacle> {
        (self.is_leaving || self.is_shut)
            .then_some(Obstacle::Leaving)
            .or_else(|| self.objection(needs))
    }

    /// As much of that as rests on the node alone, and on the pod's selector, node affinity and tolerations.
    pub(super) fn objection(&self, needs: &Needs) -> Option<Obstacle> {
        let node = self.node;
        // Sexton's own marks come off if the node stays, and `is_leaving` stands for them until then.
        let is_own =
            |key: &str| key == LEAVING_TAINT || key == CORDON_TAINT && marks::has_own_cordon(node);
        let is_cordoned = |it: &[Toleration]| {
            node.is_cordoned
                && !is_own(CORDON_TAINT)
                && !hard_taint(CORDON_TAINT).is_tolerated_by(it)
        };
        if node.meta.is_deleted {
            Some(Obstacle::Leaving)
        } else if !node.is_ready {
            Some(Obstacle::NotReady)
        } else if is_cordoned(&needs.tolerations) {
            Some(Obstacle::Cordoned)
        } else if let Some(taint) = node
            .taints
            .iter()
            .find(|it| !it.is_tolerated_by(&needs.tolerations) && !is_own(&it.key))
        {
            Some(Obstacle::Taint(taint.key.as_str().into()))
        } else {
            (!needs.allows(&node.meta)).then_some(Obstacle::NodeAffinity)
        }
    }

    /// Goes by the thousandths of its CPU and memory that are free, as the scheduler does by default.
    pub(super) fn rate(&mut self) {
        let share = |name| {
            i128::from(self.free.get(name)) * 1000
                / i128::from(self.node.allocatable.get(name).max(1))
        };
        let slack = (share("cpu") + share("memory")).clamp(0, 2000);
        self.appeal = i64::try_from(slack).unwrap_or(0) + if self.is_due { LAST_CHOICE } else { 0 };
    }
}
