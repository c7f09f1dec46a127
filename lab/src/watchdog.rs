//! The one clean-up path. It runs in another process, so that it also follows SIGKILL.

use std::{
    io::{self, PipeWriter, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use crate::error::{Doing, Error};

/// A shell that ends the lab's processes and removes its folders once dropped or orphaned.
#[derive(Debug)]
pub(crate) struct Watchdog {
    shell: Child,
    pipe: PipeWriter,
}

impl Watchdog {
    pub(crate) fn start(dir: &Path, data_dir: &Path) -> Result<Self, Error> {
        let (reader, pipe) = io::pipe().doing("open a pipe to the watchdog")?;
        let shell = Command::new("/bin/sh")
            .args(["-c", include_str!("watchdog.sh"), "lab-watchdog"])
            .args([dir, data_dir])
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of whatever is sent to the owner's group.
            .process_group(0)
            .spawn()
            .doing("start the watchdog")?;
        Ok(Self { shell, pipe })
    }

    pub(crate) fn adopt(&self, pid: u32) {
        // One write, so that lines from several threads never mix. It fails only if the watchdog
        // was killed, and then there is nobody left to tell.
        let _ = (&self.pipe).write_all(format!("{pid}\n").as_bytes());
    }

    /// A pipe on which a child can report its own id. Clean-up waits until the child closes it.
    pub(crate) fn pipe(&self) -> Result<PipeWriter, Error> {
        self.pipe.try_clone().doing("share the watchdog's pipe")
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.pipe.write_all(b"\n");
        let _ = self.shell.wait();
    }
}
