//! kube-apiserver, kube-controller-manager and kube-scheduler, on top of etcd.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::{Value, json};

use crate::{
    Api, Binaries, Builder, Error,
    credentials::{ADMIN, CONTROLLER_MANAGER, Credentials, SCHEDULER},
    etcd::Etcd,
    port::Port,
    process::Process,
    real::{NODE_ADDRESS, SERVICE_RANGE},
    site::{Site, path_flag},
};

pub(crate) const AUDIT_LOG: &str = "audit.log";

/// Fields drop in order: clients before the servers that they use.
#[derive(Debug)]
pub(crate) struct ControlPlane {
    pub(crate) api: Api,
    pub(crate) credentials: Credentials,
    scheduler: Mutex<Option<Process>>,
    scheduler_binary: PathBuf,
    manager: Option<Process>,
    api_server: Mutex<Option<Process>>,
    api_server_command: Command,
    pub(crate) etcd: Etcd,
    _port: Port,
}

impl ControlPlane {
    pub(crate) fn start(
        site: &Site,
        binaries: &Binaries,
        options: &Builder,
    ) -> Result<Self, Error> {
        let etcd = Etcd::start(site, &binaries.etcd, options.is_large())?;
        etcd.fill(&options.contents)?;
        let port = Port::reserve()?;
        let credentials = Credentials::create(site, port.number)?;
        let mut command = site.command(&binaries.api_server);
        command
            .args(&credentials.api_server_flags)
            .arg(format!("--etcd-servers={}", etcd.url))
            .arg(format!("--secure-port={}", port.number))
            .args(api_server_flags(site, options)?);
        if let Some(gibibytes) = options.api_server_memory {
            command.env("GOGC", "off").env("GOMEMLIMIT", format!("{gibibytes}GiB"));
        }
        if let Some(network) = &site.network {
            network.publish(port.number)?;
            network.serve_kubernetes_service(port.number)?;
        }
        let mut plane = Self {
            api: credentials.api(ADMIN),
            credentials,
            scheduler: Mutex::new(None),
            scheduler_binary: binaries.scheduler.clone(),
            manager: None,
            api_server: Mutex::new(None),
            api_server_command: command,
            etcd,
            _port: port,
        };
        plane.start_api_server(site)?;
        if options.controllers {
            plane.start_controllers(site, binaries)?;
        }
        Ok(plane)
    }

    pub(crate) fn start_api_server(&self, site: &Site) -> Result<(), Error> {
        let mut server = self.api_server();
        if server.is_none() {
            *server = Some(self.spawn_api_server(site)?);
        }
        Ok(())
    }

    pub(crate) fn stop_api_server(&self) -> Result<(), Error> {
        self.api_server().take().map_or(Ok(()), |mut server| server.check())
    }

    pub(crate) fn compact(&self, site: &Site) -> Result<(), Error> {
        let mut server = self.api_server();
        // The server answers watches from a history of its own, which only a restart clears.
        let was_running = server.take().is_some();
        let compacted = self.etcd.compact();
        if was_running {
            *server = Some(self.spawn_api_server(site)?);
        }
        compacted
    }

    fn api_server(&self) -> MutexGuard<'_, Option<Process>> {
        self.api_server.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn_api_server(&self, site: &Site) -> Result<Process, Error> {
        let mut server = site.spawn("kube-apiserver", &self.api_server_command)?;
        // The built-in namespaces may appear a moment after the server calls itself ready.
        for path in ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-node-lease"]
        {
            server.wait_until(|| self.api.get(path).ok())?;
        }
        Ok(server)
    }

    fn start_controllers(&mut self, site: &Site, binaries: &Binaries) -> Result<(), Error> {
        let mut scheduler = site.spawn(
            "kube-scheduler",
            &self.controller_command(site, &binaries.scheduler, SCHEDULER)?,
        )?;
        let mut command =
            self.controller_command(site, &binaries.controller_manager, CONTROLLER_MANAGER)?;
        command.args([
            path_flag("root-ca-file", &self.credentials.authority_file),
            path_flag("service-account-private-key-file", &self.credentials.signing_key_file),
            // It creates this folder, by default under /usr.
            path_flag("flex-volume-plugin-dir", &site.dir.join("volume-plugins")),
        ]);
        // Neither a long API outage nor a starved machine may turn nodes and pods unready.
        command.arg("--node-monitor-grace-period=24h");
        let mut manager = site.spawn("kube-controller-manager", &command)?;
        manager.wait_until(|| {
            self.api.get("/api/v1/namespaces/default/serviceaccounts/default").ok()
        })?;
        scheduler.check()?;
        (self.scheduler, self.manager) = (Mutex::new(Some(scheduler)), Some(manager));
        Ok(())
    }

    pub(crate) fn configure_scheduler(&self, site: &Site, mut config: Value) -> Result<(), Error> {
        let mut scheduler = self.scheduler.lock().unwrap_or_else(PoisonError::into_inner);
        *scheduler = None;
        let kubeconfig = self.credentials.kubeconfig(site, SCHEDULER)?;
        config["clientConnection"] = json!({"kubeconfig": kubeconfig, "qps": 2000, "burst": 4000});
        let mut command = self.controller_command(site, &self.scheduler_binary, SCHEDULER)?;
        command.arg(path_flag("config", &site.write("scheduler.json", config.to_string())?));
        *scheduler = Some(site.spawn("kube-scheduler", &command)?);
        Ok(())
    }

    fn controller_command(&self, site: &Site, binary: &Path, user: &str) -> Result<Command, Error> {
        let mut command = site.command(binary);
        command.arg(path_flag("kubeconfig", &self.credentials.kubeconfig(site, user)?)).args([
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
        ]);
        Ok(command)
    }
}

fn api_server_flags(site: &Site, options: &Builder) -> Result<Vec<String>, Error> {
    let mut flags = vec![
        "--authorization-mode=RBAC".to_owned(),
        "--allow-privileged=true".to_owned(),
        "--endpoint-reconciler-type=none".to_owned(),
        "--kubelet-preferred-address-types=InternalIP".to_owned(),
        "--service-account-issuer=https://kubernetes.default.svc".to_owned(),
        format!("--service-cluster-ip-range={SERVICE_RANGE}"),
        "--bind-address=127.0.0.1".to_owned(),
        format!(
            "--advertise-address={}",
            if options.real_node { NODE_ADDRESS } else { "127.0.0.1" }
        ),
        // Both plugins make new objects wait for a controller. Only real pods need their tokens.
        if options.real_node && options.controllers {
            "--disable-admission-plugins=TaintNodesByCondition".to_owned()
        } else {
            "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount".to_owned()
        },
    ];
    if let Some(mut policy) = options.audit_policy.clone() {
        (policy["apiVersion"], policy["kind"]) = ("audit.k8s.io/v1".into(), "Policy".into());
        flags.extend([
            path_flag("audit-policy-file", &site.write("audit-policy.json", policy.to_string())?),
            path_flag("audit-log-path", &site.dir.join(AUDIT_LOG)),
            // In megabytes: never rotate.
            "--audit-log-maxsize=1000000".to_owned(),
        ]);
    }
    Ok(flags)
}
