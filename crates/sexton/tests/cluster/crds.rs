//! Policies as resources in a cluster, with the rights that `sexton manifests` grants.

mod schemas;

use fixtures::resource;
use lab::Lab;
use serde_json::{Value, json};

use super::{ANY_AGE, DEAD};
use crate::cli::bad_policies::MISTAKES;
use crate::support::repository;
use crate::support::sandbox::{Sandbox, eventually, until};

pub(super) fn installed() -> Sandbox {
    let mut sandbox = Sandbox::alone(Lab::builder().controllers(false));
    sandbox.sexton(&["run", "--once"]).fails(1, "CRDs are not installed");
    sandbox.install(&[]);
    sandbox.act_as("sexton");
    sandbox
}

fn policies(sandbox: &Sandbox) -> Vec<Value> {
    let list = sandbox.kubectl(&["get", "cpp,pp", "-A", "-o", "json"], "").ok().json();
    list["items"].as_array().unwrap().clone()
}

fn state(policy: &Value) -> &str {
    policy["status"]["conditions"][0]["reason"].as_str().unwrap_or_default()
}

#[test]
fn a_mistake_never_widens_a_policy_whichever_way_it_arrives() {
    let sandbox = installed();
    sandbox.dead_pod("bystander");
    let named = |way: &str, index, spec: &str| {
        resource("ClusterPodPolicy", &format!("{way}-{index}"), &spec.replace("1h", "0s"))
    };
    for (index, (spec, _)) in MISTAKES.into_iter().enumerate() {
        let refusal = sandbox
            .lab
            .api()
            .create(&serde_saphyr::from_str(&named("post", index, spec)).unwrap())
            .err();
        // A schema can refuse a key, but only the controller can judge a value.
        let is_left_to_the_controller =
            ["name: all", "a,b", "Deployments"].iter().any(|it| spec.contains(it));
        assert_eq!(refusal.is_none(), is_left_to_the_controller, "{spec}: {refusal:?}");
    }
    let ways = [
        ("apply", &["apply"][..]),
        ("lax", &["apply", "--validate=false"]),
        ("server", &["apply", "--server-side"]),
    ];
    for (way, args) in ways {
        let all: String = MISTAKES
            .into_iter()
            .enumerate()
            .map(|(index, (spec, _))| named(way, index, spec))
            .collect();
        sandbox.kubectl(&[args, &["-f", "-"]].concat(), &all).fails(1, "");
    }
    let misplaced = named("top", 0, ANY_AGE) + "dryRun: true\n";
    sandbox
        .kubectl(&["apply", "--validate=false", "-f", "-"], &misplaced)
        .fails(1, "has an unknown key");

    // What the server let through stops only itself.
    sandbox.pod("witness", json!({}));
    sandbox.set_status("witness", &json!({"phase": "Succeeded"}));
    sandbox
        .kubectl(
            &["apply", "-f", "-"],
            &resource("ClusterPodPolicy", "good", "rules: [{phases: [Succeeded]}]"),
        )
        .ok();
    let controller = sandbox.controller(&[]);
    until("the good policy to act", || !sandbox.has("witness"));
    let judged = eventually("every status", || {
        Some(policies(&sandbox)).filter(|all| all.iter().all(|it| state(it) != "NoController"))
    });
    controller.stop();
    for policy in &judged {
        assert_eq!(
            state(policy),
            if policy["metadata"]["name"] == "good" { "Active" } else { "Invalid" },
            "{policy}"
        );
    }
    assert!(sandbox.has("bystander"));
    assert_eq!(
        sandbox.sexton(&["plan"]).ok().stderr.matches("is invalid, and removes nothing").count(),
        judged.len() - 1
    );
}

#[test]
fn a_fresh_install_removes_nothing_and_then_follows_its_policies() {
    let sandbox = installed();
    sandbox.dead_pod("dead");
    sandbox.pod("live", json!({}));
    assert!(sandbox.sexton(&["run", "--once", "-o", "json"]).ok().decisions(&["name"]).is_empty());
    let controller = sandbox.controller(&[]);
    let apply = |spec: &str| {
        sandbox.kubectl(&["apply", "-f", "-"], &resource("ClusterPodPolicy", "tidy", spec)).ok()
    };
    let row = || {
        let table = sandbox.kubectl(&["get", "cpp", "tidy", "--no-headers"], "").ok().stdout;
        table.split_whitespace().take(8).collect::<Vec<_>>().join(" ")
    };
    // NAME READY STATE REMOVED DUE WAITING DEFERRED BLOCKED
    for (spec, expected, left) in [
        (format!("{ANY_AGE}, suspend: true"), "tidy False Suspended 0 0 0 0 0", 2),
        (format!("{ANY_AGE}, dryRun: true"), "tidy True DryRun 0 1 0 0 1", 2),
        ("rules: [{olderThan: 1h}]".into(), "tidy True Active 0 0 2 0 0", 2),
        (ANY_AGE.into(), "tidy True Active 1 0 0 0 1", 1),
        (format!("{ANY_AGE}, allow: [Ownerless]"), "tidy True Active 2 0 0 0 0", 0),
    ] {
        apply(&spec);
        until(expected, || row() == expected);
        assert_eq!(sandbox.names().len(), left, "{spec}");
    }
    sandbox.kubectl(&["delete", "cpp", "tidy"], "").ok();
    controller.wait_for_line(&json!({"message": "resource removed"}));
    assert_eq!(
        controller.lines(&json!({"level": "WARN"})),
        [] as [Value; 0],
        "the granted rights are enough"
    );
    controller.stop();

    let examples = repository().join("examples/policies");
    sandbox.kubectl(&["create", "namespace", "shop"], "").ok();
    sandbox.kubectl(&["apply", "-f", examples.to_str().unwrap()], "").ok();
    assert!(!sandbox.sexton(&["plan"]).ok().stderr.contains("invalid"));
}

#[test]
fn a_tenants_policy_stays_in_its_namespace_and_uses_only_what_is_lent() {
    let sandbox = installed();
    let tenant = sandbox.neighbour();
    sandbox.dead_pod("not-theirs");
    tenant.pod("theirs", json!({}));
    let spec =
        resource("PodPolicy", "greedy", &format!("{ANY_AGE}, allow: [Ownerless], action: Delete"));
    tenant.kubectl(&["apply", "-n", &tenant.namespace, "-f", "-"], &spec).ok();

    let controller = sandbox.controller(&["--pod-policy-allow", "allow"]);
    until("the refusal", || state(&policies(&sandbox)[0]) == "NotPermitted");
    controller.stop();
    assert_eq!(
        sandbox.sexton(&["plan", "-o", "json"]).ok().decisions(&["name", "reason"]),
        ["theirs NotPermitted"]
    );

    let _controller = sandbox.controller(&["--pod-policy-allow", "allow,Delete"]);
    until("it to act", || !tenant.has("theirs"));
    assert!(sandbox.has("not-theirs"));
    let from_a_file =
        sandbox.with_policies(&["plan"], &fixtures::policy(&format!("{DEAD}, dryRun: true"))).ok();
    assert_eq!(
        from_a_file.decisions(&["name", "policy"]),
        ["not-theirs p"],
        "-f replaces the cluster's policies"
    );
}
