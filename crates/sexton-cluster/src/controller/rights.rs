//! What the API server says that this process may do, asked before it begins anything and now and then after.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use http::Method;
use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use serde::de::IgnoredAny;
use serde_json::json;
use sexton_api::state::{CLUSTER_PAUSE, CLUSTER_PAUSE_NAMESPACE, Stored};
use sexton_api::wire::Lean;
use sexton_core::node::NodeLedger;
use sexton_core::pod::ledger::Ledger;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::{Api, ApiError, View};

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const PACE: Duration = Duration::from_mins(5);
const PACE_WHILE_LACKING: Duration = Duration::from_secs(15);
const PACE_AFTER_A_REFUSAL: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    Pods,
    /// A confined controller's, outside its namespace.
    Obedience,
    Restarts,
    Drains,
    Surges,
}

impl Work {
    fn name(self) -> &'static str {
        match self {
            Self::Pods => "removing pods",
            Self::Obedience => "obeying the cluster's budgets, pause and keeps",
            Self::Restarts => "the Restart action",
            Self::Drains => "draining nodes",
            Self::Surges => "surging a Deployment's only replica in a drain",
        }
    }

    fn remedy(self, view: &View) -> &'static str {
        match self {
            Self::Pods if view.namespace_only => {
                "apply this release's `sexton manifests --namespace-only`, or its chart with namespaceOnly"
            }
            Self::Obedience => {
                "apply this release's `sexton manifests --namespace-only`, or its chart; or do without them by --standalone, or the chart's standalone"
            }
            Self::Pods => "apply this release's `sexton manifests`, or its chart",
            Self::Restarts => {
                "apply `sexton manifests --with-restart`, or the chart with restart.enabled"
            }
            Self::Drains | Self::Surges => {
                "apply this release's `sexton manifests --with-nodes`, or its chart with nodes.enabled"
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Right<'a> {
    verb: &'static str,
    /// As kubectl writes it: `pods/eviction`, `deployments.apps`.
    resource: &'static str,
    namespace: Option<&'a str>,
    name: Option<&'static str>,
}

fn needs(view: &View) -> Vec<(Work, Right<'_>)> {
    const READ: &[&str] = &["list", "watch"];
    const KEEP: &[&str] = &["get", "list", "watch", "update"];
    const CHANGE: &[&str] = &["get", "patch"];
    let (seen, state) = (view.namespace.as_deref(), Some(view.state_namespace.as_str()));
    let mut needs = Vec::new();
    let mut need = |work, verbs: &[&'static str], resource, namespace, name| {
        needs.extend(verbs.iter().map(|verb| (work, Right { verb, resource, namespace, name })));
    };
    need(Work::Pods, &["get", "delete"], "pods", seen, None);
    need(Work::Pods, &["create"], "pods/eviction", seen, None);
    need(Work::Pods, &["create"], "configmaps", state, None);
    need(Work::Pods, KEEP, "configmaps", state, Some(Ledger::NAME));
    let (pause, public) = (Some(CLUSTER_PAUSE), Some(CLUSTER_PAUSE_NAMESPACE));
    if view.needs_the_clusters_pause() {
        need(Work::Obedience, READ, "budgets.sexton.dev", None, None);
        need(Work::Obedience, READ, "nodes", None, None);
        need(Work::Obedience, READ, "configmaps", public, pause);
    }
    if !view.namespace_only {
        need(Work::Pods, READ, "configmaps", public, pause);
        for resource in [
            "persistentvolumeclaims",
            "persistentvolumes",
            "csinodes.storage.k8s.io",
            "storageclasses.storage.k8s.io",
        ] {
            need(Work::Pods, READ, resource, None, None);
        }
    }
    need(Work::Restarts, CHANGE, "deployments.apps", seen, None);
    if seen.is_none() {
        need(Work::Surges, CHANGE, "deployments.apps", None, None);
        need(Work::Drains, CHANGE, "nodes", None, None);
        need(Work::Drains, READ, "volumeattachments.storage.k8s.io", None, None);
        need(Work::Drains, KEEP, "configmaps", state, Some(NodeLedger::NAME));
    }
    needs
}

impl Right<'_> {
    async fn is_granted(self, api: &Api) -> Result<bool, ApiError> {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((self.resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {
                "verb": self.verb,
                "group": group,
                "resource": resource,
                "subresource": subresource,
                "namespace": self.namespace,
                "name": self.name,
            }},
        });
        let answer: Lean<IgnoredAny, SubjectAccessReviewStatus> =
            api.write(Method::POST, REVIEWS, &review).await?;
        Ok(answer.status.allowed)
    }

    fn describe(self) -> String {
        let name = self.name.map(|name| format!("/{name}")).unwrap_or_default();
        format!("{} {}{name}", self.verb, self.resource)
    }
}

type Lacks = BTreeMap<Work, Vec<String>>;

async fn review(api: &Api, view: &View) -> Result<Lacks, ApiError> {
    let mut lacks = Lacks::new();
    let everything = Right { verb: "*", resource: "*.*", namespace: None, name: None };
    if !everything.is_granted(api).await? {
        let needs = needs(view);
        let answers = try_join_all(needs.iter().map(|(_, right)| right.is_granted(api))).await?;
        for ((work, right), _) in needs.iter().zip(answers).filter(|(_, is_granted)| !is_granted) {
            lacks.entry(*work).or_default().push(right.describe());
        }
    }
    Ok(lacks)
}

pub(super) struct Rights {
    api: Api,
    view: View,
    lacks: Lacks,
    /// The lacks that matter to the policies in force, as they were logged.
    told: BTreeMap<Work, String>,
    /// The last review had an answer.
    is_known: bool,
    asked: Instant,
    /// A write has been forbidden since.
    is_doubted: bool,
    review: JoinSet<Result<Lacks, ApiError>>,
}

impl Rights {
    /// Where the server will not say, each request finds out for itself.
    pub(super) async fn ask(api: &Api, view: &View) -> Self {
        let (lacks, told, is_known, pending) = Default::default();
        let (api, view, asked) = (api.clone(), view.clone(), Instant::now());
        let mut rights =
            Self { api, view, lacks, told, is_known, asked, is_doubted: false, review: pending };
        let answer = review(&rights.api, &rights.view).await;
        rights.accept(answer);
        rights
    }

    /// Returns whether anything has changed.
    fn accept(&mut self, answer: Result<Lacks, ApiError>) -> bool {
        self.is_known = answer.as_ref().err().is_none_or(ApiError::is_denied_or_absent);
        let Ok(lacks) = answer else { return false };
        std::mem::replace(&mut self.lacks, lacks) != self.lacks
    }

    /// Whether a drain can start a Deployment's new pod before its only one goes.
    pub(super) fn may_patch_deployments(&self) -> bool {
        !self.lacks.contains_key(&Work::Surges)
    }

    /// What is missing for this work, and how to grant it.
    pub(super) fn lack(&self, work: Work) -> Option<String> {
        let missing = self.lacks.get(&work)?.join(", ");
        Some(format!("{} needs the right to {missing}: {}", work.name(), work.remedy(&self.view)))
    }

    /// All that is missing for these, if anything is.
    pub(super) fn missing(&self, work: &[Work]) -> Option<String> {
        let all: Vec<_> =
            work.iter().filter_map(|it| self.lacks.get(it)).flatten().cloned().collect();
        (!all.is_empty()).then(|| all.join(", "))
    }

    /// Logs what has newly become missing, or been granted, for the work that there is.
    pub(super) fn report(&mut self, has_work: impl Fn(Work) -> bool) {
        let wanted = self.lacks.keys().filter(|work| has_work(**work));
        let lacking: BTreeMap<_, _> =
            wanted.filter_map(|work| Some((*work, self.lack(*work)?))).collect();
        for (_, why) in lacking.iter().filter(|(work, why)| self.told.get(work) != Some(why)) {
            tracing::warn!(why, "missing rights");
        }
        for work in self.told.keys().filter(|work| !self.lacks.contains_key(work)) {
            tracing::info!(work = work.name(), "rights granted");
        }
        self.told = lacking;
    }

    /// Asks again, in the background, if it is time to.
    pub(super) fn refresh(&mut self) {
        self.is_doubted |= self.api.take_refusal() && self.told.is_empty();
        let is_settled = self.told.is_empty() && self.is_known;
        let pace = if self.is_doubted {
            PACE_AFTER_A_REFUSAL
        } else if is_settled {
            PACE
        } else {
            PACE_WHILE_LACKING
        };
        if self.review.is_empty() && self.asked.elapsed() >= pace {
            (self.asked, self.is_doubted) = (Instant::now(), false);
            let (api, view) = (self.api.clone(), self.view.clone());
            self.review.spawn(async move { review(&api, &view).await });
        }
    }

    /// Waits for the review in progress, and says whether it changed anything. `None` if there is none.
    pub(super) async fn finished(&mut self) -> Option<bool> {
        let answer = self.review.join_next().await?.ok()?;
        Some(self.accept(answer))
    }
}
