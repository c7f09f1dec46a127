use serde::Deserialize;
use sexton_core::image::{Finding, ImageSource, Scan, Scanner, Severity, Status};
use tokio::process::Command;

use super::{Parsed, Target, default_env, platform, word};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    matches: Vec<Match>,
    source: Subject,
    alerts_by_package: Option<Vec<Alerts>>,
}

#[derive(Deserialize)]
struct Subject {
    target: Scanned,
}

#[derive(Deserialize)]
struct Scanned {
    #[serde(rename = "imageID")]
    image_id: String,
}

#[derive(Deserialize)]
struct Match {
    vulnerability: Vulnerability,
    artifact: Artifact,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Vulnerability {
    id: String,
    severity: String,
    fix: Fix,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fix {
    state: String,
}

#[derive(Deserialize)]
struct Artifact {
    name: String,
}

#[derive(Deserialize)]
struct Alerts {
    alerts: Vec<Alert>,
}

#[derive(Deserialize)]
struct Alert {
    r#type: String,
}

pub(super) fn prepare(
    command: &mut Command,
    scanner: &Scanner,
    target: &Target<'_>,
) -> std::io::Result<()> {
    // In place of whatever is in the user's home, which a worker would not have.
    let settings = target.scratch.join("grype.yaml");
    std::fs::write(&settings, "{}")?;
    command.arg("--config").arg(settings);
    let source = match target.source {
        ImageSource::Containerd => "--from=containerd",
        ImageSource::Registry => "--from=registry",
    };
    command.args([source, "--output=json", "--platform", &platform(), target.reference]);
    command.envs(scanner.database.iter().map(|url| ("GRYPE_DB_UPDATE_URL", url)));
    if scanner.offline {
        // A database that is never updated is soon older than Grype likes.
        command.env("GRYPE_DB_AUTO_UPDATE", "false").env("GRYPE_DB_VALIDATE_AGE", "false");
    }
    default_env(command, "GRYPE_DB_CACHE_DIR", target.cache);
    default_env(command, "GRYPE_CHECK_FOR_APP_UPDATE", "false");
    Ok(())
}

pub(super) fn parse(output: &[u8]) -> serde_json::Result<Parsed> {
    let Report { matches, source, alerts_by_package } = serde_json::from_slice(output)?;
    let findings = matches.into_iter().map(|Match { vulnerability, artifact }| Finding {
        severity: word(&vulnerability.severity.to_uppercase(), Severity::Unknown),
        status: match vulnerability.fix.state.as_str() {
            "fixed" => Status::Fixed,
            "not-fixed" => Status::Affected,
            "wont-fix" => Status::WillNotFix,
            _ => Status::Unknown,
        },
        id: vulnerability.id,
        package: artifact.name,
    });
    let mut alerts = alerts_by_package.iter().flatten().flat_map(|it| &it.alerts);
    let end_of_life = alerts.any(|alert| alert.r#type == "distro-eol");
    Ok((Scan { findings: findings.collect(), end_of_life }, Some(source.target.image_id)))
}
