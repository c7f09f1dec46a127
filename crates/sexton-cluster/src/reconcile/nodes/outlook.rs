//! Telling the extender when nodes will leave. Every replica works that out for its own, on another thread.

use std::time::Duration;

use sexton_core::node::{self, Outlook, OwnedInputs};
use sexton_core::pod::plan;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Nodes;
use super::planning::{Policies, REST_PER_COST};
use crate::pace::{Pace, has_come};

const LEAST_REST: Duration = Duration::from_millis(250);

pub(super) struct OutlookPublisher {
    sender: watch::Sender<Outlook>,
    pub(super) pace: Pace,
    /// Each gives when it is to have rested.
    work: JoinSet<Instant>,
}

impl OutlookPublisher {
    pub(super) fn new(sender: watch::Sender<Outlook>) -> Self {
        Self { sender, pace: Pace::default(), work: JoinSet::new() }
    }
}

impl Nodes {
    pub(crate) fn outlook_due(&self) -> Option<Instant> {
        self.extender.as_ref()?.pace.due()
    }

    pub(crate) fn publish_outlook(&mut self, pods: plan::Inputs<'_>, policies: Policies<'_>) {
        let Some(mut own) = self.extender.take_if(|it| has_come(it.pace.due())) else { return };
        let (began, rested) = (Instant::now(), own.work.try_join_next().and_then(Result::ok));
        let rest = rested.map(|at| at.saturating_duration_since(began)).filter(|it| !it.is_zero());
        // Nothing tells the loop that the last one has ended, so it looks again.
        own.pace.rest(rest.unwrap_or(LEAST_REST));
        if own.work.is_empty() && rest.is_none() {
            own.pace.begin();
            let (copy, sender) =
                (OwnedInputs::from(self.inputs(pods, policies)), own.sender.clone());
            self.api.background.spawn(&mut own.work, move || {
                let outlook = node::outlook(copy.inputs());
                let nodes = outlook.leaving();
                if sender.send_replace(outlook).leaving() != nodes {
                    tracing::debug!(nodes, "steering pods");
                }
                Instant::now() + began.elapsed() * REST_PER_COST
            });
        }
        self.extender = Some(own);
    }
}
