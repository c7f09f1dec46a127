use clap::Args;
use sexton_core::text::{did_you_mean, shorten};

use super::preview::PreviewFlags;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::explanation::ExplanationView;

/// Show every policy, rule, protection and budget that bears on one pod
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton explain pod/web-6c5d97f59d-4mdbz -n shop
  sexton explain pod/evicted -f tidy.yaml --snapshot pods.json -o json")]
pub(crate) struct Explain {
    /// The object, as pod/NAME or pod NAME
    #[arg(required = true, num_args = 1..=2, value_name = "pod/NAME")]
    object: Vec<String>,
    #[command(flatten)]
    flags: PreviewFlags,
}

impl Explain {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let object = self.object.join("/");
        let name = match object.split_once('/') {
            Some((kind, name)) if ["pod", "pods", "po"].contains(&kind.to_lowercase().as_str()) => {
                name
            }
            _ => {
                return Err(Failure::input(format!(
                    "{:?} is not a pod: write pod/NAME",
                    shorten(&object)
                )));
            }
        };
        let preview = self.flags.gather(cluster).await?;
        let inputs = preview.inputs();
        let pod = match *inputs.cluster.pods().filter(|pod| pod.name == name).collect::<Vec<_>>() {
            [pod] => pod,
            [] => {
                let place =
                    cluster.namespace.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
                let near = did_you_mean(name, inputs.cluster.pods().map(|pod| pod.name.as_str()));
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
        let explanation = sexton_core::plan::explain(inputs, pod);
        let view = ExplanationView {
            explanation: &explanation,
            at: inputs.now,
            unchecked: &preview.snapshot.unchecked,
        };
        Ok(view.print(self.flags.output)?)
    }
}
