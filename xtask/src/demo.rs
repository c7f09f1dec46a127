//! The demo. The lab cleans up after it however it ends, Ctrl-C included.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lab::Lab;
use serde_json::{Value, json};

use crate::binary;
use crate::workloads::{deployment, job, namespace, pdb, pod};

const PATIENCE: Duration = Duration::from_mins(2);
const PODS: usize = 11;
/// The evicted pod, the Job's pod, the one with no image and the three of `web`.
const REMOVALS: usize = 6;

pub(crate) fn cluster() -> Result<()> {
    let lab = Lab::builder().nodes(3).start()?;
    let kubectl = std::path::PathBuf::from(lab.kubectl().get_program());
    println!("In another shell:\n\n  export KUBECONFIG={}", lab.kubeconfig().display());
    println!("  export PATH={}:$PATH", kubectl.parent().unwrap_or(&kubectl).display());
    loop {
        std::thread::park();
    }
}

pub(crate) fn run() -> Result<()> {
    let sexton = binary::build("dev")?;
    heading("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler");
    let lab = Lab::builder().nodes(3).start()?;
    println!("To look around while it runs: export KUBECONFIG={}", lab.kubeconfig().display());

    heading("sexton manifests | kubectl apply -f -");
    binary::apply(&lab, &lab.command(&sexton).arg("manifests").output()?.stdout)?;
    show(lab.kubectl().args(["wait", "--for=condition=Established", "crd", "--all"]))?;

    heading("kubectl apply -f examples/demo.yaml");
    let policy = std::fs::read_to_string(binary::repository().join("examples/demo.yaml"))?;
    print!("{policy}");
    binary::apply(&lab, policy.as_bytes())?;

    heading("kubectl get pods -A");
    let web = fill(&lab)?;
    show(lab.kubectl().args(["get", "pods", "-A"]))?;
    heading("sexton plan");
    show(lab.command(&sexton).arg("plan"))?;

    heading("sexton run");
    watch_the_controller(&lab, &sexton)?;

    heading("sexton plan");
    show(lab.command(&sexton).arg("plan"))?;
    heading("sexton explain pod/under-inspection");
    show(lab.command(&sexton).args(["explain", "pod/under-inspection"]))?;
    heading("kubectl get sexton");
    show(lab.kubectl().args(["get", "sexton"]))?;
    for name in web {
        let left = lab.api().find(&format!("/api/v1/namespaces/shop/pods/{name}"))?;
        ensure!(
            left.is_none_or(|pod| pod["metadata"]["deletionTimestamp"].is_string()),
            "{name} is still there"
        );
    }
    heading("Cleaning up");
    Ok(())
}

fn heading(text: &str) {
    println!("\n==> {text}");
}

fn show(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{} failed", command.get_program().display());
    Ok(())
}

/// Creates the sample workloads, and returns the pods of `web`.
fn fill(lab: &Lab) -> Result<Vec<String>> {
    let behaving = |behaviour| json!({"lab.sexton.dev/behaviour": behaviour});
    let expired = json!({"sexton.dev/ttl": "1s"});
    for object in [
        namespace("shop"),
        namespace("ci-main"),
        deployment("shop", "web", 3, &json!({"lab.sexton.dev/ready-after": "3"})),
        deployment("shop", "payments", 2, &expired),
        pdb("shop", "payments", 2),
        deployment("shop", "search", 1, &expired),
        pod("shop", "thumbnailer", &behaving("evicted")),
        pod(
            "shop",
            "under-inspection",
            &json!({"lab.sexton.dev/behaviour": "evicted", "sexton.dev/keep": "true"}),
        ),
        job("ci-main", "build", &behaving("succeed")),
        pod("ci-main", "lint", &behaving("pull-failure")),
        pod("ci-main", "runner", &json!({})),
    ] {
        lab.api().create(&object)?;
    }
    let web = lab::wait_for("the sample workloads", PATIENCE, || {
        let web = lab.api().get("/apis/apps/v1/namespaces/shop/deployments/web").ok()?;
        let pods = lab.api().get("/api/v1/pods").ok()?["items"].as_array()?.clone();
        let names = pods.iter().filter_map(|pod| pod["metadata"]["name"].as_str());
        let names: Vec<_> =
            names.filter(|name| name.starts_with("web-")).map(String::from).collect();
        (web["status"]["readyReplicas"] == 3 && pods.len() == PODS).then_some(names)
    })?;
    // On the pods and not on their template, so that their replacements stay.
    let leaking = json!({"metadata": {"annotations": expired}});
    for name in &web {
        lab.api().merge_patch(&format!("/api/v1/namespaces/shop/pods/{name}"), &leaking)?;
    }
    Ok(web)
}

fn watch_the_controller(lab: &Lab, sexton: &Path) -> Result<()> {
    let mut command = lab.command(sexton);
    command.env("KUBECONFIG", lab.service_account_kubeconfig("sexton-system", "sexton")?);
    let mut controller =
        command.args(["run", "--log-format", "json"]).stderr(Stdio::piped()).spawn()?;
    lab.adopt(controller.id());
    let log = BufReader::new(controller.stderr.take().context("the controller has no log")?);
    let (sender, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        log.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });

    let (began, mut removed) = (Instant::now(), 0);
    while removed < REMOVALS {
        let line = lines.recv_timeout(PATIENCE).context("the controller stopped removing pods")?;
        let entry: Value = serde_json::from_str(&line).with_context(|| line.clone())?;
        let field = |name: &str| entry[name].as_str().unwrap_or_default();
        if field("message") == "removed" {
            removed += 1;
            let pod = format!("{}/{}", field("namespace"), field("pod"));
            let seconds = began.elapsed().as_secs_f32();
            println!(
                "{seconds:5.1}s  {:6}  {pod:26}  {:8}  {}",
                field("action"),
                field("rule"),
                field("why")
            );
        } else if field("level") != "INFO" {
            println!("{line}");
        }
    }
    lab::wait_for("the policy's status", PATIENCE, || {
        let policy = lab.api().get("/apis/sexton.dev/v1alpha1/clusterpodpolicies/demo").ok()?;
        (policy["status"]["removed"] == REMOVALS).then_some(())
    })?;
    binary::terminate(controller)
}
