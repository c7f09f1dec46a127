//! An imported DeschedulerPolicy beside a model of the original, which reads the pods' JSON.

use std::collections::BTreeSet;

use fastrand::Rng;
use fixtures::objects::{ago, merge, noon, pdb, pod, replicas};
use fixtures::world::World;
use serde_json::{Value, json};

use super::crowd::{self, PHASES, REASONS, age, items, pick, some, statuses};
use super::descheduler_policy;
use crate::support::command::offline;
use crate::support::import::{import, import_nothing, live_policies};

const RESTARTS: &str = "RemovePodsHavingTooManyRestarts";

/// Each of the fields with a chance of one in `odds`.
fn sample(rng: &mut Rng, odds: u8, fields: &Value) -> Value {
    fields.as_object().unwrap().clone().into_iter().filter(|_| rng.u8(..odds) == 0).collect()
}

fn plugin(rng: &mut Rng) -> (&'static str, Value) {
    let (seconds, kinds) = (rng.u32(..3) * 3600, some(rng, &["Job", "StatefulSet"]));
    let states = [some(rng, &PHASES), some(rng, &REASONS[1..])].concat();
    let condition = json!({"type": "Ready", "status": "False", "minTimeSinceLastTransitionSeconds": rng.bool().then_some(3600)});
    let (name, mut args, optional) = match rng.u8(..3) {
        0 => (
            "PodLifeTime",
            json!({"maxPodLifeTimeSeconds": seconds}),
            json!({"states": states, "exitCodes": [1], "conditions": [condition], "ownerKinds": {pick(rng, &["include", "exclude"]): kinds}}),
        ),
        1 => (
            "RemoveFailedPods",
            json!({}),
            json!({"minPodLifetimeSeconds": seconds, "reasons": some(rng, &REASONS), "exitCodes": [1, 2], "excludeOwnerKinds": kinds}),
        ),
        _ => (
            RESTARTS,
            json!({"podRestartThreshold": rng.u8(1..6)}),
            json!({"states": some(rng, &["Running", "CrashLoopBackOff"])}),
        ),
    };
    let common = json!({
        "includingInitContainers": true,
        "namespaces": {pick(rng, &["include", "exclude"]): ["kube-system"]},
        "labelSelector": {"matchLabels": {"tier": "web"}},
    });
    merge(&mut args, sample(rng, 3, &optional));
    merge(&mut args, sample(rng, 4, &common));
    (name, args)
}

fn evictor(rng: &mut Rng) -> Value {
    let fields = json!({
        "evictLocalStoragePods": true, "evictDaemonSetPods": true, "evictSystemCriticalPods": true, "evictFailedBarePods": true,
        "ignorePvcPods": true, "minPodAge": "1h", "priorityThreshold": {"value": 1000},
    });
    sample(rng, 3, &fields)
}

fn has(list: &Value, word: &Value) -> bool {
    items(list).any(|it| it == word)
}

fn is_owned_by(pod: &Value, kinds: &Value) -> bool {
    items(&pod["metadata"]["ownerReferences"]).any(|it| has(kinds, &it["kind"]))
}

fn is_evictable(evictor: &Value, pod: &Value) -> bool {
    let is_on = |key: &str| evictor[key] == true;
    let mounts = |kind: &str| items(&pod["spec"]["volumes"]).any(|it| it[kind].is_object());
    let threshold = evictor["priorityThreshold"]["value"].as_i64().unwrap_or(2_000_000_000);
    [
        pod["metadata"]["ownerReferences"].is_array()
            || is_on("evictFailedBarePods") && pod["status"]["phase"] == "Failed",
        is_on("evictDaemonSetPods") || !is_owned_by(pod, &json!(["DaemonSet"])),
        is_on("evictLocalStoragePods") || !(mounts("emptyDir") || mounts("hostPath")),
        is_on("evictSystemCriticalPods") || pod["spec"]["priority"].as_i64().unwrap() < threshold,
        !(is_on("ignorePvcPods") && mounts("persistentVolumeClaim")),
        evictor["minPodAge"].is_null() || age(&pod["status"]["startTime"]) >= Some(3600),
    ] == [true; 6]
}

fn matches(plugin: &str, args: &Value, pod: &Value) -> bool {
    let (metadata, status) = (&pod["metadata"], &pod["status"]);
    let containers = || statuses(pod, args["includingInitContainers"] == true);
    let in_state =
        |state: &str, key: &str, list| containers().any(|it| has(list, &it["state"][state][key]));
    let has_reason = |list| {
        has(list, &status["reason"])
            || in_state("waiting", "reason", list)
            || in_state("terminated", "reason", list)
    };
    let lived = age(&metadata["creationTimestamp"]);
    let is_failed = status["phase"] == "Failed"
        && lived >= args["minPodLifetimeSeconds"].as_i64().or(Some(3600));
    let holds = |(key, value): (&String, &_)| -> bool {
        let value: &Value = value;
        match key.as_str() {
            "maxPodLifeTimeSeconds" => lived > value.as_i64(),
            "states" if plugin == RESTARTS => {
                has(value, &status["phase"]) || in_state("waiting", "reason", &args[key])
            }
            "states" => has(value, &status["phase"]) || has_reason(&args[key]),
            "reasons" => has_reason(&args[key]),
            "exitCodes" => in_state("terminated", "exitCode", &args[key]),
            "conditions" => items(&status["conditions"]).any(|it| {
                it["status"] == "False"
                    && age(&it["lastTransitionTime"])
                        >= value[0]["minTimeSinceLastTransitionSeconds"].as_i64()
            }),
            "ownerKinds" if value["include"].is_array() => is_owned_by(pod, &value["include"]),
            "ownerKinds" => !is_owned_by(pod, &value["exclude"]),
            "excludeOwnerKinds" => !is_owned_by(pod, value),
            "podRestartThreshold" => {
                containers().map(|it| it["restartCount"].as_u64()).sum::<Option<u64>>()
                    >= value.as_u64()
            }
            "namespaces" => value["include"].is_array() == (metadata["namespace"] == "kube-system"),
            "labelSelector" => metadata["labels"]["tier"] == "web",
            _ => true,
        }
    };
    (plugin != "RemoveFailedPods" || is_failed) && args.as_object().unwrap().iter().all(holds)
}

#[test]
fn an_imported_plugin_removes_what_descheduler_would_and_no_more() {
    let mut removed_in_all = 0;
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let ((plugin, args), evictor, pods) =
            (plugin(&mut rng), evictor(&mut rng), crowd::pods(&mut rng));
        let mut policy = descheduler_policy(plugin, &args, &evictor);
        let nodes = if rng.bool() { json!(["a", "b"]) } else { json!(["a"]) };
        policy["nodeSelector"] = json!((nodes == json!(["a"])).then_some("pool in (a, broken)"));
        let removed = crowd::removed(&crowd::unprotected(&live_policies(&[policy.clone()])), &pods);

        let evicted = pods.iter().filter(|it| {
            has(&nodes, &it["spec"]["nodeName"])
                && is_evictable(&evictor, it)
                && matches(plugin, &args, it)
        });
        // Where kinds of owner are excluded, the policy spares every pod that has two owners.
        let excludes =
            args["excludeOwnerKinds"].is_array() || args["ownerKinds"]["exclude"].is_array();
        let evicted =
            evicted.filter(|it| !excludes || it["metadata"]["ownerReferences"][1].is_null());
        // Where they are included, only the controlling owner counts.
        let included = &args["ownerKinds"]["include"];
        let evicted = evicted.filter(|it| {
            included.is_null() || has(included, &it["metadata"]["ownerReferences"][0]["kind"])
        });
        assert_eq!(removed, crowd::names(evicted), "seed {seed}: {policy}");
        removed_in_all += removed.len();
    }
    assert!(removed_in_all > 300, "{removed_in_all}");
}

#[test]
fn a_protection_is_lifted_only_where_descheduler_lifts_its_counterpart_outright() {
    let storage = json!({"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}});
    for (owners, evictor, expected, lifted) in [
        (json!([]), json!({}), "", ""),
        (json!(["ReplicaSet"]), json!({"evictLocalStoragePods": false}), "", ""),
        (json!(["Workflow"]), json!({}), "build", "ActiveJob"),
        (json!([]), json!({"evictLocalStoragePods": true}), "data", "LocalData"),
        (json!([]), storage, "data", "LocalData"),
        (json!([]), json!({"nodeFit": false}), "nowhere", "NoRoom"),
    ] {
        let args = json!({"maxPodLifeTimeSeconds": 60, "ownerKinds": {"include": owners}});
        let ran = import(&descheduler_policy("PodLifeTime", &args, &evictor).to_string());
        let removed = crowd::removed(&ran.live(), &crowd::precious());
        assert_eq!(Vec::from_iter(removed).join(" "), expected, "{owners} {evictor}");
        for name in ["ActiveJob", "LocalData", "NoRoom"] {
            assert_eq!(ran.stderr.contains(&format!("({name})")), name != lifted, "{}", ran.stderr);
        }
    }
}

#[test]
fn a_plugin_that_cannot_be_narrowed_is_left_out_and_named() {
    let args = json!({"maxPodLifeTimeSeconds": 60});
    for (evictor, words) in [
        (json!({"nodeFit": true}), "without nodeFit"),
        (
            json!({"priorityThreshold": {"name": "high"}}),
            "the PriorityClass high, which was not given",
        ),
        (json!({"somethingNew": true}), "without DefaultEvictor.somethingNew"),
    ] {
        import_nothing(&descheduler_policy("PodLifeTime", &args, &evictor).to_string()).says(words);
    }
    let misspelt = json!({"maxPodLifeTimeSeconds": 60, "state": ["Pending"]});
    import_nothing(&descheduler_policy("PodLifeTime", &misspelt, &json!({})).to_string())
        .says("without PodLifeTime.state");
    import_nothing(&descheduler_policy("OurOwn", &json!({}), &json!({})).to_string())
        .says("OurOwn of the profile own is left out");
}

#[test]
fn its_least_cap_and_its_schedule_hold_for_all_of_its_policies_together() {
    let mut policy = descheduler_policy("RemoveFailedPods", &json!({}), &json!({}));
    let second = descheduler_policy(RESTARTS, &json!({"podRestartThreshold": 1}), &json!({}));
    policy["profiles"].as_array_mut().unwrap().push(second["profiles"][0].clone());
    merge(&mut policy, json!({"maxNoOfPodsToEvictTotal": 9, "maxNoOfPodsToEvictPerNode": 3}));
    let pod = json!({"containers": [{"name": "d", "image": "registry.example/descheduler:v0.36.0", "args": ["--dry-run"]}], "volumes": [{"configMap": {"name": "d"}}]});
    let spec = json!({"schedule": "0 3 * * *", "timeZone": "Europe/Oslo", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    let job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "d"}, "spec": spec});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "d"}, "data": {"policy.yaml": policy.to_string()}});
    let stale = import(&format!(
        "{job}\n---\n{}",
        map.to_string().replace(r#""name":"d""#, r#""name":"backup""#)
    ));
    assert_eq!(stale.says("no descheduler mounts").resources()[0]["spec"]["suspend"], true);
    let ran = import(&format!("{job}\n---\n{map}")).says("removes nothing today");
    let fields = ran
        .resources()
        .into_iter()
        .map(|it| json!(["maxPerRun", "schedule", "timeZone"].map(|key| &it["spec"][key])));
    assert_eq!(
        fields.collect::<Value>(),
        json!([[2, "0 3 * * *", "Europe/Oslo"], [1, "0 3 * * *", "Europe/Oslo"]])
    );
    let removed = crowd::removed(&ran.live(), &crowd::pods(&mut Rng::with_seed(1)));
    assert!((1..=3).contains(&removed.len()), "{removed:?}");
}

#[test]
fn what_evicts_nothing_in_descheduler_gives_no_policy() {
    let policy = |args| descheduler_policy("PodLifeTime", &args, &json!({}));
    let wild = policy(json!({"states": ["Failed"], "namespaces": {"include": ["team-*"]}}));
    import_nothing(&wild.to_string()).says("includes no namespace");
    let mut bare = descheduler_policy("RemoveFailedPods", &json!({}), &json!({}));
    bare["profiles"][0]["pluginConfig"] = json!([]);
    import_nothing(&bare.to_string()).says("has no pluginConfig");
    for (args, words) in [
        (json!({"states": ["Running", "Terminating"]}), r#"refuses "Terminating""#),
        (
            json!({"states": ["Failed"], "namespaces": {"include": ["a"], "exclude": ["b"]}}),
            "include beside exclude",
        ),
    ] {
        offline(&["import", "-"], policy(args).to_string()).fails(2, words);
    }
    let values = json!({"kind": "Deployment", "replicas": 0, "cmdOptions": {"dry-run": true}, "deschedulerPolicy": policy(json!({"states": ["Failed"]}))});
    assert_eq!(
        import(&values.to_string()).says("--dry-run").resources()[0]["spec"]["suspend"],
        true
    );
}

#[test]
fn a_condition_matches_on_whichever_fields_are_set() {
    let state = |name: &str, kind: &str, reason: &str, age: &str| {
        let condition = json!({"type": kind, "status": "False", "reason": reason, "lastTransitionTime": ago(age)});
        pod(name)
            .of(name)
            .with(json!({"spec": {"priority": 0}, "status": {"conditions": [condition]}}))
    };
    let pods = [
        state("done", "Ready", "PodCompleted", "2h"),
        state("gate", "example.com/Gate", "PodCompleted", "2h"),
        state("other", "Ready", "ContainersNotReady", "2h"),
        state("young", "Ready", "PodCompleted", "1m"),
    ];
    for (mut filter, expected) in [
        (json!({"reason": "PodCompleted", "status": "False"}), "done gate"),
        (json!({"reason": "PodCompleted"}), "done gate"),
        (json!({"reason": "PodCompleted", "status": "True"}), ""),
        (json!({"status": "False"}), "done other"),
        (json!({}), "done other"),
    ] {
        filter["minTimeSinceLastTransitionSeconds"] = 3600.into();
        let policy = descheduler_policy(
            "PodLifeTime",
            &json!({"kind": "PodLifeTimeArgs", "conditions": [filter]}),
            &json!({}),
        );
        assert_eq!(removed(&policy, pods.clone().map(Value::from)), expected, "{filter}");
    }
}

#[test]
fn the_evictors_least_replicas_and_its_need_of_a_pdb_narrow_the_scope() {
    let pods = [replicas("one", 1), replicas("two", 2), replicas("three", 3)].concat();
    let pods = pods.into_iter().map(|it| Value::from(it.with(json!({"spec": {"priority": 0}}))));
    let objects: Vec<_> = pods.chain([pdb("b", "two", 2)]).collect();
    for (evictor, expected) in [
        (json!({"minReplicas": 3}), "three-0 three-1 three-2"),
        (json!({"ignorePodsWithoutPDB": true}), "two-0 two-1"),
        (json!({"minReplicas": 3, "podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}), ""),
    ] {
        let policy =
            descheduler_policy("PodLifeTime", &json!({"maxPodLifeTimeSeconds": 60}), &evictor);
        assert_eq!(removed(&policy, objects.clone()), expected, "{evictor}");
    }
}

fn removed(policy: &Value, objects: impl IntoIterator<Item = Value>) -> String {
    let plan = World::new(&import(&policy.to_string()).live(), objects).plan(noon());
    let names = plan.decisions.iter().filter(|it| it.removes()).map(|it| it.pod.name.as_str());
    Vec::from_iter(names.collect::<BTreeSet<_>>()).join(" ")
}
