//! NamespaceReports: what the controller tells those who may read only one namespace.
//!
//! Each namespace has two. `policies` has what of the cluster bears on its pods, and `history` its removals.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sexton_core::budget::{Budget, Target};
use sexton_core::history::History;
use sexton_core::pause::Pause;
use sexton_core::select::Scope;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};
use sexton_core::versioned::{Header, Versioned};

use crate::API_VERSION;
use crate::input::{Diagnostic, Severity};
use crate::resource::{Checked, Condition, Kind, REPORT as KIND, Resource};

const VERSION: u32 = 1;
/// The keys of a scope that name other namespaces.
const OF_OTHERS: [&str; 3] = ["namespaces", "excludeNamespaces", "namespaceSelector"];

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("the {KIND} is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the {KIND} has format version {0}, and this release reads {VERSION}")]
    Version(u32),
}

pub trait Report: Serialize + DeserializeOwned {
    const NAME: &'static str;

    fn from_object(object: &Value) -> Result<Self, ReportError> {
        match Header::deserialize(&object["report"])?.version {
            VERSION => Ok(Self::deserialize(&object["report"])?),
            version => Err(ReportError::Version(version)),
        }
    }

    fn to_object(&self, namespace: &str) -> Value {
        json!({
            "apiVersion": API_VERSION,
            "kind": KIND,
            "metadata": {"name": Self::NAME, "namespace": namespace, "labels": {"app.kubernetes.io/name": "sexton"}},
            "report": Versioned { version: VERSION, content: self },
        })
    }
}

impl Report for History {
    const NAME: &'static str = "history";
}

impl Report for Policies {
    const NAME: &'static str = "policies";
}

/// No field is a map, so that a merge patch replaces it whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Policies {
    pub at: Time,
    pub resources: Vec<Published>,
    pub pauses: Vec<Pause>,
    pub drains: Vec<Drain>,
}

impl Policies {
    /// A running controller writes each again this often.
    pub const RENEWED_EVERY: Duration = Duration::hours(1);

    /// If not, its controller has stopped, and the policies may have changed since.
    pub fn is_current(&self, now: Time) -> bool {
        now < self.at + Self::RENEWED_EVERY + Duration::minutes(30)
    }
}

/// A node that is being drained, and has pods of the namespace.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Drain {
    pub node: Text,
    pub policy: Text,
    pub reason: Text,
}

/// A ClusterPodPolicy or a Budget for pods, without what it says of other namespaces.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    object: Value,
    is_invalid: bool,
}

impl Published {
    /// With the scope that says which namespaces it is for. `None` if it bears on no pod.
    pub fn of(checked: &Checked, budget: Option<&Budget>) -> Option<(Self, Scope)> {
        let scope = match (&checked.resource, budget) {
            (_, Some(budget)) if budget.targets(Target::Pods) => &budget.scope,
            (Some(Resource::PodPolicy(it)), _) if it.id.namespace.is_none() => &it.scope,
            _ => return None,
        };
        let Checked { identity, object, .. } = checked;
        let mut spec = object["spec"].clone();
        if let Some(fields) = spec.as_object_mut()
            && let Some(Value::Object(mut scope)) = fields.shift_remove("scope")
        {
            scope.retain(|key, _| !OF_OTHERS.contains(&key.as_str()));
            fields.extend((!scope.is_empty()).then(|| ("scope".into(), scope.into())));
        }
        // Each entry stays unlike every other, so that it keeps its own reading.
        for (index, entry) in spec
            .get_mut("closedWhile")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .filter(|it| it.is_object())
            .enumerate()
        {
            entry["alerts"] = json!({"url": "https://withheld.invalid", "matchLabels": {"entry": format!("{} {index}", identity.name)}});
        }
        let mut metadata = json!({"name": identity.name, "generation": checked.generation()});
        metadata["creationTimestamp"] = object["metadata"]["creationTimestamp"].clone();
        let mut object = json!({"apiVersion": API_VERSION, "kind": identity.kind.as_str(), "metadata": metadata, "spec": spec});
        // Any other condition may quote another namespace's pod.
        if let Some(condition) = checked.condition().filter(Condition::is_of_the_controller) {
            object["status"] = json!({"conditions": [condition]});
        }
        if let Some(budget) = budget.filter(|it| !it.closed_while.is_empty()) {
            let readings: Vec<_> =
                budget.closed_while.iter().map(|it| it.reading.without_names()).collect();
            object["status"] =
                json!({"observedGeneration": checked.generation(), "closedWhile": readings});
        }
        Some((
            Self { object, is_invalid: budget.is_some_and(|it| it.invalid.is_some()) },
            scope.clone(),
        ))
    }

    pub fn checked(self) -> Option<Checked> {
        let mut checked =
            Checked::from_cluster(Kind::named(self.object["kind"].as_str()?)?, self.object);
        if self.is_invalid {
            let cause = "whoever may read Budgets can see why";
            checked.resource = None;
            checked.diagnostics =
                vec![Diagnostic::new(Severity::Error, &checked.identity.to_string(), cause)];
        }
        Some(checked)
    }
}
