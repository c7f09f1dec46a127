//! Copies of Sexton with one safeguard taken out, which the simulation must fail.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use walkdir::WalkDir;

use crate::binary;

const SOURCES: [&str; 9] = [
    "Cargo.lock",
    "Cargo.toml",
    "charts",
    "crates",
    "fixtures",
    "fuzz",
    "lab",
    "simulation",
    "xtask",
];

#[derive(Args)]
pub(crate) struct Plant {
    /// Without any, all of them
    faults: Vec<Fault>,
    /// The seeds in which each must be caught
    #[arg(long, default_value = "0..5000")]
    seeds: String,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Fault {
    /// A ledger is written without its resourceVersion
    UncheckedLedger,
    /// A reserved removal is sent without being judged again
    NoSecondJudgement,
    /// This machine's clock is believed, whatever the API server's says
    OwnClock,
    /// A watch that has gone silent is trusted for an hour
    SilentWatch,
    /// An undone drain lifts a cordon that someone else has set since
    AnyCordon,
    /// A pause ends when its ConfigMaps are deleted
    ForgottenPause,
}

impl Fault {
    /// Each a file under `crates`, some of its text, and what takes the place of that.
    fn edits(self) -> &'static [(&'static str, &'static str, &'static str)] {
        match self {
            Self::UncheckedLedger => &[(
                "sexton-cluster/src/state/store.rs",
                "config_map.metadata = metadata.clone();",
                "config_map.metadata = ObjectMeta { resource_version: None, ..metadata.clone() };",
            )],
            Self::NoSecondJudgement => &[(
                "sexton-cluster/src/controller/sending.rs",
                "&& self.stands(&removal)",
                "&& (self.stands(&removal) | true)",
            )],
            Self::OwnClock => &[(
                "sexton-cluster/src/client/clock.rs",
                "self.server().hear(date.into(), sent, self.read());",
                "ServerClock::default().hear(date.into(), sent, self.read());",
            )],
            Self::SilentWatch => &[(
                "sexton-cluster/src/watch/protocol.rs",
                "Duration::from_secs(seconds) + REQUEST_DEADLINE",
                "Duration::from_hours(1)",
            )],
            Self::AnyCordon => &[(
                "sexton-cluster/src/gate/marking.rs",
                "if has_own_cordon(node) {",
                "if has_own_cordon(node) | true {",
            )],
            Self::ForgottenPause => &[
                (
                    "sexton-cluster/src/state/store.rs",
                    "self.pauses = stored.and(remembered.all());",
                    "self.pauses = stored.and(&remembered.all()[..0]);",
                ),
                (
                    "sexton-cluster/src/state/store.rs",
                    "(self.is_owed, self.metadata) = (true, None);",
                    "(self.is_owed, self.metadata) = (true, None);
                     (self.pauses, self.pause_text) = Default::default();",
                ),
                (
                    "sexton-cluster/src/gate/pauses.rs",
                    r#"tracing::warn!("the cluster's pause was deleted, and holds until `sexton resume`");"#,
                    "self.of_the_cluster = Pauses::default();",
                ),
            ],
        }
    }

    /// A source file, by its path in the repository, as it is with this fault.
    fn apply(self, path: &Path, mut content: Vec<u8>) -> Result<Vec<u8>> {
        for (file, sound, broken) in self.edits() {
            if path == Path::new("crates").join(file) {
                let text = String::from_utf8(content)?;
                ensure!(text.matches(sound).count() == 1, "{file} must have this once: {sound}");
                content = text.replace(sound, broken).into();
            }
        }
        Ok(content)
    }

    /// Only files that differ are written, so that the next build is a short one.
    fn copy_the_sources(self, copy: &Path) -> Result<()> {
        let original = binary::repository();
        for entry in
            SOURCES.iter().flat_map(|it| WalkDir::new(original.join(it)).follow_links(true))
        {
            let entry = entry?;
            let path = entry.path().strip_prefix(&original)?;
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy.join(path))?;
                continue;
            }
            let content = self.apply(path, fs::read(entry.path())?)?;
            if !fs::read(copy.join(path)).is_ok_and(|it| it == content) {
                fs::write(copy.join(path), content)?;
            }
        }
        // What has been deleted or moved since the last copy.
        for entry in SOURCES.iter().flat_map(|it| WalkDir::new(copy.join(it))) {
            let entry = entry?;
            if entry.file_type().is_file()
                && !original.join(entry.path().strip_prefix(copy)?).exists()
            {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Plant {
    pub(crate) fn run(self) -> Result<()> {
        let copy = binary::repository().join("target/planted");
        fs::create_dir_all(&copy)?;
        let faults = if self.faults.is_empty() { Fault::value_variants() } else { &self.faults };
        let mut missed = Vec::new();
        for fault in faults {
            fault.copy_the_sources(&copy)?;
            let mut build = binary::cargo(&copy);
            build.args(["build", "--quiet", "--profile", "simulation", "--package", "simulation"]);
            let simulation =
                binary::executable(build.env("CARGO_TARGET_DIR", copy.join("target")))?;
            // With one thread the seed that fails is the first that does.
            let run =
                Command::new(simulation).args(["--threads=1", "--seeds", &self.seeds]).output()?;
            let report = String::from_utf8(run.stdout)?;
            let failure = report.lines().find(|it| it.starts_with("seed "));
            ensure!(
                run.status.success() || failure.is_some(),
                "{}",
                String::from_utf8(run.stderr)?
            );
            let name =
                fault.to_possible_value().context("a fault has a name")?.get_name().to_owned();
            println!("{name}: {}", failure.unwrap_or("not caught"));
            missed.extend(failure.is_none().then_some(name));
        }
        ensure!(missed.is_empty(), "the simulation missed {}", missed.join(", "));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_planted_fault_still_changes_its_files() {
        for fault in Fault::value_variants() {
            for (file, ..) in fault.edits() {
                let path = Path::new("crates").join(file);
                let sound = fs::read(binary::repository().join(&path)).unwrap();
                assert!(fault.apply(&path, sound.clone()).unwrap() != sound, "{fault:?}");
            }
        }
    }
}
