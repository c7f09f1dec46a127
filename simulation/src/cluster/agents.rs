//! The machines under Sexton's own agents, which are real.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use sexton_cluster::{Api, Host, run_agent};
use tokio::sync::oneshot;

use super::Pass;
use crate::check::Checker;
use crate::objects::Node;
use crate::tally::Count;
use crate::time::{MINUTE, SECOND};
use crate::trace::say;
use crate::world::Shared;
use crate::{network, replica};

#[derive(Default)]
struct Boot {
    has_sentinel: bool,
    is_ending: bool,
    /// Its agent stops when this is dropped.
    agent: Option<oneshot::Sender<()>>,
}

/// Each node's present boot, by its name.
#[derive(Default)]
pub(crate) struct Agents(BTreeMap<String, Boot>);

impl Agents {
    pub(crate) fn raise_the_sentinel(&mut self, node: &str) {
        self.0.entry(node.into()).or_default().has_sentinel = true;
    }
}

struct Machine {
    shared: Shared,
    node: String,
    boot_id: String,
}

impl Host for Machine {
    fn boot_id(&self) -> &str {
        &self.boot_id
    }

    fn has_sentinel(&self) -> bool {
        self.shared.lock().cluster.agents.0.get(&self.node).is_some_and(|it| it.has_sentinel)
    }

    fn reboot(&self) -> Result<(), String> {
        let mut world = self.shared.lock();
        if world.dice.percent(5) {
            return Err("the signal is refused".into());
        }
        say(|| format!("{} reboots", self.node));
        let verdict = Checker::judge_a_reboot(world.timeline.now(), &self.node);
        world.heed(verdict);
        world.tally.count(Count::NodesRebooted);
        world.cluster.agents.0.entry(self.node.clone()).or_default().is_ending = true;
        Ok(())
    }
}

impl Pass<'_> {
    pub(super) fn tend_agents(&mut self, shared: &Shared) {
        let view = self.view;
        self.cluster.agents.0.retain(|name, _| view.nodes.get(name).is_some());
        for node in view.nodes.all() {
            let boot = self.cluster.agents.0.entry(node.name().into()).or_default();
            if !boot.is_ending {
                boot.agent.get_or_insert_with(|| start_an_agent(node, shared));
            } else if boot.agent.take().is_some() {
                self.set_condition(&node.key, "Ready", "Unknown");
            } else if self.after("boot", &node.uid, 10 * SECOND..=2 * MINUTE) {
                let boot_id = format!("{}.{}", node.name(), self.now);
                self.server.patch(&node.key, json!({"status": {"nodeInfo": {"bootID": boot_id}}}));
                self.set_condition(&node.key, "Ready", "True");
                self.cluster.agents.0.remove(node.name());
            }
        }
    }
}

fn start_an_agent(node: &Node, shared: &Shared) -> oneshot::Sender<()> {
    let (stop, stopped) = oneshot::channel();
    let (shared, name, boot_id) = (shared.clone(), node.name().to_owned(), node.boot_id.clone());
    tokio::spawn(async move {
        let clock = replica::clock(shared.lock().server.began, Arc::default());
        let api = Api::new(network::sound_client(&shared), "simulated", clock);
        let machine = Machine { shared, node: name.clone(), boot_id };
        Box::pin(run_agent(&api, &name, machine, async { stopped.await.unwrap_or_default() }))
            .await;
    });
    stop
}
