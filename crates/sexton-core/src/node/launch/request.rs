//! One new node's way in, as the ledger records it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use super::{Offering, Shape};
use crate::model::{Labels, Needs};
use crate::node::plan::context::NodeContext;
use crate::node::{Launching, NodePolicy, Provider, Target};
use crate::price::Price;
use crate::text::Text;
use crate::time::{Duration, Time};

/// Where a launch stands. Each stage is recorded before anything is done for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum LaunchStage {
    // Its provider has yet to accept it.
    Requesting,
    // Its node is waited for.
    Starting,
    // Its node is Ready, and the scheduler is given time to use it.
    Ready,
    // Its node never came, and its machine is being taken back.
    Cancelling,
    // A node that was removed first has had no successor.
    Overdue,
}

/// A group's new size. It is absolute and holds for one generation, so it cannot apply twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resize {
    pub path: Text,
    pub uid: Text,
    /// The generation that was judged.
    pub generation: i64,
    /// Its size then.
    pub from: u32,
    pub to: u32,
    /// A Machine that was made after this is new.
    pub(super) newest: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    /// Of a webhook or of Karpenter: to start the machine.
    Start,
    /// To stop that one, since it never joined.
    Stop,
    /// To raise a group, or to lower one that has not made the Machine.
    Resize(Box<Resize>),
    /// To give up a Machine that never joined.
    Discard(Box<Target>),
}

/// One node, from the decision to launch it until it has taken its pods or has been taken back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// No other launch has it. It is a valid label value.
    pub id: Text,
    pub policy: Text,
    pub provider: Provider,
    pub offering: Text,
    pub price: Option<Price>,
    pub stage: LaunchStage,
    pub began: Time,
    pub since: Time,
    /// The nodes that it is the successor of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<Text>,
    /// Nothing is asked for: the provider makes it once it has taken the node that it replaces.
    #[serde(default)]
    pub is_awaited: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Text>,
    /// The provider's latest failure, or why it is being cancelled.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub note: Text,
    /// The request that may or may not have taken effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_doubt: Option<Request>,
    /// The path of the group that makes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
    pub(crate) shape: Shape,
    /// How many pods of each likeness it is for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) pods: BTreeMap<String, u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) growth: Option<Resize>,
    /// The UID of its Machine or, if it is awaited, of its node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) claim: Option<Text>,
    pub(super) from_file: bool,
    /// The policy's.
    pub(super) revision: Text,
    pub(super) timeout_seconds: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) retry_at: Option<Time>,
    #[serde(default)]
    pub(super) failures: u32,
}

/// The key of a pod in [`Launch::pods`]. It stays the same when the pod's claims are bound.
pub(crate) fn likeness(needs: &Needs) -> String {
    let bare = Needs { claims: Vec::new(), unmodelled: None, ..needs.clone() };
    format!("{:08x}", bare.likeness() >> 32)
}

impl Launch {
    pub(super) fn new(
        context: &NodeContext<'_>,
        policy: &NodePolicy,
        offering: &Offering,
        group: Option<Text>,
    ) -> Self {
        let (planner, mut hasher) = (context.inputs.planner, SipHasher13::new());
        let serial = context.serial.replace(context.serial.get() + 1);
        (planner.instance, context.now.unix_micros(), serial).hash(&mut hasher);
        let timeout = policy.launch.as_ref().map_or(Launching::TIMEOUT, |it| it.timeout);
        Self {
            id: format!("{:016x}", hasher.finish()).into(),
            policy: policy.name.clone(),
            provider: policy.provider.clone(),
            offering: offering.name.clone(),
            price: offering.price,
            stage: LaunchStage::Requesting,
            began: context.now,
            since: context.now,
            replaces: Vec::new(),
            is_awaited: false,
            node: None,
            note: Text::new(),
            in_doubt: None,
            group,
            shape: offering.shape.clone(),
            pods: BTreeMap::new(),
            growth: None,
            claim: None,
            from_file: planner.from_files,
            revision: policy.revision.clone(),
            timeout_seconds: timeout.seconds_rounded_up(),
            retry_at: None,
            failures: 0,
        }
    }

    /// Whether its provider has an object for it: a Machine or a NodeClaim.
    pub fn has_a_machine(&self) -> bool {
        self.group.is_some() || self.provider.is_karpenter() && !self.is_awaited
    }

    /// Those that its node is to have.
    pub fn labels(&self) -> &Labels {
        &self.shape.labels
    }

    pub fn purpose(&self) -> String {
        match self.pods.values().sum::<u32>() {
            _ if !self.replaces.is_empty() => {
                format!("the successor of {}", self.replaces.join(", "))
            }
            1 => "for 1 pod that fits nowhere".into(),
            count => format!("for {count} pods that fit nowhere"),
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::seconds(self.timeout_seconds)
    }

    pub(super) fn times_out(&self) -> Time {
        self.since + self.timeout()
    }
}
