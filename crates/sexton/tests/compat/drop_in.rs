//! `sexton reaper`.

use std::os::unix::process::CommandExt;
use std::path::Path;

use fixtures::objects::{condition, ended, running, waiting};
use lab::{Image, Lab};
use serde_json::{Value, json};
use sexton_core::time::{Duration, Time};

use super::reaper_container;
use super::reaping::{command, confined, first_cycle, grant, pods_in, start};
use crate::support::command::{SEXTON, offline, run};
use crate::support::proxy::{Fate, Proxy};
use crate::support::sandbox::{Sandbox, eventually, time, until};

const REAPING: &str = "reaping pod";
const PODS: [&str; 6] = ["crashing", "done", "evicted", "old", "unscheduled", "young"];

fn populate(sandbox: &Sandbox) {
    let ago =
        |hours| Time::from(std::time::SystemTime::now()).whole_seconds() - Duration::hours(hours);
    let container = |state| json!([{"name": "app", "image": "app:1", "imageID": "", "ready": false, "restartCount": 0, "state": state}]);
    for (name, tier, cost, phase, hours, state) in [
        ("crashing", "db", "5", "Running", 3, waiting("CrashLoopBackOff")),
        ("done", "web", "2", "Succeeded", 5, ended("Completed", 0, ago(5), ago(5))),
        ("evicted", "db", "-1", "Failed", 4, ended("Error", 137, ago(4), ago(4))),
        ("old", "web", "9", "Running", 9, running(ago(9))),
        ("young", "web", "1", "Running", 0, running(ago(0))),
    ] {
        let annotations = json!({"team": tier, "controller.kubernetes.io/pod-deletion-cost": cost});
        sandbox
            .pod(name, json!({"metadata": {"labels": {"tier": tier}, "annotations": annotations}}));
        let ready = condition(
            "Ready",
            if state["running"].is_null() { "False" } else { "True" },
            ago(hours),
        );
        let reason = (phase == "Failed").then_some("Evicted");
        let status = json!({"phase": phase, "reason": reason, "startTime": ago(hours), "conditions": [ready], "containerStatuses": container(state)});
        sandbox.set_status(name, &status);
    }
    sandbox.pod("unscheduled", json!({"spec": {"nodeName": null, "schedulerName": "nobody"}}));
}

/// Settings, the pods that go in their order, and how the first one's last reason begins.
const TABLE: [(&str, &str, &str); 20] = [
    ("POD_STATUSES=Evicted", "evicted", "has pod status Evicted"),
    ("POD_STATUSES=Evicted,", "evicted", "has pod status Evicted"),
    ("POD_STATUSES=", "", ""),
    ("POD_STATUSES=evicted,Error,Running", "", ""),
    (
        "CONTAINER_STATUSES=Error,CrashLoopBackOff",
        "crashing evicted",
        "has container status CrashLoopBackOff",
    ),
    ("CONTAINER_STATUSES=,", "", ""),
    ("POD_STATUS_PHASES=Pending,Succeeded", "done unscheduled", "has pod status phase Succeeded"),
    ("MAX_DURATION=1h; POD_PHASE_STATUSES=Running", "crashing old", "has pod status phase Running"),
    ("MAX_UNREADY=3h30m", "done evicted", "has been unready for 5h"),
    (
        "MAX_DURATION=1h; POD_SORTING_STRATEGY=oldest-first",
        "old done evicted crashing",
        "has been running for 9h",
    ),
    (
        "CHAOS_CHANCE=1; POD_SORTING_STRATEGY=youngest-first",
        "young crashing evicted done old unscheduled",
        "was flagged for chaos",
    ),
    (
        "CHAOS_CHANCE=1; POD_SORTING_STRATEGY=pod-deletion-cost",
        "evicted unscheduled young done crashing old",
        "was flagged",
    ),
    ("CHAOS_CHANCE=0", "", ""),
    (
        "CHAOS_CHANCE=1; EXCLUDE_LABEL_KEY=tier; EXCLUDE_LABEL_VALUES=web,x",
        "crashing evicted unscheduled",
        "was flagged",
    ),
    (
        "CHAOS_CHANCE=1; REQUIRE_LABEL_KEY=tier; REQUIRE_LABEL_VALUES=db",
        "crashing evicted",
        "was flagged",
    ),
    ("CHAOS_CHANCE=1; REQUIRE_LABEL_KEY=tier; REQUIRE_LABEL_VALUES=", "", ""),
    (
        "CHAOS_CHANCE=1; REQUIRE_ANNOTATION_KEY=team; REQUIRE_ANNOTATION_VALUES=web",
        "done old young",
        "was flagged",
    ),
    (
        "POD_STATUS_PHASES=Succeeded; MAX_POD_STATUS_DURATION=0s",
        "done",
        "has had that status for at least 0s",
    ),
    ("MAX_DURATION=8h; EVICT=true; SCHEDULE=* * * * * ?", "old", "has been running for 9h"),
    (
        "POD_STATUSES=Evicted; SCHEDULE=CRON_TZ=Asia/Tokyo * * * * * *",
        "evicted",
        "has pod status Evicted",
    ),
];

#[test]
fn each_configuration_removes_its_pods_in_order_with_only_list_and_delete() {
    let _lab = Lab::shared().unwrap();
    let started = TABLE.map(|(settings, ..)| {
        let sandbox = confined(settings.contains("EVICT="));
        populate(&sandbox);
        (start(&sandbox, settings), sandbox)
    });
    for ((settings, gone, reason), (reaper, sandbox)) in TABLE.into_iter().zip(started) {
        let (lines, gone): (_, Vec<_>) = (first_cycle(&reaper), gone.split_whitespace().collect());
        assert_eq!(
            (pods_in(&lines, REAPING), lines.len()),
            (gone.clone(), gone.len()),
            "{settings}: {lines:?}"
        );
        assert_eq!(
            sandbox.names(),
            PODS.into_iter().filter(|it| !gone.contains(it)).collect::<Vec<_>>(),
            "{settings}"
        );
        if let Some(line) = lines.first() {
            let last = line["reasons"].as_array().unwrap().last().unwrap();
            assert!(last.as_str().unwrap().starts_with(reason), "{settings}: {line}");
        }
    }
}

#[test]
fn no_protection_of_a_policy_holds_it_back() {
    let sandbox = confined(false);
    let owner = json!({"apiVersion": "ci.test/v1", "kind": "Workflow", "name": "w", "uid": "w", "controller": true});
    let app = json!({"name": "app", "image": "app:1", "volumeMounts": [{"name": "v", "mountPath": "/data"}]});
    let once =
        json!({"metadata": {"ownerReferences": [owner]}, "spec": {"restartPolicy": "Never"}});
    let init = json!([{"name": "init", "image": "app:1"}]);
    let now = crate::support::now().whole_seconds();
    let migrating = json!([{"name": "init", "image": "app:1", "imageID": "", "ready": false, "restartCount": 0, "state": running(now)}]);
    let ready = json!({"phase": "Running", "conditions": [condition("Ready", "True", now)]});
    let pods = [
        ("build", once.clone(), ready.clone()),
        (
            "data",
            json!({"spec": {"containers": [app], "volumes": [{"name": "v", "hostPath": {"path": "/srv/data"}}]}}),
            ready.clone(),
        ),
        (
            "migrating",
            json!({"spec": {"initContainers": init}}),
            json!({"initContainerStatuses": migrating}),
        ),
        ("nowhere", json!({"spec": {"nodeSelector": {"pool": "gone"}}}), ready),
        ("step", once, json!({"phase": "Succeeded"})),
    ];
    for (name, pod, status) in &pods {
        sandbox.pod(name, pod.clone());
        sandbox.set_status(name, status);
    }
    let _reaper =
        start(&sandbox, "POD_STATUS_PHASES=Pending,Running,Succeeded; MAX_POD_STATUS_DURATION=1s");
    until("every pod to go", || sandbox.names().is_empty());
}

#[test]
fn the_time_in_a_status_counts_from_when_that_began() {
    let sandbox = confined(false);
    let created = time(&sandbox.pod("late", json!({}))["metadata"]["creationTimestamp"]);
    let failed = created + Duration::seconds(3);
    let status = json!({"phase": "Failed", "startTime": created - Duration::hours(9), "conditions": [condition("Ready", "False", failed)]});
    sandbox.set_status("late", &status);
    let reaper = start(&sandbox, "POD_STATUS_PHASES=Failed; MAX_POD_STATUS_DURATION=3s");
    let line = reaper.wait_for_line(&json!({"msg": REAPING}));
    assert!(time(&line["time"]) >= failed + Duration::seconds(3), "{line}");
}

#[test]
fn a_crash_loop_is_timed_across_its_crashes() {
    let sandbox = confined(false);
    sandbox.deployment("web", 1, &json!({}));
    // It crashes every four seconds, so that its own timestamps never show more.
    sandbox.patch_pod(
        &sandbox.names()[0],
        &json!({"metadata": {"annotations": {"lab.sexton.dev/behaviour": "crashloop"}}}),
    );
    start(&sandbox, "CONTAINER_STATUSES=CrashLoopBackOff; MAX_POD_STATUS_DURATION=9s")
        .wait_for_line(&json!({"msg": REAPING}));
}

#[test]
fn a_dry_run_reports_every_match_and_a_cap_the_rest() {
    let sandbox = confined(false);
    populate(&sandbox);
    let settings = "MAX_DURATION=1h; MAX_PODS=2; POD_SORTING_STRATEGY=oldest-first";
    let dry = first_cycle(&start(&sandbox, &format!("{settings}; DRY_RUN=true")));
    assert_eq!(pods_in(&dry, "pod would be reaped but pod-reaper is in dry-run mode").len(), 4);
    assert_eq!(sandbox.names(), PODS);

    let lines = first_cycle(&start(&sandbox, settings));
    assert_eq!(pods_in(&lines, REAPING), ["old", "done"]);
    let over =
        lines[2..].iter().map(|it| json!([it["msg"], it["pod"], it["maxPods"], it["reapedPods"]]));
    let message = "pod would be reaped but maxPods is exceeded";
    assert_eq!(
        over.collect::<Value>(),
        json!([[message, "evicted", 2, 2], [message, "crashing", 2, 3]])
    );
}

#[test]
fn a_pod_that_its_pdb_holds_takes_no_others_turn() {
    let sandbox = confined(true);
    let held = sandbox.deployment("a", 1, &json!({}));
    sandbox.pdb("a", 1, 0);
    sandbox.dead_pod("z");
    let lines = first_cycle(&start(&sandbox, "CHAOS_CHANCE=1; EVICT=true; MAX_PODS=1"));
    assert_eq!(pods_in(&lines, "unable to delete pod"), held);
    assert_eq!(lines[1]["level"], "warning");
    assert!(lines[1]["error"].as_str().unwrap().contains("disruption budget"), "{}", lines[1]);
    assert_eq!(sandbox.names(), held);
}

#[test]
fn it_outlives_a_failed_list_and_removes_only_the_pod_that_it_judged() {
    let mut sandbox = Sandbox::new();
    for name in ["recovers", "relabelled"] {
        sandbox.pod(name, json!({"metadata": {"labels": {"sick": "yes"}}}));
    }
    let (admin, mut lists, mut changed) = (sandbox.twin(), 0, Vec::new());
    let proxy = Proxy::interpose(&mut sandbox, move |request| {
        let name = request.line.rsplit('/').next().unwrap().split('?').next().unwrap().to_owned();
        if request.is_removal() && !changed.contains(&name) {
            let labels =
                if name == "recovers" { json!({"sick": "no"}) } else { json!({"other": "x"}) };
            admin.patch_pod(&name, &json!({"metadata": {"labels": labels}}));
            changed.push(name);
        }
        lists += 1;
        if lists == 1 { Fate::Refuse(500) } else { Fate::Pass }
    });
    let reaper = start(
        &sandbox,
        "CHAOS_CHANCE=1; REQUIRE_LABEL_KEY=sick; REQUIRE_LABEL_VALUES=yes; GRACE_PERIOD=500ms",
    );
    assert_eq!(first_cycle(&reaper)[0]["msg"], "unable to get pods from the cluster");
    until("the pod that still matches to go", || !sandbox.has("relabelled"));
    assert!(sandbox.has("recovers"));
    for request in proxy.requests(crate::support::proxy::Request::is_removal) {
        let options: Value = serde_json::from_str(&request.body).unwrap();
        assert!(options["preconditions"]["uid"].is_string(), "{options}");
        assert_eq!(options["gracePeriodSeconds"], 1);
    }
}

#[test]
fn both_log_formats_have_pod_reapers_keys_in_its_order() {
    let sandbox = confined(false);
    sandbox.dead_pod("dead");
    for (format, [level, message], is_fine) in
        [("Logrus", ["level", "msg"], false), ("Fluentd", ["severity", "message"], true)]
    {
        let reaper = start(
            &sandbox,
            &format!("POD_STATUSES=Evicted,<a>; DRY_RUN=1; LOG_LEVEL=INFO; LOG_FORMAT={format}"),
        );
        let line = reaper
            .wait_for_line(&json!({"pod": "dead", "namespace": sandbox.namespace, level: "info"}));
        let mut keys = [level, message, "namespace", "pod", "reasons", "time"];
        keys.sort_unstable();
        assert_eq!(line.as_object().unwrap().keys().collect::<Vec<_>>(), keys);
        assert!(is_fine || time(&line["time"]) == time(&line["time"]).whole_seconds());
        assert_eq!(
            reaper.lines(&json!({}))[0][message],
            "loaded rule: pod status in [Evicted,<a>]"
        );
        reaper.signal("TERM");
        reaper.wait_for_line(&json!({message: "pod reaper is exiting"}));
    }
    let mut renamed =
        command(&sandbox, "POD_STATUSES=<a>; RUN_DURATION=1ms; LOG_LEVEL=loud; LOG_FORMAT=");
    renamed.arg0("/pod-reaper").arg("--ignored");
    let ran = run(renamed, "").ok().says(r"[\u003ca\u003e]").says("pod reaper is exiting");
    let ran = ran
        .says(r#"level=error msg="error parsing LOG_LEVEL: "#)
        .says(r#"msg="unknown LOG_FORMAT: ""#);
    assert_eq!(ran.stdout, "");
}

#[test]
fn bad_settings_end_it_with_2_and_a_panic_line_that_names_the_cause() {
    let sandbox = confined(false);
    sandbox.dead_pod("dead");
    for (settings, cause) in [
        ("SCHEDULE=", "unable to create cron schedule: "),
        ("RUN_DURATION=", "invalid RUN_DURATION"),
        ("GRACE_PERIOD=10", "invalid GRACE_PERIOD"),
        ("EVICT=yes", "invalid EVICT"),
        ("DRY_RUN=", "invalid DRY_RUN"),
        ("MAX_PODS=1.5", "invalid MAX_PODS"),
        ("POD_SORTING_STRATEGY=Random", "unknown pod sorting strategy"),
        ("EXCLUDE_LABEL_VALUES=a", "did not specify EXCLUDE_LABEL_KEY"),
        ("REQUIRE_LABEL_KEY=; REQUIRE_LABEL_VALUES=a", "could not create requirement label"),
        (
            "REQUIRE_ANNOTATION_KEY=a; REQUIRE_ANNOTATION_VALUES=b c",
            "could not create annotation requirement",
        ),
        ("CHAOS_CHANCE=half", "invalid chaos chance"),
        ("MAX_DURATION=", "invalid max duration"),
        ("MAX_POD_STATUS_DURATION=1h", "needs POD_STATUSES"),
        ("NAMESPACE=a,b", "invalid NAMESPACE"),
    ] {
        let ran =
            run(command(&sandbox, &format!("CHAOS_CHANCE=1; {settings}")), "").fails(2, cause);
        let last: Value = serde_json::from_str(ran.stderr.lines().last().unwrap()).unwrap();
        assert_eq!(last["level"], "panic", "{settings}");
    }
    run(command(&sandbox, ""), "").fails(2, "no rules were loaded");
    offline(&["reaper"], "").fails(2, "error getting in cluster kubernetes config");
    assert!(sandbox.has("dead"));
}

#[test]
#[ignore = "needs root and containerd"]
fn it_stands_in_for_pod_reapers_image_in_a_real_pod() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(1).real_node(true));
    let name = "lab.test/pod-reaper:1";
    let image = Image::sexton(name, Path::new(SEXTON), &[]).unwrap().as_pod_reaper();
    sandbox.lab.load_image(&image.archive().unwrap()).unwrap();
    sandbox.create("v1", "ServiceAccount", "reaper", json!({}));
    grant(&sandbox, false);
    eventually("the namespace's account", || {
        sandbox.list("api/v1", "serviceaccounts").get(1).cloned()
    });
    populate(&sandbox);
    let mut container = reaper_container(&format!(
        "POD_STATUSES=Evicted; SCHEDULE=@every 1s; NAMESPACE={}",
        sandbox.namespace
    ));
    (container["image"], container["imagePullPolicy"]) = (name.into(), "Never".into());
    let spec =
        json!({"nodeName": "real-0", "serviceAccountName": "reaper", "containers": [container]});
    sandbox.create("v1", "Pod", "reaper", json!({"spec": spec}));
    until("the evicted pod to go", || !sandbox.has("evicted"));
    assert_eq!(sandbox.names(), ["crashing", "done", "old", "reaper", "unscheduled", "young"]);
    until("its log line", || {
        sandbox
            .kubectl(&["logs", "reaper", "-n", &sandbox.namespace], "")
            .stdout
            .contains(r#""msg":"reaping pod""#)
    });
}

#[test]
fn a_pod_under_two_pdbs_takes_no_others_turn() {
    let sandbox = confined(true);
    let held = sandbox.deployment("a", 1, &json!({}));
    for name in ["one", "two"] {
        let spec = json!({"minAvailable": 0, "selector": {"matchLabels": {"app": "a"}}});
        sandbox.create("policy/v1", "PodDisruptionBudget", name, json!({"spec": spec}));
    }
    sandbox.dead_pod("z");
    let lines = first_cycle(&start(&sandbox, "CHAOS_CHANCE=1; EVICT=true; MAX_PODS=1"));
    assert!(lines[1]["error"].as_str().unwrap().contains("more than one"), "{}", lines[1]);
    assert_eq!(sandbox.names(), held);
}
