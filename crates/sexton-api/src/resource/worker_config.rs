//! The file given with `--worker-config`. It is no resource: what runs as root on every node is
//! for whoever runs the controller to say, not for whoever may write a policy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sexton_core::image::{ImageSource, Scanner, ScannerKind, WorkerConfig};
use sexton_core::text::shorten;

use super::document::describe;
use super::names::Name;
use super::problem::Problems;
use super::spec::Selector;
use super::{schema, scope, structure};
use crate::API_VERSION;
use crate::input::{self, Diagnostic, Path, Severity, SourceFile};

pub(super) const KIND: &str = "WorkerConfig";
pub(super) const BUILT_IN_SCANNERS: [&str; 2] = ["Trivy", "Grype"];
/// With a policy, it must fit in one environment variable.
const MOST_BYTES: usize = 16 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    api_version: String,
    kind: String,
    image: Option<String>,
    scanner_image: Option<String>,
    image_pull_policy: Option<PullPolicy>,
    env_from_secrets: Option<Vec<String>>,
    se_linux_type: Option<String>,
    state_dir: Option<String>,
    sockets: Option<Vec<Socket>>,
    sandbox_images: Option<Vec<String>>,
    scanners: Option<BTreeMap<String, ScannerSpec>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Socket {
    selector: Option<Selector>,
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ScannerSpec {
    command: Option<Vec<String>>,
    database: Option<String>,
    java_database: Option<String>,
    offline: Option<bool>,
    source: Option<ImageSource>,
    env: Option<BTreeMap<String, String>>,
}

/// A valid WorkerConfig, and the document that it came from, which is passed on to workers.
#[derive(Debug, Clone, Default)]
pub struct ConfigFile {
    pub config: WorkerConfig,
    pub(crate) document: Option<Value>,
}

impl ConfigFile {
    /// Reads a file that holds one WorkerConfig, or gives all that is wrong with it.
    pub fn read(source: &SourceFile) -> Result<Self, Vec<Diagnostic>> {
        let nodes = input::nodes(source).map_err(|diagnostic| vec![*diagnostic])?;
        let [node] = nodes.as_slice() else {
            let message = format!("it holds {} documents, and must hold one {KIND}", nodes.len());
            return Err(vec![Diagnostic::new(Severity::Error, &source.name, message)]);
        };
        Self::check(node.to_value()).map_err(|problems| {
            let located = problems.0.iter().map(|it| {
                describe(it, &source.name).at(source, node.locate(&it.path, it.about_key))
            });
            located.collect()
        })
    }

    /// Reads the document that a controller passed on, or gives the first thing wrong with it.
    pub(crate) fn from_document(document: Value) -> Result<Self, String> {
        Self::check(document)
            .map_err(|it| it.0.iter().take(1).map(|it| describe(it, KIND).summary()).collect())
    }

    fn check(document: Value) -> Result<Self, Problems> {
        let (top, mut problems) = (Path::default(), Problems::default());
        structure::check(&document, &schema::strict::<Spec>(), &top, &mut problems);
        if document.to_string().len() > MOST_BYTES {
            problems.error(&top, format!("it takes more than {MOST_BYTES} bytes"), "shorten it");
        }
        let spec =
            (problems.errors() == 0).then(|| problems.check(&top, Spec::deserialize(&document)));
        match spec.flatten().map(|spec| config(spec, &top, &mut problems)) {
            Some(config) if problems.errors() == 0 => Ok(Self { config, document: Some(document) }),
            _ => Err(problems),
        }
    }
}

fn config(spec: Spec, top: &Path, problems: &mut Problems) -> WorkerConfig {
    for (key, given, wanted) in
        [("apiVersion", &spec.api_version, API_VERSION), ("kind", &spec.kind, KIND)]
    {
        if given != wanted {
            let message = format!("{:?} is not what this file takes", shorten(given));
            problems.error(&top.to(key), message, format!("write {wanted}"));
        }
    }
    let sockets = spec.sockets.into_iter().flatten().enumerate().map(|(index, socket)| {
        let path = top.to("sockets").to(index);
        let file = socket.path.strip_prefix("unix://").unwrap_or(&socket.path);
        let selector = scope::selector(socket.selector, &path.to("selector"), problems);
        (selector, absolute(file, &path.to("path"), problems))
    });
    let sockets = sockets.collect();
    let scanners = spec.scanners.into_iter().flatten().map(|(name, spec)| {
        let scanner = scanner(&name, spec, &top.to("scanners").to(name.as_str()), problems);
        (name.into(), scanner)
    });
    let scanners = scanners.collect();
    WorkerConfig {
        image: spec.image,
        scanner_image: spec.scanner_image,
        image_pull_policy: spec.image_pull_policy.map(|it| format!("{it:?}")),
        env_from_secrets: Name::Object.list(
            spec.env_from_secrets,
            &top.to("envFromSecrets"),
            problems,
        ),
        se_linux_type: spec.se_linux_type,
        state_dir: spec.state_dir.map(|it| absolute(&it, &top.to("stateDir"), problems)),
        sockets,
        sandbox_images: Name::Word.list(spec.sandbox_images, &top.to("sandboxImages"), problems),
        scanners,
    }
}

fn absolute(file: &str, path: &Path, problems: &mut Problems) -> String {
    if !file.starts_with('/') || file.split('/').any(|part| part == "..") {
        let message = format!("{:?} is not an absolute path", shorten(file));
        problems.error(path, message, "start it with /, and leave out any ..");
    }
    file.into()
}

fn scanner(name: &str, spec: ScannerSpec, path: &Path, problems: &mut Problems) -> Scanner {
    Name::Scanner.check(name, path, problems);
    let mut command = spec.command.into_iter().flatten();
    let given = command.next().map(|program| (program, command.collect()));
    let built_in = Scanner::built_in(name);
    let meant = BUILT_IN_SCANNERS.into_iter().find(|it| it.eq_ignore_ascii_case(name));
    match (&built_in, meant, &given) {
        (None, Some(meant), _) => {
            problems.key_error(path, "its case is wrong", format!("write {meant}"))
        }
        (None, None, None) => problems.error(path, "`command` is missing", "add it"),
        _ => {}
    }
    let base =
        built_in.unwrap_or_else(|| Scanner::new(ScannerKind::Command, String::new(), Vec::new()));
    let is_own = base.kind == ScannerKind::Command;
    for (key, is_misplaced) in [
        ("database", is_own && spec.database.is_some()),
        ("offline", is_own && spec.offline.is_some()),
        ("source", is_own && spec.source.is_some()),
        ("javaDatabase", base.kind != ScannerKind::Trivy && spec.java_database.is_some()),
    ] {
        if is_misplaced {
            let help = "leave it out, or pass it through command or env";
            problems.key_error(&path.to(key), "this scanner has no such setting", help);
        }
    }
    Scanner {
        kind: base.kind,
        command: given.unwrap_or(base.command),
        database: spec.database,
        java_database: spec.java_database,
        offline: spec.offline.unwrap_or(false),
        source: spec.source,
        env: spec.env.unwrap_or_default(),
    }
}
