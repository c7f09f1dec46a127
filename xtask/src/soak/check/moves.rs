//! Whether a pod of the balanced Deployment was misplaced when it went.

use std::ops::Range;

use jiff::Timestamp;

use super::{Checker, STALE};
use crate::soak::objects::Pod;
use crate::soak::rules::{BALANCED, Pool};

const UNSUITABLE: &str = "pods moved for a label or a taint";
const CROWDED: &str = "pods moved as duplicates";
pub(super) const KINDS: [&str; 2] = [UNSUITABLE, CROWDED];

impl Checker<'_> {
    /// `eviction` is from its receipt to its answer.
    pub(super) fn misplacement(
        &self,
        pod: &Pod,
        eviction: Range<Timestamp>,
    ) -> Option<&'static str> {
        let (since, versions) =
            (eviction.start - STALE, self.versions_of(&pod.node).collect::<Vec<_>>());
        let ends = versions.iter().skip(1).map(|it| it.0).chain([Timestamp::MAX]);
        let was_unsuitable = versions.iter().zip(ends).any(|((from, node), until)| {
            node.is_unsuitable && *from <= eviction.end && until > since.max(pod.created)
        });
        // Only Sexton removes these pods, so no stale view excuses a count that is too high.
        let neighbours = self.stays.iter().filter(|it| {
            (&it.pod.app, &it.pod.node) == (&pod.app, &pod.node)
                && it.pod.created <= eviction.end
                && it.going >= eviction.start
        });
        let least_share = (BALANCED.1 as usize).div_ceil(Pool::Balanced.nodes().len());
        was_unsuitable
            .then_some(UNSUITABLE)
            .or((neighbours.count() > least_share).then_some(CROWDED))
    }
}
