//! A map of quantities, such as a container's requests, parsed as it is read.

use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use sexton_core::model::Resources;

use super::metadata::Borrowed;

#[derive(Default)]
pub(super) struct Amounts(pub(super) Resources);

impl<'a> Deserialize<'a> for Amounts {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Amounts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of quantities")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((Borrowed(name), Borrowed(quantity))) = map.next_entry()? {
            self.0.read(&name, &quantity).map_err(M::Error::custom)?;
        }
        Ok(self)
    }
}
