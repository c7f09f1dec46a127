use clap::Args;
use sexton_api::report::Drain;
use sexton_api::resource;
use sexton_api::snapshot::{DRAINS, Records, Snapshot};
use sexton_core::history::{Kind, Removal};
use sexton_core::model::Pod;
use sexton_core::node::Author;
use sexton_core::text::{Text, did_you_mean, shorten};

use super::gather::{Needs, PreviewFlags};
use super::in_force::unread_policies;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::explanation::ExplanationView;
use crate::output::history::GoneView;
use crate::output::messages;

/// Show every policy, rule, protection and budget that bears on one pod or node, or why it was removed
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton explain pod/web-6c5d97f59d-4mdbz -n shop
  sexton explain node/worker-3
  sexton explain pod/evicted -f tidy.yaml --snapshot pods.json -o json")]
pub(crate) struct Explain {
    /// The object, as pod/NAME or node/NAME; a space does for the slash
    #[arg(required = true, num_args = 1..=2, value_name = "KIND/NAME")]
    object: Vec<String>,
    #[command(flatten)]
    flags: PreviewFlags,
}

const WITH_NODES: Needs<'_> = Needs {
    nodes: true,
    records: true,
    leaders: false,
    may_lack_pods: false,
    scan: false,
    mirror: None,
    command: None,
};

/// The removals of objects of that name, the newest first.
pub(super) fn removals_of<'a>(
    records: &'a Records,
    kind: Kind,
    namespace: Option<&str>,
    name: &str,
) -> Vec<&'a Removal> {
    let is_there = |it: &Removal| namespace.is_none() || it.namespace.as_deref() == namespace;
    records
        .history
        .removals()
        .filter(|it| it.kind == kind && it.name == name && is_there(it))
        .collect()
}

/// What may take a pod, or else a node, and is not in its explanation.
pub(super) fn doubt_about(snapshot: &Snapshot, pod: Option<&Pod>) -> Option<String> {
    let node = pod.and_then(|it| it.node.as_ref());
    if let Some(Drain { node, policy, reason }) =
        snapshot.records.drains.iter().find(|it| Some(&it.node) == node)
    {
        return Some(format!(
            "its node {node} is being drained by {}, as {reason}",
            Author::title(policy)
        ));
    }
    let bears = |it: &resource::Kind| it.is_of_nodes() || pod.is_some() && it.is_pod_policy();
    let unread: Vec<_> =
        unread_policies(snapshot).filter(bears).map(resource::Kind::plural).collect();
    (!unread.is_empty())
        .then(|| format!("the cluster's {} could not be read", unread.join(" and ")))
}

/// What to add to "there is no such object".
fn not_on_record(records: &Records) -> String {
    records.gap_in(Records::HISTORY).map_or_else(
        || ", and no removal of it is on record in this --state-namespace".into(),
        |gap| format!(" ({gap})"),
    )
}

impl Explain {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let object = self.object.join("/");
        match object.split_once('/').map(|(kind, name)| (kind.to_lowercase(), name)) {
            Some((kind, name)) if matches!(kind.as_str(), "pod" | "pods" | "po") => {
                self.pod(name, cluster).await
            }
            Some((kind, name)) if matches!(kind.as_str(), "node" | "nodes" | "no") => {
                self.node(name, cluster).await
            }
            _ => Err(Failure::input(format!(
                "{:?} is not a pod or a node: write pod/NAME or node/NAME",
                shorten(&object)
            ))),
        }
    }

    async fn node(&self, name: &str, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut preview = self.flags.gather(cluster, WITH_NODES).await?;
        preview.consult(|inputs| sexton_core::node::questions_about(inputs, name)).await;
        let inputs =
            preview.node_inputs().ok_or_else(|| Failure::input(super::preview::TOO_LITTLE))?;
        let records = &preview.snapshot.records;
        let removals = &removals_of(records, Kind::Node, None, name);
        let Some(node) = inputs.fleet.nodes.get(name) else {
            if let Some(gone) = GoneView::new(removals, inputs.pods.now) {
                return Ok(gone.print(self.flags.output)?);
            }
            let near = did_you_mean(name, inputs.fleet.nodes.keys().map(Text::as_str));
            let hint = match near {
                Some(near) => format!("; did you mean {near}?"),
                None if preview.snapshot.unchecked.iter().any(|it| it == "nodes") => {
                    " that could be read".into()
                }
                None => not_on_record(records),
            };
            return Err(Failure::running(format!("there is no node {}{hint}", shorten(name))));
        };
        let explanation = &sexton_core::node::explain(inputs, node);
        let view = ExplanationView {
            explanation,
            removals,
            at: inputs.pods.now,
            unchecked: &preview.snapshot.unchecked,
            doubt: doubt_about(&preview.snapshot, None),
        };
        Ok(view.print(self.flags.output)?)
    }

    async fn pod(&self, name: &str, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut preview = self.flags.gather(cluster, Needs { nodes: false, ..WITH_NODES }).await?;
        // Whether a drain takes the pod depends on the pods of every namespace.
        if preview.snapshot.unchecked.iter().any(|it| it == DRAINS)
            && self.flags.source.reads_only_the_cluster()
        {
            // Its warnings have been given already.
            let (wider, _) =
                messages::collect(Box::pin(self.flags.gather(cluster, WITH_NODES))).await;
            preview = wider.unwrap_or(preview);
        }
        preview.requests =
            preview.node_inputs().map(sexton_core::node::progress).unwrap_or_default().requests;
        let inputs = preview.inputs();
        let (namespace, records) = (cluster.view()?.namespace, &preview.snapshot.records);
        let pods = || {
            inputs
                .cluster
                .pods()
                .filter(|pod| namespace.as_ref().is_none_or(|it| pod.namespace == *it))
        };
        let pod = match *pods().filter(|pod| pod.name == name).collect::<Vec<_>>() {
            [pod] => pod,
            [] => {
                let removals = removals_of(records, Kind::Pod, namespace.as_deref(), name);
                if let Some(gone) = GoneView::new(&removals, inputs.now) {
                    return Ok(gone.print(self.flags.output)?);
                }
                let place =
                    cluster.namespace.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
                let near = did_you_mean(name, pods().map(|pod| pod.name.as_str()));
                let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
                let hint = not_on_record(records) + &hint;
                return Err(Failure::running(format!(
                    "there is no pod {}{place}{hint}",
                    shorten(name)
                )));
            }
            ref several => {
                let namespaces: Vec<_> =
                    several.iter().take(10).map(|pod| pod.namespace.as_str()).collect();
                let namespaces = namespaces.join(", ");
                return Err(Failure::input(format!(
                    "several namespaces have a pod {name} ({namespaces}): pass -n"
                )));
            }
        };
        if let Some(nodes) = preview.node_inputs().filter(|_| pod.node.is_none()) {
            crate::output::launches::remark_on(
                pod,
                &sexton_core::node::plan(nodes),
                inputs.cluster,
            );
        }
        let explanation = sexton_core::pod::plan::explain(inputs, pod);
        let view = ExplanationView {
            explanation: &explanation,
            removals: &removals_of(records, Kind::Pod, Some(&pod.namespace), name),
            at: inputs.now,
            doubt: doubt_about(&preview.snapshot, Some(pod))
                .or(inputs.rebalancing_obstacle().map(Into::into)),
            unchecked: &preview.snapshot.unchecked,
        };
        Ok(view.print(self.flags.output)?)
    }
}
