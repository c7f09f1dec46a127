//! The extender's filter as the scheduler calls it, beside a server that only sends the same bytes back.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::stage::{Stage, Times, row, timed};

const REQUESTS: usize = 10_000;
/// Two nodes in three have drifted, and a freeze keeps them.
const POLICY: &str = "
apiVersion: sexton.dev/v1alpha1
kind: NodePolicy
metadata: {name: bench}
spec: {drift: {labels: {topology.kubernetes.io/zone: zone-0}}, provider: {cordon: {}}}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: freeze}
spec: {target: Nodes, limits: [{max: 0}]}
";

fn message(first_line: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("{first_line}\r\nhost: bench\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(),
        body,
    ]
    .concat()
}

fn read_body(stream: &mut BufReader<TcpStream>) -> Result<Vec<u8>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(stream.read_line(&mut head)? > 0, "the connection ended");
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.context("there is no length")?];
    stream.read_exact(&mut body)?;
    Ok(body)
}

/// The times over one connection, and the last reply.
fn measure(address: &str, request: &[u8]) -> Result<(Times, Vec<u8>)> {
    let mut stream = BufReader::new(TcpStream::connect(address)?);
    stream.get_ref().set_nodelay(true)?;
    let mut reply = Vec::new();
    let times = Times::of(REQUESTS, || {
        timed(|| {
            stream.get_mut().write_all(request)?;
            reply = read_body(&mut stream)?;
            Ok(())
        })
    })?;
    Ok((times, reply))
}

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    let args = ["run", "--log-format=json", "--log-level=debug", "--extender-listen=127.0.0.1:0"];
    let (mut controller, nodes) =
        (stage.start(&mut stage.command(&args, POLICY)?)?, stage.crowd.nodes());
    controller.wait_for(1, &json!({"message": "steering pods"}))?;
    let serving = controller.wait_for(1, &json!({"message": "serving the extender"}))?;
    let address = serving[0]["address"].as_str().context("no address")?.to_owned();

    let pod = stage.lab.api().get("/api/v1/pods?limit=1")?["items"][0].take();

    let args = json!({"Pod": pod, "Nodes": null, "NodeNames": nodes});
    let request = message("POST /filter HTTP/1.1", args.to_string().as_bytes());
    stage.collect_garbage()?;
    let (times, reply) = measure(&address, &request)?;
    let passed = serde_json::from_slice::<Value>(&reply)?["NodeNames"].as_array().map(Vec::len);
    ensure!(passed.map(|it| 100 * it / nodes.len()) == Some(34), "{passed:?} nodes passed");

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (floor, reply) = (listener.local_addr()?.to_string(), message("HTTP/1.1 200 OK", &reply));
    std::thread::spawn(move || -> Result<()> {
        let mut stream = BufReader::new(listener.accept()?.0);
        stream.get_ref().set_nodelay(true)?;
        loop {
            read_body(&mut stream)?;
            stream.get_mut().write_all(&reply)?;
        }
    });
    let (floor, _) = measure(&floor, &request)?;
    println!("The extender's filter over {} names", nodes.len());
    for (what, percent) in [("median", 50), ("p99", 99)] {
        let (time, floor) = (times.percentile(percent), floor.percentile(percent));
        row(what, format!("{time:.0?}, {:.1} times a bare exchange", time.div_duration_f64(floor)));
    }
    controller.stop()
}
