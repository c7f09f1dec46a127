//! The controller's record of image use between runs.
//!
//! A worker sees a node only while it runs. The controller sees every pod leave, and notes when
//! each image was last needed on each node. Wherever it has to be vague, it errs toward "used".

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Idle, IdleSource, Image, Key};
use crate::text::Text;
use crate::time::{Duration, Time};

/// A ConfigMap holds 1 MiB.
const MOST_BYTES: usize = 600_000;

/// When pods with each image left each node.
pub type Departures = BTreeMap<Key, BTreeMap<Text, Time>>;

/// When each image was last needed, by node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sightings {
    /// From when until when the record is whole. `None` if nothing was ever recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    covers: Option<(Time, Time)>,
    /// The most seconds that any controller's rules look back, and when one last said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reach: Option<(i64, Time)>,
    /// What pods used at its end.
    #[serde(default)]
    in_use: BTreeSet<Key>,
    #[serde(default)]
    left: Departures,
    /// The same, where the node is not known.
    #[serde(default)]
    left_somewhere: BTreeMap<Key, Time>,
}

impl Sightings {
    /// How often to write it even if nothing has changed, so that a gap shows.
    pub const HEARTBEAT: Duration = Duration::minutes(5);

    /// After a longer gap in the record, any image may have been used unseen.
    pub const LONGEST_GAP: Duration = Duration::minutes(15);

    /// Brings it up to `now`, with what a process has seen since `watching_since`.
    ///
    /// `memory` is how far back any rule looks.
    pub fn extend(
        &mut self,
        departures: &Departures,
        in_use: BTreeSet<Key>,
        watching_since: Time,
        memory: Duration,
        now: Time,
    ) {
        let mut since = match self.covers {
            Some((since, until)) if now - until <= Self::LONGEST_GAP => {
                if watching_since > until {
                    // Nobody saw which nodes these left in between.
                    for key in self.in_use.union(&in_use) {
                        raise(&mut self.left_somewhere, key.clone(), watching_since);
                    }
                }
                since
            }
            _ => now,
        };
        for (key, nodes) in departures {
            let known = self.left.entry(key.clone()).or_default();
            for (node, time) in nodes {
                raise(known, node.clone(), *time);
            }
        }
        self.in_use = in_use;
        let others = self.reach.filter(|(_, said)| now - *said <= Self::LONGEST_GAP);
        let reach =
            self.reach.insert((memory.seconds_rounded_up(), now).max(others.unwrap_or((0, now))));
        // Well past any rule's reach, so that forgetting never makes an image wait.
        let horizon = now - Duration::seconds(reach.0) - Duration::hours(1);
        since = since.max(self.forget_until(horizon));
        since = since.max(self.shrink(now));
        self.covers = Some((since, self.covers.map_or(now, |(_, until)| until.max(now))));
    }

    /// Drops what is no later than `time`, and returns the latest that it dropped.
    fn forget_until(&mut self, time: Time) -> Time {
        let mut latest = Time::MIN;
        let mut stays = |at: Time| {
            latest = if at <= time { latest.max(at) } else { latest };
            at > time
        };
        self.left_somewhere.retain(|_, at| stays(*at));
        self.left.retain(|_, nodes| {
            nodes.retain(|_, at| stays(*at));
            !nodes.is_empty()
        });
        latest
    }

    /// Gives up detail until it fits: first which nodes, then the oldest. Returns how far it forgot.
    fn shrink(&mut self, now: Time) -> Time {
        let mut excess = self.weight().saturating_sub(MOST_BYTES);
        let mut widest: Vec<_> =
            self.left.iter().map(|(key, it)| (weight(it), key.clone())).collect();
        widest.sort();
        while excess > 0
            && let Some((saved, key)) = widest.pop()
        {
            let last = self.left.remove(&key).and_then(|nodes| nodes.into_values().max());
            raise(&mut self.left_somewhere, key, last.unwrap_or(now));
            excess = excess.saturating_sub(saved.saturating_sub(TIME_BYTES));
        }
        let mut forgotten = Time::MIN;
        while self.weight() > MOST_BYTES {
            let mut times: Vec<_> = self.left_somewhere.values().copied().collect();
            times.sort();
            let Some(oldest_tenth) = times.get(times.len() / 10) else {
                // Not even what is in use fits, so the record can vouch for nothing.
                (self.in_use, self.left) = Default::default();
                return now;
            };
            forgotten = self.forget_until(*oldest_tenth);
        }
        forgotten
    }

    fn weight(&self) -> usize {
        let key = |key: &Key| key.as_str().len() + 6;
        let left = self.left.iter().map(|(it, nodes)| key(it) + weight(nodes));
        let somewhere = self.left_somewhere.keys().map(|it| key(it) + TIME_BYTES);
        self.in_use.iter().map(key).chain(left).chain(somewhere).sum()
    }

    /// The latest that the image may have been used on `node`, as far as this record goes.
    pub(super) fn idle(&self, image: &Image, node: &str, now: Time) -> Option<Idle> {
        // If nobody is watching any more, what was in use at the end may have left any node since.
        let ended = self.covers.map(|(_, until)| until).filter(|it| now - *it > Self::LONGEST_GAP);
        let times = image.aliases().flat_map(|key| {
            let here = self.left.get(&key).and_then(|nodes| nodes.get(node));
            let at_the_end = ended.filter(|_| self.in_use.contains(&key));
            [here.copied(), self.left_somewhere.get(&key).copied(), at_the_end]
        });
        let used = times.flatten().map(|since| Idle { since, source: IdleSource::LastUsed });
        let began = self.covers.map(|(since, _)| Idle { since, source: IdleSource::RecordBegan });
        used.chain(began).max()
    }
}

const TIME_BYTES: usize = 34;

fn weight(nodes: &BTreeMap<Text, Time>) -> usize {
    nodes.keys().map(|node| node.len() + TIME_BYTES).sum()
}

fn raise<K: Ord>(times: &mut BTreeMap<K, Time>, key: K, time: Time) {
    let known = times.entry(key).or_insert(time);
    *known = time.max(*known);
}
