//! A single etcd member, tuned for speed over durability.

use std::{path::Path, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::Agent;

use crate::{
    Contents, Entry, Error,
    api::text,
    port::Port,
    process::Process,
    site::{Site, path_flag},
};

/// So many entries go in one request or reply. etcd keeps its last 5,000 requests in memory.
const PAGE: usize = 8;

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    kvs: Vec<Entry>,
}

#[derive(Debug)]
pub(crate) struct Etcd {
    pub(crate) url: String,
    agent: Agent,
    _process: Process,
    _ports: [Port; 2],
}

impl Etcd {
    pub(crate) fn start(site: &Site, binary: &Path, is_large: bool) -> Result<Self, Error> {
        let ports = [Port::reserve()?, Port::reserve()?];
        let [url, peer_url] = ports.each_ref().map(|p| format!("http://127.0.0.1:{}", p.number));
        if let Some(network) = &site.network {
            network.publish(ports[0].number)?;
        }
        let mut command = site.command(binary);
        command.args([
            path_flag("data-dir", &site.data_dir),
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
        ]);
        // A lone member still waits for an election before it serves.
        command.args(["--heartbeat-interval=20", "--election-timeout=100", "--unsafe-no-fsync"]);
        if is_large {
            // Kubernetes' full size does not fit in the default of 2 GiB, and memory is short.
            command
                .args(["--quota-backend-bytes=8589934592", "--snapshot-count=1000"])
                .env("GOGC", "40");
        }
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let mut process = site.spawn("etcd", &command)?;
        let agent = Agent::config_builder()
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(30)))
            .build()
            .new_agent();
        process.wait_until(|| agent.get(format!("{url}/health")).call().ok())?;
        Ok(Self { url, agent, _process: process, _ports: ports })
    }

    pub(crate) fn contents(&self) -> Result<Contents, Error> {
        // The key "\0" is before every other, and as an end it is after them all.
        let (mut kvs, mut range) =
            (Vec::<Entry>::new(), json!({"key": "AA==", "range_end": "AA==", "limit": PAGE}));
        loop {
            let page = self.post("/v3/kv/range", &range)?;
            // Each page begins with the last of the one before.
            kvs.pop();
            kvs.extend(Page::deserialize(&page)?.kvs);
            let Some(last) = kvs.last().filter(|_| page["more"] == true) else {
                return Ok(kvs.into());
            };
            range["key"] = last.key.as_str().into();
            if range["revision"].is_null() {
                range["revision"] = page["header"]["revision"].clone();
            }
        }
    }

    pub(crate) fn fill(&self, contents: &Contents) -> Result<(), Error> {
        (0..contents.len).step_by(PAGE).try_for_each(|first| {
            let page = (first..contents.len.min(first + PAGE)).map(&*contents.entry);
            // By hand, since base64 needs no escapes and a debug build takes minutes to find that out.
            let puts = page.map(|Entry { key, value }| {
                format!(r#"{{"request_put":{{"key":"{key}","value":"{value}"}}}}"#)
            });
            let puts = puts.collect::<Vec<_>>().join(",");
            self.post("/v3/kv/txn", &format!(r#"{{"success":[{puts}]}}"#)).map(drop)
        })
    }

    /// Forgets every revision that a client may have seen so far.
    pub(crate) fn compact(&self) -> Result<(), Error> {
        // Two writes, because a watch from the revision before the compacted one is still served.
        // The key is "lab" in base64.
        let write = || self.post("/v3/kv/put", &json!({"key": "bGFi"}));
        write()?;
        let written = write()?;
        let revision = text(&written, "/header/revision")?;
        self.post("/v3/kv/compaction", &json!({"revision": revision, "physical": true})).map(drop)
    }

    fn post(&self, path: &str, body: &impl ToString) -> Result<Value, Error> {
        let url = format!("{}{path}", self.url);
        let answer = self
            .agent
            .post(&url)
            .send(body.to_string())
            .and_then(|response| response.into_body().with_config().limit(u64::MAX).read_to_vec())
            .map_err(|error| Error::request(&url, error))?;
        Ok(serde_json::from_slice(&answer)?)
    }
}
