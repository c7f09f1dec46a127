//! Image names, in the one form that runtimes list them in.
//!
//! oci-spec's parser takes an id for a name and a tag, and cannot normalise half of a pattern.

use std::fmt;

use serde::{Deserialize, Serialize};

const DEFAULT_REGISTRY: &str = "docker.io";
pub(super) const DEFAULT_TAG: &str = "latest";
pub(super) const SHA256: &str = "sha256:";

pub(crate) struct Parts<'a> {
    pub(crate) repository: &'a str,
    pub(super) tag: Option<&'a str>,
    pub(super) digest: Option<&'a str>,
}

impl<'a> Parts<'a> {
    pub(crate) fn of(name: &'a str) -> Self {
        let (rest, digest) = name.split_once('@').map_or((name, None), |(a, b)| (a, Some(b)));
        // A colon before the last slash is a registry's port.
        match rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((repository, tag)) => Self { repository, tag: Some(tag), digest },
            None => Self { repository: rest, tag: None, digest },
        }
    }
}

/// A repository's registry, if it names one, and its path.
pub(super) fn split_registry(repository: &str) -> (Option<&str>, &str) {
    match repository.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => {
            (Some(host), path)
        }
        _ => (None, repository),
    }
}

/// A repository with the registry and the folder that Docker's convention implies.
pub(super) fn qualify(repository: &str) -> String {
    let (registry, path) = split_registry(repository);
    match registry.map(str::to_ascii_lowercase).as_deref() {
        None | Some(DEFAULT_REGISTRY | "index.docker.io") => {
            let is_official = !path.contains('/') && !path.starts_with('*');
            format!("{DEFAULT_REGISTRY}/{}{path}", if is_official { "library/" } else { "" })
        }
        Some(registry) => format!("{registry}/{path}"),
    }
}

/// `ctr images import --digests`, which kind uses, names each image `import-DATE@DIGEST`.
pub(super) fn is_made_up_by_an_import(name: &str) -> bool {
    let Parts { repository, digest, .. } = Parts::of(name);
    let date = repository.trim_start_matches("docker.io/library/").strip_prefix("import-");
    let is_date = |it: &str| it.len() == 10 && it.chars().all(|c| c.is_ascii_digit() || c == '-');
    digest.is_some() && date.is_some_and(is_date)
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// What a reference stands for. Two references with one key mean one image.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(String);

impl Key {
    /// The key of a tag, a digest or an id, in any runtime's spelling.
    pub fn of(reference: &str) -> Self {
        let hex = reference.strip_prefix(SHA256).unwrap_or(reference);
        if hex.len() == 64 && is_hex(hex) {
            return Self(format!("{SHA256}{hex}"));
        }
        Self(match Parts::of(reference) {
            Parts { digest: Some(digest), .. } => digest.into(),
            Parts { repository, tag, .. } => {
                format!("{}:{}", qualify(repository), tag.unwrap_or(DEFAULT_TAG))
            }
        })
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
