//! Asking the scheduler's extenders what the planner wants to know, as the scheduler would.

mod call;
mod objects;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::{StreamExt, stream};
use sexton_api::resource::SchedulerConfig;
use sexton_core::fit::{Extenders, Opinion, Subject};
use sexton_core::node::Question;
use sexton_core::text::{Text, cut};
use sexton_core::time::Time;

use self::call::{ExtenderCaller, Failure};
pub use self::objects::Objects;
use self::objects::WholeNodes;
use crate::ApiError;

const AT_ONCE: usize = 8;
/// After this many calls in a row go unanswered, the rest of a batch are not made.
const MOST_SILENCES: u32 = 8;
const LONGEST_REASON: usize = 120;

/// The extenders of a scheduler's configuration.
#[derive(Default)]
pub struct ExtenderClient {
    all: Vec<ExtenderCaller>,
    ignored: Vec<Text>,
}

#[derive(Debug, Default)]
pub struct Answers {
    /// One for each question whose pod could be read.
    pub opinions: Vec<(Subject, Arc<Opinion>)>,
    /// The latest failure of each extender that had one, and of reading the cluster.
    pub failures: Vec<String>,
}

struct Batch<'a> {
    objects: &'a Objects,
    nodes: WholeNodes,
    /// By extender: of its filter, and of its scores.
    silences: Vec<[AtomicU32; 2]>,
    asked: Time,
}

/// By who failed.
type Failures = BTreeMap<String, String>;

impl ExtenderClient {
    /// How often one plan asks. An answer can make room where there was none, and so lead to more questions.
    pub const ROUNDS: usize = 3;

    /// Makes a client for each. It does not contact them yet.
    pub fn new(config: SchedulerConfig) -> Result<Self, ApiError> {
        let all =
            config.extenders.into_iter().map(ExtenderCaller::new).collect::<Result<_, _>>()?;
        Ok(Self { all, ignored: config.ignored })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// What the planner must know of them before they have said anything.
    pub fn unheard(&self) -> Extenders {
        Extenders {
            interests: self.all.iter().map(|it| it.spec.managed_resources.clone()).collect(),
            ignored: self.ignored.clone(),
            ..Extenders::default()
        }
    }

    /// Asks each question. The answers count as being of the time `asked`.
    pub async fn ask(&self, questions: Vec<Question>, objects: &Objects, asked: Time) -> Answers {
        let needs_nodes = self.all.iter().any(|it| !it.spec.node_cache_capable);
        let nodes =
            if needs_nodes { objects.nodes(&questions).await } else { Ok(WholeNodes::new()) };
        let nodes = match nodes {
            Ok(nodes) => nodes,
            Err(error) => {
                let failures =
                    vec![format!("cannot read the nodes to ask extenders about: {error}")];
                return Answers { failures, ..Answers::default() };
            }
        };
        let silences = self.all.iter().map(|_| Default::default()).collect();
        let batch = &Batch { objects, nodes, silences, asked };
        let each = stream::iter(questions).map(|question| async move {
            let mut failures = Failures::new();
            let opinion = self.opinion(&question, batch, &mut failures).await;
            (opinion.map(|it| (question.subject, it.into())), failures)
        });
        let (opinions, failures): (Vec<_>, Vec<_>) = each.buffered(AT_ONCE).unzip().await;
        let failures: Failures = failures.into_iter().flatten().collect();
        Answers {
            opinions: opinions.into_iter().flatten().collect(),
            failures: failures.into_values().collect(),
        }
    }

    /// Each filter sees only the nodes that those before it passed, and then all score what is left.
    async fn opinion(
        &self,
        question: &Question,
        batch: &Batch<'_>,
        failures: &mut Failures,
    ) -> Option<Opinion> {
        let pod = batch.objects.replacement(&question.pod).await.unwrap_or_else(|error| {
            failures.insert(
                String::new(),
                format!("cannot read a pod to ask extenders about: {error}"),
            );
            None
        })?;
        let is_asked = |(it, _): &(&ExtenderCaller, _)| {
            Extenders::is_interested(&it.spec.managed_resources, &question.pod)
        };
        let extender_client: Vec<_> =
            self.all.iter().zip(&batch.silences).filter(is_asked).collect();
        let (mut nodes, mut refused, mut scores) =
            (Vec::from_iter(&*question.nodes), BTreeMap::new(), BTreeMap::new());
        let mut failed = None;
        for &(extender, [silences, _]) in &extender_client {
            let Some(verb) = extender.spec.filter_verb.as_ref().filter(|_| !nodes.is_empty())
            else {
                continue;
            };
            let name = extender.name();
            let verdicts =
                patiently(silences, extender.filter(verb, &pod, &nodes, &batch.nodes)).await;
            let mut refusals = verdicts.unwrap_or_else(|failure| {
                let why = format!("the extender {name} {failure}");
                let all = nodes.iter().filter(|_| !extender.spec.ignorable);
                let all = all.map(|node| ((*node).clone(), failure.to_string())).collect();
                failed = failed.take().or((!extender.spec.ignorable).then(|| why.as_str().into()));
                failures.insert(name.clone(), why);
                all
            });
            // Most have the same reason, and share its text.
            let mut texts = BTreeMap::new();
            nodes.retain(|node| {
                let Some(why) = refusals.remove(*node) else { return true };
                let text = |why: &String| {
                    Text::from(format!("the extender {name} {}", cut(why, LONGEST_REASON)))
                };
                refused.insert((*node).clone(), texts.entry(why).or_insert_with_key(text).clone());
                false
            });
        }
        for &(extender, [_, silences]) in extender_client.iter().filter(|_| nodes.len() > 1) {
            let Some(verb) = &extender.spec.prioritize_verb else { continue };
            match patiently(silences, extender.prioritize(verb, &pod, &nodes, &batch.nodes)).await {
                Ok(own) => own.into_iter().for_each(|(node, score)| {
                    *scores.entry(node).or_default() += score * extender.spec.weight;
                }),
                Err(failure) => {
                    let why = format!(
                        "the extender {} {failure}, so its scores are ignored",
                        extender.name()
                    );
                    failures.entry(extender.name()).or_insert(why);
                }
            }
        }
        Some(Opinion {
            asked: batch.asked,
            offered: question.nodes.clone(),
            refused,
            failed,
            scores,
        })
    }
}

async fn patiently<T>(
    silences: &AtomicU32,
    call: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    if silences.load(Ordering::Relaxed) >= MOST_SILENCES {
        return Err(Failure::GivenUp);
    }
    let result = call.await;
    if matches!(result, Err(Failure::Late(_))) {
        silences.fetch_add(1, Ordering::Relaxed);
    } else {
        silences.store(0, Ordering::Relaxed);
    }
    result
}
