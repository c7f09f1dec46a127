//! The part of a snapshot that only node policies read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sexton_core::fit::{Fleet, Part};
use sexton_core::model::Projection;
use sexton_core::node::{
    self, Inventories, Inventory, InventorySource, NodeClocks, NodeLedger, NodePolicy, Planner,
    Platform,
};
use sexton_core::pod::plan;
use sexton_core::text::Text;
use sexton_core::webhook::Webhook;

use crate::state::Stored;
use crate::wire::{self, DecodeError, Encoded, ProviderObjects, StorageKind, autoscaler};

/// The node ledger's name among what is unchecked.
pub const NODE_LEDGER: &str = "node ledger";

/// Whole nodes, storage, and what Sexton and the providers have on record of them.
#[derive(Debug, Clone)]
pub struct NodeState {
    pub fleet: Fleet,
    /// The ledger, or why it cannot be used.
    pub ledger: Result<NodeLedger, String>,
    pub clocks: NodeClocks,
    pub inventories: Inventories,
    /// What could not be read, by its name in RBAC rules.
    pub unchecked: Vec<String>,
    /// The providers' objects that a dump holds.
    dumped: ProviderObjects,
    /// What may be Cluster Autoscaler's status there, by its ConfigMap's namespace and name.
    statuses: BTreeMap<(String, String), String>,
}

/// What a snapshot's own item says of this part.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Info {
    unchecked: Vec<String>,
    ledger_error: Option<String>,
    inventories: Vec<Taken>,
}

#[derive(Serialize, Deserialize)]
struct Taken {
    source: InventorySource,
    inventory: Option<Inventory>,
    error: Option<Text>,
}

impl Default for NodeState {
    fn default() -> Self {
        let (fleet, clocks, inventories, unchecked, dumped, statuses) = Default::default();
        Self {
            fleet,
            ledger: Ok(NodeLedger::default()),
            clocks,
            inventories,
            unchecked,
            dumped,
            statuses,
        }
    }
}

impl NodeState {
    pub fn inputs<'a>(
        &'a self,
        pods: plan::Inputs<'a>,
        policies: &'a [Arc<NodePolicy>],
        from_files: bool,
    ) -> node::Inputs<'a> {
        node::Inputs {
            pods,
            fleet: &self.fleet,
            policies: Some(policies),
            planner: Planner { from_files, instance: "preview" },
            ledger: self.ledger.as_ref().map_err(String::as_str),
            clocks: &self.clocks,
            inventories: &self.inventories,
        }
    }

    /// Whether any node's retirement or launch is on record.
    pub fn is_draining(&self) -> bool {
        self.ledger
            .as_ref()
            .is_ok_and(|it| !(it.retirements().is_empty() && it.launches().is_empty()))
    }

    /// Gives a source that has no inventory the objects of a dump, or else lists it as unchecked.
    pub fn look_for(&mut self, source: &InventorySource) {
        if self.inventories.contains_key(source) {
            return;
        }
        // A snapshot has a webhook's URL and not how it is called, and may have a token alone.
        let stored = match source.clone() {
            InventorySource::Offerings(Webhook { url, .. }) => {
                InventorySource::Offerings(Webhook { url, ..Webhook::default() })
            }
            InventorySource::Token { secret, .. } => {
                InventorySource::Token { secret, url: Text::default() }
            }
            machines @ InventorySource::Machines(_) => machines,
        };
        if let Some(inventory) = self.inventories.get(&stored).cloned() {
            self.inventories.insert(source.clone(), inventory);
            return;
        }

        if let InventorySource::Machines(Platform::ClusterAutoscaler(it)) = source
            && let Some(text) =
                self.statuses.get(&(it.namespace.to_string(), it.config_map.to_string()))
        {
            let nodes = self.fleet.nodes.values().map(AsRef::as_ref);
            let inventory =
                autoscaler::Status::decode(text).map(|status| status.inventory(it, nodes));
            self.inventories.insert(source.clone(), inventory.map_err(|it| it.to_string().into()));
            return;
        }
        let inventory = match source {
            InventorySource::Machines(platform) => self.dumped.inventory(platform),
            InventorySource::Token { .. } | InventorySource::Offerings(_) => Inventory::default(),
        };
        // Machines alone do not say what their groups allow.
        let lacks_groups = inventory.machines.iter().all(|it| it.group.is_none())
            && inventory
                .machines
                .iter()
                .filter_map(|it| it.owner.as_ref())
                .any(|it| it.starts_with("MachineSet/"));
        let is_at_zero =
            !inventory.groups.is_empty() && inventory.groups.iter().all(|it| it.replicas == 0);
        if (is_at_zero || !inventory.machines.is_empty()) && !lacks_groups {
            self.inventories.insert(source.clone(), Ok(inventory));
        } else if !self.unchecked.iter().any(|name| name == source.plural()) {
            self.unchecked.push(source.plural().into());
        }
    }

    /// Takes an object in if it is of this part, and then gives the name of its kind.
    pub(super) fn read(
        &mut self,
        group: Option<&str>,
        kind: &str,
        text: &str,
        filter: &Projection,
    ) -> Result<Option<&'static str>, DecodeError> {
        let is = |(version, known): (&str, &str)| {
            known == kind && group.is_none_or(|group| group == wire::group_of(version))
        };
        if let Some(kind) = StorageKind::ALL.into_iter().find(|kind| is(kind.api_type())) {
            std::sync::Arc::make_mut(&mut self.fleet.storage)
                .insert(wire::decode_storage(kind, wire::Encoded::Json(text))?);
            return Ok(Some(kind.part().plural()));
        }
        if is(("v1", "Node")) {
            let node = wire::decode_node(Encoded::Json(text), filter)?;
            self.fleet.nodes.insert(node.meta.name.clone(), node.into());
        } else if is(("v1", "ConfigMap")) {
            let config_map: ConfigMap = serde_json::from_str(text)?;
            let name = config_map.metadata.name.as_deref();
            if name == Some(NodeClocks::NAME) {
                self.clocks = NodeClocks::from_config_map(&config_map).unwrap_or_default();
            } else if name == Some(NodeLedger::NAME) {
                self.ledger = NodeLedger::from_config_map(&config_map).map_err(|it| it.to_string());
                return Ok(Some(NODE_LEDGER));
            } else if let Some((name, text)) = name.zip(autoscaler::text_in(&config_map)) {
                let namespace = config_map.metadata.namespace.clone().unwrap_or_default();
                self.statuses.insert((namespace, name.into()), text.into());
            }
        } else if matches!(
            (group, kind),
            (Some(wire::CLUSTER_API_GROUP), "Machine" | "MachineSet" | "MachineDeployment")
                | (Some(wire::KARPENTER_GROUP), "NodeClaim")
        ) {
            self.dumped.machines.push(serde_json::from_str(text)?);
        } else if (group, kind) == (Some(wire::KARPENTER_GROUP), "NodePool")
            && let Ok(all) = self.dumped.node_pools.get_or_insert(Ok(Vec::new()))
        {
            all.push(serde_json::from_str(text)?);
        } else if matches!(
            (group, kind),
            (Some(wire::METRICS_GROUP) | None, "NodeMetrics" | "PodMetrics")
        ) {
            serde_json::from_str::<wire::MetricsObject>(text)?
                .add_to(Arc::make_mut(&mut self.fleet.metrics));
        } else if (group, kind) == (Some(wire::CLUSTER_API_GROUP), "MachineDrainRule") {
            self.dumped.drain_rules.push(serde_json::from_str(text)?);
        }
        Ok(None)
    }

    /// kubectl's output does not say what was asked for, so what is absent is unknown.
    pub(super) fn finish_dump(&mut self, present: &BTreeSet<&'static str>) {
        // Of an object that is there twice, the later counts.
        let mut seen = BTreeSet::new();
        self.dumped.machines.reverse();
        self.dumped.machines.retain(|it| {
            seen.insert((it.kind.clone(), it.metadata.namespace.clone(), it.metadata.name.clone()))
        });
        self.dumped.machines.reverse();
        // Without classes a plan holds back more than a run, and not less.
        let all = Part::ALL
            .into_iter()
            .filter(|it| *it != Part::Nodes && it.is_essential())
            .map(Part::plural);
        let absent = all.chain([NODE_LEDGER]).filter(|name| !present.contains(name));
        self.unchecked = absent.map(Into::into).collect();
    }

    pub(super) fn with_info(self, Info { unchecked, ledger_error, inventories }: Info) -> Self {
        let inventories = inventories.into_iter().map(|Taken { source, inventory, error }| {
            (source, inventory.ok_or_else(|| error.unwrap_or_default()))
        });
        let ledger = ledger_error.map_or(self.ledger, Err);
        Self { unchecked, ledger, inventories: inventories.collect(), ..self }
    }

    pub(super) fn info(&self) -> Info {
        let inventories = self.inventories.iter().map(|(source, it)| Taken {
            source: source.clone(),
            inventory: it.clone().ok(),
            error: it.clone().err(),
        });
        let (unchecked, ledger_error) = (self.unchecked.clone(), self.ledger.clone().err());
        Info { unchecked, ledger_error, inventories: inventories.collect() }
    }

    pub(super) fn items(&self, state_namespace: &str) -> [Value; 2] {
        let ledger = self.ledger.clone().unwrap_or_default().to_config_map(state_namespace);
        [json!(ledger), json!(self.clocks.to_config_map(state_namespace))]
    }
}
