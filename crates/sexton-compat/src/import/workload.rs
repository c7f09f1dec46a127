//! The pods that a manifest runs, and their variables.

use serde_json::Value;
use sexton_core::text::shorten;
use sexton_core::time::Duration;

use super::Document;
use crate::fields::Fault;
use crate::reaper::Environment;

#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub(super) document: &'a Document,
    pub(super) pod: &'a Value,
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A scalar, as Helm would put it into text.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The last part of an image's repository, and its tag.
pub(super) fn image(container: &Value) -> (&str, &str) {
    let name = container["image"].as_str().and_then(|it| it.split('@').next()?.rsplit('/').next());
    name.map_or(("", ""), |name| name.split_once(':').unwrap_or((name, "")))
}

pub(super) fn words(container: &Value) -> impl Iterator<Item = &str> {
    items(&container["command"]).chain(items(&container["args"])).filter_map(Value::as_str)
}

pub(super) fn config_maps(container: &Value) -> impl Iterator<Item = &str> {
    let whole = items(&container["envFrom"]).map(|it| &it["configMapRef"]);
    let keys = items(&container["env"]).map(|it| &it["valueFrom"]["configMapKeyRef"]);
    whole.chain(keys).filter_map(|reference| reference["name"].as_str())
}

impl<'a> Workload<'a> {
    /// `None` for a pod, a ReplicaSet or a Job that one of the others has made.
    pub(super) fn of(document: &'a Document) -> Option<Self> {
        let spec = &document.value["spec"];
        let pod = match document.kind() {
            "Pod" => spec,
            "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job" => {
                &spec["template"]["spec"]
            }
            "CronJob" => &spec["jobTemplate"]["spec"]["template"]["spec"],
            _ => return None,
        };
        let makers = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"];
        let mut owners = items(&document.value["metadata"]["ownerReferences"]);
        (!owners.any(|it| makers.iter().any(|kind| it["kind"] == *kind)))
            .then_some(Self { document, pod })
    }

    pub(super) fn containers(self) -> impl Iterator<Item = &'a Value> {
        items(&self.pod["containers"])
    }

    /// It is scaled to zero, suspended or over.
    pub(super) fn is_stopped(self) -> bool {
        let Self { document: Document { value, .. }, .. } = self;
        let (spec, status) = (&value["spec"], &value["status"]);
        spec["replicas"] == 0
            || spec["suspend"] == true
            || status["phase"] == "Succeeded"
            || status["phase"] == "Failed"
            || items(&status["conditions"])
                .any(|it| it["type"] == "Failed" && it["status"] == "True")
            || status["completionTime"].is_string()
    }

    /// Whether a container that ends well is started again, for ever.
    pub(super) fn goes_on(self) -> bool {
        self.pod["restartPolicy"].as_str().is_none_or(|it| it == "Always")
            && self.deadline().is_none()
    }

    /// How long its pod may run.
    pub(super) fn deadline(self) -> Option<Duration> {
        let spec = &self.document.value["spec"];
        let limits = [self.pod, spec, &spec["jobTemplate"]["spec"]]
            .map(|it| it["activeDeadlineSeconds"].as_i64());
        limits.into_iter().flatten().min().map(|it| Duration::seconds(it.clamp(1, u32::MAX.into())))
    }

    /// Whether the ConfigMap with this metadata is among its volumes.
    pub(super) fn mounts(self, config_map: &Value) -> bool {
        let own = items(&self.pod["volumes"])
            .flat_map(|it| items(&it["projected"]["sources"]).chain([it]));
        let is_near = config_map["namespace"]
            .as_str()
            .zip(self.document.namespace())
            .is_none_or(|(a, b)| a == b);
        is_near && own.map(|it| &it["configMap"]["name"]).any(|name| *name == config_map["name"])
    }

    /// A CronJob's schedule and time zone.
    pub(super) fn schedule(self) -> Option<(&'a str, Option<&'a str>)> {
        let spec = &self.document.value["spec"];
        Some((spec["schedule"].as_str()?, spec["timeZone"].as_str()))
    }

    /// The variables that are `wanted`. It is a fault if the value of one cannot be told.
    pub(super) fn environment(
        self,
        container: &Value,
        wanted: impl Fn(&str) -> bool,
        all: &[Document],
    ) -> Result<Environment, Fault> {
        let data = |reference: &Value| {
            let name = reference["name"]
                .as_str()
                .ok_or("it takes variables from a Secret, which is not read")?;
            let is_near = |it: &Document| {
                it.namespace().zip(self.document.namespace()).is_none_or(|(a, b)| a == b)
            };
            let found =
                all.iter().rfind(|it| it.kind() == "ConfigMap" && it.name() == name && is_near(it));
            found.map(|it| &it.value["data"]).ok_or_else(|| {
                format!(
                    "it takes variables from the ConfigMap {}, which was not given",
                    shorten(name)
                )
            })
        };
        let mut environment = Environment::new();
        for source in items(&container["envFrom"]) {
            let pairs = data(&source["configMapRef"])?.as_object().into_iter().flatten();
            environment
                .extend(pairs.map(|(key, value)| (text(&source["prefix"]) + key, text(value))));
        }
        for variable in items(&container["env"]) {
            let (name, from) = (text(&variable["name"]), &variable["valueFrom"]);
            let unknown = || format!("the value of {} is known only in its pod", shorten(&name));
            let value = match &from["configMapKeyRef"] {
                _ if !wanted(&name) => continue,
                _ if from.is_null() => {
                    Some(text(&variable["value"])).filter(|it| !it.contains("$("))
                }
                _ if from["fieldRef"]["fieldPath"] == "metadata.namespace" => {
                    self.document.namespace().map(Into::into)
                }
                Value::Null => None,
                reference => data(reference)?.get(text(&reference["key"])).map(text),
            };
            let value = value.ok_or_else(unknown)?;
            environment.insert(name, value);
        }
        Ok(environment)
    }
}
