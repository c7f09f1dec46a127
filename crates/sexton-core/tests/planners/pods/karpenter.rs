//! Budget arithmetic on the cases that Karpenter's own tests and documentation work through.

use fixtures::resource;
use fixtures::world::source;
use sexton_api::resource::load;
use sexton_core::budget::Usage;

const THURSDAY: &str = "2000-06-15T12:30:30Z";
const UNLIMITED: Option<u32> = None;

/// What is left of `limits` for each reason, with `size` nodes of which `in_progress` are in use.
fn left(limits: &str, at: &str, size: u32, in_progress: u32) -> Result<[Option<u32>; 3], String> {
    let loaded = load(
        &source(&resource("Budget", "b", &format!("target: Nodes, limits: [{limits}]"))),
        None,
    );
    let budget = loaded.resources[0].budget().unwrap();
    if let Some(error) = &budget.invalid {
        return Err(error.to_string());
    }
    let room = budget.room(
        &budget.calendar(at.parse().unwrap()),
        &Usage { size, in_progress, ..Usage::default() },
    );
    Ok(["Empty", "Drifted", "Underutilized"].map(|reason| room.available(Some(reason))))
}

/// Six limits, with the schedules of the three for every reason, the two for some, and the zero.
fn six(general: &str, particular: &str, zero: &str) -> String {
    let limits = [
        ("max: 10", general),
        ("max: 100", general),
        ("max: '100%'", general),
        ("max: 15, reasons: [Drifted, Underutilized]", particular),
        ("max: 5, reasons: [Drifted]", particular),
        ("max: 0, reasons: [Empty, Drifted, Underutilized]", zero),
    ];
    limits
        .map(|(limit, schedule)| format!("{{{limit}, schedule: '{schedule}', duration: 1h}}"))
        .join(", ")
}

#[test]
fn the_tightest_active_limit_for_a_reason_decides() {
    let always = "* * * * *";
    for (limits, expected) in [
        (
            six(always, always, "@weekly") + ", {max: 4, reasons: [Empty]}",
            [Some(4), Some(5), Some(10)],
        ),
        (six(always, always, always), [Some(0); 3]),
        (six("@yearly", "@yearly", "@yearly"), [UNLIMITED; 3]),
        (six(always, "@yearly", "@weekly"), [Some(10); 3]),
        ("{max: 10}".into(), [Some(10); 3]),
        ("{max: '100%'}".into(), [Some(100); 3]),
    ] {
        assert_eq!(left(&limits, THURSDAY, 100, 0), Ok(expected), "{limits}");
    }
}

#[test]
fn a_window_includes_its_start_and_not_its_end() {
    for (schedule, length, at, is_active) in [
        ("* * * * *", "1h", THURSDAY, true),
        ("@yearly", "1h", THURSDAY, false),
        ("@yearly", "24h", "2000-01-01T12:00:00Z", true),
        ("@daily", "48h", "2024-01-07T00:00:00Z", true),
        ("30 6 * * SUN", "6h", "2024-01-07T00:00:00Z", false),
        ("@daily", "30m", "2024-01-07T00:00:00+01:00", false),
        ("0 9 * * *", "8h", "2024-01-07T08:59:59Z", false),
        ("0 9 * * *", "8h", "2024-01-07T09:00:00Z", true),
        ("0 9 * * *", "8h", "2024-01-07T16:59:59Z", true),
        ("0 9 * * *", "8h", "2024-01-07T17:00:00Z", false),
    ] {
        let found =
            left(&format!("{{max: 0, schedule: '{schedule}', duration: {length}}}"), at, 100, 0);
        assert_eq!(found, Ok([is_active.then_some(0); 3]), "{schedule} for {length} at {at}");
    }
}

#[test]
fn a_percentage_rounds_up_and_what_is_left_is_never_negative() {
    for (max, size, in_use, expected) in [
        ("100%", 10, 0, 10),
        ("100%", 10, 2, 8),
        ("10%", 10, 10, 0),
        ("10%", 0, 0, 0),
        ("10%", 1, 0, 1),
        ("10%", 10, 0, 1),
        ("10%", 11, 0, 2),
        ("1", 10, 1, 0),
    ] {
        assert_eq!(
            left(&format!("{{max: '{max}'}}"), THURSDAY, size, in_use),
            Ok([Some(expected); 3]),
            "{max} of {size}"
        );
    }
}

#[test]
fn what_karpenter_refuses_or_misreads_is_invalid_except_a_wrapping_range() {
    for (limits, message) in [
        ("{max: 1, schedule: '@wrongly', duration: 1h}", "is not @yearly"),
        ("{max: '1000a%'}", "not a count or a percentage"),
        ("{max: 0, schedule: '0 0 30 2 *', duration: 1h}", "never fires"),
        ("{max: 0, schedule: '@daily', duration: 0m}", "not a window length"),
        ("{max: 0, reasons: []}", "it is empty"),
        ("", "it is empty"),
    ] {
        assert!(left(limits, THURSDAY, 100, 0).unwrap_err().contains(message), "{limits}");
    }
    assert_eq!(
        left("{max: 0, schedule: '0 12 * * tue-mon', duration: 6h}", THURSDAY, 100, 0),
        Ok([Some(0); 3])
    );
}
