//! Which pods were on which node, and when.

use std::collections::HashMap;

use jiff::Timestamp;

use super::is_a_pods_removal;
use crate::soak::audit::Audit;
use crate::soak::objects::Pod;
use crate::soak::rules::{DATA, SHOP};

/// A pod on its node. Batch pods and image workers are left out, since they go with theirs.
pub(super) struct Stay<'a> {
    pub(super) pod: &'a Pod,
    /// When it was first seen there, which is no earlier than it came.
    pub(super) seen: Timestamp,
    /// When its removal was first asked for by a request that was not refused, whoever sent that.
    pub(super) asked_to_go: Timestamp,
    /// When it was certainly going.
    pub(super) going: Timestamp,
}

pub(super) fn all(audit: &Audit) -> Vec<Stay<'_>> {
    let mut removals = HashMap::<_, Vec<_>>::new();
    for write in audit.writes.iter().filter(|it| is_a_pods_removal(it)) {
        removals.entry((&write.namespace, &write.name)).or_default().push(write);
    }
    let stays = audit.pods.values().filter_map(|versions| {
        let (seen, pod) = versions.values().find(|(_, it)| !it.node.is_empty())?;
        // In these namespaces a name is never used again.
        [SHOP, DATA].contains(&pod.namespace.as_str()).then_some(())?;
        let own = removals.get(&(&pod.namespace, &pod.name)).into_iter().flatten();
        let terminating = versions.values().filter(|(_, it)| it.is_terminating).map(|(at, _)| *at);
        let going =
            own.clone().filter_map(|it| it.done).chain(terminating).min().unwrap_or(Timestamp::MAX);
        let asked_to_go = own.map(|it| it.received).fold(going, Timestamp::min);
        Some(Stay { pod, seen: *seen, asked_to_go, going })
    });
    stays.collect()
}
