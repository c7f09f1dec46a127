//! Patterns for names and for annotations' values.

use wildmatch::WildMatch;

use crate::work::Bound;

/// A whole-text pattern in which `*` is any run of characters and `?` is one.
#[derive(Debug, Clone, PartialEq)]
pub struct Glob {
    text: Box<str>,
    /// Only for a pattern with `?`, since it backtracks and a value can be long.
    general: Option<WildMatch>,
    /// How often a byte of a value can be read.
    passes: u64,
}

impl Glob {
    /// Every text is a pattern.
    pub fn new(pattern: &str) -> Self {
        let general = pattern.contains('?').then(|| WildMatch::new(pattern));
        let passes = match pattern.split('*').skip(1).map(str::len).max() {
            None => 0,
            Some(longest) if general.is_some() => longest as u64 + 1,
            Some(_) => 1,
        };
        Self { text: pattern.into(), general, passes }
    }

    /// Its text, if it has no wildcard.
    pub(crate) fn literal(&self) -> Option<&str> {
        Some(&*self.text).filter(|it| !it.contains(['*', '?']))
    }

    pub fn matches(&self, value: &str) -> bool {
        if let Some(general) = &self.general {
            return general.matches(value);
        }
        let mut parts = self.text.split('*');
        let (first, Some(last)) = (parts.next().unwrap_or_default(), parts.next_back()) else {
            return *self.text == *value;
        };
        let middle = value.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        middle
            .and_then(|it| parts.try_fold(it, |rest, part| Some(rest.split_once(part)?.1)))
            .is_some()
    }

    pub(crate) fn passes(&self) -> u64 {
        self.passes
    }

    /// The work of matching a value of that length.
    pub(crate) fn work(&self, length: impl Into<Bound>) -> Bound {
        let stars = self.text.matches('*').count() as u64;
        length.into() * self.passes + self.text.len() as u64 * 2 + Bound::steps(1 + stars)
    }
}
