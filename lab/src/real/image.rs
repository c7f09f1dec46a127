//! The real node's first images, made from the machine's static busybox.

use std::process::Command;

use serde_json::json;

use crate::{
    Image,
    binaries::on_path,
    error::{Doing, Error},
};

/// An image on the real node with busybox's programs in `/bin`. By default it idles until stopped.
pub const BUSYBOX_IMAGE: &str = "lab.test/busybox:1";
/// The real node's sandbox image.
pub const PAUSE_IMAGE: &str = "lab.test/pause:1";

/// As a container's first process, a bare `sleep` would ignore SIGTERM.
const IDLE: &str = "trap 'exit 0' TERM INT; sleep 2147483647 & wait";

impl Image {
    /// An image like [`BUSYBOX_IMAGE`], under another name.
    pub fn busybox(name: &str) -> Result<Self, Error> {
        let needs = || Error::Needs("busybox (Debian package busybox-static)".to_owned());
        let program = on_path("busybox").ok_or_else(needs)?;
        let applets = Command::new(&program).arg("--list").output().doing("run busybox")?.stdout;
        let applets = String::from_utf8_lossy(&applets);
        let image = Self::new(name).set("Cmd", json!(["sh", "-c", IDLE]));
        let image =
            applets.lines().fold(image, |image, it| image.link(&format!("bin/{it}"), "busybox"));
        image.program("bin/busybox", &program)
    }
}
