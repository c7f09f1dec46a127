//! A chart's values, out of whatever holds them in git: a release, an Application, or a parent chart's values.

use serde_json::{Map, Value, json};
use sexton_api::input::{Diagnostic, Severity, SourceFile};
use sexton_core::text::shorten;

use super::Document;
use super::workload::{items, text};
use crate::fields::Fault;

const DEEPEST_SETTING: usize = 32;
/// Each chart by its name, with a key that only its values have.
const CHARTS: [(Tool, &str, &str); 5] = [
    (Tool::Descheduler, "descheduler", "deschedulerPolicy"),
    (Tool::PodReaper, "pod-reaper", "reapers"),
    (Tool::Eraser, "eraser", "runtimeConfig"),
    (Tool::Kured, "kured", "configuration.rebootDays"),
    (Tool::KubeJanitor, "kube-janitor", "kubejanitor"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Tool {
    Descheduler,
    PodReaper,
    Eraser,
    Kured,
    KubeJanitor,
}

/// The chart that a document is the values of.
#[derive(Debug, Clone)]
pub(super) struct Chart {
    pub(super) tool: Tool,
    /// As it is written, which may be a range. Empty if it is not known.
    pub(super) version: String,
}

/// One installation of a chart. Its values are read only if the chart is one of ours.
struct Release<'a> {
    chart: String,
    version: String,
    values: Box<dyn FnOnce() -> Result<Value, Fault> + 'a>,
}

impl Tool {
    /// By the last part of a chart's name, path or URL.
    fn named(name: &str) -> Option<Self> {
        let last = name.trim_end_matches('/').rsplit('/').next()?;
        let last = last.strip_suffix("-helm-chart").unwrap_or(last);
        CHARTS.iter().find(|it| it.1 == last).map(|it| it.0)
    }

    fn of_values(values: &Value) -> Option<Self> {
        CHARTS
            .iter()
            .find(|it| values.pointer(&format!("/{}", it.2.replace('.', "/"))).is_some())
            .map(|it| it.0)
    }
}

/// As Helm does it: mappings are merged, and anything else is replaced. A null stays, to take a default away.
pub(super) fn merge(base: &mut Value, over: Value) {
    match (base.as_object_mut(), over) {
        (Some(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (_, over) => *base = over,
    }
}

fn parse(name: &str, yaml: &str) -> Result<Value, Fault> {
    let source = SourceFile { name: name.into(), text: yaml.into() };
    let documents = Document::all_in(&source)
        .map_err(|it| format!("{name} cannot be read: {}", it.summary()))?;
    Ok(documents.into_iter().next().map_or(json!({}), |it| it.value))
}

/// What `--set path=value` gives.
fn setting(path: &str, value: &Value) -> Result<Value, Fault> {
    let value = text(value);
    if path.split('.').nth(DEEPEST_SETTING).is_some() {
        return Err(format!(
            "it sets {}, which is over {DEEPEST_SETTING} keys deep",
            shorten(path)
        ));
    } else if path.contains(['[', '\\']) || value.starts_with('{') {
        return Err(format!(
            "it sets {}, with a list or an escape; import what `helm get values` prints",
            shorten(path)
        ));
    }
    let typed = serde_json::from_str(&value)
        .ok()
        .filter(|it: &Value| it.is_boolean() || it.is_i64() || it.is_null());
    Ok(path.rsplit('.').fold(typed.unwrap_or(value.into()), |inner, key| {
        Map::from_iter([(key.into(), inner)]).into()
    }))
}

fn referenced<'a>(all: &'a [Document], from: &Document, reference: &Value) -> Option<&'a Document> {
    let namespace = reference["namespace"].as_str().or(from.namespace());
    let is_near = |it: &Document| it.namespace().zip(namespace).is_none_or(|(a, b)| a == b);
    all.iter()
        .rfind(|it| reference["kind"] == it.kind() && reference["name"] == it.name() && is_near(it))
}

fn flux_values(release: &Document, all: &[Document]) -> Result<Value, Fault> {
    let (spec, mut values) = (&release.value["spec"], json!({}));
    if items(&spec["chart"]["spec"]["valuesFiles"]).next().is_some()
        || !spec["chart"]["spec"]["valuesFile"].is_null()
        || items(&spec["postRenderers"]).next().is_some()
    {
        return Err("it has valuesFiles or postRenderers, which are not read; import what it renders, or use --from-cluster".into());
    }
    let mut settings = Vec::new();
    for source in items(&spec["valuesFrom"]) {
        let (key, name) = (
            source["valuesKey"].as_str().unwrap_or("values.yaml"),
            shorten(&text(&source["name"])),
        );
        let field = if source["kind"] == "Secret" { "stringData" } else { "data" };
        // Even an optional one may be there in the cluster, and hold what keeps pods.
        let found = referenced(all, release, source).and_then(|it| it.value[field].get(key)).ok_or_else(|| {
            let kind = shorten(&text(&source["kind"]));
            format!("it takes values from the {kind} {name}, whose {field} was not given; give that too, or import what `helm get values` prints")
        })?;
        match source["targetPath"].as_str() {
            Some(path) => settings.push(setting(path, found)?),
            None => merge(&mut values, parse(&name, &text(found))?),
        }
    }
    for over in Some(spec["values"].clone()).filter(|it| !it.is_null()).into_iter().chain(settings)
    {
        merge(&mut values, over);
    }
    Ok(values)
}

fn flux<'a>(release: &'a Document, all: &'a [Document]) -> Release<'a> {
    let spec = &release.value["spec"];
    let source = referenced(all, release, &spec["chartRef"])
        .map_or(&spec["chart"]["spec"], |it| &it.value["spec"]);
    let first = |all: &[&Value]| {
        all.iter().map(|it| text(it)).find(|it| !it.is_empty()).unwrap_or_default()
    };
    Release {
        chart: first(&[&source["chart"], &source["url"], &spec["chartRef"]["name"]]),
        version: first(&[&source["version"], &source["ref"]["semver"], &source["ref"]["tag"]]),
        values: Box::new(|| flux_values(release, all)),
    }
}

fn argo(source: &Value) -> Release<'_> {
    let helm = &source["helm"];
    let values = move || {
        if let Some(file) = items(&helm["valueFiles"]).chain(items(&helm["fileParameters"])).next()
        {
            return Err(format!(
                "it takes values from {}; import that file instead, or what `helm get values` prints",
                shorten(&text(file))
            ));
        }
        let mut values = match &helm["valuesObject"] {
            Value::Null => parse("helm.values", &text(&helm["values"]))?,
            object => object.clone(),
        };
        for parameter in items(&helm["parameters"]) {
            merge(&mut values, setting(&text(&parameter["name"]), &parameter["value"])?);
        }
        Ok(values)
    };
    let is_in_git = source["chart"].is_null() && !text(&source["repoURL"]).starts_with("oci://");
    let chart = text(if source["chart"].is_null() { &source["repoURL"] } else { &source["chart"] });
    // A folder in git may hold a parent chart or plain manifests, whatever it is called.
    let (chart, version) =
        if is_in_git { Default::default() } else { (chart, text(&source["targetRevision"])) };
    Release { chart, version, values: Box::new(values) }
}

fn releases<'a>(document: &'a Document, all: &'a [Document]) -> Vec<Release<'a>> {
    let (spec, group) = (&document.value["spec"], text(&document.value["apiVersion"]));
    match document.kind() {
        "HelmRelease" => vec![flux(document, all)],
        "Application" if group.starts_with("argoproj.io/") => {
            let several: Vec<_> = items(&spec["sources"]).map(argo).collect();
            if several.is_empty() { vec![argo(&spec["source"])] } else { several }
        }
        "HelmChart" if group.starts_with("helm.cattle.io/") => {
            let values = move || {
                let config = referenced(
                    all,
                    document,
                    &json!({"kind": "HelmChartConfig", "name": document.name()}),
                );
                let mut values = json!({});
                for spec in [spec].into_iter().chain(config.map(|it| &it.value["spec"])) {
                    if items(&spec["valuesSecrets"]).next().is_some() {
                        return Err("it has valuesSecrets, which are not read; import what `helm get values` prints".into());
                    }
                    merge(&mut values, parse("spec.valuesContent", &text(&spec["valuesContent"]))?);
                }
                for (path, value) in spec["set"].as_object().into_iter().flatten() {
                    merge(&mut values, setting(path, value)?);
                }
                Ok(values)
            };
            vec![Release {
                chart: text(&spec["chart"]),
                version: text(&spec["version"]),
                values: Box::new(values),
            }]
        }
        _ => Vec::new(),
    }
}

/// The values of our charts among a parent chart's. Its `Chart.yaml`, if that was given, has their aliases and versions.
fn subcharts(values: &Value, all: &[Document]) -> Vec<(Chart, Value)> {
    let dependencies = || {
        all.iter().filter(|it| it.kind().is_empty()).flat_map(|it| items(&it.value["dependencies"]))
    };
    let own = values.as_object().into_iter().flatten().filter(|it| it.1.is_object());
    let parent = values;
    let found = own.filter_map(|(key, values)| {
        let dependency = dependencies().find(|it| it.get("alias").unwrap_or(&it["name"]) == key);
        let tool = Tool::named(&dependency.map_or(key.clone(), |it| text(&it["name"])))
            .or(Tool::of_values(values))?;
        let paths = dependency.map(|it| text(&it["condition"])).unwrap_or_default();
        let mut values = values.clone();
        if let Some(is_on) = paths
            .split(',')
            .find_map(|it| parent.pointer(&format!("/{}", it.trim().replace('.', "/")))?.as_bool())
        {
            values["enabled"] = json!((!is_on).then_some(false));
        }
        Some((
            Chart { tool, version: dependency.map(|it| text(&it["version"])).unwrap_or_default() },
            values,
        ))
    });
    found.collect()
}

/// The charts of ours that a document installs, each with its values.
fn charts_in(document: &Document, all: &[Document]) -> Result<Vec<(Chart, Value)>, Fault> {
    let mut found = Vec::new();
    for Release { chart, version, values } in releases(document, all) {
        match (Tool::named(&chart), values()) {
            (Some(tool), values) => found.push((Chart { tool, version }, values?)),
            (None, Ok(values)) if let Some(tool) = Tool::of_values(&values) => {
                found.push((Chart { tool, version }, values))
            }
            (None, values) => found.extend(subcharts(&values.unwrap_or_default(), all)),
        }
    }
    let is_plain =
        document.value.get("apiVersion").is_none() && Tool::of_values(&document.value).is_none();
    found.extend(if is_plain { subcharts(&document.value, all) } else { Vec::new() });
    Ok(found)
}

/// Whether a release reads its values from this ConfigMap.
pub(super) fn is_read_by_a_release(config_map: &Document, all: &[Document]) -> bool {
    let releases = all.iter().filter(|it| it.kind() == "HelmRelease");
    releases
        .flat_map(|it| items(&it.value["spec"]["valuesFrom"]))
        .any(|it| it["name"] == config_map.name())
}

/// Puts the values of our charts in the place of each document that holds any.
pub(super) fn unwrap(documents: &[Document], remarks: &mut Vec<Diagnostic>) -> Vec<Document> {
    let mut unwrapped = Vec::new();
    for document in documents {
        let mut say = |severity, message: String| {
            remarks.push(Diagnostic {
                position: document.position,
                ..Diagnostic::new(severity, &document.origin, message)
            });
        };
        match charts_in(document, documents) {
            Ok(charts) if charts.is_empty() => unwrapped.push(document.clone()),
            Ok(charts) => {
                for (chart, mut value) in charts {
                    // Eraser's importer knows the chart's values by this key.
                    if let Some(values) =
                        value.as_object_mut().filter(|_| chart.tool == Tool::Eraser)
                    {
                        values.entry("runtimeConfig").or_insert(json!({}));
                    }
                    if value["enabled"] == false {
                        say(Severity::Warning, "a subchart that is not enabled is left out".into());
                    } else {
                        let (origin, holder) = (document.origin.clone(), Value::Null);
                        unwrapped.push(Document {
                            origin,
                            position: document.position,
                            value,
                            holder,
                            chart: Some(chart),
                        });
                    }
                }
            }
            Err(fault) => say(Severity::Error, fault),
        }
    }
    unwrapped
}
