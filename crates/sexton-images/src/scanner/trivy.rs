use std::time::Duration;

use serde::Deserialize;
use sexton_core::image::{Finding, ImageSource, Scan, Scanner, Severity, Status};
use tokio::process::Command;

use super::{Parsed, Target, default_env, platform, word};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Report {
    metadata: Metadata,
    results: Option<Vec<Section>>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "ImageID")]
    image_id: String,
    #[serde(rename = "OS")]
    os: Option<Os>,
}

#[derive(Deserialize)]
struct Os {
    #[serde(rename = "EOSL", default)]
    end_of_life: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Section {
    vulnerabilities: Option<Vec<Vulnerability>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Vulnerability {
    #[serde(rename = "VulnerabilityID")]
    id: String,
    pkg_name: String,
    severity: String,
    status: String,
}

pub(super) fn prepare(
    command: &mut Command,
    scanner: &Scanner,
    target: &Target<'_>,
    timeout: Duration,
) {
    command.args(["image", "--format=json", "--scanners=vuln", "--quiet", "--exit-code=0"]);
    // A worker would not have the user's TRIVY_SEVERITY, and a preview must find what it finds.
    command.args(["--severity=UNKNOWN,LOW,MEDIUM,HIGH,CRITICAL", "--ignore-unfixed=false"]);
    // Later than Sexton's own, so that running out of time always reads the same.
    command.arg(format!("--timeout={}s", timeout.as_secs() + 5));
    match target.source {
        ImageSource::Containerd => command.arg("--image-src=containerd"),
        ImageSource::Registry => {
            command.arg("--image-src=remote").args(["--platform", &platform()])
        }
    };
    command.args(scanner.database.iter().map(|it| format!("--db-repository={it}")));
    command.args(scanner.java_database.iter().map(|it| format!("--java-db-repository={it}")));
    if scanner.offline {
        command.args(["--skip-db-update", "--skip-java-db-update", "--offline-scan"]);
    }
    command.arg(target.reference);
    // As variables, which a release that does not know them ignores.
    default_env(command, "TRIVY_CACHE_DIR", target.cache);
    default_env(command, "TRIVY_SKIP_VERSION_CHECK", "true");
    default_env(command, "TRIVY_DISABLE_TELEMETRY", "true");
    default_env(command, "TRIVY_LIST_ALL_PKGS", "false");
}

pub(super) fn parse(output: &[u8]) -> serde_json::Result<Parsed> {
    let Report { metadata, results } = serde_json::from_slice(output)?;
    let all = results.into_iter().flatten().filter_map(|it| it.vulnerabilities).flatten();
    let findings = all.map(|it| Finding {
        severity: word(&it.severity, Severity::Unknown),
        status: word(&it.status, Status::Unknown),
        id: it.id,
        package: it.pkg_name,
    });
    let end_of_life = metadata.os.is_some_and(|os| os.end_of_life);
    Ok((Scan { findings: findings.collect(), end_of_life }, Some(metadata.image_id)))
}
