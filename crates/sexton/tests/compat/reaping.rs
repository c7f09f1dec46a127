//! A drop-in on the real control plane, with only pod-reaper's rights.

use std::process::Command;

use serde_json::{Value, json};

use super::variables;
use crate::support::command::SEXTON;
use crate::support::sandbox::{Controller, Sandbox, eventually, until};

/// Lets the ServiceAccount `reaper` list and delete, and perhaps evict, in the sandbox's namespace.
pub(super) fn grant(sandbox: &Sandbox, evict: bool) {
    let mut rules =
        vec![json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "delete"]})];
    rules.extend(
        evict.then(
            || json!({"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]}),
        ),
    );
    let (version, namespace) = ("rbac.authorization.k8s.io/v1", &sandbox.namespace);
    sandbox.create(version, "Role", "reaper", json!({"rules": rules}));
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reaper"},
        "subjects": [{"kind": "ServiceAccount", "name": "reaper", "namespace": namespace}],
    });
    sandbox.create(version, "RoleBinding", "reaper", binding);
    let attributes = json!({"namespace": namespace, "verb": "list", "resource": "pods"});
    let review = json!({"spec": {"user": format!("system:serviceaccount:{namespace}:reaper"), "resourceAttributes": attributes}});
    until("the rights to take effect", || {
        let answer =
            sandbox.lab.api().post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        answer.unwrap()["status"]["allowed"] == true
    });
}

pub(super) fn confined(evict: bool) -> Sandbox {
    let mut sandbox = Sandbox::new();
    grant(&sandbox, evict);
    sandbox.act_as("reaper");
    sandbox
}

pub(super) fn command(sandbox: &Sandbox, settings: &str) -> Command {
    let mut command = Command::new(SEXTON);
    command
        .arg("reaper")
        .env_clear()
        .env("KUBECONFIG", &sandbox.kubeconfig)
        .env("NAMESPACE", &sandbox.namespace);
    command.envs(variables("SCHEDULE=@every 1s; LOG_LEVEL=debug")).envs(variables(settings));
    command
}

pub(super) fn start(sandbox: &Sandbox, settings: &str) -> Controller {
    Controller::spawn(command(sandbox, settings), sandbox.file("").into())
}

/// Waits until the first cycle is over, and gives its lines.
pub(super) fn first_cycle(reaper: &Controller) -> Vec<Value> {
    eventually("a whole cycle", || {
        let lines = reaper.lines(&json!({}));
        let cycles: Vec<_> = lines.split(|it| it["msg"] == "starting reap cycle").collect();
        (cycles.len() > 2).then(|| cycles[1].to_vec())
    })
}

/// The pods of the lines whose message starts so.
pub(super) fn pods_in<'a>(lines: &'a [Value], message: &str) -> Vec<&'a str> {
    let wanted = lines.iter().filter(|it| it["msg"].as_str().unwrap().starts_with(message));
    wanted.map(|it| it["pod"].as_str().unwrap()).collect()
}
