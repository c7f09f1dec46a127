//! The latest removals, so that an object can be explained after it has gone.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::node::{Action, Author, Provider, Retirement};
use crate::pod::plan::{Decision, Outcome};
use crate::text::{Text, cut};
use crate::time::Time;

/// For dead pods, and as much again for the rest, so that a sweep of the dead pushes out no live pod or node.
const MOST_BYTES: usize = 300_000;
const MOST_BYTES_OF_A_TEXT: usize = 253;
/// The keys, quotes and time of one removal in JSON.
const FRAME_BYTES: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    #[serde(default)]
    removals: Vec<Removal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Pod,
    Node,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    pub at: Time,
    pub kind: Kind,
    pub namespace: Option<Text>,
    pub name: Text,
    pub uid: Text,
    pub node: Option<Text>,
    /// A pod's workload, as `Deployment/web`.
    pub owner: Option<Text>,
    /// The word that kubectl showed for a pod.
    pub status: Option<Text>,
    /// It was a pod that had Succeeded or Failed.
    pub dead: bool,
    pub policy: Text,
    pub rule: Text,
    pub action: Text,
    /// `Removed`, `Denied` if a webhook may have moved the pod itself, or `Unknown` if the answer was lost.
    pub outcome: Text,
    pub message: Text,
}

fn short(text: &str) -> Text {
    cut(text, MOST_BYTES_OF_A_TEXT).into()
}

impl Removal {
    /// `None` if the pod cannot have gone for this.
    pub fn of_a_pod(decision: &Decision, outcome: &Outcome, now: Time) -> Option<Self> {
        let Decision { pod, workload, judgement, .. } = decision;
        matches!(outcome, Outcome::Removed | Outcome::Denied(_) | Outcome::Unknown(_)).then(|| {
            Self {
                at: now.whole_seconds(),
                kind: Kind::Pod,
                namespace: Some(pod.namespace.clone()),
                name: pod.name.clone(),
                uid: pod.uid.clone(),
                node: pod.node.clone(),
                owner: Some(short(&workload.to_string())),
                status: Some(short(&pod.status_word().word)),
                dead: pod.is_dead(),
                policy: judgement.origin.id().name.clone(),
                rule: judgement.rule_name().clone(),
                action: judgement.action.to_string().into(),
                outcome: outcome.name().into(),
                message: short(&judgement.message(now)),
            }
        })
    }

    pub fn of_a_node(retirement: &Retirement, now: Time) -> Self {
        let Retirement { node, uid, policy, reason, provider, began, .. } = retirement;
        let (took, purpose) = ((now - *began).rough(), &retirement.absence.purpose);
        let message = match provider {
            Provider::None => format!("drained in {took}"),
            Provider::Agent => format!("drained, rebooted and Ready again in {took}"),
            _ => format!("handed to {} after a drain of {took}", provider.name()),
        };
        let message = if purpose.is_empty() { message } else { format!("{message}: {purpose}") };
        Self {
            at: now.whole_seconds(),
            kind: Kind::Node,
            namespace: None,
            name: node.clone(),
            uid: uid.clone(),
            node: Some(node.clone()),
            owner: None,
            status: None,
            dead: false,
            policy: Author::of(policy).1.into(),
            rule: reason.as_str().into(),
            action: retirement.action().to_string().into(),
            outcome: Outcome::Removed.name().into(),
            message: short(&message),
        }
    }

    pub fn because(self, why: &str) -> Self {
        Self { message: short(why), ..self }
    }

    fn bytes(&self) -> usize {
        let Self {
            namespace, name, uid, node, owner, status, policy, rule, action, message, ..
        } = self;
        let texts = [namespace, node, owner, status]
            .into_iter()
            .flatten()
            .chain([name, uid, policy, rule, action, message]);
        // A quote and a backslash take two.
        FRAME_BYTES + texts.map(|it| it.len() + it.matches(['"', '\\']).count()).sum::<usize>()
    }
}

impl History {
    /// The newest first.
    pub fn removals(&self) -> impl DoubleEndedIterator<Item = &Removal> {
        self.removals.iter().rev()
    }

    /// Adds removals, and forgets the oldest that do not fit. Of one object only the last is kept,
    /// unless it is a node that has come back.
    pub fn add(&mut self, removals: impl IntoIterator<Item = Removal>) {
        self.add_within(MOST_BYTES, removals);
    }

    /// The same, with room for so many bytes of dead pods and as many of the rest.
    pub fn add_within(&mut self, most_bytes: usize, removals: impl IntoIterator<Item = Removal>) {
        self.removals.extend(removals);
        self.removals.sort_by_key(|it| it.at);
        self.removals.reverse();
        let (mut seen, mut bytes) = (HashSet::new(), [0, 0]);
        self.removals.retain(|it| {
            let is_back = [Action::Drain, Action::Reboot]
                .iter()
                .any(|own| it.kind == Kind::Node && it.action == own.to_string());
            seen.insert((it.uid.clone(), is_back.then_some(it.at))) && {
                bytes[usize::from(it.dead)] += it.bytes();
                bytes[usize::from(it.dead)] <= most_bytes
            }
        });
        self.removals.reverse();
    }

    pub fn confine(&mut self, namespace: &str) {
        self.removals.retain(|it| it.namespace.as_deref() == Some(namespace));
    }
}
