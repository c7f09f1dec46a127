//! Kubernetes' protobuf, which costs the API server about half of what JSON does.
//!
//! A `schema` gives field numbers their JSON names, and `de` offers the fields to serde under those.
//! So one set of types reads both encodings. prost would need a second set, with a second way to
//! each record, and cannot read a list that has only partly arrived.

mod de;
mod envelope;
mod fields;
mod list;
pub(super) mod schema;

pub(super) use de::read;
pub use envelope::{Frame, next_frame, status_as_json};
pub use list::{ListMetadata, ListReader};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

/// The largest object that is waited for. etcd takes 1.5 MiB unless it is told otherwise.
const LARGEST_OBJECT: usize = 64 << 20;

/// Why some bytes are not what the API server sends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("this is not Kubernetes' protobuf: {0}")]
pub struct Malformed(&'static str);

const CUT_SHORT: Malformed = Malformed("it is cut short");
const TOO_LARGE: Malformed = Malformed("an object is over the limit of 64 MiB");
