//! Cluster Autoscaler's node groups and their nodes, as the planner has any provider's groups and machines.

mod members;
mod status;

use k8s_openapi::api::core::v1::ConfigMap;
use sexton_core::model::{Node, autoscaler};
use sexton_core::node::{Autoscaler, Group, Inventory, Machine};
use sexton_core::text::Text;

use self::status::NodeGroup;
pub use self::status::{Status, StatusError};

/// The text that a ConfigMap would have Cluster Autoscaler's status in.
pub fn text_in(config_map: &ConfigMap) -> Option<&str> {
    Some(config_map.data.as_ref()?.get("status")?)
}

fn title(group: &NodeGroup) -> Text {
    format!("NodeGroup/{}", group.short_name()).into()
}

impl Status {
    pub fn inventory<'a>(
        &self,
        settings: &Autoscaler,
        nodes: impl Iterator<Item = &'a Node>,
    ) -> Inventory {
        let nodes: Vec<_> = nodes.collect();
        let assigned = members::assign(&self.node_groups, &nodes, settings.group_label.as_deref());
        let (mut machines, mut sizes) = (Vec::new(), vec![0; self.node_groups.len()]);
        for (node, index) in nodes.iter().zip(assigned).filter_map(|(node, it)| Some((node, it?))) {
            let (group, is_deleted) =
                (&self.node_groups[index], autoscaler::is_being_deleted(node));
            sizes[index] += u32::from(!is_deleted);
            machines.push(Machine {
                name: node.meta.name.clone(),
                uid: node.uid.clone(),
                provider_id: node.provider_id.clone(),
                node: Some(node.meta.name.clone()),
                owner: Some(title(group)),
                group: Some(group.name.clone()),
                is_deleted,
                ..Machine::default()
            });
        }
        let groups = self.node_groups.iter().zip(sizes).map(|(group, size)| Group {
            path: group.name.clone(),
            name: title(group),
            // The target has the nodes that are still to come, and those that it has only begun to delete.
            replicas: group.health.cloud_provider_target.min(size),
            least: group.health.min_size,
            terminates: true,
            written_back: self.standstill().map(Into::into),
            cannot_launch: group.why_it_cannot_grow().map(Into::into),
            ..Group::default()
        });
        Inventory { machines, groups: groups.collect(), ..Inventory::default() }
    }
}
