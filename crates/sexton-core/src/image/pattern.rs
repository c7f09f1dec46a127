//! The entries of `names` and `keep`.
//!
//! Where an entry can be read in two ways, `names` takes the narrower and `keep` takes both.

use std::str::FromStr;

use wildmatch::WildMatch;

use super::name::{DEFAULT_TAG, Parts, SHA256, is_hex, qualify, split_registry};
use super::{Image, Key};
use crate::text::shorten;

/// As short as Docker prints an id.
const SHORTEST_ID: usize = 12;

/// A name, a digest or an id, or a pattern for names.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    text: String,
    form: Form,
}

#[derive(Debug, Clone, PartialEq)]
enum Form {
    Everything,
    /// The start of an id or a manifest's digest.
    Hash(String),
    Named {
        repository: WildMatch,
        version: Version,
        /// The repository and the whole text, with nothing implied.
        as_written: [WildMatch; 2],
    },
}

#[derive(Debug, Clone, PartialEq)]
enum Version {
    Unstated,
    Any,
    Tag(WildMatch),
    Digest(WildMatch),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an image's name: {cause}")]
pub struct PatternError {
    text: String,
    cause: &'static str,
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let form = form(text).map_err(|cause| PatternError { text: shorten(text), cause })?;
        Ok(Self { text: text.into(), form })
    }
}

fn form(text: &str) -> Result<Form, &'static str> {
    let hex = text.strip_prefix(SHA256).unwrap_or(text);
    if (SHORTEST_ID..=64).contains(&hex.len()) && is_hex(hex) {
        return Ok(Form::Hash(format!("{SHA256}{hex}")));
    }
    if text.starts_with(SHA256) {
        return Err("an id has 12 to 64 lower-case hexadecimal digits");
    }
    if text == "*" {
        return Ok(Form::Everything);
    }
    let Parts { repository, tag, digest } = Parts::of(text);
    check_repository(repository)?;
    let is_tag = |c: char| c.is_ascii_alphanumeric() || "_.-*?".contains(c);
    let version = match (tag, digest) {
        (Some(tag), _) if tag.is_empty() || !tag.chars().all(is_tag) => {
            return Err("a tag has letters, digits, dots, dashes and underscores");
        }
        (_, Some("*" | "sha256:*")) if tag.is_none() => Version::Digest(WildMatch::new("*")),
        (_, Some(digest)) => match digest.strip_prefix(SHA256) {
            Some(hex) if hex.len() == 64 && is_hex(hex) => Version::Digest(WildMatch::new(digest)),
            _ => return Err("a digest is sha256: and 64 lower-case hexadecimal digits"),
        },
        (Some("*"), None) => Version::Any,
        (Some(tag), None) => Version::Tag(WildMatch::new(tag)),
        (None, None) if repository.ends_with('*') => Version::Any,
        (None, None) => Version::Unstated,
    };
    let full =
        if repository.starts_with('*') { repository.to_lowercase() } else { qualify(repository) };
    let as_written = [&repository.to_lowercase(), text].map(WildMatch::new);
    Ok(Form::Named { repository: WildMatch::new(&full), version, as_written })
}

fn check_repository(repository: &str) -> Result<(), &'static str> {
    let (registry, path) = split_registry(repository);
    let is_host = |c: char| c.is_ascii_alphanumeric() || ".-:[]*?".contains(c);
    let is_path = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/*?".contains(c);
    if repository.contains("://") {
        Err("leave out the scheme")
    } else if repository.split('/').any(str::is_empty) {
        Err("a part of it is empty; for all that is under a path, end it with /*")
    } else if !registry.unwrap_or_default().chars().all(is_host) || !path.chars().all(is_path) {
        Err("write one name to an entry, in lower case, with * and ? as the only wildcards")
    } else {
        Ok(())
    }
}

impl Pattern {
    /// Whether it names a repository and no version, which a rule takes for `latest`.
    pub fn lacks_a_tag(&self) -> bool {
        matches!(self.form, Form::Named { version: Version::Unstated, .. })
    }

    /// Whether it spells out an id, or the last part of a repository's name. `registry.example/*`
    /// only says where to look, and its author may not know what is there.
    pub(super) fn is_explicit(&self) -> bool {
        let repository = Parts::of(&self.text).repository;
        !repository.rsplit('/').next().unwrap_or(repository).contains(['*', '?'])
    }

    /// Whether, in a rule, it matches the image.
    pub fn selects(&self, image: &Image) -> bool {
        match &self.form {
            Form::Everything => true,
            Form::Hash(start) => {
                let mut hashes = image.digests.iter().chain([&image.id]);
                hashes.any(|name| Key::of(name).as_str().starts_with(start))
            }
            Form::Named { repository, version, .. } => image.names().any(|name| {
                let name = Parts::of(name);
                repository.matches(&qualify(name.repository)) && version.matches(&name)
            }),
        }
    }

    /// Whether, in `keep`, it matches the image.
    pub fn protects(&self, image: &Image) -> bool {
        let Form::Named { repository, version, as_written: [raw, whole] } = &self.form else {
            return self.selects(image);
        };
        // One digest is one image, under whatever repository.
        let is_same_digest = self.text.contains('@') && image.has(&Key::of(&self.text));
        let is_short_id = self.text.len() >= 4
            && Key::of(&image.id).as_str().starts_with(&format!("{SHA256}{}", self.text));
        is_same_digest
            || is_short_id
            || image.names().any(|text| {
                let name = Parts::of(text);
                let full = qualify(name.repository);
                // CRI-O completes a short name with registries of its own.
                let (registry, path) = split_registry(&full);
                let is_in = repository.matches(&full) || raw.matches(&full) || raw.matches(path);
                is_in && (*version == Version::Unstated || version.matches(&name))
                    || whole.matches(text)
                    || registry == Some(&self.text)
            })
    }
}

impl Version {
    fn matches(&self, name: &Parts<'_>) -> bool {
        match self {
            Self::Any => true,
            Self::Unstated => name.tag == Some(DEFAULT_TAG),
            Self::Tag(pattern) => name.tag.is_some_and(|tag| pattern.matches(tag)),
            Self::Digest(pattern) => name.digest.is_some_and(|digest| pattern.matches(digest)),
        }
    }
}
