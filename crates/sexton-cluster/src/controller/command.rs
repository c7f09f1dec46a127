//! `sexton drain` and `sexton reboot`: the controller's own loop, for one policy, until that is done.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use sexton_core::node::{self, NodeLedger, NodePolicy, Provider, Stage, Standing, State};
use sexton_core::text::Text;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, timeout};

use super::rights::Work;
use super::{Controller, Options, RunError, STOP_DEADLINE};
use crate::state::store::Store;
use crate::{Api, ApiError};

/// A plan can be this far behind the cluster, so a node is not given up on sooner.
const BLOCKED_FOR: Duration = Duration::from_secs(3);
/// How long the nodes' conditions are waited for, at the end.
const LAST_WRITES: Duration = Duration::from_secs(3);
/// How long putting its nodes back may take, once its time is up.
const UNDOING_LIMIT: Duration = Duration::from_secs(30);

/// Why a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Each of its nodes is done or blocked.
    Finished,
    TimedOut,
    /// It was told to stop, and has put back what it was draining.
    Stopped,
    /// It could not wait for that.
    Abandoned,
}

/// What the person at the terminal is to be told.
pub enum News<'a> {
    Standings(&'a [Standing]),
    /// It is putting back the nodes that it was draining.
    Stopping(Ending),
}

/// Runs a command's policy, and gives how each node stood when it ended or was stopped. A drain has
/// its `drain.timeout` in all, and reboots have that long to wait for the next to begin.
pub async fn run_command(
    api: &Api,
    options: Options,
    policy: Arc<NodePolicy>,
    mut signals: Receiver<()>,
    mut tell: impl FnMut(News<'_>),
) -> Result<(Ending, Vec<Standing>), RunError> {
    let mut controller = tokio::select! {
        started = Controller::start(api, options, Some(Arc::clone(&policy))) => started?,
        Some(()) = signals.recv() => return Ok((Ending::Stopped, Vec::new())),
    };
    if let Some(skew) = api.clock.skew() {
        return Err(RunError::Unreadable {
            what: "the time".into(),
            cause: ApiError::Unusable(skew.to_string()),
        });
    } else if let Some(missing) = controller.rights.missing(&[Work::Pods, Work::Drains]) {
        return Err(RunError::Forbidden(missing));
    }
    let mut watch = Watch::new(&policy);
    let (mut standings, mut stop): (_, Option<(Ending, Instant)>) = (Vec::new(), None);
    let ending = loop {
        controller.turn().await;
        let fresh = node::standings(
            controller.node_inputs(controller.now()),
            &controller.nodes.plan,
            &policy,
        );
        let reached = match stop {
            None => {
                tell(News::Standings(&fresh));
                standings = fresh;
                watch.ending(&standings)
            }
            Some((ending, since)) => {
                let (is_busy, is_rebooting) = controller.own_work(&policy);
                let is_late =
                    ending == Ending::TimedOut && !is_rebooting && since.elapsed() > UNDOING_LIMIT;
                if is_late {
                    break Ending::Abandoned;
                } else if !is_busy {
                    take_over_finished(&mut standings, fresh);
                    break ending;
                }
                None
            }
        };
        let reached = match reached {
            Some(Ending::Finished) => break Ending::Finished,
            Some(ending) => ending,
            None => tokio::select! {
                Some(()) = signals.recv() => Ending::Stopped,
                () = controller.wait() => continue,
            },
        };
        if stop.replace((reached, Instant::now())).is_some() {
            break Ending::Abandoned;
        }
        tell(News::Stopping(reached));
        controller.suspend_command(&policy);
    };
    if ending != Ending::Abandoned {
        controller.suspend_command(&policy);
        // Neither bears on any removal.
        let _ = timeout(LAST_WRITES, controller.write_last_conditions()).await;
        let _ = timeout(STOP_DEADLINE, controller.wind_down()).await;
    }
    // Whoever tries again after a failure must not have every node rebooted again.
    let forgotten = match ending {
        Ending::Finished => {
            forget_start(api, &controller.view.state_namespace, &policy, &standings).await
        }
        _ => Ok(()),
    };
    controller.recorder.close().await;
    forgotten.map(|()| (ending, standings))
}

/// A reboot that was past recall has been seen through since the command was stopped.
fn take_over_finished(standings: &mut [Standing], fresh: Vec<Standing>) {
    for (standing, fresh) in standings.iter_mut().zip(fresh) {
        if fresh.reason == Stage::Recovering.to_string() {
            *standing = Standing { state: State::Rebooted, ..fresh };
        } else if fresh.state.is_done() || fresh.reason == Stage::Stalled.to_string() {
            *standing = fresh;
        }
    }
}

/// Until every node is rebooted, the same command goes on with the rest.
async fn forget_start(
    api: &Api,
    namespace: &str,
    policy: &NodePolicy,
    standings: &[Standing],
) -> Result<(), RunError> {
    let is_done =
        policy.provider == Provider::Agent && standings.iter().all(|it| it.state.is_done());
    let Some(maintenance) = policy.maintenance.as_ref().filter(|_| is_done) else { return Ok(()) };
    let forget = |ledger: &NodeLedger| {
        let mut next = ledger.clone();
        next.forget_start(maintenance);
        next
    };
    Store::new(api, namespace)
        .update(forget)
        .await
        .map(drop)
        .map_err(|error| RunError::Unwritable(error.to_string()))
}

/// Tells when there is nothing more to wait for.
struct Watch {
    is_of_reboots: bool,
    patience: Duration,
    since: Instant,
    has_begun: bool,
    blocked: HashMap<Text, Instant>,
}

impl Watch {
    fn new(policy: &NodePolicy) -> Self {
        let (is_of_reboots, patience) =
            (policy.provider == Provider::Agent, policy.drain.timeout.to_std());
        Self {
            is_of_reboots,
            patience,
            since: Instant::now(),
            has_begun: false,
            blocked: HashMap::new(),
        }
    }

    fn ending(&mut self, standings: &[Standing]) -> Option<Ending> {
        let (now, is_at_work) =
            (Instant::now(), standings.iter().any(|it| it.state == State::InProgress));
        self.has_begun |= is_at_work;
        if is_at_work && self.is_of_reboots {
            self.since = now;
        }
        // An API server that has answered before may again, as after its own reboot.
        let may_pass = |it: &Standing| {
            self.has_begun && matches!(it.reason.as_str(), "MissingData" | "LedgerUnavailable")
        };
        // What is under way may yet free it.
        let blocked = standings
            .iter()
            .filter(|it| it.state == State::Blocked && !may_pass(it) && !is_at_work);
        self.blocked = blocked
            .map(|it| (it.node.clone(), self.blocked.get(&it.node).copied().unwrap_or(now)))
            .collect();
        let is_over = |it: &Standing| {
            it.state.is_done()
                || it.state == State::Ended
                || self.blocked.get(&it.node).is_some_and(|since| since.elapsed() >= BLOCKED_FOR)
        };
        let is_late = self.since.elapsed() >= self.patience;
        standings
            .iter()
            .all(is_over)
            .then_some(Ending::Finished)
            .or(is_late.then_some(Ending::TimedOut))
    }
}

impl Controller {
    fn suspend_command(&mut self, policy: &NodePolicy) {
        self.resources.set_command(NodePolicy { suspend: true, ..policy.clone() }.into());
        self.api.freshness.outdate();
        self.follow_policies(true);
    }

    /// Whether any of the command's nodes has yet to come to rest, and whether any is rebooting.
    fn own_work(&self, policy: &NodePolicy) -> (bool, bool) {
        let Ok(ledger) = self.node_inputs(self.now()).ledger else { return (true, false) };
        let mut own =
            ledger.retirements().iter().filter(|it| policy.has_begun(it)).map(|it| it.stage);
        (
            own.clone().any(|it| !it.is_at_rest() && it != Stage::Recovering),
            own.any(|it| it == Stage::Rebooting),
        )
    }

    async fn write_last_conditions(&mut self) {
        loop {
            self.turn().await;
            if self.nodes.has_written_conditions() {
                return;
            }
            self.wait().await;
        }
    }
}
