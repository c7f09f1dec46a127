//! The extender's certificates. They are read again when their files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

#[derive(Debug, Clone)]
pub struct TlsFiles {
    /// The certificate, and any intermediates.
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// With this, a client needs a certificate that one of these has signed.
    pub client_authority: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {why}", path.display())]
pub struct TlsError {
    path: PathBuf,
    why: String,
}

/// What the files last held that could be used.
pub struct Tls {
    files: TlsFiles,
    stamps: Vec<Option<SystemTime>>,
    config: Arc<ServerConfig>,
}

fn unusable(path: &Path, why: &impl ToString) -> TlsError {
    TlsError { path: path.into(), why: why.to_string() }
}

fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    let sources =
        sexton_api::input::SourceFile::read(path, 1 << 20).map_err(|it| unusable(path, &it))?;
    Ok(sources.into_iter().flat_map(|source| source.text.into_bytes()).collect())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    all.ok()
        .filter(|it| !it.is_empty())
        .ok_or_else(|| unusable(path, &"it holds no certificate in PEM"))
}

impl TlsFiles {
    fn stamps(&self) -> Vec<Option<SystemTime>> {
        let paths = [&self.certificate, &self.key].into_iter().chain(&self.client_authority);
        paths.map(|path| path.metadata().and_then(|it| it.modified()).ok()).collect()
    }

    fn config(&self) -> Result<Arc<ServerConfig>, TlsError> {
        #[expect(
            deprecated,
            reason = "ring is what kube brings, and a second provider would double the code"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = if let Some(path) = &self.client_authority {
            let mut roots = RootCertStore::empty();
            for certificate in certificates(path)? {
                roots.add(certificate).map_err(|error| unusable(path, &error))?;
            }
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider));
            builder.build().map_err(|error| unusable(path, &error))?
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        // The parser's own message could quote the key.
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?);
        let key = key.map_err(|_| unusable(&self.key, &"it holds no private key in PEM"))?;
        let chain = certificates(&self.certificate)?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|it| it.with_client_cert_verifier(verifier).with_single_cert(chain, key));
        config.map(Arc::new).map_err(|error| unusable(&self.key, &error))
    }
}

impl Tls {
    pub fn load(files: TlsFiles) -> Result<Self, TlsError> {
        Ok(Self { stamps: files.stamps(), config: files.config()?, files })
    }

    pub(super) fn acceptor(&mut self) -> TlsAcceptor {
        let stamps = self.files.stamps();
        if std::mem::replace(&mut self.stamps, stamps) != self.stamps {
            match self.files.config() {
                Ok(config) => self.config = config,
                Err(error) => tracing::warn!(%error, "the extender keeps its earlier certificates"),
            }
        }
        Arc::clone(&self.config).into()
    }
}
