//! The real node's images, made from the machine's static busybox.

use std::{fs, io, path::Path, process::Command};

use ring::digest::{SHA256, digest};
use serde_json::json;
use tar::{Builder, EntryType, Header};

use crate::error::{Doing, Error};

/// An image on the real node with busybox's programs in `/bin`. By default it idles until stopped.
pub const BUSYBOX_IMAGE: &str = "lab.test/busybox:1";
pub(super) const PAUSE_IMAGE: &str = "lab.test/pause:1";

/// As a container's first process, a bare `sleep` would ignore SIGTERM.
const IDLE: &str = "trap 'exit 0' TERM INT; sleep 2147483647 & wait";

/// Both images, in the format of `docker save`.
pub(super) fn archive(busybox: &Path) -> Result<Vec<u8>, Error> {
    let program = fs::read(busybox).doing("read busybox")?;
    // A dynamic program names its loader in its first page.
    let start = String::from_utf8_lossy(&program[..program.len().min(4096)]);
    if start.contains("/ld-linux") || start.contains("/ld-musl") {
        return Err(Error::Needs("a static busybox (Debian package busybox-static)".to_owned()));
    }
    let applets = Command::new(busybox).arg("--list").output().doing("run busybox")?.stdout;
    layer(&program, &String::from_utf8_lossy(&applets))
        .and_then(|layer| images(&layer))
        .doing("build the busybox image")
}

fn layer(program: &[u8], applets: &str) -> io::Result<Vec<u8>> {
    let mut tar = Builder::new(Vec::new());
    for (dir, mode) in [("bin", 0o755), ("tmp", 0o1777)] {
        tar.append_data(&mut header(EntryType::Directory, mode, 0), dir, io::empty())?;
    }
    add_file(&mut tar, "bin/busybox", program)?;
    for applet in applets.lines().filter(|&applet| applet != "busybox") {
        let mut link = header(EntryType::Symlink, 0o777, 0);
        tar.append_link(&mut link, format!("bin/{applet}"), "busybox")?;
    }
    tar.into_inner()
}

fn images(layer: &[u8]) -> io::Result<Vec<u8>> {
    let mut tar = Builder::new(Vec::new());
    add_file(&mut tar, "layer.tar", layer)?;
    let layer_id = format!("sha256:{}", hex::encode(digest(&SHA256, layer)));
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let mut manifest = Vec::new();
    for (file, image) in [("busybox.json", BUSYBOX_IMAGE), ("pause.json", PAUSE_IMAGE)] {
        let config = json!({
            "architecture": architecture,
            "os": "linux",
            // The label gives each image an id of its own, so that removing one keeps the other.
            "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", IDLE], "Labels": {"name": image}},
            "rootfs": {"type": "layers", "diff_ids": [layer_id]},
        });
        add_file(&mut tar, file, config.to_string().as_bytes())?;
        manifest.push(json!({"Config": file, "RepoTags": [image], "Layers": ["layer.tar"]}));
    }
    add_file(&mut tar, "manifest.json", json!(manifest).to_string().as_bytes())?;
    tar.into_inner()
}

fn add_file(tar: &mut Builder<Vec<u8>>, path: &str, contents: &[u8]) -> io::Result<()> {
    tar.append_data(&mut header(EntryType::Regular, 0o755, contents.len()), path, contents)
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}
