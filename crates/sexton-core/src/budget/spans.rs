//! A budget's windows and dates, laid out over a stretch of time.

use serde::Serialize;

use super::calendar::Activity;
use super::{Budget, Target};
use crate::text::Text;
use crate::time::Time;

/// Enough for a window every ten minutes through a fortnight.
const MOST_CHANGES: usize = 5000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Effect {
    /// It is of `onlyDuring`: nothing goes at other times.
    Allows,
    /// Its limit is zero.
    Freezes,
    /// Its limit applies.
    Limits,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Span {
    pub budget: Text,
    pub target: Option<Target>,
    pub effect: Effect,
    /// The limit in words, or `onlyDuring`.
    pub limit: Text,
    /// `None` if it is open at the start.
    pub opens: Option<Time>,
    /// `None` if it is open at the end.
    pub closes: Option<Time>,
}

impl Budget {
    /// Every opening between those times and, if there are too many, how far they were followed.
    pub fn spans(&self, from: Time, until: Time) -> (Vec<Span>, Option<Time>) {
        let part = |effect, limit: String| Span {
            budget: self.name.clone(),
            target: self.target,
            effect,
            limit: limit.into(),
            opens: None,
            closes: None,
        };
        let limits = self.limits.iter().map(|it| {
            let is_timed = it.window.is_some() || it.from.or(it.until).is_some();
            is_timed.then(|| {
                part(
                    if it.is_a_freeze() { Effect::Freezes } else { Effect::Limits },
                    it.to_string(),
                )
            })
        });
        let has_usual = self.only_during.iter().any(|it| it.reasons.is_empty());
        let usual = has_usual.then(|| part(Effect::Allows, "onlyDuring".into()));
        let named = self
            .window_reasons()
            .into_iter()
            .map(|it| Some(part(Effect::Allows, format!("onlyDuring, for {it}"))));
        let parts: Vec<_> = limits.chain([usual]).chain(named).collect();

        let (mut spans, mut open) = (Vec::<Span>::new(), vec![None; parts.len()]);
        let mut next = Some(from);
        for _ in 0..MOST_CHANGES {
            let Some(now) = next else { break };
            let calendar = self.calendar(now);
            let states = calendar
                .limits
                .iter()
                .map(|it| *it != Activity::Inactive)
                .chain([calendar.closures.usual.is_none()])
                .chain(calendar.closures.by_reason.iter().map(|it| it.1.is_none()));
            for ((part, open), is_open) in parts.iter().zip(&mut open).zip(states) {
                match (part, *open) {
                    (Some(part), None) if is_open => {
                        *open = Some(spans.len());
                        spans.push(Span { opens: (now > from).then_some(now), ..part.clone() });
                    }
                    (_, Some(index)) if !is_open => {
                        (spans[index].closes, *open) = (Some(now), None)
                    }
                    _ => {}
                }
            }
            next = calendar.next_change.filter(|it| *it <= until);
        }
        (spans, next)
    }
}
