//! The node's record of image use, in a file that outlives workers and restarts.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use sexton_core::image::History;
use sexton_core::versioned::{Header, Versioned};

const NAME: &str = "image-use.json";
const VERSION: u32 = 1;

/// Why the record cannot be used. It is never overwritten in that case.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HistoryError {
    #[error("cannot use {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("{0} is damaged, and deleting it starts every clock afresh: {1}")]
    Damaged(PathBuf, serde_json::Error),
    #[error("{0} has format version {1}, and this release reads {VERSION}")]
    Version(PathBuf, u32),
    #[error("another process is pruning with {0}")]
    Busy(PathBuf),
}

pub(crate) struct HistoryFile {
    pub(crate) history: History,
    path: PathBuf,
    /// Held from reading to the last write. Without it, nothing is written.
    lock: Option<File>,
}

impl HistoryFile {
    /// Reads the record. With none yet, every image counts from now.
    pub(crate) fn open(dir: &Path, to_write: bool) -> Result<Self, HistoryError> {
        let path = dir.join(NAME);
        let lock = to_write.then(|| lock(dir, &path)).transpose()?;
        let history = match fs::read(&path) {
            Ok(bytes) => parse(&bytes, &path)?,
            Err(error) if error.kind() == ErrorKind::NotFound => History::default(),
            Err(error) => return Err(HistoryError::Io(path, error)),
        };
        Ok(Self { history, path, lock })
    }

    /// Replaces the file whole, so that a crash leaves either record and never half of one.
    pub(crate) fn save(&self) -> Result<(), HistoryError> {
        if self.lock.is_none() {
            return Ok(());
        }
        let write = || {
            let next = self.path.with_extension("next");
            let mut file = File::create(&next)?;
            let record = Versioned { version: VERSION, content: &self.history };
            file.write_all(&serde_json::to_vec(&record)?)?;
            file.sync_all()?;
            fs::rename(next, &self.path)
        };
        write().map_err(|error| HistoryError::Io(self.path.clone(), error))
    }
}

fn lock(dir: &Path, path: &Path) -> Result<File, HistoryError> {
    let failed = |error| HistoryError::Io(path.into(), error);
    let file = fs::create_dir_all(dir).and_then(|()| File::create(path.with_extension("lock")));
    let file = file.map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(fs::TryLockError::WouldBlock) => Err(HistoryError::Busy(path.into())),
        Err(fs::TryLockError::Error(error)) => Err(failed(error)),
    }
}

fn parse(bytes: &[u8], path: &Path) -> Result<History, HistoryError> {
    let damaged = |error| HistoryError::Damaged(path.into(), error);
    match serde_json::from_slice(bytes).map_err(damaged)? {
        Header { version: VERSION } => serde_json::from_slice(bytes).map_err(damaged),
        Header { version } => Err(HistoryError::Version(path.into(), version)),
    }
}
