//! pod-reaper's log lines, which people's alerts are written against.

use serde_json::{Value, json};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::Environment;

/// How much a line matters, the most first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Panic,
    Fatal,
    Error,
    Warning,
    Info,
    Debug,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reaped {
    pub namespace: Text,
    pub name: Text,
    pub reasons: Box<[Box<str>]>,
}

#[derive(Debug, Clone)]
pub enum Deed {
    /// Its removal is about to be sent.
    Reaping,
    /// Nothing, for `DRY_RUN`.
    DryRun,
    /// Nothing, for `MAX_PODS`.
    OverTheCap {
        max: u32,
        /// How many pods before it have gone, or were over the cap too.
        reaped: u32,
    },
    Failed(String),
}

impl Deed {
    /// The level, the message and the fields of its line.
    pub fn entry(self, Reaped { namespace, name, reasons }: &Reaped) -> (Level, String, Value) {
        let mut fields = json!({"namespace": namespace, "pod": name, "reasons": reasons});
        let message = match self {
            Self::Reaping => "reaping pod",
            Self::DryRun => "pod would be reaped but pod-reaper is in dry-run mode",
            Self::OverTheCap { max, reaped } => {
                (fields["maxPods"], fields["reapedPods"]) = (max.into(), reaped.into());
                "pod would be reaped but maxPods is exceeded"
            }
            Self::Failed(error) => {
                let fields = json!({"namespace": namespace, "pod": name, "error": error});
                return (Level::Warning, format!("unable to delete pod{error}"), fields);
            }
        };
        (Level::Info, message.into(), fields)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Log {
    least: Level,
    is_for_fluentd: bool,
}

impl Log {
    /// With a line for each that cannot be read. Those come before there is a format, and so are text.
    pub fn read(environment: &Environment, now: Time) -> (Self, Vec<String>) {
        let mut complaints = Vec::new();
        let level = environment.get("LOG_LEVEL").map_or("info", String::as_str);
        let least = match level.to_lowercase().as_str() {
            "panic" => Level::Panic,
            "fatal" => Level::Fatal,
            "error" => Level::Error,
            "warn" | "warning" => Level::Warning,
            "info" => Level::Info,
            "debug" | "trace" => Level::Debug,
            _ => {
                complaints.push(format!(
                    "error parsing LOG_LEVEL: not a valid logrus Level: {}",
                    json!(level)
                ));
                Level::Info
            }
        };
        let format = environment.get("LOG_FORMAT").map_or("Logrus", String::as_str);
        if !["Logrus", "Fluentd"].contains(&format) && least >= Level::Error {
            complaints.push(format!("unknown LOG_FORMAT: {format}"));
        }
        let line = |message| {
            format!("time=\"{}\" level=error msg={}", now.whole_seconds(), json!(message))
        };
        (
            Self { least, is_for_fluentd: format == "Fluentd" },
            complaints.into_iter().map(line).collect(),
        )
    }

    /// `None` if it matters too little. `fields` is a JSON object.
    pub fn line(self, level: Level, message: &str, mut fields: Value, now: Time) -> Option<String> {
        if level > self.least {
            return None;
        }
        let word = match level {
            Level::Panic if self.is_for_fluentd => "fatal".into(),
            Level::Warning if self.is_for_fluentd => "warn".into(),
            _ => format!("{level:?}").to_lowercase(),
        };
        let (keys, time) = if self.is_for_fluentd {
            (["severity", "message"], now)
        } else {
            (["level", "msg"], now.whole_seconds())
        };
        let own = keys.into_iter().zip([word, message.into()]).chain([("time", time.to_string())]);
        fields.as_object_mut()?.extend(own.map(|(key, value)| (key.into(), value.into())));
        fields.sort_all_objects();
        let escaped = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter();
        Some(escaped.fold(fields.to_string(), |line, it| {
            line.replace(it, &format!("\\u{:04x}", u32::from(it)))
        }))
    }
}
