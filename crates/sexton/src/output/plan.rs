use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use sexton_api::resource::LastRun;
use sexton_core::node;
use sexton_core::pause::Pause;
use sexton_core::pod::plan::{Decision, Outcome, Plan};
use sexton_core::pod::tenant::SetAside;
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::entry::{Entry, JudgementEntry};
use super::image_policies::{self, ImagePolicyEntry};
use super::launches::Capacity;
use super::nodes::{self, NodeEntry};
use super::problems::Problems;
use super::terminal::{BOLD, PLAIN, Table};
use super::words::{summary_word, tally};
use super::{Format, data, messages};

pub(crate) struct PlanView<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) nodes: &'a node::Plan,
    pub(crate) has_node_policies: bool,
    pub(crate) unchecked: &'a [String],
    pub(crate) set_aside: &'a [SetAside],
    pub(crate) problems: &'a Problems,
    pub(crate) image_policies: Vec<ImagePolicyEntry<'a>>,
    pub(crate) outcomes: Option<&'a HashMap<Text, Outcome>>,
    pub(crate) image_runs: &'a [LastRun],
}

#[derive(Serialize)]
struct Document<'a> {
    at: Time,
    decisions: Vec<AnyEntry<'a>>,
    #[serde(flatten)]
    capacity: Option<Capacity<'a>>,
    unchecked: &'a [String],
    #[serde(rename = "setAside", skip_serializing_if = "Vec::is_empty")]
    set_aside: Vec<SetAsideEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused: Option<&'a Pause>,
    #[serde(rename = "imageRuns", skip_serializing_if = "<[_]>::is_empty")]
    image_runs: &'a [LastRun],
    #[serde(rename = "imagePolicies", skip_serializing_if = "<[_]>::is_empty")]
    image_policies: &'a [ImagePolicyEntry<'a>],
    #[serde(skip_serializing_if = "Problems::is_empty")]
    problems: &'a Problems,
}

#[derive(Serialize)]
struct SetAsideEntry<'a> {
    namespace: Option<&'a str>,
    policy: &'a str,
    message: String,
}

impl<'a> From<&'a SetAside> for SetAsideEntry<'a> {
    fn from(SetAside { policy, overrun }: &'a SetAside) -> Self {
        Self {
            namespace: policy.namespace.as_deref(),
            policy: &policy.name,
            message: overrun.to_string(),
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum AnyEntry<'a> {
    Pod(Entry<'a>),
    Node(NodeEntry<'a>),
}

impl<'a> AnyEntry<'a> {
    /// The nearest to removal first.
    pub(super) fn judgements(&self) -> impl Iterator<Item = &JudgementEntry<'a>> {
        let (first, others) = match self {
            Self::Pod(it) => (&it.judgement, &it.also_matched),
            Self::Node(it) => (&it.judgement, &it.also_matched),
        };
        std::iter::once(first).chain(others)
    }
}

impl PlanView<'_> {
    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        let (Plan { at, decisions, .. }, nodes) = (self.plan, &self.nodes.decisions);
        let capacity = Capacity::new(self.nodes, self.outcomes);
        if let Some(format) = format.for_programs() {
            return data::print(
                format,
                &Document {
                    at: *at,
                    decisions: self.entries(),
                    capacity,
                    unchecked: self.unchecked,
                    set_aside: self.set_aside.iter().map(Into::into).collect(),
                    paused: self.plan.pause.as_ref(),
                    image_runs: self.image_runs,
                    image_policies: &self.image_policies,
                    problems: self.problems,
                },
            );
        }
        if !decisions.is_empty() {
            self.table().print()?;
        }
        if !nodes.is_empty() {
            if !decisions.is_empty() {
                writeln!(io::stdout())?;
            }
            nodes::table(nodes, self.outcomes, *at).print()?;
        }
        let has_decisions = !(decisions.is_empty() && nodes.is_empty());
        let launches = capacity.as_ref().filter(|it| !it.is_empty());
        if let Some(launches) = launches {
            if has_decisions {
                writeln!(io::stdout())?;
            }
            launches.print(self.outcomes.is_some(), *at)?;
        }
        capacity.iter().try_for_each(Capacity::print_remarks)?;
        if !self.image_policies.is_empty() {
            if has_decisions || launches.is_some() {
                writeln!(io::stdout())?;
            }
            image_policies::table(&self.image_policies, *at).print()?;
        }
        if has_decisions {
            messages::line(&format!("\n{}", self.summary()));
        } else if self.image_runs.is_empty() && launches.is_none() {
            messages::line(if self.has_node_policies {
                "No pod or node matches."
            } else {
                "No pod matches."
            });
        }
        if !self.image_runs.is_empty() {
            let mut table = Table::default();
            table.row(["IMAGE RUN", "PHASE", "MESSAGE"].map(|it| (BOLD, it)));
            for LastRun { name, phase, message } in self.image_runs {
                table.row([name, &format!("{phase:?}"), message].map(|it| (PLAIN, it)));
            }
            table.print()?;
        }
        messages::unchecked(self.unchecked);
        if let Some(pause) = &self.plan.pause {
            messages::warning(&pause.to_string());
        }
        Ok(())
    }

    fn outcome(&self, decision: &Decision) -> Option<&Outcome> {
        self.outcomes?.get(&decision.pod.uid)
    }

    fn table(&self) -> Table {
        let mut table = Table::default();
        let fourth = if self.outcomes.is_some() { "OUTCOME" } else { "WHEN" };
        table.row(
            ["NAMESPACE", "POD", "VERDICT", fourth, "ACTION", "POLICY/RULE", "WHY"]
                .map(|it| (BOLD, it)),
        );
        let at = self.plan.at;
        for decision @ Decision { pod, judgement, also_matched, .. } in &self.plan.decisions {
            let (entry, outcome) = (JudgementEntry::new(judgement, at), self.outcome(decision));
            let why = outcome.and_then(Outcome::detail).map_or_else(|| entry.why(), Into::into);
            let names =
                || [&pod.namespace, &pod.name].map(|it| (PLAIN, it.to_string())).into_iter();
            table.row(names().chain(entry.cells(outcome, why, at)));
            for other in also_matched.iter().map(|it| JudgementEntry::new(it, at)) {
                table.row(names().chain(other.cells(None, format!("also: {}", other.why()), at)));
            }
        }
        table
    }

    fn summary(&self) -> String {
        let pods = self.plan.decisions.iter();
        let pods =
            tally(pods.map(|it| {
                summary_word(it.judgement.verdict.kind(), it.removes(), self.outcome(it))
            }));
        let nodes = tally(nodes::summary_words(&self.nodes.decisions, self.outcomes));
        let counts = match (pods.is_empty(), nodes.is_empty()) {
            (_, true) => pods,
            (true, false) => format!("Nodes: {nodes}"),
            (false, false) => format!("Pods: {pods}. Nodes: {nodes}"),
        };
        format!("{counts}, at {}.", self.plan.at.whole_seconds())
    }

    /// Pods and nodes together, the removals first. Among equals each keeps its own order.
    fn entries(&self) -> Vec<AnyEntry<'_>> {
        let at = self.plan.at;
        let pods = self.plan.decisions.iter().map(|it| {
            (it.judgement.verdict.kind(), AnyEntry::Pod(Entry::new(it, self.outcome(it), at)))
        });
        let nodes = self.nodes.decisions.iter().map(|it| {
            let outcome = self.outcomes.and_then(|all| all.get(&it.node.uid));
            (it.judgement.verdict.kind(), AnyEntry::Node(NodeEntry::new(it, outcome, at)))
        });
        let mut all: Vec<_> = pods.chain(nodes).collect();
        all.sort_by_key(|(verdict, _)| *verdict);
        all.into_iter().map(|(_, entry)| entry).collect()
    }
}
