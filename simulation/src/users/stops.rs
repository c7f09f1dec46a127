//! Pauses, by the real commands, and freezes, and the state that they are kept in.

use std::sync::Arc;

use fixtures::server::Key;
use serde_json::json;
use sexton_cluster::{Api, Audience};
use sexton_core::pause::Pause;
use sexton_core::time::Duration;

use super::Undo;
use crate::stored::{CLUSTER_PAUSE, POD_LEDGER};
use crate::tally::Count;
use crate::time::{MINUTE, Millis, SECOND, timestamp};
use crate::world::{Shared, World};
use crate::{STATE_NAMESPACE, network, replica};

const EVERYONE: Audience = Audience::Cluster { is_named: false };

pub(super) fn ledger() -> Key {
    Key::new("configmaps", STATE_NAMESPACE, POD_LEDGER)
}

impl World {
    fn command(&self, shared: &Shared) -> Api {
        let clock = replica::clock(self.server.began, Arc::default());
        Api::new(network::sound_client(shared), "simulated", clock)
    }

    pub(super) fn pause(&mut self, shared: &Shared) {
        let (api, now, since) = (self.command(shared), self.now(), self.server.now());
        let length = self.dice.percent(50).then(|| self.dice.within(5..=180));
        let until = length.map(|it| since + Duration::seconds(it));
        self.checker.pause = Some((now, length.map_or(Millis::MAX, |it| now + it * SECOND)));
        tokio::spawn(async move {
            let pause = Pause { since: Some(since), until, reason: None };
            sexton_cluster::pause(&api, STATE_NAMESPACE, EVERYONE, &pause).await.unwrap();
        });
        if length.is_none() {
            self.undo_later(Undo::Resume);
        }
        self.tally.count(Count::Pauses);
    }

    pub(crate) fn resume(&mut self, shared: &Shared) {
        let api = self.command(shared);
        self.checker.pause = None;
        tokio::spawn(async move {
            sexton_cluster::resume(&api, STATE_NAMESPACE, EVERYONE, None).await.unwrap();
        });
    }

    pub(super) fn freeze(&mut self) {
        let target = self.dice.one_of(["Pods", "Pods", "Nodes", "Nodes", "ImageRuns"]);
        let mut limit = json!({"max": 0});
        // One that begins in a moment comes with no event to tell of it.
        if self.dice.percent(40) {
            let from = self.now() + self.dice.about(4 * SECOND);
            (limit["from"], limit["until"]) =
                (timestamp(from).into(), timestamp(from + 2 * MINUTE).into());
        }
        let name = format!("freeze-{}", target.to_lowercase());
        let key =
            self.apply_a_resource("Budget", &name, &json!({"target": target, "limits": [limit]}));
        self.undo_later(Undo::Remove(key));
        self.tally.count(Count::Freezes);
    }

    pub(super) fn lose_state(&mut self) -> Option<()> {
        let is_damaged = self.timeline.now().stored(POD_LEDGER).is_damaged;
        let stored = self.server.get(&ledger()).filter(|_| !is_damaged)?;
        if self.dice.percent(30) {
            self.undo_later(Undo::Mend(stored["data"]["ledger.json"].clone()));
            self.server.patch(&ledger(), json!({"data": {"ledger.json": "{damaged"}}));
        } else {
            self.server.remove(&ledger());
            self.server.remove(&Key::new("configmaps", "kube-public", CLUSTER_PAUSE));
        }
        self.tally.count(Count::StateDeletedOrDamaged);
        Some(())
    }
}
