//! Work that a policy left half done, if it was deleted while this process did not lead.

use sexton_api::state::Stored;
use sexton_core::image::ImageLedger;
use sexton_core::node::NodeLedger;
use sexton_core::time::Duration;

use super::Controller;
use crate::reconcile::nodes::Reach;
use crate::state::store::{Store, StoreError};

const RETRY_AFTER: Duration = Duration::seconds(30);

impl Controller {
    /// Starts watching what it takes to undo such drains, and to free such workers' slots.
    pub(super) async fn look_for_leftovers(&mut self) {
        self.leftovers_at = None;
        if self.view.namespace.is_some() || self.dry_run {
            return;
        }
        if self.nodes.reach == Reach::Nothing && self.stored_ledger(NodeLedger::has_work).await {
            self.reach(Reach::Ledger);
        }
        let has_workers = |it: &ImageLedger| !it.slots().is_empty();
        if !self.is_single_run && !self.images.is_awake() && self.stored_ledger(has_workers).await {
            self.wake_images();
        }
    }

    /// Whether that holds of it. If it cannot be told yet, it is read again later.
    async fn stored_ledger<T: Stored>(&mut self, holds: impl FnOnce(&T) -> bool) -> bool {
        match Store::<T>::new(&self.api, &self.view.state_namespace).load().await {
            Err(StoreError::Api(error)) if !error.is_denied_or_absent() => {
                self.leftovers_at = Some(self.now() + RETRY_AFTER);
                false
            }
            ledger => ledger.is_ok_and(holds),
        }
    }
}
