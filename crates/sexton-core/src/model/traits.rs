use serde::{Deserialize, Serialize};

/// Something about a pod that a scope can leave it out for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub enum Trait {
    // An `emptyDir` or a `hostPath`.
    LocalStorage,
    PersistentVolumeClaim,
    ResourceClaim,
    // An owner that is not its controller.
    OtherOwner,
}

impl Trait {
    const ALL: [Self; 4] =
        [Self::LocalStorage, Self::PersistentVolumeClaim, Self::ResourceClaim, Self::OtherOwner];
}

/// A set of traits, in one byte since every pod has one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits(u8);

impl Traits {
    pub fn iter(self) -> impl Iterator<Item = Trait> {
        Trait::ALL.into_iter().filter(move |it| self.overlaps(Self::from_iter([*it])))
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl FromIterator<Trait> for Traits {
    fn from_iter<I: IntoIterator<Item = Trait>>(traits: I) -> Self {
        Self(traits.into_iter().fold(0, |all, it| all | 1 << it as u8))
    }
}
