pub(crate) mod admission;
pub(crate) mod command;
pub(crate) mod cri;
pub(crate) mod http;
pub(crate) mod import;
pub(crate) mod proxy;
pub(crate) mod sandbox;
pub(crate) mod server;
pub(crate) mod tls;

use std::path::{Path, PathBuf};

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub(crate) fn now() -> sexton_core::time::Time {
    std::time::SystemTime::now().into()
}
