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
