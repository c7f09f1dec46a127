//! libFuzzer on the checks in `fuzz`. cargo-fuzz would want a nightly compiler, for a sanitizer
//! that code without `unsafe` does not need.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use fuzz::TARGETS;
use sexton_core::time::Duration;

use crate::binary;

/// Coverage, for libFuzzer to steer by.
const FLAGS: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(Args)]
pub(crate) struct Fuzz {
    /// The default is all
    #[arg(value_parser = PossibleValuesParser::new(TARGETS.map(|it| it.name)))]
    targets: Vec<String>,
    /// How long each is fuzzed
    #[arg(long = "for", default_value = "1m", value_name = "DURATION")]
    length: Duration,
}

impl Fuzz {
    pub(crate) fn run(&self) -> Result<()> {
        let (host, work) = (host()?, binary::repository().join("target/libfuzzer"));
        let mut cargo = binary::cargo(&binary::repository());
        cargo.args(["build", "--package=fuzz", "--features=fuzzer,libfuzzer-sys/link_libfuzzer"]);
        // With a target, build scripts are not instrumented.
        cargo.args(["--profile=fuzz", "--target", &host]).env("RUSTFLAGS", FLAGS);
        let fuzzer = binary::executable(&mut cargo)?;
        let mut failed = Vec::new();
        for target in &TARGETS {
            if !self.targets.is_empty() && self.targets.iter().all(|it| it != target.name) {
                continue;
            }
            let corpus = work.join(target.name);
            fs::create_dir_all(&corpus)?;
            let mut command = Command::new(&fuzzer);
            command.env("FUZZ_TARGET", target.name).arg(&corpus).args(target.seeds());
            command.arg(format!("-max_total_time={}", self.length.seconds_rounded_up().max(1)));
            command.arg(format!("-artifact_prefix={}-", corpus.display()));
            command.args(["-timeout=10", "-max_len=16384", "-verbosity=0", "-print_final_stats=1"]);
            println!("==> {}", target.name);
            failed.extend((!command.status()?.success()).then_some(target.name));
        }
        ensure!(
            failed.is_empty(),
            "{} failed: mend that, and keep the input in fuzz/cases",
            failed.join(", ")
        );
        Ok(())
    }
}

fn host() -> Result<String> {
    let output = Command::new("rustc").args(["--print", "host-tuple"]).output();
    Ok(String::from_utf8(output.context("cannot run rustc")?.stdout)?.trim().into())
}
