//! Two replicas with pod, node and image policies, under churn and faults, judged by the audit log.
//!
//! `rules` is what they are told, `churn` keeps giving them work, and `faults` gets in their way.
//! `audit` and `check` then go by the API server's record alone, with none of Sexton's code.

mod audit;
mod census;
mod check;
mod churn;
mod faults;
mod replicas;
mod rules;
mod sabotage;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use jiff::Timestamp;
use lab::Lab;

use self::audit::Audit;
use self::census::PoolStatus;
use self::churn::Churn;
use self::faults::Faults;
use self::replicas::Replicas;
use self::rules::Rules;
use self::sabotage::Sabotage;
use crate::binary;

/// A hung watch, a lost reply and a PodDisruptionBudget's stale debit can each take minutes to pass.
const TIME_TO_FINISH: Duration = Duration::from_mins(8);
const MOST_SHOWN: usize = 5;

#[derive(Args)]
pub(crate) struct Soak {
    /// How long the churn and the faults go on
    #[arg(long = "for", default_value = "5m", value_name = "DURATION")]
    length: sexton_core::time::Duration,
    /// Chooses the churn and the faults. The default is a random one
    #[arg(long)]
    seed: Option<u64>,
    /// The Cargo profile to build Sexton with
    #[arg(long, default_value = "release")]
    profile: String,
    /// Soak this binary, and build none
    #[arg(long, value_name = "PATH", conflicts_with = "sabotage")]
    sexton: Option<PathBuf>,
    /// Soak a copy of Sexton with this safeguard taken out, to see the checker fail it
    #[arg(long, value_enum, value_name = "SAFEGUARD")]
    sabotage: Option<Sabotage>,
}

impl Soak {
    pub(crate) fn run(&self) -> Result<()> {
        let (length, seed) =
            (self.length.to_std(), self.seed.unwrap_or_else(|| fastrand::u64(..1 << 32)));
        ensure!((10..=3600).contains(&length.as_secs()), "a soak takes from 10s to 1h");
        let sexton = match (&self.sexton, self.sabotage) {
            (Some(path), _) => path.clone(),
            (_, Some(sabotage)) => sabotage.build()?,
            _ => binary::build(&self.profile)?,
        };
        println!("Soaking for {}, with --seed {seed}", self.length);
        let lab = Lab::builder().nodes(rules::NODES).audit_policy(audit::policy()).start()?;
        let outcome = soak(&lab, &sexton, length, seed);
        if outcome.is_err() {
            let kept = binary::repository().join(format!("target/soak-{seed}"));
            fs::create_dir_all(&kept)?;
            for log in ["audit.log", "steady.log", "mortal.log"] {
                // One is missing if the soak failed before it began.
                let _ = fs::copy(lab.dir().join(log), kept.join(log));
            }
            eprintln!("The logs are in {}", kept.canonicalize()?.display());
        }
        outcome
    }
}

fn soak(lab: &Lab, sexton: &Path, length: Duration, seed: u64) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    binary::install(lab, sexton, &["--with-nodes", "--with-images"])?;
    let mut churn = Churn::new(lab, random.fork())?;
    let rules = Rules::new(Timestamp::now(), length)?;
    binary::apply(lab, rules.resources(true).as_bytes())?;
    PoolStatus::take(lab.api())?;
    let mut faults = Faults::new(lab, random.fork(), length)?;
    let mut replicas = Replicas::start(lab, sexton, faults.kubeconfig())?;

    let (is_calm, is_over) = (AtomicBool::new(false), AtomicBool::new(false));
    thread::scope(|scope| {
        let churning = scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                churn.step(is_calm.load(Ordering::Relaxed));
            }
        });
        let finished = faults.strike(&mut replicas).and_then(|()| {
            is_calm.store(true, Ordering::Relaxed);
            binary::apply(lab, rules.resources(false).as_bytes())?;
            wait_for_the_end(lab, &mut replicas)
        });
        is_over.store(true, Ordering::Relaxed);
        churning.join().map_err(|_| anyhow!("the churn panicked")).and(finished)
    })?;
    let memory = replicas.stop()?;

    let audit = Audit::read(BufReader::new(File::open(lab.audit_log())?))?;
    let mut verdict = check::check(&audit, &rules);
    verdict.memory(&memory, length);
    println!("\nFaults\n{faults}\nThe audit log\n{verdict}");
    for (rule, violations) in &verdict.violations {
        println!("BROKEN, {} times: {rule}", violations.len());
        violations.iter().take(MOST_SHOWN).for_each(|it| println!("  {it}"));
    }
    ensure!(verdict.violations.is_empty(), "a safety rule was broken");
    println!("Every rule held.");
    Ok(())
}

/// Takes censuses, of which the checker will read the last, until nothing is left or time is up.
fn wait_for_the_end(lab: &Lab, replicas: &mut Replicas<'_>) -> Result<()> {
    let (began, mut told, mut quiet) = (Instant::now(), Instant::now(), 0);
    // Twice, since the churn may have had a request under way.
    while quiet < 2 && began.elapsed() < TIME_TO_FINISH {
        thread::sleep(Duration::from_secs(2));
        replicas.check()?;
        let left = PoolStatus::take(lab.api())?.leftovers();
        quiet = if left.is_empty() { quiet + 1 } else { 0 };
        if let Some((_, first)) = left.first().filter(|_| told.elapsed() > Duration::from_secs(30))
        {
            eprintln!("Waiting for {} things, such as {first}", left.len());
            told = Instant::now();
        }
    }
    println!("Sexton had {:.0?} more without faults", began.elapsed());
    Ok(())
}
