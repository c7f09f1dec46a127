//! Retiring and launching nodes: the fit simulator, the planner, the drain and the providers.

mod advice;
mod capacity;
mod cases;
mod choosing;
mod cloud;
mod controller;
mod cordons;
mod draining;
mod example;
mod extender;
mod factory;
mod fit;
mod groups;
mod growing;
mod hearing;
mod imported;
mod input;
mod keeping;
mod launching;
mod machines;
mod mixed;
mod moves;
mod optimum;
mod others;
mod outlook;
mod pool;
mod properties;
pub(crate) mod random;
mod real_kubelet;
mod repair;
mod roll;
mod room;
mod scheduler;
mod service;
mod stopping;
mod succession;
mod webhook;
mod yard;

use serde_json::Value;
use sexton_api::wire::{self, Encoded, StorageKind};
use sexton_core::fit::Ground;
use sexton_core::model::{Cluster, Projection, Resource};
use sexton_core::node::Fleet;

/// What the planners build their simulator from, read from Kubernetes objects.
#[derive(Default)]
struct Objects {
    cluster: Cluster,
    fleet: Fleet,
}

impl Objects {
    fn read<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut read = Self::default();
        objects.into_iter().for_each(|object| read.add(object));
        read
    }

    fn add(&mut self, object: &Value) {
        let (kind, json) = (object["kind"].as_str().unwrap(), object.to_string());
        let mut filter = Projection::default();
        filter.want_placement();
        if let Some(kind) = StorageKind::ALL.into_iter().find(|it| it.api_type().1 == kind) {
            self.fleet.storage.insert(wire::decode_storage(kind, &json).unwrap());
        } else if kind == "Node" {
            let node = wire::decode_node(Encoded::Json(&json), &filter).unwrap();
            self.fleet.nodes.insert(node.meta.name.clone(), node.into());
        } else {
            let resource = if kind == "Pod" { Resource::Pods } else { Resource::Namespaces };
            self.cluster.insert(wire::decode(resource, Encoded::Json(&json), &filter).unwrap());
        }
    }

    fn ground(&self) -> Ground {
        Ground::of(&self.cluster, &self.fleet, false, |_| None)
    }
}
