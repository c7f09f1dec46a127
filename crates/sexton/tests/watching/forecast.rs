//! `sexton forecast`, from noon on Friday 25 December.

use fastrand::Rng;
use fixtures::objects::{ago, condition, later, noon, pod, replicas};
use fixtures::world::World;
use fixtures::{budget, policy, resource, yard};
use serde_json::{Value, json};
use sexton_core::pod::plan::Decision;
use sexton_core::time::Duration;

use crate::support::command::{Ran, offline};

fn ahead(args: &[&str], resources: &str, objects: &[Value]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, resources).unwrap();
    let all = [
        &[
            "forecast",
            "--snapshot",
            "-",
            "--at",
            "2026-12-25T12:00:00Z",
            "-f",
            file.path().to_str().unwrap(),
        ],
        args,
    ]
    .concat();
    offline(&all, json!({"kind": "List", "items": objects}).to_string())
}

/// These fields of each event, where it has them.
fn events(length: &str, resources: &str, objects: &[Value], fields: &[&str]) -> Vec<String> {
    let events =
        ahead(&["--for", length, "-o", "json"], resources, objects).ok().json()["events"].take();
    let line = |it: &Value| {
        fields
            .iter()
            .filter_map(|key| it.pointer(key)?.as_str())
            .collect::<Vec<_>>()
            .join(" ")
            .replace("2026-", "")
            .replace(":00Z", "")
    };
    events.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn each_window_opens_and_closes_in_its_own_zone_and_overlaps_are_one() {
    let nights = "onlyDuring: [{schedule: '0 22 * * *', duration: 3h}, {schedule: '0 0 * * sat', duration: 4h}]";
    let limits = "limits: [{max: 5}, {max: 0, schedule: '0 6 * * fri', duration: 1h10m, timeZone: America/New_York}, \
        {max: 1, from: '2026-12-26T12:00:00Z'}]";
    let images = resource("ImagePolicy", "i", "schedule: '0 2 * * sun', rules: [{unused: true}]");
    assert_eq!(
        events(
            "2d",
            &(budget(&format!("{nights}, {limits}")) + &images),
            &[],
            &["/at", "/type", "/effect", "/policy"]
        ),
        [
            "12-25T12:00 WindowOpen Freezes",
            "12-25T12:10 WindowCloses Freezes",
            "12-25T22:00 WindowOpens Allows",
            "12-26T04:00 WindowCloses Allows",
            "12-26T12:00 WindowOpens Limits",
            "12-26T22:00 WindowOpens Allows",
            "12-27T01:00 WindowCloses Allows",
            "12-27T02:00 ImageRun i",
        ]
    );
    ahead(&[], &budget("onlyDuring: [{schedule: '*/2 * * * *', duration: 1m}]"), &[])
        .ok()
        .says("too many windows");
    for length in ["0s", "400d", "-1h", "7"] {
        ahead(&["--for", length], &images, &[]).fails(2, "--for");
    }
}

#[test]
fn what_comes_due_says_when_it_can_go_or_what_will_hold_it() {
    let labels = json!({"pool": "a"});
    let status = json!({"conditions": [condition("Ready", "True", ago("9d"))]});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n", "uid": "n", "labels": labels, "creationTimestamp": ago("9d")}, "status": status});
    let pods = [
        pod("web-0").born(ago("23h")),
        pod("web-1").born(ago("1h")),
        pod("web-2").born(ago("22h")).annotated("sexton.dev/keep", "true"),
        pod("lone-0").of("lone"),
        pod("dead").failed("Evicted", ago("1h")),
    ];
    let resources = policy("rules: [{olderThan: 1d}]")
        + &budget("limits: [{max: 0, schedule: '0 9 * * mon-fri', duration: 8h}]")
        + &resource(
            "NodePolicy",
            "a",
            "selector: {matchLabels: {pool: a}}, expireAfter: 10d, provider: {cordon: {}}",
        )
        + &resource(
            "Budget",
            "nodes",
            "target: Nodes, limits: [{max: 0, until: '2027-01-04T00:00:00Z'}]",
        );
    let objects: Vec<_> = pods.map(Value::from).into_iter().chain([node]).collect();
    let due = |length| {
        let all = events(
            length,
            &resources,
            &objects,
            &["/type", "/at", "/name", "/earliest", "/held/reason"],
        );
        all.iter().filter_map(|it| Some(it.strip_prefix("Due ")?.to_owned())).collect::<Vec<_>>()
    };
    let expected = [
        "12-25T12:00 dead 12-25T12:00",
        "12-25T12:00 lone-0 LastReplica",
        "12-25T13:00 web-0 12-25T17:00 Budget",
        "12-25T14:00 web-2 Keep",
        "12-26T11:00 web-1 12-26T11:00",
        "12-26T12:00 n 2027-01-04T00:00 Budget",
    ];
    assert_eq!(due("7d"), expected);
    assert_eq!(due("1h"), expected[..3]);
    let table = ahead(&["--time-zone", "Asia/Tokyo"], &resources, &objects).ok().stdout;
    assert!(
        table.contains("Fri 2026-12-25 22:00")
            && table.contains("shop/web-0: Evict from Sat 2026-12-26 02:00 (Budget)"),
        "{table}"
    );
}

#[test]
fn a_plan_removes_each_pod_at_the_time_that_was_forecast_and_not_a_second_sooner() {
    let mut checked = 0;
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let schedule =
            rng.choice(["", "schedule: '15 */5 * * *',", "schedule: '@every 50m',"]).unwrap();
        let window = format!("schedule: '0 {} * * *', duration: {}h", rng.u8(..24), rng.u8(1..20));
        let limits = if rng.bool() {
            format!("onlyDuring: [{{{window}}}]")
        } else {
            format!("limits: [{{max: 0, {window}}}, {{max: 100%}}]")
        };
        let other = rng.choice([
            "suspend: true",
            "schedule: '0 3 * * mon'",
            "schedule: '0 3 * * *'",
            "dryRun: true",
        ]);
        let other = &format!(
            "{}, rules: [{{olderThan: 1d}}], maxUnavailable: 100%, allow: [LastReplica]",
            other.unwrap()
        );
        let resources = policy(&format!(
            "{schedule} rules: [{{olderThan: 2d}}], maxUnavailable: 100%, allow: [LastReplica]"
        )) + &budget(&limits)
            + &resource("ClusterPodPolicy", "q", other);
        let world = World::new(
            &resources,
            replicas("web", 5).into_iter().map(|it| it.born(ago(&format!("{}m", rng.u32(..2800))))),
        );
        let foreseen = world.forecast(later("7d"));
        let live: Vec<_> = foreseen.arrivals.into_iter().filter(|it| !it.dry_run).collect();
        assert_eq!(live.len(), 5);
        for arrival in live {
            let goes = |at| {
                world
                    .plan(at)
                    .decisions
                    .iter()
                    .any(|it: &Decision| it.removes() && it.pod.uid == arrival.uid)
            };
            let Some(earliest) = arrival.earliest.filter(|it| *it > noon()) else { continue };
            assert!(
                goes(earliest) && !goes(earliest - Duration::seconds(1)),
                "seed {seed}: {arrival:?}"
            );
            checked += 1;
        }
    }
    assert!(checked > 150, "{checked}");
}

fn due(resources: &str, objects: &[Value]) -> Vec<String> {
    let fields = ["/type", "/name", "/policy", "/rule", "/earliest", "/held/reason"];
    let all = events("7d", resources, objects, &fields);
    all.iter().filter_map(|it| Some(it.strip_prefix("Due ")?.to_owned())).collect()
}

#[test]
fn a_pod_goes_by_whichever_policy_or_rule_frees_it_first_and_a_dry_run_hides_neither() {
    let pods = [pod("dead").born(ago("1h")).failed("Evicted", ago("1h")).into()];
    let daily = policy("rules: [{name: aged, olderThan: 1d}]");
    let other = |spec| {
        resource(
            "ClusterPodPolicy",
            "q",
            &format!("{spec}, rules: [{{name: r, status: [Evicted]}}]"),
        )
    };
    assert_eq!(due(&(other("schedule: '0 3 1 * *'") + &daily), &pods), ["dead p aged 12-26T11:00"]);
    assert_eq!(
        due(&(other("dryRun: true") + &daily), &pods),
        ["dead q r 12-25T12:00", "dead p aged 12-26T11:00"]
    );

    let rules = policy(
        "rules: [{name: frozen, olderThan: 1h}, {name: free, olderThan: 1d}], allow: [LastReplica]",
    );
    let resources = rules + &budget("limits: [{max: 0, reasons: [frozen]}]");
    assert_eq!(
        due(&resources, &[pod("web-0").born(ago("2h")).into()]),
        ["web-0 p free 12-26T10:00 Budget"]
    );
}

#[test]
fn a_node_that_something_will_keep_is_not_forecast_to_go() {
    let node = |name: &str, keep: Option<&str>| {
        let annotations = keep.map_or(json!({}), |it| json!({"sexton.dev/keep": it}));
        let metadata = json!({"name": name, "uid": name, "annotations": annotations, "creationTimestamp": ago("9d")});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"conditions": [condition("Ready", "True", ago("9d"))]}})
    };
    let mut guest = Value::from(pod("web-0").annotated("sexton.dev/keep", "true"));
    guest["spec"]["nodeName"] = "d".into();
    let objects = [
        node("a", None),
        node("b", Some("true")),
        node("c", Some("2026-12-28T00:00:00Z")),
        node("d", None),
        guest,
    ];
    let with = |least| {
        resource(
            "NodePolicy",
            "p",
            &format!("expireAfter: 10d, minNodes: {least}, provider: {{deleteNode: {{}}}}"),
        )
    };
    assert_eq!(
        due(&with(0), &objects),
        [
            "a p Expired 12-26T12:00",
            "c p Expired 12-28T00:00 Keep",
            "b p Expired Keep",
            "d p Expired Keep"
        ]
    );
    assert_eq!(
        due(&with(4), &objects),
        [
            "a p Expired MinNodes",
            "b p Expired Keep",
            "c p Expired MinNodes",
            "d p Expired MinNodes"
        ]
    );
}

#[test]
fn a_rate_that_is_spent_holds_a_pod_that_is_not_due_yet() {
    let resources = policy("rules: [{olderThan: 1d}]") + &budget("limits: [{max: 1, per: 3d}]");
    let mut world =
        World::new(&resources, [pod("web-0").born(ago("2d")), pod("web-1").born(ago("1h"))]);
    assert_eq!(world.reserve(noon()).len(), 1);
    let arrivals = world.forecast(later("7d")).arrivals;
    assert_eq!((&*arrivals[1].name, arrivals[1].earliest), ("web-1", Some(later("3d"))));
}

#[test]
fn an_image_run_under_a_freeze_is_shown_as_held() {
    let resources = resource("ImagePolicy", "i", "schedule: '0 2 * * *', rules: [{unused: true}]")
        + &resource(
            "Budget",
            "b",
            "target: ImageRuns, limits: [{max: 0, until: '2026-12-27T00:00:00Z'}]",
        );
    let all = events("2d", &resources, &[], &["/type", "/at", "/held/reason"]);
    let runs: Vec<_> = all.iter().filter_map(|it| it.strip_prefix("ImageRun ")).collect();
    assert_eq!(runs, ["12-26T02:00 Budget", "12-27T02:00"]);
}

#[test]
fn a_roll_ends_when_windows_rates_and_drains_let_it() {
    let pods = (0..60).map(|index| {
        Value::from(yard::pod(
            &format!("app{}-{index}", index % 30),
            &format!("a{}", index / 2),
            "1",
        ))
    });
    let objects: Vec<_> = yard::nodes("a", 30).into_iter().chain(pods).collect();
    let limits = "limits: [{max: 2}, {max: 4, per: 1h}], onlyDuring: [{schedule: '0 22 * * *', duration: 3h}]";
    let resources = yard::policy("a", "expireAfter: 30d")
        + &resource("Budget", "nodes", &format!("target: Nodes, {limits}"));
    let timings = ["--pod-start=10s", "--node-start=3m", "--node-stop=1m"];
    let forecast =
        ahead(&[&timings[..], &["-o", "json"]].concat(), &resources, &objects).ok().json();
    let begins = forecast["events"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["kind"] == "Node")
        .map(|it| &it["begins"].as_str().unwrap()[8..13]);
    let mut hours = std::collections::BTreeMap::<_, usize>::new();
    begins.for_each(|hour| *hours.entry(hour).or_default() += 1);
    // Four an hour, for three hours a night.
    let expected = [
        ("25T22", 4),
        ("25T23", 4),
        ("26T00", 4),
        ("26T22", 4),
        ("26T23", 4),
        ("27T00", 4),
        ("27T22", 4),
        ("27T23", 2),
    ];
    assert_eq!(hours, expected.into());
    let roll = &forecast["rolls"][0];
    assert_eq!(
        json!([roll["begins"], roll["ends"].as_str().unwrap()[..15], roll["removed"]]),
        json!(["2026-12-25T22:00:00Z", "2026-12-27T23:0", 30])
    );
    let table = ahead(&timings, &resources, &objects).ok().stdout;
    assert!(
        table.contains("30 nodes in 2d1h") && table.contains("a new node is Ready in 3m"),
        "{table}"
    );
}

#[test]
fn replicas_go_one_after_another_as_their_replacements_become_ready() {
    let objects: Vec<_> = replicas("web", 4).into_iter().map(Value::from).collect();
    let events =
        ahead(&["--pod-start=5m", "-o", "json"], &policy("rules: [{olderThan: 2d}]"), &objects)
            .ok()
            .json()["events"]
            .take();
    let minutes: Vec<_> = events
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["begins"].as_str().unwrap()[11..16])
        .collect();
    assert_eq!(minutes, ["12:00", "12:05", "12:10", "12:15"]);
}

fn fates(resources: &str, objects: &[Value]) -> Vec<String> {
    events("1d", resources, objects, &["/name", "/earliest", "/held/reason"])
}

#[test]
fn a_node_that_takes_in_the_pods_of_others_is_promised_no_date() {
    let pods = (0..3).map(|index| {
        Value::from(yard::pod(&format!("web-{index}"), &format!("a{index}"), "1500m"))
    });
    let objects: Vec<_> = yard::nodes("a", 3).into_iter().chain(pods).collect();
    let fates = fates(&yard::policy("a", "underutilized: {after: 30m, below: '50%'}"), &objects);
    let staying: Vec<_> = fates.iter().filter(|it| !it.contains("12-2")).collect();
    assert!(
        staying.len() == 2 && staying.iter().any(|it| it.ends_with("NoLongerDue")),
        "{fates:?}"
    );
}

#[test]
fn a_node_that_is_still_in_line_at_the_end_is_not_given_that_time() {
    let objects = yard::nodes("a", 3);
    let table =
        ahead(&["--for=1m", "--node-stop=1h"], &yard::policy("a", "expireAfter: 30d"), &objects)
            .ok()
            .stdout;
    assert!(
        table.contains("later than this looks ahead (Budget)") && !table.contains("12:01"),
        "{table}"
    );
}

/// Pending pods spread over the first successor, so the node needs a second.
#[test]
fn a_drain_that_is_undone_is_tried_again() {
    let example = |path| {
        std::fs::read_to_string(format!("{}/../../examples/{path}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let mut list: Value = serde_saphyr::from_str(&example("snapshots/elastic.yaml")).unwrap();
    let objects = list["items"].as_array_mut().unwrap();
    let begins = events(
        "1d",
        &example("nodes/elastic.yaml"),
        objects,
        &["/name", "/held/reason", "/begins"],
    );
    assert!(begins[0].starts_with("worker-1 BackedOff 12-25T12:"), "{begins:?}");
}

#[test]
fn a_pods_wait_for_its_node_is_not_taken_for_its_time_to_start() {
    let born = ago("30d");
    let status = json!({"startTime": born + Duration::minutes(3), "conditions": [condition("Ready", "True", born + Duration::seconds(190))]});
    let objects: Vec<_> = replicas("web", 2)
        .into_iter()
        .map(|it| Value::from(it.born(born).with(json!({"status": status}))))
        .collect();
    let table = ahead(&[], &policy("rules: [{olderThan: 2d}]"), &objects).ok().stdout;
    assert!(table.contains("is Ready in about 10s"), "{table}");
}
