//! Sexton's own container image.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::Args;
use sexton_core::image::Key;

use crate::binary::{build, repository};

#[derive(Args)]
pub(crate) struct Image {
    /// The image's name
    #[arg(long, default_value = concat!("localhost/sexton:", env!("CARGO_PKG_VERSION")), value_name = "NAME")]
    tag: String,
    /// Also put this program in it, such as Trivy or Grype
    #[arg(long = "with", value_name = "FILE")]
    others: Vec<PathBuf>,
    /// Make it stand in for pod-reaper's image
    #[arg(long)]
    pod_reaper: bool,
    /// The Cargo profile to build Sexton with
    #[arg(long, default_value = "release")]
    profile: String,
    /// Where to write it [default: target/sexton-image.tar]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Image {
    pub(crate) fn run(self) -> Result<()> {
        ensure!(
            cfg!(target_os = "linux"),
            "the image holds this machine's build, so it needs Linux"
        );
        // containerd finds an imported image only by its full name.
        let name = Key::of(&self.tag).to_string();
        ensure!(!name.starts_with("sha256:"), "--tag takes a name and a tag, not a digest");
        for other in &self.others {
            ensure!(
                other.is_file(),
                "--with takes a program's path, and {} is none",
                other.display()
            );
        }
        let image = lab::Image::sexton(&name, &build(&self.profile)?, &self.others)?;
        let archive = if self.pod_reaper { image.as_pod_reaper() } else { image }.archive()?;
        let output = match self.output {
            Some(output) => output,
            None => repository().canonicalize()?.join("target/sexton-image.tar"),
        };
        (output.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&output, &archive.bytes))
            .with_context(|| format!("cannot write {}", output.display()))?;
        eprintln!(
            "built {name} ({}, {})",
            archive.id,
            ByteSize(archive.bytes.len() as u64).display().si()
        );
        println!("{}", output.display());
        Ok(())
    }
}
