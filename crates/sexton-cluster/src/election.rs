//! Leader election on a Lease, so that replicas do not all do the same work.
//!
//! No limit rests on it: two processes that both think they lead still share one ledger.

use std::time::Duration;

use http::Method;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::ResourceExt;
use sexton_api::snapshot::Leader;
use sexton_api::wire::List;
use sexton_core::time::{self, Time};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::client::clock::GREATEST_SKEW;
use crate::client::micro_time;
use crate::client::paths::collection_path;
use crate::state::store::create_in_state_namespace;
use crate::{Api, ApiError, Clock};

/// The annotation of a Lease with the pause that its holder obeys.
pub(crate) const OBEYS: &str = "sexton.dev/paused";

const LEASE_SECONDS: i32 = 15;
/// A leader stops acting this long after its last renewal, well before another may start.
pub(crate) const ACT_FOR: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const ATTEMPT_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Unknown,
    Follower,
    LeaderUntil(Instant),
    Alone,
}

pub(crate) struct Election {
    clock: Clock,
    standing: watch::Receiver<Standing>,
    obeys: watch::Sender<Option<String>>,
    candidate: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Election {
    pub(crate) fn none(api: &Api) -> Self {
        let (standing, obeys) = (watch::channel(Standing::Alone).1, watch::channel(None).0);
        Self { clock: api.clock.clone(), standing, obeys, candidate: None }
    }

    pub(crate) fn enter(api: &Api, namespace: &str, name: String) -> Self {
        let (sender, standing) = watch::channel(Standing::Unknown);
        let ((resign, resigned), clock) = (oneshot::channel(), api.clock.clone());
        let (api, namespace, identity) =
            (api.clone(), namespace.into(), Identity::of_this_process());
        let (obeys, told) = watch::channel(None);
        let candidate =
            Candidate { api, namespace, name, identity, standing: sender, obeys: told, seen: None };
        let candidate = Some((resign, tokio::spawn(candidate.campaign(resigned))));
        Self { clock, standing, obeys, candidate }
    }

    /// Has the Lease say which pause this process obeys.
    pub(crate) fn confirm(&self, pause: Option<String>) {
        self.obeys.send_if_modified(|told| std::mem::replace(told, pause) != *told);
    }

    /// Read from the clock each time, so that a process that was frozen does not wake as a leader.
    pub(crate) fn leads(&self) -> bool {
        match *self.standing.borrow() {
            _ if self.clock.skew().is_some() => false,
            Standing::Alone => true,
            Standing::LeaderUntil(until) => Instant::now() < until,
            Standing::Unknown | Standing::Follower => false,
        }
    }

    pub(crate) fn is_contested(&self) -> bool {
        *self.standing.borrow() != Standing::Alone
    }

    /// `None` if nothing will ever change.
    pub(crate) async fn changed(&mut self) -> Option<()> {
        self.standing.changed().await.ok()
    }

    /// Gives up the Lease, so that another replica can take over at once.
    pub(crate) async fn resign(&mut self) {
        if let Some((resign, task)) = self.candidate.take() {
            drop(resign);
            let _ = timeout(2 * ATTEMPT_DEADLINE, task).await;
        }
    }
}

/// Whether a Lease is named `sexton`, or that and the digest of a controller's work.
pub(crate) fn is_sextons(lease: &Lease) -> bool {
    let name = lease.name_any();
    let is_a_digest = |it: &str| it.len() == 8 && it.bytes().all(|it| it.is_ascii_hexdigit());
    name == "sexton" || name.strip_prefix("sexton-").is_some_and(is_a_digest)
}

/// The specs of Sexton's Leases that have a holder.
async fn held_leases(api: &Api, namespace: &str) -> Result<Vec<LeaseSpec>, ApiError> {
    let mut specs = Vec::new();
    let keep = |lease: Lease| {
        let is_own = is_sextons(&lease);
        specs.extend(lease.spec.filter(|it| is_own && it.holder_identity.is_some()));
    };
    api.list(&collection_path("coordination.k8s.io/v1", Some(namespace), "leases"), keep).await?;
    Ok(specs)
}

/// Those who hold a Lease of Sexton's that has not run out. `None` if the Leases cannot be read.
pub async fn survey_leaders(api: &Api, namespace: &str) -> Option<Vec<Leader>> {
    let list: List<Lease> = api
        .get(&collection_path("coordination.k8s.io/v1", Some(namespace), "leases"))
        .await
        .ok()?;
    let leaders = list.into_items().into_iter().filter(is_sextons).filter_map(|it| {
        let (lease, spec) = (it.name_any(), it.spec?);
        let (identity, renewed) =
            (spec.holder_identity.filter(|it| !it.is_empty())?, spec.renew_time?.0.into());
        Some(Leader { lease, identity, since: spec.acquire_time.map(|it| it.0.into()), renewed })
    });
    let length = time::Duration::seconds(LEASE_SECONDS.into());
    Some(leaders.filter(|it| it.renewed + length > api.clock.now()).collect())
}

/// The holder of a Lease of Sexton's that is still being renewed, if there is one.
pub(crate) async fn acting_leader(api: &Api, namespace: &str) -> Result<Option<String>, ApiError> {
    let before = held_leases(api, namespace).await?;
    if before.is_empty() {
        return Ok(None);
    }
    sleep(2 * RENEW_EVERY + LOOK_EVERY).await;
    let renewed = held_leases(api, namespace).await?.into_iter().find(|it| !before.contains(it));
    Ok(renewed.and_then(|it| it.holder_identity))
}

/// `host_pid_nonce`.
struct Identity {
    host: String,
    text: String,
}

impl Identity {
    fn of_this_process() -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
            .unwrap_or_default()
            .trim()
            .to_owned();
        Self { text: format!("{host}_{}_{:08x}", std::process::id(), fastrand::u32(..)), host }
    }

    /// Whether `holder` is a process of this host that has ended, as after a container's restart.
    fn succeeds(&self, holder: &str) -> bool {
        let mut parts = holder.rsplitn(3, '_').skip(1);
        let (pid, host) = (parts.next().and_then(|pid| pid.parse::<u32>().ok()), parts.next());
        let has_ended = |pid| {
            pid == std::process::id() || !std::path::Path::new(&format!("/proc/{pid}")).exists()
        };
        !self.host.is_empty() && host == Some(&self.host) && pid.is_some_and(has_ended)
    }
}

struct Candidate {
    api: Api,
    namespace: String,
    name: String,
    identity: Identity,
    standing: watch::Sender<Standing>,
    obeys: watch::Receiver<Option<String>>,
    /// The Lease as it was last seen, and when it was first seen so.
    seen: Option<(Lease, Instant)>,
}

impl Candidate {
    async fn campaign(mut self, mut resigned: oneshot::Receiver<()>) {
        let mut has_warned = false;
        loop {
            let (began, api) = (Instant::now(), self.api.clone());
            let standing = *self.standing.borrow();
            match api.within(ATTEMPT_DEADLINE, self.attempt()).await {
                Ok(leads) => {
                    has_warned = false;
                    if !leads && standing == Standing::Unknown {
                        tracing::info!(lease = self.name, "standing by");
                    }
                    self.standing.send_replace(if leads {
                        Standing::LeaderUntil(began + ACT_FOR)
                    } else {
                        Standing::Follower
                    });
                }
                // Somebody else wrote first, and the next look tells who.
                Err(error) if error.code() == Some(409) => self.seen = None,
                Err(error) if standing == Standing::Unknown && error.is_denied_or_absent() => {
                    tracing::warn!(%error, "cannot use a Lease, so this process acts without an election");
                    self.standing.send_replace(Standing::Alone);
                    return;
                }
                Err(_) if has_warned => {}
                Err(error) => {
                    has_warned = true;
                    tracing::warn!(%error, lease = self.name, "cannot reach the Lease");
                }
            }
            let pause = if self.held().is_some() && !has_warned { RENEW_EVERY } else { LOOK_EVERY };
            tokio::select! {
                biased;
                _ = &mut resigned => return self.release().await,
                Ok(()) = self.obeys.changed() => {}
                () = sleep(pause) => {}
            }
        }
    }

    fn collection(&self) -> String {
        collection_path("coordination.k8s.io/v1", Some(&self.namespace), "leases")
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }

    fn held(&self) -> Option<&Lease> {
        let (lease, _) = self.seen.as_ref()?;
        (*lease.spec.as_ref()?.holder_identity.as_ref()? == self.identity.text).then_some(lease)
    }

    /// Takes or renews the Lease. `Ok(false)` if it is left to another.
    async fn attempt(&mut self) -> Result<bool, ApiError> {
        let mut lease: Lease = self.api.find(&self.path()).await?.unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());
        // A replica whose clock is right may take over.
        if self.api.clock.skew().is_some() {
            return Ok(false);
        }
        let now = self.api.clock.now();
        let is_first_look = *self.standing.borrow() == Standing::Unknown;
        if self.seen.as_ref().is_none_or(|(seen, _)| seen.spec != lease.spec) {
            self.seen = Some((lease.clone(), Instant::now()));
        }
        let spec = lease.spec.get_or_insert_default();
        if self.held().is_none() {
            if !self.is_free(spec, is_first_look, now) {
                return Ok(false);
            }
            *spec = LeaseSpec {
                holder_identity: Some(self.identity.text.clone()),
                acquire_time: Some(micro_time(now)),
                lease_transitions: Some(
                    spec.lease_transitions.and_then(|it| it.checked_add(1)).unwrap_or(0),
                ),
                ..LeaseSpec::default()
            };
        }
        (spec.renew_time, spec.lease_duration_seconds) =
            (Some(micro_time(now)), Some(LEASE_SECONDS));
        match self.obeys.borrow_and_update().clone() {
            Some(pause) => lease.annotations_mut().insert(OBEYS.into(), pause),
            None => lease.annotations_mut().remove(OBEYS),
        };
        let stored = if lease.metadata.resource_version.is_none() {
            create_in_state_namespace(&self.api, &self.namespace, &self.collection(), &lease)
                .await?
        } else {
            self.api.write(Method::PUT, &self.path(), &lease).await?
        };
        self.seen = Some((stored, Instant::now()));
        Ok(true)
    }

    fn is_free(&self, spec: &LeaseSpec, is_first_look: bool, now: Time) -> bool {
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        // No Sexton acts for longer on one renewal, whatever the Lease claims.
        let length = time::Duration::seconds(LEASE_SECONDS.into());
        // Timed by this process's own clock, from when it saw the Lease change.
        let has_lapsed =
            self.seen.as_ref().is_some_and(|(_, since)| since.elapsed() >= length.to_std());
        let renewed = spec.renew_time.as_ref().map(|it| Time::from(it.0));
        // Only at the first look, so that two replicas that misjudge cannot keep taking it from each other.
        let is_abandoned = renewed.is_some_and(|at| at + length + GREATEST_SKEW < now)
            || self.identity.succeeds(holder);
        holder.is_empty() || has_lapsed || is_first_look && is_abandoned
    }

    async fn release(self) {
        self.standing.send_replace(Standing::Follower);
        if let Some(mut lease) = self.held().cloned() {
            lease.spec.get_or_insert_default().holder_identity = None;
            if let Err(error) = self.api.write_unread(Method::PUT, &self.path(), &lease).await {
                tracing::warn!(%error, "cannot give up the Lease, so it will run out instead");
            }
        }
    }
}
