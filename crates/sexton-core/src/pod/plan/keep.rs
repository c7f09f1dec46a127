//! The annotations that keep a pod or a node: Sexton's own, and other tools'.

use super::{Blocker, Holder, Inputs};
use crate::model::{Annotations, Pod, Withheld, annotation};
use crate::select::Missing;
use crate::time::{Duration, Time};

/// What no policy can lift, for pods dead or live.
pub(super) fn untouchable(
    pod: &Pod,
    Inputs { cluster, now, .. }: Inputs<'_>,
    found: &mut Vec<Blocker>,
) {
    found.extend(pod.is_unreadable.then(|| Missing::Pod(pod.key()).into()));
    if pod.is_mirror() {
        found.push(Blocker::MirrorPod);
    }
    if pod.is_own() {
        found.push(Blocker::OwnPod);
    }
    let mut keep = |annotations, created: Option<Time>, holder: &dyn Fn() -> Holder| {
        // Which creation a duration counts from is ambiguous here, so the later one does.
        let created = created.map_or(pod.created, |created| created.max(pod.created));
        match read_hold(annotations, annotation::KEEP, created, now, holder) {
            Ok(Some(Kept { until })) => found.push(Blocker::Keep { holder: holder(), until }),
            Ok(None) => {}
            Err(blocker) => found.push(blocker),
        }
    };
    keep(&pod.annotations, None, &|| Holder::Pod);
    if let Some(namespace) = cluster.namespace(&pod.namespace) {
        keep(&namespace.annotations, namespace.created, &|| {
            Holder::Namespace(namespace.name.clone())
        });
    }
    if let Some(node) = pod.node.as_ref().and_then(|name| cluster.node(name)) {
        keep(&node.annotations, node.created, &|| Holder::Node(node.name.clone()));
    }
}

/// What a live pod says to other tools, to be kept.
pub(super) fn opt_outs(pod: &Pod, now: Time, found: &mut Vec<Blocker>) {
    found.extend(opt_out(pod, annotation::DO_NOT_DISRUPT, now));
    let responders = Blocker::OptedOut { key: "spec.evictionResponders", until: None };
    found.extend(pod.has_eviction_responders.then_some(responders));
    let key = annotation::SAFE_TO_EVICT;
    found.extend(
        is_unsafe_to_evict(&pod.annotations).then_some(Blocker::OptedOut { key, until: None }),
    );
}

/// The one that only drains heed.
pub(crate) fn drain_opt_out(pod: &Pod, now: Time) -> Option<Blocker> {
    pod.is_active().then(|| opt_out(pod, annotation::DO_NOT_EVICT, now))?
}

fn opt_out(pod: &Pod, key: &'static str, now: Time) -> Option<Blocker> {
    let since = pod.started.map_or(pod.created, |started| started.max(pod.created));
    match read_hold(&pod.annotations, key, since, now, &|| Holder::Pod) {
        Ok(hold) => Some(Blocker::OptedOut { key, until: hold?.until }),
        Err(blocker) => Some(blocker),
    }
}

fn is_unsafe_to_evict(annotations: &Annotations) -> bool {
    let value = annotations.get(annotation::SAFE_TO_EVICT);
    value.is_some_and(|it| !it.is_ok_and(|it| it.eq_ignore_ascii_case("true")))
}

/// Until when a pod's own annotations would keep it, were it to start now.
pub(crate) fn kept_until(annotations: &Annotations, created: Time, now: Time) -> Option<Time> {
    let opted_out = is_unsafe_to_evict(annotations);
    let holds =
        [(annotation::KEEP, created), (annotation::DO_NOT_DISRUPT, now)].map(|(key, since)| {
            match read_hold(annotations, key, since, now, &|| Holder::Pod) {
                Ok(hold) => hold.map(|it| it.until.unwrap_or(Time::MAX)),
                Err(_) => Some(Time::MAX),
            }
        });
    holds.into_iter().flatten().chain(opted_out.then_some(Time::MAX)).max()
}

/// Whether `sexton.dev/keep` on a node holds, or cannot be read.
pub(crate) fn is_kept(node: &crate::model::Meta, now: Time) -> bool {
    let holder = || Holder::Node(node.name.clone());
    let since = node.created.unwrap_or(now);
    !matches!(read_hold(&node.annotations, annotation::KEEP, since, now, &holder), Ok(None))
}

pub(crate) fn node_keep(
    node: &crate::model::Meta,
    keys: &[&'static str],
    now: Time,
) -> Option<Blocker> {
    let holder = || Holder::Node(node.name.clone());
    keys.iter().copied().find_map(|key| {
        match read_hold(&node.annotations, key, node.created.unwrap_or(now), now, &holder) {
            Ok(hold) if key == annotation::KEEP => {
                Some(Blocker::Keep { holder: holder(), until: hold?.until })
            }
            Ok(hold) => Some(Blocker::OptedOut { key, until: hold?.until }),
            Err(blocker) => Some(blocker),
        }
    })
}

struct Kept {
    until: Option<Time>,
}

/// Reads `"true"`, `"false"`, a duration from `since`, or a timestamp.
fn read_hold(
    annotations: &Annotations,
    key: &'static str,
    since: Time,
    now: Time,
    holder: &dyn Fn() -> Holder,
) -> Result<Option<Kept>, Blocker> {
    let value = match annotations.get(key) {
        None => return Ok(None),
        Some(Err(Withheld)) => return Err(Missing::Annotation(key.into()).into()),
        Some(Ok(value)) if value.eq_ignore_ascii_case("false") => return Ok(None),
        Some(Ok(value)) if value.eq_ignore_ascii_case("true") => {
            return Ok(Some(Kept { until: None }));
        }
        Some(Ok(value)) => value,
    };
    let after = value.parse::<Duration>().map(|length| since + length);
    match after.ok().or_else(|| value.parse().ok()) {
        Some(until) => Ok((until > now).then_some(Kept { until: Some(until) })),
        None => Err(Blocker::UnreadableKeep { holder: holder(), key, value: value.clone() }),
    }
}
