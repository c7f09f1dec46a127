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

use std::collections::HashMap;

use serde_json::Value;
use sexton_api::wire::{self, StorageKind};
use sexton_core::fit::{Simulator, Storage, Tenant};
use sexton_core::model::{AnnotationFilter, Labels, Node, Object, Resource};
use sexton_core::text::Text;

/// What the simulator takes, read from Kubernetes objects.
#[derive(Default)]
struct Objects {
    nodes: Vec<Node>,
    tenants: Vec<Tenant>,
    storage: Storage,
    namespaces: HashMap<Text, Labels>,
}

impl Objects {
    fn read<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut read = Self::default();
        for object in objects {
            let json = object.to_string();
            let mut store = |kind| wire::decode_storage(kind, &json, &mut read.storage).unwrap();
            match object["kind"].as_str().unwrap() {
                "PersistentVolumeClaim" => store(StorageKind::PersistentVolumeClaim),
                "PersistentVolume" => store(StorageKind::PersistentVolume),
                "CSINode" => store(StorageKind::CsiNode),
                "VolumeAttachment" => store(StorageKind::VolumeAttachment),
                "Node" => read.nodes.push(wire::decode_node(&json).unwrap()),
                "Pod" => read.tenants.extend(wire::decode_tenant(&json).unwrap()),
                _ => {
                    match wire::decode(Resource::Namespaces, &json, &AnnotationFilter::default()) {
                        Ok(Object::Namespace(it)) => {
                            drop(read.namespaces.insert(it.name, it.labels))
                        }
                        other => panic!("{other:?}"),
                    }
                }
            }
        }
        read
    }

    fn simulator(&self) -> Simulator<'_> {
        Simulator::new(&self.nodes, &self.tenants, &self.storage, &self.namespaces)
    }
}
