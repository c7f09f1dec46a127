//! A family of metrics that forgets its stalest series, since namespaces and policies come and go.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

const MOST_SERIES: NonZeroUsize = NonZeroUsize::new(4000).unwrap();

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Debug, Clone)]
pub(super) struct Recent<const N: usize, M = Counter> {
    pub(super) family: Family<Labels<N>, M>,
    keys: [&'static str; N],
    series: Arc<Mutex<LruCache<Labels<N>, ()>>>,
}

impl<const N: usize, M> Recent<N, M> {
    pub(super) fn new(keys: [&'static str; N], metric: fn() -> M) -> Self {
        let series = Arc::new(LruCache::sparse(MOST_SERIES).into());
        Self { family: Family::new_with_constructor(metric), keys, series }
    }

    pub(super) fn update<T>(&self, values: [&str; N], update: impl FnOnce(&M) -> T) {
        let labels = std::array::from_fn(|index| (self.keys[index], values[index].to_owned()));
        update(&self.family.get_or_create(&labels));
        let mut series = self.series.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((stalest, ())) = series.push(labels.clone(), ()).filter(|it| it.0 != labels) {
            self.family.remove(&stalest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_that_goes_on_outlives_any_number_that_pass() {
        let recent = Recent::<1>::new(["namespace"], Counter::default);
        for index in 0..MOST_SERIES.get() + 100 {
            recent.update(["shop"], Counter::inc);
            recent.update([&format!("ci-{index}")], Counter::inc);
        }
        let count =
            |name: &str| recent.family.get(&[("namespace", name.into())]).map(|it| it.get());
        assert_eq!([count("shop"), count("ci-100"), count("ci-101")], [Some(4100), None, Some(1)]);
    }
}
