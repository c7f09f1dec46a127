use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use sexton_api::input::Severity;
use sexton_api::resource::{Checked, Kind};
use sexton_api::snapshot::Snapshot;
use sexton_core::pod::policy::Privilege;

use super::gather::{Needs, Reading, SourceFlags};
use super::in_force::{InForce, unread_policies};
use super::preview::Preview;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::diff::{DiffFormat, DiffView};
use crate::output::messages;
use crate::policy_files::PolicyFiles;

/// Show which decisions a change of policies or budgets would change. It changes nothing
#[derive(Args)]
#[command(
    mut_arg("files", |it| it.required(true).help("The new policies and budgets: a file, a folder, or -")),
    after_help = "\
The files' policies take the place of all the cluster's. A budget takes the place of the one of its name.

Examples:
  sexton diff -f policies/

  # For a comment on a pull request, with no cluster
  sexton diff -f policies/ --against main/policies/ --snapshot cluster.json -o markdown"
)]
pub(crate) struct Diff {
    #[command(flatten)]
    source: SourceFlags,
    /// The old policies and budgets [default: the cluster's]
    #[arg(long, value_name = "FILE")]
    against: Vec<PathBuf>,
    /// Act as a tick of every policy's schedule
    #[arg(long)]
    ignore_schedule: bool,
    /// Exit with status 3 if any decision changes
    #[arg(long)]
    exit_code: bool,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: DiffFormat,
}

/// Makes the snapshot's resources what they would be with `files` in the place of `other`.
fn apply(files: &[Checked], other: &[Checked], snapshot: &mut Snapshot) {
    let stored = std::mem::take(&mut snapshot.resources);
    let replaces_policies = files.iter().chain(other).any(|it| it.identity.kind.is_policy());
    if replaces_policies {
        let unread: Vec<_> = unread_policies(snapshot).map(Kind::plural).collect();
        snapshot.unchecked.retain(|it| !unread.contains(&it.as_str()));
    }
    let stays = |it: &&Checked| {
        !(replaces_policies && it.identity.kind.is_policy())
            && other.iter().all(|gone| gone.identity != it.identity)
    };
    // One that is as it was keeps its age, and what its controller has said of it.
    let applied = files.iter().map(|new| {
        stored
            .get(&new.identity)
            .filter(|it| it.resource.is_some() && it.object["spec"] == new.object["spec"])
            .unwrap_or(new)
    });
    snapshot.resources = stored
        .values()
        .filter(stays)
        .chain(applied)
        .map(|it| (it.identity.clone(), it.clone()))
        .collect();
}

impl Diff {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let new = self
            .source
            .read_files_beside(&self.against, cluster)?
            .map(|it| it.resources)
            .unwrap_or_default();
        let old = (!self.against.is_empty())
            .then(|| PolicyFiles::read_even_none(&self.against, cluster.namespace.as_deref()))
            .transpose()?;
        let mut before = self
            .source
            .read(new.iter().chain(old.iter().flatten()), cluster, Needs::default())
            .await?;
        before.presumed = lent_so_far(&before.snapshot);
        let mut after = before.clone();
        apply(&new, old.as_deref().unwrap_or_default(), &mut after.snapshot);
        if let Some(old) = &old {
            let added: Vec<_> = new
                .iter()
                .filter(|it| old.iter().all(|own| own.identity != it.identity))
                .cloned()
                .collect();
            apply(old, &added, &mut before.snapshot);
        } else {
            check_the_cluster(&before, &after)?;
        }
        // What is wrong with the old side is being changed.
        let mut before =
            messages::collect(Box::pin(self.source.preview(before, None, Needs::default())))
                .await
                .0?;
        let mut after = self.source.preview(after, None, Needs::default()).await?;
        check_nodes(&before, &after)?;
        if !self.source.says_what_is_lent() {
            warn_of_privileges(&mut after.in_force);
        }
        (before.ignores_schedules, after.ignores_schedules) =
            (self.ignore_schedule, self.ignore_schedule);
        let plans = (before.plan(), after.plan());
        after.is_live = false;
        after.advise(&plans.1.1);
        let resources = [&before, &after].map(|it| it.in_force.resources.as_slice());
        let view = DiffView::new(
            &plans.0,
            &plans.1,
            resources,
            &after.snapshot.unchecked,
            &after.in_force.problems,
        );
        let printed = view.print(self.output);
        if self.exit_code && view.has_changes() { Err(Failure::Differs) } else { Ok(printed?) }
    }
}

fn check_the_cluster(before: &Reading, after: &Reading) -> Result<(), Failure> {
    if let Some(kind) = unread_policies(&before.snapshot).next() {
        return Err(Failure::running(format!(
            "cannot read the cluster's {}, so there is nothing to compare with; pass the old files with --against",
            kind.plural()
        )));
    }
    let gone =
        before.snapshot.resources.keys().filter(|it| !after.snapshot.resources.contains_key(it));
    let gone: Vec<_> = gone.map(ToString::to_string).collect();
    if !gone.is_empty() {
        messages::note(&format!(
            "the files do not have {}, so this is as if {} deleted",
            gone.join(", "),
            if gone.len() == 1 { "that were" } else { "those were" }
        ));
    }
    Ok(())
}

/// What the controller has lent one PodPolicy, it lends them all.
fn lent_so_far(snapshot: &Snapshot) -> Vec<Privilege> {
    let permitted = snapshot.resources.values().filter(|it| it.was_permitted());
    permitted.filter_map(|it| it.pod_policy(&[])).flat_map(|it| it.denied).collect()
}

/// The controller may lend more than is known, and then remove what is shown as blocked.
fn warn_of_privileges(InForce { policies, problems, .. }: &mut InForce) {
    for policy in policies.iter().filter(|it| !it.denied.is_empty()) {
        let names: Vec<_> = policy.denied.iter().map(|it| it.as_str()).collect();
        let message = format!(
            "PodPolicy {} is shown as NotPermitted; if the controller lends it what it uses, pass --pod-policy-allow {} to see what it would remove",
            policy.id,
            names.join(",")
        );
        problems.say(Severity::Warning, None, message);
    }
}

/// Nodes that were not judged would look unchanged.
fn check_nodes(before: &Preview, after: &Preview) -> Result<(), Failure> {
    let specs = [before, after].map(|preview| {
        let all = preview.in_force.resources.iter().map(|it| (&it.identity, &it.object["spec"]));
        all.filter(|(it, spec)| it.kind.is_of_nodes() || spec["target"] == "Nodes")
            .collect::<BTreeMap<_, _>>()
    });
    match before.in_force.nodes_unjudged.or(after.in_force.nodes_unjudged) {
        Some(why) if specs[0] != specs[1] => Err(Failure::input(format!(
            "a policy or a budget for nodes changes, and cannot be compared: {why}"
        ))),
        _ => Ok(()),
    }
}
