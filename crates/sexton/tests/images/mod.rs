//! Image policies, from the command line to a real worker on a real kubelet.

mod budgets;
mod containerd;
mod controller;
mod cri_o;
mod eraser;
mod fleet;
mod input;
mod once;
mod own_scanner;
mod rights;
mod runs;
mod scanners;
mod stored;
mod worker;

use std::path::Path;
use std::process::Command;

use fixtures::images::{UNUSED, checked, policy};
use lab::{Archive, Image, Lab};
use sexton_core::time::{Duration, Time};

use crate::support::command::{Ran, SEXTON, run};
use crate::support::cri::Cri;

/// The lab has no registry, so every image on its real node is imported.
const IMPORTED: &str = "allow: [LocalImage]";

fn worker_config(rest: &str) -> String {
    format!("{{apiVersion: sexton.dev/v1alpha1, kind: WorkerConfig, {rest}}}")
}

/// `sexton images VERB` on a socket, with its state in `dir`, and the policy on standard input.
fn images_command(verb: &str, socket: &Path, dir: &Path) -> Command {
    let mut command = Command::new(SEXTON);
    command.args(["images", verb, "-f", "-", "-o", "json", "--state-dir"]).arg(dir.join("state"));
    command.arg(format!("--runtime-endpoint=unix://{}", socket.display()));
    command.env("KUBECONFIG", "no-such-kubeconfig");
    command
}

/// The same, with a WorkerConfig unless `config` is empty.
fn images(verb: &str, socket: &Path, dir: &Path, config: &str, spec: &str) -> Ran {
    let mut command = images_command(verb, socket, dir);
    if !config.is_empty() {
        std::fs::write(dir.join("workers.yaml"), worker_config(config)).unwrap();
        command.arg("--worker-config").arg(dir.join("workers.yaml"));
    }
    run(command, policy(spec))
}

impl Cri {
    fn images(&self, verb: &str, spec: &str) -> Ran {
        images(verb, &self.socket, self.dir(), "", spec)
    }
}

impl Ran {
    /// Each image's first name, less its registry, with these fields. In order of name.
    fn images(&self, fields: &[&str]) -> Vec<String> {
        let decisions = self.json()["decisions"].take();
        let names = decisions
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["names"][0].as_str().unwrap_or("/<none>"));
        let lines = names.zip(self.decisions(fields));
        let mut lines: Vec<_> = lines
            .map(|(name, rest)| format!("{} {rest}", name.split_once('/').unwrap().1))
            .collect();
        lines.sort();
        lines
    }

    fn image(&self, name: &str) -> serde_json::Value {
        let decisions = self.json()["decisions"].take();
        let mut all = decisions.as_array().unwrap().iter();
        all.find(|it| it["names"][0] == name)
            .unwrap_or_else(|| panic!("no {name}: {self:?}"))
            .clone()
    }
}

/// An Alpine 3.20 image with these packages, each at a version that the test databases know.
fn alpine(base: Image, packages: &[&str]) -> Archive {
    let installed = packages.iter().map(|it| format!("P:{it}\nV:1.0-r0\nA:x86_64\no:{it}\n\n"));
    base.file("etc/alpine-release", "3.20.1\n")
        .file("etc/os-release", "ID=alpine\nVERSION_ID=3.20.1\n")
        .file("lib/apk/db/installed", installed.collect::<Vec<_>>().concat())
        .archive()
        .unwrap()
}

/// Puts an empty image with this name on the real node, and gives its id.
fn load(lab: &Lab, name: &str) -> String {
    let archive = Image::new(name).archive().unwrap();
    lab.load_image(&archive).unwrap();
    archive.id
}

/// Names an image by its digest too, as a pull does.
fn as_if_pulled(lab: &Lab, tag: &str) {
    let listing = lab.ctr(&["images", "list", &format!("name=={tag}")]).unwrap();
    let digest = listing.split_whitespace().find(|word| word.starts_with("sha256:")).unwrap();
    let repository = tag.rsplit_once(':').unwrap().0;
    lab.ctr(&["images", "tag", tag, &format!("{repository}@{digest}")]).unwrap();
}

/// Whether containerd itself has any image by this name or id.
fn holds(lab: &Lab, name: &str) -> bool {
    lab.ctr(&["images", "list", "--quiet"]).unwrap().lines().any(|line| line == name)
}

/// Copies the small Trivy database to where a worker with this state folder looks for it.
fn seed_trivy(state_dir: &Path) {
    let (from, to) = (databases().join("trivy"), state_dir.join("scanners/trivy/db"));
    std::fs::create_dir_all(&to).unwrap();
    for file in ["trivy.db", "metadata.json"] {
        std::fs::copy(from.join(file), to.join(file)).unwrap();
    }
}

/// Makes every time in a node's record of use two days earlier.
fn backdate(state_dir: &Path) {
    let file = state_dir.join("image-use.json");
    std::fs::write(&file, two_days_earlier(&std::fs::read_to_string(&file).unwrap())).unwrap();
}

fn two_days_earlier(json: &str) -> String {
    let earlier = |it: &str| {
        it.parse::<Time>().map_or(it.into(), |time| (time - Duration::hours(48)).to_string())
    };
    json.split('"').map(earlier).collect::<Vec<_>>().join("\"")
}

fn databases() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/images/databases")
}
