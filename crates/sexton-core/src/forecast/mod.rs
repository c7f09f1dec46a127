//! What time will bring: the real planners, played forward on a copy of the cluster.
//!
//! `world` stands in for Kubernetes' controllers and `providers` for whoever makes nodes. `pods` and
//! `nodes` do what Sexton's controller does, and `arrivals` tells what came of each object.

mod agents;
mod arrivals;
mod finish;
mod nodes;
mod pods;
mod providers;
mod rolls;
mod simulation;
mod timings;
mod world;

use serde::Serialize;

pub use self::arrivals::Arrival;
pub use self::finish::expected_finishes;
pub use self::rolls::Roll;
pub use self::timings::StatedTimings;
use self::timings::Timings;
use crate::budget::{Span, Target, Timetables};
use crate::node;
use crate::pod::plan::{Inputs, Plan};
use crate::text::Text;
use crate::time::Time;
use crate::verdict::{Held, Prospect};

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub until: Time,
    pub timings: StatedTimings,
    /// How much work the simulation may take, in units of about a microsecond.
    pub effort: u64,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    #[serde(skip)]
    pub windows: Vec<Span>,
    /// The budgets that have too many, and how far each was followed.
    #[serde(skip)]
    pub cut_short: Vec<(Text, Time)>,
    /// In the order in which they come due.
    #[serde(skip)]
    pub arrivals: Vec<Arrival>,
    pub rolls: Vec<Roll>,
    /// Where the effort ran out, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated_until: Option<Time>,
    pub assumptions: Vec<String>,
}

/// Looks ahead from the plans that were made of these inputs, which have their prospects.
pub fn forecast(
    (inputs, pods): (Inputs<'_>, &Plan),
    nodes: Option<(node::Inputs<'_>, &node::Plan)>,
    options: Options,
) -> Forecast {
    let (mut windows, mut cut_short) = (Vec::new(), Vec::new());
    for budget in inputs.budgets.unwrap_or_default() {
        let (spans, end) = budget.spans(inputs.now, options.until);
        windows.extend(spans);
        cut_short.extend(end.map(|end| (budget.name.clone(), end)));
    }
    let node_inputs = nodes.map(|it| it.0);
    let timings = Timings::new(options.timings, inputs.cluster, node_inputs);
    let outcome = simulation::run((inputs, pods), node_inputs, timings, options);
    let arrivals = outcome.arrivals(pods, nodes.map(|it| it.1), options.until);
    let mut assumptions = timings.assumptions(&arrivals);
    if !arrivals.is_empty()
        && inputs.budgets.unwrap_or_default().iter().any(|it| !it.closed_while.is_empty())
    {
        assumptions.push("no alert begins or ends".into());
    }
    Forecast {
        windows,
        cut_short,
        rolls: rolls::rolls(&arrivals),
        assumptions,
        simulated_until: outcome.is_cut_short.then_some(outcome.end.whole_seconds()),
        arrivals,
    }
}

/// A pause, under which a tick is skipped, or a freeze on image runs, which holds the nodes that it selects.
pub fn hold_on_images(inputs: Inputs<'_>, at: Time) -> Option<Held> {
    let (budgets, pause) =
        (inputs.budgets.unwrap_or_default(), Inputs { now: at, ..inputs }.pause_in_force());
    let own =
        (0..budgets.len()).filter(|it| pause.is_none() && budgets[*it].targets(Target::ImageRuns));
    let mut prospect = Prospect::at(at);
    Timetables::new(budgets, pause).wait(&mut prospect, None, own, Some(&Text::new()));
    prospect.then
}
