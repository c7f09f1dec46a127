//! The flags by which Sexton works with kube-scheduler: as its extenders' client, and as one of them.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use clap::Args;
use sexton_api::input::{POLICY_FILE_LIMIT, SourceFile};
use sexton_api::resource::SchedulerConfig;
use sexton_cluster::ExtenderClient;
use sexton_core::node::Outlook;
use sexton_core::time::Duration;
use sexton_web::extender::{Extender, Tls, TlsFiles};
use tokio::sync::watch;

use crate::failure::Failure;
use crate::flags::address;
use crate::output::messages;

#[derive(Args)]
pub(crate) struct SchedulerConfigFlag {
    /// The cluster's KubeSchedulerConfiguration. Its extenders are asked where pods fit
    #[arg(
        long = "scheduler-config",
        id = "scheduler_config",
        value_name = "FILE",
        help_heading = "Scheduler"
    )]
    pub(crate) path: Option<PathBuf>,
}

impl SchedulerConfigFlag {
    pub(crate) fn extender_client(&self) -> Result<ExtenderClient, Failure> {
        let Some(path) = &self.path else { return Ok(ExtenderClient::default()) };
        let sources = SourceFile::read(path, POLICY_FILE_LIMIT).map_err(Failure::input)?;
        let [source] = sources.as_slice() else {
            return Err(Failure::input("--scheduler-config takes one file"));
        };
        let config = SchedulerConfig::read(source).map_err(|diagnostics| {
            diagnostics.iter().for_each(messages::diagnostic);
            Failure::input("the scheduler config has errors, so nothing was done")
        })?;
        config.warnings.iter().for_each(messages::diagnostic);
        if config.extenders.is_empty() {
            messages::note(&format!("{} has no extender that filters or prioritizes", source.name));
        }
        ExtenderClient::new(config).map_err(Failure::input)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Scheduler")]
pub(crate) struct ExtenderFlags {
    /// Serve /filter, /prioritize and /preempt at this address, to keep new pods off nodes that leave soon
    #[arg(long = "extender-listen", id = "extender", value_name = "ADDR", value_parser = address, conflicts_with_all = ["once", "dry_run"])]
    listen: Option<SocketAddr>,
    /// How soon that is, for a pod that does not say how long it stays
    #[arg(
        long = "extender-horizon",
        default_value = "1h",
        value_name = "DURATION",
        requires = "extender"
    )]
    horizon: Duration,
    /// Serve HTTPS with this certificate, in PEM
    #[arg(long = "extender-tls-cert", value_name = "FILE", requires_all = ["extender", "key"])]
    certificate: Option<PathBuf>,
    /// The certificate's key
    #[arg(long = "extender-tls-key", value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
    /// Answer only clients whose certificates this CA has signed
    #[arg(long = "extender-client-ca", value_name = "FILE", requires = "certificate")]
    client_authority: Option<PathBuf>,
}

/// An extender whose files have been read, and that has yet to listen.
pub(crate) struct Unserved {
    pub(crate) extender: Extender,
    address: SocketAddr,
    tls: Option<Tls>,
    outlook: watch::Sender<Outlook>,
}

impl ExtenderFlags {
    pub(crate) fn prepare(&self, sees_all_pods: bool) -> Result<Option<Unserved>, Failure> {
        let Some(address) = self.listen else { return Ok(None) };
        if !sees_all_pods {
            return Err(Failure::input(
                "--extender-listen steers by node policies, which -n leaves out",
            ));
        }
        let files = self.certificate.clone().zip(self.key.clone()).map(|(certificate, key)| {
            TlsFiles { certificate, key, client_authority: self.client_authority.clone() }
        });
        let tls = files.map(Tls::load).transpose().map_err(Failure::input)?;
        let (outlook, receiver) = watch::channel(Outlook::default());
        Ok(Some(Unserved {
            extender: Extender::new(receiver, self.horizon),
            address,
            tls,
            outlook,
        }))
    }
}

impl Unserved {
    /// It passes every node until it is sent an outlook.
    pub(crate) fn serve(self) -> Result<watch::Sender<Outlook>, Failure> {
        let Self { extender, address, tls, outlook } = self;
        let listener = TcpListener::bind(address)
            .map_err(|error| Failure::running(format!("cannot listen on {address}: {error}")))?;
        tracing::info!(address = %listener.local_addr()?, tls = tls.is_some(), "serving the extender");
        extender.spawn(listener, tls)?;
        Ok(outlook)
    }
}
