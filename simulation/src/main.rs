//! `cargo simulate`: long runs of the simulation, and the replay of one seed.

use std::io::Write;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::Parser;
use simulation::{HOUR, Tally, simulate};

const REPORT_EVERY: Duration = Duration::from_mins(5);

/// Run the whole controller on paused time under faults, and check its safety rules
#[derive(Parser)]
#[command(bin_name = "cargo simulate")]
struct Arguments {
    /// Run this one seed, and print its trace
    #[arg(long, value_name = "SEED", conflicts_with_all = ["seeds", "hours"])]
    replay: Option<u64>,
    /// The seeds to run, as FIRST..END or FIRST..
    #[arg(long, value_parser = seeds, default_value = "0..", required_unless_present_any = ["replay", "hours"])]
    seeds: Range<u64>,
    /// Stop once the controller has run for this many simulated hours
    #[arg(long)]
    hours: Option<u32>,
    /// Stop once this many seeds have failed
    #[arg(long, default_value = "1")]
    failures: NonZeroUsize,
    /// How many seeds run at once. The default is one for each core
    #[arg(long)]
    threads: Option<NonZeroUsize>,
}

fn seeds(text: &str) -> Result<Range<u64>, String> {
    let (first, end) = text.split_once("..").ok_or("write FIRST..END or FIRST..")?;
    let parse = |it: &str| it.parse::<u64>().map_err(|error| format!("{it:?} is no seed: {error}"));
    let range = parse(first)?..if end.is_empty() { u64::MAX } else { parse(end)? };
    if range.is_empty() { Err("it has no seed".into()) } else { Ok(range) }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let has_passed = arguments.replay.map_or_else(|| run(&arguments), replay);
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn replay(seed: u64) -> bool {
    let outcome = simulate(seed, true);
    let verdict =
        outcome.violation.as_ref().map_or("no rule is broken".into(), ToString::to_string);
    let (trace, tally, digest) = (outcome.trace.join("\n"), &outcome.tally, outcome.digest);
    // Its reader may be `head`.
    let _ =
        writeln!(std::io::stdout(), "{trace}\n{tally}digest {digest:016x}\nseed {seed}: {verdict}");
    outcome.violation.is_none()
}

fn run(Arguments { seeds, hours, failures, threads, .. }: &Arguments) -> bool {
    let threads =
        threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let (next, is_enough) = (&AtomicU64::new(seeds.start), &AtomicBool::new(false));
    let (began, (sender, outcomes)) = (Instant::now(), mpsc::channel());
    let (mut total, mut failed, mut reported) = (Tally::default(), 0, began);
    std::thread::scope(|scope| {
        for sender in vec![sender; threads] {
            scope.spawn(move || {
                while !is_enough.load(Ordering::Relaxed)
                    && let seed = next.fetch_add(1, Ordering::Relaxed)
                    && seeds.contains(&seed)
                    && sender.send((seed, simulate(seed, false))).is_ok()
                {}
            });
        }
        for (seed, outcome) in outcomes {
            total.add(&outcome.tally);
            if let Some(violation) = outcome.violation {
                println!("seed {seed}: {violation}");
                failed += 1;
            }
            let has_its_hours = hours.is_some_and(|it| total.running >= i64::from(it) * HOUR);
            is_enough.store(has_its_hours || failed >= failures.get(), Ordering::Relaxed);
            if reported.elapsed() >= REPORT_EVERY {
                eprintln!("{:.0} simulated hours so far, at seed {seed}", total.hours());
                reported = Instant::now();
            }
        }
    });
    let (seconds, end) = (began.elapsed().as_secs_f64(), seeds.start + total.seeds);
    println!("{total}{failed} of the seeds {}..{end} failed", seeds.start);
    let rate = total.hours() / seconds;
    println!(
        "{seconds:.1} s of wall time with --threads {threads}: {rate:.1} simulated hours a second"
    );
    if failed > 0 {
        println!("To see why: cargo simulate --replay SEED");
    }
    failed == 0
}
