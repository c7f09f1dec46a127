//! The fields of `runtime.v1` that Sexton reads, by their numbers. The rest is skipped unparsed.
//!
//! k8s-cri has them all, but needs `protoc` to build.

use std::collections::HashMap;

use prost::Message;

#[derive(Message)]
pub(super) struct Empty {}

#[derive(Message)]
pub(super) struct VersionReply {
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(string, tag = "3")]
    pub(super) version: String,
}

#[derive(Message)]
pub(super) struct StatusRequest {
    #[prost(bool, tag = "1")]
    pub(super) verbose: bool,
}

/// Asks after one container or one sandbox.
#[derive(Message)]
pub(super) struct ById {
    #[prost(string, tag = "1")]
    pub(super) id: String,
    #[prost(bool, tag = "2")]
    pub(super) verbose: bool,
}

/// The verbose part of the runtime's status, or of a sandbox's. Each value is JSON.
#[derive(Message)]
pub(super) struct Info {
    #[prost(map = "string, string", tag = "2")]
    pub(super) info: HashMap<String, String>,
}

#[derive(Message)]
pub(super) struct ImageSpec {
    #[prost(string, tag = "1")]
    pub(super) image: String,
}

#[derive(Message)]
pub(super) struct ImageRequest {
    #[prost(message, optional, tag = "1")]
    pub(super) image: Option<ImageSpec>,
}

#[derive(Message)]
pub(super) struct Image {
    #[prost(string, tag = "1")]
    pub(super) id: String,
    #[prost(string, repeated, tag = "2")]
    pub(super) tags: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub(super) digests: Vec<String>,
    #[prost(uint64, tag = "4")]
    pub(super) size: u64,
    #[prost(bool, tag = "8")]
    pub(super) pinned: bool,
}

#[derive(Message)]
pub(super) struct Images {
    #[prost(message, repeated, tag = "1")]
    pub(super) images: Vec<Image>,
}

#[derive(Message)]
pub(super) struct ImageStatusReply {
    #[prost(message, optional, tag = "1")]
    pub(super) image: Option<Image>,
}

/// A container's or a sandbox's. Only a sandbox has the namespace.
#[derive(Message)]
pub(super) struct Metadata {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(string, tag = "3")]
    pub(super) namespace: String,
}

#[derive(Message)]
pub(super) struct Container {
    #[prost(string, tag = "1")]
    pub(super) id: String,
    #[prost(string, tag = "2")]
    pub(super) sandbox: String,
    #[prost(message, optional, tag = "3")]
    pub(super) metadata: Option<Metadata>,
    #[prost(message, optional, tag = "4")]
    pub(super) image: Option<ImageSpec>,
    #[prost(string, tag = "5")]
    pub(super) image_ref: String,
    #[prost(string, tag = "10")]
    pub(super) image_id: String,
}

#[derive(Message)]
pub(super) struct Containers {
    #[prost(message, repeated, tag = "1")]
    pub(super) containers: Vec<Container>,
}

#[derive(Message)]
pub(super) struct Mount {
    #[prost(message, optional, tag = "9")]
    pub(super) image: Option<ImageSpec>,
}

#[derive(Message)]
pub(super) struct ContainerStatus {
    #[prost(message, repeated, tag = "14")]
    pub(super) mounts: Vec<Mount>,
}

#[derive(Message)]
pub(super) struct ContainerStatusReply {
    #[prost(message, optional, tag = "1")]
    pub(super) status: Option<ContainerStatus>,
}

#[derive(Message)]
pub(super) struct Sandbox {
    #[prost(string, tag = "1")]
    pub(super) id: String,
    #[prost(message, optional, tag = "2")]
    pub(super) metadata: Option<Metadata>,
    /// 0 is ready.
    #[prost(int32, tag = "3")]
    pub(super) state: i32,
}

#[derive(Message)]
pub(super) struct Sandboxes {
    #[prost(message, repeated, tag = "1")]
    pub(super) sandboxes: Vec<Sandbox>,
}
