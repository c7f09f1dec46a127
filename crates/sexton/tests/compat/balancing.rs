//! What descheduler's balancing plugins are imported as.

use serde_json::{Value, json};

use super::descheduler_policy;
use crate::support::command::offline;
use crate::support::import::{import, import_nothing};

const AFFINITY: &str = "RemovePodsViolatingNodeAffinity";
const TAINTS: &str = "RemovePodsViolatingNodeTaints";
const SPREAD: &str = "RemovePodsViolatingTopologySpreadConstraint";
const LOW: &str = "LowNodeUtilization";

fn policy(plugin: &str, args: &Value, evictor: &Value) -> String {
    descheduler_policy(plugin, args, evictor).to_string()
}

fn usage(rest: Value) -> Value {
    fixtures::yard::with(
        json!({"thresholds": {"cpu": 20, "pods": 10}, "targetThresholds": {"cpu": 60.5, "pods": 50}}),
        rest,
    )
}

#[test]
fn each_plugin_becomes_the_rules_that_its_arguments_say() {
    let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
    for (plugin, args, expected) in [
        (
            AFFINITY,
            json!({"nodeAffinityType": [preferred]}),
            json!([{"name": "node-affinity", "misplaced": ["PreferredNodeAffinity"]}]),
        ),
        (TAINTS, json!({}), json!([{"name": "taints", "misplaced": ["Taints"]}])),
        (
            TAINTS,
            json!({"excludedTaints": ["a=b"], "includedTaints": ["c"], "includePreferNoSchedule": true}),
            json!([{"name": "taints", "misplaced": ["Taints"], "taints": {"include": ["c"], "exclude": ["a=b"], "preferNoSchedule": true}}]),
        ),
        (
            "RemovePodsViolatingInterPodAntiAffinity",
            json!({}),
            json!([{"name": "anti-affinity", "misplaced": ["AntiAffinity"]}]),
        ),
        (SPREAD, json!({}), json!([{"name": "spread", "misplaced": ["Spread"]}])),
        (
            SPREAD,
            json!({"constraints": ["ScheduleAnyway"]}),
            json!([{"name": "spread", "misplaced": ["SoftSpread"]}]),
        ),
        (
            "RemoveDuplicates",
            json!({}),
            json!([{"name": "duplicates", "misplaced": ["Duplicates"]}]),
        ),
        (
            LOW,
            usage(json!({})),
            json!([{"name": "usage", "nodeUsage": {"above": {"cpu": "61%", "pods": "50%"}}}]),
        ),
        (
            LOW,
            usage(json!({"useDeviationThresholds": true})),
            json!([{"name": "usage", "nodeUsage": {"aboveMean": {"cpu": "61%", "pods": "50%"}}}]),
        ),
        (
            LOW,
            usage(json!({"metricsUtilization": {"source": "KubernetesMetrics"}})),
            json!([
                {"name": "usage", "nodeUsage": {"above": {"cpu": "61%"}, "source": "Metrics"}},
                {"name": "usage-requested", "nodeUsage": {"above": {"pods": "50%"}}},
            ]),
        ),
    ] {
        let evictor = json!({"nodeFit": true, "evictSystemCriticalPods": true});
        let resources = import(&policy(plugin, &args, &evictor)).resources();
        assert_eq!(
            (resources.len(), &resources[0]["spec"]["rules"]),
            (1, &expected),
            "{plugin} {args}"
        );
        assert_eq!(resources[0]["spec"].get("maxUnavailable"), None);
    }
}

#[test]
fn a_replacement_may_be_left_pending_only_where_descheduler_looks_for_no_room_and_is_told_not_to() {
    let required = json!({"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]});
    for (plugin, args, node_fit, is_allowed) in [
        (TAINTS, json!({}), json!(false), true),
        (TAINTS, json!({}), Value::Null, false),
        (AFFINITY, required, json!(false), false),
        (SPREAD, json!({}), json!(false), false),
        (SPREAD, json!({"topologyBalanceNodeFit": false}), json!(false), true),
    ] {
        let spec =
            import(&policy(plugin, &args, &json!({"nodeFit": node_fit}))).resources()[0]["spec"]
                .take();
        assert_eq!(
            spec["allow"].to_string().contains("NoRoom"),
            is_allowed,
            "{plugin} {args} {node_fit}"
        );
    }
}

#[test]
fn what_is_changed_is_said_and_what_descheduler_refuses_is_refused() {
    let args = usage(
        json!({"numberOfNodes": 2, "evictionLimits": {"node": 3}, "evictableNamespaces": {"exclude": ["db"]}}),
    );
    let ran = import(&policy(LOW, &args, &json!({})))
        .says("thresholds (cpu 20%, pods 10%) is not carried over")
        .says("numberOfNodes is not")
        .says("at that extension point");
    let spec = &ran.resources()[0]["spec"];
    assert_eq!(
        (&spec["maxPerRun"], &spec["scope"]["excludeNamespaces"]),
        (&json!(3), &json!(["db"]))
    );
    let prometheus = usage(
        json!({"metricsUtilization": {"source": "Prometheus", "prometheus": {"query": "up"}}}),
    );
    import_nothing(&policy(LOW, &prometheus, &json!({})))
        .says("without its metrics from Prometheus");
    for (plugin, args, words) in [
        (AFFINITY, json!({}), "nodeAffinityType: descheduler needs it"),
        (SPREAD, json!({"constraints": ["Soft"]}), "is neither DoNotSchedule"),
        (LOW, usage(json!({"thresholds": {"cpu": 90}})), "none higher"),
        (LOW, json!({"thresholds": {"cpu": 20}}), "targetThresholds: descheduler needs"),
        (LOW, usage(json!({"evictableNamespaces": {"include": ["a"]}})), "refuses include"),
    ] {
        offline(&["import", "-"], policy(plugin, &args, &json!({}))).fails(2, words);
    }
}

#[test]
fn packing_becomes_a_node_policy_that_removes_no_machine() {
    let args = json!({"thresholds": {"cpu": 30, "memory": 20}});
    let resources = import(&policy("HighNodeUtilization", &args, &json!({})))
        .says("stays cordoned")
        .resources();
    let expected = json!({"dryRun": true, "underutilized": {"after": "10m", "below": "20%"}, "provider": {"cordon": {}}});
    assert_eq!(
        (resources.len(), &resources[0]["kind"], &resources[0]["spec"]),
        (1, &json!("NodePolicy"), &expected)
    );
}
