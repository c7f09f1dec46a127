//! The `sexton` command.

mod cli;
mod commands;
mod failure;
mod flags;
mod output;
mod policy_files;
mod process;
mod scheduler;

use std::process::ExitCode;

fn main() -> ExitCode {
    let cli = cli::Cli::read();
    // One thread is plenty for 15,000 pods, and keeps the allocator to one arena.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(failure::Failure::from).and_then(|runtime| {
        let result = runtime.block_on(cli.execute());
        runtime.shutdown_background();
        result
    });
    result.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
