//! When each Maintenance is expected to be done.

use std::collections::BTreeMap;

use super::{Options, Roll, StatedTimings, forecast};
use crate::node::{self, Author};
use crate::pod::plan;
use crate::text::Text;
use crate::time::{Duration, Time};

/// How far past the last start to look.
const HORIZON: Duration = Duration::hours(30 * 24);
/// About a second of simulation.
const EFFORT: u64 = 1_000_000;

/// By the planner's name for each. One with a node that time alone does not free has none.
pub fn expected_finishes(inputs: node::Inputs<'_>) -> BTreeMap<Text, Time> {
    let starts =
        inputs.policies.into_iter().flatten().filter_map(|it| it.maintenance.as_ref()?.from);
    let until = starts.fold(inputs.pods.now, Time::max) + HORIZON;
    let mut nodes = node::plan(inputs);
    node::look_ahead(inputs, &mut nodes.decisions);
    let pods = plan::plan_pods(inputs.pods, []);
    let options = Options { until, timings: StatedTimings::default(), effort: EFFORT };
    let ahead = forecast((inputs.pods, &pods), Some((inputs, &nodes)), options);
    let end = |Roll { begins, ends, removed, later, .. }: &Roll| {
        // Where the simulation was cut short, the rest are taken to go at the pace of the first.
        let guess = || {
            let (begins, so_far) = (begins.as_ref()?, ahead.simulated_until?);
            let each = (so_far - *begins).nanos().checked_div(i64::try_from(*removed).ok()?)?;
            Some(
                (so_far + Duration::from_nanos(each.checked_mul(i64::try_from(*later).ok()?)?))
                    .whole_seconds(),
            )
        };
        ends.or_else(guess)
    };
    let own = ahead
        .rolls
        .iter()
        .filter(|it| it.policy_kind == Author::Maintenance.as_str() && it.staying == 0);
    own.filter_map(|it| Some((Author::Maintenance.policy_name(&it.policy), end(it)?))).collect()
}
