//! The demo. The lab cleans up after it however it ends, Ctrl-C included.

mod cast;

use std::io::IsTerminal;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lab::Lab;

use self::cast::Autoscaler;
use crate::binary;
use crate::running::Running;

const PATIENCE: Duration = Duration::from_mins(2);
/// The evicted pod, the Job's pod, the one with no image and the three of `web`.
const TIDIED: usize = 6;

pub(crate) fn cluster() -> Result<()> {
    let lab = Lab::builder().nodes(3).start()?;
    let kubectl = std::path::PathBuf::from(lab.kubectl().get_program());
    println!("In each other terminal:\n\n  export KUBECONFIG={}", lab.kubeconfig().display());
    println!("  export PATH={}:$PATH", kubectl.parent().unwrap_or(&kubectl).display());
    loop {
        std::thread::park();
    }
}

pub(crate) fn run() -> Result<()> {
    let sexton = binary::build("dev")?;
    heading("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler");
    let lab = Lab::builder().nodes(cast::NODES).start()?;
    println!("To look around while it runs: export KUBECONFIG={}", lab.kubeconfig().display());
    let autoscaler = Autoscaler::new(&lab)?;

    heading("sexton manifests --with-nodes | kubectl apply -f -");
    binary::install(&lab, &sexton, &["--with-nodes"])?;

    heading("kubectl apply -f examples/demo.yaml");
    let policy = std::fs::read_to_string(binary::repository().join("examples/demo.yaml"))?;
    print!("{policy}");
    binary::apply(&lab, policy.as_bytes())?;

    cast::fill(&lab)?;
    let run = |args: &[&str]| {
        heading(&format!("sexton {}", args.join(" ")));
        show(lab.command(&sexton).args(args))
    };
    run(&["plan"])?;
    run(&["forecast", "--for", "4d"])?;

    heading("sexton dashboard");
    let mut command = lab.command(&sexton);
    command.arg("dashboard");
    let (dashboard, address) = binary::start_dashboard(&lab, command)?;
    let url = format!("http://{address}/");
    println!("Open {url} to watch what follows.");

    heading("sexton run");
    watch_the_controller(&lab, &sexton, autoscaler)?;

    run(&["explain", "pod/thumbnailer"])?;
    run(&["explain", "pod/under-inspection"])?;
    heading("kubectl get sexton,nodes");
    show(lab.kubectl().args(["get", "sexton"]))?;
    show(lab.kubectl().args(["get", "nodes", "--label-columns=pool,image"]))?;
    if std::io::stdin().is_terminal() {
        heading(&format!("The dashboard is still at {url}. Press Enter to end the demo."));
        std::io::stdin().read_line(&mut String::new())?;
    }
    heading("Cleaning up");
    dashboard.stop()
}

fn heading(text: &str) {
    println!("\n==> {text}");
}

fn show(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{} failed", command.get_program().display());
    Ok(())
}

fn watch_the_controller(lab: &Lab, sexton: &Path, mut autoscaler: Autoscaler) -> Result<()> {
    let mut command = lab.command(sexton);
    command.env("KUBECONFIG", lab.service_account_kubeconfig("sexton-system", "sexton")?);
    let mut controller = Running::start(lab, "sexton", command.args(["run", "--log-format=json"]))?;
    let mut log = controller.follow()?;

    let (began, mut tidied) = (Instant::now(), 0);
    let tell = |action: &str, object: &str, rule: &str, why: &str| {
        println!(
            "{:5.1}s  {action:6}  {object:30}  {rule:8}  {why}",
            began.elapsed().as_secs_f32()
        );
    };
    while tidied < TIDIED || !autoscaler.is_done() {
        let entry = controller
            .next_line(&mut log, PATIENCE)
            .context("the controller has stopped removing")?;
        let field = |name: &str| entry[name].as_str().unwrap_or_default();
        let (rule, why, node) = (field("rule"), field("why"), format!("node/{}", field("node")));
        match (field("message"), field("pod")) {
            ("retiring", _) if !why.is_empty() => tell("Drain", &node, rule, why),
            ("removed", "") => {
                tell(field("action"), &node, rule, why);
                tell(
                    "",
                    &format!("node/{}", autoscaler.add_one(lab)?),
                    "",
                    "joins: the demo plays the autoscaler",
                );
            }
            ("removed", pod) => {
                tidied += usize::from(field("policy") == "tidy");
                tell(field("action"), &format!("{}/{pod}", field("namespace")), rule, why);
            }
            _ if field("level") != "INFO" => println!("{entry}"),
            _ => {}
        }
    }
    lab::wait_for("the policies' statuses", PATIENCE, || {
        let removed = |path| {
            lab.api().get(&format!("/apis/sexton.dev/v1alpha1/{path}")).ok()?["status"]["removed"]
                .as_u64()
        };
        (removed("clusterpodpolicies/tidy")? >= TIDIED as u64
            && removed("nodepolicies/general")? == cast::OLD_NODES as u64)
            .then_some(())
    })?;
    controller.stop()
}
