//! What a node's runtime holds, and what uses it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Key;
use super::name::{Parts, is_made_up_by_an_import, split_registry};

/// One image on a node. Removing it removes all of its names.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Image {
    /// As the runtime spells it: containerd with `sha256:`, CRI-O without.
    pub id: String,
    /// Each `repository:tag`.
    pub tags: Vec<String>,
    /// Each `repository@digest`.
    pub digests: Vec<String>,
    /// Bytes, as the runtime counts them.
    pub size: u64,
    /// The runtime asks that it be left alone.
    pub pinned: bool,
}

impl Image {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tags.iter().chain(&self.digests).map(String::as_str)
    }

    /// The name that people know it by, or else its id.
    pub fn title(&self) -> &str {
        self.names().next().unwrap_or(&self.id)
    }

    /// The digests by which a registry has it. A pull records one, and an import or a build does
    /// not, apart from those that containerd makes up and those under `localhost/`.
    pub fn pulled_digests(&self) -> impl Iterator<Item = &str> {
        let is_real = |it: &&str| !it.starts_with("localhost/") && !is_made_up_by_an_import(it);
        self.digests.iter().map(String::as_str).filter(is_real)
    }

    /// A name that a pod could use and that no pull gave it, so that no pull may bring it back.
    /// An image with no name is what a later one has replaced, and has none.
    pub(super) fn local_name(&self) -> Option<&str> {
        self.names().filter(|name| !is_made_up_by_an_import(name)).find(|name| {
            let repository = Parts::of(name).repository;
            !self.pulled_digests().any(|it| Parts::of(it).repository == repository)
        })
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        self.names().chain([self.id.as_str()]).map(Key::of)
    }

    /// Its keys, and those of the short names that a runtime may have completed to its tags.
    pub(super) fn aliases(&self) -> impl Iterator<Item = Key> {
        self.keys().chain(self.tags.iter().map(|tag| Key::of(split_registry(tag).1)))
    }

    pub(super) fn has(&self, key: &Key) -> bool {
        self.keys().any(|own| own == *key)
    }
}

/// Something that needs an image. Each holds the name of the pod or the container.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum User {
    Container(String),
    Volume(String),
    Pod(String),
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Container(name) => write!(f, "the container {name} uses it"),
            Self::Volume(name) => write!(f, "the container {name} mounts it as a volume"),
            Self::Pod(name) => write!(f, "the pod {name} is bound to this node and names it"),
        }
    }
}

/// A node's images, and all that has been seen to need one.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    pub images: Vec<Image>,
    users: BTreeMap<Key, User>,
    /// The uses whose references the runtime would not resolve.
    unresolved: BTreeMap<Key, User>,
    sandbox_images: BTreeSet<Key>,
}

impl Inventory {
    /// Notes a use of whatever `reference` names. The first user to be noted is the one shown.
    pub fn note_use(&mut self, reference: &str, user: impl FnOnce() -> User) {
        if !reference.is_empty() {
            self.users.entry(Key::of(reference)).or_insert_with(user);
        }
    }

    /// Notes a use of any image that a runtime might take `reference` for.
    pub fn note_unresolved_use(&mut self, reference: &str, user: User) {
        self.unresolved.entry(Key::of(reference)).or_insert(user);
    }

    /// Notes that sandboxes are made from whatever `reference` names.
    pub fn note_sandbox_image(&mut self, reference: &str) {
        self.sandbox_images.extend((!reference.is_empty()).then(|| Key::of(reference)));
    }

    pub(super) fn user_of(&self, image: &Image) -> Option<&User> {
        // By id first, which is how containers name an image.
        let by_id = self.users.get(&Key::of(&image.id));
        by_id
            .or_else(|| image.keys().find_map(|key| self.users.get(&key)))
            .or_else(|| image.aliases().find_map(|key| self.unresolved.get(&key)))
    }

    pub(super) fn is_sandbox_image(&self, image: &Image) -> bool {
        image.keys().any(|key| self.sandbox_images.contains(&key))
    }

    /// Whether anything has said which image sandboxes are made from.
    pub fn knows_sandbox_image(&self) -> bool {
        !self.sandbox_images.is_empty()
    }
}
