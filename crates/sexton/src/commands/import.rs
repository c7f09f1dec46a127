use std::path::PathBuf;

use clap::Args;
use sexton_api::input::{POLICY_FILE_LIMIT, Severity, SourceFile};
use sexton_compat::import::{Document, Imported, import};

use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::{DataFormat, data, messages};

/// Print pod-reaper's, descheduler's, Karpenter's, kured's or Eraser's configuration as Sexton's resources
#[derive(Args)]
#[command(after_help = "\
Each policy is a dry run. What is left out or changed is named on stderr, and an import that yields nothing fails.
Chart values are also read from a Flux HelmRelease, an Argo CD Application or a parent chart's values.

Examples:
  sexton import pod-reaper.yaml > policies.yaml
  sexton import nodepools.yaml | sexton plan -f -

  # All that the cluster has
  sexton import --from-cluster")]
pub(crate) struct Import {
    /// A file, a folder, or - for standard input
    #[arg(value_name = "FILE", required_unless_present_any = ["from_cluster", "filenames"])]
    files: Vec<PathBuf>,
    /// The same
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    filenames: Vec<PathBuf>,
    /// Look in the cluster, or with -n in one namespace of it
    #[arg(long)]
    from_cluster: bool,
    /// How to print them
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: DataFormat,
}

impl Import {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut documents = Vec::new();
        for path in self.files.iter().chain(&self.filenames) {
            for source in SourceFile::read(path, POLICY_FILE_LIMIT).map_err(Failure::input)? {
                documents.extend(Document::all_in(&source).map_err(Failure::File)?);
            }
        }
        if self.from_cluster {
            let api = cluster.connect().await?;
            let found = sexton_cluster::survey_peers(&api, cluster.namespace.as_deref()).await;
            documents.extend(found.map_err(Failure::running)?);
        } else if cluster.namespace.is_some() {
            return Err(Failure::input(
                "-n says where to look in a cluster, and needs --from-cluster",
            ));
        }
        let Imported { resources, remarks, found } = import(documents);
        remarks.iter().for_each(messages::diagnostic);
        if remarks.iter().any(|it| it.severity == Severity::Error) {
            return Err(Failure::input("there are errors, so nothing was imported"));
        } else if found == 0 {
            return Err(Failure::input(
                "found no configuration of pod-reaper, descheduler, Karpenter, kured or Eraser",
            ));
        } else if resources.is_empty() {
            return Err(Failure::input("nothing was imported, for the reasons above"));
        }
        Ok(data::print_objects(self.output, resources.into_iter())?)
    }
}
