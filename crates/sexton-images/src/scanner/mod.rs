//! Running a vulnerability scanner on one image.
//!
//! A scanner is asked for all that it finds, and rules do the filtering. So one scan serves every
//! rule, and a rule means the same whichever scanner it names.

mod contract;
mod grype;
mod process;
mod trivy;

use std::path::Path;
use std::time::Duration;

use sexton_core::image::{Image, ImageSource, Key, Scan, Scanner, ScannerKind};
use tokio::process::Command;

use crate::Runtime;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ScanError {
    #[error("cannot set up its folders: {0}")]
    Folders(std::io::Error),
    #[error("cannot run {0}: {1}")]
    Start(String, std::io::Error),
    #[error("{0}: {1}")]
    Failed(std::process::ExitStatus, String),
    #[error("it took more than {0:?}")]
    TimedOut(Duration),
    #[error("its report is above {} MiB", process::LONGEST_OUTPUT >> 20)]
    TooLong,
    #[error("its report cannot be read: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("it scanned {0:?}, which is another image")]
    OtherImage(String),
    #[error("the image has no name to ask for it by")]
    Nameless,
    #[error("it was not pulled from a registry, which is where the scanner would read it")]
    NotPulled,
    #[error("the worker's time limit left no time for it")]
    NoTime,
    #[error("{0}")]
    Unknown(String),
}

impl ScanError {
    /// Whether the image has no name by which the scanner could find it.
    pub(crate) fn is_of_the_name(&self) -> bool {
        matches!(self, Self::Nameless | Self::NotPulled)
    }
}

struct Target<'a> {
    image: &'a Image,
    reference: &'a str,
    source: ImageSource,
    runtime: &'a Runtime,
    cache: &'a Path,
    scratch: &'a Path,
}

/// What a scanner's report says, and the id of the image that it says it of.
type Parsed = (Scan, Option<String>);

pub(crate) async fn scan(
    scanner: &Scanner,
    image: &Image,
    runtime: &Runtime,
    cache: &Path,
    timeout: Duration,
) -> Result<Scan, ScanError> {
    // From containerd, Grype refuses any arm64 image that states its variant, as most do.
    let is_readable = runtime.name == "containerd"
        && !(scanner.kind == ScannerKind::Grype && cfg!(target_arch = "aarch64"));
    let local = if is_readable { ImageSource::Containerd } else { ImageSource::Registry };
    let source = scanner.source.unwrap_or(local);
    // A digest cannot have moved on to another image, here or in the registry.
    let (digest, tag) = (image.pulled_digests().next(), image.tags.first().map(String::as_str));
    let reference = match (scanner.kind == ScannerKind::Command, source) {
        (true, _) => digest.or(Some(image.title())),
        // A name that was given on the node is nobody else's business, and may be a stranger's image.
        (false, ImageSource::Registry) if digest.is_none() && tag.is_some() => {
            return Err(ScanError::NotPulled);
        }
        (false, _) => digest.or(tag),
    };
    let reference = reference.filter(|it| !it.starts_with('-')).ok_or(ScanError::Nameless)?;
    let cache = std::path::absolute(cache).map_err(ScanError::Folders)?;
    std::fs::create_dir_all(&cache).map_err(ScanError::Folders)?;
    // Scanners unpack the whole image, and one that is killed leaves it behind.
    let scratch = tempfile::tempdir().map_err(ScanError::Folders)?;
    let target =
        Target { image, reference, source, runtime, cache: &cache, scratch: scratch.path() };

    let (program, arguments) = &scanner.command;
    let path = program.contains('/').then(|| std::path::absolute(program).ok()).flatten();
    let mut command = Command::new(path.unwrap_or_else(|| program.into()));
    // Scanners read settings from the current folder, and a preview must not depend on that.
    command.args(arguments).current_dir(&cache).env("TMPDIR", target.scratch);
    command
        .env("CONTAINERD_ADDRESS", runtime.endpoint.path())
        .env("CONTAINERD_NAMESPACE", "k8s.io");
    match scanner.kind {
        ScannerKind::Trivy => trivy::prepare(&mut command, scanner, &target, timeout),
        ScannerKind::Grype => {
            grype::prepare(&mut command, scanner, &target).map_err(ScanError::Folders)?
        }
        ScannerKind::Command => contract::prepare(&mut command, &target),
    }
    command.envs(&scanner.env);
    match read_scan(scanner.kind, &process::output(command, program, timeout).await?)? {
        (_, Some(id)) if Key::of(&id) != Key::of(&image.id) => Err(ScanError::OtherImage(id)),
        (scan, _) => Ok(scan),
    }
}

/// What a scanner found, and the id of the image that it looked at, if it says.
pub fn read_scan(kind: ScannerKind, output: &[u8]) -> serde_json::Result<Parsed> {
    match kind {
        ScannerKind::Trivy => trivy::parse(output),
        ScannerKind::Grype => grype::parse(output),
        ScannerKind::Command => contract::parse(output),
    }
}

/// Sets a variable, unless whoever runs Sexton has.
fn default_env(command: &mut Command, key: &str, value: impl AsRef<std::ffi::OsStr>) {
    if std::env::var_os(key).is_none() {
        command.env(key, value);
    }
}

/// This machine's platform. Left to themselves, scanners take amd64 out of a multi-platform image.
fn platform() -> String {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    format!("linux/{architecture}")
}

/// A severity or a status from a scanner's own word. One that is new to Sexton is unknown.
fn word<T: serde::de::DeserializeOwned>(word: &str, unknown: T) -> T {
    serde_json::from_value(word.into()).unwrap_or(unknown)
}
