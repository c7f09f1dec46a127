//! Running the binary to its end.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

pub(crate) const SEXTON: &str = env!("CARGO_BIN_EXE_sexton");

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Runs it in the repository, where no kubeconfig can be found.
pub(crate) fn offline(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut command = Command::new(SEXTON);
    command.current_dir(super::repository()).env("KUBECONFIG", "no-such-kubeconfig").args(args);
    run(command, input)
}

pub(crate) fn run(mut command: Command, input: impl AsRef<[u8]>) -> Ran {
    command
        .env("NO_COLOR", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    // It may refuse the input without reading all of it.
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn fails(self, code: i32, message: &str) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(self.stderr.contains(message), "no {message:?} in:\n{}", self.stderr);
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// These fields of each decision, joined by spaces.
    pub(crate) fn decisions(&self, fields: &[&str]) -> Vec<String> {
        let line = |decision: &Value| {
            fields.iter().filter_map(|field| decision[field].as_str()).collect::<Vec<_>>().join(" ")
        };
        self.json()["decisions"].as_array().unwrap().iter().map(line).collect()
    }
}
