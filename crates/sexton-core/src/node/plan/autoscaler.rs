//! Whether Cluster Autoscaler works in the cluster, and what would keep it from taking a drained node.

use super::context::NodeContext;
use crate::model::{Node, Pod, autoscaler};
use crate::node::{HoldReason, NodePolicy, Platform, Provider, Reason};

/// It goes by these alone on a node that has any.
const GPUS: [&str; 3] = ["nvidia.com/gpu", "amd.com/gpu", "microsoft.com/directx"];

impl<'a> NodeContext<'a> {
    pub(crate) fn autoscalers_pod(&self) -> Option<&'a Pod> {
        let mut pods = self.inputs.pods.cluster.pods().map(AsRef::as_ref);
        pods.find(|it| it.is_active() && it.images().any(|it| it.contains(autoscaler::IMAGE)))
    }

    /// A cloud may run it where no pod shows. Its taint then comes minutes before it takes a node,
    /// and a shield takes that taint away, so a shield is a sign too.
    pub(crate) fn has_an_autoscaler(&self) -> bool {
        let shows_it =
            |node: &Node| autoscaler::has_tainted(node) || autoscaler::shielded_for(node).is_some();
        self.pools.iter().any(|it| it.policy.provider.is_autoscaler())
            || self.inputs.fleet.nodes.values().any(|it| shows_it(it))
            || self.autoscalers_pod().is_some()
    }

    /// What a drain would leave on the node, if Cluster Autoscaler would never take it with that.
    pub(super) fn left_for_the_autoscaler(
        &self,
        policy: &NodePolicy,
        node: &Node,
        reason: Reason,
    ) -> Option<HoldReason> {
        let Provider::Machines(Platform::ClusterAutoscaler(settings)) = policy.provider_for(reason)
        else {
            return None;
        };
        let staying =
            || self.pods_on(node).iter().filter(|it| it.is_active() && !policy.drain.moves(it));
        if let Some(pod) = staying().find(|it| !it.is_a_fixture()) {
            return Some(HoldReason::Provider(format!(
                "the pod {} would stay, and Cluster Autoscaler takes no node whose pods it cannot move",
                pod.key()
            )));
        }
        let gpu = GPUS.into_iter().find(|it| node.allocatable.get(it) > 0);
        let most = settings.utilization_threshold;
        ["cpu", "memory"].into_iter().filter(|_| gpu.is_none()).chain(gpu).find_map(|name| {
            let requested: i128 = staying().filter_map(|it| Some(i128::from(it.needs.as_ref()?.requests.get(name)))).sum();
            let all = i128::from(node.allocatable.get(name).max(1));
            (requested * 100 > all * i128::from(most)).then(|| {
                HoldReason::Provider(format!(
                    "the pods that go with it request {}% of its {name}, and Cluster Autoscaler takes no node above {most}%; \
                     if yours does, set provider.clusterAutoscaler.utilizationThreshold",
                    requested * 100 / all
                ))
            })
        })
    }
}
