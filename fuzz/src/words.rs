//! The parsers of single values.

use sexton_core::image::{Image, Key, Pattern};
use sexton_core::price::Price;
use sexton_core::time::{Duration, Schedule, Time, WindowLength};

/// What is read can be written, and reads back the same.
pub(crate) fn duration(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(duration) = Duration::parse_signed(&text) {
        assert_eq!(Duration::parse_signed(&duration.to_string()), Ok(duration));
        assert_eq!(text.parse().ok(), (duration >= Duration::ZERO).then_some(duration));
        assert!(duration < Duration::ZERO || duration.rough() <= duration);
    }
    if let Ok(window) = text.parse::<WindowLength>() {
        assert!(window.duration() > Duration::ZERO);
        assert_eq!(text.parse(), Ok(window.duration()));
    }
    if let Ok(time) = text.parse::<Time>() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
}

/// A time, a newline and a schedule. Looking forward and looking back agree.
pub(crate) fn schedule(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Some((Ok(time), text)) = text.split_once('\n').map(|(time, text)| (time.parse(), text))
    else {
        return;
    };
    let for_a_window = Schedule::for_window(text, None).ok();
    let schedule = Schedule::for_policy(text, None).ok();
    assert!(for_a_window.is_none() || for_a_window == schedule);
    let Some(schedule) = schedule else { return };
    let next = schedule.next_after(time);
    if next < Time::MAX {
        assert!(next > time);
        assert_eq!(schedule.latest_at(next), Some(next));
    }
    if let Some(last) = schedule.latest_at(time) {
        assert!(last <= time);
        assert_eq!(schedule.next_after(last), next);
    }
}

/// Its two scales agree, and both round up.
pub(crate) fn quantity(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let [whole, thousandths] = [0, 3].map(|scale| sexton_core::quantity::parse(&text, scale).ok());
    assert_eq!(whole.is_some(), thousandths.is_some());
    if let Some(thousandths) = thousandths.filter(|it| *it < i64::MAX) {
        assert_eq!(
            u64::try_from(thousandths).ok().map(|it| it.div_ceil(1000).cast_signed()),
            whole
        );
    }
    if let Ok(price) = text.parse::<Price>() {
        assert_eq!(price.to_string().parse().ok(), Some(price));
    }
}

/// A pattern, a newline and an image's name. In `keep` a pattern covers all that it does in a rule.
pub(crate) fn glob(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Some((pattern, name)) = text.split_once('\n') else { return };
    let Ok(pattern) = pattern.parse::<Pattern>() else { return };
    let mut image = Image { id: Key::of(name).to_string(), ..Image::default() };
    if name.contains('@') { &mut image.digests } else { &mut image.tags }.push(name.into());
    assert!(pattern.protects(&image) || !pattern.selects(&image));
}
