use clap::{Args, ValueEnum};
use sexton_api::manifests::{
    Agent, Controller, Install, crds, iam_policy, image_list_crd, scheduler_config,
};

use crate::failure::Failure;
use crate::flags::{ClusterFlags, EraserNamespace, WorkerNamespace, namespace};
use crate::output::{DataFormat, data};

/// Print the CRDs, the least rights that the controller needs and, given an image, its Deployment
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton manifests | kubectl apply -f -

  # With the controller itself, and what the Prometheus operator needs
  sexton manifests --image registry.example/sexton:0.1.0 --with-monitoring | kubectl apply -f -

  # With what node policies and image policies need
  sexton manifests --with-nodes --with-images | kubectl apply -f -

  # The stanza for kube-scheduler's own configuration
  sexton manifests --only scheduler --extender-url https://10.96.0.50:8443

  # For a controller that removes the pods of one namespace only
  sexton manifests --only rbac --namespace-only -n shop | kubectl apply -f -")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(crate) struct Manifests {
    /// Print only one part
    #[arg(long, value_enum, value_name = "PART")]
    only: Option<Part>,
    /// Also print the controller's Deployment, Service and PodDisruptionBudget, with this image of Sexton
    #[arg(long, value_name = "IMAGE", value_parser = image, required_if_eq("only", "controller"))]
    image: Option<String>,
    /// How many pods the controller has
    #[arg(long, default_value_t = 2, value_name = "N", requires = "image", value_parser = clap::value_parser!(u32).range(0..=100))]
    replicas: u32,
    /// Also print a ServiceMonitor, a PrometheusRule and a Grafana dashboard
    #[arg(long)]
    with_monitoring: bool,
    /// Also grant what the Restart action needs: patching Deployments
    #[arg(long)]
    with_restart: bool,
    /// Also grant what node policies and Maintenances need: tainting and deleting nodes, Machines and NodeClaims, scaling groups and surging Deployments
    #[arg(long)]
    with_nodes: bool,
    /// Also set up the agent that reboots nodes. It needs --with-nodes, and --image for its DaemonSet
    #[arg(long, requires = "with_nodes")]
    with_reboots: bool,
    /// With --with-reboots: the file on a node that says that it needs a reboot, or "" for none
    #[arg(long, default_value = Agent::DEFAULT_SENTINEL, requires = "with_reboots", value_name = "FILE", value_parser = sentinel)]
    sentinel: String,
    /// With --with-reboots: where the agents run
    #[arg(long, default_value = Agent::DEFAULT_NAMESPACE, requires = "with_reboots", value_name = "NAME", value_parser = namespace)]
    agent_namespace: String,
    /// Also grant what Notifiers need: reading the Secrets of Sexton's namespace
    #[arg(long)]
    with_notifications: bool,
    /// Also set up image workers. Whoever may start those is in effect root on every node
    #[arg(long)]
    with_images: bool,
    /// Also the CRD of Eraser's ImageList, and what serving that needs
    #[arg(long, requires = "with_images")]
    with_eraser: bool,
    /// With --only scheduler: where the scheduler reaches --extender-listen [default: http://127.0.0.1:8888]
    #[arg(long, value_name = "URL", value_parser = url)]
    extender_url: Option<String>,
    /// With --only iam: the cluster's name, as in its groups' tag kubernetes.io/cluster/NAME
    #[arg(long, value_name = "NAME", value_parser = cluster_name, required_if_eq("only", "iam"))]
    cluster_name: Option<String>,
    #[command(flatten)]
    workers: WorkerNamespace,
    #[command(flatten)]
    eraser: EraserNamespace,
    /// How to print them
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: DataFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    Crds,
    Rbac,
    Controller,
    Monitoring,
    /// A rule file for a Prometheus that has no operator. It is not for kubectl
    Alerts,
    /// An IAM policy for the provider aws, in JSON. It is not for kubectl
    Iam,
    /// A KubeSchedulerConfiguration with Sexton as its extender. It is a file, and not for kubectl
    Scheduler,
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_plain = !text.is_empty()
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"./:@_-[]".contains(&it));
    is_plain.then(|| text.into()).ok_or("write it like registry.example/sexton:0.1.0")
}

/// A wildcard would widen the policy.
fn cluster_name(text: &str) -> Result<String, &'static str> {
    let is_plain = (1..=100).contains(&text.len())
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
    is_plain
        .then(|| text.into())
        .ok_or("it may have only letters, digits, dots, dashes and underscores")
}

fn sentinel(text: &str) -> Result<String, &'static str> {
    let is_whole =
        text.is_empty() || text.starts_with('/') && !text.ends_with('/') && !text.contains("$(");
    is_whole
        .then(|| text.into())
        .ok_or("write the whole path of a file, like /var/run/reboot-required")
}

fn url(text: &str) -> Result<String, &'static str> {
    let url = text
        .parse::<http::Uri>()
        .ok()
        .filter(|it| matches!(it.scheme_str(), Some("http" | "https")));
    let origin = url.filter(|it| it.path_and_query().is_none_or(|it| it == "/"));
    origin
        .map(|_| text.trim_end_matches('/').into())
        .ok_or("write it like https://10.96.0.50:8443, with no path")
}

impl Manifests {
    pub(crate) fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        if let Some(name) = &self.cluster_name {
            return match self.only {
                Some(Part::Iam) => Ok(data::print(DataFormat::Json, &iam_policy(name))?),
                _ => Err(Failure::input("--cluster-name needs --only iam")),
            };
        } else if self.only == Some(Part::Scheduler) {
            let url = self.extender_url.as_deref().unwrap_or("http://127.0.0.1:8888");
            return Ok(data::print(self.output, &scheduler_config(url))?);
        } else if self.extender_url.is_some() {
            return Err(Failure::input("--extender-url needs --only scheduler"));
        }
        let view = cluster.view()?;
        if view
            .namespace
            .as_ref()
            .is_some_and(|it| !view.namespace_only || *it != view.state_namespace)
        {
            let help = "use --state-namespace to choose where Sexton lives, or -n with --namespace-only to confine it";
            return Err(Failure::input(help));
        }
        let install = Install {
            namespace: &view.state_namespace,
            namespace_only: view.namespace_only,
            stands_alone: view.stands_alone,
            restart: self.with_restart,
            nodes: self.with_nodes,
            notifications: self.with_notifications,
            agent: self.with_reboots.then(|| Agent {
                namespace: &self.agent_namespace,
                sentinel: self
                    .sentinel
                    .rsplit_once('/')
                    .map(|(folder, name)| (if folder.is_empty() { "/" } else { folder }, name)),
            }),
            worker_namespace: self.with_images.then_some(&self.workers.name),
            eraser_namespace: self.with_eraser.then_some(&self.eraser.name),
        };
        if self.only == Some(Part::Alerts) {
            return Ok(data::print(self.output, &install.alerts())?);
        }

        if self.with_images && (view.namespace_only || self.workers.name == view.state_namespace) {
            return Err(Failure::input(
                "image workers need a namespace of their own, and all nodes",
            ));
        }

        if self.with_reboots
            && [&view.state_namespace, &self.workers.name].contains(&&self.agent_namespace)
        {
            return Err(Failure::input("the agents need a namespace of their own"));
        }
        if self.with_nodes && view.namespace_only {
            return Err(Failure::input("node policies need the pods of every namespace"));
        }
        if self.with_notifications && view.namespace_only {
            return Err(Failure::input(
                "Notifiers are for the whole cluster, which --namespace-only leaves out",
            ));
        }
        let rbac = install.rbac();
        let crds: Vec<_> =
            crds().into_iter().chain(self.with_eraser.then(image_list_crd)).collect();
        let controller =
            self.image.as_deref().map(|image| Controller { image, replicas: self.replicas });
        let controller = controller.map(|it| install.controller(it)).unwrap_or_default();
        let objects = match self.only {
            Some(Part::Crds) => crds,
            Some(Part::Rbac) => rbac,
            Some(Part::Controller) => controller,
            Some(Part::Monitoring) => install.monitoring(),
            _ if self.with_monitoring => [crds, rbac, controller, install.monitoring()].concat(),
            _ => [crds, rbac, controller].concat(),
        };
        Ok(data::print_objects(self.output, objects.into_iter())?)
    }
}
