//! `run --once`: the plan that it began with, and what came of each removal in it.

use std::collections::HashMap;

use crate::record::note_fault;
use sexton_api::resource::LastRun;
use sexton_core::model::PodKey;
use sexton_core::node;
use sexton_core::pod::plan::{Decision, Outcome, Plan, Verdict};
use sexton_core::pod::tenant::SetAside;
use sexton_core::text::Text;
use sexton_core::time::Time;

/// How often a pod that keeps changing under the removal is judged afresh.
const MOST_ATTEMPTS: u32 = 7;

#[derive(Debug)]
pub struct Report {
    /// The plan that it began with, which `plan` previews.
    pub plan: Plan,
    pub nodes: node::Plan,
    /// The policies that the plan leaves out for their cost.
    pub set_aside: Vec<SetAside>,
    /// What came of each removal in those plans, by UID.
    pub outcomes: HashMap<Text, Outcome>,
    /// Why removals that were due could not be tried, if any could not.
    pub faults: Vec<String>,
    pub image_runs: Vec<LastRun>,
}

pub(super) struct Once {
    report: Report,
    /// The removals that have no final outcome yet.
    pending: HashMap<PodKey, Text>,
}

impl Once {
    pub(super) fn new(plan: Plan, set_aside: Vec<SetAside>, dry_run: bool) -> Self {
        let mut once = Self {
            report: Report {
                plan,
                nodes: node::Plan::default(),
                set_aside,
                outcomes: HashMap::new(),
                faults: Vec::new(),
                image_runs: Vec::new(),
            },
            pending: HashMap::new(),
        };
        for decision in &once.report.plan.decisions {
            let uid = decision.pod.uid.clone();
            if decision.removes() && !dry_run {
                once.pending.insert(decision.pod.key(), uid);
            } else if decision.judgement.verdict == Verdict::Remove {
                once.report.outcomes.insert(uid, Outcome::DryRun);
            }
            note_pod_fault(&mut once.report.faults, decision, once.report.plan.at);
        }
        once
    }

    /// Only the pods of the first plan are ever removed, and not their replacements.
    pub(super) fn awaits(&self, key: &PodKey, uid: &Text) -> bool {
        self.pending.get(key) == Some(uid)
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &PodKey> {
        self.pending.keys()
    }

    pub(super) fn pending_uids(&self) -> impl Iterator<Item = &Text> {
        self.pending.values()
    }

    pub(super) fn is_done(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn conclude(&mut self, key: &PodKey, outcome: Outcome, attempts: u32) {
        if (outcome != Outcome::Changed || attempts >= MOST_ATTEMPTS)
            && let Some(uid) = self.pending.remove(key)
        {
            self.report.outcomes.insert(uid, outcome);
        }
    }

    /// Gives up on a pod that a fresh plan no longer removes.
    pub(super) fn skip(&mut self, key: &PodKey, fresh: Option<&Decision>, now: Time) {
        let why = match fresh {
            // It is tried again as soon as its short cooldown ends.
            Some(decision) if decision.judgement.verdict.reason() == "Refused" => return,
            Some(decision) => {
                note_pod_fault(&mut self.report.faults, decision, now);
                decision.judgement.message(now)
            }
            None => "it is gone, or no longer matches".into(),
        };
        self.conclude(key, Outcome::Skipped(why), 0);
    }

    pub(super) fn into_report(
        mut self,
        nodes: Option<crate::reconcile::nodes::Once>,
        image_runs: Vec<LastRun>,
        faults: Vec<String>,
    ) -> Report {
        if let Some(nodes) = nodes {
            self.report.nodes = nodes.plan;
            self.report.outcomes.extend(nodes.outcomes);
            self.report.faults.extend(nodes.faults);
        }
        self.report.image_runs = image_runs;
        self.report.faults.extend(faults);
        let interrupted = self
            .pending
            .into_values()
            .map(|uid| (uid, Outcome::Skipped("the run was stopped".into())));
        self.report.outcomes.extend(interrupted);
        self.report
    }
}

fn note_pod_fault(faults: &mut Vec<String>, Decision { judgement, .. }: &Decision, now: Time) {
    note_fault(faults, judgement.verdict.reason(), || judgement.message(now));
}
