//! Text for a terminal: made harmless, coloured and lined up.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use sexton_core::verdict::VerdictKind;
use tabwriter::TabWriter;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const PLAIN: Style = Style::new();

pub(super) const GREEN: Style = AnsiColor::Green.on_default().bold();

pub(super) fn style_of(verdict: VerdictKind) -> Style {
    match verdict {
        VerdictKind::Remove => AnsiColor::Red.on_default().bold(),
        VerdictKind::Defer => AnsiColor::Yellow.on_default(),
        VerdictKind::Wait => Style::new().dimmed(),
        VerdictKind::Block => AnsiColor::Cyan.on_default(),
    }
}

/// `text` with everything that could steer a terminal, or reorder a line, spelt out.
pub(crate) fn harmless(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spell = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// Rows whose columns line up. The last cell of a row is never padded, and widens no column.
#[derive(Default)]
pub(super) struct Table {
    rows: Vec<Vec<(Style, String)>>,
}

impl Table {
    pub(super) fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = (Style, T)>) {
        let cells =
            cells.into_iter().map(|(style, text)| (style, harmless(text.as_ref()).into_owned()));
        self.rows.push(cells.collect());
    }

    pub(super) fn print(&self) -> io::Result<()> {
        let is_coloured = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let mut out =
            TabWriter::new(BufWriter::new(io::stdout().lock())).minwidth(0).ansi(is_coloured);
        for row in &self.rows {
            let cells = row.iter().map(|(style, text)| {
                if is_coloured { format!("{style}{text}{style:#}") } else { text.clone() }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join("\t"))?;
        }
        out.flush()
    }
}
