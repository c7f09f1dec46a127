//! Sexton as the client of a scheduler's extenders. The extenders are the tests' own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fixtures::yard::{node, pod, policy, with};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::pool::{DRIFT, Pool};
use crate::support::command::{Ran, offline};
use crate::support::proxy::Request;
use crate::support::sandbox::until;
use crate::support::server::Server;
use crate::support::tls::Authority;

const GPU: &str = "example.com/gpu";

fn file(content: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn config(extenders: &[Value]) -> Value {
    json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "extenders": extenders})
}

fn filtering(server: &Server, rest: Value) -> Value {
    with(
        json!({"urlPrefix": format!("{}/sched/", server.url), "filterVerb": "filter", "nodeCacheCapable": true}),
        rest,
    )
}

/// Passes these nodes, in the form that it is asked in.
fn passing(request: &Request, passes: impl Fn(&str) -> bool) -> (u16, String) {
    let mut args: Value = serde_json::from_str(&request.body).unwrap();
    if let Some(names) = args["NodeNames"].as_array_mut() {
        names.retain(|it| passes(it.as_str().unwrap()));
    } else {
        args["Nodes"]["items"]
            .as_array_mut()
            .unwrap()
            .retain(|it| passes(it["metadata"]["name"].as_str().unwrap()));
    }
    (200, json!({"nodenames": args["NodeNames"], "nodes": args["Nodes"], "failedNodes": {"z0": "no licence"}}).to_string())
}

/// The expired node `a0` has two replicas of one workload, and `z0` and `z1` are empty.
fn preview(command: &[&str], config: &str, requests: &Value) -> Ran {
    let containers =
        json!([{"name": "app", "env": [{"name": "WHOLE"}], "resources": {"requests": requests}}]);
    let pods = ["web-0", "web-1"]
        .map(|name| pod(name, "a0", "0").with(json!({"spec": {"containers": containers}})).into());
    preview_of(command, config, &[[node("a0"), node("z0"), node("z1")].as_slice(), &pods].concat())
}

fn preview_of(command: &[&str], config: &str, objects: &[Value]) -> Ran {
    let (snapshot, config) = (file(&json!(objects).to_string()), file(config));
    let [snapshot, config] = [&snapshot, &config].map(|it| it.path().to_str().unwrap());
    let flags = ["-f", "-", "--snapshot", snapshot, "--scheduler-config", config, "-o", "json"];
    offline(&[command, &flags].concat(), policy("a", "expireAfter: 1d"))
}

/// Where the pods would go, or why they cannot.
fn outcome(extenders: &[Value], requests: &Value) -> String {
    let plan = preview(&["plan"], &config(extenders).to_string(), requests).ok().json();
    let decision = &plan["decisions"][0];
    let places = decision["pods"]
        .as_array()
        .map(|all| all.iter().map(|it| it["destination"].as_str().unwrap()).collect::<Vec<_>>());
    places.map_or_else(|| decision["message"].as_str().unwrap().into(), |it| it.join(" "))
}

#[test]
fn a_filter_is_asked_once_for_a_workload_in_either_form_and_is_obeyed() {
    let small = json!({"cpu": "1"});
    assert_eq!(outcome(&[], &small), "z0 z1");
    for by_name in [true, false] {
        let server = Server::start(None, |request| passing(request, |it| it != "z0"));
        assert_eq!(
            outcome(&[filtering(&server, json!({"nodeCacheCapable": by_name}))], &small),
            "z1 z1"
        );
        let requests = server.requests.lock().unwrap();
        let args: Value = serde_json::from_str(&requests[0].body).unwrap();
        assert_eq!((requests.len(), requests[0].line.as_str()), (1, "POST /sched/filter"));
        assert_eq!(
            (
                args["NodeNames"].is_array(),
                args["Nodes"]["items"][1]["spec"]["providerID"] == "lab://z1"
            ),
            (by_name, !by_name)
        );
        assert!(
            args["Pod"]["spec"]["nodeName"].is_null()
                && args["Pod"]["metadata"]["name"].as_str().unwrap().starts_with("web-0-next-")
                && args["Pod"]["spec"]["containers"][0]["env"][0]["name"] == "WHOLE"
        );
    }
    let (first, second) = (
        Server::start(None, |it| passing(it, |it| it != "z0")),
        Server::start(None, |it| passing(it, |it| it != "z1")),
    );
    let why = outcome(
        &[filtering(&second, json!({"ignorable": true})), filtering(&first, json!({}))],
        &small,
    );
    assert!(
        why.contains(&format!("the extender {}/sched refuses it: no licence (1 node)", first.url)),
        "{why}"
    );
    assert!(
        second.requests.lock().unwrap()[0].body.contains(r#""NodeNames":["z1"]"#),
        "ignorable ones come last"
    );
}

/// What an extender is sent, with `a0` expired.
fn pods_sent(command: &[&str], objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let server = Server::start(None, |request| passing(request, |_| true));
    let objects: Vec<_> = [node("a0"), node("z0")].into_iter().chain(objects).collect();
    preview_of(command, &config(&[filtering(&server, json!({}))]).to_string(), &objects).ok();
    let requests = server.requests.lock().unwrap();
    requests
        .iter()
        .map(|it| serde_json::from_str::<Value>(&it.body).unwrap()["Pod"].take())
        .collect()
}

#[test]
fn an_extender_is_never_sent_a_name_by_which_it_could_find_a_live_pod() {
    let long = format!("db-{}.{}", "a".repeat(36), "b".repeat(213));
    let names = ["db-0", "db-0-next", &long];
    let member = |name: &str| {
        let labels = json!({"statefulset.kubernetes.io/pod-name": name});
        let mut pod: Value = pod(name, "a0", "1")
            .with(json!({"metadata": {"labels": labels}, "spec": {"hostname": name}}))
            .into();
        pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
        pod
    };
    for command in [&["plan"][..], &["explain", "node/a0"]] {
        let sent = pods_sent(command, names.map(member));
        assert_eq!(sent.len(), 3);
        for pod in sent {
            let name = pod["metadata"]["name"].as_str().unwrap();
            assert!(sexton_api::resource::is_object_name(name) && name.len() <= 63, "{name}");
            let has = |live: &&str| pod.to_string().contains(&format!(":\"{live}\""));
            assert!(!names.iter().any(has), "{pod}");
        }
    }
}

#[test]
fn an_extender_is_asked_nothing_whose_answer_would_go_unused() {
    for spec in [json!({"schedulerName": "batch"}), json!({"resourceClaims": [{"name": "gpu"}]})] {
        for command in [&["plan"][..], &["explain", "node/a0"]] {
            let pod = pod("web-0", "a0", "1").with(json!({"spec": spec}));
            assert_eq!(pods_sent(command, [pod.into()]), [] as [Value; 0], "{spec}");
        }
    }
}

#[test]
fn only_the_pods_with_a_managed_resource_are_asked_about() {
    let server = Server::start(None, |request| passing(request, |it| it == "z1"));
    let managing = |ignored| {
        [filtering(
            &server,
            json!({"managedResources": [{"name": GPU, "ignoredByScheduler": ignored}]}),
        )]
    };
    assert_eq!(outcome(&managing(true), &json!({"cpu": "1"})), "z0 z1");
    assert!(
        outcome(&managing(false), &json!({GPU: "1"}))
            .contains("too little example.com/gpu (2 nodes)")
    );
    assert!(server.requests.lock().unwrap().is_empty());
    // The extender passes `z1` for one pod, and says nothing of a second.
    assert!(
        outcome(&managing(true), &json!({GPU: "1"}))
            .contains("only an extender counts example.com/gpu")
    );
    assert_eq!(server.requests.lock().unwrap().len(), 1);
}

#[test]
fn a_filter_that_fails_means_no_room_unless_it_is_ignorable_and_scores_that_fail_are_ignored() {
    let small = json!({"cpu": "1"});
    for (status, body, why) in [
        (0, "", "did not answer in 1s"),
        (500, "{}", "answered 500"),
        (200, "<html>", "answered with no JSON"),
        (200, r#"{"Error":"no\u001bway"}"#, "failed: no way"),
        (200, r#"{"NodeNames":["z0","z9"]}"#, "the node z9, which it was not offered"),
    ] {
        let server = Server::start(None, move |_| {
            std::thread::sleep(Duration::from_secs(if status == 0 { 60 } else { 0 }));
            (status, body.into())
        });
        let timeout = json!({"httpTimeout": if status == 0 { "1s" } else { "1m" }});
        let said = outcome(&[filtering(&server, timeout.clone())], &small);
        assert!(said.contains("it fits nowhere") && said.contains(why), "{said}");
        for rest in [
            json!({"ignorable": true}),
            json!({"filterVerb": "", "prioritizeVerb": "score", "weight": 1}),
        ] {
            assert_eq!(
                outcome(&[filtering(&server, with(timeout.clone(), rest))], &small),
                "z0 z1"
            );
        }
    }
    let empty = Server::start(None, |_| (200, "{}".into()));
    assert!(
        outcome(&[filtering(&empty, json!({"ignorable": true}))], &small)
            .contains("refuses it (2 nodes)")
    );
    let scoring = Server::start(None, |_| (200, r#"[{"host":"z1","score":3}]"#.into()));
    assert_eq!(
        outcome(
            &[filtering(
                &scoring,
                json!({"filterVerb": "", "prioritizeVerb": "score", "weight": 2})
            )],
            &small
        ),
        "z1 z1"
    );
}

#[test]
fn scores_that_never_come_do_not_silence_the_same_extenders_filter() {
    let server = Server::start(None, |request| {
        std::thread::sleep(Duration::from_mins(request.line.ends_with("score").into()));
        passing(request, |it| it != "z0")
    });
    let rest =
        json!({"prioritizeVerb": "score", "weight": 1, "httpTimeout": "5s", "ignorable": true});
    let pods = (0..20).map(|index| pod(&format!("app{index}-0"), "a0", "0").into());
    let objects: Vec<_> = [node("a0"), node("z0"), node("z1")].into_iter().chain(pods).collect();
    let plan = preview_of(&["plan"], &config(&[filtering(&server, rest)]).to_string(), &objects)
        .ok()
        .json();
    let pods = plan["decisions"][0]["pods"].as_array().unwrap();
    assert!(pods.len() == 20 && pods.iter().all(|it| it["destination"] == "z1"), "{plan}");
}

#[test]
fn tls_config_says_whom_to_trust_and_who_is_asking() {
    let (authority, small) = (Authority::new(), json!({"cpu": "1"}));
    let server = Server::start(Some(authority.server("gpu.example", true)), |it| {
        passing(it, |it| it == "z1")
    });
    let client = authority.issue("scheduler");
    let files = [authority.pem(), client.certificate, client.key, Authority::new().pem()]
        .map(|it| file(&it));
    let [ca, certificate, key, other] = files.each_ref().map(|it| it.path().to_str().unwrap());
    let right =
        json!({"caFile": ca, "certFile": certificate, "keyFile": key, "serverName": "gpu.example"});
    for (patch, https, is_answered) in [
        (json!({}), true, true),
        (json!({"serverName": null}), true, false),
        (json!({"caFile": other}), true, false),
        (json!({"certFile": null, "keyFile": null}), true, false),
        (json!({"caFile": null, "serverName": null, "insecure": true}), false, true),
        (json!({"caFile": null, "serverName": null}), true, true),
    ] {
        let said = outcome(
            &[filtering(
                &server,
                json!({"enableHTTPS": https, "tlsConfig": with(right.clone(), patch.clone())}),
            )],
            &small,
        );
        assert!(
            if is_answered { said == "z1 z1" } else { said.contains("cannot be reached") },
            "{patch}: {said}"
        );
    }
}

#[test]
fn the_old_form_is_read_with_a_warning_and_a_mistake_in_either_is_refused() {
    let (server, small) =
        (Server::start(None, |it| passing(it, |it| it == "z1")), json!({"cpu": "1"}));
    let extender = filtering(
        &server,
        json!({"httpTimeout": 30_000_000_000_u64, "enableHttps": false, "tlsConfig": {"Insecure": false}}),
    );
    let old =
        json!({"kind": "Policy", "apiVersion": "v1", "predicates": [], "extenders": [extender]});
    let ran = preview(&["explain", "node/a0"], &format!("{old:#}"), &small).ok();
    assert!(
        ran.stderr.contains(
            "warning: extenders[0].httpTimeout: in a Policy it counts nanoseconds, so it is 30s"
        ),
        "{}",
        ran.stderr
    );
    assert_eq!(ran.json()["pods"][0]["destination"], "z1");
    for (patch, why) in [
        (
            json!({"httpTimeout": 1_000_000_000}),
            "1000000000 has no unit: write 1s if it meant nanoseconds",
        ),
        (json!({"httpTimeout": "-1s"}), "is negative"),
        (json!({"filterVerbs": "filter"}), "did you mean `filterVerb`?"),
        (json!({"enableHttps": true}), "did you mean `enableHTTPS`?"),
        (json!({"urlPrefix": "extender:8888"}), "it is not an http or https URL"),
        (json!({"prioritizeVerb": "score"}), "with prioritizeVerb it must be above zero"),
        (json!({"ignorable": "true"}), "it must be true or false"),
        (json!({"tlsConfig": {"caFile": "no-such-file"}}), "there is no file no-such-file"),
        (json!({"tlsConfig": {"caData": "bm8="}}), "it holds nothing in PEM"),
    ] {
        preview(&["plan"], &config(&[filtering(&server, patch)]).to_string(), &small).fails(2, why);
    }
    preview(&["plan"], "kind: ConfigMap", &small)
        .fails(2, "it must hold one KubeSchedulerConfiguration");
    preview(&["plan"], "{kind: KubeSchedulerConfiguration, extender: []}", &small)
        .fails(2, "did you mean `extenders`?");
}

#[test]
fn a_drain_waits_for_the_extender_that_the_real_scheduler_obeys() {
    let pool = Pool::alone(2);
    let (old, is_licensed) = (pool.maker.node("old"), Arc::new(AtomicBool::new(false)));
    let (own, licence) = (old.clone(), Arc::clone(&is_licensed));
    let server = Server::start(None, move |it| {
        passing(it, |node| node == own || licence.load(Ordering::Relaxed))
    });
    let (new, config) =
        (pool.maker.node("new"), config(&[filtering(&server, json!({"httpTimeout": "30s"}))]));
    pool.lab.configure_scheduler(config.clone()).unwrap();
    pool.replicas("web", 4, "250m", json!({}));
    assert_eq!(pool.places("web", 4), [old.as_str(); 4]);
    let (resources, config) = (
        pool.resources(&format!("{DRIFT}, provider: {{deleteNode: {{}}}}"), 1),
        pool.file(&config.to_string()),
    );
    let reason = |args: &[&str]| pool.with_policies(args, &resources).ok().decisions(&["reason"]);
    assert_eq!(reason(&["plan"]), ["Matched"]);
    assert_eq!(reason(&["plan", "--scheduler-config", &config]), ["NoRoom"]);
    assert_eq!(reason(&["run", "--once", "--scheduler-config", &config]), ["NoRoom"]);

    // It changes its mind between the choice of the node and the first eviction.
    is_licensed.store(true, Ordering::Relaxed);
    pool.sexton(&["pause"]).ok();
    let start = |resources: &str| {
        pool.controller(&["-f", &pool.file(resources), "--scheduler-config", &config])
    };
    let controller = start(&resources);
    controller.wait_for_line(&json!({"node": old, "reason": "Paused"}));
    is_licensed.store(false, Ordering::Relaxed);
    pool.sexton(&["resume"]).ok();
    let line = controller.wait_for_line(&json!({"message": "backing out"}));
    assert!(
        line["why"].as_str().unwrap().contains("refuses it")
            && controller.lines(&json!({"message": "removed"})).is_empty()
    );
    until("it to be back in service", || pool.retirements().is_empty());
    controller.stop();

    is_licensed.store(true, Ordering::Relaxed);
    let _controller = start(&resources.replace("drift:", "minNodes: 1, drift:"));
    until("it to go", || pool.find_node(&old).is_none());
    assert_eq!(pool.places("web", 4), [new.as_str(); 4]);
}
