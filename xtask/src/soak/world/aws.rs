//! moto's Auto Scaling group, whose instances are the cloud's machines.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use lab::{Lab, Request, Service};
use serde_json::json;

use super::cloud::Cloud;
use crate::providers::account::Account;
use crate::soak::lock;
use crate::soak::rules::Pool;
use crate::soak::tampering::Tampering;

fn is_a_change(request: &Request) -> bool {
    request.line.starts_with("POST") && !request.body.contains("Action=Describe")
}

/// It goes by what became of the instances, whichever request did that.
fn follow(
    account: &Account,
    cloud: &Cloud,
    known: &mut HashSet<String>,
    is_a_launch: bool,
) -> Result<()> {
    let instances: HashSet<_> = account.instances()?.into_keys().collect();
    known.difference(&instances).for_each(|id| cloud.stop(id));
    for id in instances.difference(known) {
        let own = json!({"spec": {"providerID": Account::provider_id(id)}});
        cloud.start(Pool::Aws, id, own, is_a_launch);
    }
    *known = instances;
    Ok(())
}

pub(super) fn start(
    lab: &Lab,
    moto: &Path,
    cloud: Arc<Cloud>,
    tampering: &Tampering,
) -> Result<Service> {
    let (account, mut known) = (Account::open(lab, moto)?, HashSet::new());
    // Sexton finds the group by its first node.
    account.resize(1)?;
    follow(&account, &cloud, &mut known, false)?;
    let known = Mutex::new(known);
    Ok(Service::start(tampering.of_changes(is_a_change), move |request| {
        // One at a time, since moto changes a group in several steps and has no lock.
        let mut known = lock(&known);
        let answer = account.answer(request);
        let is_a_launch = request.body.contains("Action=SetDesiredCapacity");
        if is_a_change(request)
            && let Err(error) = follow(&account, &cloud, &mut known, is_a_launch)
        {
            eprintln!("moto did not list its instances: {error}");
        }
        answer
    })?)
}
