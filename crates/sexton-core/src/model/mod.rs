//! The cluster as the planner sees it: each object cut down to what decisions need.
//!
//! A [`Pod`] names its controlling owner, an [`Owner`] may name its own, and the top of that
//! chain is the pod's [`Workload`]. [`Cluster`] holds them all and indexes pods by owner.

pub mod autoscaler;
mod cluster;
pub mod interruption;
mod local_volume;
pub mod marks;
mod metadata;
mod metrics;
mod needs;
mod node;
mod object;
mod owner;
mod owners;
mod pdb;
mod pod;
mod pool;
pub mod reboot;
mod resources;
mod role;
mod selector;
mod selector_index;
mod status_word;
pub mod taken;
mod traits;

pub use cluster::Cluster;
pub use local_volume::{LocalVolume, LocalVolumeKind};
pub use metadata::{Annotations, Labels, Meta, Projection, Withheld, annotation};
pub use metrics::{Metrics, Sample};
pub use needs::{HostPort, Needs, NodeTerm, NodeTest, PodTerm, Preferences, Spread};
pub(crate) use node::HOSTNAME_LABEL;
pub use node::{Effect, Node, NodeImage, Taint, Toleration};
pub use object::{Coverage, Object, Resource};
pub use owner::{Owner, OwnerKind, OwnerRef, Rollout, Workload};
pub use pdb::Pdb;
pub use pod::{
    Condition, ConditionStatus, Container, ContainerRole, ContainerState, Phase, Pod, PodKey,
    Termination, WORKER_LABEL,
};
pub use pool::Pool;
pub use resources::Resources;
pub use selector::{Requirement, Selector};
pub(crate) use selector_index::SelectorIndex;
pub use status_word::{StatusWord, WordSource};
pub use traits::{Trait, Traits};
