//! Two replicas with every kind of policy, under churn and faults, judged by the audit log.
//!
//! `rules` is what they are told, `world` keeps giving them work, and `faults` gets in their way.
//! `audit` and `check` then go by the API server's record alone, with none of Sexton's code.

mod audit;
mod census;
mod check;
mod faults;
mod notes;
mod objects;
mod replicas;
mod rules;
mod sabotage;
mod tampering;
#[cfg(test)]
mod tests;
mod upgrade;
mod world;

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use lab::{Lab, Port};

use self::audit::Audit;
use self::census::Census;
use self::faults::Faults;
use self::replicas::{Replicas, Settings};
use self::rules::{Phase, Rules};
use self::sabotage::Sabotage;
use self::tampering::Tampering;
use self::world::World;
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
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
    /// Start with this binary of release 0.1.0, and upgrade in the middle
    #[arg(long, value_name = "PATH")]
    upgrade_from: Option<PathBuf>,
    /// moto's program `moto_server`, for a pool with the provider aws
    #[arg(long, value_name = "PATH")]
    moto: Option<PathBuf>,
    /// Soak Sexton with this safeguard taken out, to see the checker fail it
    #[arg(long, value_enum, value_name = "SAFEGUARD")]
    sabotage: Option<Sabotage>,
}

impl Soak {
    pub(crate) fn run(&self) -> Result<()> {
        let (length, seed) =
            (self.length.to_std(), self.seed.unwrap_or_else(|| fastrand::u64(..1 << 32)));
        ensure!((10..=3600).contains(&length.as_secs()), "a soak takes from 10s to 1h");
        let sexton = match (&self.sexton, self.sabotage.and_then(Sabotage::edit)) {
            (Some(_), Some(_)) => {
                bail!("that sabotage needs a build of its own, and so no --sexton")
            }
            (Some(path), _) => path.clone(),
            (_, Some(edit)) => sabotage::build(edit)?,
            _ => binary::build(&self.profile)?,
        };
        println!("Soaking for {}, with --seed {seed}", self.length);
        let lab = Lab::builder()
            .nodes(rules::NODES)
            .any_node(true)
            .audit_policy(audit::policy())
            .start()?;
        let outcome = self.soak(&lab, &sexton, length, seed);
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

    fn soak(&self, lab: &Lab, sexton: &Path, length: Duration, seed: u64) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(seed);
        let (first, features, phase) = match &self.upgrade_from {
            Some(path) => (path.as_path(), &upgrade::EARLIER_FEATURES[..], Phase::BeforeTheUpgrade),
            None => (sexton, &upgrade::FEATURES[..], Phase::Faults),
        };
        binary::install(lab, first, features)?;
        let (tampering, ports) =
            (Tampering::new(random.fork()), [Port::reserve()?, Port::reserve()?]);
        let world = World::start(lab, first, &ports, self.moto.as_deref(), &tampering)?;
        let lifts = matches!(self.sabotage, Some(Sabotage::Protections));
        let rules = Rules {
            has_aws: self.moto.is_some(),
            has_an_upgrade: self.upgrade_from.is_some(),
            lifted: if lifts { &["ActiveJob", "LocalData"] } else { &[] },
            ..Rules::new(Timestamp::now(), length)?
        };
        let enter = |phase| binary::apply(lab, rules.resources(phase, &world.webhook()).as_bytes());
        enter(phase)?;
        Census::take(lab.api())?;
        let mut faults = Faults::new(lab, random.fork(), tampering.clone())?;
        let (kubeconfig, variables) = (faults.kubeconfig().into(), world.variables());
        let mut replicas =
            Replicas::start(lab, Settings { sexton: first, kubeconfig, variables, ports })?;

        let (is_calm, is_over) = (AtomicBool::new(false), AtomicBool::new(false));
        thread::scope(|scope| {
            for mut step in world.steps(&rules, &mut random) {
                let (is_calm, is_over) = (&is_calm, &is_over);
                scope.spawn(move || {
                    while !is_over.load(Ordering::Relaxed) {
                        step(is_calm.load(Ordering::Relaxed));
                    }
                });
            }
            let midway = rules.has_an_upgrade.then_some(|replicas: &mut _| {
                upgrade::upgrade(lab, replicas, sexton).and_then(|()| enter(Phase::Faults))
            });
            let finished = faults.strike(&mut replicas, length, midway).and_then(|()| {
                is_calm.store(true, Ordering::Relaxed);
                enter(Phase::Calm)?;
                wait_for_the_end(lab, &world, &mut replicas)
            });
            is_over.store(true, Ordering::Relaxed);
            finished
        })?;
        let memory = replicas.stop()?;
        world.stop()?;

        let audit = Audit::read(BufReader::new(File::open(lab.audit_log())?))?;
        let mut verdict = check::check(&audit, &rules);
        verdict.memory(&memory, if rules.has_an_upgrade { length / 2 } else { length });
        println!("\nFaults\n{tampering}\nThe audit log\n{verdict}");
        for (rule, violations) in &verdict.violations {
            println!("BROKEN, {} times: {rule}", violations.len());
            violations.iter().take(MOST_SHOWN).for_each(|it| println!("  {it}"));
        }
        ensure!(verdict.violations.is_empty(), "a safety rule was broken");
        println!("Every rule held.");
        Ok(())
    }
}

/// Takes censuses, of which the checker will read the last, until nothing is left or time is up.
fn wait_for_the_end(lab: &Lab, world: &World<'_>, replicas: &mut Replicas<'_>) -> Result<()> {
    let (began, mut told, mut quiet) = (Instant::now(), Instant::now(), 0);
    // Twice, since the churn may have had a request under way.
    while quiet < 2 && began.elapsed() < TIME_TO_FINISH {
        thread::sleep(Duration::from_secs(2));
        replicas.check()?;
        let is_settled = world.is_settled();
        let left = Census::take(lab.api())?.leftovers();
        quiet = if is_settled && left.is_empty() { quiet + 1 } else { 0 };
        if let Some((_, first)) = left.first().filter(|_| told.elapsed() > Duration::from_secs(30))
        {
            eprintln!("Waiting for {} things, such as {first}", left.len());
            told = Instant::now();
        }
    }
    println!("Sexton had {:.0?} more without faults", began.elapsed());
    Ok(())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
