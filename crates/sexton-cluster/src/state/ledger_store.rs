//! A ledger as its watch and this process's own writes have left it.

use std::time::Duration;

use sexton_api::state::Stored;
use sexton_core::pause::Pauses;
use sexton_core::pod::plan::Decision;
use sexton_core::time::{self, Time};
use tokio::time::{Instant, sleep};

use crate::Api;
use crate::client::{Stamp, is_older};
use crate::state::store::{Store, StoreError};
use crate::watch::ConfigMapUpdate;

/// A reservation that has not been used by then is given up. With the request's own deadline this
/// stays well inside the time after which another process may take the slot back.
pub(crate) const SEND_WITHIN: time::Duration = time::Duration::seconds(10);
/// After a failure it is left alone this long, so that other work is not kept waiting.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub(crate) const UNREAD: &str = "it has not been read yet";

pub(crate) struct LedgerStore<T> {
    api: Api,
    store: Store<T>,
    /// A dry run changes only its own copy.
    dry_run: bool,
    unreadable: Option<String>,
    /// Why the last write failed, and when to try again.
    unwritable: Option<(String, Instant)>,
}

/// What a plan was made on: a moment, and the ledger's version then. `None` if it could not be used.
pub(crate) struct Basis {
    pub(crate) stamp: Stamp,
    version: Option<String>,
}

/// Proof that what a request spends is on record. The gate sends nothing without one.
#[derive(Clone)]
pub(crate) struct Permit(Stamp);

impl Permit {
    /// For a removal that spends nothing.
    pub(crate) fn without_a_slot(decision: &Decision, stamp: &Stamp) -> Option<Self> {
        (!decision.needs_the_ledger()).then(|| Self(stamp.clone()))
    }

    /// For a call that has been accepted before, and so can spend nothing more.
    pub(crate) fn for_a_repeat(api: &Api) -> Self {
        Self(api.stamp(api.clock.now()))
    }

    pub(crate) fn planned(&self) -> Time {
        self.0.at
    }

    /// Whether a policy, a budget, a window or the pause may have changed since.
    pub(crate) fn is_outdated(&self) -> bool {
        !self.0.holds()
    }

    /// Another process goes by how long ago it was recorded, so a late request is not made.
    pub(crate) fn has_expired(&self) -> bool {
        self.0.may_be_older_than(SEND_WITHIN)
    }
}

pub(crate) enum CommitError {
    /// Another process wrote first. The error is that of reading what it wrote.
    Overtaken(Option<StoreError>),
    /// It may have gone through all the same.
    Failed(StoreError),
}

impl CommitError {
    pub(crate) fn error(&self) -> Option<&StoreError> {
        match self {
            Self::Overtaken(error) => error.as_ref(),
            Self::Failed(error) => Some(error),
        }
    }
}

impl<T: Stored> LedgerStore<T> {
    pub(crate) fn new(api: &Api, namespace: &str, dry_run: bool) -> Self {
        Self {
            store: Store::new(api, namespace),
            dry_run,
            api: api.clone(),
            unreadable: Some(UNREAD.into()),
            unwritable: None,
        }
    }

    pub(crate) fn value(&self) -> Result<&T, &str> {
        let failure = self.unreadable.as_ref().or(self.unwritable.as_ref().map(|(why, _)| why));
        failure.map_or(Ok(self.store.value()), |why| Err(why))
    }

    pub(crate) fn pauses(&self) -> &Pauses {
        self.store.pauses()
    }

    /// Whether it has to be written even if nothing changes.
    pub(crate) fn is_owed(&self) -> bool {
        self.store.is_owed()
    }

    /// Has the ConfigMap made, though it may be empty. Returns whether nothing need wait for that.
    pub(crate) fn insist(&mut self) -> bool {
        self.dry_run || self.store.insist()
    }

    pub(crate) fn apply(&mut self, update: ConfigMapUpdate) {
        match update {
            Err(error) => self.unreadable = Some(error.to_string()),
            // After a loss nothing was written, so an older version means that etcd was restored.
            Ok((_, version))
                if self.unreadable.is_none()
                    && (version == self.store.version()
                        || is_older(&version, self.store.version())) => {}
            Ok((current, _)) => {
                self.unreadable = self.store.accept(current).err().map(|error| error.to_string())
            }
        }
    }

    pub(crate) fn resumes(&self) -> Option<Instant> {
        self.unwritable.as_ref().map(|(_, until)| *until)
    }

    /// Returns whether it has just resumed.
    pub(crate) fn resume_if_rested(&mut self) -> bool {
        self.unwritable.take_if(|(_, until)| *until <= Instant::now()).is_some()
    }

    fn version(&self) -> Option<String> {
        self.value().ok().map(|_| self.store.version().into())
    }

    /// For a plan that is made now.
    pub(crate) fn basis(&self, now: Time) -> Basis {
        Basis { stamp: self.api.stamp(now), version: self.version() }
    }

    /// Whether the ledger, the policies, the budgets and the pause are still as a plan had them.
    pub(crate) fn stands(&self, basis: &Basis) -> bool {
        basis.version == self.version() && basis.stamp.holds()
    }

    /// Replaces the ledger that a plan was made on, by one checked write if there is anything to change.
    pub(crate) async fn commit(&mut self, basis: Basis, next: T) -> Result<Permit, CommitError> {
        if basis.version.is_none() || basis.version != self.version() {
            return Err(CommitError::Overtaken(None));
        }
        if self.dry_run || next == *self.store.value() && !self.is_owed() {
            self.store.pretend(next);
            return Ok(Permit(basis.stamp));
        }
        let unwritten = match self.store.save(next).await {
            Ok(_) => return Ok(Permit(basis.stamp)),
            Err(StoreError::Conflict) => {
                sleep(Duration::from_millis(fastrand::u64(..40))).await;
                CommitError::Overtaken(self.store.load().await.err())
            }
            Err(error) => CommitError::Failed(error),
        };
        self.unwritable =
            unwritten.error().map(|it| (it.to_string(), Instant::now() + REST_AFTER_FAILURE));
        Err(unwritten)
    }
}
