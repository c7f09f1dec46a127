//! A CRI server of the tests' own, for CRI-O, which cannot run here, and for faults.
//!
//! It follows CRI-O: ids are bare hex, a container names its image by digest, a short name is looked
//! up in a list of registries, and removing by name only takes that tag off. Its messages are
//! numbered from the CRI's definition, and share nothing with the client's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::{BufMut, Bytes, BytesMut};
use fixtures::images::hex;
use prost::Message;
use prost::encoding::{bool, bytes as nested, string, uint64};
use serde_json::json;
use tempfile::TempDir;

pub(crate) const PAUSE: &str = "registry.test/pause:3.10";

#[derive(Clone, Default)]
pub(crate) struct Image {
    pub(crate) id: String,
    pub(crate) tags: Vec<String>,
    pub(crate) digests: Vec<String>,
    pub(crate) pinned: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Container {
    pub(crate) id: String,
    pub(crate) image: String,
    pub(crate) image_ref: String,
    pub(crate) image_id: String,
    pub(crate) volumes: Vec<String>,
}

/// What a hook makes of a call.
pub(crate) enum Answer {
    AsUsual,
    Refuse(&'static str),
    /// Agree, and do nothing.
    Lie,
    Hang,
}

type Hook = Box<dyn FnMut(&str, &str, &mut State) -> Answer + Send>;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) images: Vec<Image>,
    pub(crate) containers: Vec<Container>,
    /// Each one's pod, as `namespace/name`, and the image that its status tells of.
    pub(crate) sandboxes: Vec<(String, Option<String>)>,
    pub(crate) sandbox_image: Option<String>,
    /// Bytes of a field that Sexton does not read, added to each listed image.
    pub(crate) padding: usize,
    /// The ids of those that are OCI artifacts, which a removal finds only by name.
    pub(crate) artifacts: Vec<String>,
    /// What each `RemoveImage` named.
    pub(crate) removals: Vec<String>,
    hook: Option<Hook>,
}

/// An image as it is after a pull by this tag.
pub(crate) fn image(tag: &str) -> Image {
    let repository = tag.rsplit_once(':').unwrap().0;
    let digests = vec![format!("{repository}@sha256:{}", hex(&format!("manifest of {tag}")))];
    Image { id: hex(tag), tags: vec![tag.into()], digests, pinned: false }
}

pub(crate) struct Cri {
    state: Arc<Mutex<State>>,
    pub(crate) socket: PathBuf,
    dir: TempDir,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Cri {
    /// A runtime that holds these images and its sandbox image.
    pub(crate) fn with(tags: &[&str]) -> Self {
        let images = tags.iter().chain([&PAUSE]).map(|tag| image(tag)).collect();
        let state = State { images, sandbox_image: Some(PAUSE.into()), ..State::default() };
        let (state, dir) = (Arc::new(Mutex::new(state)), tempfile::tempdir().unwrap());
        let socket = dir.path().join("crio.sock");
        let listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (shared, (stop, stopped)) = (Arc::clone(&state), tokio::sync::oneshot::channel::<()>());
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(async move {
                let listener = tokio::net::UnixListener::from_std(listener).unwrap();
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(serve(stream, Arc::clone(&shared)));
                }
            });
            runtime.block_on(stopped).unwrap_err();
        });
        Self { state, socket, dir, _stop: stop }
    }

    pub(crate) fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Has `hook` see each call's name and subject before it is answered.
    pub(crate) fn on_call(
        &self,
        hook: impl FnMut(&str, &str, &mut State) -> Answer + Send + 'static,
    ) {
        self.state().hook = Some(Box::new(hook));
    }

    /// The first tag of each image, less the sandbox image's.
    pub(crate) fn tags(&self) -> Vec<String> {
        let state = self.state();
        state
            .images
            .iter()
            .filter_map(|it| it.tags.first().cloned())
            .filter(|it| it != PAUSE)
            .collect()
    }
}

#[derive(Message)]
struct FirstField {
    #[prost(bytes, tag = "1")]
    value: Vec<u8>,
}

async fn serve(stream: tokio::net::UnixStream, state: Arc<Mutex<State>>) -> Option<()> {
    let mut connection = h2::server::handshake(stream).await.ok()?;
    loop {
        let (request, mut respond) = connection.accept().await?.ok()?;
        let state = Arc::clone(&state);
        tokio::spawn(async move {
            let call = request.uri().path().rsplit('/').next()?.to_owned();
            let (mut body, mut frame) = (request.into_body(), Vec::new());
            while let Some(chunk) = body.data().await {
                frame.extend(chunk.ok()?);
            }
            let first =
                |bytes: &[u8]| FirstField::decode(bytes).map(|it| it.value).unwrap_or_default();
            let subject = first(&frame[5..]);
            let subject = if call.contains("Image") { first(&subject) } else { subject };
            let answer = state.lock().unwrap().answer(&call, &String::from_utf8(subject).unwrap());
            let Some(answer) = answer else { return std::future::pending().await };
            let head = http::Response::builder().header("content-type", "application/grpc");
            let mut stream = respond.send_response(head.body(()).unwrap(), false).ok()?;
            let mut trailers = http::HeaderMap::new();
            trailers.insert("grpc-status", if answer.is_ok() { 0 } else { 2 }.into());
            match answer {
                Ok(message) => {
                    let mut frame = BytesMut::from(&[0][..]);
                    frame.put_u32(message.len().try_into().unwrap());
                    frame.extend(message);
                    stream.send_data(Bytes::from(frame), false).ok()?;
                }
                Err(why) => drop(trailers.insert("grpc-message", why.parse().unwrap())),
            }
            stream.send_trailers(trailers).ok()
        });
    }
}

/// A message, built a field at a time.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn text(mut self, number: u32, text: &str) -> Self {
        string::encode(number, &text.to_owned(), &mut self.0);
        self
    }

    fn nest(mut self, number: u32, inner: &Self) -> Self {
        nested::encode(number, &inner.0, &mut self.0);
        self
    }

    fn all(number: u32, items: impl Iterator<Item = Self>) -> Self {
        items.fold(Self::default(), |fields, item| fields.nest(number, &item))
    }
}

fn one(number: u32, text: &str) -> Fields {
    Fields::default().text(number, text)
}

fn info(key: &str, field: &str, value: Option<&String>) -> Fields {
    let json: HashMap<_, _> = value.map(|value| (field, value)).into_iter().collect();
    Fields::default().nest(2, &one(1, key).text(2, &json!(json).to_string()))
}

impl State {
    fn find(&self, reference: &str) -> Option<usize> {
        let names = [reference.to_owned(), format!("registry.test/{reference}")];
        let is_named = |image: &Image| {
            image.id == reference
                || image.tags.iter().chain(&image.digests).any(|it| names.contains(it))
        };
        self.images.iter().position(is_named)
    }

    fn describe(&self, image: &Image) -> Fields {
        let fields = image.tags.iter().fold(one(1, &image.id), |fields, tag| fields.text(2, tag));
        let mut fields = image.digests.iter().fold(fields, |fields, digest| fields.text(3, digest));
        uint64::encode(4, &1_000_000, &mut fields.0);
        bool::encode(8, &image.pinned, &mut fields.0);
        fields.text(6, &"x".repeat(self.padding))
    }

    fn answer(&mut self, call: &str, subject: &str) -> Option<Result<Vec<u8>, &'static str>> {
        let mut hook = self.hook.take();
        let answer = hook.as_mut().map_or(Answer::AsUsual, |hook| hook(call, subject, self));
        self.hook = hook;
        match answer {
            Answer::AsUsual => Some(self.usual(call, subject).map(|fields| fields.0)),
            Answer::Refuse(why) => Some(Err(why)),
            Answer::Lie => Some(Ok(Vec::new())),
            Answer::Hang => None,
        }
    }

    fn usual(&mut self, call: &str, subject: &str) -> Result<Fields, &'static str> {
        Ok(match call {
            "Version" => one(2, "cri-o").text(3, "1.34.0"),
            "Status" => info("config", "sandboxImage", self.sandbox_image.as_ref()),
            "ListImages" => Fields::all(1, self.images.iter().map(|it| self.describe(it))),
            "ImageStatus" if subject.contains(' ') => return Err("invalid reference format"),
            "ImageStatus" => {
                Fields::all(1, self.find(subject).iter().map(|it| self.describe(&self.images[*it])))
            }
            "ListPodSandbox" => Fields::all(
                1,
                self.sandboxes.iter().map(|(pod, _)| {
                    let (namespace, name) = pod.split_once('/').unwrap();
                    one(1, pod).nest(2, &one(1, name).text(3, namespace))
                }),
            ),
            "PodSandboxStatus" => info(
                "info",
                "image",
                self.sandboxes.iter().find(|it| it.0 == subject).and_then(|it| it.1.as_ref()),
            ),
            "ListContainers" => Fields::all(
                1,
                self.containers.iter().map(|it| {
                    one(1, &it.id)
                        .nest(4, &one(1, &it.image))
                        .text(5, &it.image_ref)
                        .text(10, &it.image_id)
                }),
            ),
            "ContainerStatus" => {
                let volumes =
                    self.containers.iter().filter(|it| it.id == subject).flat_map(|it| &it.volumes);
                let mounts =
                    Fields::all(14, volumes.map(|it| one(1, "/data").nest(9, &one(1, it))));
                Fields::default().nest(1, &mounts)
            }
            "RemoveImage" => {
                self.removals.push(subject.into());
                if let Some(index) = self.find(subject) {
                    let image = &mut self.images[index];
                    image.tags.retain(|tag| tag != subject);
                    let goes = if self.artifacts.contains(&image.id) {
                        image.id != subject
                    } else {
                        image.id == subject || image.tags.is_empty()
                    };
                    if goes {
                        self.images.remove(index);
                    }
                }
                Fields::default()
            }
            _ => return Err("unknown call"),
        })
    }
}
