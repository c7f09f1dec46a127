//! Names, rules and clocks: images in, verdicts out, in this process.

use std::collections::BTreeSet;

use fixtures::images::{UNUSED, hex, parsed, policy};
use fixtures::objects::noon;
use fixtures::resource;
use sexton_core::image::{
    Departures, Finding, History, Image, Inputs, Inventory, Key, Pattern, Scan, Scans, Severity,
    Sightings, Status, User, plan, scans_needed,
};
use sexton_core::pause::Pause;
use sexton_core::time::{Duration, Time};

fn image(names: &[&str]) -> Image {
    let (digests, tags) = names.iter().map(|it| (*it).to_owned()).partition(|it| it.contains('@'));
    Image { id: format!("sha256:{}", hex(&names.concat())), tags, digests, size: 1, pinned: false }
}

fn pulled(tag: &str) -> Image {
    image(&[tag, &format!("{}@sha256:{}", tag.rsplit_once(':').unwrap().0, hex(tag))])
}

fn hours(count: i64) -> Duration {
    Duration::hours(count)
}

#[derive(Default)]
struct Node {
    inventory: Inventory,
    history: History,
    sightings: Sightings,
    scans: Scans,
    pause: Option<Pause>,
}

impl Node {
    fn with(tags: &[&str]) -> Self {
        let mut node = Self::default();
        node.hold(tags);
        node
    }

    /// Starts a fresh look, at which these images are there and none is in use.
    fn hold(&mut self, tags: &[&str]) {
        self.inventory = Inventory::default();
        self.inventory.images = tags.iter().map(|it| pulled(&format!("r.test/{it}"))).collect();
        self.inventory.note_sandbox_image("r.test/pause:1");
    }

    fn used(&mut self, tag: &str) {
        self.inventory.note_use(&format!("r.test/{tag}"), || User::Pod("shop/web".into()));
    }

    fn ask<T>(&self, policies: &str, now: Time, question: impl Fn(Inputs<'_>) -> T) -> T {
        question(Inputs {
            inventory: &self.inventory,
            policies: &parsed(policies),
            history: Ok(&self.history),
            sightings: Some((&self.sightings, "node-0")),
            scans: &self.scans,
            pause: self.pause.as_ref(),
            now,
        })
    }

    fn verdicts(&self, spec: &str, now: Time) -> Vec<String> {
        let decisions = self.ask(&policy(spec), now, plan).into_iter();
        decisions
            .map(|it| format!("{} {}", &it.image.title()[7..], it.judgement.verdict.reason()))
            .collect()
    }
}

#[test]
fn a_rule_takes_the_narrow_reading_of_a_name_and_keep_takes_the_wide_one() {
    let digest = format!("sha256:{}", hex("manifest"));
    let by_digest = format!("docker.io/library/alpine@{digest}");
    let alpine: &[&str] = &["docker.io/library/alpine:3.7", &by_digest];
    let id = image(alpine).id;
    let (both, keep_only, neither) = ((true, true), (false, true), (false, false));
    let table: &[(&str, &[&str], (bool, bool))] = &[
        ("alpine:3.7", alpine, both),
        ("library/alpine:3.7", alpine, both),
        ("docker.io/alpine:3.7", alpine, both),
        ("index.docker.io/library/alpine:3.7", alpine, both),
        ("alpine:3.*", alpine, both),
        ("alpine:3.?", alpine, both),
        ("alpine:*", &[&by_digest], both),
        ("docker.io/library/*", &[&by_digest], both),
        ("docker.io/*", &["docker.io/org/app:1"], both),
        ("org/*", &["docker.io/org/team/app:1"], both),
        ("*/app:1", &["r.test:5000/a/app:1"], both),
        ("R.Test:5000/app:1", &["r.test:5000/app:1"], both),
        ("localhost/app:1", &["localhost/app:1"], both),
        ("[fd00::1]:5000/app:1", &["[fd00::1]:5000/app:1"], both),
        ("alpine", &["docker.io/library/alpine:latest"], both),
        (&format!("alpine@{digest}"), alpine, both),
        (&format!("alpine:9@{digest}"), alpine, both),
        (&digest, alpine, both),
        (&id, alpine, both),
        (&id[7..], alpine, both),
        (&id[7..20], alpine, both),
        ("*", &[], both),
        ("alpine", alpine, keep_only),
        (&format!("mirror.test/alpine@{digest}"), alpine, keep_only),
        ("r.test*", &["r.test/app:1"], keep_only),
        ("r.test:5000*", &["r.test:5000/app:1"], keep_only),
        ("app*", &["apps.test/db:1"], keep_only),
        ("ubi9/ubi", &["r.test/ubi9/ubi:9.4"], keep_only),
        ("app:1", &["localhost/app:1"], keep_only),
        ("org*", &["docker.io/org/app:1"], keep_only),
        ("r.test", &["r.test/app:1"], keep_only),
        ("r.test:5000", &["r.test:5000/app:1"], keep_only),
        (&id[7..15], alpine, keep_only),
        ("*.R.test/*", &["eu.r.test/app:1"], both),
        ("alpine:3", alpine, neither),
        ("alpine:3.70", alpine, neither),
        ("alpine:3.*", &[&by_digest], neither),
        ("alpine:3.7", &["r.test/library/alpine:3.7"], neither),
        ("nginx:*", &["docker.io/library/nginx-exporter:1"], neither),
        ("r.test:5000/app:*", &["r.test:5000/other:1"], neither),
        ("r.test/*", &["r.test.example/app:1"], neither),
        ("r.test/*", &[], neither),
    ];
    for (text, names, expected) in table {
        let (pattern, image) = (text.parse::<Pattern>().unwrap(), image(names));
        assert_eq!(
            (pattern.selects(&image), pattern.protects(&image)),
            *expected,
            "{text} on {names:?}"
        );
    }
    // A tag's pattern must not find its letters in a digest.
    let starts_alike = format!("*:{}*", &digest[7..9]);
    assert!(!starts_alike.parse::<Pattern>().unwrap().selects(&image(&[&by_digest])));
}

#[test]
fn whatever_a_pattern_selects_it_also_protects() {
    let mut random = fastrand::Rng::with_seed(4);
    let pieces = ["a", "b", "/", "/", ":", ".", "*", "?", "1", "docker.io", "library", "latest"];
    let (mut selected, hosts) = (0, ["docker.io/library", "docker.io/a", "a.b", "a.b:1/a"]);
    for _ in 0..20_000 {
        let text: String =
            (0..random.usize(1..6)).map(|_| random.choice(pieces).unwrap()).collect();
        let Ok(pattern) = text.parse::<Pattern>() else { continue };
        let mut pick = |words: &[&'static str]| *random.choice(words).unwrap();
        let name =
            format!("{}/{}:{}", pick(&hosts), pick(&["a", "b", "ab"]), pick(&["1", "a", "latest"]));
        let image = image(&[&name]);
        selected += usize::from(pattern.selects(&image));
        assert!(!pattern.selects(&image) || pattern.protects(&image), "{text} on {name}");
    }
    assert!(selected > 300, "{selected}");
}

#[test]
fn keep_protects_an_image_through_any_of_its_names() {
    let mut node = Node::with(&[]);
    let digest = format!("sha256:{}", hex("manifest"));
    let both = image(&["r.test/app:1", "r.test/app:stable", &format!("r.test/old@{digest}")]);
    node.inventory.images = vec![both.clone()];
    let spec = "rules: [{names: [r.test/app:1]}]";
    assert_eq!(node.verdicts(spec, noon()), ["app:1 Matched"]);
    for name in ["r.test/app:stable", "r.test/old:*", &digest, &both.id] {
        assert_eq!(
            node.verdicts(&format!("{spec}, keep: [\"{name}\"]"), noon()),
            ["app:1 Keep"],
            "{name}"
        );
    }
}

#[test]
fn an_image_that_no_pull_can_bring_back_stays_unless_it_is_named_or_allowed() {
    let digest = |repository: &str| format!("{repository}@sha256:{}", hex("manifest"));
    let (own, other) = (digest("r.test/app"), digest("r.test/base"));
    let (made_up, local) = (digest("docker.io/library/import-2027-03-03"), digest("localhost/app"));
    let reason = |names: &[&str], spec: &str| {
        let mut node = Node::with(&[]);
        node.inventory.images = vec![image(names)];
        node.ask(&policy(spec), noon(), plan)[0].judgement.verdict.reason()
    };
    let table: [(&[&str], _); 9] = [
        (&["r.test/app:1"], "LocalImage"),
        (&["r.test/app:1", &made_up], "LocalImage"),
        (&["r.test/app:1", "r.test/base:1", &other], "LocalImage"),
        (&["localhost/app:1", &local], "LocalImage"),
        (&["r.test/app:1", &own], "Matched"),
        (&["r.test/app:1", "r.test/app:stable", &own], "Matched"),
        (&[&own], "Matched"),
        (&[&made_up], "Matched"),
        (&[], "Matched"),
    ];
    for (names, expected) in table {
        assert_eq!(reason(names, UNUSED), expected, "{names:?}");
        assert_eq!(reason(names, &format!("{UNUSED}, allow: [LocalImage]")), "Matched");
    }
    let id = image(&["r.test/app:1"]).id;
    for (rules, expected) in [
        ("{names: [r.test/app:1]}", "Matched"),
        ("{names: ['r.test/app:*']}", "Matched"),
        (&format!("{{names: ['{id}']}}"), "Matched"),
        ("{unused: true}, {names: ['*/app:1']}", "Matched"),
        ("{unused: true}, {names: [r.test/app:1], unusedFor: 1d}", "NotYetDue"),
        ("{names: ['*']}", "LocalImage"),
        ("{names: ['r.test/*', r.test/other:1]}", "LocalImage"),
        ("{unusedFor: 0}", "LocalImage"),
    ] {
        assert_eq!(reason(&["r.test/app:1"], &format!("rules: [{rules}]")), expected, "{rules}");
    }
}

#[test]
fn fields_are_anded_rules_are_ored_and_a_pause_defers() {
    let mut node = Node::with(&["a:1", "b:1", "c:1"]);
    node.history.observe(&node.inventory, noon() - hours(2));
    let spec = "rules: [{names: [r.test/a:1], unusedFor: 3h}, {names: [r.test/b:1], unusedFor: 3h}, {names: [r.test/b:1]}]";
    assert_eq!(node.verdicts(spec, noon()), ["b:1 Matched", "a:1 NotYetDue"]);
    assert_eq!(node.verdicts(spec, noon() + hours(1)), ["a:1 Matched", "b:1 Matched"]);
    assert_eq!(node.verdicts(&format!("{spec}, suspend: true"), noon()), [] as [&str; 0]);
    node.pause = Some(Pause { since: None, until: Some(noon() + hours(1)), reason: None });
    assert_eq!(node.verdicts(spec, noon()), ["b:1 Paused", "a:1 NotYetDue"]);
    assert_eq!(node.verdicts(spec, noon() + hours(1)).len(), 2);
}

#[test]
fn of_several_policies_the_one_nearest_to_removal_decides() {
    let node = Node::with(&["a:1"]);
    let named =
        |name, rest| resource("ImagePolicy", name, &format!("rules: [{{unused: true}}]{rest}"));
    let policies = [named("a", ", keep: ['*']"), named("b", ", dryRun: true"), named("c", "")];
    let decision = node.ask(&policies.concat(), noon(), plan).remove(0);
    let all = [&decision.judgement].into_iter().chain(&decision.also_matched);
    assert_eq!(all.map(|it| it.policy.name.as_str()).collect::<Vec<_>>(), ["c", "b", "a"]);
    assert!(decision.removes());
    assert!(!node.ask(&policies[..2].concat(), noon(), plan)[0].removes());
}

#[test]
fn only_the_findings_that_a_rule_asks_for_count() {
    let finding =
        |severity, status| Finding { severity, status, id: "CVE-1".into(), package: "p".into() };
    let one =
        |severity, status| Scan { findings: vec![finding(severity, status)], end_of_life: false };
    let old = Scan { findings: Vec::new(), end_of_life: true };
    for (criteria, scan, goes) in [
        ("scanner: Trivy", one(Severity::High, Status::Affected), true),
        ("scanner: trivy", one(Severity::Medium, Status::Fixed), false),
        ("severities: [LOW]", one(Severity::Low, Status::Fixed), true),
        ("severities: [LOW]", one(Severity::Critical, Status::Fixed), false),
        ("ignoreUnfixed: true", one(Severity::High, Status::Fixed), true),
        ("ignoreUnfixed: true", one(Severity::High, Status::Unknown), false),
        ("ignoreStatuses: [will_not_fix]", one(Severity::High, Status::WillNotFix), false),
        ("ignoreStatuses: [will_not_fix]", one(Severity::High, Status::Affected), true),
        (
            "ignoreStatuses: [will_not_fix], ignoreUnfixed: true",
            one(Severity::High, Status::Affected),
            false,
        ),
        ("scanner: Trivy", one(Severity::Critical, Status::NotAffected), false),
        ("scanner: Trivy", old.clone(), false),
        ("endOfLife: true", old, true),
    ] {
        let mut node = Node::with(&["a:1"]);
        node.scans.insert(("Trivy".into(), node.inventory.images[0].id.clone()), Ok(scan));
        let verdicts = node.verdicts(&format!("rules: [{{vulnerable: {{{criteria}}}}}]"), noon());
        assert_eq!(verdicts, &["a:1 Matched"][..usize::from(goes)], "{criteria}");
    }
}

#[test]
fn each_image_is_scanned_once_and_those_that_could_go_come_first() {
    let mut node = Node::with(&["kept:1", "named:1", "running:1", "idle:1"]);
    node.used("running:1");
    let spec = "keep: [r.test/kept], rules: [{names: [r.test/named:1]}, {vulnerable: {timeout: 1m}}, {vulnerable: {timeout: 2m}}]";
    let requests = node.ask(&policy(spec), noon(), scans_needed);
    let requests =
        requests.iter().map(|it| format!("{} {} {}", it.image.title(), it.timeout, it.is_optional));
    assert_eq!(
        requests.collect::<Vec<_>>(),
        ["r.test/idle:1 2m false", "r.test/running:1 2m false", "r.test/kept:1 2m true"]
    );
    assert_eq!(node.verdicts(spec, noon()), ["named:1 Matched", "idle:1 ScanFailed"]);
}

const IDLE: &str = "rules: [{unusedFor: 1d}]";

#[test]
fn idle_time_counts_from_the_last_use_or_else_from_first_sight() {
    let mut node = Node::with(&["x:1", "y:1", "never:1"]);
    node.history.observe(&node.inventory, noon() - hours(30 * 24));
    node.used("y:1");
    node.history.observe(&node.inventory, noon() - hours(48));
    node.hold(&["x:1", "y:1", "never:1"]);
    node.used("x:1");
    node.history.observe(&node.inventory, noon() - Duration::minutes(1));
    node.hold(&["x:1", "y:1", "never:1", "new:1"]);
    node.history.observe(&node.inventory, noon());
    assert_eq!(
        node.verdicts(IDLE, noon()),
        ["never:1 Matched", "y:1 Matched", "x:1 NotYetDue", "new:1 NotYetDue"]
    );

    // One that goes and is pulled again starts afresh, and so does one whose tag has moved away.
    node.hold(&["never:1"]);
    node.history.observe(&node.inventory, noon());
    node.hold(&["never:1", "y:1"]);
    node.inventory.images[0].tags = vec!["r.test/never:2".into()];
    node.history.observe(&node.inventory, noon());
    assert_eq!(node.verdicts(IDLE, noon()), ["never:2 NotYetDue", "y:1 NotYetDue"]);
}

/// A node whose workers have never seen these images in use, and a controller that has watched
/// for three days, until a minute before noon.
fn watched(tags: &[&str], in_use: &[&str]) -> Node {
    let mut node = Node::with(tags);
    let began = noon() - hours(72);
    node.history.observe(&node.inventory, began);
    for minute in (4..72 * 60).step_by(5) {
        let now = began + Duration::minutes(minute);
        node.sightings.extend(&Departures::new(), keys(in_use), began, hours(24), now);
    }
    node
}

fn keys(tags: &[&str]) -> BTreeSet<Key> {
    tags.iter().map(|tag| Key::of(&format!("r.test/{tag}"))).collect()
}

fn left(tag: &str, node: &str, time: Time) -> Departures {
    keys(&[tag]).into_iter().map(|key| (key, [(node.into(), time)].into())).collect()
}

#[test]
fn use_between_runs_counts_on_its_own_node_and_survives_a_restart() {
    let mut node = watched(&["x:1", "y:1", "elsewhere:1", "z:1"], &["z:1"]);
    let (began, a_minute_ago) = (noon() - hours(72), noon() - Duration::minutes(1));
    let mut departures = left("x:1", "node-0", a_minute_ago);
    departures.extend(left("y:1", "node-0", noon() - hours(48)));
    departures.extend(left("elsewhere:1", "node-1", a_minute_ago));
    node.sightings.extend(&departures, keys(&["z:1"]), began, hours(24), a_minute_ago);
    assert_eq!(
        node.verdicts(IDLE, noon()),
        ["elsewhere:1 Matched", "y:1 Matched", "z:1 Matched", "x:1 NotYetDue"]
    );

    // What ran before the restart may have run here during it.
    node.sightings.extend(&Departures::new(), keys(&[]), noon(), hours(24), noon());
    assert_eq!(
        node.verdicts(IDLE, noon()),
        ["elsewhere:1 Matched", "y:1 Matched", "x:1 NotYetDue", "z:1 NotYetDue"]
    );
}

#[test]
fn use_under_a_short_name_counts_for_whichever_registry_completed_it() {
    let mut node = watched(&["team/app:1", "team/app:2"], &[]);
    let departures = [(Key::of("team/app:1"), [("node-0".into(), noon())].into())].into();
    node.sightings.extend(&departures, keys(&[]), noon() - hours(72), hours(24), noon());
    assert_eq!(node.verdicts(IDLE, noon()), ["team/app:2 Matched", "team/app:1 NotYetDue"]);
    node.history.note_used(&[Key::of("team/app:2")], &node.inventory, noon());
    assert_eq!(node.verdicts(IDLE, noon()), ["team/app:1 NotYetDue", "team/app:2 NotYetDue"]);
}

#[test]
fn what_was_in_use_when_the_controller_stopped_counts_from_then() {
    let node = watched(&["x:1", "y:1"], &["x:1"]);
    assert_eq!(node.verdicts(IDLE, noon() + hours(2)), ["y:1 Matched", "x:1 NotYetDue"]);
}

#[test]
fn after_a_long_gap_in_the_record_every_image_may_have_been_used() {
    let mut node = watched(&["y:1"], &[]);
    let back = noon() + hours(1);
    node.sightings.extend(&Departures::new(), keys(&[]), back, hours(24), back);
    assert_eq!(node.verdicts(IDLE, back + hours(23)), ["y:1 NotYetDue"]);
    assert_eq!(node.verdicts(IDLE, back + hours(24)), ["y:1 Matched"]);
}

#[test]
fn a_full_record_gives_up_detail_and_never_an_images_last_use() {
    let mut random = fastrand::Rng::with_seed(12);
    for (images, nodes) in [(40, 2000), (30_000, 1)] {
        let tags: Vec<_> = (0..images).map(|index| format!("app-{index}:1")).collect();
        let sample: Vec<_> = tags.iter().step_by(images / 40).map(String::as_str).collect();
        let (mut node, mut departures) = (watched(&sample, &[]), Departures::new());
        for key in tags.iter().map(|tag| Key::of(&format!("r.test/{tag}"))) {
            let mut at = || noon() - Duration::minutes(random.i64(1..23 * 60));
            departures
                .insert(key, (0..nodes).map(|it| (format!("node-{it}").into(), at())).collect());
        }
        node.sightings.extend(&departures, keys(&[]), noon() - hours(72), hours(24), noon());
        assert!(serde_json::to_string(&node.sightings).unwrap().len() < 700_000);
        let decisions = node.ask(&policy(IDLE), noon(), plan);
        assert_eq!(decisions.len(), 40);
        for decision in decisions {
            let truth = departures[&Key::of(decision.image.title())]["node-0"];
            assert!(decision.judgement.idle.unwrap().since >= truth);
        }
    }
}
