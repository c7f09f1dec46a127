use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sexton_core::history::History;
use sexton_core::model::{Coverage, PodKey, Projection, Resource};
use sexton_core::pod::clocks::Clocks;
use sexton_core::pod::ledger::Ledger;
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::json::{self, Header};
use super::nodes::{self, NodeState};
use super::{FORMAT_VERSION, INFO_KIND, SHAPES, Snapshot};
use crate::input::{Diagnostic, Dialect, Piece, Severity, SourceFile, read_yaml};
use crate::resource::{Checked, Kind};
use crate::state::{Stored, pauses_in};
use crate::wire::Encoded;
use crate::{GROUP, wire};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Info {
    version: u32,
    taken_at: Option<Time>,
    namespace: Option<String>,
    #[serde(default)]
    unchecked: Vec<String>,
    ledger_error: Option<String>,
    nodes: Option<nodes::Info>,
}

/// A snapshot's pods and nodes as it has them, in JSON.
#[derive(Debug, Clone, Default)]
pub struct WholeObjects {
    /// A node's key has an empty namespace.
    objects: HashMap<PodKey, String>,
}

impl WholeObjects {
    /// Reads the dumps once more.
    pub fn read(sources: &[SourceFile]) -> Result<Self, Box<Diagnostic>> {
        let mut whole = Self::default();
        read_all(sources, &Projection::default(), Some(&mut whole)).map(|_| whole)
    }

    pub fn pod(&self, key: &PodKey) -> Option<&str> {
        self.objects.get(key).map(String::as_str)
    }

    pub fn node(&self, name: &Text) -> Option<&str> {
        self.pod(&PodKey { namespace: Text::new(), name: name.clone() })
    }
}

impl Snapshot {
    /// Reads dumps into one snapshot. Where an object is in several, the last one counts.
    pub fn read(sources: &[SourceFile], filter: &Projection) -> Result<Self, Box<Diagnostic>> {
        let mut filter = filter.clone();
        let snapshot = read_all(sources, &filter, None)?;
        // A policy in the dump may read more of the pods that came before it.
        if snapshot.resources.values().fold(false, |is_new, it| it.widen(&mut filter) | is_new) {
            drop(snapshot);
            return read_all(sources, &filter, None);
        }
        Ok(snapshot)
    }
}

fn read_all<'a>(
    sources: &[SourceFile],
    filter: &'a Projection,
    whole: Option<&'a mut WholeObjects>,
) -> Result<Snapshot, Box<Diagnostic>> {
    let mut reader = Reader {
        snapshot: Snapshot {
            nodes: filter.keeps_placement().then(NodeState::default),
            ..Snapshot::default()
        },
        filter,
        whole,
        info: None,
        present: BTreeSet::new(),
        objects: 0,
    };
    for source in sources {
        reader.objects = 0;
        if json::is_json(&source.text) {
            for document in json::documents(source)? {
                reader.value(document, None).map_err(|(value, message)| {
                    Diagnostic::error(source, json::position_of(source, value), message)
                })?;
            }
        } else {
            reader.yaml(source)?;
        }
        if reader.objects == 0 {
            let diagnostic =
                Diagnostic::new(Severity::Error, &source.name, "it holds no Kubernetes object");
            return Err(diagnostic
                .with_help("save the output of kubectl get pods -A -o json".to_owned())
                .into());
        }
    }
    Ok(reader.finish())
}

struct Reader<'a> {
    snapshot: Snapshot,
    filter: &'a Projection,
    whole: Option<&'a mut WholeObjects>,
    info: Option<Info>,
    present: BTreeSet<&'static str>,
    objects: usize,
}

impl Reader<'_> {
    fn yaml(&mut self, source: &SourceFile) -> Result<(), Box<Diagnostic>> {
        // A typed list's items name no kind, and the list's own may come after them.
        let mut untyped = Vec::new();
        read_yaml(source, Dialect::Printed, &mut |piece| {
            let (node, value) = match piece {
                Piece::Item(node) => match node.to_value() {
                    value if value.get("kind").is_some() => (node, value),
                    value => {
                        untyped.push(value);
                        return Ok(());
                    }
                },
                Piece::Document(node) => match node.to_value() {
                    Value::Array(_) if untyped.is_empty() => return Ok(()),
                    Value::Object(mut list) if !untyped.is_empty() => {
                        list.insert("items".into(), std::mem::take(&mut untyped).into());
                        (node, list.into())
                    }
                    value => (node, value),
                },
            };
            let at_node = |message| Diagnostic::error(source, node.position, message).into();
            let raw = serde_json::value::to_raw_value(&value)
                .map_err(|error| at_node(error.to_string()))?;
            self.value(&raw, None).map_err(|(_, message)| at_node(message))
        })
    }

    /// Reads an object or a list. An error comes with the value that caused it.
    fn value<'v>(
        &mut self,
        value: &'v RawValue,
        list: Option<&Header<'_>>,
    ) -> Result<(), (&'v RawValue, String)> {
        let header: Header<'v> = serde_json::from_str(value.get())
            .map_err(|_| (value, "this is not a Kubernetes object".to_owned()))?;
        self.objects += 1;
        let is_list = header.kind.as_ref().is_none_or(|kind| kind.ends_with("List"));
        if let Some(items) = header.items.filter(|_| is_list) {
            let items: Vec<&RawValue> = serde_json::from_str(items.get())
                .map_err(|_| (items, "the items of a list must be a list".to_owned()))?;
            return items.into_iter().try_for_each(|item| self.value(item, Some(&header)));
        }
        let implied = list.and_then(|list| list.kind.as_deref()?.strip_suffix("List"));
        let kind = header.kind.as_deref().or(implied).filter(|kind| !kind.is_empty());
        let kind =
            kind.ok_or((value, "this is not a Kubernetes object: it has no `kind`".to_owned()))?;
        let list_version =
            list.filter(|_| header.kind.is_none()).and_then(|it| it.api_version.as_deref());
        let group = header.api_version.as_deref().or(list_version).map(wire::group_of);
        self.object(group, kind, value.get()).map_err(|cause| {
            (value, format!("this {kind} cannot be read: {}", json::without_position(&cause)))
        })
    }

    fn object(
        &mut self,
        group: Option<&str>,
        kind: &str,
        text: &str,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let is_in = |wanted| group.is_none_or(|group| group == wanted);
        let resource = Resource::all().find(|resource| {
            let (version, known) = wire::type_of(*resource);
            known == kind && is_in(wire::group_of(version))
        });
        if let Some(nodes) = &mut self.snapshot.nodes {
            self.present.extend(nodes.read(group, kind, text, self.filter)?);
        }
        if let Some(resource) = resource {
            self.present.insert(resource.plural());
            let object = wire::decode(resource, Encoded::Json(text), self.filter)?;
            if let (Some(whole), Resource::Pods | Resource::Nodes) = (&mut self.whole, resource) {
                let (_, namespace, name) = object.address();
                whole.objects.insert(PodKey { namespace, name }, text.into());
            }
            self.snapshot.cluster.insert(object);
        } else if let Some(kind) = Kind::named(kind).filter(|_| is_in(GROUP)) {
            self.present.insert(kind.plural());
            let checked = Checked::from_cluster(kind, serde_json::from_str(text)?);
            self.snapshot.resources.insert(checked.identity.clone(), checked);
        } else if kind == "ConfigMap" && is_in("") {
            self.config_map(&serde_json::from_str(text)?);
        } else if kind == crate::resource::image_run::KIND && is_in(GROUP) {
            self.snapshot.records.take_run(&serde_json::from_str(text)?);
        } else if kind == INFO_KIND && is_in(GROUP) {
            let info: Value = serde_json::from_str(text)?;
            if !info["version"].as_u64().is_some_and(|it| (1..=FORMAT_VERSION.into()).contains(&it))
            {
                let version = &info["version"];
                return Err(format!(
                    "it has format version {version}, and this release reads 1 to {FORMAT_VERSION}"
                )
                .into());
            }
            self.info = Some(Info::deserialize(info)?);
        }
        Ok(())
    }

    fn config_map(&mut self, config_map: &ConfigMap) {
        match config_map.metadata.name.as_deref() {
            Some(Ledger::NAME) => {
                self.present.insert(super::LEDGER);
                self.snapshot.pause = pauses_in(config_map).merged();
                self.snapshot.ledger =
                    Ledger::from_config_map(config_map).map_err(|it| it.to_string());
            }
            Some(History::NAME) => self.snapshot.records.take_history(config_map),
            Some(Clocks::NAME) => {
                self.snapshot.clocks = Clocks::from_config_map(config_map).unwrap_or_default();
            }
            _ => {}
        }
    }

    fn finish(self) -> Snapshot {
        let Self { mut snapshot, info, present, .. } = self;
        let Some(mut info) = info else {
            if let Some(nodes) = &mut snapshot.nodes {
                nodes.finish_dump(&present);
            }
            // kubectl's output does not say what was asked for, so what is absent is unknown.
            let all =
                Resource::all().map(Resource::plural).chain([Kind::Budget.plural(), super::LEDGER]);
            snapshot.unchecked =
                all.filter(|name| !present.contains(name)).map(Into::into).collect();
            return snapshot;
        };
        for resource in
            Resource::all().filter(|it| !info.unchecked.iter().any(|name| name == it.plural()))
        {
            snapshot.cluster.set_coverage(resource, Coverage::Current);
        }
        // One that was taken of a single namespace, or by an earlier release, has too little.
        snapshot.namespace = info.namespace;
        match info.nodes.take() {
            Some(info) => snapshot.nodes = snapshot.nodes.take().map(|nodes| nodes.with_info(info)),
            None if info.version == 1 => snapshot.nodes = None,
            None => snapshot.set_nodes_aside(),
        }
        info.unchecked.extend((info.version == 1).then(|| SHAPES.into()));
        let ledger = info.ledger_error.map_or(snapshot.ledger, Err);
        Snapshot { taken: info.taken_at, unchecked: info.unchecked, ledger, ..snapshot }
    }
}
