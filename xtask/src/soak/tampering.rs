//! Which requests go wrong, to the API server or to a provider, and the count of every fault.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use lab::{Fate, Request};

use super::lock;

#[derive(Clone)]
pub(super) struct Tampering(Arc<Mutex<State>>);

struct State {
    random: Rng,
    /// How many requests in a hundred go wrong.
    percent: u8,
    counts: BTreeMap<&'static str, usize>,
}

impl State {
    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn fate(&mut self, request: &Request, weight: u8) -> Fate {
        self.count("requests in all");
        if self.random.u8(..100) >= self.percent.saturating_mul(weight) {
            return Fate::Pass;
        }
        let delay = Duration::from_millis(self.random.u64(..4000));
        let (what, fate) = match self.random.u8(..9) {
            0 => ("requests answered 429", Fate::Refuse(429)),
            1 => ("requests answered 500", Fate::Refuse(500)),
            2 => ("requests dropped", Fate::Drop),
            3 => ("requests delayed", Fate::Delay(delay)),
            4 => ("replies delayed", Fate::DelayReply(delay)),
            5 => ("replies cut short", Fate::CutReply(self.random.usize(..3000))),
            _ if request.is_watch() => ("watches answered 410", Fate::Refuse(410)),
            _ => ("replies lost after the request took effect", Fate::LoseReply),
        };
        self.count(what);
        fate
    }
}

impl Tampering {
    pub(super) fn new(random: Rng) -> Self {
        Self(Arc::new(Mutex::new(State { random, percent: 0, counts: BTreeMap::new() })))
    }

    pub(super) fn set_percent(&self, percent: u8) {
        lock(&self.0).percent = percent;
    }

    pub(super) fn count(&self, what: &'static str) {
        lock(&self.0).count(what);
    }

    pub(super) fn of_the_api_server(&self) -> impl FnMut(&mut Request) -> Fate + use<> {
        let state = Arc::clone(&self.0);
        move |request| {
            // Removals and the ledgers' writes are few, and matter the most.
            let matters = request.is_removal() || request.line.contains("ledger?timeout");
            lock(&state).fate(request, if matters { 2 } else { 1 })
        }
    }

    /// For a provider or an agent, whose changes are fewer still.
    pub(super) fn of_changes(
        &self,
        is_a_change: fn(&Request) -> bool,
    ) -> impl Fn(&Request) -> Fate + use<> {
        let state = Arc::clone(&self.0);
        move |request| lock(&state).fate(request, if is_a_change(request) { 10 } else { 1 })
    }
}

impl fmt::Display for Tampering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        lock(&self.0).counts.iter().try_for_each(|(what, count)| writeln!(f, "{count:8}  {what}"))
    }
}
