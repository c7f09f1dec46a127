//! The log lines and the panics of the run on this thread.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::sync::Once;

use tokio::time::Instant;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

tokio::task_local! {
    /// The process whose loop this task is.
    pub(crate) static PROCESS: String;
}

#[derive(Default)]
pub(crate) struct Logs {
    /// `None` unless they are to be shown.
    pub(crate) lines: Option<Vec<(Instant, String)>>,
    /// The pods and nodes that a line has called removed.
    pub(crate) removed: BTreeSet<String>,
    /// The first, since a task that panics may be missed by the one that spawned it.
    pub(crate) panic: Option<String>,
}

thread_local! {
    static LOGS: RefCell<Option<Logs>> = const { RefCell::new(None) };
}

/// `None` if no run is on this thread.
pub(crate) fn with<T>(work: impl FnOnce(&mut Logs) -> T) -> Option<T> {
    LOGS.with(|it| it.try_borrow_mut().ok()?.as_mut().map(work))
}

pub(crate) fn begin(keeps_lines: bool) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        tracing::subscriber::set_global_default(Collector).unwrap();
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if with(|it| it.panic.get_or_insert_with(|| panic.to_string()).len()).is_none() {
                usual(panic);
            }
        }));
    });
    LOGS.set(Some(Logs { lines: keeps_lines.then(Vec::new), ..Logs::default() }));
}

pub(crate) fn end() -> Logs {
    LOGS.take().unwrap()
}

struct Collector;

impl Subscriber for Collector {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= Level::INFO
    }

    fn event(&self, event: &Event<'_>) {
        let is_shown = with(|it| it.lines.is_some()) == Some(true);
        let (mut message, mut subject, mut fields) = (String::new(), None, String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "message" => message = format!("{value:?}"),
            "pod" | "node" if subject.is_none() => subject = Some(format!("{value:?}")),
            name if is_shown => write!(fields, " {name}={value:?}").unwrap(),
            _ => {}
        });
        with(|logs| {
            if let Some(lines) = &mut logs.lines {
                let process = PROCESS.try_with(String::clone).unwrap_or_else(|_| "sexton".into());
                let subject = subject.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
                lines.push((Instant::now(), format!("{process} logs: {message}{subject}{fields}")));
            }
            logs.removed.extend(subject.filter(|_| message == "removed"));
        });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
