//! Text for a terminal: made harmless, coloured and lined up.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use sexton_core::verdict::VerdictKind;
use unicode_width::UnicodeWidthStr;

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
        let mut widths = Vec::new();
        for (_, padded) in self.rows.iter().filter_map(|row| row.split_last()) {
            widths.resize(widths.len().max(padded.len()), 0);
            for (width, (_, text)) in widths.iter_mut().zip(padded) {
                *width = text.width().max(*width);
            }
        }
        let is_coloured = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let mut out = BufWriter::new(io::stdout().lock());
        for row in &self.rows {
            for (column, (style, text)) in row.iter().enumerate() {
                let style = if is_coloured { *style } else { PLAIN };
                let width = widths.get(column).filter(|_| column + 1 < row.len());
                let gap = " ".repeat(width.map_or(0, |width| width + 2 - text.width()));
                write!(out, "{style}{text}{style:#}{gap}")?;
            }
            writeln!(out)?;
        }
        out.flush()
    }
}
