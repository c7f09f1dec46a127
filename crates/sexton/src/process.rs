//! What the commands that act have in common: a log, and stopping in good order.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, Receiver};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

use crate::output::harmless;

#[derive(Args)]
pub(crate) struct LogFlags {
    /// How to write the log
    #[arg(long, value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// The least that is logged: error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogFlags {
    pub(crate) const FOR_PROGRAMS: Self =
        Self { log_format: LogFormat::Json, log_level: Level::INFO };

    pub(crate) const ONLY_ERRORS: Self =
        Self { log_format: LogFormat::Text, log_level: Level::ERROR };

    pub(crate) fn start(&self) {
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
        let lines = match self.log_format {
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
            LogFormat::Text => {
                let wants_colour =
                    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
                let fields = debug_fn(|out, field, value| {
                    write!(out, "{}", field_text(field.name(), &format!("{value:?}")))
                });
                lines.with_ansi(wants_colour).fmt_fields(fields.delimited(" ")).boxed()
            }
        };
        let only_ours = Targets::new().with_target("sexton", self.log_level);
        tracing_subscriber::registry().with(lines).with(only_ours).init();
    }
}

/// A server's message or an object's field must not forge a line or a field, or steer the terminal.
fn field_text(name: &str, value: &str) -> String {
    let is_one_word = !value.contains(' ');
    let is_quoted = serde_json::from_str::<String>(value).is_ok();
    let text = match name {
        "message" => value.to_owned(),
        _ if is_one_word || is_quoted => format!("{name}={value}"),
        _ => format!("{name}={value:?}"),
    };
    harmless(&text).into_owned()
}

/// Completes on SIGTERM or Ctrl-C, which from this call on no longer end the process by themselves.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The same, for each of them.
pub(crate) fn stop_signals() -> io::Result<Receiver<()>> {
    let (sender, receiver) = mpsc::channel(1);
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, sender) = (signal(kind)?, sender.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() && sender.send(()).await.is_ok() {}
        });
    }
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_one_field_of_the_text_log() {
        for (name, value, text) in [
            ("message", "not removed", "not removed"),
            ("policy", "tidy", "policy=tidy"),
            ("policy", "sexton drain", r#"policy="sexton drain""#),
            ("why", r#""3d old, limit 1d""#, r#"why="3d old, limit 1d""#),
            ("error", r#""a" pod="b""#, r#"error="\"a\" pod=\"b\"""#),
            ("error", "a\nINFO removed", r#"error="a\nINFO removed""#),
            ("node", "a\u{1b}[2J", r"node=a\u{1b}[2J"),
        ] {
            assert_eq!(field_text(name, value), text);
        }
    }
}
