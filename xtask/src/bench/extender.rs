//! The extender's filter as the scheduler calls it, beside a server that only sends the same bytes back.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lab::Lab;
use serde_json::{Value, json};

use crate::bench::{PATIENCE, logged};
use crate::binary;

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

/// The median and the 99th percentile over one connection, and the last reply.
fn measure(address: &str, request: &[u8]) -> Result<([Duration; 2], Vec<u8>)> {
    let mut stream = BufReader::new(TcpStream::connect(address)?);
    stream.get_ref().set_nodelay(true)?;
    let (mut times, mut reply) = (Vec::new(), Vec::new());
    for _ in 0..REQUESTS {
        let began = Instant::now();
        stream.get_mut().write_all(request)?;
        reply = read_body(&mut stream)?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(([times[REQUESTS / 2], times[REQUESTS * 99 / 100]], reply))
}

pub(crate) fn run(lab: &Lab, sexton: &Path, nodes: usize) -> Result<()> {
    let [policy, log] = ["extender.yaml", "extender.log"].map(|it| lab.dir().join(it));
    fs::write(&policy, POLICY)?;
    let mut command = lab.command(sexton);
    command.args([
        "run",
        "--log-format",
        "json",
        "--log-level",
        "debug",
        "--extender-listen",
        "127.0.0.1:0",
        "-f",
    ]);
    let controller = command.arg(policy).stderr(File::create(&log)?).spawn()?;
    lab.adopt(controller.id());
    let line =
        |message| lab::wait_for(message, PATIENCE, || logged(&log, "message", message).pop());
    line("steering pods")?;
    let address =
        line("serving the extender")?["address"].as_str().context("no address")?.to_owned();

    let pod = lab.api().get("/api/v1/pods?limit=1")?["items"][0].take();
    let names: Vec<_> = (0..nodes).map(|index| format!("node-{index}")).collect();
    let args = json!({"Pod": pod, "Nodes": null, "NodeNames": names});
    let request = message("POST /filter HTTP/1.1", args.to_string().as_bytes());
    let ([median, slow], reply) = measure(&address, &request)?;
    let passed = serde_json::from_slice::<Value>(&reply)?["NodeNames"].as_array().map(Vec::len);
    ensure!(passed == Some(nodes.div_ceil(3)), "{passed:?} nodes passed");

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
    let ([floor_median, floor_slow], _) = measure(&floor, &request)?;
    for (what, time, floor) in [("median", median, floor_median), ("p99", slow, floor_slow)] {
        let ratio = time.div_duration_f64(floor);
        println!(
            "filter over {nodes} names, {what}: {time:.0?}, {ratio:.1} times a bare exchange ({floor:.0?})"
        );
    }
    binary::terminate(controller)
}
