//! State and budgets that are deleted without anyone having lifted them.

use fixtures::{budget, policy};
use lab::Lab;
use serde_json::json;

use super::ANY_AGE;
use super::crds::installed;
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{Sandbox, until};

fn everything() -> String {
    policy(&format!("{ANY_AGE}, allow: [Ownerless]"))
}

#[test]
fn a_ledger_that_vanishes_is_written_back_with_its_pause_and_its_rates() {
    let state = Sandbox::alone(Lab::builder());
    let shop = state.neighbour();
    shop.pod("a", json!({}));
    shop.pod("b", json!({}));
    let file = state.file(&(everything() + &budget("limits: [{max: 1, per: 1h}]")));
    let controller = state.controller(&["-f", &file]);
    until("the rate to be used", || {
        shop.names() == ["b"] && state.state("ledger")["slots"].is_array()
    });
    state.sexton(&["pause", "--reason", "incident"]).ok();
    shop.dead_pod("dead");
    let (api, path) = (state.lab.api(), state.path("api/v1", "configmaps/sexton-ledger"));
    let uid = || api.find(&path).unwrap().map(|it| it["metadata"]["uid"].clone());
    let is_back = |old| {
        uid().is_some_and(|new| Some(new) != old)
            && state.state_key("ledger", "pause")["reason"] == "incident"
    };

    for deleted in [path.clone(), format!("/api/v1/namespaces/{}", state.namespace)] {
        let old = uid();
        api.delete(&deleted).unwrap();
        until(&format!("{deleted} to be written back"), || is_back(old.clone()));
    }
    // Another process makes it anew before the controller can.
    let old = uid();
    controller.stall(|| {
        api.delete(&path).unwrap();
        state.create("v1", "ConfigMap", "sexton-ledger", json!({}));
    });
    until("the new one to be filled", || is_back(old.clone()));
    assert!(controller.lines(&json!({"level": "WARN", "name": "sexton-ledger"})).len() >= 3);
    assert_eq!(shop.names(), ["b", "dead"]);

    drop(controller);
    state.sexton(&["resume"]).ok();
    let ran = state.sexton(&["run", "--once", "-f", &file, "-o", "json"]).ok();
    assert_eq!(ran.decisions(&["name", "reason"]), ["dead Matched", "b Budget"]);
}

#[test]
fn a_budget_that_goes_with_its_crd_is_unreadable_and_not_lifted() {
    let mut sandbox = installed();
    let (admin, freeze) = (sandbox.twin(), budget("limits: [{max: 0}]"));
    let apply = |resources: &str| admin.kubectl(&["apply", "-f", "-"], resources).ok();
    for may_read_the_crd in [true, false] {
        let _proxy = (!may_read_the_crd).then(|| {
            Proxy::interpose(&mut sandbox, |request| {
                if request.line.contains("customresourcedefinitions") {
                    Fate::Refuse(403)
                } else {
                    Fate::Pass
                }
            })
        });
        apply(&[freeze.clone(), everything()].concat());
        admin.pod("live", json!({}));
        let controller = sandbox.controller(&["--leader-elect=false"]);
        let held = |reason| controller.lines(&json!({"pod": "live", "reason": reason})).len();
        until("the freeze", || held("Budget") == 1);

        admin.kubectl(&["delete", "crd", "budgets.sexton.dev"], "").ok();
        until("the budgets to be unreadable", || held("MissingData") > 0);
        let plan = sandbox.sexton(&["plan", "-o", "json"]).ok().says("is missing or being deleted");
        assert_eq!(plan.decisions(&["reason"]), ["MissingData"]);
        sandbox.sexton(&["run", "--once"]).fails(1, "the view of budgets is missing");

        admin.install(&[]);
        until("the freeze to hold again", || held("Budget") > 1);
        assert!(admin.has("live"));
        apply(&freeze);
        admin.kubectl(&["delete", "budget", "b"], "").ok();
        until("a budget that is deleted to be lifted", || !admin.has("live"));
        controller.stop();
        let pod = admin.path("api/v1", "pods/live?gracePeriodSeconds=0");
        until("the pod to be gone", || admin.lab.api().delete(&pod).is_err());
    }
}
