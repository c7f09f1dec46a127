//! What goes wrong: some requests all the time, and now and then a process, a clock or the server.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use lab::{Lab, Proxy};
use rustix::process::Signal;

use super::census::Census;
use super::replicas::{Replicas, Which};
use super::rules::STATE;
use super::tampering::Tampering;

const LONGEST_GAP: Duration = Duration::from_secs(20);
/// Longer than the Lease, so that the other replica takes over.
const ABSENCE: Duration = Duration::from_secs(18);
const STORM: Duration = Duration::from_secs(5);
/// How many requests in a hundred go wrong.
const USUAL_PERCENT: u8 = 2;
const STORM_PERCENT: u8 = 40;

#[derive(Clone, Copy)]
enum Blow {
    Kill,
    Freeze,
    RestartTheServer,
    HangWatches,
    /// By less than stops a replica from working.
    NudgeTheClock,
    ThrowTheClock,
    Storm,
}

enum Relief {
    Revive,
    Thaw(Which),
    SetTheClock(Which),
    EndTheStorm,
}

pub(super) struct Faults<'a> {
    lab: &'a Lab,
    proxy: Proxy,
    random: Rng,
    tampering: Tampering,
    reliefs: Vec<(Instant, Relief)>,
}

impl<'a> Faults<'a> {
    pub(super) fn new(lab: &'a Lab, random: Rng, tampering: Tampering) -> Result<Self> {
        let rights = lab.service_account_kubeconfig(STATE, "sexton")?;
        let proxy = Proxy::start(lab, &rights, tampering.of_the_api_server())?;
        Ok(Self { lab, proxy, random, tampering, reliefs: Vec::new() })
    }

    pub(super) fn kubeconfig(&self) -> &Path {
        self.proxy.kubeconfig()
    }

    /// Deals blows until the time is up and each kind has had its turn, and then puts all right.
    /// While `midway` runs, only requests go wrong.
    pub(super) fn strike<'r>(
        &mut self,
        replicas: &mut Replicas<'r>,
        length: Duration,
        mut midway: Option<impl FnOnce(&mut Replicas<'r>) -> Result<()>>,
    ) -> Result<()> {
        self.tampering.set_percent(USUAL_PERCENT);
        let (began, gap) = (Instant::now(), (length / 8).min(LONGEST_GAP));
        let (mut deck, mut next) = (self.deck(), began + gap / 2);
        let mut is_first_deck = true;
        while began.elapsed() < length || is_first_deck {
            std::thread::sleep(Duration::from_millis(50));
            replicas.check()?;
            replicas.sample_memory()?;
            self.relieve(replicas, Instant::now())?;
            if let Some(midway) = midway.take_if(|_| began.elapsed() >= length / 2) {
                self.relieve(replicas, Instant::now() + 2 * ABSENCE)?;
                midway(replicas)?;
            }
            if Instant::now() < next {
                continue;
            }
            if let Some(blow) = deck.pop_front() {
                self.deal(blow, replicas)?;
                next = Instant::now() + gap.mul_f64(0.5 + self.random.f64());
            } else {
                (deck, is_first_deck) = (self.deck(), false);
            }
        }
        self.relieve(replicas, Instant::now() + 2 * ABSENCE)?;
        self.tampering.set_percent(0);
        Ok(())
    }

    /// It starts with the kill, since the mortal replica leads at first.
    fn deck(&mut self) -> VecDeque<Blow> {
        use Blow::{
            Freeze, HangWatches, Kill, NudgeTheClock, RestartTheServer, Storm, ThrowTheClock,
        };
        let mut deck =
            [Kill, Freeze, RestartTheServer, HangWatches, NudgeTheClock, ThrowTheClock, Storm];
        self.random.shuffle(&mut deck[1..]);
        deck.into()
    }

    fn deal(&mut self, blow: Blow, replicas: &mut Replicas<'_>) -> Result<()> {
        let leader = replicas.leader().unwrap_or(Which::Steady);
        let sign = if self.random.u8(..3) == 0 { -1 } else { 1 };
        let (what, relief) = match blow {
            Blow::Kill if leader == Which::Mortal => {
                replicas.kill_the_mortal();
                let absence = if self.random.bool() { ABSENCE } else { Duration::from_secs(1) };
                ("SIGKILLs of the leader", Some((absence, Relief::Revive)))
            }
            Blow::Kill | Blow::Freeze => {
                replicas.get(leader).map(|it| it.signal(Signal::STOP)).transpose()?;
                let absence = ABSENCE.mul_f64(1.0 + self.random.f64());
                ("SIGSTOPs of the leader", Some((absence, Relief::Thaw(leader))))
            }
            Blow::RestartTheServer => {
                if self.random.bool() {
                    self.lab.compact()?;
                } else {
                    self.lab.stop_api_server()?;
                    self.lab.start_api_server()?;
                }
                // Makes up for what the server did and did not live to log.
                Census::take(self.lab.api())?;
                ("crashes of the API server", None)
            }
            Blow::HangWatches => {
                self.proxy.hang_watches(|| self.random.u8(..3) == 0);
                ("times that a third of the watches hung", None)
            }
            Blow::NudgeTheClock | Blow::ThrowTheClock => {
                let seconds = if matches!(blow, Blow::NudgeTheClock) { 45 } else { 3 * 3600 };
                replicas.clock(leader).set_ahead(sign * seconds)?;
                ("steps of the leader's clock", Some((ABSENCE, Relief::SetTheClock(leader))))
            }
            Blow::Storm => {
                self.tampering.set_percent(STORM_PERCENT);
                ("storms of failing requests", Some((STORM, Relief::EndTheStorm)))
            }
        };
        self.tampering.count(what);
        self.reliefs.extend(relief.map(|(after, relief)| (Instant::now() + after, relief)));
        Ok(())
    }

    fn relieve(&mut self, replicas: &mut Replicas<'_>, by: Instant) -> Result<()> {
        for (_, relief) in self.reliefs.extract_if(.., |(due, _)| *due <= by) {
            match relief {
                Relief::Revive => replicas.revive(Which::Mortal).map(|_| ())?,
                Relief::Thaw(which) => {
                    replicas.get(which).map(|it| it.signal(Signal::CONT)).transpose()?;
                }
                Relief::SetTheClock(which) => replicas.clock(which).set_ahead(0)?,
                Relief::EndTheStorm => self.tampering.set_percent(USUAL_PERCENT),
            }
        }
        Ok(())
    }
}
