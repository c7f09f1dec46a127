use std::convert::Infallible;
use std::io::Write;

use clap::Args;
use serde_json::{Value, json};
use sexton_cluster::{Clock, Reaper as Cycler};
use sexton_compat::reaper::{Cycles, Environment, Level, Log, Settings};
use sexton_core::time::{Duration, Time};
use tokio::time::sleep;

use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::process::stop_signal;

/// Stand in for pod-reaper, configured by its environment variables
#[derive(Args)]
#[command(after_help = "\
This is also what runs when the program is called pod-reaper. Sexton's protections and budgets are off.

Rules, of which all that are set must match: CHAOS_CHANCE, CONTAINER_STATUSES, MAX_DURATION, MAX_UNREADY, POD_STATUSES, \
POD_STATUS_PHASES, MAX_POD_STATUS_DURATION.
Settings: NAMESPACE, SCHEDULE, RUN_DURATION, DRY_RUN, EVICT, GRACE_PERIOD, MAX_PODS, POD_SORTING_STRATEGY, LOG_LEVEL, \
LOG_FORMAT, and EXCLUDE_LABEL, REQUIRE_LABEL and REQUIRE_ANNOTATION, each with _KEY and _VALUES.

Examples:
  NAMESPACE=shop POD_STATUSES=Evicted SCHEDULE='@every 30s' DRY_RUN=true sexton reaper")]
pub(crate) struct Reaper;

/// If that cannot be written, there is nobody left to tell.
fn write(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn say(log: Log, level: Level, message: &str, fields: Value) {
    log.line(level, message, fields, Clock::default().now()).inspect(|line| write(line));
}

impl Reaper {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
        let mut environment: Environment =
            std::env::vars_os().map(|(key, value)| (text(key), text(value))).collect();
        environment.extend(cluster.namespace.clone().map(|it| ("NAMESPACE".into(), it)));
        let (log, complaints) = Log::read(&environment, Clock::default().now());
        for line in &complaints {
            write(line);
        }
        let fatal = |message: &str, error: &dyn std::fmt::Display| {
            say(log, Level::Panic, message, json!({"error": error.to_string()}));
            Failure::Said
        };
        let (stop, began) = (stop_signal()?, Clock::default().now());
        let api = cluster.connection().open().await;
        let api =
            api.map_err(|error| fatal("error getting in cluster kubernetes config", &error))?;
        let settings = Settings::read(&environment).and_then(|it| Ok((it.policy()?, it)));
        let (policy, settings) =
            settings.map_err(|error| fatal("error loading options", &error))?;
        for title in settings.rules.titles() {
            say(log, Level::Info, &format!("loaded rule: {title}"), json!({}));
        }
        for warning in settings.rules.warnings() {
            say(log, Level::Warning, warning, json!({}));
        }
        if policy.is_none() {
            say(log, Level::Warning, "no pod can match these rules", json!({}));
        }
        let cycles = settings.cycles();
        let cycles = cycles.map_err(|error| {
            fatal(&format!("unable to create cron schedule: {}", settings.schedule), &error)
        })?;
        let (length, clock) = (settings.run_duration, api.clock.clone());
        tokio::select! {
            biased;
            () = stop => {}
            () = sleep(length.to_std()), if length != Duration::ZERO => {}
            never = reap(Cycler::new(api, settings, policy), &cycles, began, &clock, log) => match never {},
        }
        say(log, Level::Info, "pod reaper is exiting", json!({}));
        Ok(())
    }
}

/// A tick that passes during a cycle is skipped.
async fn reap(
    mut reaper: Cycler,
    cycles: &Cycles,
    began: Time,
    clock: &Clock,
    log: Log,
) -> Infallible {
    loop {
        let tick = cycles.next(began, clock.now());
        // Ticks are wall-clock times, and sleeps are not.
        while clock.now() < tick {
            sleep((tick - clock.now()).min(Duration::minutes(1)).to_std()).await;
        }
        say(log, Level::Debug, "starting reap cycle", json!({}));
        let cycle = reaper.cycle(|pod, deed| {
            let (level, message, fields) = deed.entry(pod);
            say(log, level, &message, fields);
        });
        if let Err(error) = cycle.await {
            say(
                log,
                Level::Error,
                "unable to get pods from the cluster",
                json!({"error": error.to_string()}),
            );
        }
    }
}
