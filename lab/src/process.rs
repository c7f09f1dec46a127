//! A server that the lab runs.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::{
    error::{Doing, Error},
    wait_for,
    watchdog::Watchdog,
};

/// Generous, because many labs may start at once on few cores.
const START_TIMEOUT: Duration = Duration::from_mins(3);
const LOG_TAIL_LINES: usize = 20;

/// The child reports itself, so there is no instant at which the owner's death would orphan it.
const REPORT_AND_EXEC: &str = r#"echo $$; exec "$@" >>"$0" 2>&1"#;

/// A child with a log file, known to the watchdog and killed on drop.
#[derive(Debug)]
pub(crate) struct Process {
    name: &'static str,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Runs the program, arguments and added environment of `command`.
    pub(crate) fn spawn(
        name: &'static str,
        command: &Command,
        log: PathBuf,
        watchdog: &Watchdog,
    ) -> Result<Self, Error> {
        let child = Command::new("/bin/sh")
            .args(["-c", REPORT_AND_EXEC])
            .arg(&log)
            .arg(command.get_program())
            .args(command.get_args())
            .envs(command.get_envs().filter_map(|(key, value)| Some((key, value?))))
            // Nothing in a lab has business with a proxy.
            .envs([("NO_PROXY", "*"), ("no_proxy", "*")])
            .stdin(Stdio::null())
            .stdout(watchdog.pipe()?)
            .stderr(Stdio::null())
            // An owner that handles Ctrl-C keeps its cluster until it is done with it.
            .process_group(0)
            .spawn()
            .doing(format!("start {name}"))?;
        Ok(Self { name, child, log })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for `probe` to return a value, and gives up at once if the process exits.
    pub(crate) fn wait_until<T>(
        &mut self,
        mut probe: impl FnMut() -> Option<T>,
    ) -> Result<T, Error> {
        wait_for(self.name, START_TIMEOUT, || match self.check() {
            Ok(()) => probe().map(Ok),
            Err(error) => Some(Err(error)),
        })
        .unwrap_or_else(|_| Err(self.failure(format!("was not ready after {START_TIMEOUT:?}"))))
    }

    /// Fails if the process has exited.
    pub(crate) fn check(&mut self) -> Result<(), Error> {
        match self.child.try_wait().doing(format!("check on {}", self.name))? {
            Some(status) => Err(self.failure(format!("stopped ({status})"))),
            None => Ok(()),
        }
    }

    fn failure(&self, problem: String) -> Error {
        let log = tail(&fs::read(&self.log).unwrap_or_default());
        Error::Process { name: self.name.to_owned(), problem, log }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Nothing here is worth a graceful exit, which takes kube-apiserver up to a minute.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The last lines of a log.
pub(crate) fn tail(log: &[u8]) -> String {
    let log = String::from_utf8_lossy(log);
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n")
}
