//! descheduler's plugins, each as the rules that its arguments come to.

use super::evictor::Evictor;
use crate::cel;
use crate::fields::{Fault, Fields};
use serde_json::{Value, json};
use sexton_core::text::shorten;
use sexton_core::time::Duration;

/// The `states` that PodLifeTime takes.
const STATES: &str = "Pending Running Succeeded Failed Unknown NodeAffinity NodeLost Shutdown UnexpectedAdmissionError \
    PodInitializing ContainerCreating ImagePullBackOff CrashLoopBackOff CreateContainerConfigError ErrImagePull \
    CreateContainerError InvalidImageName OOMKilled Error Completed DeadlineExceeded Evicted ContainerCannotRun StartError";
/// The owners whose pods are always started again.
const OWNERS_OF_SERVICES: [&str; 4] =
    ["ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet"];

/// What one plugin selects, before the evictor has its say.
#[derive(Default)]
pub(super) struct Plugin {
    pub(super) rule: Value,
    pub(super) order: Option<&'static str>,
    pub(super) clauses: Vec<String>,
    pub(super) exclude_owner_kinds: Vec<String>,
    /// It asks by name for an owner whose pods may run once.
    asks_for_jobs: bool,
    /// What it has that Sexton cannot narrow a policy by.
    pub(super) obstacles: Vec<String>,
}

pub(super) fn seconds(count: u32) -> String {
    Duration::seconds(count.into()).to_string()
}

pub(super) fn words(args: &mut Fields, key: &str) -> Result<Vec<String>, Fault> {
    let words: Vec<String> = args.or_default(key)?;
    if words.contains(&String::new()) {
        Err(args.fault(key, "an entry is empty"))
    } else {
        Ok(words)
    }
}

fn states(args: &mut Fields, known: &str) -> Result<Vec<String>, Fault> {
    let states = words(args, "states")?;
    match states.iter().find(|it| !known.split(' ').any(|known| known == *it)) {
        Some(other) => {
            Err(args.fault("states", format!("descheduler refuses {:?}", shorten(other))))
        }
        None => Ok(states),
    }
}

/// What a key includes, and what it excludes.
pub(super) fn either(args: &mut Fields, key: &str) -> Result<[Vec<String>; 2], Fault> {
    let lists = [words(args, &format!("{key}.include"))?, words(args, &format!("{key}.exclude"))?];
    if lists.iter().any(Vec::is_empty) {
        Ok(lists)
    } else {
        Err(args.fault(key, "descheduler refuses include beside exclude"))
    }
}

fn exit_codes(args: &mut Fields, with_init: bool) -> Result<Option<String>, Fault> {
    let codes: Vec<i32> = args.or_default("exitCodes")?;
    let test = format!("has(c.state.terminated) && c.state.terminated.exitCode in {codes:?}");
    Ok((!codes.is_empty()).then(|| cel::any_container(with_init, &test)))
}

impl Plugin {
    pub(super) fn pod_life_time(args: &mut Fields, with_init: bool) -> Result<Self, Fault> {
        // descheduler wants more than that many whole seconds.
        let age =
            args.take::<u32>("maxPodLifeTimeSeconds")?.map(|it| seconds(it.saturating_add(1)));
        let mut plugin = Self {
            rule: json!({"name": "lifetime", "olderThan": age}),
            order: Some("OldestFirst"),
            ..Self::default()
        };
        let states = states(args, STATES)?;
        if !states.is_empty() {
            let phase = format!("pod.status.phase in {}", cel::list(&states));
            plugin.clauses.push(cel::any(&[
                phase,
                cel::pod_reason(&states),
                cel::container_reason(with_init, &states),
            ]));
        }
        plugin.clauses.extend(exit_codes(args, with_init)?);
        plugin.conditions(args.or_default("conditions")?)?;
        if age.is_none() && plugin.clauses.is_empty() {
            return Err(args.fault(
                "maxPodLifeTimeSeconds",
                "descheduler needs it, or states, conditions or exitCodes",
            ));
        }
        let [included, excluded] = either(args, "ownerKinds")?;
        plugin.exclude_owner_kinds = excluded;
        plugin.asks_for_jobs = included.iter().any(|it| !OWNERS_OF_SERVICES.contains(&it.as_str()));
        let is_included =
            format!("pod.metadata.ownerReferences.exists(o, o.kind in {})", cel::list(&included));
        plugin.clauses.extend((!included.is_empty()).then_some(is_included));
        Ok(plugin)
    }

    fn conditions(&mut self, filters: Vec<Value>) -> Result<(), Fault> {
        let (mut exact, mut timed, mut is_timed, mut lacks_a_type) =
            (Vec::new(), Vec::new(), false, false);
        for filter in filters {
            let mut filter = Fields::new(filter, "conditions[]");
            let mut word =
                |key| filter.take::<String>(key).map(|it| it.filter(|it| !it.is_empty()));
            let (kind, status, reason) = (word("type")?, word("status")?, word("reason")?);
            let tests =
                [("c.type", &kind), ("c.status", &status), ("c.?reason.orValue('')", &reason)];
            let tests: Vec<_> = tests
                .iter()
                .filter_map(|(own, it)| Some(format!("{own} == {}", cel::text(it.as_ref()?))))
                .collect();
            exact.push(cel::all(&tests).ok_or_else(|| {
                filter.fault("type", "descheduler needs it, or status or reason")
            })?);
            let wait = filter.take("minTimeSinceLastTransitionSeconds")?.map(seconds);
            let statuses = ["True", "False", "Unknown"]
                .into_iter()
                .filter(|it| status.as_ref().is_none_or(|own| own == it));
            timed.extend(statuses.map(
                |status| json!({"type": kind, "status": status, "reason": reason, "for": wait}),
            ));
            (is_timed, lacks_a_type) = (is_timed || wait.is_some(), lacks_a_type || kind.is_none());
            self.obstacles.extend(filter.rest(1));
        }
        self.clauses.extend(
            (!exact.is_empty())
                .then(|| format!("pod.status.conditions.exists(c, {})", exact.join(" || "))),
        );
        self.obstacles.extend(
            (is_timed && (lacks_a_type || timed.is_empty()))
                .then(|| "a time on conditions that have no type".into()),
        );
        self.rule["conditions"] = json!(is_timed.then_some(timed));
        Ok(())
    }

    pub(super) fn failed_pods(args: &mut Fields, with_init: bool) -> Result<Self, Fault> {
        let age = seconds(args.take("minPodLifetimeSeconds")?.unwrap_or(3600));
        let reasons = words(args, "reasons")?;
        let has_reason =
            cel::any(&[cel::pod_reason(&reasons), cel::container_reason(with_init, &reasons)]);
        Ok(Self {
            rule: json!({"name": "failed", "phases": ["Failed"], "olderThan": age}),
            clauses: (!reasons.is_empty())
                .then_some(has_reason)
                .into_iter()
                .chain(exit_codes(args, with_init)?)
                .collect(),
            exclude_owner_kinds: words(args, "excludeOwnerKinds")?,
            ..Self::default()
        })
    }

    pub(super) fn too_many_restarts(args: &mut Fields, with_init: bool) -> Result<Self, Fault> {
        let threshold = args.take::<u32>("podRestartThreshold")?.filter(|it| *it > 0);
        let threshold = threshold
            .ok_or_else(|| args.fault("podRestartThreshold", "descheduler needs 1 or more"))?;
        let containers = if with_init { "AllContainers" } else { "AppContainers" };
        let states = states(args, "Running CrashLoopBackOff")?;
        let phase = format!("pod.status.phase in {}", cel::list(&states));
        let is_in_a_state = cel::any(&[
            phase,
            cel::any_container(with_init, &cel::container_is("waiting", &states)),
        ]);
        Ok(Self {
            rule: json!({"name": "restarts", "restarts": {"atLeast": threshold, "sumOf": containers}}),
            order: Some("MostRestarts"),
            clauses: (!states.is_empty()).then_some(is_in_a_state).into_iter().collect(),
            ..Self::default()
        })
    }

    pub(super) fn spec(
        mut self,
        evictor: &Evictor,
        [included, excluded]: [Vec<String>; 2],
        args: &mut Fields,
    ) -> Result<Value, Fault> {
        let mut pods_with = evictor.exclude_pods_with.clone();
        // descheduler goes by every owner, and Sexton knows only the kind of the controlling one.
        pods_with.extend((!self.exclude_owner_kinds.is_empty()).then_some("OtherOwner"));
        self.exclude_owner_kinds.retain(|it| !evictor.exclude_owner_kinds.contains(it));
        self.rule["sinceStart"] = json!(evictor.since_start.map(|it| it.to_string()));
        self.rule["expression"] =
            cel::all(&[self.clauses, evictor.clauses.clone()].concat()).into();
        let mut allow = evictor.allow.clone();
        allow.extend(self.asks_for_jobs.then_some("ActiveJob"));
        let scope = json!({
            "namespaces": included,
            "excludeNamespaces": excluded,
            "namespaceSelector": evictor.namespace_selector,
            "selector": evictor.selector.clone().and(args.or_default("labelSelector")?),
            "excludeOwnerKinds": ([evictor.exclude_owner_kinds.clone(), self.exclude_owner_kinds].concat()),
            "excludePodsWith": pods_with,
            "readyNodesOnly": true,
        });
        Ok(
            json!({"scope": scope, "rules": [self.rule], "order": self.order.as_slice(), "maxUnavailable": "100%", "allow": allow}),
        )
    }
}
