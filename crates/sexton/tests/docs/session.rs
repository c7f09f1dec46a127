//! Running a `console` block as a reader would.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::page::Block;
use crate::support::command::{SEXTON, run};
use crate::support::repository;

/// A folder that has the repository's `examples`, in which commands may write files.
pub(super) struct Session {
    folder: TempDir,
    programs: Vec<PathBuf>,
}

impl Session {
    /// `sexton` and these programs come first on its `PATH`.
    pub(super) fn new(programs: &[&Path]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(repository().join("examples"), folder.path().join("examples"))
            .unwrap();
        let programs = [&[Path::new(SEXTON)], programs].concat();
        Self {
            folder,
            programs: programs.iter().filter_map(|it| Some(it.parent()?.into())).collect(),
        }
    }

    /// Runs each command in a new `shell`. It must print all that the block shows and no more, once
    /// both have been through `steady`, and fail only where an error is shown.
    pub(super) fn check(
        &self,
        block: &Block,
        shell: impl Fn() -> Command,
        steady: impl Fn(&str) -> String,
    ) {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = self.programs.iter().cloned().chain(std::env::split_paths(&inherited));
        let path = std::env::join_paths(path).unwrap();
        for (command, shown) in commands(block) {
            let mut shell = shell();
            shell.current_dir(&self.folder).env("PATH", &path);
            shell.args(["-c", &format!("exec 2>&1\n{command}")]);
            let ran = run(shell, "");
            let report = format!("{}: $ {command}printed:\n{}", block.place, ran.stdout);
            assert!(steady(&ran.stdout) == steady(&shown), "{report}where the page has:\n{shown}");
            let shows_an_error = shown.lines().any(|line| line.starts_with("error:"));
            assert_eq!(
                ran.code != Some(0),
                shows_an_error,
                "{report}and exited with {:?}",
                ran.code
            );
        }
    }
}

/// Each command, with the lines that continue it, and the output that follows.
fn commands(block: &Block) -> Vec<(String, String)> {
    let mut commands: Vec<(String, String)> = Vec::new();
    for line in block.text.split_inclusive('\n') {
        if let Some(command) = line.strip_prefix("$ ") {
            commands.push((command.into(), String::new()));
            continue;
        }
        match commands.last_mut() {
            Some((command, _)) if command.ends_with("\\\n") => command.push_str(line),
            Some((_, shown)) => shown.push_str(line),
            None => panic!("{}: a console block begins with `$ `", block.place),
        }
    }
    commands
}
