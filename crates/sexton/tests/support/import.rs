//! `sexton import`, with what must hold for all of its output.

use serde_json::Value;

use super::command::{Ran, offline};

/// Checks that the output is valid, and that each policy is a dry run.
#[track_caller]
pub(crate) fn import(input: &str) -> Ran {
    let ran = offline(&["import", "-", "-o", "json"], input).ok();
    offline(&["validate", "-f", "-"], &ran.stdout).ok();
    for resource in ran.resources().iter().filter(|it| it["kind"] != "Budget") {
        assert_eq!(resource["spec"]["dryRun"], true, "{resource}");
    }
    ran
}

/// An input of which nothing comes.
#[track_caller]
pub(crate) fn import_nothing(input: &str) -> Ran {
    let ran = offline(&["import", "-"], input).fails(2, "nothing was imported");
    assert_eq!(ran.stdout, "");
    ran
}

/// The same in this process, for a test of many inputs. The policies are live.
#[track_caller]
pub(crate) fn live_policies(documents: &[Value]) -> String {
    let document = |it: &Value| sexton_compat::import::Document::new("test".into(), it.clone());
    let imported = sexton_compat::import::import(documents.iter().map(document).collect());
    let is_error =
        |it: &sexton_api::input::Diagnostic| it.severity == sexton_api::input::Severity::Error;
    assert!(!imported.remarks.iter().any(is_error), "{:#?}", imported.remarks);
    live(imported.resources)
}

fn live(resources: Vec<Value>) -> String {
    let lines = resources.into_iter().map(|mut it| {
        it["spec"].as_object_mut().unwrap().shift_remove("dryRun");
        format!("---\n{it}\n")
    });
    lines.collect()
}

impl Ran {
    pub(crate) fn resources(&self) -> Vec<Value> {
        serde_json::from_value(self.json()["items"].take()).unwrap()
    }

    /// What was imported, with `dryRun` taken off.
    pub(crate) fn live(&self) -> String {
        live(self.resources())
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in:\n{}", self.stderr);
        self
    }
}
