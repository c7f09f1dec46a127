//! A stand-in for each node's agent and its machine, which always reboots, and clears its triggers by that.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::providers::{annotated, change};
use super::world::World;
use crate::model::reboot::{self, AgentState, Order, Report};
use crate::model::{Condition, ConditionStatus, Node, marks};
use crate::node::{NodeLedger, NodePolicy, Retirement, Stage};
use crate::text::Text;
use crate::time::Time;

#[derive(Default)]
pub(super) struct Agents {
    /// When each node that is rebooting is Ready again.
    boots: BTreeMap<Time, Vec<Text>>,
}

fn report(node: &mut Node, state: AgentState, now: Time) {
    let (kind, reason) = (Text::from(reboot::CONDITION), Some(state.to_string().into()));
    let message =
        Report { state, has_sentinel: false, detail: String::new() }.message(&node.boot_id);
    let others = node.conditions.iter().filter(|it| it.kind != kind).cloned();
    let own =
        Condition { kind: kind.clone(), status: ConditionStatus::False, reason, since: Some(now) };
    (node.conditions, node.messages) =
        (others.chain([own]).collect(), [(kind, message.into())].into());
}

impl Agents {
    /// It sees through the reboots that the real agents have begun.
    pub(super) fn new(ledger: &NodeLedger, world: &World<'_>) -> Self {
        let mut agents = Self::default();
        let ordered = ledger
            .retirements()
            .iter()
            .filter(|it| matches!(it.stage, Stage::Ordering | Stage::Rebooting));
        for it in ordered {
            let end = (it.since + world.timings.node_reboot()).max(world.now);
            agents.boots.entry(end).or_default().push(it.node.clone());
        }
        agents
    }

    pub(super) fn next_change(&self) -> Option<Time> {
        self.boots.keys().next().copied()
    }

    pub(super) fn order(
        &mut self,
        Retirement { node: name, .. }: &Retirement,
        world: &mut World<'_>,
    ) {
        let now = world.now;
        change(world, name, |node| {
            let order = Order { boot_id: node.boot_id.clone(), given: now }.to_string();
            node.meta.annotations =
                annotated(&node.meta.annotations, marks::REBOOT_ORDER, Some(&order));
            report(node, AgentState::Rebooting, now);
        });
        self.boots.entry(now + world.timings.node_reboot()).or_default().push(name.clone());
    }

    /// Has all happen that is due. Returns whether anything was.
    pub(super) fn catch_up(&mut self, policies: &[Arc<NodePolicy>], world: &mut World<'_>) -> bool {
        let now = world.now;
        let due: Vec<_> = self.boots.extract_if(..=now, |_, _| true).flat_map(|it| it.1).collect();
        let is_cleared = |kind: &Text| {
            kind == "Ready"
                || policies.iter().flat_map(|it| &it.reboot.conditions).any(|it| it.kind == *kind)
        };
        for name in &due {
            let boot_id = world.new_name();
            change(world, name, |node| {
                let ready = Condition {
                    kind: "Ready".into(),
                    status: ConditionStatus::True,
                    reason: None,
                    since: Some(now),
                };
                let others = node.conditions.iter().filter(|it| !is_cleared(&it.kind)).cloned();
                (node.conditions, node.is_ready, node.boot_id) =
                    (others.chain([ready]).collect(), true, boot_id);
                report(node, AgentState::Watching, now);
            });
        }
        !due.is_empty()
    }
}
