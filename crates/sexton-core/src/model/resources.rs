use arcstr::literal;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::quantity::{self, QuantityError};
use crate::text::Text;

/// Amounts by name: CPU in thousandths of a core, and all else in its own unit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Text, i64>", into = "BTreeMap<Text, i64>")]
pub struct Resources(Vec<(Text, i64)>);

/// Every pod and node has these, and one copy of each stays in the processor's cache.
fn shared(name: &(impl AsRef<str> + Into<Text> + Clone)) -> Text {
    let common =
        [literal!("cpu"), literal!("memory"), literal!("pods"), literal!("ephemeral-storage")];
    common.into_iter().find(|it| it == name.as_ref()).unwrap_or_else(|| name.clone().into())
}

impl From<BTreeMap<Text, i64>> for Resources {
    fn from(amounts: BTreeMap<Text, i64>) -> Self {
        Self(amounts.iter().map(|(name, amount)| (shared(name), *amount)).collect())
    }
}

impl From<Resources> for BTreeMap<Text, i64> {
    fn from(Resources(amounts): Resources) -> Self {
        amounts.into_iter().collect()
    }
}

impl Resources {
    /// Reads names and quantities as the API has them.
    pub fn parse<'a>(
        pairs: impl IntoIterator<Item = (&'a Text, &'a str)>,
    ) -> Result<Self, QuantityError> {
        let mut resources = Self::default();
        for (name, text) in pairs {
            resources.read(name, text)?;
        }
        Ok(resources)
    }

    /// Sets one amount from a quantity as the API has it.
    pub fn read(&mut self, name: &str, quantity: &str) -> Result<(), QuantityError> {
        self.set(&shared(&name), quantity::parse(quantity, if name == "cpu" { 3 } else { 0 })?);
        Ok(())
    }

    /// Whether it is named, even as zero.
    pub fn names(&self, name: &str) -> bool {
        self.iter().any(|(own, _)| own == name)
    }

    /// How much there is of one. What is not named is zero.
    pub fn get(&self, name: &str) -> i64 {
        self.iter().find(|(own, _)| *own == name).map_or(0, |(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, i64)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn set(&mut self, name: &Text, amount: i64) {
        match self.0.binary_search_by(|(own, _)| own.cmp(name)) {
            Ok(index) => self.0[index].1 = amount,
            Err(index) => self.0.insert(index, (shared(name), amount)),
        }
    }

    fn merge(&mut self, other: &Self, combine: fn(i64, i64) -> i64) {
        for (name, amount) in other.iter() {
            self.set(name, combine(self.get(name), amount));
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.merge(other, i64::saturating_add);
    }

    /// Takes the greater of each amount.
    pub fn raise_to(&mut self, other: &Self) {
        self.merge(other, i64::max);
    }

    /// Whether it has at least each of `other`'s amounts.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.iter().all(|(name, amount)| amount <= 0 || amount <= self.get(name))
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.merge(other, i64::saturating_sub);
    }
}
