//! From one moment at which anything happens to the next.

use super::Options;
use super::arrivals::{Fates, Outcome};
use super::nodes::Nodes;
use super::pods::Pods;
use super::timings::Timings;
use super::world::World;
use crate::node;
use crate::pod::plan::{Inputs, Plan};

/// It ends once every object that is there now has gone or is stuck, or the time or the effort has run out.
pub(super) fn run(
    (inputs, plan): (Inputs<'_>, &Plan),
    nodes: Option<node::Inputs<'_>>,
    timings: Timings,
    Options { until, effort, .. }: Options,
) -> Outcome {
    let mut fates = Fates::new(plan, nodes, until);
    let (mut world, mut pods) = (World::new(inputs, timings), Pods::new(plan));
    let mut nodes = nodes.and_then(|it| Nodes::new(it, &mut world));
    loop {
        let now = world.now;
        if let Some(nodes) = &mut nodes {
            nodes.catch_up(&mut world);
        }
        world.catch_up();
        world.schedule();
        let freed =
            world.ledger.iter_mut().flat_map(|it| it.settle(&world.cluster, now, |_, _| true));
        let freed: Vec<_> = freed.map(|it| it.0).collect();
        for slot in &freed {
            fates.end(&slot.uid, now);
        }
        pods.observe(&world, &freed);
        if !(std::mem::take(&mut world.touched).is_empty() && freed.is_empty())
            && let Some(nodes) = &mut nodes
        {
            nodes.observe_pods(&mut world);
        }
        let has_planned_drains = nodes.as_mut().is_some_and(|it| it.turn(&mut world, &mut fates));
        pods.turn(&mut world, &mut fates, has_planned_drains);

        let slots = world.ledger.as_ref().map_or(&[][..], |it| it.slots());
        world.effort += 10 + 3 * slots.len() as u64;
        let has_changes = !world.touched.is_empty() || world.wants_scheduling;
        let moments = [
            has_changes.then_some(now),
            world.next_change(),
            pods.next_turn(now),
            nodes.as_ref().and_then(Nodes::next_turn),
            world.ledger.as_ref().ok().and_then(|it| it.next_look(now)),
        ];
        let is_busy = has_changes
            || !slots.is_empty()
            || world.next_change().is_some()
            || nodes.as_ref().is_some_and(Nodes::is_busy);
        let may_find_more = nodes.as_ref().is_some_and(|it| {
            fates.has_nodes_left() && (has_changes || it.is_about_to_choose(now))
        });
        let next =
            moments.into_iter().flatten().min().filter(|_| fates.has_hope() || may_find_more);
        match next {
            Some(next) if next <= until && world.effort < effort => world.now = next.max(now),
            Some(next) if next <= until => {
                return Outcome {
                    fates,
                    start: inputs.now,
                    end: now,
                    is_cut_short: true,
                    is_over: false,
                };
            }
            _ => {
                return Outcome {
                    fates,
                    start: inputs.now,
                    end: until,
                    is_cut_short: false,
                    is_over: !is_busy && next.is_none(),
                };
            }
        }
    }
}
