//! Keeps the record of what pods cannot prove, and writes it to the cluster in the background.

use std::sync::Arc;

use sexton_core::model::{Cluster, Pod, PodKey};
use sexton_core::pod::clocks::{Clocks, Placements, Sighting};
use sexton_core::pod::policy::PodPolicy;
use sexton_core::select::Selection;
use sexton_core::text::Text;
use sexton_core::time::Time;

use crate::state::saver::{Saved, Saver};
use crate::state::store::StoreError;
use crate::{Api, View};

const MOST_PODS: usize = 3000;
/// A ConfigMap holds 1 MiB.
const MOST_BYTES: usize = 900_000;
impl Saved for Clocks {
    const FAILURE: &str = "cannot write the recorded clocks, so a restart would lose them";
    const BYTES_PER_SECOND: u64 = 20_000;
}

pub(super) struct PodClockStore {
    pub(super) clocks: Clocks,
    /// Since when every change to pods has been seen.
    pub(super) watching_since: Time,
    view: View,
    dry_run: bool,
    pub(super) saver: Saver<Clocks>,
}

impl PodClockStore {
    /// Reads the record. Without the right to, or with a damaged one, it starts afresh.
    pub(super) async fn load(api: &Api, view: &View, dry_run: bool) -> Result<Self, StoreError> {
        let mut saver = Saver::new(api, &view.state_namespace);
        let clocks = match saver.load().await {
            Ok(clocks) => clocks,
            Err(StoreError::Api(error)) if !error.is_denied_or_absent() => return Err(error.into()),
            Err(error) => {
                tracing::warn!(%error, "cannot read the recorded clocks, so they start afresh");
                Clocks::default()
            }
        };
        Ok(Self { clocks, watching_since: api.clock.now(), view: view.clone(), dry_run, saver })
    }

    fn change(&mut self, change: impl FnOnce(&mut Clocks) -> bool) {
        if change(&mut self.clocks) && !self.dry_run {
            self.saver.pace.touch();
        }
    }

    /// Takes note of a pod, if any policy could ask how long it has been as it is.
    pub(super) fn observe(
        &mut self,
        pod: &Pod,
        before: Option<&Pod>,
        policies: &[Arc<PodPolicy>],
        cluster: &Cluster,
        now: Time,
    ) {
        let asks = |it: &&Arc<PodPolicy>| {
            it.reads_clocks() && !matches!(it.select(pod, cluster), Selection::Out(_))
        };
        let mut asking = policies.iter().filter(asks).peekable();
        if asking.peek().is_some() {
            let restart_window = asking.filter_map(|policy| policy.restart_window()).max();
            let watching_since = self.watching_since;
            self.change(|it| {
                it.observe(Sighting { pod, before, now, watching_since, restart_window })
            });
        }
    }

    /// Takes note of a pod that has changed or gone, since its owner may now be one short.
    pub(super) fn observe_loss(&mut self, before: &Pod, cluster: &Cluster, now: Time) {
        self.change(|it| it.observe_loss(before, cluster, now));
    }

    pub(super) fn observe_placements(&mut self, seen: Placements) {
        self.change(|it| it.observe_placements(seen));
    }

    pub(super) fn forget(&mut self, uid: &str) {
        self.change(|it| it.forget(uid));
    }

    /// Looks at every pod, and drops the records of those that are gone. `cluster` must be current.
    pub(super) fn review(&mut self, policies: &[Arc<PodPolicy>], cluster: &Cluster, now: Time) {
        let gone = self.clocks.pods().filter(|(uid, key)| is_gone(uid, key, &self.view, cluster));
        for uid in gone.map(|(uid, _)| uid.clone()).collect::<Vec<_>>() {
            self.forget(&uid);
        }
        for pod in cluster.pods() {
            self.observe(pod, None, policies, cluster, now);
        }
    }

    pub(super) fn save(&mut self) {
        let (own, view) = (self.clocks.cut_to(MOST_PODS), self.view.clone());
        self.saver.save(move |stored| {
            let (mut all, mut most) = (own.clone(), MOST_PODS);
            // Another process may keep records of pods that this one does not look at.
            all.adopt(stored.clone(), |key| !view.covers(&key.namespace));
            if view.namespace.is_some() {
                all.observe_placements(stored.placements().clone());
            }
            loop {
                let record = all.cut_to(most);
                if serde_json::to_vec(&record).map_or(0, |bytes| bytes.len()) <= MOST_BYTES {
                    break record;
                }
                most /= 2;
            }
        });
    }
}

fn is_gone(uid: &Text, key: &PodKey, view: &View, cluster: &Cluster) -> bool {
    view.covers(&key.namespace) && cluster.pod(key).is_none_or(|pod| pod.uid != *uid)
}
