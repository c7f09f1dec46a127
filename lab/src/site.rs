//! Where a lab lives: its folders, its network and the watchdog that clears them.

use std::{
    env,
    ffi::OsStr,
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
    process::Command,
};

use crate::{
    credentials::random_hex,
    error::{Doing, Error},
    process::Process,
    real::Network,
    watchdog::Watchdog,
};

const MEMORY_DIR: &str = "/dev/shm";
/// etcd's log alone takes 128 MiB, and a container's `/dev/shm` often has only 64.
const MEMORY_NEEDED: u64 = 2 << 30;

#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) dir: PathBuf,
    /// etcd's data, in memory if there is room.
    pub(crate) data_dir: PathBuf,
    pub(crate) network: Option<Network>,
    pub(crate) watchdog: Watchdog,
}

impl Site {
    pub(crate) fn create(is_large: bool) -> Result<Self, Error> {
        let name = format!("sexton-lab-{}", random_hex::<6>()?);
        let dir = path::absolute(env::temp_dir().join(&name)).doing("find the temporary folder")?;
        let in_memory = !is_large
            && rustix::fs::statvfs(MEMORY_DIR).is_ok_and(|fs| {
                fs.f_bavail.saturating_mul(fs.f_frsize) >= MEMORY_NEEDED
                    && rustix::fs::access(MEMORY_DIR, rustix::fs::Access::WRITE_OK).is_ok()
            });
        let parent = if in_memory { Path::new(MEMORY_DIR) } else { &dir };
        let data_dir = parent.join(format!("{name}-etcd"));
        // The watchdog comes first, so that the folders never exist without it.
        let watchdog = Watchdog::start(&dir, &data_dir)?;
        for dir in [&dir, &data_dir] {
            DirBuilder::new().mode(0o700).create(dir).doing(format!("create {}", dir.display()))?;
        }
        Ok(Self { dir, data_dir, network: None, watchdog })
    }

    /// Writes a file in the lab's folder and returns its path.
    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf, Error> {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.dir))
            .and_then(|()| fs::write(&path, contents))
            .doing(format!("write {}", path.display()))?;
        Ok(path)
    }

    /// A command that runs in the lab's network.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        match &self.network {
            Some(network) => network.command(program.as_ref()),
            None => Command::new(program),
        }
    }

    /// Starts a server that logs to `<name>.log`.
    pub(crate) fn spawn(&self, name: &'static str, command: &Command) -> Result<Process, Error> {
        Process::spawn(name, command, self.dir.join(format!("{name}.log")), &self.watchdog)
    }
}

pub(crate) fn path_flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}
