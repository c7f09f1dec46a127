//! Since when each node's pods have been the same, which no object can prove.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::fit::Fleet;
use crate::model::{Cluster, Node, Pod};
use crate::node::plan::occupant::moves;
use crate::text::Text;
use crate::time::{Duration, Time};

/// With this many the record still fits a ConfigMap.
const MOST_NODES: usize = 8000;
/// How often the record says that it is still being kept.
const RENEWAL: Duration = Duration::minutes(5);
/// After a longer gap, too much may have come and gone unseen.
const LONGEST_GAP: Duration = Duration::minutes(15);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeClocks {
    /// When it was last known to be up to date.
    #[serde(default)]
    kept: Option<Time>,
    #[serde(default)]
    nodes: BTreeMap<Text, Quiet>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Quiet {
    /// A hash of the pods that would have to move. With other pods, the record does not count.
    pods: String,
    since: Time,
}

fn fingerprint(pods: &[Arc<Pod>]) -> String {
    let hashes = pods.iter().filter(|pod| moves(pod)).map(|pod| {
        let mut hasher = SipHasher13::new();
        hasher.write(pod.uid.as_bytes());
        hasher.finish()
    });
    format!("{:x}", hashes.fold(0, u64::wrapping_add))
}

impl NodeClocks {
    /// The record, or an empty one if nothing has kept it lately.
    pub fn trusted_at(self, now: Time) -> Self {
        if self.is_trusted_at(now) { self } else { Self::default() }
    }

    pub fn is_trusted_at(&self, now: Time) -> bool {
        self.kept.is_some_and(|kept| now - kept <= LONGEST_GAP)
    }

    /// The UIDs of the nodes that a pod came to or left. Their clocks start again, even after a short stay.
    pub fn disturbed(fleet: &Fleet, before: Option<&Pod>, after: Option<&Pod>) -> Vec<Text> {
        let stay = |pod: Option<&Pod>| {
            pod.filter(|pod| moves(pod)).and_then(|it| Some((it.uid.clone(), it.node.clone()?)))
        };
        let (before, after) = (stay(before), stay(after));
        let stays = before.iter().chain(&after).filter(|_| before != after);
        stays.filter_map(|(_, node)| Some(fleet.nodes.get(node)?.uid.clone())).collect()
    }

    /// Says that nothing has gone unseen since it was last reviewed.
    pub(crate) fn keep_until(&mut self, now: Time) {
        self.kept = Some(now);
    }

    /// Returns whether it had a clock for the node with this UID.
    pub fn forget(&mut self, node: &Text) -> bool {
        self.nodes.remove(node).is_some()
    }

    /// Brings the record up to date. The views of pods and nodes must be current.
    pub fn review(&mut self, fleet: &Fleet, cluster: &Cluster, now: Time) {
        *self = std::mem::take(self).trusted_at(now);
        let nodes = fleet
            .nodes
            .values()
            .take(MOST_NODES)
            .map(|it| (it.uid.clone(), self.quiet(it, cluster, now)));
        self.nodes = nodes.collect();
        self.renew(now);
    }

    /// The same for some nodes, where no other has changed. Returns whether the record has.
    pub fn review_nodes<'a>(
        &mut self,
        nodes: impl Iterator<Item = &'a Node>,
        cluster: &Cluster,
        now: Time,
    ) -> bool {
        let mut has_changed = self.renew(now);
        for node in nodes {
            let quiet = self.quiet(node, cluster, now);
            if self.nodes.len() < MOST_NODES || self.nodes.contains_key(&node.uid) {
                has_changed |= self.nodes.insert(node.uid.clone(), quiet.clone()) != Some(quiet);
            }
        }
        has_changed
    }

    fn quiet(&self, node: &Node, cluster: &Cluster, now: Time) -> Quiet {
        let pods = fingerprint(cluster.pods_on(&node.meta.name));
        let earlier = self.nodes.get(&node.uid).filter(|it| it.pods == pods);
        Quiet { since: earlier.map_or(now.next_whole_second(), |it| it.since), pods }
    }

    /// Returns whether that was due.
    fn renew(&mut self, now: Time) -> bool {
        let is_due = self.renewal().is_none_or(|due| due <= now);
        if is_due {
            self.kept = Some(now.whole_seconds());
        }
        is_due
    }

    /// When it is next to be reviewed, even if nothing changes.
    pub fn renewal(&self) -> Option<Time> {
        self.kept.map(|kept| kept + RENEWAL)
    }

    /// Since when these have been a node's pods, if that is on record.
    pub(crate) fn quiet_since(&self, node: &Node, pods: &[Arc<Pod>]) -> Option<Time> {
        let recorded = self.nodes.get(&node.uid).filter(|it| it.pods == fingerprint(pods))?;
        // A pod that has finished tells of work that the record may have missed.
        let finished = pods.iter().filter(|pod| pod.is_dead() && !pod.is_a_fixture());
        let ends = finished.flat_map(|pod| {
            let runs = pod.containers.iter().filter_map(|it| it.last_end()?.finished);
            runs.chain([pod.created])
        });
        Some(ends.fold(recorded.since, Time::max))
    }
}
