//! The flags of `kubectl drain`, so that a script changes by one word.

use clap::{ArgAction, Args};
use sexton_api::resource::DrainProtection;
use sexton_core::amount::Amount;
use sexton_core::model::Selector;
use sexton_core::node::Drain;
use sexton_core::time::Duration;

#[derive(Args)]
#[command(next_help_heading = "As in kubectl drain")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(super) struct KubectlFlags {
    /// Evict pods that have no owner: the same as --allow Ownerless
    #[arg(long, action = ArgAction::Set, default_value_t, num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_default_value = true, hide_possible_values = true, value_name = "BOOL")]
    force: bool,
    /// Evict pods whose emptyDir has the only copy of some data
    #[arg(long, alias = "delete-local-data", action = ArgAction::Set, default_value_t, num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_default_value = true, hide_possible_values = true, value_name = "BOOL")]
    delete_emptydir_data: bool,
    /// Delete pods instead of evicting them, past any PodDisruptionBudget, one Ready replica at a time
    #[arg(long, action = ArgAction::Set, default_value_t, num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_default_value = true, hide_possible_values = true, value_name = "BOOL")]
    disable_eviction: bool,
    /// Has no effect: DaemonSets' pods always stay
    #[arg(long = "ignore-daemonsets", action = ArgAction::Set, default_value_t, num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_default_value = true, hide_possible_values = true, value_name = "BOOL")]
    _ignore_daemonsets: bool,
    /// The seconds that each pod has to stop; below zero, its own
    #[arg(long, default_value_t = -1, value_name = "SECONDS", allow_negative_numbers = true)]
    grace_period: i32,
    /// Move only the pods with these labels
    #[arg(long, value_name = "SELECTOR", value_parser = sexton_compat::parse_selector)]
    pod_selector: Option<Selector>,
    /// Stop waiting for a pod this long after it should have gone [default: 60]
    #[arg(long, value_name = "SECONDS")]
    skip_wait_for_delete_timeout: Option<u32>,
    /// Has no effect: lists are always read in pages
    #[arg(long = "chunk-size", value_name = "N")]
    _chunk_size: Option<u64>,
    /// Has no effect: each request has a time limit already
    #[arg(long = "request-timeout", value_name = "DURATION")]
    _request_timeout: Option<String>,
}

impl KubectlFlags {
    pub(super) fn applied_to(self, mut drain: Drain) -> Drain {
        if self.force {
            DrainProtection::Ownerless.lift(&mut drain);
        }
        let skip_after = self.skip_wait_for_delete_timeout.filter(|it| *it > 0);
        Drain {
            deletes_empty_dirs: self.delete_emptydir_data,
            deletes: self.disable_eviction,
            // No PodDisruptionBudget sets the pace of deletions.
            max_unavailable: self.disable_eviction.then_some(Amount::Count(1)),
            // Zero would drop a pod from the API while it still runs, so that a second copy could start.
            grace_period: (self.grace_period >= 0)
                .then(|| Duration::seconds(self.grace_period.max(1).into())),
            pod_selector: self.pod_selector.unwrap_or_default(),
            stuck_after: skip_after.map_or(drain.stuck_after, |it| Duration::seconds(it.into())),
            ..drain
        }
    }
}
