/// Which part of a cluster a command looks at, and where it finds Sexton's state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct View {
    /// The one namespace whose pods are looked at, or else all.
    pub namespace: Option<String>,
    pub namespace_only: bool,
    /// It also does without the budgets, keeps and pause of the cluster that it has no right to read.
    pub stands_alone: bool,
    pub state_namespace: String,
    pub worker_namespace: String,
}

impl View {
    /// Whether it removes nothing without the right to read the cluster's pause.
    pub(crate) fn needs_the_clusters_pause(&self) -> bool {
        self.namespace_only && !self.stands_alone
    }

    /// Whether the pods of `namespace` are looked at.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|only| only == namespace)
    }
}
