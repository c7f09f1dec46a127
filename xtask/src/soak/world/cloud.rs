//! The machines of both providers, and their nodes.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lab::{Api, Error};
use serde_json::{Value, json};

use super::node_path;
use crate::soak::lock;
use crate::soak::notes::{Note, Notes};
use crate::soak::rules::Pool;

const BOOT: Duration = Duration::from_secs(3);
/// One launch in so many never joins.
const DUDS: usize = 12;

enum Machine {
    Booting {
        node: Value,
        until: Instant,
    },
    Dud,
    Joined,
    /// Its node has yet to be deleted.
    Stopped,
}

#[derive(Default)]
struct State {
    machines: BTreeMap<String, Machine>,
    has_duds: bool,
    launches: usize,
}

pub(super) struct Cloud {
    notes: Notes,
    state: Mutex<State>,
}

/// What each machine has.
pub(super) fn allocatable() -> Value {
    json!({"cpu": "4", "memory": "16Gi", "pods": "110"})
}

impl Cloud {
    pub(super) fn new(notes: Notes) -> Self {
        Self { notes, state: Mutex::default() }
    }

    pub(super) fn allow_duds(&self, has_duds: bool) {
        lock(&self.state).has_duds = has_duds;
    }

    /// `own` is what its Node has besides.
    pub(super) fn start(&self, pool: Pool, name: &str, own: Value, is_a_launch: bool) {
        let labels = json!({"pool": pool, "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
        let status = json!({"allocatable": allocatable(), "capacity": allocatable()});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status});
        let mut state = lock(&self.state);
        state.launches += usize::from(is_a_launch);
        let machine = if is_a_launch && state.has_duds && state.launches.is_multiple_of(DUDS) {
            Machine::Dud
        } else {
            Machine::Booting { node: fixtures::yard::with(node, own), until: Instant::now() + BOOT }
        };
        state.machines.insert(name.into(), machine);
        self.notes.add(Note::Started { pool, machine: name.into(), is_a_launch });
    }

    pub(super) fn stop(&self, name: &str) {
        if let Some(machine) = lock(&self.state).machines.get_mut(name)
            && !matches!(std::mem::replace(machine, Machine::Stopped), Machine::Stopped)
        {
            self.notes.add(Note::Stopped { machine: name.into() });
        }
    }

    pub(super) fn has_joined(&self, name: &str) -> bool {
        matches!(lock(&self.state).machines.get(name), Some(Machine::Joined))
    }

    pub(super) fn is_settled(&self) -> bool {
        lock(&self.state).machines.values().all(|it| matches!(it, Machine::Joined | Machine::Dud))
    }

    /// Registers each machine that has booted, and deletes the node of each that has stopped.
    pub(super) fn follow(&self, api: &Api) -> Result<(), Error> {
        let names: Vec<_> = lock(&self.state).machines.keys().cloned().collect();
        for name in names {
            // The lock is held for the request, so that a machine cannot be stopped as it joins.
            let machines = &mut lock(&self.state).machines;
            match machines.get(&name) {
                Some(Machine::Booting { node, until }) if *until <= Instant::now() => {
                    unless(409, api.create(node))?;
                    machines.insert(name, Machine::Joined);
                }
                Some(Machine::Stopped) => {
                    unless(404, api.delete(&node_path(&name)))?;
                    machines.remove(&name);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn unless(expected: u16, result: Result<Value, Error>) -> Result<(), Error> {
    match result {
        Err(Error::Status { code, .. }) if code == expected => Ok(()),
        other => other.map(drop),
    }
}
