//! descheduler's DefaultEvictor: which pods every plugin of a profile must leave alone.

use serde_json::Value;
use sexton_core::text::shorten;
use sexton_core::time::Duration;

use super::Importer;
use crate::cel;
use crate::fields::{Fault, Fields};
use crate::selector::Selector;

const CRITICAL_PRIORITY: i64 = 2_000_000_000;
const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
/// Each protection that is on by default, with the older key that switches it off.
const DEFAULTS: [(&str, &str); 4] = [
    ("PodsWithLocalStorage", "evictLocalStoragePods"),
    ("DaemonSetPods", "evictDaemonSetPods"),
    ("SystemCriticalPods", "evictSystemCriticalPods"),
    ("FailedBarePods", "evictFailedBarePods"),
];
const EXTRAS: [(&str, &str); 2] =
    [("PodsWithPVC", "ignorePvcPods"), ("PodsWithoutPDB", "ignorePodsWithoutPDB")];

/// Its part of each policy.
#[derive(Clone, Default)]
pub(super) struct Evictor {
    pub(super) selector: Selector,
    pub(super) namespace_selector: Selector,
    pub(super) exclude_owner_kinds: Vec<String>,
    pub(super) exclude_pods_with: Vec<&'static str>,
    pub(super) allow: Vec<&'static str>,
    pub(super) since_start: Option<Duration>,
    pub(super) clauses: Vec<String>,
    pub(super) node_fit: Option<bool>,
    pub(super) min_replicas: Option<u32>,
    pub(super) with_a_pdb_only: bool,
    /// What it has that Sexton cannot narrow a policy by.
    pub(super) obstacles: Vec<String>,
}

/// Those that are on.
fn protections(args: &mut Fields) -> Result<Vec<String>, Fault> {
    let lifted: Vec<String> = args.or_default("podProtections.defaultDisabled")?;
    let mut on: Vec<String> = args.or_default("podProtections.extraEnabled")?;
    let has_lists = !(lifted.is_empty() && on.is_empty());
    for (is_default, (name, key)) in
        DEFAULTS.map(|it| (true, it)).into_iter().chain(EXTRAS.map(|it| (false, it)))
    {
        let is_set: bool = args.or_default(key)?;
        if is_set && has_lists {
            return Err(args.fault(key, "descheduler refuses it beside podProtections"));
        }
        on.extend(
            (is_default != is_set && !lifted.iter().any(|it| it == name)).then(|| name.into()),
        );
    }
    Ok(on)
}

impl Importer<'_> {
    pub(super) fn evictor(&mut self, mut args: Fields) -> Result<Evictor, Fault> {
        let mut evictor = Evictor {
            selector: args.or_default("labelSelector")?,
            namespace_selector: args.or_default("namespaceLabelSelector")?,
            since_start: args.duration("minPodAge")?,
            allow: vec!["SystemCritical", "LastReplica"],
            ..Evictor::default()
        };
        let (on, threshold) = (protections(&mut args)?, self.priority_threshold(&mut args)?);
        for name in &on {
            match (name.as_str(), &threshold) {
                ("PodsWithLocalStorage", _) => evictor.exclude_pods_with.push("LocalStorage"),
                ("PodsWithPVC", _) => evictor.exclude_pods_with.push("PersistentVolumeClaim"),
                ("PodsWithResourceClaims", _) => evictor.exclude_pods_with.push("ResourceClaim"),
                ("PodsWithoutPDB", _) => evictor.with_a_pdb_only = true,
                ("DaemonSetPods", _) => evictor.exclude_owner_kinds.push("DaemonSet".into()),
                ("FailedBarePods", _) => evictor.exclude_owner_kinds.push("None".into()),
                ("SystemCriticalPods", Ok(limit)) => {
                    evictor.clauses.push(format!("pod.spec.priority < {limit}"))
                }
                ("SystemCriticalPods", Err(class)) => {
                    evictor
                        .obstacles
                        .push(format!("the PriorityClass {class}, which was not given"));
                }
                (other, _) => evictor.obstacles.push(shorten(other)),
            }
        }
        if !on.iter().any(|it| it == "DaemonSetPods") {
            evictor.allow.push("DaemonSet");
        }
        if !on.iter().any(|it| it == "PodsWithLocalStorage") {
            evictor.allow.push("LocalData");
        }
        if !on.iter().any(|it| it == "FailedBarePods") {
            evictor.clauses.push(
                "(size(pod.metadata.ownerReferences) > 0 || pod.status.phase == 'Failed')".into(),
            );
        }
        if args.take::<String>("noEvictionPolicy")?.is_some_and(|it| it == "Mandatory") {
            evictor.clauses.push(format!("!{}", cel::has_key("annotations", PREFER_NO_EVICTION)));
        }
        if args
            .take::<Value>("podProtections.config.PodsWithPVC.protectedStorageClasses")?
            .is_some()
        {
            self.warn(
                "protectedStorageClasses is not carried over: every pod with a claim is left alone",
            );
        }
        evictor.node_fit = args.take("nodeFit")?;
        if !args.or_default::<String>("nodeSelector")?.is_empty() && evictor.node_fit == Some(true)
        {
            self.warn("DefaultEvictor.nodeSelector is not carried over: a pod may move to any node that the scheduler would choose");
        }
        evictor.min_replicas = args.take("minReplicas")?.filter(|it| *it > 1);
        evictor.obstacles.extend(args.rest(2));
        Ok(evictor)
    }

    /// The inner `Err` is the name of a class whose value is not known.
    fn priority_threshold(&self, args: &mut Fields) -> Result<Result<i64, String>, Fault> {
        let (value, name) = (
            args.take::<i64>("priorityThreshold.value")?,
            args.or_default::<String>("priorityThreshold.name")?,
        );
        let class = || {
            self.all.iter().find(|it| it.kind() == "PriorityClass" && it.name() == name)?.value["value"].as_i64()
        };
        let is_plain =
            ["", "system-cluster-critical", "system-node-critical"].contains(&name.as_str());
        let threshold = value.or(is_plain.then_some(CRITICAL_PRIORITY)).or_else(class);
        Ok(threshold.map(|it| it.min(CRITICAL_PRIORITY)).ok_or(shorten(&name)))
    }
}
