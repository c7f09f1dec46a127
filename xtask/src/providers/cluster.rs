//! A control plane with Sexton installed, whose nodes a provider makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lab::{Contents, Lab};
use serde_json::{Value, json};

use crate::binary;
use crate::running::Running;

/// From a machine's launch until its node joins.
pub(super) const BOOT: Duration = Duration::from_secs(15);
pub(super) const NODES: &str = "/api/v1/nodes?labelSelector=pool%3Dlab";
pub(super) const PODS: &str = "/api/v1/namespaces/default/pods";
const STATE: &str = "sexton-system";

pub(super) struct Cluster {
    pub(super) lab: Lab,
    sexton: PathBuf,
    kubeconfig: PathBuf,
    /// What Sexton's environment has besides.
    pub(super) variables: OnceLock<Vec<(&'static str, String)>>,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(super) fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn is_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// Of a pod or a node.
pub(super) fn is_ready(object: &Value) -> bool {
    !is_deleted(object)
        && each(&object["status"]["conditions"])
            .any(|it| it["type"] == "Ready" && it["status"] == "True")
}

pub(super) fn has_taint(node: &Value, key: &str) -> bool {
    each(&node["spec"]["taints"]).any(|it| it["key"] == key)
}

impl Cluster {
    pub(super) fn start(sexton: &Path, contents: Contents, is_isolated: bool) -> Result<Self> {
        let lab = Lab::builder()
            .nodes(0)
            .any_node(true)
            .isolated(is_isolated)
            .contents(contents)
            .start()?;
        binary::install(&lab, sexton, &["--with-nodes", "--with-restart"])?;
        let kubeconfig = lab.service_account_kubeconfig(STATE, "sexton")?;
        Ok(Self { lab, sexton: sexton.into(), kubeconfig, variables: OnceLock::new() })
    }

    fn command(&self) -> Command {
        let mut command = self.lab.command(&self.sexton);
        command.envs(self.variables.get().cloned().unwrap_or_default());
        command
    }

    /// With no more rights than its manifests give it.
    pub(super) fn controller(&self) -> Result<Running> {
        let mut command = self.command();
        command
            .args(["run", "--leader-elect=false", "--log-format=json"])
            .env("KUBECONFIG", &self.kubeconfig);
        Running::start(&self.lab, "sexton", &mut command)
    }

    /// All that `sexton plan` prints.
    pub(super) fn plan(&self) -> Result<String> {
        let output = self.command().arg("plan").output()?;
        Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
    }

    /// What `sexton forecast -o json` prints.
    pub(super) fn forecast(&self) -> Result<Value> {
        let output = self.command().args(["forecast", "--for=1h", "-o", "json"]).output()?;
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// A NodePolicy for the pool with these fields, and a Budget for so many of its nodes.
    pub(super) fn apply_policy(&self, mut spec: Value, at_once: &Value) -> Result<()> {
        let selector = json!({"matchLabels": {"pool": "lab"}});
        spec["selector"] = selector.clone();
        let budget = json!({"target": "Nodes", "scope": {"selector": selector}, "limits": [{"max": at_once}]});
        for (kind, spec) in [("Budget", budget), ("NodePolicy", spec)] {
            let object = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": kind, "metadata": {"name": "lab"}, "spec": spec});
            binary::apply(&self.lab, object.to_string().as_bytes())?;
        }
        Ok(())
    }

    /// Installs the CRDs in a folder.
    pub(super) fn install(&self, folder: &Path) -> Result<()> {
        let output = self.lab.kubectl().args(["create", "-f"]).arg(folder).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        self.wait_for_crds()
    }

    pub(super) fn wait_for_crds(&self) -> Result<()> {
        let wait = ["wait", "--for=condition=Established", "crd", "--all", "--timeout=2m"];
        ensure!(
            self.lab.kubectl().args(wait).output()?.status.success(),
            "the CRDs are not served"
        );
        Ok(())
    }

    pub(super) fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.lab.api().get(path)?["items"].take())?)
    }

    /// The retirements and the launches that are on record.
    pub(super) fn in_progress(&self) -> Result<Vec<Value>> {
        let path = format!("/api/v1/namespaces/{STATE}/configmaps/sexton-node-ledger");
        let Some(stored) = self.lab.api().find(&path)? else { return Ok(Vec::new()) };
        let ledger: Value = serde_json::from_str(text(&stored["data"]["ledger.json"]))?;
        Ok(each(&ledger["retirements"]).chain(each(&ledger["launches"]["open"])).cloned().collect())
    }

    /// Copies the logs into `target`, since the lab's folder goes with it.
    pub(super) fn keep_logs(&self, name: &str) -> Result<PathBuf> {
        let folder = binary::repository().join("target/providers").join(name);
        fs::create_dir_all(&folder)?;
        for entry in fs::read_dir(self.lab.dir())?
            .flatten()
            .filter(|it| it.path().extension().is_some_and(|it| it == "log"))
        {
            fs::copy(entry.path(), folder.join(entry.file_name()))?;
        }
        fs::write(folder.join("plan.txt"), self.plan()?)?;
        fs::write(folder.join("nodes.json"), json!(self.list(NODES)?).to_string())?;
        fs::write(folder.join("pods.json"), json!(self.list(PODS)?).to_string())?;
        Ok(folder.canonicalize()?)
    }
}

/// Tries twice a second until there is no error, and otherwise gives the last one.
pub(super) fn eventually<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(_) if began.elapsed() < patience => sleep(Duration::from_millis(500)),
            result => return result.with_context(|| format!("after {patience:?}")),
        }
    }
}
