//! Putting launches on record.

use std::collections::BTreeSet;

use sexton_api::API_VERSION;
use sexton_core::model::PodKey;
use sexton_core::node::{
    Answer, Ending, Launch, LaunchProgress, LaunchStage, LaunchStep, Plan, Unplaced,
};
use sexton_core::text::Text;

use super::Recorder;
use super::events::{Delivery, Event};

/// Logs one line about a launch, always with the same fields.
macro_rules! log_launch {
    ($level:ident, $launch:expr, $($rest:tt)*) => {{
        let Launch { id, policy, offering, .. } = $launch;
        tracing::$level!(launch = %id, %policy, %offering, $($rest)*)
    }};
}

impl Recorder {
    pub(crate) fn launch_began(&self, launch: &Launch) {
        let why = launch.purpose();
        if !launch.is_awaited {
            log_launch!(info, launch, stage = %launch.stage, why, "launching");
            self.launch_event(launch, "Launching", false, &why);
        }
    }

    pub(crate) fn launch_step(
        &self,
        LaunchProgress { launch, step, message: why, .. }: &LaunchProgress,
    ) {
        match step {
            LaunchStep::Arrive(node) => {
                log_launch!(info, launch, %node, stage = %LaunchStage::Ready, outcome = "Launched", "launched");
                self.count_launch(launch, "Launched");
                self.launch_event(launch, "Launched", false, &format!("{node} is Ready"));
            }
            LaunchStep::GiveUp(_) | LaunchStep::Enter(LaunchStage::Overdue) => {
                self.launch_ended(launch, &Ending::Failed(why.clone()));
            }
            LaunchStep::Enter(stage) => log_launch!(info, launch, %stage, why, "launching"),
            LaunchStep::Close(ending) => self.launch_ended(launch, ending),
            LaunchStep::Wait
            | LaunchStep::Unshield(_)
            | LaunchStep::Claim(_)
            | LaunchStep::Call { .. } => {}
        }
    }

    pub(crate) fn launch_answer(&self, launch: &Launch, answer: &Answer, ending: Option<&Ending>) {
        match (ending, answer.failure()) {
            (Some(ending), _) => self.launch_ended(launch, ending),
            (None, Some(why)) => {
                log_launch!(warn, launch, stage = %launch.stage, why, "asking again")
            }
            (None, None) if *answer == Answer::Taken => {
                log_launch!(info, launch, stage = %LaunchStage::Starting, "launching")
            }
            (None, None) => {}
        }
    }

    fn launch_ended(&self, launch: &Launch, ending: &Ending) {
        let (outcome, why, reason) = match ending {
            Ending::Launched => return log_launch!(debug, launch, "launch ended"),
            Ending::Cancelled => ("Cancelled", "its machine has been taken back", None),
            Ending::Dropped(why) => ("Dropped", why.as_str(), None),
            Ending::Failed(why) => ("Failed", why.as_str(), Some("LaunchFailed")),
            Ending::Abandoned(why) => ("Abandoned", why.as_str(), Some("LaunchAbandoned")),
        };
        self.count_launch(launch, outcome);
        let Some(reason) = reason else {
            return log_launch!(info, launch, outcome, why, "launch ended");
        };
        log_launch!(error, launch, outcome, why, "launch failed");
        self.launch_event(launch, reason, true, why);
    }

    fn count_launch(&self, launch: &Launch, outcome: &str) {
        // An awaited one is named after a node.
        let offering = if launch.is_awaited { "" } else { &launch.offering };
        self.metrics.count_launch(&launch.policy, offering, outcome);
    }

    /// Logs what a plan says of launches and `earlier` did not. Returns all that it says.
    pub(crate) fn launch_remarks(
        plan: &Plan,
        earlier: &BTreeSet<String>,
        dry_run: bool,
    ) -> BTreeSet<String> {
        let mut all = BTreeSet::new();
        let mut is_new = |remark: String| !earlier.contains(&remark) & all.insert(remark);
        for (policy, why) in
            plan.pools.iter().flat_map(|(name, it)| it.warnings.iter().map(move |why| (name, why)))
        {
            if is_new(format!("{policy} {why}")) {
                tracing::warn!(%policy, why, "a node policy needs attention");
            }
        }
        for Unplaced { pod, count, why } in &plan.demand.unplaced {
            if !why.ends_with(sexton_core::node::Inventory::UNREAD)
                && is_new(format!("{pod} {why}"))
            {
                tracing::info!(namespace = %pod.namespace, pod = %pod.name, count, why, "no node is launched");
            }
        }
        let pretended = plan
            .demand
            .launches
            .iter()
            .filter(|it| it.not_before.is_none() && (dry_run || it.dry_run));
        for (index, Launch { policy, offering, .. }, why) in
            pretended.enumerate().map(|(index, it)| (index, &it.launch, it.launch.purpose()))
        {
            if is_new(format!("{index} {policy} {offering}")) {
                tracing::info!(%policy, %offering, outcome = "DryRun", why, "would launch");
            }
        }
        all
    }

    fn launch_event(&self, launch: &Launch, reason: &'static str, is_warning: bool, why: &str) {
        self.emit(Event {
            regarding: (API_VERSION, "NodePolicy"),
            object: PodKey { namespace: Text::new(), name: launch.policy.clone() },
            uid: Text::new(),
            is_warning,
            reason,
            action: "Launch".into(),
            heading: format!("launch {}, offering {}", launch.id, launch.offering),
            detail: why.into(),
            delivery: Delivery::Alone,
        });
    }
}
