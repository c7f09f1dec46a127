//! What a seed chooses once, for its whole run.

use crate::dice::Dice;
use crate::time::{HOUR, MINUTE, Millis, SECOND};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provider {
    DeleteNode,
    ClusterApi,
}

#[derive(Debug, Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate choice")]
pub(crate) struct Scenario {
    /// How long the users and the faults go on.
    pub(crate) length: Millis,
    /// About how long a pod or a node lasts under the policies.
    pub(crate) lifetime: Millis,
    /// The mean times between two acts of users, and between two faults.
    pub(crate) users_every: Millis,
    pub(crate) faults_every: Millis,
    /// How many of ten thousand requests meet a fault, outside storms.
    pub(crate) request_faults: i64,
    /// Without an election both replicas act all the time.
    pub(crate) elects: bool,
    pub(crate) steps_clocks: bool,
    /// A third process runs with `--dry-run`.
    pub(crate) has_a_dry_run: bool,
    pub(crate) nodes: i64,
    pub(crate) provider: Provider,
    pub(crate) has_agents: bool,
    pub(crate) cleans_images: bool,
    pub(crate) rebalances: bool,
}

impl Scenario {
    pub(crate) fn draw(seed: u64, dice: &mut Dice) -> Self {
        // Even seeds are short and crowded. Odd ones are long enough for timeouts and back-offs to end.
        let is_short = seed.is_multiple_of(2);
        let elects = dice.percent(if is_short { 60 } else { 20 });
        let (length, lifetime, every) = if is_short {
            (dice.within(5 * MINUTE..=20 * MINUTE), 8 * MINUTE, 20 * SECOND)
        } else {
            let hours = dice.within(2..=if elects { 4 } else { 24 });
            (hours * HOUR, dice.within(3..=12) * HOUR, 15 * MINUTE)
        };
        Self {
            length,
            lifetime,
            users_every: dice.within(every / 2..=every * 2),
            faults_every: dice.within(every..=every * 4),
            request_faults: dice.one_of(if is_short { [0, 100, 500] } else { [0, 10, 50] }),
            elects,
            steps_clocks: dice.percent(50),
            has_a_dry_run: is_short && dice.percent(15),
            nodes: dice.within(3..=6),
            provider: dice.one_of([Provider::DeleteNode, Provider::ClusterApi]),
            has_agents: dice.percent(if is_short { 30 } else { 10 }),
            cleans_images: dice.percent(if is_short { 30 } else { 10 }),
            rebalances: dice.percent(10),
        }
    }

    /// The manual allows a clock to be out by a second or two before the server's is used instead.
    pub(crate) fn clock_error(&self) -> Millis {
        if self.steps_clocks { 2200 } else { 0 }
    }
}
