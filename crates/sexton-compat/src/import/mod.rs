//! Finding other tools' configurations among documents, and translating each.

mod balancing;
mod cron;
mod descheduler;
mod descheduler_chart;
mod eraser;
mod evictor;
mod helm;
pub mod image_list;
mod karpenter;
mod kured;
mod kured_flags;
mod kured_window;
mod plugins;
mod pod_reaper;
mod strategies;
mod workload;

use std::collections::HashMap;

use serde_json::{Value, json};
use sexton_api::API_VERSION;
use sexton_api::input::{self, Diagnostic, Position, Severity, SourceFile};
use sexton_api::resource::{Checked, Kind};
use sexton_core::text::shorten;

use self::helm::{Chart, Tool};
use self::workload::Workload;
use crate::fields::{Fault, tidy};

/// The protections that an import lifts only where its source does, each with the pods that it holds.
const KEPT_FROM_PODS: [(&str, &str); 3] =
    [ACTIVE_JOB, LOCAL_DATA, ("NoRoom", "could not be replaced")];
const KEPT_FROM_DRAINS: [(&str, &str); 3] =
    [ACTIVE_JOB, LOCAL_DATA, ("Pinned", "is pinned to it by name")];
const ACTIVE_JOB: (&str, &str) = ("ActiveJob", "runs once");
const LOCAL_DATA: (&str, &str) = ("LocalData", "has the only copy of some data");

/// One YAML document, or one object of a cluster.
#[derive(Debug, Clone)]
pub struct Document {
    /// Its file, or its kind and name.
    pub origin: String,
    /// Where it begins in its file.
    pub position: Option<Position>,
    pub value: Value,
    /// The metadata of the ConfigMap that it is a file of, or null.
    holder: Value,
    /// The chart that it is the values of, where a release or a parent chart says.
    chart: Option<Chart>,
}

#[derive(Debug, Default)]
pub struct Imported {
    /// Each is valid, and each policy is a dry run. With any error, some are missing.
    pub resources: Vec<Value>,
    /// A warning names what is not carried over, and a note what was passed over or is done otherwise.
    pub remarks: Vec<Diagnostic>,
    /// How many configurations were found, whether or not anything came of them.
    pub found: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Reaper,
    ReaperValues,
    Descheduler,
    DeschedulerValues,
    NodePool,
    Eraser,
    EraserValues,
    ImageList,
    Kured,
    KuredValues,
    KubeJanitor,
    /// It bears on one of those.
    Context,
}

impl Document {
    /// One that has no place in a file.
    pub fn new(origin: String, value: Value) -> Self {
        Self { origin, position: None, value, holder: Value::Null, chart: None }
    }

    /// Those of a file.
    pub fn all_in(source: &SourceFile) -> Result<Vec<Self>, Box<Diagnostic>> {
        let documents = input::documents(source)?.into_iter();
        Ok(documents
            .map(|(position, value)| Self {
                position: Some(position),
                ..Self::new(source.name.clone(), value)
            })
            .collect())
    }

    fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn namespace(&self) -> Option<&str> {
        self.value["metadata"]["namespace"].as_str()
    }

    fn role(&self) -> Option<Role> {
        let (value, version) = (&self.value, self.value["apiVersion"].as_str().unwrap_or_default());
        Some(match self.kind() {
            _ if let Some(chart) = &self.chart => match chart.tool {
                Tool::Descheduler => Role::DeschedulerValues,
                Tool::PodReaper => Role::ReaperValues,
                Tool::Eraser => Role::EraserValues,
                Tool::Kured => Role::KuredValues,
                Tool::KubeJanitor => Role::KubeJanitor,
            },
            _ if self.is_of_kube_janitor() => Role::KubeJanitor,
            "NodePool" if version.starts_with("karpenter.sh/") => Role::NodePool,
            "DeschedulerPolicy" => Role::Descheduler,
            _ if crate::import::image_list::is_config(value) => Role::Eraser,
            "ImageList" if version.starts_with("eraser.sh/") => Role::ImageList,
            "PriorityClass" => Role::Context,
            _ if crate::import::image_list::is_exclusion(value)
                || self.embedded().next().is_some() =>
            {
                Role::Context
            }
            _ if value.get("runtimeConfig").is_some() => Role::EraserValues,
            _ if descheduler_chart::are_its_values(value) => Role::DeschedulerValues,
            _ if value.get("reapers").is_some() => Role::ReaperValues,
            _ if kured_flags::are_its_values(value) => Role::KuredValues,
            "DaemonSet" if Workload::of(self)?.containers().any(kured_flags::is_one) => Role::Kured,
            _ if Workload::of(self)?.containers().any(pod_reaper::is_one) => Role::Reaper,
            _ => descheduler::container(Workload::of(self)?).map(|_| Role::Context)?,
        })
    }

    /// Its rules, a ConfigMap of them, or its workload.
    fn is_of_kube_janitor(&self) -> bool {
        let is_a_rule = |it: &Value| it.get("jmespath").is_some() && it.get("ttl").is_some();
        let mut files =
            self.value["data"].as_object().into_iter().flatten().filter_map(|it| it.1.as_str());
        workload::items(&self.value["rules"]).any(is_a_rule)
            || files.any(|it| it.contains("jmespath:") && it.contains("ttl:"))
            || Workload::of(self)
                .is_some_and(|it| it.containers().any(|it| workload::image(it).0 == "kube-janitor"))
    }

    /// The keys and texts of the configuration files that a ConfigMap holds.
    fn embedded(&self) -> impl Iterator<Item = (&String, &str)> {
        // Whatever its kind: a misspelt one must not lose what holds removals back.
        let data = self.value["data"].as_object();
        let texts =
            data.into_iter().flatten().filter_map(|(key, text)| Some((key, text.as_str()?)));
        texts.filter(|(key, text)| {
            let mut kinds = text
                .split("kind")
                .skip(1)
                .map(|rest| rest.trim_start_matches([':', ' ', '"', '\'']));
            *key == crate::import::image_list::CONFIG_KEY && text.contains("eraser.sh/")
                || text.lines().any(|it| it.starts_with("deschedulerPolicy:"))
                || kinds.any(|kind| {
                    kind.starts_with("DeschedulerPolicy") || kind.starts_with("EraserConfig")
                })
        })
    }

    /// Whether it is a configuration, or bears on one.
    pub fn matters(&self) -> bool {
        self.role().is_some()
    }

    /// The namespaces and names of the ConfigMaps that it takes variables from.
    pub fn config_maps(&self) -> Vec<(String, String)> {
        let containers = Workload::of(self).into_iter().flat_map(Workload::containers);
        let names = containers
            .filter(|it| pod_reaper::is_one(it) || kured_flags::is_one(it))
            .flat_map(workload::config_maps);
        names.filter_map(|name| Some((self.namespace()?.into(), name.into()))).collect()
    }
}

/// The translation of one document, in progress.
struct Importer<'a> {
    all: &'a [Document],
    current: &'a Document,
    imported: &'a mut Imported,
    /// The names that have been asked for, and the last number that each was given.
    names: &'a mut HashMap<(&'static str, String), usize>,
}

/// Adds the files that ConfigMaps hold, and says which of those cannot be read.
fn with_embedded(mut documents: Vec<Document>) -> (Vec<Document>, Vec<Diagnostic>) {
    let (mut inner, mut broken) = (Vec::new(), Vec::new());
    for document in documents.iter().filter(|it| !helm::is_read_by_a_release(it, &documents)) {
        for (key, text) in document.embedded() {
            let name =
                format!("{} ({}, {})", document.origin, shorten(document.name()), shorten(key));
            match Document::all_in(&SourceFile { name, text: text.into() }) {
                Ok(found) => inner.extend(
                    found
                        .into_iter()
                        .map(|it| Document { holder: document.value["metadata"].clone(), ..it }),
                ),
                Err(diagnostic) => broken.push(*diagnostic),
            }
        }
    }
    documents.extend(inner);
    (documents, broken)
}

/// Translates every configuration among the documents.
pub fn import(documents: Vec<Document>) -> Imported {
    let (documents, mut remarks) = with_embedded(documents);
    let documents = helm::unwrap(&documents, &mut remarks);

    let mut imported = Imported { remarks, ..Imported::default() };
    let used: Vec<_> = documents.iter().flat_map(Document::config_maps).collect();
    let mut names = HashMap::new();
    for current in &documents {
        let mut importer =
            Importer { all: &documents, current, imported: &mut imported, names: &mut names };
        let done = match current.role() {
            Some(Role::Reaper) => importer.reaper_workload(),
            Some(Role::ReaperValues) => importer.reaper_values(),
            Some(Role::Descheduler) => importer.descheduler_policy(),
            Some(Role::DeschedulerValues) => importer.descheduler_values(),
            Some(Role::NodePool) => importer.node_pool(),
            Some(Role::Eraser | Role::EraserValues) => importer.eraser_config(),
            Some(Role::ImageList) => importer.image_list(),
            Some(Role::Kured) => importer.kured_daemon_set(),
            Some(Role::KuredValues) => importer.kured_values(),
            Some(Role::KubeJanitor) => {
                importer.warn("this is kube-janitor's, which is not imported: it deletes objects of any kind, and Sexton only pods, nodes and images. For pods, write a `ttl` rule with the annotation janitor/ttl");
                continue;
            }
            None if current.kind() != "ConfigMap"
                || used.iter().all(|(_, name)| name != current.name()) =>
            {
                importer.skip();
                continue;
            }
            Some(Role::Context) | None => continue,
        };
        if let Err(fault) = done {
            importer.say(Severity::Error, fault);
        }
        imported.found += 1;
    }
    imported
}

/// A name that Kubernetes takes, with room for a suffix.
fn slug(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let words: Vec<_> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    words.join("-").chars().take(56).collect::<String>().trim_end_matches('-').into()
}

impl<'a> Importer<'a> {
    fn say(&mut self, severity: Severity, message: String) {
        let Document { origin, position, .. } = self.current;
        let remark =
            Diagnostic { position: *position, ..Diagnostic::new(severity, origin, message) };
        if self.imported.remarks.last() != Some(&remark) {
            self.imported.remarks.push(remark);
        }
    }

    fn warn(&mut self, message: impl Into<String>) {
        self.say(Severity::Warning, message.into());
    }

    fn note(&mut self, message: impl Into<String>) {
        self.say(Severity::Note, message.into());
    }

    fn name_the_rest(&mut self, paths: &[String], why: &str) {
        if !paths.is_empty() {
            self.warn(format!("not carried over, {why}: {}", paths.join(", ")));
        }
    }

    fn skip(&mut self) {
        let (document, kind) = (self.current, shorten(self.current.kind()));
        let is_a_list = kind.ends_with("List") && document.value["items"].is_array()
            || document.value == json!([]);
        match document.name() {
            _ if is_a_list => {}
            _ if kind.is_empty() => {
                self.note("skipped a document that is none of these tools' configurations")
            }
            name => self.note(format!("skipped the {kind} {}", shorten(name))),
        }
    }

    fn having(&self, wanted: impl Fn(Role) -> bool) -> impl Iterator<Item = &'a Document> {
        self.all.iter().filter(move |it| it.role().is_some_and(&wanted))
    }

    /// Says what a policy leaves that the tool which it comes from would remove.
    fn name_what_stays(&mut self, kind: Kind, name: &str, spec: &Value) {
        let (what, kept, key, allow) = match kind {
            Kind::ClusterPodPolicy => ("a pod", KEPT_FROM_PODS, "allow", &spec["allow"]),
            Kind::NodePolicy => {
                ("a node with a pod", KEPT_FROM_DRAINS, "drain.allow", &spec["drain"]["allow"])
            }
            _ => return,
        };
        let kept = kept.iter().filter(|(name, _)| workload::items(allow).all(|it| it != name));
        let kept: Vec<_> = kept.map(|(name, pods)| format!("that {pods} ({name})")).collect();
        if !kept.is_empty() {
            self.warn(format!(
                "{name} leaves {what} {}. Add a name to `{key}` to lift that",
                kept.join(", or ")
            ));
        }
    }

    /// Adds a resource, under a name that no other of its kind has.
    fn emit(&mut self, kind: Kind, name: &str, spec: Value) -> Result<(), Fault> {
        let mut name = slug(name);
        while let Some(number) = self.names.get_mut(&(kind.as_str(), name.clone())) {
            *number += 1;
            name = format!("{name}-{number}");
        }
        self.names.insert((kind.as_str(), name.clone()), 1);
        self.name_what_stays(kind, &name, &spec);
        let mut whole = serde_json::Map::from_iter(
            (kind != Kind::Budget).then(|| ("dryRun".into(), true.into())),
        );
        if let Value::Object(fields) = tidy(spec) {
            whole.extend(fields);
        }
        let object = json!({"apiVersion": API_VERSION, "kind": kind.as_str(), "metadata": {"name": name}, "spec": whole});
        if let Some(why) = Checked::from_cluster(kind, object.clone()).error() {
            return Err(format!("its {} would not be valid: {why}", kind.as_str()));
        }
        self.imported.resources.push(object);
        Ok(())
    }
}
