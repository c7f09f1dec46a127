//! A running cluster.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    Api, Archive, Builder, Contents,
    api::text,
    binaries::{binaries, oldest_binaries},
    control_plane::{AUDIT_LOG, ControlPlane},
    credentials::{ADMIN, KUBELET, random_hex},
    error::{Doing, Error},
    process::tail,
    real::{Network, Prerequisites, RealNode},
    simulated::Kubelets,
    site::Site,
    wait_for,
};

const TOKEN_SECONDS: u32 = 30 * 24 * 60 * 60;

/// A running cluster. Dropping it ends its processes and removes its files.
#[derive(Debug)]
pub struct Lab {
    kubeconfig: PathBuf,
    kubectl: PathBuf,
    // These drop in order, each before what it depends on.
    _kubelets: Kubelets,
    real_node: Option<RealNode>,
    control_plane: ControlPlane,
    site: Site,
}

impl Lab {
    /// Options for a new lab: two simulated nodes and the controllers, unless changed.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// A lab of three nodes that the threads of this process share. It stops with its last user.
    pub fn shared() -> Result<Arc<Self>, Error> {
        static SHARED: Mutex<Weak<Lab>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lab) = shared.upgrade() {
            return Ok(lab);
        }
        let lab = Arc::new(Self::builder().nodes(3).start()?);
        *shared = Arc::downgrade(&lab);
        Ok(lab)
    }

    pub(crate) fn start(options: &Builder) -> Result<Self, Error> {
        let prerequisites = options.real_node.then(Prerequisites::find).transpose()?;
        let binaries = if options.oldest { oldest_binaries()? } else { binaries()? };
        let mut site = Site::create(options.is_large())?;
        if options.real_node || options.isolated {
            site.network = Some(Network::create(&site)?);
        }
        let control_plane = ControlPlane::start(&site, &binaries, options)?;
        let credentials = &control_plane.credentials;
        let kubelets = Kubelets::start(&credentials.api(KUBELET), options.nodes, options.any_node)?;
        let real_node = prerequisites
            .map(|found| RealNode::start(&site, credentials, &found, options.disk_pressure))
            .transpose()?;
        Ok(Self {
            kubeconfig: credentials.kubeconfig(&site, ADMIN)?,
            kubectl: binaries.kubectl,
            _kubelets: kubelets,
            real_node,
            control_plane,
            site,
        })
    }

    /// A client with every permission, known to the server as `lab-admin`.
    pub fn api(&self) -> &Api {
        &self.control_plane.api
    }

    /// A kubeconfig with every permission.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The lab's folder. It holds each server's log, and goes with the lab.
    pub fn dir(&self) -> &Path {
        &self.site.dir
    }

    /// The socket of the real node's containerd, if the lab has one.
    pub fn containerd_socket(&self) -> Option<&Path> {
        self.real_node.as_ref().map(RealNode::socket)
    }

    /// Runs `ctr` on the real node's images and containers, and gives what it prints.
    pub fn ctr(&self, args: &[&str]) -> Result<String, Error> {
        let socket = self.containerd_socket().ok_or_else(|| Error::Needs("a real node".into()))?;
        let mut command = self.command("ctr");
        command.arg("--address").arg(socket).args(["--namespace", "k8s.io"]).args(args);
        let output = command.output().doing("run ctr")?;
        if !output.status.success() {
            let (problem, log) = (format!("failed ({})", output.status), tail(&output.stderr));
            return Err(Error::Process { name: "ctr".into(), problem, log });
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Puts an image on the real node, and waits until the CRI has it.
    pub fn load_image(&self, Archive { id, bytes }: &Archive) -> Result<(), Error> {
        let file = self.site.write(&format!("image-{}.tar", random_hex::<4>()?), bytes)?;
        self.ctr(&["images", "import", &file.to_string_lossy()])?;
        fs::remove_file(file).doing("remove an image's archive")?;
        // The CRI plugin hears of an import later, and then adds the id as a name.
        wait_for("the CRI to list an image", Duration::from_mins(1), || {
            self.ctr(&["images", "list", "--quiet"]).ok()?.contains(id).then_some(())
        })
    }

    /// A command with `KUBECONFIG` set, in the lab's network namespace if it has one.
    ///
    /// The child's id is the program's own. Pass it to [`Self::adopt`] to end it with the lab.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.site.command(program);
        // Some clients would send even loopback requests to a proxy.
        for proxy in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
            command.env_remove(proxy);
        }
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.dir().join("cache"));
        command
    }

    /// [`Self::command`] for kubectl.
    pub fn kubectl(&self) -> Command {
        self.command(&self.kubectl)
    }

    /// A kubeconfig that acts as a ServiceAccount, which is created if missing.
    ///
    /// The namespace must exist, and becomes the kubeconfig's default.
    pub fn service_account_kubeconfig(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<PathBuf, Error> {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        match self.api().post(&accounts, &json!({"metadata": {"name": name}})) {
            Ok(_) | Err(Error::Status { code: 409, .. }) => {}
            Err(error) => return Err(error),
        }
        let request = json!({"spec": {"expirationSeconds": TOKEN_SECONDS}});
        let granted = self.api().post(&format!("{accounts}/{name}/token"), &request)?;
        let token = text(&granted, "/status/token")?;
        // A file for each call, because another thread's program may be reading the last one.
        let file = format!("{namespace}.{name}.{}", random_hex::<4>()?);
        self.control_plane.credentials.token_kubeconfig(&self.site, &file, namespace, token)
    }

    /// Kills the API server, as a crash would. Fails only if it had already died by itself.
    pub fn stop_api_server(&self) -> Result<(), Error> {
        self.control_plane.stop_api_server()
    }

    /// Starts a stopped API server with the same port and certificates, and waits for it.
    pub fn start_api_server(&self) -> Result<(), Error> {
        self.control_plane.start_api_server(&self.site)
    }

    /// Starts the scheduler anew with this KubeSchedulerConfiguration, to which its credentials are added.
    pub fn configure_scheduler(&self, config: Value) -> Result<(), Error> {
        self.control_plane.configure_scheduler(&self.site, config)
    }

    /// Compacts etcd, so that a watch from any earlier resource version gets 410.
    ///
    /// A running API server is restarted, since it would serve such watches from its own cache.
    pub fn compact(&self) -> Result<(), Error> {
        self.control_plane.compact(&self.site)
    }

    /// Every object as it is now, for another lab to start from.
    pub fn contents(&self) -> Result<Contents, Error> {
        self.control_plane.etcd.contents()
    }

    /// The file of audit events, one to a line.
    pub fn audit_log(&self) -> PathBuf {
        self.dir().join(AUDIT_LOG)
    }

    /// The audit events so far, oldest first. Pod deletions and evictions have a `requestObject`.
    ///
    /// An event may be written just after its response arrives.
    pub fn audit_events(&self) -> Result<Vec<Value>, Error> {
        let log =
            fs::read(self.audit_log()).doing("read the audit log, which needs `audit(true)`")?;
        // A line is incomplete while it is being written, or if the server was killed then.
        let lines = log.split(|&byte| byte == b'\n');
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Has the process killed when the lab ends, however it ends.
    pub fn adopt(&self, pid: u32) {
        self.site.watchdog.adopt(pid);
    }
}
