//! Sexton's own agent on simulated nodes, with a stand-in for the machine that it reboots.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::json;
use sexton_cluster::{Connection, Host, run_agent};
use tokio::sync::{Notify, watch};

use super::observer::Faults;
use super::pool::{Maker, Pool, is_cordoned, node_path};

const TIME_TO_BOOT: Duration = Duration::from_secs(1);

/// Dropping it stops them.
pub(super) struct Agents {
    maker: Maker,
    reboots: Arc<Mutex<BTreeMap<String, usize>>>,
    pub(super) faults: Faults,
    running: watch::Sender<()>,
}

struct Boot<'a> {
    id: String,
    has_sentinel: bool,
    end: &'a Notify,
}

impl Host for Boot<'_> {
    fn boot_id(&self) -> &str {
        &self.id
    }

    fn has_sentinel(&self) -> bool {
        self.has_sentinel
    }

    fn reboot(&self) -> Result<(), String> {
        self.end.notify_one();
        Ok(())
    }
}

/// Writes what the node's kubelet would.
fn report(maker: &Maker, name: &str, boot: usize, is_ready: bool) {
    loop {
        let mut node = maker.lab.api().get(&node_path(name)).unwrap();
        node["status"]["nodeInfo"]["bootID"] = format!("boot-{boot}").into();
        let mut conditions = node["status"]["conditions"].as_array_mut().unwrap().iter_mut();
        conditions.find(|it| it["type"] == "Ready").unwrap()["status"] =
            json!(if is_ready { "True" } else { "False" });
        match maker.lab.api().put(&format!("{}/status", node_path(name)), &node) {
            Err(lab::Error::Status { code: 409, .. }) => {}
            written => return drop(written.unwrap()),
        }
    }
}

impl Agents {
    pub(super) fn new(pool: &Pool) -> Self {
        Self {
            maker: pool.maker.clone(),
            reboots: Arc::default(),
            faults: Faults::default(),
            running: watch::channel(()).0,
        }
    }

    /// A new node with an agent. Its sentinel file is there for so many boots.
    pub(super) fn node(&self, boots_with_sentinel: usize) -> String {
        let name =
            self.maker.node_with("metal", json!({"status": {"nodeInfo": {"bootID": "boot-0"}}}));
        let (maker, own, mut running) =
            (self.maker.clone(), name.clone(), self.running.subscribe());
        let (reboots, faults) = (Arc::clone(&self.reboots), Arc::clone(&self.faults));
        let connection =
            Connection { kubeconfig: Some(maker.lab.kubeconfig().into()), context: None };
        let machine = async move {
            let (api, end) = (connection.open().await.unwrap(), Notify::new());
            for boot in 0.. {
                let host = Boot {
                    id: format!("boot-{boot}"),
                    has_sentinel: boot < boots_with_sentinel,
                    end: &end,
                };
                tokio::select! {
                    () = run_agent(&api, &own, host, end.notified()) => {}
                    _ = running.changed() => return,
                }
                *reboots.lock().unwrap().entry(own.clone()).or_default() += 1;
                let is_drained = is_cordoned(&maker.lab.api().get(&node_path(&own)).unwrap())
                    && maker.pods_on(&own).is_empty();
                faults
                    .lock()
                    .unwrap()
                    .extend((!is_drained).then(|| format!("{own} was rebooted undrained")));
                // A quick reboot may never show as NotReady.
                report(&maker, &own, boot, own.ends_with(['0', '2', '4', '6', '8']));
                tokio::time::sleep(TIME_TO_BOOT).await;
                report(&maker, &own, boot + 1, true);
            }
        };
        thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(machine)
        });
        name
    }

    pub(super) fn reboots(&self, node: &str) -> usize {
        self.reboots.lock().unwrap().get(node).copied().unwrap_or(0)
    }

    pub(super) fn have_reported(&self, node: &str) -> bool {
        self.maker.lab.api().get(&node_path(node)).unwrap()["status"]
            .to_string()
            .contains("Watching")
    }
}
