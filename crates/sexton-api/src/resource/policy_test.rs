//! A PolicyTest: a file for `sexton test`, and no resource of the cluster.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sexton_core::history::Kind;
use sexton_core::pod::policy::Privilege;
use sexton_core::text::shorten;
use sexton_core::time::Time;

use super::document::describe;
use super::names::Name;
use super::problem::Problems;
use super::{schema, structure};
use crate::API_VERSION;
use crate::input::{self, Diagnostic, Path, SourceFile};

pub(super) const KIND: &str = "PolicyTest";

/// What policies should make of a snapshot. `sexton test` runs it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Document {
    api_version: Option<String>,
    #[expect(dead_code, reason = "it is how the document was found")]
    kind: String,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Metadata {
    /// What the results call it.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    /// Policies and budgets, as -f takes them. Without it, the snapshot's own. Paths are from this file.
    files: Option<Vec<String>>,
    /// What `sexton snapshot` or `kubectl get -o json` printed.
    snapshots: Vec<String>,
    /// When to judge. The default is when the snapshot was taken, or else now.
    at: Option<String>,
    /// As -n.
    namespace: Option<String>,
    /// As --pod-policy-allow.
    pod_policy_allow: Option<Vec<String>>,
    /// As --ignore-schedule.
    ignore_schedule: Option<bool>,
    /// Each must hold.
    expect: Vec<Expected>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Expected {
    /// A pod, as namespace/name.
    pod: Option<String>,
    /// Or a node.
    node: Option<String>,
    /// None says that no rule matches.
    verdict: Verdict,
    /// The reason code, such as Budget.
    reason: Option<String>,
    /// The policy whose judgement this is about. Without it, the one that `plan` shows first.
    policy: Option<String>,
    /// The rule that matches or, for a node, the reason that it goes for.
    rule: Option<String>,
    /// Such as Evict.
    action: Option<String>,
    /// Whether the judgement is of a dry run.
    dry_run: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
pub enum Verdict {
    Remove,
    Defer,
    Wait,
    Block,
    None,
}

#[derive(Debug, Clone)]
pub struct PolicyTest {
    pub name: String,
    /// As they were written, which is from the test's folder.
    pub files: Vec<PathBuf>,
    pub snapshots: Vec<PathBuf>,
    pub at: Option<Time>,
    pub namespace: Option<String>,
    pub lent: Vec<Privilege>,
    pub ignores_schedules: bool,
    pub expectations: Vec<Expectation>,
}

#[derive(Debug, Clone)]
pub struct Expectation {
    pub line: usize,
    pub kind: Kind,
    /// A pod's is `namespace/name`.
    pub name: String,
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub policy: Option<String>,
    pub rule: Option<String>,
    pub action: Option<String>,
    pub dry_run: Option<bool>,
}

impl PolicyTest {
    /// The tests in a file, which may have other documents too.
    pub fn read(source: &SourceFile) -> Result<Vec<Self>, Vec<Diagnostic>> {
        let (mut tests, mut errors) = (Vec::new(), Vec::new());
        for node in input::nodes(source).map_err(|it| vec![*it])? {
            let (document, mut problems) = (node.to_value(), Problems::default());
            // With a misspelt kind, a test would quietly not be run.
            if document["kind"] == KIND || document["spec"].get("expect").is_some() {
                tests.extend(check(&document, |path| node.locate(path, false).line, &mut problems));
            }
            let located = problems.0.iter().map(|it| {
                describe(it, &source.name).at(source, node.locate(&it.path, it.about_key))
            });
            errors.extend(located);
        }
        if errors.is_empty() { Ok(tests) } else { Err(errors) }
    }
}

fn check(
    document: &Value,
    line_of: impl Fn(&Path) -> usize,
    problems: &mut Problems,
) -> Option<PolicyTest> {
    let top = Path::default();
    structure::check(document, &schema::strict::<Document>(), &top, problems);
    let parsed = (problems.errors() == 0).then(|| Document::deserialize(document))?;
    let Document { api_version, metadata, spec, .. } = problems.check(&top, parsed)?;
    for (key, given, wanted) in [
        ("apiVersion", api_version.as_deref(), API_VERSION),
        ("kind", document["kind"].as_str(), KIND),
    ] {
        if let Some(given) = given.filter(|it| *it != wanted) {
            problems.error(
                &top.to(key),
                format!("{:?} is not what a test has", shorten(given)),
                format!("write {wanted}"),
            );
        }
    }
    let path = top.to("spec");
    spec.namespace.iter().for_each(|it| Name::Namespace.check(it, &path.to("namespace"), problems));
    let lent = spec.pod_policy_allow.iter().flatten().enumerate().filter_map(|(index, word)| {
        let privilege =
            Privilege::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(word));
        let help = || structure::suggest(word, Privilege::ALL.map(Privilege::as_str).into_iter());
        problems.check(&path.to("podPolicyAllow").to(index), privilege.ok_or_else(help))
    });
    let lent = lent.collect();
    let expectations = spec.expect.into_iter().enumerate().filter_map(|(index, it)| {
        let path = path.to("expect").to(index);
        expectation(it, line_of(&path), &path, problems)
    });
    Some(PolicyTest {
        name: metadata.name,
        expectations: expectations.collect(),
        files: spec.files.into_iter().flatten().map(Into::into).collect(),
        snapshots: spec.snapshots.into_iter().map(Into::into).collect(),
        at: spec.at.and_then(|it| problems.check(&path.to("at"), it.parse())),
        namespace: spec.namespace,
        lent,
        ignores_schedules: spec.ignore_schedule.unwrap_or(false),
    })
}

fn expectation(
    spec: Expected,
    line: usize,
    path: &Path,
    problems: &mut Problems,
) -> Option<Expectation> {
    let Expected { pod, node, verdict, reason, policy, rule, action, dry_run } = spec;
    let object = match (pod, node) {
        (Some(pod), None) if pod.contains('/') => Ok((Kind::Pod, pod)),
        (Some(_), None) => Err("a pod needs its namespace: write it like shop/web-1"),
        (None, Some(node)) => Ok((Kind::Node, node)),
        _ => Err("it must name either a `pod` or a `node`"),
    };
    let (kind, name) = problems.check(path, object)?;
    if verdict == Verdict::None
        && (dry_run.is_some() || [&reason, &rule, &action].iter().any(|it| it.is_some()))
    {
        problems.error(
            path,
            "with the verdict None there is no judgement to describe",
            "keep only the object, the verdict and `policy`",
        );
    }
    Some(Expectation { line, kind, name, verdict, reason, policy, rule, action, dry_run })
}
