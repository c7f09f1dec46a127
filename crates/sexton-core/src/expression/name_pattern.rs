//! A regular expression by itself, with the bounds that one in an expression has.

use std::str::FromStr;

use super::PATTERN_BYTES;
use super::pattern::{Pattern, PatternError};

#[derive(Debug)]
pub struct NamePattern(Pattern);

#[derive(Debug, thiserror::Error)]
pub enum NamePatternError {
    #[error("it is not a regular expression: {0}")]
    Unusable(String),
    #[error("the regular expression is too large")]
    TooLarge,
}

impl FromStr for NamePattern {
    type Err = NamePatternError;

    fn from_str(text: &str) -> Result<Self, NamePatternError> {
        Pattern::new(text, &mut { PATTERN_BYTES }).map(Self).map_err(|error| match error {
            PatternError::Unusable(why) => NamePatternError::Unusable(why),
            PatternError::TooLarge => NamePatternError::TooLarge,
        })
    }
}

impl NamePattern {
    /// Whether any part of the name matches.
    pub(crate) fn finds(&self, name: &str) -> Option<bool> {
        self.0.is_match(name)
    }
}

impl PartialEq for NamePattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.source == other.0.source
    }
}

impl Eq for NamePattern {}
