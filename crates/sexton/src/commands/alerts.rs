//! What a preview takes the alerts of a budget's `closedWhile` to be.

use futures_util::future::join_all;
use sexton_api::input::Severity;
use sexton_api::resource::{BudgetStatus, Kind};
use sexton_api::snapshot::Snapshot;
use sexton_cluster::{Api, View, read_alerts};
use sexton_core::budget::{AlertReading, AlertState};

use super::in_force::InForce;

const ALERTS: &str = "alerts";

impl InForce {
    /// A controller's address for them seldom works outside the cluster, so its own readings come first.
    /// Files are for a run from here, which reads for itself. Without a cluster, nothing is called.
    pub(super) async fn take_alerts(
        &mut self,
        api: Option<&Api>,
        view: &View,
        snapshot: &mut Snapshot,
    ) {
        // A namespace's report has no addresses.
        let is_reported = |name| {
            snapshot.records.reported.is_some() && snapshot.resources.keys().any(|it| it == name)
        };
        let all = self
            .resources
            .iter()
            .filter(|it| it.identity.kind == Kind::Budget)
            .zip(&mut self.budgets);
        let from_files = self.from_files;
        let reads = all.filter(|it| !it.1.closed_while.is_empty()).map(|(checked, budget)| {
            let api = api.filter(|_| !is_reported(&checked.identity));
            async move {
                let now = api.map(|it| it.clock.now());
                let told = BudgetStatus::alerts(checked).filter(|it| {
                    now.is_none_or(|now| !from_files && it.1.is_some_and(|until| now < until))
                });
                let (readings, is_checked) = match (told, api) {
                    (Some((readings, _)), _) => (readings, true),
                    (None, Some(api)) => (
                        join_all(
                            budget
                                .closed_while
                                .iter()
                                .map(|it| read_alerts(api, &view.state_namespace, &it.source)),
                        )
                        .await,
                        true,
                    ),
                    (None, None) => (vec![AlertReading::QUIET; budget.closed_while.len()], false),
                };
                let fault = readings
                    .iter()
                    .find(|it| it.state == AlertState::Unreadable)
                    .map(|it| it.message.clone());
                budget.take_readings(readings.into_iter().map(Some));
                (&checked.identity, fault, is_checked)
            }
        });
        let outcomes = join_all(reads).await;
        snapshot.unchecked.extend(outcomes.iter().any(|it| !it.2).then(|| ALERTS.into()));
        for (identity, fault, _) in outcomes {
            if let Some(fault) = fault {
                self.problems.say(
                    Severity::Warning,
                    Some(identity),
                    format!("{identity} is closed while {fault}"),
                );
            }
        }
    }
}
