//! The network namespace that holds a cluster with a real node, and the ways into it.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    process::Command,
    sync::{Mutex, PoisonError},
    thread::{self, JoinHandle},
};

use crate::{
    error::{Doing, Error},
    process::Process,
    site::Site,
};

pub(crate) const NODE_ADDRESS: &str = "192.0.2.1";
pub(crate) const SERVICE_RANGE: &str = "10.96.0.0/16";
/// The first of the range, which Kubernetes gives to its own Service.
pub(crate) const SERVICE_ADDRESS: &str = "10.96.0.1";
pub(super) const POD_RANGE: &str = "10.88.0.0/16";

/// A namespace with no route out. It has no name, so it vanishes with its last process.
#[derive(Debug)]
pub(crate) struct Network {
    forwarders: Mutex<Vec<Forwarder>>,
    holder: Process,
}

impl Network {
    pub(crate) fn create(site: &Site) -> Result<Self, Error> {
        // A bridge with no ports serves as a dummy interface, and CNI needs that driver anyway.
        let script = format!(
            r#"set -e
            ip link set lo up
            ip link add node0 type bridge
            ip address add {NODE_ADDRESS}/24 dev node0
            ip address add {SERVICE_ADDRESS}/32 dev node0
            ip link set node0 up
            : >"$0"
            exec sleep 2147483647"#
        );
        let ready = site.dir.join("network.ready");
        let mut command = Command::new("unshare");
        command.args(["--net", "/bin/sh", "-c", &script]).arg(&ready);
        let mut holder = site.spawn("network", &command)?;
        holder.wait_until(|| ready.exists().then_some(()))?;
        Ok(Self { forwarders: Mutex::default(), holder })
    }

    /// nsenter becomes the program, so the child's id is the program's own.
    pub(crate) fn command(&self, program: &OsStr) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.path())).arg("--").arg(program);
        command
    }

    /// Makes a loopback port inside answer under the same number outside, so that one kubeconfig
    /// works in both places.
    pub(crate) fn publish(&self, port: u16) -> Result<(), Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        self.inside(|| self.forward(listener?, port)).doing(format!("publish port {port}"))
    }

    /// Stands in for kube-proxy for the one Service that pods need to reach the API server.
    pub(crate) fn serve_kubernetes_service(&self, port: u16) -> Result<(), Error> {
        self.inside(|| self.forward(TcpListener::bind((SERVICE_ADDRESS, 443))?, port))
            .doing("serve the kubernetes Service")
    }

    /// Runs `work` on a thread in the namespace. Its sockets and threads stay there.
    fn inside(&self, work: impl FnOnce() -> io::Result<()> + Send) -> io::Result<()> {
        let namespace = File::open(self.path())?;
        thread::scope(|scope| scope.spawn(|| enter(&namespace).and_then(|()| work())).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn forward(&self, listener: TcpListener, port: u16) -> io::Result<()> {
        let forwarder = Forwarder::start(listener, port)?;
        self.forwarders.lock().unwrap_or_else(PoisonError::into_inner).push(forwarder);
        Ok(())
    }

    fn path(&self) -> String {
        format!("/proc/{}/ns/net", self.holder.id())
    }
}

#[cfg(target_os = "linux")]
fn enter(namespace: &File) -> io::Result<()> {
    use std::os::fd::AsFd;

    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
    Ok(move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?)
}

#[cfg(not(target_os = "linux"))]
fn enter(_: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Relays a listener's connections to a loopback port in the namespace where it was started.
#[derive(Debug)]
struct Forwarder {
    listener: TcpListener,
    acceptor: Option<JoinHandle<()>>,
}

impl Forwarder {
    fn start(listener: TcpListener, port: u16) -> io::Result<Self> {
        let accepting = listener.try_clone()?;
        let acceptor = thread::Builder::new().name("lab-forward".to_owned()).spawn(move || {
            for client in accepting.incoming() {
                match client {
                    // If the server is down, the client sees its connection close.
                    Ok(client) => drop(thread::Builder::new().spawn(move || relay(&client, port))),
                    // The listener was shut down.
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                    Err(_) => thread::yield_now(),
                }
            }
        })?;
        Ok(Self { listener, acceptor: Some(acceptor) })
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        // Unlike closing the listener, this wakes the thread that is waiting on it.
        if rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both).is_ok() {
            let _ = self.acceptor.take().map(JoinHandle::join);
        }
    }
}

fn relay(client: &TcpStream, port: u16) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    // HTTP has no use for half-open connections, so the end of one direction ends both.
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(client, &server));
        pump(&server, client);
    });
    Ok(())
}
