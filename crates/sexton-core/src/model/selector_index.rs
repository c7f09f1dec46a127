//! Finding, among many selectors, those that may match some labels.

use std::collections::{BTreeSet, HashMap};

use super::{Labels, Requirement, Selector};
use crate::text::Text;

/// Each selector's id is filed under a label that it asks for.
#[derive(Debug, Clone)]
pub(crate) struct SelectorIndex<Id> {
    by_label: HashMap<Text, HashMap<Text, BTreeSet<Id>>>,
    /// Those that ask for no label by value.
    others: BTreeSet<Id>,
}

impl<Id> Default for SelectorIndex<Id> {
    fn default() -> Self {
        Self { by_label: HashMap::new(), others: BTreeSet::new() }
    }
}

impl Selector {
    /// Each label that it asks for by value, with the values that will do.
    fn wanted(&self) -> impl Iterator<Item = (&Text, &[Text])> {
        self.0.iter().filter_map(|(key, it)| match it {
            Requirement::In(values) => Some((key, &values[..])),
            _ => None,
        })
    }

    /// Of those, the one that the fewest things have.
    pub(crate) fn rarest(&self, count: impl Fn(&Text, &Text) -> usize) -> Option<(&Text, &[Text])> {
        self.wanted()
            .min_by_key(|(key, values)| values.iter().map(|it| count(key, it)).sum::<usize>())
    }
}

impl<Id: Ord + Clone> SelectorIndex<Id> {
    fn filed(&self, key: &Text, value: &Text) -> Option<&BTreeSet<Id>> {
        self.by_label.get(key)?.get(value)
    }

    pub(crate) fn insert(&mut self, id: Id, selector: &Selector) {
        let rarest = selector.rarest(|key, value| self.filed(key, value).map_or(0, BTreeSet::len));
        let Some((key, values)) = rarest else {
            self.others.insert(id);
            return;
        };
        let by_value = self.by_label.entry(key.clone()).or_default();
        for value in values {
            by_value.entry(value.clone()).or_default().insert(id.clone());
        }
    }

    /// An id that has several selectors must be removed with each of them.
    pub(crate) fn remove(&mut self, id: &Id, selector: &Selector) {
        self.others.remove(id);
        for (key, values) in selector.wanted() {
            let Some(by_value) = self.by_label.get_mut(key) else { continue };
            for value in values {
                if by_value.get_mut(value).is_some_and(|it| it.remove(id) && it.is_empty()) {
                    by_value.remove(value);
                }
            }
            if by_value.is_empty() {
                self.by_label.remove(key);
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_label.is_empty() && self.others.is_empty()
    }

    /// Every id whose selector matches, and some more. Only one with several selectors can come twice.
    pub(crate) fn candidates<'s>(&'s self, labels: &Labels) -> impl Iterator<Item = &'s Id> {
        labels
            .iter()
            .filter_map(|(key, value)| self.filed(key, value))
            .flatten()
            .chain(&self.others)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn word(random: &mut Rng) -> Text {
        random.u8(..3).to_string().into()
    }

    fn selector(random: &mut Rng) -> Selector {
        let requirements = (0..random.u8(..3)).map(|_| {
            let (key, values) = (word(random), (0..random.u8(..3)).map(|_| word(random)).collect());
            let requirement = match random.u8(..6) {
                0 => Requirement::NotIn(values),
                1 => Requirement::Exists,
                2 => Requirement::DoesNotExist,
                _ => Requirement::In(values),
            };
            (key, requirement)
        });
        Selector(requirements.collect())
    }

    #[test]
    fn every_selector_that_matches_is_a_candidate_once_until_it_is_removed() {
        let (mut random, mut index, mut all) =
            (Rng::with_seed(0), SelectorIndex::default(), [const { None }; 20]);
        for _ in 0..2000 {
            let id = random.usize(..all.len());
            match all[id].take() {
                Some(old) => index.remove(&id, &old),
                None => index.insert(id, all[id].insert(selector(&mut random))),
            }
            let keys = (0..3).skip(random.usize(..4));
            let labels: Labels = keys.map(|key| (key.to_string(), word(&mut random))).collect();
            let matches = |id: &usize| all[*id].as_ref().is_some_and(|it| it.matches(&labels));
            let mut found: Vec<_> = index.candidates(&labels).copied().collect();
            assert!(found.iter().all(|it| all[*it].is_some()));
            found.retain(matches);
            found.sort_unstable();
            assert_eq!(found, (0..all.len()).filter(matches).collect::<Vec<_>>());
        }
    }
}
