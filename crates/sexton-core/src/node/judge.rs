//! The first pass: each node alone, under each policy alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::books::Books;
use super::decision::Reservation;
use super::occupant::{could_return, disruption_cost, moves};
use super::room::Room;
use super::scene::{Member, Pool, Scene};
use super::{Drain, Finding, Hindrance, Judgement, Placement, Reason, Source, Verdict};
use crate::fit::LEAVING_TAINT;
use crate::model::{Node, Pod};
use crate::plan::{Appraiser, Blocker};
use crate::time::{Duration, Time};

/// A node that a policy has a reason to retire. `Remove` here means only that nothing protects it.
pub(super) struct Case<'s> {
    pub(super) node: &'s Arc<Node>,
    pub(super) member: &'s Member<'s>,
    pub(super) pool: &'s Pool<'s>,
    /// One for each of the member's findings.
    pub(super) verdicts: Vec<Verdict>,
    pub(super) cost: i64,
    /// Its place in the order of beginning.
    pub(super) place: usize,
    pub(super) pods: Vec<Placement>,
    pub(super) reservation: Option<Reservation>,
}

impl Case<'_> {
    /// The reasons that nothing is known to stand in the way of, with their indexes.
    pub(super) fn open(&self) -> impl Iterator<Item = (usize, Reason)> {
        let all = self.member.findings.iter().zip(&self.verdicts).enumerate();
        all.filter(|(_, (_, it))| **it == Verdict::Remove)
            .map(|(index, (it, _))| (index, it.reason))
    }

    /// Of the reasons that are due, the one nearest to removal. With none, the next to come due.
    pub(super) fn judgement(&self) -> Option<Judgement> {
        let all = self.member.findings.iter().zip(&self.verdicts);
        let (finding, verdict) = all.min_by_key(|(_, verdict)| match verdict {
            Verdict::Wait(until) => (Some(*until), 0),
            _ => (None, verdict.distance_from_removal()),
        })?;
        let policy = self.pool.policy;
        Some(Judgement {
            policy: policy.name.clone(),
            dry_run: policy.dry_run,
            provider: policy.provider.clone(),
            reason: finding.reason,
            finding: Some(finding.clone()),
            verdict: verdict.clone(),
        })
    }

    pub(super) fn moments(&self) -> impl Iterator<Item = Time> {
        self.verdicts.iter().filter_map(Verdict::not_before)
    }
}

pub(super) struct Judge<'s> {
    scene: &'s Scene<'s>,
    appraiser: Appraiser<'s>,
    pub(super) consults: BTreeSet<Source>,
}

impl<'s> Judge<'s> {
    pub(super) fn new(scene: &'s Scene<'s>) -> Self {
        Self { scene, appraiser: Appraiser::new(scene.inputs.pods), consults: BTreeSet::new() }
    }

    pub(super) fn cases(&mut self, room: &mut Room<'s>) -> Vec<Case<'s>> {
        let (scene, mut cases) = (self.scene, Vec::new());
        for pool in &scene.pools {
            for member in pool.members.iter().filter(|it| scene.retirement(it.node).is_none()) {
                // Whether its pods fit is the same for every reason, and the costly part.
                let mut shortage = None;
                let verdicts = member.findings.iter().map(|finding| {
                    let mut fit = || {
                        shortage
                            .get_or_insert_with(|| room.shortage(member.node))
                            .clone()
                            .hinders(finding.reason)
                    };
                    self.verdict(pool, member, finding, &mut fit)
                });
                cases.push(Case {
                    node: member.node,
                    member,
                    pool,
                    verdicts: verdicts.collect(),
                    cost: disruption_cost(scene.pods_on(member.node)),
                    place: usize::MAX,
                    pods: Vec::new(),
                    reservation: None,
                });
            }
        }
        cases
    }

    fn verdict(
        &mut self,
        pool: &Pool<'_>,
        member @ Member { node, .. }: &Member<'_>,
        finding: &Finding,
        shortage: &mut dyn FnMut() -> Option<Hindrance>,
    ) -> Verdict {
        let (scene, policy, reason) = (self.scene, pool.policy, finding.reason);
        if let Some(until) = finding.waits_until(scene.now) {
            return scene.conflict(node).map_or(Verdict::Wait(until), Verdict::Held);
        }
        let doubt =
            || scene.blind_spot.clone().or_else(|| finding.doubt.clone().map(Blocker::Doubt));
        let of_the_node = (scene.protection(node))
            .or_else(|| doubt().or_else(|| Books::invalid(scene, node)).map(Hindrance::Protected))
            .or_else(|| node.has_taint(LEAVING_TAINT).then_some(Hindrance::StrayTaint))
            .or_else(|| pool.stoppage(reason))
            .or_else(|| pool.floor(member, 0));
        if let Some(hindrance) = of_the_node {
            return Verdict::Held(hindrance);
        }
        let is_out_of_reach = !node.is_ready && reason != Reason::Unhealthy;
        let mut found = Vec::from_iter(node.is_deleted.then_some(Hindrance::AlreadyLeaving));
        found.extend(is_out_of_reach.then_some(Hindrance::NotReady));
        for pod in scene.pods_on(node) {
            found.extend(self.hindrances(pod, &policy.drain, reason));
        }
        let is_blocked = |found: &[Hindrance]| found.iter().any(|it| !it.defers());
        // A broken node is replaced whether or not its pods have somewhere to wait.
        if !is_blocked(&found) && reason != Reason::Unhealthy {
            found.extend(shortage());
        }
        if !is_blocked(&found) {
            self.consults.extend(policy.provider.source());
            found.extend(match scene.backing(policy, node, reason) {
                Some(Ok((backing, unrest))) => backing.floor(0).or(unrest),
                barred => barred.and_then(Result::err),
            });
        }
        found.into_iter().min_by_key(Hindrance::defers).map_or(Verdict::Remove, Verdict::Held)
    }

    /// All that would stop a drain at this pod, room apart.
    pub(super) fn hindrances(
        &mut self,
        pod: &Arc<Pod>,
        drain: &Drain,
        reason: Reason,
    ) -> Vec<Hindrance> {
        let (scene, is_repair) = (self.scene, reason == Reason::Unhealthy);
        let mut found = Vec::from_iter(scene.pod_protection(pod, drain));
        if !moves(pod) {
            return found;
        }
        if could_return(pod) && !drain.allows_tolerating && !is_repair {
            found.push(Hindrance::Tolerating(pod.key()));
        }
        if !drain.overrides_pdbs(reason) {
            let pdb = Appraiser::pdb(scene.inputs.pods, pod, scene.action(pod, drain));
            found.extend(pdb.map(|blocker| Hindrance::ProtectedPod(pod.key(), blocker)));
        }
        if !is_repair || pod.is_ready() {
            let halfway = scene.now + Duration::from_nanos(drain.timeout.nanos() / 2);
            found.extend(self.appraiser.closed_budget(pod, reason.as_str(), halfway).map(|it| {
                match it {
                    Ok(deferral) => Hindrance::PodBudget(pod.key(), deferral),
                    Err(blocker) => Hindrance::ProtectedPod(pod.key(), blocker),
                }
            }));
        }
        found
    }
}
