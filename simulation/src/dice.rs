//! Seeded choices.

use std::ops::RangeInclusive;

use crate::time::Millis;

pub(crate) struct Dice(fastrand::Rng);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn seed(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub(crate) fn percent(&mut self, chance: i64) -> bool {
        self.within(0..=99) < chance
    }

    pub(crate) fn within(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.0.i64(range)
    }

    /// From next to nothing up to twice `mean`.
    pub(crate) fn about(&mut self, mean: Millis) -> Millis {
        self.within(1..=2 * mean)
    }

    pub(crate) fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut all: Vec<_> = items.into_iter().collect();
        // The same on every platform, which a `usize` would not be.
        let index = self.0.u32(..u32::try_from(all.len().max(1)).unwrap()) as usize;
        (index < all.len()).then(|| all.swap_remove(index))
    }

    pub(crate) fn one_of<T, const N: usize>(&mut self, items: [T; N]) -> T {
        self.pick(items).unwrap()
    }

    /// Each item comes with its weight.
    pub(crate) fn weighted<T: Copy>(&mut self, items: &[(i64, T)]) -> T {
        let mut left = self.within(1..=items.iter().map(|it| it.0).sum());
        let found = items.iter().find(|it| {
            left -= it.0;
            left <= 0
        });
        found.unwrap().1
    }
}
