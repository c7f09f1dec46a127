//! Kubernetes Events, written by a task of their own so that no removal waits for one.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::time::Duration;

use http::Method;
use prometheus_client::metrics::counter::Counter;
use serde_json::{Value, json};
use sexton_core::model::PodKey;
use sexton_core::text::Text;
use sexton_core::time::Time;
use siphasher::sip::SipHasher13;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, timeout_at};

use crate::Api;
use crate::client::micro_time;
use crate::client::paths::collection_path;

/// How long alike Events are gathered before one is written for them all.
const GATHER_FOR: Duration = Duration::from_secs(5);
const MOST_NAMES: usize = 5;
/// The API server's limit.
const LONGEST_NOTE: usize = 1024;

pub(super) struct Event {
    /// The object's `apiVersion` and `kind`.
    pub(super) regarding: (&'static str, &'static str),
    /// Its namespace is empty if it has none.
    pub(super) object: PodKey,
    pub(super) uid: Text,
    pub(super) is_warning: bool,
    pub(super) reason: &'static str,
    pub(super) action: String,
    /// What it shares with others like it: the policy and the rule.
    pub(super) heading: String,
    /// What is true of this object alone.
    pub(super) detail: String,
    pub(super) delivery: Delivery,
}

impl Event {
    pub(super) fn about_a_node(
        name: &Text,
        reason: &'static str,
        action: String,
        heading: String,
        detail: String,
    ) -> Self {
        Self {
            regarding: ("v1", "Node"),
            object: PodKey { namespace: Text::new(), name: name.clone() },
            // As the kubelet's do, which is how `kubectl describe node` finds them.
            uid: name.clone(),
            is_warning: false,
            reason,
            action,
            heading,
            detail,
            delivery: Delivery::Alone,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Delivery {
    Alone,
    /// In one Event with others of its namespace, reason and heading.
    Gathered,
    /// At most once for this object and this time, across restarts.
    OnceFor(Time),
}

struct Gathering {
    first: Event,
    names: Vec<Text>,
    count: usize,
}

pub(super) async fn write_events(api: Api, mut events: Receiver<Event>, lost: Counter) {
    let mut writer = Writer { api, lost, has_warned: false };
    let mut gathered: BTreeMap<_, Gathering> = BTreeMap::new();
    let mut flush_at = Instant::now();
    loop {
        let next = if gathered.is_empty() {
            Ok(events.recv().await)
        } else {
            timeout_at(flush_at, events.recv()).await
        };
        let is_closed = matches!(next, Ok(None));
        match next {
            Ok(Some(event)) if matches!(event.delivery, Delivery::Gathered) => {
                if gathered.is_empty() {
                    flush_at = Instant::now() + GATHER_FOR;
                }
                let key = (event.object.namespace.clone(), event.reason, event.heading.clone());
                let name = event.object.name.clone();
                let gathering = gathered.entry(key).or_insert(Gathering {
                    first: event,
                    names: Vec::new(),
                    count: 0,
                });
                gathering.count += 1;
                gathering.names.extend((gathering.count <= MOST_NAMES).then_some(name));
            }
            Ok(Some(first)) => {
                writer.write(&Gathering { first, names: Vec::new(), count: 1 }).await
            }
            Ok(None) | Err(_) => {}
        }
        if is_closed || Instant::now() >= flush_at {
            for gathering in std::mem::take(&mut gathered).values() {
                writer.write(gathering).await;
            }
        }
        if is_closed {
            return;
        }
    }
}

/// Writes an Event about a node, for a command that has no recorder.
pub(crate) async fn write_one(
    api: &Api,
    node: &Text,
    reason: &'static str,
    command: &str,
    detail: &str,
) {
    let first = Event::about_a_node(node, reason, "Return".into(), command.into(), detail.into());
    let mut writer = Writer { api: api.clone(), lost: Counter::default(), has_warned: false };
    writer.write(&Gathering { first, names: Vec::new(), count: 1 }).await;
}

struct Writer {
    api: Api,
    lost: Counter,
    has_warned: bool,
}

impl Writer {
    async fn write(&mut self, gathering: &Gathering) {
        let path = collection_path("events.k8s.io/v1", Some(gathering.namespace()), "events");
        match self
            .api
            .write_unread(Method::POST, &path, &gathering.object(self.api.clock.now()))
            .await
        {
            Err(error) if error.code() != Some(409) => {
                self.lost.inc();
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!(%error, "cannot write an Event");
                }
            }
            _ => self.has_warned = false,
        }
    }
}

impl Gathering {
    /// An Event about an object that has no namespace goes where the kubelet puts those.
    fn namespace(&self) -> &str {
        Some(self.first.object.namespace.as_str()).filter(|it| !it.is_empty()).unwrap_or("default")
    }

    fn object(&self, now: Time) -> Value {
        let Event {
            regarding: (api_version, kind),
            object,
            uid,
            is_warning,
            reason,
            action,
            heading,
            detail,
            delivery,
        } = &self.first;
        let (kind, name, uid, mut note) = if self.count == 1 {
            (*kind, &object.name, Some(uid), format!("{heading}: {detail}"))
        } else {
            let others = self.count - self.names.len();
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            let note = format!("{heading}: {} pods: {}{others}", self.count, self.names.join(", "));
            ("Namespace", &object.namespace, None, note)
        };
        note.truncate(note.floor_char_boundary(LONGEST_NOTE));
        let suffix = match delivery {
            Delivery::Alone | Delivery::Gathered => fastrand::u64(..),
            Delivery::OnceFor(time) => {
                let mut hasher = SipHasher13::new();
                hasher.write(format!("{} {reason} {time}", self.first.uid).as_bytes());
                hasher.finish()
            }
        };
        let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);

        json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{stem}.{suffix:016x}"), "namespace": self.namespace()},
            "eventTime": micro_time(now),
            "reportingController": "sexton.dev/controller",
            "reportingInstance": "sexton",
            "type": if *is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "action": action,
            "note": note,
            "regarding": {"apiVersion": api_version, "kind": kind, "namespace": object.namespace, "name": name, "uid": uid},
        })
    }
}
