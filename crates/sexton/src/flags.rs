//! Flags that several commands share.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sexton_api::input::{POLICY_FILE_LIMIT, SourceFile};
use sexton_api::resource::ConfigFile;
use sexton_api::state::DEFAULT_NAMESPACE;
use sexton_api::worker;
use sexton_cluster::{Api, Audience, Connection, View};
use sexton_core::pod::policy::Privilege;
use sexton_core::time::Duration;
use tokio::sync::OnceCell;

use crate::failure::Failure;
use crate::output::messages;

#[derive(Default, Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterFlags {
    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// Look only at this namespace [default: all]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace)]
    pub(crate) namespace: Option<String>,
    /// Look at all namespaces, which is the default
    #[arg(short = 'A', long, global = true, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Use only the policies of the namespace of -n, and keep the ledger in it
    #[arg(long, global = true)]
    namespace_only: bool,
    /// With --namespace-only: do without the cluster's budgets, pause and keeps where there is no right to read them
    #[arg(long, global = true)]
    standalone: bool,
    /// Where the ledger is kept [default: sexton-system]
    #[arg(long, global = true, value_name = "NAME", value_parser = namespace)]
    state_namespace: Option<String>,
    #[arg(skip)]
    api: OnceCell<Api>,
}

pub(crate) fn namespace(name: &str) -> Result<String, &'static str> {
    let is_valid = sexton_api::resource::is_namespace(name);
    is_valid
        .then(|| name.into())
        .ok_or("a namespace has up to 63 lower-case letters, digits and dashes")
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "write an IP address and a port, like 127.0.0.1:8888 or 0.0.0.0:8888")
}

impl ClusterFlags {
    pub(crate) fn for_a_namespace(namespace: Option<String>) -> Self {
        Self { namespace, ..Self::default() }
    }

    pub(crate) fn connection(&self) -> Connection {
        Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }

    /// Always to the same cluster, though the kubeconfig's current context may change meanwhile.
    pub(crate) async fn connect(&self) -> Result<Api, Failure> {
        let connection = self.connection();
        self.api.get_or_try_init(|| connection.open()).await.cloned().map_err(Failure::input)
    }

    pub(crate) fn view(&self) -> Result<View, Failure> {
        if self.standalone && !self.namespace_only {
            return Err(Failure::input("--standalone needs --namespace-only"));
        }
        let own = match &self.namespace {
            None if self.namespace_only => return Err(Failure::input("--namespace-only needs -n")),
            namespace => namespace.as_deref().filter(|_| self.namespace_only),
        };
        let state_namespace = self.state_namespace.as_deref().or(own).unwrap_or(DEFAULT_NAMESPACE);
        Ok(View {
            namespace: self.namespace.clone(),
            namespace_only: self.namespace_only,
            stands_alone: self.standalone,
            state_namespace: state_namespace.into(),
            worker_namespace: worker::DEFAULT_NAMESPACE.into(),
        })
    }

    /// Which controllers a pause is for. `-n sexton-system` alone is a habit from kubectl, and narrows nothing.
    pub(crate) fn audience(&self) -> Audience {
        let is_named = self.state_namespace.is_some();
        if self.namespace_only || is_named && self.namespace.is_some() {
            Audience::StateNamespace
        } else {
            Audience::Cluster { is_named }
        }
    }

    /// Whether any flag is given that makes sense only with a cluster.
    pub(crate) fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.state_namespace.is_some()
    }
}

#[derive(Args)]
pub(crate) struct PolicyFlags {
    /// Policies to use instead of the cluster's, and budgets to add to its own: a file, a folder, or -
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// What a namespaced PodPolicy may use [default: none]
    #[arg(long = "pod-policy-allow", value_name = "LIST", value_delimiter = ',', ignore_case = true, value_parser = privilege())]
    pub(crate) lent: Vec<Privilege>,
}

fn privilege() -> impl TypedValueParser<Value = Privilege> {
    PossibleValuesParser::new(Privilege::ALL.map(Privilege::as_str)).try_map(|word| {
        Privilege::ALL
            .into_iter()
            .find(|it| it.as_str().eq_ignore_ascii_case(&word))
            .ok_or("unknown")
    })
}

#[derive(Args)]
pub(crate) struct WorkerNamespace {
    /// Where image workers run
    #[arg(long = "worker-namespace", id = "worker_namespace", default_value = worker::DEFAULT_NAMESPACE, value_name = "NAME", value_parser = namespace, help_heading = "Images")]
    pub(crate) name: String,
}

#[derive(Args)]
pub(crate) struct EraserNamespace {
    /// With --with-eraser: where Eraser's configuration and exclusions are
    #[arg(long = "eraser-namespace", id = "eraser_namespace", default_value = "eraser-system", requires = "with_eraser", value_name = "NAME", value_parser = namespace, help_heading = "Images")]
    pub(crate) name: String,
}

pub(crate) fn read_worker_config(path: Option<&Path>) -> Result<ConfigFile, Failure> {
    let Some(path) = path else { return Ok(ConfigFile::default()) };
    let sources = SourceFile::read(path, POLICY_FILE_LIMIT).map_err(Failure::input)?;
    let [source] = sources.as_slice() else {
        return Err(Failure::input("--worker-config takes one file"));
    };
    ConfigFile::read(source).map_err(|diagnostics| {
        diagnostics.iter().for_each(messages::diagnostic);
        Failure::input("the worker config has errors, so nothing was done")
    })
}

pub(crate) fn positive(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Duration>().map_err(|error| error.to_string())?;
    (length > Duration::ZERO).then_some(length).ok_or_else(|| "it must be above zero".into())
}
