//! All the state of one run, which its tasks share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fixtures::server::{Change, Server};
use tokio::sync::Notify;

use crate::check::{Checker, Verdict, Violation};
use crate::cluster::Cluster;
use crate::dice::Dice;
use crate::faults::Faults;
use crate::replica::{Process, Replica};
use crate::scenario::Scenario;
use crate::tally::Tally;
use crate::time::{Millis, from_std};
use crate::timeline::Timeline;
use crate::trace::{Trace, describe, say};
use crate::users::Users;

pub(crate) struct World {
    pub(crate) scenario: Scenario,
    pub(crate) dice: Dice,
    pub(crate) server: Server,
    pub(crate) timeline: Timeline,
    pub(crate) checker: Checker,
    pub(crate) cluster: Cluster,
    pub(crate) users: Users,
    pub(crate) faults: Faults,
    pub(crate) replicas: Vec<Replica>,
    /// Each that has ever run.
    pub(crate) processes: Vec<Process>,
    pub(crate) tally: Tally,
    pub(crate) trace: Trace,
    pub(crate) violation: Option<Violation>,
    /// Tells the run that something is due sooner than it knew.
    pub(crate) hurry: Arc<Notify>,
}

/// One thread has it. The lock is only because Sexton's tasks must be `Send`.
#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub(crate) fn new(scenario: Scenario, mut dice: Dice) -> Self {
        let world = World {
            server: Server::default(),
            timeline: Timeline::default(),
            checker: Checker::default(),
            cluster: Cluster::new(&scenario, Dice::new(dice.seed())),
            users: Users::default(),
            faults: Faults::default(),
            replicas: Replica::all(&scenario),
            processes: Vec::new(),
            tally: Tally::default(),
            trace: Trace::default(),
            violation: None,
            hurry: Arc::default(),
            scenario,
            dice,
        };
        Self(Arc::new(world.into()))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl World {
    pub(crate) fn now(&self) -> Millis {
        from_std(self.server.began.elapsed())
    }

    /// Takes in what has been written. It follows every write, so that the timeline has the right times.
    pub(crate) fn catch_up(&mut self) {
        self.take_in(&self.server.take_changes());
    }

    pub(crate) fn take_in(&mut self, changes: &[Arc<Change>]) {
        let now = self.now();
        for change in changes {
            self.trace.add((now, &change.key));
            if self.timeline.follow(change, now) {
                let view = self.timeline.now();
                self.checker.follow(change, view, now);
                say(|| describe(change, view));
                if self.cluster.follow(change, now) {
                    self.hurry.notify_one();
                }
            }
        }
    }

    /// The first violation ends the run.
    pub(crate) fn heed<T>(&mut self, verdict: Verdict<T>) -> Option<T> {
        verdict
            .map_err(|violation| {
                say(|| format!("VIOLATION: {violation}"));
                self.violation.get_or_insert(violation);
                self.hurry.notify_one();
            })
            .ok()
    }
}
