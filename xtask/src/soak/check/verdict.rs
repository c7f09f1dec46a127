//! What the checker found: the rules that were broken, and how much there was to judge.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::{GROWING, IDLE, OVER_A_LIMIT};

/// In less time than this, a controller is still warming up.
const SHORTEST_FOR_MEMORY: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(in crate::soak) struct Verdict {
    pub(in crate::soak) violations: BTreeMap<&'static str, Vec<String>>,
    figures: Vec<(String, String)>,
}

impl Verdict {
    pub(super) fn broken(&mut self, rule: &'static str, at: Timestamp, what: impl fmt::Display) {
        self.violations.entry(rule).or_default().push(format!("{at} {what}"));
    }

    pub(super) fn figure(&mut self, figure: impl fmt::Display, what: impl fmt::Display) {
        self.figures.push((figure.to_string(), what.to_string()));
    }

    /// A figure without which the rules would hold for want of anything to judge.
    pub(super) fn work(&mut self, count: usize, what: impl fmt::Display, is_expected: bool) {
        if count == 0 && is_expected {
            self.violations.entry(IDLE).or_default().push(format!("no {what}"));
        }
        self.figure(count, what);
    }

    /// Holds a limit against each of some counts, and reports the highest.
    pub(super) fn limit(
        &mut self,
        what: &str,
        most: usize,
        counts: impl Iterator<Item = (Timestamp, usize)>,
    ) {
        let mut highest = 0;
        for (at, count) in counts {
            highest = highest.max(count);
            if count > most {
                self.broken(OVER_A_LIMIT, at, format!("{count} {what}, where {most} may be"));
            }
        }
        self.figure(highest, format!("{what} at the most, of {most} allowed"));
    }

    /// Holds the last quarter of the samples against the second, with a tenth and a mebibyte to spare.
    pub(in crate::soak) fn memory(&mut self, mebibytes: &[f64], length: Duration) {
        let quarters = mebibytes.chunks(mebibytes.len().div_ceil(4).max(1));
        let peaks: Vec<_> = quarters.map(|it| it.iter().copied().fold(0.0, f64::max)).collect();
        let is_judged = length >= SHORTEST_FOR_MEMORY;
        let note = if is_judged { "" } else { ", in too short a run to judge" };
        self.figure("", format!("{peaks:.1?} MiB of heap and stacks at each quarter's peak{note}"));
        if is_judged && !matches!(peaks[..], [_, second, _, last] if last <= 1.1 * second + 1.0) {
            self.violations.entry(GROWING).or_default().push(format!("{peaks:.1?}"));
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.figures.iter().try_for_each(|(figure, what)| writeln!(f, "{figure:>8}  {what}"))
    }
}
