/// Which part of a cluster a command looks at, and where it finds Sexton's state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct View {
    /// The one namespace whose pods are looked at, or else all.
    pub namespace: Option<String>,
    /// Nothing outside that namespace is needed: no cluster-wide policy, and no right to read nodes.
    pub namespace_only: bool,
    /// Where the ledger and the clocks are.
    pub state_namespace: String,
    /// Where image workers run.
    pub worker_namespace: String,
}

impl View {
    /// Whether the pods of `namespace` are looked at.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|only| only == namespace)
    }
}
