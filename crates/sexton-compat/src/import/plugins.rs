//! descheduler's plugins that go by a pod's own state, each as the rules that its arguments come to.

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

/// The types of the conditions that Kubernetes itself gives a pod.
const CONDITIONS: [&str; 6] = [
    "PodScheduled",
    "PodReadyToStartContainers",
    "Initialized",
    "ContainersReady",
    "Ready",
    "DisruptionTarget",
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Effect {
    #[default]
    Removes,
    Moves,
    EmptiesNodes,
}

/// What one plugin selects, before the evictor has its say.
#[derive(Default)]
pub(super) struct Plugin {
    pub(super) rules: Vec<Value>,
    pub(super) effect: Effect,
    /// descheduler does not look for room before it evicts, unless `nodeFit` is set.
    pub(super) may_leave_pending: bool,
    /// Its own limit on a run.
    pub(super) cap: Option<usize>,
    /// What its policy does otherwise.
    pub(super) changes: Vec<String>,
    pub(super) order: Option<&'static str>,
    pub(super) clauses: Vec<String>,
    pub(super) exclude_owner_kinds: Vec<String>,
    /// It asks by name for an owner whose pods may run once.
    pub(super) asks_for_jobs: bool,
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
    pub(super) fn pod_life_time(args: &mut Fields) -> Result<Self, Fault> {
        let with_init = args.or_default("includingInitContainers")?;
        // descheduler wants more than that many whole seconds.
        let age =
            args.take::<u32>("maxPodLifeTimeSeconds")?.map(|it| seconds(it.saturating_add(1)));
        let mut plugin = Self {
            rules: vec![json!({"name": "lifetime", "olderThan": age})],
            order: Some("OldestFirst"),
            ..Self::default()
        };
        if args.or_default("includingEphemeralContainers")? {
            plugin.changes.push(
                "includingEphemeralContainers is not carried over: their states are not looked at"
                    .into(),
            );
        }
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
        let (mut exact, mut timed, mut is_timed, mut is_unnamed) =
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
            let wait = filter.take("minTimeSinceLastTransitionSeconds")?.map(seconds);
            exact.push(cel::all(&tests).or(wait.as_ref().map(|_| "true".into())).ok_or_else(
                || filter.fault("type", "descheduler needs it, or status, reason or a time"),
            )?);
            // A rule's entry needs a type or a reason, and a status or a reason.
            let kinds = if kind.is_some() || reason.is_some() {
                vec![kind.as_deref()]
            } else {
                CONDITIONS.map(Some).into()
            };
            let statuses = match status.as_deref() {
                None if reason.is_some() => vec![None],
                own => ["True", "False", "Unknown"]
                    .map(Some)
                    .into_iter()
                    .filter(|it| own.is_none() || own == *it)
                    .collect(),
            };
            for kind in &kinds {
                timed.extend(statuses.iter().map(
                    |status| json!({"type": kind, "status": status, "reason": reason, "for": wait}),
                ));
            }
            (is_timed, is_unnamed) = (is_timed || wait.is_some(), is_unnamed || kinds.len() > 1);
            self.obstacles.extend(filter.rest(1));
        }
        self.clauses.extend(
            (!exact.is_empty())
                .then(|| format!("pod.status.conditions.exists(c, {})", exact.join(" || "))),
        );
        self.obstacles.extend(
            (is_timed && timed.is_empty()).then(|| "a status that no condition has".into()),
        );
        self.changes.extend((is_timed && is_unnamed).then(|| {
            "a condition with no type and no reason is looked for only among Kubernetes' own".into()
        }));
        self.rules[0]["conditions"] = json!(is_timed.then_some(timed));
        Ok(())
    }

    pub(super) fn failed_pods(args: &mut Fields) -> Result<Self, Fault> {
        let with_init = args.or_default("includingInitContainers")?;
        let age = seconds(args.take("minPodLifetimeSeconds")?.unwrap_or(3600));
        let reasons = words(args, "reasons")?;
        let has_reason =
            cel::any(&[cel::pod_reason(&reasons), cel::container_reason(with_init, &reasons)]);
        Ok(Self {
            rules: vec![json!({"name": "failed", "phases": ["Failed"], "olderThan": age})],
            clauses: (!reasons.is_empty())
                .then_some(has_reason)
                .into_iter()
                .chain(exit_codes(args, with_init)?)
                .collect(),
            exclude_owner_kinds: words(args, "excludeOwnerKinds")?,
            ..Self::default()
        })
    }

    pub(super) fn too_many_restarts(args: &mut Fields) -> Result<Self, Fault> {
        let with_init = args.or_default("includingInitContainers")?;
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
            rules: vec![
                json!({"name": "restarts", "restarts": {"atLeast": threshold, "sumOf": containers}}),
            ],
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
        for rule in &mut self.rules {
            rule["sinceStart"] = json!(evictor.since_start.map(|it| it.to_string()));
            rule["expression"] = cel::all(&[&self.clauses[..], &evictor.clauses].concat()).into();
        }
        let moves = self.effect == Effect::Moves;
        let mut allow = evictor.allow.clone();
        allow.extend(
            (evictor.node_fit == Some(false) && (!moves || self.may_leave_pending))
                .then_some("NoRoom"),
        );
        allow.extend(self.asks_for_jobs.then_some("ActiveJob"));
        let scope = json!({
            "namespaces": included,
            "excludeNamespaces": excluded,
            "namespaceSelector": evictor.namespace_selector,
            "selector": evictor.selector.clone().and(args.or_default("labelSelector")?),
            "excludeOwnerKinds": ([evictor.exclude_owner_kinds.clone(), self.exclude_owner_kinds].concat()),
            "excludePodsWith": pods_with,
            "readyNodesOnly": true,
            "minReplicas": evictor.min_replicas,
            "withPodDisruptionBudgetOnly": evictor.with_a_pdb_only.then_some(true),
        });
        Ok(
            json!({"scope": scope, "rules": self.rules, "order": self.order.as_slice(), "maxUnavailable": (!moves).then_some("100%"), "allow": allow}),
        )
    }
}
