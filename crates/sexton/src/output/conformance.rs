//! What `check-provider` prints.

use std::io::{self, Write};

use serde_json::json;
use sexton_cluster::CheckResult;
use sexton_core::node::{Exercise, NodePolicy};

use super::{Format, data, harmless, messages};

pub(crate) fn announce(policy: &NodePolicy, node: &str) {
    let steps = Exercise::all_of(policy).into_iter().enumerate().map(|(index, exercise)| {
        let node = if index == 0 { node } else { "that new node" };
        match exercise {
            Exercise::Launch => format!("launch a node and take {node}"),
            Exercise::Replace => format!("replace {node}"),
            Exercise::Remove => format!("take {node} and leave the pool one smaller"),
        }
    });
    let steps: Vec<_> = steps.collect();
    messages::note(&format!(
        "the provider {} is to {}",
        policy.provider.name(),
        steps.join(", then ")
    ));
}

/// An exercise takes minutes, so each line is printed as it comes.
pub(crate) fn tell(CheckResult { exercise, node, check, failure }: &CheckResult, format: Format) {
    let (word, why) =
        failure.as_ref().map_or(("ok", String::new()), |why| ("FAILED", format!(": {why}")));
    if format.for_programs().is_none() {
        // The check goes on even if nobody reads of it.
        let _ = writeln!(
            io::stdout(),
            "{}",
            harmless(&format!("{word:6}  {:7}  {node}  {check}{why}", exercise.to_string()))
        );
    }
}

pub(crate) fn conclude(results: &[CheckResult], format: Format) -> io::Result<()> {
    format.for_programs().map_or(Ok(()), |format| data::print(format, &json!({"checks": results})))
}
