//! What `drain` and `reboot` print: the plan, each step, and how it ended.

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use sexton_cluster::{Ending, News};
use sexton_core::node::{self, Decision, Inputs, NodePolicy, Plan, Provider, Standing, State};
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use super::node_explanation::pod_table;
use super::nodes::NodeEntry;
use super::terminal::{BOLD, PLAIN, Table};
use super::{Format, data, harmless, messages};

/// Of the nodes that do not begin at once. Each takes a plan of its own.
const MOST_EXPLAINED: usize = 10;

pub(crate) struct RequestView<'a> {
    pub(crate) inputs: Inputs<'a>,
    pub(crate) plan: &'a Plan,
    pub(crate) policy: &'a NodePolicy,
    pub(crate) unchecked: &'a [String],
    pub(crate) format: Format,
}

#[derive(Serialize)]
struct Document<'a> {
    at: Time,
    decisions: Vec<NodeEntry<'a>>,
    nodes: &'a [Standing],
    unchecked: &'a [String],
}

/// The planner names a policy's fields, and a command has flags in their place.
fn in_flags(message: &str) -> String {
    let mut pieces = message.split("drain.allow: [");
    let first = pieces.next().unwrap_or_default().to_owned();
    let text = pieces.fold(first, |text, piece| text + "--allow " + &piece.replacen(']', "", 1));
    text.replace("drain.surge: false", "--no-surge")
}

impl RequestView<'_> {
    fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.plan.decisions.iter().filter(|it| self.policy.exclusion(&it.node).is_none())
    }

    /// Says where each pod will go.
    pub(crate) fn print_plan(&self, standings: &[Standing]) -> io::Result<()> {
        if self.format.for_programs().is_some() {
            return Ok(());
        }
        let decisions: HashMap<_, _> =
            self.decisions().map(|it| (&it.node.meta.name, it)).collect();
        let verb = if self.policy.provider == Provider::Agent { "rebooted" } else { "drained" };
        let mut explained = 0..MOST_EXPLAINED;
        for Standing { node: name, state, reason, message } in standings {
            let decision = decisions.get(name).filter(|it| it.judgement.finding.is_some());
            let begins = decision.filter(|it| it.removes());
            let fate = match state {
                _ if begins.is_some() => format!("can be {verb} now"),
                State::Blocked => format!("is blocked ({reason}): {}", in_flags(message)),
                State::InProgress if reason == "Drained" => "is drained already".into(),
                State::InProgress => format!("goes on from {reason}"),
                State::Drained | State::Rebooted => format!("is {verb} already"),
                _ => format!("waits ({reason}): {}", in_flags(message)),
            };
            let mut heading = Table::default();
            heading.row([(BOLD, format!("node/{name}")), (PLAIN, fate)]);
            heading.print()?;
            let is_of_interest = *state == State::Blocked || standings.len() <= MOST_EXPLAINED;
            let pods = match (begins, decision) {
                (Some(it), _) => it.pods.clone(),
                (_, Some(it)) if is_of_interest && explained.next().is_some() => {
                    node::explain(self.inputs, &it.node).pods
                }
                _ => Vec::new(),
            };
            if !pods.is_empty() {
                pod_table(&pods, true, in_flags).print()?;
                writeln!(io::stdout())?;
            }
        }
        messages::unchecked(self.unchecked);
        Ok(())
    }

    /// People have been told as it went.
    pub(crate) fn print_result(&self, nodes: &[Standing]) -> io::Result<()> {
        let (Some(format), at) = (self.format.for_programs(), self.inputs.pods.now) else {
            return Ok(());
        };
        let decisions = self.decisions().map(|it| NodeEntry::new(it, None, at)).collect();
        let nodes = &nodes
            .iter()
            .map(|it| Standing { message: in_flags(&it.message), ..it.clone() })
            .collect::<Vec<_>>();
        data::print(format, &Document { at, decisions, nodes, unchecked: self.unchecked })
    }
}

/// Prints a line whenever a node gets further.
pub(crate) struct Progress {
    format: Format,
    told: HashMap<Text, String>,
}

impl Progress {
    pub(crate) fn new(format: Format) -> Self {
        Self { format, told: HashMap::new() }
    }

    pub(crate) fn tell(&mut self, news: &News<'_>) {
        let all = match news {
            News::Standings(all) => all,
            News::Stopping(ending) => {
                let is_rebooting = self.told.values().any(|it| it.starts_with("Rebooting"));
                let wait =
                    if is_rebooting { ", and waiting for those that are rebooting" } else { "" };
                let again = if *ending == Ending::Stopped { " again" } else { "" };
                return messages::note(&format!(
                    "putting back the nodes that are not drained yet{wait}; Ctrl-C{again} leaves them as they are"
                ));
            }
        };
        let is_at_work = all.iter().any(|it| it.state == State::InProgress);
        // What the rest wait for changes all the time, and matters only when nothing moves.
        let next = all
            .iter()
            .position(|it| it.state == State::Waiting && it.reason != "Matched")
            .filter(|_| !is_at_work);
        for (index, Standing { node, state, reason, message }) in all.iter().enumerate() {
            let line = match state {
                State::Drained => "drained".into(),
                State::Rebooted => "rebooted".into(),
                State::InProgress if !message.is_empty() && reason != "Drained" => {
                    format!("{reason}: {}", in_flags(message))
                }
                State::Waiting if next == Some(index) => {
                    format!("waits ({reason}): {}", in_flags(message))
                }
                _ => continue,
            };
            if self.told.insert(node.clone(), line.clone()).as_ref() != Some(&line) {
                let line = format!("node/{node} {}", harmless(&line));
                // The work goes on even if nobody reads of it.
                match self.format.for_programs() {
                    Some(_) => messages::line(&line),
                    None => drop(writeln!(io::stdout(), "{line}")),
                }
            }
        }
    }
}

/// A line for each node that is `left` undone. `ending` is of a run, with its time limit.
pub(crate) fn undone<'a>(
    left: impl Iterator<Item = &'a Standing>,
    ending: Option<(Ending, Duration)>,
) -> Vec<String> {
    let line = |Standing { node, state, reason, message }: &Standing| {
        let message = in_flags(message);
        match (state, ending) {
            (State::Blocked, _) if reason == "BackedOff" => {
                format!(
                    "node/{node} is back in service: {}",
                    message.split_once(": ").map_or(message.as_str(), |it| it.1)
                )
            }
            (State::Blocked, _) if reason == "Stalled" => {
                format!("node/{node} is not back from its reboot: {message}")
            }
            (State::Blocked, _) => format!("node/{node} is blocked ({reason}): {message}"),
            (State::InProgress, Some((Ending::Abandoned, _))) => {
                format!(
                    "node/{node} is left as it is: run this again to go on, or `sexton undrain {node}`"
                )
            }
            (State::InProgress, Some((Ending::TimedOut, limit))) => {
                format!("node/{node} is put back after {limit}: {message}")
            }
            (State::InProgress, _) => format!("node/{node} is put back"),
            (_, Some((Ending::TimedOut, limit))) => {
                format!("node/{node} was not begun in {limit} ({reason}): {message}")
            }
            _ => format!("node/{node} was not begun"),
        }
    };
    left.map(line).collect()
}
