//! An imported pod-reaper beside a model of the original, which reads the pods' JSON.

use fastrand::Rng;
use fixtures::objects::merge;
use serde_json::{Value, json};

use super::crowd::{self, PHASES, REASONS, age, items, pick, some, statuses};
use super::{reaper_container, reaper_deployment, variables};
use crate::support::command::offline;
use crate::support::import::import_nothing;
use crate::support::import::{import, live_policies};

fn settings(rng: &mut Rng) -> String {
    let hours = |rng: &mut Rng| format!("{}h", rng.u8(..3));
    let rules = [
        format!("CONTAINER_STATUSES={}", some(rng, &REASONS).join(",")),
        format!("POD_STATUSES={}", some(rng, &REASONS).join(",")),
        format!("POD_STATUS_PHASES={}", some(rng, &PHASES).join(",")),
        format!("MAX_DURATION={}", hours(rng)),
        format!("MAX_UNREADY={}", hours(rng)),
    ];
    let count = rng.usize(1..3);
    let mut all = rng.choose_multiple(rules, count);
    for filter in ["EXCLUDE_LABEL", "REQUIRE_LABEL", "REQUIRE_ANNOTATION"] {
        let values = some(rng, &["web", "db", ""]).join(",");
        all.extend(
            (rng.u8(..4) == 0).then(|| format!("{filter}_KEY=tier; {filter}_VALUES={values}")),
        );
    }
    all.push(pick(rng, &["NAMESPACE=shop", "NAMESPACE=", "EVICT=true"]).into());
    all.join("; ")
}

fn reaps(settings: &str, pod: &Value) -> bool {
    let (metadata, status) = (&pod["metadata"], &pod["status"]);
    variables(settings).all(|(name, value)| {
        let is_listed = |word: &Value| value.split(',').any(|it| word == it);
        let is_past =
            |time| age(time) > Some(value.trim_end_matches('h').parse::<i64>().unwrap() * 3600);
        match name {
            "CONTAINER_STATUSES" => statuses(pod, true).any(|it| {
                ["waiting", "terminated"]
                    .iter()
                    .any(|state| is_listed(&it["state"][state]["reason"]))
            }),
            "POD_STATUSES" => is_listed(&status["reason"]),
            "POD_STATUS_PHASES" => is_listed(&status["phase"]),
            "MAX_DURATION" => is_past(&status["startTime"]),
            "MAX_UNREADY" => items(&status["conditions"])
                .any(|it| it["status"] != "True" && is_past(&it["lastTransitionTime"])),
            "EXCLUDE_LABEL_VALUES" => !is_listed(&metadata["labels"]["tier"]),
            "REQUIRE_LABEL_VALUES" => is_listed(&metadata["labels"]["tier"]),
            "REQUIRE_ANNOTATION_VALUES" => is_listed(&metadata["annotations"]["tier"]),
            "NAMESPACE" => value.is_empty() || metadata["namespace"] == value,
            _ => true,
        }
    })
}

#[test]
fn an_imported_reaper_removes_exactly_what_the_original_would() {
    let mut removed_in_all = 0;
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let (settings, pods) = (settings(&mut rng), crowd::pods(&mut rng));
        let removed = crowd::removed(
            &crowd::unprotected(&live_policies(&[reaper_deployment(&settings)])),
            &pods,
        );
        let reaped = crowd::names(pods.iter().filter(|it| reaps(&settings, it)));
        assert_eq!(removed, reaped, "seed {seed}: {settings}");
        removed_in_all += removed.len();
    }
    assert!(removed_in_all > 400, "{removed_in_all}");
}

#[test]
fn an_imported_reaper_leaves_what_would_be_lost_and_says_so() {
    let ran = import(&reaper_deployment("MAX_DURATION=1h").to_string());
    let policies = ran.says("reaper leaves a pod that runs once (ActiveJob), or").live();
    assert_eq!(crowd::removed(&policies, &crowd::precious()).len(), 0);
    assert_eq!(crowd::removed(&crowd::unprotected(&policies), &crowd::precious()).len(), 3);
}

fn spec_of(settings: &str) -> Value {
    import(&reaper_deployment(settings).to_string()).resources()[0]["spec"].take()
}

#[test]
fn how_and_when_it_removes_is_carried_over() {
    let spec = spec_of(
        "CHAOS_CHANCE=.3; MAX_PODS=2; POD_SORTING_STRATEGY=pod-deletion-cost; GRACE_PERIOD=90.5s; EVICT=t; SCHEDULE=0 0 9 * * mon",
    );
    let fields = ["maxPerRun", "order", "gracePeriod", "action", "schedule"].map(|key| &spec[key]);
    assert_eq!(json!(fields), json!([2, ["DeletionCost"], "1m30s", "Evict", "0 0 9 * * mon"]));
    assert_eq!(spec["rules"][0]["chance"], 0.3);
    let plain = spec_of("MAX_DURATION=1h; GRACE_PERIOD=500ms");
    assert_eq!(
        json!([plain["action"], plain["schedule"], plain["gracePeriod"]]),
        json!(["Delete", "@every 1m", "1s"])
    );
}

#[test]
fn what_is_left_out_or_done_otherwise_is_named() {
    for (settings, policies, words) in [
        ("POD_STATUSES=", 0, "it can remove no pod"),
        ("POD_STATUSES=Evicted,", 1, r#"the entry "", which matches no pod"#),
        ("CHAOS_CHANCE=0", 0, "it can remove no pod"),
        ("MAX_DURATION=1h; RUN_DURATION=30s", 0, "it can remove no pod"),
        ("MAX_DURATION=1h; RUN_DURATION=1h", 1, "RUN_DURATION is not carried over"),
        ("MAX_DURATION=1h; GRACE_PERIOD=0s", 1, "is a force delete"),
        ("MAX_DURATION=1h; DRY_RUN=true", 1, "it removes nothing today"),
        ("MAX_DURATION=1h; LOG_LEVEL=debug; MAX_POD=1", 1, "LOG_LEVEL, MAX_POD"),
        ("MAX_DURATION=1h; NAMESPACE=$(OWN)", 0, "NAMESPACE is known only in its pod"),
    ] {
        let input = reaper_deployment(settings).to_string();
        if policies == 0 {
            import_nothing(&input).says(words);
        } else {
            assert_eq!(import(&input).says(words).resources().len(), policies, "{settings}");
        }
    }
    for (settings, words) in [
        ("NAMESPACE=shop", "no rules were loaded"),
        ("MAX_DURATION=1h; SCHEDULE=0 0 * * 7", "weekday 7"),
        ("MAX_DURATION=1h; REQUIRE_LABEL_KEY=a", "but not REQUIRE_LABEL_VALUES"),
    ] {
        let ran =
            offline(&["import", "-"], reaper_deployment(settings).to_string()).fails(2, words);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn variables_from_a_config_map_are_read_or_the_reaper_is_left_out() {
    let mut container = reaper_container("MAX_DURATION=1h");
    container["envFrom"] = json!([{"configMapRef": {"name": "where"}}]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "r"}, "spec": {"containers": [container]}});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "where"}, "data": {"NAMESPACE": "shop"}});
    let both = import(&format!("{pod}\n---\n{map}"));
    assert_eq!(both.resources()[0]["spec"]["scope"], json!({"namespaces": ["shop"]}));
    import_nothing(&pod.to_string()).says("where, which was not given");
}

#[test]
fn helm_values_are_read_as_the_chart_renders_them() {
    let values = "
image: {tag: 2.14.0}
reapers:
  old: {max_duration: 24h, namespace: shop, max_pods: 0, evict: false, pod_statuses: ''}
  chaos: {chaos_chance: 0.25, max_pods: 3, evict: true}";
    let specs = import(values).resources().into_iter().map(|it| {
        json!([
            it["metadata"]["name"],
            it["spec"]["rules"][0],
            it["spec"]["maxPerRun"],
            it["spec"]["action"]
        ])
    });
    assert_eq!(
        specs.collect::<Value>(),
        json!([
            ["pod-reaper-chaos", {"name": "reap", "chance": 0.25}, 3, "Evict"],
            ["pod-reaper-old", {"name": "reap", "sinceStart": "1d"}, null, "Delete"],
        ])
    );
    import(&values.replace("image: {tag: 2.14.0}", "")).says("ignores MAX_PODS");
    import_nothing("reapers: {}").says("remove nothing");
}

#[test]
fn a_reaper_that_removes_nothing_today_or_may_be_none_is_suspended() {
    let pod = |settings, patch| {
        let mut pod = json!({"kind": "Pod", "metadata": {"name": "r"}, "spec": {"containers": [reaper_container(settings)]}});
        merge(&mut pod, patch);
        pod.to_string()
    };
    let plain = |settings| pod(settings, json!({}));
    for (input, words) in [
        (plain("CHAOS_CHANCE=0.5").replace("pod-reaper:", "checkout:"), "may be another program"),
        (plain("MAX_DURATION=7d"), "would not start with that MAX_DURATION"),
        (plain("MAX_DURATION=1h; SCHEDULE=@every 1d"), "would not start with that SCHEDULE"),
        (
            plain("MAX_DURATION=1h; SCHEDULE=TZ=Asia/Tokyo @daily"),
            "would not start with that SCHEDULE",
        ),
        (plain("POD_STATUS_PHASES=Failed").replace("2.14.0", "2.8.0"), "no rule that it reads"),
        (pod("MAX_DURATION=1h", json!({"status": {"phase": "Failed"}})), "is not running"),
    ] {
        assert_eq!(import(&input).says(words).resources()[0]["spec"]["suspend"], true, "{input}");
    }
    assert_eq!(
        import(&plain("MAX_DURATION=1h; SCHEDULE=0 0 * * wed")).resources()[0]["spec"]["suspend"],
        Value::Null
    );
}

#[test]
fn a_cron_jobs_schedule_holds_when_its_runs_end() {
    for (settings, deadline, schedule) in [
        ("CHAOS_CHANCE=0.1; RUN_DURATION=10m", None, "0 10 * * 2"),
        ("CHAOS_CHANCE=0.1", Some(600), "0 10 * * 2"),
        ("CHAOS_CHANCE=0.1", None, "@every 1m"),
    ] {
        let job = json!({"activeDeadlineSeconds": deadline, "template": {"spec": {"containers": [reaper_container(settings)]}}});
        let cron = json!({"kind": "CronJob", "metadata": {"name": "r"}, "spec": {"schedule": "0 10 * * 2", "jobTemplate": {"spec": job}}});
        assert_eq!(
            import(&cron.to_string()).says("CronJob").resources()[0]["spec"]["schedule"],
            schedule
        );
    }
}
