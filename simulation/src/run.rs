//! One seed's run: its time under faults, and then a calm in which everything has to end.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::time::timeout_at;

use crate::check::{Rule, Verdict, Violation, left_undone, unfinished_drains};
use crate::dice::Dice;
use crate::logs;
use crate::scenario::Scenario;
use crate::tally::Tally;
use crate::time::{HOUR, MINUTE, Millis, SECOND, from_std, show, to_std};
use crate::trace::say;
use crate::world::{Shared, World};

/// Longer than a successor, a repair and a wait for recovery may take, one after another.
const ENDS_WITHIN: Millis = 5 * HOUR;
const LOOK_EVERY: Millis = 10 * SECOND;

pub struct Outcome {
    pub tally: Tally,
    /// Of every request and every change, with their times.
    pub digest: u64,
    pub violation: Option<Violation>,
    /// Empty unless it was asked for.
    pub trace: Vec<String>,
}

/// Runs one seed on this thread.
pub fn simulate(seed: u64, keeps_a_trace: bool) -> Outcome {
    let mut dice = Dice::new(seed);
    // Sexton's own jitter and names come from this.
    fastrand::seed(dice.seed());
    logs::begin(keeps_a_trace);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let scenario = Scenario::draw(seed, &mut dice);
    let shared = runtime.block_on(async { Shared::new(scenario, dice) });
    let ended = catch_unwind(AssertUnwindSafe(|| runtime.block_on(run(&shared))));
    drop(runtime);
    let (logs, mut world) = (logs::end(), shared.lock());
    let panic = logs.panic.map(|what| Violation { rule: Rule::Resumes, what });
    assert!(ended.is_ok() || panic.is_some());
    world.tally.seeds = 1;
    let began = world.server.began;
    let lines = logs.lines.into_iter().flatten();
    Outcome {
        tally: std::mem::take(&mut world.tally),
        digest: world.trace.digest(),
        violation: panic.or(world.violation.take()),
        trace: lines.map(|(at, line)| format!("{} {line}", show(from_std(at - began)))).collect(),
    }
}

async fn run(shared: &Shared) -> Option<()> {
    let calm = {
        let mut world = shared.lock();
        say(|| format!("{:?}", world.scenario));
        world.build_the_cluster();
        world.write_the_first_resources();
        world.catch_up();
        world.scenario.length
    };
    go_on(shared, calm).await?;
    say(|| "the faults end".into());
    shared.lock().faults.have_ended = true;
    shared.lock().end_the_users();
    // A request may still be on its way, and a watch may still hang.
    go_on(shared, calm + MINUTE).await?;
    // A process that missed a resume may have written its pause back.
    shared.lock().resume(shared);
    go_on_until(shared, |world| unfinished_drains(world.timeline.now(), calm)).await?;
    say(|| "only a policy for dead pods is left, and all else is frozen".into());
    shared.lock().leave_only_dead_pods();
    let since = shared.lock().now();
    go_on_until(shared, |world| left_undone(&world.checker, world.timeline.now(), since)).await?;
    let mut world = shared.lock();
    for process in world.replicas.iter().filter_map(|it| it.process).collect::<Vec<_>>() {
        world.check_the_record(process);
    }
    Some(())
}

async fn go_on_until(shared: &Shared, verdict: impl Fn(&World) -> Verdict) -> Option<()> {
    let mut now = shared.lock().now();
    let deadline = now + ENDS_WITHIN;
    loop {
        now += LOOK_EVERY;
        go_on(shared, now).await?;
        let mut world = shared.lock();
        let verdict = verdict(&world);
        if verdict.is_ok() || now >= deadline {
            return world.heed(verdict);
        }
    }
}

/// Does all that comes due until `end`. `None` if a rule has been broken.
async fn go_on(shared: &Shared, end: Millis) -> Option<()> {
    let (began, hurry) = {
        let world = shared.lock();
        (world.server.began, world.hurry.clone())
    };
    loop {
        let (now, next, is_running) = {
            let mut world = shared.lock();
            let has_panicked = logs::with(|it| it.panic.is_some())?;
            (world.violation.is_none() && !has_panicked).then_some(())?;
            let next = [
                world.tend_faults(),
                world.start_replicas(shared),
                world.tend_users(shared),
                world.tend_the_cluster(shared),
            ];
            (
                world.now(),
                next.into_iter().flatten().fold(end, Millis::min),
                world.has_a_controller(),
            )
        };
        if now >= end {
            return Some(());
        }
        let _ = timeout_at(began + to_std(next), hurry.notified()).await;
        let mut world = shared.lock();
        world.tally.running += if is_running { world.now() - now } else { 0 };
    }
}
