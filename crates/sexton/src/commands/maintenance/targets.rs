//! The nodes that a command is for.

use std::sync::Arc;

use clap::{Args, ValueEnum};
use sexton_core::model::{Node, Selector};
use sexton_core::node::is_virtual;
use sexton_core::text::{did_you_mean, shorten};

use crate::failure::Failure;

#[derive(Args)]
pub(super) struct Targets {
    /// The nodes, as NAME or node/NAME
    #[arg(value_name = "NODE", value_parser = name, required_unless_present = "selector", conflicts_with = "selector")]
    names: Vec<String>,
    /// Every node with these labels, those of the control plane included
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = selector)]
    selector: Option<(String, Selector)>,
    /// Only show what it would do
    #[arg(long, value_enum, default_value = "none", hide_default_value = true, num_args = 0..=1, require_equals = true, default_missing_value = "server", value_name = "MODE")]
    dry_run: DryRun,
}

/// kubectl's words. Either kind reads the cluster, and writes nothing.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum DryRun {
    #[value(alias = "false")]
    None,
    #[value(alias = "true")]
    Client,
    Server,
}

fn name(text: &str) -> Result<String, &'static str> {
    let name =
        ["node/", "nodes/", "no/"].into_iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text);
    sexton_api::resource::is_object_name(name).then(|| name.into()).ok_or("it is not a node's name")
}

/// An empty one, as from a variable that is not set, would select every node.
fn selector(text: &str) -> Result<(String, Selector), String> {
    let selector = sexton_compat::parse_selector(text)?;
    (!selector.0.is_empty()).then(|| (text.into(), selector)).ok_or_else(|| "it is empty".into())
}

impl Targets {
    pub(super) fn is_a_dry_run(&self) -> bool {
        self.dry_run != DryRun::None
    }

    /// What tells this request from one for other nodes.
    pub(super) fn wording(&self) -> Vec<&str> {
        let mut words: Vec<_> = self
            .names
            .iter()
            .chain(self.selector.iter().map(|it| &it.0))
            .map(String::as_str)
            .collect();
        words.sort_unstable();
        words.dedup();
        words
    }

    /// By name. A name that no node has is an error, so that nothing is done to the others.
    pub(super) fn among<'a>(&self, all: &[&'a Arc<Node>]) -> Result<Vec<&'a Arc<Node>>, Failure> {
        let names = || all.iter().map(|it| it.meta.name.as_str());
        if let Some(missing) = self.names.iter().find(|name| names().all(|it| it != *name)) {
            let hint = did_you_mean(missing, names()).map(|it| format!("; did you mean {it}?"));
            return Err(Failure::running(format!(
                "there is no node {missing}{}",
                hint.unwrap_or_default()
            )));
        }
        let is_wanted = |node: &&Arc<Node>| match &self.selector {
            Some((_, selector)) => selector.matches(&node.meta.labels) && !is_virtual(node),
            None => self.names.iter().any(|it| node.meta.name == *it),
        };
        let mut wanted: Vec<_> = all.iter().copied().filter(is_wanted).collect();
        wanted.sort_by_key(|it| &it.meta.name);
        match &self.selector {
            Some((text, _)) if wanted.is_empty() => {
                Err(Failure::running(format!("no node has the labels {}", shorten(text))))
            }
            _ => Ok(wanted),
        }
    }
}
