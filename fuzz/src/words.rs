//! The parsers of single values.

use serde_json::json;
use sexton_compat::parse_selector;
use sexton_core::image::{Image, Key, Pattern};
use sexton_core::model::Requirement;
use sexton_core::model::reboot::Order;
use sexton_core::node::KubeletVersion;
use sexton_core::price::Price;
use sexton_core::select::Glob;
use sexton_core::time::{Duration, Schedule, Time, WindowLength};
use sexton_images::Endpoint;

use crate::planning::{LOADED, load, now, plan_with, read};

/// In bytes, as the manual has it.
const LONGEST_DURATION: usize = 128;

/// What is read can be written, and reads back the same.
pub(crate) fn duration(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(duration) = Duration::parse_signed(&text) {
        assert_eq!(Duration::parse_signed(&duration.to_string()), Ok(duration));
        let is_taken = duration >= Duration::ZERO && text.len() <= LONGEST_DURATION;
        assert_eq!(text.parse().ok(), is_taken.then_some(duration));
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

/// A pattern, a newline and a value. It matches as the definition of `*` and `?` says.
pub(crate) fn wildcard(input: &[u8]) {
    let text = String::from_utf8_lossy(&input[..input.len().min(200)]);
    let Some((pattern, value)) = text.split_once('\n') else { return };
    let characters: Vec<_> = value.chars().collect();
    // Whether the pattern so far matches the first so many characters.
    let mut matched: Vec<_> = (0..=characters.len()).map(|it| it == 0).collect();
    for symbol in pattern.chars() {
        let after = |end: usize| match symbol {
            '*' => matched[..=end].contains(&true),
            _ => end > 0 && matched[end - 1] && (symbol == '?' || symbol == characters[end - 1]),
        };
        matched = (0..matched.len()).map(after).collect();
    }
    assert_eq!(Glob::new(pattern).matches(value), matched[characters.len()]);
}

/// No term is dropped, and what is read can be written, and reads back the same.
pub(crate) fn selector(input: &[u8]) {
    let terms = |text: &str| {
        let terms =
            parse_selector(text).ok()?.0.into_iter().map(|(key, requirement)| match requirement {
                Requirement::In(values) => format!("{key} in ({})", values.join(",")),
                Requirement::NotIn(values) => format!("{key} notin ({})", values.join(",")),
                Requirement::Exists => key.to_string(),
                Requirement::DoesNotExist => format!("!{key}"),
            });
        let mut terms: Vec<_> = terms.collect();
        terms.sort();
        Some(terms)
    };
    let text = String::from_utf8_lossy(input);
    let Some(read) = terms(&text) else { return };
    let written = read.join(",");
    assert_eq!(written.matches(',').count(), text.matches(',').count());
    assert_eq!(written.is_empty(), text.trim().is_empty());
    assert_eq!(terms(&written), Some(read));
}

/// A limit is accepted exactly if it is a count or a percentage.
pub(crate) fn amount(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (digits, most) = text.strip_suffix('%').map_or((&*text, i32::MAX), |it| (it, 100));
    let is_one = digits.bytes().all(|it| it.is_ascii_digit())
        && digits.parse().is_ok_and(|it: i32| it <= most);
    let loaded = load("Budget", &json!({"target": "Pods", "limits": [{"max": text}]}));
    assert_eq!(!loaded.has_errors(), is_one, "{:?}", loaded.diagnostics);
}

/// A kubelet's version, an order to reboot and a runtime's socket read the same once they are written.
pub(crate) fn name(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(version) = text.parse::<KubeletVersion>() {
        assert_eq!(version.to_string().parse(), Ok(version));
    }
    if let Ok(order) = text.parse::<Order>() {
        let whole = Order { given: order.given.whole_seconds(), ..order };
        assert_eq!(whole.to_string().parse().ok(), Some(whole));
    }
    if let Ok(endpoint) = text.parse::<Endpoint>() {
        assert_eq!(endpoint.to_string().parse().ok(), Some(endpoint));
    }
}

/// A pod with this `sexton.dev/keep` goes only if that is false, or a time that has passed.
pub(crate) fn keep(input: &[u8]) {
    let (text, created) = (String::from_utf8_lossy(input), now() - Duration::hours(1000));
    let goes = |value: &str| {
        let annotations = json!({"sexton.dev/keep": value});
        let metadata = json!({"namespace": "a", "name": "a", "uid": "a", "creationTimestamp": created, "annotations": annotations});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": {"phase": "Failed", "reason": "Evicted"}});
        read(&[&pod.to_string()])
            .is_some_and(|snapshot| !LOADED.with(|it| plan_with(&snapshot, it)).is_empty())
    };
    let until = text.parse::<Duration>().map(|it| created + it).ok().or_else(|| text.parse().ok());
    let has_ended = text.eq_ignore_ascii_case("false") || until.is_some_and(|it| it <= now());
    assert!(goes("false") && (has_ended || !goes(&text)));
}
