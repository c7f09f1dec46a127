//! A plan for nodes at size, in the case that costs the most: every node is due.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use lab::Lab;
use serde_json::{Value, json};

use crate::bench::{PATIENCE, logged, mebibytes};
use crate::crowd::{self, REPLICAS};
use crate::{bench_extender, binary};

const NODES: usize = 500;
const PODS: usize = 15_000;
const RUNS: usize = 5;
const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Args)]
pub(crate) struct BenchNodes {
    /// Also save the snapshot here, to profile with
    #[arg(long, value_name = "FILE")]
    keep_snapshot: Option<PathBuf>,
}

fn policy(suspend: bool) -> String {
    let spec = json!({"underutilized": {"after": "0s"}, "provider": {"cordon": {}}, "dryRun": true, "suspend": suspend});
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "NodePolicy", "metadata": {"name": "bench"}, "spec": spec})
        .to_string()
}

fn node(index: usize) -> Value {
    let name = format!("node-{index}");
    let labels = json!({"kubernetes.io/hostname": name, ZONE: format!("zone-{}", index % 3), "tier": format!("t{}", index / REPLICAS % 5)});
    let status = json!({
        "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status})
}

/// Of every ten workloads, two have anti-affinity, two a zone spread and two a node selector.
fn constrain(index: usize, pod: &mut Value) {
    let (workload, own) =
        (index / REPLICAS, json!({"matchLabels": {"app": pod["metadata"]["labels"]["app"]}}));
    let spec = &mut pod["spec"];
    let requests = json!({"cpu": format!("{}m", 100 * (1 + workload % 7)), "memory": format!("{}Mi", 256 * (1 + workload % 11))});
    spec["containers"][0]["resources"] = json!({"requests": requests});
    // A node's pods are 50 workloads apart, so this gives each node the same mix.
    match (workload + workload / 50) % 10 {
        0 | 1 => {
            let term = json!({"labelSelector": own, "topologyKey": "kubernetes.io/hostname"});
            spec["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        }
        2 | 3 => {
            let spread = json!({"labelSelector": own, "topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"});
            spec["topologySpreadConstraints"] = json!([spread]);
        }
        4 | 5 => spec["nodeSelector"] = json!({"tier": format!("t{}", workload % 5)}),
        _ => {}
    }
}

impl BenchNodes {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = binary::build("release")?;
        let lab = Lab::builder().nodes(0).controllers(false).start()?;
        eprintln!("Creating {NODES} nodes and {PODS} pods");
        (0..NODES).try_for_each(|index| lab.api().create(&node(index)).map(drop))?;
        crowd::fill(&lab, PODS, constrain)?;
        let [active, idle, log] =
            ["active.json", "idle.json", "sexton.log"].map(|it| lab.dir().join(it));
        let snapshot =
            self.keep_snapshot.clone().unwrap_or_else(|| lab.dir().join("snapshot.json"));
        fs::write(&active, policy(false))?;
        fs::write(&idle, policy(true))?;
        ensure!(
            lab.command(&sexton)
                .arg("snapshot")
                .stdout(File::create(&snapshot)?)
                .status()?
                .success()
        );

        let median = |policy: &Path, snapshot: Option<&Path>| -> Result<(Duration, Value)> {
            let mut command = lab.command(&sexton);
            command.args(["plan", "-o", "json", "-f"]).arg(policy);
            command.args(snapshot.into_iter().flat_map(|path| [Path::new("--snapshot"), path]));
            let runs = (0..RUNS).map(|_| {
                let (began, output) = (Instant::now(), command.output()?);
                ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                Ok((began.elapsed(), output.stdout))
            });
            let mut runs = runs.collect::<Result<Vec<_>>>()?;
            runs.sort();
            Ok((runs[RUNS / 2].0, serde_json::from_slice(&runs[0].1)?))
        };
        for (what, snapshot) in [("a snapshot", Some(snapshot.as_path())), ("the API server", None)]
        {
            let ((whole, plan), (reading, _)) =
                (median(&active, snapshot)?, median(&idle, snapshot)?);
            let decisions = plan["decisions"].as_array().cloned().unwrap_or_default();
            let count =
                |verdict: &str| decisions.iter().filter(|it| it["verdict"] == verdict).count();
            ensure!(decisions.len() == NODES, "only {} nodes were judged", decisions.len());
            println!(
                "plan from {what:14} {:5} ms, {:.2} times reading alone ({} ms); {} go, {} deferred, {} blocked",
                whole.as_millis(),
                whole.div_duration_f64(reading),
                reading.as_millis(),
                count("Remove"),
                count("Defer"),
                count("Block"),
            );
        }

        let mut command = lab.command(&sexton);
        command
            .args(["run", "--log-format", "json", "-f"])
            .arg(&active)
            .stderr(File::create(&log)?);
        let controller = command.spawn()?;
        lab.adopt(controller.id());
        lab::wait_for("a plan", PATIENCE, || logged(&log, "message", "would remove").pop())?;
        lab.compact()?;
        let relisted = || {
            logged(&log, "topic", "pods").into_iter().find(|it| it["message"] == "watching again")
        };
        lab::wait_for("a second list", PATIENCE, relisted)?;
        std::thread::sleep(Duration::from_secs(5));
        println!(
            "controller's peak memory, with start-up and a relist: {:.1} MiB",
            mebibytes(&controller, "VmHWM:")?
        );
        binary::terminate(controller)?;
        bench_extender::run(&lab, &sexton, NODES)
    }
}
