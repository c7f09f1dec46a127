//! Keeping up with the API server. A [`Feed`] lists and watches one collection, and a [`Reducer`]
//! turns its updates into changes to a store of the reader's own.

mod definition;
mod events;
mod feed;
mod follow;
mod kinds;
mod list;
mod mirror;
mod protocol;
mod reducer;

pub use definition::BUDGET_CRD;
pub(crate) use definition::lacks_the_crd;
pub(crate) use feed::{ConfigMapUpdate, Feed, METADATA_LIST, Update};
pub(crate) use follow::Progress;
pub(crate) use kinds::{WorkerJob, WorkerPod, fixed, kinds_in};
pub use mirror::Mirror;
pub(crate) use mirror::{Mirrored, Wanted};
pub(crate) use protocol::Collection;
pub(crate) use reducer::{Keyed, Reducer, Table};
