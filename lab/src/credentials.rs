//! The keys, tokens and kubeconfigs of one cluster.

use std::{fmt::Write, path::PathBuf};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::json;
use ureq::tls::Certificate;

use crate::{
    Api, Error,
    real::{NODE_ADDRESS, SERVICE_ADDRESS},
    site::{Site, path_flag},
};

// All are administrators. They differ so that the audit log tells them apart.
pub(crate) const ADMIN: &str = "lab-admin";
pub(crate) const KUBELET: &str = "lab-kubelet";
pub(crate) const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
pub(crate) const SCHEDULER: &str = "system:kube-scheduler";

#[derive(Debug)]
pub(crate) struct Credentials {
    server: String,
    secret: String,
    authority: Certificate<'static>,
    pub(crate) authority_file: PathBuf,
    pub(crate) signing_key_file: PathBuf,
    /// What kube-apiserver needs to serve with these credentials and to accept them.
    pub(crate) api_server_flags: Vec<String>,
}

impl Credentials {
    pub(crate) fn create(site: &Site, port: u16) -> Result<Self, Error> {
        let keys = Keys::generate().map_err(|error| Error::Credentials(error.to_string()))?;
        let secret = random_hex::<16>()?;
        let mut tokens = String::new();
        for user in [ADMIN, KUBELET, CONTROLLER_MANAGER, SCHEDULER] {
            let _ = writeln!(tokens, "{},{user},{user},system:masters", token(&secret, user));
        }
        let file = |flag, name, contents: String| {
            site.write(name, contents).map(|path| path_flag(flag, &path))
        };
        let signing_key_file = site.write("pki/accounts.key", keys.accounts.serialize_pem())?;
        let api_server_flags = vec![
            file("tls-cert-file", "pki/server.crt", keys.server_certificate.pem())?,
            file("tls-private-key-file", "pki/server.key", keys.server.serialize_pem())?,
            file("token-auth-file", "pki/tokens.csv", tokens)?,
            file("service-account-key-file", "pki/accounts.pub", keys.accounts.public_key_pem())?,
            path_flag("service-account-signing-key-file", &signing_key_file),
        ];
        Ok(Self {
            server: format!("https://127.0.0.1:{port}"),
            secret,
            authority: Certificate::from_der(keys.authority.der()).to_owned(),
            authority_file: site.write("pki/ca.crt", keys.authority.pem())?,
            signing_key_file,
            api_server_flags,
        })
    }

    pub(crate) fn api(&self, user: &str) -> Api {
        Api::new(&self.server, &self.authority, &token(&self.secret, user))
    }

    /// Writes a kubeconfig for one of the lab's own users.
    pub(crate) fn kubeconfig(&self, site: &Site, user: &str) -> Result<PathBuf, Error> {
        let name = user.trim_start_matches("system:");
        self.token_kubeconfig(site, name, "default", &token(&self.secret, user))
    }

    pub(crate) fn token_kubeconfig(
        &self,
        site: &Site,
        name: &str,
        namespace: &str,
        token: &str,
    ) -> Result<PathBuf, Error> {
        let cluster = json!({"server": self.server, "certificate-authority": self.authority_file});
        let context = json!({"cluster": "lab", "user": name, "namespace": namespace});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": context}],
            "current-context": "lab",
        });
        site.write(&format!("{name}.kubeconfig"), format!("{config:#}\n"))
    }
}

struct Keys {
    authority: CertifiedIssuer<'static, KeyPair>,
    server: KeyPair,
    server_certificate: rcgen::Certificate,
    accounts: KeyPair,
}

impl Keys {
    fn generate() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "lab-ca");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

        let names =
            ["127.0.0.1", "localhost", "kubernetes.default.svc", NODE_ADDRESS, SERVICE_ADDRESS];
        let mut params = CertificateParams::new(names.map(String::from))?;
        params.distinguished_name.push(DnType::CommonName, "kube-apiserver");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let server = KeyPair::generate()?;
        let server_certificate = params.signed_by(&server, &authority)?;
        Ok(Self { authority, server, server_certificate, accounts: KeyPair::generate()? })
    }
}

fn token(secret: &str, user: &str) -> String {
    format!("{secret}-{}", user.replace(':', "-"))
}

pub(crate) fn random_hex<const BYTES: usize>() -> Result<String, Error> {
    let mut bytes = [0; BYTES];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::Credentials("the system gives no random numbers".to_owned()))?;
    Ok(hex::encode(bytes))
}
