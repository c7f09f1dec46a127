//! One policy's nodes, and what holds of them together.

use super::context::NodeContext;
use super::machines::is_warm;
use super::others;
use crate::amount::{Amount, count};
use crate::model::marks::LEAVING_TAINT;
use crate::model::reboot::{self, AgentState, Report};
use crate::model::{Node, marks, taken};
use crate::node::{
    Action, Finding, HoldReason, Inputs, NodePolicy, PoolStatus, Reason, Repair, Stage,
};
use crate::text::Text;
use crate::time::Time;
use std::collections::BTreeSet;
use std::sync::Arc;

const REPAIR_STOPS: &str = "repair stops";

pub(crate) struct Pool<'a> {
    pub(crate) policy: &'a Arc<NodePolicy>,
    /// By name.
    pub(crate) members: Vec<Member<'a>>,
    pub(super) health: PoolHealth,
}

/// What holds of a pool's nodes together. No pod has a part in it.
#[derive(Debug, Clone, Default)]
pub(super) struct PoolHealth {
    /// How many are in service, and will stay so or have their successor first.
    serving: u32,
    /// What stops repair.
    breaker: Option<HoldReason>,
    halt: Option<HoldReason>,
    /// What stops the reboots and the interruptions that the policy's own conditions ask for.
    reboot_breaker: Option<HoldReason>,
    interruption_breaker: Option<HoldReason>,
    /// A node that has not come back from its reboot.
    stall: Option<HoldReason>,
}

pub(crate) struct Member<'a> {
    pub(crate) node: &'a Arc<Node>,
    pub(crate) findings: Vec<Finding>,
}

impl Member<'_> {
    pub(crate) fn finding(&self, reason: Reason) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.reason == reason)
    }

    pub(crate) fn is_due(&self, reason: Reason, now: Time) -> bool {
        self.finding(reason).is_some_and(|it| it.waits_until(now).is_none() && it.doubt.is_none())
    }

    /// Whether it takes pods, and so counts toward `minNodes`.
    pub(crate) fn serves(&self) -> bool {
        self.node.is_ready
            && !taken::is_out_of_service(self.node)
            && !self.node.meta.is_deleted
            && self.finding(Reason::Unhealthy).is_none()
    }
}

impl<'a> Pool<'a> {
    pub(crate) fn size(&self) -> u32 {
        count(self.members.iter())
    }

    pub(crate) fn serving(&self) -> u32 {
        self.health.serving
    }

    pub(crate) fn member(&self, name: &Text) -> Option<&Member<'a>> {
        let index = self.members.binary_search_by_key(&name, |it| &it.node.meta.name).ok()?;
        self.members.get(index)
    }

    /// Whether a member is needed for `minNodes`, once `taken` others in service have gone.
    pub(crate) fn floor(&self, member: &Member<'_>, taken: u32) -> Option<HoldReason> {
        let least = self.policy.min_nodes;
        (member.serves() && self.health.serving.saturating_sub(taken) <= least)
            .then_some(HoldReason::MinNodes(least))
    }

    /// Whether a successor that comes first would keep it at `minNodes`.
    pub(crate) fn can_spare_with_a_successor(&self, taken: u32) -> bool {
        self.policy.launch.is_some()
            && self.health.serving.saturating_sub(taken) >= self.policy.min_nodes
    }

    /// Without an agent, a sentinel file goes unseen.
    fn lack_of_agents(&self) -> Option<String> {
        let ready = self
            .members
            .iter()
            .map(|it| it.node)
            .filter(|it| self.policy.reboot.sentinel && it.is_ready);
        let mut lacking = ready.filter(|it| {
            it.condition(reboot::CONDITION).is_none()
                || Report::on(it).is_some_and(|it| it.state == AgentState::Stopped)
        });
        let first = &lacking.next()?.meta.name;
        Some(format!(
            "{} of its nodes, such as {first}, have no agent to report their sentinel file; `sexton manifests --with-reboots` installs one",
            lacking.count() + 1
        ))
    }

    /// What stops every removal for this reason.
    pub(crate) fn stoppage(&self, member: &Member<'_>, reason: Reason) -> Option<HoldReason> {
        let has_notice =
            || self.policy.interruption.iter().any(|it| it.notice_on(member.node).is_some());
        let own = match reason {
            Reason::Unhealthy => return self.health.breaker.clone(),
            Reason::Interrupted => {
                return self.health.interruption_breaker.clone().filter(|_| !has_notice());
            }
            _ if self.policy.action(reason) == Action::Drain => return None,
            Reason::Drifted => self.health.halt.clone(),
            Reason::RebootRequired => self.health.reboot_breaker.clone(),
            _ => None,
        };
        own.or_else(|| self.health.stall.clone())
    }
}

impl<'a> NodeContext<'a> {
    /// Those of some nodes that a policy selects.
    pub(super) fn members(
        &self,
        policy: &NodePolicy,
        nodes: impl Iterator<Item = &'a Arc<Node>>,
    ) -> Vec<Member<'a>> {
        let Inputs { clocks, ledger, .. } = self.inputs;
        let start = ledger
            .ok()
            .zip(policy.maintenance.as_ref())
            .map_or(self.now, |(ledger, it)| ledger.start_of(it, self.now));
        let members = nodes.filter(|node| policy.exclusion(node).is_none()).map(|node| Member {
            node,
            findings: policy.findings(
                node,
                self.finds_surplus.then(|| self.pods_on(node)),
                self.outdated(policy, node),
                (clocks, start),
                self.now,
            ),
        });
        members.collect()
    }

    pub(crate) fn gather(&self, policy: &'a Arc<NodePolicy>) -> Pool<'a> {
        let Inputs { fleet, ledger, planner, .. } = self.inputs;
        let members = self.members(policy, fleet.nodes.values());
        let counted = || members.iter().filter(|it| !is_warm(&self.taken, it.node));
        let breaker_of = |stops, most: Amount, is_unhealthy: &dyn Fn(&Member<'_>) -> bool| {
            let (unhealthy, size) =
                (count(counted().filter(|it| is_unhealthy(it))), count(counted()));
            let allowed = most.of(size);
            (unhealthy > allowed).then_some(HoldReason::TooManyUnhealthy {
                among: "pool",
                stops,
                unhealthy,
                size,
                allowed,
            })
        };
        let breaker = policy.repair.as_ref().and_then(|repair| {
            breaker_of(REPAIR_STOPS, repair.max_unhealthy, &|it| {
                it.finding(Reason::Unhealthy).is_some()
            })
            .or_else(|| self.outage(repair))
        });
        let reboot_breaker = breaker_of("reboots stop", policy.reboot.max_unhealthy, &|it| {
            policy.reboot.condition_on(it.node, self.now).is_some()
        });
        let interruption_breaker = policy.interruption.as_ref().and_then(|own| {
            breaker_of("drains for its conditions stop", own.max_unhealthy, &|it| {
                own.certain.condition_on(it.node, Reason::Interrupted, self.now).is_some()
            })
        });
        let mut stalled =
            self.leaving().filter(|it| it.stage == Stage::Stalled && it.node_in(fleet).is_some());
        let stall = stalled
            .find(|it| it.policy == policy.name || members.iter().any(|own| own.node.uid == it.uid))
            .map(|it| HoldReason::RebootStalled(it.node.clone(), it.note.clone()));
        let halt =
            ledger.ok().and_then(|it| it.newest_before_roll(policy, planner)).and_then(|newest| {
                let is_successor = |it: &&Member<'_>| it.node.meta.created > Some(newest);
                let born = members.iter().filter(is_successor).find(|it| {
                    it.is_due(Reason::Drifted, self.now)
                        && self.is_born_drifted(policy, it, &members)
                });
                born.map(|it| HoldReason::BornDrifted(it.node.meta.name.clone()))
            });
        let stays = |node: &Node| {
            self.retirement(node).is_none_or(|it| it.stage == Stage::Recovering)
                && !node.has_taint(LEAVING_TAINT)
                && !self.taken.contains_key(&node.meta.name)
        };
        let serving = count(members.iter().filter(|it| it.serves() && stays(it.node)));
        // Until a successor serves, the node that waits for it does.
        let is_waited_for = |id: &Text| {
            self.leaving()
                .any(|it| it.stage == Stage::Launching && it.successors.first() == Some(id))
        };
        let standing_in = self.arrivals.iter().filter(|it| {
            it.launch.policy == policy.name
                && it.node.is_none_or(|node| !node.is_ready)
                && is_waited_for(&it.launch.id)
        });
        let serving = serving + count(standing_in);
        let health =
            PoolHealth { serving, breaker, halt, reboot_breaker, interruption_breaker, stall };
        Pool { policy, members, health }
    }

    /// What stops repair while much of the cluster is unhealthy, which is then no fault of any node's.
    fn outage(&self, repair: &Repair) -> Option<HoldReason> {
        let is_counted = |node: &&Arc<Node>| {
            !(node.meta.is_deleted
                || marks::is_retired(node)
                || others::is_virtual(node)
                || is_warm(&self.taken, node))
                && self.starting(node, Reason::Unhealthy).is_none()
        };
        let nodes: Vec<_> = self.inputs.fleet.nodes.values().filter(is_counted).collect();
        let unhealthy =
            count(nodes.iter().filter(|it| !it.is_ready || repair.find(it, self.now).is_some()));
        let size = count(nodes.iter());
        let allowed = repair.max_unhealthy.of(size).max(Amount::Percent(20).of(size));
        (unhealthy > allowed).then_some(HoldReason::TooManyUnhealthy {
            among: "cluster",
            stops: REPAIR_STOPS,
            unhealthy,
            size,
            allowed,
        })
    }

    pub(crate) fn pool_status(&self, pool: &Pool<'a>) -> PoolStatus {
        let names = |wanted: &dyn Fn(&Member<'_>) -> bool| -> BTreeSet<_> {
            pool.members
                .iter()
                .filter(|it| wanted(it))
                .map(|it| it.node.meta.name.clone())
                .collect()
        };
        let steers = pool.policy.steer && !pool.policy.dry_run;
        PoolStatus {
            size: pool.size(),
            conflicts: names(&|it| self.conflict(it.node, pool.policy).is_some())
                .into_iter()
                .collect(),
            trouble: [
                &pool.health.stall,
                &pool.health.halt,
                &pool.health.breaker,
                &pool.health.reboot_breaker,
                &pool.health.interruption_breaker,
            ]
            .into_iter()
            .find_map(Clone::clone)
            .or_else(|| self.pool_backoff(pool.policy)),
            steered: names(&|it| steers && self.is_to_be_replaced(pool, it)),
            launches: pool.policy.launch.is_some(),
            warnings: [
                self.launch_warnings(pool),
                self.overlaps(pool),
                pool.lack_of_agents().into_iter().collect(),
            ]
            .concat(),
        }
    }
}
