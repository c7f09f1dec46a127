//! All that is around Sexton: users, operators, machines, providers and the scheduler's way to the extender.
//!
//! A request that fails is simply left: the API server is often down, and the checker goes by its log.
//! Nothing here lists a whole cluster's objects as the lab's user, since that would count as a census.

mod aws;
mod churn;
mod cloud;
mod demand;
mod extender;
mod metal;
mod operators;
mod placement;
mod setup;
mod webhook;

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use lab::{Lab, Port, Service};
use serde_json::Value;

use self::churn::Churn;
use self::cloud::Cloud;
use self::demand::Demand;
use self::metal::Metal;
use self::placement::Placement;
use super::notes::Notes;
use super::rules::{Pool, Rules, UNCLEANED_NODE};
use super::tampering::Tampering;
use crate::providers::account::Account;

const STEP: Duration = Duration::from_millis(400);

/// Does a little, and is told whether it is calm. Nothing new comes due once it is.
type Step<'a> = Box<dyn FnMut(bool) + Send + 'a>;

pub(super) struct World<'a> {
    lab: &'a Lab,
    notes: Notes,
    node: Value,
    cloud: Arc<Cloud>,
    metal: Metal,
    webhook: Service,
    aws: Option<Service>,
    _extender: Service,
}

fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

impl<'a> World<'a> {
    /// Sets the cluster up, and waits until it is Ready.
    pub(super) fn start(
        lab: &'a Lab,
        sexton: &Path,
        extenders: &[Port; 2],
        moto: Option<&Path>,
        tampering: &Tampering,
    ) -> Result<Self> {
        let notes = Notes::default();
        let cloud = Arc::new(Cloud::new(notes.clone()));
        let extender = extender::start(lab, sexton, extenders, notes.clone())?;
        setup::fill(lab.api())?;
        let metal = Metal::start(lab, &notes, tampering)?;
        let webhook = webhook::start(Arc::clone(&cloud), tampering)?;
        let aws = moto.map(|it| aws::start(lab, it, Arc::clone(&cloud), tampering)).transpose()?;
        for pool in [Pool::Webhook].into_iter().chain(moto.map(|_| Pool::Aws)) {
            demand::create(lab.api(), pool, &notes)?;
        }
        setup::finish(lab.api())?;
        let node = lab.api().get(&node_path(UNCLEANED_NODE))?;
        Ok(Self { lab, notes, node, cloud, metal, webhook, aws, _extender: extender })
    }

    pub(super) fn webhook(&self) -> String {
        self.webhook.url()
    }

    /// What Sexton's environment has besides.
    pub(super) fn variables(&self) -> Vec<(&'static str, String)> {
        self.aws.iter().flat_map(Account::variables).collect()
    }

    /// Each is to be called over and over, on a thread of its own.
    pub(super) fn steps(&self, rules: &Rules, random: &mut Rng) -> [Step<'_>; 2] {
        let (api, has_duds) = (self.lab.api(), rules.is_long);
        let mut churn = Churn::new(api, random.fork(), self.node.clone());
        let mut demands: Vec<_> = rules.elastic_pools().map(Demand::new).collect();
        let (mut placement, mut random) = (Placement::new(), random.fork());
        let rest = move |is_calm: bool| {
            thread::sleep(STEP);
            self.cloud.allow_duds(has_duds && !is_calm);
            let _ = self.cloud.follow(api);
            let _ = operators::tend_the_database(api);
            for demand in &mut demands {
                let _ = demand.step(api, &self.notes, &mut random, is_calm);
            }
            if !is_calm {
                let _ = placement.step(api);
                self.metal.step(&mut random);
            }
        };
        [Box::new(move |is_calm| churn.step(is_calm)), Box::new(rest)]
    }

    /// Whether the cluster has heard of all that the machines have done.
    pub(super) fn is_settled(&self) -> bool {
        self.cloud.is_settled() && self.metal.is_settled()
    }

    pub(super) fn stop(self) -> Result<()> {
        self.notes.store(self.lab.api())
    }
}
