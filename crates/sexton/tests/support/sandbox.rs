//! A namespace of one test's own on a real control plane, and Sexton pointed at it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fixtures::objects::merge;
use lab::Lab;
use serde_json::{Value, json};
use sexton_core::time::Time;

use super::command::{Ran, SEXTON, run};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(2);

pub(crate) fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    lab::wait_for(what, PATIENCE, probe).unwrap()
}

pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

pub(crate) fn time(value: &Value) -> Time {
    value.as_str().unwrap().parse().unwrap()
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

pub(crate) fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// No test may find the account of whoever runs it, or the instance metadata service.
fn without_aws(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os().filter(|it| it.0.as_encoded_bytes().starts_with(b"AWS_")) {
        command.env_remove(name);
    }
    command
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("AWS_CONFIG_FILE", "/dev/null")
        .env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
}

fn unique() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) struct Sandbox {
    pub(crate) lab: Arc<Lab>,
    pub(crate) namespace: String,
    pub(crate) kubeconfig: PathBuf,
    /// What Sexton's environment has besides.
    pub(crate) variables: Vec<(&'static str, String)>,
    /// Whether Sexton is given `-n`.
    confined: bool,
}

impl Sandbox {
    /// On the control plane that tests share.
    pub(crate) fn new() -> Self {
        Self::on(Lab::shared().unwrap(), true)
    }

    /// On a control plane of its own, all of which Sexton sees.
    pub(crate) fn alone(lab: lab::Builder) -> Self {
        Self::on(Arc::new(lab.start().unwrap()), false)
    }

    pub(crate) fn on(lab: Arc<Lab>, confined: bool) -> Self {
        let namespace = format!("test-{}", unique());
        lab.api()
            .create(
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            )
            .unwrap();
        Self {
            kubeconfig: lab.kubeconfig().into(),
            lab,
            namespace,
            variables: Vec::new(),
            confined,
        }
    }

    /// Another namespace on the same control plane.
    pub(crate) fn neighbour(&self) -> Self {
        Self::on(Arc::clone(&self.lab), self.confined)
    }

    /// The same namespace again, to be given other rights.
    pub(crate) fn twin(&self) -> Self {
        let Self { lab, namespace, kubeconfig, variables, confined } = self;
        Self {
            lab: Arc::clone(lab),
            namespace: namespace.clone(),
            kubeconfig: kubeconfig.clone(),
            variables: variables.clone(),
            confined: *confined,
        }
    }

    pub(crate) fn path(&self, root: &str, rest: &str) -> String {
        format!("/{root}/namespaces/{}/{rest}", self.namespace)
    }

    pub(crate) fn create(&self, api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
        let metadata = json!({"name": name, "namespace": self.namespace});
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        merge(&mut object, rest);
        self.lab.api().create(&object).unwrap()
    }

    /// An ownerless pod whose status is the test's to write.
    pub(crate) fn pod(&self, name: &str, rest: Value) -> Value {
        let mut pod = json!({
            "metadata": {"annotations": {"lab.sexton.dev/kubelet": "manual"}},
            "spec": {"nodeName": "node-0", "containers": [{"name": "app", "image": "app:1"}]},
        });
        merge(&mut pod, rest);
        self.create("v1", "Pod", name, pod)
    }

    pub(crate) fn dead_pod(&self, name: &str) {
        self.pod(name, json!({}));
        self.set_status(name, &json!({"phase": "Failed", "reason": "Evicted"}));
    }

    pub(crate) fn set_status(&self, pod: &str, status: &Value) {
        self.patch_pod(&format!("{pod}/status"), &json!({"status": status}));
    }

    pub(crate) fn patch_pod(&self, pod: &str, patch: &Value) {
        self.lab.api().merge_patch(&self.path("api/v1", &format!("pods/{pod}")), patch).unwrap();
    }

    /// Starts a Deployment whose pods have the label `app`, and these annotations.
    pub(crate) fn start_deployment(&self, name: &str, replicas: usize, annotations: &Value) {
        let labels = json!({"app": name});
        let template = json!({
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": {"containers": [{"name": "app", "image": "app:1"}]},
        });
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        self.create("apps/v1", "Deployment", name, json!({"spec": spec}));
    }

    /// A Deployment that is Ready, and the names of its pods.
    pub(crate) fn deployment(
        &self,
        name: &str,
        replicas: usize,
        annotations: &Value,
    ) -> Vec<String> {
        self.start_deployment(name, replicas, annotations);
        let path = self.path("apis/apps/v1", &format!("deployments/{name}"));
        until("a Ready Deployment", || {
            self.lab.api().get(&path).unwrap()["status"]["availableReplicas"] == replicas
        });
        self.names().into_iter().filter(|pod| pod.starts_with(&format!("{name}-"))).collect()
    }

    pub(crate) fn pdb(&self, app: &str, min_available: usize, expected_allowance: usize) {
        let spec =
            json!({"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}});
        self.create("policy/v1", "PodDisruptionBudget", app, json!({"spec": spec}));
        let path = self.path("apis/policy/v1", &format!("poddisruptionbudgets/{app}"));
        until("the PDB's status", || {
            let status = self.lab.api().get(&path).unwrap()["status"].take();
            status["observedGeneration"] == 1 && status["disruptionsAllowed"] == expected_allowance
        });
    }

    pub(crate) fn list(&self, root: &str, plural: &str) -> Vec<Value> {
        serde_json::from_value(
            self.lab.api().get(&self.path(root, plural)).unwrap()["items"].take(),
        )
        .unwrap()
    }

    pub(crate) fn pods(&self) -> Vec<Value> {
        self.list("api/v1", "pods")
    }

    /// The pods that are not on their way out, by name.
    pub(crate) fn names(&self) -> Vec<String> {
        let staying =
            self.pods().into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        staying.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) fn has(&self, pod: &str) -> bool {
        self.names().iter().any(|name| name == pod)
    }

    pub(crate) fn events(&self, reason: &str) -> Vec<Value> {
        let mut events = self.list("apis/events.k8s.io/v1", "events");
        events.retain(|event| event["reason"] == reason && event["reportingInstance"] == "sexton");
        events
    }

    /// What Sexton has stored under `ledger` or `clocks`; null if nothing.
    pub(crate) fn state(&self, name: &str) -> Value {
        self.state_key(name, name)
    }

    pub(crate) fn state_key(&self, name: &str, key: &str) -> Value {
        let found = self
            .lab
            .api()
            .find(&self.path("api/v1", &format!("configmaps/sexton-{name}")))
            .unwrap();
        let text = found.as_ref().and_then(|it| it["data"][format!("{key}.json")].as_str());
        text.map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
    }

    pub(crate) fn file(&self, content: &str) -> String {
        let path = self.lab.dir().join(format!("file-{}.yaml", unique()));
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub(crate) fn kubectl(&self, args: &[&str], input: &str) -> Ran {
        let mut command = self.lab.kubectl();
        command.args(args);
        run(command, input)
    }

    /// Applies what `sexton manifests` prints, with this namespace as Sexton's own.
    pub(crate) fn install(&self, args: &[&str]) {
        self.kubectl(
            &["apply", "-f", "-"],
            &self.sexton(&[&["manifests"], args].concat()).ok().stdout,
        )
        .ok();
        self.kubectl(
            &["wait", "--for=condition=Established", "crd", "--all", "--timeout=120s"],
            "",
        )
        .ok();
    }

    /// From now on Sexton runs with the rights of this ServiceAccount.
    pub(crate) fn act_as(&mut self, account: &str) {
        self.kubeconfig = self.lab.service_account_kubeconfig(&self.namespace, account).unwrap();
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.lab.command(SEXTON);
        without_aws(&mut command)
            .envs(self.variables.clone())
            .env("KUBECONFIG", &self.kubeconfig)
            .args(args)
            .args(["--state-namespace", &self.namespace]);
        // Without -n these would reach the controllers of other tests.
        let is_of_the_pause = matches!(args, ["pause" | "resume", ..]) && !args.contains(&"-n");
        if self.confined || is_of_the_pause {
            command.args(["-n", &self.namespace]);
        }
        command
    }

    /// Runs a command with no flag for a namespace.
    pub(crate) fn sexton_anywhere(&self, args: &[&str]) -> Ran {
        let mut command = self.lab.command(SEXTON);
        command.env("KUBECONFIG", &self.kubeconfig).args(args);
        run(command, "")
    }

    pub(crate) fn sexton(&self, args: &[&str]) -> Ran {
        run(self.command(args), "")
    }

    /// Runs a command that takes policies and can print JSON.
    pub(crate) fn with_policies(&self, args: &[&str], policies: &str) -> Ran {
        run(self.command(&[args, &["-f", "-", "-o", "json"]].concat()), policies)
    }

    /// Starts `sexton run`, and waits until it has read the cluster.
    pub(crate) fn controller(&self, args: &[&str]) -> Controller {
        let controller = self.spawn_controller(args);
        controller.wait_for_line(&json!({"message": "started"}));
        controller
    }

    pub(crate) fn spawn_controller(&self, args: &[&str]) -> Controller {
        let log = self.lab.dir().join(format!("controller-{}.log", unique()));
        let command = self
            .command(&[&["run", "--log-format", "json", "--log-level", "debug"], args].concat());
        let controller = Controller::spawn(command, log);
        self.lab.adopt(controller.child.id());
        controller
    }
}

pub(crate) struct Controller {
    child: Child,
    log: PathBuf,
}

fn read_log(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

impl Controller {
    pub(crate) fn spawn(mut command: Command, log: PathBuf) -> Self {
        Self { child: command.stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    /// The log lines that have all of these fields.
    pub(crate) fn lines(&self, wanted: &Value) -> Vec<Value> {
        let is_wanted = |line: &Value| {
            wanted.as_object().unwrap().iter().all(|(key, value)| line[key] == *value)
        };
        read_log(&self.log)
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .filter(is_wanted)
            .collect()
    }

    pub(crate) fn wait_for_line(&self, wanted: &Value) -> Value {
        eventually(&format!("the log line {wanted}"), || self.lines(wanted).into_iter().next())
    }

    /// Where it serves, if it was given `--metrics-listen`.
    pub(crate) fn address(&self) -> String {
        self.wait_for_line(&json!({"message": "serving metrics"}))["address"]
            .as_str()
            .unwrap()
            .into()
    }

    pub(crate) fn metrics(&self) -> String {
        super::http::get(&self.address(), "/metrics").body
    }

    pub(crate) fn signal(&self, name: &str) {
        signal(&self.child, name);
    }

    /// Freezes it for long enough to count as a stall, and does something meanwhile.
    pub(crate) fn stall(&self, meanwhile: impl FnOnce()) {
        self.signal("STOP");
        meanwhile();
        std::thread::sleep(Duration::from_millis(1500));
        self.signal("CONT");
    }

    /// Sends SIGTERM, and checks that it stops in good order.
    pub(crate) fn stop(mut self) {
        self.signal("TERM");
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
        self.wait_for_line(&json!({"message": "stopped"}));
    }
}

/// Dropping it is a `kill -9`.
impl Drop for Controller {
    fn drop(&mut self) {
        // A silent log can mean a process that has ended, is stopped, or waits.
        let (ended, stat) =
            (self.child.try_wait(), fs::read_to_string(format!("/proc/{}/stat", self.child.id())));
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = read_log(&self.log);
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "the controller's exit was {ended:?}, and its state {stat:?}. Its log ends:\n{}",
                lines[lines.len().saturating_sub(60)..].join("\n")
            );
        }
    }
}
