//! What one process's watches have told it. That bounds how old a view it may act on.

use std::collections::VecDeque;
use std::sync::Arc;

use fixtures::server::{Request, Server};
use tokio::task;

use crate::time::{MINUTE, Millis, SECOND, from_std};

/// The manual's time for noticing that a watch has gone silent.
pub(crate) const NOTICED_WITHIN: Millis = 40 * SECOND;
/// The deadline of the request that opens one.
const OPENED_WITHIN: Millis = 10 * SECOND;

/// The watches that one task opens, one after another.
struct Feed {
    task: task::Id,
    watch: Arc<Request>,
    /// The version that it has taken in.
    told: u64,
    /// After this the process knows that the feed is down, unless there is news.
    trusted_until: Millis,
}

#[derive(Default)]
pub(crate) struct Hearing {
    feeds: Vec<Feed>,
    /// From when to when it did not know of some change.
    delays: VecDeque<(Millis, Millis)>,
}

impl Feed {
    /// When the oldest change was made that it has not been told of.
    fn behind_since(&self, server: &Server) -> Option<Millis> {
        server.first_after(self.told, &self.watch).map(|it| from_std(it.at - server.began))
    }
}

impl Hearing {
    /// Notes that the present task asks for a watch, and gives the number of its feed.
    pub(crate) fn open(&mut self, watch: &Arc<Request>, server: &Server, now: Millis) -> usize {
        let (task, told, trusted_until) = (task::id(), watch.version, now + OPENED_WITHIN);
        let feed = Feed { task, watch: watch.clone(), told, trusted_until };
        let Some(index) = self.feeds.iter().position(|it| it.task == task) else {
            self.feeds.push(feed);
            return self.feeds.len() - 1;
        };
        let earlier = std::mem::replace(&mut self.feeds[index], feed);
        if let Some(since) = (earlier.told < told).then(|| earlier.behind_since(server)).flatten() {
            self.delay(since, earlier.trusted_until.min(now));
        }
        index
    }

    pub(crate) fn trust_until(&mut self, feed: usize, end: Millis) {
        self.feeds[feed].trusted_until = end;
    }

    /// The feed has taken in this version, which was `made` then.
    pub(crate) fn tell(&mut self, feed: usize, version: u64, made: Millis, now: Millis) {
        self.feeds[feed].told = version;
        self.delay(made, now);
    }

    fn delay(&mut self, from: Millis, to: Millis) {
        while self.delays.pop_front_if(|it| it.1 < to - 5 * MINUTE).is_some() {}
        self.delays.extend((from < to).then_some((from, to)));
    }

    /// The moment up to which it had heard of every change `at` that time, on the feeds that it trusted.
    pub(crate) fn heard(&self, at: Millis, server: &Server) -> Millis {
        let past = self.delays.iter().filter(|it| at <= it.1).map(|it| it.0);
        let trusted = self.feeds.iter().filter(|it| at <= it.trusted_until);
        past.chain(trusted.filter_map(|it| it.behind_since(server))).fold(at, Millis::min)
    }

    /// Each plural, or name of a ConfigMap, that it knows it has no watch of, and since when.
    pub(crate) fn unwatched(&self, now: Millis) -> Vec<(String, Millis)> {
        let name = |feed: &Feed| match feed.watch.field_selector.split_once('=') {
            Some((_, name)) => name.to_owned(),
            None => format!("{}{}", feed.watch.key.plural, feed.watch.label_selector),
        };
        let lapsed = self.feeds.iter().filter(|it| it.trusted_until < now);
        let is_the_last = |feed: &&Feed| {
            self.feeds
                .iter()
                .all(|it| it.trusted_until <= feed.trusted_until || name(it) != name(feed))
        };
        lapsed.filter(is_the_last).map(|it| (name(it), it.trusted_until)).collect()
    }
}
