//! What people are told of, and how it is gathered into one message.

use serde::{Deserialize, Serialize};

use crate::select::Glob;
use crate::text::{Text, cut};
use crate::time::{Duration, Time};
use crate::webhook::SecretKey;

/// With these a message stays below 100 kB, whatever has happened.
const MOST_GROUPS: usize = 20;
const MOST_NAMED: usize = 10;
const LONGEST_TEXT: usize = 253;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema
)]
pub enum Event {
    BreakerTripped,
    DrainStuck,
    DrainUndone,
    Removed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
pub enum Format {
    Slack,
    #[serde(rename = "JSON")]
    Json,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Notifier {
    pub name: Text,
    /// What its messages call the cluster.
    pub cluster: Option<Text>,
    /// Each of these three takes all if it is empty.
    pub events: Vec<Event>,
    pub policies: Vec<Glob>,
    pub namespaces: Vec<Glob>,
    pub stuck_after: Duration,
    pub batch_idle: Duration,
    pub batch_max: Duration,
    pub format: Format,
    pub url: SecretKey,
    pub timeout: Duration,
    /// The certificates to trust in the place of the system's, in DER.
    pub roots: Option<Vec<Vec<u8>>>,
    pub suspend: bool,
}

/// One thing that has happened.
#[derive(Debug, Clone)]
pub struct Notice {
    pub event: Event,
    /// `Pod`, `Node`, `Image` or a workload's.
    pub kind: Text,
    /// As `namespace/name`, if it has a namespace.
    pub policy: Text,
    pub rule: Text,
    pub object: Object,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Object {
    pub at: Time,
    pub namespace: Option<Text>,
    pub name: Text,
    pub message: Text,
}

/// The notices that have an event, a kind, a policy and a rule in common.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Group {
    pub event: Event,
    pub kind: Text,
    pub policy: Text,
    pub rule: Text,
    pub count: u64,
    /// The first few.
    pub objects: Vec<Object>,
}

/// All that one message says. It takes the same memory however long its receiver is down.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Batch {
    /// Trouble comes before removals.
    pub groups: Vec<Group>,
    /// How many notices are in no group, for want of room.
    pub omitted: u64,
    #[serde(skip)]
    span: Option<(Time, Time)>,
}

impl Notifier {
    pub fn wants(&self, Notice { event, policy, object, .. }: &Notice) -> bool {
        let lists = |patterns: &[Glob], name: Option<&Text>| {
            patterns.is_empty()
                || name.is_some_and(|name| patterns.iter().any(|it| it.matches(name)))
        };
        !self.suspend
            && (self.events.is_empty() || self.events.contains(event))
            && lists(&self.policies, Some(policy))
            && lists(&self.namespaces, object.namespace.as_ref())
    }
}

impl Batch {
    /// The notice stands for `count` objects.
    pub fn add(&mut self, Notice { event, kind, policy, rule, object }: Notice, count: u64) {
        let short = |text: &Text| Text::from(cut(text, LONGEST_TEXT));
        let at = object.at;
        let object = Object {
            at: at.whole_seconds(),
            name: short(&object.name),
            message: short(&object.message),
            ..object
        };
        let group = Group { event, kind: short(&kind), policy, rule, count, objects: vec![object] };
        self.extend(Self { groups: vec![group], omitted: 0, span: Some((at, at)) });
    }

    /// Takes in what came later.
    pub fn extend(&mut self, later: Self) {
        let spans = [self.span, later.span].into_iter().flatten();
        self.span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        for group in later.groups {
            let key = |it: &Group| (it.event, it.kind.clone(), it.policy.clone(), it.rule.clone());
            match self.groups.iter_mut().find(|it| key(it) == key(&group)) {
                Some(own) => {
                    own.count += group.count;
                    own.objects
                        .extend(group.objects.into_iter().take(MOST_NAMED - own.objects.len()));
                }
                None => self.groups.push(group),
            }
        }
        self.groups.sort_by_key(|it| it.event);
        let dropped = self.groups.drain(self.groups.len().min(MOST_GROUPS)..);
        self.omitted += later.omitted + dropped.map(|it| it.count).sum::<u64>();
    }

    /// When it is to be sent. `None` if it is empty.
    pub fn due(&self, notifier: &Notifier) -> Option<Time> {
        self.span.map(|(first, last)| (last + notifier.batch_idle).min(first + notifier.batch_max))
    }
}
