//! How much of each node is in use, against one limit.

use std::collections::BTreeMap;

use super::candidates::Goal;
use super::landings::Arrival;
use crate::fit::{Drawback, Layout};
use crate::model::{Needs, Sample};
use crate::pod::rule::{UsageLimit, UsageSource};
use crate::text::Text;

/// Shares are in millionths.
const WHOLE: i64 = 1_000_000;
pub(super) const PERCENT: i64 = WHOLE / 100;

/// What a pod takes of each of a gauge's resources.
pub(super) type Load = Vec<i64>;

#[derive(Clone)]
pub(super) struct Gauge<'a> {
    limit: &'a UsageLimit,
    /// One for each resource.
    meters: Vec<Meter<'a>>,
    pub(super) is_measured: Vec<bool>,
    /// The hosts that its policy takes pods from.
    pub(super) is_watched: Vec<bool>,
}

#[derive(Clone)]
struct Meter<'a> {
    name: &'a Text,
    limit: i64,
    levels: Vec<Level>,
}

/// A node is over the limit only if `low` is, and has room only if `high` leaves some.
#[derive(Clone, Copy, Default)]
struct Level {
    capacity: i64,
    allowed: i64,
    low: i64,
    high: i64,
}

fn scale(amount: i64, times: i64, per: i64) -> i64 {
    let exact = (i128::from(amount) * i128::from(times)).checked_div(per.into()).unwrap_or(0);
    exact.try_into().unwrap_or(i64::MAX)
}

impl Level {
    /// A resource that a node lacks is over no limit.
    fn excess(self, used: i64) -> i64 {
        if used <= self.allowed || self.capacity == 0 {
            0
        } else {
            scale(used - self.allowed, WHOLE, self.capacity).clamp(1, WHOLE * WHOLE)
        }
    }

    fn percent(self, used: i64) -> i64 {
        scale(used.max(0), WHOLE, self.capacity).saturating_add(PERCENT / 2) / PERCENT
    }
}

impl<'a> Gauge<'a> {
    /// `samples` has each node's latest and its average.
    pub(super) fn new(
        goal: &Goal<'a>,
        layout: &Layout<'_>,
        samples: &BTreeMap<&Text, [Sample; 2]>,
        arrivals: &[Arrival<'_>],
    ) -> Option<Self> {
        let limit = goal.test.usage.as_ref()?;
        let (hosts, reads_metrics) = (0..layout.hosts(), limit.source == UsageSource::Metrics);
        let nodes = || hosts.clone().map(|it| layout.node(it));
        let is_watched: Vec<_> =
            nodes().map(|it| goal.policy.scope.node_selector.matches(&it.meta.labels)).collect();
        let is_measured: Vec<_> =
            nodes().map(|it| !reads_metrics || samples.contains_key(&it.meta.name)).collect();
        let meter = |(name, percent): &'a (Text, u8)| {
            let level = |host: usize| {
                let node = layout.node(host);
                let [a, b] = match samples.get(&node.meta.name) {
                    Some(both) if reads_metrics => both.map(|it| it.get(name)),
                    _ => [layout.requested(host).get(name); 2],
                };
                Level {
                    capacity: node.allocatable.get(name),
                    allowed: 0,
                    low: a.min(b),
                    high: a.max(b),
                }
            };
            let mut levels: Vec<_> = hosts.clone().map(level).collect();
            let counts = |it: &usize| {
                is_watched[*it]
                    && is_measured[*it]
                    && levels[*it].capacity > 0
                    && layout.is_in_service(*it)
            };
            let shares = hosts
                .clone()
                .filter(|_| limit.is_relative)
                .filter(counts)
                .map(|it| scale(levels[it].low, WHOLE, levels[it].capacity));
            let (sum, count) =
                shares.fold((0_i64, 0), |(sum, count), it| (sum.saturating_add(it), count + 1));
            let limit = scale(sum, 1, count).saturating_add(i64::from(*percent) * PERCENT);
            for it in &mut levels {
                it.allowed = scale(it.capacity, limit, WHOLE);
            }
            // Metrics may show a recent move or not, so each side is taken at its worst.
            for arrival in arrivals.iter().filter(|it| reads_metrics && it.is_recent) {
                let load = arrival.record.cause.load.map_or(0, |it| it[usize::from(name != "cpu")]);
                layout
                    .host_of(&arrival.record.from)
                    .inspect(|it| levels[*it].low = levels[*it].low.saturating_sub(load));
                arrival
                    .node()
                    .and_then(|it| layout.host_of(it))
                    .inspect(|it| levels[*it].high = levels[*it].high.saturating_add(load));
            }
            Meter { name, limit, levels }
        };
        Some(Self {
            limit,
            meters: limit.above.iter().map(meter).collect(),
            is_measured,
            is_watched,
        })
    }

    pub(super) fn reads_metrics(&self) -> bool {
        self.limit.source == UsageSource::Metrics
    }

    /// Pods that are only expected take room, and put no node over the limit.
    pub(super) fn follow(&mut self, layout: &Layout<'_>) {
        for Meter { name, levels, .. } in
            self.meters.iter_mut().filter(|_| self.limit.source == UsageSource::Requests)
        {
            for (host, level) in levels.iter_mut().enumerate() {
                level.high = layout.requested(host).get(name);
            }
        }
    }

    pub(super) fn load(&self, needs: &Needs, sample: Option<Sample>) -> Load {
        let of = |Meter { name, .. }: &Meter<'_>| match sample {
            Some(sample) if self.reads_metrics() => sample.get(name),
            _ if *name == "pods" => 1,
            _ => needs.requests.get(name),
        };
        self.meters.iter().map(of).collect()
    }

    /// How far a host is over, in all, without this load.
    pub(super) fn excess(&self, host: usize, without: &[i64]) -> i64 {
        let loads = without.iter().chain(std::iter::repeat(&0));
        self.meters
            .iter()
            .zip(loads)
            .map(|(it, load)| it.levels[host].excess(it.levels[host].low.saturating_sub(*load)))
            .sum()
    }

    /// What a load is of a host, in all.
    pub(super) fn size(&self, host: usize, load: &[i64]) -> i64 {
        self.meters
            .iter()
            .zip(load)
            .map(|(it, load)| scale(*load, WHOLE, it.levels[host].capacity))
            .fold(0, i64::saturating_add)
    }

    /// What keeps a host from taking a load and staying within the limit.
    pub(super) fn drawback(&self, host: usize, load: &[i64]) -> Option<Drawback> {
        if !self.is_measured[host] {
            return Some(Drawback::Unmeasured);
        }
        let mut all = self.meters.iter().zip(load.iter().chain(std::iter::repeat(&0)));
        let is_over = |level: Level, load: i64| {
            level.capacity > 0 && level.high.saturating_add(load) > level.allowed
        };
        all.find(|(it, load)| is_over(it.levels[host], **load))
            .map(|it| Drawback::Overloads(it.0.name.clone()))
    }

    /// The resource by which a host would be further over than the load's own is relieved.
    pub(super) fn harm(&self, host: usize, load: &[i64], relief: i64) -> Option<Drawback> {
        if self.is_watched[host] && !self.is_measured[host] {
            return Some(Drawback::Unmeasured);
        }
        let mut added = 0;
        let mut all = self.meters.iter().zip(load).filter(|_| self.is_watched[host]);
        let worse = all.find(|(Meter { levels, .. }, load)| {
            let level = levels[host];
            added += level.excess(level.high.saturating_add(**load)) - level.excess(level.high);
            added > relief
        });
        worse.map(|it| Drawback::Overloads(it.0.name.clone()))
    }

    pub(super) fn shift(&mut self, from: usize, to: Option<usize>, load: &[i64]) {
        for (meter, load) in self.meters.iter_mut().zip(load) {
            for (host, change) in [(from, -load)].into_iter().chain(to.map(|it| (it, *load))) {
                let level = &mut meter.levels[host];
                (level.low, level.high) =
                    (level.low.saturating_add(change), level.high.saturating_add(change));
            }
        }
    }

    /// The resource by which a host is furthest over, of those that a load has.
    fn worst(&self, host: usize, load: &[i64]) -> Option<(&Meter<'a>, i64)> {
        let all = self
            .meters
            .iter()
            .zip(load.iter().copied().chain(std::iter::repeat(1)))
            .filter(|it| it.1 > 0);
        all.max_by_key(|(it, _)| it.levels[host].excess(it.levels[host].low))
    }

    pub(super) fn fault(&self, host: usize) -> String {
        let Some((Meter { name, limit, levels }, _)) = self.worst(host, &[]) else {
            return String::new();
        };
        let how = if self.reads_metrics() { "in use" } else { "requested" };
        format!(
            "its node has {}% of its {name} {how}, limit {}%",
            levels[host].percent(levels[host].low),
            limit / PERCENT
        )
    }

    pub(super) fn gain(&self, from: usize, to: usize, load: &[i64]) -> String {
        let Some((Meter { name, levels, .. }, load)) = self.worst(from, load) else {
            return String::new();
        };
        let (from, to) = (levels[from], levels[to]);
        format!(
            "the two nodes go from {}% and {}% of their {name} to {}% and {}%",
            from.percent(from.low),
            to.percent(to.high),
            from.percent(from.low.saturating_sub(load)),
            to.percent(to.high.saturating_add(load))
        )
    }
}
