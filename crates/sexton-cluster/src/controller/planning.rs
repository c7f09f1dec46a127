//! Planning again for just the pods that a change touches, and acting on the result.

use std::collections::{BTreeSet, HashSet};

use sexton_core::model::{Pod, PodKey};
use sexton_core::pod::plan::{
    self, Decision, Group, Inputs, NO_MOVES, Outcome, Plan, Stake, Verdict,
};
use sexton_core::time::Time;

use super::Controller;
use super::cache::Cache;
use super::clock_store::PodClockStore;
use super::once::Once;
use super::resources::Resources;
use super::work_queue::Dirty;
use crate::gate::Gate;

const PIECE: usize = 500;

/// By the controller's parts, so that another part can be changed meanwhile.
pub(super) fn inputs<'a>(
    cache: &'a Cache,
    resources: &'a Resources,
    gate: &'a Gate,
    clock_store: &'a PodClockStore,
    now: Time,
) -> Inputs<'a> {
    Inputs {
        cluster: &cache.cluster,
        // Node policies have it already, and `Controller::inputs` adds it for pod policies.
        fleet: None,
        policies: resources.policies(),
        requests: &resources.requests,
        moves: Some(&NO_MOVES),
        budgets: resources.budgets(),
        pause: gate.pod_ledger.pause(),
        ledger: gate.pod_ledger.ledger(),
        clocks: &clock_store.clocks,
        refusals: gate.refusals(),
        now,
        once: None,
    }
}

impl Controller {
    pub(super) fn inputs(&self, now: Time) -> Inputs<'_> {
        let Self { cache, resources, gate, clock_store, .. } = self;
        Inputs {
            once: self.began_once,
            fleet: Some(&self.nodes.fleet),
            moves: Some(&self.rebalancing.moves),
            ..inputs(cache, resources, gate, clock_store, now)
        }
    }

    fn is_open_to_planning(&self, pod: &Pod) -> bool {
        !self.gate.has_sent(pod)
            && (self.is_awaited(pod) || self.resources.requests.contains_key(&pod.uid))
    }

    fn is_awaited(&self, pod: &Pod) -> bool {
        self.once.as_ref().is_none_or(|once| once.awaits(&pod.key(), &pod.uid))
    }

    /// A single run keeps to its first plan, but for the evictions that its drains come to.
    pub(super) fn sends(&self, decision: &Decision) -> bool {
        let may = self.is_awaited(&decision.pod) || decision.judgement.origin.request().is_some();
        decision.removes() && may && !self.dry_run
    }

    /// Plans for all pods in one piece, which only `run --once` needs: it prints the whole plan.
    pub(super) fn plan_whole(&mut self, now: Time) -> Plan {
        let plan = plan::plan(self.inputs(now));
        self.adopt(BTreeSet::new(), &plan, false);
        plan
    }

    /// Plans for all pods a piece at a time, since a plan takes more memory than its pods do.
    pub(super) fn plan_everything(&mut self, now: Time) {
        let pods: Vec<_> = self
            .cache
            .cluster
            .pods()
            .filter(|pod| self.is_open_to_planning(pod))
            .cloned()
            .collect();
        let is_left_out = |key: &&PodKey| {
            self.cache.cluster.pod(key).is_none_or(|pod| !self.is_open_to_planning(pod))
        };
        let known = self.work_queue.keys().chain(self.once.iter().flat_map(Once::pending));
        let mut last_piece: BTreeSet<_> = known.filter(is_left_out).cloned().collect();
        self.work_queue.clear_queue();
        // Those that contend need each other for their verdicts, and removals for their order.
        let is_entangled = |it: &mut Decision| {
            it.removes() || it.groups.iter().any(|(_, stake)| *stake == Stake::Contends)
        };
        let mut entangled = Vec::new();
        for piece in pods.chunks(PIECE) {
            let mut plan = plan::plan_pods(self.inputs(now), piece);
            let mut keys: BTreeSet<_> = piece.iter().map(|pod| pod.key()).collect();
            for Decision { pod, .. } in plan.decisions.extract_if(.., is_entangled) {
                last_piece.extend(keys.take(&pod.key()));
                entangled.push(pod);
            }
            self.adopt(keys, &plan, false);
        }
        let plan = plan::plan_pods(self.inputs(now), &entangled);
        self.adopt(last_piece, &plan, false);

        let windows =
            self.resources.budgets().into_iter().flatten().map(|it| it.calendar(now).next_change);
        let pause = self
            .gate
            .pod_ledger
            .pause()
            .ok()
            .flatten()
            .and_then(|it| it.until)
            .filter(|at| *at > now);
        let policies = self.resources.policies();
        let of_the_cluster = policies.iter().filter(|it| it.id.namespace.is_none());
        let runs = plan::next_run_boundary(&of_the_cluster.cloned().collect::<Vec<_>>(), now);
        self.tenancy.begin_afresh(policies, now);
        self.next_boundary = windows.chain([pause, runs]).flatten().min();
    }

    /// Plans for what is dirty, and for every pod that contends with any of it.
    pub(super) fn plan_part(&mut self, Dirty { pods, groups, .. }: Dirty, now: Time) -> Plan {
        let woken = groups.iter().flat_map(|group| self.work_queue.members(group, Stake::Awaits));
        let mut frontier: Vec<PodKey> = woken.cloned().chain(pods).collect();
        let mut focus = BTreeSet::new();
        let mut reached: HashSet<Group> = groups;
        let plan = loop {
            while let Some(key) = frontier.pop() {
                for group in self.work_queue.contests(&key) {
                    if reached.insert(group.clone()) {
                        frontier.extend(self.work_queue.members(group, Stake::Contends).cloned());
                    }
                }
                focus.insert(key);
            }
            let pods = focus.iter().filter_map(|key| self.cache.cluster.pod(key));
            let plan =
                plan::plan_pods(self.inputs(now), pods.filter(|pod| self.is_open_to_planning(pod)));
            // A pod may have just entered a contest whose other members were left out.
            for (group, stake) in plan.decisions.iter().flat_map(|decision| &decision.groups) {
                if *stake == Stake::Contends && reached.insert(group.clone()) {
                    let rivals = self.work_queue.members(group, Stake::Contends);
                    frontier.extend(rivals.filter(|key| !focus.contains(*key)).cloned());
                }
            }
            if frontier.is_empty() {
                break plan;
            }
        };
        self.adopt(focus, &plan, true);
        plan
    }

    /// Replaces what the work queue has for `planned`, and records what is new about them.
    fn adopt(&mut self, mut planned: BTreeSet<PodKey>, plan: &Plan, is_fresh: bool) {
        for decision in &plan.decisions {
            let key = decision.pod.key();
            planned.remove(&key);
            self.record_news(decision, plan.at);
            if self.sends(decision) && self.nodes.postpones(decision) {
                self.work_queue.withdraw(&key);
                self.postponed.insert(key);
                continue;
            } else if self.sends(decision) && self.rebalancing.holds(decision) {
                self.work_queue.withdraw(&key);
                continue;
            } else if self.sends(decision) {
                // A crowd of one tenant's pods must not make others' late.
                let yields = decision.judgement.origin.id().namespace.is_some()
                    && self.work_queue.is_crowded();
                self.work_queue.enqueue(key, is_fresh && !yields);
                continue;
            }
            self.work_queue.withdraw(&key);
            if let Some(once) = &mut self.once {
                once.skip(&key, Some(decision), plan.at);
            }
        }
        for key in planned {
            self.work_queue.remove(&key);
            self.work_queue.withdraw(&key);
            if let Some(once) = self.once.as_mut().filter(|_| !self.gate.is_sending(&key)) {
                once.skip(&key, None, plan.at);
            }
        }
        for (key, stuck_at) in &plan.leaving {
            self.work_queue.wake_at(key.clone(), *stuck_at);
        }
        self.statuses.touch();
    }

    fn record_news(&mut self, decision: &Decision, now: Time) {
        let before = self.work_queue.set(decision, now);
        for (index, judgement) in decision.judgements().enumerate() {
            let origin = &judgement.origin;
            let is_dry = self.dry_run || origin.is_dry_run();
            let is_new = before.reason(origin.id()) != Some(judgement.verdict.reason());
            match judgement.verdict {
                Verdict::Remove if is_new && is_dry => {
                    self.recorder.removal(decision, judgement, &Outcome::DryRun, now)
                }
                Verdict::Defer(_) | Verdict::Block(_)
                    if is_new && index == 0 && !judgement.lacks_metrics() =>
                {
                    self.recorder.held(decision, &self.cache.cluster, now)
                }
                _ => {}
            }
            let notice =
                judgement.notice_due(now).filter(|at| before.notified(origin.id()) != Some(*at));
            if let Some(goes_at) = notice.filter(|_| !is_dry) {
                self.recorder.notice(decision, judgement, goes_at);
            }
        }
    }

    /// Judges the next pods in line once more, and sends those that still go.
    pub(super) async fn send_next(&mut self) {
        if !self.election.leads() {
            return;
        }
        let picked = self.work_queue.next_in_line(self.gate.take_room(self.work_queue.queued()));
        if picked.is_empty() {
            return;
        }
        let now = self.now();
        let plan = self.plan_part(Dirty { pods: picked.clone(), ..Dirty::default() }, now);
        let still_go = plan.decisions.into_iter().filter(|it| {
            self.sends(it)
                && !self.nodes.postpones(it)
                && !self.rebalancing.postpones(it)
                && picked.contains(&it.pod.key())
        });
        let still_go = still_go.collect();
        self.gate.admit(still_go, &self.cache.cluster, now).await;
        // What could not be reserved stays in line, and is planned against the ledger as it now is.
        for key in picked.iter().filter(|key| self.gate.is_sending(key)) {
            self.work_queue.withdraw(key);
        }
    }
}
