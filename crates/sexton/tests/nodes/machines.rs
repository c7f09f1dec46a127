//! The Cluster API and Karpenter providers. The tests play their controllers, and `cargo xtask providers` runs the real ones.
//!
//! The CRDs are loose stand-ins, unless `SEXTON_PEER_CRDS` names a folder that has the real ones.

use std::path::PathBuf;
use std::sync::mpsc;

use fixtures::yard::with;
use lab::Lab;
use serde_json::{Value, json};

use super::conformance::{EVERYTHING, passes};
use super::pool::{DRIFT, Pool, node_path};
use crate::support::command::run;
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::until;

const CAPI: &str = "cluster.x-k8s.io";
const MARK: &str = "cluster.x-k8s.io/delete-machine";
const SHRINK: &str = "empty: {after: 0s}";

/// Installs a CRD that serves only this version.
pub(super) fn install(lab: &Lab, group: &str, kind: &str, version: &str) {
    let plural = kind.to_lowercase() + "s";
    let mut crd: Value = if let Some(folder) =
        std::env::var_os("SEXTON_PEER_CRDS").map(PathBuf::from)
    {
        let project = if group == CAPI { "cluster-api" } else { "karpenter" };
        let mut convert = lab.kubectl();
        convert
            .args(["create", "--dry-run=client", "-o", "json", "-f"])
            .arg(folder.join(project).join(format!("{group}_{plural}.yaml")));
        run(convert, "").ok().json()
    } else {
        let scale =
            json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": version, "served": true, "schema": schema, "subresources": {"status": {}, "scale": scale}}]);
        let scope = if group == CAPI { "Namespaced" } else { "Cluster" };
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "names": {"kind": kind, "plural": plural}, "scope": scope, "versions": versions},
        })
    };
    crd["spec"]["versions"].as_array_mut().unwrap().retain(|it| it["name"] == version);
    crd["spec"]["versions"][0]["storage"] = true.into();
    lab.api().apply(&crd).unwrap();
    until("the CRD to be served", || {
        let listed = lab.api().get(&format!("/apis/{group}/{version}")).unwrap_or_default();
        let resources = listed["resources"].as_array().cloned().unwrap_or_default();
        resources.iter().any(|it| it["name"] == *plural)
            && lab.api().get(&format!("/apis/{group}/{version}/{plural}")).is_ok()
    });
}

/// The MachineDeployment `md`, with a Machine of each node's name.
struct Deployment<'a> {
    lab: &'a Lab,
    root: String,
    /// What its Machines are made from.
    machine: Value,
}

impl<'a> Deployment<'a> {
    fn new(lab: &'a Lab, version: &str, namespace: &str, nodes: &[String], least: usize) -> Self {
        for kind in ["Machine", "MachineSet", "MachineDeployment"] {
            install(lab, CAPI, kind, version);
        }
        let (api_version, root) =
            (format!("{CAPI}/{version}"), format!("/apis/{CAPI}/{version}/namespaces/{namespace}"));
        let create = |kind: &str, name: &str, owner: &Value, spec: &Value| {
            let (title, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
            let owners = json!([{"apiVersion": api_version, "kind": owner["kind"], "name": title, "uid": uid, "controller": true}]);
            let metadata =
                json!({"name": name, "ownerReferences": (!owner.is_null()).then_some(owners)});
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
            lab.api().post(&format!("{root}/{}s", kind.to_lowercase()), &object).unwrap()
        };
        let reference = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "LabMachine", "name": "lab"});
        let machine = json!({"clusterName": "lab", "bootstrap": {"dataSecretName": "none"}, "infrastructureRef": reference});
        let selector = json!({"matchLabels": {"pool": "lab"}});
        let group = json!({"clusterName": "lab", "replicas": nodes.len(), "selector": selector, "template": {"spec": machine}});
        let set = create(
            "MachineSet",
            "set",
            &create("MachineDeployment", "md", &Value::Null, &group),
            &group,
        );
        let owners = json!([{"apiVersion": api_version, "kind": "MachineSet", "name": "set", "uid": set["metadata"]["uid"], "controller": true}]);
        let machine = json!({"apiVersion": api_version, "kind": "Machine", "metadata": {"ownerReferences": owners}, "spec": machine});
        let deployment = Self { lab, root, machine };
        for node in nodes {
            deployment.add_machine(node, true);
        }
        let least = json!({format!("{CAPI}/cluster-api-autoscaler-node-group-min-size"): least.to_string()});
        deployment.patch("", &json!({"metadata": {"annotations": least}}));
        deployment
    }

    fn add_machine(&self, name: &str, has_a_node: bool) {
        let own =
            json!({"metadata": {"name": name}, "spec": {"providerID": format!("lab://{name}")}});
        let machines = format!("{}/machines", self.root);
        self.lab.api().post(&machines, &with(self.machine.clone(), own)).unwrap();
        if has_a_node {
            let status = json!({"status": {"nodeRef": {"name": name}}});
            self.lab.api().merge_patch(&format!("{machines}/{name}/status"), &status).unwrap();
        }
    }

    fn patch(&self, part: &str, patch: &Value) {
        self.lab
            .api()
            .merge_patch(&format!("{}/machinedeployments/md{part}", self.root), patch)
            .unwrap();
    }

    fn replicas(&self) -> Value {
        self.lab.api().get(&format!("{}/machinedeployments/md", self.root)).unwrap()["spec"]["replicas"].take()
    }

    fn machines(&self, only_marked: bool) -> Vec<String> {
        let list = self.lab.api().get(&format!("{}/machines", self.root)).unwrap();
        let all = list["items"].as_array().unwrap().iter().map(|it| &it["metadata"]);
        let wanted = all.filter(|it| !only_marked || it["annotations"][MARK].is_string());
        wanted.map(|it| it["name"].as_str().unwrap().into()).collect()
    }

    /// What Cluster API does once the group is lowered.
    fn reconcile(&self, pool: &Pool) {
        for name in self.machines(true) {
            self.lab.api().delete(&format!("{}/machines/{name}", self.root)).unwrap();
            pool.lab.api().delete(&node_path(&name)).unwrap();
        }
    }
}

#[test]
fn a_shrink_waits_out_a_rollout_lowers_once_across_a_crash_and_stops_at_the_minimum() {
    let mut pool = Pool::new();
    let (nodes, lab) = ([(); 4].map(|()| pool.maker.node("new")), std::sync::Arc::clone(&pool.lab));
    let group = Deployment::new(&lab, "v1beta2", &pool.namespace, &nodes, 2);
    let spec = format!("{SHRINK}, provider: {{clusterAPI: {{namespace: {}}}}}", pool.namespace);
    let resources = pool.resources(&spec, 3);
    let reasons = pool.with_policies(&["plan"], &resources).ok().decisions(&["action", "reason"]);
    assert_eq!(
        reasons,
        ["Shrink Matched", "Shrink Matched", "Shrink GroupMinimum", "Shrink GroupMinimum"]
    );

    let ((tell, told), mut is_first) = (mpsc::channel(), true);
    let proxy = Proxy::interpose(&mut pool.sandbox, move |request| {
        let loses = request.line.contains("/scale") && std::mem::take(&mut is_first);
        if loses && tell.send(()).is_ok() { Fate::LoseReply } else { Fate::Pass }
    });
    let args = ["-f", &pool.file(&resources), "--leader-elect=false"];
    let controller = pool.controller(&args);
    controller.wait_for_line(&json!({"stage": "Checking"}));
    let sets = format!("{}/machinesets", group.root);
    let next = json!({"metadata": {"name": "next", "uid": null, "resourceVersion": null}, "spec": {"replicas": 1}});
    lab.api().post(&sets, &with(lab.api().get(&format!("{sets}/set")).unwrap(), next)).unwrap();
    let waiting = "Releasing: MachineDeployment/md is rolling out";
    until("both to wait for the rollout", || {
        pool.with_policies(&["plan"], &resources).ok().decisions(&["message"])[..2] == [waiting; 2]
    });
    assert_eq!((group.replicas(), group.machines(true)), (json!(4), vec![]));

    lab.api().merge_patch(&format!("{sets}/next"), &json!({"spec": {"replicas": 0}})).unwrap();
    until("the first write to land", || group.replicas() == 3);
    told.recv().unwrap();
    drop(controller);
    let controller = pool.controller(&args);
    until("it to be on record", || pool.retirements().iter().any(|it| it["stage"] == "Released"));
    assert_eq!((group.replicas(), group.machines(true).len()), (json!(3), 1));
    group.reconcile(&pool);
    until("the second shrink", || group.replicas() == 2);
    group.reconcile(&pool);
    until("the ledger to empty", || pool.retirements().is_empty());
    controller.stop();
    assert_eq!(
        pool.with_policies(&["plan"], &resources).ok().decisions(&["reason"]),
        ["GroupMinimum"; 2]
    );
    assert_eq!(proxy.requests(|it| it.line.contains("/scale")).len(), 2);
}

#[test]
fn a_shrink_that_is_refused_takes_its_mark_off_the_machine() {
    let mut pool = Pool::new();
    let (nodes, lab) = ([pool.maker.node("new")], std::sync::Arc::clone(&pool.lab));
    let group = Deployment::new(&lab, "v1beta2", &pool.namespace, &nodes, 0);
    let proxy = Proxy::interpose(&mut pool.sandbox, |it| {
        if it.line.contains("/scale") { Fate::Refuse(403) } else { Fate::Pass }
    });
    let resources = pool.resources(&format!("{SHRINK}, provider: {{clusterAPI: {{}}}}"), 1);
    pool.with_policies(&["run", "--once"], &resources).fails(1, "1 of the removals failed");
    assert_eq!(proxy.requests(|it| it.body.contains(MARK)).len(), 2);
    assert!(
        group.machines(true).is_empty() && group.replicas() == 1 && pool.is_unmarked(&nodes[0])
    );
}

#[test]
fn a_group_is_not_lowered_while_a_cluster_class_applies_its_replicas() {
    let pool = Pool::new();
    let nodes = [pool.maker.node("new"), pool.maker.node("new")];
    let group = Deployment::new(&pool.lab, "v1beta2", &pool.namespace, &nodes, 0);
    let spec = format!("{SHRINK}, provider: {{clusterAPI: {{namespace: {}}}}}", pool.namespace);
    let apply = |spec: Value| {
        let metadata = json!({"name": "md", "namespace": pool.namespace});
        let object = json!({"apiVersion": format!("{CAPI}/v1beta2"), "kind": "MachineDeployment", "metadata": metadata, "spec": spec});
        let args = [
            "apply",
            "--server-side",
            "--field-manager=capi-topology",
            "--validate=false",
            "-f",
            "-",
        ];
        pool.kubectl(&args, &object.to_string()).ok();
    };
    let run_once = || pool.with_policies(&["run", "--once"], &pool.resources(&spec, 1)).ok();
    apply(json!({"clusterName": "lab", "replicas": 2}));
    let held = run_once().decisions(&["reason", "message"]);
    assert!(
        held.len() == 2
            && held.iter().all(|it| it.starts_with("Provider") && it.contains("ClusterClass")),
        "{held:?}"
    );
    assert!(group.replicas() == 2 && pool.is_unmarked(&nodes[0]));
    apply(json!({"clusterName": "lab"}));
    run_once();
    assert_eq!(group.replicas(), 1);
}

#[test]
fn a_404_that_is_not_about_the_machine_does_not_mean_that_it_was_taken() {
    for method in ["GET", "DELETE"] {
        let mut pool = Pool::new();
        let (nodes, lab) = ([pool.maker.node("old")], std::sync::Arc::clone(&pool.lab));
        let group = Deployment::new(&lab, "v1beta2", &pool.namespace, &nodes, 0);
        let _proxy = Proxy::interpose(&mut pool.sandbox, move |it| {
            let is_hit = it.line.starts_with(method) && it.line.contains("/machines/");
            if is_hit { Fate::Refuse(404) } else { Fate::Pass }
        });
        let spec = format!("{DRIFT}, provider: {{clusterAPI: {{namespace: {}}}}}", pool.namespace);
        let controller = pool.controller(&["-f", &pool.file(&pool.resources(&spec, 1))]);
        controller.wait_for_line(&json!({"outcome": "Failed", "why": "injected (404)"}));
        assert!(pool.retirements().iter().all(|it| it["stage"] != "Released"));
        assert_eq!(group.machines(false), nodes);
    }
}

#[test]
fn a_management_cluster_on_v1beta1_replaces_one_node_and_gives_up_another() {
    let (pool, management) =
        (Pool::new(), Lab::builder().nodes(0).controllers(false).start().unwrap());
    let nodes = [pool.maker.node("old"), pool.maker.node("new")];
    let group = Deployment::new(&management, "v1beta1", "default", &nodes, 0);
    let resources = |spec| {
        pool.resources(
            &format!("{spec}, provider: {{clusterAPI: {{kubeconfigSecretRef: {{name: capi}}}}}}"),
            1,
        )
    };
    let refusal = || {
        pool.with_policies(&["plan"], &resources(DRIFT))
            .ok()
            .decisions(&["reason", "message"])
            .concat()
    };
    assert!(
        refusal().starts_with("MissingData cannot read machines: there is no Secret capi in test-")
    );
    let witness = pool.lab.dir().join(format!("{}-ran", pool.namespace));
    let user = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [witness]}});
    let mut flatten = management.kubectl();
    flatten.args(["config", "view", "--raw", "--flatten", "-o", "json"]);
    let kubeconfig = run(flatten, "").ok().json();
    let mut with_a_program = kubeconfig.clone();
    with_a_program["users"][0]["user"] = user;
    pool.secret("capi", "value", &with_a_program.to_string());
    assert!(
        refusal().ends_with("names a program or a file; put the credentials in it")
            && !witness.exists()
    );

    pool.secret("capi", "value", &kubeconfig.to_string());
    let run_once = |spec| {
        pool.with_policies(&["run", "--once"], &resources(spec))
            .ok()
            .decisions(&["name", "action", "outcome"])
    };
    assert_eq!(run_once(DRIFT), [format!("{} Replace Removed", nodes[0])]);
    assert_eq!((group.replicas(), group.machines(false)), (json!(2), nodes[1..].to_vec()));
    pool.lab.api().delete(&node_path(&nodes[0])).unwrap();
    group.patch("", &json!({"spec": {"replicas": 1}}));
    // The first node's slot is still on record, and is free to a preview and to a run alike.
    for preview in [&["plan"][..], &["run", "--once", "--dry-run"]] {
        assert_eq!(
            pool.with_policies(preview, &resources(SHRINK)).ok().decisions(&["verdict"]),
            ["Remove"]
        );
    }
    assert_eq!(run_once(SHRINK), [format!("{} Shrink Removed", nodes[1])]);
    assert_eq!((group.replicas(), group.machines(true)), (json!(0), nodes[1..].to_vec()));
}

#[test]
fn the_rights_of_the_manifests_delete_a_node_claim_and_lower_a_group() {
    let mut pool = Pool::alone(3);
    let (nodes, lab) = ([(); 3].map(|()| pool.maker.node("old")), std::sync::Arc::clone(&pool.lab));
    install(&lab, "karpenter.sh", "NodeClaim", "v1");
    let path = "/apis/karpenter.sh/v1/nodeclaims";
    let spec = json!({"nodeClassRef": {"group": "lab.test", "kind": "Class", "name": "lab"}, "requirements": []});
    let metadata = json!({"name": "claim", "finalizers": ["karpenter.sh/termination"]});
    lab.api().post(path, &json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "spec": spec})).unwrap();
    let status =
        json!({"status": {"nodeName": nodes[0], "providerID": format!("lab://{}", nodes[0])}});
    lab.api().merge_patch(&format!("{path}/claim/status"), &status).unwrap();
    let group = Deployment::new(&lab, "v1beta2", &pool.namespace, &nodes[1..2], 0);
    pool.install(&["--with-nodes"]);
    pool.sandbox.act_as("sexton");

    let run_once = |provider: &str| {
        let resources = pool.resources(&format!("{SHRINK}, provider: {{{provider}: {{}}}}"), 3);
        pool.with_policies(&["run", "--once"], &resources)
            .ok()
            .decisions(&["action", "reason", "outcome"])
    };
    assert_eq!(
        run_once("karpenter"),
        ["Delete Matched Removed", "Delete Provider", "Delete Provider"]
    );
    assert!(
        lab.api().get(&format!("{path}/claim")).unwrap()["metadata"]["deletionTimestamp"]
            .is_string()
    );
    assert_eq!(
        run_once("clusterAPI"),
        ["Shrink Matched Removed", "Delete InProgress", "Shrink Provider"]
    );
    assert_eq!((group.replicas(), group.machines(true)), (json!(0), nodes[1..2].to_vec()));
}

#[test]
fn a_single_run_that_cannot_write_the_ledger_touches_nothing_and_ends() {
    let mut pool = Pool::new();
    let (nodes, lab) = ([pool.maker.node("old")], std::sync::Arc::clone(&pool.lab));
    let group = Deployment::new(&lab, "v1beta2", &pool.namespace, &nodes, 0);
    let proxy = Proxy::interpose(&mut pool.sandbox, |it| {
        if it.body.contains("sexton-node-ledger") { Fate::Refuse(403) } else { Fate::Pass }
    });
    let resources = pool.resources(&format!("{DRIFT}, provider: {{clusterAPI: {{}}}}"), 1);
    pool.with_policies(&["run", "--once"], &resources).fails(1, "some removals were held back");
    assert!(proxy.requests(|it| it.line.starts_with("PATCH") || it.is_removal()).is_empty());
    assert_eq!(group.machines(false), nodes);
}

#[test]
fn a_group_is_raised_from_zero_once_across_a_crash_and_a_machine_that_never_joins_is_taken_back() {
    let mut pool = Pool::alone(1);
    let lab = std::sync::Arc::clone(&pool.lab);
    let group = Deployment::new(&lab, "v1beta2", &pool.namespace, &[], 0);
    let labels = json!({"capacity.cluster-autoscaler.kubernetes.io/labels": format!("pool={}", pool.namespace)});
    group.patch(
        "",
        &json!({"metadata": {"annotations": with(fixtures::machines::on_offer(0, 5, "0.2"), labels)}}),
    );
    pool.install(&["--with-nodes"]);
    pool.replicas("web", 2, "4", json!({}));
    let policy = pool.resources("launch: {timeout: 40s}, provider: {clusterAPI: {}}", 1);
    pool.kubectl(&["apply", "-f", "-"], &policy).ok();
    until("a preview", || {
        pool.sexton(&["plan", "-o", "json"]).ok().json()["hourlyCost"]["change"] == 0.4
    });
    let snapshot = pool.file(&pool.sexton(&["snapshot"]).ok().stdout);
    assert_eq!(
        pool.sexton(&["plan", "--snapshot", &snapshot, "-o", "json"]).ok().json()["hourlyCost"]["change"],
        0.4
    );

    pool.sandbox.act_as("sexton");
    let mut is_first = true;
    let proxy = Proxy::interpose(&mut pool.sandbox, move |request| {
        if request.line.contains("/scale") && std::mem::take(&mut is_first) {
            Fate::LoseReply
        } else {
            Fate::Pass
        }
    });
    let controller = pool.controller(&["--leader-elect=false"]);
    until("the group to be raised", || group.replicas() == 2);
    drop(controller);
    let controller = pool.controller(&["--leader-elect=false"]);
    let status =
        || lab.api().get("/apis/sexton.dev/v1alpha1/nodepolicies/pool").unwrap()["status"].take();
    until("it to be on record", || status()["launching"][1]["stage"] == "Starting");
    assert_eq!(status()["nodes"]["coming"], 2);

    let node = pool.maker.node("new");
    group.add_machine("dud", false);
    group.add_machine(&node, true);
    controller.wait_for_line(&json!({"message": "launched", "node": node}));
    controller.wait_for_line(&json!({"message": "launch ended", "outcome": "Cancelled"}));
    assert_eq!((group.replicas(), group.machines(true)), (json!(1), vec!["dud".to_owned()]));
    assert_eq!(proxy.requests(|it| it.line.contains("/scale")).len(), 2);
    until("a warning", || {
        status()["conditions"][0]["message"].as_str().unwrap().contains("no node joined in 40s")
    });
}

#[test]
fn cluster_api_passes_the_check_of_providers() {
    let pool = Pool::new();
    let nodes = [pool.maker.node("old"), pool.maker.node("old")];
    let group = Deployment::new(&pool.lab, "v1beta2", &pool.namespace, &nodes, 0);
    group.patch("", &json!({"metadata": {"annotations": {format!("{}-max-size", fixtures::machines::SIZE): "5"}}}));
    let play = || {
        let (wanted, machines) = (group.replicas().as_u64().unwrap(), group.machines(false));
        for node in pool.nodes().iter().map(|it| it["metadata"]["name"].as_str().unwrap()) {
            if !machines.iter().any(|it| it == node) {
                pool.lab.api().delete(&node_path(node)).unwrap();
            }
        }
        if wanted < machines.len() as u64 {
            group.reconcile(&pool);
        } else if wanted > machines.len() as u64 {
            group.add_machine(&pool.maker.node("new"), true);
        }
    };
    let spec = format!("{EVERYTHING}, provider: {{clusterAPI: {{namespace: {}}}}}", pool.namespace);
    assert_eq!(passes(&pool, &nodes[0], &spec, play), ["Launch", "Replace", "Remove"]);
    assert_eq!((group.replicas(), group.machines(false)), (json!(1), nodes[1..].to_vec()));
}
