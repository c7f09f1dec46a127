//! Image policies in a plan. Only a node's runtime knows all its images, so these are estimates.

use bytesize::ByteSize;
use serde::Serialize;
use sexton_core::fit::{Fleet, Part};
use sexton_core::forecast::hold_on_images;
use sexton_core::image::{self, ImagePolicy};
use sexton_core::pod::plan::Inputs;
use sexton_core::time::Time;
use sexton_core::verdict::Held;

use super::terminal::{BOLD, PLAIN, Table};
use super::words::count;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ImagePolicyEntry<'a> {
    name: &'a str,
    dry_run: bool,
    suspend: bool,
    /// `None` without a schedule, when it runs once for each change.
    next_run: Option<Time>,
    held: Option<Held>,
    /// `None` if nodes could not be read.
    candidates: Option<Candidates>,
}

/// The images that nodes list, no pod of theirs names, and a rule may take.
#[derive(Serialize)]
struct Candidates {
    nodes: usize,
    images: usize,
    bytes: u64,
}

impl<'a> ImagePolicyEntry<'a> {
    pub(crate) fn new(policy: &'a ImagePolicy, inputs: Inputs<'_>) -> Self {
        let next_run = policy
            .schedule
            .as_ref()
            .filter(|_| !policy.suspend)
            .map(|it| it.next_after(inputs.now));
        let is_whole = |it: &&Fleet| {
            !(it.is_of_one_namespace || it.nodes.is_empty() || it.lost.contains(&Part::Nodes))
        };
        let candidates = inputs.fleet.filter(is_whole).map(|fleet| {
            let visits = |node: &_| policy.skips(node, inputs.now).is_none();
            let mut unused = image::unused(inputs.cluster, fleet);
            unused.retain(|(node, image)| visits(node) && policy.may_take(image));
            Candidates {
                nodes: fleet.nodes.values().filter(|it| visits(it)).count(),
                images: unused.len(),
                bytes: unused.iter().map(|it| it.1.size_bytes).fold(0, u64::saturating_add),
            }
        });
        let held = hold_on_images(inputs, next_run.unwrap_or(inputs.now));
        Self {
            name: &policy.name,
            dry_run: policy.dry_run,
            suspend: policy.suspend,
            next_run,
            held,
            candidates,
        }
    }
}

pub(super) fn table(entries: &[ImagePolicyEntry<'_>], at: Time) -> Table {
    let mut table = Table::default();
    table.row(["IMAGE POLICY", "NEXT RUN", "WHAT"].map(|it| (BOLD, it)));
    for ImagePolicyEntry { name, dry_run, suspend, next_run, held, candidates } in entries {
        let when = match next_run {
            _ if *suspend => "suspended".into(),
            Some(tick) => format!("in {}", (*tick - at).rough()),
            None => "on each change".into(),
        };
        let what = candidates.as_ref().map_or_else(
            || "`sexton images plan` on a node shows its images".into(),
            |Candidates { nodes, images, bytes }| {
                let (images, size) =
                    (count(*images, "unused image"), ByteSize(*bytes).display().si());
                format!(
                    "it visits {}; of the images that they list, it may take {images} ({size})",
                    count(*nodes, "node")
                )
            },
        );
        let held = held.as_ref().map(|it| format!("; {}", it.message)).unwrap_or_default();
        table.row(
            [format!("{name}{}", if *dry_run { " (dry run)" } else { "" }), when, what + &held]
                .map(|it| (PLAIN, it)),
        );
    }
    table
}
