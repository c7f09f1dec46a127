//! Files as people save them, and messages that point into them.

mod diagnostic;
mod scalar;
mod source;
mod tree;
mod yaml;

pub use diagnostic::{Diagnostic, Position, Severity};
pub(crate) use scalar::Dialect;
pub use source::{SourceError, SourceFile};
pub(crate) use tree::{Node, Path};
pub(crate) use yaml::{Piece, read_yaml};

/// Each document of a file as `kubectl apply` reads it, and each item of a list, with where it begins.
pub fn documents(
    source: &SourceFile,
) -> Result<Vec<(Position, serde_json::Value)>, Box<Diagnostic>> {
    Ok(nodes(source)?.iter().map(|node| (node.position, node.to_value())).collect())
}

/// The same as trees, which know where each of their values is.
pub(crate) fn nodes(source: &SourceFile) -> Result<Vec<Node>, Box<Diagnostic>> {
    let mut all = Vec::new();
    read_yaml(source, Dialect::Applied, &mut |piece| {
        let (Piece::Item(node) | Piece::Document(node)) = piece;
        all.push(node);
        Ok(())
    })?;
    Ok(all)
}

/// The largest file of policies. etcd itself takes no object above 1.5 MiB.
pub const POLICY_FILE_LIMIT: u64 = 8 << 20;

/// The largest snapshot. kubectl prints about 2 GiB for Kubernetes' limit of 150,000 pods.
pub const SNAPSHOT_FILE_LIMIT: u64 = 4 << 30;

/// The deepest nesting in any file. A pod with its `managedFields` reaches about 15.
pub(crate) const NESTING_LIMIT: usize = 100;
