//! The faults that are planned ahead: crashes, clock steps, compactions, and spells of a bad network.

use std::sync::atomic::Ordering;

use crate::tally::Count;
use crate::time::{HOUR, MINUTE, Millis, SECOND};
use crate::trace::say;
use crate::world::World;

/// What is wrong with one replica's network for a while.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trouble {
    /// Many of its requests meet a fault.
    Storm,
    /// No request gets through.
    Partition,
    /// Its watches bring each event this late.
    Lag(Millis),
    /// Its watches go silent.
    Hang,
    /// Its watches lose their connections.
    Break,
}

#[derive(Debug)]
struct Spell {
    replica: usize,
    trouble: Trouble,
    /// The one resource that it is for, if it is not for all.
    plural: Option<&'static str>,
    until: Millis,
}

#[derive(Default)]
pub(crate) struct Faults {
    next: Millis,
    /// The process that is to crash next.
    doomed: Option<(usize, Millis)>,
    spells: Vec<Spell>,
    /// When each replica's clock is put right.
    corrections: Vec<(usize, Millis)>,
    pub(crate) have_ended: bool,
}

impl Faults {
    pub(crate) fn troubles(
        &self,
        replica: usize,
        plural: &str,
        now: Millis,
    ) -> impl Iterator<Item = Trouble> {
        let holds = move |it: &&Spell| {
            it.replica == replica && now < it.until && it.plural.is_none_or(|it| it == plural)
        };
        self.spells.iter().filter(holds).map(|it| it.trouble)
    }
}

impl World {
    /// Brings on the faults that are due, and says when the next is.
    pub(crate) fn tend_faults(&mut self) -> Option<Millis> {
        let (now, have_ended) = (self.now(), self.faults.have_ended);
        self.faults.spells.retain(|it| now < it.until && !have_ended);
        if let Some((process, _)) = self.faults.doomed.take_if(|it| it.1 <= now) {
            self.crash(process);
        }
        let corrections = self.faults.corrections.extract_if(.., |it| it.1 <= now || have_ended);
        for (replica, _) in corrections.collect::<Vec<_>>() {
            self.set_the_clock(replica, 0);
        }
        if self.faults.next <= now && !have_ended {
            self.faults.next = now + self.dice.about(self.scenario.faults_every);
            let replica = self.dice.pick(0..self.replicas.len()).unwrap();
            self.bring_on_a_fault(replica);
        }
        let Faults { next, doomed, corrections, .. } = &self.faults;
        corrections.iter().chain(doomed).map(|it| it.1).chain((!have_ended).then_some(*next)).min()
    }

    /// A process has just written a ledger, which is when a fault does the most harm.
    pub(crate) fn tempt_a_fault(&mut self, process: usize) {
        if self.faults.have_ended || !self.dice.percent(2) {
            return;
        }
        if self.dice.percent(50) {
            let longest = self.dice.one_of([20, SECOND]);
            self.faults.doomed = Some((process, self.now() + self.dice.within(0..=longest)));
        } else {
            self.begin_a_spell(self.processes[process].replica);
        }
        self.hurry.notify_one();
    }

    fn bring_on_a_fault(&mut self, replica: usize) {
        match (self.dice.within(0..=9), self.replicas[replica].process) {
            (0 | 1, Some(process)) => self.crash(process),
            (2, Some(process)) => self.shut_down(process),
            (3, _) => {
                say(|| "FAULT: the server compacts its history".into());
                self.server.compact();
            }
            (4 | 5, _) if self.scenario.steps_clocks => {
                // A step of about a minute may or may not stop the process.
                let size = self.dice.one_of([3 * SECOND, 50 * SECOND, 3 * HOUR]);
                let offset = self.dice.within(size / 2..=size) * self.dice.one_of([-1, 1]);
                let end = self.now() + self.dice.about(2 * MINUTE);
                self.faults.corrections.push((replica, end));
                self.set_the_clock(replica, offset);
                self.tally.count(Count::ClockSteps);
            }
            _ => self.begin_a_spell(replica),
        }
    }

    fn begin_a_spell(&mut self, replica: usize) {
        let lag = Trouble::Lag(self.dice.within(SECOND..=20 * SECOND));
        let trouble = self.dice.weighted(&[
            (3, Trouble::Storm),
            (1, Trouble::Partition),
            (3, lag),
            (2, Trouble::Hang),
            (1, Trouble::Break),
        ]);
        let plurals = ["pods", "nodes", "configmaps", "budgets", "namespaces", "leases"];
        let plural = self.dice.percent(60).then(|| self.dice.one_of(plurals));
        let length = self.dice.about(30 * SECOND);
        let (name, what) = (["A", "B", "C"][replica], plural.unwrap_or("everything"));
        say(|| format!("FAULT: {name} has {trouble:?} on {what} for {length} ms"));
        self.faults.spells.push(Spell { replica, trouble, plural, until: self.now() + length });
    }

    fn set_the_clock(&mut self, replica: usize, offset: Millis) {
        say(|| format!("FAULT: the clock of {} is {offset} ms ahead", ["A", "B", "C"][replica]));
        let (now, replica) = (self.now(), &mut self.replicas[replica]);
        replica.offset.store(offset, Ordering::Relaxed);
        replica.skewed_since = (offset.abs() > MINUTE).then(|| replica.skewed_since.unwrap_or(now));
    }
}
