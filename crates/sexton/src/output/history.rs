//! Removals that are on record.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};
use sexton_core::history::Removal;
use sexton_core::time::{Time, Zone};

use super::terminal::{BOLD, PLAIN, Table};
use super::words::count;
use super::{Format, data, messages};

#[derive(Serialize)]
pub(crate) struct HistoryView<'a> {
    pub(crate) at: Time,
    /// How far back the record goes.
    pub(crate) oldest: Option<Time>,
    /// The newest first.
    pub(crate) removals: Vec<&'a Removal>,
}

impl HistoryView<'_> {
    pub(crate) fn print(&self, format: Format, zone: &Zone) -> io::Result<()> {
        if let Some(format) = format.for_programs() {
            return data::print(format, self);
        }
        let mut table = Table::default();
        table.row(
            ["WHEN", "NAMESPACE", "OBJECT", "WORKLOAD", "ACTION", "POLICY/RULE", "WHY"]
                .map(|it| (BOLD, it)),
        );
        for Removal {
            at,
            kind,
            namespace,
            name,
            owner,
            policy,
            rule,
            action,
            outcome,
            message,
            ..
        } in &self.removals
        {
            let or_nothing =
                |text: &Option<_>| text.as_ref().map_or("-".into(), ToString::to_string);
            let (object, why) = (
                format!("{kind:?}").to_lowercase() + "/" + name,
                format!("{message}{}", doubt(outcome)),
            );
            table.row(
                [
                    zone.clock(*at),
                    or_nothing(namespace),
                    object,
                    or_nothing(owner),
                    action.to_string(),
                    format!("{policy}/{rule}"),
                    why,
                ]
                .map(|it| (PLAIN, it)),
            );
        }
        if !self.removals.is_empty() {
            table.print()?;
            messages::line("");
        }
        messages::line(&match self.oldest {
            Some(oldest) => format!(
                "{}. The record goes back to {oldest}.",
                count(self.removals.len(), "removal")
            ),
            None => "No removal is on record.".into(),
        });
        Ok(())
    }
}

fn doubt(outcome: &str) -> &'static str {
    match outcome {
        "Removed" => "",
        "Denied" => "; a webhook denied the eviction, and may have moved the pod itself",
        _ => "; the API server's answer was lost",
    }
}

pub(crate) struct GoneView<'a> {
    last: &'a Removal,
    /// Of every object of that name, the newest first.
    removals: &'a [&'a Removal],
    at: Time,
}

impl<'a> GoneView<'a> {
    pub(crate) fn new(removals: &'a [&'a Removal], at: Time) -> Option<Self> {
        removals.first().map(|last| Self { last, removals, at })
    }

    /// It has the keys that the explanation of a living object has.
    pub(crate) fn document(&self) -> Value {
        let Removal { kind, namespace, name, uid, node, .. } = self.last;
        json!({
            "at": self.at,
            "object": {"kind": kind, "namespace": namespace, "name": name, "uid": uid, "node": node},
            "status": "Gone",
            "decisions": [], "policies": [], "budgets": [], "unchecked": [],
            "removals": self.removals,
        })
    }

    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        if let Some(format) = format.for_programs() {
            return data::print(format, &self.document());
        }
        let mut table = Table::default();
        table.row([(BOLD, format!("{:?}", self.last.kind)), (PLAIN, title(self.last))]);
        table.row([(BOLD, "Status"), (PLAIN, "gone")]);
        add_removals(&mut table, self.removals, self.at);
        table.print()
    }
}

fn title(Removal { namespace, name, .. }: &Removal) -> String {
    namespace.as_ref().map_or_else(|| name.to_string(), |namespace| format!("{namespace}/{name}"))
}

pub(super) fn add_removals(table: &mut Table, removals: &[&Removal], now: Time) {
    for removal @ Removal {
        at,
        uid,
        node,
        owner,
        status,
        policy,
        rule,
        action,
        outcome,
        message,
        ..
    } in removals
    {
        table.row::<&str>([]);
        table.row([(BOLD, format!("Removal of {}", title(removal)))]);
        let doubt = doubt(outcome);
        let ago = if *at <= now { format!(", {} ago", (now - *at).rough()) } else { String::new() };
        let facts = [
            ("at", Some(format!("{at}{ago}"))),
            ("by", Some(format!("policy {policy}, rule {rule} ({action}{doubt})"))),
            ("why", Some(message.to_string())),
            ("status then", status.as_ref().map(ToString::to_string)),
            ("workload", owner.as_ref().map(ToString::to_string)),
            ("node", node.as_ref().filter(|_| owner.is_some()).map(ToString::to_string)),
            ("uid", Some(uid.to_string())),
        ];
        for (name, fact) in facts.into_iter().filter_map(|(name, fact)| Some((name, fact?))) {
            table.row([(PLAIN, format!("  {name}")), (PLAIN, fact)]);
        }
    }
}
