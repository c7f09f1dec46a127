//! The cluster after the moves so far, and whether one more helps.

use std::collections::BTreeMap;

use super::candidates::{Candidate, Goal};
use super::gauge::Gauge;
use super::landings::Arrival;
use crate::fit::{Drawback, Fault, Layout, Misplacement, Refusal};
use crate::pod::clocks::Placements;
use crate::pod::plan::Inputs;

#[derive(Clone)]
pub(super) struct State<'a> {
    pub(super) layout: Layout<'a>,
    /// For each goal that has `nodeUsage`.
    pub(super) gauges: Vec<Option<Gauge<'a>>>,
}

/// What the other rules in force ask of a move, so that none of them would undo it.
pub(super) struct Guards<'g> {
    pub(super) goals: &'g [usize],
    pub(super) minds_duplicates: bool,
}

pub(super) struct Step {
    pub(super) host: usize,
    pub(super) ties: usize,
    pub(super) gain: String,
}

impl<'a> State<'a> {
    pub(super) fn new(
        layout: Layout<'a>,
        goals: &[Goal<'a>],
        inputs: Inputs<'_>,
        arrivals: &[Arrival<'_>],
        seen: &mut Placements,
    ) -> Self {
        let reads_metrics = goals.iter().any(|it| it.test.reads_metrics());
        let latest =
            inputs.fleet.filter(|_| reads_metrics).into_iter().flat_map(|it| &it.metrics.nodes);
        let samples: BTreeMap<_, _> = (latest.filter(|it| it.1.is_current(inputs.now)))
            .map(|(node, latest)| {
                (node, [*latest, inputs.clocks.average(node, *latest, inputs.now)])
            })
            .collect();
        // One reading that fails does not make the next stand for the average.
        let earlier = inputs
            .clocks
            .placements()
            .averages
            .iter()
            .filter(|it| reads_metrics && it.1.is_current(inputs.now));
        seen.averages = earlier
            .chain(samples.iter().map(|(node, it)| (*node, &it[1])))
            .map(|(node, it)| (node.clone(), *it))
            .collect();
        let gauges = goals.iter().map(|it| Gauge::new(it, &layout, &samples, arrivals)).collect();
        Self { layout, gauges }
    }

    pub(super) fn place_others(&mut self, going: &[usize]) {
        self.layout.place_others(going);
        self.gauges.iter_mut().flatten().for_each(|it| it.follow(&self.layout));
    }

    /// Each fault that a goal finds with a pod, in words.
    pub(super) fn describe(
        &self,
        number: usize,
        goal: &Goal<'a>,
        pod: usize,
        host: usize,
    ) -> Vec<(Option<Misplacement>, String)> {
        match &self.gauges[number] {
            Some(gauge) if gauge.is_measured[host] && gauge.excess(host, &[]) == 0 => Vec::new(),
            Some(gauge) if goal.test.misplaced.is_empty() => {
                vec![(
                    None,
                    if gauge.is_measured[host] {
                        gauge.fault(host)
                    } else {
                        "its node may be over the limit".into()
                    },
                )]
            }
            _ => (goal.test.misplaced.iter())
                .filter_map(|kind| {
                    Some((
                        Some(*kind),
                        self.layout.faults(pod, *kind, &goal.test.taints).first()?.to_string(),
                    ))
                })
                .collect(),
        }
    }

    pub(super) fn misplacement(
        &self,
        goal: &Goal<'a>,
        pod: usize,
        kind: Misplacement,
    ) -> Option<i64> {
        self.layout
            .faults(pod, kind, &goal.test.taints)
            .into_iter()
            .map(Fault::severity)
            .reduce(|a, b| a + b)
    }

    /// How bad a candidate's fault is by now. `None` if it has been mended.
    pub(super) fn severity(&self, goal: &Goal<'a>, it: &Candidate<'_>) -> Option<i64> {
        let excess = self.gauges[it.goal].as_ref().map(|gauge| gauge.excess(it.host, &[]));
        match it.kind {
            _ if !it.is_measured => Some(0),
            _ if excess == Some(0) || self.layout.place(it.index) != Some(it.host) => None,
            Some(kind) => self.misplacement(goal, it.index, kind),
            None => excess,
        }
    }

    pub(super) fn attempt(
        &mut self,
        goal: &Goal<'a>,
        it: &Candidate<'_>,
        guards: &Guards<'_>,
    ) -> Result<Step, Refusal> {
        let (needs, hosts) = (&self.layout.pod(it.index).needs, 0..self.layout.hosts());
        let faults = it
            .kind
            .map(|kind| self.layout.faults(it.index, kind, &goal.test.taints))
            .unwrap_or_default();
        let levels: Vec<_> =
            faults.iter().map(|fault| self.layout.levels(it.index, *fault)).collect();
        let mended = |host: usize| {
            faults.iter().zip(&levels).find(|(_, levels)| levels[host] < levels[it.host])
        };
        let own = self.gauges[it.goal]
            .as_ref()
            .filter(|_| it.kind.is_none())
            .map(|gauge| (gauge, gauge.load(needs, it.sample)));
        let drawback = |host| match &own {
            Some((gauge, load)) if host != it.host => gauge.drawback(host, load),
            _ => mended(host).is_none().then_some(Drawback::NoBetter),
        };
        let mut drawbacks: Vec<_> = hosts.map(drawback).collect();
        if drawbacks.contains(&None) {
            self.guard(it, guards, &mut drawbacks);
        }
        let landing = self.layout.landing(it.index, drawbacks)?;
        let gain = match own {
            Some((gauge, load)) => gauge.gain(it.host, landing.host, &load),
            None => mended(landing.host)
                .map(|(fault, levels)| fault.gain(levels[landing.host]))
                .unwrap_or_default(),
        };
        Ok(Step { host: landing.host, ties: landing.ties, gain })
    }

    /// Adds all that the move would make worse.
    fn guard(&self, it: &Candidate<'_>, guards: &Guards<'_>, drawbacks: &mut [Option<Drawback>]) {
        let harms = self.layout.harms(it.index, guards.minds_duplicates);
        for (slot, harm) in drawbacks.iter_mut().zip(harms).filter(|it| it.0.is_none()) {
            *slot = harm.map(Drawback::Worsens);
        }
        let others = guards.goals.iter().filter(|goal| it.kind.is_some() || **goal != it.goal);
        for gauge in others.filter_map(|goal| self.gauges[*goal].as_ref()) {
            let load = gauge.load(&self.layout.pod(it.index).needs, it.sample);
            let is_known = gauge.is_watched[it.host] && gauge.is_measured[it.host];
            let relief = if is_known {
                gauge.excess(it.host, &[]) - gauge.excess(it.host, &load)
            } else {
                0
            };
            for (host, slot) in drawbacks.iter_mut().enumerate().filter(|it| it.1.is_none()) {
                *slot = gauge.harm(host, &load, relief);
            }
        }
    }

    pub(super) fn make(&mut self, it: &Candidate<'_>, to: Option<usize>) {
        for gauge in self.gauges.iter_mut().flatten() {
            gauge.shift(it.host, to, &gauge.load(&self.layout.pod(it.index).needs, it.sample));
        }
        self.layout.put(it.index, to);
    }
}
