//! The tutorial, followed from its page on a real control plane.

use std::path::{Path, PathBuf};

use lab::Lab;
use sexton_core::time::{Duration, Time};

use super::page::Page;
use super::session::Session;
use crate::support::command::SEXTON;
use crate::support::sandbox::Controller;

pub(super) const TUTORIAL: &str = "docs/tutorial.md";

#[test]
fn the_tutorial_goes_as_it_says() {
    // What `cargo xtask cluster` starts.
    let lab = Lab::builder().nodes(3).start().unwrap();
    let session = Session::new(&[&PathBuf::from(lab.kubectl().get_program())]);
    let mut controller = None;
    for block in Page::read(Path::new(TUTORIAL)).blocks {
        match (block.language.as_str(), block.text.trim_end()) {
            ("console", _) => session.check(&block, || lab.command("sh"), steady),
            ("sh", "sexton run") => {
                let mut command = lab.command(SEXTON);
                command.arg("run");
                controller = Some(Controller::spawn(command, lab.dir().join("controller.log")));
            }
            // The lab and the session stand in for these.
            ("sh", "cargo build\ncargo xtask cluster" | "export PATH=$PWD/target/debug:$PATH") => {}
            ("sh", other) => panic!("{}: nothing runs {other:?}", block.place),
            _ => {}
        }
    }
    assert!(controller.is_some());
}

/// The text without what differs between runs: times, UIDs, nodes, and the width of columns.
fn steady(text: &str) -> String {
    let word = |word: &str| {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
        let is_duration = bare.ends_with(char::is_alphabetic) && bare.parse::<Duration>().is_ok();
        let is_uid = bare.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        let varies =
            is_duration || is_uid || bare.parse::<Time>().is_ok() || bare.starts_with("node-");
        if varies { word.replace(bare, "_") } else { word.into() }
    };
    let line = |line: &str| line.split_whitespace().map(word).collect::<Vec<_>>().join(" ");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}
