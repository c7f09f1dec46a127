//! The way between a process and the server, with all that can go wrong on it.

use std::future::pending;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use fixtures::server::{self, Event, Reply, Request, Response, Server, Verb, Watch};
use futures_util::stream;
use tokio::time::sleep;

use crate::check::{Owed, Sent, Violation, Write};
use crate::faults::Trouble;
use crate::hearing::NOTICED_WITHIN;
use crate::stored::{IMAGE_LEDGER, NODE_LEDGER, POD_LEDGER};
use crate::tally::Count;
use crate::time::{MINUTE, Millis, SECOND, from_std, to_std};
use crate::trace::say;
use crate::world::{Shared, World};

/// Later than the client waits, and soon enough that a slot is not taken back meanwhile.
const LATEST: Millis = 15 * SECOND;

/// What the client gets in the place of the reply.
#[derive(Debug, Clone, Copy)]
enum Failure {
    Silence,
    Reset,
    Status(u16),
}

/// What becomes of one request.
#[derive(Debug, Clone, Copy)]
struct Fate {
    /// How long it takes to arrive. `None` if it never does.
    out: Option<Millis>,
    back: Millis,
    failure: Option<Failure>,
}

fn reset() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

async fn wait(length: Millis) {
    if length > 0 {
        sleep(to_std(length)).await;
    }
}

pub(crate) fn client(shared: &Shared, process: usize) -> kube::Client {
    let shared = shared.clone();
    server::client(move |request| Exchange { shared: shared.clone(), process }.make(request))
}

/// For users' commands and agents. It has no faults, and the checker does not judge it.
pub(crate) fn sound_client(shared: &Shared) -> kube::Client {
    let shared = shared.clone();
    server::client(move |request: Request| {
        let mut world = shared.lock();
        let server = world.server.clone();
        let response = if request.verb == Verb::Watch {
            server.stream(stream::unfold(server.watch(request.into()), async |mut watch| {
                Some((Ok(watch.next().await?.line()), watch))
            }))
        } else {
            server.respond(server.answer(&request))
        };
        world.catch_up();
        std::future::ready(Ok(response))
    })
}

#[derive(Clone)]
struct Exchange {
    shared: Shared,
    process: usize,
}

impl Exchange {
    async fn make(self, request: Request) -> io::Result<Response> {
        let request = Arc::new(request);
        let (server, fate, sent) =
            self.shared.lock().send(self.process, &request).ok_or_else(reset)?;
        if request.verb == Verb::Watch {
            return self.watch(request, server, fate).await;
        }
        let answer = match fate.out {
            None => None,
            Some(0) => Some(self.shared.lock().apply(self.process, &request, sent.as_ref())),
            Some(delay) => {
                let (Self { shared, process }, request) = (self.clone(), request.clone());
                // It arrives even if its process gives up or crashes meanwhile.
                let arrival = tokio::spawn(async move {
                    wait(delay).await;
                    shared.lock().apply(process, &request, sent.as_ref())
                });
                Some(arrival.await?)
            }
        };
        wait(fate.back).await;
        if let Some(failure) = fate.failure {
            return fail(failure, &request, &server).await;
        }
        let (reply, owed) = answer.unwrap();
        if !owed.is_empty() {
            let mut world = self.shared.lock();
            let now = world.now();
            world.processes[self.process].record.owe(owed, now);
        }
        Ok(server.respond(reply))
    }

    async fn watch(
        self,
        request: Arc<Request>,
        server: Server,
        fate: Fate,
    ) -> io::Result<Response> {
        let feed = {
            let mut world = self.shared.lock();
            let now = world.now();
            world.processes[self.process].hearing.open(&request, &server, now)
        };
        wait(fate.out.unwrap_or(0) + fate.back).await;
        if let Some(failure) = fate.failure {
            // The client waits out silence, and asks again after a 429.
            if !matches!(failure, Failure::Silence | Failure::Status(429)) {
                self.trust(feed, 0);
            }
            return fail(failure, &request, &server).await;
        }
        self.trust(feed, NOTICED_WITHIN);
        let watch = server.watch(request.clone());
        let stream = Stream { exchange: self, feed, request, watch, given: None };
        Ok(server.stream(stream::unfold(stream, async |mut it| Some((it.next().await?, it)))))
    }

    fn trust(&self, feed: usize, length: Millis) {
        let mut world = self.shared.lock();
        let end = world.now() + length;
        world.processes[self.process].hearing.trust_until(feed, end);
    }
}

async fn fail(failure: Failure, request: &Request, server: &Server) -> io::Result<Response> {
    match failure {
        Failure::Silence => pending().await,
        Failure::Reset => Err(reset()),
        Failure::Status(code) => Ok(server.respond(Reply::failure(code, &request.key, "a fault"))),
    }
}

/// One open watch.
struct Stream {
    exchange: Exchange,
    feed: usize,
    request: Arc<Request>,
    watch: Watch,
    /// The last event, which the client has taken in once it asks for another.
    given: Option<Event>,
}

impl Stream {
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        let Exchange { shared, process } = &self.exchange;
        if let Some(event) = self.given.take() {
            shared.lock().note_as_heard(*process, self.feed, &event);
        }
        let event = self.watch.next().await;
        let (trouble, delay) = shared.lock().hold_up(*process, &self.request, event.as_ref());
        if trouble == Some(Trouble::Hang) {
            return pending().await;
        }
        wait(delay).await;
        if trouble == Some(Trouble::Break) || matches!(event, Some(Event::Expired)) {
            self.exchange.trust(self.feed, 0);
        }
        if trouble == Some(Trouble::Break) {
            return Some(Err(reset()));
        }
        if event.is_none() {
            self.exchange.trust(self.feed, SECOND);
        }
        Some(Ok(self.given.insert(event?).line()))
    }
}

/// Whether a request is one of those that repeat all the time, and tell nothing.
fn is_routine(request: &Request) -> bool {
    request.verb == Verb::Watch
        || matches!(&*request.key.plural, "leases" | "selfsubjectaccessreviews")
}

impl World {
    /// `None` if the process has crashed.
    fn send(&mut self, id: usize, request: &Request) -> Option<(Server, Fate, Option<Sent>)> {
        self.processes[id].is_alive.then_some(())?;
        self.tally.count(Count::Requests);
        let (now, fate) = (self.now(), self.fate(id, request));
        let process = &mut self.processes[id];
        self.trace.add((now, id));
        // A Lease's body has the operating system's process ID.
        if !is_routine(request) {
            self.trace.add((&request.key, &request.body));
        }
        if request.key.plural == "events" {
            process.record.note_an_event(&request.json());
        }
        let sent =
            (request.verb.writes() && (!is_routine(request) || process.is_a_dry_run)).then(|| {
                Sent {
                    at: now,
                    unwatched: process.hearing.unwatched(now),
                    skewed_since: self.replicas[process.replica].skewed_since,
                    knew_the_pause: process.knew_the_pause,
                }
            });
        Some((self.server.clone(), fate, sent))
    }

    fn fate(&mut self, id: usize, request: &Request) -> Fate {
        let (now, process, dice) = (self.now(), &self.processes[id], &mut self.dice);
        // Most requests are routine, and one that takes no time costs no timer.
        let mut latency =
            || if is_routine(request) { 0 } else { dice.weighted(&[(6, 1), (3, 10), (1, 200)]) };
        let mut fate = Fate { out: Some(latency()), back: latency(), failure: None };
        let troubles = self.faults.troubles(process.replica, &request.key.plural, now);
        let chances = troubles.map(|it| match it {
            Trouble::Storm => 4000,
            Trouble::Partition => 10_000,
            _ => 0,
        });
        let usual = if self.faults.have_ended { 0 } else { self.scenario.request_faults };
        let chance =
            chances.fold(if is_routine(request) { usual / 10 } else { usual * 2 }, i64::max);
        if dice.within(0..=9999) >= chance {
            return fate;
        }
        let count = match dice.within(0..=if chance == 10_000 { 0 } else { 4 }) {
            0 => {
                (fate.out, fate.failure) =
                    (None, Some(dice.one_of([Failure::Silence, Failure::Reset])));
                Count::RequestsLost
            }
            1 => {
                (fate.out, fate.failure) =
                    (None, Some(Failure::Status(dice.one_of([429, 500, 503]))));
                Count::RequestsRefused
            }
            2 => {
                fate.failure =
                    Some(dice.one_of([Failure::Silence, Failure::Reset, Failure::Status(504)]));
                Count::RepliesLost
            }
            3 => {
                fate.out = Some(dice.within(SECOND / 2..=LATEST));
                Count::RequestsLate
            }
            _ => {
                fate.back = dice.within(SECOND / 2..=LATEST);
                Count::RepliesLate
            }
        };
        say(|| format!("FAULT: {} {request}: {fate:?}", process.name));
        self.tally.count(count);
        fate
    }

    /// Has the server answer a request, and the checker judge it if it was `sent` as a write.
    fn apply(&mut self, id: usize, request: &Request, sent: Option<&Sent>) -> (Reply, Owed) {
        let reply = self.server.answer(request);
        let (now, changes, process) = (self.now(), self.server.take_changes(), &self.processes[id]);
        let is_shown = request.subresource != "status" && request.key.plural != "events";
        if !is_routine(request) && is_shown {
            say(|| format!("{} {request}: {}", process.name, reply.code));
        }

        let Some(sent) = sent else { return (reply, Owed::new()) };
        let write = Write {
            request,
            changes: &changes,
            sent,
            is_of_a_dry_run: process.is_a_dry_run,
            hearing: &process.hearing,
            server: &self.server,
            timeline: &self.timeline,
            now,
            clock_error: self.scenario.clock_error(),
        };
        let verdict = self.checker.judge(&write, &mut self.tally);
        let verdict = verdict
            .map_err(|it| Violation { what: format!("{}: {}", process.name, it.what), ..it });
        let owed = self.heed(verdict).unwrap_or_default();
        self.take_in(&changes);
        if changes.iter().any(|it| [POD_LEDGER, NODE_LEDGER, IMAGE_LEDGER].contains(&&*it.key.name))
        {
            self.processes[id].acted = Some(now);
            let running = self.replicas.iter().filter_map(|it| it.process);
            if running.filter(|it| self.processes[*it].acted > Some(now - MINUTE)).count() > 1 {
                self.tally.count(Count::WritesBesideAnotherLeader);
            }
            self.tempt_a_fault(id);
            self.tempt_a_user();
        }
        (reply, owed)
    }

    /// What keeps a watch from bringing its next event or its end, and for how long.
    fn hold_up(
        &mut self,
        id: usize,
        watch: &Request,
        event: Option<&Event>,
    ) -> (Option<Trouble>, Millis) {
        let (now, process) = (self.now(), &self.processes[id]);
        let made = match event {
            Some(Event::Change(change)) => Some(from_std(change.at - self.server.began)),
            _ => None,
        };
        let mut troubles = self.faults.troubles(process.replica, &watch.key.plural, now);
        let (trouble, count, lag) = match (troubles.find(|it| *it != Trouble::Storm), event) {
            (Some(Trouble::Hang | Trouble::Partition), _) => {
                (Some(Trouble::Hang), Count::WatchesHung, 0)
            }
            (trouble @ Some(Trouble::Break), _) => (trouble, Count::WatchesBroken, 0),
            (_, Some(Event::Expired)) => (None, Count::WatchesExpired, 0),
            (Some(Trouble::Lag(lag)), Some(Event::Change(_))) => {
                (None, Count::WatchEventsLate, lag)
            }
            _ => {
                return (
                    None,
                    made.map_or(0, |at| at + self.dice.weighted(&[(7, 0), (2, 5), (1, 50)]) - now),
                );
            }
        };
        if lag == 0 {
            say(|| format!("FAULT: {} {watch} {}: {count}", process.name, watch.field_selector));
        }
        self.tally.count(count);
        (trouble, made.map_or(0, |at| at + lag - now))
    }

    fn note_as_heard(&mut self, id: usize, feed: usize, event: &Event) {
        let (now, process) = (self.now(), &mut self.processes[id]);
        match event {
            Event::Change(change) => {
                let made = from_std(change.at - self.server.began);
                process.hearing.tell(feed, change.version, made, now);
                let is_set = self.checker.pause.is_some_and(|it| it.0 == made);
                if is_set && change.object["data"]["pause.json"].is_string() {
                    process.knew_the_pause = Some(now);
                }
            }
            Event::Bookmark(version) => process.hearing.tell(feed, *version, now, now),
            Event::Expired => {}
        }
    }
}
