//! Runs and waves as pure state: thousands of nodes and any budgets, with no cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use fixtures::objects::noon;
use fixtures::resource;
use sexton_api::worker::report;
use sexton_core::budget::Budget;
use sexton_core::image::{
    Ending, Fault, Phase, PodState, Report, Run, RunContext, Standing, Until, closing,
};

use fixtures::images::{Simulation, UNUSED, largest_report, policy};
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

fn budgets(name: &str, spec: &str) -> Vec<Arc<Budget>> {
    Simulation::of(0, &resource("Budget", name, &format!("target: ImageRuns, {spec}"))).budgets
}

fn reports(fault: Option<Fault>) -> PodState {
    PodState::Ended(Ending::Reported(Report { fault, ..Report::default() }))
}

#[test]
fn the_ratio_passes_on_equality_and_is_never_shown_rounded_up() {
    for (good, all, needed, ratio, phase) in [
        (4, 5, "0.8", "0.800", Phase::Succeeded),
        (7, 10, "0.7", "0.700", Phase::Succeeded),
        (29, 100, "0.29", "0.290", Phase::Succeeded),
        (57, 100, "0.57", "0.570", Phase::Succeeded),
        (2, 3, "0.667", "0.666", Phase::Failed),
        (1999, 2000, "1", "0.999", Phase::Failed),
        (0, 2, "0", "0.000", Phase::Succeeded),
    ] {
        let run = Simulation::of(all, &policy(&format!("{UNUSED}, successRatio: {needed}")))
            .finish(|slot| {
                reports(
                    (slot.node[5..].parse::<usize>().unwrap() >= good)
                        .then(|| Fault::new("ScanFailed", "")),
                )
            });
        assert_eq!(
            (run.status.ratio.unwrap().as_str(), run.status.phase),
            (ratio, phase),
            "{good} of {all}"
        );
    }
}

#[test]
fn only_a_worker_that_could_not_do_its_work_is_tried_again() {
    let broke = PodState::Ended(Ending::Broke(Fault::new("Evicted", "")));
    for (pod, reason, attempts) in [
        (broke, "Evicted", 3),
        (reports(Some(Fault::new(Fault::INTERRUPTED, ""))), "Interrupted", 3),
        (reports(Some(Fault::new("RemovalFailed", ""))), "RemovalFailed", 1),
        (PodState::Waiting("ContainerCreating".into()), "TimedOut", 1),
    ] {
        let run = Simulation::of(1, &policy(UNUSED)).finish(|_| pod.clone());
        let visit = &run.status.nodes[0];
        assert_eq!(
            (visit.reason.as_deref(), visit.attempts, run.status.phase),
            (Some(reason), attempts, Phase::Failed)
        );
        assert_eq!(
            reason == "TimedOut",
            run.status.completion_time == Some(noon() + Duration::minutes(10))
        );
    }
}

#[test]
fn the_default_wave_is_a_fifth_of_the_runs_nodes_unless_a_standing_limit_replaces_it() {
    let one_zone = format!("{UNUSED}, nodes: {{include: [{{matchLabels: {{zone: z0}}}}]}}");
    for (spec, budget, workers) in [
        (UNUSED, "target: Nodes, limits: [{max: 0}]", 6),
        (&one_zone, "target: Pods, limits: [{max: 0}]", 2),
        (UNUSED, "target: ImageRuns, limits: [{max: '50%'}]", 15),
        (UNUSED, "target: ImageRuns, limits: [{max: 20, per: 1h}]", 6),
        (UNUSED, "target: ImageRuns, limits: [{max: 20, reasons: [all]}]", 6),
        (UNUSED, "target: ImageRuns, limits: [{max: 0, reasons: [other]}]", 6),
        (UNUSED, "target: ImageRuns, onlyDuring: [{schedule: '0 2 * * *', duration: 1h}]", 0),
        (
            UNUSED,
            "target: ImageRuns, scope: {selector: {matchLabels: {zone: z0}}}, limits: [{max: 9}]",
            9 + 4,
        ),
        (UNUSED, "target: ImageRuns, groupBy: {label: zone}, limits: [{max: 3}]", 9),
    ] {
        let mut simulation =
            Simulation::of(30, &[policy(spec), resource("Budget", "b", budget)].concat());
        simulation.step(|_| PodState::Running);
        assert_eq!(simulation.ledger.slots().len(), workers, "{budget}");
    }
    let mut simulation = Simulation::of(30, &policy(UNUSED));
    simulation.budgets =
        vec![Arc::new(Budget { invalid: Some("a typo".into()), ..Budget::default() })];
    simulation.step(|_| PodState::Running);
    assert_eq!(simulation.ledger.slots(), []);
}

#[test]
fn a_budget_that_is_added_in_the_middle_of_a_wave_counts_the_workers_already_there() {
    for (budget, workers) in [
        ("limits: [{max: 5}]", 6),
        ("limits: [{max: 8}]", 8),
        ("groupBy: {label: zone}, limits: [{max: 3}]", 9),
    ] {
        let mut simulation = Simulation::of(30, &policy(UNUSED));
        simulation.step(|_| PodState::Running);
        simulation.budgets = budgets("b", budget);
        simulation.step(|_| PodState::Running);
        assert_eq!(simulation.ledger.slots().len(), workers, "{budget}");
    }
}

#[test]
fn a_budget_that_is_renamed_or_regrouped_forgets_nothing_that_was_spent() {
    let (whole, by_zone) = (
        "limits: [{max: 30}, {max: 2, per: 1h}]",
        "groupBy: {label: zone}, limits: [{max: 30}, {max: 2, per: 1h}]",
    );
    let one_zone = &format!("scope: {{selector: {{matchLabels: {{zone: z0}}}}}}, {by_zone}");
    for (before, name, after, begun) in [
        (whole, "new", whole, 2),
        (whole, "old", by_zone, 2),
        (by_zone, "new", by_zone, 6),
        (by_zone, "old", "limits: [{max: 30}, {max: 7, per: 1h}]", 7),
        (whole, "new", "limits: [{max: 30}, {max: 3, per: 1h}]", 3),
        (by_zone, "new", one_zone, 22),
    ] {
        // While the first workers are at work, and after they have ended.
        for rounds in [1, 3] {
            let mut simulation = Simulation::of(30, &policy(UNUSED));
            simulation.budgets = budgets("old", before);
            for round in 0..20 {
                if round == rounds {
                    simulation.budgets = budgets(name, after);
                }
                simulation.step(|_| reports(None));
            }
            let succeeded = simulation.runs[0].0.status.counts.succeeded;
            assert_eq!(succeeded, begun, "{before} to {name} {after}, after {rounds}");
        }
    }
}

#[test]
fn a_budget_that_closes_stops_the_workers_that_it_covers_and_their_nodes_get_another_turn() {
    for (budget, workers) in [
        ("limits: [{max: 0}]", 0),
        ("limits: [{max: 0, reasons: [all]}]", 0),
        ("onlyDuring: [{schedule: '0 2 * * *', duration: 1h}]", 0),
        ("limits: [{max: 0, reasons: [other]}]", 6),
        ("limits: [{max: 1, per: 1h}]", 6),
        ("scope: {selector: {matchLabels: {zone: z9}}}, limits: [{max: 0}]", 6),
    ] {
        let mut simulation =
            Simulation::of(30, &policy(&format!("{UNUSED}, worker: {{retries: 0}}")));
        simulation.step(|_| PodState::Running);
        simulation.budgets = budgets("b", budget);
        simulation.step(|_| PodState::Running);
        assert_eq!(simulation.workers.len(), workers, "{budget}");
        simulation.budgets.clear();
        assert_eq!(simulation.finish(|_| reports(None)).status.counts.succeeded, 30, "{budget}");
    }
}

#[test]
fn a_worker_is_told_when_its_window_closes() {
    let simulation = Simulation::of(1, &policy(UNUSED));
    let (policy, node) = (&simulation.runs[0].1, &simulation.nodes["node-0"].meta);
    let after = |minutes| noon() + Duration::minutes(minutes);
    for (budget, expected) in [
        ("onlyDuring: [{schedule: '0 11 * * *', duration: 65m}]", Some(after(5))),
        ("onlyDuring: [{schedule: '0 11 * * *', duration: 2h}]", None),
        ("limits: [{max: 0, schedule: '7 12 * * *', duration: 1m}]", Some(after(7))),
        ("limits: [{max: 1, schedule: '7 12 * * *', duration: 1m}]", None),
    ] {
        assert_eq!(
            closing(&budgets("b", budget), policy, node, noon()..=after(10)),
            expected,
            "{budget}"
        );
    }
}

#[test]
fn a_run_counts_as_held_by_a_budget_only_when_nothing_else_is_left_to_wait_for() {
    let frozen =
        "target: ImageRuns, scope: {selector: {matchLabels: {zone: z0}}}, limits: [{max: 0}]";
    let other = resource("ImagePolicy", "q", UNUSED);
    let mut simulation =
        Simulation::of(2, &[policy(UNUSED), other, resource("Budget", "b", frozen)].concat());
    let mut step = |own: &PodState| {
        simulation.step(|slot| if slot.policy == "p" { own.clone() } else { PodState::Running });
        simulation.until
    };
    let broke = PodState::Ended(Ending::Broke(Fault::new("OutOfcpu", "")));
    assert_eq!(step(&broke), Some(Until::WorkEnds), "its worker is at work");
    assert_eq!(step(&broke), Some(Until::WorkEnds), "its node waits for a retry");
    assert_eq!(step(&broke), Some(Until::WorkEnds), "its node has the other policy's worker");

    for (is_invalid, expected) in [(false, Until::BudgetOpens), (true, Until::SomeoneActs)] {
        let other = resource("ImagePolicy", "q", UNUSED);
        let mut simulation =
            Simulation::of(2, &[policy(UNUSED), other, resource("Budget", "b", frozen)].concat());
        Arc::make_mut(&mut simulation.budgets[0]).invalid = is_invalid.then(|| "a typo".into());
        for _ in 0..3 {
            simulation
                .step(|slot| if slot.policy == "p" { reports(None) } else { PodState::Running });
        }
        assert_eq!((simulation.until, simulation.ledger.slots().len()), (Some(expected), 1));
    }
}

#[test]
fn a_slot_whose_job_was_never_asked_for_uses_no_retry() {
    let simulation = Simulation::of(1, &policy(&format!("{UNUSED}, worker: {{retries: 0}}")));
    let run = simulation.finish(|slot| {
        if slot.attempt < 4 { PodState::Ended(Ending::Unsent) } else { reports(None) }
    });
    assert_eq!((run.status.phase, run.status.nodes[0].attempts), (Phase::Succeeded, 4));
}

#[test]
fn a_run_is_given_up_only_after_an_hour_with_no_controller_that_has_its_policy() {
    let mut simulation = Simulation::of(
        1,
        &[policy(UNUSED), resource("Budget", "b", "target: ImageRuns, limits: [{max: 0}]")]
            .concat(),
    );
    assert!(
        (0..400).all(|_| simulation.step(|_| PodState::Running)),
        "over two hours behind a budget"
    );
    let Simulation { nodes, runs, ledger, workers, now, .. } = &mut simulation;
    for (minutes, phase) in [(49, Phase::Running), (60, Phase::Cancelled)] {
        runs[0].0.advance(
            Standing::Unknown,
            ledger,
            RunContext { nodes, workers, now: *now + Duration::minutes(minutes) },
        );
        assert_eq!(runs[0].0.status.phase, phase);
    }
}

#[test]
fn no_budget_is_overspent_by_any_number_of_policies_and_every_node_gets_its_turn() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (nodes, at_once, rate, in_turns) =
            (random.usize(1..40), random.usize(1..5), random.usize(1..9), random.bool());
        let limits = format!("[{{max: {at_once}}}, {{max: {rate}, per: 2m}}]");
        let budget = format!(
            "target: ImageRuns, groupBy: {{label: zone}}, oneGroupAtATime: {in_turns}, limits: {limits}"
        );
        let policies =
            (0..random.usize(1..4)).map(|it| resource("ImagePolicy", &format!("p{it}"), UNUSED));
        let resources: String = policies.chain([resource("Budget", "b", &budget)]).collect();
        let mut simulation = Simulation::of(nodes, &resources);
        let mut began: BTreeMap<Text, (Text, Time)> = BTreeMap::new();
        let has_ended = (0..5000).any(|_| {
            let is_open = simulation.step(|_| match random.u8(..10) {
                0 => PodState::Ended(Ending::Broke(Fault::new("OutOfcpu", ""))),
                1..5 => PodState::Running,
                _ => reports(None),
            });
            let (mut zones, mut busy) = (BTreeMap::<_, usize>::new(), Vec::new());
            for slot in simulation.ledger.slots() {
                let zone = simulation.nodes[&slot.node].meta.labels.get("zone").unwrap();
                *zones.entry(zone).or_default() += 1;
                assert!(!busy.contains(&&slot.node), "seed {seed}: two workers on {}", slot.node);
                busy.push(&slot.node);
                began.insert(slot.job.clone(), (zone.clone(), slot.reserved));
                let is_recent = |(other, at): &&(Text, Time)| {
                    other == zone
                        && *at <= slot.reserved
                        && slot.reserved - *at < Duration::minutes(2)
                };
                assert!(began.values().filter(is_recent).count() <= rate, "seed {seed}");
            }
            assert!(
                zones.values().all(|count| *count <= at_once) && (!in_turns || zones.len() <= 1),
                "seed {seed}"
            );
            !is_open
        });
        assert!(has_ended, "seed {seed}");
        for (Run { status, .. }, _) in &simulation.runs {
            assert_eq!(
                (status.counts.succeeded + status.counts.failed) as usize,
                nodes,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_report_always_fits_a_termination_message_with_its_totals() {
    let whole = largest_report("node");
    let text = report::encode_briefly(&whole);
    let brief = report::decode(&text).unwrap();
    assert!(text.len() <= 4096);
    assert_eq!(
        (brief.count(), brief.bytes, &brief.fault, brief.omitted),
        (64_000, 1 << 44, &whole.fault, 2)
    );
    assert_eq!(
        report::decode(&format!("a log line\n{}\nerror: more", report::encode(&whole))),
        Some(whole)
    );
    assert_eq!(report::decode("{\"version\":2}"), None);
}
