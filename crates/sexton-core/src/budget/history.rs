//! The finished removals that rates still count.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Account, Charge};
use crate::text::Text;
use crate::time::{Duration, Time};

/// Beyond this many times in one history, the closest two are merged into the later.
const MOST_TIMES: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Histories(Vec<History>);

/// The finished removals that one account's rates still count.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct History {
    #[serde(flatten)]
    account: Account,
    remember_seconds: i64,
    /// Times and counts, oldest first.
    removals: Vec<(Time, u32)>,
}

impl History {
    fn weight(&self) -> usize {
        80 + self.account.budget.len() + self.account.group.len() + 40 * self.removals.len()
    }

    fn add(&mut self, time: Time) {
        self.removals
            .insert(self.removals.partition_point(|(earlier, _)| *earlier <= time), (time, 1));
        // A removal that is moved later counts for longer, so merging never lets more through.
        if self.removals.len() > MOST_TIMES {
            let cost = |pair: &[(Time, u32)]| {
                (pair[1].0 - pair[0].0).nanos().saturating_mul(pair[0].1.into())
            };
            let closest = self.removals.windows(2).enumerate().min_by_key(|(_, pair)| cost(pair));
            let index = closest.map_or(0, |(index, _)| index);
            let (_, count) = self.removals.remove(index);
            self.removals[index].1 = self.removals[index].1.saturating_add(count);
        }
    }
}

impl Histories {
    pub(crate) fn weight(&self) -> usize {
        self.0.iter().map(History::weight).sum()
    }

    /// Each of a budget's groups, with its times and counts.
    pub(crate) fn of<'a>(
        &'a self,
        budget: &str,
    ) -> impl Iterator<Item = (&'a Text, &'a [(Time, u32)])> {
        let own = self.0.iter().filter(move |it| it.account.budget == budget);
        own.map(|it| (&it.account.group, it.removals.as_slice()))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&Account, &[(Time, u32)])> {
        self.0.iter().map(|it| (&it.account, it.removals.as_slice()))
    }

    /// Notes a finished removal for the rates that count it.
    pub(crate) fn remember(&mut self, charges: &[Charge], time: Time) {
        for Charge { account, remember_seconds, .. } in charges {
            let Some(remember_seconds) = *remember_seconds else { continue };
            let known = self.0.iter().position(|history| history.account == *account);
            let mut history = known.map_or_else(
                || History { account: account.clone(), remember_seconds, removals: Vec::new() },
                |index| self.0.remove(index),
            );
            // Another process may have a longer rate under the same name.
            history.remember_seconds = history.remember_seconds.max(remember_seconds);
            history.add(time);
            self.0.push(history);
        }
    }

    pub(crate) fn forget_old(&mut self, now: Time) {
        self.0.retain_mut(|History { remember_seconds, removals, .. }| {
            removals.retain(|(time, _)| *time + Duration::seconds(*remember_seconds) > now);
            !removals.is_empty()
        });
    }

    /// The accounts whose past differs from what `earlier` has.
    pub(crate) fn changed_since<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = &'a Account> {
        let now: BTreeMap<_, _> = self.0.iter().map(|it| (&it.account, it)).collect();
        earlier.0.iter().filter(move |it| now.get(&it.account) != Some(it)).map(|it| &it.account)
    }
}
