//! A forecast as a timeline.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use anstyle::Style;
use serde::Serialize;
use serde_json::json;
use sexton_core::budget::{Effect, Span, Target};
use sexton_core::forecast::{Arrival, Forecast, Roll, hold_on_images};
use sexton_core::history::Kind;
use sexton_core::image::ImagePolicy;
use sexton_core::node::{Author, NodePolicy};
use sexton_core::pause::Pause;
use sexton_core::pod::plan::Inputs;
use sexton_core::time::{Time, Zone};
use sexton_core::verdict::{Held, VerdictKind};

use super::problems::Problems;
use super::terminal::{BOLD, GREEN, PLAIN, Table, style_of};
use super::words::count;
use super::{Format, data, messages};

const MOST_RUNS_OF_A_POLICY: usize = 1000;

pub(crate) struct ForecastView<'a> {
    pub(crate) forecast: &'a Forecast,
    pub(crate) image_policies: Vec<&'a ImagePolicy>,
    pub(crate) node_policies: &'a [Arc<NodePolicy>],
    pub(crate) inputs: Inputs<'a>,
    pub(crate) pause: Option<&'a Pause>,
    pub(crate) problems: &'a Problems,
    pub(crate) at: Time,
    pub(crate) until: Time,
    pub(crate) unchecked: &'a [String],
}

#[derive(Serialize)]
struct Event<'a> {
    at: Time,
    #[serde(flatten)]
    what: What<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
enum What<'a> {
    WindowCloses(&'a Span),
    WindowOpen(&'a Span),
    WindowOpens(&'a Span),
    PauseEnds,
    MaintenanceEnds { name: &'a str, dry_run: bool },
    ImageRun { policy: &'a str, dry_run: bool, held: Option<Held> },
    Due(&'a Arrival),
}

/// The objects that share a line with its first, and when the last of them all can go.
#[derive(Clone, Copy)]
struct Others {
    count: usize,
    last: Option<Time>,
}

/// The ticks of an image policy's schedule after `from`.
pub(super) fn image_runs(
    policy: &ImagePolicy,
    from: Time,
    until: Time,
) -> impl Iterator<Item = Time> {
    let schedule = policy.schedule.as_ref().filter(|_| !policy.suspend);
    let ticks = std::iter::successors(Some(from), move |last| Some(schedule?.next_after(*last)));
    ticks.skip(1).take_while(move |tick| *tick <= until).take(MOST_RUNS_OF_A_POLICY)
}

impl ForecastView<'_> {
    fn events(&self) -> Vec<Event<'_>> {
        let spans = || self.forecast.windows.iter();
        let closes = spans().filter_map(|it| Some((it.closes?, What::WindowCloses(it))));
        let opens = spans().map(|it| {
            it.opens.map_or((self.at, What::WindowOpen(it)), |at| (at, What::WindowOpens(it)))
        });
        let pause = self
            .pause
            .and_then(|it| it.until)
            .filter(|at| *at <= self.until)
            .map(|at| (at, What::PauseEnds));
        let runs = self.image_policies.iter().flat_map(|it| {
            image_runs(it, self.at, self.until).map(|at| {
                (
                    at,
                    What::ImageRun {
                        policy: &it.name,
                        dry_run: it.dry_run,
                        held: hold_on_images(self.inputs, at),
                    },
                )
            })
        });
        let due = self.forecast.arrivals.iter().map(|it| (it.due, What::Due(it)));
        let ends = self.node_policies.iter().filter(|it| !it.suspend).filter_map(|it| {
            let end =
                it.maintenance.as_ref()?.until.filter(|at| (self.at..=self.until).contains(at))?;
            Some((end, What::MaintenanceEnds { name: Author::of(&it.name).1, dry_run: it.dry_run }))
        });
        let all = closes.chain(opens).chain(pause).chain(ends).chain(runs).chain(due);
        let mut events: Vec<_> = all.map(|(at, what)| Event { at, what }).collect();
        events.sort_by_key(|it| it.at);
        events
    }

    pub(crate) fn print(&self, format: Format, zone: &Zone) -> io::Result<()> {
        let events = self.events();
        for (budget, end) in &self.forecast.cut_short {
            messages::warning(&format!(
                "Budget {budget} has too many windows: they are shown until {end}"
            ));
        }
        for policy in &self.image_policies {
            if let Some(end) =
                image_runs(policy, self.at, self.until).nth(MOST_RUNS_OF_A_POLICY - 1)
            {
                messages::warning(&format!(
                    "ImagePolicy {} has too many runs: they are shown until {end}",
                    policy.name
                ));
            }
        }
        if let Some(format) = format.for_programs() {
            let mut document = json!({"at": self.at, "until": self.until, "events": events, "unchecked": self.unchecked});
            if let (Some(fields), serde_json::Value::Object(more)) =
                (document.as_object_mut(), json!(self.forecast))
            {
                fields.extend(more);
                fields.extend(self.pause.map(|it| ("paused".into(), json!(it))));
                fields.extend(
                    (!self.problems.is_empty()).then(|| ("problems".into(), json!(self.problems))),
                );
            }
            return data::print(format, &document);
        }
        if events.is_empty() {
            messages::line(&format!(
                "Nothing comes due, and no window opens or closes, until {}.",
                self.until.whole_seconds()
            ));
        } else {
            self.table(&events, zone).print()?;
        }
        let Forecast { rolls, assumptions, simulated_until, .. } = self.forecast;
        if !rolls.is_empty() {
            self.rolls(rolls, zone).print()?;
        }
        if !assumptions.is_empty() {
            writeln!(io::stdout(), "\nThis assumes that:\n- {}", assumptions.join("\n- "))?;
        }
        if let Some(end) = simulated_until {
            messages::note(&format!(
                "there was too much to simulate past {}, so later times are the earliest possible",
                zone.clock(*end)
            ));
        }
        messages::unchecked(self.unchecked);
        self.pause.inspect(|pause| messages::warning(&pause.to_string()));
        Ok(())
    }

    fn rolls(&self, rolls: &[Roll], zone: &Zone) -> Table {
        let mut table = Table::default();
        table.row::<&str>([]);
        table.row(["ROLL", "BEGINS", "ENDS", "WHAT"].map(|it| (BOLD, it)));
        let clock = |time: Option<Time>| {
            time.map(|it| if it > self.at { zone.clock(it) } else { "now".into() })
        };
        for Roll { policy, policy_kind, namespace, kind, begins, ends, removed, later, staying } in
            rolls
        {
            let namespace = namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
            let noun = if *kind == Kind::Node { "node" } else { "live pod" };
            let took = begins
                .zip(*ends)
                .map(|(begins, ends)| format!(" in {}", (ends - begins).rough()))
                .unwrap_or_default();
            let others =
                [(later, "later"), (staying, "held back")].into_iter().filter(|it| *it.0 > 0);
            let what = others
                .fold(format!("{}{took}", count(*removed, noun)), |all, (number, words)| {
                    format!("{all}, {number} {words}")
                });
            let ends = clock(*ends).unwrap_or("later".into());
            table.row(
                [
                    format!("{policy_kind} {namespace}{policy}"),
                    clock(*begins).unwrap_or("-".into()),
                    ends,
                    what,
                ]
                .map(|it| (PLAIN, it)),
            );
        }
        table
    }

    fn table(&self, events: &[Event<'_>], zone: &Zone) -> Table {
        // Pods that share an hour and a fate share a line.
        let (mut lines, mut places) = (Vec::<(&Event<'_>, Others)>::new(), HashMap::new());
        for event in events {
            let hour = |at: Time| (at > self.at).then(|| at.unix_seconds() / 3600);
            let place = match event.what {
                What::Due(it) if it.kind == Kind::Pod || it.begins.is_none() => {
                    let fate = (it.held.as_ref().map(|it| it.reason), it.earliest.map(hour));
                    *places
                        .entry((hour(it.due), it.dry_run, it.kind, &it.policy, &it.rule, fate))
                        .or_insert(lines.len())
                }
                _ => lines.len(),
            };
            let last = if let What::Due(it) = event.what { it.earliest } else { None };
            match lines.get_mut(place) {
                Some((_, others)) => {
                    *others = Others { count: others.count + 1, last: others.last.max(last) }
                }
                None => lines.push((event, Others { count: 0, last })),
            }
        }
        let mut table = Table::default();
        table.row(["WHEN", "EVENT", "OF", "WHAT"].map(|it| (BOLD, it)));
        for (Event { at, what }, others) in lines {
            let (style, event, of, detail) = describe(what, others, self.until, zone);
            let when = if *at > self.at { zone.clock(*at) } else { "now".into() };
            table.row([(PLAIN, when), (style, event.into()), (PLAIN, of), (PLAIN, detail)]);
        }
        table
    }
}

fn describe(
    what: &What<'_>,
    others: Others,
    until: Time,
    zone: &Zone,
) -> (Style, &'static str, String, String) {
    let dry = |is_dry| if is_dry { " (dry run)" } else { "" };
    let window = |span: &Span, event, is_open| {
        let things = match span.target {
            Some(Target::Nodes) => "nodes",
            Some(Target::ImageRuns) => "images",
            Some(Target::Pods) | None => "live pods",
        };
        let (style, detail) = match (span.effect, is_open) {
            (Effect::Allows, true) => (GREEN, format!("{things} may go")),
            (Effect::Allows, false) => (style_of(VerdictKind::Defer), format!("{things} wait")),
            (_, true) => (style_of(VerdictKind::Defer), format!("{things}: {}", span.limit)),
            (Effect::Freezes, false) => (GREEN, format!("the freeze on {things} ends")),
            (Effect::Limits, false) => (GREEN, format!("the limit on {things} ends")),
        };
        (style, event, format!("Budget {}", span.budget), detail)
    };
    match *what {
        What::WindowOpen(span) => window(span, "Open", true),
        What::WindowOpens(span) => window(span, "Opens", true),
        What::WindowCloses(span) => window(span, "Closes", false),
        What::PauseEnds => (GREEN, "Resumes", "-".into(), "the pause ends".into()),
        What::MaintenanceEnds { name, dry_run } => (
            GREEN,
            "Ends",
            format!("Maintenance {name}"),
            format!("its nodes are put back{}", dry(dry_run)),
        ),
        What::ImageRun { policy, dry_run, ref held } => {
            let (event, detail) = match held {
                None => ("Runs", "on its nodes".into()),
                Some(Held { reason: "Paused", message, .. }) => ("Skipped", message.clone()),
                Some(Held { message, .. }) => ("Held", message.clone()),
            };
            (PLAIN, event, format!("ImagePolicy {policy}"), detail + dry(dry_run))
        }
        What::Due(Arrival {
            due,
            namespace,
            name,
            policy,
            rule,
            action,
            dry_run,
            earliest,
            held,
            ..
        }) => {
            let first = namespace
                .as_ref()
                .map_or_else(|| format!("node {name}"), |it| format!("{it}/{name}"));
            let more = if others.count > 0 {
                format!(" and {} more", others.count)
            } else {
                String::new()
            };
            let (from, last) =
                (earliest.map(|it| zone.clock(it)), others.last.map(|it| zone.clock(it)));
            let to = last
                .filter(|it| Some(it) != from.as_ref())
                .map(|it| format!(", the last at {it}"))
                .unwrap_or_default();
            let fate = match (held, from) {
                // It is still in line where the forecast ends, which is no time of its own.
                (Some(held), _) if *earliest == Some(until.next_whole_second()) => {
                    format!("{action} later than this looks ahead ({})", held.reason)
                }
                (None, Some(from)) if from != zone.clock(*due) => {
                    format!("{action} from {from}{to}")
                }
                (None, _) => format!("{action}{to}"),
                (Some(held), Some(from)) => format!("{action} from {from}{to} ({})", held.reason),
                (Some(held), None) if held.reason == Held::NEVER_OPEN => {
                    format!("never: {}", held.message)
                }
                (Some(held), None) => format!("held ({}): {}", held.reason, held.message),
            };
            let style = style_of(held.as_ref().map_or(VerdictKind::Remove, |it| it.verdict));
            (
                style,
                "Due",
                format!("{policy}/{rule}"),
                format!("{first}{more}: {fate}{}", dry(*dry_run)),
            )
        }
    }
}
