//! moto's Auto Scaling group as a peer, whose instances are simulated nodes.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use lab::{Api, Fate, Service};
use serde_json::{Value, json};

use super::account::{Account, REGION};
use super::cluster::{BOOT, Cluster, NODES, each, eventually, is_ready, name_of};
use super::suite::Peer;

pub(super) struct Moto {
    account: Arc<Account>,
    _service: Service,
}

/// Registers each instance that has booted, and deletes the node of each that is gone, as a cloud's controller does.
fn follow(account: &Account, api: &Api, seen: &mut HashMap<String, Instant>) -> Result<()> {
    let (nodes, mut instances) = (api.get(NODES)?, account.instances()?);
    for name in each(&nodes["items"]).map(name_of).filter(|it| instances.remove(*it).is_none()) {
        api.delete(&format!("/api/v1/nodes/{name}"))?;
    }
    instances.retain(|id, _| seen.entry(id.clone()).or_insert_with(Instant::now).elapsed() >= BOOT);
    for (id, image) in instances {
        let allocatable = json!({"cpu": "3900m", "memory": "8Gi", "pods": "110"});
        let metadata = json!({"name": id, "labels": {"pool": "lab", "image": image, "kubernetes.io/hostname": id}});
        let (spec, status) = (
            json!({"providerID": Account::provider_id(&id)}),
            json!({"allocatable": allocatable, "capacity": allocatable}),
        );
        api.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}))?;
    }
    Ok(())
}

impl Moto {
    pub(super) fn start(cluster: &Cluster, server: &Path) -> Result<Self> {
        let account = Arc::new(Account::open(&cluster.lab, server)?);
        let of_calls = Arc::clone(&account);
        let service = Service::start(|_| Fate::Pass, move |request| of_calls.answer(request))?;
        cluster.variables.get_or_init(|| Account::variables(&service));
        let (of_nodes, api) = (Arc::downgrade(&account), cluster.lab.api().clone());
        thread::spawn(move || {
            let mut seen = HashMap::new();
            while let Some(account) = of_nodes.upgrade() {
                // What fails is tried again in the next round.
                let _ = follow(&account, &api, &mut seen);
                thread::sleep(Duration::from_secs(1));
            }
        });
        Ok(Self { account, _service: service })
    }
}

impl Peer for Moto {
    fn provider(&self) -> Value {
        json!({"aws": {"region": REGION}})
    }

    fn machines(&self, _: &Cluster) -> Result<Vec<Value>> {
        Ok(self
            .account
            .instances()?
            .into_keys()
            .map(|id| json!({"metadata": {"name": id}, "status": {"nodeName": id}}))
            .collect())
    }

    fn grow(&self, cluster: &Cluster, nodes: usize) -> Result<()> {
        self.account.resize(nodes)?;
        eventually(Duration::from_mins(3), || {
            let ready = cluster.list(NODES)?.into_iter().filter(is_ready).count();
            ensure!(ready == nodes, "{ready} of {nodes} nodes are Ready");
            Ok(())
        })
    }

    fn outdate(&self, _: &Cluster) -> Result<()> {
        self.account.outdate()
    }

    fn let_it_disrupt(&self, _: &Cluster) -> Result<()> {
        bail!("moto takes no instance by itself")
    }

    fn consolidate(&self, cluster: &Cluster, _: usize) -> Result<()> {
        self.let_it_disrupt(cluster)
    }
}
