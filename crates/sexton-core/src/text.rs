//! Helpers for quoting what users wrote back to them.

/// Cheap to clone, and one pointer wide.
pub type Text = arcstr::ArcStr;

const MOST_QUOTED_CHARACTERS: usize = 80;

/// `text` cut to a length that fits in a message.
pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(MOST_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// `text` on one line, in at most `bytes` bytes of JSON.
pub fn cut(text: &str, bytes: usize) -> String {
    // Go's encoder spells each of these in six bytes.
    let width = |c: char| match c {
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => 6,
        '"' | '\\' => 2,
        _ => c.len_utf8(),
    };
    let mut used = 0;
    let plain = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let fitting = plain.take_while(|c| {
        used += width(*c);
        used <= bytes
    });
    fitting.collect()
}

/// The known word that `typed` is most likely a misspelling of.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = shorten(typed).to_lowercase();
    known
        .into_iter()
        .map(|word| (strsim::normalized_damerau_levenshtein(&typed, &word.to_lowercase()), word))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}
