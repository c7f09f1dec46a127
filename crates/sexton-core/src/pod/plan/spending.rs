//! What a decision spends of the ledger, and whom the ledger's changes concern.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Decision, Group, Judgement};
use crate::model::{Pod, PodKey};
use crate::pod::ledger::{Ledger, Removal, Slot};
use crate::pod::policy::PodPolicy;
use crate::time::Duration;

/// A pod that is unwanted this soon after its creation was never going to be any better.
const BORN_BAD_WITHIN: Duration = Duration::minutes(10);

impl Judgement {
    /// A drawn, moved or drained pod is not at fault, and one that did well for a while is not a repeat.
    pub(super) fn was_born_bad(&self, pod: &Pod) -> bool {
        self.rule().is_some_and(|it| it.chance().is_none() && it.placement().is_none())
            && self.found.onset - pod.created < BORN_BAD_WITHIN
    }
}

impl<'a> From<&'a Decision> for Removal<'a> {
    fn from(
        decision @ Decision { pod, workload, scale_unit, judgement, reservation, .. }: &'a Decision,
    ) -> Self {
        Self {
            pod,
            workload,
            scale_unit,
            policy: judgement.origin.id(),
            action: judgement.action,
            takes_a_slot: decision.takes_a_slot(),
            times_out: reservation.as_ref().map(|it| it.times_out),
            charges: reservation.as_ref().map_or(&[], |it| &it.charges),
            run: judgement.capped_tick().map(|it| (it.at, it.by_hand)),
            born_bad: judgement.was_born_bad(pod).then(|| judgement.found.due()),
            planned_move: judgement.found.planned_move().map(|it| (judgement.rule_name(), it)),
        }
    }
}

impl Ledger {
    /// The groups that have gained room since `earlier`, and the pods that had a slot then and have none now.
    pub fn freed_since(
        &self,
        earlier: &Self,
        policies: &[Arc<PodPolicy>],
    ) -> (Vec<Group>, Vec<PodKey>) {
        let held: HashMap<_, _> = self.slots().iter().map(|it| (&it.uid, it)).collect();
        let freed = earlier.slots().iter().filter(|it| held.get(&it.uid) != Some(it));
        let released =
            freed.clone().filter(|it| !held.contains_key(&it.uid)).map(Slot::key).collect();
        let frees_a_slot = freed.clone().next().is_some();
        let charges = freed.clone().flat_map(|slot| &slot.charges).map(|charge| &charge.account);
        let accounts = charges.chain(self.histories.changed_since(&earlier.histories));
        let accounts: Vec<_> = accounts.flat_map(|it| [it.clone(), it.whole_budget()]).collect();
        let lifted = earlier.backoffs.iter().filter(|backoff| !self.backoffs.contains(backoff));
        let workloads = freed.map(|slot| &slot.workload).chain(lifted.map(|it| &it.workload));
        let mut groups: Vec<_> = workloads.cloned().map(Group::Workload).collect();
        groups.extend(accounts.into_iter().map(Group::Budget));
        groups.extend((frees_a_slot || self.space() != earlier.space()).then_some(Group::Ledger));
        let refunded = policies.iter().filter(|policy| self.has_refunded(&policy.id, earlier));
        groups.extend(refunded.map(|policy| Group::Run(policy.id.clone())));
        (groups, released)
    }
}
