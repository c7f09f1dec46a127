//! A copy of a plan's inputs, so that it can be made on another thread while the originals change.

use std::collections::HashMap;
use std::sync::Arc;

use crate::budget::Budget;
use crate::fit::Fleet;
use crate::model::Cluster;
use crate::node::{Inputs, Inventories, NodeClocks, NodeLedger, NodePolicy, Planner};
use crate::pause::Pause;
use crate::pod::clocks::Clocks;
use crate::pod::ledger::Ledger;
use crate::pod::plan::{self, Refusal, Requests};
use crate::text::Text;
use crate::time::Time;

pub struct OwnedInputs {
    pub cluster: Cluster,
    pub fleet: Fleet,
    requests: Requests,
    budgets: Option<Vec<Arc<Budget>>>,
    pause: Result<Option<Pause>, String>,
    pod_ledger: Result<Ledger, String>,
    pod_clocks: Clocks,
    refusals: HashMap<Text, Refusal>,
    pub now: Time,
    policies: Option<Vec<Arc<NodePolicy>>>,
    from_files: bool,
    instance: String,
    ledger: Result<NodeLedger, String>,
    pub clocks: NodeClocks,
    inventories: Inventories,
}

impl From<Inputs<'_>> for OwnedInputs {
    fn from(
        Inputs { pods, fleet, policies, planner, ledger, clocks, inventories }: Inputs<'_>,
    ) -> Self {
        Self {
            cluster: pods.cluster.clone(),
            fleet: fleet.clone(),
            requests: pods.requests.clone(),
            budgets: pods.budgets.map(Into::into),
            pause: pods.pause.map(Option::<&_>::cloned).map_err(Into::into),
            pod_ledger: pods.ledger.cloned().map_err(Into::into),
            pod_clocks: pods.clocks.clone(),
            refusals: pods.refusals.clone(),
            now: pods.now,
            policies: policies.map(Into::into),
            from_files: planner.from_files,
            instance: planner.instance.into(),
            ledger: ledger.cloned().map_err(Into::into),
            clocks: clocks.clone(),
            inventories: inventories.clone(),
        }
    }
}

impl OwnedInputs {
    pub fn inputs(&self) -> Inputs<'_> {
        let pods = plan::Inputs {
            cluster: &self.cluster,
            fleet: None,
            policies: &[],
            requests: &self.requests,
            moves: None,
            budgets: self.budgets.as_deref(),
            pause: self.pause.as_ref().map(Option::as_ref).map_err(String::as_str),
            ledger: self.pod_ledger.as_ref().map_err(String::as_str),
            clocks: &self.pod_clocks,
            refusals: &self.refusals,
            now: self.now,
            once: None,
        };
        Inputs {
            pods,
            fleet: &self.fleet,
            policies: self.policies.as_deref(),
            planner: Planner { from_files: self.from_files, instance: &self.instance },
            ledger: self.ledger.as_ref().map_err(String::as_str),
            clocks: &self.clocks,
            inventories: &self.inventories,
        }
    }
}
