//! Real Trivy and Grype on real containerd, with their databases from a mirror on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use lab::{Image, Lab};
use serde_json::{Value, json};

use super::{IMPORTED, alpine, as_if_pulled, databases, holds, images};
use crate::support::command::{Ran, run};
use crate::support::cri::{Cri, Image as Listed};

/// Serves files over HTTP, which is all that a registry is to a client that only pulls.
struct Mirror {
    address: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

impl Mirror {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror =
            Self { address: listener.local_addr().unwrap().to_string(), files: Arc::default() };
        let files = Arc::clone(&mirror.files);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                // Clients try TLS first.
                if !reader.fill_buf().is_ok_and(|it| it.first().is_some_and(u8::is_ascii_uppercase))
                {
                    continue;
                }
                let head: Vec<_> =
                    reader.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
                let body = files.lock().unwrap().get(head[0].split(' ').nth(1).unwrap()).cloned();
                let (status, body) = body.map_or((404, Vec::new()), |body| (200, body));
                let length = body.len();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} -\r\nContent-Type: {MANIFEST}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
                );
                let _ = stream.write_all(if head[0].starts_with("GET") { &body } else { &[] });
            }
        });
        mirror.put("/v2/", b"{}");
        mirror
    }

    fn put(&self, path: &str, bytes: &[u8]) {
        self.files.lock().unwrap().insert(path.into(), bytes.into());
    }

    fn empty(&self) {
        self.files.lock().unwrap().clear();
    }

    /// Publishes Trivy's database, and gives its name.
    fn trivy(&self) -> String {
        let blob = |kind: &str, bytes: &[u8]| {
            self.put(&format!("/v2/trivy-db/blobs/{}", sha256(bytes)), bytes);
            json!({"mediaType": kind, "digest": sha256(bytes), "size": bytes.len(), "annotations": {"org.opencontainers.image.title": "db.tar.gz"}})
        };
        let layer = blob(
            "application/vnd.aquasec.trivy.db.layer.v1.tar+gzip",
            &pack(&databases().join("trivy"), &["trivy.db", "metadata.json"]),
        );
        let config = blob("application/vnd.oci.empty.v1+json", b"{}");
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
        self.put("/v2/trivy-db/manifests/2", manifest.to_string().as_bytes());
        format!("{}/trivy-db:2", self.address)
    }

    /// Publishes Grype's database, and gives its address.
    fn grype(&self, dir: &Path) -> String {
        let mut sqlite = Command::new("sqlite3");
        sqlite.arg(dir.join("vulnerability.db"));
        run(sqlite, std::fs::read(databases().join("grype.sql")).unwrap()).ok();
        let archive = pack(dir, &["vulnerability.db"]);
        let built = crate::support::now().whole_seconds();
        let latest = json!({"status": "active", "schemaVersion": "v6.1.4", "built": built, "path": "db.tar.gz", "checksum": sha256(&archive)});
        self.put("/grype/v6/db.tar.gz", &archive);
        self.put("/grype/v6/latest.json", latest.to_string().as_bytes());
        format!("http://{}/grype", self.address)
    }
}

fn pack(dir: &Path, files: &[&str]) -> Vec<u8> {
    Command::new("tar").current_dir(dir).arg("-czf-").args(files).output().unwrap().stdout
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", &run(Command::new("sha256sum"), bytes).stdout[..64])
}

fn config(mirror: &Mirror, dir: &Path) -> String {
    let ([trivy, grype], env) = (
        lab::scanners().unwrap(),
        json!({"NO_PROXY": "*", "HOME": dir, "TRIVY_SEVERITY": "MEDIUM"}),
    );
    // A user's own settings, which a worker would not have.
    std::fs::write(dir.join(".grype.yaml"), "ignore: [{vulnerability: CVE-2099-0001}]").unwrap();
    let scanners = json!({
        "Trivy": {"command": [trivy], "database": mirror.trivy(), "env": env},
        "Grype": {"command": [grype], "database": mirror.grype(dir), "env": env},
    });
    format!("scanners: {scanners}")
}

fn ids(ran: &Ran) -> Vec<String> {
    let decisions = ran.json()["decisions"].take();
    let findings = |it: &Value| {
        it["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_str().unwrap()[9..].to_owned())
            .collect::<Vec<_>>()
    };
    let name = |it: &Value| it["names"][0].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    let mut lines: Vec<_> = decisions
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", name(it), findings(it).join(",")))
        .collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "needs root and containerd"]
fn both_scanners_use_a_mirror_keep_a_cache_and_fail_safe() {
    let lab = Lab::builder().nodes(0).controllers(false).real_node(true).start().unwrap();
    for name in ["leaky", "creaky", "rusty"] {
        lab.load_image(&alpine(Image::new(&format!("scan.test/{name}:1")), &[name])).unwrap();
    }
    // Scanners are then given its digest.
    as_if_pulled(&lab, "scan.test/leaky:1");
    let mirror = Mirror::start();
    // With no pod on its node, containerd 2 does not say which image its sandboxes use.
    let config = format!("{}, sandboxImages: ['{}']", config(&mirror, lab.dir()), lab::PAUSE_IMAGE);
    let sexton = |verb, scanner: &str, criteria: &str| {
        let spec = format!(
            "{IMPORTED}, rules: [{{names: ['scan.test/*'], vulnerable: {{scanner: {scanner}{criteria}}}}}]"
        );
        images(verb, lab.containerd_socket().unwrap(), lab.dir(), &config, &spec)
    };
    let published = mirror.files.lock().unwrap().clone();
    mirror.empty();
    for (scanner, words) in [("Trivy", "failed to download"), ("Grype", "database")] {
        let failed = sexton("prune", scanner, "").fails(1, "3 scans failed");
        assert_eq!(failed.decisions(&["reason"]), ["ScanFailed"; 3]);
        assert!(
            failed.json()["errors"][0]["message"].as_str().unwrap().contains(words),
            "{failed:?}"
        );
    }

    *mirror.files.lock().unwrap() = published;
    assert_eq!(ids(&sexton("plan", "Trivy", "").ok()), ["leaky:1 0001"]);
    assert_eq!(ids(&sexton("plan", "Grype", "").ok()), ["leaky:1 0001", "rusty:1 0003"]);
    mirror.empty();
    for scanner in ["Trivy", "Grype"] {
        let old = sexton("plan", scanner, ", severities: [LOW], endOfLife: true").ok();
        assert_eq!(ids(&old), ["creaky:1 0002", "leaky:1 ", "rusty:1 "], "{scanner}");
    }
    assert_eq!(ids(&sexton("plan", "Grype", ", ignoreStatuses: [fixed]").ok()), ["rusty:1 0003"]);
    sexton("prune", "Trivy", ", timeout: 1ms").fails(1, "it took more than 1ms");
    sexton("prune", "Grype", ", ignoreUnfixed: true").ok();
    let left = ["leaky", "creaky", "rusty"].map(|name| holds(&lab, &format!("scan.test/{name}:1")));
    assert_eq!(left, [false, true, true]);
}

#[test]
#[ignore = "needs Trivy, Grype and sqlite3"]
fn under_cri_o_both_scanners_read_the_image_from_its_registry_by_digest() {
    let (cri, mirror) = (Cri::with(&[]), Mirror::start());
    let archive = alpine(Image::new("scan.test/leaky:1"), &["leaky"]);
    let mut untar = Command::new("tar");
    untar.current_dir(cri.dir()).arg("-xf-");
    run(untar, &archive.bytes).ok();
    for blob in std::fs::read_dir(cri.dir().join("blobs/sha256")).unwrap() {
        let bytes = std::fs::read(blob.unwrap().path()).unwrap();
        for kind in ["blobs", "manifests"] {
            mirror.put(&format!("/v2/leaky/{kind}/{}", sha256(&bytes)), &bytes);
        }
    }
    let index: Value =
        serde_json::from_slice(&std::fs::read(cri.dir().join("index.json")).unwrap()).unwrap();
    let repository = format!("{}/leaky", mirror.address);
    let digests =
        vec![format!("{repository}@{}", index["manifests"][0]["digest"].as_str().unwrap())];
    let listed = Listed {
        id: archive.id[7..].into(),
        tags: vec![format!("{repository}:1")],
        digests,
        pinned: false,
    };
    let config = config(&mirror, cri.dir());
    for scanner in ["Trivy", "Grype"] {
        let spec = format!("rules: [{{names: ['*/leaky:1'], vulnerable: {{scanner: {scanner}}}}}]");
        let prune = || images("prune", &cri.socket, cri.dir(), &config, &spec);
        cri.state().images.push(Listed { id: "0".repeat(64), ..listed.clone() });
        prune().fails(1, "which is another image");
        *cri.state().images.last_mut().unwrap() = listed.clone();
        assert_eq!(ids(&prune().ok()), ["leaky:1 0001"]);
        assert_eq!(cri.tags(), [] as [&str; 0]);
    }
}
