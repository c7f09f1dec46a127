//! Keeps the record of what pods cannot prove, and writes it to the cluster in the background.

use std::sync::Arc;
use std::time::Duration;

use sexton_core::model::{Cluster, Pod, PodKey};
use sexton_core::pod::clocks::{Clocks, Sighting};
use sexton_core::pod::policy::PodPolicy;
use sexton_core::select::Selection;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::state::store::{Store, StoreError};
use crate::{Api, View};

const MOST_PODS: usize = 3000;
/// A ConfigMap holds 1 MiB.
const MOST_BYTES: usize = 900_000;
const PACE: Duration = Duration::from_secs(1);
/// A large record is written less often, so that etcd takes about this much a second at most.
const BYTES_PER_SECOND: usize = 20_000;
const PACE_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub(super) struct PodClockStore {
    pub(super) clocks: Clocks,
    /// Since when every change to pods has been seen.
    pub(super) watching_since: Time,
    view: View,
    /// `None` in a dry run, and while a write has it.
    store: Option<Store<Clocks>>,
    write: JoinSet<(Store<Clocks>, Result<(), StoreError>)>,
    not_before: Instant,
    is_unsaved: bool,
}

impl PodClockStore {
    /// Reads the record. Without the right to, or with a damaged one, it starts afresh.
    pub(super) async fn load(api: &Api, view: &View, dry_run: bool) -> Result<Self, StoreError> {
        let mut store = Store::<Clocks>::new(api, &view.state_namespace);
        match store.load().await {
            Ok(()) => {}
            Err(StoreError::Api(error)) if !error.is_denied_or_absent() => return Err(error.into()),
            Err(error) => {
                tracing::warn!(%error, "cannot read the recorded clocks, so they start afresh")
            }
        }
        Ok(Self {
            clocks: store.value().clone(),
            watching_since: crate::now(),
            view: view.clone(),
            store: (!dry_run).then_some(store),
            write: JoinSet::new(),
            not_before: Instant::now(),
            is_unsaved: false,
        })
    }

    /// Takes note of a pod, if any policy could ask how long it has been as it is.
    pub(super) fn observe(
        &mut self,
        pod: &Pod,
        before: Option<&Pod>,
        policies: &[Arc<PodPolicy>],
        cluster: &Cluster,
    ) {
        let asks = |it: &&Arc<PodPolicy>| {
            it.reads_clocks() && !matches!(it.select(pod, cluster), Selection::Out(_))
        };
        let mut asking = policies.iter().filter(asks).peekable();
        if asking.peek().is_some() {
            let restart_window = asking.filter_map(|policy| policy.restart_window()).max();
            let (now, watching_since) = (crate::now(), self.watching_since);
            self.is_unsaved |=
                self.clocks.observe(Sighting { pod, before, now, watching_since, restart_window });
        }
    }

    /// Takes note of a pod that has changed or gone, since its owner may now be one short.
    pub(super) fn observe_loss(&mut self, before: &Pod, cluster: &Cluster) {
        self.is_unsaved |= self.clocks.observe_loss(before, cluster, crate::now());
    }

    pub(super) fn forget(&mut self, uid: &str) {
        self.is_unsaved |= self.clocks.forget(uid);
    }

    /// Looks at every pod, and drops the records of those that are gone. `cluster` must be current.
    pub(super) fn review(&mut self, policies: &[Arc<PodPolicy>], cluster: &Cluster) {
        let gone = self.clocks.pods().filter(|(uid, key)| is_gone(uid, key, &self.view, cluster));
        for uid in gone.map(|(uid, _)| uid.clone()).collect::<Vec<_>>() {
            self.forget(&uid);
        }
        for pod in cluster.pods() {
            self.observe(pod, None, policies, cluster);
        }
    }

    /// When the next write may start, if one is needed.
    pub(super) fn due(&self) -> Option<Instant> {
        (self.is_unsaved && self.store.is_some()).then_some(self.not_before)
    }

    pub(super) fn save(&mut self) {
        let Some(mut store) = self.store.take() else { return };
        // Another process may keep records of pods that this one does not look at.
        self.clocks.adopt(store.value().clone(), |key| !self.view.covers(&key.namespace));
        let mut most = MOST_PODS;
        let (record, size) = loop {
            let record = self.clocks.cut_to(most);
            match serde_json::to_vec(&record).map_or(0, |bytes| bytes.len()) {
                size if size <= MOST_BYTES => break (record, size),
                _ => most /= 2,
            }
        };
        self.is_unsaved = false;
        self.not_before =
            Instant::now() + PACE * (1 + size / BYTES_PER_SECOND).try_into().unwrap_or(1);
        self.write.spawn(async move {
            let result = match store.save(record).await {
                Err(StoreError::Conflict) => store.load().await.and(Err(StoreError::Conflict)),
                result => result,
            };
            (store, result)
        });
    }

    /// Waits for the write in progress. `None` if there is none.
    pub(super) async fn finished(&mut self) -> Option<()> {
        let (store, result) = self.write.join_next().await?.ok()?;
        self.store = Some(store);
        self.is_unsaved |= result.is_err();
        if let Err(error @ (StoreError::Api(_) | StoreError::Format(_))) = result {
            tracing::warn!(%error, "cannot write the recorded clocks, so a restart would lose them");
            self.not_before = Instant::now() + PACE_AFTER_FAILURE;
        }
        Some(())
    }
}

fn is_gone(uid: &Text, key: &PodKey, view: &View, cluster: &Cluster) -> bool {
    view.covers(&key.namespace) && cluster.pod(key).is_none_or(|pod| pod.uid != *uid)
}
