//! What can be launched: a webhook's list, and the annotations on Cluster API's groups.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use sexton_core::model::{Resources, Taint};
use sexton_core::node::{Growth, OFFERING_LABEL, Offering, Shape};
use sexton_core::price::Price;
use sexton_core::text::{Text, shorten};

use super::LeanMeta;
use crate::resource::is_label_pair;

const MOST_OFFERINGS: usize = 2000;
/// Each launch is recorded with its shape.
const MOST_SHAPE_BYTES: usize = 2500;
/// The kubelet's.
const DEFAULT_PODS: &str = "110";
const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io/";
pub(super) const PRICE: &str = "sexton.dev/price";

/// Why a webhook's list of offerings cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OfferingsError {
    #[error("the answer is not an object with a list of `offerings`: {0}")]
    Unreadable(String),
    #[error("it lists {0} offerings, and the limit is {MOST_OFFERINGS}")]
    TooMany(usize),
    #[error("the offering {name:?}: {why}")]
    Invalid { name: String, why: String },
}

#[derive(Deserialize)]
struct List {
    offerings: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: Text,
    allocatable: BTreeMap<Text, Value>,
    labels: Option<BTreeMap<Text, Text>>,
    taints: Option<Vec<Taint>>,
    #[serde(default)]
    price: Value,
    available: Option<u32>,
}

pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Reads a webhook's answer. One offering that is wrong spoils the list, so that it is seen.
pub fn decode_offerings(json: &[u8]) -> Result<Vec<Offering>, OfferingsError> {
    let List { offerings } = serde_json::from_slice(json)
        .map_err(|it| OfferingsError::Unreadable(shorten(&it.to_string())))?;
    if offerings.len() > MOST_OFFERINGS {
        return Err(OfferingsError::TooMany(offerings.len()));
    }
    let mut names = BTreeSet::new();
    let offerings = offerings.into_iter().map(|listed| {
        let name = shorten(&listed.name);
        let offering = if names.insert(listed.name.clone()) {
            offering(listed)
        } else {
            Err("it is listed twice".into())
        };
        offering.map_err(|why| OfferingsError::Invalid { name, why })
    });
    offerings.collect()
}

fn offering(
    Listed { name, allocatable, labels, taints, price, available }: Listed,
) -> Result<Offering, String> {
    if name.is_empty() || !is_label_pair(OFFERING_LABEL, &name) {
        return Err("its name is not a label value".into());
    }
    let mut labels = labels.unwrap_or_default();
    labels.entry("kubernetes.io/os".into()).or_insert("linux".into());
    labels.insert(OFFERING_LABEL.into(), name.clone());
    let amounts = allocatable.iter().map(|(name, amount)| (name.clone(), plain(amount)));
    let shape = shape(amounts.collect(), labels, taints.unwrap_or_default())?;
    if let Some(missing) = ["cpu", "memory"].into_iter().find(|it| shape.allocatable.get(it) == 0) {
        return Err(format!("it has no allocatable {missing}"));
    }
    let price = (!price.is_null()).then(|| plain(&price).parse::<Price>()).transpose();
    Ok(Offering { name, shape, price: price.map_err(|it| it.to_string())?, available })
}

pub(super) fn shape(
    mut amounts: BTreeMap<Text, String>,
    mut labels: BTreeMap<Text, Text>,
    taints: Vec<Taint>,
) -> Result<Shape, String> {
    labels.remove("kubernetes.io/hostname");
    let pairs = labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let mut pairs = pairs.chain(taints.iter().map(|it| (it.key.as_str(), it.value.as_str())));
    if let Some((key, value)) = pairs.find(|(key, value)| !is_label_pair(key, value)) {
        return Err(format!(
            "{:?} is not a valid label or taint",
            shorten(&format!("{key}={value}"))
        ));
    }
    amounts.entry("pods".into()).or_insert(DEFAULT_PODS.into());
    let allocatable = Resources::parse(amounts.iter().map(|(name, it)| (name, it.trim())));
    let shape = Shape {
        allocatable: allocatable.map_err(|it| it.to_string())?,
        labels: labels.into(),
        taints,
    };
    if serde_json::json!(shape).to_string().len() > MOST_SHAPE_BYTES {
        return Err(format!(
            "its resources, labels and taints take more than {MOST_SHAPE_BYTES} bytes"
        ));
    }
    Ok(shape)
}

pub(super) fn price(metadata: &LeanMeta) -> Option<Price> {
    metadata.annotation(PRICE)?.parse().ok()
}

/// `None` unless the group has a maximum size, and so has opted in.
pub(super) fn growth(metadata: &LeanMeta, taints: Vec<Taint>) -> Option<Result<Growth, Text>> {
    let most = metadata.annotation(MAX_SIZE)?.trim().parse();
    let read = || {
        let most = most.map_err(|_| "its maximum size is not a number".to_owned())?;
        let price = metadata.annotation(PRICE).map(str::parse::<Price>).transpose();
        price.map_err(|error| format!("{PRICE}: {error}"))?;
        Ok(Growth { most, shape: stated_shape(metadata, taints)? })
    };
    Some(read().map_err(|why: String| why.into()))
}

fn stated_shape(metadata: &LeanMeta, of_the_template: Vec<Taint>) -> Result<Shape, String> {
    let get = |name: &str| metadata.annotation(&format!("{CAPACITY}{name}")).map(str::trim);
    let names = [
        ("cpu", "cpu"),
        ("memory", "memory"),
        ("ephemeral-disk", "ephemeral-storage"),
        ("maxPods", "pods"),
    ];
    let amounts = names.into_iter().chain(get("gpu-type").map(|name| ("gpu-count", name)));
    let amounts = amounts.filter_map(|(key, name)| Some((name.into(), get(key)?.into())));
    let entries = |name| {
        get(name)
            .into_iter()
            .flat_map(|it| it.split(','))
            .map(str::trim)
            .filter(|it| !it.is_empty())
    };
    let labels = entries("labels").map(|entry| {
        let pair = entry.split_once('=').map(|(key, value)| (key.into(), value.into()));
        pair.ok_or_else(|| format!("the label {:?} is not key=value", shorten(entry)))
    });
    let taints = entries("taints").map(|entry| {
        let taint = entry.rsplit_once(':').and_then(|(pair, effect)| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let effect = serde_json::from_value(effect.into()).ok()?;
            Some(Taint { key: key.into(), value: value.into(), effect })
        });
        taint.ok_or_else(|| format!("the taint {:?} is not key=value:Effect", shorten(entry)))
    });
    let mut taints: Vec<_> = taints.collect::<Result<_, _>>()?;
    taints.retain(|it| !of_the_template.contains(it));
    taints.extend(of_the_template);
    shape(amounts.collect(), labels.collect::<Result<_, _>>()?, taints)
}
