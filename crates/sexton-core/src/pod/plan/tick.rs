//! When a scheduled policy acts, and the lots that it draws.

use std::hash::Hasher;
use std::sync::Arc;

use siphasher::sip::SipHasher13;

use super::Inputs;
use crate::model::Pod;
use crate::pod::policy::{PodPolicy, Runs};
use crate::time::{Duration, Schedule, Time};

/// How long after its tick a run may still act. A tick missed by more is skipped.
const RUN_LENGTH: Duration = Duration::minutes(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tick {
    /// When it begins. Only pods that are due by then are part of it.
    pub at: Time,
    /// It is a `run --once --ignore-schedule`.
    pub by_hand: bool,
    seed: (i64, u32),
}

impl Tick {
    pub(super) fn scheduled(at: Time) -> Self {
        Self { at, by_hand: false, seed: (at.unix_seconds(), 0) }
    }

    pub(super) fn seeded(at: Time, seed: u32) -> Self {
        Self { at, by_hand: false, seed: (at.unix_seconds(), seed) }
    }

    /// The run that may act now, if there is one.
    pub(super) fn open(policy: &PodPolicy, runs: &Runs, inputs: Inputs<'_>) -> Option<Self> {
        let Some(at) = inputs.once else {
            return open_tick(&runs.schedule, policy.created, inputs.now).map(Self::scheduled);
        };
        // Not seeded by the clock, or `plan` could not preview the run that follows it.
        let period = runs.schedule.latest_at(at).map_or(0, Time::unix_seconds);
        let number = inputs.ledger.map_or(0, |ledger| ledger.run(&policy.id, at, true).number);
        Some(Self { at, by_hand: true, seed: (period, number.wrapping_add(1)) })
    }
}

/// The tick that may be acted on now, by a policy that was `created` then.
pub fn open_tick(schedule: &Schedule, created: Option<Time>, now: Time) -> Option<Time> {
    let tick = schedule.latest_at(now)?;
    (now <= tick + RUN_LENGTH && created.is_none_or(|made| made <= tick)).then_some(tick)
}

pub(crate) fn runs_of(policy: &PodPolicy) -> Option<crate::budget::Runs<'_>> {
    let schedule = &policy.runs.as_ref()?.schedule;
    Some(crate::budget::Runs { policy: &policy.id.name, schedule, length: RUN_LENGTH })
}

/// A number that depends only on its arguments, on every machine and in every release.
pub(super) fn draw(policy: &PodPolicy, purpose: &str, pod: &Pod, tick: Option<Tick>) -> u64 {
    let (period, number) = tick.map_or((0, 0), |tick| tick.seed);
    let mut hasher = SipHasher13::new_with_keys(period.cast_unsigned(), number.into());
    let namespace = policy.id.namespace.as_deref().unwrap_or_default();
    for part in [namespace, &policy.id.name, purpose, &pod.uid] {
        hasher.write(part.as_bytes());
        hasher.write(&[0]);
    }
    hasher.finish()
}

/// The next time after `now` at which a run of any of these policies opens or closes.
pub fn next_run_boundary(policies: &[Arc<PodPolicy>], now: Time) -> Option<Time> {
    let schedules = policies.iter().filter(|it| !it.suspend).filter_map(|it| it.runs.as_ref());
    let boundaries = schedules.flat_map(|Runs { schedule, .. }| {
        let closes = schedule.latest_at(now).map(|tick| tick + RUN_LENGTH + Duration::seconds(1));
        [Some(schedule.next_after(now)), closes]
    });
    boundaries.flatten().filter(|boundary| *boundary > now).min()
}
