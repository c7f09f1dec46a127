//! Setting and lifting pauses.
//!
//! A pause is kept in each ledger's ConfigMap, so that setting it also fails every reservation that
//! was planned without it. One for the whole cluster is also kept in a ConfigMap that every
//! controller watches, so that it holds for those that start later.

mod confirmations;
mod store;

use std::collections::BTreeSet;

use sexton_api::state::Stored;
use sexton_api::wire::List;
use sexton_core::pause::{Pause, Pauses};
use sexton_core::pod::ledger::Ledger;

pub(crate) use self::confirmations::confirmation;
pub use self::confirmations::{Leader, Obedience};
pub(crate) use self::store::PauseStore;
use crate::watch::METADATA_LIST;
use crate::{Api, ApiError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    StateNamespace,
    /// All. If the state namespace is only the default, it need not exist.
    Cluster {
        /// The user gave the state namespace.
        is_named: bool,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum PauseError {
    #[error(
        "there is no namespace {0}, so nothing was changed: name Sexton's own with --state-namespace"
    )]
    NoNamespace(String),
    #[error("no pause has the reason {0:?}, so none was lifted; `sexton plan` shows the reasons")]
    NoSuchReason(String),
    #[error("cannot change the pause: {0}")]
    Api(#[from] ApiError),
}

#[derive(Debug, Default)]
pub struct Paused {
    pub namespaces: Vec<String>,
    /// It, and the earlier ones that still hold.
    pub in_force: Pauses,
    pub leaders: Vec<(Leader, Obedience)>,
    /// Why it may not have reached every controller.
    pub faults: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Resumed {
    pub lifted: Pauses,
    /// Those that still hold for the state namespace's controllers.
    pub in_force: Pauses,
    /// The other state namespaces that have a pause of their own.
    pub still_paused: Vec<(String, Pause)>,
    /// Why some controllers may still be paused.
    pub faults: Vec<String>,
}

/// The pauses that hold for a state namespace, read afresh. With no right to the cluster's, only its own.
pub(crate) async fn in_force(api: &Api, state_namespace: &str) -> Result<Pauses, ApiError> {
    let own = PauseStore::of(state_namespace).read(api).await?;
    let all = match PauseStore::CLUSTER.read(api).await {
        Err(error) if error.is_denied_or_absent() => own,
        of_the_cluster => own.and(of_the_cluster?.all()),
    };
    Ok(all.at(api.clock.now()))
}

/// The namespaces but `home` that have a ledger or a leader.
async fn other_namespaces(api: &Api, home: &str) -> Result<BTreeSet<String>, ApiError> {
    let path = format!("/api/v1/configmaps?fieldSelector=metadata.name%3D{}", Ledger::NAME);
    let ledgers: List = api.get_as(&path, METADATA_LIST).await?;
    let with_a_ledger =
        ledgers.into_items().into_iter().map(|it| it.metadata.namespace.to_string());
    let with_a_leader = confirmations::leaders(api, None).await?.into_iter().map(|it| it.namespace);
    Ok(with_a_ledger.chain(with_a_leader).filter(|it| it != home).collect())
}

/// Takes note of a failure, so that the other controllers are still reached.
fn noting<T>(faults: &mut Vec<String>, what: &str, result: Result<T, ApiError>) -> Option<T> {
    result.map_err(|error| faults.push(format!("cannot {what}: {error}"))).ok()
}

/// Adds a pause to those that there are, and waits for each leader to say that it obeys.
pub async fn pause(
    api: &Api,
    home: &str,
    audience: Audience,
    pause: &Pause,
) -> Result<Paused, PauseError> {
    let add = |pauses: &Pauses| pauses.at(api.clock.now()).and(std::slice::from_ref(pause));
    let mut paused = Paused { in_force: add(&Pauses::default()), ..Paused::default() };
    let Paused { namespaces, in_force, faults, leaders } = &mut paused;
    match PauseStore::of(home).change(api, add).await {
        Ok(pauses) => (*namespaces, *in_force) = (vec![home.into()], pauses),
        Err(error) if error.code() == Some(404) => {
            let may_be_elsewhere = audience == Audience::Cluster { is_named: false };
            if !may_be_elsewhere || other_namespaces(api, home).await?.is_empty() {
                return Err(PauseError::NoNamespace(home.into()));
            }
        }
        Err(error) if audience == Audience::StateNamespace => return Err(error.into()),
        Err(error) => faults.push(format!("cannot write the pause in {home}: {error}")),
    }
    if audience != Audience::StateNamespace {
        let written = PauseStore::CLUSTER.change(api, add).await;
        if let Some(pauses) = noting(faults, "write the cluster's pause", written) {
            *in_force = in_force.and(pauses.all());
        }
        let others = other_namespaces(api, home).await;
        for other in noting(faults, "look for other controllers", others).unwrap_or_default() {
            let written = PauseStore::of(&other).change(api, add).await;
            let written = noting(faults, &format!("write the pause in {other}"), written);
            namespaces.extend(written.map(|_| other));
        }
    }
    let only = (audience == Audience::StateNamespace).then_some(home);
    let answers = confirmations::take(api, only, pause).await;
    *leaders = noting(faults, "tell which controllers have obeyed", answers).unwrap_or_default();
    Ok(paused)
}

/// Lifts the pauses of a state namespace and of the cluster, or only those with one reason.
/// What another state namespace has set for itself stays.
pub async fn resume(
    api: &Api,
    home: &str,
    audience: Audience,
    reason: Option<&str>,
) -> Result<Resumed, PauseError> {
    let own = PauseStore::of(home);
    let mut known = own.read(api).await?;
    if audience != (Audience::Cluster { is_named: false }) && own.lacks_its_namespace(api).await {
        return Err(PauseError::NoNamespace(home.into()));
    }
    let mut resumed = Resumed::default();
    let Resumed { lifted, in_force, still_paused, faults } = &mut resumed;
    let of_the_cluster = PauseStore::CLUSTER.read(api).await;
    let mut lifts_the_clusters = false;
    if audience == Audience::StateNamespace {
        *in_force = of_the_cluster.unwrap_or_default();
    } else if let Some(pauses) = noting(faults, "read the cluster's pause", of_the_cluster) {
        known = known.and(pauses.all());
        lifts_the_clusters = true;
    }
    *lifted =
        known.at(api.clock.now()).only(|it| reason.is_none() || it.reason.as_deref() == reason);
    if let Some(reason) = reason.filter(|_| lifted.all().is_empty()) {
        return Err(PauseError::NoSuchReason(reason.into()));
    }
    let lift = |pauses: &Pauses| pauses.at(api.clock.now()).only(|it| !lifted.all().contains(it));
    // These come first, so that a command that fails halfway can be repeated.
    if audience != Audience::StateNamespace {
        let others = other_namespaces(api, home).await;
        for other in noting(faults, "look for other controllers", others).unwrap_or_default() {
            let left = PauseStore::of(&other).change(api, lift).await;
            let left = noting(faults, &format!("lift the pause in {other}"), left);
            still_paused.extend(left.and_then(|it| Some((other, it.merged()?))));
        }
    }
    if lifts_the_clusters {
        let left = PauseStore::CLUSTER.change(api, lift).await;
        *in_force = noting(faults, "lift the cluster's pause", left).unwrap_or_default();
    }
    *in_force = in_force.and(own.change(api, lift).await?.all()).at(api.clock.now());
    Ok(resumed)
}
