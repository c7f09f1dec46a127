//! What goes wrong: some requests all the time, and now and then a process, a clock or the server.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use lab::{Fate, Lab, Proxy, Request};
use rustix::process::Signal;

use super::census::PoolStatus;
use super::replicas::{Replicas, Which};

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

/// What the proxy's threads share.
struct Weather {
    random: Rng,
    percent: u8,
    counts: BTreeMap<&'static str, usize>,
}

impl Weather {
    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn fate(&mut self, request: &Request) -> Fate {
        self.count("requests in all");
        // Removals and the ledgers' writes are few, and matter the most.
        let matters = request.is_removal() || request.line.contains("ledger?timeout");
        if self.random.u8(..100) >= self.percent * if matters { 2 } else { 1 } {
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

pub(super) struct Faults<'a> {
    lab: &'a Lab,
    proxy: Proxy,
    random: Rng,
    length: Duration,
    weather: Arc<Mutex<Weather>>,
    reliefs: Vec<(Instant, Relief)>,
}

fn lock(weather: &Mutex<Weather>) -> MutexGuard<'_, Weather> {
    weather.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Faults<'a> {
    pub(super) fn new(lab: &'a Lab, mut random: Rng, length: Duration) -> Result<Self> {
        let weather = Weather { random: random.fork(), percent: 0, counts: BTreeMap::new() };
        let weather = Arc::new(Mutex::new(weather));
        let (rights, shared) =
            (lab.service_account_kubeconfig("sexton-system", "sexton")?, Arc::clone(&weather));
        let proxy = Proxy::start(lab, &rights, move |request| lock(&shared).fate(request))?;
        Ok(Self { lab, proxy, random, length, weather, reliefs: Vec::new() })
    }

    pub(super) fn kubeconfig(&self) -> &Path {
        self.proxy.kubeconfig()
    }

    /// Deals blows until the time is up and each kind has had its turn, and then puts all right.
    pub(super) fn strike(&mut self, replicas: &mut Replicas<'_>) -> Result<()> {
        lock(&self.weather).percent = USUAL_PERCENT;
        let (began, gap) = (Instant::now(), (self.length / 8).min(LONGEST_GAP));
        let (mut deck, mut next) = (self.deck(), began + gap / 2);
        let mut is_first_deck = true;
        while began.elapsed() < self.length || is_first_deck {
            std::thread::sleep(Duration::from_millis(50));
            replicas.check()?;
            replicas.sample_memory()?;
            self.relieve(replicas, Instant::now())?;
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
        lock(&self.weather).percent = 0;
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
                PoolStatus::take(self.lab.api())?;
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
                lock(&self.weather).percent = STORM_PERCENT;
                ("storms of failing requests", Some((STORM, Relief::EndTheStorm)))
            }
        };
        lock(&self.weather).count(what);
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
                Relief::EndTheStorm => lock(&self.weather).percent = USUAL_PERCENT,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Faults<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        lock(&self.weather)
            .counts
            .iter()
            .try_for_each(|(what, count)| writeln!(f, "{count:8}  {what}"))
    }
}
