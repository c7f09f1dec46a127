use std::path::PathBuf;
use std::time::Duration;

use kube::config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use crate::Api;

const USER_AGENT: &str = concat!("sexton/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Which cluster to talk to, chosen as kubectl chooses.
#[derive(Debug, Clone, Default)]
pub struct Connection {
    /// A file that takes the place of `KUBECONFIG`.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(Box<KubeconfigError>),
    #[error("cannot use the pod's service account: {0}")]
    InCluster(InClusterError),
    #[error("cannot set up a client: {0}")]
    Client(Box<kube::Error>),
}

impl Connection {
    /// Makes a client. It does not contact the server yet.
    pub async fn open(&self) -> Result<Api, ConnectError> {
        let config = if self.means_this_pods_cluster() {
            Config::incluster().map_err(ConnectError::InCluster)?
        } else {
            self.read_kubeconfig().await.map_err(|error| ConnectError::Kubeconfig(error.into()))?
        };
        Api::with(config).map_err(ConnectError::Client)
    }

    /// kube's own inference also falls back when a kubeconfig is broken, to the wrong cluster.
    fn means_this_pods_cluster(&self) -> bool {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let has_default =
            std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
        let is_chosen = self.kubeconfig.is_some() || self.context.is_some() || is_set("KUBECONFIG");
        is_set("KUBERNETES_SERVICE_HOST") && !is_chosen && !has_default
    }

    async fn read_kubeconfig(&self) -> Result<Config, KubeconfigError> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Config::from_custom_kubeconfig(file, &options).await
    }
}

/// For a service that is not an API server. It follows no redirect and sends nothing twice.
/// `roots` take the place of the system's certificates.
pub(crate) fn service_client(
    url: &str,
    roots: Option<&[Vec<u8>]>,
) -> reqwest::Result<reqwest::Client> {
    client_builder(url, roots)?.no_proxy().build()
}

/// The same, but through the environment's proxy if it has one.
pub(crate) fn client_builder(
    url: &str,
    roots: Option<&[Vec<u8>]>,
) -> reqwest::Result<reqwest::ClientBuilder> {
    #[expect(
        deprecated,
        reason = "ring is what kube brings, and a second provider would double the code"
    )]
    let _installed_already = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(USER_AGENT);
    // Plain HTTP must work where the system has no certificates.
    if let Some(roots) = roots.or(url.starts_with("http:").then_some(&[])) {
        let roots: Result<Vec<_>, _> =
            roots.iter().map(|it| reqwest::Certificate::from_der(it)).collect();
        builder = builder.tls_certs_only(roots?);
    }
    Ok(builder)
}

pub(crate) fn client_for(mut config: Config) -> Result<Client, Box<kube::Error>> {
    // A retry inside the client could evict a pod minutes after it was judged.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(USER_AGENT)));
    Ok(Client::try_from(config)?)
}
