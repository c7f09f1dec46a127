//! `closedWhile`, on a real Prometheus and a real Alertmanager. Servers of the test's own play their faults.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use fixtures::{budget, policy};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::conditions::{apply, await_state, installed};
use crate::support::http::send;
use crate::support::sandbox::{Sandbox, eventually, until};
use crate::support::server::Server;

const EVERY_POD: &str = "rules: [{name: old, olderThan: 0s}], allow: [Ownerless]";
const RULES: &str = "groups: [{name: g, rules: [
  {alert: Trouble, expr: trouble == 1, labels: {severity: critical}},
  {alert: Brewing, expr: vector(1), for: 1h, labels: {severity: critical}},
  {alert: Watchdog, expr: vector(1)}]}]";

struct Monitor {
    child: Child,
    address: String,
    _folder: TempDir,
}

impl Monitor {
    fn start(sandbox: &Sandbox, program: &str, config: &str, args: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("config.yaml"), config).unwrap();
        fs::write(folder.path().join("rules.yaml"), RULES).unwrap();
        let log = folder.path().join("log");
        let mut command = Command::new(program);
        command.args(["--config.file=config.yaml", "--web.listen-address=127.0.0.1:0"]).args(args);
        let child =
            command.current_dir(folder.path()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        sandbox.lab.adopt(child.id());
        let address = eventually("its address", || {
            let log = fs::read_to_string(&log).unwrap();
            Some(log.split_once("msg=\"Listening on\" address=")?.1.split_once('\n')?.0.to_owned())
        });
        Self { child, address, _folder: folder }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn closure(url: &str, more: &str) -> String {
    format!(
        "closedWhile: [{{alerts: {{url: '{url}', matchLabels: {{severity: critical}}, {more}}}}}]"
    )
}

/// The message of the only decision, from a plan that reads the alerts itself.
fn planned(sandbox: &Sandbox, url: &str, more: &str) -> String {
    let resources = policy(EVERY_POD) + &budget(&closure(url, more));
    sandbox.with_policies(&["plan"], &resources).ok().decisions(&["verdict", "message"]).remove(0)
}

#[test]
#[ignore = "needs prometheus"]
fn a_prometheus_closes_a_budget_while_an_alert_fires_and_while_it_is_down() {
    let (sandbox, is_troubled) = (installed(), Arc::new(AtomicBool::new(true)));
    let shown = Arc::clone(&is_troubled);
    let target = Server::start(None, move |_| {
        (200, format!("trouble {}\n", u8::from(shown.load(Ordering::SeqCst))))
    });
    let config = format!(
        "{{global: {{scrape_interval: 1s, evaluation_interval: 1s}}, rule_files: [rules.yaml], scrape_configs: [{{job_name: j, static_configs: [{{targets: ['{}']}}]}}]}}",
        target.url.trim_start_matches("http://")
    );
    let prometheus = Monitor::start(&sandbox, "prometheus", &config, &["--storage.tsdb.path=data"]);
    let url = format!("http://{}/", prometheus.address);
    sandbox.pod("first", json!({}));
    until("the alert", || {
        planned(&sandbox, &url, "")
            == "Defer the budget b is closed while the alert Trouble is firing"
    });
    until("the pending one", || {
        planned(&sandbox, &url, "includePending: true")
            .contains("the alerts Brewing, Trouble are firing")
    });

    for names in ["matchNames: ^Brew", "ignoreNames: 'oubl|Watchdog'"] {
        let message = planned(&sandbox, &url, &format!("includePending: true, {names}"));
        assert!(message.ends_with("the alert Brewing is firing"), "{names}: {message}");
    }

    apply(&sandbox, "Budget", "b", &format!("target: Pods, {}", closure(&url, "")));
    apply(&sandbox, "ClusterPodPolicy", "p", EVERY_POD);
    let controller = sandbox.controller(&[]);
    let status =
        || sandbox.kubectl(&["get", "budget", "b", "-o", "json"], "").json()["status"].take();
    until("the status", || {
        status()["closedWhile"][0]["state"] == "Firing" && status()["available"] == 0
    });
    assert!(
        sandbox
            .sexton(&["status"])
            .ok()
            .stdout
            .contains("closed while the alert Trouble is firing")
    );
    let report = eventually("the report", || {
        let reports =
            json!(sandbox.list("apis/sexton.dev/v1alpha1", "namespacereports")).to_string();
        reports.contains("an alert is firing").then_some(reports)
    });
    assert!(!report.contains("Trouble") && !report.contains(&prometheus.address), "{report}");
    assert!(sandbox.has("first"));

    is_troubled.store(false, Ordering::SeqCst);
    until("the pod to go", || !sandbox.has("first"));
    drop(prometheus);
    assert!(await_state(&sandbox, "budget/b", "Warning").contains("its alerts cannot be read"));
    sandbox.pod("second", json!({}));
    let counts = || {
        sandbox.kubectl(&["get", "clusterpodpolicy", "p", "-o", "json"], "").json()["status"]["pods"].take()
    };
    until("the pod to be held", || counts()["deferred"] == 1);
    assert!(sandbox.has("second"));
    controller.stop();
}

#[test]
#[ignore = "needs prometheus-alertmanager"]
fn an_alertmanager_is_believed_once_it_has_warmed_up_and_its_silences_count() {
    let sandbox = Sandbox::new();
    sandbox.pod("live", json!({}));
    let config = "{route: {receiver: nobody}, receivers: [{name: nobody}]}";
    let manager = Monitor::start(
        &sandbox,
        "prometheus-alertmanager",
        config,
        &["--storage.path=data", "--cluster.listen-address="],
    );
    let url = format!("http://{}", manager.address);
    let post = |path, body: Value| {
        let reply = send(
            &manager.address,
            &format!("POST {path}"),
            "content-type: application/json\r\n",
            &body.to_string(),
        );
        assert_eq!(reply.code, 200, "{}", reply.body);
    };
    assert!(planned(&sandbox, &url, "").contains("has only just started"));
    until("it to be believed", || planned(&sandbox, &url, "warmUp: 0s").starts_with("Remove"));
    post(
        "/api/v2/alerts",
        json!([{"labels": {"alertname": "Trouble", "severity": "critical"}}, {"labels": {"alertname": "Noise"}}]),
    );
    assert!(planned(&sandbox, &url, "warmUp: 0s").ends_with("the alert Trouble is firing"));
    let matchers = json!([{"name": "alertname", "value": "Trouble", "isRegex": false}]);
    post(
        "/api/v2/silences",
        json!({"matchers": matchers, "startsAt": "2000-01-01T00:00:00Z", "endsAt": "2999-01-01T00:00:00Z", "createdBy": "test", "comment": "known"}),
    );
    until("the silence", || planned(&sandbox, &url, "warmUp: 0s").starts_with("Remove"));
}

fn series(labels: &Value) -> String {
    json!({"status": "success", "data": {"resultType": "vector", "result": [{"metric": labels}]}})
        .to_string()
}

/// It answers the query so, and knows no other path.
fn prometheus(answer: impl Fn() -> (u16, String) + Send + Sync + 'static) -> Server {
    Server::start(None, move |request| {
        if request.line.contains("/api/v1/query") { answer() } else { (404, String::new()) }
    })
}

#[test]
fn whatever_is_not_a_whole_answer_closes_it_for_the_plan_and_the_run_alike() {
    let sandbox = Sandbox::new();
    sandbox.pod("live", json!({}));
    let partial = json!({"data": {"result": []}, "warnings": ["a store is down"]}).to_string();
    let table = [
        (503, String::new(), "the server answers 503"),
        (302, String::new(), "the server answers 302"),
        (200, "<html>Log in</html>".into(), "not a Prometheus's"),
        (200, "{}".into(), "not a Prometheus's"),
        (200, partial, "may lack some: a store is down"),
        (200, " ".repeat(9 << 20), "above the limit of 8 MiB"),
        (200, series(&json!({"alertname": "Odd\u{1b}[2J", "severity": "critical"})), "is firing"),
    ];
    for (status, body, words) in table {
        let server = prometheus(move || (status, body.clone()));
        let resources = policy(EVERY_POD) + &budget(&closure(&server.url, ""));
        let ran = sandbox.with_policies(&["run", "--once"], &resources).ok();
        let decision = ran.decisions(&["verdict", "message"]).remove(0);
        assert!(decision.starts_with("Defer") && decision.contains(words), "{decision}");
        assert_eq!(planned(&sandbox, &server.url, ""), decision);
    }
    let silent = prometheus(|| {
        std::thread::sleep(Duration::from_secs(5));
        (200, series(&json!({})))
    });
    assert!(planned(&sandbox, &silent.url, "httpTimeout: 1s").contains("cannot be read"));
    assert!(sandbox.has("live"));

    let calls = AtomicUsize::new(0);
    let flaky = prometheus(move || {
        if calls.fetch_add(1, Ordering::SeqCst) == 0 {
            (500, String::new())
        } else {
            (200, series(&json!({"alertname": "Noise"})))
        }
    });
    let resources = policy(EVERY_POD) + &budget(&closure(&flaky.url, ""));
    assert_eq!(
        sandbox.with_policies(&["run", "--once"], &resources).ok().decisions(&["outcome"]),
        ["Removed"]
    );
}

#[test]
fn a_token_goes_only_to_the_url_that_its_secret_names() {
    let sandbox = Sandbox::new();
    sandbox.pod("live", json!({}));
    let [meant, other] = [(); 2].map(|()| prometheus(|| (200, series(&json!({})))));
    let metadata = json!({"annotations": {"sexton.dev/webhook-url": meant.url}});
    sandbox.create(
        "v1",
        "Secret",
        "t",
        json!({"metadata": metadata, "stringData": {"token": "s3cret\n"}}),
    );
    assert!(
        planned(&sandbox, &other.url, "tokenSecretRef: {name: t}")
            .contains("is not marked for this url")
    );
    assert!(other.requests.lock().unwrap().is_empty());
    assert!(planned(&sandbox, &meant.url, "tokenSecretRef: {name: t}").starts_with("Remove"));
    assert!(meant.requests.lock().unwrap().iter().all(|it| it.head.contains("Bearer s3cret")));
}

/// Writes the status of the budget `b` as a controller would that read its alerts at that time.
fn report(sandbox: &Sandbox, read: &str, state: &str, message: &str) {
    let status = json!({"status": {"observedGeneration": 1, "alertsReadTime": read, "closedWhile": [{"state": state, "message": message}]}});
    let patch = ["patch", "budget", "b", "--subresource=status", "--type=merge", "-p"];
    sandbox.kubectl(&[&patch[..], &[&status.to_string()]].concat(), "").ok();
}

#[test]
fn a_preview_goes_by_the_controller_that_can_reach_the_alerts_while_that_runs() {
    let sandbox = installed();
    sandbox.pod("live", json!({}));
    let server = prometheus(|| (200, series(&json!({}))));
    apply(&sandbox, "Budget", "b", &format!("target: Pods, {}", closure(&server.url, "")));
    apply(&sandbox, "ClusterPodPolicy", "p", EVERY_POD);
    for (read, verdict, calls) in
        [("2999-01-01T00:00:00Z", "Defer", 0), ("2000-01-01T00:00:00Z", "Remove", 2)]
    {
        report(&sandbox, read, "Firing", "the alert A is firing");
        assert_eq!(sandbox.sexton(&["plan", "-o", "json"]).ok().decisions(&["verdict"]), [verdict]);
        assert_eq!(server.requests.lock().unwrap().len(), calls);
    }
}

#[test]
fn a_run_that_cannot_reach_the_alerts_goes_by_a_running_controller() {
    let sandbox = installed();
    sandbox.pod("live", json!({}));
    let server = prometheus(|| (403, String::new()));
    apply(&sandbox, "Budget", "b", &format!("target: Pods, {}", closure(&server.url, "")));
    for (read, verdict) in [("2000-01-01T00:00:00Z", "Defer"), ("2999-01-01T00:00:00Z", "Remove")] {
        report(&sandbox, read, "Quiet", "");
        for command in [&["plan"][..], &["run", "--once"]] {
            assert_eq!(
                sandbox.with_policies(command, &policy(EVERY_POD)).ok().decisions(&["verdict"]),
                [verdict]
            );
        }
    }
    assert!(!sandbox.has("live"));
}
