//! Eraser's configuration, exclusions and ImageList, as the parts of an ImagePolicy.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sexton_core::image::{Key, Pattern};
use sexton_core::text::shorten;
use sexton_core::time::Duration;

use super::Document;
use crate::fields::{Fault, Fields, tidy};
use crate::selector::Selector;

/// The only ImageList that Eraser acts on.
pub const LIST_NAME: &str = "imagelist";
pub(crate) const CONFIG_KEY: &str = "controller_manager_config.yaml";
const EXCLUSION_LABEL: &str = "eraser.sh/exclude.list";
const FILTER_LABEL: &str = "eraser.sh/cleanup.filter";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EraserError(String);

/// An ImagePolicy's spec, and what of its original is not in it.
#[derive(Debug, Clone)]
pub struct Translation {
    /// It has no `dryRun`.
    pub spec: Value,
    pub warnings: Vec<String>,
}

/// Eraser itself goes by the version alone.
pub(crate) fn is_config(value: &Value) -> bool {
    let is_erasers = value["apiVersion"].as_str().is_some_and(|it| it.starts_with("eraser.sh/"));
    value["kind"] == "EraserConfig" || is_erasers && value["kind"].is_null()
}

pub(crate) fn is_exclusion(config_map: &Value) -> bool {
    config_map["metadata"]["labels"][EXCLUSION_LABEL] == "true"
}

/// What Eraser would do for an ImageList, given the ConfigMaps of its namespace.
pub fn translate(list: &Value, config_maps: Vec<Value>) -> Result<Translation, EraserError> {
    let documents = config_maps.into_iter().map(|value| Document::new("a ConfigMap".into(), value));
    let (documents, broken) = super::with_embedded(documents.collect());
    if let Some(diagnostic) = broken.first() {
        return Err(EraserError(diagnostic.to_string()));
    }
    let Setup { mut spec, mut warnings, is_cri_o, .. } =
        Setup::read(&documents).map_err(EraserError)?;
    let rule = rule_of(list, is_cri_o, &mut warnings).map_err(EraserError)?;
    if !documents.iter().any(|it| is_exclusion(&it.value) || is_config(&it.value)) {
        let bare = "Eraser's namespace has neither its configuration nor any exclusions";
        if rule.as_ref().is_some_and(|it| it["unused"] == true) {
            return Err(EraserError(format!(
                "{bare}, so * could take images that were excluded; check --eraser-namespace, or add \
                 a ConfigMap labelled {EXCLUSION_LABEL}=true, whose list may be empty"
            )));
        }
        warnings.push(bare.into());
    }
    // Eraser visits the nodes all the same, and whoever made the list waits for their count.
    let nothing = || json!({"name": "listed", "names": [format!("sha256:{}", "0".repeat(64))]});
    spec["rules"] = json!([rule.unwrap_or_else(nothing)]);
    Ok(Translation { spec: tidy(spec), warnings })
}

/// What timed runs and an ImageList's have in common.
pub(crate) struct Setup {
    pub(crate) spec: Value,
    pub(crate) warnings: Vec<String>,
    pub(crate) is_cri_o: bool,
    /// What has not been read of the configuration.
    pub(crate) config: Fields,
    /// It is from Helm's values, whose defaults are not Eraser's own.
    pub(crate) is_of_the_chart: bool,
}

impl Setup {
    pub(crate) fn read(documents: &[Document]) -> Result<Self, Fault> {
        let mut configs = documents.iter().filter_map(|it| match it.value.get("runtimeConfig") {
            Some(config) => Some((config, true)),
            None => is_config(&it.value).then_some((&it.value, false)),
        });
        let (config, is_of_the_chart) = configs.next().unwrap_or((&Value::Null, false));
        if configs.next().is_some() {
            return Err("there are several of Eraser's configurations; give one".into());
        }
        let mut config =
            Fields::new(config.clone(), if is_of_the_chart { "runtimeConfig" } else { "" });
        let runtime: Value = config.or_default("manager.runtime")?;
        let mut warnings = Vec::new();
        let usual =
            ["containerd/containerd", "crio/crio"].map(|it| format!("unix:///run/{it}.sock"));
        if let Some(address) =
            runtime["address"].as_str().filter(|it| !usual.iter().any(|own| own == it))
        {
            warnings.push(format!("manager.runtime.address is not carried over: put {} under `sockets` in a WorkerConfig", shorten(address)));
        }
        let mut delay = |key| {
            config
                .duration(&format!("manager.imageJob.cleanup.{key}"))
                .map(|it| it.as_ref().map(Duration::to_string))
        };
        let cleanup = json!({"delayOnSuccess": delay("delayOnSuccess")?, "delayOnFailure": delay("delayOnFailure")?});
        let spec = json!({
            "rules": null,
            "keep": exclusions(documents, &mut warnings)?,
            "nodes": nodes(&mut config, is_of_the_chart)?,
            "successRatio": config.take::<f64>("manager.imageJob.successRatio")?,
            "cleanup": cleanup,
            "worker": {
                "imagePullSecrets": config.or_default::<Vec<String>>("manager.pullSecrets")?.iter().map(|it| json!({"name": it})).collect::<Value>(),
                "priorityClassName": config.take::<String>("manager.priorityClassName")?.filter(|it| !it.is_empty()),
                "labels": config.or_default::<BTreeMap<String, String>>("manager.additionalPodLabels")?,
            },
        });
        Ok(Self {
            spec,
            warnings,
            is_cri_o: runtime == "crio" || runtime["name"] == "crio",
            config,
            is_of_the_chart,
        })
    }
}

fn nodes(config: &mut Fields, is_of_the_chart: bool) -> Result<Value, Fault> {
    const PATH: &str = "manager.nodeFilter.selectors";
    let default = is_of_the_chart.then(|| "kubernetes.io/os=windows".into());
    let mut texts: Vec<String> = config.take(PATH)?.unwrap_or(default.into_iter().collect());
    texts.retain(|it| it != FILTER_LABEL);
    texts.push(FILTER_LABEL.into());
    let selectors: Result<Vec<_>, _> = texts.iter().map(|it| Selector::parse(it)).collect();
    let selectors = selectors.map_err(|why| config.fault(PATH, why))?;
    match (
        config.take::<String>("manager.nodeFilter.type")?.as_deref(),
        selectors.iter().any(Selector::is_empty),
    ) {
        (None | Some("exclude"), true) => {
            Err(config.fault(PATH, "an empty one excludes every node"))
        }
        (None | Some("exclude"), false) => Ok(json!({"exclude": selectors})),
        (Some("include"), takes_all) => Ok(json!({"include": (!takes_all).then_some(selectors)})),
        _ => Err(config.fault("manager.nodeFilter.type", "it must be exclude or include")),
    }
}

/// Patterns that protect at least what Eraser's do.
fn exclusions(documents: &[Document], warnings: &mut Vec<String>) -> Result<Vec<String>, Fault> {
    let mut keep = Vec::new();
    for Document { value, .. } in documents.iter().filter(|it| is_exclusion(&it.value)) {
        let name = shorten(value["metadata"]["name"].as_str().unwrap_or_default());
        let fault = |why: &dyn std::fmt::Display| {
            format!("the exclusions in the ConfigMap {name} cannot be read: {why}")
        };
        // Eraser reads only the first, and whoever wrote the others meant them too.
        let files = value["data"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| key.rsplit('.').next() == Some("json"));
        let lists: Result<Vec<BTreeMap<String, Value>>, _> = files
            .map(|(_, text)| serde_json::from_str(text.as_str().unwrap_or_default()))
            .collect();
        let lists = lists.map_err(|error| fault(&error))?;
        lists.first().ok_or_else(|| fault(&"it has no key that ends in .json"))?;
        let mut entries = Vec::new();
        for (key, value) in lists.into_iter().flatten() {
            // Go reads a key in any letter case.
            if key.eq_ignore_ascii_case("excluded") {
                let listed: Option<Vec<String>> =
                    serde_json::from_value(value).map_err(|error| fault(&error))?;
                entries.extend(listed.into_iter().flatten());
            } else {
                warnings.push(format!(
                    "the key {:?} in {name} protects nothing: Eraser reads only `excluded`",
                    shorten(&key)
                ));
            }
        }
        for entry in entries {
            let cut = [("/*", '*'), (":*", ':')].into_iter().find(|(end, _)| entry.ends_with(end));
            let prefix = cut.and_then(|(_, at)| entry.split(at).next());
            let pattern = prefix.map_or(entry.clone(), |prefix| format!("{prefix}*"));
            match pattern.parse::<Pattern>() {
                Ok(_) if keep.contains(&pattern) => {}
                Ok(_) => keep.push(pattern),
                Err(error) if prefix.is_some() => return Err(fault(&error)),
                Err(error) => warnings.push(format!(
                    "an exclusion in {name} protects nothing, and is left out: {error}"
                )),
            }
        }
    }
    Ok(keep)
}

/// `None` if no entry can match.
pub(crate) fn rule_of(
    list: &Value,
    is_cri_o: bool,
    warnings: &mut Vec<String>,
) -> Result<Option<Value>, Fault> {
    let entries: Vec<String> = Fields::new(list["spec"].clone(), "spec").or_default("images")?;
    if entries.iter().any(|it| it == "*") {
        return Ok(Some(json!({"name": "listed", "unused": true})));
    }
    let is_hash = |hex: &str| {
        hex.len() == 64 && hex.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
    };
    let (names, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
        let is_a_whole_tag = !entry.contains(['*', '?', '@'])
            && entry.contains('/')
            && Key::of(entry).to_string() == *entry;
        let is_exact = entry
            .strip_prefix("sha256:")
            .map_or(is_a_whole_tag || is_cri_o && is_hash(entry), is_hash);
        is_exact && entry.parse::<Pattern>().is_ok()
    });
    warnings.extend(others.iter().map(|it| format!("the entry {:?} is left out: Eraser matches only an id, a digest alone, or a tag with its registry", shorten(it))));
    Ok((!names.is_empty()).then(|| json!({"name": "listed", "names": names})))
}
