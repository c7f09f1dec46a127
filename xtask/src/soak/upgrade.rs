//! From an earlier release to this one, as the changelog says to: the manifests, and then each replica.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use lab::Lab;

use super::census::{each, ledger};
use super::replicas::{Replicas, Which};
use super::rules::{NODE_LEDGER, STATE};
use crate::binary;

/// What the earlier release has too.
pub(super) const EARLIER_FEATURES: [&str; 2] = ["--with-nodes", "--with-images"];
pub(super) const FEATURES: [&str; 3] = ["--with-nodes", "--with-images", "--with-reboots"];
/// How long a replica of each release runs at the least.
const SIDE_BY_SIDE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_mins(5);

/// The leader goes last, at a moment when it is evicting a node's pods or is about to.
pub(super) fn upgrade<'a>(lab: &Lab, replicas: &mut Replicas<'a>, sexton: &'a Path) -> Result<()> {
    binary::install(lab, sexton, &FEATURES)?;
    let leader: Which = lab::wait_for("a leader", PATIENCE, || replicas.leader())?;
    replicas.replace(leader.other(), sexton)?;
    thread::sleep(SIDE_BY_SIDE);
    let path = format!("/api/v1/namespaces/{STATE}/configmaps/{NODE_LEDGER}");
    lab::wait_for("a drain to upgrade in", PATIENCE, || {
        let ledger = ledger(&lab.api().get(&path).ok()?)?;
        let mut stages = each(&ledger["retirements"]).map(|it| &it["stage"]);
        stages.any(|it| it == "Checking" || it == "Evicting").then_some(())
    })?;
    replicas.replace(leader, sexton)
}
