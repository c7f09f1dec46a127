//! The text in Cluster Autoscaler's ConfigMap. It is YAML since 1.30, and was a layout of its own before.

use serde::Deserialize;
use serde::de::IgnoredAny;
use sexton_core::text::Text;
use sexton_core::time::Time;

use crate::input::{SourceFile, documents};

const OLD_HEADING: &str = "Cluster-autoscaler status at ";

#[derive(Debug, thiserror::Error)]
pub enum StatusError {
    #[error("it is not the status of Cluster Autoscaler: {0}")]
    Unreadable(String),
    #[error("Cluster Autoscaler is still initializing")]
    Initializing,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    time: String,
    #[serde(rename = "autoscalerStatus")]
    state: String,
    cluster_wide: NodeGroup,
    pub(super) node_groups: Vec<NodeGroup>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct NodeGroup {
    pub(super) name: Text,
    pub(super) health: Health,
    scale_up: Condition,
    scale_down: Condition,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Health {
    status: String,
    node_counts: NodeCounts,
    pub(super) cloud_provider_target: u32,
    pub(super) min_size: Option<u32>,
    max_size: Option<u32>,
    last_probe_time: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct NodeCounts {
    registered: Registered,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Registered {
    total: u32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Condition {
    status: String,
    last_probe_time: Option<IgnoredAny>,
}

impl Status {
    pub fn decode(text: &str) -> Result<Self, StatusError> {
        let status = match text.trim_start().strip_prefix(OLD_HEADING) {
            Some(rest) => Self::of_the_old_layout(rest),
            None => Self::of_yaml(text).map_err(StatusError::Unreadable)?,
        };
        match (status.state.as_str(), status.node_groups.is_empty()) {
            ("Initializing", _) => Err(StatusError::Initializing),
            ("", true) => {
                Err(StatusError::Unreadable("it has neither a state nor node groups".into()))
            }
            _ => Ok(status),
        }
    }

    fn of_yaml(text: &str) -> Result<Self, String> {
        let source = SourceFile { name: "status".into(), text: text.into() };
        let document = documents(&source).map_err(|it| it.summary())?.pop().ok_or("it is empty")?;
        Self::deserialize(document.1).map_err(|it| it.to_string())
    }

    fn of_the_old_layout(text: &str) -> Self {
        let mut lines = text.lines().map(str::trim);
        let mut status = Self { time: lines.next().unwrap_or_default().into(), ..Self::default() };
        for line in lines {
            let (key, rest) =
                line.split_once(':').map_or((line, ""), |(key, rest)| (key, rest.trim()));
            let word = || rest.split(' ').next().unwrap_or_default().to_owned();
            let number = |name: &str| {
                let mut fields = rest.split([' ', '(', ')', ',']);
                fields.find_map(|it| it.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
            };
            let group = status.node_groups.last_mut().unwrap_or(&mut status.cluster_wide);
            match key {
                "Initializing" => status.state = key.into(),
                "Cluster-wide" => status.state = "Running".into(),
                "Name" => {
                    status.node_groups.push(NodeGroup { name: rest.into(), ..NodeGroup::default() })
                }
                "ScaleUp" => group.scale_up.status = word(),
                "Health" => {
                    group.health = Health {
                        status: word(),
                        node_counts: NodeCounts {
                            registered: Registered { total: number("registered").unwrap_or(0) },
                        },
                        cloud_provider_target: number("cloudProviderTarget").unwrap_or(0),
                        min_size: number("minSize"),
                        max_size: number("maxSize"),
                        last_probe_time: None,
                    }
                }
                _ => {}
            }
        }
        status
    }

    /// Go writes it as `2026-12-25 10:00:00.5 +0000 UTC`.
    pub fn written(&self) -> Option<Time> {
        let [date, time, offset, ..] = self.time.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (hours, minutes) = offset.split_at_checked(3)?;
        format!("{date}T{time}{hours}:{minutes}").parse().ok()
    }

    /// Why it takes no node at all now.
    pub(super) fn standstill(&self) -> Option<&'static str> {
        let NodeGroup { health, scale_down, .. } = &self.cluster_wide;
        if health.status == "Unhealthy" {
            Some("Cluster Autoscaler finds the cluster unhealthy, and so does nothing")
        } else {
            (health.last_probe_time.is_some() && scale_down.last_probe_time.is_none())
                .then_some("Cluster Autoscaler has never looked for nodes to remove, so its scale-down may be off")
        }
    }
}

impl NodeGroup {
    /// Its name without the URL or the kind and namespace that some providers put first.
    pub(super) fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn registered(&self) -> u32 {
        self.health.node_counts.registered.total
    }

    pub(super) fn why_it_cannot_grow(&self) -> Option<&'static str> {
        let Health { status, cloud_provider_target, max_size, .. } = &self.health;
        if max_size.is_some_and(|most| *cloud_provider_target >= most) {
            Some("it is at its maximum size")
        } else {
            (status == "Unhealthy" || self.scale_up.status == "Backoff")
                .then_some("Cluster Autoscaler has failed to add nodes to it")
        }
    }
}
