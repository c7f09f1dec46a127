//! The dashboard's server.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use fixtures::policy;
use serde_json::{Value, json};

use crate::support::command::{SEXTON, offline};
use crate::support::http::{get, send};
use crate::support::proxy::{Fate, Proxy};
use crate::support::repository;
use crate::support::sandbox::{Sandbox, until};

pub(super) struct Dashboard {
    child: Child,
    pub(super) address: String,
}

impl Dashboard {
    pub(super) fn start(mut command: Command) -> Self {
        let mut child = command
            .args(["--listen=127.0.0.1:0", "--refresh=1s"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, address: url.trim_start_matches("http://").trim_end_matches('/').into() }
    }

    pub(super) fn offline(args: &[&str]) -> Self {
        let mut command = Command::new(SEXTON);
        command
            .arg("dashboard")
            .args(args)
            .current_dir(repository())
            .env("KUBECONFIG", "no-such-kubeconfig");
        Self::start(command)
    }

    fn board(&self, query: &str) -> Value {
        get(&self.address, &format!("/api/board?poll&{query}")).json()
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

const EXAMPLE: [&str; 6] = [
    "-f",
    "examples/policies/tidy.yaml",
    "--snapshot",
    "examples/snapshots/pods.json",
    "--at",
    "2026-12-25T10:07:00Z",
];

#[test]
fn it_shows_what_plan_and_explain_print() {
    let dashboard = Dashboard::offline(&EXAMPLE);
    let board = dashboard.board("");
    let rows: Vec<_> =
        ["next", "held"].iter().flat_map(|list| board[list]["rows"].as_array().unwrap()).collect();
    let line = |row: &&Value| {
        ["name", "verdict", "reason", "message"].map(|key| row[key].as_str().unwrap()).join(" ")
    };
    let plan = offline(&[&["plan", "-o", "json"], &EXAMPLE[..]].concat(), "").ok();
    assert_eq!(
        rows.iter().map(line).collect::<Vec<_>>(),
        plan.decisions(&["name", "verdict", "reason", "message"])
    );
    for row in rows {
        let [name, uid] = ["name", "uid"].map(|key| row[key].as_str().unwrap());
        let shown = get(
            &dashboard.address,
            &format!("/api/explain?kind=Pod&namespace=seeds&name={name}&uid={uid}"),
        )
        .json();
        assert_eq!(
            shown,
            offline(&[&["explain", "pod", name, "-o", "json"], &EXAMPLE[..]].concat(), "").json()
        );
    }
    let totals =
        |query| json!(["next", "held"].map(|list| dashboard.board(query)[list]["total"].take()));
    assert_eq!(
        (totals("q=TIDY/evicted+seeds"), totals("q=absent"), totals("reason=Keep")),
        (json!([2, 0]), json!([0, 0]), json!([5, 0]))
    );
}

#[test]
fn it_takes_only_reads_and_only_under_its_own_names() {
    let dashboard =
        Dashboard::offline(&[&EXAMPLE[..], &["--allow-host", "sexton.example"]].concat());
    let ask =
        |line: &str, host: &str| send(&dashboard.address, line, &format!("host: {host}\r\n"), "");
    for (host, code) in [
        ("localhost:1", 200),
        ("[::1]:80", 200),
        ("Sexton.example", 200),
        ("other.example", 421),
        ("localhost.other.example", 421),
    ] {
        assert_eq!(ask("GET /api/board", host).code, code, "{host}");
    }
    let long = format!("GET /api/board?q={}", "x".repeat(5000));
    for (line, code) in [
        ("POST /api/board", 405),
        ("DELETE /", 405),
        ("GET /api/explain?name=nobody", 404),
        ("GET /api/board?q=%ff", 200),
        ("GET /api/board?next=-1", 400),
        (&long, 414),
    ] {
        assert_eq!(ask(line, "localhost").code, code, "{line}");
    }
    assert!(ask("GET /", "localhost").head.contains("default-src 'self'"));
    let taken = [&["dashboard", "--listen", &dashboard.address], &EXAMPLE[..]].concat();
    offline(&taken, "").fails(1, "try another --listen");
}

#[test]
fn it_follows_a_cluster_by_watching_writes_nothing_and_says_when_it_is_stale() {
    let mut sandbox = Sandbox::new();
    let admin = sandbox.twin();
    let is_down = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let switch = std::sync::Arc::clone(&is_down);
    let proxy = Proxy::interpose(&mut sandbox, move |_| {
        if is_down.load(std::sync::atomic::Ordering::SeqCst) {
            Fate::Refuse(500)
        } else {
            Fate::Pass
        }
    });
    let file = sandbox.file(&policy("rules: [{status: [Evicted]}]"));
    let dashboard = Dashboard::start(sandbox.command(&["dashboard", "-f", &file]));
    admin.dead_pod("dead");
    until("the new pod", || dashboard.board("")["next"]["rows"][0]["name"] == "dead");
    admin.sexton(&["run", "--once", "-f", &file]).ok();
    until("its removal", || {
        Some(dashboard.board(""))
            .is_some_and(|it| it["next"]["total"] == 0 && it["history"]["total"] == 1)
    });
    assert_eq!(
        proxy.requests(|it| it.line.contains("/pods?") && !it.line.contains("watch=true")).len(),
        1
    );
    assert_eq!(proxy.requests(|it| !it.line.starts_with("GET")).len(), 0);

    switch.store(true, std::sync::atomic::Ordering::SeqCst);
    until("the failure", || {
        dashboard.board("")["source"]["failure"].as_str().is_some_and(|it| it.contains("injected"))
    });
    assert_eq!(dashboard.board("")["history"]["total"], 1);
    switch.store(false, std::sync::atomic::Ordering::SeqCst);
    until("the recovery", || dashboard.board("")["source"]["failure"].is_null());
}

#[test]
fn a_dry_run_is_not_counted_as_going_and_an_edited_file_shows() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let write = |is_dry| {
        std::fs::write(&file, policy(&format!("dryRun: {is_dry}, rules: [{{status: [Evicted]}}]")))
    };
    write(true).unwrap();
    let dashboard = Dashboard::offline(&[
        "-f",
        file.path().to_str().unwrap(),
        "--snapshot",
        "examples/snapshots/pods.json",
    ]);
    let counts = || json!(["now", "rehearsed"].map(|it| dashboard.board("")["counts"][it].take()));
    assert_eq!(counts(), json!([0, 1]));
    write(false).unwrap();
    until("the edit", || counts() == json!([1, 0]));
}

#[test]
fn a_file_that_breaks_while_it_is_served_is_named_on_the_page() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tidy.yaml");
    std::fs::write(&file, policy("rules: [{status: [Evicted]}]")).unwrap();
    let dashboard = Dashboard::offline(&[
        "-f",
        file.to_str().unwrap(),
        "--snapshot",
        "examples/snapshots/pods.json",
    ]);
    assert!(!dashboard.board("").to_string().contains("tidy.yaml"));
    std::fs::write(&file, "kind: [").unwrap();
    until("the cause", || dashboard.board("")["source"]["notes"].to_string().contains("tidy.yaml"));
}
