//! A lab leaves nothing behind, however its owner ends.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod common;

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    panic,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use common::{PATIENCE, is_ready, pod, wait_for_status};
use lab::{Lab, wait_for};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Tells a copy of this test program to own a lab until it is killed.
const OWNER: &str = "SEXTON_LAB_TEST_OWNER";
const NAMESPACES: [&str; 2] = ["ns/net", "ns/mnt"];

/// What a running lab has put on the machine.
#[derive(Debug)]
struct Traces {
    /// Part of every path and of every server's command line.
    name: String,
    paths: Vec<PathBuf>,
    /// The network and mount namespaces of its processes, except the test's own.
    namespaces: BTreeSet<PathBuf>,
    /// Holds those namespaces open, or a parallel lab could be given their numbers.
    _pins: Vec<File>,
}

impl Traces {
    fn of(dir: &Path) -> Self {
        let name = dir.file_name().unwrap().to_str().unwrap().to_owned();
        let mut paths = vec![dir.to_owned(), Path::new("/dev/shm").join(format!("{name}-etcd"))];
        for task in entries(dir.join("containerd/state/io.containerd.runtime.v2.task/k8s.io")) {
            let group = Path::new("k8s.io").join(task.file_name().unwrap());
            let hierarchies = entries("/sys/fs/cgroup").chain(["/sys/fs/cgroup".into()]);
            paths.extend(hierarchies.map(|hierarchy| hierarchy.join(&group)));
        }
        let own: Vec<_> = namespaces(Path::new("/proc/self")).collect();
        let named = entries("/proc").filter(|process| command_line(process).contains(&name));
        let with_children = named.flat_map(|process| children(&process).chain([process]));
        let (namespaces, pins) = with_children
            .flat_map(|process| NAMESPACES.map(|link| process.join(link)))
            .filter_map(|link| Some((fs::read_link(&link).ok()?, File::open(&link).ok()?)))
            .filter(|(namespace, _)| !own.contains(namespace))
            .unzip();
        Self { name, paths, namespaces, _pins: pins }
    }

    fn remaining(&self) -> Vec<String> {
        let processes = entries("/proc").filter(|process| {
            command_line(process).contains(&self.name)
                || namespaces(process).any(|namespace| self.namespaces.contains(&namespace))
        });
        let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
        let mounts = mounts.lines().filter(|mount| mount.contains(&self.name)).map(str::to_owned);
        let paths = self.paths.iter().filter(|path| path.exists());
        processes
            .map(|process| command_line(&process))
            .chain(mounts)
            .chain(paths.map(|path| path.display().to_string()))
            .collect()
    }

    fn assert_present(&self, what: &str) {
        let remaining = self.remaining();
        assert!(remaining.iter().any(|trace| trace.contains(what)), "no {what} in {remaining:#?}");
    }

    fn assert_gone(&self) {
        assert_eq!(self.remaining(), [""; 0]);
    }
}

fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn command_line(process: &Path) -> String {
    fs::read_to_string(process.join("cmdline")).unwrap_or_default().replace('\0', " ")
}

fn namespaces(process: &Path) -> impl Iterator<Item = PathBuf> {
    NAMESPACES.into_iter().filter_map(|link| fs::read_link(process.join(link)).ok())
}

fn children(process: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let parent = format!("PPid:\t{}\n", process.file_name().unwrap().display());
    entries("/proc").filter(move |child| {
        fs::read_to_string(child.join("status")).is_ok_and(|status| status.contains(&parent))
    })
}

/// A lab with a running pod and an adopted process.
fn busy_lab(real_node: bool) -> Lab {
    let lab = Lab::builder().nodes(1).controllers(false).real_node(real_node).start().unwrap();
    let mut pod = pod("app", if real_node { "real-0" } else { "node-0" }, &[]);
    pod["spec"]["volumes"] = serde_json::json!([{"name": "ram", "emptyDir": {"medium": "Memory"}}]);
    pod["spec"]["containers"][0]["volumeMounts"] =
        serde_json::json!([{"name": "ram", "mountPath": "/ram"}]);
    lab.api().create(&pod).unwrap();
    wait_for_status(lab.api(), "app", is_ready).unwrap();
    #[expect(clippy::zombie_processes, reason = "ending it is the lab's job")]
    let follower =
        lab.command("tail").arg("-f").arg(lab.kubeconfig()).stdout(Stdio::null()).spawn().unwrap();
    lab.adopt(follower.id());
    lab
}

/// Runs `test` again in another process, where it owns a lab, and ends that process with `end`.
fn outlive_an_owner(test: &str, real_node: bool, end: impl FnOnce(Pid) -> rustix::io::Result<()>) {
    if env::var_os(OWNER).is_some() {
        let lab = busy_lab(real_node);
        println!("\n{OWNER}={}", lab.dir().display());
        // Returns only if the parent test has gone.
        io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut owner = Command::new(env::current_exe().unwrap())
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .env(OWNER, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines().map(Result::unwrap);
    let dir = lines.find_map(|line| line.strip_prefix(&format!("{OWNER}=")).map(PathBuf::from));
    let traces = Traces::of(&dir.expect("the owner started no lab"));
    traces.assert_present(if real_node { "containerd-shim" } else { "kube-apiserver" });

    end(Pid::from_child(&owner)).unwrap();
    owner.wait().unwrap();
    let _ = wait_for("the watchdog", PATIENCE, || traces.remaining().is_empty().then_some(()));
    traces.assert_gone();
}

#[test]
fn nothing_is_left_after_drop() {
    let lab = busy_lab(false);
    let traces = Traces::of(lab.dir());
    traces.assert_present("tail -f");
    drop(lab);
    traces.assert_gone();
}

#[test]
fn nothing_is_left_after_a_panic() {
    let failure = panic::catch_unwind(|| {
        let lab = busy_lab(false);
        panic::panic_any(Traces::of(lab.dir()));
    });
    failure.unwrap_err().downcast::<Traces>().unwrap().assert_gone();
}

#[test]
fn nothing_is_left_after_ctrl_c() {
    outlive_an_owner("nothing_is_left_after_ctrl_c", false, |pid| {
        kill_process_group(pid, Signal::INT)
    });
}

#[test]
fn nothing_is_left_after_sigkill() {
    outlive_an_owner("nothing_is_left_after_sigkill", false, |pid| kill_process(pid, Signal::KILL));
}

#[test]
fn a_failed_start_shows_the_log_and_leaves_nothing() {
    if env::var_os(OWNER).is_some() {
        return println!("{}", Lab::builder().start().unwrap_err());
    }
    let [assets, temp] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let found = lab::binaries().unwrap();
    for path in [found.etcd, found.controller_manager, found.scheduler, found.kubectl] {
        std::os::unix::fs::symlink(&path, assets.path().join(path.file_name().unwrap())).unwrap();
    }
    let broken = assets.path().join("kube-apiserver");
    fs::write(&broken, "#!/bin/sh\necho 'unknown flag' >&2\nexit 3\n").unwrap();
    fs::set_permissions(&broken, fs::Permissions::from_mode(0o755)).unwrap();

    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", "a_failed_start_shows_the_log_and_leaves_nothing", "--nocapture"])
        .env(OWNER, "1")
        .env("KUBEBUILDER_ASSETS", assets.path())
        .env("TMPDIR", temp.path())
        .output()
        .unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    let expected = "kube-apiserver stopped (exit status: 3); its log ends:\nunknown flag";
    assert!(said.contains(expected), "{said}");
    assert_eq!(entries(temp.path()).count(), 0);
}

#[test]
#[ignore = "needs root and containerd"]
fn a_real_node_is_gone_after_drop() {
    let lab = busy_lab(true);
    let traces = Traces::of(lab.dir());
    traces.assert_present("containerd-shim");
    traces.assert_present("/sys/fs/cgroup");
    drop(lab);
    traces.assert_gone();
}

#[test]
#[ignore = "needs root and containerd"]
fn a_real_node_is_gone_after_sigkill() {
    outlive_an_owner("a_real_node_is_gone_after_sigkill", true, |pid| {
        kill_process(pid, Signal::KILL)
    });
}
