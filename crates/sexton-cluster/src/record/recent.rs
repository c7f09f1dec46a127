//! A family of metrics that forgets its stalest series, since namespaces and policies come and go.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

const MOST_SERIES: usize = 4000;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Debug, Clone)]
pub(super) struct Recent<const N: usize, M = Counter> {
    pub(super) family: Family<Labels<N>, M>,
    keys: [&'static str; N],
    /// How many updates there have been, and which was each series' last.
    updates: Arc<Mutex<(u64, HashMap<Labels<N>, u64>)>>,
}

impl<const N: usize, M> Recent<N, M> {
    pub(super) fn new(keys: [&'static str; N], metric: fn() -> M) -> Self {
        Self { family: Family::new_with_constructor(metric), keys, updates: Arc::default() }
    }

    pub(super) fn update<T>(&self, values: [&str; N], update: impl FnOnce(&M) -> T) {
        let labels = std::array::from_fn(|index| (self.keys[index], values[index].to_owned()));
        update(&self.family.get_or_create(&labels));
        let (count, last) = &mut *self.updates.lock().unwrap_or_else(PoisonError::into_inner);
        *count += 1;
        last.insert(labels, *count);
        if last.len() > MOST_SERIES
            && let Some((stalest, _)) = last.iter().min_by_key(|(_, at)| **at)
        {
            let stalest = stalest.clone();
            self.family.remove(&stalest);
            last.remove(&stalest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_that_goes_on_outlives_any_number_that_pass() {
        let recent = Recent::<1>::new(["namespace"], Counter::default);
        for index in 0..MOST_SERIES + 100 {
            recent.update(["shop"], Counter::inc);
            recent.update([&format!("ci-{index}")], Counter::inc);
        }
        let count =
            |name: &str| recent.family.get(&[("namespace", name.into())]).map(|it| it.get());
        assert_eq!([count("shop"), count("ci-100"), count("ci-101")], [Some(4100), None, Some(1)]);
    }
}
