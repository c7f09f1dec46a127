//! Which controllers have obeyed a pause. Each leader says so on its Lease.

use std::fmt;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::json;
use sexton_api::wire::List;
use sexton_core::pause::{Pause, Pauses};
use sexton_core::time::Time;
use tokio::time::{Instant, sleep};

use crate::client::paths::collection_path;
use crate::election::{ACT_FOR, OBEYS, is_sextons};
use crate::{Api, ApiError};

/// Longer than a request that is under way can take.
const PATIENCE: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub struct Leader {
    pub(super) namespace: String,
    identity: String,
    renewed: Option<Time>,
    confirmed: Option<Pause>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obedience {
    /// It has seen the pause, and has no removal of a pod under way.
    Obeyed,
    /// It has stopped renewing its Lease, and so acting. It reads the pause before it acts again.
    NotRunning,
    /// It is running, and has not said that it obeys.
    Unconfirmed,
}

/// When the newest of these pauses was set, and when the last ends.
pub(crate) fn confirmation(pauses: &Pauses) -> Option<String> {
    let since = pauses.all().iter().filter_map(|it| it.since).max();
    Some(json!(Pause { since, until: pauses.all().first()?.until, reason: None }).to_string())
}

impl Leader {
    fn of(lease: Lease) -> Option<Self> {
        let confirmed = lease.annotations().get(OBEYS).and_then(|it| serde_json::from_str(it).ok());
        let spec = lease.spec?;
        let (identity, renewed) = (
            spec.holder_identity.filter(|it| !it.is_empty())?,
            spec.renew_time.map(|it| it.0.into()),
        );
        Some(Self { namespace: lease.metadata.namespace?, identity, renewed, confirmed })
    }

    fn obedience(&self, pause: &Pause, now: Time) -> Obedience {
        let covers = |it: &Pause| {
            it.since >= pause.since
                && it.until.is_none_or(|end| pause.until.is_some_and(|until| until <= end))
        };
        if self.confirmed.as_ref().is_some_and(covers) {
            Obedience::Obeyed
        } else if self.renewed.is_none_or(|at| (now - at).to_std() > ACT_FOR) {
            Obedience::NotRunning
        } else {
            Obedience::Unconfirmed
        }
    }
}

impl fmt::Display for Leader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the controller {} in {}", self.identity, self.namespace)
    }
}

/// The leaders of one state namespace, or of all.
pub(super) async fn leaders(api: &Api, namespace: Option<&str>) -> Result<Vec<Leader>, ApiError> {
    let path = collection_path("coordination.k8s.io/v1", namespace, "leases");
    // Every node has a Lease there.
    let list: List<Lease> =
        api.get(&format!("{path}?fieldSelector=metadata.namespace%21%3Dkube-node-lease")).await?;
    Ok(list.into_items().into_iter().filter(is_sextons).filter_map(Leader::of).collect())
}

/// Waits until each leader has obeyed or stopped, or has had its time.
pub(super) async fn take(
    api: &Api,
    namespace: Option<&str>,
    pause: &Pause,
) -> Result<Vec<(Leader, Obedience)>, ApiError> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let leaders = leaders(api, namespace).await?;
        let answers: Vec<_> =
            leaders.iter().map(|it| it.obedience(pause, api.clock.now())).collect();
        if !answers.contains(&Obedience::Unconfirmed) || Instant::now() >= deadline {
            return Ok(leaders.into_iter().zip(answers).collect());
        }
        sleep(LOOK_EVERY).await;
    }
}
