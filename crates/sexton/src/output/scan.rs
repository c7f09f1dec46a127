//! A scan's findings, on one screen.

use std::io;

use bytesize::ByteSize;
use serde::Serialize;
use sexton_api::snapshot::Snapshot;
use sexton_core::scan::{Category, Finding, Freed, Type};
use sexton_core::text::cut;
use sexton_core::time::Time;

use super::terminal::{BOLD, PLAIN, Table};
use super::words::count;
use super::{Format, data, messages};

const WIDTH: usize = 100;
const LONGEST_EXAMPLE: usize = 50;
/// What may be unreadable, by its name in RBAC rules, and what that costs.
#[rustfmt::skip]
const COSTS: [(&[&str], &str); 5] = [
    (&["pods"], "all that is about pods, empty nodes and images is left out"),
    (&["nodes"], "empty and underused nodes, unused images and pods with nowhere to go are left out"),
    (&["poddisruptionbudgets"], "PodDisruptionBudgets are left out, and one may hold an underused node"),
    (&["persistentvolumeclaims", "persistentvolumes", "storageclasses", "csinodes"], "local volumes, and where volumes let pods go, are left out"),
    (&["daemonsets", "deployments", "jobs", "replicasets", "replicationcontrollers", "statefulsets", "namespaces"], "pods are judged without them"),
];

#[derive(Serialize)]
pub(crate) struct ScanView {
    pub(super) at: Time,
    pub(super) findings: Vec<Finding>,
    unchecked: Vec<&'static str>,
    #[serde(skip)]
    size: String,
    #[serde(skip)]
    is_of_one_namespace: bool,
}

pub(super) fn amounts(Freed { cpu_millicores, memory_bytes, disk_bytes }: Freed) -> String {
    if disk_bytes > 0 {
        return format!("up to {}", ByteSize(disk_bytes).display().si());
    }
    let tenths = (cpu_millicores + 50) / 100;
    let fraction = if tenths % 10 == 0 { String::new() } else { format!(".{}", tenths % 10) };
    format!("{}{fraction} cores, {}", tenths / 10, ByteSize(memory_bytes).display().iec())
}

impl ScanView {
    pub(crate) fn new(snapshot: &Snapshot, findings: Vec<Finding>, at: Time) -> Self {
        let unread: Vec<_> = snapshot
            .unchecked
            .iter()
            .chain(snapshot.nodes.iter().flat_map(|it| &it.unchecked))
            .collect();
        let unchecked = COSTS
            .iter()
            .flat_map(|it| it.0)
            .copied()
            .filter(|name| unread.iter().any(|it| it == name));
        let (pods, nodes) = (
            count(snapshot.cluster.pods().count(), "pod"),
            count(snapshot.cluster.nodes().count(), "node"),
        );
        let size = snapshot
            .namespace
            .as_ref()
            .map_or_else(|| format!("{pods} and {nodes}"), |it| format!("{pods} in {it}"));
        Self {
            at,
            findings,
            unchecked: unchecked.collect(),
            size,
            is_of_one_namespace: snapshot.namespace.is_some(),
        }
    }

    pub(super) fn find(&self, wanted: Type) -> Option<&Finding> {
        self.findings.iter().find(|it| it.r#type == wanted)
    }

    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        if let Some(format) = format.for_programs() {
            data::print(format, self)?;
        } else {
            self.table().print()?;
        }
        self.print_gaps();
        Ok(())
    }

    /// Each thing that could not be read, and what that costs.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = String> {
        let of_one = self.is_of_one_namespace.then(|| "one namespace does not show what nodes are used for, so nodes and images are left out".into());
        let unread = COSTS.iter().filter_map(|(names, cost)| {
            let unread: Vec<_> =
                names.iter().copied().filter(|it| self.unchecked.contains(it)).collect();
            (!unread.is_empty())
                .then(|| format!("{} could not be listed, so {cost}", unread.join(", ")))
        });
        of_one.into_iter().chain(unread)
    }

    pub(crate) fn print_gaps(&self) {
        self.gaps().for_each(|it| messages::note(&it));
    }

    fn table(&self) -> Table {
        let mut table = Table::default();
        table.row([(PLAIN, format!("Scanned {}, at {}.", self.size, self.at.whole_seconds()))]);
        let sections = [
            (Category::Reclaimable, "Could be reclaimed"),
            (Category::StopsDrains, "Would stop a drain or an upgrade"),
            (Category::OtherTools, "Other tools that remove things"),
        ];
        for (category, title) in sections {
            table.row::<&str>([]);
            table.row([(BOLD, title)]);
            let mut own = self.findings.iter().filter(|it| it.category == category).peekable();
            if own.peek().is_none() {
                table.row([(PLAIN, "  Nothing was found.")]);
            }
            own.flat_map(lines).for_each(|line| table.row([(PLAIN, line)]));
        }
        if !self.findings.is_empty() {
            table.row::<&str>([]);
            table.row([(PLAIN, "`sexton scan -o json` lists every object.")]);
        }
        table
    }
}

/// One line if that fits, and otherwise two.
fn lines(Finding { category, message, next, frees, objects, count, .. }: &Finding) -> Vec<String> {
    let detail = match (frees, objects.first()) {
        (Some(frees), _) => format!(" ({})", amounts(*frees)),
        (_, Some(first)) if *category != Category::OtherTools => format!(
            "{} {}",
            if *count == 1 { ":" } else { ", such as" },
            cut(&first.title(), LONGEST_EXAMPLE)
        ),
        _ => String::new(),
    };
    let (what, next) = (format!("  {message}{detail}."), format!("Next: {next}"));
    if what.len() + 1 + next.len() <= WIDTH {
        vec![format!("{what} {next}")]
    } else {
        vec![what, format!("    {next}")]
    }
}
