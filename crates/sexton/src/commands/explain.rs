use clap::Args;
use sexton_api::snapshot::DRAINS;
use sexton_core::text::{Text, did_you_mean, shorten};

use super::preview::PreviewFlags;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::explanation::ExplanationView;
use crate::output::node_explanation::NodeExplanationView;

/// Show every policy, rule, protection and budget that bears on one pod or node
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
        let mut preview = self.flags.gather(cluster, true).await?;
        preview.consult(|inputs| sexton_core::node::questions_about(inputs, name)).await;
        let inputs =
            preview.node_inputs().ok_or_else(|| Failure::input(super::preview::TOO_LITTLE))?;
        let Some(node) = inputs.fleet.nodes.get(name) else {
            let near = did_you_mean(name, inputs.fleet.nodes.keys().map(Text::as_str));
            let hint = match near {
                Some(near) => format!("; did you mean {near}?"),
                None if preview.snapshot.unchecked.iter().any(|it| it == "nodes") => {
                    " that could be read".into()
                }
                None => String::new(),
            };
            return Err(Failure::running(format!("there is no node {}{hint}", shorten(name))));
        };
        let explanation = &sexton_core::node::explain(inputs, node);
        let view = NodeExplanationView {
            explanation,
            at: inputs.pods.now,
            unchecked: &preview.snapshot.unchecked,
        };
        Ok(view.print(self.flags.output)?)
    }

    async fn pod(&self, name: &str, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut preview = self.flags.gather(cluster, false).await?;
        // Whether a drain takes the pod depends on the pods of every namespace.
        if preview.snapshot.unchecked.iter().any(|it| it == DRAINS)
            && self.flags.reads_only_the_cluster()
        {
            preview = self.flags.gather(cluster, true).await.unwrap_or(preview);
        }
        preview.add_evictions(
            &preview.node_inputs().map(sexton_core::node::progress).unwrap_or_default(),
        );
        let inputs = preview.inputs();
        let namespace = cluster.view()?.namespace;
        let pods = || {
            inputs
                .cluster
                .pods()
                .filter(|pod| namespace.as_ref().is_none_or(|it| pod.namespace == *it))
        };
        let pod = match *pods().filter(|pod| pod.name == name).collect::<Vec<_>>() {
            [pod] => pod,
            [] => {
                let place =
                    cluster.namespace.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
                let near = did_you_mean(name, pods().map(|pod| pod.name.as_str()));
                let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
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
        let explanation = sexton_core::plan::explain(inputs, pod);
        let view = ExplanationView {
            explanation: &explanation,
            at: inputs.now,
            unchecked: &preview.snapshot.unchecked,
        };
        Ok(view.print(self.flags.output)?)
    }
}
