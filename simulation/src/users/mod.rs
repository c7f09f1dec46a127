//! People and mishaps: all that changes a cluster besides Sexton and the stand-ins.

mod acts;
mod specs;
mod stops;

use fixtures::server::Key;
use serde_json::{Value, json};

use crate::cluster::condition;
use crate::time::{MINUTE, Millis, SECOND};
use crate::world::{Shared, World};

/// What ends an act that lasts for a while.
enum Undo {
    Patch(Key, Value),
    Remove(Key),
    /// A pod's probe passes again, by its UID.
    Heal(String),
    /// A node is Ready again.
    Revive(Key),
    Resume,
    /// The pod ledger gets this text back.
    Mend(Value),
}

#[derive(Default)]
pub(crate) struct Users {
    next: Millis,
    /// The next act is aimed at what Sexton has just reserved.
    is_tempted: bool,
    undoing: Vec<(Millis, Undo)>,
    have_ended: bool,
}

impl World {
    /// Does what is due, and says when the next thing is.
    pub(crate) fn tend_users(&mut self, shared: &Shared) -> Option<Millis> {
        let now = self.now();
        for (_, undo) in self.users.undoing.extract_if(.., |it| it.0 <= now).collect::<Vec<_>>() {
            self.undo(undo, shared);
        }
        if self.users.next <= now && !self.users.have_ended {
            self.users.next = now + self.dice.about(self.scenario.users_every);
            self.act(shared);
            self.users.is_tempted = false;
            self.catch_up();
        }
        let Users { next, undoing, have_ended, .. } = &self.users;
        undoing.iter().map(|it| it.0).chain((!have_ended).then_some(*next)).min()
    }

    /// A ledger has just been written, which is when an act is most likely to be missed.
    pub(crate) fn tempt_a_user(&mut self) {
        if self.dice.percent(6) {
            let longest = self.dice.one_of([10, 300, 6 * SECOND]);
            (self.users.next, self.users.is_tempted) =
                (self.now() + self.dice.within(0..=longest), true);
            self.hurry.notify_one();
        }
    }

    /// From now on nobody begins anything, and all that was begun is undone.
    pub(crate) fn end_the_users(&mut self) {
        self.users.have_ended = true;
        self.users.undoing.iter_mut().for_each(|it| it.0 = 0);
    }

    fn undo_later(&mut self, undo: Undo) {
        let mean = (self.scenario.users_every * 2).min(15 * MINUTE);
        self.users.undoing.push((self.now() + self.dice.about(mean), undo));
    }

    fn undo(&mut self, undo: Undo, shared: &Shared) {
        match undo {
            Undo::Patch(key, patch) => drop(self.server.patch(&key, patch)),
            Undo::Remove(key) => drop(self.server.remove(&key)),
            Undo::Heal(uid) => {
                self.cluster.unwell.remove(&uid);
                self.cluster.want(self.now());
            }
            Undo::Revive(key) => {
                self.server.set_condition(&key, condition("Ready", "True", self.now()))
            }
            Undo::Resume => self.resume(shared),
            Undo::Mend(text) => {
                drop(self.server.patch(&stops::ledger(), json!({"data": {"ledger.json": text}})))
            }
        }
        self.catch_up();
    }
}
