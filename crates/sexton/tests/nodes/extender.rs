//! Sexton as an extender: its protocol, and the real kube-scheduler as its client.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use fixtures::yard::with;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use serde_json::{Value, json};

use super::pool::{DRIFT, Pool};
use crate::support::command::offline;
use crate::support::sandbox::{Controller, eventually, until};
use crate::support::tls::{Authority, Identity};

const STAY: &str = "provider: {cordon: {}}";

pub(super) fn address_of(controller: &Controller) -> String {
    controller.wait_for_line(&json!({"message": "serving the extender"}))["address"]
        .as_str()
        .unwrap()
        .into()
}

/// Starts the scheduler anew, with what `sexton manifests` prints for this URL.
pub(super) fn stanza(pool: &Pool, url: &str, rest: Value) -> Value {
    let mut config = pool
        .sexton(&["manifests", "--only", "scheduler", "--extender-url", url, "-o", "json"])
        .ok()
        .json();
    // A test's machine can be too busy to answer in the time that is printed.
    config["extenders"][0] =
        with(with(config["extenders"][0].take(), json!({"httpTimeout": "30s"})), rest);
    config
}

fn heed(pool: &Pool, url: &str, rest: Value) {
    pool.lab.configure_scheduler(stanza(pool, url, rest)).unwrap();
}

/// The status and the body, unless the connection is refused.
fn exchange(
    address: &str,
    tls: Option<ClientConfig>,
    head: &str,
    body: &str,
) -> Option<(u16, Value)> {
    fn over(mut stream: impl Read + Write, request: &str) -> Vec<u8> {
        let mut reply = Vec::new();
        let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_end(&mut reply));
        reply
    }
    let (socket, request) = (
        TcpStream::connect(address).unwrap(),
        format!("{head}\r\nhost: x\r\nconnection: close\r\n\r\n{body}"),
    );
    let reply = match tls
        .map(|it| ClientConnection::new(it.into(), "127.0.0.1".try_into().unwrap()).unwrap())
    {
        Some(connection) => over(StreamOwned::new(connection, socket), &request),
        None => over(socket, &request),
    };
    let (head, body) = std::str::from_utf8(&reply).ok()?.split_once("\r\n\r\n")?;
    Some((head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap()))
}

fn head(verb: &str, body: &str) -> String {
    format!("POST /{verb} HTTP/1.1\r\ncontent-length: {}", body.len())
}

fn ask(address: &str, verb: &str, args: Value) -> Value {
    let body = with(json!({"Pod": {"metadata": {"name": "p"}}}), args).to_string();
    let (status, reply) = exchange(address, None, &head(verb, &body), &body).unwrap();
    assert_eq!(status, 200, "{reply}");
    reply
}

#[test]
fn every_replica_answers_each_verb_in_both_forms() {
    let pool = Pool::new();
    let (old, new) = (pool.maker.node("old"), pool.maker.node("new"));
    let file = pool.file(&pool.resources(&format!("{DRIFT}, {STAY}"), 0));
    let start = || {
        pool.controller(&[
            "-f",
            &file,
            "--extender-listen",
            "127.0.0.1:0",
            "--metrics-listen",
            "127.0.0.1:0",
        ])
    };
    let leader = start();
    leader.wait_for_line(&json!({"message": "leading"}));
    let standby = start();
    for replica in [&leader, &standby] {
        replica.wait_for_line(&json!({"message": "steering pods", "nodes": 1}));
        let ask = |verb, args| ask(&address_of(replica), verb, args);
        let names = json!({"Nodes": null, "NodeNames": [old, new]});
        let whole = json!({"Nodes": {"metadata": {}, "items": [pool.node(&old), pool.node(&new)]}, "NodeNames": null});
        let failed = json!({&old: "node(s) are due to leave before the pod is done"});
        let result = |nodes, names| json!({"Nodes": nodes, "NodeNames": names, "FailedNodes": {}, "FailedAndUnresolvableNodes": failed, "Error": ""});
        assert_eq!(ask("filter", names.clone()), result(Value::Null, json!([new])));
        assert_eq!(
            ask("filter", whole.clone()),
            result(json!({"items": [whole["Nodes"]["items"][1]]}), Value::Null)
        );
        assert_eq!(ask("filter", json!({"NodeNames": [old]}))["NodeNames"], json!([old]));
        for args in [names, whole] {
            assert_eq!(
                ask("prioritize", args),
                json!([{"Host": old, "Score": 0}, {"Host": new, "Score": 10}])
            );
        }
        let victims = |pod: Value| json!({"Pods": [pod], "NumPDBViolations": 2});
        let (meta, full) =
            (victims(json!({"UID": "u"})), victims(json!({"metadata": {"uid": "u"}, "spec": {}})));
        for args in [
            json!({"NodeNameToMetaVictims": {&old: meta, &new: meta}}),
            json!({"NodeNameToVictims": {&old: full, &new: full}}),
        ] {
            assert_eq!(ask("preempt", args), json!({"NodeNameToMetaVictims": {&new: meta}}));
        }
        assert!(
            replica
                .metrics()
                .contains(r#"sexton_extender_requests_total{verb="filter",outcome="Steered"} 2"#)
        );
    }
    assert!(standby.lines(&json!({"message": "leading"})).is_empty());
}

/// A controller whose API server never answers.
fn cold(args: &[&str]) -> (Controller, TcpListener, tempfile::TempDir) {
    let (silent, folder) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let cluster = json!({"name": "c", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}});
    let config = json!({"clusters": [cluster], "contexts": [{"name": "c", "context": {"cluster": "c"}}], "current-context": "c"});
    std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
    let mut command = std::process::Command::new(crate::support::command::SEXTON);
    command
        .env("KUBECONFIG", folder.path().join("config"))
        .args(["run", "--log-format", "json", "--extender-listen", "127.0.0.1:0"])
        .args(args);
    (Controller::spawn(command, folder.path().join("log")), silent, folder)
}

#[test]
fn with_a_cold_cache_all_nodes_pass_and_a_bad_request_is_refused_with_its_cause() {
    let (controller, _silent, _folder) = cold(&[]);
    let address = address_of(&controller);
    assert_eq!(
        ask(&address, "filter", json!({"NodeNames": ["a", "b"]}))["NodeNames"],
        json!(["a", "b"])
    );
    let many = json!({"Pod": {"metadata": {}}, "NodeNames": vec![""; 20_001]}).to_string();
    let deep = format!(r#"{{"Pod":{{"metadata":{}"#, "[".repeat(100_000));
    for (verb, body, status, why) in [
        ("bind", "{}", 404, "the verbs are /filter"),
        ("filter", "", 400, "this is not the scheduler's request: EOF"),
        ("filter", "[1]", 400, "this is not the scheduler's request"),
        ("filter", &deep, 400, "this is not the scheduler's request"),
        ("filter", r#"{"NodeNames":["a"]}"#, 400, "it has no Pod"),
        ("filter", r#"{"Pod":{"metadata":{}}}"#, 400, "it has no NodeNames or Nodes"),
        (
            "filter",
            r#"{"Pod":{"metadata":{}},"Nodes":{"items":[{}]}}"#,
            400,
            "missing field `metadata`",
        ),
        ("prioritize", r#"{"Pod":7,"NodeNames":["a"]}"#, 400, "its Pod cannot be read"),
        ("prioritize", &many, 400, "it has 20001 nodes, and the limit is 20000"),
        (
            "preempt",
            r#"{"Pod":{"metadata":{}},"NodeNames":["a"]}"#,
            400,
            "it has no NodeNameToMetaVictims",
        ),
    ] {
        let (said, reply) = exchange(&address, None, &head(verb, body), body).unwrap();
        assert!(said == status && reply["Error"].as_str().unwrap().contains(why), "{said} {reply}");
    }
    assert_eq!(exchange(&address, None, "GET /filter HTTP/1.1", "").unwrap().0, 405);
    // It is refused on its word, with none of it sent.
    let (status, reply) =
        exchange(&address, None, "POST /filter HTTP/1.1\r\ncontent-length: 33554433", "").unwrap();
    assert!(status == 413 && reply["Error"].as_str().unwrap().contains("limit of 32 MiB"));
    let chunk = "x".repeat((32 << 20) + 1);
    let endless = exchange(
        &address,
        None,
        "POST /filter HTTP/1.1\r\ntransfer-encoding: chunked",
        &format!("{:x}\r\n{chunk}", chunk.len()),
    );
    assert_eq!(endless.unwrap().0, 413);
}

#[test]
fn only_a_client_with_the_right_certificate_is_answered_and_a_renewal_needs_no_restart() {
    let (authority, renewed, folder) =
        (Authority::new(), Authority::new(), tempfile::tempdir().unwrap());
    let [certificate, key, clients] =
        ["crt", "key", "ca"].map(|it| folder.path().join(it).to_str().unwrap().to_owned());
    let install = |identity: Identity| {
        [(&certificate, identity.certificate), (&key, identity.key)]
            .map(|(path, text)| std::fs::write(path, text).unwrap())
    };
    install(authority.issue("127.0.0.1"));
    std::fs::write(&clients, authority.pem()).unwrap();
    let flags = [
        "--extender-tls-cert",
        &certificate,
        "--extender-tls-key",
        &key,
        "--extender-client-ca",
        &clients,
    ];
    let (controller, _silent, _folder) = cold(&flags);
    let (address, scheduler) = (address_of(&controller), authority.issue("scheduler"));
    let is_answered = |tls| exchange(&address, tls, "GET /filter HTTP/1.1", "").is_some();
    assert!(is_answered(Some(authority.client(Some(&scheduler)))));
    for tls in [
        None,
        Some(authority.client(None)),
        Some(authority.client(Some(&renewed.issue("stranger")))),
    ] {
        assert!(!is_answered(tls));
    }
    std::fs::write(&key, "half written").unwrap();
    assert!(is_answered(Some(authority.client(Some(&scheduler)))));
    let listening =
        |more: &[&str]| offline(&[&["run", "--extender-listen", "127.0.0.1:0"], more].concat(), "");
    listening(&flags).fails(2, "it holds no private key in PEM");
    listening(&flags[4..]).fails(2, "--extender-tls-cert");
    listening(&["--once"]).fails(2, "cannot be used with");
    until("the new certificate", || {
        install(renewed.issue("127.0.0.1"));
        is_answered(Some(renewed.client(Some(&scheduler))))
    });
}

#[test]
fn the_real_scheduler_keeps_new_pods_off_due_nodes_and_goes_on_when_sexton_is_killed() {
    let (pool, authority) = (Pool::alone(4), Authority::new());
    let (old, new) = ([(); 3].map(|()| pool.maker.node("old")), pool.maker.node("new"));
    let (server, client, ca) =
        (authority.issue("127.0.0.1"), authority.issue("scheduler"), pool.file(&authority.pem()));
    let file = pool.file(&pool.resources(&format!("{DRIFT}, {STAY}"), 0));
    let tls = [
        "--extender-tls-cert",
        &pool.file(&server.certificate),
        "--extender-tls-key",
        &pool.file(&server.key),
        "--extender-client-ca",
        &ca,
    ];
    let controller =
        pool.controller(
            &[
                &[
                    "-f",
                    &file,
                    "--extender-listen",
                    "127.0.0.1:0",
                    "--metrics-listen",
                    "127.0.0.1:0",
                ][..],
                &tls,
            ]
            .concat(),
        );
    controller.wait_for_line(&json!({"message": "steering pods", "nodes": 3}));
    let tls = json!({"caFile": ca, "certFile": pool.file(&client.certificate), "keyFile": pool.file(&client.key)});
    let url = format!("https://{}", address_of(&controller));
    for (app, by_name) in [("whole", false), ("names", true)] {
        heed(&pool, &url, json!({"tlsConfig": tls, "nodeCacheCapable": by_name}));
        pool.replicas(app, 8, "250m", json!({}));
        assert_eq!(pool.places(app, 8), [new.as_str(); 8]);
    }
    // The new node is full, and that every other is due leaves no pod without one.
    pool.replicas("rest", 3, "4", json!({}));
    assert_eq!(pool.places("rest", 3), old);

    // Left to itself, preemption takes the node with the fewest victims.
    pool.lab
        .api()
        .post(
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            &json!({"metadata": {"name": "high"}, "value": 9}),
        )
        .unwrap();
    pool.replicas("urgent", 1, "1", json!({"spec": {"priorityClassName": "high"}}));
    assert_eq!(pool.places("urgent", 1), [new.as_str()]);
    let metrics = controller.metrics();
    assert!(
        metrics.contains(r#"verb="preempt",outcome="Steered""#) && !metrics.contains("Refused"),
        "{metrics}"
    );

    drop(controller);
    pool.replicas("after", 8, "0", json!({}));
    eventually("a pod on a due node", || {
        pool.places("after", 8).into_iter().find(|it| old.contains(it))
    });
}
