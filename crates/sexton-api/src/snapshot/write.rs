use serde_json::{Value, json};
use sexton_core::model::Resource;

use super::{FORMAT_VERSION, INFO_KIND, Snapshot};
use crate::state::{PAUSE_KEY, Stored, encode_pauses};
use crate::{API_VERSION, wire};

impl Snapshot {
    /// The items of a Kubernetes `List` that reads back as this snapshot.
    pub fn items<'a>(&'a self, state_namespace: &str) -> impl Iterator<Item = Value> + use<'a> {
        let mut info = json!({
            "apiVersion": API_VERSION,
            "kind": INFO_KIND,
            "version": FORMAT_VERSION,
            "takenAt": self.taken,
            "namespace": self.namespace,
            "unchecked": self.unchecked,
            "ledgerError": self.ledger.as_ref().err(),
        });
        if let Some(nodes) = &self.nodes {
            info["nodes"] = json!(nodes.info());
        }
        let mut ledger = self.ledger.clone().unwrap_or_default().to_config_map(state_namespace);
        if let Some(pause) = encode_pauses(self.pause.as_slice()) {
            ledger.data.get_or_insert_default().insert(PAUSE_KEY.into(), pause);
        }
        let clocks = self.clocks.to_config_map(state_namespace);
        let resources = self.resources.values().map(|checked| checked.object.clone());
        // Whole nodes take the place of their metadata.
        let fleet = self.nodes.as_ref().map(|it| &it.fleet).or(self.fleet.as_ref());
        let fleet = fleet.filter(|it| self.nodes.is_some() || !it.nodes.is_empty());
        let kinds = Resource::all().filter(move |it| *it != Resource::Nodes || fleet.is_none());
        let objects = kinds.flat_map(|resource| self.cluster.objects(resource));
        let of_nodes = self.nodes.as_ref().map(|nodes| nodes.items(state_namespace));
        let (state, objects) =
            ([json!(ledger), json!(clocks)], objects.map(|it| wire::encode(&it)));
        [info]
            .into_iter()
            .chain(resources)
            .chain(state)
            .chain(self.records.items(state_namespace))
            .chain(objects)
            .chain(of_nodes.into_iter().flatten())
            .chain(fleet.into_iter().flat_map(|fleet| {
                let nodes = fleet.nodes.values().map(|node| wire::encode_node(node));
                nodes
                    .chain(fleet.storage.objects().map(|object| wire::encode_storage(&object)))
                    .chain(wire::encode_metrics(&fleet.metrics))
            }))
    }
}
