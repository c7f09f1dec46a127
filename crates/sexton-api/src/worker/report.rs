//! A worker's report as text: whole in its log, and cut to fit in its termination message.

use serde_json::json;
use sexton_core::image::Report;
use sexton_core::versioned::Versioned;

const VERSION: u32 = 1;
/// What the kubelet keeps of a termination message.
const LONGEST_MESSAGE: usize = 4096;

pub fn encode(report: &Report) -> String {
    json!(Versioned { version: VERSION, content: report }).to_string()
}

/// As much of the report as fits in a termination message.
pub fn encode_briefly(report: &Report) -> String {
    let with = |images: usize, removed| {
        let omitted = u32::try_from(report.images.len() - images).unwrap_or(u32::MAX);
        let (fault, images) = (report.fault.clone(), report.images[..images].to_vec());
        encode(&Report { removed, fault, images, omitted, ..*report })
    };
    // No entry takes less than 100 bytes.
    let most = report.images.len().min(LONGEST_MESSAGE / 100);
    let mut attempts = (0..=most).rev().map(|images| with(images, report.removed.clone()));
    // Dozens of rules with long names can fill it by themselves.
    let unnamed = || with(0, [(String::new(), report.count())].into());
    attempts.find(|text| text.len() <= LONGEST_MESSAGE).unwrap_or_else(unnamed)
}

/// The report in a termination message or a log, if there is one that this release reads.
pub fn decode(text: &str) -> Option<Report> {
    let mut lines = text.lines().rev().filter(|line| line.starts_with("{\"version\":"));
    let Versioned { version, content } =
        lines.find_map(|line| serde_json::from_str::<Versioned<Report>>(line).ok())?;
    (version == VERSION).then(|| content.bounded())
}
