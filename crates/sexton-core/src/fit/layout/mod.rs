//! Where pods are, judged by all that they ask for, and where the scheduler would put one instead.

mod counts;
mod faults;
mod harms;
mod index;
mod landing;
mod relations;
mod scores;

use std::rc::Rc;

pub(crate) use faults::Fault;
pub use faults::{Misplacement, TaintFilter};
pub use landing::likely_nodes;
pub(crate) use landing::{Drawback, Refusal};

use self::counts::CountsByKey;
use self::index::Index;
use super::host::PODS;
use super::{Fleet, PodInfo, PodInfos, Simulator};
use crate::model::marks::LEAVING_TAINT;
use crate::model::taken::{is_emptied_by_another, is_out_of_service};
use crate::model::{Cluster, Needs, Node, Resources};

/// Pods and hosts are known by their indexes in the simulator.
#[derive(Clone)]
pub(crate) struct Layout<'a> {
    simulator: Simulator<'a>,
    index: Rc<Index<'a>>,
    loads: Vec<Load>,
    counts: CountsByKey,
}

#[derive(Clone, Default)]
struct Load {
    /// What the pods that are not terminating request, and their number.
    staying: Resources,
    /// Without and with those that are.
    scored: [Scored; 2],
    capacity: [i64; 2],
}

/// CPU and memory, as two of the scheduler's plugins count them.
#[derive(Clone, Copy, Default)]
struct Scored {
    requested: [i64; 2],
    padded: [i64; 2],
}

impl Scored {
    fn plus(mut self, needs: &Needs, times: i64) -> Self {
        for (index, name) in ["cpu", "memory"].into_iter().enumerate() {
            let own = needs.requests.get(name);
            let padded = own.saturating_add(needs.unrequested[index]);
            self.requested[index] = self.requested[index].saturating_add(own * times);
            self.padded[index] = self.padded[index].saturating_add(padded * times);
        }
        self
    }
}

impl<'a> Layout<'a> {
    pub(crate) fn new(pods: &'a PodInfos, cluster: &'a Cluster, fleet: &'a Fleet) -> Self {
        let mut simulator = pods.simulator(fleet);
        for host in 0..simulator.hosts.len() {
            simulator.hosts.change(host, |it| it.is_leaving |= is_emptied_by_another(it.node));
        }
        // Nothing is known of the room on a node with such a pod.
        for pod in cluster.pods_without_needs() {
            if let Some(host) = pod.node.as_ref().and_then(|it| simulator.host_of(it)) {
                simulator.open([host], false);
            }
        }
        let index = Rc::new(Index::new(&simulator, cluster));
        let loads = vec![Load::default(); simulator.hosts.len()];
        let mut layout = Self { simulator, index, loads, counts: CountsByKey::default() };
        layout.weigh(0..layout.hosts());
        layout
    }

    fn weigh(&mut self, hosts: impl IntoIterator<Item = usize>) {
        self.counts = CountsByKey::default();
        for host in hosts {
            let (mut load, mut staying) = (Load::default(), 0);
            for pod in self.simulator.hosts[host].residents.iter().map(|it| self.pod(*it)) {
                load.scored[1] = load.scored[1].plus(&pod.needs, 1);
                if !pod.is_terminating {
                    load.scored[0] = load.scored[0].plus(&pod.needs, 1);
                    load.staying.add(&pod.needs.requests);
                    staying += 1;
                }
            }
            load.staying.set(&PODS, staying);
            load.capacity = ["cpu", "memory"].map(|it| self.node(host).allocatable.get(it));
            self.loads[host] = load;
        }
    }

    pub(crate) fn put(&mut self, pod: usize, to: Option<usize>) {
        let from = self.place(pod);
        self.simulator.put(pod, to);
        self.weigh(from.into_iter().chain(to));
    }

    /// Gives room to those that will want it first: pods that wait, those of leaving nodes, and
    /// the replacements of `going`, which are on no node.
    pub(crate) fn place_others(&mut self, going: &[usize]) {
        self.simulator.assume_pending();
        for pod in going {
            let host = self.simulator.best_host(self.pod(*pod), false, false);
            self.simulator.put(*pod, host.ok());
        }
        let leaving = self.simulator.hosts.iter().filter(|it| it.is_leaving);
        let leaving: Vec<_> = leaving.map(|it| &it.node.meta.name).collect();
        self.simulator.rehouse(leaving.into_iter());
        self.weigh(0..self.hosts());
    }

    pub(crate) fn hosts(&self) -> usize {
        self.loads.len()
    }

    pub(crate) fn node(&self, host: usize) -> &'a Node {
        self.simulator.hosts[host].node
    }

    pub(crate) fn host_of(&self, node: &str) -> Option<usize> {
        self.simulator.host_of(node)
    }

    /// Whether it is in service. Any other node's pods are for a drain to move, or for nobody.
    pub(crate) fn is_in_service(&self, host: usize) -> bool {
        let (host, node) = (&self.simulator.hosts[host], self.node(host));
        let is_marked = node.is_cordoned || node.has_taint(LEAVING_TAINT) || node.meta.is_deleted;
        node.is_ready && !host.is_shut && !is_marked && !is_out_of_service(node)
    }

    pub(crate) fn pod(&self, pod: usize) -> &'a PodInfo {
        self.simulator.pod_info(pod)
    }

    pub(crate) fn place(&self, pod: usize) -> Option<usize> {
        self.simulator.pod_infos[pod].1
    }

    pub(crate) fn requested(&self, host: usize) -> &Resources {
        &self.loads[host].staying
    }
}
