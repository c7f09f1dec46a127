//! Sexton's own agent on simulated nodes, with a stand-in for each machine that it reboots.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use lab::{Api, Error, Lab, Proxy};
use serde_json::json;
use sexton_cluster::{Connection, Host, run_agent};
use tokio::sync::{Notify, watch};

use super::node_path;
use crate::soak::notes::{Note, Notes};
use crate::soak::rules::{OUTSIDE, Pool};
use crate::soak::tampering::Tampering;

const TIME_TO_BOOT: Duration = Duration::from_secs(2);
/// A machine gets its sentinel file in one step of so many, which is about once a minute.
const ODDS: u32 = 150;

struct Machine {
    node: String,
    notes: Notes,
    boots: AtomicUsize,
    has_sentinel: AtomicBool,
    end: Notify,
}

struct Boot<'a> {
    id: String,
    machine: &'a Machine,
}

impl Host for Boot<'_> {
    fn boot_id(&self) -> &str {
        &self.id
    }

    fn has_sentinel(&self) -> bool {
        self.machine.has_sentinel.load(Ordering::SeqCst)
    }

    fn reboot(&self) -> Result<(), String> {
        let Machine { node, notes, end, .. } = self.machine;
        notes.add(Note::Rebooted { node: node.clone(), boot: self.id.clone() });
        end.notify_one();
        Ok(())
    }
}

impl Machine {
    fn boot(&self) -> String {
        format!("boot-{}", self.boots.load(Ordering::SeqCst))
    }

    fn need_a_reboot(&self) {
        if !self.has_sentinel.load(Ordering::SeqCst) {
            self.notes.add(Note::Sentinel { node: self.node.clone(), boot: self.boot() });
            self.has_sentinel.store(true, Ordering::SeqCst);
        }
    }

    /// Writes what its kubelet would.
    fn report(&self, api: &Api, is_ready: bool) -> Result<(), Error> {
        let mut node = api.get(&node_path(&self.node))?;
        node["status"]["nodeInfo"]["bootID"] = self.boot().into();
        let conditions = node["status"]["conditions"].as_array_mut().into_iter().flatten();
        for ready in conditions.filter(|it| it["type"] == "Ready") {
            ready["status"] = if is_ready { "True" } else { "False" }.into();
        }
        api.put(&format!("{}/status", node_path(&self.node)), &node).map(drop)
    }

    async fn run(&self, kubelet: &Api, connection: Connection) -> Result<()> {
        let api = connection.open().await?;
        loop {
            while self.report(kubelet, true).is_err() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            run_agent(
                &api,
                &self.node,
                Boot { id: self.boot(), machine: self },
                self.end.notified(),
            )
            .await;
            // A quick reboot may never show as NotReady.
            if self.boots.load(Ordering::SeqCst).is_multiple_of(2) {
                let _ = self.report(kubelet, false);
            }
            tokio::time::sleep(TIME_TO_BOOT).await;
            self.boots.fetch_add(1, Ordering::SeqCst);
            self.has_sentinel.store(false, Ordering::SeqCst);
        }
    }
}

/// Dropping it stops the agents.
pub(super) struct Metal {
    api: Api,
    machines: Vec<Arc<Machine>>,
    _running: watch::Sender<()>,
    _proxy: Proxy,
}

impl Metal {
    /// The first machine needs a reboot from the start.
    pub(super) fn start(lab: &Lab, notes: &Notes, tampering: &Tampering) -> Result<Self> {
        let judge = tampering.of_changes(|it| it.line.starts_with("PATCH"));
        let proxy = Proxy::start(lab, &grant_rights(lab)?, move |request| judge(request))?;
        let (running, mut machines) = (watch::channel(()).0, Vec::new());
        for node in Pool::Metal.nodes() {
            let (boots, has_sentinel, end) = Default::default();
            let machine =
                Arc::new(Machine { node, notes: notes.clone(), boots, has_sentinel, end });
            machines.push(Arc::clone(&machine));
            let connection =
                Connection { kubeconfig: Some(proxy.kubeconfig().into()), context: None };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let (kubelet, mut running) = (lab.api().clone(), running.subscribe());
            thread::spawn(move || {
                runtime.block_on(async {
                    tokio::select! {
                        Err(error) = machine.run(&kubelet, connection) => eprintln!("An agent failed: {error}"),
                        _ = running.changed() => {}
                    }
                });
            });
        }
        machines.first().context("the pool has no node")?.need_a_reboot();
        Ok(Self { api: lab.api().clone(), machines, _running: running, _proxy: proxy })
    }

    /// A sentinel file that comes before a node is back in service rightly halts its pool, so none does.
    pub(super) fn step(&self, random: &mut Rng) {
        for machine in self.machines.iter().filter(|_| random.u32(..ODDS) == 0) {
            let node = self.api.get(&node_path(&machine.node));
            if node.is_ok_and(|it| it["spec"]["unschedulable"] != true) {
                machine.need_a_reboot();
            }
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.machines.iter().all(|it| !it.has_sentinel.load(Ordering::SeqCst))
    }
}

/// The agents share one account, since the manifests' own takes only a token that is bound to a node.
fn grant_rights(lab: &Lab) -> Result<std::path::PathBuf> {
    let (group, metadata) = ("/apis/rbac.authorization.k8s.io/v1", json!({"name": "agent"}));
    let rules = json!([
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]},
        {"apiGroups": [""], "resources": ["nodes/status"], "verbs": ["patch"]},
    ]);
    lab.api()
        .post(&format!("{group}/clusterroles"), &json!({"metadata": metadata, "rules": rules}))?;
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": "agent"},
        "subjects": [{"kind": "ServiceAccount", "namespace": OUTSIDE, "name": "agent"}],
    });
    lab.api().post(&format!("{group}/clusterrolebindings"), &binding)?;
    Ok(lab.service_account_kubeconfig(OUTSIDE, "agent")?)
}
