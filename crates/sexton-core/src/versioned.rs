//! The envelope of every JSON format that Sexton stores.

use serde::{Deserialize, Serialize};

/// Something stored, with its format's version beside its own fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct Versioned<T> {
    pub version: u32,
    #[serde(flatten)]
    pub content: T,
}

/// Only the version, which says whether the rest can be read.
#[derive(Debug, Deserialize)]
pub struct Header {
    pub version: u32,
}
