//! Logging what a plan says of nodes, where the one before did not say it.

use std::collections::HashSet;
use std::sync::Arc;

use sexton_core::model::{Node, marks};
use sexton_core::node::{Decision, Progress, Step, Verdict};
use sexton_core::time::Time;

use super::Nodes;
use crate::record::Recorder;

impl Nodes {
    pub(super) fn report(&mut self, recorder: &Recorder, now: Time) {
        let judged: HashSet<_> = self.plan.decisions.iter().map(|it| &it.node.uid).collect();
        self.standings.retain(|uid, _| judged.contains(uid));
        self.report_standings(recorder, now, |_| true);
        self.report_strays();
        self.remarks = Recorder::launch_remarks(&self.plan, &self.remarks, self.dry_run);
    }

    pub(super) fn report_standings(
        &mut self,
        recorder: &Recorder,
        now: Time,
        is_news: impl Fn(&Node) -> bool,
    ) {
        for decision @ Decision { node, judgement, .. } in
            self.plan.decisions.iter().filter(|it| is_news(&it.node))
        {
            let reason = judgement.verdict.reason();
            let before = self.standings.insert(node.uid.clone(), reason);
            match judgement.verdict {
                _ if before == Some(reason) || judgement.finding.is_none() => {}
                Verdict::Remove if self.dry_run || judgement.dry_run => {
                    recorder.node_dry_run(decision, now)
                }
                Verdict::Held(_) => recorder.node_held(decision, now),
                _ => {}
            }
        }
    }

    /// Gives each warning of a drain that waits, once.
    pub(super) fn report_warnings(&mut self, recorder: &Recorder) {
        let all = &self.plan.drains.progress;
        self.warned.retain(|(uid, _)| all.iter().any(|it| it.retirement.uid == *uid));
        for Progress { retirement, warning, .. } in all.iter().filter(|it| it.step == Step::Wait) {
            if let Some((reason, why)) = warning
                && self.warned.insert((retirement.uid.clone(), reason))
            {
                recorder.node_warning(retirement, reason, why);
            }
        }
    }

    /// Such a node may be its provider's, so only a person can say that it stays.
    fn report_strays(&mut self) {
        let Ok(ledger) = self.ledger.value() else { return };
        let is_stray = |node: &&Arc<Node>| {
            marks::is_marked(node) && ledger.retirements().iter().all(|it| it.uid != node.uid)
        };
        let before = std::mem::take(&mut self.strays);
        for node in self.fleet.nodes.values().filter(is_stray) {
            self.strays.insert(node.uid.clone());
            if !before.contains(&node.uid) {
                let (node, remedy) = (node.meta.name.as_str(), marks::lifting_command(node));
                tracing::warn!(
                    node,
                    remedy,
                    "a node is marked as leaving, and the ledger has no record of why"
                );
            }
        }
    }
}
