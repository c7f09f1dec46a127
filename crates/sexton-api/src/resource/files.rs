//! Finding Sexton's resources among the documents of some files.

use std::collections::HashMap;

use serde_json::Value;
use sexton_core::text::{did_you_mean, shorten};

use super::structure::suggest;
use super::{
    Checked, Identity, Kind, REPORT, RuleNames, document, image_run, policy_test, worker_config,
};
use crate::GROUP;
use crate::input::{
    Diagnostic, Dialect, Node, Path, Piece, Position, Severity, SourceFile, read_yaml,
};

/// Beyond this, more messages about one run's files help nobody.
const MOST_DIAGNOSTICS: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Loaded {
    /// Sexton's resources, valid or not, in the order that they were written.
    pub resources: Vec<Checked>,
    /// Every error, warning and note, those of `resources` included.
    pub diagnostics: Vec<Diagnostic>,
}

impl Loaded {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    fn has_room_for(&self, severity: Severity) -> bool {
        self.diagnostics.len() < MOST_DIAGNOSTICS
            || severity == Severity::Error && !self.has_errors()
    }
}

/// Reads and checks every resource. A PodPolicy that names no namespace gets `default_namespace`.
pub fn load(sources: &[SourceFile], default_namespace: Option<&str>) -> Loaded {
    let mut loader = Loader {
        loaded: Loaded::default(),
        default_namespace,
        seen: HashMap::new(),
        foreign: Vec::new(),
    };
    for source in sources {
        let (first, said) = (loader.loaded.resources.len(), loader.loaded.diagnostics.len());
        let read = read_yaml(source, Dialect::Applied, &mut |piece| {
            let (Piece::Item(node) | Piece::Document(node)) = piece;
            loader.document(source, &node);
            Ok(())
        });
        loader.note_the_foreign(source);
        if let Err(diagnostic) = read {
            // What was read before a break in the file may be only part of what was meant.
            for checked in &mut loader.loaded.resources[first..] {
                checked.discredit((*diagnostic).clone());
            }
            loader.loaded.diagnostics.push(*diagnostic);
        }
        if loader.loaded.diagnostics[said..].iter().any(|it| it.severity == Severity::Error) {
            loader.loaded.diagnostics.extend(no_break_space(source));
        }
    }
    let rules = RuleNames::of(&loader.loaded.resources);
    for checked in &loader.loaded.resources {
        if let Some(slip) = checked.budget().and_then(|it| rules.slip_in(&it)) {
            let origin = checked.identity.to_string();
            loader.loaded.diagnostics.push(Diagnostic::new(Severity::Error, &origin, slip));
        }
    }
    loader.loaded
}

/// Text that is pasted from a web page fails for a cause that cannot be seen.
fn no_break_space(source: &SourceFile) -> Option<Diagnostic> {
    let position = source.text.lines().zip(1..).find_map(|(text, line)| {
        Some(Position { line, column: text.chars().position(|c| c == '\u{a0}')? + 1 })
    })?;
    let diagnostic = Diagnostic::new(
        Severity::Warning,
        &source.name,
        "this is a no-break space, which YAML takes for a letter",
    );
    Some(diagnostic.at(source, position).with_help("replace each with a plain space".to_owned()))
}

struct Loader<'a> {
    loaded: Loaded,
    default_namespace: Option<&'a str>,
    /// Each resource's index, and where it was written.
    seen: HashMap<Identity, (usize, String)>,
    /// The kind and the place of each object in this file that is not Sexton's.
    foreign: Vec<(String, Position)>,
}

impl Loader<'_> {
    /// One note for them all, since a rendered chart has dozens.
    fn note_the_foreign(&mut self, source: &SourceFile) {
        let foreign = std::mem::take(&mut self.foreign);
        let Some((first, position)) =
            foreign.first().filter(|_| self.loaded.has_room_for(Severity::Note))
        else {
            return;
        };
        let message = match foreign.len() {
            1 => format!("skipped a {first}, which is not Sexton's"),
            count => format!("skipped {count} objects that are not Sexton's, such as this {first}"),
        };
        self.loaded
            .diagnostics
            .push(Diagnostic::new(Severity::Note, &source.name, message).at(source, *position));
    }

    fn document(&mut self, source: &SourceFile, node: &Node) {
        let object = node.to_value();
        let kind = object["kind"].as_str();
        if let Some(kind) = kind.and_then(Kind::named) {
            return self.resource(source, node, kind, object);
        }
        let kinds = || Kind::ALL.into_iter().map(Kind::as_str);
        let version = object["apiVersion"].as_str();
        let position = node.locate(&Path::default().to("kind"), false);
        let (severity, message, help) = match (kind, &object) {
            // Its items were handed over one by one.
            (_, Value::Array(items)) if items.is_empty() => return,
            (Some(kind), _)
                if kind.ends_with("List")
                    && object["items"].as_array().is_some_and(Vec::is_empty) =>
            {
                return;
            }
            (None, _) => (
                Severity::Error,
                "this is not a resource: it has no `kind`".into(),
                Some(suggest("", kinds())),
            ),
            (
                Some(kind @ (image_run::KIND | policy_test::KIND | REPORT | worker_config::KIND)),
                _,
            ) => (Severity::Note, format!("skipped the {kind}, which is not a policy"), None),
            (Some(kind), _)
                if version
                    .map_or(did_you_mean(kind, kinds()).is_some(), |it| it.starts_with(GROUP)) =>
            {
                let message = format!("kind: this release has no {:?}", shorten(kind));
                (Severity::Error, message, Some(suggest(kind, kinds())))
            }
            (Some(kind), _) => return self.foreign.push((shorten(kind), position)),
        };
        if self.loaded.has_room_for(severity) {
            let diagnostic = Diagnostic::new(severity, &source.name, message).at(source, position);
            self.loaded.diagnostics.push(diagnostic.with_help(help));
        }
    }

    fn resource(&mut self, source: &SourceFile, node: &Node, kind: Kind, object: Value) {
        let (mut checked, mut problems) = document::check(kind, object, self.default_namespace);
        let here = (self.loaded.resources.len(), format!("{}:{}", source.name, node.position.line));
        if let Some((twin, place)) = self.seen.insert(checked.identity.clone(), here) {
            let message = format!("{} is also defined at {place}", checked.identity);
            problems.error(
                &Path::default().to("metadata").to("name"),
                message,
                "rename or remove one",
            );
            self.loaded.resources[twin].resource = None;
            checked.resource = None;
        }
        let locate =
            |problem: &super::problem::Problem| node.locate(&problem.path, problem.about_key);
        problems.0.sort_by_cached_key(locate);
        for problem in &problems.0 {
            if self.loaded.has_room_for(problem.severity) {
                let diagnostic =
                    document::describe(problem, &source.name).at(source, locate(problem));
                checked.diagnostics.push(diagnostic.clone());
                self.loaded.diagnostics.push(diagnostic);
            }
        }
        self.loaded.resources.push(checked);
    }
}
