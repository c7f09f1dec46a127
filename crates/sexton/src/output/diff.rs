//! The decisions that differ between two plans.

use std::collections::BTreeMap;
use std::io::{self, Write};

use clap::ValueEnum;
use serde::Serialize;
use sexton_api::resource::Checked;
use sexton_core::node;
use sexton_core::pod::plan::Plan;
use sexton_core::time::Time;
use sexton_core::verdict::VerdictKind;

use super::entry::{Entry, JudgementEntry};
use super::nodes::NodeEntry;
use super::plan::AnyEntry;
use super::problems::Problems;
use super::terminal::{BOLD, PLAIN, Table, harmless, style_of};
use super::words::{count, tally};
use super::{DataFormat, data, messages};

/// With these a comment stays well below GitHub's limit of 65,536 characters.
const MOST_IN_A_COMMENT: usize = 50;
const LONGEST_CELL: usize = 250;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum DiffFormat {
    #[default]
    Table,
    Json,
    Yaml,
    Markdown,
}

#[derive(Serialize)]
pub(crate) struct DiffView<'a> {
    at: Time,
    changes: Vec<Change<'a>>,
    /// The policies and budgets that differ, whether or not any decision does.
    resources: Vec<ResourceChange<'a>>,
    unchecked: &'a [String],
    #[serde(skip_serializing_if = "Problems::is_empty")]
    problems: &'a Problems,
}

#[derive(Serialize)]
struct Change<'a> {
    kind: &'static str,
    namespace: Option<&'a str>,
    name: &'a str,
    before: Option<AnyEntry<'a>>,
    after: Option<AnyEntry<'a>>,
}

#[derive(Serialize)]
struct ResourceChange<'a> {
    kind: &'static str,
    namespace: Option<&'a str>,
    name: &'a str,
    change: &'static str,
}

type Key<'a> = (&'static str, Option<&'a str>, &'a str);

fn entries((pods, nodes): &(Plan, node::Plan)) -> BTreeMap<Key<'_>, AnyEntry<'_>> {
    let at = pods.at;
    let of_pods = pods.decisions.iter().map(|it| {
        (
            ("Pod", Some(it.pod.namespace.as_str()), it.pod.name.as_str()),
            AnyEntry::Pod(Entry::new(it, None, at)),
        )
    });
    let of_nodes = nodes.decisions.iter().map(|it| {
        (("Node", None, it.node.meta.name.as_str()), AnyEntry::Node(NodeEntry::new(it, None, at)))
    });
    of_pods.chain(of_nodes).collect()
}

/// All of a decision but its words, which may differ while nothing else does.
fn substance<'a>(entry: Option<&'a AnyEntry<'_>>) -> Vec<impl PartialEq + use<'a>> {
    let judgements = entry.into_iter().flat_map(AnyEntry::judgements);
    judgements
        .map(|it| {
            (
                it.verdict,
                it.reason,
                it.policy,
                it.policy_kind,
                it.rule,
                &it.action,
                it.dry_run,
                it.not_before,
                it.then.map(|it| it.reason),
            )
        })
        .collect()
}

fn first<'a>(entry: Option<&'a AnyEntry<'a>>) -> Option<&'a JudgementEntry<'a>> {
    entry?.judgements().next()
}

fn resource_changes<'a>([before, after]: [&'a [Checked]; 2]) -> Vec<ResourceChange<'a>> {
    let spec_in = |all: &'a [Checked], own: &Checked| {
        all.iter().find(|it| it.identity == own.identity).map(|it| &it.object["spec"])
    };
    let deleted = before.iter().filter(|it| spec_in(after, it).is_none()).map(|it| (it, "Deleted"));
    let others = after.iter().filter_map(|it| match spec_in(before, it) {
        None => Some((it, "Added")),
        Some(old) => (*old != it.object["spec"]).then_some((it, "Changed")),
    });
    let changes = others.chain(deleted).map(|(Checked { identity, .. }, change)| ResourceChange {
        kind: identity.kind.as_str(),
        namespace: identity.namespace.as_deref(),
        name: &identity.name,
        change,
    });
    changes.collect()
}

fn title(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.into(), |it| format!("{it}/{name}"))
}

impl Change<'_> {
    /// What it amounts to. What matters most sorts first.
    fn effect(&self) -> (u8, &'static str) {
        let [before, after] = [&self.before, &self.after]
            .map(|it| first(it.as_ref()).filter(|it| !it.dry_run).map(|it| it.verdict));
        match (before, after) {
            (Some(VerdictKind::Remove), Some(VerdictKind::Remove)) => (4, "changed otherwise"),
            (_, Some(VerdictKind::Remove)) => (0, "newly removed"),
            (None | Some(VerdictKind::Block), Some(VerdictKind::Defer | VerdictKind::Wait)) => {
                (1, "newly to go later")
            }
            (Some(VerdictKind::Remove), _) => (2, "no longer removed now"),
            (Some(VerdictKind::Defer | VerdictKind::Wait), None | Some(VerdictKind::Block)) => {
                (3, "no longer to go later")
            }
            _ => (4, "changed otherwise"),
        }
    }

    /// The object, what it was and will be, and why.
    fn cells(&self, at: Time) -> [String; 4] {
        let side = |entry: &Option<AnyEntry<'_>>| {
            let describe = |it: &JudgementEntry<'_>| {
                let detail = match (it.verdict, it.when(None, at)) {
                    (VerdictKind::Remove, _) => String::new(),
                    (VerdictKind::Wait, when) => format!(" ({when})"),
                    (_, when) if when == "-" => format!(" ({})", it.reason),
                    (_, when) => format!(" ({}, {when})", it.reason),
                };
                format!("{}{detail}: {} by {}/{}", it.verdict, it.deed(), it.policy, it.rule)
            };
            entry.as_ref().map_or("stays".into(), |it| {
                it.judgements().map(describe).collect::<Vec<_>>().join("; ")
            })
        };
        let why = first(self.after.as_ref()).map_or("no rule matches".into(), JudgementEntry::why);
        [
            format!("{} {}", self.kind.to_lowercase(), title(self.namespace, self.name)),
            side(&self.before),
            side(&self.after),
            why,
        ]
    }
}

/// A cell in which nothing is markup, a mention or a link.
fn code(text: &str) -> String {
    let text = sexton_core::text::cut(&harmless(text), LONGEST_CELL);
    format!("`{}`", text.replace('`', "'").replace('|', "¦"))
}

impl<'a> DiffView<'a> {
    pub(crate) fn new(
        before: &'a (Plan, node::Plan),
        after: &'a (Plan, node::Plan),
        resources: [&'a [Checked]; 2],
        unchecked: &'a [String],
        problems: &'a Problems,
    ) -> Self {
        let mut old = entries(before);
        let kept: Vec<_> =
            entries(after).into_iter().map(|(key, it)| (key, old.remove(&key), Some(it))).collect();
        let all = kept.into_iter().chain(old.into_iter().map(|(key, it)| (key, Some(it), None)));
        let all = all.map(|((kind, namespace, name), before, after)| Change {
            kind,
            namespace,
            name,
            before,
            after,
        });
        let mut changes: Vec<_> = all
            .filter(|it| substance(it.before.as_ref()) != substance(it.after.as_ref()))
            .collect();
        changes.sort_by_key(|it| (it.effect(), it.kind, it.namespace, it.name));
        Self {
            at: after.0.at,
            changes,
            resources: resource_changes(resources),
            unchecked,
            problems,
        }
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(crate) fn print(&self, format: DiffFormat) -> io::Result<()> {
        match format {
            DiffFormat::Json => return data::print(DataFormat::Json, self),
            DiffFormat::Yaml => return data::print(DataFormat::Yaml, self),
            DiffFormat::Markdown => return self.markdown(&mut io::stdout().lock()),
            DiffFormat::Table => {}
        }
        if self.has_changes() {
            let mut table = Table::default();
            table.row(["OBJECT", "BEFORE", "AFTER", "WHY"].map(|it| (BOLD, it)));
            for change in &self.changes {
                let style = first(change.after.as_ref()).map_or(PLAIN, |it| style_of(it.verdict));
                table.row([PLAIN, PLAIN, style, PLAIN].into_iter().zip(change.cells(self.at)));
            }
            table.print()?;
            messages::line("");
        }
        messages::line(&self.summary());
        self.remarks().for_each(|it| messages::note(&it));
        messages::unchecked(self.unchecked);
        Ok(())
    }

    fn summary(&self) -> String {
        let at = self.at.whole_seconds();
        if !self.has_changes() {
            return format!("No decision changes, at {at}.");
        }
        let effects = tally(self.changes.iter().map(|it| it.effect().1));
        format!("{} would change, at {at}: {effects}.", count(self.changes.len(), "decision"))
    }

    /// No decision shows what a changed image policy would do.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let of_images = self.resources.iter().any(|it| it.kind == "ImagePolicy");
        of_images.then(|| "an ImagePolicy differs, and images are judged on their nodes: see `sexton images plan`".into()).into_iter()
    }

    fn markdown(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "**Sexton:** {}", self.summary())?;
        let resources = self.resources.iter().take(MOST_IN_A_COMMENT).map(|it| {
            format!("- {} {} {}", it.change, it.kind, code(&title(it.namespace, it.name)))
        });
        let warnings = self
            .problems
            .messages()
            .take(MOST_IN_A_COMMENT / 5)
            .map(|it| format!("- Warning: {}", code(it)));
        let lines: Vec<_> = resources.chain(warnings).collect();
        if !lines.is_empty() {
            writeln!(out, "\n{}", lines.join("\n"))?;
        }
        if self.has_changes() {
            writeln!(out, "\n| Object | Before | After | Why |\n|---|---|---|---|")?;
        }
        for change in self.changes.iter().take(MOST_IN_A_COMMENT) {
            writeln!(out, "| {} |", change.cells(self.at).map(|it| code(&it)).join(" | "))?;
        }
        if let more @ 1.. = self.changes.len().saturating_sub(MOST_IN_A_COMMENT) {
            writeln!(out, "\nAnd {more} more, which `-o json` lists.")?;
        }
        self.remarks().try_for_each(|it| writeln!(out, "\nNote: {it}."))?;
        if !self.unchecked.is_empty() {
            writeln!(
                out,
                "\nUnchecked, so a run may hold back more: {}.",
                code(&self.unchecked.join(", "))
            )?;
        }
        Ok(())
    }
}
