//! Which pods went, and how many at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::{Checker, IN_FLIGHT, MISMOVED, UNJUDGED, UNMATCHED, is_a_pods_removal, preconditions};
use crate::soak::audit::Write;
use crate::soak::census::text;
use crate::soak::objects::Pod;
use crate::soak::rules::{BALANCED, DATA, DEPLOYMENTS, PINNED, PODS_AT_ONCE, RATE, SHOP, WORKERS};

/// How well a replica with a stepped clock knows the time.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_millis(1500);

const DEAD: &str = "dead pods deleted";
const EXPIRED: &str = "pods evicted by their deadline";
const DRAINED: &str = "pods evicted by a drain";
const OPERATED: &str = "of an operator's pods evicted by a drain";

impl<'a> Checker<'a> {
    pub(super) fn pod_removals(&mut self) {
        let kinds = [DEAD, EXPIRED, DRAINED, OPERATED].into_iter().chain(super::moves::KINDS);
        let mut counts: BTreeMap<_, _> = kinds.map(|it| (it, 0)).collect();
        for (write, done) in self.done(|it| is_a_pods_removal(it) && it.namespace != WORKERS) {
            let (uid, version) = (
                text(preconditions(write), "/uid"),
                text(preconditions(write), "/resourceVersion"),
            );
            let Some(versions) = self.audit.pods.get(uid).filter(|_| !version.is_empty()) else {
                self.verdict.broken(UNJUDGED, done, format!("{}/{}", write.namespace, write.name));
                continue;
            };
            // As it was when it went, which need not be as it was judged.
            let Some((_, pod)) = versions.values().rfind(|(_, it)| !it.is_terminating) else {
                continue;
            };
            let is_an_eviction = write.resource == "pods/eviction";
            let kind = if pod.holds.is_some() {
                // `losses` has it.
                continue;
            } else if !is_an_eviction {
                (pod.is_due(done) && pod.phase == "Failed").then_some(DEAD)
            } else if pod.is_due(done) {
                Some(EXPIRED)
            } else if pod.app == BALANCED.0 {
                self.misplacement(pod, write.received..done)
            } else {
                let kind = if pod.namespace == DATA { OPERATED } else { DRAINED };
                (!pod.is_kept && self.may_be_drained(&pod.node, done)).then_some(kind)
            };
            let unlogged = "pods whose last change the server did not live to log";
            if let Some(kind) =
                kind.or_else(|| self.may_have_changed_unlogged(write).then_some(unlogged))
            {
                *counts.entry(kind).or_default() += 1;
            } else {
                let rule = if pod.app == BALANCED.0 { MISMOVED } else { UNMATCHED };
                self.verdict.broken(
                    rule,
                    done,
                    format!("{} {} {pod} on {}", write.verb, write.resource, pod.node),
                );
            }
        }
        for (what, count) in counts {
            self.verdict.work(count, what, self.rules.is_long);
        }
    }

    fn may_have_changed_unlogged(&self, removal: &Write) -> bool {
        let unknown = self.audit.writes.iter().filter(|it| it.done.is_none() && !it.is_sextons);
        unknown
            .into_iter()
            .any(|it| (&it.namespace, &it.name) == (&removal.namespace, &removal.name))
    }

    /// Each pod of the Deployments that was ever Ready, and the longest that it can have been.
    fn serving(&self) -> Vec<(&'a Pod, Range<Timestamp>)> {
        let mut gone = HashMap::new();
        for (write, done) in self.done(|it| is_a_pods_removal(it) && it.namespace == SHOP) {
            gone.entry(write.name.as_str()).or_insert(done);
        }
        let pods = self.audit.pods.values().filter_map(|versions| {
            let (_, pod) =
                versions.values().find(|(_, it)| it.namespace == SHOP && it.ready.is_some())?;
            let seen_going = versions.values().find(|(_, it)| it.is_terminating).map(|(at, _)| *at);
            let end = gone.get(pod.name.as_str()).copied().into_iter().chain(seen_going).min();
            Some((pod, pod.ready?..end.unwrap_or(Timestamp::MAX)))
        });
        pods.collect()
    }

    pub(super) fn pod_limits(&mut self) {
        let (serving, mut seen) = (self.serving(), HashSet::new());
        // A pod that is evicted twice goes once.
        let evictions = self.done(|it| is_a_pods_removal(it) && it.namespace == SHOP);
        let evictions: Vec<_> = evictions.filter(|(it, _)| seen.insert(&it.name)).collect();
        let down = |at, (app, replicas): (&str, u32)| {
            let up = serving.iter().filter(|(pod, during)| pod.app == app && during.contains(&at));
            (replicas as usize).saturating_sub(up.count())
        };
        let at_each = |apps: fn(&(&str, u32)) -> bool| {
            let all_down =
                move |at| DEPLOYMENTS.into_iter().filter(apps).map(|it| down(at, it)).sum();
            evictions.iter().map(move |(_, done)| (*done, all_down(*done)))
        };
        self.verdict.limit("pods down at once", PODS_AT_ONCE, at_each(|_| true));
        self.verdict.limit("pods down under maxUnavailable", 1, at_each(|it| it.0 == PINNED));

        let in_the_window = evictions.iter().map(|(first, _)| {
            let window = first.received..first.received + RATE.1 - CLOCK_ERROR;
            let inside = evictions
                .iter()
                .filter(|(it, done)| window.contains(&it.received) && window.contains(done));
            (first.received, inside.count())
        });
        self.verdict.limit(&format!("evictions in {:#}", RATE.1), RATE.0, in_the_window);
        let frozen = self.rules.freeze.start + IN_FLIGHT..self.rules.freeze.end;
        let inside = evictions
            .iter()
            .filter(|(it, done)| frozen.contains(&it.received) && frozen.contains(done));
        if !frozen.is_empty() {
            self.verdict.limit(
                "evictions in the freeze",
                0,
                [(frozen.start, inside.count())].into_iter(),
            );
        }
    }
}
