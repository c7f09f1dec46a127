//! kured's DaemonSet, variables and Helm values.

use fastrand::Rng;
use fixtures::agents::metal;
use fixtures::objects::ago;
use fixtures::yard::{Yard, with};
use serde_json::{Value, json};
use sexton_core::time::Time;

use crate::support::command::offline;
use crate::support::import::{import, live_policies};

const DAYS: [&str; 7] = ["su", "Mon", "tuesday", "3", "TH", "fri", "sat"];
/// The start of a Sunday, in UTC.
const SUNDAY: i64 = 1_799_539_200;

fn daemon_set(args: &[&str], variables: &str) -> Value {
    let env: Value = super::variables(variables)
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    let container = json!({"name": "kured", "image": "registry.example/kured:1.23.0", "command": ["/usr/bin/kured"], "args": args, "env": env});
    json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "kured"}, "spec": {"template": {"spec": {"containers": [container]}}}})
}

fn specs(document: &Value) -> Value {
    import(&document.to_string()).resources().into_iter().map(|mut it| it["spec"].take()).collect()
}

#[test]
fn a_node_is_rebooted_in_just_the_minutes_that_kured_would_begin() {
    let mut rng = Rng::with_seed(19);
    for _ in 0..40 {
        let count = rng.usize(1..=7);
        let days = rng.choose_multiple(0..7_i64, count);
        let (start, end) = (rng.i64(..).rem_euclid(48) * 30, rng.i64(..).rem_euclid(48) * 30);
        let names: Vec<_> = days.iter().map(|it| DAYS[usize::try_from(*it).unwrap()]).collect();
        let args = [
            format!("--reboot-days={}", names.join(",")),
            format!("--start-time={}:{:02}", start / 60, start % 60),
            format!(
                "--end-time={:02}:{:02}{}",
                (end / 60 + 11) % 12 + 1,
                end % 60,
                if end < 720 { "am" } else { "pm" }
            ),
            "--time-zone=Asia/Kolkata".into(),
        ];
        let resources = live_policies(&[daemon_set(&args.each_ref().map(String::as_str), "")]);
        let mut yard = Yard::new(&resources, [metal("a0", Some(ago("1h")))]);
        for day in 0..7 {
            for minute in [0, 1439, start, start + 1439, end, end + 1439].map(|it| it % 1440) {
                // Half a minute in, since kured counts its last second in.
                yard.now = Time::from_unix_seconds(SUNDAY + (day * 1440 + minute - 330) * 60 + 30);
                let is_in_hours = if start > end {
                    minute >= start || minute < end
                } else {
                    (start..end).contains(&minute)
                };
                assert_eq!(
                    !yard.removals().is_empty(),
                    days.contains(&day) && is_in_hours,
                    "{args:?} on day {day} at minute {minute}"
                );
            }
        }
    }
}

#[test]
fn flags_variables_and_values_give_the_same() {
    let flags = [
        "--reboot-days",
        "sat",
        "--reboot-days=sun",
        "--start-time=1am",
        "--concurrency=2",
        "--drain-timeout=1h30m",
        "--lock-release-delay=10m",
        "--prometheus-url=http://p:9090",
        "--alert-firing-only",
        "--alert-filter-regexp=^Disk",
        "--alert-filter-match-only=true",
    ];
    let expected = specs(&daemon_set(&flags, ""));
    assert_eq!(expected[0]["reboot"], json!({"sentinel": true, "pause": "10m"}));
    assert_eq!(expected[0]["drain"], json!({"timeout": "1h30m"}));
    assert_eq!(expected[1]["limits"], json!([{"max": 2, "reasons": ["RebootRequired"]}]));
    assert_eq!(
        expected[1]["closedWhile"][0]["alerts"],
        json!({"url": "http://p:9090", "matchNames": "^Disk"})
    );
    assert_eq!(
        expected[1]["onlyDuring"],
        json!([{"schedule": "0 1 * * sun,sat", "duration": "23h", "reasons": ["RebootRequired"]}])
    );

    let overridden = [&flags[..], &["--start-time=9am", "--concurrency=5"]].concat();
    assert_eq!(
        specs(&daemon_set(&overridden, "KURED_START_TIME=01:00; KURED_CONCURRENCY=2")),
        expected
    );

    let configuration = json!({
        "rebootDays": ["sat", "sun"], "startTime": "1am", "concurrency": 2, "drainTimeout": "1h30m", "lockReleaseDelay": "10m",
        "prometheusUrl": "http://p:9090", "alertFiringOnly": true, "alertFilterRegexp": "^Disk", "endTime": "", "lockTtl": 0,
    });
    let values =
        json!({"configuration": configuration, "extraArgs": {"alert-filter-match-only": null}});
    let linux = json!({"matchLabels": {"kubernetes.io/os": "linux"}});
    let of_the_chart = json!([
        with(expected[0].clone(), json!({"selector": linux, "controlPlane": true})),
        with(expected[1].clone(), json!({"scope": {"selector": linux}}))
    ]);
    assert_eq!(specs(&values), of_the_chart);
    assert_eq!(
        specs(
            &json!({"kind": "HelmRelease", "spec": {"chart": {"spec": {"chart": "kured"}}, "values": values}})
        ),
        of_the_chart
    );
}

#[test]
fn what_differs_is_said_and_what_would_reboot_more_is_suspended() {
    for (args, words, is_suspended) in [
        (
            &["--reboot-days=sat", "--start-time=22:00", "--end-time=2:00"][..],
            "the start and the end of each listed day",
            false,
        ),
        (&["--drain-timeout=0"], "where kured waits for ever", false),
        (&["--start-time=1:00:30"], "narrowed to whole minutes", false),
        (&["--reboot-sentinel=/run/stale"], "--sentinel /run/stale", false),
        (&["--reboot-command=/sbin/kexec-now"], "the agent runs no command", false),
        (&["--force-reboot", "--lock-ttl=1h"], "halts its pool", false),
        (&["--notify-url=slack://secret-token"], "a Notifier tells of reboots", false),
        (&["--reboot-sentinel-command=needs-restarting -r"], "make the sentinel file", true),
        (&["--start-time=3am", "--end-time=3am"], "lets kured reboot nothing", true),
    ] {
        let ran = import(&daemon_set(args, "").to_string()).says(words);
        assert_eq!(ran.resources()[0]["spec"]["suspend"] == true, is_suspended, "{args:?}");
        assert!(!format!("{ran:?}").contains("secret-token"));
    }
}

#[test]
fn a_setting_that_cannot_be_read_imports_nothing() {
    for (flag, words) in [
        ("--reboot-days=someday", "is not a day"),
        ("--start-time=25:00", "not a time that kured reads"),
        ("--end-time=$(END)", "has a variable in it"),
        ("--concurrency=two", "not a number"),
        ("--alert-firing-only=yes", "not true or false"),
        ("--time-zone", "has no value"),
    ] {
        let ran = offline(&["import", "-"], daemon_set(&[flag], "").to_string()).fails(2, words);
        assert_eq!(ran.stdout, "");
    }
}
