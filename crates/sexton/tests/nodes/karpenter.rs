//! A successor by NodeClaim, on a real API server. The test plays Karpenter.

use fixtures::karpenter::{TYPE, claimed, drifted, node_of, node_pool};
use fixtures::objects::ago;
use fixtures::yard::with;
use serde_json::{Value, json};

use super::conformance::passes;
use super::machines::install;
use super::pool::{Pool, node_path};
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{eventually, until};

const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
const NODE_POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
const SHIELD: &str = "karpenter.sh/do-not-disrupt";

/// A full node whose NodeClaim has drifted. Gives its name.
fn drifted_pool() -> (Pool, String) {
    let pool = Pool::alone(2);
    let api = pool.lab.api();
    for kind in ["NodeClaim", "NodePool"] {
        install(&pool.lab, "karpenter.sh", kind, "v1");
    }
    let template = json!({"metadata": {"uid": null}, "spec": {"template": {"metadata": {"labels": {"pool": pool.namespace}}}}});
    api.post(NODE_POOLS, &with(node_pool(), template)).unwrap();
    api.merge_patch(
        &format!("{NODE_POOLS}/general/status"),
        &json!({"status": node_pool()["status"]}),
    )
    .unwrap();
    let labels =
        json!({"karpenter.sh/nodepool": "general", TYPE: "c4", "kubernetes.io/os": "linux"});
    let old = pool.maker.node_with("old", json!({"metadata": {"labels": labels}}));
    let spec = json!({"nodeClassRef": node_pool()["spec"]["template"]["spec"]["nodeClassRef"], "requirements": []});
    api.post(
        CLAIMS,
        &with(claimed(&old)[1].clone(), json!({"metadata": {"uid": null}, "spec": spec})),
    )
    .unwrap();
    let status =
        with(drifted(ago("3650d")), json!({"status": {"providerID": format!("lab://{old}")}}));
    api.merge_patch(&format!("{CLAIMS}/claim-{old}/status"), &status).unwrap();
    pool.replicas("web", 2, "1500m", json!({}));
    pool.wait_for_ready_pods(2);
    pool.install(&["--with-nodes"]);
    let policy =
        pool.resources("drift: {provider: true}, launch: {}, provider: {karpenter: {}}", 1);
    pool.kubectl(&["apply", "-f", "-"], &policy).ok();
    (pool, old)
}

/// Registers the node of the NodeClaim that Sexton has made, and gives both their names.
fn join(pool: &Pool) -> (String, String) {
    let claim = eventually("a NodeClaim", || {
        let all = pool.lab.api().get(CLAIMS).unwrap()["items"].as_array().unwrap().clone();
        all.into_iter().find(|it| it["metadata"]["annotations"]["sexton.dev/launch"].is_string())
    });
    (
        pool.maker.node_with("new", node_of(&claim)),
        claim["metadata"]["name"].as_str().unwrap().into(),
    )
}

#[test]
fn one_node_claim_is_made_across_a_crash_and_its_node_is_shielded_until_the_old_one_has_gone() {
    let (mut pool, old) = drifted_pool();
    let lab = std::sync::Arc::clone(&pool.lab);
    let snapshot = pool.file(&pool.sexton(&["snapshot"]).ok().stdout);
    for source in [&[][..], &["--snapshot", &snapshot]] {
        let plan = pool.sexton(&[&["plan", "-o", "json"], source].concat()).ok();
        assert!(
            plan.stdout.contains("general/c4")
                && plan.decisions(&["verdict", "action"]) == ["Remove Delete"],
            "{}",
            plan.stdout
        );
    }
    pool.sandbox.act_as("sexton");
    let is_a_creation = |line: &str| line.starts_with("POST") && line.contains("/nodeclaims");
    let proxy = Proxy::interpose(&mut pool.sandbox, move |it| {
        if is_a_creation(&it.line) { Fate::LoseReply } else { Fate::Pass }
    });
    let controller = pool.controller(&["--leader-elect=false"]);
    until("the NodeClaim", || {
        lab.api().get(CLAIMS).unwrap()["items"].as_array().unwrap().len() == 2
    });
    drop(controller);
    let _controller = pool.controller(&["--leader-elect=false"]);
    until("it to be on record", || pool.launches().iter().any(|it| it["stage"] == "Starting"));
    assert!(pool.is_unmarked(&old));

    let (new, claim) = join(&pool);
    assert_eq!(pool.node(&new)["metadata"]["annotations"][SHIELD], "true");
    until("the old NodeClaim to go", || {
        lab.api().find(&format!("{CLAIMS}/claim-{old}")).unwrap().is_none()
    });
    lab.api().delete(&node_path(&old)).unwrap();
    until("the ledger to empty", || pool.launches().is_empty() && pool.retirements().is_empty());
    for object in [pool.node(&new), lab.api().get(&format!("{CLAIMS}/{claim}")).unwrap()] {
        assert_eq!(object["metadata"]["annotations"][SHIELD], Value::Null);
    }
    assert_eq!(
        (pool.places("web", 2), proxy.requests(|it| is_a_creation(&it.line)).len()),
        (vec![new; 2], 1)
    );
}

#[test]
fn teardown_takes_a_successors_shield_off() {
    let (pool, _) = drifted_pool();
    let controller = pool.controller(&["--leader-elect=false"]);
    until("it to be on record", || pool.launches().iter().any(|it| it["stage"] == "Starting"));
    controller.stop();
    let (new, claim) = join(&pool);
    pool.sexton(&["teardown"]).ok();
    for object in [pool.node(&new), pool.lab.api().get(&format!("{CLAIMS}/{claim}")).unwrap()] {
        assert_eq!(object["metadata"]["annotations"][SHIELD], Value::Null);
    }
}

#[test]
fn without_the_right_to_read_node_pools_a_node_whose_pods_fit_elsewhere_still_goes() {
    let (mut pool, old) = drifted_pool();
    let _proxy = Proxy::interpose(&mut pool.sandbox, |it| {
        if it.line.contains("/nodepools") { Fate::Refuse(403) } else { Fate::Pass }
    });
    let plan = || {
        pool.sexton(&["plan", "-o", "json"])
            .ok()
            .decisions(&["name", "verdict", "message"])
            .concat()
    };
    assert!(plan().contains("cannot read nodepools"), "{}", plan());
    pool.maker.node("new");
    assert!(plan().starts_with(&format!("{old} Remove")), "{}", plan());
}

#[test]
fn it_passes_the_check_of_providers() {
    let (pool, old) = drifted_pool();
    let (api, mut has_joined) = (pool.lab.api(), false);
    pool.scale("web", 0);
    let play = || {
        let claims = api.get(CLAIMS).unwrap()["items"].as_array().unwrap().clone();
        if claims.len() == 2 && !std::mem::replace(&mut has_joined, true) {
            let (node, claim) = join(&pool);
            api.merge_patch(&format!("{CLAIMS}/{claim}/status"), &json!({"status": {"providerID": format!("lab://{node}"), "conditions": claimed(&old)[1]["status"]["conditions"]}})).unwrap();
        }
        for node in
            pool.nodes().iter().filter(|it| claims.len() < 2 && it["spec"]["unschedulable"] == true)
        {
            if claims.iter().all(|it| it["status"]["providerID"] != node["spec"]["providerID"]) {
                // The garbage collector may be first, since the NodeClaim owned the node.
                let _ = api.delete(&node_path(node["metadata"]["name"].as_str().unwrap()));
            }
        }
    };
    assert_eq!(
        passes(&pool, &old, "expireAfter: 30d, launch: {}, provider: {karpenter: {}}", play),
        ["Launch", "Remove"]
    );
}
