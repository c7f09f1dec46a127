//! Container images, made without a registry or an engine.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::error::{Doing, Error};

const OCI: &str = "application/vnd.oci.image";
/// Where Debian, Alpine and Fedora keep them. Go and rustls both look in the first.
const CA_BUNDLES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

#[derive(Clone, Debug)]
enum Entry {
    Folder(u32),
    File(u32, Vec<u8>),
    Link(String),
}

/// An image of one layer. The same contents always give the same bytes.
#[derive(Clone, Debug)]
pub struct Image {
    name: String,
    entries: BTreeMap<PathBuf, Entry>,
    config: Value,
}

/// An image as a file: an OCI layout that `docker load` reads too.
#[derive(Clone, Debug)]
pub struct Archive {
    /// The image's id.
    pub id: String,
    /// The tar file.
    pub bytes: Vec<u8>,
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, bytes)))
}

impl Image {
    /// An image with this full name and only `/tmp` in it.
    pub fn new(name: &str) -> Self {
        // The label gives each image an id of its own, so that removing one keeps the others.
        let labels = json!({"org.opencontainers.image.ref.name": name});
        let config = json!({"Env": ["PATH=/usr/local/bin:/bin"], "Labels": labels});
        Self { name: name.into(), entries: [("tmp".into(), Entry::Folder(0o1777))].into(), config }
    }

    /// Sexton's own image, with other programs, such as scanners, beside it.
    pub fn sexton(name: &str, binary: &Path, others: &[PathBuf]) -> Result<Self, Error> {
        let mut image = Self::new(name).program("usr/local/bin/sexton", binary)?;
        for other in others {
            let file = other.file_name().unwrap_or_default().to_string_lossy();
            image = image.program(&format!("usr/local/bin/{file}"), other)?;
        }
        if let Some(roots) = CA_BUNDLES.iter().find_map(|path| fs::read(path).ok()) {
            image = image.file(CA_BUNDLES[0], roots);
        }
        Ok(image.set("Entrypoint", json!(["sexton"])).set("User", json!("65532:65532")))
    }

    /// Makes Sexton's image one that runs as pod-reaper's does, with no command given.
    pub fn as_pod_reaper(self) -> Self {
        self.link("pod-reaper", "usr/local/bin/sexton")
            .set("Entrypoint", Value::Null)
            .set("Cmd", json!(["/pod-reaper"]))
    }

    fn add(mut self, path: &str, entry: Entry) -> Self {
        let path = Path::new(path.trim_start_matches('/'));
        for folder in path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty()) {
            self.entries.entry(folder.into()).or_insert(Entry::Folder(0o755));
        }
        self.entries.insert(path.into(), entry);
        self
    }

    /// Adds a file.
    pub fn file(self, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.add(path, Entry::File(0o644, contents.into()))
    }

    /// Adds a symbolic link.
    pub fn link(self, path: &str, target: &str) -> Self {
        self.add(path, Entry::Link(target.into()))
    }

    /// Adds one of this machine's programs, with the shared libraries that it loads.
    pub fn program(mut self, path: &str, source: &Path) -> Result<Self, Error> {
        let read = |file: &Path| fs::read(file).doing(format!("read {}", file.display()));
        let program = read(source)?;
        if !program.starts_with(b"\x7fELF") {
            return Err(Error::Needs(format!(
                "a Linux program, which {} is not",
                source.display()
            )));
        }
        // It fails on a static program, which needs nothing.
        let listing = Command::new("ldd").arg(source).output().doing("run ldd")?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        if let Some(line) = listing.lines().find(|line| line.contains("not found")) {
            return Err(Error::Needs(format!("every library of {}:{line}", source.display())));
        }
        for library in listing.split_whitespace().filter(|word| word.starts_with('/')) {
            self = self.add(library, Entry::File(0o755, read(Path::new(library))?));
        }
        Ok(self.add(path, Entry::File(0o755, program)))
    }

    /// Sets a key of the image's configuration, such as `Cmd`.
    pub fn set(mut self, key: &str, value: Value) -> Self {
        self.config[key] = value;
        self
    }

    /// Packs it.
    pub fn archive(&self) -> Result<Archive, Error> {
        self.pack().doing(format!("build the image {}", self.name))
    }

    fn pack(&self) -> io::Result<Archive> {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let mut files = BTreeMap::new();
        let mut blob = |kind: &str, bytes: Vec<u8>| {
            let (digest, size) = (sha256(&bytes), bytes.len());
            let path = format!("blobs/{}", digest.replace(':', "/"));
            files.insert(PathBuf::from(&path), Entry::File(0o644, bytes));
            (json!({"mediaType": format!("{OCI}.{kind}"), "digest": digest, "size": size}), path)
        };
        let (layer, layer_path) = blob("layer.v1.tar", tar(&self.entries)?);
        let rootfs = json!({"type": "layers", "diff_ids": [layer["digest"]]});
        let config = json!({"architecture": architecture, "os": "linux", "config": self.config, "rootfs": rootfs});
        let (config, config_path) = blob("config.v1+json", config.to_string().into());
        let id = config["digest"].as_str().unwrap_or_default().to_owned();
        let manifest = json!({"schemaVersion": 2, "mediaType": format!("{OCI}.manifest.v1+json"), "config": config, "layers": [layer]});
        let (mut manifest, _) = blob("manifest.v1+json", manifest.to_string().into());
        manifest["platform"] = json!({"architecture": architecture, "os": "linux"});
        manifest["annotations"] = json!({"io.containerd.image.name": self.name, "org.opencontainers.image.ref.name": self.name});
        let for_docker =
            json!([{"Config": config_path, "RepoTags": [self.name], "Layers": [layer_path]}]);
        for (name, document) in [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
            ("manifest.json", for_docker),
        ] {
            files.insert(name.into(), Entry::File(0o644, document.to_string().into()));
        }
        Ok(Archive { id, bytes: tar(&files)? })
    }
}

fn tar(entries: &BTreeMap<PathBuf, Entry>) -> io::Result<Vec<u8>> {
    let mut tar = Builder::new(Vec::new());
    for (path, entry) in entries {
        let (kind, mode, contents) = match entry {
            Entry::Folder(mode) => (EntryType::Directory, *mode, [].as_slice()),
            Entry::File(mode, contents) => (EntryType::Regular, *mode, contents.as_slice()),
            Entry::Link(_) => (EntryType::Symlink, 0o777, [].as_slice()),
        };
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(contents.len() as u64);
        header.set_uid(0);
        header.set_gid(0);
        match entry {
            Entry::Link(target) => tar.append_link(&mut header, path, target)?,
            _ => tar.append_data(&mut header, path, contents)?,
        }
    }
    tar.into_inner()
}
