//! Keeping a plan up to date a few nodes at a time.
//!
//! Most changes leave a node waiting, or held by something on it, and then no other node's verdict
//! can differ. A review judges just the nodes that a change touches, without the simulator, and says
//! whether all must be planned again. Only a whole plan ever chooses a node.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::context::NodeContext;
use super::decision::decide;
use super::judge::{Case, Judge};
use super::pool::{Pool, PoolHealth};
use super::touched::Touched;
use crate::fit::LocalVolumes;
use crate::model::Cluster;
use crate::node::{Drains, Inputs, Plan, Reason, Verdict};
use crate::text::Text;
use crate::time::Time;

/// How far one reason gets on what is known of the node and its pods alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Clearance {
    NotDue,
    Held,
    /// Something makes it wait, and a lack of room would outrank that.
    Deferred,
    Clear,
}

impl Clearance {
    /// Whether its verdict is the same whatever room and slots there are.
    pub(super) fn is_final(self) -> bool {
        matches!(self, Self::NotDue | Self::Held)
    }
}

/// How soon all nodes must be planned again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Replan {
    #[default]
    Never,
    /// Room has changed, or a node has come to be underused. In a busy cluster that never stops.
    Sometime,
    Soon,
}

/// What one node's verdicts rest on.
#[derive(Debug, Clone, Default)]
struct Outline {
    /// Each reason that is due, with its policy.
    due: Vec<(Text, Reason, Clearance)>,
    wake: Option<Time>,
}

/// What a plan found, as far as a review needs it.
#[derive(Debug, Clone, Default)]
pub struct Grounds {
    /// By node.
    outlines: HashMap<Text, Outline>,
    wakes: BTreeSet<(Time, Text)>,
    next_plan: Option<Time>,
    /// What a change of room calls for.
    room: Replan,
    pools: HashMap<Text, PoolHealth>,
    local_volumes: Arc<OnceLock<LocalVolumes>>,
}

impl Outline {
    fn add(&mut self, case: &Case<'_>, now: Time) {
        let all = case
            .member
            .findings
            .iter()
            .zip(&case.clearances)
            .filter(|it| *it.1 != Clearance::NotDue);
        self.due.extend(
            all.map(|(it, clearance)| (case.pool.policy.name.clone(), it.reason, *clearance)),
        );
        self.due.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        // A conflict hides the time in the verdict.
        let waits = case.member.findings.iter().filter_map(|it| it.waits_until(now));
        self.wake = case.moments(true).chain(waits).chain(self.wake).filter(|at| *at > now).min();
    }

    fn is_final(&self) -> bool {
        self.due.iter().all(|it| it.2.is_final())
    }

    fn replan_after(&self, earlier: &Self) -> Replan {
        let changed = (self.due.iter().filter(|it| !earlier.due.contains(it)))
            .chain(earlier.due.iter().filter(|it| !self.due.contains(it)));
        let replan = |(_, reason, clearance): &(Text, Reason, Clearance)| match reason {
            Reason::Underutilized if clearance.is_final() => Replan::Never,
            Reason::Underutilized => Replan::Sometime,
            // Even one that is held is no place for others' pods.
            _ => Replan::Soon,
        };
        changed.map(replan).max().unwrap_or_default()
    }
}

fn outlines(cases: &[Case<'_>], now: Time) -> HashMap<Text, Outline> {
    let mut all = HashMap::<_, Outline>::new();
    for case in cases {
        all.entry(case.node.meta.name.clone()).or_default().add(case, now);
    }
    all
}

impl Grounds {
    pub(super) fn new(
        context: &NodeContext<'_>,
        cases: &[Case<'_>],
        next_plan: Option<Time>,
    ) -> Self {
        let outlines = outlines(cases, context.now);
        let wakes =
            outlines.iter().filter_map(|(node, it)| Some((it.wake?, node.clone()))).collect();
        let room = outlines.values().flat_map(|it| &it.due).filter(|it| !it.2.is_final()).map(
            |(_, reason, _)| {
                if reason.rules().is_urgent || *reason == Reason::Maintenance {
                    Replan::Soon
                } else {
                    Replan::Sometime
                }
            },
        );
        let has_pending = context.inputs.pods.cluster.unschedulable_pods().next().is_some();
        Self {
            room: room.chain(has_pending.then_some(Replan::Sometime)).max().unwrap_or_default(),
            outlines,
            wakes,
            next_plan,
            pools: context
                .pools
                .iter()
                .map(|it| (it.policy.name.clone(), it.health.clone()))
                .collect(),
            local_volumes: Arc::clone(&context.local_volumes),
        }
    }

    /// When time alone next calls for a whole plan.
    pub fn next_plan(&self) -> Option<Time> {
        self.next_plan
    }

    /// When it next calls for the review of a node.
    pub fn next_review(&self) -> Option<Time> {
        self.wakes.first().map(|it| it.0)
    }

    /// Takes the next nodes to review out of what has been touched, at `most` so many.
    pub fn take_nodes(
        &mut self,
        touched: &mut Touched,
        cluster: &Cluster,
        now: Time,
        most: usize,
    ) -> BTreeSet<Text> {
        while let Some((_, node)) = self.wakes.first().filter(|it| it.0 <= now) {
            touched.nodes.insert(node.clone());
            self.wakes.pop_first();
        }
        // The rest of a pod's workload bears on a node only once that is due.
        touched
            .expand(cluster, |node| self.outlines.get(node).is_some_and(|it| !it.due.is_empty()));
        std::iter::from_fn(|| touched.nodes.pop_first()).take(most).collect()
    }

    /// What the changes that no review can settle call for. It takes them out of `touched`.
    pub fn take_replan(&mut self, touched: &mut Touched, cluster: &Cluster, now: Time) -> Replan {
        if self.next_plan.take_if(|at| *at <= now).is_some() {
            touched.replan = Replan::Soon;
        }
        let storage = match std::mem::take(&mut touched.has_storage) {
            // A pod may have been waiting for its claim.
            true if cluster.unschedulable_pods().next().is_some() => Replan::Soon,
            true => self.room.max(Replan::Sometime),
            false => Replan::Never,
        };
        let room = if std::mem::take(&mut touched.room) { self.room } else { Replan::Never };
        room.max(storage).max(std::mem::take(&mut touched.replan))
    }
}

impl Plan {
    /// Judges some nodes again, and replaces each decision that rests on its node alone.
    /// Nothing but pods, their owners, PDBs and namespaces may have changed since the plan, and the time.
    pub fn review(&mut self, inputs: Inputs<'_>, names: &BTreeSet<Text>) -> Replan {
        let Self { grounds, decisions, .. } = self;
        let nodes = || names.iter().filter_map(|it| inputs.fleet.nodes.get(it));
        let mut context = NodeContext::with_pools(inputs, true, |context, policy| Pool {
            policy,
            members: context.members(policy, nodes()),
            health: grounds.pools.get(&policy.name).cloned().unwrap_or_default(),
        });
        context.local_volumes = Arc::clone(&grounds.local_volumes);
        let (context, mut cases) = (&context, Vec::new());
        let mut judge = Judge::new(context);
        for pool in &context.pools {
            let members = pool.members.iter().filter(|it| context.retirement(it.node).is_none());
            cases.extend(members.map(|it| judge.case(pool, it, None)));
        }
        let (mut found, mut replan) = (outlines(&cases, context.now), Replan::Never);
        let mut settled = BTreeSet::new();
        for name in nodes().filter(|it| context.retirement(it).is_none()).map(|it| &it.meta.name) {
            let (outline, earlier) = (
                found.remove(name).unwrap_or_default(),
                grounds.outlines.remove(name).unwrap_or_default(),
            );
            replan = replan.max(outline.replan_after(&earlier));
            settled.extend(outline.is_final().then_some(name));
            earlier.wake.map(|at| grounds.wakes.remove(&(at, name.clone())));
            grounds.wakes.extend(outline.wake.map(|at| (at, name.clone())));
            grounds.outlines.insert(name.clone(), outline);
        }
        cases.retain(|it| settled.contains(&it.node.meta.name));
        debug_assert!(cases.iter().all(|it| !it.verdicts.contains(&Verdict::Remove)));
        if !settled.is_empty() {
            decisions.retain(|it| !settled.contains(&it.node.meta.name));
            decisions.extend(decide(cases, &Drains::default(), inputs.fleet));
        }
        replan
    }
}
