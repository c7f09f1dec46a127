//! Chart values as people keep them in git.

use serde_json::{Value, json};

use super::descheduler_policy;
use crate::support::command::offline;
use crate::support::import::{import, import_nothing};

const ALL_SEVEN: &str = "anti-affinity duplicates node-affinity restarts spread taints usage";

fn flux(chart: &str, version: &str, values: &Value) -> Value {
    let spec = json!({"chart": {"spec": {"chart": chart, "version": version}}, "values": values});
    json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "it"}, "spec": spec})
}

fn argo(chart: &str, helm: &Value) -> Value {
    let source = json!({"chart": chart, "targetRevision": "0.36.0", "helm": helm});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "it"}, "spec": {"source": source}})
}

fn stream(documents: &[Value]) -> String {
    documents.iter().map(Value::to_string).collect::<Vec<_>>().join("\n---\n")
}

fn rules(resources: &[Value]) -> String {
    let all = resources.iter().flat_map(|it| it["spec"]["rules"].as_array().unwrap());
    let mut names: Vec<_> = all.map(|it| it["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn every_tools_values_read_the_same_in_every_wrapper() {
    let profiles =
        descheduler_policy("RemoveFailedPods", &json!({}), &json!({}))["profiles"].take();
    for (chart, values) in [
        (
            "descheduler",
            json!({"schedule": "5 * * * *", "deschedulerPolicy": {"profiles": profiles}}),
        ),
        ("pod-reaper", json!({"reapers": {"old": {"max_duration": "1h"}}})),
        ("kured", json!({"configuration": {"rebootDays": ["su"], "startTime": "2am"}})),
        ("eraser", json!({"runtimeConfig": {"components": {"scanner": {"enabled": false}}}})),
    ] {
        let plain = import(&values.to_string()).resources();
        let metadata = json!({"name": "own"});
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"values.yaml": values.to_string()}});
        let mut indirect = flux(chart, "", &Value::Null);
        indirect["spec"]["valuesFrom"] = json!([{"kind": "ConfigMap", "name": "own"}]);
        let mut by_reference = flux(chart, "", &values);
        (by_reference["spec"]["chart"], by_reference["spec"]["chartRef"]) =
            (Value::Null, json!({"kind": "OCIRepository", "name": "own"}));
        let repository = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "OCIRepository", "metadata": metadata, "spec": {"url": format!("oci://registry.example/{chart}")}});
        for documents in [
            vec![flux(chart, "", &values)],
            vec![indirect, config_map],
            vec![by_reference, repository],
            vec![argo(chart, &json!({"values": values.to_string()}))],
            vec![argo(chart, &json!({"values": "ignored: true", "valuesObject": values}))],
            vec![
                json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "spec": {"chart": chart, "valuesContent": values.to_string()}}),
            ],
            vec![json!({"global": {"a": "b"}, chart: values})],
            vec![flux("platform", "1.0.0", &json!({"an-alias": values}))],
        ] {
            assert_eq!(import(&stream(&documents)).resources(), plain, "{}", stream(&documents));
        }
    }
}

#[test]
fn values_are_laid_over_the_defaults_of_their_charts_version() {
    let off = json!({"deschedulerPolicy": {"strategies": {"RemoveDuplicates": {"enabled": false}, "LowNodeUtilization": null}}});
    let own = json!({"deschedulerPolicy": descheduler_policy("RemoveFailedPods", &json!({}), &json!({}))});
    for (version, values, expected) in [
        ("0.24.1", json!({}), "anti-affinity duplicates node-affinity taints usage"),
        ("0.25.1", off.clone(), "anti-affinity node-affinity restarts spread taints"),
        ("~0.29", json!({}), ALL_SEVEN),
        ("", off.clone(), "anti-affinity node-affinity taints"),
        ("0.31.0", off, ALL_SEVEN),
        ("0.36.0", own, "failed"),
        (">=0.20.0", json!({}), ALL_SEVEN),
    ] {
        assert_eq!(
            rules(&import(&flux("descheduler", version, &values).to_string()).resources()),
            expected,
            "{version} {values}"
        );
    }
    let spec = import("kind: Deployment\nresources:\n").says("default profile runs").resources()[0]
        ["spec"]
        .take();
    assert_eq!(
        (&spec["schedule"], &spec["scope"]["excludePodsWith"]),
        (&json!("@every 5m"), &json!(["PersistentVolumeClaim"]))
    );
    let parent = json!({"apiVersion": "v2", "name": "all", "dependencies": [{"name": "descheduler", "alias": "d", "version": "0.24.0"}]});
    assert!(
        !rules(&import(&stream(&[parent, json!({"d": {"schedule": "@hourly"}})])).resources())
            .contains("restarts")
    );
    let parameters = json!({"parameters": [{"name": "deschedulerPolicy.maxNoOfPodsToEvictTotal", "value": "3"}]});
    let capped = import(&argo("descheduler", &parameters).to_string()).resources();
    assert_eq!(
        (rules(&capped).as_str(), capped.iter().map(|it| &it["spec"]["maxPerRun"]).collect()),
        (ALL_SEVEN, vec![&json!(2), &json!(1)])
    );
}

#[test]
fn a_strategy_of_the_older_format_is_the_plugin_of_the_newer() {
    let namespaces = json!({"exclude": ["db"]});
    for (plugin, params, args) in [
        (
            "PodLifeTime",
            json!({"podLifeTime": {"maxPodLifeTimeSeconds": 60, "podStatusPhases": ["Pending"]}, "nodeFit": true, "namespaces": namespaces}),
            json!({"maxPodLifeTimeSeconds": 60, "states": ["Pending"], "namespaces": namespaces}),
        ),
        (
            "RemoveFailedPods",
            json!({"failedPods": {"reasons": ["Evicted"]}}),
            json!({"reasons": ["Evicted"]}),
        ),
        (
            "RemoveDuplicates",
            json!({"removeDuplicates": {"excludeOwnerKinds": ["Job"]}}),
            json!({"excludeOwnerKinds": ["Job"]}),
        ),
        (
            "RemovePodsViolatingTopologySpreadConstraint",
            json!({"includeSoftConstraints": true}),
            json!({"constraints": ["DoNotSchedule", "ScheduleAnyway"]}),
        ),
        (
            "LowNodeUtilization",
            json!({"nodeResourceUtilizationThresholds": {"thresholds": {"cpu": 1}, "targetThresholds": {"cpu": 9}}, "namespaces": namespaces}),
            json!({"thresholds": {"cpu": 1}, "targetThresholds": {"cpu": 9}, "evictableNamespaces": namespaces}),
        ),
    ] {
        let strategies = json!({plugin: {"enabled": true, "params": fixtures::yard::with(params, json!({"thresholdPriority": 100}))}});
        let older = json!({"apiVersion": "descheduler/v1alpha1", "kind": "DeschedulerPolicy", "ignorePvcPods": true, "strategies": strategies});
        let newer = descheduler_policy(
            plugin,
            &args,
            &json!({"ignorePvcPods": true, "priorityThreshold": {"value": 100}}),
        );
        let [older, newer] =
            [older, newer].map(|it| import(&it.to_string()).resources()[0]["spec"].take());
        assert_eq!(older, newer, "{plugin}");
    }
}

#[test]
fn values_that_cannot_all_be_seen_are_refused_and_so_is_kube_janitor() {
    let mut indirect = flux("descheduler", "0.36.0", &json!({}));
    indirect["spec"]["valuesFrom"] = json!([{"kind": "ConfigMap", "name": "more"}]);
    let janitor = json!({"rules": [{"id": "old", "resources": ["deployments"], "jmespath": "a", "ttl": "4d"}]});
    for (document, words) in [
        (indirect, "from the ConfigMap more, whose data was not given"),
        (argo("descheduler", &json!({"valueFiles": ["prod.yaml"]})), "from prod.yaml"),
        (argo("descheduler", &json!({"values": "a: ["})), "helm.values cannot be read"),
        (
            flux(
                "descheduler",
                "0.36.0",
                &json!({"deschedulerPolicy": {"nodeSelector": "{{ .Values.pool }}"}}),
            ),
            "it has a template",
        ),
        (flux("descheduler", "0.30.0", &json!({})), "cannot load the default profile"),
        (flux("redis", "1.0.0", &json!({"kind": "Deployment"})), "skipped the HelmRelease"),
        (json!({"kind": "Deployment", "ingress": {"enabled": true}}), "found no configuration"),
        (json!({"descheduler": {"enabled": false}}), "not enabled is left out"),
        (
            argo(
                "descheduler",
                &json!({"parameters": [{"name": "a.".repeat(50_000), "value": "1"}]}),
            ),
            "keys deep",
        ),
        (
            json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "spec": {"chart": "descheduler", "valuesSecrets": [{"name": "a"}]}}),
            "valuesSecrets",
        ),
        (janitor, "kube-janitor"),
        (flux("kube-janitor", "1.0.0", &json!({})), "kube-janitor"),
    ] {
        offline(&["import", "-"], document.to_string()).fails(2, words);
    }
    let parent = json!({"apiVersion": "v2", "dependencies": [{"name": "descheduler", "condition": "features.tidy"}]});
    let values = json!({"features": {"tidy": false}, "descheduler": {"suspend": false}});
    offline(&["import", "-"], stream(&[parent, values])).fails(2, "not enabled is left out");
    import_nothing("deschedulerPolicy: {profiles: []}").says("nothing comes of this policy");
}
