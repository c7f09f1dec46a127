//! Getting Sexton into a cluster and onto a laptop, and out again.

mod chart;
mod package;
mod real_node;
mod teardown;

use std::process::Command;

use crate::support::repository;

/// Helm, with nothing of the user's own.
fn helm(mut command: Command, home: &std::path::Path) -> Command {
    for folder in ["CACHE", "CONFIG", "DATA"] {
        command.env(format!("HELM_{folder}_HOME"), home.join("helm"));
    }
    command.current_dir(repository());
    command
}
