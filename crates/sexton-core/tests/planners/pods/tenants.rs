//! What a namespace's policies and pods can cost.

use std::sync::Arc;

use fixtures::objects::*;
use fixtures::world::{World, source, verdicts};
use fixtures::{loops, policy, resource};
use serde_json::{Value, json};
use sexton_api::resource::{Checked, Kind, load};
use sexton_api::snapshot::Snapshot;
use sexton_core::model::{Object, Projection, Resource};
use sexton_core::pod::tenant::{Overrun, Tenants};
use sexton_core::select::Glob;

fn with_expression(name: &str, expression: &str) -> String {
    resource("PodPolicy", name, &format!("rules: [{{expression: {}}}]", json!(expression)))
}

fn error_of(kind: Kind, spec: &Value) -> Option<String> {
    let mut object =
        json!({"apiVersion": "sexton.dev/v1alpha1", "metadata": {"name": "p"}, "spec": spec});
    if kind == Kind::PodPolicy {
        object["metadata"]["namespace"] = "shop".into();
    }
    Checked::from_cluster(kind, object).error()
}

fn set_aside(world: &World) -> Vec<String> {
    let all = Tenants::new(&world.policies, &world.snapshot.cluster).set_aside(&world.policies);
    all.iter().map(|it| it.policy.to_string()).collect()
}

#[test]
fn what_is_past_a_limit_is_refused_in_a_namespace_and_left_to_an_administrator() {
    let rules =
        |expression: &str, count| json!({"rules": vec![json!({"expression": expression}); count]});
    let scoped = |annotations: Value| json!({"scope": {"annotations": annotations}, "rules": [{"olderThan": "1d"}]});
    for (spec, message) in [
        (rules(&loops(90), 64), "the limit for a PodPolicy is 1000000"),
        (rules(r"pod.metadata.name.matches('\\w{5}')", 64), "1024 KiB when compiled"),
        (
            scoped(json!({"note": vec!["*".to_owned() + &"a".repeat(4000); 17]})),
            "the limit is 65536",
        ),
        (scoped((0..33).map(|it| (format!("key-{it}"), "*")).collect()), "it reads 33 annotations"),
    ] {
        let error = error_of(Kind::PodPolicy, &spec).unwrap_or_default();
        assert!(error.contains(message), "{message}: {error}");
        assert_eq!(error_of(Kind::ClusterPodPolicy, &spec), None, "{message}");
    }
    let ordinary =
        "pod.status.containerStatuses.exists(c, c.name.matches('^app-[0-9]+$') && !c.ready)";
    assert_eq!(error_of(Kind::PodPolicy, &rules(ordinary, 64)), None);
}

#[test]
fn a_pattern_that_is_slow_to_compile_is_refused_before_it_is_compiled() {
    for pattern in [
        format!("(?i){}", r"\p{Any}".repeat(4)),
        format!(r"(?i:{}\S{})", "[".repeat(40), "a]".repeat(40)),
        format!("[{}]", r"\pL".repeat(200)),
        "((((a{99}){99}){99}){99})".into(),
    ] {
        let expression = format!("pod.metadata.name.matches({})", json!(pattern));
        let error =
            error_of(Kind::ClusterPodPolicy, &json!({"rules": [{"expression": expression}]}));
        assert!(error.unwrap_or_default().contains("KiB when compiled"), "{pattern}");
    }
    let usual = r"pod.metadata.name.matches('(?i)^WEB\\b[\\w-]+\\d$')";
    assert_eq!(
        verdicts(&format!("rules: [{{expression: {}}}]", json!(usual)), dead(1)),
        ["web-0 Remove"]
    );
}

fn dead(count: usize) -> Vec<Pod> {
    replicas("web", count).into_iter().map(|it| it.failed("Evicted", ago("1h"))).collect()
}

#[test]
fn a_pod_that_would_cost_too_much_is_held_and_the_policy_goes_on() {
    let pods = || {
        let noted =
            |name, note: &str| pod(name).failed("Evicted", ago("1h")).annotated("note", note);
        [noted("long", &"a".repeat(250_000)), noted("short", &"a".repeat(40))]
    };
    let note = "pod.metadata.annotations.note";
    let twenty = json!((0..20).collect::<Vec<_>>());
    for costly in [
        format!("({}).size() > 0", [note; 8].join(" + ")),
        format!("{twenty}.all(i, {note}.upperAscii() != '')"),
        format!("{twenty}.all(i, [{note}].size() == 1)"),
        format!("{twenty}.all(i, pod.?metadata.hasValue()) && has({note})"),
        format!("[pod.?metadata.annotations].all(m, {twenty}.all(i, m.note.hasValue()))"),
        format!("{note}.indexOf({note}.substring(9) + 'b') < 0"),
        format!("{note}.matches('a[ab]{{20}}$')"),
    ] {
        let spec = format!("rules: [{{expression: {}}}]", json!(costly));
        assert_eq!(
            verdicts(&spec, pods()),
            ["short Remove", "long Block ExpressionError"],
            "{costly}"
        );
    }
    let scoped = |pattern: &str| {
        format!("scope: {{annotations: {{note: '{pattern}'}}}}, rules: [{{olderThan: 1d}}]")
    };
    let backtracks = scoped(&format!("*{}?", "a".repeat(30)));
    assert_eq!(verdicts(&backtracks, pods()), ["short Remove", "long Block MissingData"]);

    // Reading a value once is never too much.
    for spec in [
        scoped(&format!("*{}*", "a".repeat(30))),
        format!("rules: [{{expression: \"{note}.contains('aa') && {note} != 'b'\"}}]"),
    ] {
        assert_eq!(verdicts(&spec, pods()), ["long Remove", "short Remove"], "{spec}");
    }
    let kept = dead(1).remove(0).annotated("sexton.dev/keep", &"0s".repeat(100_000));
    assert_eq!(verdicts("rules: [{olderThan: 1d}]", [kept]), ["web-0 Block InvalidAnnotation"]);
}

#[test]
fn a_glob_means_the_same_with_and_without_backtracking() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |letters: &[char]| -> String {
        (0..random.usize(..7)).map(|_| letters[random.usize(..letters.len())]).collect()
    };
    let mut matched = 0;
    for _ in 0..20_000 {
        let (pattern, value) = (text(&['a', 'é', '*']), text(&['a', 'é']));
        let general = Glob::new(&format!("?{pattern}")).matches(&format!("x{value}"));
        assert_eq!(Glob::new(&pattern).matches(&value), general, "{pattern} on {value}");
        matched += usize::from(general);
    }
    assert!(matched > 1000, "{matched}");
}

#[test]
fn the_costliest_policy_is_set_aside_and_no_other() {
    let policies = [
        with_expression("costly", &loops(90)),
        with_expression(
            "ordinary",
            "pod.spec.containers.exists(c, c.image.matches('^app:[0-9]+$'))",
        ),
        with_expression("costly", &loops(90))
            .replace("{name: costly}", "{name: costly, namespace: other}"),
        policy(&format!("rules: [{{expression: '{}'}}]", loops(90))),
    ]
    .concat();
    assert_eq!(set_aside(&World::new(&policies, dead(10))), [] as [&str; 0]);
    assert_eq!(set_aside(&World::new(&policies, dead(2000))), ["shop/costly"]);

    let narrowed =
        policies.replacen("rules:", "scope: {selector: {matchLabels: {app: db}}}, rules:", 1);
    assert_eq!(set_aside(&World::new(&narrowed, dead(100))), [] as [&str; 0]);

    // Dividing the work between policies gains nothing.
    let divided: String = (0..8).map(|it| with_expression(&format!("p{it}"), &loops(90))).collect();
    assert_eq!(set_aside(&World::new(&divided, dead(10))).len(), 6);
    let large = r"pod.metadata.name.matches('\\w{50}')";
    let patterns: String = (0..6).map(|it| with_expression(&format!("p{it}"), large)).collect();
    assert_eq!(set_aside(&World::new(&patterns, dead(1))).len(), 2);
}

#[test]
fn past_a_hundred_policies_the_newest_are_set_aside() {
    let policies: String = (0..102)
        .map(|index| {
            let created = ago(&format!("{index}m"));
            resource(
                "PodPolicy",
                &format!("p{index}, creationTimestamp: '{created}'"),
                "rules: [{olderThan: 1d}]",
            )
        })
        .collect();
    let world = World::new(&policies, dead(3));
    assert_eq!(set_aside(&world), ["shop/p0", "shop/p1"]);
    let tenants = Tenants::new(&world.policies, &world.snapshot.cluster);
    assert_eq!(tenants.overrun(&world.policies[0].id), Some(Overrun::Policies));
    assert_eq!(tenants.admit(&world.policies).len(), 100);
}

#[test]
fn a_policy_that_is_set_aside_removes_nothing_and_still_has_its_clocks_kept() {
    let spec = format!(
        "keepNewest: 5, rules: [{{status: [Evicted], for: 1m}}, {{expression: '{}'}}]",
        loops(90)
    );
    let mut world = World::new(&resource("PodPolicy", "p", &spec), dead(100));
    world.policies = Tenants::new(&world.policies, &world.snapshot.cluster).admit(&world.policies);
    assert_eq!(world.verdicts(noon()), [] as [&str; 0]);
    assert!(world.policies[0].reads_clocks());
}

#[test]
fn following_each_change_sets_aside_what_a_fresh_count_does() {
    let policies = [
        with_expression("text", "pod.metadata.annotations.note.matches('a[ab]{20}$')"),
        with_expression("loops", &loops(90)),
        with_expression("plain", "has(pod.status.reason)"),
    ];
    let mut world = World::new(&policies.concat(), dead(5));
    let mut tenants = Tenants::new(&world.policies, &world.snapshot.cluster);
    let (mut random, mut changes) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..400 {
        let (name, earlier) = (format!("web-{}", random.usize(..20)), set_aside(&world));
        let before =
            world.snapshot.cluster.remove(Resource::Pods, &"shop".into(), &name.as_str().into());
        let before = if let Some(Object::Pod(pod)) = before { Some(pod) } else { None };
        if random.bool() {
            world.see(pod(&name).annotated("note", &"a".repeat(random.usize(..40_000))), noon());
        }
        let cluster = &world.snapshot.cluster;
        let after = cluster.pods().find(|it| it.name == name);
        tenants.observe(before.as_deref(), after.map(Arc::as_ref));
        let changed = !tenants.settle().is_empty();
        let fresh = Tenants::new(&world.policies, cluster);
        assert_eq!(tenants.set_aside(&world.policies), fresh.set_aside(&world.policies));
        assert_eq!(changed, set_aside(&world) != earlier);
        changes += usize::from(changed);
    }
    assert!(changes > 10, "{changes}");
}

#[test]
fn a_pod_in_doubt_takes_no_place_among_the_newest() {
    let noted =
        |name, age, note: &str| pod(name).failed("Evicted", ago(age)).annotated("note", note);
    let pods = [
        noted("long", "1h", &"a".repeat(250_000)),
        noted("newest", "2h", "ab"),
        noted("old", "3h", "ab"),
    ];
    let spec = "keepNewest: 1, rules: [{expression: \"pod.metadata.annotations.note.matches('a{1,20}b')\"}]";
    assert_eq!(
        verdicts(spec, pods),
        ["old Remove", "long Block ExpressionError", "newest Block KeepNewest"]
    );
}

#[test]
fn a_tenant_has_annotations_kept_in_its_own_namespace_alone() {
    let reader = with_expression("p", "pod.metadata.annotations.note == 'a'");
    let mut filter = Projection::default();
    let checked = load(&source(&reader), Some("shop")).resources.remove(0);
    assert_eq!([(); 2].map(|()| checked.widen(&mut filter)), [true, false]);
    let items = ["other", "shop"]
        .map(|it| Value::from(pod("a").in_namespace(it).annotated("note", "private")));
    let list = json!({"kind": "List", "items": items}).to_string();
    let cluster = Snapshot::read(&source(&list), &filter).unwrap().cluster;
    let kept: Vec<_> =
        cluster.pods().map(|it| it.annotations.get("note").unwrap().is_ok()).collect();
    assert_eq!(kept, [false, true]);
}
