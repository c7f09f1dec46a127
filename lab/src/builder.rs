//! The choice of what a lab contains.

use serde_json::{Value, json};

use crate::{Contents, Error, Lab};

const ATTEMPTS: usize = 5;
/// More than these take half a gigabyte, which etcd stores twice.
const MOST_ENTRIES_IN_MEMORY: usize = 100_000;

/// The options of a lab that has yet to start. See [`Lab::builder`].
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate option")]
pub struct Builder {
    pub(crate) nodes: usize,
    pub(crate) controllers: bool,
    pub(crate) real_node: bool,
    pub(crate) disk_pressure: bool,
    pub(crate) oldest: bool,
    pub(crate) isolated: bool,
    pub(crate) any_node: bool,
    pub(crate) api_server_memory: Option<u32>,
    pub(crate) audit_policy: Option<Value>,
    pub(crate) contents: Contents,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            nodes: 2,
            controllers: true,
            real_node: false,
            disk_pressure: false,
            oldest: false,
            isolated: false,
            any_node: false,
            api_server_memory: None,
            audit_policy: None,
            contents: Contents::default(),
        }
    }

    /// How many simulated nodes there are, named from `node-0`. The default is 2.
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes, ..self }
    }

    /// Whether kube-controller-manager and kube-scheduler run. They do by default.
    pub fn controllers(self, controllers: bool) -> Self {
        Self { controllers, ..self }
    }

    /// Whether to add `real-0`, with a real kubelet and containerd. Needs Linux and root.
    pub fn real_node(self, real_node: bool) -> Self {
        Self { real_node, ..self }
    }

    /// Whether the real node's kubelet takes its disk for full, however much room there is.
    pub fn disk_pressure(self, disk_pressure: bool) -> Self {
        Self { disk_pressure, ..self }
    }

    /// Whether the control plane is of the oldest Kubernetes that the chart allows.
    pub fn oldest(self, oldest: bool) -> Self {
        Self { oldest, ..self }
    }

    /// Whether it runs in a network namespace of its own, for programs that listen on every
    /// interface. Needs Linux and root.
    pub fn isolated(self, isolated: bool) -> Self {
        Self { isolated, ..self }
    }

    /// Whether any Node that someone registers gets a simulated kubelet, which makes it Ready.
    pub fn any_node(self, any_node: bool) -> Self {
        Self { any_node, ..self }
    }

    /// Has the API server collect its garbage only once it takes so many GiB.
    pub fn api_server_memory(self, gibibytes: u32) -> Self {
        Self { api_server_memory: Some(gibibytes), ..self }
    }

    /// Whether to record requests for [`Lab::audit_events`].
    pub fn audit(self, audit: bool) -> Self {
        let policy = json!({
            "omitStages": ["RequestReceived"],
            "rules": [
                {
                    "level": "Request",
                    "verbs": ["delete", "deletecollection"],
                    "resources": [{"group": "", "resources": ["pods"]}],
                },
                {"level": "Request", "resources": [{"group": "", "resources": ["pods/eviction"]}]},
                {"level": "Metadata"},
            ],
        });
        Self { audit_policy: audit.then_some(policy), ..self }
    }

    /// The same by an audit Policy of one's own, less its `apiVersion` and `kind`.
    pub fn audit_policy(self, policy: Value) -> Self {
        Self { audit_policy: Some(policy), ..self }
    }

    /// Starts as a copy of the lab that these are the [`Lab::contents`] of.
    pub fn contents(self, contents: Contents) -> Self {
        Self { contents, ..self }
    }

    pub(crate) fn is_large(&self) -> bool {
        self.contents.len > MOST_ENTRIES_IN_MEMORY
    }

    /// Starts the cluster and waits until its nodes are Ready.
    pub fn start(self) -> Result<Lab, Error> {
        for _ in 1..ATTEMPTS {
            match Lab::start(&self) {
                Err(error) if lost_a_port(&error) => {}
                outcome => return outcome,
            }
        }
        Lab::start(&self)
    }
}

/// Labs respect each other's reservations, but any other program may take a port first.
fn lost_a_port(error: &Error) -> bool {
    match error {
        Error::Process { log, .. } => log.contains("address already in use"),
        Error::Io { source, .. } => source.kind() == std::io::ErrorKind::AddrInUse,
        _ => false,
    }
}
