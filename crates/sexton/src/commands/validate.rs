use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use sexton_api::resource::{Checked, RuleNames};
use sexton_cluster::Clock;
use sexton_core::advice::Timing;

use super::advice::on_times;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::problems::Problems;
use crate::output::{Format, data};
use crate::policy_files;

/// Check policies without a cluster
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton validate -f tidy.yaml
  helm template ./chart | sexton validate -f -")]
pub(crate) struct Validate {
    /// A file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

impl Validate {
    pub(crate) fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let (sources, loaded) =
            policy_files::load(&self.files, cluster.namespace.as_deref().or(Some("default")))?;
        let (resources, mut problems) = (&loaded.resources, Problems::default());
        for diagnostic in &loaded.diagnostics {
            let is_its = |it: &&Checked| {
                it.diagnostics.contains(diagnostic) || it.identity.to_string() == diagnostic.origin
            };
            problems.add(resources.iter().find(is_its).map(|it| &it.identity), diagnostic);
        }
        let budgets: Vec<_> = resources
            .iter()
            .filter(|it| it.resource.is_some())
            .filter_map(Checked::budget)
            .collect();
        on_times(
            resources,
            Timing { budgets: &budgets, now: Clock::default().now() },
            &mut problems,
        );
        let checked = policy_files::check(&sources, &loaded, true);
        if let Some(format) = self.output.for_programs() {
            let rules = RuleNames::of(resources);
            let entries = resources.iter().map(|it @ Checked { identity, resource, .. }| {
let is_valid = resource.is_some() && rules.budget(it).is_none_or(|it| it.invalid.is_none());
json!({"kind": identity.kind.as_str(), "namespace": identity.namespace, "name": identity.name, "valid": is_valid})
});
            let document = json!({"valid": checked.is_ok(), "resources": entries.collect::<Value>(), "problems": problems});
            let printed = data::print(format, &document);
            return checked.and(printed.map_err(Failure::from));
        }
        checked?;
        let mut out = std::io::stdout().lock();
        for checked in resources {
            writeln!(out, "{} is valid", checked.identity)?;
        }
        if resources.is_empty() {
            writeln!(out, "the list is valid, and empty")?;
        }
        Ok(())
    }
}
