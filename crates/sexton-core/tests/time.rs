//! The time grammar, against recorded answers from Go and robfig/cron and against its own rules.
#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use sexton_core::time::{Duration, DurationError, Schedule, ScheduleError, Time, WindowLength};

fn rows(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn at(text: &str) -> Time {
    text.parse().unwrap()
}

fn ticks(schedule: &str, zone: &str, after: &str, count: usize) -> Vec<String> {
    let schedule = Schedule::for_policy(schedule, Some(zone.parse().unwrap())).unwrap();
    std::iter::successors(Some(at(after)), |time| Some(schedule.next_after(*time)))
        .skip(1)
        .take(count)
        .map(|time| time.to_string())
        .collect()
}

#[test]
fn durations_have_gos_value() {
    let rows = rows(include_str!("vectors/go-durations.jsonl"));
    assert!(rows.len() > 100);
    for row in rows {
        let text = row["text"].as_str().unwrap();
        let ours = Duration::parse_signed(text).ok().map(Duration::nanos);
        assert_eq!(ours, row["nanoseconds"].as_i64(), "{text:?}");
        if let Some(printed) = row["printed"].as_str() {
            assert_eq!(Duration::parse_signed(printed).ok().map(Duration::nanos), ours);
        }
    }
}

#[test]
fn days_and_weeks_are_units() {
    for (text, hours) in [("1d", 24), ("1.5d", 36), ("2w", 336), ("1w1d1h", 193), ("1h1d", 25)] {
        assert_eq!(text.parse(), Ok(Duration::hours(hours)), "{text}");
    }
}

#[test]
fn a_refused_duration_says_why() {
    for (text, message) in [
        ("1000000000", "1000000000 has no unit: write 1s if it meant nanoseconds"),
        ("30", "30 has no unit: write 30s if it meant seconds, or 30m for minutes"),
        ("1h30", "\"1h30\" ends in a number with no unit"),
        ("5 m", "\"5 m\" has the unknown unit \" m\""),
        ("", "\"\" is not a duration"),
        ("99999999w", "\"99999999w\" is longer than"),
    ] {
        let error = text.parse::<Duration>().unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    assert_eq!("-1s".parse::<Duration>(), Err(DurationError::Negative("-1s".into())));
}

#[test]
fn window_lengths_are_whole_minutes_in_descending_units() {
    for text in ["1h10m", "70m", "1h10m0s", "0d1h10m"] {
        assert_eq!(text.parse().map(WindowLength::duration), Ok(Duration::minutes(70)), "{text}");
    }
    for text in ["30s", "1h2m1h", "1h2h3m4m", "10m1h", "0m", "0s", "", "1.5h", "1m30s", "-1h", "1"]
    {
        assert!(text.parse::<WindowLength>().is_err(), "{text}");
    }
}

#[test]
fn schedules_fire_when_robfig_does() {
    let rows = rows(include_str!("vectors/cron-next.jsonl"));
    assert!(rows.len() > 100);
    for row in rows {
        let (schedule, after) = (row["schedule"].as_str().unwrap(), row["after"].as_str().unwrap());
        assert_eq!(Value::from(ticks(schedule, "UTC", after, 2)), row["next"], "{schedule}");
    }
}

#[test]
fn weekday_seven_and_wrapping_ranges_are_accepted() {
    let friday = "2026-12-25T12:00:00Z";
    for (ours, plain) in [
        ("0 0 * * 7", "0 0 * * 0"),
        ("0 0 * * 5-7", "0 0 * * 0,5,6"),
        ("0 0 * * sat-sun", "0 0 * * 0,6"),
        ("0 22-1 * * *", "0 0,1,22,23 * * *"),
        ("0 0 1 nov-feb *", "0 0 1 1,2,11,12 *"),
        ("0 0 * * 1/2", "0 0 * * 1,3,5"),
    ] {
        assert_eq!(ticks(ours, "UTC", friday, 9), ticks(plain, "UTC", friday, 9), "{ours}");
    }
}

#[test]
fn a_skipped_time_fires_as_the_gap_ends_and_a_repeated_one_fires_once() {
    let zone = "America/New_York";
    assert_eq!(
        ticks("15,30 2 * * *", zone, "2027-03-14T00:00:00Z", 2),
        ["2027-03-14T07:00:00Z", "2027-03-15T06:15:00Z"]
    );
    assert_eq!(
        ticks("30 1 * * *", zone, "2026-11-01T00:00:00Z", 2),
        ["2026-11-01T05:30:00Z", "2026-11-02T06:30:00Z"]
    );
    assert_eq!(ticks("30 1 * * *", zone, "2026-11-01T06:10:00Z", 1), ["2026-11-02T06:30:00Z"]);
}

#[test]
fn every_counts_from_the_epoch() {
    assert_eq!(
        ticks("@every 6h", "UTC", "2026-12-25T07:13:00Z", 2),
        ["2026-12-25T12:00:00Z", "2026-12-25T18:00:00Z"]
    );
}

#[test]
fn schedules_that_cannot_work_are_refused() {
    let error = |text| Schedule::for_policy(text, None).unwrap_err();
    assert!(matches!(error("0 0 30 2 *"), ScheduleError::NeverFires(_)));
    assert_eq!(error("* * * *"), ScheduleError::FieldCount(4));
    assert_eq!(error("@every 0s"), ScheduleError::IntervalNotWholeSeconds);
    assert_eq!(error("0 24 * * *").to_string(), "the hour \"24\" must be 0 to 23");
    assert!(matches!(error("*/0 * * * *"), ScheduleError::Field(_)));
    assert!(Schedule::for_policy("0 0 29 2 *", None).is_ok());
    for text in ["@every 1h", "0 0 0 * * *"] {
        assert_eq!(Schedule::for_window(text, None), Err(ScheduleError::NotForWindows));
    }
    let zone = "America/NewYork".parse::<sexton_core::time::Zone>().unwrap_err();
    assert!(zone.to_string().ends_with("such as America/New_York"), "{zone}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_printed_duration_reads_back(nanos in any::<i64>()) {
        let duration = Duration::from_nanos(nanos);
        prop_assert_eq!(Duration::parse_signed(&duration.to_string()), Ok(duration));
    }

    #[test]
    fn a_window_length_is_the_same_duration(text in "([0-9]{1,3}[wdhm]){1,4}(0s)?") {
        if let Ok(window) = text.parse::<WindowLength>() {
            prop_assert_eq!(text.parse(), Ok(window.duration()));
        }
    }

    #[test]
    fn any_schedule_that_loads_moves_forward(text in "([0-9*?/,-]{1,4} ){5}") {
        if let Ok(schedule) = Schedule::for_policy(&text, None) {
            let now = at("2026-12-25T10:00:00Z");
            prop_assert!(schedule.next_after(now) > now);
        }
    }

    #[test]
    fn the_latest_tick_is_the_last_one_stepped_over(
        text in "(0|30|\\*/20) (\\*|1|2|1-3) \\* \\* \\*",
        start in prop::sample::select(&["2027-03-13T00:00:00Z", "2026-10-31T00:00:00Z"]),
        offset in 86_400_i64..200_000,
    ) {
        let zone = "America/New_York".parse().unwrap();
        let schedule = Schedule::for_policy(&text, Some(zone)).unwrap();
        let now = at(start) + Duration::seconds(offset);
        let stepped = std::iter::successors(Some(at(start)), |t| Some(schedule.next_after(*t)))
            .take_while(|tick| *tick <= now)
            .last();
        prop_assert_eq!(schedule.latest_at(now), stepped);
    }
}

#[test]
fn the_second_pass_of_a_repeated_hour_has_no_ticks() {
    assert_eq!(
        ticks("* * * * * *", "Europe/Berlin", "2027-10-31T00:59:58Z", 2),
        ["2027-10-31T00:59:59Z", "2027-10-31T02:00:00Z"]
    );
    assert_eq!(
        ticks("*/20 * * * *", "Europe/Berlin", "2027-10-31T01:10:00Z", 2),
        ["2027-10-31T02:00:00Z", "2027-10-31T02:20:00Z"]
    );
}
