//! An image policy, as the planner and the controller take it.

use std::collections::BTreeMap;
use std::fmt;

use super::{Finding, Image, Pattern, Scan, Severity, Status};
use crate::model::{Node, Selector, Toleration};
use crate::pod::plan::is_kept;
use crate::text::Text;
use crate::time::{Duration, Schedule, Time};

#[derive(Debug, Clone)]
pub struct ImagePolicy {
    pub name: Text,
    /// Ticks from before this are not made up for. A file has no such time.
    pub created: Option<Time>,
    pub schedule: Option<Schedule>,
    pub rules: Vec<Rule>,
    pub keep: Vec<Pattern>,
    pub allows_local: bool,
    pub nodes: NodeFilter,
    pub worker: WorkerSettings,
    pub success_ratio: f64,
    pub cleanup: Cleanup,
    pub dry_run: bool,
    pub suspend: bool,
}

/// Every part must hold. With none, which `unused: true` gives, it matches every image.
#[derive(Debug, Clone)]
pub struct Rule {
    pub name: Text,
    pub names: Vec<Pattern>,
    pub unused_for: Option<Duration>,
    pub vulnerable: Option<Criteria>,
}

#[derive(Debug, Clone)]
pub struct Criteria {
    pub scanner: Text,
    pub severities: Vec<Severity>,
    pub ignore_unfixed: bool,
    pub ignore_statuses: Vec<Status>,
    pub end_of_life: bool,
    pub timeout: Duration,
}

/// Which nodes a policy visits. Each list is ORed, and an empty `include` takes all.
#[derive(Debug, Clone, Default)]
pub struct NodeFilter {
    pub include: Vec<Selector>,
    pub exclude: Vec<Selector>,
}

#[derive(Debug, Clone)]
pub struct WorkerSettings {
    pub timeout: Duration,
    pub retries: u32,
    /// `None` tolerates everything.
    pub tolerations: Option<Vec<Toleration>>,
    pub requests: BTreeMap<String, String>,
    pub limits: BTreeMap<String, String>,
    pub priority_class_name: Option<String>,
    pub image_pull_secrets: Vec<String>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Cleanup {
    pub delay_on_success: Duration,
    pub delay_on_failure: Duration,
    pub keep_runs: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Skip {
    Filtered,
    NotLinux,
    Untolerated,
    Keep,
    Deleted,
    NotReady,
}

impl ImagePolicy {
    /// Why it leaves this node out now, if it does.
    pub fn skips(&self, node: &Node, now: Time) -> Option<Skip> {
        let (NodeFilter { include, exclude }, labels) = (&self.nodes, &node.meta.labels);
        let is_in = |selectors: &[Selector]| selectors.iter().any(|it| it.matches(labels));
        if !include.is_empty() && !is_in(include) || is_in(exclude) {
            Some(Skip::Filtered)
        } else if labels.get("kubernetes.io/os").is_some_and(|os| os != "linux") {
            Some(Skip::NotLinux)
        } else if self.worker.tolerations.as_ref().is_some_and(|it| !node.admits(it)) {
            Some(Skip::Untolerated)
        } else if is_kept(&node.meta, now) {
            Some(Skip::Keep)
        } else if node.meta.is_deleted {
            Some(Skip::Deleted)
        } else {
            (!node.is_ready).then_some(Skip::NotReady)
        }
    }

    pub fn filters_nodes(&self) -> bool {
        !(self.nodes.include.is_empty() && self.nodes.exclude.is_empty())
    }

    /// The longest that any rule wants an image to have been unused.
    pub fn longest_idle(&self) -> Option<Duration> {
        self.rules.iter().filter_map(|rule| rule.unused_for).max()
    }

    pub fn scanners(&self) -> impl Iterator<Item = &Text> {
        self.rules.iter().filter_map(|rule| Some(&rule.vulnerable.as_ref()?.scanner))
    }

    pub fn keeps(&self, image: &Image) -> bool {
        self.keep.iter().any(|pattern| pattern.protects(image))
    }

    /// The name for which one of its rules must leave an image that cannot be pulled again.
    pub(super) fn spares_as_local<'a>(&self, rule: &Rule, image: &'a Image) -> Option<&'a str> {
        let is_named = || rule.names.iter().any(|it| it.is_explicit() && it.selects(image));
        image.local_name().filter(|_| !self.allows_local && !is_named())
    }
}

impl Rule {
    pub(super) fn names(&self, image: &Image) -> bool {
        self.names.is_empty() || self.names.iter().any(|pattern| pattern.selects(image))
    }
}

impl Criteria {
    /// The part of a scan that counts, if any does.
    pub(super) fn evidence(&self, scan: &Scan) -> Option<Scan> {
        let counts = |finding: &&Finding| {
            self.severities.contains(&finding.severity)
                && finding.status != Status::NotAffected
                && (finding.status == Status::Fixed || !self.ignore_unfixed)
                && !self.ignore_statuses.contains(&finding.status)
        };
        let mut findings: Vec<_> = scan.findings.iter().filter(counts).cloned().collect();
        findings.sort();
        findings.dedup();
        let end_of_life = self.end_of_life && scan.end_of_life;
        (end_of_life || !findings.is_empty()).then_some(Scan { findings, end_of_life })
    }
}

impl Skip {
    pub fn reason(self) -> &'static str {
        self.into()
    }

    /// Whether the policy means to leave the node alone, as opposed to being unable to reach it.
    pub fn is_deliberate(self) -> bool {
        !matches!(self, Self::Deleted | Self::NotReady)
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Filtered => "spec.nodes leaves it out",
            Self::NotLinux => "it does not run Linux",
            Self::Untolerated => "it has a taint that spec.worker.tolerations does not tolerate",
            Self::Keep => "it has the annotation sexton.dev/keep",
            Self::Deleted => "it was deleted",
            Self::NotReady => "it is not Ready",
        })
    }
}
