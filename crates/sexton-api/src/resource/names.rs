//! Kubernetes' rules for names. A name that nothing can have matches nothing, and under an
//! exclusion that would quietly widen a policy.

use sexton_core::text::shorten;

use super::problem::Problems;
use crate::input::Path;

#[derive(Clone, Copy)]
pub(super) enum Name {
    Object,
    Namespace,
    NamespacePattern,
    LabelKey,
    LabelValue,
    Kind,
    Rule,
    Scanner,
    Word,
}

fn is_made_of(text: &str, longest: usize, inside: &str, at_ends: impl Fn(char) -> bool) -> bool {
    text.len() <= longest
        && text.starts_with(&at_ends)
        && text.ends_with(&at_ends)
        && text.chars().all(|c| at_ends(c) || inside.contains(c))
}

fn is_lower(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

fn is_label(text: &str) -> bool {
    is_made_of(text, 63, "-_.", |c| c.is_ascii_alphanumeric())
}

impl Name {
    fn accepts(self, text: &str) -> bool {
        match self {
            Self::Object => {
                text.len() <= 253 && text.split('.').all(|it| is_made_of(it, 253, "-", is_lower))
            }
            Self::Namespace => is_made_of(text, 63, "-", is_lower),
            Self::NamespacePattern => {
                is_made_of(text, 63, "-", |c| is_lower(c) || "*?".contains(c))
            }
            Self::LabelKey => match text.split_once('/') {
                Some((prefix, name)) => Self::Object.accepts(prefix) && is_label(name),
                None => is_label(text),
            },
            Self::LabelValue => text.is_empty() || is_label(text),
            Self::Kind => is_made_of(text, 63, "-", |c| c.is_ascii_alphanumeric()),
            Self::Rule | Self::Scanner => is_label(text),
            Self::Word => text == text.trim() && !text.contains(','),
        }
    }

    pub(super) fn check(self, text: &str, path: &Path, problems: &mut Problems) {
        let label = "use up to 63 letters, digits, dashes, underscores and dots";
        let (what, help) = match self {
            _ if self.accepts(text) => return,
            Self::Object => (
                "a name",
                "use lower-case letters and digits, with dashes or single dots between them",
            ),
            Self::Namespace => ("a namespace", "use lower-case letters, digits and dashes"),
            Self::NamespacePattern => (
                "a namespace or a pattern for one",
                "use lower-case letters, digits, dashes, * and ?, one name to an entry",
            ),
            Self::LabelKey => {
                ("a label or annotation key", "write it like app or example.com/team")
            }
            Self::LabelValue => ("a label value", label),
            Self::Kind => ("a kind", "write one kind to an entry, like StatefulSet"),
            Self::Rule => ("a rule name", label),
            Self::Scanner => ("a scanner's name", label),
            Self::Word => ("one word", "write one word to an entry, without spaces around it"),
        };
        problems.error(path, format!("{:?} is not {what}", shorten(text)), help);
    }

    /// Checks each entry of a list that may be left out.
    pub(super) fn list(
        self,
        list: Option<Vec<String>>,
        path: &Path,
        problems: &mut Problems,
    ) -> Vec<String> {
        let list = list.unwrap_or_default();
        for (index, text) in list.iter().enumerate() {
            self.check(text, &path.to(index), problems);
        }
        list
    }
}

/// Whether a label can have this key and value.
pub fn is_label_pair(key: &str, value: &str) -> bool {
    Name::LabelKey.accepts(key) && Name::LabelValue.accepts(value)
}

pub fn is_namespace(name: &str) -> bool {
    Name::Namespace.accepts(name)
}

/// Whether a node, or most other objects, can have this name.
pub fn is_object_name(name: &str) -> bool {
    Name::Object.accepts(name)
}

/// Warns about entries that are a slip away from a well-known word. Others may be a cluster's own.
pub(super) fn warn_of_slips(list: &[String], known: &[&str], path: &Path, problems: &mut Problems) {
    for (index, word) in list.iter().enumerate() {
        if let Some(near) = super::slips::in_any_case(word, known) {
            let message = format!("Kubernetes does not use {:?}", shorten(word));
            problems.warn(&path.to(index), message, format!("did you mean `{near}`?"));
        }
    }
}
