//! The extender protocol's requests and replies. Its types have no JSON tags, so keys are PascalCase.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sexton_api::wire;
use sexton_core::node::{Outlook, Stay};
use sexton_core::text::shorten;
use sexton_core::time::{Duration, Time};

/// Four times the nodes of the largest cluster. It bounds the reply too.
const MOST_NODES: usize = 20_000;
/// The scheduler counts the nodes that have the same reason, so it names none.
const REASON: &str = "node(s) are due to leave before the pod is done";

#[derive(Clone, Copy, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Filter,
    Prioritize,
    Preempt,
}

#[derive(Debug, thiserror::Error)]
pub enum BadRequest {
    #[error("this is not the scheduler's request: {}", shorten(&.0.to_string()))]
    Json(#[from] serde_json::Error),
    #[error("its Pod cannot be read: {}", shorten(&.0.to_string()))]
    Pod(#[from] wire::DecodeError),
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("it has {0} nodes, and the limit is {MOST_NODES}")]
    TooMany(usize),
}

/// Stays in the request unless it has escapes.
#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// Those of all three verbs.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Args<'a> {
    #[serde(borrow, alias = "pod")]
    pod: Option<&'a RawValue>,
    #[serde(borrow, alias = "nodes")]
    nodes: Option<NodeList<'a>>,
    #[serde(borrow, alias = "nodenames", alias = "nodeNames")]
    node_names: Option<Vec<Name<'a>>>,
    #[serde(borrow, alias = "nodeNameToVictims")]
    node_name_to_victims: Option<BTreeMap<Name<'a>, Victims<WholePod>>>,
    #[serde(borrow, alias = "nodeNameToMetaVictims")]
    node_name_to_meta_victims: Option<BTreeMap<Name<'a>, Victims<MetaPod>>>,
}

#[derive(Deserialize, Serialize)]
struct NodeList<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct WholeNode<'a> {
    #[serde(borrow)]
    metadata: Named<'a>,
}

#[derive(Deserialize)]
struct Named<'a> {
    #[serde(borrow)]
    name: Name<'a>,
}

#[derive(Deserialize, Serialize)]
struct Victims<Pod> {
    #[serde(rename = "Pods", alias = "pods")]
    pods: Option<Vec<Pod>>,
    #[serde(rename = "NumPDBViolations", alias = "numPDBViolations", default)]
    violations: i64,
}

#[derive(Deserialize)]
struct WholePod {
    metadata: MetaPod,
}

#[derive(Deserialize, Serialize)]
struct MetaPod {
    #[serde(rename = "UID", alias = "uid")]
    uid: String,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct FilterResult<'a> {
    nodes: Option<NodeList<'a>>,
    node_names: Option<Vec<&'a str>>,
    failed_nodes: BTreeMap<&'a str, &'a str>,
    /// Unlike the other, this rules preemption out.
    failed_and_unresolvable_nodes: BTreeMap<&'a str, &'a str>,
    error: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct HostPriority<'a> {
    host: &'a str,
    score: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct PreemptionResult<'a> {
    node_name_to_meta_victims: BTreeMap<Name<'a>, Victims<MetaPod>>,
}

type Answer = Result<(Vec<u8>, bool), BadRequest>;

fn within_the_limit(count: usize) -> Result<(), BadRequest> {
    if count > MOST_NODES { Err(BadRequest::TooMany(count)) } else { Ok(()) }
}

fn passing<T>(items: impl IntoIterator<Item = T>, verdicts: &[bool]) -> impl Iterator<Item = T> {
    items.into_iter().zip(verdicts).filter(|(_, passes)| **passes).map(|(item, _)| item)
}

impl Verb {
    /// The reply, and whether it keeps the pod off any node.
    pub fn answer(self, body: &[u8], outlook: &Outlook, horizon: Duration, now: Time) -> Answer {
        let args: Args<'_> = serde_json::from_slice(body)?;
        let pod = wire::decode_newcomer(args.pod.ok_or(BadRequest::Missing("Pod"))?.get())?;
        let stay = pod.stay(horizon, now);
        match self {
            Self::Filter => filter(args, outlook, stay),
            Self::Prioritize => prioritize(args, outlook, stay),
            Self::Preempt => preempt(args, outlook, stay),
        }
    }
}

impl<'a> Args<'a> {
    /// The nodes' names, and the nodes themselves if they came whole.
    fn offered(self) -> Result<(Vec<Name<'a>>, Option<Vec<&'a RawValue>>), BadRequest> {
        if let Some(names) = self.node_names {
            return within_the_limit(names.len()).map(|()| (names, None));
        }
        let nodes =
            self.nodes.ok_or(BadRequest::Missing("NodeNames or Nodes"))?.items.unwrap_or_default();
        within_the_limit(nodes.len())?;
        let names = nodes
            .iter()
            .map(|it| Ok(serde_json::from_str::<WholeNode<'a>>(it.get())?.metadata.name));
        Ok((names.collect::<Result<_, BadRequest>>()?, Some(nodes)))
    }
}

fn filter(args: Args<'_>, outlook: &Outlook, stay: Stay) -> Answer {
    let (names, whole) = args.offered()?;
    let names = || names.iter().map(|Name(name)| name.as_ref());
    let verdicts = outlook.filter(stay, names());
    let failed = names().zip(&verdicts).filter(|(_, passes)| !**passes);
    let result = FilterResult {
        node_names: whole.is_none().then(|| passing(names(), &verdicts).collect()),
        nodes: whole.map(|nodes| NodeList { items: Some(passing(nodes, &verdicts).collect()) }),
        failed_nodes: BTreeMap::new(),
        failed_and_unresolvable_nodes: failed.map(|(name, _)| (name, REASON)).collect(),
        error: "",
    };
    Ok((serde_json::to_vec(&result)?, verdicts.contains(&false)))
}

fn prioritize(args: Args<'_>, outlook: &Outlook, stay: Stay) -> Answer {
    let (names, _) = args.offered()?;
    let names = || names.iter().map(|Name(name)| name.as_ref());
    let scores = outlook.scores(stay, names());
    let result = names().zip(&scores).map(|(host, score)| HostPriority { host, score: *score });
    Ok((
        serde_json::to_vec(&result.collect::<Vec<_>>())?,
        scores.iter().min() != scores.iter().max(),
    ))
}

/// Or else pods could be evicted from a node that the filter then refuses.
fn preempt(args: Args<'_>, outlook: &Outlook, stay: Stay) -> Answer {
    let from_whole = args.node_name_to_victims.map(|all| {
        let each = all.into_iter().map(|(name, Victims { pods, violations })| {
            let pods = pods.map(|pods| pods.into_iter().map(|pod| pod.metadata).collect());
            (name, Victims { pods, violations })
        });
        each.collect()
    });
    let candidates: BTreeMap<_, _> = (args.node_name_to_meta_victims.or(from_whole))
        .ok_or(BadRequest::Missing("NodeNameToMetaVictims or NodeNameToVictims"))?;
    within_the_limit(candidates.len())?;
    let verdicts = outlook.filter(stay, candidates.keys().map(|Name(name)| name.as_ref()));
    let result =
        PreemptionResult { node_name_to_meta_victims: passing(candidates, &verdicts).collect() };
    Ok((serde_json::to_vec(&result)?, verdicts.contains(&false)))
}
