//! Which pods of a custom owner can stand in for each other.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Pod;

/// How the keys of labels end that number a pod among its like.
const NUMBERINGS: [&str; 4] = ["index", "ordinal", "serial", "uid"];

impl Pod {
    /// The same for pods of one role and revision: their containers and labels are the same, but
    /// for the labels that name one pod.
    pub(crate) fn role(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let shared = self.labels.iter().filter(|(key, value)| !self.is_named_by(key, value));
        shared.for_each(|label| label.hash(&mut hasher));
        let mut containers: Vec<_> =
            self.containers.iter().map(|it| (&it.name, &it.image)).collect();
        containers.sort();
        containers.hash(&mut hasher);
        hasher.finish()
    }

    fn is_named_by(&self, key: &str, value: &str) -> bool {
        let key = key.to_ascii_lowercase();
        let is_an_id = key.ends_with("id") || value.contains(|it: char| it.is_ascii_digit());
        let ends_its_name = self.name.strip_suffix(value).is_some_and(|it| it.ends_with('-'));
        self.name == value
            || self.node.as_deref() == Some(value)
            || is_an_id && ends_its_name
            || NUMBERINGS.iter().any(|ending| key.ends_with(ending))
    }
}
