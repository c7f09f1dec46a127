//! What the pages' code blocks show.

use std::fs;
use std::path::Path;
use std::process::Command;

use fixtures::world::source;
use serde_json::Value;
use sexton_api::resource::ConfigFile;

use super::page::{Block, pages};
use super::session::Session;
use super::tutorial::TUTORIAL;
use crate::support::command::offline;
use crate::support::repository;

fn blocks() -> impl Iterator<Item = Block> {
    pages().into_iter().flat_map(|page| page.blocks)
}

/// A block marked `yml` or `shell-session` would slip past the other checks.
#[test]
fn every_block_is_in_a_language_that_the_checks_know() {
    for Block { place, language, option, .. } in blocks() {
        let known = ["console", "json", "rust", "sh", "text", "yaml"];
        assert!(known.contains(&language.as_str()), "{place}: {language:?} is none of {known:?}");
        assert!(option.is_empty() || language == "yaml", "{place}: {option}");
    }
}

#[test]
fn every_console_block_shows_all_that_its_commands_print() {
    let shell = || {
        let mut shell = Command::new("sh");
        shell.env("KUBECONFIG", "no-such-kubeconfig");
        shell
    };
    let mut checked = Vec::new();
    // The tutorial needs a cluster, and has a test of its own.
    for page in pages().into_iter().filter(|page| page.path != Path::new(TUTORIAL)) {
        let session = Session::new(&[]);
        for block in page.blocks.iter().filter(|block| block.language == "console") {
            session.check(block, shell, str::to_owned);
            checked.push(page.path.clone());
        }
    }
    assert!(checked.iter().any(|page| page.starts_with("docs/guides/migrate")), "{checked:?}");
}

#[test]
fn every_yaml_and_json_block_is_valid() {
    let mut resources = 0;
    for block in blocks() {
        let place = &block.place;
        if block.language == "json" {
            serde_json::from_str::<Value>(&block.text).unwrap_or_else(|it| panic!("{place}: {it}"));
        } else if block.language == "yaml" {
            let yaml = whole_resource(&block);
            let documents: Vec<Value> =
                serde_saphyr::from_multiple(&yaml).unwrap_or_else(|it| panic!("{place}: {it}"));
            if documents.iter().any(|it| it["kind"] == "WorkerConfig") {
                ConfigFile::read(&source(&yaml)[0]).unwrap_or_else(|it| panic!("{place}: {it:?}"));
            } else if yaml.contains("apiVersion: sexton") {
                let ran = offline(&["validate", "-f", "-"], &yaml);
                assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""), "{place}");
                resources += 1;
            }
        }
    }
    assert_ne!(resources, 0);
}

/// A block that opens with `yaml spec-of=KIND` shows only the resource's `spec`.
fn whole_resource(Block { place, option, text, .. }: &Block) -> String {
    if option.is_empty() {
        return text.clone();
    }
    let kind = option.strip_prefix("spec-of=").unwrap_or_else(|| panic!("{place}: {option}"));
    let spec = text.replace('\n', "\n  ");
    format!("apiVersion: sexton.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: a}}\nspec:\n  {spec}")
}

#[test]
fn a_block_that_names_an_example_has_what_that_file_has() {
    let parse = |yaml: &str| serde_saphyr::from_multiple::<Value>(yaml).unwrap();
    let mut checked = 0;
    for block in blocks().filter(|block| block.language == "yaml") {
        let first = block.text.lines().next().unwrap_or_default();
        if let Some(name) = first.strip_prefix("# examples/") {
            let file = fs::read_to_string(repository().join("examples").join(name));
            let file = file.unwrap_or_else(|error| panic!("{}: {error}", block.place));
            assert_eq!(parse(&block.text), parse(&file), "{}", block.place);
            checked += 1;
        }
    }
    assert_ne!(checked, 0);
}
