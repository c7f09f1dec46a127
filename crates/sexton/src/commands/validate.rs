use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::policy_files::PolicyFiles;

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
}

impl Validate {
    pub(crate) fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let files =
            PolicyFiles::check(&self.files, cluster.namespace.as_deref().or(Some("default")))?;
        let mut out = std::io::stdout().lock();
        for checked in &files.resources {
            writeln!(out, "{} is valid", checked.identity)?;
        }
        if files.resources.is_empty() {
            writeln!(out, "the list is valid, and empty")?;
        }
        Ok(())
    }
}
