//! The agent on a node: it reports the sentinel file, and carries out an order to end the boot that it runs in.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use sexton_core::model::reboot::{self, AgentState, Order, Report};
use sexton_core::model::{Node, marks};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::gate::marking::change_conditions;
use crate::watch::{Feed, Progress, Update};
use crate::{Api, ApiError};

const LOOK_EVERY: Duration = Duration::from_secs(5);
const ORDER_LAPSES_AFTER: sexton_core::time::Duration = sexton_core::time::Duration::minutes(5);
const LAST_REPORT_DEADLINE: Duration = Duration::from_secs(5);

/// The machine that the agent runs on.
pub trait Host {
    /// The kernel's.
    fn boot_id(&self) -> &str;

    fn has_sentinel(&self) -> bool;

    /// Tells the init system to reboot, or says why it cannot be told.
    fn reboot(&self) -> Result<(), String>;
}

struct Agent<'a, H> {
    api: &'a Api,
    host: H,
    /// As it was last seen, while its watch is up.
    node: Option<Arc<Node>>,
    /// The order that this process has acted on, and why that failed if it did.
    done: Option<(Order, Option<String>)>,
}

/// Runs until `stop` completes.
pub async fn run_agent(api: &Api, name: &str, host: impl Host, stop: impl Future<Output = ()>) {
    let (sender, mut updates) = mpsc::channel(4);
    let feed = tokio::spawn(Feed::node(api, name).follow(sender, |it| it, Progress::default()));
    let (mut agent, mut stop) = (Agent { api, host, node: None, done: None }, pin!(stop));
    tracing::info!(node = name, boot = agent.host.boot_id(), "started");
    loop {
        tokio::select! {
            biased;
            () = &mut stop => break,
            Some(update) = updates.recv() => agent.take(update),
            () = sleep(LOOK_EVERY) => {}
        }
        match agent.tend().await {
            // The watch is about to bring the newer node.
            Err(error) if error.code() != Some(409) => {
                tracing::warn!(%error, "cannot report on the node")
            }
            _ => {}
        }
    }
    feed.abort();
    if !matches!(timeout(LAST_REPORT_DEADLINE, agent.leave()).await, Ok(Ok(()))) {
        tracing::warn!("could not say that the agent has stopped");
    }
    tracing::info!("stopped");
}

impl<H: Host> Agent<'_, H> {
    fn take(&mut self, update: Update<Arc<Node>>) {
        match update {
            Update::Page(mut nodes) | Update::Listed(mut nodes, _) => {
                self.node = nodes.pop().or(self.node.take())
            }
            Update::Stored(node, _) => self.node = Some(node),
            Update::Listing | Update::Deleted(..) => self.node = None,
            Update::Lost(error) => {
                tracing::info!(%error, "not watching the node");
                self.node = None;
            }
        }
    }

    /// An order for any other boot has been carried out already, or is not for this machine.
    fn order(&self, node: &Node) -> Option<Order> {
        Order::on(node).filter(|it| it.boot_id == self.host.boot_id())
    }

    async fn tend(&mut self) -> Result<(), ApiError> {
        // Until the kubelet has told of this boot, a report on it would be taken for a stale one.
        let Some(node) = self.node.clone().filter(|it| it.boot_id == self.host.boot_id()) else {
            return Ok(());
        };
        let order = self.order(&node);
        let outcome =
            self.done.as_ref().filter(|it| Some(&it.0) == order.as_ref()).map(|it| it.1.clone());
        // One that was left behind must not wait for the next cordon.
        let is_in_force = |it: &Order| {
            node.is_cordoned
                && node.has_taint(marks::LEAVING_TAINT)
                && self.api.clock.now() < it.given + ORDER_LAPSES_AFTER
        };
        match (order.filter(|it| outcome.is_some() || is_in_force(it)), outcome) {
            (None, _) => self.report(&node, AgentState::Watching, None, false).await,
            (_, Some(None)) => Ok(()),
            (_, Some(Some(why))) => {
                self.report(&node, AgentState::RebootFailed, Some(why), false).await
            }
            (Some(order), None) => {
                // This holds only for the version that has the order, so one that is withdrawn is never carried out.
                self.report(&node, AgentState::Rebooting, None, true).await?;
                tracing::info!(boot = self.host.boot_id(), "rebooting");
                let failure =
                    self.host.reboot().err().inspect(|why| tracing::error!(why, "cannot reboot"));
                self.done = Some((order, failure));
                Ok(())
            }
        }
    }

    /// One that stops for its reboot leaves word that it has the order.
    async fn leave(&self) -> Result<(), ApiError> {
        match self
            .node
            .as_ref()
            .filter(|it| !reboot::is_past_recall(it) && !matches!(self.done, Some((_, None))))
        {
            Some(node) => self.report(node, AgentState::Stopped, None, false).await,
            None => Ok(()),
        }
    }

    /// With `is_checked` it is written in any case, and only if the node has not changed.
    async fn report(
        &self,
        node: &Node,
        state: AgentState,
        failure: Option<String>,
        is_checked: bool,
    ) -> Result<(), ApiError> {
        let has_sentinel = self.host.has_sentinel();
        let usual =
            if has_sentinel { "the sentinel file is there" } else { "there is no sentinel file" };
        let report =
            Report { state, has_sentinel, detail: failure.unwrap_or_else(|| usual.into()) };
        let earlier = Report::on(node);
        if !is_checked && earlier.as_ref() == Some(&report) {
            return Ok(());
        }
        // The node that has waited longest goes first, so a restart must not lose the time.
        let now = self.api.clock.now().whole_seconds();
        let kept = earlier
            .filter(|it| it.has_sentinel == has_sentinel)
            .and(node.condition(reboot::CONDITION));
        let condition = json!({
            "type": reboot::CONDITION,
            "status": if has_sentinel { "True" } else { "False" },
            "reason": state.to_string(),
            "message": report.message(self.host.boot_id()),
            "lastHeartbeatTime": now,
            "lastTransitionTime": kept.and_then(|it| it.since).unwrap_or(now),
        });
        let mut metadata = json!({"uid": node.uid});
        if is_checked {
            metadata["resourceVersion"] = json!(node.resource_version);
        }
        change_conditions(self.api, &node.meta.name, metadata, vec![condition], std::iter::empty())
            .await
    }
}
