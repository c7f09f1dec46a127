//! What a PolicyTest expects, beside what a plan has.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, Event};
use serde::Serialize;
use serde_json::json;
use sexton_api::resource::policy_test::{Expectation, PolicyTest, Verdict};
use sexton_core::history::Kind;
use sexton_core::model::Cluster;
use sexton_core::node;
use sexton_core::pod::plan::Plan;
use sexton_core::text::did_you_mean;
use sexton_core::verdict::VerdictKind;

use super::entry::JudgementEntry;
use super::terminal::{GREEN, PLAIN, Table, harmless, style_of};
use super::words::count;
use super::{DataFormat, data, messages};

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum TestFormat {
    #[default]
    Table,
    Json,
    Junit,
}

/// Every object of a snapshot by the name that a test gives it, with its judgements.
pub(crate) struct Decisions<'a>(HashMap<(Kind, String), Vec<JudgementEntry<'a>>>);

#[derive(Serialize)]
pub(crate) struct Suite {
    name: String,
    file: String,
    /// Why it could not be run.
    error: Option<String>,
    expectations: Vec<Outcome>,
}

#[derive(Serialize)]
struct Outcome {
    object: String,
    line: usize,
    failure: Option<String>,
}

impl<'a> Decisions<'a> {
    pub(crate) fn new(cluster: &Cluster, (pods, nodes): &'a (Plan, node::Plan)) -> Self {
        let names = cluster
            .pods()
            .map(|it| (Kind::Pod, it.key().to_string()))
            .chain(cluster.nodes().map(|it| (Kind::Node, it.name.to_string())));
        let mut all: HashMap<_, _> = names.map(|it| (it, Vec::new())).collect();
        for it in &pods.decisions {
            all.insert(
                (Kind::Pod, it.pod.key().to_string()),
                it.judgements().map(|it| JudgementEntry::new(it, pods.at)).collect(),
            );
        }
        for it in &nodes.decisions {
            let judgements = std::iter::once(&it.judgement).chain(&it.also_matched);
            all.insert(
                (Kind::Node, it.node.meta.name.to_string()),
                judgements.map(|it| JudgementEntry::of_a_node(it, pods.at)).collect(),
            );
        }
        Self(all)
    }

    fn failure(&self, expected: &Expectation, policies: &[&str]) -> Option<String> {
        let Expectation { kind, name, verdict, reason, policy, rule, action, dry_run, .. } =
            expected;
        let hint =
            |near: Option<&str>| near.map(|it| format!("; did you mean {it}?")).unwrap_or_default();
        let Some(judgements) = self.0.get(&(*kind, name.clone())) else {
            let near = did_you_mean(
                name,
                self.0.keys().filter(|it| it.0 == *kind).map(|it| it.1.as_str()),
            );
            return Some(format!("it is not in the snapshot{}", hint(near)));
        };
        if let Some(policy) = policy.as_deref().filter(|it| !policies.contains(it)) {
            return Some(format!(
                "there is no policy {policy}{}",
                hint(did_you_mean(policy, policies.iter().copied()))
            ));
        }
        let found =
            judgements.iter().find(|it| policy.as_ref().is_none_or(|name| it.policy == name));
        let wanted = [
            ("reason", reason.clone()),
            ("rule", rule.clone()),
            ("action", action.clone()),
            ("dryRun", dry_run.map(|it| it.to_string())),
        ];
        let holds = found.map_or(*verdict == Verdict::None, |it| {
            let own = [it.reason, it.rule, &it.action, if it.dry_run { "true" } else { "false" }];
            it.verdict.to_string() == verdict.to_string()
                && wanted
                    .iter()
                    .zip(own)
                    .all(|(wanted, own)| wanted.1.as_ref().is_none_or(|it| it == own))
        });
        let details =
            wanted.iter().filter_map(|(key, value)| Some(format!(", {key} {}", value.as_ref()?)));
        let got = found.map_or("None: no rule matches".into(), |it| {
            it.sentence(&format!("{} by {}/{}", it.action, it.policy, it.rule))
        });
        (!holds).then(|| format!("expected {verdict}{}; got {got}", details.collect::<String>()))
    }
}

impl Suite {
    /// `policies` are the names of all that there are.
    pub(crate) fn new(
        test: &PolicyTest,
        path: &Path,
        decisions: &Decisions<'_>,
        policies: &[&str],
    ) -> Self {
        let outcomes = test.expectations.iter().map(|it| Outcome {
            object: format!("{} {}", if it.kind == Kind::Pod { "pod" } else { "node" }, it.name),
            line: it.line,
            failure: decisions.failure(it, policies),
        });
        Self {
            name: test.name.clone(),
            file: path.display().to_string(),
            error: None,
            expectations: outcomes.collect(),
        }
    }

    pub(crate) fn broken(test: &PolicyTest, path: &Path, error: String) -> Self {
        Self {
            name: test.name.clone(),
            file: path.display().to_string(),
            error: Some(error),
            expectations: Vec::new(),
        }
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.error.is_some()
    }

    pub(crate) fn has_passed(&self) -> bool {
        !self.is_broken() && self.failures().next().is_none()
    }

    fn failures(&self) -> impl Iterator<Item = (&Outcome, &String)> {
        self.expectations.iter().filter_map(|it| Some((it, it.failure.as_ref()?)))
    }

    fn write_junit(&self, xml: &mut Writer<impl Write>) -> io::Result<()> {
        // XML has no way to write most control characters.
        let (name, file, errors) =
            (harmless(&self.name), harmless(&self.file), usize::from(self.is_broken()));
        let [tests, failures, errors] =
            [self.expectations.len() + errors, self.failures().count(), errors]
                .map(|it| it.to_string());
        let attributes = [
            ("name", &*name),
            ("file", &file),
            ("tests", &tests),
            ("failures", &failures),
            ("errors", &errors),
        ];
        let cases = self.expectations.iter().map(|it| (&it.object, "failure", it.failure.as_ref()));
        let mut cases = cases.chain(self.error.iter().map(|it| (&self.name, "error", Some(it))));
        xml.create_element("testsuite").with_attributes(attributes).write_inner_content(|xml| {
            cases.try_for_each(|(object, tag, message)| {
                let case = xml.create_element("testcase").with_attributes([
                    ("classname", &*name),
                    ("name", &harmless(object)),
                    ("file", &file),
                ]);
                match message {
                    Some(message) => case.write_inner_content(|xml| {
                        xml.create_element(tag)
                            .with_attribute(("message", &*harmless(message)))
                            .write_empty()
                            .map(drop)
                    }),
                    None => case.write_empty(),
                }
                .map(drop)
            })
        })?;
        Ok(())
    }
}

pub(crate) fn print(suites: &[Suite], format: TestFormat) -> io::Result<()> {
    match format {
        TestFormat::Json => data::print(
            DataFormat::Json,
            &json!({"passed": suites.iter().all(Suite::has_passed), "tests": suites}),
        ),
        TestFormat::Junit => {
            let mut xml = Writer::new_with_indent(io::stdout().lock(), ' ', 2);
            xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
            xml.create_element("testsuites")
                .write_inner_content(|xml| suites.iter().try_for_each(|it| it.write_junit(xml)))?;
            writeln!(xml.get_mut())
        }
        TestFormat::Table => {
            let mut table = Table::default();
            for suite @ Suite { name, file, error, expectations } in suites {
                let (style, word) = if suite.has_passed() {
                    (GREEN, "PASS")
                } else {
                    (style_of(VerdictKind::Remove), "FAIL")
                };
                let detail =
                    error.clone().unwrap_or_else(|| count(expectations.len(), "expectation"));
                table.row([(style, word.into()), (PLAIN, format!("{name} ({file}): {detail}"))]);
                for (Outcome { object, line, .. }, failure) in suite.failures() {
                    table.row([
                        (PLAIN, String::new()),
                        (PLAIN, format!("{file}:{line}: {object}: {failure}")),
                    ]);
                }
            }
            table.print()?;
            if suites.iter().all(Suite::has_passed) {
                messages::line(&format!("\n{} passed.", count(suites.len(), "test")));
            }
            Ok(())
        }
    }
}
