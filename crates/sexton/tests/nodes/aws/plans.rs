//! What a plan makes of an account. Nothing is changed.

use serde_json::json;

use super::super::pool::node_path;
use super::account::{Group, Supply, template};
use super::{DRIFT, EMPTY, PROVIDER, plan, pool_with};
use crate::support::sandbox::until;

const NO_REBALANCING: &str = "<SuspendedProcesses><member><ProcessName>AZRebalance</ProcessName></member></SuspendedProcesses>";

fn count(planned: &std::collections::BTreeMap<String, String>, words: &str) -> usize {
    planned.values().filter(|it| it.contains(words)).count()
}

#[test]
fn a_minimum_and_uneven_zones_block_before_any_drain() {
    let (pool, account) = pool_with([(Group { least: 2, ..Group::named("g") }, 4)]);
    let planned = plan(&pool, EMPTY);
    assert_eq!(
        [count(&planned, "Remove"), count(&planned, "Block GroupMinimum")],
        [2, 2],
        "{planned:#?}"
    );

    let nodes = account.nodes("g");
    account.state().group("g").zones = vec!["a", "b"];
    account.state().group("g").least = 0;
    nodes[2..].iter().for_each(|it| account.state().instance(it).zone = "b");
    // Only the zone a has empty nodes.
    for node in &nodes[2..] {
        pool.pod(node, json!({"spec": {"nodeName": node}}));
    }
    let planned = plan(&pool, EMPTY);
    assert_eq!(
        [
            count(&planned, "Remove"),
            count(&planned, "would have 0 in a and 2 in b, and AZRebalance")
        ],
        [1, 1],
        "{planned:#?}"
    );
    account.state().group("g").settings.push_str(NO_REBALANCING);
    assert_eq!(count(&plan(&pool, EMPTY), "Remove"), 2);
    assert_eq!(account.changes(), [] as [String; 0]);
}

#[test]
fn each_instance_is_compared_with_its_own_template_as_that_is_now() {
    let overriding =
        |kind, own: &str| format!("<member><InstanceType>{kind}</InstanceType>{own}</member>");
    let specification = |id, version| {
        format!(
            "<LaunchTemplateSpecification>{}</LaunchTemplateSpecification>",
            template(id, version)
        )
    };
    let overrides = overriding("m5.xlarge", "")
        + &overriding("m7g.xlarge", &specification("lt-arm", "$Latest"));
    let settings = format!(
        "<MixedInstancesPolicy><LaunchTemplate>{}<Overrides>{overrides}</Overrides></LaunchTemplate></MixedInstancesPolicy>",
        specification("lt-main", "")
    );
    let (pool, account) =
        pool_with([(Group::named("latest"), 1), (Group { settings, ..Group::named("mixed") }, 2)]);
    let (latest, mixed) = (account.nodes("latest"), account.nodes("mixed"));
    let arm = |version| {
        let mut state = account.state();
        let own = state.instance(&mixed[1]);
        (own.kind, own.template) = ("m7g.xlarge", ("lt-arm", version));
    };
    arm(1);
    assert_eq!(plan(&pool, DRIFT).len(), 0);

    // The group that names no version keeps the default one.
    account.state().latest = 2;
    let planned = plan(&pool, DRIFT);
    assert_eq!(planned.len(), 2, "{planned:#?}");
    assert!(
        planned[&latest[0]].contains("version 2 of the launch template of-lt-main")
            && planned[&mixed[1]].contains("of-lt-arm"),
        "{planned:#?}"
    );
    arm(2);
    assert_eq!(plan(&pool, DRIFT).into_keys().collect::<Vec<_>>(), latest);
}

#[test]
fn a_group_or_an_instance_that_is_not_plain_is_held_by_name() {
    let managed = Group { managed: Some("UPDATING"), ..Group::named("managed") }
        .tagged("eks:cluster-name", "lab")
        .tagged("eks:nodegroup-name", "managed");
    let no_launches = "<SuspendedProcesses><member><ProcessName>Launch</ProcessName></member></SuspendedProcesses>";
    // Each group, and what is said of its node when that is empty and when it has expired.
    let table = [
        (
            Group { refresh: Some("InProgress"), ..Group::named("refreshing") },
            ["is in an instance refresh"; 2],
        ),
        (Group { refresh: Some("RollbackSuccessful"), ..Group::named("refreshed") }, ["Remove"; 2]),
        (managed, ["is being changed by EKS (UPDATING)"; 2]),
        (
            Group::named("weighted").with("<DesiredCapacityType>vcpu</DesiredCapacityType>"),
            ["have weights", "Remove"],
        ),
        (Group::named("stopped").with(no_launches), ["Remove", "Launch is suspended"]),
        (Group::named("protected"), ["is protected from scale-in"; 2]),
        (
            Group::named("all-protected")
                .with("<NewInstancesProtectedFromScaleIn>true</NewInstancesProtectedFromScaleIn>"),
            ["Remove"; 2],
        ),
        (Group::named("standby"), ["is Standby"; 2]),
    ];
    let (pool, account) = pool_with(table.iter().map(|it| (it.0.clone(), 1)));
    for name in ["protected", "all-protected"] {
        account.state().group(name).instances[0].is_protected = true;
    }
    account.state().group("standby").instances[0].state = "Standby";
    let alone = pool.maker.node("old");
    for (index, spec) in [EMPTY, "expireAfter: 1s"].into_iter().enumerate() {
        until("the nodes to be due", || count(&plan(&pool, spec), "Wait") == 0);
        let planned = plan(&pool, spec);
        for (Group { name, .. }, words) in &table {
            assert!(
                planned[&account.nodes(name)[0]].contains(words[index]),
                "{name}: {planned:#?}"
            );
        }
        assert!(planned[&alone].contains("no instance of an Auto Scaling group stands for it"));
    }
}

#[test]
fn a_warm_instance_is_not_repaired_and_uses_no_budget() {
    let (pool, account) = pool_with([(
        Group::named("g")
            .with("<WarmPoolConfiguration><MinSize>2</MinSize></WarmPoolConfiguration>"),
        3,
    )]);
    let nodes = account.nodes("g");
    account.state().group("g").desired = 1;
    for node in &nodes[1..] {
        account.state().instance(node).state = "Warmed:Stopped";
        let silent = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": "2020-01-01T00:00:00Z"});
        pool.lab
            .api()
            .merge_patch(
                &format!("{}/status", node_path(node)),
                &json!({"status": {"conditions": [silent]}}),
            )
            .unwrap();
    }
    let spec = format!(
        "{EMPTY}, repair: {{conditions: [{{type: Ready, status: Unknown, for: 1m}}]}}, {PROVIDER}"
    );
    let planned = pool
        .with_policies(&["plan"], &pool.resources(&spec, 1))
        .ok()
        .decisions(&["verdict", "message"]);
    assert!(
        planned[0].starts_with("Remove")
            && planned[1..]
                .iter()
                .all(|it| it.starts_with("Block") && it.contains("is in the warm pool of g")),
        "{planned:#?}"
    );
}

#[test]
fn a_group_with_no_node_is_launched_by_its_type_its_tags_and_eks_and_only_for_its_own_cluster() {
    let (mut pool, account) = pool_with([(Group::named("general"), 1)]);
    let labelled = |name| {
        Group { supply: Supply::SoldOut, ..Group::named(name) }
            .tagged("k8s.io/cluster-autoscaler/node-template/label/pool", &pool.namespace)
    };
    let managed = Group { managed: Some("ACTIVE"), ..labelled("batch") }
        .tagged("eks:cluster-name", "lab")
        .tagged("eks:nodegroup-name", "batch");
    let mut foreign = labelled("foreign")
        .tagged("k8s.io/cluster-autoscaler/node-template/label/disk", "ssd")
        .tagged("k8s.io/cluster-autoscaler/node-template/resources/cpu", "64");
    foreign.tags[0].0 = "kubernetes.io/cluster/other".into();
    account.state().groups.extend([managed, foreign]);
    let on_ssd = json!({"spec": {"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "dedicated", "operator": "Exists"}]}});
    pool.replicas("fits", 2, "3", on_ssd.clone());
    pool.replicas("too-large", 1, "4", on_ssd);
    pool.replicas("intolerant", 1, "100m", json!({"spec": {"nodeSelector": {"disk": "ssd"}}}));
    until("the scheduler", || {
        pool.pods().iter().filter(|it| it["status"].to_string().contains("Unschedulable")).count()
            == 4
    });
    pool.sandbox.variables.push(("AWS_REGION", "eu-west-1".into()));
    let offerings = |provider: &str| {
        let planned = pool
            .with_policies(
                &["plan"],
                &pool
                    .resources(&format!("{EMPTY}, launch: {{}}, provider: {{aws: {provider}}}"), 1),
            )
            .ok()
            .json();
        planned["launches"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["offering"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(offerings("{}"), ["batch", "batch"]);
    assert_eq!(offerings("{tags: {kubernetes.io/cluster/other: owned}}"), ["foreign"]);
    account.state().groups.iter_mut().for_each(|it| it.tags.push(("team".into(), "x".into())));
    assert_eq!(offerings("{tags: {team: x}}"), ["batch", "batch"]);
}

#[test]
fn throttling_is_waited_out_and_holds_every_node_while_it_lasts() {
    let (pool, account) = pool_with([(Group::named("g"), 1)]);
    account.state().throttled = 2;
    assert_eq!(count(&plan(&pool, EMPTY), "Remove"), 1);
    account.state().throttled = usize::MAX;
    assert_eq!(count(&plan(&pool, EMPTY), "Block MissingData"), 1);

    let before = account.calls("DescribeAutoScalingGroups");
    let controller =
        pool.controller(&["-f", &pool.file(&pool.resources(&format!("{EMPTY}, {PROVIDER}"), 1))]);
    until("the warning", || {
        controller
            .lines(&json!({"level": "WARN"}))
            .iter()
            .any(|it| it.to_string().contains("Throttling"))
    });
    controller.stop();
    assert_eq!(account.calls("DescribeAutoScalingGroups") - before, 3);
    assert!(pool.is_unmarked(&account.nodes("g")[0]));
}
