//! What an imported NodePool retires.

use fixtures::objects::ago;
use fixtures::yard::{Yard, node, pod, with};
use serde_json::{Value, json};

use crate::support::command::offline;
use crate::support::import::import;

fn node_pool(version: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: karpenter.sh/{version}, kind: NodePool, metadata: {{name: a}}, spec: {{{spec}}}}}"
    )
}

/// A node of Karpenter's, and its NodeClaim.
fn claimed(name: &str, age: &str) -> [Value; 2] {
    let labels = json!({"karpenter.sh/nodepool": &name[..1], "karpenter.sh/initialized": "true"});
    let claim = json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": {"name": format!("claim-{name}"), "uid": format!("claim-{name}")},
        "status": {"providerID": format!("lab://{name}"), "nodeName": name},
    });
    [
        with(node(name), json!({"metadata": {"labels": labels, "creationTimestamp": ago(age)}})),
        claim,
    ]
}

/// `name Rule` for each node that would go. `a0` is old, `a1` empty, `a2` underused, `a3` full, and `b0` of another pool.
fn retired(pool: &str, change: impl Fn(&mut Yard)) -> Vec<String> {
    let nodes = [("a0", "40d"), ("a1", "1d"), ("a2", "1d"), ("a3", "1d"), ("b0", "40d")];
    let pods = [
        pod("x-0", "a0", "100m"),
        pod("y-0", "a2", "100m"),
        pod("z-0", "a3", "3").annotated("sexton.dev/keep", "true"),
    ];
    let ran = import(pool);
    if ran.resources().is_empty() {
        return Vec::new();
    }
    let mut yard =
        Yard::new(&ran.live(), nodes.into_iter().flat_map(|(name, age)| claimed(name, age)))
            .and(pods);
    change(&mut yard);
    let mut lines: Vec<_> = yard
        .verdicts()
        .iter()
        .filter(|it| it.contains(" Remove "))
        .map(|it| it.replace(" Remove", ""))
        .collect();
    lines.sort();
    lines
}

const ALL: &str = "budgets: [{nodes: '100%'}]";

#[test]
fn a_node_pool_retires_what_its_disruption_settings_describe() {
    let never = "template: {spec: {expireAfter: Never}}";
    for (version, spec, expected) in [
        ("v1", format!("disruption: {{{ALL}}}"), "a0 Expired, a1 Empty, a2 Underutilized"),
        (
            "v1",
            format!("{never}, disruption: {{consolidationPolicy: WhenEmpty, {ALL}}}"),
            "a1 Empty",
        ),
        ("v1", format!("disruption: {{consolidateAfter: Never, {ALL}}}"), "a0 Expired"),
        ("v1", format!("disruption: {{consolidateAfter: 1h, {ALL}}}"), "a0 Expired"),
        ("v1", format!("replicas: 4, disruption: {{{ALL}}}"), "a0 Expired"),
        ("v1", format!("{never}, disruption: {{consolidateAfter: Never}}"), ""),
        (
            "v1beta1",
            format!(
                "disruption: {{expireAfter: 1000h, consolidationPolicy: WhenEmpty, consolidateAfter: 0s, {ALL}}}"
            ),
            "a1 Empty",
        ),
        (
            "v1beta1",
            format!("disruption: {{consolidationPolicy: WhenUnderutilized, {ALL}}}"),
            "a0 Expired, a1 Empty, a2 Underutilized",
        ),
    ] {
        assert_eq!(
            retired(&node_pool(version, &spec), |_| ()).join(", "),
            expected,
            "{version} {spec}"
        );
    }
}

#[test]
fn its_budgets_hold_as_they_do_in_karpenter() {
    // It is noon on a Friday.
    for (budgets, count) in [
        ("", 1),
        ("budgets: [{nodes: '50%'}]", 2),
        ("budgets: [{nodes: '3'}, {nodes: '1'}]", 1),
        ("budgets: [{nodes: '0', schedule: '0 9 * * mon-fri', duration: 8h}]", 0),
        ("budgets: [{nodes: '0', schedule: '0 9 * * sat', duration: 8h}]", 3),
        ("budgets: [{nodes: '0', reasons: [Underutilized]}]", 2),
        ("budgets: [{nodes: 'many'}]", 0),
        ("budgets: [{nodes: '3', schedule: '0 9 * * *'}]", 0),
    ] {
        let pool = node_pool("v1", &format!("disruption: {{{budgets}}}"));
        assert_eq!(retired(&pool, |_| ()).len(), count, "{budgets}");
    }
    let beta = node_pool("v1beta1", "disruption: {budgets: [{nodes: '0', reasons: [Drifted]}]}");
    assert_eq!(retired(&beta, |_| ()).len(), 0);
}

#[test]
fn karpenters_older_annotations_keep_nodes_too() {
    let pool = node_pool("v1beta1", &format!("disruption: {{{ALL}}}"));
    let annotated = |name, key: &str, value: &str| {
        retired(&pool, |yard| yard.patch(name, json!({"metadata": {"annotations": {key: value}}})))
    };
    let (evict, consolidate) = ("karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate");
    for keeps in ["true", "True", "who knows"] {
        assert_eq!(annotated("y-0", evict, keeps), ["a0 Expired", "a1 Empty"]);
        assert_eq!(annotated("a1", consolidate, keeps), ["a0 Expired", "a2 Underutilized"]);
    }
    assert_eq!(annotated("a1", consolidate, "False"), retired(&pool, |_| ()));
}

#[test]
fn a_node_whose_pod_runs_once_stays_and_the_import_says_so() {
    let pool = node_pool("v1", &format!("disruption: {{{ALL}}}"));
    import(&pool).says("karpenter-a leaves a node with a pod that runs once (ActiveJob), or");
    let build = |yard: &mut Yard| yard.patch("x-0", json!({"spec": {"restartPolicy": "Never"}}));
    assert!(!retired(&pool, build).contains(&"a0 Expired".into()));
}

#[test]
fn what_stays_with_karpenter_is_named_and_a_misspelt_setting_is_an_error() {
    import(&node_pool("v1", "limits: {cpu: 100}, weight: 3")).says("spec.limits.cpu, spec.weight");
    let stdout = import(&node_pool("v1", "")).stdout;
    assert!(stdout.contains(r#""drift":{"provider":true},"launch":{}"#), "{stdout}");
    import(&node_pool("v1beta1", "")).says("no successor is launched first");
    import(&node_pool("v1", "disruption: {budgets: [{nodes: '0'}]}")).says("allows no node to go");
    for (version, spec, words) in [
        ("v1", "disruption: {budget: [{nodes: '0'}]}", "spec.disruption.budget"),
        ("v1", "disruption: {expireAfter: Never}", "spec.disruption.expireAfter"),
        ("v1", "disruption: {consolidationPolicy: whenEmpty}", "none of Karpenter's"),
        ("v2", "", "only karpenter.sh/v1 and v1beta1"),
    ] {
        offline(&["import", "-"], node_pool(version, spec)).fails(2, words);
    }
}
