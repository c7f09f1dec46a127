//! `sexton drain` beside `kubectl drain`, with the same flags, on the same node.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use lab::{Lab, wait_for};
use serde_json::{Value, json};

use crate::{binary, workloads};

const NODE: &str = "node-0";
const PATIENCE: Duration = Duration::from_mins(5);
/// Each Service's name, its replicas on the node and in all, and whether it has a PodDisruptionBudget.
const SERVICES: [(&str, u32, u32, bool); 5] = [
    ("login", 1, 1, false),
    ("search", 1, 1, false),
    ("mail", 2, 2, false),
    ("api", 2, 4, true),
    ("web", 3, 9, true),
];

#[derive(Args)]
pub(crate) struct DrainBench {
    /// How many seconds a pod takes to be Ready
    #[arg(long, default_value_t = 10)]
    start: u32,
    /// How many times each command is run
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
}

/// In seconds: until the command ends, until every replica is Ready again, and with any Service down.
type Figures = [f64; 3];

impl DrainBench {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = self.sexton.clone().map_or_else(|| binary::build("release"), Ok)?;
        let lab = Lab::builder().nodes(3).start()?;
        let mut all = [Vec::new(), Vec::new()];
        for round in 0..self.rounds {
            for (side, command) in [lab.kubectl(), lab.command(&sexton)].into_iter().enumerate() {
                let namespace = format!("round-{round}-{side}");
                self.fill(&lab, &namespace)?;
                all[side].push(measure(&lab, &namespace, command)?);
                succeed(lab.command(&sexton).args(["undrain", NODE]))?;
                succeed(lab.kubectl().args(["delete", "namespace", &namespace]))?;
            }
        }
        println!(
            "The median of {} runs, in seconds{:>16}{:>16}",
            self.rounds, "kubectl drain", "sexton drain"
        );
        for (index, what) in
            ["Until the command ends", "Until every replica is Ready", "With any Service down"]
                .into_iter()
                .enumerate()
        {
            let [kubectl, own] = all.each_ref().map(|runs| {
                let mut figures: Vec<_> = runs.iter().map(|it| it[index]).collect();
                figures.sort_by(f64::total_cmp);
                figures.get(figures.len() / 2).copied().unwrap_or(f64::NAN)
            });
            println!("  {what:30}{kubectl:>16.1}{own:>16.1}");
        }
        Ok(())
    }

    /// Cordons put the same pods on the node each time.
    fn fill(&self, lab: &Lab, namespace: &str) -> Result<()> {
        let cordon = |verb: &str, nodes: &[&str]| succeed(lab.kubectl().arg(verb).args(nodes));
        let annotations = json!({"lab.sexton.dev/ready-after": self.start.to_string()});
        lab.api().create(&workloads::namespace(namespace))?;
        for (is_first, open, closed) in [
            (true, &[NODE][..], &["node-1", "node-2"][..]),
            (false, &["node-1", "node-2"], &[NODE]),
        ] {
            cordon("uncordon", open).and(cordon("cordon", closed))?;
            let mut total = 0;
            for (app, on_the_node, replicas, _) in SERVICES {
                let count = if is_first { on_the_node } else { replicas };
                lab.api().apply(&workloads::deployment(namespace, app, count, &annotations))?;
                total += count as usize;
            }
            wait_for("the pods to be placed", PATIENCE, || {
                (pods(lab, namespace)
                    .iter()
                    .filter(|it| it["spec"]["nodeName"].is_string())
                    .count()
                    == total)
                    .then_some(())
            })?;
        }
        for (app, _, replicas, has_a_pdb) in SERVICES {
            let spec = json!({"clusterIP": "None", "selector": {"app": app}});
            let metadata = json!({"namespace": namespace, "name": app});
            lab.api().create(
                &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}),
            )?;
            if has_a_pdb {
                lab.api().create(&workloads::pdb(namespace, app, replicas - 1))?;
            }
        }
        cordon("uncordon", &[NODE])?;
        wait_until_whole(lab, namespace)?;
        // For the PodDisruptionBudgets' status and the endpoints.
        thread::sleep(Duration::from_secs(2));
        Ok(())
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn pods(lab: &Lab, namespace: &str) -> Vec<Value> {
    let list = lab.api().get(&format!("/api/v1/namespaces/{namespace}/pods")).unwrap_or_default();
    each(&list["items"]).cloned().collect()
}

fn wait_until_whole(lab: &Lab, namespace: &str) -> Result<()> {
    let is_ready = |pod: &&Value| {
        pod["metadata"]["deletionTimestamp"].is_null()
            && each(&pod["status"]["conditions"])
                .any(|it| it["type"] == "Ready" && it["status"] == "True")
    };
    let total: usize = SERVICES.iter().map(|it| it.2 as usize).sum();
    Ok(wait_for("every replica to be Ready", PATIENCE, || {
        (pods(lab, namespace).iter().filter(is_ready).count() == total).then_some(())
    })?)
}

/// At each change of an EndpointSlice, whether any Service has no Ready endpoint.
fn watch_services(lab: &Lab, namespace: &str) -> Result<Receiver<(Instant, bool)>> {
    let events = lab
        .api()
        .watch(&format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"))?;
    let (sender, changes) = mpsc::channel();
    thread::spawn(move || {
        let mut serving = BTreeMap::new();
        for event in events.flatten() {
            let (slice, metadata) = (&event["object"], &event["object"]["metadata"]);
            let serves = event["type"] != "DELETED"
                && each(&slice["endpoints"]).any(|it| it["conditions"]["ready"] == true);
            serving.insert(
                metadata["name"].to_string(),
                serves.then(|| metadata["labels"]["kubernetes.io/service-name"].to_string()),
            );
            let up: BTreeSet<_> = serving.values().flatten().collect();
            if sender.send((Instant::now(), up.len() < SERVICES.len())).is_err() {
                break;
            }
        }
    });
    Ok(changes)
}

fn measure(lab: &Lab, namespace: &str, mut command: Command) -> Result<Figures> {
    let changes = watch_services(lab, namespace)?;
    while changes.recv_timeout(PATIENCE)?.1 {}
    let began = Instant::now();
    succeed(command.args(["drain", NODE, "--ignore-daemonsets", "--delete-emptydir-data"]))?;
    let ended = began.elapsed();
    wait_until_whole(lab, namespace)?;
    let whole = began.elapsed();
    // For the last endpoints.
    thread::sleep(Duration::from_secs(2));
    let changes: Vec<_> = changes.try_iter().chain([(Instant::now(), false)]).collect();
    let down = changes.windows(2).filter(|it| it[0].1).map(|it| it[1].0 - it[0].0).sum();
    Ok([ended, whole, down].map(|it| it.as_secs_f64()))
}
