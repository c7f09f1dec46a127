//! Rules: which pods are no longer wanted, and from when.

mod placement;
mod state;
mod test;

use std::sync::Arc;

pub(crate) use placement::{Cause, Course};
pub use placement::{Move, Placement, PlacementTest, UsageLimit, UsageSource};
pub use state::{ConditionTest, StateTest};
pub use test::{Chance, Test, Ttl};

use crate::pod::clocks::{Evidence, Since};
use crate::select::Doubt;
use crate::text::Text;
use crate::time::{Duration, Time};
use crate::work::Bound;

/// Tests that must all pass. It has at least one, so it never matches everything by accident.
#[derive(Debug, Clone)]
pub struct Rule {
    name: Text,
    states: Vec<StateTest>,
    /// `for`: how long the states must have lasted.
    wait: Duration,
    tests: Vec<Test>,
    placement: Option<PlacementTest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("the rule tests nothing, so it would match every pod")]
    Empty,
    #[error("`for` is the time spent in a state, and the rule names no state")]
    WaitWithoutState,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    /// This field does not match, and time alone will not change that.
    No(&'static str),
    /// This field matches, and the moves of other pods will mend that.
    Spared(&'static str),
    /// This field needs more of the cluster than was read. Only an explanation says so.
    Unjudged(&'static str),
    Yes(Match),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Match {
    pub timer: Option<Timer>,
    /// When the rule stops matching, as counted restarts leave their window.
    pub lapses: Option<Time>,
    /// A test that could not be decided.
    pub doubt: Option<Doubt>,
    /// When the pod became unwanted, before any time that it is given to recover.
    pub(crate) onset: Time,
    /// For `misplaced` and `nodeUsage`.
    pub placement: Option<Arc<Placement>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timer {
    pub field: &'static str,
    pub since: Since,
    pub wait: Duration,
}

impl Timer {
    pub fn end(&self) -> Time {
        self.since.at + self.wait
    }
}

impl Match {
    /// One that nothing is waited for.
    pub(crate) fn since(onset: Time) -> Self {
        Self { timer: None, lapses: None, doubt: None, onset, placement: None }
    }

    pub fn due(&self) -> Time {
        self.timer.as_ref().map_or(self.onset, Timer::end)
    }

    pub fn planned_move(&self) -> Option<&Move> {
        self.placement.as_ref()?.planned()
    }

    /// Whether it is of a pod that has no move to make now.
    pub(crate) fn lacks_a_move(&self) -> bool {
        self.placement.is_some() && self.planned_move().is_none_or(|it| it.follows)
    }

    fn wait_for(&mut self, timer: Timer) {
        if self.timer.as_ref().is_none_or(|longest| timer.end() > longest.end()) {
            self.timer = Some(timer);
        }
    }

    fn wait_in_state(&mut self, timer: Timer) {
        self.onset = self.onset.max(timer.since.at);
        self.wait_for(timer);
    }

    fn wait_for_age(&mut self, timer: Timer) {
        self.onset = self.onset.max(timer.end());
        self.wait_for(timer);
    }
}

impl Rule {
    /// Makes a rule of its fields. `wait` is `for`.
    pub fn new(
        name: Text,
        states: Vec<StateTest>,
        wait: Option<Duration>,
        mut tests: Vec<Test>,
        placement: Option<PlacementTest>,
    ) -> Result<Self, RuleError> {
        let has_a_state = !states.is_empty() || placement.is_some();
        if !has_a_state && wait.is_some() {
            return Err(RuleError::WaitWithoutState);
        }
        if !has_a_state && tests.is_empty() {
            return Err(RuleError::Empty);
        }
        // The costly test goes last, and so can only fail on pods that all the others match.
        tests.sort_by_key(|test| matches!(test, Test::Expression(_)));
        Ok(Self { name, states, wait: wait.unwrap_or_default(), tests, placement })
    }

    /// Its name, which is unique in its policy.
    pub fn name(&self) -> &Text {
        &self.name
    }

    pub fn placement(&self) -> Option<&PlacementTest> {
        self.placement.as_ref()
    }

    pub(crate) fn wait(&self) -> Duration {
        self.wait
    }

    /// Narrows a match by what has been found of the pod's place.
    pub(crate) fn place(&self, mut found: Match, placement: Option<&Arc<Placement>>) -> Finding {
        let Some(field) = self.placement.as_ref().map(PlacementTest::field) else {
            return Finding::Yes(found);
        };
        let Some(placement) = placement else { return Finding::No(field) };
        match &placement.course {
            Course::Spared => return Finding::Spared(field),
            Course::Unknown(missing) => found.doubt = Some(Doubt::Missing(missing.clone())),
            _ if self.wait > Duration::ZERO => {
                found.wait_in_state(Timer {
                    field,
                    since: placement.since.clone(),
                    wait: self.wait,
                });
            }
            _ => {}
        }
        Finding::Yes(Match { placement: Some(Arc::clone(placement)), ..found })
    }

    /// Judges all but `chance`, which needs a tick, and the pod's place, which needs the whole cluster.
    pub(crate) fn find(&self, evidence: Evidence<'_>, now: Time) -> Finding {
        let mut found = Match::since(evidence.pod.created);
        if let Some(test) = self.placement.as_ref().filter(|_| !evidence.pod.is_active()) {
            return Finding::No(test.field());
        }
        for state in &self.states {
            let Some((since, own_wait)) = state.since(evidence) else {
                return Finding::No(state.field());
            };
            found.wait_in_state(Timer {
                field: state.field(),
                since,
                wait: self.wait.max(own_wait),
            });
        }
        for test in &self.tests {
            if !test.apply(evidence, &mut found) {
                return Finding::No(test.field());
            }
        }
        if found.lapses.is_some_and(|lapses| lapses <= found.due().max(now)) {
            return Finding::No("restarts");
        }
        Finding::Yes(found)
    }

    /// The most work that judging one pod can take.
    pub(crate) fn work(&self) -> Bound {
        let tests =
            self.states.iter().map(StateTest::work).chain(self.tests.iter().map(Test::work));
        tests.sum::<Bound>() + Bound::steps(10)
    }

    /// What its patterns take when compiled.
    pub(crate) fn pattern_bytes(&self) -> usize {
        let bytes =
            |test: &Test| if let Test::Expression(it) = test { it.pattern_bytes() } else { 0 };
        self.tests.iter().map(bytes).sum()
    }

    pub(crate) fn chance(&self) -> Option<Chance> {
        self.tests.iter().find_map(|test| match test {
            Test::Chance(chance) => Some(*chance),
            _ => None,
        })
    }

    /// Whether it picks pods for being stuck in deletion.
    pub fn asks_for_terminating(&self) -> bool {
        self.states.iter().any(StateTest::asks_for_terminating)
            || self.tests.iter().any(|test| matches!(test, Test::TerminatingFor(_)))
    }

    /// False only if no Ready pod can match.
    pub fn may_match_ready(&self) -> bool {
        let is_of_the_unready =
            |it: &Test| matches!(it, Test::UnreadyFor(_) | Test::TerminatingFor(_));
        self.states.iter().all(StateTest::may_match_ready)
            && !self.tests.iter().any(is_of_the_unready)
    }

    /// False only if it is for dead pods alone.
    pub(crate) fn may_match_live(&self) -> bool {
        !self.states.iter().any(StateTest::is_of_the_dead)
    }

    /// The age at which it takes a live pod, with its field.
    pub fn lifetime(&self) -> Option<(&'static str, Duration)> {
        self.tests.iter().filter(|_| self.may_match_live()).find_map(|test| match test {
            Test::OlderThan(age) | Test::SinceStart(age) => Some((test.field(), *age)),
            _ => None,
        })
    }

    pub(crate) fn asks_for_gated(&self) -> bool {
        self.states.iter().any(|state| state.names("SchedulingGated"))
    }

    pub(crate) fn restart_window(&self) -> Option<Duration> {
        self.tests.iter().find_map(|test| match test {
            Test::Restarts { within, .. } => *within,
            _ => None,
        })
    }

    /// Whether a record of what happened to a pod can change this rule's finding.
    pub(crate) fn reads_clocks(&self) -> bool {
        self.wait > Duration::ZERO && !self.states.is_empty()
            || self.restart_window().is_some()
            || self.states.iter().any(|state| matches!(state, StateTest::Conditions(_)))
    }

    pub(crate) fn annotation_keys(&self) -> impl Iterator<Item = &Text> {
        self.tests.iter().flat_map(|test| match test {
            Test::Ttl(ttl) => std::slice::from_ref(&ttl.annotation),
            Test::Expression(expression) => expression.annotation_keys(),
            _ => &[],
        })
    }
}
