//! Any other scanner, by the contract in `docs/reference/scanners.md`. An unknown key is an error:
//! a misspelt `status` would otherwise make an ignored finding count.

use serde::Deserialize;
use sexton_core::image::{Finding, Scan};
use tokio::process::Command;

use super::{Parsed, Target};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Report {
    findings: Vec<Finding>,
    #[serde(default)]
    end_of_life: bool,
    image_id: Option<String>,
}

pub(super) fn prepare(command: &mut Command, target: &Target<'_>) {
    let Target { image, reference, runtime, cache, .. } = target;
    command
        .arg(reference)
        .env("SEXTON_IMAGE_ID", &image.id)
        .env("SEXTON_IMAGE_NAMES", image.names().collect::<Vec<_>>().join(" "))
        .env("SEXTON_RUNTIME", &runtime.name)
        .env("SEXTON_RUNTIME_ENDPOINT", runtime.endpoint.to_string())
        .env("SEXTON_CACHE_DIR", cache);
}

pub(super) fn parse(output: &[u8]) -> serde_json::Result<Parsed> {
    let Report { findings, end_of_life, image_id } = serde_json::from_slice(output)?;
    Ok((Scan { findings, end_of_life }, image_id))
}
