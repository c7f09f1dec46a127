//! Putting image runs on record.

use std::sync::Arc;

use bytesize::ByteSize;
use sexton_api::API_VERSION;
use sexton_api::resource::image_run;
use sexton_core::image::{Entry, EntryKind, Phase, Report, Run, Visit, VisitOutcome};
use sexton_core::notification::{self, Notice};
use sexton_core::text::Text;

use super::Recorder;
use super::events::Event;

/// Something that a round has written, and that is yet to be logged.
pub(crate) struct News {
    /// The run, without its lists.
    pub(crate) run: Arc<Run>,
    pub(crate) what: What,
}

pub(crate) enum What {
    /// The run has begun or ended.
    Phase,
    /// A node's worker has reported.
    Report(Text, Report),
    /// A node's worker is over.
    Visit(Text, Visit),
}

impl Recorder {
    pub(crate) fn image_news(&self, News { run, what }: &News) {
        match what {
            What::Phase => self.run(run),
            What::Report(node, report) => self.report(run, node, report),
            What::Visit(node, visit) => self.visit(run, node, visit),
        }
    }

    fn run(&self, run: &Run) {
        let Run { name, spec, status, uid, .. } = run;
        let (policy, phase, why) = (&spec.policy, format!("{:?}", status.phase), &status.message);
        let (removed, bytes, dry_run) = (status.removed, status.bytes, spec.dry_run);
        match status.phase {
            Phase::Running => {
                return tracing::info!(run = %name, policy, trigger = spec.trigger, dry_run, "image run began");
            }
            Phase::Failed => {
                tracing::error!(run = %name, policy, phase, removed, bytes, dry_run, why, "image run ended")
            }
            _ => {
                tracing::info!(run = %name, policy, phase, removed, bytes, dry_run, why, "image run ended")
            }
        }
        self.metrics.count_image_run(policy, &phase);
        self.emit(Event {
            regarding: (API_VERSION, image_run::KIND),
            uid: uid.clone(),
            is_warning: matches!(status.phase, Phase::Failed | Phase::NoNodes),
            ..event(run, name, "RunEnded", format!("{phase}: {why}"))
        });
    }

    fn visit(&self, run: &Run, node: &Text, visit: &Visit) {
        let (policy, outcome) = (&run.spec.policy, format!("{:?}", visit.outcome));
        let (reason, why) = (visit.reason.as_deref(), visit.message.as_deref());
        if visit.outcome == VisitOutcome::Failed {
            tracing::error!(run = %run.name, policy, %node, outcome, reason, why, "node failed");
            let detail = [reason, why].into_iter().flatten().collect::<Vec<_>>().join(": ");
            self.emit(Event { is_warning: true, ..event(run, node, "ImageCleanupFailed", detail) });
        } else {
            tracing::info!(run = %run.name, policy, %node, outcome, reason, why, "worker ended");
        }
        if visit.outcome != VisitOutcome::Pending {
            self.metrics.count_image_node(policy, &outcome);
        }
    }

    fn report(&self, run: &Run, node: &Text, report: &Report) {
        for entry @ Entry { id, rule, bytes, outcome, .. } in &report.images {
            let message = match outcome {
                EntryKind::Removed => "removed",
                EntryKind::DryRun => "would remove",
                EntryKind::RemovalFailed => "removal failed",
                EntryKind::InUse | EntryKind::Kept => "vulnerable image stays",
            };
            let (names, findings) = (entry.names.join(" "), entry.findings.join(" "));
            macro_rules! log {
                ($level:ident) => {
                    tracing::$level!(run = %run.name, policy = run.spec.policy, rule, %node, id, names, bytes, ?outcome, findings, "{message}")
                };
            }
            if *outcome == EntryKind::RemovalFailed { log!(error) } else { log!(info) }
        }
        self.metrics.count_images(&run.spec, report);
        let list = |kind| {
            let entries = report.images.iter().filter(|entry| entry.outcome == kind);
            let words = entries.map(|Entry { id, names, rule, findings, .. }| {
                let why: Vec<_> =
                    [rule].into_iter().chain(findings.iter().take(3)).map(String::as_str).collect();
                format!("{} ({})", names.first().unwrap_or(id), why.join(", "))
            });
            words.collect::<Vec<_>>().join(", ")
        };
        if report.count() > 0 && !run.spec.dry_run {
            let detail = format!(
                "removed {}, of {}: {}",
                report.count(),
                ByteSize(report.bytes).display().si(),
                list(EntryKind::Removed)
            );
            self.emit(event(run, node, "ImagesRemoved", detail));
            for (rule, count) in report.removed.iter().filter(|it| *it.1 > 0) {
                let entries = report
                    .images
                    .iter()
                    .filter(|it| it.outcome == EntryKind::Removed && it.rule == *rule);
                let names: Vec<_> =
                    entries.map(|it| it.names.first().unwrap_or(&it.id).as_str()).collect();
                self.notifications.notify((*count).into(), || Notice {
                    event: notification::Event::Removed,
                    kind: "Image".into(),
                    policy: run.spec.policy.as_str().into(),
                    rule: rule.into(),
                    object: notification::Object {
                        at: self.clock.now(),
                        namespace: None,
                        name: node.clone(),
                        message: names.join(", ").into(),
                    },
                });
            }
        }
        let in_use = list(EntryKind::InUse);
        if !in_use.is_empty() {
            self.emit(Event {
                is_warning: true,
                ..event(run, node, "VulnerableImagesInUse", in_use)
            });
        }
    }
}

fn event(run: &Run, name: &Text, reason: &'static str, detail: String) -> Event {
    let heading = format!("policy {}, run {}", run.spec.policy, run.name);
    Event::about_a_node(name, reason, "RemoveImages".into(), heading, detail)
}
