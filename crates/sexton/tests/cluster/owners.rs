//! What someone can find out who has only the built-in role `admin` in one namespace.

use lab::Lab;
use serde_json::json;

use super::conditions::apply;
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{Sandbox, until};

fn owner_of(shop: &Sandbox) -> Sandbox {
    let own = shop.namespace.as_str();
    shop.create("v1", "ServiceAccount", "owner", json!({}));
    shop.kubectl(
        &[
            "create",
            "rolebinding",
            "owner",
            "-n",
            own,
            "--clusterrole=admin",
            &format!("--serviceaccount={own}:owner"),
        ],
        "",
    )
    .ok();
    let can = |verb: &str, what: &str| {
        shop.kubectl(
            &[
                "auth",
                "can-i",
                verb,
                what,
                "-n",
                own,
                &format!("--as=system:serviceaccount:{own}:owner"),
            ],
            "",
        )
        .code
            == Some(0)
    };
    until("the roles to aggregate", || {
        can("create", "podpolicies") && can("get", "namespacereports") && can("list", "pods")
    });
    assert!(!can("update", "namespacereports") && !can("list", "clusterpodpolicies"));
    let mut owner = shop.twin();
    owner.act_as("owner");
    owner
}

#[test]
fn the_owner_of_a_namespace_gets_true_answers_and_sees_no_other() {
    let sandbox = Sandbox::alone(Lab::builder());
    sandbox.install(&[]);
    let (shop, other) = (sandbox.neighbour(), sandbox.neighbour());
    let (own, theirs) = (shop.namespace.as_str(), other.namespace.as_str());
    let web = shop.deployment("web", 2, &json!({})).remove(0);
    shop.dead_pod("dead");
    other.dead_pod("secret-project");
    apply(&sandbox, "ClusterPodPolicy", "tidy", "rules: [{name: evicted, status: [Evicted]}]");
    apply(
        &sandbox,
        "ClusterPodPolicy",
        "recycle",
        &format!("scope: {{namespaces: [{own}, {theirs}]}}, rules: [{{name: old, olderThan: 1d}}]"),
    );
    apply(
        &sandbox,
        "ClusterPodPolicy",
        "only-theirs",
        &format!("scope: {{namespaces: [{theirs}]}}, rules: [{{olderThan: 1h}}]"),
    );
    apply(&sandbox, "Budget", "freeze", "target: Pods, limits: [{max: 0}]");
    let owner = owner_of(&shop);
    let ask = |line: &str| {
        owner.sexton_anywhere(
            &line
                .split(' ')
                .chain(["-n", own, "--state-namespace", &sandbox.namespace])
                .collect::<Vec<_>>(),
        )
    };

    let explain = format!("explain pod/{web}");
    let before = ask(&explain).ok().stdout;
    assert!(
        before.contains("it may go: the cluster's clusterpodpolicies could not be read"),
        "{before}"
    );
    ask("history").fails(1, "cannot read the history");

    let mut installed = sandbox.twin();
    installed.act_as("sexton");
    let controller = installed.controller(&[]);
    until("the report", || ask(&explain).stdout.contains("ClusterPodPolicy recycle"));
    let decision = ask(&format!("{explain} -o json")).json()["decisions"][0].take();
    assert_eq!(
        json!([decision["policy"], decision["verdict"], decision["then"]["reason"]]),
        json!(["recycle", "Wait", "Budget"])
    );
    until("the history", || ask("history --since 12h").stdout.contains("pod/dead"));
    assert!(ask("explain pod/dead").ok().stdout.contains("policy tidy, rule evicted"));
    for (filter, count) in [
        ("--policy tidy", 1),
        ("--policy tidy/evicted", 1),
        ("--policy recycle", 0),
        ("--workload pod/dead", 1),
        ("--workload deploy/web", 0),
        ("dea", 1),
        ("--since 2999-01-01T00:00:00Z", 0),
    ] {
        assert_eq!(
            ask(&format!("history -o json {filter}")).ok().json()["removals"]
                .as_array()
                .unwrap()
                .len(),
            count,
            "{filter}"
        );
    }
    sandbox
        .sexton_anywhere(&[
            "pause",
            "--reason",
            "incident",
            "--state-namespace",
            &sandbox.namespace,
        ])
        .ok();
    until("the pause", || ask("status").stdout.contains("incident"));
    controller.stop();
    let status = ask("status").says("as a controller reported them at").stdout;
    assert!(status.contains("0 at once"), "{status}");
    let long_ago = r#"{"report": {"at": "2020-01-01T00:00:00Z"}}"#;
    sandbox
        .kubectl(
            &["patch", "namespacereport", "policies", "-n", own, "--type=merge", "-p", long_ago],
            "",
        )
        .ok();
    assert!(ask(&explain).stdout.contains("it may go"));
    sandbox.sexton_anywhere(&["scan", "-n", "absent"]).ok().says("there is no namespace absent");
    let reports = json!(shop.list("apis/sexton.dev/v1alpha1", "namespacereports")).to_string();
    assert!(
        [theirs, "only-theirs", "secret-project"].iter().all(|it| !reports.contains(it)),
        "{reports}"
    );
}

#[test]
fn namespaces_that_refuse_their_reports_do_not_keep_the_others_waiting() {
    let mut sandbox = Sandbox::alone(Lab::builder());
    sandbox.install(&[]);
    let _proxy = Proxy::interpose(&mut sandbox, |request| {
        let refuses = |name| request.line.contains(&format!("/namespaces/{name}/namespacereports"));
        if ["default", "kube-node-lease"].into_iter().any(refuses) {
            Fate::Refuse(403)
        } else {
            Fate::Pass
        }
    });
    let controller = sandbox.controller(&[]);
    until("a later namespace's report", || {
        sandbox.kubectl(&["get", "namespacereport", "policies", "-n", "kube-system"], "").code
            == Some(0)
    });
    controller.stop();
}
