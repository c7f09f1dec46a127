//! What a preview takes the alerts of a budget's `closedWhile` to be.

use futures_util::future::join_all;
use sexton_api::input::Severity;
use sexton_api::resource::{Kind, ReportedAlerts};
use sexton_cluster::{Api, View, read_alerts};
use sexton_core::budget::{AlertCheck, AlertReading, AlertState};

use super::in_force::InForce;

impl InForce {
    /// An address inside the cluster seldom works outside it, so a controller's readings come first.
    /// Without a cluster nothing is called. Gives the name of what is then unchecked.
    pub(super) async fn take_alerts(
        &mut self,
        reported: &ReportedAlerts,
        api: Option<&Api>,
        view: &View,
    ) -> Option<String> {
        let read = async |AlertCheck { source, .. }: &AlertCheck| match (reported.get(source), api)
        {
            (None, Some(api)) => Some(read_alerts(api, &view.state_namespace, source).await),
            (reading, _) => reading.cloned(),
        };
        let all =
            join_all(self.budgets.iter().map(|it| join_all(it.closed_while.iter().map(&read))))
                .await;
        let is_unchecked = all.iter().flatten().any(Option::is_none);
        let identities =
            self.resources.iter().map(|it| &it.identity).filter(|it| it.kind == Kind::Budget);
        for ((budget, identity), readings) in self.budgets.iter_mut().zip(identities).zip(all) {
            if let Some(fault) =
                readings.iter().flatten().find(|it| it.state == AlertState::Unreadable)
            {
                self.problems.say(
                    Severity::Warning,
                    Some(identity),
                    format!("{identity} is closed while {}", fault.message),
                );
            }
            budget.take_readings(readings.into_iter().map(|it| it.or(Some(AlertReading::QUIET))));
        }
        is_unchecked.then(|| "alerts".into())
    }
}
