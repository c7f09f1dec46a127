//! Each removal that a process heard to be accepted has a log line, an Event and a metric.

use serde_json::Value;

use super::{Owed, Rule, Verdict, fail_if};
use crate::objects::text;
use crate::time::{MINUTE, Millis};

/// Events are written one by one, and each may wait for its deadline.
const RECORDED_WITHIN: Millis = 5 * MINUTE;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Pod,
    Node,
}

/// One process's.
#[derive(Default)]
pub(crate) struct Record {
    owed: Vec<(Millis, Kind, String)>,
    /// How many removals of pods and of nodes its Events have told of, whether or not those arrived.
    in_events: [usize; 2],
}

impl Record {
    pub(crate) fn owe(&mut self, owed: Owed, now: Millis) {
        self.owed.extend(owed.into_iter().map(|(kind, name)| (now, kind, name)));
    }

    pub(crate) fn note_an_event(&mut self, event: &Value) {
        if event["reason"] != "Removed" {
            return;
        }
        match event["regarding"]["kind"].as_str() {
            Some("Node") => self.in_events[Kind::Node as usize] += 1,
            Some("Pod") => self.in_events[Kind::Pod as usize] += 1,
            // Several pods' are gathered, as in `policy p, rule r: 3 pods: a, b, c`.
            _ => {
                let note = text(&event["note"]);
                let count = note.split(" pods: ").next().and_then(|it| it.rsplit(' ').next());
                self.in_events[Kind::Pod as usize] += count.unwrap().parse::<usize>().unwrap();
            }
        }
    }

    /// `metrics` is a scrape, and `is_logged` tells whether a log line says that the object was removed.
    pub(crate) fn check(
        &self,
        now: Millis,
        metrics: &str,
        is_logged: impl Fn(&str) -> bool,
    ) -> Verdict {
        for kind in [Kind::Pod, Kind::Node] {
            let due = self.owed.iter().filter(|it| it.0 + RECORDED_WITHIN <= now && it.1 == kind);
            for (_, _, name) in due.clone() {
                fail_if!(
                    !is_logged(name),
                    Rule::Record,
                    "no log line says that {name} was removed"
                );
            }
            let series = format!("sexton_removals_total{{kind=\"{kind:?}\"");
            let lines =
                metrics.lines().filter(|it| it.starts_with(&series) && it.contains("\"Removed\""));
            let counted: usize =
                lines.filter_map(|it| it.rsplit(' ').next()?.parse::<usize>().ok()).sum();
            let (due, told) = (due.count(), self.in_events[kind as usize]);
            fail_if!(counted < due, Rule::Record, "the metrics have {counted} of {due} {kind:?}s");
            fail_if!(told < due, Rule::Record, "Events tell of {told} of {due} {kind:?}s");
        }
        Ok(())
    }
}
