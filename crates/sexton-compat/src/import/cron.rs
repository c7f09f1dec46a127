//! The schedules that Sexton reads and robfig/cron refuses. A tool that has one removes nothing.

const NAMES: [&str; 2] =
    ["sun mon tue wed thu fri sat", "- jan feb mar apr may jun jul aug sep oct nov dec"];

fn number(word: &str) -> Option<usize> {
    let place = |names: &str| names.split(' ').position(|it| it.eq_ignore_ascii_case(word));
    word.parse().ok().or_else(|| NAMES.into_iter().find_map(place))
}

/// Whether it has the weekday 7, or a range that wraps.
pub(super) fn is_sextons_alone(schedule: &str) -> bool {
    let fields = schedule.split_whitespace().rev().take_while(|it| !it.contains(['@', '=']));
    let mut fields = fields.enumerate().take_while(|_| !schedule.contains('@'));
    fields.any(|(from_the_end, field)| {
        field.split(',').filter_map(|part| part.split('/').next()).any(|range| {
            let ends: Vec<_> = range.split('-').filter_map(number).collect();
            !ends.is_sorted() || from_the_end == 0 && ends.contains(&7)
        })
    })
}
