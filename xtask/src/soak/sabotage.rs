//! Sexton with one safeguard taken out, which the checker must fail.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::binary;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Sabotage {
    /// Removals are sent without being reserved
    Ledger,
    /// This machine's clock is believed, whatever the API server's says
    Clock,
    /// sexton.dev/keep is not read
    Keep,
    /// The policies allow ActiveJob and LocalData. This needs no build of its own
    Protections,
}

/// A file, some of its text, and what takes the place of that.
type Edit = (&'static str, &'static str, &'static str);

impl Sabotage {
    pub(super) fn edit(self) -> Option<Edit> {
        Some(match self {
            Self::Ledger => (
                "crates/sexton-cluster/src/gate/mod.rs",
                "ledger.reserve(decision, cluster, now);",
                "let _ = (&ledger, decision);",
            ),
            Self::Clock => (
                "crates/sexton-cluster/src/client/mod.rs",
                "self.clock.hear(date, sent);",
                "let _ = (date, sent);",
            ),
            Self::Keep => (
                "crates/sexton-core/src/model/metadata.rs",
                r#"= "sexton.dev/keep""#,
                r#"= "sexton.dev/kept""#,
            ),
            Self::Protections => return None,
        })
    }
}

/// Builds Sexton from a copy of the sources, apart from every other build.
pub(super) fn build((file, sound, broken): Edit) -> Result<PathBuf> {
    let (original, copy) = (binary::repository(), binary::repository().join("target/sabotaged"));
    fs::create_dir_all(&copy)?;
    let sources =
        ["Cargo.lock", "Cargo.toml", "charts", "crates", "fixtures", "fuzz", "lab", "xtask"];
    let copied =
        Command::new("cp").arg("-R").args(sources).arg(&copy).current_dir(original).status()?;
    ensure!(copied.success(), "the sources could not be copied");
    let text = fs::read_to_string(copy.join(file))?;
    ensure!(text.contains(sound), "{file} no longer has {sound}");
    fs::write(copy.join(file), text.replace(sound, broken))?;
    binary::build_in(&copy, "dev", Some(&copy.join("target")))
}
