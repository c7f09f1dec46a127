//! A client for the few calls of the Container Runtime Interface that Sexton makes.

mod detect;
mod messages;
mod survey;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use http::uri::PathAndQuery;
use sexton_core::image::Image;
use sexton_core::text::shorten;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Code, Request};
use tonic_prost::ProstCodec;

use self::messages::{Empty, ImageRequest, ImageSpec, ImageStatusReply, Images, VersionReply};
pub(crate) use self::survey::RuntimeReader;

/// As much as the kubelet accepts. tonic's own limit is 4 MiB.
const LONGEST_REPLY: usize = 16 << 20;
/// A runtime that is there at all says its version at once.
const GREETING_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a socket: write unix:///PATH")]
pub struct EndpointError(String);

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let path = text.strip_prefix("unix://").unwrap_or(text);
        // Scanners run in another folder.
        let absolute = std::path::absolute(path).ok().filter(|_| !path.contains("://"));
        let absolute = absolute.and_then(|it| it.into_os_string().into_string().ok());
        absolute.map(Self).ok_or_else(|| EndpointError(shorten(text)))
    }
}

impl Endpoint {
    pub(crate) fn path(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unix://{}", self.0)
    }
}

/// Why the runtime did not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error("cannot connect to {endpoint}: {cause}")]
    Connect { endpoint: Endpoint, cause: String },
    #[error("{endpoint} does not speak CRI v1: {cause}")]
    NotCri { endpoint: Endpoint, cause: String },
    #[error("{endpoint} gave no answer to {call}: {cause}")]
    NoAnswer { endpoint: Endpoint, call: &'static str, cause: String },
    #[error("{endpoint} refused {call}: {message}")]
    Refused { endpoint: Endpoint, call: &'static str, message: String, is_absent: bool },
    #[error("found no container runtime: {0}; pass --runtime-endpoint")]
    NoneFound(String),
    #[error("found several container runtimes, at {0}; choose one with --runtime-endpoint")]
    Several(String),
}

impl RuntimeError {
    fn is_absent(&self) -> bool {
        matches!(self, Self::Refused { is_absent: true, .. })
    }
}

#[derive(Debug, Clone)]
pub struct Runtime {
    grpc: Grpc<Channel>,
    deadline: Duration,
    pub endpoint: Endpoint,
    /// What it calls itself: `containerd` or `cri-o`.
    pub name: String,
    pub version: String,
}

fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |it| it.source()).last().unwrap_or(error).to_string()
}

impl Runtime {
    /// Connects, and checks that the socket speaks CRI. Each call then has this `deadline`.
    pub async fn connect(endpoint: &Endpoint, deadline: Duration) -> Result<Self, RuntimeError> {
        let unreachable = |error: &dyn std::error::Error| RuntimeError::Connect {
            endpoint: endpoint.clone(),
            cause: root_cause(error),
        };
        // tonic's own error would not tell a missing socket from one that speaks something else.
        tokio::net::UnixStream::connect(endpoint.path()).await.map_err(|it| unreachable(&it))?;
        let channel = tonic::transport::Endpoint::from_shared(endpoint.to_string());
        let channel = channel.map_err(|error| unreachable(&error))?;
        let greeter = Self {
            grpc: Grpc::new(channel.connect_lazy()).max_decoding_message_size(LONGEST_REPLY),
            deadline: deadline.min(GREETING_DEADLINE),
            endpoint: endpoint.clone(),
            name: String::new(),
            version: String::new(),
        };
        match greeter.call("/runtime.v1.RuntimeService/Version", Empty {}).await {
            Ok(VersionReply { name, version }) => Ok(Self { deadline, name, version, ..greeter }),
            Err(
                RuntimeError::NoAnswer { cause, .. } | RuntimeError::Refused { message: cause, .. },
            ) => Err(RuntimeError::NotCri { endpoint: endpoint.clone(), cause }),
            Err(other) => Err(other),
        }
    }

    async fn call<Q, R>(&self, path: &'static str, request: Q) -> Result<R, RuntimeError>
    where
        Q: prost::Message + 'static,
        R: prost::Message + Default + 'static,
    {
        let (endpoint, call) = (self.endpoint.clone(), path.rsplit('/').next().unwrap_or(path));
        let mut grpc = self.grpc.clone();
        let mut request = Request::new(request);
        // The runtime is told too, so that nothing takes effect long after Sexton has given up.
        request.set_timeout(self.deadline.min(Duration::from_hours(24)));
        let exchange = async {
            grpc.ready().await.map_err(|error| tonic::Status::from_error(error.into()))?;
            grpc.unary(request, PathAndQuery::from_static(path), ProstCodec::default()).await
        };
        let too_late = || format!("nothing came in {:?}", self.deadline);
        let cause = match tokio::time::timeout(self.deadline, exchange).await {
            Ok(Ok(reply)) => return Ok(reply.into_inner()),
            Err(_) => too_late(),
            Ok(Err(status)) => match (status.code(), std::error::Error::source(&status)) {
                (Code::DeadlineExceeded | Code::Cancelled, _) => too_late(),
                (Code::OutOfRange, _) => format!("the reply is too large: {}", status.message()),
                (_, Some(source)) => root_cause(source),
                (code, None) => {
                    let (message, is_absent) = (status.message().into(), code == Code::NotFound);
                    return Err(RuntimeError::Refused { endpoint, call, message, is_absent });
                }
            },
        };
        Err(RuntimeError::NoAnswer { endpoint, call, cause })
    }

    pub(crate) async fn images(&self) -> Result<Vec<Image>, RuntimeError> {
        let Images { images } = self.call("/runtime.v1.ImageService/ListImages", Empty {}).await?;
        // The empty id would be no way to name an image for removal.
        Ok(images.into_iter().filter(|it| !it.id.is_empty()).map(Image::from).collect())
    }

    /// The image that the runtime takes a reference for, if it has one.
    pub(crate) async fn image(&self, reference: &str) -> Result<Option<Image>, RuntimeError> {
        match self.call("/runtime.v1.ImageService/ImageStatus", naming(reference)).await {
            Ok(ImageStatusReply { image }) => Ok(image.map(Image::from)),
            Err(error) if error.is_absent() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Removes an image, and gives what the runtime still has under its id.
    ///
    /// It goes by id, since by name CRI-O would only take one tag off. But CRI-O also lists OCI
    /// artifacts, which it finds only by name, and for whose ids it reports success all the same.
    pub(crate) async fn remove(&self, image: &Image) -> Result<Option<Image>, RuntimeError> {
        let left = async || Ok(self.image(&image.id).await?.filter(|it| it.id == image.id));
        self.remove_by(&image.id).await?;
        let mut survivor = left().await?;
        // A tag could have moved on to another image, and a digest cannot.
        for digest in image.digests.iter().filter(|_| self.name == "cri-o") {
            if survivor.is_some() && self.image(digest).await?.is_some_and(|it| it.id == image.id) {
                self.remove_by(digest).await?;
                survivor = left().await?;
            }
        }
        Ok(survivor)
    }

    /// The only call in Sexton that removes an image.
    async fn remove_by(&self, reference: &str) -> Result<(), RuntimeError> {
        match self.call("/runtime.v1.ImageService/RemoveImage", naming(reference)).await {
            Ok(Empty {}) => Ok(()),
            Err(error) if error.is_absent() => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn naming(reference: &str) -> ImageRequest {
    ImageRequest { image: Some(ImageSpec { image: reference.into() }) }
}

impl From<messages::Image> for Image {
    fn from(messages::Image { id, mut tags, mut digests, size, pinned }: messages::Image) -> Self {
        for names in [&mut tags, &mut digests] {
            // Docker's way of saying that there is none.
            names.retain(|name| !name.contains("<none>"));
            names.sort();
        }
        Self { id, tags, digests, size, pinned }
    }
}
