//! Running a program to its end, within a time limit, and leaving nothing of it behind.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::ScanError;

pub(super) const LONGEST_OUTPUT: u64 = 128 << 20;
/// How much of the end of its standard error is shown. The cause is usually the last thing said.
const LAST_WORDS: usize = 400;

/// Kills a process and all that it started, however the wait for it ends.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// What it prints, if it exits with 0.
pub(super) async fn output(
    mut command: Command,
    program: &str,
    timeout: Duration,
) -> Result<Vec<u8>, ScanError> {
    let broken = |error| ScanError::Start(program.into(), error);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().map_err(broken)?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
        return Err(broken(io::ErrorKind::BrokenPipe.into()));
    };
    let report = async {
        let mut bytes = Vec::new();
        stdout.take(LONGEST_OUTPUT + 1).read_to_end(&mut bytes).await.map_err(broken)?;
        if bytes.len() as u64 > LONGEST_OUTPUT { Err(ScanError::TooLong) } else { Ok(bytes) }
    };
    let finished = async {
        let (report, said) =
            tokio::try_join!(report, async { tail(stderr).await.map_err(broken) })?;
        let status = child.wait().await.map_err(broken)?;
        // Once it is reaped, its id can become another's.
        group.0 = None;
        if status.success() { Ok(report) } else { Err(ScanError::Failed(status, said)) }
    };
    tokio::time::timeout(timeout, finished).await.unwrap_or(Err(ScanError::TimedOut(timeout)))
}

async fn tail(mut stream: impl AsyncRead + Unpin) -> io::Result<String> {
    let (mut kept, mut chunk) = (Vec::new(), vec![0; 4096]);
    while let count @ 1.. = stream.read(&mut chunk).await? {
        kept.extend_from_slice(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(4 * LAST_WORDS));
    }
    let text = String::from_utf8_lossy(&kept).split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(match text.ceil_char_boundary(text.len().saturating_sub(LAST_WORDS)) {
        _ if text.is_empty() => "it said nothing".into(),
        0 => text,
        start => format!("...{}", &text[start..]),
    })
}
