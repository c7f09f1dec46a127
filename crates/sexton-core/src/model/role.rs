//! Which pods of a custom owner can stand in for each other.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Pod;

/// Words in the keys of labels that set pods apart, whatever their values look like.
const ROLES: [&str; 8] =
    ["component", "hash", "partition", "revision", "role", "shard", "type", "version"];
/// How the keys end of labels that number a pod among its like.
const NUMBERINGS: [&str; 3] = ["index", "ordinal", "serial"];
/// How the keys end of labels that identify one pod, or say where it is.
const IDENTITIES: [&str; 7] =
    ["uid", "instanceid", "memberid", "podid", "replicaid", "region", "zone"];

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
        let name = key.rsplit('/').next().unwrap_or(key);
        let name = name.to_ascii_lowercase().replace(['-', '_', '.'], "");
        let ends_in = |endings: &[&str]| endings.iter().any(|it| name.ends_with(it));
        let is_an_id = name.ends_with("id") || value.contains(|it: char| it.is_ascii_digit());
        let ends_its_name = self.name.strip_suffix(value).is_some_and(|it| it.ends_with('-'));
        let names_it = self.name == value
            || self.node.as_deref() == Some(value)
            || is_an_id && ends_its_name
            || ends_in(&NUMBERINGS) && value.parse::<u64>().is_ok()
            || ends_in(&IDENTITIES);
        names_it && !ROLES.iter().any(|word| name.contains(word))
    }
}
